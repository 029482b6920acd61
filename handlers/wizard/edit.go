package wizard

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/access"
	view "drover/views/wizard"
)

// edit opens a saved plan at its review, from which each step is one link away. It carries on with an unfinished draft
// of the plan if there is one.
func (z *Wizard) edit(w http.ResponseWriter, r *http.Request) error {
	saved, revision, err := z.toEdit(r)
	if err != nil {
		return err
	}
	drafts, err := z.service.Drafts(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	for _, stored := range slices.DeleteFunc(drafts, func(d db.Draft) bool { return d.PlanID != saved.ID }) {
		d, err := withNotes(&stored)
		if err != nil {
			return err
		}
		switch changed, err := z.changed(r, d); {
		case err != nil:
			return err
		case changed:
			return handlers.Redirect(w, r, view.StepURL(d.ID, steps.Review)+"?"+view.ResumedName)
		case d.Base == saved.Revision && d.from() == revision.Number:
			return handlers.Redirect(w, r, view.StepURL(d.ID, steps.Review))
		}
		if err := z.discard(r, d.ID); err != nil { // It holds nothing but an older revision.
			return err
		}
	}
	return z.beginEdit(w, r, saved, revision, "")
}

// toEdit returns the plan that the address names, with the revision that an edit or a copy starts from.
func (z *Wizard) toEdit(r *http.Request) (*db.Plan, *db.Revision, error) {
	saved, err := z.service.Plan(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return nil, nil, err
	}
	if err := handlers.Actor(r).Need(access.Operator, saved.Key.Project); err != nil {
		return nil, nil, err
	}
	revision, err := z.service.RevisionToEdit(r.Context(), handlers.Actor(r), saved)
	return saved, revision, err
}

// beginEdit opens a new draft of a revision at its review, with a query that may be empty.
func (z *Wizard) beginEdit(w http.ResponseWriter, r *http.Request, saved *db.Plan, from *db.Revision, query string) error {
	draft := &db.Draft{Plan: from.Stated, PlanID: saved.ID, Base: saved.Revision, Notes: notes{From: from.Number}.json()}
	return z.begin(w, r, draft, steps.Review, query)
}

// restart discards a draft for a new one, from a revision of the same plan.
func (z *Wizard) restart(w http.ResponseWriter, r *http.Request, d *draft) error {
	number, err := handlers.Number("revision", r.PostForm.Get(view.RestartName))
	if err != nil {
		return err
	}
	saved, err := z.service.Plan(r.Context(), handlers.Actor(r), d.PlanID)
	if err != nil {
		return err
	}
	revision, err := z.service.Revision(r.Context(), handlers.Actor(r), saved.ID, number)
	if err != nil {
		return err
	}
	if err := z.discard(r, d.ID); err != nil {
		return err
	}
	return z.beginEdit(w, r, saved, revision, "?"+url.Values{view.ReplacesName: {d.ID}}.Encode())
}

func (z *Wizard) discard(r *http.Request, id string) error {
	return z.service.ChangeDraft(r.Context(), handlers.Actor(r), id, func(d *db.Draft) error {
		d.State = db.DraftDiscarded
		return nil
	})
}

// from is the revision that the draft of a saved plan started from.
func (d *draft) from() int { return cmp.Or(d.From, d.Base) }

// changed reports whether the draft of a saved plan holds anything that its revision does not.
func (z *Wizard) changed(r *http.Request, d *draft) (bool, error) {
	if d.YAML != nil || len(d.Form.Unread)+len(d.Form.LeftOut) > 0 {
		return true, nil
	}
	from, err := z.service.Revision(r.Context(), handlers.Actor(r), d.PlanID, d.from())
	return err == nil && !bytes.Equal(from.Stated.JSON(), d.Plan.JSON()), err
}

// origin says which revision the draft of a saved plan stands on. It is zero for a new plan.
func (z *Wizard) origin(r *http.Request, d *draft) (view.Origin, error) {
	if d.PlanID == "" {
		return view.Origin{}, nil
	}
	saved, err := z.service.Plan(r.Context(), handlers.Actor(r), d.PlanID)
	if err != nil {
		return view.Origin{}, err
	}
	usual, err := z.service.RevisionToEdit(r.Context(), handlers.Actor(r), saved)
	if err != nil {
		return view.Origin{}, err
	}
	return view.Origin{From: d.from(), Base: d.Base, Newest: saved.Revision, Applied: saved.Applied, Usual: usual.Number,
		Resumed: r.URL.Query().Has(view.ResumedName), Replaces: r.URL.Query().Get(view.ReplacesName)}, nil
}
