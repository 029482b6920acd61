package instance

import (
	"cmp"
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// serveMembers adds the calls that configure, add, abandon, stop and start members by name.
func (c *Controller) serveMembers() {
	const group = "POST instanceGroupManagers/*/"
	c.Handle(group+"listPerInstanceConfigs", compute.Reading(c.Groups, c.listConfigs))
	c.Mutate(group+"updatePerInstanceConfigs", c.onGroup(rest.WithBody(c.writeConfigs)))
	c.Mutate(group+"patchPerInstanceConfigs", c.onGroup(rest.WithBody(c.writeConfigs)))
	c.Mutate(group+"deletePerInstanceConfigs", c.onGroup(rest.WithBody(c.deleteConfigs)))
	c.Mutate(group+"createInstances", c.onGroup(rest.WithBody(c.createInstances)))
	c.Mutate(group+"abandonInstances", c.onGroup(rest.WithBody(c.abandonInstances)))
	c.Mutate(group+"stopInstances", c.onGroup(rest.WithBody(c.stopInstances)))
	c.Mutate(group+"startInstances", c.onGroup(rest.WithBody(c.startInstances)))
}

// createInstances applies each configuration at once, and raises the target size.
func (c *Controller) createInstances(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersCreateInstancesRequest) (compute.Change, error) {
	if len(request.Instances) == 0 {
		return nil, apierror.Required("resource.instances")
	}
	if c.activeAutoscaling(g) != nil {
		return nil, cannotResize()
	}
	seen := map[string]bool{}
	for _, config := range request.Instances {
		name := config.GetName()
		if err := cmp.Or(rest.CheckName("resource.instances.name", name), c.normalizeConfig(g, config)); err != nil {
			return nil, err
		}
		for _, zone := range g.zones() {
			if vmPath := link.Join("zones", zone, "instances", name); seen[name] || g.member(vmPath) != nil || c.VMs[vmPath] != nil {
				return nil, apierror.AlreadyExists(vmPath)
			}
		}
		if zone := zoneOfDisks(config); zone != "" && !slices.Contains(g.zones(), zone) {
			return nil, apierror.Invalid("resource.instances.preservedState.disks", zone, "The disk must be in a zone of the group.")
		}
		seen[name] = true
	}
	return compute.Infallible(func() {
		for _, config := range request.Instances {
			g.Spec.TargetSize = new(int32(g.size() + 1))
			s := c.survey(g)
			zone := cmp.Or(zoneOfDisks(config), s.smallestZone(c.openZones(s)))
			m := &Member{Path: link.Join("zones", zone, "instances", config.GetName()), Config: config, Action: creating, Due: c.Now.Add(c.quarterBoot())}
			s.assign(m, s.neediest())
			g.Members = append(g.Members, m)
			g.Shares[zone]++
		}
	}), checkSize(link.Scope(g.Path), g.Spec, int32(g.size()+len(request.Instances)))
}

// zoneOfDisks returns the zone that a configuration's disks tie its member to, or "".
func zoneOfDisks(config *pb.PerInstanceConfig) string {
	disks := config.GetPreservedState().GetDisks()
	for _, device := range values.SortedKeys(disks) {
		if scope := link.Scope(link.Path(disks[device].GetSource())); link.ScopeKind(scope) == link.InZone {
			return path.Base(scope)
		}
	}
	return ""
}

// abandonInstances leaves each VM as it is, with its disks and addresses, and forgets its configuration.
func (c *Controller) abandonInstances(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersAbandonInstancesRequest) (compute.Change, error) {
	members, err := requireMembers(g, request.Instances)
	return compute.Infallible(func() {
		for _, m := range members {
			c.protectDisks(g, m)
			g.takeOut(m)
			if v := c.VMs[m.Path]; v != nil {
				c.makeStandalone(v)
			}
		}
	}), err
}

// takeOut takes a member and its place from those that the group runs.
func (g *Group) takeOut(m *Member) {
	g.vacate(m)
	g.Members = slices.DeleteFunc(g.Members, func(other *Member) bool { return other == m })
	g.Spec.TargetSize = new(int32(max(0, g.size()-1)))
}

// makeStandalone gives a VM properties of its own, which name every disk.
func (c *Controller) makeStandalone(v *VM) {
	p := proto.CloneOf(c.properties(v))
	for _, a := range v.Disks {
		d := values.Find(p.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == a.Device })
		d.Source, d.InitializeParams, d.AutoDelete = link.To(a.Disk), nil, &a.AutoDelete
	}
	v.Group, v.Own, v.Blueprint = "", &ownSettings{Fields: &pb.Instance{}}, c.addBlueprint(p)
}

// stopInstances moves members from the target size to the stopped size. The group does not repair them.
func (c *Controller) stopInstances(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersStopInstancesRequest) (compute.Change, error) {
	members, err := requireMembers(g, request.Instances)
	return compute.Infallible(func() {
		for _, m := range members {
			g.takeOut(m)
			c.stop(c.VMs[m.Path], c.quarterBoot())
			m.Action, m.Due = None, time.Time{}
			g.Stopped, g.Spec.TargetStoppedSize = append(g.Stopped, m), new(g.Spec.GetTargetStoppedSize()+1)
		}
	}), err
}

func (c *Controller) startInstances(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersStartInstancesRequest) (compute.Change, error) {
	members, err := requireMembers(&Group{Spec: g.Spec, Members: g.Stopped}, request.Instances)
	return compute.Infallible(func() {
		for _, m := range members {
			g.Stopped = slices.DeleteFunc(g.Stopped, func(other *Member) bool { return other == m })
			g.Spec.TargetSize, g.Spec.TargetStoppedSize = new(int32(g.size()+1)), new(max(0, g.Spec.GetTargetStoppedSize()-1))
			g.Members = append(g.Members, m)
			g.Shares[m.zone()]++
			c.begin(m, restarting)
		}
	}), err
}
