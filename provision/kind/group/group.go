// Package group is the kind of plan that makes a managed instance group, with its templates, health check and autoscaler.
package group

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// Kind implements kind.Kind.
type Kind struct{ kind.Base }

// builder decides on a group's steps, from all that has been read.
type builder struct {
	*steps.Builder
	// Group is nil unless a group has the plan's name. Autoscaler is the one that scales it, whoever made it.
	Group      *fleet.Group
	Autoscaler *computepb.Autoscaler
	// Hold is what an unfinished rollout has yet to put back, or nil.
	Hold *job.Hold
	// Templates holds those of templatesInUse that still exist.
	Templates map[plan.Link]*computepb.InstanceProperties
	// Services are the project's backend services.
	Services []*computepb.BackendService
	// Joining has the entry that a replacement gives its new group in each service.
	Joining map[plan.Link]*computepb.Backend
	// Leftovers are the other groups in the ledger, as far as they exist.
	Leftovers map[plan.Link]*fleet.Group
	// Kept are the stateful disks of the group's VMs.
	Kept keptDisks
	memberFacts
}

func newBuilder(in steps.Input) *builder {
	b := &builder{Builder: steps.NewBuilder(in)}
	b.IsOwnVM = func(plan.Link) bool { return true } // its VMs are deleted before any disk is
	return b
}

