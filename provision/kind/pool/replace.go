package pool

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// fixedChanges returns the changed fields that GKE sets only when it makes a pool.
func (e *poolEdit) fixedChanges() (fixed []string) {
	for _, name := range collect.Minus(steps.ChangedFields(e.Held, e.Want), poolOwnCall) {
		if !updatable(name) && !steps.AlreadySo(name, e.live, e.Held, e.Want) {
			fixed = append(fixed, name)
		}
	}
	for _, name := range steps.ChangedFields(e.Held.Config, e.Want.Config) {
		if !updatable(name) && !steps.AlreadySo(name, e.live.GetConfig(), e.Held.Config, e.Want.Config) {
			fixed = append(fixed, name)
		}
	}
	for _, name := range networkFixed {
		held, want, live := steps.Only(e.Held.GetNetworkConfig(), name), steps.Only(e.Want.GetNetworkConfig(), name), steps.Only(e.live.GetNetworkConfig(), name)
		leftToGKE := !plan.States(want, name) && slices.Contains(networkChosen, name)
		if !leftToGKE && !proto.Equal(held, want) && !proto.Equal(live, want) {
			fixed = append(fixed, name)
		}
	}
	return fixed
}

// longestName is GKE's limit for a pool.
const longestName = 40

// successor returns the link of the pool that a replacement would make.
func (b *builder) successor() plan.Link {
	inUse := collect.Map(b.Ledger.In(plan.NodePools), func(line job.Resource) string { return line.Link.Name })
	slices.Sort(inUse)
	link := b.Subject
	link.Name = b.Plan.SuccessorName(inUse, longestName)
	return link
}

// replace makes a second pool, and deletes the first once the nodes of the second have joined the cluster. Up to the
// promotion, taking the job back deletes only the second.
func (e *poolEdit) replace(fixed []string) {
	next, why := e.successor(), "GKE cannot change a pool's "+plan.Each(fixed)+"."
	e.Title = "Replace " + e.Plan.Key().Pool().Label()
	e.refuseSharedPodRange()
	if e.Findings.HasErrors() || !e.Missing(next) {
		return
	}
	body, recorded := e.successorBody(next), e.poolBody()
	recorded.Name = next.Name
	e.Then(job.Step{Title: "Create " + next.Label(), Reason: why + " This step ends when the new nodes have joined cluster " + next.Cluster + ".",
		Call: &job.Call{Verb: job.Insert, Target: next, Body: plan.Canonical(&containerpb.CreateNodePoolRequest{NodePool: body}),
			Records: plan.Canonical(recorded), Role: job.Successor, NewAccount: e.NewAccount},
		Undo: &job.Undo{Title: "Delete " + next.Label(), Call: job.Call{Verb: job.Delete, Target: next}}})
	e.Then(job.Step{Title: "Make " + next.Label() + " the plan's pool", Reason: "From here on there is no way back but another replacement.", Commits: true,
		Call: &job.Call{Verb: job.Record, Target: next, Promotes: &job.Promotion{Retires: e.Link}}})
	e.removePool(*e.Ledger.Find(e.Link), e.Last)

	zones := cmp.Or(len(body.Locations), len(e.Sizes))
	e.Replacement = &job.Replacement{Old: e.Link, New: next, Why: why, Peak: int(e.nodes()) + zones*int(body.InitialNodeCount), Referrers: []string{
		"Pods that select the label cloud.google.com/gke-nodepool=" + e.Link.Name + ", which would have no node to run on",
		"Any Terraform, alert policy, dashboard or script that has the name " + e.Link.Name + ", which Drover cannot see",
	}}
	e.Effect = &job.Effect{Disruption: job.Replace, Needs: "a new pool",
		Summary: "The new pool's nodes join first. GKE then drains the old ones: pods are evicted, and what a node keeps on its own disks is lost."}
}

// refuseSharedPodRange refuses to have GKE make a range for the new pool that it has made for the old one.
func (e *poolEdit) refuseSharedPodRange() {
	want, live := e.Want.GetNetworkConfig(), e.livePool().GetNetworkConfig()
	sameName := want.GetPodRange() != "" && want.GetPodRange() == live.GetPodRange()
	sameBlock := want.GetPodIpv4CidrBlock() != "" && want.GetPodIpv4CidrBlock() == live.GetPodIpv4CidrBlock()
	if want.GetCreatePodRange() && (sameName || sameBlock) {
		e.Refuse("apply.pod-range-taken", "nodePool.networkConfig.podRange",
			"This change takes a second pool, and the first keeps its pod range until the end. Give the new range another name and other addresses.")
	}
}

// successorBody returns the plan's pool with what others have changed in the old one: drift, an upgrade, or an
// autoscaler's size. So the pods that GKE evicts find as much room as they had.
func (e *poolEdit) successorBody(next plan.Link) *containerpb.NodePool {
	carried := e.Plan
	if e.Previous != nil {
		carried = e.Drift.Untouched(plan.Diff(e.Previous, e.Plan)).Over(e.Plan)
	}
	body, live := sendable(carried.NodePool), e.livePool()
	body.Name = next.Name
	if !e.Differs("version") {
		body.Version = live.GetVersion()
	}
	if len(body.Locations) == 0 {
		body.Locations = live.GetLocations()
	}
	if len(e.Sizes) == 0 || len(body.Locations) == 0 {
		return body
	}
	zones := int32(len(body.Locations))
	perZone := (e.nodes() + zones - 1) / zones
	if scaling := body.GetAutoscaling(); scaling.GetEnabled() {
		most := cmp.Or(scaling.GetMaxNodeCount(), scaling.GetTotalMaxNodeCount()/zones)
		body.InitialNodeCount = max(body.InitialNodeCount, min(perZone, most))
	} else if !plan.States(carried.NodePool, "initialNodeCount") {
		body.InitialNodeCount = perZone
	}
	return body
}

// nodes counts those that the pool has now.
func (b *builder) nodes() (total int32) {
	for _, size := range b.Sizes {
		total += size
	}
	return total
}

// removePool adds the step that deletes one of the plan's pools.
func (b *builder) removePool(line job.Resource, after int) int {
	last := b.Remove(line, after)
	b.Steps[last-1].Reason += " GKE drains its nodes first, and then deletes them with their boot disks and local SSDs."
	return last
}

// removeLeftovers deletes the pools that a replacement which did not finish has left in the ledger.
func (b *builder) removeLeftovers() {
	last := len(b.Steps)
	for _, line := range b.Ledger.Leftovers(b.Subject) {
		b.Warn("apply.leftover", "", "A replacement that did not finish has left %s. This deletes it.", line.Link.Label())
		last = b.removePool(line, last)
	}
}
