package kind

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"drover/db"
	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/provision/steps"
)

// Reader is what a kind reads the cloud and the database with.
type Reader struct {
	Cloud *gcp.Client
	Fleet *fleet.Fleet
	Store *db.Store
	// AskCheckHook returns what a check hook says of a group's VMs, or nil if no hook is named.
	AskCheckHook func(ctx context.Context, hook string, group *fleet.Group) *health.Source
}

const readsAtOnce = 16

// ReadAll reads some resources side by side, and leaves out those that do not exist. Links may be zero or repeated.
func ReadAll[T any](ctx context.Context, links []plan.Link, read func(context.Context, plan.Link) (T, error)) (map[plan.Link]T, error) {
	var mu sync.Mutex
	found := map[plan.Link]T{}
	asked := map[plan.Link]bool{{}: true}
	links = slices.DeleteFunc(slices.Clone(links), func(link plan.Link) bool {
		repeated := asked[link]
		asked[link] = true
		return repeated
	})
	err := parallel.Each(ctx, links, readsAtOnce, func(ctx context.Context, _ int, link plan.Link) error {
		value, err := read(ctx, link)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			found[link] = value
		}
		return UnlessGone(err)
	})
	return found, err
}

// Together runs some reads side by side, and returns the first error.
func Together(ctx context.Context, reads ...func(context.Context) error) error {
	return parallel.Each(ctx, reads, readsAtOnce, func(ctx context.Context, _ int, read func(context.Context) error) error { return read(ctx) })
}

// UnlessGone returns nil for the answer that there is no such resource.
func UnlessGone(err error) error {
	if gcp.ClassOf(err) == gcp.NotFound {
		return nil
	}
	return err
}

// Observe tells a builder what the cloud has under the names of its plan's supporting resources, and under the links given.
func (r *Reader) Observe(ctx context.Context, b *steps.Builder, links ...plan.Link) error {
	type reply struct {
		live     proto.Message
		identity job.Identity
	}
	replies, err := ReadAll(ctx, append(b.SupportLinks(), links...), func(ctx context.Context, link plan.Link) (found reply, err error) {
		found.live, found.identity, err = r.Cloud.Read(ctx, link)
		return found, err
	})
	b.Found, b.Live = map[plan.Link]job.Identity{}, map[plan.Link]proto.Message{}
	for link, found := range replies {
		b.Found[link], b.Live[link] = found.identity, found.live
	}
	return err
}

// ReadUsers finds what the project's other groups use. One that a partial list misses is still safe: Google refuses to
// delete what a group uses.
func (r *Reader) ReadUsers(ctx context.Context, b *steps.Builder) error {
	groups, err := r.Cloud.Groups(ctx, b.Plan.Project)
	b.Users = map[plan.Link][]plan.Link{}
	for _, group := range groups.Items {
		link := plan.LinkOf(group.GetSelfLink())
		if line := b.Ledger.Find(link); line != nil && line.Is(gcp.IdentityOf(group)) {
			continue
		}
		for _, used := range steps.Uses(group) {
			b.Users[used] = append(b.Users[used], link)
		}
	}
	return err
}

// Claimant returns the plan whose ledger has a link, or nil. What it owns may be an earlier resource of that name.
func (r *Reader) Claimant(ctx context.Context, link plan.Link) (*db.Plan, error) {
	owner, err := r.Store.Owner(ctx, link)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	return owner, err
}

// OwnedElsewhere returns a clause that names the plan which owns a resource, or "" if none does but that of the ledger given.
func (r *Reader) OwnedElsewhere(ctx context.Context, link plan.Link, own job.Ledger) (string, error) {
	owner, err := r.Claimant(ctx, link)
	if owner == nil || own.Find(link) != nil {
		return "", err
	}
	return "the plan " + owner.Key.Name + " owns it", nil
}

// Owns reports whether a ledger has this very resource, and not an earlier one of its name.
func Owns(ledger job.Ledger, resource fleet.Resource) bool {
	link, identity := resource.Identify()
	line := ledger.Find(link)
	return line != nil && line.Is(identity)
}

// CompareAfresh is Kind.CompareAfresh for a kind whose Read gets all that can differ.
func (r *Reader) CompareAfresh(ctx context.Context, k Kind, link plan.Link, in steps.Input) (Comparison, error) {
	resource, err := k.Read(ctx, r, link)
	if err != nil {
		return Comparison{}, err
	}
	if !Owns(in.Ledger, resource) {
		return Comparison{}, ErrNotOwned
	}
	return k.Compare(ctx, r, resource, in)
}

// NoteDrift tells a builder how its plan's resource has drifted, if that exists.
func (r *Reader) NoteDrift(ctx context.Context, k Kind, b *steps.Builder) {
	link := b.Subject
	if b.Previous == nil || !b.Owns(link) {
		return
	}
	comparison, err := k.CompareAfresh(ctx, r, link, steps.Input{Plan: b.Previous, Ledger: b.Ledger})
	b.Drift = comparison.Drift
	if err != nil {
		b.Warn("apply.drift-not-checked", "", "Not checked: whether the %s has drifted. %v", link.Collection.Noun(), err)
	}
}

// ReadKept reads afresh what some notes are of, and leaves out what no longer exists.
func (r *Reader) ReadKept(ctx context.Context, notes []job.Kept) (all []fleet.Kept, err error) {
	links := collect.Map(notes, func(note job.Kept) plan.Link { return note.Link })
	found, err := ReadAll(ctx, links, func(ctx context.Context, link plan.Link) (proto.Message, error) {
		resource, _, err := r.Cloud.Read(ctx, link)
		return resource, err
	})
	for _, note := range notes {
		if kept, same := r.Fleet.KeptOf(note, found[note.Link]); same {
			all = append(all, kept)
		}
	}
	return all, err
}
