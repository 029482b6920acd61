package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (b *builder) poolBody() *containerpb.NodePool {
	pool := sendable(b.Plan.NodePool)
	pool.Name = b.Subject.Name
	return pool
}

func (b *builder) livePool() *containerpb.NodePool {
	pool, _ := b.Live[b.Subject].(*containerpb.NodePool)
	return pool
}

func (b *builder) apply() {
	link, support := b.Subject, b.EnsureSupport()
	switch {
	case b.Missing(link):
		b.Title = "Create " + link.Label()
		made := b.Create(link, &containerpb.CreateNodePoolRequest{NodePool: b.poolBody()},
			"GKE makes the nodes and joins them to cluster "+link.Cluster+".", support...)
		call := b.Steps[made-1].Call
		call.Records, call.NewAccount = plan.Canonical(b.poolBody()), b.NewAccount
		if link != b.Plan.Key().Pool() {
			call.Role = job.Current
		}
	case b.Owns(link):
		b.Title = "Change " + link.Label()
		b.changePool(support)
	}
	b.removeLeftovers()
	b.DropSupport()
}

// poolEdit is the steps that bring an existing pool in line with its plan. GKE takes one kind of change in a call.
type poolEdit struct {
	*builder
	steps.Edit[*containerpb.NodePool]
	live *containerpb.NodePool
	// upgrade is how GKE will renew the nodes of a pool whose plan does not say.
	upgrade *containerpb.NodePool_UpgradeSettings
	// renews lists the changes for which GKE makes every node anew.
	renews []string
}

// How GKE changes each field. One with no call of its own is updated if the update request has a field for it, under
// its own name or the one given here. Any other takes a new pool.
var (
	poolOwnCall = []string{"config", "initialNodeCount", "autoscaling", "management"}
	inRequest   = map[string]string{"version": "nodeVersion", "networkConfig": "nodeNetworkConfig"}
	// wrapped are the lists and maps that a request holds inside a message, by the name that they have there.
	wrapped = map[string]string{"labels": "labels", "resourceLabels": "labels", "tags": "tags", "taints": "taints"}
	// poolShape goes in one call, since the disks that a node can have depend on its machine.
	poolShape = []string{"machineType", "diskType", "diskSizeGb", "bootDisk", "accelerators", "storagePools"}
	// poolLive is what GKE changes without making nodes anew.
	poolLive = []string{
		"upgradeSettings", "locations", "labels", "taints", "taintConfig", "tags", "resourceManagerTags", "nodeDrainConfig",
		"maintenancePolicy", "consolidationDelay",
	}
	// networkFixed are the members of networkConfig that GKE sets at creation only.
	networkFixed = append([]string{"podRange", "additionalNodeNetworkConfigs", "additionalPodNetworkConfigs", "acceleratorNetworkProfile"}, networkChosen...)
	// networkChosen are those of them that a plan can stop stating, since whatever the pool has is then right.
	networkChosen = []string{"createPodRange", "podIpv4CidrBlock", "subnetwork"}
)

func updatable(name string) bool {
	return steps.FieldOf(&containerpb.UpdateNodePoolRequest{}, cmp.Or(inRequest[name], name)) != nil
}

func (b *builder) changePool(after []int) {
	want := steps.Decode(plan.Canonical(b.poolBody()), &containerpb.NodePool{})
	e := &poolEdit{builder: b, Edit: steps.NewEdit(b.Builder, b.Subject, want, after...), live: speltLike(b.livePool(), want)}
	e.Held, e.upgrade = sendable(e.Held), e.live.GetUpgradeSettings()
	if fixed := e.fixedChanges(); len(fixed) > 0 {
		e.replace(fixed)
		return
	}
	// The upgrade settings go first, since they govern the changes that make nodes anew.
	e.updatePool("upgradeSettings")
	e.setManagement()
	e.setAutoscaling()
	e.updatePool("locations")
	e.setSize()
	e.updatePool(collect.Minus(steps.ChangedFields(e.Held, e.Want), poolOwnCall)...)
	nodes := slices.DeleteFunc(steps.ChangedFields(e.Held.Config, e.Want.Config), func(name string) bool { return !updatable(name) })
	e.updateNodes(slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return !slices.Contains(poolShape, name) })...)
	for _, name := range collect.Minus(nodes, poolShape) {
		e.updateNodes(name)
	}
	e.RecordRest()
	e.describe()
}

