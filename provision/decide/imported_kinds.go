package decide

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
)

// InTermsOf restates the imported plan of a VM or a node pool, which in holds resolved, the way that adopting the same
// thing states it. What then differs is a real change. The notes say what the plan names where the file defines it.
func InTermsOf(adopted *plan.Plan, in Input) (*plan.Plan, plan.Findings) {
	p := in.Plan.Clone()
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
	if p.Kind == plan.KindNodePool {
		takeFilled(p, adopted)
	} else if p.Instance != nil {
		notes = append(notes, in.takeVM(p, adopted)...)
	}
	return p, notes
}

// filledByGKE are the paths under nodePool to which GKE gives a value if a request has none.
var filledByGKE = []string{
	"locations", "version", "networkConfig", "networkConfig.podRange", "maxPodsConstraint", "upgradeSettings", "upgradeSettings.strategy",
	"autoscaling.locationPolicy",
	"config.machineType", "config.imageType", "config.diskType", "config.diskSizeGb", "config.serviceAccount", "config.shieldedInstanceConfig",
	"config.workloadMetadataConfig", "config.metadata.disable-legacy-endpoints", "config.kubeletConfig.maxParallelImagePulls",
	"config.kubeletConfig.insecureKubeletReadonlyPortEnabled",
}

func takeFilled(p, adopted *plan.Plan) {
	for _, name := range filledByGKE {
		if path := "nodePool." + name; !p.Has(path) && (p.NodePool.Autoscaling != nil || !strings.HasPrefix(name, "autoscaling.")) {
			_ = p.Set(path, adopted.Get(path)) // it came from a plan
		}
	}
	// A state file has the version of its day, which GKE has moved on from if it may.
	if p.NodePool.GetManagement().GetAutoUpgrade() && adopted.NodePool.GetVersion() == "" {
		p.NodePool.Version = ""
	}
}

// takeVM gives p the adopted plan's way of stating the description, the alias ranges and the disks that both have.
func (in Input) takeVM(p, adopted *plan.Plan) (notes plan.Findings) {
	p.Description, p.Instance.Description = cmp.Or(p.Instance.GetDescription(), p.Description), nil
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
		made.DiskSizeGb, made.Labels, made.ResourcePolicies = cmp.Or(disk.SizeGb, made.DiskSizeGb), disk.Labels, disk.ResourcePolicies
	}
	return attached
}
