package group

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// A health check that no VM passes has autohealing recreate them all, and an edit reaches all who use the check at once.
// So a check that judges differently is a new one, and no check may repair a group's VMs before they have passed it.

const (
	doNothing     = "DO_NOTHING"
	defaultAction = "DEFAULT_ACTION"
)

// heldCheck returns the ledger's line for the check that the group was last given, or nil.
func (b *builder) heldCheck() *job.Resource {
	for _, link := range steps.HealthChecksOf(b.heldGroup()) {
		if check := b.Ledger.Find(link); check != nil {
			return check
		}
	}
	return nil
}

// judgesAlike reports whether a check would give every VM the verdict that one in the ledger gives.
func judgesAlike(check *computepb.HealthCheck, line *job.Resource) bool {
	held, want := steps.Applied(line, &computepb.HealthCheck{}), proto.CloneOf(check)
	want.Name, want.Description, want.LogConfig = held.Name, held.Description, held.LogConfig
	return len(steps.MergePatch(plan.Canonical(held), plan.Canonical(want))) == 0
}

// probesAsBefore reports whether the group repairs by the plan's check now, and the plan changes at most that check's
// timing. The gates can then rest on the check that is known to work, and the new one is tried after them.
func (c *change) probesAsBefore() bool {
	line := c.heldCheck()
	if line == nil || c.Plan.HealthCheck == nil || !repairsOnFailedCheck(c.live) || steps.HealthChecksOf(c.live)[0] != line.Link {
		return false
	}
	held, want := steps.Applied(line, &computepb.HealthCheck{}), proto.CloneOf(c.Plan.HealthCheck)
	want.CheckIntervalSec, want.TimeoutSec = held.CheckIntervalSec, held.TimeoutSec
	want.HealthyThreshold, want.UnhealthyThreshold = held.HealthyThreshold, held.UnhealthyThreshold
	return judgesAlike(want, line)
}

// healthCheck returns the check that the plan stands for.
func (b *builder) healthCheck() plan.Link {
	if b.Plan.HealthCheck == nil || b.Plan.HealthCheck.GetName() != "" {
		return b.Plan.HealthCheckLink()
	}
	held := b.heldCheck()
	switch {
	case held == nil:
		return b.Plan.HealthCheckLink()
	case judgesAlike(b.Plan.HealthCheck, held):
		return held.Link
	default:
		return b.Plan.NextHealthCheckLink(held.Link)
	}
}

// standInCheck returns the check that is tried in place of one that the plan names and edits, or the zero link.
func (b *builder) standInCheck() plan.Link {
	if line := b.Ledger.Find(b.healthCheck()); line != nil && b.Plan.HealthCheck.GetName() != "" && !judgesAlike(b.Plan.HealthCheck, line) {
		return b.Plan.NextHealthCheckLink(line.Link)
	}
	return plan.Link{}
}

// editsNamedCheck reports whether applying the plan changes a check under its name, which others may use.
func (b *builder) editsNamedCheck() bool { return !b.standInCheck().IsZero() }

// repairsOnFailedCheck reports whether a group recreates the VMs that fail its check.
func repairsOnFailedCheck(group *computepb.InstanceGroupManager) bool {
	policy := group.GetInstanceLifecyclePolicy()
	action := cmp.Or(policy.GetOnFailedHealthCheck(), defaultAction)
	if action == defaultAction {
		action = policy.GetDefaultActionOnFailure()
	}
	return len(steps.HealthChecksOf(group)) > 0 && action != doNothing
}

// healing is the part of a group that a trial changes.
type healing struct {
	policies []*computepb.InstanceGroupManagerAutoHealingPolicy
	// onFailure is nil where it is left to Google.
	onFailure *string
}

func healingOf(group *computepb.InstanceGroupManager) healing {
	return healing{group.GetAutoHealingPolicies(), steps.Optional(group.GetInstanceLifecyclePolicy().GetOnFailedHealthCheck())}
}

