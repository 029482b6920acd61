package provision

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

// ordeal is a random job on a random group, through random events, under a random reading of Google's documents.
type ordeal struct {
	*world
	draw     *rapid.T
	readings sandbox.Readings
	// judged is set if the group has a source of health.
	judged bool
	before *plan.Plan
	size   int
	task
	job *job.Job

	mu sync.Mutex
	// sick counts the VMs that the test has made fail, which are not Drover's doing.
	sick int
	// trusted is set once a person has vouched for the new version, and meddled once something else has set the template.
	trusted, meddled bool
	// ended is the abort, stop or cancel that the job has accepted.
	ended job.Command
	// faults are in force now. faulted is set once there has been one.
	faults  []sandbox.Fault
	faulted bool
	load    int
	drained map[string]bool
	// groups has the last state of the plan's group and of any successor, and last is all of them as one. takers are those
	// that the backend service sends requests to, once that has changed.
	groups map[string]sandbox.Snapshot
	takers []string
	last   sandbox.Snapshot
	// over is set once the job's promises no longer apply.
	over   bool
	breach string
}

// TestJobsKeepTheirPromises holds every state that the sandbox passes through, however briefly, against the preview.
// For more cases: RAPID_SEED=0 go test ./provision -run Promises -rapid.checks 5000
func TestJobsKeepTheirPromises(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			o := newOrdeal(t)
			o.makeGroup()
			if o.task = o.drawTask(); o.promise.Findings.HasErrors() || len(o.promise.Steps) == 0 {
				return // that such a change is refused, or is none, has tests of its own
			}
			o.see(must(o.cloud.Snapshot("web")))
			o.cloud.Observe(o.see)
			o.cloud.ObserveBackends(func(groups []string) {
				o.note(func() { o.takers = groups })
				o.see(sandbox.Snapshot{})
			})
			o.job = must(o.submitTask())
			defer o.explain()
			for range o.number("events", 0, 6) {
				if o.awaitMoment(); !o.meddle() {
					break
				}
			}
			o.judge()
		})
	})
}

func (o *ordeal) explain() {
	if o.draw.Failed() {
		o.draw.Log(o.log(o.job))
	}
}

