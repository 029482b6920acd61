package decide

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// LivePool is a node pool as GKE has it.
type LivePool struct{ *fleet.Pool }

// statedPool returns a pool as someone could have sent it. Of the labels and taints that GKE adds, it keeps those that
// are among the stated ones, which may be nil.
func statedPool(live *containerpb.NodePool, stated *containerpb.NodeConfig) *containerpb.NodePool {
	pool := without(live, "name", "selfLink", "instanceGroupUrls", "status", "statusMessage", "conditions", "etag", "updateInfo", "podIpv4CidrSize")
	if pool.NetworkConfig != nil {
		pool.NetworkConfig = without(pool.NetworkConfig, "subnetwork", "podIpv4RangeUtilization", "networkTierConfig")
		if pool.NetworkConfig.PodRange != "" && !pool.NetworkConfig.CreatePodRange { // GKE fills in the block of a range that exists
			pool.NetworkConfig.PodIpv4CidrBlock = ""
		}
	}
	pool.Management = only(pool.GetManagement(), "autoRepair", "autoUpgrade")
	if !pool.GetAutoscaling().GetEnabled() {
		pool.Autoscaling = nil
	}
	node := without(cmp.Or(pool.Config, &containerpb.NodeConfig{}), "effectiveCgroupMode")
	// GKE says the boot disk's type and size twice.
	if node.BootDisk != nil && stated.GetBootDisk() == nil {
		node.BootDisk = without(node.BootDisk, "diskType", "sizeGb")
	}
	for _, name := range []string{"bootDisk", "windowsNodeConfig"} {
		if field := fieldOf(node, name); empty(node.ProtoReflect().Get(field).Message()) {
			node.ProtoReflect().Clear(field)
		}
	}
	node.Labels, node.ResourceLabels = withoutGoogles(node.Labels, stated.GetLabels()), withoutGoogles(node.ResourceLabels, stated.GetResourceLabels())
	node.Taints = slices.DeleteFunc(node.Taints, func(t *containerpb.NodeTaint) bool {
		return gkeOwns(t.GetKey()) && !slices.ContainsFunc(stated.GetTaints(), func(own *containerpb.NodeTaint) bool { return own.GetKey() == t.GetKey() })
	})
	pool.Config = node
	return pool
}

// Adopt implements Adoptable.
func (live LivePool) Adopt() (*plan.Plan, plan.Findings) {
	var notes plan.Findings
	p := planFor(plan.KeyOf(live.Link))
	if p.NodePool = statedPool(live.NodePool, nil); p.NodePool.Management.AutoUpgrade {
		p.NodePool.Version = "" // GKE moves it on
	}
	if upgrade := live.Upgrade(); upgrade != nil && upgrade.Err != nil {
		notes = append(notes, warning("adopt.upgrade-unfinished", "nodePool", "The pool's last upgrade did not finish, so some nodes may lack what the plan states."))
	}
	size, sizes := live.GetInitialNodeCount(), live.Sizes()
	if p.NodePool.Autoscaling == nil && len(sizes) > 0 {
		if size = slices.Max(sizes); size != slices.Min(sizes) {
			notes = append(notes, warning("adopt.uneven", poolSize, "The zones have different numbers of nodes, and a plan has one for all. It states the largest, so the others show as drift."))
		}
	}
	_ = p.Set(poolSize, strconv.Itoa(int(size))) // which can state a zero
	return p, notes
}

const poolSize = "nodePool.initialNodeCount"

// Ledger implements Adoptable.
func (live LivePool) Ledger(resolved *plan.Plan) job.Ledger {
	in := Input{Plan: resolved}
	_, identity := live.Identify()
	in.adopt(live.Link, identity.ID)
	return in.Ledger
}

// Terraform implements Adoptable.
func (live LivePool) Terraform() string { return ignoring("google_container_node_pool", "all") }

// poolContrast is a pool's body in the ledger beside GKE's.
type poolContrast struct {
	contrast[*containerpb.NodePool]
}

