package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// obstacle is a reason why a change cannot be made in the group that exists.
type obstacle struct{ rule, field, why string }

// obstacle returns why the plan needs a second group, or nil.
func (c *change) obstacle() *obstacle {
	newTemplate := !slices.ContainsFunc(rollout.Versions(c.Held), func(v job.Version) bool { return v.Template == c.Template() })
	want, have := zoneNames(c.Want), zoneNames(c.live)
	switch {
	case !c.TakesOver.IsZero():
		return &obstacle{"apply.replaces", "replaces", fmt.Sprintf("The plan takes over from %s in %s.", c.TakesOver.Name, c.TakesOver.Location)}
	case len(want) > 0 && !slices.Equal(want, have):
		return &obstacle{"apply.zones-fixed", "group.distributionPolicy.zones", "A group's zones cannot change, and this one has " + plan.Each(have) + "."}
	case c.rolls() && c.networkChange() != nil:
		return c.networkChange()
	case c.portMove() != nil:
		return c.portMove()
	case newTemplate && c.Plan.Rollout.Mode == plan.ModeReplace:
		return &obstacle{"apply.replace-mode", "rollout.mode", "The plan gives every new template a new group."}
	case newTemplate && c.MayReplace && !c.Plan.Stateful() && c.heldCheck() != nil && c.Plan.HealthCheck != nil && !c.probesAsBefore():
		return &obstacle{"apply.new-probe", "healthCheck", "The template and the health check change together, and the old VMs may not pass the new check."}
	default:
		return nil
	}
}

// replacement is the steps that put a second group in the place of the first.
type replacement struct {
	*change
	next plan.Link
	// carried is the plan with the values that others have changed, which the new group keeps.
	carried *plan.Plan
	job.Replacement
}

// longestName is Google's limit for a group.
const longestName = 63

// successor returns the link of the group that a replacement would make.
func (b *builder) successor() plan.Link {
	link := b.Plan.Key().Group()
	if !b.TakesOver.IsZero() && b.Ledger.Find(link) == nil {
		return link
	}
	inUse := collect.Map(b.Ledger.In(plan.Groups), func(line job.Resource) string { return fmt.Sprint(line.Link.Name, line.GoogleID) })
	slices.Sort(inUse)
	link.Name = b.Plan.SuccessorName(inUse, longestName)
	return link
}

// replace makes the successor and proves it before the old group loses anything. Up to the promotion, taking the job
// back deletes only the successor.
func (c *change) replace(why *obstacle, template int) {
	r := &replacement{change: c, next: c.successor(), carried: c.Plan}
	r.Replacement = job.Replacement{Old: c.Link, New: r.next, Why: why.why, Consented: !c.TakesOver.IsZero() || c.Plan.Rollout.Mode == plan.ModeReplace}
	c.Title = "Replace " + cmp.Or(c.TakesOver, c.Plan.Key()).Group().Label()
	if c.Previous != nil {
		r.carried = c.comparison().drift().Untouched(plan.Diff(c.Previous, c.Plan)).Over(c.Plan)
	}
	r.refuse(why)
	if c.Findings.HasErrors() || !c.Missing(r.next) {
		return
	}
	c.ensureCheck(c.healthCheck())
	full, growth := r.body(), r.growth()
	first := r.create(full, growth.Size, template)
	r.chooseBackends()
	joins := len(c.Joining)+len(full.TargetPools) > 0
	if joins && growth.Size > 0 {
		r.tryFirstVM()
	}
	growth.Joined, growth.Heard = r.attach()
	first = r.complete(first, full, "targetPools")
	if growth.Size > 0 {
		r.grow(growth, joins)
	}
	r.complete(first, full, "updatePolicy")

	c.Then(job.Step{Title: "Make " + r.label(r.next) + " the plan's group", Reason: "From here on there is no way back but another replacement.", Commits: true,
		Call: &job.Call{Verb: job.Record, Target: r.next, Promotes: &job.Promotion{Retires: c.Link, From: c.TakesOver}}})
	c.Last = c.retire(c.Group, r.next, c.Last)
	if r.carried.Autoscaling != nil {
		link := r.next.In(plan.Autoscalers)
		c.Last = c.Insert(link, scalerBody(link, r.next, r.carried.Autoscaling), "It comes last, since it would scale in while the two groups share the load.", c.Last)
		c.Steps[c.Last-1].Call.Records = plan.Canonical(scalerBody(link, r.next, c.Plan.Autoscaling))
	}
	c.Last = c.retireLeftovers(r.next, c.Last)
	r.tidy()
	c.await(r.next, c.Last)
	r.describe(growth)
}

