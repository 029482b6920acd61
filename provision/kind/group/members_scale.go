package group

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// A stateful group may hold a quorum, so its members join and leave one at a time, and Drover says which leave.

// insertGroup adds the step that makes the group, with room left for the members that the plan names.
func (b *builder) insertGroup(link plan.Link, body *computepb.InstanceGroupManager, after ...int) int {
	named := len(b.Plan.PerInstanceConfigs)
	if named == 0 {
		return b.Create(link, body, fmt.Sprintf("It makes %s from the template.", plan.Count(int(body.GetTargetSize()), "VM")), after...)
	}
	first := sized(body, max(0, int(body.GetTargetSize())-named))
	if policy := first.UpdatePolicy; policy.GetMaxUnavailable().GetPercent() > 0 && first.GetTargetSize() < leastForPercent {
		policy.MaxUnavailable = nil
	}
	last := b.Create(link, first, fmt.Sprintf("It starts with %s, since the named members are made next.", plan.Count(int(first.GetTargetSize()), "VM")), after...)
	b.Steps[last-1].Call.Records = plan.Canonical(sized(first, int(body.GetTargetSize())))
	return last
}

// addFounders makes a new group's named members. They come together, since none may serve without the others.
func (b *builder) addFounders(link plan.Link, body *computepb.InstanceGroupManager, last int) int {
	configs := b.Plan.PerInstanceConfigs
	b.offerKept(configs, int(body.GetTargetSize())-len(configs))
	if len(configs) == 0 {
		return last
	}
	made := steps.Decode(b.Steps[last-1].Call.Records, &computepb.InstanceGroupManager{})
	b.checkJoining(configs, nil)
	step := b.joining(link, configs)
	step.Call.Records = steps.Marshal(groupNotes{Members: statedMembers(configs)})
	last = b.Add(step, b.Ends()...)
	if patch, differs := steps.PatchStep(link, made, body); differs {
		last = b.Add(patch, last)
	}
	return last
}

func (b *builder) joining(group plan.Link, configs []*computepb.PerInstanceConfig) job.Step {
	step := job.Step{Title: "Add " + listed(configNames(configs)) + " to " + group.Label(), Reason: "A named member is made with its own settings.",
		Call: &job.Call{Verb: job.CreateInstances, Target: group,
			Body: plan.Canonical(&computepb.InstanceGroupManagersCreateInstancesRequest{Instances: configs})}}
	for _, config := range configs {
		step.Leaves = append(step.Leaves, b.inherited(group, config.GetName(), config.GetPreservedState())...)
	}
	return step
}

// admission is the members that join a group of some size.
type admission struct {
	from    int
	named   []*computepb.PerInstanceConfig
	unnamed int
	// gone names the members that have left by then.
	gone []string
	// records, if set, returns what the ledger gets once the group has a size and some named members have joined.
	records func(size int, joined []*computepb.PerInstanceConfig) json.RawMessage
}

// admit adds the steps with which members join, each once the last serves, and returns the last. Nothing waits for that
// one. An empty group has no quorum to keep, so there they come together.
func (b *builder) admit(a admission, last int) int {
	size, link, batch := a.from, b.Group.Link, 1
	if size == 0 {
		batch = max(1, len(a.named), a.unnamed)
	}
	add := func(step job.Step, joined []*computepb.PerInstanceConfig, more int) {
		if a.from > 0 && (size > a.from || b.stillJoining(a.gone) != "") {
			last = b.awaitNewMember(size, last, b.stillJoining(a.gone))
		}
		size += more
		if a.records != nil {
			step.Call.Records = a.records(size, joined)
		}
		last = b.Add(step, append(b.Ends(), last)...)
	}
	for configs := range slices.Chunk(a.named, batch) {
		add(b.joining(link, configs), configs, len(configs))
	}
	for left := a.unnamed; left > 0; left -= batch {
		more := min(batch, left)
		add(growing(link, size+more, "Google makes "+plan.Count(more, "more member")+"."), nil, more)
	}
	return last
}

