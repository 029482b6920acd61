package sandbox

import (
	"cmp"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// A group is a managed instance group.
type group struct {
	Path        string
	Spec        *pb.InstanceGroupManager // with versions, and without what is calculated
	Members     []*member
	Shares      map[string]int // how many members each zone should have
	Errors      []attemptError `json:",omitempty"` // oldest first
	Configured  time.Time      // when the all-instances configuration last changed
	Autoscaler  string         `json:",omitempty"`
	Load        *int32         `json:",omitempty"` // in VMs
	Deleting    bool           `json:",omitempty"`
	Mourners    []string       `json:",omitempty"` // operations that end when the group is gone
	SilentUntil time.Time      `json:",omitzero"`  // when its health check begins to report

	wake time.Time
	seen Snapshot // what observers were last told
}

func (g *group) size() int { return int(g.Spec.GetTargetSize()) }

func (g *group) member(vmPath string) *member {
	if i := slices.IndexFunc(g.Members, func(m *member) bool { return m.Path == vmPath }); i >= 0 {
		return g.Members[i]
	}
	return nil
}

func groupDemand(scope string) demand {
	if scopeType(scope) == inRegion {
		return demand{"REGIONAL_INSTANCE_GROUP_MANAGERS": 1}
	}
	return demand{"INSTANCE_GROUP_MANAGERS": 1}
}

// managed is [existing] for groups, which take no change once they are being deleted.
func (c *Cloud) managed(do func(*call, *group) (change, error)) mutation {
	return existing(c, c.Groups, func(r *call, g *group) (change, error) {
		if g.Deleting {
			return nil, notReady(g.Path)
		}
		commit, err := do(r, g)
		return func() error {
			defer c.step(g)
			return commit()
		}, err
	})
}

func (c *Cloud) insertGroup(r *call) (change, error) {
	spec := &pb.InstanceGroupManager{}
	if err := c.decodeNew(r, spec); err != nil {
		return nil, err
	}
	g := &group{Path: r.path(), Spec: spec, Shares: map[string]int{}}
	if c.Unmanaged[g.instanceGroupPath()] != nil {
		return nil, alreadyExists(g.instanceGroupPath())
	}
	if len(spec.Versions) == 0 && spec.GetInstanceTemplate() != "" {
		spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: spec.InstanceTemplate}}
	}
	return certain(func() {
		spec.Id, spec.CreationTimestamp, g.Configured = new(r.NewID), stamp(c.Now), c.Now
		c.Groups[g.Path] = g
		c.startCheck(g)
		c.charge(r.Scope, groupDemand(r.Scope))
		c.step(g)
	}), cmp.Or(c.settleGroup(r.Scope, spec), c.afford(r.Scope, groupDemand(r.Scope)))
}

func (c *Cloud) patchGroup(r *call, g *group) (change, error) {
	old, spec := g.Spec, &pb.InstanceGroupManager{}
	if err := decodeChange(r, old, spec); err != nil {
		return nil, err
	}
	if spec.Fingerprint != nil && spec.GetFingerprint() != *digest(old) {
		return nil, staleFingerprint()
	}
	if err := chooseVersions(old, spec); err != nil {
		return nil, err
	}
	spec.Id, spec.Name, spec.CreationTimestamp, spec.NamedPorts = old.Id, old.Name, old.CreationTimestamp, old.NamedPorts
	switchUnit(old.UpdatePolicy.MaxSurge, spec.GetUpdatePolicy().GetMaxSurge())
	switchUnit(old.UpdatePolicy.MaxUnavailable, spec.GetUpdatePolicy().GetMaxUnavailable())
	return c.replaceSpec(g, spec)
}

// chooseVersions settles a patch that states instanceTemplate, and perhaps versions too.
func chooseVersions(old, spec *pb.InstanceGroupManager) error {
	template := pathOf(spec.GetInstanceTemplate())
	is := func(versions []*pb.InstanceGroupManagerVersion) bool {
		return len(versions) == 1 && pathOf(versions[0].GetInstanceTemplate()) == template
	}
	if template == "" || is(old.Versions) || is(spec.Versions) {
		return nil
	}
	sameTemplate := func(a, b *pb.InstanceGroupManagerVersion) bool {
		return pathOf(a.GetInstanceTemplate()) == pathOf(b.GetInstanceTemplate())
	}
	if len(spec.Versions) > 0 && !slices.EqualFunc(old.Versions, spec.Versions, sameTemplate) {
		return invalid("resource.instanceTemplate", spec.GetInstanceTemplate(), "instanceTemplate and versions cannot be set to different values.")
	}
	spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: spec.InstanceTemplate}}
	return nil
}

