package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"pgregory.net/rapid"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

// ordeal is a rollout of a random group, through random events.
type ordeal struct {
	*world
	draw          *rapid.T
	before, after *plan.Plan
	image         string
	next          string
	job           *job.Job
	impact        *job.Impact

	mu sync.Mutex
	// sick counts the VMs that the test has made fail, which are not Drover's doing.
	sick int
	// skipped is set once a soak has been cut short by command, and meddled once something else has set the template.
	skipped, meddled bool
	faults           []sandbox.Fault
	breach           string
}

// TestRolloutsKeepTheirPromises runs a hundred rollouts. For more: go test ./provision -run Promises -rapid.checks 5000
func TestRolloutsKeepTheirPromises(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			o := &ordeal{world: newWorld(t), draw: t}
			o.makeGroup()
			o.startRollout()
			for range rapid.IntRange(0, 8).Draw(t, "events") {
				time.Sleep(time.Duration(rapid.IntRange(0, 20_000).Draw(t, "ms")) * time.Millisecond)
				if !o.meddle() {
					break
				}
			}
			o.judge()
		})
	})
}

func (o *ordeal) oneOf(label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(o.draw, label)
}

func (o *ordeal) makeGroup() {
	size := rapid.IntRange(1, 12).Draw(o.draw, "size")
	p := webPlan("group.targetSize", strconv.Itoa(size), "location", o.oneOf("location", "us-central1-a", "us-central1"),
		"rollout.steps", o.oneOf("steps", "", "[2, 50%]", "[1, 2, 3]"), "rollout.onFailure", o.oneOf("onFailure", "", "pause", "rollback"),
		"rollout.drainHook", o.oneOf("drain", "", "", "", "drain"))
	switch o.oneOf("kind", "plain", "autoscaled", "stateful") {
	case "autoscaled":
		p = edited(p, "autoscaling", fmt.Sprintf("{minNumReplicas: %d, maxNumReplicas: 16}", size))
	case "stateful":
		p = withState(p, "NEVER")
	}
	if !p.Stateful() {
		p = edited(p, "group.updatePolicy", o.oneOf("policy", "", "{type: PROACTIVE}", "{maxSurge: {fixed: 0}, maxUnavailable: {fixed: 3}}",
			"{maxSurge: {fixed: 3}, maxUnavailable: {fixed: 3}}"))
	}
	health := o.oneOf("health", "autohealing", "backend", "both", "hook", "none")
	if health != "autohealing" && health != "both" {
		p = edited(p, "healthCheck", "")
	}
	if health == "hook" {
		p = edited(p, "rollout.checkHook", "check")
	}
	o.answerHooks(func(call hookCall) int {
		if call.Event == "check" && !slices.ContainsFunc(o.vms(p), func(vm sandbox.VMState) bool { return vm.Name == call.VM && vm.Serving }) {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	o.apply(p)
	if health == "backend" || health == "both" {
		o.ok(o.cloud.AddBackendService("front", "web"))
	}
	theirs := &computepb.InstanceTemplate{Name: new("theirs"), Properties: must(o.Check(o.ctx, owner, p)).Resolved.Instance}
	o.ok(o.cloud.Do("POST", "global/instanceTemplates", string(plan.Canonical(theirs))))
	time.Sleep(time.Minute)
	o.image = o.oneOf("image", "app-v2", "app-broken", "app-flaky")
	o.before, o.after = p, onImage(p, o.image)
}

func (o *ordeal) startRollout() {
	o.impact, o.next = o.preview(o.after).Impact, o.templateOf(o.after)
	o.cloud.Observe(o.see)
	o.job = o.begin(o.after)
}

// see holds every state that the group passes through against the preview.
func (o *ordeal) see(now sandbox.Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	bad := o.image != "app-v2"
	if now.Group != "web" || o.breach != "" || len(o.impact.Gates) == 0 || bad && o.skipped {
		return
	}
	floor, reached := o.impact.FewestIfWell, 0
	if bad {
		floor = o.impact.Stages[0].Fewest
	}
	if floor -= o.sick; now.Serving < floor {
		o.breach = fmt.Sprintf("%d VMs served, and the preview promised %d: %+v", now.Serving, floor, now)
	}
	for _, vm := range now.VMs {
		if vm.Template == o.next && vm.Action != "DELETING" {
			reached++
		}
	}
	if bad && reached > o.impact.Stages[0].VMs {
		o.breach = fmt.Sprintf("a bad image reached %d VMs: %+v", reached, now)
	}
}

// meddle does one thing to the rollout, and reports whether the job is still there.
func (o *ordeal) meddle() bool {
	synctest.Wait()
	j := must(o.store.Job(o.ctx, o.job.ID))
	if j.State.Ended() {
		return false
	}
	note := func(change func()) {
		o.mu.Lock()
		defer o.mu.Unlock()
		change()
	}
	switch o.oneOf("event", "command", "command", "crash", "crash in a call", "load", "sick VM", "fault", "mend", "outside template") {
	case "command":
		if commands := j.Commands(); len(commands) > 0 {
			command := commands[rapid.IntRange(0, 11).Draw(o.draw, "command")%len(commands)]
			note(func() { o.skipped = o.skipped || command == job.SkipSoak })
			o.command(j, command)
		}
	case "crash":
		o.restart(time.Duration(rapid.IntRange(0, 90).Draw(o.draw, "down")) * time.Second)
	case "crash in a call":
		chosen := fault(o.oneOf("how", string(crashBefore), string(crashAfter), string(loseReply)))
		o.wire.breakWith(func(call sent) (now fault) {
			if call.changes() {
				now, chosen = chosen, ""
			}
			return now
		})
	case "load":
		if o.before.Autoscaling != nil {
			o.ok(o.cloud.SetLoad("web", rapid.IntRange(0, 16).Draw(o.draw, "load")))
		}
	case "sick VM":
		if serving := slices.DeleteFunc(o.vms(o.before), func(vm sandbox.VMState) bool { return !vm.Serving }); len(serving) > 0 {
			note(func() { o.sick++ })
			o.ok(o.cloud.SetHealth(serving[rapid.IntRange(0, 99).Draw(o.draw, "VM")%len(serving)].Name, false))
		}
	case "fault":
		fault := rapid.SampledFrom([]sandbox.Fault{sandbox.Outage(), sandbox.RateLimited(), sandbox.StockOut("us-central1-a", "")}).Draw(o.draw, "fault")
		if !slices.Contains(o.faults, fault) {
			o.ok(o.cloud.Inject(fault))
			o.faults = append(o.faults, fault)
		}
	case "mend":
		o.mend()
	case "outside template":
		o.meddled = true
		o.edit(o.before, "POST", "/setInstanceTemplate", `{"instanceTemplate": "projects/demo-project/global/instanceTemplates/theirs"}`)
	}
	return true
}

func (o *ordeal) mend() {
	for _, fault := range o.faults {
		o.ok(o.cloud.Lift(fault))
	}
	o.faults = nil
}

func (o *ordeal) judge() {
	o.mend()
	j := o.until(o.job, atRest)
	o.vms(o.before) // brings the simulation up to date
	o.cloud.Observe(func(sandbox.Snapshot) {})
	defer func() {
		if o.draw.Failed() {
			o.draw.Log(o.log(j))
		}
	}()
	o.mu.Lock()
	breach := o.breach
	o.mu.Unlock()
	o.want(breach == "", "%s", breach)
	o.want(j.Outcome != "", "the job is %s with no reason", j.State)

	r, group := j.Rollout(), o.group(o.before)
	if o.image != "app-v2" && r.HasHealth() && !o.skipped {
		o.want(r.Stages[0].PassedAt.IsZero(), "%s passed its first gate", o.image)
	}
	if j.State == job.RolledBack && o.image == "app-v2" && o.sick == 0 {
		o.want(r.Failure == nil, "a good image was failed: %+v", r.Failure)
	}
	switch {
	case o.meddled, j.State == job.Cancelled, j.State == job.Failed:
	case j.State == job.Succeeded:
		o.want(len(o.vmsOn(o.before)) == 0, "it succeeded with VMs left on the old version")
		fallthrough
	case j.State == job.RolledBack:
		o.want(len(group.GetVersions()) == 1 && must(o.store.Hold(o.ctx, r.Group)) == nil, "the group was left mixed or held")
		o.want((group.GetUpdatePolicy().GetType() == "PROACTIVE") == (o.before.Group.GetUpdatePolicy().GetType() == "PROACTIVE"), "the policy was not put back")
		o.want(o.before.Autoscaling == nil || o.scalingMode(o.before) == "ON", "the autoscaler was not put back")
	case r.Own.AtRest && r.Holding:
		o.want(group.GetUpdatePolicy().GetType() == "OPPORTUNISTIC", "a mixed group was left %s", group.GetUpdatePolicy().GetType())
	}
}
