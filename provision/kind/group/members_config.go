package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// reconfiguration is a change to the configuration of one member.
type reconfiguration struct {
	vm fleet.VM
	job.MemberChange
}

func (r *reconfiguration) raise(to job.Disruption) { r.Disruption = rollout.Worse(r.Disruption, to) }

// reconfigure returns the change from one stated state of a member to another, with the least that Google must do to the VM.
func (b *builder) reconfigure(vm fleet.VM, was, is *computepb.PreservedState) reconfiguration {
	r := reconfiguration{vm, job.MemberChange{Was: plan.Canonical(plan.PlainState(was)), Is: plan.Canonical(plan.PlainState(is)), Drops: is == nil, Disruption: job.Refresh}}
	r.raise(job.Disruption(b.Plan.Group.GetUpdatePolicy().GetMinimalAction()))
	if policy := b.Group.Manager.GetUpdatePolicy(); policy.GetType() == proactive {
		r.raise(job.Disruption(cmp.Or(policy.GetMinimalAction(), string(job.Replace))))
	}
	state := b.stateAfter(r)
	for _, entry := range plan.StateChanges(vm.GetPreservedStateFromConfig(), state) {
		held, _ := holdingAt(vm.Holdings(), entry)
		given, gives := holdingAt(fleet.HoldingsIn(state), entry)
		switch {
		case entry.Section == plan.StateMetadata, gives && b.completed(given).Same(held) && given.ReadOnly == held.ReadOnly:
		case entry.Section != plan.StateDisks, slices.Index(deviceNames(b.Templates[vm.Intended().Template]), entry.Key) == 0:
			r.raise(job.Replace)
		default:
			r.raise(job.Restart) // so that nothing writes to a disk while it is taken away
		}
	}
	return r
}

func (b *builder) stateAfter(r reconfiguration) *computepb.PreservedState {
	state, _ := rollout.Changed(b.Configs, r.vm.Link.Name, r.MemberChange)
	return state
}

func holdingAt(holdings []fleet.Holding, entry plan.StateEntry) (fleet.Holding, bool) {
	return collect.Find(holdings, func(held fleet.Holding) bool { return held.StateEntry == entry })
}

// noteLosses adds to a step what a member loses and leaves behind by getting a state, under a group's stateful policy.
func (b *builder) noteLosses(step *job.Step, vm fleet.VM, state *computepb.PreservedState, group *computepb.InstanceGroupManager) {
	for _, entry := range plan.StateChanges(vm.GetPreservedStateFromConfig(), state) {
		held, holds := holdingAt(vm.Holdings(), entry)
		given, gives := holdingAt(fleet.HoldingsIn(state), entry)
		rule, covered := policyRule(group, entry)
		what := fmt.Sprintf("%s of %s: %s", plan.Capitalize(entry.String()), vm.Link.Name, held.Name())
		swapped := holds && gives && !b.completed(given).Same(held)
		switch {
		case !holds && gives && entry.Section == plan.StateDisks && slices.Contains(deviceNames(b.Templates[vm.Intended().Template]), entry.Key):
			step.Loses = append(step.Loses, what+"the one that it has now, which is not stateful")
		case !holds:
		case swapped && entry.Section == plan.StateDisks:
			step.Loses = append(step.Loses, what+" is detached and kept, and the member no longer has what is on it")
		case !gives && !covered && !held.ReadOnly:
			step.Loses = append(step.Loses, what+" is no longer stateful")
		case !swapped && !held.Perishes && (given.Perishes || !gives && rule == plan.DeletedWithVM):
			step.Loses = append(step.Loses, what+" will be deleted with its member")
		}
		if kept, known := b.noteOf(vm, held); known && (swapped || !gives && !covered) {
			step.Leaves = append(step.Leaves, kept)
		}
	}
}

func (b *builder) refuseIfBehind(vm fleet.VM, pending string) {
	if pending != "" {
		b.Refuse("apply.member-behind", "perInstanceConfigs", "Google would give %s %s along with this change, with no gate. "+
			"First bring the group's VMs up to date, or take the group back to the template that they run.", vm.Link.Name, pending)
	}
}

// reconfiguring returns the one step that makes some changes, each through the floor. The group is as it will be by then.
func (b *builder) reconfiguring(group *fleet.Group, changes []reconfiguration) job.Step {
	request := rollout.RemovalRequest{Group: group, Verb: job.ApplyUpdates, Members: map[string]job.MemberChange{}}
	for _, r := range changes {
		request.VMs, request.Members[r.vm.Link.Name] = append(request.VMs, r.vm), r.MemberChange
	}
	step, _ := b.removal(request)
	for _, r := range changes {
		b.noteLossesOfChange(&step, r, group.Manager)
	}
	return step
}

