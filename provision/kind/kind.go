// Package kind is the interface behind which a kind of plan keeps all that is particular to it. Each kind is a package
// below this one.
//
// A method that takes a Reader reads what it needs, and then decides with pure functions. None changes anything.
//
// Drift and a plan's state compare the cloud with Kind.Intended, the ledger as it would be with the last applied
// revision in place. So a job that ends half way cannot hide a difference.
//
// A replacement is ordinary steps, a rollout that only grows the new group, and one call that makes it the ledger's
// current group. Disks and addresses that a step leaves behind are in no ledger, since they outlive the plan. They are
// stored with the step.
package kind

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/steps"
)

// Kind is a kind of plan. A resource that is passed to it is of the type that its Read returns. An input has a plan and
// its ledger, and nothing yet of the cloud.
type Kind interface {
	// Apply lists the steps that put a plan in place, and Destroy those that delete what it owns.
	Apply(context.Context, *Reader, steps.Input) (*job.Preview, error)
	Destroy(context.Context, *Reader, steps.Input) (*job.Preview, error)

	// Read reads a resource afresh, whoever made it.
	Read(context.Context, *Reader, plan.Link) (fleet.Resource, error)
	// Act lists the steps of one of Actions. The input is zero unless a plan owns the resource.
	Actions() []job.ActionVerb
	Act(context.Context, *Reader, fleet.Resource, steps.Input, Action) (*job.Preview, error)
	// Overrides lists the resource's own settings that a job has yet to put back.
	Overrides(context.Context, *Reader, fleet.Resource) ([]string, error)

	// KeyOf returns the key of the plan that Adopt would make of a resource.
	KeyOf(context.Context, *Reader, fleet.Resource) plan.Key
	Adopt(context.Context, *Reader, fleet.Resource, AdoptOptions) (*Adoption, error)

	// Intended returns the ledger as it would be with the plan in place.
	Intended(steps.Input) job.Ledger
	// Latest returns the reading of a resource that pages share, or nil if there is none to be had cheaply.
	Latest(context.Context, *Reader, plan.Link) fleet.Resource
	// Compare sets a resource beside the ledger that owns it, and asks Google nothing more.
	Compare(context.Context, *Reader, fleet.Resource, steps.Input) (Comparison, error)
	// CompareAfresh reads all that can differ. It fails with ErrNotOwned for a namesake.
	CompareAfresh(context.Context, *Reader, plan.Link, steps.Input) (Comparison, error)

	// Restate puts an imported plan the way that adopting the same resource states it, so that what then differs is a real
	// change. The notes say what the plan names where the file defines it.
	Restate(ctx context.Context, r *Reader, adopted, imported *plan.Plan) (*plan.Plan, plan.Findings, error)
	// Simplify takes out of a resolved plan what makes no difference to what it builds.
	Simplify(resolved *plan.Plan)
	// Standing says, from the ledger alone, what the plan's resources are called.
	Standing(steps.Input) terraform.Standing

	Sender
}

// Comparison is how the cloud differs from a ledger.
type Comparison struct {
	Drift steps.Drift
	// Behind says in a sentence which VMs run another version. Unfinished is set if a job has left them so.
	Behind     string
	Unfinished bool
	// Gone is set for a resource whose absence is drift.
	Gone bool
	// Partial is set if the reading lacked something that can differ.
	Partial bool
}

// NoteLeftover says that a group or a pool from a replacement exists beside the one that the plan stands for.
func (c *Comparison) NoteLeftover(link plan.Link) {
	c.Behind, c.Unfinished = "A replacement did not finish, so "+link.Label()+" exists beside this one.", true
}

// Sender is what the runner asks just before it sends a call.
type Sender interface {
	// Fit adapts a call to its target as that has just been read, and reports whether the call is still needed. This is
	// where a call gets its fingerprint, and where what others have added to a value that Google replaces whole is kept.
	// verbatim is Google's answer to the read, which may have fields that the target's type lacks.
	Fit(call *job.Call, target proto.Message, verbatim json.RawMessage) (needed bool)
	// Turn says whether the call may go out now. unanswered is an earlier try that may have arrived, or nil.
	Turn(ctx context.Context, cloud *gcp.Client, call job.Call, unanswered *job.Attempt) (Turn, error)
}