// Apply implements kind.Kind.
func (Kind) Apply(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := newBuilder(in)
	err := b.observe(ctx, r)
	if err == nil && (b.rolls() && len(b.surplus()) > 0 || b.editsNamedCheck()) {
		err = r.ReadUsers(ctx, b.Builder)
	}
	if err == nil && b.Owns(b.Subject) {
		b.Kept, err = readKeptDisks(ctx, r, b.Group, in.Plan)
	}
	if err == nil {
		err = b.readSuccessorsName(ctx, r)
	}
	if err == nil {
		err = b.readForApply(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	b.apply()
	if err := b.makeRoomForSnapshots(ctx, r); err != nil {
		return nil, err
	}
	b.refuseWhileRequestWaits()
	b.compareWithLedger()
	preview := b.Preview()
	if b.Group != nil && b.Replacement == nil { // a second group needs all its quota beside the first
		preview.Running = len(b.Group.VMs)
	}
	return preview, nil
}

// Destroy implements kind.Kind.
func (Kind) Destroy(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := newBuilder(in)
	err := b.observe(ctx, r)
	if err == nil && len(in.Ledger.In(plan.Templates))+len(in.Ledger.In(plan.HealthChecks)) > 0 {
		err = r.ReadUsers(ctx, b.Builder)
	}
	if err == nil && b.Owns(b.Subject) && len(in.Ledger.In(plan.ResourcePolicies)) > 0 {
		b.Kept, err = readKeptDisks(ctx, r, b.Group, in.Plan)
	}
	if err == nil && b.Owns(b.Subject) {
		err = b.readAddresses(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	if b.Owns(b.Subject) && b.stateful() {
		b.Snapshots, _ = r.Fleet.ReadSnapshots(ctx, b.Group) // they are only named, so not knowing them stops nothing
	}
	b.destroy()
	b.refuseWhileRequestWaits()
	return b.Preview(), nil
}

// Read implements kind.Kind.
func (Kind) Read(ctx context.Context, r *kind.Reader, link plan.Link) (fleet.Resource, error) {
	return r.Fleet.Read(ctx, link, time.Now())
}

// Actions implements kind.Kind.
func (Kind) Actions() []job.ActionVerb {
	return []job.ActionVerb{job.ResizeGroup, job.RecreateVMs, job.DeleteVMs, job.RollingRestart, job.RollingReplace, job.UpdateVMs, job.RequestVMs, job.CancelRequest,
		job.SnapshotMembers, job.RestoreMembers, job.RevertRollout, job.RecreateEmpty, job.AbandonVMs, job.GiveKept}
}

// Act implements kind.Kind.
func (Kind) Act(ctx context.Context, r *kind.Reader, resource fleet.Resource, in steps.Input, action kind.Action) (*job.Preview, error) {
	in.Plan = outline(resource.(*fleet.Group), in.Plan)
	b := newBuilder(in)
	b.Subject = in.Plan.Key().Group()
	if err := b.observe(ctx, r); err != nil {
		return nil, err
	}
	if b.Group == nil {
		return nil, &gcp.Error{Class: gcp.NotFound, Message: "The group " + in.Plan.Name + " has just been deleted."}
	}
	if err := b.Group.ResizeRequestsErr; err != nil && (action.Verb == job.RequestVMs || action.Verb == job.CancelRequest) {
		return nil, err
	}
	if err := b.readForAction(ctx, r, action); err != nil {
		return nil, err
	}
	b.act(action)
	if err := b.makeRoomForSnapshots(ctx, r); err != nil {
		return nil, err
	}
	if action.VMs == nil { // VMs that run can still be named
		b.refuseWhileRequestWaits()
	}
	preview := b.Preview()
	if action.Verb == job.ResizeGroup && len(preview.Steps) > 0 {
		preview.Before, preview.After = b.resized(kind.Action{}), b.resized(action)
	}
	return preview, nil
}

// Overrides implements kind.Kind.
func (Kind) Overrides(ctx context.Context, r *kind.Reader, resource fleet.Resource) ([]string, error) {
	group := resource.(*fleet.Group)
	hold, err := holdOn(ctx, r, group)
	autoscaler := group.Autoscaler
	if hold != nil && autoscaler == nil {
		autoscaler, err = readAutoscaler(ctx, r, group)
	}
	return rollout.Overrides(group.Manager, autoscaler, hold), err
}

// Adopt implements kind.Kind.
func (Kind) Adopt(ctx context.Context, r *kind.Reader, resource fleet.Resource, options kind.AdoptOptions) (*kind.Adoption, error) {
	group := resource.(*fleet.Group)
	if group.GKE() {
		return &kind.Adoption{Obstacle: "GKE manages this group for a node pool, and would undo any change to it."}, nil
	}
	if len(group.Versions()) > 1 {
		return &kind.Adoption{Obstacle: "The group is told to run two versions, and a plan has one. Finish or undo that canary first."}, nil
	}
	live, unknown, err := readAround(ctx, r, group, options)
	if err == nil {
		err = live.noteSharedCheck(ctx, r)
	}
	if err == nil {
		live.Configs, err = r.Cloud.PerInstanceConfigs(ctx, group.Link)
	}
	b := newBuilder(steps.Input{Plan: steps.PlanFor(options.Key)})
	if err == nil {
		err = b.readServices(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	stated, notes := live.plan()
	stated.Backends = adoptedBackends(group.Link, b.Services)
	return &kind.Adoption{Plan: stated, Pins: runningImages(ctx, r, group, stated), Ledger: live.ledger, Notes: notes,
		Unknown: unknown, Successor: plan.Templates, Terraform: live.terraform()}, nil
}

// Simplify implements kind.Kind.
func (Kind) Simplify(p *plan.Plan) {
	if p.Group != nil {
		p.Group.Description = cmp.Or(p.Group.Description, steps.Optional(p.Description))
		if scaled(p.Autoscaling) {
			p.Group.TargetSize = nil
		}
		p.Group = plainGroup(p.Group, p.ZoneCount())
	}
	p.PerInstanceConfigs = plainMembers(p.PerInstanceConfigs)
	p.Autoscaling, p.HealthCheck = steps.PlainForm(p.Autoscaling), steps.PlainForm(p.HealthCheck)
}

// Standing implements kind.Kind.
func (Kind) Standing(in steps.Input) terraform.Standing {
	b := newBuilder(in)
	return terraform.Standing{Subject: b.Subject, Template: b.Template(), HealthCheck: b.healthCheck(), Autoscaler: b.autoscaler()}
}

// Fit implements kind.Sender.
func (Kind) Fit(call *job.Call, target proto.Message, _ json.RawMessage) bool {
	return !call.GrowOnly || target.(*computepb.InstanceGroupManager).GetTargetSize() < call.Size
}
