package check

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const policiesField = "instance.resourcePolicies"

func policyRules() []Rule {
	return []Rule{
		refuse("policy-kind", (*checker).policyKinds, refPolicies, "A resource policy is of exactly one kind."),
		refuse("policy-use", (*checker).policyUse, docSchedule, "A VM has at most one schedule and one placement, and a disk one snapshot schedule."),
		refuse("snapshot-schedule", (*checker).snapshotSchedules, refPolicies, "A snapshot schedule has one cycle, starts on the hour and keeps snapshots in one place."),
		warn("snapshot-start", (*checker).snapshotStart, refPolicies, "A daily snapshot starts at a multiple of four hours, as Google's reference asks."),
		refuse("instance-schedule", (*checker).instanceSchedules, docSchedule, "A schedule starts or stops a VM at most once an hour, in a known time zone."),
		refuse("placement", (*checker).placement, docPlacement, "A placement is compact, on a series that allows it, or spread over at most eight domains."),
	}
}

func (c *checker) policies() iter.Seq2[string, *computepb.ResourcePolicy] {
	return entries("resourcePolicies", c.ResourcePolicies)
}

// ownPolicies returns the plan's resource policies by name.
func (c *checker) ownPolicies() map[string]*computepb.ResourcePolicy {
	own := make(map[string]*computepb.ResourcePolicy, len(c.ResourcePolicies))
	for _, policy := range c.ResourcePolicies {
		own[policy.GetName()] = policy
	}
	return own
}

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func (c *checker) policyKinds() {
	for path, p := range c.policies() {
		if countTrue(p.SnapshotSchedulePolicy != nil, p.InstanceSchedulePolicy != nil, p.GroupPlacementPolicy != nil,
			p.WorkloadPolicy != nil, p.DiskConsistencyGroupPolicy != nil) != 1 {
			c.at(path, "A policy is exactly one of a snapshot schedule, an instance schedule, a placement, a workload policy and a consistency group.")
		}
	}
}

func (c *checker) policyUse() {
	own, kinds := c.ownPolicies(), seen[string]{}
	for i, link := range c.Instance.GetResourcePolicies() {
		field, policy := plan.Item(policiesField, i), own[plan.ShortName(link)]
		switch {
		case policy.GetSnapshotSchedulePolicy() != nil:
			c.at(field, "A snapshot schedule goes on a disk, not on the VM.").remove()
		case policy.GetGroupPlacementPolicy() != nil && kinds.again("placement"):
			c.at(field, "A VM has one placement policy.").remove()
		case policy.GetInstanceSchedulePolicy() == nil:
		case kinds.again("schedule"):
			c.at(field, "A VM follows one instance schedule.").remove()
		case isGroup(c):
			c.doubt(field, "A group restarts the VMs that a schedule stops. Use a scaling schedule instead.").remove()
		case c.localSSDs()+c.machine.SSDs > 0 && policy.GetInstanceSchedulePolicy().VmStopSchedule != nil:
			c.doubt(field, "A schedule cannot stop a VM that has local SSDs.")
		}
	}
	for _, d := range c.made {
		schedules := 0
		for i, link := range d.GetResourcePolicies() {
			field, policy := plan.Item(d.path+".resourcePolicies", i), own[plan.ShortName(link)]
			switch {
			case policy.GetInstanceSchedulePolicy() != nil || policy.GetGroupPlacementPolicy() != nil:
				c.at(field, "This policy goes on the VM, not on a disk.").remove()
			case policy.GetSnapshotSchedulePolicy() != nil:
				schedules++
				if schedules > 1 {
					c.at(field, "A new disk takes one snapshot schedule.").remove()
				}
			}
		}
	}
}

// wholeHour matches 08:00, and 13:00-5 with its offset.
var wholeHour = regexp.MustCompile(`^([01]\d|2[0-3]):00([-+]\d{1,2})?$`)

func (c *checker) startTime(field, text string) {
	if wholeHour.MatchString(text) {
		return
	}
	r := c.at(field, "A snapshot window starts on the hour, in UTC, written as 04:00.")
	if at, err := time.Parse("15:04", text); err == nil {
		r.use(at.Format("15") + ":00")
	}
}

func (c *checker) snapshotSchedules() {
	for path, policy := range c.policies() {
		snapshots := policy.GetSnapshotSchedulePolicy()
		if snapshots == nil {
			continue
		}
		path += ".snapshotSchedulePolicy"
		c.snapshotCycle(path+".schedule", snapshots.GetSchedule())
		if retention := snapshots.GetRetentionPolicy(); retention != nil {
			atLeast(c, path+".retentionPolicy.maxRetentionDays", retention.MaxRetentionDays, 1, "The days that a snapshot is kept")
		}
		if len(snapshots.GetSnapshotProperties().GetStorageLocations()) > 1 {
			c.at(path+".snapshotProperties.storageLocations", "Snapshots are kept in one region or multi-region.")
		}
		if chain := snapshots.GetSnapshotProperties().GetChainName(); chain != "" {
			c.dnsName(path+".snapshotProperties.chainName", chain, 63, "A chain's name")
		}
	}
}

