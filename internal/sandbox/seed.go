package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// GroupSpec describes a group that some other tool has made. Only Name is required.
type GroupSpec struct {
	Name        string
	Description string
	Location    string // a zone or a region; us-central1-a by default
	Size        int
	MachineType string // e2-small by default
	Image       string // the name of one of the project's images, or a link; app-v1 by default
	Network     string // "default" by default; health checks cannot reach "storage"
	Labels      map[string]string
	Spot        bool
	Autohealing bool // with an initial delay of 300 s
	Stateful    bool // a data disk with the device name "state", and the internal address
	MaxSize     int  // if set, an autoscaler keeps the group between Size and MaxSize
	// Age is how long ago the group was made; an hour by default. It has lived
	// through that time, so a group that is stuck has its errors.
	Age time.Duration
}

// AddGroup makes a group with its template, and any health check and autoscaler, all of the group's name.
// The check is past its silence.
func (c *Cloud) AddGroup(spec GroupSpec) error {
	return c.change(func() error { return c.addGroup(spec) })
}

// AddBackendService puts a group behind a global backend service, which has a health check of its own name.
// The check probes port 80, and is past its silence.
func (c *Cloud) AddBackendService(name, groupName string) error {
	return c.changeAndStep(func() error {
		g, err := c.instances.FindGroup(groupName)
		if err != nil {
			return err
		}
		if err := c.api.Insert(link.Global, "healthChecks", httpCheck(name)); err != nil {
			return err
		}
		defer c.balancers.EndSilence(link.Join(link.Global, "backendServices", name))
		return c.api.Insert(link.Global, "backendServices", &pb.BackendService{
			Name: &name, HealthChecks: []string{"global/healthChecks/" + name},
			Backends: []*pb.Backend{{Group: link.To(g.InstanceGroupPath())}},
		})
	})
}

// AddTargetPool puts a group's VMs in a new target pool of its region.
// If checked, the pool has a legacy health check of its own name, which probes port 80.
func (c *Cloud) AddTargetPool(name, groupName string, checked bool) error {
	return c.changeAndStep(func() error {
		g, err := c.instances.FindGroup(groupName)
		if err != nil {
			return err
		}
		scope, pool := link.RegionScope(link.Scope(g.Path)), &pb.TargetPool{Name: &name}
		if checked {
			if err := c.api.Perform(http.MethodPost, "global/httpHealthChecks", fmt.Sprintf(`{"name": %q}`, name)); err != nil {
				return err
			}
			pool.HealthChecks = []string{"global/httpHealthChecks/" + name}
		}
		if err := c.api.Insert(scope, "targetPools", pool); err != nil {
			return err
		}
		if made := link.Join(scope, "targetPools", name); !g.InTargetPool(made) {
			g.Spec.TargetPools = append(g.Spec.TargetPools, *link.To(made))
		}
		return nil
	})
}

// AddNodePool makes a pool with default settings in the cluster "demo" or "demo-regional", an hour ago.
func (c *Cloud) AddNodePool(clusterName, name string, nodesPerZone int) error {
	return c.changeAndStep(func() error {
		return c.api.Backdate(c.usualAge(), func() error { return c.gke.AddPool(clusterName, name, nodesPerZone) })
	})
}

// Do makes a change as another tool would, at once and whatever faults refuse calls. The path is within
// the project, such as "zones/us-central1-a/instanceGroupManagers/web/resize?size=3", and the body is JSON.
func (c *Cloud) Do(method, path, body string) error {
	return c.changeAndStep(func() error { return c.api.Perform(method, path, body) })
}

func httpCheck(name string) *pb.HealthCheck {
	return &pb.HealthCheck{Name: &name, Type: new("HTTP"), HttpHealthCheck: &pb.HTTPHealthCheck{}}
}