// Turn is zero unless the target is part of something that takes one change at a time.
type Turn struct {
	// Lock is that something, which the job reserves until it ends. Busy names the operation that it is at work on.
	Lock plan.Link
	Busy string
	// Previous is the target's newest operation. Started is the one that the unanswered try turns out to have started.
	Previous, Started plan.Link
	// Needless says why the call is no longer needed.
	Needless string
}

// ErrNotOwned says that what has a link's name now is not what the plan owns.
var ErrNotOwned = errors.New("the plan does not own this resource")

// Action is a one-off change to a resource. It leaves the plan, if there is one, as it is.
type Action struct {
	Verb job.ActionVerb
	// Size is for resizing a group of fixed size, and Min and Max for an autoscaled one.
	Size, Min, Max *int
	// VMs names those that the action is for.
	VMs []string
	// Count and RunFor are for a resize request, and Request names one to cancel.
	Count   int           `json:",omitempty"`
	RunFor  time.Duration `json:",omitempty"`
	Request string        `json:",omitempty"`
	// Snapshot names the one to restore, and Job the rollout to revert.
	Snapshot string `json:",omitempty"`
	Job      string `json:",omitempty"`
	// Kept lists the disks and addresses to give.
	Kept []plan.Link `json:",omitempty"`
	// Stop stops the VMs that are abandoned.
	Stop bool `json:",omitempty"`
}

// AdoptOptions describe the plan that is to adopt a resource.
type AdoptOptions struct {
	Key plan.Key
	// Ledger is what a saved plan with that key owns already.
	Ledger job.Ledger
	// DropUnknown takes VM settings although some of their fields are unknown to Drover.
	DropUnknown bool
}

// Adoption is a resource as a plan.
type Adoption struct {
	// Obstacle, if set, says why the resource cannot become a plan as it stands. All else is then zero.
	Obstacle string

	Plan *plan.Plan
	// Pins hold the plan to the images that run now.
	Pins map[plan.Link]plan.Link
	// Ledger returns what the plan owns, each resource with the body that applying the plan would have given it. So
	// applying the plan changes nothing, and an edit changes only what was edited.
	Ledger func(resolved *plan.Plan) job.Ledger
	// Notes say what the plan names without owning, or has had to guess.
	Notes plan.Findings
	// Unknown names the fields that Drover does not know, and Successor what will next be made without them.
	Unknown   []string
	Successor plan.Collection
	// Terraform is what to add to the resource's Terraform, so that this does not undo what Drover does.
	Terraform string
}

// Registry holds every kind.
type Registry map[plan.Kind]Kind

// Of returns the kind that stands for the resources of a collection, or nil.
func (r Registry) Of(collection plan.Collection) Kind { return r[plan.KindOf(collection)] }

// SenderOf returns the Sender for calls to a resource.
func (r Registry) SenderOf(target plan.Link) Sender {
	if k := r.Of(target.Collection); k != nil {
		return k
	}
	return Base{}
}

// Base has the methods for which most kinds need nothing of their own.
type Base struct{}

// Overrides implements Kind.
func (Base) Overrides(context.Context, *Reader, fleet.Resource) ([]string, error) { return nil, nil }

// Latest implements Kind.
func (Base) Latest(context.Context, *Reader, plan.Link) fleet.Resource { return nil }

// KeyOf implements Kind.
func (Base) KeyOf(_ context.Context, _ *Reader, resource fleet.Resource) plan.Key {
	link, _ := resource.Identify()
	return plan.KeyOf(link)
}

// Simplify implements Kind.
func (Base) Simplify(*plan.Plan) {}

// Standing implements Kind.
func (Base) Standing(in steps.Input) terraform.Standing {
	return terraform.Standing{Template: in.Template()}
}

// Fit implements Sender.
func (Base) Fit(call *job.Call, target proto.Message, verbatim json.RawMessage) bool {
	switch target := target.(type) {
	case *computepb.Disk:
		return steps.FitDisk(call, target)
	case *computepb.BackendService:
		return steps.FitBackends(call, verbatim)
	default:
		return true
	}
}

// Turn implements Sender.
func (Base) Turn(context.Context, *gcp.Client, job.Call, *job.Attempt) (Turn, error) {
	return Turn{}, nil
}