func (e *poolEdit) describe() {
	status := e.live.GetStatus()
	switch {
	case status == containerpb.NodePool_ERROR && len(e.Steps) == 0:
		e.Refuse("apply.pool-broken", "nodePool", "GKE reports the pool as unusable. Destroy it, mend the cause, and apply again. %s", fleet.PoolTrouble(e.live))
	case status == containerpb.NodePool_ERROR, status == containerpb.NodePool_RUNNING_WITH_ERROR:
		e.Warn("apply.pool-broken", "nodePool", "GKE reports an error in the pool. %s", fleet.PoolTrouble(e.live))
	case e.UpgradeUnfinished && len(e.Steps) == 0:
		e.Warn("apply.upgrade-unfinished", "nodePool", "The pool's last upgrade has not finished, so its nodes may differ. Its page shows what can be done.")
	}
	if len(e.renews) > 0 {
		e.Effect = &job.Effect{Disruption: job.Replace, Needs: "new nodes",
			Summary: e.renewal() + " Pods are evicted, and what a node keeps on its own disks is lost."}
	} else if len(e.Steps) > 0 {
		e.Effect = &job.Effect{Disruption: job.Refresh, Summary: "This change is live: GKE makes no node anew for it."}
	}
}

// followsStrategy are the changes that GKE makes blue-green in a pool that asks for that. It makes all others by surge.
var followsStrategy = []string{"version", "imageType", "storagePools"}

// renewal says how GKE replaces the nodes.
func (e *poolEdit) renewal() string {
	const anew = "GKE makes every node anew for the "
	settings := cmp.Or(e.Want.UpgradeSettings, e.upgrade)
	switch settings.GetStrategy() {
	case containerpb.NodePoolUpdateStrategy_SHORT_LIVED:
		return "GKE gives new nodes the " + plan.Each(e.renews) + ". Those that exist run until their time is up."
	case containerpb.NodePoolUpdateStrategy_BLUE_GREEN:
		surged := collect.Minus(e.renews, followsStrategy)
		var sentences []string
		if beside := collect.Minus(e.renews, surged); len(beside) > 0 {
			sentences = append(sentences, anew+plan.Each(beside)+", beside the old ones (blue-green).")
		}
		if len(surged) > 0 {
			sentences = append(sentences, anew+plan.Each(surged)+" by a surge upgrade, whatever the pool's strategy. It keeps no old nodes to go back to.")
		}
		return strings.Join(sentences, " ")
	default:
		return fmt.Sprintf("%s%s, with up to %d extra and %d unavailable in each zone at a time.", anew, plan.Each(e.renews), settings.GetMaxSurge(), settings.GetMaxUnavailable())
	}
}

func usualManagement() *containerpb.NodeManagement {
	return &containerpb.NodeManagement{AutoRepair: true, AutoUpgrade: true}
}

func usualUpgrade() *containerpb.NodePool_UpgradeSettings {
	return &containerpb.NodePool_UpgradeSettings{MaxSurge: 1, Strategy: new(containerpb.NodePoolUpdateStrategy_SURGE)}
}

func (e *poolEdit) setManagement() {
	usual := usualManagement()
	if management := cmp.Or(e.Want.Management, usual); !proto.Equal(cmp.Or(e.Held.Management, usual), management) {
		e.Change(job.Step{Call: &job.Call{Verb: job.SetManagement,
			Body: plan.Canonical(&containerpb.SetNodePoolManagementRequest{Management: management})}}, "management")
	}
}

func (e *poolEdit) setAutoscaling() {
	if e.Differs("autoscaling") {
		scaling := cmp.Or(e.Want.Autoscaling, &containerpb.NodePoolAutoscaling{})
		if !scaling.Enabled {
			scaling = &containerpb.NodePoolAutoscaling{}
		}
		e.Change(job.Step{Call: &job.Call{Verb: job.SetAutoscaling,
			Body: plan.Canonical(&containerpb.SetNodePoolAutoscalingRequest{Autoscaling: scaling})}}, "autoscaling")
	}
}

