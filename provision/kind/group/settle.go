package group

import (
	"cmp"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (c comparison) templateDifference(change plan.Change) steps.Difference {
	difference := steps.Difference{Change: change, Notes: c.takeTemplate(&plan.Plan{}), Keep: func(p *plan.Plan) { c.takeTemplate(p) }}
	if len(c.Group.Versions()) > 1 {
		difference.Unkeepable = "The group is told to run two versions, and a plan has one. Finish that canary first, or restore your template."
	}
	difference.Record = func(in *steps.Input, kept bool) {
		c.editLedger(in, func(mine *plan.Plan) { mine.Group.Versions = c.versions() })
		if link := c.Group.Newest().Template; kept && in.Plan.Instance != nil {
			origin := cmp.Or(in.Ledger.Find(link), &job.Resource{Origin: job.Adopted}).Origin
			in.Disown(link)
			in.Adopt(link, c.Template.GetId(), in.TemplateBody(link))
			in.Ledger.Find(link).Origin = origin
		}
	}
	return difference
}

func (c comparison) autoscalerDifference() steps.Difference {
	line, _ := ownAutoscaler(c.Ledger, c.Group.Link)
	mine, theirs, policy := line.Link, c.Group.AutoscalerLink(), steps.StatedForm(c.Autoscaler.GetAutoscalingPolicy())
	return steps.Difference{
		Change: plan.Change{Field: autoscalerField, Old: mine.String(), New: theirs.String()},
		Lacks:  mine,
		Keep:   func(p *plan.Plan) { p.Autoscaling = policy },
		Record: func(in *steps.Input, _ bool) {
			in.Disown(mine)
			if c.Autoscaler != nil {
				in.Disown(theirs)
				in.Adopt(theirs, c.Autoscaler.GetId(), scalerBody(theirs, c.Group.Link, policy))
			}
		},
	}
}

// fieldDifference is one whose field is a path of the plan.
func (c comparison) fieldDifference(change plan.Change) steps.Difference {
	set := func(p *plan.Plan) { _ = p.Set(change.Field, change.New) } // it came from a plan
	return steps.Difference{
		Change: change,
		Keep: func(p *plan.Plan) {
			if change.Field == healingField {
				p.HealthCheck = nil
			}
			set(p)
		},
		Record: func(in *steps.Input, _ bool) { c.editLedger(in, set) },
	}
}

// withSize has a difference that takes the size out of an autoscaler's hands keep the size too, so that the group stays
// as large as it is.
func (c comparison) withSize(difference steps.Difference, theirs *plan.Plan) steps.Difference {
	if scaled(c.Autoscaler.GetAutoscalingPolicy()) {
		return difference
	}
	size, both := c.fieldDifference(plan.Change{Field: sizeField, New: theirs.Get(sizeField)}), difference
	both.Keep = func(p *plan.Plan) {
		difference.Keep(p)
		size.Keep(p)
	}
	both.Record = func(in *steps.Input, kept bool) {
		difference.Record(in, kept)
		if kept {
			size.Record(in, kept)
		}
	}
	return both
}

// editLedger changes the ledger's group, autoscaler and health check as if they were the sections of one plan.
func (c comparison) editLedger(in *steps.Input, edit func(mine *plan.Plan)) {
	group, scaler, check := in.Ledger.Find(c.Group.Link), in.Ledger.Find(c.Group.AutoscalerLink()), in.Ledger.Find(c.Group.HealthCheckLink())
	mine, autoscaler := &plan.Plan{Kind: plan.KindGroup, Group: steps.Applied(group, &computepb.InstanceGroupManager{})}, &computepb.Autoscaler{}
	if scaler != nil {
		mine.Autoscaling = steps.Applied(scaler, autoscaler).GetAutoscalingPolicy()
	}
	if check != nil {
		mine.HealthCheck = steps.Applied(check, &computepb.HealthCheck{})
	}
	was := proto.CloneOf(mine.Group)
	edit(mine)
	in.Amend(group.Link, steps.Records(was, mine.Group))
	autoscaler.AutoscalingPolicy = mine.Autoscaling
	if scaler != nil {
		scaler.Applied = plan.Canonical(autoscaler)
	}
	if check != nil {
		check.Applied = plan.Canonical(mine.HealthCheck)
	}
}
