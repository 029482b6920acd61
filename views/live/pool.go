package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

var poolWords = kindWords{
	noDrift:     "The pool has what the plan states, and no other labels, tags or taints than GKE's own.",
	lede:        "The node pools of every GKE cluster, whoever made them.",
	placeholder: "Name, cluster, machine type or version",
	none:        "Drover adds pools to clusters that exist. It makes no clusters.",
	columns:     []string{"Node pool", "State", "Nodes up", "Cluster", "Machine", "Version"},
}

// Pool is what a node pool's page shows.
type Pool struct {
	*fleet.Pool
	Management
	// StaleGroups are those of its groups that cannot be read just now.
	StaleGroups []StaleGroup
	Filter      VMFilter
	Now         time.Time
}

// StaleGroup is a group that cannot be read, with its last reading or nil.
type StaleGroup struct {
	Link    plan.Link
	Last    *fleet.Group
	Problem views.Problem
}

func (g StaleGroup) readAt() time.Time {
	if g.Last == nil {
		return time.Time{}
	}
	return g.Last.VMsReadAt
}

// nodes are the groups of a pool that Drover has a reading of.
type nodes []*fleet.Group

// PoolRow returns a pool's line in the list. Its nodes are counted from the fleet's groups.
func PoolRow(pool *fleet.Pool, groups map[plan.Link]*fleet.Group) Row {
	var own nodes
	for _, link := range pool.GroupLinks() {
		if groups[link] != nil {
			own = append(own, groups[link])
		}
	}
	return Row{Link: pool.Link, words: pool.GetConfig().GetMachineType() + " " + pool.GetVersion(), cells: poolCells(pool, own)}
}

func (v *Pool) nodes() (own nodes) {
	for _, status := range v.Groups {
		if status.Group != nil {
			own = append(own, status.Group)
		}
	}
	return own
}

// counted reports whether every group's VMs are known, so that their sum is the pool's.
func (v *Pool) counted() bool {
	return !slices.ContainsFunc(v.Groups, func(status fleet.GroupStatus) bool { return status.Group == nil || !status.Group.Detailed() })
}

func (n nodes) vmsUp() (up, target int, shares []views.Share) {
	for _, g := range n {
		groupUp, _, groupShares := vmsUp(g)
		up, target, shares = up+groupUp, target+int(g.Manager.GetTargetSize()), append(shares, groupShares...)
	}
	slices.SortStableFunc(shares, func(a, b views.Share) int { return cmp.Compare(b.Tone, a.Tone) })
	return up, target, shares
}

// trouble names the first problem of any of the groups, or is "".
func (n nodes) trouble() string {
	for _, g := range n {
		if len(g.Trouble) > 0 {
			return g.Trouble[0].Title
		}
	}
	return ""
}

func poolState(pool *fleet.Pool, own nodes) (views.Tone, string) {
	status := pool.GetStatus()
	switch {
	case status == containerpb.NodePool_ERROR, status == containerpb.NodePool_RUNNING_WITH_ERROR, own.trouble() != "":
		return stateOf(fleet.Troubled)
	case status == containerpb.NodePool_PROVISIONING:
		return views.Busy, "Being made"
	case status == containerpb.NodePool_STOPPING:
		return views.Busy, "Being deleted"
	case status != containerpb.NodePool_RUNNING, slices.ContainsFunc(own, func(g *fleet.Group) bool { return !g.Stable() }):
		return stateOf(fleet.Changing)
	case pool.Upgrade() != nil && pool.Upgrade().Err != nil:
		return views.Warn, "Partly upgraded"
	default:
		return stateOf(fleet.Steady)
	}
}

func poolTraits(pool *fleet.Pool) []string {
	node := pool.GetConfig()
	list := shapeTraits(fleet.Shape{Spot: node.GetSpot() || node.GetPreemptible()})
	if pool.GetAutoscaling().GetEnabled() {
		list = append(list, "autoscaled")
	}
	return list
}

func (v *Pool) lede() string {
	parts := []string{"Node pool of cluster " + v.Link.Cluster + " in " + v.Link.Location, v.Link.Project, v.GetConfig().GetMachineType()}
	return strings.Join(append(parts, poolTraits(v.Pool)...), " · ")
}

func (v *Pool) announcement() string {
	_, word := poolState(v.Pool, v.nodes())
	return strings.TrimSuffix(word+": "+v.nodes().trouble(), ": ") + "."
}

// nodeRow is a VM with the group that it is in.
type nodeRow struct {
	vmRow
	group plan.Link
}

func (v *Pool) nodeRows() ([]nodeRow, paging) {
	var rows []nodeRow
	for _, g := range v.nodes() {
		for i, condition := range views.Conditions(g) {
			if condition.Tone == views.OK {
				condition.Word = "Running" // only Kubernetes knows whether it serves
			}
			rows = append(rows, nodeRow{vmRow{g.VMs[i], condition}, g.Link})
		}
	}
	return pageOf(rows, v.Filter.Page)
}

func (v *Pool) nodesPage(page int) string {
	return views.LiveURL(v.Link) + VMFilter{Page: page}.query() + "#vms"
}

func (v *Pool) scaling() string {
	s := v.GetAutoscaling()
	switch {
	case !s.GetEnabled():
		return "Off"
	case s.GetTotalMaxNodeCount() > 0:
		return fmt.Sprintf("%d to %d nodes in all", s.GetTotalMinNodeCount(), s.GetTotalMaxNodeCount())
	default:
		return fmt.Sprintf("%d to %d nodes in each zone", s.GetMinNodeCount(), s.GetMaxNodeCount())
	}
}

func (v *Pool) upkeep() string {
	word := map[bool]string{true: "on", false: "off"}
	return "Auto-repair " + word[v.GetManagement().GetAutoRepair()] + ", auto-upgrade " + word[v.GetManagement().GetAutoUpgrade()]
}

func (v *Pool) upgrades() string {
	settings := v.GetUpgradeSettings()
	if settings.GetStrategy() == containerpb.NodePoolUpdateStrategy_BLUE_GREEN {
		return "Blue-green"
	}
	return fmt.Sprintf("Up to %d extra and %d unavailable", settings.GetMaxSurge(), settings.GetMaxUnavailable())
}

func (v *Pool) taints() string {
	return joined(v.GetConfig().GetTaints(), func(t *containerpb.NodeTaint) string {
		return strings.TrimSuffix(t.GetKey()+"="+t.GetValue(), "=") + " (" + strings.ToLower(views.Word(t.GetEffect().String())) + ")"
	})
}

func (v *Pool) timeline() []moment {
	moments := v.jobMoments()
	for _, operation := range v.Operations {
		m := moment{time: operation.Started, tone: views.OK, text: "GKE's operation: " + operation.What() + "."}
		if !operation.Done {
			m.tone = views.Busy
		} else if operation.Err != nil {
			m.tone, m.note = views.Warn, operation.Err.Error()
		}
		moments = append(moments, m)
	}
	return newestMoments(moments)
}
