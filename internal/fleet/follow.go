package fleet

import (
	"context"
	"maps"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/plan"
)

const (
	// followLife is how long a group counts as followed after a job's look. The watcher leaves it to the job meanwhile.
	followLife = 20 * time.Second
	// crowdPerPage is how many followed groups, for each page of the project's list, make that list the cheaper way.
	crowdPerPage = 8
	// crowdListGap is the time between the lists that a crowd of jobs shares, and so the most that one can be behind.
	crowdListGap     = time.Second
	crowdListTimeout = 5 * time.Second
)

// look records a job's look at a group.
type look struct {
	at time.Time
	// changes is what the entry's count stood at.
	changes int
}

// Following says how a job stands with the group that it follows.
type Following struct {
	// LookedAt is when Follow was last called for the group. It is zero if that was long ago, or on another server.
	LookedAt time.Time
	// Changed is set if Changed has been called since.
	Changed bool
	// Groups is how many of the project's groups jobs are following. Crowded is set if they are enough to share lists.
	Groups  int
	Crowded bool
}

// Following tells a job what it needs to pace its looks. It asks Google nothing.
func (f *Fleet) Following(group plan.Link) Following {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(group.Project)
	following := Following{Crowded: p.crowded()}
	following.Groups = len(p.followed)
	if last, ok := p.followed[group]; ok {
		following.LookedAt, following.Changed = last.at, last.changes != p.entry(group).changes
	}
	return following
}

func (p *project) crowded() bool {
	maps.DeleteFunc(p.followed, func(_ plan.Link, last look) bool { return time.Since(last.at) > followLife })
	return len(p.followed) >= crowdPerPage*max(p.pages, 1)
}

// Follow is Read for a job that looks at a group again and again. In a crowd the group itself, though not its VMs,
// comes from a shared list, and while all the VMs serve, Google's list of errors is brought up
// to date only if withErrors is set.
func (f *Fleet) Follow(ctx context.Context, group plan.Link, notBefore time.Time, withErrors bool) (*Group, error) {
	f.mu.Lock()
	p := f.project(group.Project)
	p.followed[group] = look{time.Now(), p.entry(group).changes}
	options := readOptions{crowded: p.crowded(), withErrors: withErrors}
	f.mu.Unlock()
	return f.readForJob(ctx, group, notBefore, options)
}

// Occupied reports whether the list that a crowd shares shows the group making, verifying or deleting VMs, and doing
// nothing else. A job that waits for that to end need not look at the VMs. A group that can make VMs from its own
// template meanwhile is never occupied, nor is one that the list does not show.
func (f *Fleet) Occupied(ctx context.Context, group plan.Link) bool {
	g := &Group{Link: group, Manager: f.listedManager(ctx, group)}
	actions := g.Manager.GetCurrentActions()
	expected := int(actions.GetCreating() + actions.GetVerifying() + actions.GetDeleting())
	return expected > 0 && expected == g.busy() && g.AutoscalerLink().IsZero() &&
		g.Manager.GetInstanceLifecyclePolicy().GetForceUpdateOnRepair() != "YES"
}

// listedManager returns the group from a shared list that began after the last call of Changed, or nil.
func (f *Fleet) listedManager(ctx context.Context, group plan.Link) *computepb.InstanceGroupManager {
	f.mu.Lock()
	p := f.project(group.Project)
	fresh := inflight.Freshness{After: later(p.entry(group).changedAt, time.Now().Add(-crowdListGap)), Gap: crowdListGap}
	f.mu.Unlock()
	ctx, cancel := context.WithTimeout(gcp.InForeground(ctx), crowdListTimeout)
	defer cancel()
	managers, _ := p.crowdLists.Get(ctx, fresh, func(ctx context.Context) (map[plan.Link]*computepb.InstanceGroupManager, error) {
		listed, err := f.cloud.Groups(ctx, p.id)
		managers := make(map[plan.Link]*computepb.InstanceGroupManager, len(listed.Items))
		for _, manager := range listed.Items {
			managers[plan.LinkOf(manager.GetSelfLink())] = manager
		}
		return managers, err
	}) // without the list, the group is read by itself
	return managers[group]
}