// refuse refuses what cannot be carried over to another group.
func (r *replacement) refuse(why *obstacle) {
	hasConfigs := slices.ContainsFunc(r.Group.VMs, func(vm fleet.VM) bool { return vm.GetPreservedStateFromConfig() != nil })
	if r.Plan.Stateful() || len(rules(r.live.GetStatefulPolicy().GetPreservedState())) > 0 || hasConfigs {
		r.Refuse(why.rule, why.field, "%s That takes a second group, and a stateful one cannot be replaced: nothing moves its disks and addresses to another group.", why.why)
		return
	}
	r.refuseForeignTemplate(true)
	if r.editsNamedCheck() {
		r.Refuse("apply.check-shared", "healthCheck.name", "The old group goes by %s until the end. Give the edited check a new name.", r.healthCheck().Label())
	}
	for _, link := range steps.LinksOf(r.targetPools()) {
		if link.Location != r.Plan.Region() {
			r.Refuse("apply.balancer-regional", "location", "The group is in %s, which takes only groups in %s.", link.Label(), link.Location)
		}
	}
	for _, service := range r.backends() {
		switch link := linkOfService(service); {
		case entryIn(service, r.Link).OrchestrationInfo != nil:
			r.Refuse("apply.backend-foreign", "backends", "Another system manages the group's place in %s, and would not follow it.", link.Label())
		case link.Regional() && link.Location != r.Plan.Region() && r.stays(link):
			r.Refuse("apply.balancer-regional", "location", "The group is in %s, which takes only groups in %s.", link.Label(), link.Location)
		}
	}
}

// stays reports whether the new group gets the old one's place in a service: unless the plan once stated that, and no longer does.
func (r *replacement) stays(service plan.Link) bool {
	return r.states(service) || !r.TakesOver.IsZero() || membershipsOf(r.Ledger.Find(r.Link)).settings(service) == nil
}

func (r *replacement) targetPools() []string {
	partial := func(links []string) []string { return collect.Map(steps.LinksOf(links), plan.Link.String) }
	held := r.Held.TargetPools
	if !r.TakesOver.IsZero() {
		held = nil
	}
	return steps.MergeSet(partial(r.live.TargetPools), partial(held), partial(r.Want.TargetPools))
}

// body returns the new group as it is to be in the end.
func (r *replacement) body() *computepb.InstanceGroupManager {
	body := r.bodyOf(r.carried, r.next)
	body.TargetPools = r.targetPools()
	for _, service := range r.backends() { // a balancer must find its port, whoever named that
		if name := service.GetPortName(); plan.UsesNamedPort(service) && len(numbersOf(body.NamedPorts, name)) == 0 {
			body.NamedPorts = append(body.NamedPorts, slices.DeleteFunc(slices.Clone(r.live.NamedPorts), func(port *computepb.NamedPort) bool { return port.GetName() != name })...)
		}
	}
	return body
}

// growth is to the size that the old group has by then, unless the plan asks for more, or changes the size to less.
func (r *replacement) growth() job.Growth {
	now, policy := r.Hold.OwnSize(int(r.live.GetTargetSize())), r.carried.Autoscaling
	least, most := int(r.carried.Group.GetTargetSize()), rollout.MostVMs(r.Group)
	if scaled(policy) {
		least, most = int(policy.GetMinNumReplicas()), int(policy.GetMaxNumReplicas())
	} else if least < now && r.newSize() != nil {
		return job.Growth{Size: least}
	}
	return job.Growth{Size: max(least, min(now, most)), Follows: r.Link, Most: most}
}