func (b *builder) noteLossesOfChange(step *job.Step, r reconfiguration, group *computepb.InstanceGroupManager) {
	b.noteLosses(step, r.vm, b.stateAfter(r), group)
	if r.Disruption == job.Replace {
		step.Loses = append(step.Loses, b.describe([]fleet.VM{r.vm}, func(held holding) bool { return held.perishes && !held.stateful })...)
	}
}

var disruptionClauses = map[job.Disruption]string{
	job.Refresh: "keeps running", job.Restart: "is restarted", job.Replace: "is made again under its name, with its stateful disks",
}

// configureMembers gives each member that stays what the plan has changed of it, in a step of its own.
func (c *change) configureMembers(leavers []fleet.VM) {
	held := c.heldMembers()
	var changes []reconfiguration
	for _, name := range collect.SortedSet(collect.KeysOf(held, statedMembers(c.Plan.PerInstanceConfigs)), slices.Collect(maps.Keys(c.Configs))) {
		vm, present := c.member(name)
		was, is := held.state(name), c.statedState(name)
		outdated := c.outdatedRules(name, was, is)
		if !c.edited(held, name) && len(outdated) == 0 || slices.Contains(namesOf(leavers), name) || !present && is != nil {
			continue
		}
		from, to, live := was, is, plan.PlainState(c.Configs.State(name))
		for _, entry := range outdated {
			from, to = withEntry(from, live, entry), withEntry(to, underRules(live, c.Want), entry)
		}
		var r reconfiguration
		if present {
			r = c.reconfigure(vm, from, to)
		}
		switch {
		case !present || rollout.InEffect(c.Configs, name, r.MemberChange):
			c.Then(job.Step{Title: "Record the settings of " + name, Reason: "The cloud needs no change for this.",
				Call: &job.Call{Verb: job.Record, Records: held.recordsFor(name, is)}})
		case vm.Standby() || vm.Link.Location == "":
			c.Refuse("apply.member-standby", "perInstanceConfigs", "%s is stopped, suspended or not yet made, so its settings cannot be applied now.", name)
		default:
			c.refuseIfBehind(vm, c.pendingFor(vm))
			c.checkSources(name, vm, withoutUnchanged(was, is), nil)
			changes = append(changes, r)
		}
	}
	if len(changes) == 0 {
		return
	}
	slices.SortStableFunc(changes, func(a, b reconfiguration) int { return int(b.vm.Report.State - a.vm.Report.State) }) // the sick first
	whole := c.reconfiguring(c.groupByThen(), changes).Removal
	for i, r := range changes {
		name, one := r.vm.Link.Name, *whole
		one.VMs, one.Members, one.Soaks = []plan.Link{r.vm.Link}, map[string]job.MemberChange{name: r.MemberChange}, i < len(changes)-1
		one.Records = held.recordsFor(name, c.statedState(name))
		step := job.Step{Title: "Change the settings of " + name, Removal: &one, Reason: fmt.Sprintf("This changes its %s. It %s.",
			cmp.Or(plan.NameEntries(plan.StateChanges(r.vm.GetPreservedStateFromConfig(), c.stateAfter(r))), "configuration"), disruptionClauses[r.Disruption])}
		step.Leaves = c.inherited(c.Link, name, c.stateAfter(r))
		c.noteLossesOfChange(&step, r, c.Want)
		c.Then(step, c.Ends()...)
	}
}

// outdatedRules lists what a restore has put into a member's configuration under a rule that the plan's stateful policy no
// longer has. A configuration outranks the policy, so the new rule would not reach those disks and addresses by itself.
func (c *change) outdatedRules(name string, was, is *computepb.PreservedState) []plan.StateEntry {
	live := c.Configs.State(name)
	followed := ruledBy(live, c.heldGroup())
	if c.Previous != nil { // the ledger has the new rule already after a job that ended half way
		followed = append(followed, ruledBy(live, c.Previous.Group)...)
	}
	stated := slices.Concat(plan.StateChanges(nil, was), plan.StateChanges(nil, is))
	return slices.DeleteFunc(plan.StateChanges(live, underRules(live, c.Want)), func(entry plan.StateEntry) bool {
		return !slices.Contains(followed, entry) || slices.Contains(stated, entry)
	})
}

// withoutUnchanged returns the entries of a newer state that an older lacks or has otherwise.
func withoutUnchanged(was, is *computepb.PreservedState) *computepb.PreservedState {
	changed := &computepb.PreservedState{}
	for _, entry := range plan.StateChanges(was, is) {
		changed = withEntry(changed, plan.PlainState(is), entry)
	}
	return changed
}

