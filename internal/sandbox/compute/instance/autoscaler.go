package instance

import (
	"cmp"
	"path"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

func (c *Controller) insertAutoscaler(r *rest.Call, a *pb.Autoscaler) (compute.Change, error) {
	target, err := c.ResolveWithin(r.Scope, "resource.target", a.GetTarget(), "instanceGroupManagers")
	if err != nil {
		return nil, err
	}
	g := c.Groups[target]
	switch {
	case g.Deleting:
		return nil, apierror.NotReady(target)
	case g.Autoscaler != "":
		return nil, apierror.InUse("instance_group_manager", target, g.Autoscaler)
	case isStateful(g.Spec), g.hasConfiguredState():
		return nil, apierror.Invalid("resource.target", a.GetTarget(), "Stateful managed instance groups cannot be autoscaled.")
	case !repairs(g):
		return nil, apierror.Invalid("resource.target", a.GetTarget(), "Managed instance groups with repairs turned off cannot be autoscaled.")
	}
	return compute.Infallible(func() {
		a.Kind, a.Id, a.SelfLink, a.CreationTimestamp = new("compute#autoscaler"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		a.Zone, a.Region = link.ZoneAndRegion(r.Scope)
		a.Target = link.To(target)
		c.autoscalers[r.Path()], g.Autoscaler = a, r.Path()
		c.Step(g)
	}), normalizeAutoscaling(a.AutoscalingPolicy)
}

// changeAutoscaler is called on the collection, with the name in the query or the body.
func (c *Controller) changeAutoscaler(r *rest.Call) (compute.Change, error) {
	a := &pb.Autoscaler{}
	if err := rest.DecodeChange(r, &pb.Autoscaler{}, a); err != nil { // a patch may hold nulls
		return nil, err
	}
	r.Name = cmp.Or(r.Query.Get("autoscaler"), a.GetName())
	if r.Name == "" {
		return nil, apierror.Required("autoscaler")
	}
	old := c.autoscalers[r.Path()]
	if old == nil {
		return nil, c.Missing(r.Path())
	}
	if err := rest.DecodeChange(r, old, a); err != nil {
		return nil, err
	}
	if path.Base(a.GetTarget()) != path.Base(old.GetTarget()) {
		return nil, apierror.Invalid("resource.target", a.GetTarget(), "The target of an autoscaler cannot be changed.")
	}
	return compute.Infallible(func() {
		old.AutoscalingPolicy, old.Description = a.AutoscalingPolicy, a.Description
		c.Step(c.Groups[link.Path(old.GetTarget())])
	}), normalizeAutoscaling(a.AutoscalingPolicy)
}

func normalizeAutoscaling(p *pb.AutoscalingPolicy) error {
	const field = "resource.autoscalingPolicy"
	if p == nil || p.MaxNumReplicas == nil {
		return apierror.Required(field + ".maxNumReplicas")
	}
	values.Fill(&p.MinNumReplicas, min(1, p.GetMaxNumReplicas()))
	values.Fill(&p.CoolDownPeriodSec, 60)
	values.FillText(&p.Mode, "ON")
	if p.GetMinNumReplicas() < 0 || p.GetMinNumReplicas() > p.GetMaxNumReplicas() {
		return apierror.Invalid(field+".maxNumReplicas", p.GetMaxNumReplicas(), "Must be greater than or equal to minNumReplicas, which cannot be negative.")
	}
	if p.GetMaxNumReplicas() > 2*maxRegionalSize {
		return apierror.Invalid(field+".maxNumReplicas", p.GetMaxNumReplicas(), "Must be less than or equal to %d", 2*maxRegionalSize)
	}
	if p.CpuUtilization == nil && p.LoadBalancingUtilization == nil && len(p.CustomMetricUtilizations) == 0 && len(p.ScalingSchedules) == 0 {
		p.CpuUtilization = &pb.AutoscalingPolicyCpuUtilization{}
	}
	if cpu := p.CpuUtilization; cpu != nil {
		values.Fill(&cpu.UtilizationTarget, 0.6)
		values.FillText(&cpu.PredictiveMethod, None)
		if target := cpu.GetUtilizationTarget(); target <= 0 || target > 1 {
			return apierror.Invalid(field+".cpuUtilization.utilizationTarget", target, "Must be greater than 0 and at most 1.")
		}
	}
	return nil
}

func (c *Controller) deleteAutoscaler(r *rest.Call, a *pb.Autoscaler) (compute.Change, error) {
	return compute.Infallible(func() {
		c.Groups[link.Path(a.GetTarget())].Autoscaler = ""
		delete(c.autoscalers, r.Path())
	}), nil
}

// activeAutoscaling returns nil unless an autoscaler controls the group's size.
func (c *Controller) activeAutoscaling(g *Group) *pb.AutoscalingPolicy {
	if p := c.autoscalers[g.Autoscaler].GetAutoscalingPolicy(); p.GetMode() != "OFF" {
		return p
	}
	return nil
}

// demanded is the size that the load calls for. Until a load is set, it fits the group as it is.
func (g *Group) demanded() int32 { return *cmp.Or(g.Load, g.Spec.TargetSize) }

func recommend(g *Group, p *pb.AutoscalingPolicy) int32 {
	return min(max(g.demanded(), p.GetMinNumReplicas()), p.GetMaxNumReplicas())
}

func (c *Controller) autoscale(g *Group) {
	if p := c.activeAutoscaling(g); p != nil {
		if size := recommend(g, p); p.GetMode() == "ON" || size > g.Spec.GetTargetSize() {
			g.Spec.TargetSize = &size
		}
	}
}

func (c *Controller) showAutoscaler(a *pb.Autoscaler) *pb.Autoscaler {
	out, g, p := proto.CloneOf(a), c.Groups[link.Path(a.GetTarget())], a.AutoscalingPolicy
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