// create adds the step that makes the new group with one VM and no traffic, and returns it as made.
func (r *replacement) create(full *computepb.InstanceGroupManager, size, template int) *computepb.InstanceGroupManager {
	first := sized(full, min(size, 1))
	first.TargetPools = nil
	if policy := first.UpdatePolicy; policy.GetMaxSurge().GetPercent()+policy.GetMaxUnavailable().GetPercent() > 0 {
		policy.MaxSurge, policy.MaxUnavailable = nil, nil // only a large group may have them in per cent
	}
	recorded, _ := jsonpatch.MergePatch(plan.Canonical(r.bodyOf(r.Plan, r.next)), r.statedNotes()) // both are objects
	r.Then(job.Step{Title: "Create " + r.label(r.next), Reason: r.Why + " The new group starts with " + plan.Count(min(size, 1), "VM") + ".",
		Call: &job.Call{Verb: job.Insert, Target: r.next, Body: plan.Canonical(first), Records: recorded, Role: job.Successor},
		Undo: &job.Undo{Title: "Delete " + r.label(r.next), Call: job.Call{Verb: job.Delete, Target: r.next}}}, template)
	return first
}

// complete adds the step that gives the new group a field which it was made without, and returns the group with that.
func (r *replacement) complete(made, full *computepb.InstanceGroupManager, field string) *computepb.InstanceGroupManager {
	next := proto.CloneOf(made)
	steps.CopyFields(next, full, field)
	if step, differs := steps.PatchStep(r.next, made, next); differs {
		step.Reason, step.Call.Records = "It was made without its "+field+".", nil
		r.Then(step)
	}
	return next
}

// chooseBackends finds the new group's entry for each service: the old one's with the plan's changes, or a new one.
func (r *replacement) chooseBackends() {
	held := membershipsOf(r.Ledger.Find(r.Link))
	r.Joining = map[plan.Link]*computepb.Backend{}
	for _, service := range r.backends() {
		if link := linkOfService(service); r.stays(link) {
			r.Joining[link] = perInstance(entryFor(r.next, entryIn(service, r.Link)), r.next, max(1, r.live.GetTargetSize()))
		}
	}
	for _, one := range r.statedBackends() {
		switch old := r.Joining[one.link]; {
		case !r.canJoin(one):
		case old != nil:
			r.Joining[one.link] = steps.Patched(old, steps.Records(cmp.Or(held.settings(one.link), &computepb.Backend{}), one.settings))
		default:
			r.Joining[one.link] = r.newEntry(r.next, one)
		}
	}
	r.refuseMixedModes(slices.Collect(maps.Values(r.Joining)))
}

// perInstance shares a whole group's capacity out among its VMs, as Google wants it for a regional group.
func perInstance(entry *computepb.Backend, group plan.Link, size int32) *computepb.Backend {
	if group.Regional() && entry.MaxRate != nil {
		entry.MaxRate, entry.MaxRatePerInstance = nil, new(float32(entry.GetMaxRate())/float32(size))
	}
	if group.Regional() && entry.MaxConnections != nil {
		entry.MaxConnections, entry.MaxConnectionsPerInstance = nil, new((entry.GetMaxConnections()+size-1)/size)
	}
	return entry
}

func (r *replacement) designGrowth(growth job.Growth) *job.Rollout {
	designed := rollout.DesignGrowth(r.next, r.Group.Newest(), job.Version{Template: r.Template()}, growth, r.Plan)
	if len(designed.Metrics) > 0 {
		designed.OldGroup = r.Link
	}
	return designed
}

// tryFirstVM keeps a VM that does not come up from ever getting traffic. The soak comes once a balancer judges it too.
func (r *replacement) tryFirstVM() {
	trial := r.designGrowth(job.Growth{Size: 1})
	trial.Soak, trial.Unproven, trial.Metrics = 0, true, nil
	r.Then(job.Step{Title: "Wait for the first VM of " + r.label(r.next), Reason: "It gets no traffic until it is up.", Rollout: trial})
}

// attach returns the names of the services joined, and of those that speak of the old group's VMs.
func (r *replacement) attach() (joined, heard []string) {
	for _, link := range slices.SortedFunc(maps.Keys(r.Joining), func(a, b plan.Link) int { return cmp.Compare(a.String(), b.String()) }) {
		detach := detaching(r.next, link)
		r.Then(job.Step{Title: "Add " + r.label(r.next) + " to " + link.Label(), Reason: "It takes traffic beside the old group once the service finds it healthy.",
			Call: steps.BackendCall(link, entryIn(r.service(link), r.Link), r.Joining[link]), Undo: &job.Undo{Title: detach.Title, Call: *detach.Call}})
		joined = append(joined, link.Label())
		if slices.ContainsFunc(r.Group.Sources(), func(source health.Source) bool { return source.Name == link.Label() && !source.Silent() }) {
			heard = append(heard, link.Label())
		}
	}
	return joined, heard
}