func (h healing) on(group *computepb.InstanceGroupManager) *computepb.InstanceGroupManager {
	group = proto.CloneOf(group)
	group.AutoHealingPolicies = h.policies
	if group.InstanceLifecyclePolicy == nil && h.onFailure != nil {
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
	action := &computepb.InstanceGroupManagerInstanceLifecyclePolicy{OnFailedHealthCheck: cmp.Or(h.onFailure, new(defaultAction))}
	return steps.Object{"autoHealingPolicies": steps.Marshal(policies), "instanceLifecyclePolicy": plan.Canonical(action)}.JSON()
}

// setHealing adds the step that gives the group live's healing, and the ledger recorded's.
func (c *change) setHealing(title, reason string, live, recorded healing) *job.Step {
	next := recorded.on(c.Held)
	step := c.Then(job.Step{Title: title, Reason: reason,
		Call: &job.Call{Verb: job.Patch, Target: c.Link, Body: live.patch(), Records: steps.Records(c.Held, next)}})
	c.Held, c.live = next, live.on(c.live)
	return step
}

// changeHealthCheck makes the plan's check, and has the VMs pass it before it may repair them. It reports whether there
// was anything to try.
func (c *change) changeHealthCheck() bool {
	check, standIn := c.healthCheck(), c.standInCheck()
	after := c.live
	if step, differs := steps.PatchStep(c.Link, c.Held, c.Want); differs {
		after = steps.Patched(c.live, step.Call.Body)
	}
	harmless := !repairsOnFailedCheck(after) && !c.balancedBy(check)
	if harmless || !c.Owns(check) || !slices.Contains(steps.HealthChecksOf(after), check) {
		standIn = plan.Link{}
	}
	c.refuseSharedCheck()
	c.ensureCheck(cmp.Or(standIn, check))
	unchanged := slices.Equal(steps.HealthChecksOf(c.live), steps.HealthChecksOf(after)) && repairsOnFailedCheck(c.live)
	if standIn.IsZero() && (unchanged || !repairsOnFailedCheck(after)) {
		return false
	}

	tried, policies := cmp.Or(standIn, steps.HealthChecksOf(after)[0]), proto.CloneOf(after).GetAutoHealingPolicies()
	policies[0].HealthCheck = new(tried.String())
	trial, excused := healing{policies, new(doNothing)}, c.downAlready()
	undo := &job.Undo{Title: "Put the autohealing of " + c.Link.Label() + " back",
		Call: job.Call{Verb: job.Patch, Target: c.Link, Body: healingOf(c.live).patch(), Records: steps.Records(trial.on(c.Held), c.Held)}}
	c.setHealing(fmt.Sprintf("Switch %s to %s, with repairs off", c.Link.Label(), tried.Label()),
		"A check that the VMs do not pass would have them all recreated.", trial, trial).Undo = undo
	c.Then(job.Step{Title: "Wait for the VMs to pass " + tried.Label(),
		Reason: "A new check may take ten minutes to start. If the VMs do not pass it, the group is put back as it was.",
		Await:  &job.Await{Group: c.Link, Deadline: *c.Plan.Rollout.Deadline, Trial: &job.Trial{Check: tried, Excused: excused}}})
	if !standIn.IsZero() {
		c.ensureCheck(check)
	}
	title := "Turn repairs on for " + c.Link.Label()
	if !repairsOnFailedCheck(after) {
		title = fmt.Sprintf("Switch %s back to %s", c.Link.Label(), check.Label())
	}
	c.setHealing(title, "The VMs have passed the check.", healingOf(after), healingOf(c.Want))
	return true
}

func (b *builder) ensureHealthCheck(link plan.Link, after ...int) int {
	if link.IsZero() {
		return 0
	}
	return b.Ensure(link, b.checkBody(link), "The group recreates the VMs that fail it.", after...)
}

// ensureCheck makes a check or edits it in place, in a way that can be taken back.
func (c *change) ensureCheck(link plan.Link) {
	number := c.ensureHealthCheck(link, c.Last)
	if number == 0 {
		return
	}
	c.Last, c.Steps[number-1].Undo = number, &job.Undo{Title: "Delete " + link.Label(), Call: job.Call{Verb: job.Delete, Target: link}}
	if step := &c.Steps[number-1]; step.Call.Verb == job.Patch {
		step.Undo = steps.UndoPatch(link, c.Live[link], step.Call.Body, steps.Records(c.checkBody(link), steps.Applied(c.Ledger.Find(link), &computepb.HealthCheck{})))
	} else {
		c.made = append(c.made, link)
	}
}

// downAlready names the VMs that are off, or that the group is about to recreate whatever the new check says. If none
// runs, the trial waits for them to start, since it would otherwise try nothing. It does not wait for those that may need
// the rollout that follows in order to start.
func (c *change) downAlready() (names []string) {
	noneRuns := !slices.ContainsFunc(c.Group.VMs, fleet.VM.Running)
	for _, vm := range c.Group.VMs {
		stuck := len(vm.Failures()) > 0 || vm.Idle()
		if noneRuns && (!stuck || !c.rolls()) {
			continue
		}
		failing := vm.Health() == "UNHEALTHY" || vm.Health() == "TIMEOUT"
		if !vm.Running() || failing && repairsOnFailedCheck(c.live) {
			names = append(names, vm.Link.Name)
		}
	}
	return names
}

// refuseSharedCheck refuses to edit a check that judges VMs on which it cannot be tried.
func (c *change) refuseSharedCheck() {
	if !c.editsNamedCheck() {
		return
	}
	check, users := c.healthCheck(), slices.Clone(c.Users[c.healthCheck()])
	for _, service := range c.Services {
		others := slices.ContainsFunc(service.GetBackends(), func(backend *computepb.Backend) bool {
			return plan.LinkOf(backend.GetGroup()) != c.Link.In(plan.InstanceGroups)
		})
		if others && slices.Contains(steps.LinksOf(service.GetHealthChecks()), check) {
			users = append(users, linkOfService(service))
		}
	}
	if len(users) > 0 {
		c.Refuse("apply.check-shared", "healthCheck.name",
			"The %s also serves %s, whose VMs this edit cannot be tried on. Give the check a new name, so that only this group gets it.", check.Label(), users[0].Label())
	}
}

// balancedBy reports whether any backend service goes by a check.
func (b *builder) balancedBy(check plan.Link) bool {
	return slices.ContainsFunc(b.Services, func(service *computepb.BackendService) bool {
		return slices.Contains(steps.LinksOf(service.GetHealthChecks()), check)
	})
}

// dropHealthChecks deletes the checks that the group no longer uses.
func (b *builder) dropHealthChecks(made []plan.Link, after int) {
	held := collect.Map(b.Ledger.In(plan.HealthChecks), linkOfLine)
	for _, link := range slices.Concat(made, collect.Minus(held, made)) {
		if !b.balancedBy(link) && !slices.Contains(steps.HealthChecksOf(b.groupBody()), link) {
			step := steps.Deletion(link, "The plan no longer uses it.")
			step.Optional = true // something else may
			b.Add(step, after)
		}
	}
}
