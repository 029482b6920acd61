package wizard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/views"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

// draft is a stored draft with its notes read.
type draft struct {
	*db.Draft
	notes
}

// notes is what the wizard stores with a draft, as JSON.
type notes struct {
	Form form.Memory
	// From is the revision that the draft started from, if that was not the newest.
	From int `json:",omitempty"`
	// YAML was typed on the review and could not be taken.
	YAML *typedYAML `json:",omitempty"`
	// Moved is set while the draft of a saved plan has another location.
	Moved *movedFrom `json:",omitempty"`
}

func withNotes(stored *db.Draft) (*draft, error) {
	d := &draft{Draft: stored}
	if stored.Notes == "" {
		return d, nil
	}
	if err := json.Unmarshal([]byte(stored.Notes), &d.notes); err != nil {
		return nil, fmt.Errorf("reading the notes of draft %s: %w", stored.ID, err)
	}
	return d, nil
}

func (n notes) json() string {
	text, _ := json.Marshal(n) // It holds only texts and numbers.
	return string(text)
}

func (z *Wizard) draft(r *http.Request) (*draft, error) {
	stored, err := z.service.Draft(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return withNotes(stored)
}

// change reads, changes and saves the draft in one go, so that two tabs keep each other's answers. A draft that was
// discarded still takes them, for the discarding may be undone. One that was submitted is returned as it is.
func (z *Wizard) change(r *http.Request, change func(*draft) error) (changed *draft, err error) {
	err = z.service.ChangeDraft(r.Context(), handlers.Actor(r), r.PathValue("id"), func(stored *db.Draft) (err error) {
		if changed, err = withNotes(stored); err != nil || stored.State == db.DraftSubmitted {
			return err
		}
		if err := change(changed); err != nil {
			return err
		}
		stored.Notes = changed.json()
		return nil
	})
	return changed, err
}

// read writes a posted form into the draft. The notice says if that moves a saved plan, or makes another of it.
func (d *draft) read(r *http.Request, build func(*plan.Plan) *form.Group) (lands, notice string, err error) {
	reading, err := d.Form.Read(d.Plan, build, r.PostForm)
	if err != nil {
		return "", "", handlers.BadRequest("That change cannot be made to this draft: " + err.Error())
	}
	return reading.Lands, d.become(reading.Plan), nil
}

// answered ends a post after which no page is to be drawn, and reports whether this is one.
func answered(w http.ResponseWriter, r *http.Request, d *draft) (bool, error) {
	switch {
	case r.PostForm.Has(view.QuietName):
		w.WriteHeader(http.StatusNoContent)
		return true, nil
	case d.State != db.DraftOpen:
		return true, handlers.Redirect(w, r, views.DraftURL(d.ID))
	}
	return false, nil
}

func (z *Wizard) resume(w http.ResponseWriter, r *http.Request) error {
	d, err := z.draft(r)
	if err != nil {
		return err
	}
	if d.State != db.DraftOpen {
		return z.drawClosed(w, r, d)
	}
	slug := steps.Review
	for _, step := range slices.Backward(steps.Build(z.env(r, d))) {
		if !d.visited(step.Slug) {
			slug = step.Slug
		}
	}
	return handlers.Redirect(w, r, view.StepURL(d.ID, slug))
}

// drawClosed stands at every address of a draft that was discarded or submitted. A redirect would trap the Back button.
func (z *Wizard) drawClosed(w http.ResponseWriter, r *http.Request, d *draft) error {
	saved, err := z.service.PlanByKey(r.Context(), handlers.Actor(r), d.Plan.Key())
	if request.Refused(err, request.NotFound) {
		saved = nil
	} else if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.ClosedPage(d.Draft, saved))
}

// setState is the handler that discards a draft, or opens it again.
func (z *Wizard) setState(state db.DraftState) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		d, err := z.change(r, func(d *draft) error {
			d.State = state
			return nil
		})
		if err != nil {
			return err
		}
		return handlers.Redirect(w, r, views.DraftURL(d.ID))
	}
}

// visited reports whether the user has been through a step. The review shows them all.
func (d *draft) visited(slug string) bool {
	return slices.Contains(d.Visited, slug) || slices.Contains(d.Visited, steps.Review)
}

func (d *draft) visit(slug string) {
	if !d.visited(slug) {
		d.Visited = append(d.Visited, slug)
	}
}
