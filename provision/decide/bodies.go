package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// Template returns the template that the plan stands for. One that the plan owns already is used under whatever name
// it has, so that an adopted group is not rolled for nothing.
func (in Input) Template() plan.Link {
	named := in.Plan.TemplateLink()
	if in.Plan.Instance == nil || named.IsZero() || in.Ledger.Find(named) != nil {
		return named
	}
	for _, line := range slices.Backward(in.Ledger.In(plan.Templates)) {
		held := &plan.Plan{Instance: PropertiesOf(&line)}
		if line.Link.Location == named.Location && len(plan.Diff(held, &plan.Plan{Instance: in.Plan.Instance})) == 0 {
			return line.Link
		}
	}
	return named
}

func (in Input) autoscaler() plan.Link {
	if held := in.Ledger.In(plan.Autoscalers); len(held) > 0 {
		return held[0].Link
	}
	if in.Plan.Autoscaling == nil {
		return plan.Link{}
	}
	return in.Plan.Key().Group().In(plan.Autoscalers)
}

// Body returns what the plan would create one of its resources with, which is also the form that the ledger keeps.
func (in Input) Body(link plan.Link) proto.Message {
	p := in.Plan
	switch link.Collection {
	case plan.Templates:
		return &computepb.InstanceTemplate{Name: &link.Name, Description: optional(p.Description), Properties: p.Instance}
	case plan.HealthChecks:
		check := proto.CloneOf(p.HealthCheck)
		check.Name = &link.Name
		return check
	case plan.Autoscalers:
		return &computepb.Autoscaler{Name: &link.Name, Target: new(p.Key().Group().String()), AutoscalingPolicy: p.Autoscaling}
	case plan.ResourcePolicies:
		return p.ResourcePolicies[slices.IndexFunc(p.ResourcePolicies, func(policy *computepb.ResourcePolicy) bool { return policy.GetName() == link.Name })]
	case plan.Disks:
		disks := in.disks()
		return disks[slices.IndexFunc(disks, func(disk ownDisk) bool { return disk.link == link })].body
	case plan.Instances:
		return in.vmBody()
	case plan.InstanceGroups:
		return p.InstanceGroup
	case plan.NodePools:
		return in.poolBody()
	default:
		return in.groupBody()
	}
}

func (in Input) groupBody() *computepb.InstanceGroupManager {
	p := in.Plan
	group := cmp.Or(proto.CloneOf(p.Group), &computepb.InstanceGroupManager{})
	group.Name, group.InstanceTemplate = &p.Name, nil
	group.Versions = []*computepb.InstanceGroupManagerVersion{{InstanceTemplate: new(in.Template().String())}}
	group.Description = cmp.Or(group.Description, optional(p.Description))
	if check := in.healthCheck(); !check.IsZero() {
		if len(group.AutoHealingPolicies) == 0 {
			group.AutoHealingPolicies = []*computepb.InstanceGroupManagerAutoHealingPolicy{{}}
		}
		group.AutoHealingPolicies[0].HealthCheck = new(check.String())
	}
	return group
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// PropertiesOf returns the VM settings of a template in the ledger.
func PropertiesOf(line *job.Resource) *computepb.InstanceProperties {
	return applied(line, &computepb.InstanceTemplate{}).GetProperties()
}

// bodies gives the type of a ledger line's body, by collection.
var bodies = map[plan.Collection]proto.Message{
	plan.Templates: &computepb.InstanceTemplate{}, plan.HealthChecks: &computepb.HealthCheck{}, plan.Autoscalers: &computepb.Autoscaler{},
	plan.Groups: &computepb.InstanceGroupManager{}, plan.Instances: &computepb.Instance{}, plan.InstanceGroups: &computepb.InstanceGroup{},
	plan.Disks: &computepb.Disk{}, plan.ResourcePolicies: &computepb.ResourcePolicy{}, plan.NodePools: &containerpb.NodePool{},
}

// CheckLedger fails if a line's body cannot be read. A decision would take such a resource for an empty one.
func CheckLedger(ledger job.Ledger) error {
	for _, line := range ledger {
		err := json.Unmarshal(line.Applied, &object{})
		if body, typed := bodies[line.Link.Collection]; typed {
			err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(line.Applied, body.ProtoReflect().New().Interface())
		}
		if err != nil {
			return fmt.Errorf("the database's record of %s cannot be read, so release the plan and adopt it again: %w", Name(line.Link), err)
		}
	}
	return nil
}

// applied reads the body of a line that CheckLedger has passed.
func applied[M proto.Message](line *job.Resource, into M) M { return decode(line.Applied, into) }

func decode[M proto.Message](body json.RawMessage, into M) M {
	_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, into)
	return into
}
