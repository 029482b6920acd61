package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// A health check that no VM passes has autohealing recreate them all, and an edit reaches all who use the check at once.
// So a check that judges differently is a new one, and no check may repair a group's VMs before they have passed it.

const (
	healthCheckReason = "The group recreates the VMs that fail it."
	doNothing         = "DO_NOTHING"
	defaultAction     = "DEFAULT_ACTION"
)

// heldCheck returns the ledger's line for the check that the group was last given, or nil.
func (in Input) heldCheck() *job.Resource {
	if line := in.Ledger.Find(in.Plan.Key().Group()); line != nil {
		for _, link := range healthChecksOf(applied(line, &computepb.InstanceGroupManager{})) {
			if check := in.Ledger.Find(link); check != nil {
				return check
			}
		}
	}
	return nil
}

// judgesAlike reports whether the plan's check would give every VM the verdict that one in the ledger gives.
func (in Input) judgesAlike(line *job.Resource) bool {
	held, want := applied(line, &computepb.HealthCheck{}), proto.CloneOf(in.Plan.HealthCheck)
	want.Name, want.Description, want.LogConfig = held.Name, held.Description, held.LogConfig
	return len(difference("", plan.Canonical(held), plan.Canonical(want))) == 0
}

// probesAsBefore reports whether the group repairs by the plan's check now, and the plan changes at most that check's
// timing. The gates can then rest on the check that is known to work, and the new one is tried after them.
func (c *change) probesAsBefore() bool {
	line := c.heldCheck()
	if line == nil || c.Plan.HealthCheck == nil || !repairsOnFailedCheck(c.live) || healthChecksOf(c.live)[0] != line.Link {
		return false
	}
	held, retimed := applied(line, &computepb.HealthCheck{}), c.Input
	retimed.Plan = &plan.Plan{HealthCheck: proto.CloneOf(c.Plan.HealthCheck)}
	want := retimed.Plan.HealthCheck
	want.CheckIntervalSec, want.TimeoutSec = held.CheckIntervalSec, held.TimeoutSec
	want.HealthyThreshold, want.UnhealthyThreshold = held.HealthyThreshold, held.UnhealthyThreshold
	return retimed.judgesAlike(line)
}

// healthCheck returns the check that the plan stands for.
func (in Input) healthCheck() plan.Link {
	if in.Plan.HealthCheck == nil || in.Plan.HealthCheck.GetName() != "" {
		return in.Plan.HealthCheckLink()
	}
	switch held := in.heldCheck(); {
	case held == nil:
		return in.Plan.HealthCheckLink()
	case in.judgesAlike(held):
		return held.Link
	default:
		return in.Plan.NextHealthCheckLink(held.Link)
	}
}

// standInCheck returns the check that is tried in place of one that the plan names and edits, or the zero link.
func (in Input) standInCheck() plan.Link {
	if line := in.Ledger.Find(in.healthCheck()); line != nil && in.Plan.HealthCheck.GetName() != "" && !in.judgesAlike(line) {
		return in.Plan.NextHealthCheckLink(line.Link)
	}
	return plan.Link{}
}

// EditsNamedCheck reports whether applying the plan changes a check under its name, which others may use.
func (in Input) EditsNamedCheck() bool { return !in.standInCheck().IsZero() }

// repairsOnFailedCheck reports whether a group recreates the VMs that fail its check.
func repairsOnFailedCheck(group *computepb.InstanceGroupManager) bool {
	policy := group.GetInstanceLifecyclePolicy()
	action := cmp.Or(policy.GetOnFailedHealthCheck(), defaultAction)
	if action == defaultAction {
		action = policy.GetDefaultActionOnFailure()
	}
	return len(healthChecksOf(group)) > 0 && action != doNothing
}

// healing is the part of a group that a trial changes.
type healing struct {
	policies []*computepb.InstanceGroupManagerAutoHealingPolicy
	// onFailure is nil where it is left to Google.
	onFailure *string
}

func healingOf(group *computepb.InstanceGroupManager) healing {
	return healing{group.GetAutoHealingPolicies(), optional(group.GetInstanceLifecyclePolicy().GetOnFailedHealthCheck())}
}

func (h healing) on(group *computepb.InstanceGroupManager) *computepb.InstanceGroupManager {
	group = proto.CloneOf(group)
	if group.AutoHealingPolicies = h.policies; group.InstanceLifecyclePolicy == nil && h.onFailure != nil {
		group.InstanceLifecyclePolicy = &computepb.InstanceGroupManagerInstanceLifecyclePolicy{}
	}
	if policy := group.InstanceLifecyclePolicy; policy != nil {
		policy.OnFailedHealthCheck = h.onFailure
	}
	return group
}

// patch spells out both fields, so that it holds whatever the group has when it arrives.
func (h healing) patch() json.RawMessage {
	policies := []json.RawMessage{}
	for _, policy := range h.policies {
		policies = append(policies, plan.Canonical(policy))
	}
	list, _ := json.Marshal(policies) // its items are JSON already
	action := &computepb.InstanceGroupManagerInstanceLifecyclePolicy{OnFailedHealthCheck: cmp.Or(h.onFailure, new(defaultAction))}
	return object{"autoHealingPolicies": list, "instanceLifecyclePolicy": plan.Canonical(action)}.json()
}

// setHealing adds the step that gives the group live's healing, and the ledger recorded's.
func (c *change) setHealing(title, reason string, live, recorded healing) *job.Step {
	next := recorded.on(c.was)
	step := c.then(job.Step{Title: title, Reason: reason,
		Call: &job.Call{Verb: job.Patch, Target: c.link, Body: live.patch(), Records: records(c.was, next)}})
	c.was, c.live = next, live.on(c.live)
	return step
}

