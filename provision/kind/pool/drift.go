package pool

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
)

// comparison is a pool's body in the ledger beside GKE's.
type comparison struct {
	steps.Comparison[*containerpb.NodePool]
	in steps.Input
}

// driftOf compares a pool's labels, tags, taints, size, autoscaling and management, and whatever else its plan states.
// GKE's defaults move with its versions, so what the plan leaves to GKE is GKE's to change.
func driftOf(in steps.Input, live *fleet.Pool) (drift steps.Drift) {
	mine := sendable(steps.Applied(in.Ledger.Find(live.Link), &containerpb.NodePool{}))
	c := comparison{in: in, Comparison: steps.Comparison[*containerpb.NodePool]{Drift: &drift, Link: live.Link, Mine: mine,
		Theirs: statedPool(live.NodePool, mine), Root: "nodePool", Section: func(p *plan.Plan) *containerpb.NodePool { return p.NodePool }}}
	c.passOverDefaults()
	if !proto.Equal(cmp.Or(mine.Management, usualManagement()), c.Theirs.Management) {
		c.addAt("management")
	}
	if !proto.Equal(mine.Autoscaling, c.Theirs.Autoscaling) {
		c.addAt("autoscaling")
	}
	c.compareSize(live)
	for _, name := range collect.Minus(steps.ChangedFields(mine, c.Theirs), append([]string{"name"}, poolOwnCall...)) {
		if statedDiffers(mine, c.Theirs, name) || mine.UpgradeSettings != nil && name == "upgradeSettings" && steps.DiffersIn(mine, c.Theirs, name) {
			c.addAt(name)
		}
	}
	c.compareNodes()
	return drift
}

func (c comparison) addAt(path string) *steps.Difference { return c.Add(path, "nodePool."+path) }

// passOverDefaults spells GKE's values as the ledger does where the two mean the same.
func (c comparison) passOverDefaults() {
	mine, theirs := c.Mine, c.Theirs
	if !mine.GetAutoscaling().GetEnabled() {
		mine.Autoscaling = nil
	} else if theirs.Autoscaling != nil && mine.Autoscaling.LocationPolicy == containerpb.NodePoolAutoscaling_LOCATION_POLICY_UNSPECIFIED {
		theirs.Autoscaling.LocationPolicy = mine.Autoscaling.LocationPolicy
	}
	// A plan may give a version by an alias, and with auto-upgrade it gives only where the pool starts.
	if v := mine.Version; theirs.Management.AutoUpgrade || v == "latest" || v == "-" {
		theirs.Version = v
	}
}

// statedDiffers reports whether the cloud has another value for anything that the ledger states within a field.
func statedDiffers[M proto.Message](mine, theirs M, name string) bool {
	list := steps.FieldOf(mine, name).IsList()
	return plan.States(mine, name) && slices.ContainsFunc(steps.MeaningfulChanges(steps.Only(mine, name), steps.Only(theirs, name)), func(change plan.Change) bool {
		return change.Old != "" && (change.Old != "false" || change.New != "") && !steps.OnlyDefaults(change) || list && strings.HasSuffix(change.Field, "]")
	})
}

func (c comparison) compareNodes() {
	const config = "config."
	mine, theirs := c.Mine.Config, c.Theirs.Config
	for _, name := range steps.ChangedFields(mine, theirs) {
		switch {
		case name == "labels":
			c.AddLabels(config+name, "nodePool."+config+name, mine.Labels, theirs.Labels)
		case name == "resourceLabels":
			c.AddLabels(config+name, "nodePool."+config+name, mine.ResourceLabels, theirs.ResourceLabels)
		case name == "tags", name == "taints", updatable(name) && name != "resourceManagerTags" && statedDiffers(mine, theirs, name):
			c.addAt(config + name)
		}
	}
}

// compareSize leaves the size to an autoscaler, and to GKE while it works on the pool: an upgrade adds nodes for a while.
func (c comparison) compareSize(live *fleet.Pool) {
	sizes := live.Sizes()
	other := slices.IndexFunc(sizes, func(size int32) bool { return size != c.Mine.InitialNodeCount })
	if other < 0 || c.Mine.Autoscaling != nil || c.Theirs.Autoscaling != nil || live.GetStatus() != containerpb.NodePool_RUNNING ||
		!plan.States(c.in.Plan.NodePool, "initialNodeCount") {
		return
	}
	c.Theirs.InitialNodeCount = sizes[other]
	one, size := c.addAt("initialNodeCount"), strconv.Itoa(int(sizes[other]))
	one.Old, one.New = strconv.Itoa(int(c.Mine.InitialNodeCount)), size
	one.Keep = func(p *plan.Plan) { _ = p.Set(poolSize, size) } // which can state a zero
	if slices.Min(sizes) != slices.Max(sizes) {
		one.New += " in " + live.GroupLinks()[other].Location
		one.Unkeepable = "The zones have different numbers of nodes, and a plan has one for all."
	}
}
