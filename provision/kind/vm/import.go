package vm

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/provision/steps"
)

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
		p.IAM[role] = slices.Concat(members, collect.Minus(p.IAM[role], members))
	}
}

// takeVM gives p the adopted plan's way of stating the description, the alias ranges and the disks that both have.
func (b *builder) takeVM(p, adopted *plan.Plan) (notes plan.Findings) {
	p.Description, p.Instance.Description = cmp.Or(p.Instance.GetDescription(), p.Description), nil
	p.Instance.Labels = steps.WithoutGoogles(p.Instance.Labels, nil)
	if len(p.Instance.ResourceManagerTags) > 0 {
		p.Instance.ResourceManagerTags = nil
		notes = append(notes, steps.Warning("adopt.tags", "instance.resourceManagerTags",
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
	has := newBuilder(steps.Input{Plan: resolved}).vmBody()
	for slot, attached := range b.vmBody().Disks {
		link := plan.LinkOf(attached.GetSource())
		if at := slices.Index(has.Disks, attachmentOf(has, link)); at >= 0 {
			p.Instance.Disks[slot] = b.restated(adopted.Instance.Disks[at], attached)
			p.Disks = slices.DeleteFunc(p.Disks, func(disk *computepb.Disk) bool { return p.DiskLink(disk) == link })
		}
	}
	return notes
}

// restated returns an adopted attachment with those of the imported one's settings that a disk which exists can take.
func (b *builder) restated(adopted, imported *computepb.AttachedDisk) *computepb.AttachedDisk {
	attached, disks := proto.CloneOf(adopted), b.Disks
	steps.CopyFields(attached, imported, "autoDelete", "mode")
	own := slices.IndexFunc(disks, func(disk steps.Disk) bool { return disk.Link == plan.LinkOf(imported.GetSource()) })
	if made := attached.InitializeParams; made != nil && own >= 0 {
		disk := disks[own].Body
		made.DiskSizeGb, made.Labels, made.ResourcePolicies = cmp.Or(disk.SizeGb, made.DiskSizeGb), steps.WithoutGoogles(disk.Labels, nil), disk.ResourcePolicies
	}
	return attached
}
