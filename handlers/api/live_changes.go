package api

import (
	"cmp"
	"net/http"
	"slices"

	"drover/handlers"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/kind"
	"drover/provision/request"
)

// ActionRequest is a one-off change to a group, a single VM or a node pool.
type ActionRequest struct {
	// Action is resize, recreate, delete, restart, replace, update, request-vms, cancel-request, snapshot, restore, revert,
	// recreate-empty, abandon or give for a group, start or stop for a VM, and cancel-upgrade or rollback-upgrade for a pool.
	Action string `json:"action"`
	// Size resizes a group of fixed size. Min and Max set an autoscaler's bounds.
	Size *int `json:"size,omitempty"`
	Min  *int `json:"min,omitempty"`
	Max  *int `json:"max,omitempty"`
	// VMs names those that the action is for.
	VMs []string `json:"vms,omitempty"`
	// Count and RunFor, such as 4h, are for request-vms. Request names the resize request to cancel.
	Count   int    `json:"count,omitempty"`
	RunFor  string `json:"runFor,omitempty"`
	Request string `json:"request,omitempty"`
	// Snapshot names the one to restore, Job the rollout to revert, and Items the links of what to give.
	Snapshot string   `json:"snapshot,omitempty"`
	Job      string   `json:"job,omitempty"`
	Items    []string `json:"items,omitempty"`
	// Stop stops the VMs that are abandoned.
	Stop bool `json:"stop,omitempty"`
	Consent
}

// AdoptRequest makes a group, a template, a VM or a node pool a plan.
type AdoptRequest struct {
	// DropUnknown takes the template's settings although Drover does not know all of its fields.
	DropUnknown bool `json:"dropUnknown,omitempty"`
	// Template, if given, is rolled out in the same step.
	Template string `json:"template,omitempty"`
	Consent
}

// AdoptPreview is what adopting would do. Its steps are those of the rollout, if one was asked for.
type AdoptPreview struct {
	Preview
	// YAML is the plan that it becomes.
	YAML      string     `json:"yaml"`
	Resources []Resource `json:"resources"`
	Unknown   []string   `json:"unknown"`
	// Terraform is what to add to its Terraform, so that it leaves Drover's changes alone.
	Terraform string `json:"terraform"`
}

// Adopted names the plan that manages it now.
type Adopted struct {
	PlanID string `json:"planId"`
	Started
}

// Drift is how something differs from the revision last applied.
type Drift struct {
	PlanID string `json:"planId"`
	Status
	Fields []Difference `json:"fields"`
}