func (o *ordeal) note(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

// floor is the fewest VMs that the preview said would serve. A job that states no impact must cost none.
func (o *ordeal) floor() int {
	switch impact := o.promise.Impact; {
	case impact == nil, o.badCheck:
		return o.size
	case o.badImage:
		return impact.Stages[0].Fewest
	default:
		return impact.FewestIfWell
	}
}

// see is given the sandbox's own record of who serves, whatever any health check makes of it.
func (o *ordeal) see(changed sandbox.Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.groups[changed.InstanceGroup] = changed
	before, now := o.last, sandbox.Snapshot{At: changed.At}
	for _, path := range slices.Sorted(maps.Keys(o.groups)) {
		if now.VMs = append(now.VMs, o.groups[path].VMs...); o.takers == nil || slices.Contains(o.takers, path) {
			now.Serving += o.groups[path].Serving
		}
	}
	if o.last = now; o.over || o.breach != "" || o.badImage && o.trusted {
		return
	}
	if floor := o.floor() - o.sick; now.Serving < floor {
		o.breach = fmt.Sprintf("%d VMs served, and the preview promised %d: %+v", now.Serving, floor, now)
	}
	reached := 0
	for _, vm := range now.VMs {
		if vm.Template == o.template && vm.Action != "DELETING" {
			reached++
		}
		served := slices.ContainsFunc(before.VMs, func(old sandbox.VMState) bool { return old.Name == vm.Name && old.Serving })
		taken := vm.Action == "DELETING" || vm.Action == "RECREATING" || vm.Action == "RESTARTING"
		if served && taken && o.before.Rollout.DrainHook != "" && !o.drained[vm.Name] {
			o.breach = fmt.Sprintf("%s was taken undrained: %+v", vm.Name, now)
		}
	}
	// Google itself hands the group's template to a VM that it repairs with an update, and in one reading to one that it retries.
	handedOut := o.sick > 0 && o.before.Group.GetInstanceLifecyclePolicy() != nil || o.faulted && o.readings.RetryTakesTemplate
	if o.badImage && !handedOut && reached > o.promise.Impact.Stages[0].VMs {
		o.breach = fmt.Sprintf("a bad image reached %d VMs: %+v", reached, now)
	}
}

// now returns the VMs of the plan's group and of any successor.
func (o *ordeal) now() (now sandbox.Snapshot) {
	now, _ = o.cloud.Snapshot("web") // which also brings the sandbox up to date
	o.note(func() {
		if len(o.groups) > 0 {
			now = o.last
		}
	})
	return now
}

// awaitMoment lets time pass. The moments at which a VM is on its way up or out are short, so they are sought out too.
func (o *ordeal) awaitMoment() {
	if o.oneOf("moment", "any", "in flight", "in flight") == "any" {
		time.Sleep(time.Duration(o.number("ms", 0, 20_000)) * time.Millisecond)
		return
	}
	busy := func() bool {
		return slices.ContainsFunc(o.now().VMs, func(vm sandbox.VMState) bool { return vm.Action != "NONE" })
	}
	limit := time.Now().Add(time.Minute)
	for _, want := range []bool{false, true, false, true}[:2*o.number("nth", 1, 2)] {
		for busy() != want && time.Now().Before(limit) {
			time.Sleep(250 * time.Millisecond)
		}
	}
	time.Sleep(time.Duration(o.number("ms", 0, 3000)) * time.Millisecond)
}

// meddle does one thing to the job, and reports whether it is still there.
func (o *ordeal) meddle() bool {
	j := o.until(o.job, func(*job.Job) bool { return true })
	if j.State.Ended() {
		return false
	}
	switch o.oneOf("event", "command", "command", "command", "crash", "crash in a call", "load", "sick VM", "fault", "mend", "outside template") {
	case "command":
		for range o.number("commands", 1, 2) {
			o.order(job.Command(o.oneOf("command", "pause", "stop", "abort", "resume", "skip-soak", "cancel")))
		}
	case "crash":
		o.restart(time.Duration(o.number("down", 0, 90)) * time.Second)
	case "crash in a call":
		chosen := fault(o.oneOf("how", string(crashBefore), string(crashAfter), string(loseReply)))
		o.wire.breakWith(func(call sent) (now fault) {
			if call.changes() {
				now, chosen = chosen, ""
			}
			return now
		})
	case "load":
		if o.before.Autoscaling != nil && j.Kind == job.Apply && j.Promotion() == nil { // it only rises, since scaling in is the autoscaler's own doing
			o.load = o.number("load", max(o.load, o.size), 12)
			o.ok(o.cloud.SetLoad("web", o.load))
		}
	case "sick VM":
		if serving := slices.DeleteFunc(slices.Clone(o.now().VMs), func(vm sandbox.VMState) bool { return !vm.Serving }); len(serving) > 0 {
			o.note(func() { o.sick++ })
			o.ok(o.cloud.SetHealth(serving[o.number("VM", 0, 99)%len(serving)].Name, false))
		}
	case "fault":
		faults := []sandbox.Fault{sandbox.Outage(), sandbox.RateLimited(), sandbox.StockOut("us-central1-a", ""), sandbox.StuckOperations()}
		if fault := faults[o.number("fault", 0, len(faults)-1)]; !slices.Contains(o.faults, fault) {
			o.note(func() { o.faults, o.faulted = append(o.faults, fault), true })
			o.ok(o.cloud.Inject(fault))
		}
	case "mend":
		o.mend()
	case "outside template":
		if j.Rollout() != nil && j.Promotion() == nil && !slices.Contains(o.faults, sandbox.StuckOperations()) {
			o.meddled = true
			o.edit(o.before, "POST", "/setInstanceTemplate", `{"instanceTemplate": "projects/demo-project/global/instanceTemplates/theirs"}`)
		}
	}
	return true
}

// order gives a command, which the job may refuse, and must after a stop or a cancel.
func (o *ordeal) order(command job.Command) {
	state := must(o.store.Job(o.ctx, o.job.ID)).State
	if o.Command(o.ctx, owner, o.job.ID, command) != nil {
		return
	}
	o.want(o.ended == "" || o.ended == command || state == job.Paused || o.ended == job.Abort && o.hasPaused(), "%s was accepted after %s", command, o.ended)
	o.note(func() {
		o.trusted = o.trusted || command == job.SkipSoak || command == job.Resume && !o.judged
		if command == job.Abort || command == job.Stop || command == job.Cancel {
			o.ended = command
		}
	})
}

func (o *ordeal) hasPaused() bool {
	return slices.ContainsFunc(must(o.store.Events(o.ctx, o.job.ID, 0)), func(event job.Event) bool { return len(event.Message) > 7 && event.Message[:7] == "Paused." })
}

func (o *ordeal) mend() {
	for _, fault := range o.faults {
		o.ok(o.cloud.Lift(fault))
	}
	o.faults = nil
}

// finish lifts every fault, and resumes the job for as long as only people and passing faults have paused it.
func (o *ordeal) finish() *job.Job {
	o.mend()
	j := o.until(o.job, atRest)
	for range 3 {
		if j.State == job.Paused && o.sick == 0 && (!o.badImage || j.Rollout().Back) {
			o.command(j, job.Resume)
			j = o.until(j, atRest)
		}
	}
	time.Sleep(time.Minute) // what the job has set going is its doing too
	o.now()
	o.note(func() { o.over = true })
	return j
}

func (o *ordeal) judge() {
	j := o.finish()
	o.want(o.breach == "", "%s", o.breach)
	o.want(j.Outcome != "", "the job is %s with no reason", j.State)
	r := j.Rollout()
	if o.badImage && o.judged && !o.trusted && r.Soak > 0 { // a successor's first VM is only waited for, before it is gated
		o.want(r.Stages[0].PassedAt.IsZero(), "a bad image passed its first gate")
	}
	o.want(!o.badCheck || j.State != job.Succeeded, "a check that no VM passes was put in place")
	if o.ended == job.Abort && o.sick == 0 {
		o.want(j.State == job.RolledBack, "the job took an abort, and is %s", j.State)
	}
	// A wait outside a rollout may fail at its deadline while Google does.
	waitFailed := o.faulted && j.State == job.Failed && !slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Rollout != nil && s.State == job.StepFailed })
	if !o.badImage && !o.badCheck && o.ended == "" && o.sick == 0 && !waitFailed {
		o.want(j.State == job.Succeeded, "a good change is %s", j.State)
	}
	o.judgeWhatIsSaid()
	if j.Kind != job.Destroy && !o.meddled {
		o.judgeWhatIsLeft(j)
	}
}

