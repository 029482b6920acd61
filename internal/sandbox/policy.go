package sandbox

import (
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

var wholeHour = regexp.MustCompile(`^([01]\d|2[0-3]):00$`)

func (c *Cloud) insertResourcePolicy(r *call) (change, error) {
	p := &pb.ResourcePolicy{}
	if err := c.decodeNew(r, p); err != nil {
		return nil, err
	}
	if err := settleResourcePolicy(p); err != nil {
		return nil, err
	}
	return certain(func() {
		p.Kind, p.Id, p.SelfLink, p.CreationTimestamp = new("compute#resourcePolicy"), new(r.NewID), link(r.path()), stamp(c.Now)
		p.Region, p.Status = link(r.Scope), new("READY")
		c.Policies[r.path()] = p
	}), nil
}

func (c *Cloud) patchResourcePolicy(r *call, old *pb.ResourcePolicy) (change, error) {
	p := &pb.ResourcePolicy{}
	if err := decodeChange(r, old, p); err != nil {
		return nil, err
	}
	return certain(func() { c.Policies[r.path()] = p }), settleResourcePolicy(p)
}

func settleResourcePolicy(p *pb.ResourcePolicy) error {
	if count(p.SnapshotSchedulePolicy != nil, p.InstanceSchedulePolicy != nil, p.GroupPlacementPolicy != nil,
		p.DiskConsistencyGroupPolicy != nil, p.WorkloadPolicy != nil) != 1 {
		return invalid("resource", p.GetName(), "Exactly one kind of policy must be specified.")
	}
	if s := p.InstanceSchedulePolicy; s != nil {
		start, stop := s.GetVmStartSchedule().GetSchedule(), s.GetVmStopSchedule().GetSchedule()
		isCron := func(text string) bool { return text == "" || len(strings.Fields(text)) == 5 }
		if start+stop == "" || !isCron(start) || !isCron(stop) {
			return invalid("resource.instanceSchedulePolicy", start+" "+stop, "A start or stop schedule in cron format must be specified.")
		}
		fillText(&s.TimeZone, "UTC")
	}
	if p.SnapshotSchedulePolicy != nil {
		return settleSnapshotSchedule(p.SnapshotSchedulePolicy)
	}
	return nil
}

func settleSnapshotSchedule(p *pb.ResourcePolicySnapshotSchedulePolicy) error {
	const field = "resource.snapshotSchedulePolicy.schedule"
	s := p.GetSchedule()
	if count(s.GetHourlySchedule() != nil, s.GetDailySchedule() != nil, s.GetWeeklySchedule() != nil) != 1 {
		return invalid(field, "", "Exactly one of the hourly, daily and weekly schedules must be specified.")
	}
	var starts []string
	if hourly := s.HourlySchedule; hourly != nil {
		starts, hourly.Duration = append(starts, hourly.GetStartTime()), new("PT3600S")
	}
	if daily := s.DailySchedule; daily != nil {
		starts, daily.Duration = append(starts, daily.GetStartTime()), new("PT14400S")
	}
	for _, day := range s.GetWeeklySchedule().GetDayOfWeeks() {
		starts, day.Duration = append(starts, day.GetStartTime()), new("PT14400S")
	}
	for _, start := range starts {
		if !wholeHour.MatchString(start) {
			return invalid(field+".startTime", start, "Must be a whole hour in the form HH:00.")
		}
	}
	if p.RetentionPolicy != nil {
		fillText(&p.RetentionPolicy.OnSourceDiskDelete, "KEEP_AUTO_SNAPSHOTS")
	}
	return nil
}

func (c *Cloud) deleteResourcePolicy(r *call, p *pb.ResourcePolicy) (change, error) {
	user := firstKey(c.Disks, func(d *disk) bool { return slices.Contains(d.Stated.GetResourcePolicies(), p.GetSelfLink()) })
	if user == "" {
		user = firstKey(c.VMs, func(v *vm) bool {
			return slices.Contains(policyLinks(v.zone(), c.properties(v).ResourcePolicies), p.GetSelfLink())
		})
	}
	if user != "" {
		return nil, inUse("resource_policy", r.path(), user)
	}
	return certain(func() { delete(c.Policies, r.path()) }), nil
}

// policyLinks turns the names or links of resource policies into full links.
func policyLinks(place string, policies []string) (links []string) {
	for _, policy := range policies {
		links = append(links, *link(placed(policy, "regions/"+regionOf(place), "resourcePolicies")))
	}
	return links
}

// findPolicies resolves links to policies of a place's region.
func (c *Cloud) findPolicies(place string, links []string) (policies []*pb.ResourcePolicy, err error) {
	for _, policy := range links {
		target, err := c.referWithin("regions/"+regionOf(place), "resource.resourcePolicies", policy, "resourcePolicies")
		if err != nil {
			return nil, err
		}
		policies = append(policies, c.Policies[target])
	}
	return policies, nil
}

func (c *Cloud) checkDiskPolicies(place string, links []string) error {
	policies, err := c.findPolicies(place, links)
	if err != nil {
		return err
	}
	schedules := 0
	for _, p := range policies {
		if schedules += count(p.SnapshotSchedulePolicy != nil); schedules > 1 || p.InstanceSchedulePolicy != nil {
			return invalid("resource.resourcePolicies", p.GetName(), "A disk takes one snapshot schedule, and no instance schedule.")
		}
	}
	return nil
}
