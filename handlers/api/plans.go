package api

import (
	"net/http"

	"drover/db"
	"drover/handlers"
	"drover/provision/request"
)

func (a *API) listPlans(r *http.Request) ([]Plan, error) {
	plans, err := a.service.Plans(r.Context(), handlers.Actor(r))
	if err != nil {
		return nil, err
	}
	return a.withTemplates(r, plans...)
}

// withTemplates describes plans, each of kind template with its current link.
func (a *API) withTemplates(r *http.Request, plans ...db.Plan) ([]Plan, error) {
	described := each(plans, planOf)
	for i, saved := range plans {
		if saved.Key.Kind.Info().Immutable {
			lineage, err := a.service.Lineage(r.Context(), handlers.Actor(r), saved.ID)
			if err != nil {
				return nil, err
			}
			described[i].Template = lineage.Current.String()
		}
	}
	return described, nil
}

func (a *API) savePlan(r *http.Request) (Plan, error) {
	change, err := readChange(r)
	if err != nil {
		return Plan{}, err
	}
	result, err := a.service.Submit(r.Context(), handlers.Actor(r), request.Save{Change: change}, request.Consent{})
	if err != nil {
		return Plan{}, err
	}
	return a.savedPlan(r, result.PlanID)
}

func (a *API) savedPlan(r *http.Request, id string) (Plan, error) {
	saved, err := a.service.Plan(r.Context(), handlers.Actor(r), id)
	if err != nil {
		return Plan{}, err
	}
	return planOf(*saved), nil
}

func (a *API) getPlan(r *http.Request) (PlanDetail, error) {
	saved, err := a.service.Plan(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return PlanDetail{}, err
	}
	ledger, err := a.service.Ledger(r.Context(), handlers.Actor(r), saved.ID)
	if err != nil {
		return PlanDetail{}, err
	}
	offers, err := a.service.Offers(r.Context(), handlers.Actor(r), saved.ID)
	if err != nil {
		return PlanDetail{}, err
	}
	described, err := a.withTemplates(r, *saved)
	if err != nil {
		return PlanDetail{}, err
	}
	status, err := a.service.PlanStatus(r.Context(), handlers.Actor(r), *saved, false)
	return PlanDetail{Plan: described[0], Status: statusOf(status), Resources: each(ledger, resourceOf), Edited: offers.Edited,
		NewerImage: each(offers.NewerImage, changeOf)}, err
}

func (a *API) listRevisions(r *http.Request) ([]Revision, error) {
	saved, err := a.service.Plan(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	limit, offset, err := window(r)
	if err != nil {
		return nil, err
	}
	revisions, err := a.service.Revisions(r.Context(), handlers.Actor(r), saved.ID, db.SpanTo(saved.Revision-offset, limit))
	return each(revisions, revisionOf), err
}

func (a *API) getRevision(r *http.Request) (Revision, error) {
	number, err := handlers.Number("revision", r.PathValue("revision"))
	if err != nil {
		return Revision{}, err
	}
	found, err := a.service.Revision(r.Context(), handlers.Actor(r), r.PathValue("id"), number)
	if err != nil {
		return Revision{}, err
	}
	revision := revisionOf(*found)
	revision.Stated, revision.Resolved = found.Stated.JSON(), found.Resolved.JSON()
	return revision, nil
}
