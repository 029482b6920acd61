package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// mostNamed is how many VMs Google takes in one request.
const mostNamed = 1000

func (b *builder) act(action kind.Action) {
	b.Title = plan.Capitalize(string(action.Verb)) + " " + b.Group.Link.Label()
	if b.Group.GKE() {
		b.Refuse("action.gke", "", "GKE manages this group and would undo the change. Change its node pool instead.")
		return
	}
	switch action.Verb {
	case job.ResizeGroup:
		b.setSize(action)
	case job.RollingRestart, job.RollingReplace, job.UpdateVMs:
		b.rollAgain(action.Verb)
	case job.RequestVMs:
		b.requestVMs(action)
	case job.CancelRequest:
		b.cancelRequest(action.Request)
	case job.SnapshotMembers:
		b.snapshotMembers(action)
	case job.RestoreMembers:
		b.restoreMembers(action)
	case job.RevertRollout:
		b.revertRollout(action)
	case job.RecreateEmpty:
		b.recreateEmpty(action)
	case job.AbandonVMs:
		b.abandon(action)
	case job.GiveKept:
		b.giveKept(action)
	default:
		b.actOnVMs(action)
	}
}

func (b *builder) setSize(action kind.Action) {
	link, now := b.Group.Link, int(b.Group.Manager.GetTargetSize())
	size := action.Size
	switch {
	case scaled(b.Autoscaler.GetAutoscalingPolicy()):
		b.setBounds(action)
	case size == nil || action.Min != nil || action.Max != nil:
		b.Refuse("action.size", "size", "No autoscaler sets this group's size, so give a size and no bounds.")
	case *size < 0 || *size > rollout.MostVMs(b.Group):
		b.Refuse("action.size", "size", "This group can have from 0 to %d VMs.", rollout.MostVMs(b.Group))
	case *size != now:
		b.Title = fmt.Sprintf("Resize %s to %d", link.Label(), *size)
		b.noteDrift(link)
		if *size < now {
			b.watch(0, b.Add(b.shrinking(b.Group.Manager, *size)))
			return
		}
		if b.stateful() {
			named := b.returning(*size - now)
			b.checkJoining(named, nil)
			b.watch(0, b.admit(admission{from: now, named: named, unnamed: *size - now - len(named)}, 0))
			return
		}
		b.watch(0, b.Add(growing(link, *size, fmt.Sprintf("It has %d now, so Google makes %s.", now, plan.Count(*size-now, "more VM")))))
	}
}

func (b *builder) setBounds(action kind.Action) {
	link, policy, now := b.Group.AutoscalerLink(), b.Autoscaler.GetAutoscalingPolicy(), int(b.Group.Manager.GetTargetSize())
	wasLeast, wasMost := int(policy.GetMinNumReplicas()), int(policy.GetMaxNumReplicas())
	least, most := *cmp.Or(action.Min, &wasLeast), *cmp.Or(action.Max, &wasMost)
	reinedIn := b.Hold != nil && b.Hold.AutoscalerMode == "ON" && cmp.Or(policy.GetMode(), "ON") != "ON"
	switch {
	case action.Size != nil || action.Min == nil && action.Max == nil:
		b.Refuse("action.autoscaled", "min", "An autoscaler keeps this group between %d and %d VMs, so change its minimum or maximum instead.", wasLeast, wasMost)
	case least < 0 || least > most:
		b.Refuse("action.size", "min", "The minimum must be from 0 to the maximum, which is %d.", most)
	case most > rollout.MostVMs(b.Group):
		b.Refuse("action.size", "max", "This group can have at most %d VMs.", rollout.MostVMs(b.Group))
	case reinedIn && most < min(wasMost, b.Hold.OwnSize(now)):
		b.Refuse("action.size", "max", "A rollout of this group is unfinished, and the autoscaler would choose the VMs to delete when it ends. Finish it or roll it back first.")
	case least != wasLeast || most != wasMost:
		if reinedIn && least < wasLeast {
			b.warnOfScaleIn(b.Hold.OwnSize(now), least)
		}
		reason := fmt.Sprintf("They go from %d–%d to %d–%d.", wasLeast, wasMost, least, most)
		if now < least {
			reason += fmt.Sprintf(" The group has %d, so the autoscaler makes %s.", now, plan.Count(least-now, "more VM"))
		} else if now <= most {
			reason += fmt.Sprintf(" The group has %s, which is within them.", plan.Count(now, "VM"))
		}
		body := &computepb.Autoscaler{Name: &link.Name,
			AutoscalingPolicy: &computepb.AutoscalingPolicy{MinNumReplicas: new(int32(least)), MaxNumReplicas: new(int32(most))}}
		b.Title = fmt.Sprintf("Keep %s between %d and %d", b.Group.Link.Label(), least, most)
		b.noteDrift(link)
		patch := job.Step{Title: "Change the bounds of " + link.Label(), Reason: reason, Call: &job.Call{Verb: job.Patch, Target: link, Body: plan.Canonical(body)}}
		b.watch(least, b.changeBounds(patch, b.Group.Manager, b.Autoscaler, 0))
	}
}

