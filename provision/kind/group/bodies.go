package group

import (
	"cmp"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (b *builder) autoscaler() plan.Link {
	if held := b.Ledger.In(plan.Autoscalers); len(held) > 0 {
		return held[0].Link
	}
	if b.Plan.Autoscaling == nil {
		return plan.Link{}
	}
	return b.Plan.Key().Group().In(plan.Autoscalers)
}

func (b *builder) groupBody() *computepb.InstanceGroupManager {
	p := b.Plan
	group := cmp.Or(proto.CloneOf(p.Group), &computepb.InstanceGroupManager{})
	group.Name, group.InstanceTemplate = &p.Name, nil
	group.Versions = []*computepb.InstanceGroupManagerVersion{{InstanceTemplate: new(b.Template().String())}}
	group.Description = cmp.Or(group.Description, steps.Optional(p.Description))
	if check := b.healthCheck(); !check.IsZero() {
		if len(group.AutoHealingPolicies) == 0 {
			group.AutoHealingPolicies = []*computepb.InstanceGroupManagerAutoHealingPolicy{{}}
		}
		group.AutoHealingPolicies[0].HealthCheck = new(check.String())
	}
	return group
}

// backends returns the backend services that use the group.
func (b *builder) backends() []*computepb.BackendService {
	return fleet.ServicesOf(b.Group.Link, b.Services)
}

func scaled(policy *computepb.AutoscalingPolicy) bool {
	return policy != nil && policy.GetMode() != "OFF"
}

func (b *builder) autoscalerBody(link plan.Link) *computepb.Autoscaler {
	return &computepb.Autoscaler{Name: &link.Name, Target: new(b.Plan.Key().Group().String()), AutoscalingPolicy: b.Plan.Autoscaling}
}

func (b *builder) checkBody(link plan.Link) *computepb.HealthCheck {
	check := proto.CloneOf(b.Plan.HealthCheck)
	check.Name = &link.Name
	return check
}
