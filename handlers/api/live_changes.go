package api

import (
	"net/http"

	"drover/handlers"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
)

// ActionRequest is a one-off change to a group, a single VM or a node pool.
type ActionRequest struct {
	// Action is resize, recreate, delete, restart, replace or update for a group, start or stop for a VM, and
	// cancel-upgrade or rollback-upgrade for a pool.
	Action string `json:"action"`
	// Size resizes a group of fixed size. Min and Max set an autoscaler's bounds.
	Size *int `json:"size,omitempty"`
	Min  *int `json:"min,omitempty"`
	Max  *int `json:"max,omitempty"`
	// VMs names those to recreate or delete.
	VMs []string `json:"vms,omitempty"`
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

// Drift is how something differs from what Drover last applied. In a field, old is the plan's value and new the cloud's.
type Drift struct {
	PlanID string   `json:"planId"`
	Fields []Change `json:"fields"`
}

// SettleRequest names the drifted fields whose values in the cloud are to be kept, and those to be restored.
type SettleRequest struct {
	Keep    []string `json:"keep,omitempty"`
	Restore []string `json:"restore,omitempty"`
	Consent
}

func (c Consent) given() provision.Consent {
	return provision.Consent{Token: c.Token, DataLoss: c.AllowDataLoss, Stop: c.AllowStop, Unproven: c.AllowUnproven}
}

// readAction refuses an argument that the action would ignore, since its sender means something else.
func readAction(r *http.Request) (provision.Action, provision.Consent, error) {
	request, err := readJSON[ActionRequest](r)
	verb := job.ActionVerb(request.Action)
	switch sized := request.Size != nil || request.Min != nil || request.Max != nil; {
	case err != nil:
	case sized && verb != job.ResizeGroup:
		err = handlers.BadRequest(`Only the action "resize" takes a size or bounds.`)
	case request.VMs != nil && verb != job.RecreateVMs && verb != job.DeleteVMs:
		err = handlers.BadRequest(`Only the actions "recreate" and "delete" take VMs.`)
	}
	return provision.Action{Verb: verb, Size: request.Size, Min: request.Min, Max: request.Max, VMs: request.VMs}, request.given(), err
}

func (a *API) previewAction(r *http.Request) (Preview, error) {
	action, _, err := readAction(r)
	if err != nil {
		return Preview{}, err
	}
	preview, err := a.service.PreviewAction(r.Context(), handlers.Actor(r), handlers.LinkOf(r), action)
	if err != nil {
		return Preview{}, err
	}
	return previewOf(preview), nil
}

func (a *API) act(r *http.Request) (Started, error) {
	action, consent, err := readAction(r)
	if err != nil {
		return Started{}, err
	}
	started, err := a.service.Act(r.Context(), handlers.Actor(r), handlers.LinkOf(r), action, consent)
	return startedOf(started), err
}

func readAdoption(r *http.Request) (provision.Adoption, provision.Consent, error) {
	request, err := readJSON[AdoptRequest](r)
	if err != nil {
		return provision.Adoption{}, provision.Consent{}, err
	}
	template, err := handlers.TemplateLink(request.Template)
	return provision.Adoption{Link: handlers.LinkOf(r), DropUnknown: request.DropUnknown, Template: template}, request.given(), err
}

func (a *API) previewAdoption(r *http.Request) (AdoptPreview, error) {
	adoption, _, err := readAdoption(r)
	if err != nil {
		return AdoptPreview{}, err
	}
	found, err := a.service.PreviewAdoption(r.Context(), handlers.Actor(r), adoption)
	if err != nil {
		return AdoptPreview{}, err
	}
	preview := AdoptPreview{Preview: previewOf(found.Preview), Unknown: texts(found.Unknown), Terraform: found.Terraform,
		Resources: each(found.Takes, func(line job.Resource) Resource {
			return Resource{Link: line.Link.String(), Origin: string(line.Origin)}
		})}
	if found.Stated != nil {
		preview.YAML = string(found.Stated.YAML())
	}
	return preview, nil
}

func (a *API) adopt(r *http.Request) (Adopted, error) {
	adoption, consent, err := readAdoption(r)
	if err != nil {
		return Adopted{}, err
	}
	planID, started, err := a.service.Adopt(r.Context(), handlers.Actor(r), adoption, consent)
	return Adopted{PlanID: planID, Started: startedOf(started)}, err
}

func (a *API) release(r *http.Request) (struct{}, error) {
	return struct{}{}, a.service.Forget(r.Context(), handlers.Actor(r), r.PathValue("id"))
}

func (a *API) getDrift(r *http.Request) (Drift, error) {
	managed, err := a.service.Drift(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
	if err != nil {
		return Drift{}, err
	}
	return Drift{PlanID: managed.Plan.ID, Fields: each(managed.Drift, func(c plan.Change) Change { return Change(c) })}, nil
}

func readSettlement(r *http.Request) (provision.Settlement, provision.Consent, error) {
	request, err := readJSON[SettleRequest](r)
	return provision.Settlement{Link: handlers.LinkOf(r), Keep: request.Keep, Restore: request.Restore}, request.given(), err
}

func (a *API) previewSettlement(r *http.Request) (Preview, error) {
	settlement, _, err := readSettlement(r)
	if err != nil {
		return Preview{}, err
	}
	preview, err := a.service.PreviewSettlement(r.Context(), handlers.Actor(r), settlement)
	if err != nil {
		return Preview{}, err
	}
	return previewOf(preview), nil
}

func (a *API) settle(r *http.Request) (Started, error) {
	settlement, consent, err := readSettlement(r)
	if err != nil {
		return Started{}, err
	}
	started, err := a.service.Settle(r.Context(), handlers.Actor(r), settlement, consent)
	return startedOf(started), err
}
