package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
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
	return c.atOnce(func() error { return c.addGroup(spec) })
}

// AddBackendService puts a group behind a global backend service, which has a health check of its own name.
// The check probes port 80, and is past its silence.
func (c *Cloud) AddBackendService(name, groupName string) error {
	return c.control(func() error {
		g, err := named(c.Groups, "group", groupName)
		if err != nil {
			return err
		}
		if err := c.insert(global, "healthChecks", httpCheck(name)); err != nil {
			return err
		}
		defer delete(c.BackendSilence, join(global, "backendServices", name))
		return c.insert(global, "backendServices", &pb.BackendService{
			Name: &name, HealthChecks: []string{"global/healthChecks/" + name},
			Backends: []*pb.Backend{{Group: link(g.instanceGroupPath())}},
		})
	})
}

// AddTargetPool puts a group's VMs in a new target pool of its region.
// If checked, the pool has a legacy health check of its own name, which probes port 80.
func (c *Cloud) AddTargetPool(name, groupName string, checked bool) error {
	return c.control(func() error {
		g, err := named(c.Groups, "group", groupName)
		if err != nil {
			return err
		}
		scope, pool := "regions/"+regionOf(scopeOf(g.Path)), &pb.TargetPool{Name: &name}
		if checked {
			if err := c.insertJSON(global, "httpHealthChecks", fmt.Appendf(nil, `{"name": %q}`, name)); err != nil {
				return err
			}
			pool.HealthChecks = []string{"global/httpHealthChecks/" + name}
		}
		if err := c.insert(scope, "targetPools", pool); err != nil {
			return err
		}
		if made := c.TargetPools[join(scope, "targetPools", name)]; !g.joins(made) {
			g.Spec.TargetPools = append(g.Spec.TargetPools, made.GetSelfLink())
		}
		return nil
	})
}

// Do makes a change as another tool would, at once and whatever faults refuse calls. The path is within
// the project, such as "zones/us-central1-a/instanceGroupManagers/web/resize?size=3", and the body is JSON.
func (c *Cloud) Do(method, path, body string) error {
	req, err := http.NewRequest(method, linkRoot+qualified(path), strings.NewReader(body))
	if err != nil {
		return err
	}
	r, err := parseCall(req)
	if err != nil {
		return err
	}
	return c.control(func() error { return c.perform(r) })
}

// perform makes a change without an operation.
func (c *Cloud) perform(r *call) error {
	mutate := c.mutations[r.Route]
	if mutate == nil {
		return noRoute(r.Route)
	}
	if err := c.checkPath(r); err != nil {
		return err
	}
	r.NewID = c.newID()
	commit, err := mutate(r)
	if err != nil {
		return err
	}
	return commit()
}

func (c *Cloud) insert(scope, collection string, resource proto.Message) error {
	body, err := protojson.Marshal(resource)
	if err != nil {
		return err
	}
	return c.insertJSON(scope, collection, body)
}

func (c *Cloud) insertJSON(scope, collection string, body []byte) error {
	return c.perform(&call{Route: "POST " + collection, Project: Project, Scope: scope, Collection: collection, Body: body})
}

func (c *Cloud) remove(resource string) error {
	r := &call{}
	r.parseComputePath(http.MethodDelete, join(Project, resource))
	return c.perform(r)
}

func httpCheck(name string) *pb.HealthCheck {
	return &pb.HealthCheck{Name: &name, Type: new("HTTP"), HttpHealthCheck: &pb.HTTPHealthCheck{}}
}

func scopeAt(location string) string {
	if regionOf(location) == location {
		return "regions/" + location
	}
	return "zones/" + location
}

