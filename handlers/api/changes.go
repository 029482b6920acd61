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

// readChange reads a plan's file and the revision that it was edited from, and refuses a plan that cannot be read.
func readChange(r *http.Request) (request.Change, error) {
	document, err := readBody(r)
	if err != nil {
		return request.Change{}, err
	}
	return changeIn(r, document)
}

func changeIn(r *http.Request, document []byte) (request.Change, error) {
	stated, findings := plan.Parse(document)
	if findings.HasErrors() {
		return request.Change{}, &request.Refusal{Kind: request.Invalid, Message: "The plan cannot be read.", Findings: findings}
	}
	base, err := number(r, "base")
	return request.Change{Plan: stated, Base: base}, err
}

func readConsent(r *http.Request) (request.Consent, error) {
	dataLoss, dataLossErr := flag(r, "allowDataLoss")
	unproven, unprovenErr := flag(r, "allowUnproven")
	stop, stopErr := flag(r, "allowStop")
	replace, replaceErr := flag(r, "allowReplace")
	return request.Consent{Token: r.URL.Query().Get("token"), DataLoss: dataLoss, Unproven: unproven, Stop: stop, Replace: replace},
		cmp.Or(dataLossErr, unprovenErr, stopErr, replaceErr)
}

func startedOf(result provision.Result) Started {
	return Started{Jobs: each(result.Jobs, func(j *job.Job) Job { return jobOf(*j) })}
}

// reader reads a request with its consent.
type reader func(*http.Request) (request.Request, request.Consent, error)

// previewing answers with the preview of what a route's body asks for.
func (a *API) previewing(read reader) endpoint {
	return previewAs(a, read, previewOf)
}

func previewAs[T any](a *API, read reader, convert func(*job.Preview) T) endpoint {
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
func (a *API) submitting(read reader) endpoint { return submitAs(a, read, startedOf) }

func submitAs[T any](a *API, read reader, convert func(provision.Result) T) endpoint {
	return answer(func(r *http.Request) (none T, err error) {
		asked, consent, err := read(r)
		if err != nil {
			return none, err
		}
		result, err := a.service.Submit(r.Context(), handlers.Actor(r), asked, consent)
		return convert(result), err
	})
}

func (a *API) check(r *http.Request) (Checked, error) {
	document, err := readBody(r)
	if err != nil {
		return Checked{}, err
	}
	if plan.IsCampaign(document) {
		return a.checkCampaign(r, document)
	}
	stated, findings := plan.Parse(document)
	if findings.HasErrors() {
		return Checked{Findings: FindingsOf(findings), Derived: []Derivation{}}, nil
	}
	checked, err := a.service.Check(r.Context(), handlers.Actor(r), stated)
	if err != nil {
		return Checked{}, err
	}
	return Checked{Findings: FindingsOf(append(findings, checked.Findings...)), Derived: each(checked.Derived, derivationOf)}, nil
}

// readApply reads the file of a plan or of a campaign.
func readApply(r *http.Request) (request.Request, request.Consent, error) {
	document, bodyErr := readBody(r)
	consent, err := readConsent(r)
	if err := cmp.Or(bodyErr, err); err != nil {
		return nil, consent, err
	}
	if plan.IsCampaign(document) {
		campaign, err := readCampaign(document, consent)
		return campaign, consent, err
	}
	change, err := changeIn(r, document)
	change.MayReplace = consent.Replace
	return request.Apply{Change: change}, consent, err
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
		if one.Image != "" && (one.UpdateImage || one.Template != "" || one.Revision != 0) {
			return nil, consent, handlers.BadRequest(`"image" moves the revision in place, so it cannot come with "revision", "updateImage" or "template".`)
		}
		sequence.Changes = append(sequence.Changes, request.Change{PlanID: one.PlanID, Revision: one.Revision, UpdateImage: one.UpdateImage,
			Template: template, Image: one.Image, MayReplace: one.AllowReplace})
		consent.Children = append(consent.Children, one.given())
	}
	return sequence, consent, nil
}

func childPreviewsOf(whole *job.Preview) []Preview { return each(whole.Children, previewOf) }