// resized returns as much of a plan as it takes to price the group with the size or the bounds that an action gives.
func (b *builder) resized(action kind.Action) *plan.Plan {
	or := func(asked *int, now int32) *int32 { return new(int32(*cmp.Or(asked, new(int(now))))) }
	p := steps.PlanFor(b.Plan.Key())
	p.Instance = steps.StatedForm(b.current())
	p.Group = &computepb.InstanceGroupManager{TargetSize: or(action.Size, b.Group.Manager.GetTargetSize()),
		InstanceFlexibilityPolicy: b.Group.Manager.GetInstanceFlexibilityPolicy()}
	if policy := b.Autoscaler.GetAutoscalingPolicy(); scaled(policy) {
		p.Autoscaling = &computepb.AutoscalingPolicy{
			MinNumReplicas: or(action.Min, policy.GetMinNumReplicas()), MaxNumReplicas: or(action.Max, policy.GetMaxNumReplicas()),
		}
	}
	return p
}

func (b *builder) noteDrift(link plan.Link) {
	if b.Ledger.Find(link) != nil {
		b.Warn("action.plan-unchanged", "", "The plan stays as it is, and applying it will not undo this. The difference shows as drift, which you can keep with one click.")
	}
}

// watch adds the wait for the VMs, unless the group was not well to begin with: the job would only fail for that.
func (b *builder) watch(atLeast, after int) {
	if _, _, ready := b.Group.Readiness(0); !ready {
		b.Warn("action.unwatched", "", "Not all of the group's VMs are serving now, so the job does not wait until all of them do. The group's page shows what follows.")
		return
	}
	b.Add(job.Step{Title: "Wait for the VMs", Reason: "The job ends once the group has its size and every VM serves.",
		Await: &job.Await{Group: b.Group.Link, AtLeast: atLeast, Deadline: *b.Plan.Rollout.Deadline, CheckHook: b.Plan.Rollout.CheckHook}}, after)
}

// chosen finds the VMs that an action names.
func (b *builder) chosen(names []string) (vms []fleet.VM) {
	names = collect.SortedSet(names)
	if len(names) == 0 || len(names) > mostNamed {
		b.Refuse("action.vms", "vms", "Choose from 1 to %d of the group's VMs.", mostNamed)
		return nil
	}
	for _, name := range names {
		vm, found := b.Group.VM(name)
		if found && vm.Standby() {
			b.Refuse("action.vms", "vms", "%s is in the standby pool. Change the group's stopped or suspended size instead.", name)
			return nil
		}
		if !found || vm.Leaving() || vm.Link.Location == "" {
			b.Refuse("action.vms", "vms", "The group has no VM named %s. It may have been replaced.", plan.Quote(name))
			return nil
		}
		vms = append(vms, vm)
	}
	return vms
}

func (b *builder) actOnVMs(action kind.Action) {
	vms := b.chosen(action.VMs)
	if len(vms) == 0 {
		return
	}
	link, target := b.Group.Link, b.Group.Counts().Target
	names := namesOf(vms)
	what := plan.Count(len(vms), "VM") + " of " + link.Label()
	if len(vms) == 1 {
		what = "VM " + names[0]
	}
	var step job.Step
	if action.Verb == job.DeleteVMs {
		step, _ = b.removal(rollout.RemovalRequest{Verb: job.DeleteInstances, VMs: vms})
		b.Title, step.Loses = "Delete "+what, b.lostWith(vms)
		b.Keeps = b.leftBy(vms)
		b.Impact.Lost, step.Keeps, step.Leaves = b.localDisks(vms), b.Keeps, b.leftBehind(vms)
		step.Reason = fmt.Sprintf("Google deletes %s, and lowers the target size from %d to %d.", listed(names), target, max(0, target-len(vms)))
		if scaled(b.Autoscaler.GetAutoscalingPolicy()) {
			step.Reason += " The autoscaler may raise it again."
		} else {
			b.noteDrift(link)
		}
	} else {
		step, _ = b.removal(rollout.RemovalRequest{Verb: job.RecreateInstances, VMs: vms})
		b.Title, step.Loses = "Recreate "+what, b.describe(vms, func(held holding) bool { return held.perishes && !held.stateful })
		b.Keeps = b.describe(vms, func(held holding) bool { return held.stateful })
		b.bringPending(&step, vms)
		step.Reason = fmt.Sprintf("Google makes %s again, each under its name with a new boot disk. At least %d of %s keep serving meanwhile.",
			listed(names), step.Removal.Floor, plan.Count(target, "VM"))
		if slices.ContainsFunc(vms, func(vm fleet.VM) bool { return !slices.Contains(b.Group.Versions(), vm.Intended()) }) {
			b.Warn("action.new-template", "vms", "A recreated VM gets the group's present template, %s, which not all of these run now.", b.Group.Newest().Template.Name)
		}
	}
	step.Title = b.Title
	b.watch(0, b.Add(step))
}

