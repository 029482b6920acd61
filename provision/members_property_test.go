package provision

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// years is a stateful group under random work, beside a model of whose data each member should have.
type years struct {
	*world
	draw *rapid.T
	plan *plan.Plan
	// data holds each member's mark, and saved the mark in its newest snapshot.
	data, saved map[string]string
	serial      int
}

// Whatever is asked of a stateful group, and whenever the server dies, Drover never has two members away at once, gives
// no member data that it was not asked to, and deletes no disk or snapshot that the preview did not name.
func TestMembersOutliveMonthsOfWork(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("make test-all runs it")
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			y := &years{world: newWorld(t), draw: t, data: map[string]string{}, saved: map[string]string{}}
			y.makeGroup()
			away := y.mostComing()
			for range rapid.IntRange(2, 8).Draw(t, "jobs") {
				y.restart(time.Duration(rapid.IntRange(0, 30*24).Draw(t, "hours")) * time.Hour)
				y.writeNewData()
				y.runJob()
				y.want(away() <= 1, "%d members were away at once", away())
			}
		})
	})
}

func (y *years) pick(label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(y.draw, label)
}

func (y *years) makeGroup() {
	y.plan = quorumPlan(3, "location", y.pick("location", "us-central1-a", "us-central1"), "rollout.keepSnapshots", "2",
		"rollout.snapshot", y.pick("snapshot", "true", "false"), "rollout.drainHook", y.pick("hook", "", "drain"),
		"group.updatePolicy.type", y.pick("updates", "", "PROACTIVE"),
		stateRule, y.pick("rule", plan.NeverDeleted, plan.DeletedWithVM))
	if y.pick("names", "stated", "generated") == "generated" {
		y.plan = edited(y.plan, "perInstanceConfigs", "")
	}
	y.apply(y.plan)
}

func (y *years) names() []string { return namesOf(y.vms(y.plan)) }

func (y *years) writeNewData() {
	y.serial++
	clear(y.data)
	for _, name := range y.names() {
		y.data[name] = fmt.Sprint(name, " ", y.serial)
		y.ok(y.cloud.WriteData(name, "state", y.data[name]))
	}
}

// runJob draws a request, runs it through crashes, and judges the outcome.
func (y *years) runJob() {
	group, next, member := y.plan.Key().Group(), y.plan, y.pick("member", y.names()...)
	var asked request.Request
	switch y.pick("job", "resize", "resize", "roll", "break", "break", "rule", "edit", "snapshot", "restore", "restore", "empty", "recreate") {
	case "break":
		y.breakAndGoBack()
		return
	case "rule":
		next = edited(y.plan, stateRule, y.pick("rule", plan.NeverDeleted, plan.DeletedWithVM))
	case "resize":
		next = y.resized(rapid.IntRange(2, 6).Draw(y.draw, "size"))
	case "roll":
		next = onImage(y.plan, y.pick("image", "app-v1", "app-v2"))
	case "edit":
		if len(y.plan.PerInstanceConfigs) > 0 {
			next = edited(y.plan, "perInstanceConfigs[0].preservedState.metadata.edit", strconv.Itoa(y.serial))
		}
	case "snapshot":
		asked = request.Act{Target: group, Action: kind.Action{Verb: job.SnapshotMembers}}
	case "restore":
		asked = request.Act{Target: group, Action: restoring(member)}
		y.data[member] = y.saved[member]
	case "empty":
		asked = request.Act{Target: group, Action: kind.Action{Verb: job.RecreateEmpty, VMs: []string{member}}}
		y.data[member] = ""
	case "recreate":
		asked = request.Act{Target: group, Action: kind.Action{Verb: job.RecreateVMs, VMs: []string{member}}}
	}
	if asked == nil {
		asked = request.Apply{Change: request.Change{Plan: next}}
	}
	y.run(asked, next)
}

// run takes a request through crashes to its success, after which a plan is in place.
func (y *years) run(asked request.Request, next *plan.Plan) {
	preview := must(y.Preview(y.ctx, owner, asked))
	y.want(!preview.Findings.HasErrors() || hasRule(preview.Findings, "action.no-snapshot"), "%s is refused: %v", preview.Title, preview.Findings)
	if len(preview.Steps) == 0 {
		return
	}
	before, marks := y.stores(), y.marks()
	j := y.crashThrough(must(y.submitted(asked, request.Consent{Token: preview.Token, DataLoss: len(preview.Loses()) > 0})), job.Succeeded)
	y.plan = next
	y.judge(j, preview, before)
	y.noteSnapshots(j, marks)
}

