package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// change is the steps that bring an existing group in line with its plan. They run one after another, since Google
// refuses to change a group that is being changed.
type change struct {
	*builder
	link plan.Link
	want *computepb.InstanceGroupManager
	// was is the ledger's body, and live and scaler are the cloud's, as they will be after the steps so far.
	was, live *computepb.InstanceGroupManager
	scaler    *computepb.Autoscaler
	last      int
}

func (c *change) then(step job.Step, after ...int) { c.last = c.add(step, append(after, c.last)...) }

// Rolls reports whether applying the plan to its existing group takes a rollout.
func (in Input) Rolls() bool {
	line := in.Ledger.Find(in.Plan.Key().Group())
	if line == nil || in.Group == nil {
		return false
	}
	versions := rollout.Versions(applied(line, &computepb.InstanceGroupManager{}))
	if len(versions) != 1 || versions[0].Template != in.Template() {
		return true
	}
	return in.Hold != nil && (in.Plan.Rollout.Mode != plan.ModeStage || rollout.AllOn(in.Group, versions[0]))
}

// changeGroup shrinks the group before a rollout and grows it after, so that no VM is made only to be replaced.
func (b *builder) changeGroup(link plan.Link, template, check int) {
	c := &change{builder: b, link: link, want: b.groupBody(), was: applied(b.Ledger.Find(link), &computepb.InstanceGroupManager{}),
		live: proto.CloneOf(b.Group.Manager), scaler: b.Autoscaler, last: check}
	b.Title = "Change " + Name(link)
	rolls, size := b.Rolls(), c.newSize()
	c.refuseImpossible(rolls)
	c.changeAutoscaler()
	if size != nil && *size < c.live.GetTargetSize() {
		c.resize(*size)
		size = nil
	}
	c.patch(c.inPlace(rolls))
	c.setNamedPorts()
	c.dropHealthChecks()
	if rolls {
		b.prune()
		c.roll(template)
		c.patch(c.inPlace(false))
	}
	if size != nil {
		c.resize(*size)
	}
	if scaler := b.autoscaler(); b.Plan.Autoscaling != nil && b.missing(scaler) {
		c.last = b.create(scaler, b.Body(scaler), autoscalerReason, c.last)
	}
	rolledLast := c.last != 0 && b.Steps[c.last-1].Rollout != nil
	if _, _, ready := Readiness(b.Group, 0); !rolledLast && (c.last != 0 || !ready) {
		b.await(link, c.last)
	}
}

// newSize returns the size to give the group, or nil if the plan did not change it or leaves it to an autoscaler.
func (c *change) newSize() *int32 {
	wasScaled := scaled(c.scaler.GetAutoscalingPolicy())
	switch size := c.want.TargetSize; {
	case size == nil, scaled(c.Plan.Autoscaling):
		return nil
	case wasScaled && c.owns(c.autoscaler()) && *size != c.live.GetTargetSize():
		return size
	case c.was.TargetSize != nil && *size == c.was.GetTargetSize():
		return nil
	case wasScaled && !c.owns(c.autoscaler()):
		c.refuse("apply.foreign-autoscaler", "group.targetSize",
			"Autoscaler %s sets this group's size, and this plan did not make it. Change or delete that autoscaler instead.", c.scaler.GetName())
		return nil
	default:
		return size
	}
}

func (c *change) changeAutoscaler() {
	link := c.autoscaler()
	switch {
	case c.Plan.Autoscaling != nil && c.scaler != nil && plan.LinkOf(c.scaler.GetSelfLink()) != link:
		c.refuse("apply.foreign-autoscaler", "autoscaling",
			"The group has autoscaler %s, which this plan did not make, and can have only one.", c.scaler.GetName())
	case c.Plan.Autoscaling == nil && !link.IsZero():
		c.then(deletion(link, "The plan no longer has an autoscaler."))
		if c.owns(link) {
			c.scaler = nil
		}
	case c.owns(link) && c.scaler != nil:
		was := applied(c.Ledger.Find(link), &computepb.Autoscaler{})
		step, differs := patchStep(link, was, c.Body(link))
		if !differs {
			return
		}
		c.then(step)
		c.scaler = patched(c.scaler, step.Call.Body)
		if mode := c.Plan.Autoscaling.GetMode(); c.Hold != nil && mode != was.GetAutoscalingPolicy().GetMode() {
			c.Hold = new(*c.Hold)
			c.Hold.AutoscalerMode = cmp.Or(mode, "ON")
		}
	}
}