// judgeWhatIsSaid holds that the plan is called in place, and so free of drift, only if the sandbox agrees with it.
func (o *ordeal) judgeWhatIsSaid() {
	o.wire.breakWith(nil)
	stored := must(o.store.PlanByKey(o.ctx, o.before.Key()))
	if status := o.status(o.before); status.State == job.InPlace {
		disagreement := o.disagreement(must(o.store.Revision(o.ctx, stored.ID, stored.Applied)).Resolved)
		o.want(disagreement == "", "revision %d is called in place, but %s", stored.Applied, disagreement)
	}
}

// judgeWhatIsLeft holds that the group has its own settings back or shows that it has not, and can be brought back to its plan.
func (o *ordeal) judgeWhatIsLeft(j *job.Job) {
	managed, group := must(o.Managed(o.ctx, owner, o.config.Fleet.GroupStatus(o.ctx, o.subject(o.before)).Group)), o.group(o.before)
	own := (group.GetUpdatePolicy().GetType() == "PROACTIVE") == (o.before.Group.GetUpdatePolicy().GetType() == "PROACTIVE") &&
		group.GetInstanceLifecyclePolicy().GetOnFailedHealthCheck() != "DO_NOTHING" && (o.before.Autoscaling == nil || o.scalingMode(o.before) == "ON")
	abandoned := slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Abandoned })
	o.want(own || len(managed.Overrides) > 0 || j.State == job.Paused || abandoned, "an override is stranded: %v", group)
	switch j.State {
	case job.Succeeded:
		o.want(own && len(managed.Overrides) == 0, "the group is still held: %v", managed.Overrides)
		if j.Kind == job.Apply && o.sick == 0 && !o.badImage { // where nothing judges VMs, or a person vouches for them, a bad one can succeed
			o.wantSettled(o.after)
			o.wantNoChange(o.after)
			o.wantState(o.after, job.InPlace)
		}
	case job.RolledBack:
		o.want(own && len(managed.Overrides) == 0, "the group is still held: %v", managed.Overrides)
		if o.wantDrift(o.subject(o.before)); o.sick == 0 {
			o.wantSettled(o.before)
			o.wantNoChange(o.before)
		}
	case job.Paused, job.Stopped:
		if j.Kind == job.Apply && o.sick == 0 {
			o.wire.breakWith(nil)
			if back := must(o.applyChange(request.Change{Plan: o.before}, request.Consent{DataLoss: true, Unproven: true, Replace: true})); back != nil {
				o.ends(back, job.Succeeded)
			}
			synctest.Wait()
			time.Sleep(time.Minute)
			o.wantSettled(o.before)
			o.want(o.before.Autoscaling != nil || len(o.vms(o.before)) == o.size, "the group has %d VMs", len(o.vms(o.before)))
		}
	default:
	}
}
