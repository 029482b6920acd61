package fleet

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// Pool is a reading of a GKE node pool.
type Pool struct {
	*containerpb.NodePool
	Link    plan.Link
	Cluster *containerpb.Cluster
	ReadAt  time.Time

	// Operations are the pool's own, newest first. A list's readings have none.
	Operations []gcp.ClusterOperation
	// Groups has an entry for each of GroupLinks, except in a list's readings.
	Groups []GroupStatus
}

// Identify implements Resource.
func (p *Pool) Identify() (plan.Link, job.Identity) {
	return p.Link, gcp.PoolIdentity(p.NodePool, p.Cluster, p.Operations, p.managers())
}

// managers returns the pool's groups that exist, or none if any could not be read: that one may be the oldest.
func (p *Pool) managers() (managers []*computepb.InstanceGroupManager) {
	for _, status := range p.Groups {
		if gcp.ClassOf(status.Err) == gcp.NotFound {
			continue
		}
		if status.Group == nil {
			return nil
		}
		managers = append(managers, status.Group.Manager)
	}
	return managers
}

// ReadAtOf implements Resource.
func (p *Pool) ReadAtOf(plan.Link) time.Time {
	oldest := p.ReadAt
	for _, status := range p.Groups {
		if status.Group != nil && status.Group.ReadAt.Before(oldest) {
			oldest = status.Group.ReadAt
		}
	}
	return oldest
}

// GroupLinks lists the managed groups that hold the pool's nodes.
func (p *Pool) GroupLinks() (links []plan.Link) {
	for _, url := range p.GetInstanceGroupUrls() {
		links = append(links, plan.LinkOf(url))
	}
	return links
}

// Sizes returns the target size of each of the groups that could be read. GKE keeps no count of its own.
func (p *Pool) Sizes() (sizes []int32) {
	for _, status := range p.Groups {
		if status.Group != nil {
			sizes = append(sizes, status.Group.Manager.GetTargetSize())
		}
	}
	return sizes
}

// Upgrade returns the pool's latest upgrade of its nodes, or nil if GKE remembers none.
func (p *Pool) Upgrade() *gcp.ClusterOperation { return gcp.LastUpgrade(p.Operations, p.Link) }

// Automatic reports whether GKE makes and deletes the pool by itself.
func (p *Pool) Automatic() bool {
	return p.Cluster.GetAutopilot().GetEnabled() || p.GetAutoscaling().GetAutoprovisioned()
}

// PoolTrouble returns GKE's words for what is wrong with a pool, or "".
func PoolTrouble(pool *containerpb.NodePool) string {
	for _, condition := range pool.GetConditions() {
		return condition.GetMessage()
	}
	return pool.GetStatusMessage() //nolint:staticcheck // GKE still fills it, at times alone
}

// Pools lists the node pools of all a project's clusters, by name.
func (f *Fleet) Pools(ctx context.Context, project string) Status[gcp.Aggregated[*Pool]] {
	return f.poolLists.get(ctx, f, plan.Link{Project: project})
}

// PoolStatus returns a reading of a pool with its operations. Its groups are those that their own pages show.
func (f *Fleet) PoolStatus(ctx context.Context, pool plan.Link) Status[*Pool] {
	status := f.pools.get(ctx, f, pool)
	if status.Value != nil {
		status.Value = status.Value.withGroups(func(group plan.Link) GroupStatus { return f.GroupStatus(ctx, group) })
	}
	return status
}

// ReadPool reads a pool and its groups afresh, for a decision.
func (f *Fleet) ReadPool(ctx context.Context, pool plan.Link) (*Pool, error) {
	p, _, err := f.readPool(ctx, pool)
	if err != nil {
		return nil, err
	}
	p = p.withGroups(func(link plan.Link) GroupStatus {
		group, err := f.Read(ctx, link, p.ReadAt)
		return GroupStatus{Group: group, Err: err}
	})
	for _, status := range p.Groups {
		if status.Err != nil && gcp.ClassOf(status.Err) != gcp.NotFound {
			return nil, status.Err
		}
	}
	return p, nil
}

func (p *Pool) withGroups(read func(plan.Link) GroupStatus) *Pool {
	whole, links := *p, p.GroupLinks()
	whole.Groups = make([]GroupStatus, len(links))
	var reads parallel.WaitGroup
	for i, link := range links {
		reads.Go(func() { whole.Groups[i] = read(link) })
	}
	reads.Wait()
	return &whole
}

func (f *Fleet) listPools(ctx context.Context, of plan.Link) (list gcp.Aggregated[*Pool], spent cost, err error) {
	began := time.Now()
	clusters, err := f.cloud.Clusters(ctx, of.Project)
	for _, cluster := range clusters.Items {
		for _, pool := range cluster.GetNodePools() {
			key := plan.Key{Project: of.Project, Location: cluster.GetLocation(), Cluster: cluster.GetName(), Name: pool.GetName()}
			list.Items = append(list.Items, &Pool{NodePool: pool, Link: key.Pool(), Cluster: cluster, ReadAt: began})
		}
	}
	slices.SortFunc(list.Items, func(a, b *Pool) int { return byName(a.Link, b.Link) })
	list.Unreachable = clusters.Unreachable
	return list, cost{pages: 1}, err
}

func (f *Fleet) readPool(ctx context.Context, link plan.Link) (p *Pool, spent cost, err error) {
	p = &Pool{Link: link, ReadAt: time.Now()}
	p.NodePool, p.Cluster, err = f.cloud.NodePool(ctx, link)
	if err != nil {
		return nil, cost{calls: 1}, err
	}
	all, err := f.cloud.ClusterOperations(ctx, link.ClusterLink())
	p.Operations = slices.DeleteFunc(all, func(operation gcp.ClusterOperation) bool { return operation.Pool != link.Name })
	return p, cost{calls: 2}, err
}

// WithListedGroups gives a list's reading of a pool its groups, which are all that tell it from a namesake.
func (p *Pool) WithListedGroups(groups map[plan.Link]*Group) *Pool {
	return p.withGroups(func(link plan.Link) GroupStatus { return GroupStatus{Group: groups[link]} })
}