// breakAndGoBack rolls out a broken image once or twice, has that write to each disk it gets, and takes one of the ways out.
func (y *years) breakAndGoBack() {
	var j *job.Job
	before := maps.Clone(y.data)
	for _, machine := range []string{"e2-small", "e2-medium"}[:rapid.IntRange(1, 2).Draw(y.draw, "tries")] {
		marks := y.marks()
		j = y.crashThrough(y.begin(edited(onImage(y.plan, "app-broken"), "instance.machineType", machine)), job.Paused)
		y.noteSnapshots(j, marks)
		y.want(len(j.Rollout().Moved) == 1, "the broken image reached %v", j.Rollout().Moved)
		for name := range j.Rollout().Moved {
			y.data[name] += " migrated"
			y.ok(y.cloud.WriteData(name, "state", y.data[name]))
		}
	}
	ways := []string{"abort", "apply", "mend"}
	if y.plan.Rollout.Snapshots() {
		ways = append(ways, "revert", "revert")
	}
	switch y.pick("way out", ways...) {
	case "mend":
		mended := edited(y.plan, "instance.labels.mended", strconv.Itoa(y.serial))
		y.run(request.Apply{Change: request.Change{Plan: mended}}, mended)
		return
	case "abort":
		y.command(j, job.Abort)
		y.judge(y.crashThrough(j, job.RolledBack), &job.Preview{}, nil)
	case "apply":
		y.run(request.Apply{Change: request.Change{Plan: y.plan}}, y.plan)
	}
	if y.plan.Rollout.Snapshots() {
		y.data = before
		y.run(request.Act{Target: y.plan.Key().Group(), Action: reverting(j)}, y.plan)
	}
}

// noteSnapshots remembers what the members held when a job took their snapshots.
func (y *years) noteSnapshots(j *job.Job, marks map[string]string) {
	for _, snapshot := range y.snapshots() {
		if labels := snapshot.GetLabels(); labels["drover-job"] == j.ID {
			y.saved[labels["drover-member"]] = marks[labels["drover-member"]]
		}
	}
}

// resized names as many members as it has, if the plan names any. A name that has been used may come back.
func (y *years) resized(size int) *plan.Plan {
	next := edited(y.plan, "group.targetSize", strconv.Itoa(size))
	if named := len(next.PerInstanceConfigs); named > 0 {
		next.PerInstanceConfigs = append(next.PerInstanceConfigs[:min(named, size)], quorumPlan(size).PerInstanceConfigs[min(named, size):]...)
	}
	return next
}

func (y *years) crashThrough(j *job.Job, state job.State) *job.Job {
	for range rapid.IntRange(0, 3).Draw(y.draw, "crashes") {
		time.Sleep(time.Duration(rapid.IntRange(0, 15000).Draw(y.draw, "milliseconds")) * time.Millisecond)
		y.restart(time.Duration(rapid.SampledFrom([]int{1, 40, 7200}).Draw(y.draw, "seconds down")) * time.Second)
	}
	return y.ends(j, state)
}

func (y *years) marks() map[string]string {
	marks := map[string]string{}
	for _, name := range y.names() {
		marks[name] = must(y.cloud.ReadData(name, "state"))
	}
	return marks
}

// stores lists the snapshots, and the disks that are no boot disks.
func (y *years) stores() (names []string) {
	for _, zone := range []string{"a", "b", "c", "f"} {
		for _, disk := range must(y.outside.Disks(y.ctx, sandbox.Project, "us-central1-"+zone)) {
			if disk.GetSourceImage() == "" {
				names = append(names, disk.GetName())
			}
		}
	}
	for _, snapshot := range y.snapshots() {
		names = append(names, snapshot.GetName())
	}
	return names
}

func (y *years) judge(j *job.Job, preview *job.Preview, before []string) {
	named := strings.Fields(strings.ReplaceAll(strings.Join(preview.Loses(), " "), ",", ""))
	for _, step := range preview.Steps {
		if step.Call != nil && step.Call.Verb == job.Delete {
			named = append(named, step.Call.Target.Name)
		}
	}
	for _, name := range collect.Minus(before, y.stores()) {
		y.want(slices.Contains(named, name), "%s was deleted, and the preview named only %v:\n%s", name, named, y.log(j))
	}
	for name, mark := range y.marks() {
		y.want(mark == y.data[name], "%s holds %q, want %q:\n%s", name, mark, y.data[name], y.log(j))
	}
	time.Sleep(time.Minute)
	y.wantState(y.plan, job.InPlace)
	loses := must(y.Preview(y.ctx, owner, request.Destroy{PlanID: y.planID(y.plan)})).Loses()
	for _, name := range y.names() {
		doomed := strings.Contains(strings.Join(loses, " "), name+"-")
		y.want(doomed == (y.plan.Get(stateRule) == plan.DeletedWithVM), "under the rule %s, a destruction would lose %v", y.plan.Get(stateRule), loses)
	}
	accounted := len(y.names()) + len(y.snapshots()) + len(must(y.Kept(y.ctx, owner, y.plan.Key().Group())))
	y.want(accounted == len(y.stores()), "of %v, only %d are a member's, a snapshot or listed as kept", y.stores(), accounted)
}
