package handlers

import (
	"errors"
	"net/http"

	"drover/db"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/views"
)

func (p *Pages) previewDestroy(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	return p.renderDestroy(w, r, saved, "", nil)
}

func (p *Pages) renderDestroy(w http.ResponseWriter, r *http.Request, saved *db.Plan, refusal string, confirm plan.Findings) error {
	preview, err := p.service.Preview(r.Context(), Actor(r), request.Destroy{PlanID: saved.ID})
	if err != nil {
		return err
	}
	if !saved.Owns {
		r = withoutReading(r)
	}
	return Render(w, r, FormStatus(refusal != "" || confirm != nil), views.DestroyPage(*saved, preview, refusal, confirm))
}

func (p *Pages) destroy(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	consent := ConsentOf(r, saved.Key.Name)
	if !consent.DataLoss {
		return p.renderDestroy(w, r, saved, "", views.FieldError("confirm", "Type the name exactly: "+saved.Key.Name))
	}
	result, err := p.service.Submit(r.Context(), Actor(r), request.Destroy{PlanID: saved.ID}, consent)
	if refusal, refused := errors.AsType[*request.Refusal](err); refused {
		return p.renderDestroy(w, r, saved, refusal.Message, nil)
	}
	if err != nil {
		return err
	}
	return Redirect(w, r, JobOr(result, views.PlanURL(saved.ID)))
}

// deletePlan deletes a plan that has nothing to destroy.
func (p *Pages) deletePlan(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.planToChange(r)
	if err != nil {
		return err
	}
	preview, err := p.service.Preview(r.Context(), Actor(r), request.Destroy{PlanID: saved.ID})
	if err != nil {
		return err
	}
	if saved.Owns && !views.NothingToDestroy(preview) {
		return Redirect(w, r, views.PlanURL(saved.ID)+"/destroy")
	}
	if _, err := p.service.Submit(r.Context(), Actor(r), request.Release{PlanID: saved.ID}, request.Consent{}); err != nil {
		return err
	}
	return Redirect(w, r, "/plans")
}
