package handlers

import (
	"errors"
	"net/http"

	"drover/db"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
)

func (p *Pages) previewDestroy(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	return p.renderDestroy(w, r, http.StatusOK, saved, "", nil)
}

func (p *Pages) renderDestroy(w http.ResponseWriter, r *http.Request, status int, saved *db.Plan, refusal string, confirm plan.Findings) error {
	preview, err := p.service.PreviewDestroy(r.Context(), Actor(r), saved.ID)
	if err != nil {
		return err
	}
	return Render(w, r, status, views.DestroyPage(*saved, preview, refusal, confirm))
}

func (p *Pages) destroy(w http.ResponseWriter, r *http.Request) error {
	if err := ParseForm(r); err != nil {
		return err
	}
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	consent := ConsentOf(r, saved.Key.Name)
	if !consent.DataLoss {
		return p.renderDestroy(w, r, http.StatusUnprocessableEntity, saved, "", views.FieldError("confirm", "Type the name exactly: "+saved.Key.Name))
	}
	started, err := p.service.Destroy(r.Context(), Actor(r), saved.ID, consent)
	switch refusal, refused := errors.AsType[*provision.Refusal](err); {
	case refused:
		return p.renderDestroy(w, r, http.StatusUnprocessableEntity, saved, refusal.Message, nil)
	case err != nil:
		return err
	case started == nil:
		return Redirect(w, r, views.PlanURL(saved.ID))
	default:
		return Redirect(w, r, views.JobURL(started.ID))
	}
}

// deletePlan deletes a plan that owns nothing.
func (p *Pages) deletePlan(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	if saved.Owns {
		return Redirect(w, r, views.PlanURL(saved.ID)+"/destroy")
	}
	if err := p.service.Forget(r.Context(), Actor(r), saved.ID); err != nil {
		return err
	}
	return Redirect(w, r, "/plans")
}