// pendingFor is rollout.PendingUpdate after the steps so far.
func (c *change) pendingFor(vm fleet.VM) string {
	r := c.rollout()
	switch {
	case r != nil && r.Staged:
		return r.To.Template.Label()
	case r != nil:
		return ""
	case len(c.configChanges()) > 0:
		return "the group's new labels and metadata"
	default:
		return rollout.PendingUpdate(c.Group.Manager, vm)
	}
}

// checkJoining refuses a member whose name, disk or address something else has.
func (b *builder) checkJoining(configs []*computepb.PerInstanceConfig, leavers []fleet.VM) {
	for _, config := range configs {
		if slices.ContainsFunc(slices.Collect(maps.Keys(b.Instances)), func(link plan.Link) bool { return link.Name == config.GetName() }) {
			b.Refuse("apply.member-name-taken", b.memberField(config.GetName(), ".name"), "There is a VM named %s that is no member, such as one that was taken out. "+
				"Delete it, or give the member another name.", config.GetName())
		}
		b.checkSources(config.GetName(), fleet.VM{}, config.GetPreservedState(), leavers)
	}
}

func (b *builder) memberField(name, rest string) string {
	if i := b.Plan.MemberIndex(name); i >= 0 {
		return plan.Item("perInstanceConfigs", i) + rest
	}
	return ""
}

// checkSources refuses a disk or an address that a member could not take, which would leave it down. vm is zero for a new one.
func (b *builder) checkSources(name string, vm fleet.VM, state *computepb.PreservedState, leavers []fleet.VM) {
	for _, wanted := range fleet.HoldingsIn(state) {
		field := b.memberField(name, ".preservedState."+string(wanted.Section))
		exists, users := b.addressAt(wanted) != nil || wanted.Link.IsZero(), b.addressAt(wanted).GetUsers()
		if wanted.Section == plan.StateDisks {
			exists, users = b.Sources[wanted.Link] != nil || b.Creates(wanted.Link), b.Sources[wanted.Link].GetUsers()
		}
		others := slices.DeleteFunc(steps.LinksOf(users), func(user plan.Link) bool {
			return user == vm.Link || wanted.ReadOnly || slices.ContainsFunc(leavers, func(leaver fleet.VM) bool {
				return leaver.Link == user && !slices.ContainsFunc(leaver.Holdings(), func(held fleet.Holding) bool { return held.Perishes && b.completed(wanted).Same(held) })
			})
		})
		switch {
		case !exists:
			b.Refuse("apply.member-source", field, "There is no %s in %s for %s to have.", wanted.Link.Label(), wanted.Link.Location, name)
		case len(others) > 0:
			b.Refuse("apply.member-source", field, "%s cannot have %s, which belongs to %s.", name, wanted.Name(), others[0].Name)
		case wanted.Link.Zonal() && !vm.Link.IsZero() && wanted.Link.Location != vm.Link.Location:
			b.Refuse("apply.member-source", field, "%s is in %s, and %s is in %s. A member cannot change its zone.", name, vm.Link.Location, wanted.Link.Label(), wanted.Link.Location)
		}
	}
}

// applyPending has the members take the settings that have been written for them and not applied.
func (b *builder) applyPending() {
	var changes []reconfiguration
	for _, vm := range b.running() {
		if b.Configs.Unapplied(vm.Link.Name) {
			r := b.reconfigure(vm, nil, nil)
			r.Drops = !b.Configs.Exists(vm.Link.Name)
			b.refuseIfBehind(vm, rollout.PendingUpdate(b.Group.Manager, vm))
			changes = append(changes, r)
		}
	}
	if len(changes) == 0 {
		return
	}
	step := b.reconfiguring(b.Group, changes)
	b.Title = "Apply the waiting settings in " + b.Group.Link.Label()
	step.Title = b.Title
	b.Add(step)
}

// bringPending says what else reaches some members with the update that a step gives them.
func (b *builder) bringPending(step *job.Step, vms []fleet.VM) {
	for _, vm := range vms {
		if pending := b.Configs.Pending(vm); len(pending) > 0 {
			b.Warn("apply.member-pending", "", "%s has settings that have yet to take effect, and gets them too: %s.", vm.Link.Name, plan.NameEntries(pending))
			b.noteLosses(step, vm, b.Configs.State(vm.Link.Name), b.Group.Manager)
		}
	}
}

// moving lists the members that a rollout takes.
func (b *builder) moving(r *job.Rollout) []fleet.VM {
	return slices.DeleteFunc(b.running(), func(vm fleet.VM) bool { return r.Staged || vm.Intended() == r.To })
}

func (b *builder) rollingStep(title string, r *job.Rollout) job.Step {
	step := job.Step{Title: title, Reason: b.Impact.Summary, Rollout: r}
	b.bringPending(&step, b.moving(r))
	return step
}
