package steps

import (
	"errors"
	"fmt"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	sizePath   = "group.targetSize"
	zonesPath  = "group.distributionPolicy.zones"
	updatePath = "group.updatePolicy"
)

func (e *Env) scale() []form.Item {
	return form.Of(e.size(), e.queueing(), e.members(), e.spread(), e.spotAdvice(), e.health(), e.rollout(), e.metricGates(), updatePolicy())
}

const autoscaled = "autoscaled"

func sizeMode(path, aboutFixed, aboutAutoscaled string) *form.Field {
	return &form.Field{Path: path, Label: "Size", Control: form.Cards, Tried: true, Choices: []form.Choice{
		{Label: "Fixed", About: aboutFixed},
		{Value: autoscaled, Label: "Autoscaled", About: aboutAutoscaled},
	}}
}

func (e *Env) size() form.Item {
	mode := sizeMode("autoscaling", "The group keeps the number of VMs that you give.", "Google adds and removes VMs to follow the load.")
	mode.As = form.Codec{
		Read: func(p *plan.Plan, _ string) string {
			if p.Autoscaling == nil {
				return ""
			}
			return autoscaled
		},
		Write: orUnset(func(p *plan.Plan, path, _ string) error {
			// The fixed size goes, or the group would start with that many VMs whatever its bounds become.
			least := max(1, int(p.Group.GetTargetSize()))
			return errors.Join(unset(p, sizePath), setDefault(p, path, fmt.Sprintf(
				`{"minNumReplicas": %d, "maxNumReplicas": %d, "cpuUtilization": {"utilizationTarget": 0.6}}`, least, 2*least)))
		}),
	}
	count := number(sizePath, "Number of VMs", "", "")
	if e.Plan.Autoscaling == nil {
		return together(mode, count)
	}
	count.Label = "VMs to start with"
	return together(
		mode,
		row(number("autoscaling.minNumReplicas", "Fewest VMs", "", ""), number("autoscaling.maxNumReplicas", "Most VMs", "", "")),
		code("autoscaling.cpuUtilization.utilizationTarget", "CPU target", "From 0 to 1. At 0.6, VMs are added once they average 60% busy."),
		fold("autoscaling", "More autoscaling settings",
			count,
			number("autoscaling.coolDownPeriodSec", "Start-up time", "seconds", "A new VM's load is ignored for this long."),
			code("autoscaling.loadBalancingUtilization.utilizationTarget", "Load balancer target", "The share of the backend's capacity, from 0 to 1."),
			oneOf("autoscaling.mode", "Autoscaler mode", "", option("ON", "Add and remove VMs"), option("ONLY_SCALE_OUT", "Only add VMs"), option("OFF", "Off")),
		),
	)
}

func (e *Env) spread() form.Item {
	later := "To change them later, Drover replaces the group with a new one."
	if e.Plan.Stateful() {
		later = "A stateful group cannot change them once it exists."
	}
	if !e.Plan.Regional() && !e.states("group.distributionPolicy") && !e.states(flexibilityPath) {
		return form.Note("To spread over zones, or to fall back on other machine types when one is sold out, give the group a region as its location.")
	}
	return section("Spread", "",
		&form.Field{Path: zonesPath, Label: "Zones", Control: form.Checkboxes, Lookup: e.regionZones, Tried: true, As: zoneList,
			Hint: "With none ticked, Google picks three. " + later},
		oneOf(shapePath, "Shape", "With Balanced or Any, a VM that meets a sold-out zone is made in another.",
			option("EVEN", "Even: the same number in each zone"),
			option("BALANCED", "Balanced: as even as capacity allows"),
			option("ANY", "Any: wherever there is capacity"),
			option("ANY_SINGLE_ZONE", "Any single zone: all together")),
		e.fallback(),
	)
}

