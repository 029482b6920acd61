package decide

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
)

// InTermsOf restates an imported plan, which in holds resolved, the way that adopting the same thing states it.
// What then differs is a real change. The notes say what the plan names where the file defines it.
func InTermsOf(adopted, imported *plan.Plan, in Input) (*plan.Plan, plan.Findings) {
	p := imported.Clone()
	if p.Kind == plan.KindVM || p.Kind == plan.KindNodePool {
		p = in.Plan.Clone() // which names the account that it makes
	}
	var notes plan.Findings
	exists := func(link plan.Link, field string) bool {
		_, found := in.Found[link]
		if found {
			notes = append(notes, warning("adopt.named", field, "The %s exists already. The plan leaves it alone, and does not own it.", Name(link)))
		}
		return found
	}
	if exists(in.account(), "serviceAccount") {
		p.ServiceAccount = nil
	}
	if exists(in.instanceGroup(), "instanceGroup") {
		p.InstanceGroup = nil
	}
	p.ResourcePolicies = slices.DeleteFunc(p.ResourcePolicies, func(policy *computepb.ResourcePolicy) bool {
		return exists(in.policyLink(policy), "resourcePolicies")
	})
	switch {
	case p.NodePool.GetConfig() != nil && p.Kind == plan.KindNodePool:
		takeFilled(p, adopted)
		passOverGKEs(p, adopted)
	case p.Instance != nil && p.Kind == plan.KindVM:
		notes = append(notes, in.takeVM(p, adopted)...)
		keepUnsaid(p, adopted)
	default:
		p.Disks = slices.DeleteFunc(p.Disks, func(disk *computepb.Disk) bool { return exists(p.DiskLink(disk), "disks") })
	}
	return p, notes
}

// filledByGKE are the paths under nodePool to which GKE gives a value if a request has none.
var filledByGKE = []string{
	"locations", "version", "networkConfig", "networkConfig.podRange", "maxPodsConstraint", "upgradeSettings", "upgradeSettings.strategy",
	"autoscaling.locationPolicy",
	"config.machineType", "config.imageType", "config.diskType", "config.diskSizeGb", "config.serviceAccount", "config.shieldedInstanceConfig",
	"config.workloadMetadataConfig", "config.metadata.disable-legacy-endpoints", "config.kubeletConfig.maxParallelImagePulls",
	"config.kubeletConfig.insecureKubeletReadonlyPortEnabled", "config.loggingConfig",
}

func takeFilled(p, adopted *plan.Plan) {
	for _, name := range filledByGKE {
		if path := "nodePool." + name; !p.Has(path) && (p.NodePool.Autoscaling != nil || !strings.HasPrefix(name, "autoscaling.")) {
			_ = p.Set(path, adopted.Get(path)) // it came from a plan
		}
	}
}

// passOverGKEs takes the adopted plan's word for what GKE chooses or moves, and a state holds as if the user had chosen it.
func passOverGKEs(p, adopted *plan.Plan) {
	pool, live := p.NodePool, adopted.NodePool
	pool.Config.Labels = withoutGoogles(pool.Config.Labels, nil)
	pool.Config.Taints = slices.DeleteFunc(pool.Config.Taints, func(t *containerpb.NodeTaint) bool { return gkeOwns(t.GetKey()) })
	same := []string{"nodePool.networkConfig.subnetwork", "nodePool.networkConfig.podIpv4CidrBlock"}
	if cmp.Or(pool.Management, usualManagement()).AutoUpgrade && live.GetVersion() == "" {
		same = append(same, "nodePool.version")
	}
	if pool.Autoscaling != nil && live.Autoscaling != nil {
		same = append(same, poolSize)
	}
	// A state shows false for this where it is unset.
	if quota := "nodePool.config.kubeletConfig.cpuCfsQuota"; p.Get(quota) != "true" && adopted.Get(quota) != "true" {
		same = append(same, quota)
	}
	for _, path := range same {
		_ = p.Set(path, adopted.Get(path)) // it came from a plan
	}
}

