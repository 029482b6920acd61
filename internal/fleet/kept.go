package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
	pricing "drover/internal/plan/cost"
)

// Kept is a disk or an address that a job has left behind, as Google has it now.
type Kept struct {
	job.Kept
	ID uint64
	// Detail is a disk's size and type, or an address's number.
	Detail  string
	Monthly pricing.Price
	// User is what has taken it since, such as a VM that was taken out of its group, or the zero link.
	User plan.Link
	// Err says why it could not be read. Only the note is known then.
	Err error
}

// Label names it for a confirmation: "Disk cp-1-1 (50 GB pd-ssd)".
func (k Kept) Label() string { return plan.Capitalize(k.Link.Label()) + " (" + k.Detail + ")" }

// KeptOf joins a note with the resource that has its name. It reports false if that is a later one.
func (f *Fleet) KeptOf(note job.Kept, resource proto.Message) (Kept, bool) {
	facts := &plan.Facts{Prices: f.Prices().List}
	kept, region := Kept{Kept: note}, plan.RegionOf(note.Link.Location)
	switch found := resource.(type) {
	case *computepb.Disk:
		kept.Detail = fmt.Sprintf("%d GB %s", found.GetSizeGb(), plan.ShortName(found.GetType()))
		kept.ID, kept.Monthly, kept.User = found.GetId(), pricing.Disk(facts, found, region), plan.LinkOf(cmp.Or(found.GetUsers()...))
		return kept, note.Is(gcp.IdentityOf(found))
	case *computepb.Address:
		kept.Detail = found.GetAddress()
		kept.ID, kept.Monthly, kept.User = found.GetId(), pricing.UnusedAddress(facts, found, region), plan.LinkOf(cmp.Or(found.GetUsers()...))
		return kept, note.Is(gcp.IdentityOf(found))
	default:
		return kept, false
	}
}

// Holder returns the member that has something which was noted as kept, or "". A member that is being recreated has its
// disks although no VM uses them.
func (g *Group) Holder(kept Kept) string {
	for _, vm := range g.VMs {
		if vm.Link == kept.User || slices.ContainsFunc(vm.Holdings(), Holding{Link: kept.Link, Literal: kept.Detail}.Same) {
			return vm.Link.Name
		}
	}
	return ""
}

func (f *Fleet) readKept(ctx context.Context, link plan.Link) (proto.Message, cost, error) {
	resource, _, err := f.cloud.Read(ctx, link)
	return resource, cost{calls: 1}, err
}

// KeptStatus returns what is left of some notes, less what a member has. It also returns the notes of what is gone.
func (f *Fleet) KeptStatus(ctx context.Context, notes []job.Kept) (left []Kept, gone []job.Kept) {
	readings := make([]Status[proto.Message], len(notes))
	_ = parallel.Each(ctx, notes, readsAtOnce, func(ctx context.Context, i int, note job.Kept) error {
		readings[i] = f.kept.get(ctx, f, note.Link)
		return nil // each reading has its own error
	})
	groups := map[plan.Link]*Group{}
	for i, note := range notes {
		kept, same := f.KeptOf(note, readings[i].Value)
		if _, read := groups[note.Group]; !read {
			groups[note.Group] = f.GroupStatus(ctx, note.Group).Group
		}
		switch group := groups[note.Group]; {
		case !same && (readings[i].Value != nil || gcp.ClassOf(readings[i].Err) == gcp.NotFound):
			gone = append(gone, note)
		case group != nil && group.Holder(kept) != "":
		case !same:
			left = append(left, Kept{Kept: note, Err: cmp.Or(readings[i].Err, error(errUnanswered))})
		default:
			left = append(left, kept)
		}
	}
	return left, gone
}