func (c *change) resize(size int32) {
	next := proto.CloneOf(c.was)
	next.TargetSize = &size
	c.then(job.Step{
		Title:  fmt.Sprintf("Resize %s to %d", Name(c.link), size),
		Reason: fmt.Sprintf("It has %s now.", plan.Count(int(c.live.GetTargetSize()), "VM")),
		Loses:  c.LostByShrinking(int(c.live.GetTargetSize() - size)),
		Call:   &job.Call{Verb: job.Resize, Target: c.link, Size: size, Records: records(c.was, next)},
	})
	c.was, c.live.TargetSize = next, &size
}

// inPlace returns the group's next body, changed in all that a patch may change now.
func (c *change) inPlace(beforeRollout bool) *computepb.InstanceGroupManager {
	next := proto.CloneOf(c.want)
	next.Versions, next.InstanceTemplate, next.TargetSize, next.NamedPorts = c.was.Versions, c.was.InstanceTemplate, c.was.TargetSize, c.was.NamedPorts
	if zones := c.was.GetDistributionPolicy().GetZones(); zones != nil || next.DistributionPolicy != nil {
		next.DistributionPolicy = cmp.Or(next.DistributionPolicy, &computepb.DistributionPolicy{})
		next.DistributionPolicy.Zones = zones
	}
	// A proactive group would roll by itself while its VMs are on two versions.
	staged := c.Plan.Rollout.Mode == plan.ModeStage && (c.Rolls() || c.Hold != nil)
	if (beforeRollout || staged) && next.GetUpdatePolicy().GetType() != c.was.GetUpdatePolicy().GetType() {
		next.UpdatePolicy = cmp.Or(next.UpdatePolicy, &computepb.InstanceGroupManagerUpdatePolicy{})
		next.UpdatePolicy.Type = optional(c.was.GetUpdatePolicy().GetType())
		if staged && !beforeRollout {
			c.warn("apply.type-withheld", "group.updatePolicy.type", "The update type stays as it is until every VM is on the staged template.")
		}
	}
	// A disk can be made stateful only once the group's template has it.
	if kept := next.GetStatefulPolicy().GetPreservedState(); beforeRollout && kept != nil {
		maps.DeleteFunc(kept.Disks, func(name string, _ *computepb.StatefulPolicyPreservedStateDiskDevice) bool {
			return !slices.Contains(deviceNames(c.current()), name)
		})
	}
	return next
}

func (c *change) patch(next *computepb.InstanceGroupManager) {
	step, differs := patchStep(c.link, c.was, next)
	if !differs {
		return
	}
	if !proto.Equal(c.was.GetAllInstancesConfig(), next.GetAllInstancesConfig()) {
		c.live.Status = cmp.Or(c.live.Status, &computepb.InstanceGroupManagerStatus{})
		c.live.Status.AllInstancesConfig = &computepb.InstanceGroupManagerStatusAllInstancesConfig{Effective: new(false)}
		if c.live.GetUpdatePolicy().GetType() == "PROACTIVE" {
			c.warn("apply.ungated", "group.allInstancesConfig", "The group is PROACTIVE, so Google takes this change to every VM by itself, with no gate.")
		}
	}
	after := patched(c.live, step.Call.Body)
	step.Loses = c.unprotected(c.live.GetStatefulPolicy().GetPreservedState(), after.GetStatefulPolicy().GetPreservedState())
	c.then(step)
	c.was, c.live = next, after
}