// abandon takes VMs out of the group with all that they have, to be examined.
func (b *builder) abandon(action kind.Action) {
	vms := b.chosen(action.VMs)
	if len(vms) == 0 {
		return
	}
	names, target := listed(namesOf(vms)), b.Group.Counts().Target
	b.Title = "Take " + names + " out of " + b.Group.Link.Label()
	step, _ := b.removal(rollout.RemovalRequest{Verb: job.AbandonInstances, VMs: vms})
	step.Title, step.Removal.SnapshotFirst = b.Title, false
	step.Leaves = b.notesWhere(vms, func(fleet.Holding) bool { return true })
	step.Reason = fmt.Sprintf("The target size goes from %d to %d. Each VM keeps its name, disks and addresses, and is billed until you delete it.", target, max(0, target-len(vms)))
	step.Keeps = []string{"VM " + names + ", outside the group"}
	b.Keeps = step.Keeps
	b.noteDrift(b.Group.Link)
	last := b.Add(step)
	if !action.Stop {
		return
	}
	b.Title = "Take out and stop " + names
	for _, vm := range slices.DeleteFunc(vms, func(vm fleet.VM) bool { return vm.GetId() == 0 }) {
		b.Add(job.Step{Title: "Stop " + vm.Link.Label(), Reason: "Outside the group, nothing starts it again.", Call: &job.Call{Verb: job.StopVM, Target: vm.Link}}, last)
	}
}

func listed(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// rollAgain takes the VMs through the gated rollout to the template that the group has.
func (b *builder) rollAgain(verb job.ActionVerb) {
	group, to := b.Group, b.Group.Newest()
	switch {
	case len(group.Versions()) > 1:
		b.Refuse("action.two-versions", "", "The group is told to run two versions. Finish or roll back that rollout first.")
		return
	case verb == job.UpdateVMs && b.Hold != nil: // the group has settings to get back
	case len(group.VMs) == 0:
		return
	case verb == job.UpdateVMs && rollout.AllOn(group, to):
		b.applyPending()
		return
	}
	options := b.Plan.Rollout
	options.Mode = plan.ModeGated
	stated := cmp.Or(proto.CloneOf(b.Plan.Group.GetUpdatePolicy()), &computepb.InstanceGroupManagerUpdatePolicy{})
	b.Title = "Bring the VMs of " + group.Link.Label() + " up to date"
	if verb != job.UpdateVMs {
		b.Title, to.Name = "Rolling "+string(verb)+" of "+group.Link.Label(), freshVersion(group, string(verb))
		stated.MinimalAction, stated.MostDisruptiveAllowedAction = new(strings.ToUpper(string(verb))), nil
		options.OnFailure = plan.FailurePause // going back would only do the same to those VMs again
	}
	if verb != job.UpdateVMs && slices.ContainsFunc(group.VMs, func(vm fleet.VM) bool { return !vm.Leaving() && vm.Intended().Template != to.Template }) {
		b.Warn("action.new-template", "", "Some VMs run an older template, and this moves them to %s.", to.Template.Name)
	}
	r := b.design(rollout.Request{Group: group, Autoscaler: b.Autoscaler, To: to, Templates: b.Templates, Options: options, Stated: stated, Named: b.named()})
	b.Add(b.rollingStep(b.Title, r))
}

// outline returns the resolved plan that actions on a group go by: its own rollout and update policy if it has a plan,
// and otherwise those that adopting it would give.
func outline(group *fleet.Group, applied *plan.Plan) *plan.Plan {
	link, live := group.Link, plainGroup(group.Manager, len(group.Zones()))
	p := &plan.Plan{Kind: plan.KindGroup, Name: link.Name, Project: link.Project, Location: link.Location, Group: &computepb.InstanceGroupManager{
		InstanceTemplate: new(group.Newest().Template.String()), StatefulPolicy: live.StatefulPolicy, UpdatePolicy: live.UpdatePolicy,
	}}
	if applied != nil {
		p.Rollout, p.Group.UpdatePolicy = applied.Rollout, applied.Group.GetUpdatePolicy()
		p.PerInstanceConfigs = applied.PerInstanceConfigs
	}
	resolved, _ := plan.Resolve(p, nil)
	return resolved
}