// stillJoining names the member that joined last if it does not serve while others do, as after a growth that failed or has
// only just ended. Otherwise it returns "".
func (b *builder) stillJoining(gone []string) string {
	members := slices.DeleteFunc(b.running(), func(vm fleet.VM) bool { return slices.Contains(gone, vm.Link.Name) })
	if !slices.ContainsFunc(members, fleet.VM.Serving) {
		return ""
	}
	slices.SortFunc(members, func(x, y fleet.VM) int { return b.joinedAt(y).Compare(b.joinedAt(x)) })
	if newest := members[0]; !newest.Serving() && b.joinedAt(newest).After(b.joinedAt(members[1])) {
		return newest.Link.Name
	}
	return ""
}

// awaitNewMember does not wait for the members that are out of service now, but for those named.
func (b *builder) awaitNewMember(size, after int, awaited ...string) int {
	await := &job.Await{Group: b.Group.Link, AtLeast: size, Deadline: *b.Plan.Rollout.Deadline, CheckHook: b.Plan.Rollout.CheckHook}
	await.Excused = collect.Minus(namesOf(slices.DeleteFunc(b.running(), fleet.VM.Serving)), awaited)
	return b.Add(job.Step{Title: "Wait for the new member", Reason: "Members of a stateful group come and go one at a time.", Await: await}, after)
}

func namesOf(vms []fleet.VM) []string {
	return collect.Map(vms, func(vm fleet.VM) string { return vm.Link.Name })
}

// sinceMark precedes, in the description of a disk that Drover makes for a member, the time at which the member joined.
const sinceMark = " A member since "

// memberSince reads that time. It is zero for any other disk.
func memberSince(disk *computepb.Disk) time.Time {
	_, since, _ := strings.Cut(disk.GetDescription(), sinceMark)
	return gcp.Time(since)
}

// joinedAt tells when a member joined by the oldest thing that it has, since every update makes its VM anew.
func (b *builder) joinedAt(vm fleet.VM) time.Time {
	times := []time.Time{gcp.Time(b.Instances[vm.Link].GetCreationTimestamp())}
	for _, held := range vm.DataDisks() {
		times = append(times, memberSince(b.diskAt(held)), gcp.Time(b.diskAt(held).GetCreationTimestamp()))
	}
	if len(vm.DataDisks()) == 0 {
		for _, held := range vm.Holdings() {
			times = append(times, gcp.Time(b.addressAt(held).GetCreationTimestamp()))
		}
	}
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) == 0 {
		return time.Unix(1<<33, 0) // it has nothing yet, so no other is newer
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// leastNeeded picks the members that leave, in order: those that the plan has stopped naming, those that do not serve,
// those that it does not name, and among equals the newest. It returns nil if there are not as many.
func (b *builder) leastNeeded(candidates []fleet.VM, n int) []fleet.VM {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(vm fleet.VM) bool { return vm.Link.Location == "" })
	if n <= 0 || n > len(candidates) {
		return nil
	}
	held, ranks, ages := b.heldMembers(), map[plan.Link]int{}, map[plan.Link]time.Time{}
	for _, vm := range candidates {
		named := b.Plan.MemberIndex(vm.Link.Name) >= 0
		ranks[vm.Link] = slices.Index([]bool{!named && held[vm.Link.Name] != nil, vm.Report.Down(), !vm.Serving(), !named, true}, true)
		ages[vm.Link] = b.joinedAt(vm)
	}
	slices.SortFunc(candidates, func(x, y fleet.VM) int {
		return cmp.Or(ranks[x.Link]-ranks[y.Link], ages[y.Link].Compare(ages[x.Link]), strings.Compare(y.Link.Name, x.Link.Name))
	})
	return candidates[:n]
}