// keepUnsaid gives p what a VM has and its file need not show: static addresses that are reserved elsewhere, and others' grants.
func keepUnsaid(p, adopted *plan.Plan) {
	keepExternal := func(stated, held []*computepb.AccessConfig) {
		for i, access := range stated[:min(len(stated), len(held))] {
			access.NatIP, access.ExternalIpv6 = cmp.Or(access.NatIP, held[i].NatIP), cmp.Or(access.ExternalIpv6, held[i].ExternalIpv6)
		}
	}
	for i := range min(len(p.Instance.NetworkInterfaces), len(adopted.Instance.NetworkInterfaces)) {
		nic, held := p.Instance.NetworkInterfaces[i], adopted.Instance.NetworkInterfaces[i]
		nic.NetworkIP, nic.Ipv6Address = cmp.Or(nic.NetworkIP, held.NetworkIP), cmp.Or(nic.Ipv6Address, held.Ipv6Address)
		keepExternal(nic.AccessConfigs, held.AccessConfigs)
		keepExternal(nic.Ipv6AccessConfigs, held.Ipv6AccessConfigs)
	}
	for role, members := range adopted.IAM {
		if p.IAM == nil {
			p.IAM = map[string][]string{}
		}
		p.IAM[role] = slices.Concat(members, minus(p.IAM[role], members))
	}
}

// takeVM gives p the adopted plan's way of stating the description, the alias ranges and the disks that both have.
func (in Input) takeVM(p, adopted *plan.Plan) (notes plan.Findings) {
	p.Description, p.Instance.Description = cmp.Or(p.Instance.GetDescription(), p.Description), nil
	p.Instance.Labels = withoutGoogles(p.Instance.Labels, nil)
	if len(p.Instance.ResourceManagerTags) > 0 {
		p.Instance.ResourceManagerTags = nil
		notes = append(notes, warning("adopt.tags", "instance.resourceManagerTags",
			"Google does not show a VM's resource tags, so the plan leaves them out. The VM keeps them, but a new VM would lack them."))
	}
	for i, nic := range p.Instance.NetworkInterfaces[:min(len(p.Instance.NetworkInterfaces), len(adopted.Instance.NetworkInterfaces))] {
		for j, alias := range nic.AliasIpRanges {
			ranges := adopted.Instance.NetworkInterfaces[i].AliasIpRanges
			if at := slices.IndexFunc(ranges, func(has *computepb.AliasIpRange) bool { return stands(has, alias) }); at >= 0 {
				nic.AliasIpRanges[j] = ranges[at]
			}
		}
	}
	resolved, _ := plan.Resolve(adopted, nil)
	has := Input{Plan: resolved}.vmBody()
	for slot, attached := range in.vmBody().Disks {
		link := plan.LinkOf(attached.GetSource())
		if at := slices.Index(has.Disks, attachmentOf(has, link)); at >= 0 {
			p.Instance.Disks[slot] = in.restated(adopted.Instance.Disks[at], attached)
			p.Disks = slices.DeleteFunc(p.Disks, func(disk *computepb.Disk) bool { return p.DiskLink(disk) == link })
		}
	}
	return notes
}

// restated returns an adopted attachment with those of the imported one's settings that a disk which exists can take.
func (in Input) restated(adopted, imported *computepb.AttachedDisk) *computepb.AttachedDisk {
	attached, disks := proto.CloneOf(adopted), in.disks()
	copyFields(attached, imported, "autoDelete", "mode")
	own := slices.IndexFunc(disks, func(disk ownDisk) bool { return disk.link == plan.LinkOf(imported.GetSource()) })
	if made := attached.InitializeParams; made != nil && own >= 0 {
		disk := disks[own].body
		made.DiskSizeGb, made.Labels, made.ResourcePolicies = cmp.Or(disk.SizeGb, made.DiskSizeGb), withoutGoogles(disk.Labels, nil), disk.ResourcePolicies
	}
	return attached
}