// setSize leaves the size to an autoscaler, and takes it back from one that the plan drops.
func (e *poolEdit) setSize() {
	scaled := steps.Applied(e.Ledger.Find(e.Link), &containerpb.NodePool{}).GetAutoscaling().GetEnabled()
	if e.Want.GetAutoscaling().GetEnabled() || !plan.States(e.Plan.NodePool, "initialNodeCount") || !scaled && !e.Differs("initialNodeCount") {
		return
	}
	size := e.Want.InitialNodeCount
	e.Change(job.Step{Title: fmt.Sprintf("Resize %s to %s in each zone", e.Link.Label(), plan.Count(int(size), "node")),
		Reason: "GKE drains the nodes that it removes.",
		Call:   &job.Call{Verb: job.SetSize, Body: steps.Object{"nodeCount": steps.Marshal(size)}.JSON()}}, "initialNodeCount")
}

// updatePool changes fields of the pool itself, each in a call of its own.
func (e *poolEdit) updatePool(names ...string) {
	for _, name := range e.Changed(names...) {
		if !updatable(name) {
			continue
		}
		if step, needed := e.update("nodePool.", changeable(e.live), changeable(e.Held), changeable(e.Want), name); needed {
			e.Change(step, name)
		}
	}
}

// changeable returns a pool without the members of networkConfig that no update may carry.
func changeable(pool *containerpb.NodePool) *containerpb.NodePool {
	pool = proto.CloneOf(pool)
	if pool.NetworkConfig != nil {
		pool.NetworkConfig = steps.Without(pool.NetworkConfig, networkFixed...)
	}
	return pool
}

// updateNodes changes fields of the nodes' configuration in one call.
func (e *poolEdit) updateNodes(names ...string) {
	if step, needed := e.update("nodePool.config.", e.live.GetConfig(), e.Held.Config, e.Want.Config, names...); needed {
		next := proto.CloneOf(e.Held)
		steps.CopyFields(next.Config, e.Want.Config, names...)
		e.Advance(step, next)
	}
}

// update returns the step that sends some fields of the pool or of its configuration.
func (e *poolEdit) update(section string, live, held, want proto.Message, names ...string) (job.Step, bool) {
	was, is := steps.Object{}, steps.Object{}
	var sent []string
	for _, name := range names {
		value, stated := members(steps.Only(want, name))[name]
		field := steps.FieldOf(want, name)
		switch {
		case wrapped[name] != "":
			was[name], is[name] = wrap(wrapped[name], members(steps.Only(held, name))[name]), wrap(wrapped[name], value)
		case len(steps.MeaningfulChanges(steps.Only(held, name), steps.Only(want, name))) == 0,
			!e.UpgradeUnfinished && steps.AlreadySo(name, live, held, want), !stated && (name == "version" || name == "locations"):
			continue
		case !stated && (field.Message() == nil || field.IsList()):
			e.Refuse("apply.unstated", section+name, "GKE has no call that takes a pool's %s back to its default. State the value that it is to have.", name)
		case !stated && name == "upgradeSettings": // GKE refuses empty ones
			e.upgrade = usualUpgrade()
			is[name] = plan.Canonical(e.upgrade)
		case !stated:
			is[cmp.Or(inRequest[name], name)] = steps.Object{}.JSON()
		default:
			is[cmp.Or(inRequest[name], name)] = value
		}
		sent = append(sent, name)
	}
	step := job.Step{Title: "Set the " + plan.Each(sent) + " of " + e.Link.Label(), Reason: steps.LiveReason, Call: &job.Call{Verb: job.Update, Body: is.JSON()}}
	if len(was) > 0 {
		step.Call.Was = was.JSON()
	}
	renews := collect.Minus(sent, poolLive)
	switch {
	case len(renews) > 0:
		step.Reason, e.renews = "GKE makes every node anew for this.", append(e.renews, renews...)
	case slices.Contains(sent, "locations"):
		step.Reason = "GKE adds nodes in the new zones, and drains and deletes those in the zones that are dropped."
	}
	return step, len(sent) > 0
}

func members(message proto.Message) (all steps.Object) {
	return steps.MergePatch(nil, plan.Canonical(message))
}

func wrap(name string, value []byte) []byte {
	if value == nil {
		return steps.Object{}.JSON()
	}
	return steps.Object{name: value}.JSON()
}