func (c *Cloud) addGroup(s GroupSpec) error {
	location := cmp.Or(s.Location, "us-central1-a")
	scope := "zones/" + location
	if link.Region(location) == location {
		scope = "regions/" + location
	}
	return c.api.Backdate(cmp.Or(s.Age, c.usualAge()), func() error {
		if s.Autohealing {
			if err := c.api.Insert(link.Global, "healthChecks", httpCheck(s.Name)); err != nil {
				return err
			}
		}
		if err := c.api.Insert(link.Global, "instanceTemplates", s.template(scope)); err != nil {
			return err
		}
		if err := c.api.Insert(scope, "instanceGroupManagers", s.manager(scope)); err != nil {
			return err
		}
		g := c.instances.Groups[link.Join(scope, "instanceGroupManagers", s.Name)]
		g.SilentUntil = time.Time{}
		c.instances.Step(g)
		if s.MaxSize == 0 {
			return nil
		}
		return c.api.Insert(scope, "autoscalers", &pb.Autoscaler{
			Name: &s.Name, Target: link.To(g.Path),
			AutoscalingPolicy: &pb.AutoscalingPolicy{MinNumReplicas: new(int32(s.Size)), MaxNumReplicas: new(int32(s.MaxSize))},
		})
	})
}

func (c *Cloud) usualAge() time.Duration { return time.Hour + c.api.OpDelay + c.api.BootDelay }

func (s GroupSpec) template(scope string) *pb.InstanceTemplate {
	image := cmp.Or(s.Image, "app-v1")
	if !strings.Contains(image, "/") {
		image = link.Qualified("global/images/" + image)
	}
	p := &pb.InstanceProperties{
		MachineType: new(cmp.Or(s.MachineType, "e2-small")), Labels: s.Labels,
		Disks: []*pb.AttachedDisk{{
			Boot: new(true), AutoDelete: new(true),
			InitializeParams: &pb.AttachedDiskInitializeParams{SourceImage: &image, DiskType: new("pd-balanced")},
		}},
		NetworkInterfaces: []*pb.NetworkInterface{{Subnetwork: link.To(network.SubnetPath(scope, cmp.Or(s.Network, "default")))}},
	}
	if s.Spot {
		p.Scheduling = &pb.Scheduling{ProvisioningModel: new("SPOT"), InstanceTerminationAction: new("STOP")}
	}
	if s.Stateful {
		p.Disks = append(p.Disks, &pb.AttachedDisk{
			DeviceName:       new("state"),
			InitializeParams: &pb.AttachedDiskInitializeParams{DiskType: new("pd-ssd"), DiskSizeGb: new(int64(50))},
		})
	}
	return &pb.InstanceTemplate{Name: &s.Name, Properties: p}
}

func (s GroupSpec) manager(scope string) *pb.InstanceGroupManager {
	m := &pb.InstanceGroupManager{
		Name: &s.Name, Description: values.Optional(s.Description), TargetSize: new(int32(s.Size)),
		InstanceTemplate: link.To("global/instanceTemplates/" + s.Name),
	}
	if s.Size > instance.MaxZonalSize {
		m.ListManagedInstancesResults = new(instance.Paginated)
	}
	if s.Autohealing {
		m.AutoHealingPolicies = []*pb.InstanceGroupManagerAutoHealingPolicy{{
			HealthCheck: link.To("global/healthChecks/" + s.Name), InitialDelaySec: new(int32(300)),
		}}
	}
	if s.Stateful {
		m.StatefulPolicy = &pb.StatefulPolicy{PreservedState: &pb.StatefulPolicyPreservedState{
			Disks:       map[string]*pb.StatefulPolicyPreservedStateDiskDevice{"state": {}},
			InternalIPs: map[string]*pb.StatefulPolicyPreservedStateNetworkIp{"nic0": {}},
		}}
		if link.ScopeKind(scope) == link.InRegion {
			m.UpdatePolicy = &pb.InstanceGroupManagerUpdatePolicy{InstanceRedistributionType: new(instance.None)}
		}
	}
	return m
}

// seed makes the world that a new cloud starts with. Its groups come with quota of their own.
func (c *Cloud) seed(groups, vms int) error {
	c.images.Seed()
	c.api.Faults.Active = []Fault{fault.StockOut("us-central1-f", "a2")}
	locations := []string{"us-central1-a", "us-central1", "europe-west4-a", "europe-west4", "us-east1-b", "us-east1"}
	return c.api.Quota.Grant(func() error {
		for i := range groups {
			spec := GroupSpec{Name: fmt.Sprintf("group-%04d", i+1), Location: locations[i%len(locations)], Size: vms, Autohealing: i%2 == 0}
			if spec.Size > 2*instance.MaxZonalSize {
				spec.Location = link.Region(spec.Location)
			}
			if err := c.addGroup(spec); err != nil {
				return fmt.Errorf("seed %s: %w", spec.Name, err)
			}
		}
		return nil
	})
}
