package instance

import (
	"cmp"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Group is a managed instance group.
type Group struct {
	Path        string
	Spec        *pb.InstanceGroupManager // with versions, and without what is calculated
	Members     []*Member
	Stopped     []*Member      `json:",omitempty"` // which do not count towards the target size
	Shares      map[string]int // how many members each zone should have
	Errors      []attemptError `json:",omitempty"` // oldest first
	Configured  time.Time      // when the all-instances configuration last changed
	Autoscaler  string         `json:",omitempty"`
	Load        *int32         `json:",omitempty"` // in VMs
	Deleting    bool           `json:",omitempty"`
	Deletions   []string       `json:"Mourners,omitempty"` // operations that end when the group is gone
	SilentUntil time.Time      `json:",omitzero"`          // when its health check begins to report

	Requests map[string]*resizeRequest `json:",omitempty"` // by name

	wake time.Time
	seen Snapshot // what observers were last told
}

func (g *Group) size() int { return int(g.Spec.GetTargetSize()) }

func memberAt(members []*Member, vmPath string) *Member {
	return values.Find(members, func(m *Member) bool { return m.Path == vmPath })
}

func (g *Group) member(vmPath string) *Member { return memberAt(g.Members, vmPath) }

func (g *Group) stopped(vmPath string) *Member { return memberAt(g.Stopped, vmPath) }

func groupDemand(scope string) quota.Demand {
	if link.ScopeKind(scope) == link.InRegion {
		return quota.Demand{"REGIONAL_INSTANCE_GROUP_MANAGERS": 1}
	}
	return quota.Demand{"INSTANCE_GROUP_MANAGERS": 1}
}

// onGroup is [compute.Existing] for groups, which take no change once they are being deleted.
func (c *Controller) onGroup(do func(*rest.Call, *Group) (compute.Change, error)) compute.Mutation {
	return compute.Existing(c.API, c.Groups, func(r *rest.Call, g *Group) (compute.Change, error) {
		if g.Deleting {
			return nil, apierror.NotReady(g.Path)
		}
		commit, err := do(r, g)
		return func() error {
			defer c.Step(g)
			return commit()
		}, err
	})
}

func (c *Controller) insertGroup(r *rest.Call, spec *pb.InstanceGroupManager) (compute.Change, error) {
	g := &Group{Path: r.Path(), Spec: spec, Shares: map[string]int{}}
	if c.unmanaged[g.InstanceGroupPath()] != nil {
		return nil, apierror.AlreadyExists(g.InstanceGroupPath())
	}
	if len(spec.Versions) == 0 && spec.GetInstanceTemplate() != "" {
		spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: spec.InstanceTemplate}}
	}
	return compute.Infallible(func() {
		spec.Id, spec.CreationTimestamp, g.Configured = new(r.NewID), values.Timestamp(c.Now), c.Now
		c.Groups[g.Path] = g
		c.startCheck(g)
		c.Quota.Charge(r.Scope, groupDemand(r.Scope))
		c.Step(g)
	}), cmp.Or(c.normalizeGroup(r.Scope, spec), c.Quota.Check(r.Scope, groupDemand(r.Scope)))
}

func (c *Controller) patchGroup(r *rest.Call, g *Group) (compute.Change, error) {
	old, spec := g.Spec, &pb.InstanceGroupManager{}
	if err := rest.DecodeChange(r, old, spec); err != nil {
		return nil, err
	}
	if spec.Fingerprint != nil && spec.GetFingerprint() != *values.Digest(old) {
		return nil, apierror.StaleFingerprint()
	}
	if err := chooseVersions(old, spec); err != nil {
		return nil, err
	}
	spec.Id, spec.Name, spec.CreationTimestamp, spec.NamedPorts = old.Id, old.Name, old.CreationTimestamp, old.NamedPorts
	switchUnit(old.UpdatePolicy.MaxSurge, spec.GetUpdatePolicy().GetMaxSurge())
	switchUnit(old.UpdatePolicy.MaxUnavailable, spec.GetUpdatePolicy().GetMaxUnavailable())
	return c.replaceSpec(g, spec)
}

