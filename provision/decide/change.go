package decide

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

const proactive = "PROACTIVE"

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
	// made lists the health checks that the steps so far create.
	made []plan.Link
}

// then adds a step after the last, and returns it for as long as no other is added.
func (c *change) then(step job.Step, after ...int) *job.Step {
	c.last = c.add(step, append(after, c.last)...)
	return &c.Steps[c.last-1]
}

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
	if in.Plan.Rollout.Mode == plan.ModeStage {
		return in.Hold != nil && rollout.AllOn(in.Group, versions[0]) || in.rollsConfig()
	}
	// Google would take VMs that are behind through an update of its own, with no gate.
	wasProactive := applied(line, &computepb.InstanceGroupManager{}).GetUpdatePolicy().GetType() == proactive
	turnsProactive := !wasProactive && in.Plan.Group.GetUpdatePolicy().GetType() == proactive
	return in.Hold != nil || in.rollsConfig() || turnsProactive && !rollout.AllOn(in.Group, in.Group.Newest())
}

// configChanges lists what the plan changes in the group's all-instances configuration.
func (in Input) configChanges() []job.ConfigChange {
	was := applied(in.Ledger.Find(in.Group.Link), &computepb.InstanceGroupManager{})
	older := &computepb.InstanceGroupManager{AllInstancesConfig: was.AllInstancesConfig}
	newer := &computepb.InstanceGroupManager{AllInstancesConfig: in.Plan.Group.GetAllInstancesConfig()}
	return rollout.ConfigChanges(in.Group.Manager, patched(in.Group.Manager, difference("", plan.Canonical(older), plan.Canonical(newer)).json()))
}

// rollsConfig reports whether Google would take a change of the all-instances configuration to every VM by itself.
func (in Input) rollsConfig() bool {
	types := []string{in.Group.Manager.GetUpdatePolicy().GetType(), in.Plan.Group.GetUpdatePolicy().GetType()}
	return slices.Contains(types, proactive) && len(in.configChanges()) > 0
}

// changeGroup puts a rollout before all that takes capacity or data, and makes whatever must come before the rollout such
// that it can be taken back.
func (b *builder) changeGroup(link plan.Link, template int) {
	c := &change{builder: b, link: link, want: b.groupBody(), was: applied(b.Ledger.Find(link), &computepb.InstanceGroupManager{}),
		live: proto.CloneOf(b.Group.Manager), scaler: b.Autoscaler}
	b.Title = "Change " + Name(link)
	rolls, size := b.Rolls(), c.newSize()
	c.refuseImpossible(rolls)
	c.setNamedPorts(c.withNewPorts())
	checkFirst := !rolls || !c.probesAsBefore()
	if checkFirst && c.changeHealthCheck() && !rolls {
		c.commit()
	}
	if rolls {
		c.dropAutoscaler()
		c.patch(c.beforeRollout(checkFirst))
		b.prune()
		c.roll(template)
		c.commit()
	}
	if !checkFirst && c.changeHealthCheck() {
		c.commit()
	}
	c.changeTheRest(size)
	for i := len(b.Steps) - 1; i >= 0 && !b.Steps[i].Commits; i-- {
		b.Steps[i].Undo = nil
	}
	rolledLast := c.last != 0 && b.Steps[c.last-1].Rollout != nil
	b.dropHealthChecks(c.made, c.last)
	if _, _, ready := Readiness(b.Group, 0); !rolledLast && (c.last != 0 || !ready) {
		b.await(link, c.last)
	}
}

// commit makes the steps so far final once the last is done.
func (c *change) commit() { c.Steps[c.last-1].Commits = true }

