package api

import (
	"cmp"
	"fmt"
	"net/http"

	"drover/handlers"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
)

// readPlan reads a body that is a plan's file.
func readPlan(r *http.Request) (*plan.Plan, plan.Findings, error) {
	document, err := readBody(r)
	if err != nil {
		return nil, nil, err
	}
	stated, findings := plan.Parse(document)
	return stated, findings, nil
}

// readChange reads a plan's file and the revision that it was edited from, and refuses a plan that cannot be read.
func readChange(r *http.Request) (provision.Change, error) {
	stated, findings, err := readPlan(r)
	if err != nil {
		return provision.Change{}, err
	}
	if findings.HasErrors() {
		return provision.Change{}, &provision.Refusal{Kind: provision.Invalid, Message: "The plan cannot be read.", Findings: findings}
	}
	base, err := number(r, "base")
	return provision.Change{Plan: stated, Base: base}, err
}

func readConsent(r *http.Request) (provision.Consent, error) {
	dataLoss, first := flag(r, "allowDataLoss", false)
	unproven, second := flag(r, "allowUnproven", false)
	stop, third := flag(r, "allowStop", false)
	return provision.Consent{Token: r.URL.Query().Get("token"), DataLoss: dataLoss, Unproven: unproven, Stop: stop}, cmp.Or(first, second, third)
}

// startedOf lists the jobs that are not nil.
func startedOf(jobs ...*job.Job) Started {
	started := Started{Jobs: []Job{}}
	for _, j := range jobs {
		if j != nil {
			started.Jobs = append(started.Jobs, jobOf(*j))
		}
	}
	return started
}

func (a *API) check(r *http.Request) (Checked, error) {
	stated, findings, err := readPlan(r)
	if err != nil || findings.HasErrors() {
		return Checked{Findings: FindingsOf(findings), Derived: []Derivation{}}, err
	}
	checked, err := a.service.Check(r.Context(), handlers.Actor(r), stated)
	if err != nil {
		return Checked{}, err
	}
	return Checked{Findings: FindingsOf(append(findings, checked.Findings...)), Derived: each(checked.Derived, derivationOf)}, nil
}

func (a *API) preview(r *http.Request) (Preview, error) {
	change, err := readChange(r)
	if err != nil {
		return Preview{}, err
	}
	preview, err := a.service.Preview(r.Context(), handlers.Actor(r), change)
	if err != nil {
		return Preview{}, err
	}
	return previewOf(preview), nil
}

func (a *API) apply(r *http.Request) (Started, error) {
	change, err := readChange(r)
	if err != nil {
		return Started{}, err
	}
	consent, err := readConsent(r)
	if err != nil {
		return Started{}, err
	}
	started, err := a.service.Apply(r.Context(), handlers.Actor(r), change, consent)
	return startedOf(started), err
}

func (a *API) previewDestroy(r *http.Request) (Preview, error) {
	preview, err := a.service.PreviewDestroy(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return Preview{}, err
	}
	return previewOf(preview), nil
}

func (a *API) destroy(r *http.Request) (Started, error) {
	consent, err := readConsent(r)
	if err != nil {
		return Started{}, err
	}
	started, err := a.service.Destroy(r.Context(), handlers.Actor(r), r.PathValue("id"), consent)
	return startedOf(started), err
}

func readRollouts(r *http.Request) ([]provision.Ordered, error) {
	requests, err := readJSON[[]RolloutRequest](r)
	if err != nil {
		return nil, err
	}
	if len(requests) == 0 || len(requests) > views.MaxOrdered {
		return nil, handlers.BadRequest(fmt.Sprintf("The body must list from 1 to %d rollouts.", views.MaxOrdered))
	}
	ordered := make([]provision.Ordered, len(requests))
	for i, request := range requests {
		template, err := handlers.TemplateLink(request.Template)
		if err != nil {
			return nil, err
		}
		ordered[i] = provision.Ordered{
			Change:  provision.Change{PlanID: request.PlanID, Revision: request.Revision, UpdateImage: request.UpdateImage, Template: template},
			Consent: provision.Consent{Token: request.Token, DataLoss: request.AllowDataLoss, Unproven: request.AllowUnproven, Stop: request.AllowStop},
		}
	}
	return ordered, nil
}

func (a *API) previewRollouts(r *http.Request) ([]Preview, error) {
	ordered, err := readRollouts(r)
	if err != nil {
		return nil, err
	}
	previews := make([]Preview, len(ordered))
	for i, one := range ordered {
		preview, err := a.service.Preview(r.Context(), handlers.Actor(r), one.Change)
		if err != nil {
			return nil, err
		}
		previews[i] = previewOf(preview)
	}
	return previews, nil
}

func (a *API) startRollouts(r *http.Request) (Started, error) {
	ordered, err := readRollouts(r)
	if err != nil {
		return Started{}, err
	}
	jobs, err := a.service.ApplyInOrder(r.Context(), handlers.Actor(r), ordered)
	return startedOf(jobs...), err
}
