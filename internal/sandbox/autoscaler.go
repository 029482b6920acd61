package sandbox

import (
	"cmp"
	"path"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

func (c *Cloud) insertAutoscaler(r *call) (change, error) {
	a := &pb.Autoscaler{}
	if err := c.decodeNew(r, a); err != nil {
		return nil, err
	}
	target, err := c.referWithin(r.Scope, "resource.target", a.GetTarget(), "instanceGroupManagers")
	if err != nil {
		return nil, err
	}
	g := c.Groups[target]
	switch {
	case g.Deleting:
		return nil, notReady(target)
	case g.Autoscaler != "":
		return nil, inUse("instance_group_manager", target, g.Autoscaler)
	case isStateful(g.Spec):
		return nil, invalid("resource.target", a.GetTarget(), "Stateful managed instance groups cannot be autoscaled.")
	case !repairs(g):
		return nil, invalid("resource.target", a.GetTarget(), "Managed instance groups with repairs turned off cannot be autoscaled.")
	}
	return certain(func() {
		a.Kind, a.Id, a.SelfLink, a.CreationTimestamp = new("compute#autoscaler"), new(r.NewID), link(r.path()), stamp(c.Now)
		a.Zone, a.Region = placeLinks(r.Scope)
		a.Target = link(target)
		c.Autoscalers[r.path()], g.Autoscaler = a, r.path()
		c.step(g)
	}), settleAutoscaling(a.AutoscalingPolicy)
}

// changeAutoscaler is called on the collection, with the name in the query or the body.
func (c *Cloud) changeAutoscaler(r *call) (change, error) {
	a := &pb.Autoscaler{}
	if err := decode(r.Body, a); err != nil {
		return nil, err
	}
	if r.Name = cmp.Or(r.Query.Get("autoscaler"), a.GetName()); r.Name == "" {
		return nil, required("autoscaler")
	}
	old := c.Autoscalers[r.path()]
	if old == nil {
		return nil, c.absent(r.path())
	}
	if err := decodeChange(r, old, a); err != nil {
		return nil, err
	}
	if path.Base(a.GetTarget()) != path.Base(old.GetTarget()) {
		return nil, invalid("resource.target", a.GetTarget(), "The target of an autoscaler cannot be changed.")
	}
	return certain(func() {
		old.AutoscalingPolicy, old.Description = a.AutoscalingPolicy, a.Description
		c.step(c.Groups[pathOf(old.GetTarget())])
	}), settleAutoscaling(a.AutoscalingPolicy)
}

func settleAutoscaling(p *pb.AutoscalingPolicy) error {
	const field = "resource.autoscalingPolicy"
	if p == nil || p.MaxNumReplicas == nil {
		return required(field + ".maxNumReplicas")
	}
	fill(&p.MinNumReplicas, min(1, p.GetMaxNumReplicas()))
	fill(&p.CoolDownPeriodSec, 60)
	fillText(&p.Mode, "ON")
	if p.GetMinNumReplicas() < 0 || p.GetMinNumReplicas() > p.GetMaxNumReplicas() {
		return invalid(field+".maxNumReplicas", p.GetMaxNumReplicas(), "Must be greater than or equal to minNumReplicas, which cannot be negative.")
	}
	if p.GetMaxNumReplicas() > 2*maxRegionalSize {
		return invalid(field+".maxNumReplicas", p.GetMaxNumReplicas(), "Must be less than or equal to %d", 2*maxRegionalSize)
	}
	if p.CpuUtilization == nil && p.LoadBalancingUtilization == nil && len(p.CustomMetricUtilizations) == 0 && len(p.ScalingSchedules) == 0 {
		p.CpuUtilization = &pb.AutoscalingPolicyCpuUtilization{}
	}
	if cpu := p.CpuUtilization; cpu != nil {
		fill(&cpu.UtilizationTarget, 0.6)
		fillText(&cpu.PredictiveMethod, none)
		if target := cpu.GetUtilizationTarget(); target <= 0 || target > 1 {
			return invalid(field+".cpuUtilization.utilizationTarget", target, "Must be greater than 0 and at most 1.")
		}
	}
	return nil
}

func (c *Cloud) deleteAutoscaler(r *call, a *pb.Autoscaler) (change, error) {
	return certain(func() {
		c.Groups[pathOf(a.GetTarget())].Autoscaler = ""
		delete(c.Autoscalers, r.path())
	}), nil
}

// scaling returns nil unless an autoscaler controls the group's size.
func (c *Cloud) scaling(g *group) *pb.AutoscalingPolicy {
	if p := c.Autoscalers[g.Autoscaler].GetAutoscalingPolicy(); p.GetMode() != "OFF" {
		return p
	}
	return nil
}

// demanded is the size that the load calls for. Until a load is set, it fits the group as it is.
func (g *group) demanded() int32 { return *cmp.Or(g.Load, g.Spec.TargetSize) }

func recommend(g *group, p *pb.AutoscalingPolicy) int32 {
	return min(max(g.demanded(), p.GetMinNumReplicas()), p.GetMaxNumReplicas())
}

func (c *Cloud) autoscale(g *group) {
	if p := c.scaling(g); p != nil {
		if size := recommend(g, p); p.GetMode() == "ON" || size > g.Spec.GetTargetSize() {
			g.Spec.TargetSize = &size
		}
	}
}

func (c *Cloud) showAutoscaler(a *pb.Autoscaler) *pb.Autoscaler {
	out, g, p := proto.CloneOf(a), c.Groups[pathOf(a.GetTarget())], a.AutoscalingPolicy
	out.Status, out.RecommendedSize, out.StatusDetails = new("ACTIVE"), new(recommend(g, p)), nil
	note := func(applies bool, detail, message string) {
		if applies {
			out.StatusDetails = append(out.StatusDetails, &pb.AutoscalerStatusDetails{Type: &detail, Message: &message})
		}
	}
	note(p.GetMode() == "OFF", "MODE_OFF", "Autoscaling is turned off. The number of instances in the group won't change automatically.")
	note(p.GetMode() != "OFF" && p.GetMode() != "ON", "MODE_ONLY_SCALE_OUT", "Autoscaling can add instances but not remove any.")
	note(p.GetMinNumReplicas() == p.GetMaxNumReplicas(), "MIN_EQUALS_MAX", "The minimum number of instances is equal to the maximum.")
	note(g.demanded() > p.GetMaxNumReplicas(), "CAPPED_AT_MAX_NUM_REPLICAS", "The load calls for more instances than the maximum.")
	return out
}
