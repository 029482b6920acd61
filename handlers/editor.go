package handlers

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/views"
)

func (p *Pages) showEditor(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	revision, err := p.service.RevisionToEdit(r.Context(), Actor(r), saved)
	if err != nil {
		return err
	}
	editor := views.Editor{Plan: saved, Base: saved.Revision, From: revision.Number, Text: string(revision.Stated.YAML())}
	return Render(w, r, http.StatusOK, views.EditorPage(editor))
}

func showEmptyEditor(w http.ResponseWriter, r *http.Request) error {
	if err := Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	return Render(w, r, http.StatusOK, views.EditorPage(views.Editor{}))
}

func (p *Pages) saveEditor(w http.ResponseWriter, r *http.Request) error {
	editor, document, err := p.readEditor(r)
	if err != nil {
		return err
	}
	return p.saveDocument(w, r, editor, document)
}

// saveDocument saves the plan and leads to its preview, or opens it in the wizard. A plan that is refused comes back as
// it was typed.
func (p *Pages) saveDocument(w http.ResponseWriter, r *http.Request, editor views.Editor, document []byte) error {
	stated, findings := plan.Parse(document)
	if !findings.HasErrors() {
		question, err := p.question(r, editor, stated)
		if err != nil {
			return err
		}
		if question != nil && question.About != r.PostFormValue(views.AgreedName) {
			editor.Question = question
			return Render(w, r, http.StatusUnprocessableEntity, views.EditorPage(editor))
		}
		next, err := p.keep(r, editor, stated, r.PostFormValue("then") == "wizard")
		refusal, refused := errors.AsType[*request.Refusal](err)
		switch {
		case err == nil:
			return Redirect(w, r, next)
		case !refused:
			return err
		case refusal.Kind == request.Conflict && editor.Plan != nil && editor.Plan.Key == stated.Key():
			editor.Base = editor.Plan.Revision
			findings = views.FieldError("", fmt.Sprintf("Someone saved revision %d while you were editing. "+
				"Look at it in another tab. If you save again, this text supersedes it.", editor.Base))
		case refusal.Findings.HasErrors():
			findings = refusal.Findings
		default:
			findings = views.FieldError("", refusal.Message)
		}
	}
	editor.Findings = findings
	return Render(w, r, http.StatusUnprocessableEntity, views.EditorPage(editor))
}

// question returns what to ask before a document does what its author may not expect, or nil: become the next revision of
// a plan that was not being edited, or a second plan beside the one that it seems to move.
func (p *Pages) question(r *http.Request, editor views.Editor, stated *plan.Plan) (*views.SaveQuestion, error) {
	key := stated.Key()
	plans, err := p.service.Plans(r.Context(), Actor(r))
	if err != nil {
		return nil, err
	}
	if same := slices.IndexFunc(plans, func(saved db.Plan) bool { return saved.Key == key }); same >= 0 {
		if editor.Plan != nil { // It is the edited plan, or else it is refused.
			return nil, nil
		}
		newest, err := p.service.Revision(r.Context(), Actor(r), plans[same].ID, plans[same].Revision)
		if err != nil || len(plan.Diff(newest.Stated, stated)) == 0 {
			return nil, err
		}
		return views.AskToSupersede(plans[same]), nil
	}
	if editor.Plan != nil && !stated.TakesOverFrom(editor.Plan.Key) {
		return views.AskToAdd(*editor.Plan, stated), nil
	}
	if other := request.Namesake(plans, stated); other != nil {
		return views.AskToAdd(*other, stated), nil
	}
	return nil, nil
}

// readEditor returns the form as it was posted, and the document in it: the file if one was chosen, or else the text.
func (p *Pages) readEditor(r *http.Request) (editor views.Editor, document []byte, err error) {
	if r.PathValue("id") != "" {
		if editor.Plan, err = p.planToChange(r); err != nil {
			return editor, nil, err
		}
	}
	if editor.Base, err = Number("base", r.PostFormValue("base")); err != nil {
		return editor, nil, err
	}
	editor.Text = r.PostFormValue("text")
	if r.MultipartForm == nil || len(r.MultipartForm.File["file"]) == 0 {
		return editor, []byte(editor.Text), nil
	}
	file, err := r.MultipartForm.File["file"][0].Open()
	if err != nil {
		return editor, nil, fmt.Errorf("opening the upload: %w", err)
	}
	defer file.Close()
	if document, err = io.ReadAll(file); err != nil {
		return editor, nil, fmt.Errorf("reading the upload: %w", err)
	}
	if utf8.Valid(document) && len(document) <= plan.MaxSize {
		editor.Text = string(document)
	}
	return editor, document, nil
}

// keep stores a plan as a revision or as a draft, and returns where the user goes next. An import may be a new revision
// of any plan.
func (p *Pages) keep(r *http.Request, editor views.Editor, stated *plan.Plan, asDraft bool) (next string, err error) {
	change := request.Change{Plan: stated}
	if editor.Plan != nil {
		change.PlanID, change.Base = editor.Plan.ID, editor.Base
	} else if same, err := p.service.PlanByKey(r.Context(), Actor(r), stated.Key()); err == nil {
		change.PlanID, change.Base = same.ID, same.Revision
	}
	if !asDraft {
		result, err := p.service.Submit(r.Context(), Actor(r), request.Save{Change: change}, request.Consent{})
		if err != nil {
			return "", err
		}
		return views.RolloutURL(views.Pick{PlanID: result.PlanID}), nil
	}
	draft := &db.Draft{Plan: stated, PlanID: change.PlanID, Base: change.Base}
	if err := p.service.AddDraft(r.Context(), Actor(r), draft); err != nil {
		return "", err
	}
	return views.DraftURL(draft.ID), nil
}
