package pool

import (
	"maps"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// fitPool keeps what GKE and others have added to the labels, tags and taints that an update replaces whole.
func fitPool(call *job.Call, pool *containerpb.NodePool) bool {
	if call.Verb != job.Update || call.Was == nil {
		return true
	}
	was, is := steps.Sides[containerpb.UpdateNodePoolRequest](call)
	node := pool.GetConfig()
	// GKE puts its own labels and taints back, so a request leaves out those that the plan does not state.
	merge := func(live, was, is map[string]string) map[string]string {
		merged := steps.MergeMap(live, was, is)
		maps.DeleteFunc(merged, func(key, _ string) bool { return steps.SetByGoogle(key) && is[key] == "" })
		return merged
	}
	switch {
	case is.Labels != nil:
		is.Labels.Labels = merge(node.GetLabels(), was.GetLabels().GetLabels(), is.Labels.Labels)
	case is.ResourceLabels != nil:
		is.ResourceLabels.Labels = merge(node.GetResourceLabels(), was.GetResourceLabels().GetLabels(), is.ResourceLabels.Labels)
	case is.Tags != nil:
		is.Tags.Tags = steps.MergeSet(node.GetTags(), was.GetTags().GetTags(), is.Tags.Tags)
	case is.Taints != nil:
		stated := taintsOf(is.Taints.Taints)
		merged := steps.MergeSet(taintsOf(node.GetTaints()), taintsOf(was.GetTaints().GetTaints()), stated)
		merged = slices.DeleteFunc(merged, func(t taint) bool { return addedByGKE(t.key, t.value) && !slices.Contains(stated, t) })
		is.Taints.Taints = collect.Map(merged, func(t taint) *containerpb.NodeTaint {
			return &containerpb.NodeTaint{Key: t.key, Value: t.value, Effect: t.effect}
		})
	}
	call.Body = plan.Canonical(is)
	return true
}

type taint struct {
	key, value string
	effect     containerpb.NodeTaint_Effect
}

func taintsOf(taints []*containerpb.NodeTaint) []taint {
	return collect.Map(taints, func(t *containerpb.NodeTaint) taint { return taint{t.GetKey(), t.GetValue(), t.GetEffect()} })
}