// dismissal returns the step that deletes some members. The group is as it will be by then.
func (b *builder) dismissal(group *fleet.Group, leavers []fleet.VM) job.Step {
	size := int(group.Manager.GetTargetSize()) - len(leavers)
	leavers = b.underPolicy(leavers, group.Manager)
	step, _ := b.removal(rollout.RemovalRequest{Group: group, Verb: job.DeleteInstances, VMs: leavers, Size: size})
	step.Title = fmt.Sprintf("Resize %s to %d", group.Link.Label(), size)
	step.Loses, step.Keeps, step.Leaves = b.lostWith(leavers), b.leftBy(leavers), b.leftBehind(leavers)
	step.Reason = fmt.Sprintf("It deletes %s. %s", listed(namesOf(leavers)), step.Reason)
	if len(step.Keeps) > 0 {
		step.Reason += " Kept: " + strings.Join(step.Keeps, "; ") + "."
	}
	if len(step.Loses) > 0 {
		step.Reason += " Deleted with them: " + strings.Join(step.Loses, "; ") + "."
	}
	return step
}

// underPolicy returns members as they are once their group has a stateful policy, which a rollout may have made stricter.
func (b *builder) underPolicy(vms []fleet.VM, group *computepb.InstanceGroupManager) (then []fleet.VM) {
	for _, vm := range vms {
		state := &computepb.PreservedState{Disks: map[string]*computepb.PreservedStatePreservedDisk{}}
		for _, device := range statefulDevices(group) {
			for _, disk := range b.Kept[device] {
				if slices.Contains(steps.LinksOf(disk.GetUsers()), vm.Link) {
					state.Disks[device] = &computepb.PreservedStatePreservedDisk{Source: disk.SelfLink}
				}
			}
		}
		proto.Merge(state, vm.GetPreservedStateFromPolicy())
		vm.ManagedInstance = proto.CloneOf(vm.ManagedInstance)
		vm.PreservedStateFromPolicy = underRules(state, group)
		then = append(then, vm)
	}
	return then
}

// changeWithMembers is changeWithSize for a stateful group. Members leave before the stateful policy changes, so that they
// go under the one that was previewed. But one that serves stays until any that takes its place has joined.
func (c *change) changeWithMembers(size *int32) {
	joins, target := c.joinsAndSize(size)
	now := int(c.live.GetTargetSize())
	unnamed := slices.DeleteFunc(c.running(), func(vm fleet.VM) bool { return c.Plan.MemberIndex(vm.Link.Name) >= 0 })
	excess := now + len(joins) - target
	leavers := c.leastNeeded(unnamed, excess)
	if len(leavers) < excess {
		c.Refuse("apply.members-unsettled", "group.targetSize", "The group would have to lose %s, and has only %d that the plan does not name and that can be deleted now.",
			plan.Count(excess, "member"), len(unnamed))
		return
	}
	c.tracksSize = size != nil || int(c.Held.GetTargetSize()) == now
	c.checkJoining(joins, leavers)
	c.offerKept(joins, 0)
	late := slices.DeleteFunc(slices.Clone(leavers), func(vm fleet.VM) bool { return len(joins) == 0 || vm.Report.Down() || c.claimed(vm, joins) })
	displaced := c.displaced(leavers, max(0, now-target))
	c.dismiss(slices.DeleteFunc(slices.Clone(leavers), func(vm fleet.VM) bool { return slices.Contains(namesOf(late), vm.Link.Name) }), displaced)
	policy := c.Want.StatefulPolicy
	if len(late) > 0 {
		policy = c.Held.StatefulPolicy
	}
	if c.Plan.Stateful() { // Google takes configurations only under some settings, and some settings only without them
		c.changeSettings(policy)
	}
	c.configureMembers(leavers)
	c.changeSettings(policy)
	c.Last = c.admit(admission{from: int(c.live.GetTargetSize()), named: joins, unnamed: max(0, -excess), gone: c.gone, records: c.joinRecords}, c.Last)
	if len(late) > 0 {
		c.Last = c.awaitNewMember(int(c.live.GetTargetSize()), c.Last)
		c.dismiss(late, displaced)
		c.changeSettings(c.Want.StatefulPolicy)
	}
	if size != nil && c.Held.GetTargetSize() != *size {
		c.resize(*size)
	}
}

