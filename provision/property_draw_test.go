package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"pgregory.net/rapid"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

func newOrdeal(t *rapid.T) *ordeal {
	o := &ordeal{draw: t, drained: map[string]bool{}, groups: map[string]sandbox.Snapshot{}}
	o.readings = sandbox.Readings{ShedsServing: o.either("sheds serving"), CanaryStalls: o.either("canary stalls"),
		RetryTakesTemplate: o.either("retry takes template"), LastZoneFirst: o.either("last zone first")}
	options := usualCloud
	options.Readings = o.readings
	if o.oneOf("silence", "short", "short", "past the deadline") != "short" {
		options.CheckSilence = 90 * time.Second
	}
	o.world = newWorldWith(t, options)
	return o
}

// number draws evenly. Rapid's own ranges favour small values, which would leave most commands and moments untried.
func (o *ordeal) number(label string, least, most int) int {
	var n int
	for _, bit := range rapid.SliceOfN(rapid.Bool(), 16, 16).Draw(o.draw, label) {
		if n *= 2; bit {
			n++
		}
	}
	n = least + n%(most-least+1)
	o.draw.Logf("%s: %d", label, n)
	return n
}

func (o *ordeal) oneOf(label string, choices ...string) string {
	choice := choices[o.number(label, 0, len(choices)-1)]
	o.draw.Logf("%s is %q", label, choice)
	return choice
}

func (o *ordeal) either(label string) bool { return o.number(label, 0, 1) == 1 }

func (o *ordeal) makeGroup() {
	o.size = o.number("size", 1, 8)
	p := webPlan("group.targetSize", strconv.Itoa(o.size), "location", o.oneOf("location", "us-central1-a", "us-central1"),
		"rollout.steps", o.oneOf("steps", "", "[2, 50%]", "[1, 100%]"), "rollout.onFailure", o.oneOf("onFailure", "", "pause", "rollback"),
		"rollout.drainHook", o.oneOf("drain", "", "", "drain"))
	switch o.oneOf("kind", "plain", "plain", "autoscaled", "stateful", "repaired anywhere") {
	case "autoscaled":
		p = edited(p, "autoscaling", fmt.Sprintf("{minNumReplicas: %d, maxNumReplicas: 12}", o.size))
	case "stateful":
		p = withState(p, "NEVER")
	case "repaired anywhere":
		p = repairedAnywhere(p)
	}
	if !p.Stateful() {
		p = edited(p, "group.updatePolicy", o.oneOf("policy", "", "", "{type: PROACTIVE}", "{maxSurge: {fixed: 0}, maxUnavailable: {fixed: 3}}",
			"{maxSurge: {fixed: 3}, maxUnavailable: {fixed: 3}}"))
	}
	autohealing, backend, pool, hook := o.either("autohealing"), o.either("backend service"), o.either("target pool"), o.either("check hook")
	if o.judged = autohealing || backend || pool || hook; !autohealing {
		p = edited(p, "healthCheck", "")
	}
	if hook {
		p = edited(p, "rollout.checkHook", "check")
	}
	o.answerHooks(o.answer)
	o.apply(p)
	if backend {
		o.ok(o.cloud.AddBackendService("front", "web"))
	}
	if pool {
		o.ok(o.cloud.AddTargetPool("pool", "web", true))
		p = edited(p, "group.targetPools", "[projects/demo-project/regions/us-central1/targetPools/pool]")
		o.apply(p)
	}
	theirs := &computepb.InstanceTemplate{Name: new("theirs"), Properties: must(o.Check(o.ctx, owner, p)).Resolved.Instance}
	o.ok(o.cloud.Do("POST", "global/instanceTemplates", string(plan.Canonical(theirs))))
	time.Sleep(2 * time.Minute)
	o.before = p
}