// PoolDrift compares a pool's labels, tags, taints, size, autoscaling and management, and whatever else its plan states.
// GKE's defaults move with its versions, so what the plan leaves to GKE is GKE's to change.
func PoolDrift(in Input, live *fleet.Pool) *Deviations {
	mine := applied(in.Ledger.Find(live.Link), &containerpb.NodePool{})
	mine.Config = cmp.Or(mine.Config, &containerpb.NodeConfig{})
	c := poolContrast{contrast[*containerpb.NodePool]{Deviations: &Deviations{in: in}, link: live.Link,
		mine: mine, theirs: statedPool(live.NodePool, mine.Config), root: "nodePool", section: func(p *plan.Plan) *containerpb.NodePool { return p.NodePool }}}
	c.passOverDefaults()
	if !proto.Equal(cmp.Or(mine.Management, usualManagement()), c.theirs.Management) {
		c.noteAt("management")
	}
	if !proto.Equal(mine.Autoscaling, c.theirs.Autoscaling) {
		c.noteAt("autoscaling")
	}
	c.noteSize(live)
	for _, name := range minus(changedFields(mine, c.theirs), append([]string{"name"}, poolOwnCall...)) {
		if statedDiffers(mine, c.theirs, name) || mine.UpgradeSettings != nil && name == "upgradeSettings" && matters(mine, c.theirs, name) {
			c.noteAt(name)
		}
	}
	c.noteNodes()
	return c.Deviations
}

func (c poolContrast) noteAt(path string) *deviation { return c.note(path, "nodePool."+path) }

// passOverDefaults spells GKE's values as the ledger does where the two mean the same.
func (c poolContrast) passOverDefaults() {
	mine, theirs := c.mine, c.theirs
	if !mine.GetAutoscaling().GetEnabled() {
		mine.Autoscaling = nil
	} else if theirs.Autoscaling != nil && mine.Autoscaling.LocationPolicy == containerpb.NodePoolAutoscaling_LOCATION_POLICY_UNSPECIFIED {
		theirs.Autoscaling.LocationPolicy = mine.Autoscaling.LocationPolicy
	}
	// A plan may give a version in part or by an alias, and with auto-upgrade it gives only where the pool starts.
	if v := mine.Version; theirs.Management.AutoUpgrade || v == "latest" || v == "-" || strings.HasPrefix(theirs.Version, v+".") || strings.HasPrefix(theirs.Version, v+"-") {
		theirs.Version = v
	}
	if strings.EqualFold(mine.Config.ImageType, theirs.Config.ImageType) {
		theirs.Config.ImageType = mine.Config.ImageType
	}
}

// statedDiffers reports whether the cloud has another value for anything that the ledger states within a field.
func statedDiffers[M proto.Message](mine, theirs M, name string) bool {
	list := fieldOf(mine, name).IsList()
	return plan.States(mine, name) && slices.ContainsFunc(meaningful(only(mine, name), only(theirs, name)), func(change plan.Change) bool {
		return change.Old != "" && (change.Old != "false" || change.New != "") || list && strings.HasSuffix(change.Field, "]")
	})
}

func (c poolContrast) noteNodes() {
	const config = "config."
	mine, theirs := c.mine.Config, c.theirs.Config
	for _, name := range changedFields(mine, theirs) {
		switch {
		case name == "labels":
			c.noteLabels(config+name, "nodePool."+config+name, mine.Labels, theirs.Labels)
		case name == "resourceLabels":
			c.noteLabels(config+name, "nodePool."+config+name, mine.ResourceLabels, theirs.ResourceLabels)
		case name == "tags", name == "taints", updatable(name) && name != "resourceManagerTags" && statedDiffers(mine, theirs, name):
			c.noteAt(config + name)
		}
	}
}

// noteSize leaves the size to an autoscaler, and to GKE while it works on the pool: an upgrade adds nodes for a while.
func (c poolContrast) noteSize(live *fleet.Pool) {
	sizes := live.Sizes()
	other := slices.IndexFunc(sizes, func(size int32) bool { return size != c.mine.InitialNodeCount })
	if other < 0 || c.mine.Autoscaling != nil || c.theirs.Autoscaling != nil || live.GetStatus() != containerpb.NodePool_RUNNING ||
		!plan.States(c.in.Plan.NodePool, "initialNodeCount") {
		return
	}
	c.theirs.InitialNodeCount = sizes[other]
	one, size := c.noteAt("initialNodeCount"), strconv.Itoa(int(sizes[other]))
	one.Old, one.New = strconv.Itoa(int(c.mine.InitialNodeCount)), size
	one.keep = func(p *plan.Plan) { _ = p.Set(poolSize, size) } // which can state a zero
	if slices.Min(sizes) != slices.Max(sizes) {
		one.New += " in " + live.GroupLinks()[other].Location
		one.unkeepable = "The zones have different numbers of nodes, and a plan has one for all."
	}
}
