// Package vm is the kind of plan that makes a single VM, with its disks, schedules, IAM bindings and unmanaged group.
package vm

import (
	"context"
	"encoding/json"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Kind implements kind.Kind.
type Kind struct{ kind.Base }

// builder decides on a VM's steps.
type builder struct{ *steps.Builder }

func newBuilder(in steps.Input) *builder {
	b := &builder{steps.NewBuilder(in)}
	b.Disks = b.allDisks()
	b.Attached, b.RenewsDisks = disksOf(b.vmBody()), true
	b.IsOwnVM = func(vm plan.Link) bool { return vm == in.Plan.Key().VM() }
	return b
}

func decide(ctx context.Context, r *kind.Reader, in steps.Input, addSteps func(*builder)) (*job.Preview, error) {
	b := newBuilder(in)
	if err := r.Observe(ctx, b.Builder, in.Plan.Key().VM()); err != nil {
		return nil, err
	}
	addSteps(b)
	return b.Preview(), nil
}

// Apply implements kind.Kind.
func (Kind) Apply(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	return decide(ctx, r, in, (*builder).apply)
}

// Destroy implements kind.Kind.
func (Kind) Destroy(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	return decide(ctx, r, in, (*builder).destroy)
}

// Read implements kind.Kind.
func (Kind) Read(ctx context.Context, r *kind.Reader, link plan.Link) (fleet.Resource, error) {
	return r.Fleet.ReadSingle(ctx, link)
}

// Actions implements kind.Kind.
func (Kind) Actions() []job.ActionVerb { return []job.ActionVerb{job.StartSingle, job.StopSingle} }

// Act implements kind.Kind.
func (Kind) Act(_ context.Context, _ *kind.Reader, resource fleet.Resource, _ steps.Input, action kind.Action) (*job.Preview, error) {
	return act(resource.(*fleet.Single), action.Verb), nil
}

// Adopt implements kind.Kind. It learns which of the VM's fields Drover does not know, which of its addresses are static,
// and which of its disks other plans own.
func (Kind) Adopt(ctx context.Context, r *kind.Reader, resource fleet.Resource, options kind.AdoptOptions) (_ *kind.Adoption, err error) {
	live := foundVM{Single: resource.(*fleet.Single), Elsewhere: map[plan.Link]string{}}
	if group := live.Group(); !group.IsZero() {
		return &kind.Adoption{Obstacle: "The VM belongs to the group " + group.Name + ". Adopt that instead."}, nil
	}
	for disk := range live.Volumes {
		if live.Elsewhere[disk], err = r.OwnedElsewhere(ctx, disk, options.Ledger); err != nil {
			return nil, err
		}
	}
	adoption := &kind.Adoption{Ledger: live.ledger, Successor: plan.Instances, Terraform: steps.IgnoreChanges("google_compute_instance", "all")}
	if adoption.Unknown, err = r.Cloud.UnknownOfVM(ctx, live.Link); err != nil {
		return nil, err
	}
	addresses, err := r.Cloud.Addresses(ctx, live.Link.Project, plan.RegionOf(live.Link.Location))
	for _, address := range addresses {
		live.Reserved = append(live.Reserved, address.GetAddress())
	}
	adoption.Plan, adoption.Notes = live.plan()
	if gcp.ClassOf(err) != gcp.Permission {
		return adoption, err
	}
	adoption.Notes = append(adoption.Notes, steps.Warning("adopt.addresses-not-checked", "instance.networkInterfaces",
		"Not checked: which of the VM's addresses are static. The plan states none, so a new VM would get others. %v", err))
	return adoption, nil
}

// Drift implements kind.Kind.
func (Kind) Drift(_ context.Context, _ *kind.Reader, resource fleet.Resource, in steps.Input) (steps.Drift, error) {
	return newBuilder(in).drift(resource.(*fleet.Single)), nil
}

// ReadDrift implements kind.Kind.
func (k Kind) ReadDrift(ctx context.Context, r *kind.Reader, link plan.Link, in steps.Input) (steps.Drift, error) {
	return r.ReadDrift(ctx, k, link, in)
}

// Restate implements kind.Kind.
func (k Kind) Restate(ctx context.Context, r *kind.Reader, adopted, imported *plan.Plan) (*plan.Plan, plan.Findings, error) {
	if imported.Instance == nil {
		return k.Base.Restate(ctx, r, adopted, imported)
	}
	resolved, _ := plan.Resolve(imported, nil) // which names the account that it makes
	b, p := newBuilder(steps.Input{Plan: resolved}), resolved.Clone()
	err := r.Observe(ctx, b.Builder)
	kind.DropExisting(b.Builder, p)
	notes := b.takeVM(p, adopted)
	keepUnsaid(p, adopted)
	return p, append(b.Findings, notes...), err
}

// Standing implements kind.Kind.
func (Kind) Standing(in steps.Input) terraform.Standing {
	names := map[int]string{}
	for _, disk := range newBuilder(in).Disks {
		if disk.Slot >= 0 {
			names[disk.Slot] = disk.Link.Name
		}
	}
	return terraform.Standing{DiskNames: names}
}

// Fit implements kind.Sender.
func (Kind) Fit(call *job.Call, target proto.Message, verbatim json.RawMessage) bool {
	if policy, isPolicy := target.(*computepb.Policy); isPolicy {
		return fitPolicy(call, policy)
	}
	return fitVM(call, target.(*computepb.Instance), verbatim)
}