// joinsAndSize returns the named members that join, and the group's size in the end. Unless the plan changes the size, a
// member that it stops naming makes room for one that it starts to name.
func (c *change) joinsAndSize(size *int32) ([]*computepb.PerInstanceConfig, int) {
	joins, now, held := c.absentMembers(), int(c.live.GetTargetSize()), c.heldMembers()
	if size == nil {
		dropped := slices.DeleteFunc(namesOf(c.running()), func(name string) bool { return held[name] == nil || c.Plan.MemberIndex(name) >= 0 })
		return joins, max(now, min(now+len(joins)-len(dropped), int(c.Want.GetTargetSize())))
	}
	returning := c.returning(int(*size) - now - len(joins))
	for _, name := range configNames(returning) {
		c.Restores = append(slices.Clip(c.Restores), c.memberField(name, ""))
	}
	return slices.Concat(returning, joins), int(*size)
}

// displaced names the members that leave only to make room for named ones, which the plan does not say in so many words.
func (c *change) displaced(leavers []fleet.VM, asked int) []string {
	held := c.heldMembers()
	return slices.DeleteFunc(namesOf(leavers[min(asked, len(leavers)):]), func(name string) bool { return held[name] != nil })
}

// claimed reports whether a joining member is to have a disk or an address of one that leaves.
func (b *builder) claimed(vm fleet.VM, joins []*computepb.PerInstanceConfig) bool {
	for _, config := range joins {
		for _, wanted := range fleet.HoldingsIn(config.GetPreservedState()) {
			if slices.ContainsFunc(vm.Holdings(), b.completed(wanted).Same) {
				return true
			}
		}
	}
	return false
}

// completed gives an address both its link and its number.
func (b *builder) completed(held fleet.Holding) fleet.Holding {
	if address := b.addressAt(held); address != nil {
		held.Link, held.Literal = plan.LinkOf(address.GetSelfLink()), address.GetAddress()
	}
	return held
}

func (c *change) dismiss(leavers []fleet.VM, displaced []string) {
	if len(leavers) == 0 {
		return
	}
	step, held := c.dismissal(c.groupByThen(), leavers), c.heldMembers()
	step.Removal.Records = c.sizeRecords(step.Removal.Size)
	for _, name := range namesOf(leavers) {
		if held[name] != nil {
			step.Removal.Records = mergePatches(step.Removal.Records, held.recordsFor(name, nil))
		}
		if slices.Contains(displaced, name) {
			step.Loses = append(step.Loses, "Member "+name+", which makes room for a named one")
		}
	}
	c.Then(step)
	c.gone = append(c.gone, namesOf(leavers)...)
}

// groupByThen returns the group as it will be after the steps so far.
func (c *change) groupByThen() *fleet.Group {
	group := *c.Group
	group.Manager = c.live
	group.VMs = slices.DeleteFunc(slices.Clone(group.VMs), func(vm fleet.VM) bool { return slices.Contains(c.gone, vm.Link.Name) })
	return &group
}

// sizeRecords has the ledger follow the size step by step, so that either revision can be applied after a job that ends half way.
func (c *change) sizeRecords(size int) json.RawMessage {
	c.live = sized(c.live, size)
	if !c.tracksSize {
		return json.RawMessage("{}")
	}
	was := c.Held
	c.Held = sized(was, size)
	return steps.Records(was, c.Held)
}

func (c *change) joinRecords(size int, joined []*computepb.PerInstanceConfig) json.RawMessage {
	records := c.sizeRecords(size)
	for _, config := range joined {
		records = mergePatches(records, c.heldMembers().recordsFor(config.GetName(), c.statedState(config.GetName())))
	}
	return records
}

func mergePatches(first, second json.RawMessage) json.RawMessage {
	patch, _ := jsonpatch.MergeMergePatches(first, second) // both are objects
	return patch
}
