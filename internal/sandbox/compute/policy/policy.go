// Package policy simulates resource policies. Their schedules never fire.
package policy

import (
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Controller holds the resource policies.
type Controller struct {
	*compute.API
	byPath map[string]*pb.ResourcePolicy
}

// New adds the routes and the state of the package to api.
func New(api *compute.API) *Controller {
	c := &Controller{API: api}
	c.byPath = compute.ServeKept(c.API, "Policies", "resourcePolicies", "resourcePolicy", link.InRegion, compute.AsIs[*pb.ResourcePolicy])
	c.Mutate("POST resourcePolicies", compute.Inserting(c.API, c.insert))
	c.Mutate("PATCH resourcePolicies/*", compute.Existing(c.API, c.byPath, c.patch))
	c.Mutate("DELETE resourcePolicies/*", compute.Deleting(c.API, c.byPath))
	return c
}

var wholeHour = regexp.MustCompile(`^([01]\d|2[0-3]):00$`)

func (c *Controller) insert(r *rest.Call, p *pb.ResourcePolicy) (compute.Change, error) {
	if err := normalize(p); err != nil {
		return nil, err
	}
	return compute.Infallible(func() {
		p.Kind, p.Id, p.SelfLink, p.CreationTimestamp = new("compute#resourcePolicy"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		p.Region, p.Status = link.To(r.Scope), new("READY")
		c.byPath[r.Path()] = p
	}), nil
}

func (c *Controller) patch(r *rest.Call, old *pb.ResourcePolicy) (compute.Change, error) {
	p := &pb.ResourcePolicy{}
	if err := rest.DecodeChange(r, old, p); err != nil {
		return nil, err
	}
	return compute.Infallible(func() { c.byPath[r.Path()] = p }), normalize(p)
}

func normalize(p *pb.ResourcePolicy) error {
	if values.Count(p.SnapshotSchedulePolicy != nil, p.InstanceSchedulePolicy != nil, p.GroupPlacementPolicy != nil,
		p.DiskConsistencyGroupPolicy != nil, p.WorkloadPolicy != nil) != 1 {
		return apierror.Invalid("resource", p.GetName(), "Exactly one kind of policy must be specified.")
	}
	if s := p.InstanceSchedulePolicy; s != nil {
		start, stop := s.GetVmStartSchedule().GetSchedule(), s.GetVmStopSchedule().GetSchedule()
		isCron := func(text string) bool { return text == "" || len(strings.Fields(text)) == 5 }
		if start+stop == "" || !isCron(start) || !isCron(stop) {
			return apierror.Invalid("resource.instanceSchedulePolicy", start+" "+stop, "A start or stop schedule in cron format must be specified.")
		}
		values.FillText(&s.TimeZone, "UTC")
	}
	if p.SnapshotSchedulePolicy != nil {
		return normalizeSnapshotSchedule(p.SnapshotSchedulePolicy)
	}
	return nil
}

func normalizeSnapshotSchedule(p *pb.ResourcePolicySnapshotSchedulePolicy) error {
	const field = "resource.snapshotSchedulePolicy.schedule"
	s := p.GetSchedule()
	if values.Count(s.GetHourlySchedule() != nil, s.GetDailySchedule() != nil, s.GetWeeklySchedule() != nil) != 1 {
		return apierror.Invalid(field, "", "Exactly one of the hourly, daily and weekly schedules must be specified.")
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
			return apierror.Invalid(field+".startTime", start, "Must be a whole hour in the form HH:00.")
		}
	}
	if p.RetentionPolicy != nil {
		values.FillText(&p.RetentionPolicy.OnSourceDiskDelete, "KEEP_AUTO_SNAPSHOTS")
	}
	return nil
}

// Links turns the names or links of resource policies into full links.
func Links(place string, policies []string) []string {
	return values.Map(policies, func(policy string) string {
		return *link.To(link.Within(policy, link.RegionScope(place), "resourcePolicies"))
	})
}

// countSchedules resolves links to the policies of a disk or else a VM, which takes one schedule of its own kind and none of the other.
func (c *Controller) countSchedules(place string, links []string, onDisk bool) (n int, err error) {
	var misfit error
	for _, named := range links {
		target, err := c.ResolveWithin(link.RegionScope(place), "resource.resourcePolicies", named, "resourcePolicies")
		if err != nil {
			return 0, err
		}
		p := c.byPath[target]
		own, other, rule := p.InstanceSchedulePolicy != nil, p.SnapshotSchedulePolicy != nil, "An instance takes one instance schedule, and no snapshot schedule."
		if onDisk {
			own, other, rule = other, own, "A disk takes one snapshot schedule, and no instance schedule."
		}
		n += values.Count(own)
		if misfit == nil && (n > 1 || other) {
			misfit = apierror.Invalid("resource.resourcePolicies", p.GetName(), "%s", rule)
		}
	}
	return n, misfit
}

// CheckForDisk refuses policies that a disk in a place cannot take.
func (c *Controller) CheckForDisk(place string, links []string) error {
	_, err := c.countSchedules(place, links, true)
	return err
}

// CheckForInstance refuses policies that a VM in a place cannot take.
func (c *Controller) CheckForInstance(place string, links []string) error {
	schedules, err := c.countSchedules(place, links, false)
	if err == nil && schedules > 0 && slices.ContainsFunc(SchedulePermissions, func(p string) bool { return c.Faults.Has(fault.MissingAgentPermission(p)) }) {
		return apierror.ConditionNotMet("Compute Engine System service account service-%s@compute-system.iam.gserviceaccount.com needs to have "+
			"[compute.instances.start,compute.instances.stop] permissions applied in order to perform this operation.", link.ProjectNumber)
	}
	return err
}

// Edit serves addResourcePolicies and removeResourcePolicies, of VMs and of disks.
func Edit(r *rest.Call, attached *[]string) error {
	body, adding := &pb.DisksAddResourcePoliciesRequest{}, r.Verb == "addResourcePolicies"
	if err := rest.Decode(r.Body, body); err != nil {
		return err
	}
	for _, policy := range body.ResourcePolicies {
		full := *link.To(link.Path(policy))
		i := slices.Index(*attached, full)
		switch {
		case adding && i < 0:
			*attached = append(*attached, full)
		case adding:
			return apierror.Invalid("resource.resourcePolicies", policy, "The resource policy is already attached.")
		case i < 0:
			return apierror.Invalid("resource.resourcePolicies", policy, "The resource policy is not attached.")
		default:
			*attached = slices.Delete(*attached, i, i+1)
		}
	}
	return nil
}

// SchedulePermissions are what the service agent needs for an instance schedule.
var SchedulePermissions = []string{"compute.instances.start", "compute.instances.stop"}