func (c *Cloud) addGroup(s GroupSpec) error {
	scope := scopeAt(cmp.Or(s.Location, "us-central1-a"))
	return c.backdate(cmp.Or(s.Age, c.usualAge()), func() error {
		if s.Autohealing {
			if err := c.insert(global, "healthChecks", httpCheck(s.Name)); err != nil {
				return err
			}
		}
		if err := c.insert(global, "instanceTemplates", s.template(scope)); err != nil {
			return err
		}
		if err := c.insert(scope, "instanceGroupManagers", s.manager(scope)); err != nil {
			return err
		}
		g := c.Groups[join(scope, "instanceGroupManagers", s.Name)]
		g.SilentUntil = time.Time{}
		c.step(g)
		if s.MaxSize == 0 {
			return nil
		}
		return c.insert(scope, "autoscalers", &pb.Autoscaler{
			Name: &s.Name, Target: link(g.Path),
			AutoscalingPolicy: &pb.AutoscalingPolicy{MinNumReplicas: new(int32(s.Size)), MaxNumReplicas: new(int32(s.MaxSize))},
		})
	})
}

func (c *Cloud) usualAge() time.Duration { return time.Hour + c.opts.OpDelay + c.opts.BootDelay }

// backdate makes something in the past and replays its life since. All else is up to date, so it stays still.
func (c *Cloud) backdate(age time.Duration, build func() error) error {
	now := c.Now
	c.Now = now.Add(-age)
	defer c.advanceTo(now)
	return build()
}

func (s GroupSpec) template(scope string) *pb.InstanceTemplate {
	image := cmp.Or(s.Image, "app-v1")
	if !strings.Contains(image, "/") {
		image = qualified("global/images/" + image)
	}
	p := &pb.InstanceProperties{
		MachineType: new(cmp.Or(s.MachineType, "e2-small")), Labels: s.Labels,
		Disks: []*pb.AttachedDisk{{
			Boot: new(true), AutoDelete: new(true),
			InitializeParams: &pb.AttachedDiskInitializeParams{SourceImage: &image, DiskType: new("pd-balanced")},
		}},
		NetworkInterfaces: []*pb.NetworkInterface{{Subnetwork: link(subnetPath(scope, cmp.Or(s.Network, "default")))}},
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
		Name: &s.Name, Description: optional(s.Description), TargetSize: new(int32(s.Size)),
		InstanceTemplate: link("global/instanceTemplates/" + s.Name),
	}
	if s.Size > maxZonalSize {
		m.ListManagedInstancesResults = new(paginated)
	}
	if s.Autohealing {
		m.AutoHealingPolicies = []*pb.InstanceGroupManagerAutoHealingPolicy{{
			HealthCheck: link("global/healthChecks/" + s.Name), InitialDelaySec: new(int32(300)),
		}}
	}
	if s.Stateful {
		m.StatefulPolicy = &pb.StatefulPolicy{PreservedState: &pb.StatefulPolicyPreservedState{
			Disks:       map[string]*pb.StatefulPolicyPreservedStateDiskDevice{"state": {}},
			InternalIPs: map[string]*pb.StatefulPolicyPreservedStateNetworkIp{"nic0": {}},
		}}
		if scopeType(scope) == inRegion {
			m.UpdatePolicy = &pb.InstanceGroupManagerUpdatePolicy{InstanceRedistributionType: new(none)}
		}
	}
	return m
}

// seed makes the groups that the options ask for. They come with quota of their own.
func (c *Cloud) seed() error {
	locations := []string{"us-central1-a", "us-central1", "europe-west4-a", "europe-west4", "us-east1-b", "us-east1"}
	c.unmetered = true
	defer func() { c.unmetered = false }()
	for i := range c.opts.Groups {
		spec := GroupSpec{Name: fmt.Sprintf("group-%04d", i+1), Location: locations[i%len(locations)], Size: c.opts.VMs, Autohealing: i%2 == 0}
		if spec.Size > 2*maxZonalSize {
			spec.Location = regionOf(spec.Location)
		}
		if err := c.addGroup(spec); err != nil {
			return fmt.Errorf("seed %s: %w", spec.Name, err)
		}
	}
	for key, used := range c.Usage {
		region, metric, _ := strings.Cut(key, "/")
		if limit, known := c.limit(region, metric); known {
			c.Limits[key] = limit + used
		}
	}
	return nil
}