var zoneList = form.Codec{
	Read: func(p *plan.Plan, _ string) string {
		var zones []string
		for _, zone := range p.Group.GetDistributionPolicy().GetZones() {
			zones = append(zones, form.Words(plan.ShortName(zone.GetZone()))...)
		}
		return strings.Join(collect.SortedSet(zones), ",")
	},
	Write: func(p *plan.Plan, path, text string) error {
		err := unset(p, path)
		for i, zone := range form.Words(text) {
			err = errors.Join(err, p.Set(plan.Item(path, i)+".zone", zone))
		}
		return err
	},
}

func (e *Env) rollout() form.Item {
	hook := func(path, label, hint string) form.Item {
		field := &form.Field{Path: path, Label: label, Hint: hint, Control: form.Select, Choices: options([]form.Choice{{Label: "None"}}, e.Hooks)}
		if len(e.Hooks) == 0 {
			field.Hint += " This server's owner has defined no hooks."
		}
		return field
	}
	return section("Rollouts", "A later change to these VMs reaches them in steps, and each step must prove healthy.",
		tried(oneOf("rollout.mode", "Rollout mode", "",
			option(string(plan.ModeGated), "Gated: move the VMs in steps"),
			option(string(plan.ModeReplace), "Replace: a new group beside the old one (blue-green)"),
			option(string(plan.ModeStage), "Stage: set the template and touch no VM"))),
		words("rollout.steps", "Steps", "1, 25%, 100%", "How many VMs have the change after each step."),
		oneOf("rollout.onFailure", "If a step fails", "", option(string(plan.FailureRollback), "Roll back"), option(string(plan.FailurePause), "Pause and ask")),
		e.memberSnapshots(),
		fold("rollout", "Timing and hooks",
			code("rollout.soak", "Soak", "How long a step's VMs must stay healthy, such as 60s."),
			code("rollout.deadline", "Deadline", "How long a step's VMs may take to become healthy, such as 15m."),
			hook("rollout.drainHook", "Drain hook", "Called before a VM is taken down."),
			hook("rollout.checkHook", "Check hook", "Called to judge each step."),
		),
		fold("window", "Only within a window",
			code("rollout.window.from", "Window opens", "A time of day, such as 22:00. Outside the window no step begins."),
			code("rollout.window.to", "Window closes", "An earlier time is on the next day."),
			code("rollout.window.timeZone", "Window's time zone", "Such as Europe/Berlin or UTC."),
			words("rollout.window.days", "Window's days", "Mon, Tue", "The days on which it opens. Without any, daily."),
		),
	)
}

func updatePolicy() form.Item {
	actions := []form.Choice{option("NONE", "Nothing"), option("REFRESH", "Refresh"), option("RESTART", "Restart"), option("REPLACE", "Replace")}
	amount := func(path, label string) *form.Field {
		return &form.Field{Path: path, Label: label, Hint: "A number, or a share such as 20%.", As: form.FixedOrPercent}
	}
	return fold(updatePath, "Google's update policy",
		row(amount(updatePath+".maxSurge", "Most extra VMs"), amount(updatePath+".maxUnavailable", "Most VMs unavailable")),
		oneOf(updatePath+".type", "Update type", "",
			option("OPPORTUNISTIC", "Opportunistic: only when a VM is made anew"), option("PROACTIVE", "Proactive: as soon as the template changes")),
		row(
			oneOf(updatePath+".minimalAction", "Least action on a VM", "", actions...),
			oneOf(updatePath+".mostDisruptiveAllowedAction", "Greatest action on a VM", "", actions...),
		),
		tried(oneOf(updatePath+".replacementMethod", "Replacement method", "",
			option("SUBSTITUTE", "Substitute: a new VM with a new name"), option("RECREATE", "Recreate: keep the name"))),
		tried(oneOf(updatePath+".instanceRedistributionType", "Redistribution", "For a regional group.",
			option("PROACTIVE", "Proactive: move VMs to keep zones even"), option("NONE", "None"))),
	)
}