func (r *replacement) grow(growth job.Growth, joins bool) {
	step := r.Then(job.Step{Title: fmt.Sprintf("Grow %s to %s", r.label(r.next), plan.Count(growth.Size, "VM")), Rollout: r.designGrowth(growth),
		Reason: "Each step is gated and soaks. The old group keeps all its VMs meanwhile."})
	step.Rollout.Unproven = r.Group.Counts().Running == 0 // there is then nothing to lose, and so no reason to ask
	if joins || r.Plan.Rollout.DrainHook != "" {
		step.Undo = &job.Undo{Title: "Drain and delete the VMs of " + r.label(r.next), Removal: r.emptying(&fleet.Group{Link: r.next}, r.backends())}
	}
}

// tidy deletes what only the old group used. A plan keeps its own earlier templates, to go back to.
func (r *replacement) tidy() {
	r.dropHealthChecks(nil, r.Last)
	if r.TakesOver.IsZero() {
		r.prune()
		return
	}
	for _, line := range r.Ledger.In(plan.Templates) {
		if line.Link != r.Template() {
			r.Steps[r.Remove(line, r.Last)-1].Optional = true // something else may use it
		}
	}
	r.DropSupport()
}

func (r *replacement) describe(growth job.Growth) {
	counts := r.Group.Counts()
	r.Peak = counts.Target + growth.Size
	impact := &job.Impact{Disruption: job.Replace, Size: counts.Target, Serving: counts.Serving, Moves: counts.Target, OnFailure: r.Plan.Rollout.OnFailure,
		FewestIfWell: min(counts.Serving, growth.Size), Gates: r.gates(growth), Lost: append([]string{"VM names", "Boot disks", "Addresses"}, r.lostWith(r.Group.VMs)...),
		Summary: fmt.Sprintf("%s grows to %s beside %s, which is drained and deleted only after the last soak.",
			plan.Capitalize(r.label(r.next)), plan.Count(growth.Size, "VM"), r.label(r.Link))}
	if growth.Size > 0 {
		designed := r.designGrowth(growth)
		rollout.DescribeMetrics(impact, designed, *r.Plan.Rollout.Soak)
		for _, stage := range designed.Stages {
			impact.Stages = append(impact.Stages, job.StageImpact{VMs: stage.VMs, Fewest: counts.Serving})
		}
	}
	r.Carried = slices.Clone(growth.Joined)
	for _, pool := range steps.LinksOf(r.targetPools()) {
		r.Carried = append(r.Carried, "target pool "+pool.Name)
	}
	if r.carried.Autoscaling != nil {
		r.Carried = append(r.Carried, "the autoscaler's settings")
	}
	for _, change := range plan.Diff(nil, r.Plan) {
		if strings.Contains(change.New, "instanceGroupManagers/"+r.Link.Name) || strings.Contains(change.New, "instanceGroups/"+r.Link.Name) {
			r.Referrers = append(r.Referrers, "The plan's "+change.Field)
		}
	}
	if r.Ledger.Find(r.Link).Origin == job.Adopted {
		r.Referrers = append(r.Referrers, "The tool that made the group, which would make it again")
	}
	r.Referrers = append(r.Referrers, "Any Terraform, alert policy, dashboard or script that has the name "+r.Link.Name+", which Drover cannot see")
	r.Impact, r.Builder.Replacement = impact, &r.Replacement
}

func (r *replacement) gates(growth job.Growth) (gates []string) {
	if len(steps.HealthChecksOf(r.body())) > 0 {
		gates = append(gates, "The autohealing health check")
	}
	gates = append(gates, collect.Map(growth.Joined, plan.Capitalize)...)
	for _, source := range r.Group.Sources() {
		if name := plan.Capitalize(source.Name); strings.HasPrefix(source.Name, "target pool ") {
			gates = append(gates, name)
		}
	}
	if hook := r.Plan.Rollout.CheckHook; hook != "" {
		gates = append(gates, "Hook "+hook)
	}
	return gates
}
