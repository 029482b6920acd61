// Package steps holds what every kind of plan decides with: the builder of steps, the resources that any plan may have
// (disks, policies, an account, templates), and the drift engine. It does no I/O.
//
// A change is the difference between the plan and what the ledger says was last applied, never between the plan and
// the cloud: what others have changed stays as they left it.
package steps

import (
	"encoding/json"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// Input is what every decision rests on.
type Input struct {
	// Plan is resolved, and so is Previous, which is the revision that was last applied or nil.
	Plan, Previous *plan.Plan
	Ledger         job.Ledger
	// TakesOver is the plan whose lines the ledger also has, if this one is to take its place.
	TakesOver plan.Key
	// MayReplace is set if a second group is welcome where that may be the only way.
	MayReplace bool
	// Restores names the drifted fields that are to get the plan's value again.
	Restores []string
	// Found holds the resources that were asked for and exist, and Live what Google says of them.
	Found map[plan.Link]job.Identity
	Live  map[plan.Link]proto.Message
	// Users maps a template or health check to the other groups that use it.
	Users map[plan.Link][]plan.Link
}

// Adopt adds a resource that the plan did not make to the ledger.
func (in *Input) Adopt(link plan.Link, id uint64, body proto.Message) {
	in.Ledger = append(in.Ledger, job.Resource{Link: link, GoogleID: id, Origin: job.Adopted, Applied: plan.Canonical(body)})
}

// Intend gives a resource's line the body that the plan asks for, and adds the line if the ledger lacks it.
func (in *Input) Intend(link plan.Link, body proto.Message) {
	in.Ledger = slices.Clone(in.Ledger)
	if in.Ledger.Find(link) == nil {
		in.Ledger = append(in.Ledger, job.Resource{Link: link})
	}
	in.Ledger.Find(link).Applied = plan.Canonical(body)
}

// Owns reports whether the resource exists and is the one in the ledger.
func (in Input) Owns(link plan.Link) bool {
	found, exists := in.Found[link]
	line := in.Ledger.Find(link)
	return exists && line != nil && line.Is(found)
}

// Disown takes a resource out of the ledger.
func (in *Input) Disown(link plan.Link) {
	in.Ledger = slices.DeleteFunc(in.Ledger, func(line job.Resource) bool { return line.Link == link })
}

// Amend patches a body in the ledger, and so spares the notes and stated zeros that its message cannot hold.
func (in *Input) Amend(link plan.Link, patch []byte) {
	line := in.Ledger.Find(link)
	line.Applied, _ = jsonpatch.MergePatch(line.Applied, patch) // both are objects
}

// bodies gives the type of a ledger line's body, by collection.
var bodies = map[plan.Collection]proto.Message{
	plan.Templates: &computepb.InstanceTemplate{}, plan.HealthChecks: &computepb.HealthCheck{}, plan.Autoscalers: &computepb.Autoscaler{},
	plan.Groups: &computepb.InstanceGroupManager{}, plan.Instances: &computepb.Instance{}, plan.InstanceGroups: &computepb.InstanceGroup{},
	plan.Disks: &computepb.Disk{}, plan.ResourcePolicies: &computepb.ResourcePolicy{}, plan.NodePools: &containerpb.NodePool{},
}

// BlankOf returns an empty body of a collection's type, or nil if Google's client has none for it.
func BlankOf(collection plan.Collection) proto.Message {
	if body := bodies[collection]; body != nil {
		return blank(body)
	}
	return nil
}

// CheckLedger fails if a line's body cannot be read. A decision would take such a resource for an empty one.
func CheckLedger(ledger job.Ledger) error {
	for _, line := range ledger {
		err := json.Unmarshal(line.Applied, &Object{})
		if body := BlankOf(line.Link.Collection); body != nil {
			err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(line.Applied, body)
		}
		if err != nil {
			return fmt.Errorf("the database's record of %s cannot be read, so release the plan and adopt it again: %w", line.Link.Label(), err)
		}
	}
	return nil
}

// Departs reports whether a ledger has other settings for a VM, a disk or a pool than another ledger has.
func Departs(ledger, from job.Ledger) bool {
	return slices.ContainsFunc(slices.Concat(from.In(plan.Instances), from.In(plan.Disks), from.In(plan.NodePools)), func(line job.Resource) bool {
		body := BlankOf(line.Link.Collection)
		return len(ChangedFields(Applied(ledger.Find(line.Link), blank(body)), Applied(&line, body))) > 0
	})
}

// Applied reads the body of a line that CheckLedger has passed. Without a line, the body is empty.
func Applied[M proto.Message](line *job.Resource, into M) M {
	if line == nil {
		return into
	}
	return Decode(line.Applied, into)
}

// NotesOf reads what a line's body holds beside Google's fields. Without a line, there are no notes.
func NotesOf[Notes any](line *job.Resource) (notes Notes) {
	if line != nil {
		_ = json.Unmarshal(line.Applied, &notes) // CheckLedger has passed it
	}
	return notes
}

// Decode reads a body that Drover or Google wrote.
func Decode[M proto.Message](body json.RawMessage, into M) M {
	_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, into)
	return into
}

// PlanFor returns a plan that has nothing but its key.
func PlanFor(key plan.Key) *plan.Plan {
	return &plan.Plan{Version: plan.Version, Kind: key.Kind, Name: key.Name, Project: key.Project, Location: key.Location, Cluster: key.Cluster}
}

// IgnoreChanges returns the block that keeps Terraform from undoing changes to a type of resource.
func IgnoreChanges(resource, changes string) string {
	return fmt.Sprintf("# in the %s\nlifecycle {\n  ignore_changes = %s\n}", resource, changes)
}
