package sandbox

import (
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

func (c *Cloud) insertTargetPool(r *call) (change, error) {
	p := &pb.TargetPool{}
	if err := c.decodeNew(r, p); err != nil {
		return nil, err
	}
	if len(p.HealthChecks) > 1 {
		return nil, invalid("resource.healthChecks", p.HealthChecks, "At most one health check can be specified.")
	}
	for i, check := range p.HealthChecks {
		target, err := c.refer("resource.healthChecks", check, "httpHealthChecks")
		if err != nil {
			return nil, err
		}
		p.HealthChecks[i] = *link(target)
	}
	for i, instance := range p.Instances {
		p.Instances[i] = *link(pathOf(instance))
	}
	fillText(&p.SessionAffinity, none)
	return certain(func() {
		p.Kind, p.Id, p.SelfLink, p.CreationTimestamp = new("compute#targetPool"), new(r.NewID), link(r.path()), stamp(c.Now)
		_, p.Region = placeLinks(r.Scope)
		c.TargetPools[r.path()] = p
	}), nil
}

func (c *Cloud) deleteTargetPool(r *call, _ *pb.TargetPool) (change, error) {
	return certain(func() { delete(c.TargetPools, r.path()) }), nil
}

// joins reports whether the group's VMs are members of a target pool.
func (g *group) joins(p *pb.TargetPool) bool {
	return slices.ContainsFunc(g.Spec.TargetPools, func(named string) bool { return pathOf(named) == pathOf(p.GetSelfLink()) })
}

func (c *Cloud) showTargetPool(p *pb.TargetPool) *pb.TargetPool {
	out := proto.CloneOf(p)
	for _, g := range c.Groups {
		if !g.joins(p) {
			continue
		}
		for _, member := range c.instanceGroup(g.instanceGroupPath()).VMs {
			out.Instances = append(out.Instances, *link(member))
		}
	}
	slices.Sort(out.Instances)
	out.Instances = slices.Compact(out.Instances)
	return out
}

// getTargetPoolHealth reports on one VM. A pool without a check sends traffic to every VM, yet calls each unhealthy.
func (c *Cloud) getTargetPoolHealth(r *call) (any, error) {
	p, reference := c.TargetPools[r.path()], &pb.InstanceReference{}
	if p == nil {
		return nil, notFound(r.path())
	}
	if err := decode(r.Body, reference); err != nil {
		return nil, err
	}
	target, err := c.refer("resource.instance", reference.GetInstance(), "instances")
	if err != nil {
		return nil, err
	}
	v := c.VMs[target]
	g := c.Groups[v.Group]
	if (g == nil || !g.joins(p)) && !slices.Contains(p.Instances, *link(target)) {
		return nil, invalid("resource.instance", reference.GetInstance(), "The instance is not a member of this target pool.")
	}
	state := unhealthy
	if len(p.HealthChecks) > 0 {
		state = c.balancerHealth(v, c.LegacyChecks[pathOf(p.HealthChecks[0])].Port)
	}
	return &pb.TargetPoolInstanceHealth{
		Kind:         new("compute#targetPoolInstanceHealth"),
		HealthStatus: []*pb.HealthStatus{{Instance: link(target), HealthState: &state}},
	}, nil
}