// changeHealthCheck makes the plan's check, and has the VMs pass it before it may repair them. It reports whether there
// was anything to try.
func (c *change) changeHealthCheck() bool {
	check, standIn := c.healthCheck(), c.standInCheck()
	after := c.live
	if step, differs := patchStep(c.link, c.was, c.want); differs {
		after = patched(c.live, step.Call.Body)
	}
	if !repairsOnFailedCheck(after) || !c.owns(check) || !slices.Contains(healthChecksOf(after), check) {
		standIn = plan.Link{}
	}
	c.refuseSharedCheck()
	c.ensureCheck(cmp.Or(standIn, check))
	unchanged := slices.Equal(healthChecksOf(c.live), healthChecksOf(after)) && repairsOnFailedCheck(c.live)
	if !repairsOnFailedCheck(after) || unchanged && standIn.IsZero() {
		return false
	}

	tried, policies := cmp.Or(standIn, healthChecksOf(after)[0]), proto.CloneOf(after).GetAutoHealingPolicies()
	policies[0].HealthCheck = new(tried.String())
	trial, excused := healing{policies, new(doNothing)}, c.downAlready()
	undo := &job.Undo{Title: "Put the autohealing of " + Name(c.link) + " back",
		Call: job.Call{Verb: job.Patch, Target: c.link, Body: healingOf(c.live).patch(), Records: records(trial.on(c.was), c.was)}}
	c.setHealing(fmt.Sprintf("Switch %s to %s, with repairs off", Name(c.link), Name(tried)),
		"A check that the VMs do not pass would have them all recreated.", trial, trial).Undo = undo
	c.then(job.Step{Title: "Wait for the VMs to pass " + Name(tried),
		Reason: "A new check may take ten minutes to start. If the VMs do not pass it, the group is put back as it was.",
		Await:  &job.Await{Group: c.link, Deadline: *c.Plan.Rollout.Deadline, Trial: &job.Trial{Check: tried, Excused: excused}}})
	if !standIn.IsZero() {
		c.ensureCheck(check)
	}
	c.setHealing("Turn repairs on for "+Name(c.link), "The VMs have passed the check.", healingOf(after), healingOf(c.want))
	return true
}

// ensureCheck makes a check or edits it in place, in a way that can be taken back.
func (c *change) ensureCheck(link plan.Link) {
	number := c.ensure(link, healthCheckReason, c.last)
	if number == 0 {
		return
	}
	c.last, c.Steps[number-1].Undo = number, &job.Undo{Title: "Delete " + Name(link), Call: job.Call{Verb: job.Delete, Target: link}}
	if step := &c.Steps[number-1]; step.Call.Verb == job.Patch {
		step.Undo = undoPatch(link, c.Live[link], step.Call.Body, records(c.Body(link), applied(c.Ledger.Find(link), &computepb.HealthCheck{})))
	} else {
		c.made = append(c.made, link)
	}
}

// downAlready names the VMs that are off, or that the group is about to recreate whatever the new check says.
func (c *change) downAlready() (names []string) {
	for _, vm := range c.Group.VMs {
		failing := vm.Health() == "UNHEALTHY" || vm.Health() == "TIMEOUT"
		if !vm.Running() || failing && repairsOnFailedCheck(c.live) {
			names = append(names, vm.Link.Name)
		}
	}
	return names
}

// refuseSharedCheck refuses to edit a check that judges VMs on which it cannot be tried.
func (c *change) refuseSharedCheck() {
	if !c.EditsNamedCheck() {
		return
	}
	check, users := c.healthCheck(), slices.Clone(c.Users[c.healthCheck()])
	for _, service := range c.Services {
		others := slices.ContainsFunc(service.GetBackends(), func(backend *computepb.Backend) bool {
			return plan.LinkOf(backend.GetGroup()) != c.link.In(plan.InstanceGroups)
		})
		if others && slices.ContainsFunc(service.GetHealthChecks(), func(link string) bool { return plan.LinkOf(link) == check }) {
			users = append(users, plan.LinkOf(service.GetSelfLink()))
		}
	}
	if len(users) > 0 {
		c.refuse("apply.check-shared", "healthCheck.name",
			"The %s also serves %s, whose VMs this edit cannot be tried on. Give the check a new name, so that only this group gets it.", Name(check), Name(users[0]))
	}
}

// dropHealthChecks deletes the checks that the group no longer uses.
func (b *builder) dropHealthChecks(made []plan.Link, after int) {
	links := slices.Clone(made)
	for _, line := range b.Ledger.In(plan.HealthChecks) {
		if !slices.Contains(links, line.Link) {
			links = append(links, line.Link)
		}
	}
	for _, link := range links {
		inUse := slices.ContainsFunc(b.Services, func(service *computepb.BackendService) bool {
			return slices.ContainsFunc(service.GetHealthChecks(), func(check string) bool { return plan.LinkOf(check) == link })
		})
		if !inUse && !slices.Contains(healthChecksOf(b.groupBody()), link) {
			step := deletion(link, "The plan no longer uses it.")
			step.Optional = true // something else may
			b.add(step, after)
		}
	}
}

func healthChecksOf(group *computepb.InstanceGroupManager) (links []plan.Link) {
	for _, policy := range group.GetAutoHealingPolicies() {
		if policy.GetHealthCheck() != "" {
			links = append(links, plan.LinkOf(policy.GetHealthCheck()))
		}
	}
	return links
}