// changeTheRest shrinks the group before its stateful policy changes, so that the VMs go under the one that was previewed.
func (c *change) changeTheRest(size *int32) {
	c.dropAutoscaler()
	c.changeAutoscaler()
	if size != nil && *size < c.live.GetTargetSize() {
		c.resize(*size)
		size = nil
	}
	c.patch(c.inPlace())
	c.setNamedPorts(c.want.NamedPorts)
	if size != nil {
		c.resize(*size)
	}
	if scaler := c.autoscaler(); c.Plan.Autoscaling != nil && c.missing(scaler) {
		if most := int(c.Plan.Autoscaling.GetMaxNumReplicas()); most < int(c.live.GetTargetSize()) && cmp.Or(c.Plan.Autoscaling.GetMode(), "ON") == "ON" {
			c.then(c.shrinking(c.live, most))
		}
		c.last = c.create(scaler, c.Body(scaler), autoscalerReason, c.last)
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

func (c *change) dropAutoscaler() {
	link := c.autoscaler()
	if c.Plan.Autoscaling != nil || link.IsZero() || slices.ContainsFunc(c.Steps, func(step job.Step) bool { return step.Call != nil && step.Call.Target == link }) {
		return
	}
	step := c.then(deletion(link, "The plan no longer has an autoscaler."))
	if !c.owns(link) || c.scaler == nil {
		return
	}
	again := &computepb.Autoscaler{Name: &link.Name, Target: new(c.link.String()), Description: c.scaler.Description,
		AutoscalingPolicy: proto.CloneOf(c.scaler.AutoscalingPolicy)}
	if c.Hold != nil && c.Hold.AutoscalerMode != "" {
		again.AutoscalingPolicy.Mode = &c.Hold.AutoscalerMode
	}
	step.Undo = &job.Undo{Title: "Create " + Name(link) + " again",
		Call: job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(again), Records: c.Ledger.Find(link).Applied}}
	c.scaler = nil
}

func (c *change) changeAutoscaler() {
	link := c.autoscaler()
	switch {
	case c.Plan.Autoscaling == nil || c.scaler == nil:
	case plan.LinkOf(c.scaler.GetSelfLink()) != link:
		c.refuse("apply.foreign-autoscaler", "autoscaling",
			"The group has autoscaler %s, which this plan did not make, and can have only one.", c.scaler.GetName())
	case c.owns(link):
		if step, differs := patchStep(link, applied(c.Ledger.Find(link), &computepb.Autoscaler{}), c.Body(link)); differs {
			c.last = c.changeBounds(step, c.live, c.scaler, c.last)
			c.scaler = patched(c.scaler, step.Call.Body)
		}
	}
}

func (c *change) resize(size int32) {
	next := proto.CloneOf(c.was)
	next.TargetSize = &size
	if size < c.live.GetTargetSize() {
		c.then(c.shrinking(c.live, int(size))).Removal.Records = records(c.was, next)
	} else {
		c.then(job.Step{
			Title: fmt.Sprintf("Resize %s to %d", Name(c.link), size), Reason: fmt.Sprintf("It has %s now.", plan.Count(int(c.live.GetTargetSize()), "VM")),
			Call: &job.Call{Verb: job.Resize, Target: c.link, Size: size, GrowOnly: true, Records: records(c.was, next)},
		})
	}
	c.was, c.live.TargetSize = next, &size
}

// inPlace returns the group's next body, changed in all that a patch may change.
func (c *change) inPlace() *computepb.InstanceGroupManager {
	next := proto.CloneOf(c.want)
	next.Versions, next.InstanceTemplate, next.TargetSize, next.NamedPorts = c.was.Versions, c.was.InstanceTemplate, c.was.TargetSize, c.was.NamedPorts
	if zones := c.was.GetDistributionPolicy().GetZones(); zones != nil || next.DistributionPolicy != nil {
		next.DistributionPolicy = cmp.Or(next.DistributionPolicy, &computepb.DistributionPolicy{})
		next.DistributionPolicy.Zones = zones
	}
	if c.Plan.Rollout.Mode == plan.ModeStage && (c.Rolls() || c.Hold != nil) && c.keepUpdateType(next) && !c.warned("apply.type-withheld") {
		c.warn("apply.type-withheld", "group.updatePolicy.type", "The update type stays as it is until every VM is on the staged template.")
	}
	return next
}

func (b *builder) warned(rule string) bool {
	return slices.ContainsFunc(b.Findings, func(finding plan.Finding) bool { return finding.Rule == rule })
}

// keepUpdateType reports whether it had to. A proactive group would roll by itself while its VMs are on two versions.
func (c *change) keepUpdateType(next *computepb.InstanceGroupManager) bool {
	if next.GetUpdatePolicy().GetType() == c.was.GetUpdatePolicy().GetType() {
		return false
	}
	next.UpdatePolicy = cmp.Or(next.UpdatePolicy, &computepb.InstanceGroupManagerUpdatePolicy{})
	next.UpdatePolicy.Type = optional(c.was.GetUpdatePolicy().GetType())
	return true
}

// beforeRollout returns the group's body with the changes that new VMs may need, and that take neither capacity nor data.
func (c *change) beforeRollout(withCheck bool) *computepb.InstanceGroupManager {
	next := c.inPlace()
	if !withCheck {
		next.AutoHealingPolicies[0].HealthCheck = c.was.GetAutoHealingPolicies()[0].HealthCheck
	}
	c.keepUpdateType(next)
	next.TargetPools, next.AllInstancesConfig = c.was.TargetPools, c.was.AllInstancesConfig
	next.TargetStoppedSize, next.TargetSuspendedSize = c.was.TargetStoppedSize, c.was.TargetSuspendedSize
	next.StatefulPolicy = strictest(c.was.GetStatefulPolicy(), next.GetStatefulPolicy(), deviceNames(c.current()))
	if !proto.Equal(next.StatefulPolicy, c.want.GetStatefulPolicy()) && len(rules(c.was.GetStatefulPolicy().GetPreservedState())) > 0 {
		next.UpdatePolicy, next.DistributionPolicy = c.was.UpdatePolicy, c.was.DistributionPolicy // a stateful group allows few others
	}
	if policy := next.UpdatePolicy; policy.GetMaxSurge().GetPercent()+policy.GetMaxUnavailable().GetPercent() > 0 && c.live.GetTargetSize() < leastForPercent {
		next.UpdatePolicy = c.was.UpdatePolicy
	}
	return next
}

// leastForPercent is the smallest group whose update policy may be in per cent.
const leastForPercent = 10

func (c *change) patch(next *computepb.InstanceGroupManager) {
	step, differs := patchStep(c.link, c.was, next)
	if !differs {
		return
	}
	after := patched(c.live, step.Call.Body)
	step.Loses = c.unprotected(c.live.GetStatefulPolicy().GetPreservedState(), after.GetStatefulPolicy().GetPreservedState())
	step.Undo = undoPatch(c.link, c.live, step.Call.Body, records(next, c.was))
	c.then(step)
	c.was, c.live = next, after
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
	config := c.configChanges()
	if len(config) > 0 && slices.ContainsFunc(group.VMs, func(vm fleet.VM) bool { return vm.Intended() == to }) && c.rollsConfig() {
		to.Name = freshVersion(c.Group, "config")
	}
	r, impact, findings := rollout.Design(rollout.Request{
		Group: &group, Autoscaler: c.scaler, Hold: c.Hold,
		To: to, Config: config, Templates: c.Properties(), Options: c.Plan.Rollout, Stated: c.want.GetUpdatePolicy(),
	})
	if !r.Staged { // the later steps find the group at its own size, with its autoscaler as it was
		c.live = sized(c.live, impact.Size)
		if c.scaler != nil && c.Hold != nil && c.Hold.AutoscalerMode != "" {
			c.scaler = proto.CloneOf(c.scaler)
			c.scaler.AutoscalingPolicy.Mode = &c.Hold.AutoscalerMode
		}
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
