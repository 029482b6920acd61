package api

import (
	"cmp"
	"fmt"
	"net/http"

	"drover/handlers"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/request"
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
func readChange(r *http.Request) (request.Change, error) {
	stated, findings, err := readPlan(r)
	if err != nil {
		return request.Change{}, err
	}
	if findings.HasErrors() {
		return request.Change{}, &request.Refusal{Kind: request.Invalid, Message: "The plan cannot be read.", Findings: findings}
	}
	base, err := number(r, "base")
	return request.Change{Plan: stated, Base: base}, err
}

func readConsent(r *http.Request) (request.Consent, error) {
	dataLoss, first := flag(r, "allowDataLoss", false)
	unproven, second := flag(r, "allowUnproven", false)
	stop, third := flag(r, "allowStop", false)
	replace, fourth := flag(r, "allowReplace", false)
	return request.Consent{Token: r.URL.Query().Get("token"), DataLoss: dataLoss, Unproven: unproven, Stop: stop, Replace: replace}, cmp.Or(first, second, third, fourth)
}

func startedOf(result provision.Result) Started {
	return Started{Jobs: each(result.Jobs, func(j *job.Job) Job { return jobOf(*j) })}
}

// reader reads a request with its consent.
type reader func(*http.Request) (request.Request, request.Consent, error)

// previewing answers with the preview of what a route's body asks for.
func (a *API) previewing(read reader) http.HandlerFunc {
	return previewAs(a, read, previewOf)
}

func previewAs[T any](a *API, read reader, convert func(*job.Preview) T) http.HandlerFunc {
	return answer(func(r *http.Request) (none T, err error) {
		asked, _, err := read(r)
		if err != nil {
			return none, err
		}
		preview, err := a.service.Preview(r.Context(), handlers.Actor(r), asked)
		if err != nil {
			return none, err
		}
		return convert(preview), nil
	})
}

// submitting carries out what a route's body asks for.
func (a *API) submitting(read reader) http.HandlerFunc {
	return answer(func(r *http.Request) (Started, error) {
		asked, consent, err := read(r)
		if err != nil {
			return Started{}, err
		}
		result, err := a.service.Submit(r.Context(), handlers.Actor(r), asked, consent)
		return startedOf(result), err
	})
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

func readApply(r *http.Request) (request.Request, request.Consent, error) {
	change, changeErr := readChange(r)
	consent, err := readConsent(r)
	change.MayReplace = consent.Replace
	return request.Apply{Change: change}, consent, cmp.Or(changeErr, err)
}

func readDestroy(r *http.Request) (request.Request, request.Consent, error) {
	consent, err := readConsent(r)
	return request.Destroy{PlanID: r.PathValue("id")}, consent, err
}

func readRetry(r *http.Request) (request.Request, request.Consent, error) {
	consent, err := readConsent(r)
	return request.Retry{JobID: r.PathValue("id")}, consent, err
}

func readRollouts(r *http.Request) (_ request.Request, consent request.Consent, err error) {
	rollouts, err := readJSON[[]RolloutRequest](r)
	if err != nil {
		return nil, consent, err
	}
	if len(rollouts) == 0 || len(rollouts) > views.MaxOrdered {
		return nil, consent, handlers.BadRequest(fmt.Sprintf("The body must list from 1 to %d rollouts.", views.MaxOrdered))
	}
	var sequence request.Sequence
	for _, one := range rollouts {
		template, err := handlers.TemplateLink(one.Template)
		if err != nil {
			return nil, consent, err
		}
		sequence.Changes = append(sequence.Changes, request.Change{PlanID: one.PlanID, Revision: one.Revision, UpdateImage: one.UpdateImage,
			Template: template, MayReplace: one.AllowReplace})
		consent.Children = append(consent.Children, one.given())
	}
	return sequence, consent, nil
}

func childPreviewsOf(whole *job.Preview) []Preview { return each(whole.Children, previewOf) }