func (c *checker) snapshotCycle(path string, schedule *computepb.ResourcePolicySnapshotSchedulePolicySchedule) {
	hourly, daily, weekly := schedule.GetHourlySchedule(), schedule.GetDailySchedule(), schedule.GetWeeklySchedule()
	switch {
	case countTrue(hourly != nil, daily != nil, weekly != nil) != 1:
		c.at(path, "A snapshot schedule is exactly one of hourly, daily and weekly.")
	case hourly != nil:
		bound(c, path+".hourlySchedule.hoursInCycle", new(hourly.GetHoursInCycle()), 1, 23, "The hours between snapshots")
		c.startTime(path+".hourlySchedule.startTime", hourly.GetStartTime())
	case daily != nil:
		if daily.GetDaysInCycle() != 1 {
			c.at(path+".dailySchedule.daysInCycle", "A daily schedule runs every single day. For fewer snapshots, use a weekly one.").use("1")
		}
		c.startTime(path+".dailySchedule.startTime", daily.GetStartTime())
	case len(weekly.GetDayOfWeeks()) == 0:
		c.at(path+".weeklySchedule.dayOfWeeks", "A weekly schedule needs at least one day.")
	default:
		days := seen[string]{}
		for item, entry := range entries(path+".weeklySchedule.dayOfWeeks", weekly.GetDayOfWeeks()) {
			if entry.GetDay() == "" || days.again(entry.GetDay()) {
				c.at(item+".day", "Each entry names a different day.")
			}
			c.startTime(item+".startTime", entry.GetStartTime())
		}
	}
}

func (c *checker) snapshotStart() {
	for path, policy := range c.policies() {
		start, err := time.Parse("15:00", policy.GetSnapshotSchedulePolicy().GetSchedule().GetDailySchedule().GetStartTime())
		if late := start.Hour() % 4; err == nil && late != 0 {
			c.at(path+".snapshotSchedulePolicy.schedule.dailySchedule.startTime", "Google's reference lists only 00:00, 04:00, 08:00, 12:00, 16:00 and 20:00.").
				use(start.Add(time.Duration(4-late) * time.Hour).Format("15:00"))
		}
	}
}

func (c *checker) instanceSchedules() {
	for path, policy := range c.policies() {
		schedule := policy.GetInstanceSchedulePolicy()
		if schedule == nil {
			continue
		}
		path += ".instanceSchedulePolicy"
		if schedule.VmStartSchedule == nil && schedule.VmStopSchedule == nil {
			c.at(path, "An instance schedule needs a time to start, a time to stop, or both.")
		}
		c.hourly(path+".vmStartSchedule.schedule", schedule.VmStartSchedule)
		c.hourly(path+".vmStopSchedule.schedule", schedule.VmStopSchedule)
		c.timeZone(path+".timeZone", schedule.GetTimeZone())
		from, until := c.instant(path+".startTime", schedule.GetStartTime()), c.instant(path+".expirationTime", schedule.GetExpirationTime())
		if !until.IsZero() && !until.After(from) {
			c.at(path+".expirationTime", "The schedule ends before it starts.").remove()
		}
	}
}

func (c *checker) hourly(field string, schedule *computepb.ResourcePolicyInstanceSchedulePolicySchedule) {
	if schedule == nil || !c.cron(field, schedule.GetSchedule(), false) {
		return
	}
	parts := strings.Fields(schedule.GetSchedule())
	if _, err := strconv.Atoi(parts[0]); err != nil {
		c.at(field, "A schedule starts or stops a VM at most once an hour, so its minute is one number.").use("0 " + strings.Join(parts[1:], " "))
	}
}

// instant reads an optional time, and reports one that it cannot.
func (c *checker) instant(field, text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		c.at(field, "Write the time as 2026-01-31T09:00:00Z.")
	}
	return at
}

func (c *checker) placement() {
	for path, policy := range c.policies() {
		placement := policy.GetGroupPlacementPolicy()
		field := path + ".groupPlacementPolicy.availabilityDomainCount"
		if placement.GetCollocation() == "COLLOCATED" && placement.GetAvailabilityDomainCount() > 1 {
			c.at(field, "A placement is compact or spread, not both.").remove()
		} else if placement != nil {
			bound(c, field, placement.AvailabilityDomainCount, 1, 8, "The number of availability domains")
		}
	}
	own, domains, allOwn := c.ownPolicies(), int32(0), true
	for i, link := range c.Instance.GetResourcePolicies() {
		policy := own[plan.ShortName(link)]
		allOwn = allOwn && policy != nil
		if policy.GetGroupPlacementPolicy() != nil {
			c.placed(plan.Item(policiesField, i), policy.GetGroupPlacementPolicy())
			domains = max(domains, policy.GetGroupPlacementPolicy().GetAvailabilityDomainCount())
		}
	}
	if domain := c.Instance.GetScheduling().GetAvailabilityDomain(); domain < 0 || domain > 8 || allOwn && domain > domains {
		c.at(schedulingField+".availabilityDomain", "The VM has no spread placement policy with a domain %d.", domain).remove()
	}
}

func (c *checker) placed(field string, placement *computepb.ResourcePolicyGroupPlacementPolicy) {
	_, size := c.Size()
	compact, most := placement.GetCollocation() == "COLLOCATED", 256
	if compact {
		most = 1500
		c.compactMachine()
	}
	scheduling := c.Instance.GetScheduling()
	switch {
	case len(scheduling.GetNodeAffinities()) > 0:
		c.at(field, "A sole-tenant VM takes no placement policy.").remove()
	case scheduling.GetProvisioningModel() == flexStart && (!compact || isGroup(c)):
		c.at(field, "This placement does not apply to Flex-start VMs.").remove()
	case size > most:
		c.at(field, "This placement holds at most %d VMs.", most)
	case placement.GetVmCount() > 0 && size > int(placement.GetVmCount()):
		c.at(field, "The placement is for exactly %d VMs, and the plan runs up to %d.", placement.GetVmCount(), size)
	}
}

func (c *checker) compactMachine() {
	if m := c.machine; m.Known && m.Compact != catalog.Yes {
		c.atIf(m.Compact == catalog.No, machineField, "Google does not list %s for compact placement.", m.Title()).
			otherMachine(func(other *catalog.Machine) bool { return other.Compact == catalog.Yes })
	}
}