// chooseVersions resolves a patch that states instanceTemplate, and perhaps versions too.
func chooseVersions(old, spec *pb.InstanceGroupManager) error {
	template := link.Path(spec.GetInstanceTemplate())
	is := func(versions []*pb.InstanceGroupManagerVersion) bool {
		return len(versions) == 1 && link.Path(versions[0].GetInstanceTemplate()) == template
	}
	if template == "" || is(old.Versions) || is(spec.Versions) {
		return nil
	}
	sameTemplate := func(a, b *pb.InstanceGroupManagerVersion) bool {
		return link.Path(a.GetInstanceTemplate()) == link.Path(b.GetInstanceTemplate())
	}
	if len(spec.Versions) > 0 && !slices.EqualFunc(old.Versions, spec.Versions, sameTemplate) {
		return apierror.Invalid("resource.instanceTemplate", spec.GetInstanceTemplate(), "instanceTemplate and versions cannot be set to different values.")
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
func (c *Controller) replaceSpec(g *Group, spec *pb.InstanceGroupManager) (compute.Change, error) {
	scope := link.Scope(g.Path)
	if err := c.normalizeGroup(scope, spec); err != nil {
		return nil, err
	}
	sorted := func(s *pb.InstanceGroupManager) []string { return slices.Sorted(slices.Values(zonesOf(scope, s))) }
	switch {
	case !slices.Equal(sorted(g.Spec), sorted(spec)):
		return nil, apierror.Invalid("resource.distributionPolicy.zones", sorted(spec), "The zones of a managed instance group cannot be changed.")
	case redistributes(spec) && g.Spec.UpdatePolicy.GetInstanceRedistributionType() != Proactive && g.uneven(g.liveByZone()):
		return nil, apierror.Invalid(policyField+".instanceRedistributionType", Proactive,
			"Proactive instance redistribution cannot be turned on while instances are distributed unevenly across zones. Rebalance the group first.")
	case g.Autoscaler != "" && isStateful(spec):
		return nil, apierror.Invalid("resource.statefulPolicy", "", "An autoscaled managed instance group cannot be stateful.")
	case g.Autoscaler != "" && spec.InstanceLifecyclePolicy.GetDefaultActionOnFailure() == doNothing:
		return nil, apierror.Invalid(lifecycleField+".defaultActionOnFailure", doNothing, "Repairs cannot be turned off in an autoscaled managed instance group.")
	case spec.GetTargetSize() != g.Spec.GetTargetSize() && c.activeAutoscaling(g) != nil:
		return nil, cannotResize()
	}
	if err := g.checkNoRequestWaits(); err != nil && (spec.GetTargetSize() != g.Spec.GetTargetSize() || len(spec.Versions) > 1) {
		return nil, err
	}
	for _, version := range spec.Versions {
		if !sameNetworks(c.versionProperties(version), c.versionProperties(g.Spec.Versions[0])) {
			return nil, apierror.Invalid("resource.versions.instanceTemplate", version.GetInstanceTemplate(),
				"The networks and subnetworks of the new instance template must match those of the group.")
		}
	}
	return compute.Infallible(func() {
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
	return slices.EqualFunc(a.NetworkInterfaces, b.NetworkInterfaces, func(x, y *pb.NetworkInterface) bool { return network.NameOf(x) == network.NameOf(y) })
}

func cannotResize() error {
	return apierror.ConditionNotMet("Resizing of autoscaled managed instance groups is not allowed. " +
		"If you want to manually adjust target size, remove the autoscaler or set its mode to OFF.")
}

func (c *Controller) resizeGroup(r *rest.Call, g *Group) (compute.Change, error) {
	size, err := r.Number("size")
	if err != nil {
		return nil, err
	}
	if c.activeAutoscaling(g) != nil {
		return nil, cannotResize()
	}
	return compute.Infallible(func() { g.Spec.TargetSize = &size }), cmp.Or(g.checkNoRequestWaits(), checkSize(link.Scope(g.Path), g.Spec, size))
}

func (c *Controller) setInstanceTemplate(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersSetInstanceTemplateRequest) (compute.Change, error) {
	spec := proto.CloneOf(g.Spec)
	spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: request.InstanceTemplate}}
	spec.UpdatePolicy.Type = new(Opportunistic)
	return c.replaceSpec(g, spec)
}

func setTargetPools(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersSetTargetPoolsRequest) (compute.Change, error) {
	return compute.Infallible(func() { g.Spec.TargetPools = request.TargetPools }), nil
}

// deleteGroup is the one change whose operation waits for VMs.
func (c *Controller) deleteGroup(r *rest.Call, g *Group) (compute.Change, error) {
	if user := cmp.Or(g.Autoscaler, c.UserOf(g.InstanceGroupPath())); user != "" {
		return nil, apierror.InUse("instance_group_manager", g.Path, user)
	}
	return compute.Infallible(func() {
		g.Deleting, g.Spec.TargetSize = true, new(int32(0))
		for _, m := range g.Stopped {
			c.begin(m, deleting)
		}
		g.Members, g.Stopped = append(g.Members, g.Stopped...), nil
		if r.Operation != "" {
			g.Deletions, r.KeepOpen = append(g.Deletions, r.Operation), true
		}
	}), nil
}

// removeGroup removes a group whose last VM has gone.
func (c *Controller) removeGroup(g *Group) {
	delete(c.Groups, g.Path)
	c.Quota.Refund(link.Scope(g.Path), groupDemand(link.Scope(g.Path)))
	for _, op := range g.Deletions {
		c.Operations.Finish(op, nil)
	}
}

// InTargetPool reports whether the group's VMs are members of a target pool.
func (g *Group) InTargetPool(pool string) bool {
	return slices.ContainsFunc(g.Spec.TargetPools, func(named string) bool { return link.Path(named) == pool })
}

const maxInstancesPerRequest = 1000

// requireMembers resolves the VMs that a request names, all of which must be open to an action.
func requireMembers(g *Group, links []string) ([]*Member, error) {
	members, refusals, err := resolveMembers(g, links)
	if len(refusals) > 0 {
		return nil, refusals[0]
	}
	return members, err
}

// resolveMembers resolves the VMs that a request names, and gives a refusal for each that cannot be acted on.
func resolveMembers(g *Group, links []string) (members []*Member, refusals []error, err error) {
	if len(links) == 0 {
		return nil, nil, apierror.Required("resource.instances")
	}
	if len(links) > maxInstancesPerRequest {
		return nil, nil, apierror.Invalid("resource.instances", len(links), "At most %d instances can be specified.", maxInstancesPerRequest)
	}
	seen := map[*Member]bool{}
	for _, instance := range links {
		m := g.member(link.Path(instance))
		switch {
		case m == nil:
			refusals = append(refusals, apierror.Invalid("resource.instances", instance, "The instance is not a member of the managed instance group '%s'.", g.Spec.GetName()))
		case m.Action == deleting:
			refusals = append(refusals, apierror.Invalid("resource.instances", instance, "The instance is already being deleted."))
		case m.Queued:
			refusals = append(refusals, apierror.Invalid("resource.instances", instance, "The instance waits for the resize request '%s'. Cancel that instead.", m.Request))
		case !seen[m]:
			members, seen[m] = append(members, m), true
		}
	}
	return members, refusals, nil
}

// applyUpdates takes every named VM at once, whatever the update policy says.
func (c *Controller) applyUpdates(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersApplyUpdatesRequest) (compute.Change, error) {
	s := c.survey(g)
	members := s.live
	if !request.GetAllInstances() {
		var err error
		if members, err = requireMembers(g, request.Instances); err != nil {
			return nil, err
		}
	} else if len(request.Instances) > 0 {
		return nil, apierror.Invalid("resource.allInstances", true, "Only one of instances and allInstances can be specified.")
	}
	least, most := actionRange(request.GetMinimalAction(), request.GetMostDisruptiveAllowedAction())
	if least < 0 || least > most {
		return nil, apierror.Invalid("resource.mostDisruptiveAllowedAction", request.GetMostDisruptiveAllowedAction(), "Cannot be less disruptive than minimalAction.")
	}
	for _, m := range members {
		if how := c.disruptionNeeded(s, m, s.destination(m)); how > most {
			return nil, apierror.Invalid("resource.mostDisruptiveAllowedAction", disruptionNames[most],
				"Updating instance '%s' needs the action %s.", link.Qualified(m.Path), disruptionNames[how])
		}
	}
	return compute.Infallible(func() {
		for _, m := range members {
			t := s.destination(m)
			c.update(s, m, t, max(least, c.disruptionNeeded(s, m, t)))
		}
	}), checkUpdatable(members)
}

// recreateInstances uses the group's present versions, unlike a repair.
func (c *Controller) recreateInstances(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersRecreateInstancesRequest) (compute.Change, error) {
	members, err := requireMembers(g, request.Instances)
	return compute.Infallible(func() {
		s := c.survey(g)
		for _, m := range members {
			c.update(s, m, s.destination(m), replace)
		}
	}), cmp.Or(err, checkUpdatable(members))
}

func (c *Controller) deleteInstances(r *rest.Call, g *Group, request *pb.InstanceGroupManagersDeleteInstancesRequest) (compute.Change, error) {
	members, skipped, err := resolveMembers(g, request.Instances)
	if len(skipped) > 0 && !request.GetSkipInstancesOnValidationError() {
		return nil, skipped[0]
	}
	return compute.Infallible(func() {
		for _, reason := range skipped {
			r.Warnings = append(r.Warnings, reason.Error())
		}
		for _, m := range members {
			c.dismiss(g, m)
		}
	}), err
}