// answer is both hooks. The check hook tells the truth.
func (o *ordeal) answer(call hookCall) int {
	if call.Event != "check" {
		o.note(func() {
			o.drained[call.VM] = call.Event == "drain" || call.Event == "aborted" && o.drained[call.VM] && o.faulted
		})
		return http.StatusOK
	}
	if !slices.ContainsFunc(o.now().VMs, func(vm sandbox.VMState) bool { return vm.Name == call.VM && vm.Serving }) {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// task is a job that is yet to start.
type task struct {
	promise    *job.Preview
	submitTask func() (*job.Job, error)
	// after is the plan that an apply puts in place, and template its template's name.
	after    *plan.Plan
	template string
	// badImage is set for an image that fails within the soak, and badCheck for a health check that no VM passes.
	badImage, badCheck bool
}

var consentToAll = request.Consent{DataLoss: true}

func (o *ordeal) drawTask() task {
	fewer := o.number("fewer", 0, o.size-1)
	switch o.oneOf("job", "image", "image", "image", "image", "image and more", "image and more", "refresh", "config", "check", "shrink",
		"resize", "recreate", "recreate", "delete", "restart", "replace", "restore", "destroy", "disk", "second group", "second group", "second group") {
	case "image":
		return o.applying(o.drawImage(o.before))
	case "image and more":
		after := edited(o.drawImage(o.before), "group.namedPorts", "[{name: admin, port: 81}]")
		return o.applying(o.drawCheck(o.withSize(after, o.number("new size", 1, 8))))
	case "refresh":
		return o.applying(edited(o.before, "instance.metadata.items[0]", "{key: user-data, value: new}", "group.updatePolicy.minimalAction", "REFRESH"))
	case "config":
		return o.applying(edited(o.before, "group.allInstancesConfig.properties.metadata.agent", "two"))
	case "second group":
		return o.applying(edited(o.withSize(o.drawImage(o.before), o.number("new size", max(1, o.size-1), o.size+1)), "rollout.mode", "replace"))
	case "disk":
		if !o.before.Stateful() {
			return o.applying(o.drawImage(o.before))
		}
		return o.applying(edited(o.before, stateSize, "40", "group.targetSize", strconv.Itoa(o.number("new size", 1, 8))))
	case "check":
		return o.applying(o.drawCheck(o.before))
	case "shrink":
		return o.applying(o.withSize(o.before, fewer))
	case "resize":
		if o.before.Autoscaling != nil {
			return o.acting(kind.Action{Verb: job.ResizeGroup, Min: &fewer, Max: &fewer})
		}
		return o.acting(kind.Action{Verb: job.ResizeGroup, Size: &fewer})
	case "recreate":
		return o.acting(kind.Action{Verb: job.RecreateVMs, VMs: o.drawVMs()})
	case "delete":
		return o.acting(kind.Action{Verb: job.DeleteVMs, VMs: o.drawVMs()})
	case "restart":
		return o.acting(kind.Action{Verb: job.RollingRestart})
	case "replace":
		return o.acting(kind.Action{Verb: job.RollingReplace})
	case "restore":
		return o.restoring()
	default:
		id := o.planID(o.before)
		return task{promise: must(o.Preview(o.ctx, owner, request.Destroy{PlanID: id})), submitTask: func() (*job.Job, error) { return o.submitted(request.Destroy{PlanID: id}, consentToAll) }}
	}
}

func (o *ordeal) drawImage(p *plan.Plan) *plan.Plan {
	return onImage(p, o.oneOf("image", "app-v2", "app-v2", "app-broken", "app-flaky"))
}

func (o *ordeal) drawCheck(p *plan.Plan) *plan.Plan {
	return edited(p, "healthCheck", o.oneOf("check", p.Get("healthCheck"), "{type: HTTP, httpHealthCheck: {port: 80}, checkIntervalSec: 30}",
		"{type: HTTP, httpHealthCheck: {port: 8080}}", "{type: HTTP, httpHealthCheck: {port: 9999}}"))
}

func (o *ordeal) withSize(p *plan.Plan, size int) *plan.Plan {
	if p.Autoscaling != nil {
		p = edited(p, "autoscaling", fmt.Sprintf("{minNumReplicas: %d, maxNumReplicas: %[1]d}", size))
	}
	return edited(p, "group.targetSize", strconv.Itoa(size))
}

func (o *ordeal) drawVMs() (names []string) {
	for i, vm := range o.vms(o.before) {
		if i == 0 || o.either("chosen") {
			names = append(names, vm.Name)
		}
	}
	return names
}

func (o *ordeal) applying(after *plan.Plan) task {
	image := plan.ShortName(after.Instance.GetDisks()[0].GetInitializeParams().GetSourceImage())
	return task{
		promise: o.preview(after), submitTask: func() (*job.Job, error) { return o.applyChange(request.Change{Plan: after}, consentToAll) },
		after: after, template: o.templateOf(after),
		badImage: image == "app-broken" || image == "app-flaky", badCheck: after.HealthCheck.GetHttpHealthCheck().GetPort() == 9999,
	}
}

func (o *ordeal) acting(action kind.Action) task {
	return task{promise: must(o.previewAction(o.before.Key().Group(), action)),
		submitTask: func() (*job.Job, error) { return o.submitAction(o.before.Key().Group(), action, consentToAll) }}
}

// restoring has something else grow the group, and takes that back.
func (o *ordeal) restoring() task {
	if o.before.Autoscaling != nil {
		return o.applying(o.before)
	}
	o.edit(o.before, "POST", "/resize?size="+strconv.Itoa(o.size+2), "")
	time.Sleep(time.Minute)
	settlement := request.Settle{Link: o.before.Key().Group(), Restore: []string{"group.targetSize"}}
	return task{promise: must(o.Preview(o.ctx, owner, settlement)), after: o.before,
		submitTask: func() (*job.Job, error) { return o.submitted(settlement, consentToAll) }}
}
