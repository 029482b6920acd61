package check

import (
	"strconv"

	"drover/internal/plan"
)

func autoscalingRules() []Rule {
	return []Rule{
		refuse("autoscaler-limits", (*checker).scalerLimits, refAutoscalers, "An autoscaler has a maximum, no lower than its minimum, and periods in range."),
		refuse("autoscaler-signal", (*checker).scalerSignals, refAutoscalers, "A CPU target is a fraction up to 1. Any other signal has one positive target."),
		refuse("autoscaler-schedule", (*checker).scalerSchedules, refAutoscalers, "A scaling schedule is complete, and lasts from five minutes to 14 days."),
		refuse("autoscaler-repairs", (*checker).scalerRepairs, docAutoscaler, "An autoscaled group repairs its VMs."),
	}
}

func (c *checker) scalerLimits() {
	const minField, maxField = "autoscaling.minNumReplicas", "autoscaling.maxNumReplicas"
	policy := c.Autoscaling
	least, most := policy.GetMinNumReplicas(), policy.GetMaxNumReplicas()
	switch {
	case policy.MaxNumReplicas == nil:
		c.at(maxField, "An autoscaler needs a maximum.").useNumber(int64(max(least, c.Group.GetTargetSize(), 1)))
	case least < 0 || most < 0:
		atLeast(c, minField, &least, 0, "The minimum")
		atLeast(c, maxField, &most, max(least, 0), "The maximum")
	case least > most:
		c.minAboveMax(minField, maxField, least, most)
	}
	atLeast(c, "autoscaling.coolDownPeriodSec", policy.CoolDownPeriodSec, 0, "The initialisation period, in seconds,")
	if control := policy.GetScaleInControl(); control != nil {
		const path = "autoscaling.scaleInControl"
		bound(c, path+".timeWindowSec", control.TimeWindowSec, 60, 3600, "The window, in seconds,")
		if amount := control.GetMaxScaledInReplicas(); amount != nil {
			atLeast(c, path+".maxScaledInReplicas.fixed", amount.Fixed, 0, "The number")
			bound(c, path+".maxScaledInReplicas.percent", amount.Percent, 0, 100, "A percentage")
			if amount.Fixed != nil && amount.Percent != nil {
				c.at(path+".maxScaledInReplicas.percent", "Give a fixed number or a percentage, not both.").remove()
			}
		}
	}
}

func (c *checker) minAboveMax(minField, maxField string, least, most int32) {
	raised := strconv.Itoa(int(least))
	c.at(minField, "The minimum of %d is above the maximum of %d.", least, most).fix("Raise the maximum to "+raised, set(maxField, raised))
}

// fraction reports a share that is not above 0 and at most 1. One that looks like a percentage is offered as a fraction.
func (c *checker) fraction(field string, value float64, what string) {
	if value > 0 && value <= 1 {
		return
	}
	r := c.at(field, "%s is a fraction above 0 and up to 1, such as 0.6 for 60%%.", what)
	if value > 1 && value <= 100 {
		r.use(strconv.FormatFloat(value/100, 'f', -1, 32))
	}
}

func (c *checker) scalerSignals() {
	if cpu := c.Autoscaling.GetCpuUtilization(); cpu != nil && cpu.UtilizationTarget != nil {
		c.fraction("autoscaling.cpuUtilization.utilizationTarget", cpu.GetUtilizationTarget(), "The CPU target")
	}
	if load := c.Autoscaling.GetLoadBalancingUtilization(); load != nil && load.UtilizationTarget != nil {
		const field = "autoscaling.loadBalancingUtilization.utilizationTarget"
		if target := load.GetUtilizationTarget(); target <= 0 || target > 1 {
			c.atIf(target <= 0, field, "The target is a positive fraction of the backends' capacity, such as 0.8.").remove()
		}
	}
	for path, metric := range entries("autoscaling.customMetricUtilizations", c.Autoscaling.GetCustomMetricUtilizations()) {
		switch {
		case metric.GetMetric() == "":
			c.at(path+".metric", "Name the Cloud Monitoring metric.")
		case metric.UtilizationTarget != nil && metric.SingleInstanceAssignment != nil:
			c.at(path+".singleInstanceAssignment", "A metric has a target or an amount of work for each VM, not both.").remove()
		case metric.GetUtilizationTarget() <= 0 && metric.GetSingleInstanceAssignment() <= 0:
			c.at(path+".utilizationTarget", "A metric needs a positive target, or an amount of work for each VM.")
		}
	}
}

func (c *checker) scalerSchedules() {
	const list = "autoscaling.scalingSchedules"
	schedules := c.Autoscaling.GetScalingSchedules()
	if len(schedules) > 128 {
		c.at(list, "An autoscaler has at most 128 schedules.")
	}
	for _, name := range sortedKeys(schedules) {
		path, schedule := plan.Member(list, name), schedules[name]
		if len(name) > 63 || !dnsLabel.MatchString(name) {
			c.at(path, "A schedule's name has at most 63 lower-case letters, digits and hyphens, and starts with a letter.")
		}
		bound(c, path+".durationSec", new(schedule.GetDurationSec()), 300, 14*day, "The duration, in seconds,")
		atLeast(c, path+".minRequiredReplicas", schedule.MinRequiredReplicas, 0, "The number of VMs")
		if schedule.MinRequiredReplicas == nil {
			c.at(path+".minRequiredReplicas", "Say how many VMs the schedule needs.")
		}
		c.cron(path+".schedule", schedule.GetSchedule(), true)
		if schedule.GetTimeZone() != "" {
			c.timeZone(path+".timeZone", schedule.GetTimeZone())
		}
	}
}

func (c *checker) scalerRepairs() {
	if c.Group.GetInstanceLifecyclePolicy().GetDefaultActionOnFailure() == "DO_NOTHING" {
		c.at("group.instanceLifecyclePolicy.defaultActionOnFailure", "A group with an autoscaler must repair its VMs.").use("REPAIR")
	}
}