// Status is how the cloud compares with a plan.
type Status struct {
	// State is not-applied, partly-made, gone, mixed, drifted, in-place, changing or unconfirmed. Detail explains it.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Unfinished is set if a job has left VMs half way between two revisions.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Difference is a field that has drifted: old is the plan's value and new the cloud's.
type Difference struct {
	Change
	// Unkeepable says why the field cannot be kept, and Unrestorable why it cannot be restored.
	Unkeepable   string `json:"unkeepable,omitempty"`
	Unrestorable string `json:"unrestorable,omitempty"`
}

func statusOf(s job.PlanStatus) Status {
	return Status{State: string(s.State), Detail: s.Detail, Unfinished: s.Unfinished}
}

func differenceOf(d job.Difference) Difference {
	return Difference{Change: changeOf(d.Change), Unkeepable: d.Unkeepable, Unrestorable: d.Unrestorable}
}

// SettleRequest names the drifted fields whose values in the cloud are to be kept, and those to be restored.
type SettleRequest struct {
	Keep    []string `json:"keep,omitempty"`
	Restore []string `json:"restore,omitempty"`
	Consent
}

// RemedyRequest is a way out of a stock-out.
type RemedyRequest struct {
	plan.Remedy
	Consent
}

func readRemedy(r *http.Request) (request.Request, request.Consent, error) {
	body, err := readJSON[RemedyRequest](r)
	return request.Remedy{Link: handlers.LinkOf(r), Remedy: body.Remedy}, body.given(), err
}

func (c Consent) given() request.Consent {
	return request.Consent{Token: c.Token, DataLoss: c.AllowDataLoss, Stop: c.AllowStop, Unproven: c.AllowUnproven, Replace: c.AllowReplace}
}

func readAction(r *http.Request) (request.Request, request.Consent, error) {
	body, bodyErr := readJSON[ActionRequest](r)
	kept, keptErr := handlers.ParseLinks(body.Items)
	runFor, runForErr := body.runFor()
	action := kind.Action{Verb: job.ActionVerb(body.Action), Size: body.Size, Min: body.Min, Max: body.Max, VMs: body.VMs,
		Count: body.Count, RunFor: runFor, Request: body.Request, Snapshot: body.Snapshot, Job: body.Job, Kept: kept, Stop: body.Stop}
	return request.Act{Target: handlers.LinkOf(r), Action: action}, body.given(), cmp.Or(bodyErr, keptErr, body.checkArguments(), runForErr)
}

// checkArguments refuses an argument that the action would ignore, since its sender means something else.
func (body ActionRequest) checkArguments() error {
	for _, argument := range []struct {
		name  string
		given bool
		verbs []job.ActionVerb
	}{
		{"a size or bounds", cmp.Or(body.Size, body.Min, body.Max) != nil, []job.ActionVerb{job.ResizeGroup}},
		{"VMs", body.VMs != nil, []job.ActionVerb{job.RecreateVMs, job.DeleteVMs, job.SnapshotMembers, job.RestoreMembers, job.RecreateEmpty, job.AbandonVMs, job.GiveKept}},
		{"a snapshot", body.Snapshot != "", []job.ActionVerb{job.RestoreMembers}},
		{"a job", body.Job != "", []job.ActionVerb{job.RevertRollout}},
		{"items", body.Items != nil, []job.ActionVerb{job.GiveKept}},
		{`"stop"`, body.Stop, []job.ActionVerb{job.AbandonVMs}},
		{"a count and a time to run for", body.Count != 0 || body.RunFor != "", []job.ActionVerb{job.RequestVMs}},
		{"a request", body.Request != "", []job.ActionVerb{job.CancelRequest}},
	} {
		if argument.given && !slices.Contains(argument.verbs, job.ActionVerb(body.Action)) {
			return handlers.BadRequest("Only the action " + plan.Either(each(texts(argument.verbs), plan.Quote)) + " takes " + argument.name + ".")
		}
	}
	return nil
}

func readAdoption(r *http.Request) (request.Request, request.Consent, error) {
	body, bodyErr := readJSON[AdoptRequest](r)
	template, err := handlers.TemplateLink(body.Template)
	return request.Adopt{Link: handlers.LinkOf(r), DropUnknown: body.DropUnknown, Template: template}, body.given(), cmp.Or(bodyErr, err)
}

func adoptPreviewOf(p *job.Preview) AdoptPreview {
	adoption := cmp.Or(p.Adoption, &job.Adoption{})
	preview := AdoptPreview{Preview: previewOf(p), Unknown: texts(adoption.Unknown), Terraform: adoption.Terraform, Resources: each(adoption.Takes, resourceOf)}
	if adoption.Stated != nil {
		preview.YAML = string(adoption.Stated.YAML())
	}
	return preview
}

func adoptedOf(result provision.Result) Adopted {
	return Adopted{PlanID: result.PlanID, Started: startedOf(result)}
}

func (a *API) release(r *http.Request) (struct{}, error) {
	_, err := a.service.Submit(r.Context(), handlers.Actor(r), request.Release{PlanID: r.PathValue("id")}, request.Consent{})
	return struct{}{}, err
}

func (a *API) getDrift(r *http.Request) (Drift, error) {
	return driftOf(a.service.Drift(r.Context(), handlers.Actor(r), handlers.LinkOf(r)))
}

func (a *API) getPlanDrift(r *http.Request) (Drift, error) {
	return driftOf(a.service.PlanDrift(r.Context(), handlers.Actor(r), r.PathValue("id")))
}

func driftOf(managed provision.Managed, err error) (Drift, error) {
	if err != nil {
		return Drift{}, err
	}
	return Drift{PlanID: managed.Plan.ID, Status: statusOf(managed.PlanStatus), Fields: each(managed.Drift, differenceOf)}, nil
}

func readSettlement(r *http.Request) (request.Request, request.Consent, error) {
	body, err := readJSON[SettleRequest](r)
	return request.Settle{Link: handlers.LinkOf(r), Keep: body.Keep, Restore: body.Restore}, body.given(), err
}
