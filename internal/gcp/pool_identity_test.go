package gcp

import (
	"cmp"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/job"
)

func TestAPoolIsToldFromItsNamesake(t *testing.T) {
	recorded := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	const before, after = -time.Minute, 24 * time.Hour
	operation := func(kind containerpb.Operation_Type, pool string, at time.Duration) ClusterOperation {
		return ClusterOperation{Type: kind, Pool: pool, Started: recorded.Add(at)}
	}
	creation := func(at time.Duration) ClusterOperation {
		return operation(containerpb.Operation_CREATE_NODE_POOL, "batch", at)
	}
	type zones = map[string]time.Duration
	for name, c := range map[string]struct {
		operations []ClusterOperation
		groups     zones
		strategy   containerpb.NodePoolUpdateStrategy
		applied    string
		cluster    string
		// unanswered says that Google never told whether the insert worked.
		unanswered bool
		ours       bool
	}{
		"as it was made":                 {operations: []ClusterOperation{creation(before)}, ours: true},
		"made in the recorded moment":    {operations: []ClusterOperation{creation(time.Microsecond)}, ours: true},
		"made again a second later":      {operations: []ClusterOperation{creation(time.Second), creation(before)}},
		"made again, blue-green":         {operations: []ClusterOperation{creation(after)}, strategy: containerpb.NodePoolUpdateStrategy_BLUE_GREEN},
		"in a cluster made again":        {operations: []ClusterOperation{creation(before)}, cluster: "another"},
		"new groups, creation is known":  {operations: []ClusterOperation{creation(before)}, groups: zones{"a": after}, ours: true},
		"another pool made since":        {operations: []ClusterOperation{operation(containerpb.Operation_CREATE_NODE_POOL, "other", after)}, ours: true},
		"after a surge upgrade":          {operations: []ClusterOperation{operation(containerpb.Operation_UPGRADE_NODES, "batch", after)}, groups: zones{"a": before}, ours: true},
		"after a blue-green upgrade":     {groups: zones{"a": after}, strategy: containerpb.NodePoolUpdateStrategy_BLUE_GREEN, ours: true},
		"with a zone added":              {groups: zones{"a": before, "b": after}, ours: true},
		"moved from the cluster's zone":  {groups: zones{"b": after}, ours: true},
		"moved from a stated zone":       {groups: zones{"a": after}, applied: `{"locations":["us-central1-b"]}`, ours: true},
		"made again long ago":            {groups: zones{"a": after}, strategy: containerpb.NodePoolUpdateStrategy_SURGE},
		"made again, in more zones":      {groups: zones{"b": after, "c": after}, applied: `{"locations":["us-central1-b"]}`},
		"made by the unanswered insert":  {unanswered: true, operations: []ClusterOperation{creation(time.Second)}, ours: true},
		"made so, and GKE has forgotten": {unanswered: true, groups: zones{"a": time.Minute}, ours: true},
		"made long after that insert":    {unanswered: true, operations: []ClusterOperation{creation(after)}},
		"made long after, and forgotten": {unanswered: true, groups: zones{"a": after}},
	} {
		line := job.Resource{Link: batch, GoogleID: fold("first"), Applied: []byte(cmp.Or(c.applied, "{}")), UpdatedAt: recorded}
		if c.unanswered {
			line.GoogleID = 0
		}
		var groups []*computepb.InstanceGroupManager
		for zone, at := range c.groups {
			groups = append(groups, &computepb.InstanceGroupManager{
				SelfLink:          new("projects/p/zones/us-central1-" + zone + "/instanceGroupManagers/gke-demo-batch-grp"),
				CreationTimestamp: new(recorded.Add(at).Format(time.RFC3339)),
			})
		}
		pool := &containerpb.NodePool{Name: "batch", UpgradeSettings: &containerpb.NodePool_UpgradeSettings{Strategy: &c.strategy}}
		cluster := &containerpb.Cluster{Id: cmp.Or(c.cluster, "first"), Locations: []string{"us-central1-a"}}
		if got := line.Is(PoolIdentity(pool, cluster, c.operations, groups)); got != c.ours {
			t.Errorf("%s: taken for the plan's own: %t, want %t", name, got, c.ours)
		}
	}
}
