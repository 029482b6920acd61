// Package vm is the kind of plan that makes a single VM, with its disks, schedules, IAM bindings and unmanaged group.
package vm

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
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

// Apply implements kind.Kind.
func (k Kind) Apply(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := newBuilder(in)
	if err := r.Observe(ctx, b.Builder, in.Plan.Key().VM()); err != nil {
		return nil, err
	}
	r.NoteDrift(ctx, k, b.Builder)
	b.apply()
	return b.Preview(), nil
}

// Destroy implements kind.Kind.
func (Kind) Destroy(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := newBuilder(in)
	if err := r.Observe(ctx, b.Builder, in.Plan.Key().VM()); err != nil {
		return nil, err
	}
	b.destroy()
	return b.Preview(), nil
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
	live.Reserved = collect.Map(addresses, (*computepb.Address).GetAddress)
	adoption.Plan, adoption.Notes = live.plan()
	if gcp.ClassOf(err) != gcp.Permission {
		return adoption, err
	}
	adoption.Notes = append(adoption.Notes, steps.Warning("adopt.addresses-not-checked", "instance.networkInterfaces",
		"Not checked: which of the VM's addresses are static. The plan states none, so a new VM would get others. %v", err))
	return adoption, nil
}

// Intended implements kind.Kind.
func (Kind) Intended(in steps.Input) job.Ledger {
	b, link := newBuilder(in), in.Plan.Key().VM()
	notes := b.heldNotes()
	notes.IAM, notes.MemberOf = in.Plan.IAM, b.InstanceGroup()
	b.IntendSupport()
	if in.Plan.InstanceGroup != nil {
		b.Intend(b.InstanceGroup(), in.Plan.InstanceGroup)
	}
	b.Intend(link, b.vmBody())
	b.Amend(link, steps.Marshal(notes))
	return b.Ledger
}

// Latest implements kind.Kind.
func (Kind) Latest(ctx context.Context, r *kind.Reader, link plan.Link) fleet.Resource {
	if status := r.Fleet.SingleStatus(ctx, link); status.Err == nil {
		return status.Value
	}
	return nil
}

// Compare implements kind.Kind.
func (Kind) Compare(_ context.Context, _ *kind.Reader, resource fleet.Resource, in steps.Input) (kind.Comparison, error) {
	b, live := newBuilder(in), resource.(*fleet.Single)
	b.Live = attachedTo(live)
	return kind.Comparison{Drift: b.drift(live), Partial: live.Missed != nil}, nil
}

// CompareAfresh implements kind.Kind. It also reads what the plan has that is not attached to the VM.
func (Kind) CompareAfresh(ctx context.Context, r *kind.Reader, link plan.Link, in steps.Input) (kind.Comparison, error) {
	live, err := r.Fleet.ReadSingle(ctx, link)
	if err != nil {
		return kind.Comparison{}, err
	}
	if !kind.Owns(in.Ledger, live) {
		return kind.Comparison{}, kind.ErrNotOwned
	}
	b := newBuilder(in)
	b.Live = attachedTo(live)
	unread := slices.DeleteFunc(b.WantedSupport(), func(own plan.Link) bool { return b.Live[own] != nil || own == b.Account() })
	others, othersErr := kind.ReadAll(ctx, unread, func(ctx context.Context, own plan.Link) (proto.Message, error) {
		resource, _, err := r.Cloud.Read(ctx, own)
		return resource, err
	})
	maps.Copy(b.Live, others)
	drift := b.drift(live)
	ofGroup, groupErr := b.instanceGroupDrift(ctx, r)
	partial := othersErr != nil || groupErr != nil
	return kind.Comparison{Drift: append(drift, ofGroup...), Partial: partial}, nil //nolint:nilerr // Partial reports it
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