func (c *change) setNamedPorts() {
	ports := func(group *computepb.InstanceGroupManager) *plan.Plan {
		return &plan.Plan{Group: &computepb.InstanceGroupManager{NamedPorts: group.NamedPorts}}
	}
	if len(plan.Diff(ports(c.was), ports(c.want))) == 0 {
		return
	}
	next := proto.CloneOf(c.was)
	next.NamedPorts = c.want.NamedPorts
	c.then(job.Step{Title: "Set the named ports of " + Name(c.link), Reason: "The plan changed them.", Call: &job.Call{
		Verb: job.SetNamedPorts, Target: c.link, Records: records(c.was, next),
		Body: plan.Canonical(&computepb.InstanceGroupsSetNamedPortsRequest{NamedPorts: next.NamedPorts}),
	}})
	c.was = next
}

func (c *change) dropHealthChecks() {
	for _, line := range c.Ledger.In(plan.HealthChecks) {
		if !slices.Contains(healthChecksOf(c.want), line.Link) {
			step := deletion(line.Link, "The plan no longer uses it.")
			step.Optional = true // something else may
			c.add(step, c.last)
		}
	}
}

func healthChecksOf(group *computepb.InstanceGroupManager) (links []plan.Link) {
	for _, policy := range group.GetAutoHealingPolicies() {
		links = append(links, plan.LinkOf(policy.GetHealthCheck()))
	}
	return links
}

// Uses lists the templates and health checks that cannot be deleted while a group exists.
func Uses(group *computepb.InstanceGroupManager) []plan.Link {
	links := healthChecksOf(group)
	for _, version := range rollout.Versions(group) {
		links = append(links, version.Template)
	}
	return links
}

func (c *change) roll(template int) {
	group, to := *c.Group, job.Version{Template: c.Template()}
	group.Manager = c.live
	known := rollout.Versions(c.live)
	if c.Hold != nil {
		known = append(known, c.Hold.Proven)
	}
	for _, version := range known { // a new name would roll the VMs that are on the template already
		if version.Template == to.Template {
			to = version
		}
	}
	r, impact, findings := rollout.Design(rollout.Request{
		Group: &group, Autoscaler: c.scaler, Hold: c.Hold, Backends: c.Backends, Reports: c.Reports,
		To: to, Templates: c.Properties(), Options: c.Plan.Rollout, Stated: c.want.GetUpdatePolicy(),
	})
	if slices.ContainsFunc(c.Steps, func(step job.Step) bool { return step.Call != nil && step.Call.Target == c.healthCheck() }) {
		impact.Notes = append(impact.Notes, "The health check changes first, so the old VMs must pass it too. A rollback does not change it back.")
	}
	c.Title, c.Impact, c.Findings = "Roll out "+Name(c.link), impact, append(c.Findings, findings...)
	title := "Roll out " + Name(to.Template)
	if r.Staged {
		c.Title, title = "Set the template of "+Name(c.link), "Set "+Name(to.Template)
	}
	c.then(job.Step{Title: title, Reason: impact.Summary, Rollout: r}, template)
}

// Properties returns the templates in use. The ledger's bodies are preferred, since Google's have defaults filled in.
func (in Input) Properties() map[plan.Link]*computepb.InstanceProperties {
	all := map[plan.Link]*computepb.InstanceProperties{}
	for link, properties := range in.Templates {
		if line := in.Ledger.Find(link); line != nil {
			properties = PropertiesOf(line)
		}
		all[link] = properties
	}
	if in.Plan.Instance != nil {
		all[in.Template()] = in.Plan.Instance
	}
	return all
}

// current returns the template that the group makes VMs from.
func (in Input) current() *computepb.InstanceProperties {
	return in.Templates[rollout.Versions(in.Group.Manager)[0].Template]
}

func deviceNames(properties *computepb.InstanceProperties) (names []string) {
	for i, disk := range properties.GetDisks() {
		names = append(names, plan.DeviceName(disk.GetDeviceName(), i))
	}
	return names
}
