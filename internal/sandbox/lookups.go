package sandbox

import (
	"fmt"
	"path"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

const defaultServiceAccount = ProjectNumber + "-compute@developer.gserviceaccount.com"

// epoch is when Google says that its own resources were made.
var epoch = time.Unix(0, 0)

func (c *Cloud) getProject(*call) (any, error) {
	return &pb.Project{
		Kind: new("compute#project"), Id: new(idOf(Project)), Name: new(Project), SelfLink: link("projects/" + Project),
		CreationTimestamp: stamp(worldBegan), DefaultServiceAccount: new(defaultServiceAccount),
		DefaultNetworkTier: new("PREMIUM"), XpnProjectStatus: new("UNSPECIFIED_XPN_PROJECT_STATUS"),
		CommonInstanceMetadata: &pb.Metadata{Kind: new("compute#metadata"), Fingerprint: fingerprint()},
		Quotas:                 c.showQuotas(global),
	}, nil
}

func (c *Cloud) regionKind() kind {
	names := func(*call) []string { return c.catalog.regions }
	return fixedKind("region", inProject, names, func(r *call) proto.Message {
		region := &pb.Region{
			Kind: new("compute#region"), Id: new(idOf(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link(r.path()), CreationTimestamp: stamp(epoch), Status: new("UP"), Quotas: c.showQuotas(r.Name),
		}
		for _, z := range c.catalog.zonesOf(r.Name) {
			region.Zones = append(region.Zones, *link("zones/" + z))
		}
		return region
	})
}

func (c *Cloud) zoneKind() kind {
	names := func(*call) []string { return c.catalog.zoneNames }
	return fixedKind("zone", inProject, names, func(r *call) proto.Message {
		return &pb.Zone{
			Kind: new("compute#zone"), Id: new(idOf(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link(r.path()), CreationTimestamp: stamp(epoch), Status: new("UP"),
			Region: link("regions/" + regionOf(r.Name)), AvailableCpuPlatforms: c.catalog.zones[r.Name].platforms,
		}
	})
}

func (c *Cloud) machineKind() kind {
	return kind{
		noun: "machineType", scopes: inZone,
		names: func(*call) []string { return sortedKeys(c.catalog.machines) },
		find: func(r *call) proto.Message {
			m, ok := c.catalog.machineIn(path.Base(r.Scope), r.Name)
			if !ok {
				return nil
			}
			out := &pb.MachineType{
				Kind: new("compute#machineType"), Id: new(idOf(m.name)), Name: &m.name, SelfLink: link(r.path()),
				Zone: new(path.Base(r.Scope)), CreationTimestamp: stamp(epoch),
				Description: new(fmt.Sprintf("%d vCPUs, %.4g GB RAM", m.cpus, float64(m.memoryMB)/1024)),
				GuestCpus:   &m.cpus, MemoryMb: &m.memoryMB, IsSharedCpu: &m.sharedCore,
				Architecture:           optional(c.catalog.series[seriesOf(m.name)].architecture),
				MaximumPersistentDisks: new(int32(128)), MaximumPersistentDisksSizeGb: new(int64(263168)),
			}
			if m.gpu != "" {
				out.Accelerators = []*pb.Accelerators{{GuestAcceleratorType: &m.gpu, GuestAcceleratorCount: &m.gpus}}
			}
			if m.localSSDs > 0 {
				out.BundledLocalSsds = &pb.BundledLocalSsds{DefaultInterface: new("NVME"), PartitionCount: &m.localSSDs}
			}
			if m.deprecated {
				out.Deprecated = &pb.DeprecationStatus{State: new("DEPRECATED")}
			}
			return out
		},
	}
}

func (c *Cloud) acceleratorKind() kind {
	names := func(r *call) []string { return c.catalog.zones[path.Base(r.Scope)].accelerators }
	return fixedKind("acceleratorType", inZone, names, func(r *call) proto.Message {
		most := int32(8)
		switch r.Name {
		case "nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-gb200":
			most = 4
		case "nvidia-tesla-a100":
			most = 16
		}
		return &pb.AcceleratorType{
			Kind: new("compute#acceleratorType"), Id: new(idOf(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link(r.path()), Zone: link(r.Scope), CreationTimestamp: stamp(epoch), MaximumCardsPerInstance: &most,
		}
	})
}

func diskTypeKind() kind {
	names := func(*call) []string { return sortedKeys(diskTypes) }
	return fixedKind("diskType", inZone|inRegion, names, func(r *call) proto.Message {
		t := diskTypes[r.Name]
		out := &pb.DiskType{
			Kind: new("compute#diskType"), Id: new(idOf(r.Name)), Name: new(r.Name), Description: &t.description,
			SelfLink: link(r.path()), CreationTimestamp: stamp(epoch),
			ValidDiskSize: new(fmt.Sprintf("%dGB-%dGB", t.minGB, t.maxGB)), DefaultDiskSizeGb: &t.usualGB,
		}
		out.Zone, out.Region = placeLinks(r.Scope)
		return out
	})
}
