package group

import (
	"cmp"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// ownAutoscaler finds the ledger's autoscaler, passing over those of the groups that a replacement has left.
func ownAutoscaler(ledger job.Ledger, group plan.Link) (job.Resource, bool) {
	return collect.Find(ledger.In(plan.Autoscalers), func(line job.Resource) bool {
		return ledger.Leftovers(group).Find(plan.LinkOf(steps.Applied(&line, &computepb.Autoscaler{}).GetTarget())) == nil
	})
}

// autoscaler returns the one that the plan has for its group, or would make.
func (b *builder) autoscaler() plan.Link {
	if line, found := ownAutoscaler(b.Ledger, b.Subject); found {
		return line.Link
	}
	if b.Plan.Autoscaling == nil {
		return plan.Link{}
	}
	return b.Subject.In(plan.Autoscalers)
}

func (b *builder) groupBody() *computepb.InstanceGroupManager { return b.bodyOf(b.Plan, b.Subject) }

// bodyOf returns a plan's group under a link, on the builder's template and health check.
func (b *builder) bodyOf(p *plan.Plan, link plan.Link) *computepb.InstanceGroupManager {
	group := cmp.Or(proto.CloneOf(p.Group), &computepb.InstanceGroupManager{})
	group.Name, group.InstanceTemplate = &link.Name, nil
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
	return scalerBody(link, b.Subject, b.Plan.Autoscaling)
}

func scalerBody(link, group plan.Link, policy *computepb.AutoscalingPolicy) *computepb.Autoscaler {
	return &computepb.Autoscaler{Name: &link.Name, Target: new(group.String()), AutoscalingPolicy: policy}
}

func (b *builder) checkBody(link plan.Link) *computepb.HealthCheck {
	check := proto.CloneOf(b.Plan.HealthCheck)
	check.Name = &link.Name
	return check
}

// heldGroup returns the ledger's body of the plan's group, which is empty if there is none.
func (b *builder) heldGroup() *computepb.InstanceGroupManager {
	return steps.Applied(b.Ledger.Find(b.Subject), &computepb.InstanceGroupManager{})
}

func linkOfLine(line job.Resource) plan.Link { return line.Link }
