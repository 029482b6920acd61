package compute

import (
	"fmt"
	"path"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// DefaultServiceAccount is what a VM's account "default" stands for.
const DefaultServiceAccount = link.ProjectNumber + "-compute@developer.gserviceaccount.com"

// epoch is when Google says that its own resources were made.
var epoch = time.Unix(0, 0)

func (c *API) getProject(*rest.Call) (any, error) {
	return &pb.Project{
		Kind: new("compute#project"), Id: new(values.StableID(link.Project)), Name: new(link.Project), SelfLink: link.To("projects/" + link.Project),
		CreationTimestamp: values.Timestamp(values.WorldBegan), DefaultServiceAccount: new(DefaultServiceAccount),
		DefaultNetworkTier: new("PREMIUM"), XpnProjectStatus: new("UNSPECIFIED_XPN_PROJECT_STATUS"),
		CommonInstanceMetadata: &pb.Metadata{Kind: new("compute#metadata"), Fingerprint: values.Fingerprint()},
		Quotas:                 c.Quota.Show(link.Global),
	}, nil
}

func getHost(*rest.Call) (any, error) {
	return &pb.Project{
		Kind: new("compute#project"), Id: new(values.StableID(link.HostProject)), Name: new(link.HostProject),
		SelfLink: link.To("projects/" + link.HostProject), XpnProjectStatus: new("HOST"),
	}, nil
}

func (c *API) regions() Collection {
	names := func(*rest.Call) []string { return c.Catalog.Regions }
	return Fixed("region", link.InProject, names, func(r *rest.Call) proto.Message {
		return &pb.Region{
			Kind: new("compute#region"), Id: new(values.StableID(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link.To(r.Path()), CreationTimestamp: values.Timestamp(epoch), Status: new("UP"), Quotas: c.Quota.Show(r.Name),
			Zones: values.Map(c.Catalog.ZonesOf(r.Name), func(z string) string { return *link.To("zones/" + z) }),
		}
	})
}

func (c *API) zones() Collection {
	names := func(*rest.Call) []string { return c.Catalog.ZoneNames }
	return Fixed("zone", link.InProject, names, func(r *rest.Call) proto.Message {
		return &pb.Zone{
			Kind: new("compute#zone"), Id: new(values.StableID(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link.To(r.Path()), CreationTimestamp: values.Timestamp(epoch), Status: new("UP"),
			Region: link.To(link.RegionScope(r.Name)), AvailableCpuPlatforms: c.Catalog.Zones[r.Name].Platforms,
		}
	})
}

func (c *API) machineTypes() Collection {
	return Collection{
		Noun: "machineType", Scopes: link.InZone,
		Names: func(*rest.Call) []string { return values.SortedKeys(c.Catalog.Machines) },
		Find: func(r *rest.Call) proto.Message {
			m, ok := c.Catalog.MachineIn(path.Base(r.Scope), r.Name)
			if !ok {
				return nil
			}
			out := &pb.MachineType{
				Kind: new("compute#machineType"), Id: new(values.StableID(m.Name)), Name: &m.Name, SelfLink: link.To(r.Path()),
				Zone: new(path.Base(r.Scope)), CreationTimestamp: values.Timestamp(epoch),
				Description: new(fmt.Sprintf("%d vCPUs, %.4g GB RAM", m.CPUs, float64(m.MemoryMB)/1024)),
				GuestCpus:   &m.CPUs, MemoryMb: &m.MemoryMB, IsSharedCpu: &m.SharedCore,
				Architecture:           values.Optional(c.Catalog.Series[catalog.SeriesOf(m.Name)].Architecture),
				MaximumPersistentDisks: new(int32(128)), MaximumPersistentDisksSizeGb: new(int64(263168)),
			}
			if m.GPU != "" {
				out.Accelerators = []*pb.Accelerators{{GuestAcceleratorType: &m.GPU, GuestAcceleratorCount: &m.GPUs}}
			}
			if m.LocalSSDs > 0 {
				out.BundledLocalSsds = &pb.BundledLocalSsds{DefaultInterface: new("NVME"), PartitionCount: &m.LocalSSDs}
			}
			if m.Deprecated {
				out.Deprecated = &pb.DeprecationStatus{State: new("DEPRECATED")}
			}
			return out
		},
	}
}

func (c *API) acceleratorTypes() Collection {
	names := func(r *rest.Call) []string { return c.Catalog.Zones[path.Base(r.Scope)].Accelerators }
	return Fixed("acceleratorType", link.InZone, names, func(r *rest.Call) proto.Message {
		most := int32(8)
		switch r.Name {
		case "nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-gb200":
			most = 4
		case "nvidia-tesla-a100":
			most = 16
		}
		return &pb.AcceleratorType{
			Kind: new("compute#acceleratorType"), Id: new(values.StableID(r.Name)), Name: new(r.Name), Description: new(r.Name),
			SelfLink: link.To(r.Path()), Zone: link.To(r.Scope), CreationTimestamp: values.Timestamp(epoch), MaximumCardsPerInstance: &most,
		}
	})
}

func diskTypes() Collection {
	names := func(*rest.Call) []string { return values.SortedKeys(catalog.DiskTypes) }
	return Fixed("diskType", link.InZone|link.InRegion, names, func(r *rest.Call) proto.Message {
		t := catalog.DiskTypes[r.Name]
		out := &pb.DiskType{
			Kind: new("compute#diskType"), Id: new(values.StableID(r.Name)), Name: new(r.Name), Description: &t.Description,
			SelfLink: link.To(r.Path()), CreationTimestamp: values.Timestamp(epoch),
			ValidDiskSize: new(fmt.Sprintf("%dGB-%dGB", t.MinGB, t.MaxGB)), DefaultDiskSizeGb: &t.DefaultGB,
		}
		out.Zone, out.Region = link.ZoneAndRegion(r.Scope)
		return out
	})
}