// switchUnit lets a patch move between fixed and percent without nulling the other.
func switchUnit(old, merged *pb.FixedOrPercent) {
	if merged == nil || merged.Fixed == nil || merged.Percent == nil {
		return
	}
	if old.Fixed != nil {
		merged.Fixed = nil
	} else {
		merged.Percent = nil
	}
}

// replaceSpec checks that a group can become spec.
func (c *Cloud) replaceSpec(g *group, spec *pb.InstanceGroupManager) (change, error) {
	scope := scopeOf(g.Path)
	if err := c.settleGroup(scope, spec); err != nil {
		return nil, err
	}
	sorted := func(s *pb.InstanceGroupManager) []string { return slices.Sorted(slices.Values(zonesOf(scope, s))) }
	switch {
	case !slices.Equal(sorted(g.Spec), sorted(spec)):
		return nil, invalid("resource.distributionPolicy.zones", sorted(spec), "The zones of a managed instance group cannot be changed.")
	case redistributes(spec) && g.Spec.UpdatePolicy.GetInstanceRedistributionType() != proactive && g.uneven(g.liveByZone()):
		return nil, invalid(policyField+".instanceRedistributionType", proactive,
			"Proactive instance redistribution cannot be turned on while instances are distributed unevenly across zones. Rebalance the group first.")
	case g.Autoscaler != "" && isStateful(spec):
		return nil, invalid("resource.statefulPolicy", "", "An autoscaled managed instance group cannot be stateful.")
	case g.Autoscaler != "" && spec.InstanceLifecyclePolicy.GetDefaultActionOnFailure() == doNothing:
		return nil, invalid(lifecycleField+".defaultActionOnFailure", doNothing, "Repairs cannot be turned off in an autoscaled managed instance group.")
	case spec.GetTargetSize() != g.Spec.GetTargetSize() && c.scaling(g) != nil:
		return nil, autoscaled()
	}
	for _, version := range spec.Versions {
		if !sameNetworks(c.template(version), c.template(g.Spec.Versions[0])) {
			return nil, invalid("resource.versions.instanceTemplate", version.GetInstanceTemplate(),
				"The networks and subnetworks of the new instance template must match those of the group.")
		}
	}
	return certain(func() {
		if !proto.Equal(g.Spec.AllInstancesConfig, spec.AllInstancesConfig) {
			g.Configured = c.Now
		}
		oldCheck := g.healing().GetHealthCheck()
		g.Spec = spec
		if g.healing().GetHealthCheck() != oldCheck {
			c.startCheck(g)
		}
	}), nil
}

// sameNetworks needs no look at subnets: a network has one in each region.
func sameNetworks(a, b *pb.InstanceProperties) bool {
	return slices.EqualFunc(a.NetworkInterfaces, b.NetworkInterfaces, func(x, y *pb.NetworkInterface) bool { return networkOf(x) == networkOf(y) })
}

func autoscaled() error {
	return conditionNotMet("Resizing of autoscaled managed instance groups is not allowed. " +
		"If you want to manually adjust target size, remove the autoscaler or set its mode to OFF.")
}

func (c *Cloud) resizeGroup(r *call, g *group) (change, error) {
	size, err := r.number("size")
	if err != nil {
		return nil, err
	}
	if c.scaling(g) != nil {
		return nil, autoscaled()
	}
	return certain(func() { g.Spec.TargetSize = &size }), checkSize(scopeOf(g.Path), g.Spec, size)
}

func (c *Cloud) setInstanceTemplate(r *call, g *group) (change, error) {
	request := &pb.InstanceGroupManagersSetInstanceTemplateRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	spec := proto.CloneOf(g.Spec)
	spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: request.InstanceTemplate}}
	spec.UpdatePolicy.Type = new(opportunistic)
	return c.replaceSpec(g, spec)
}

func (c *Cloud) setTargetPools(r *call, g *group) (change, error) {
	request := &pb.InstanceGroupManagersSetTargetPoolsRequest{}
	return certain(func() { g.Spec.TargetPools = request.TargetPools }), decode(r.Body, request)
}

func (c *Cloud) deleteGroup(_ *call, g *group) (change, error) {
	if user := cmp.Or(g.Autoscaler, c.balancer(g.instanceGroupPath())); user != "" {
		return nil, inUse("instance_group_manager", g.Path, user)
	}
	return certain(func() { g.Deleting, g.Spec.TargetSize = true, new(int32(0)) }), nil
}

// bury removes a group whose last VM has gone.
func (c *Cloud) bury(g *group) {
	delete(c.Groups, g.Path)
	c.refund(scopeOf(g.Path), groupDemand(scopeOf(g.Path)))
	for _, op := range g.Mourners {
		c.finish(c.Operations[op], nil)
	}
}
