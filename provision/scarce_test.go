package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

var noL4s = sandbox.StockOut("us-central1-a", "g2")

func flexStartPlan(edits ...string) *plan.Plan {
	return edited(webPlan("instance.machineType", "g2-standard-4", "healthCheck", "", "group.targetSize", "0",
		"instance.scheduling", "{provisioningModel: FLEX_START, instanceTerminationAction: DELETE, maxRunDuration: {seconds: 7200}}",
		"group.instanceLifecyclePolicy.defaultActionOnFailure", "DO_NOTHING"), edits...)
}

func (w *world) requestStates() string {
	var states []string
	for _, r := range w.picture().ResizeRequests {
		states = append(states, r.GetName()+":"+r.GetState())
	}
	return strings.Join(states, " ")
}

func TestAResizeRequestWaitsWithoutTroubleUntilItIsGrantedOrCancelled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(flexStartPlan())
		w.ok(w.cloud.Inject(noL4s))
		w.ends(w.act(kind.Action{Verb: job.RequestVMs, Count: 2}), job.Succeeded)
		w.ends(w.act(kind.Action{Verb: job.RequestVMs, Count: 1, RunFor: time.Hour}), job.Succeeded)
		for range 6 {
			time.Sleep(5 * time.Minute)
			w.want(len(w.picture().Trouble) == 0, "waiting is taken for trouble: %v", w.picture().Trouble)
		}
		w.want(strings.Contains(w.picture().ResizeRequests[0].Why(), "RESOURCE_POOL_EXHAUSTED"), "no reason for the wait")

		_, err := w.submitAction(webGroup, kind.Action{Verb: job.ResizeGroup, Size: new(5)}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "waits for VMs")
		_, err = w.applyChange(request.Change{Plan: onImage(flexStartPlan(), "app-v2")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "waits for VMs")

		w.ends(w.act(kind.Action{Verb: job.CancelRequest, Request: "drover-2"}), job.Succeeded)
		w.ok(w.cloud.Lift(noL4s))
		time.Sleep(5 * time.Minute)
		w.want(w.requestStates() == "drover-2:CANCELLED drover-1:SUCCEEDED" && w.picture().Counts().Serving == 2, "%s, with %+v", w.requestStates(), w.picture().Counts())
		_, err = w.submitAction(webGroup, kind.Action{Verb: job.CancelRequest, Request: "drover-1"}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "is SUCCEEDED")
		time.Sleep(2 * time.Hour)
		w.wantDrift(webGroup)
	})
}

func TestAResizeRequestThatGoogleWouldRefuseIsRefusedFirst(t *testing.T) {
	for want, c := range map[string]struct {
		p      *plan.Plan
		action kind.Action
	}{
		"Only Flex-start":      {webPlan(), kind.Action{Count: 1}},
		"repairs off":          {flexStartPlan("group.instanceLifecyclePolicy", ""), kind.Action{Count: 1}},
		"ANY_SINGLE_ZONE":      {flexStartPlan("location", "us-central1"), kind.Action{Count: 1}},
		"1 to 1000":            {flexStartPlan(), kind.Action{Count: 1001}},
		"10 minutes to 7 days": {flexStartPlan(), kind.Action{Count: 1, RunFor: time.Minute}},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(c.p)
				c.action.Verb = job.RequestVMs
				_, err := w.submitAction(c.p.Key().Group(), c.action, request.Consent{})
				w.wantRefusal(err, request.Invalid, want)
			})
		})
	}
}

func requesting(w *world) *job.Job {
	w.apply(flexStartPlan())
	w.ok(w.cloud.Inject(noL4s))
	return w.act(kind.Action{Verb: job.RequestVMs, Count: 2})
}

func TestAResizeRequestSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{start: requesting, ends: job.Succeeded, verify: func(w *world) {
		w.want(w.requestStates() == "drover-1:ACCEPTED", "the requests are %s", w.requestStates())
	}})
}

func TestCancellingAResizeRequestSurvivesEveryFault(t *testing.T) {
	start := func(w *world) *job.Job {
		w.ends(requesting(w), job.Succeeded)
		return w.act(kind.Action{Verb: job.CancelRequest, Request: "drover-1"})
	}
	breakEverywhere(t, trial{start: start, ends: job.Succeeded, verify: func(w *world) {
		w.want(w.requestStates() == "drover-1:CANCELLED", "the requests are %s", w.requestStates())
	}})
}

// The sandbox refuses automatic updates and canaries in such a group, so a rollout that ends well has used neither.
func TestARolloutKeepsToTheRestrictionsOfFallbackTypes(t *testing.T) {
	flexible := func(p *plan.Plan) *plan.Plan {
		return edited(p, "group.updatePolicy", "", "group.distributionPolicy.targetShape", "BALANCED",
			"group.instanceFlexibilityPolicy.instanceSelections", "{own: {rank: 1, machineTypes: [e2-small]}, other: {rank: 2, machineTypes: [n2-standard-2]}}")
	}
	proactive := webPlan("location", "us-central1", "group.targetSize", "3", "group.updatePolicy.type", "PROACTIVE")
	inWorld(t, func(w *world) {
		w.apply(proactive)
		for _, zone := range []string{"a", "b", "c"} {
			w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-"+zone, "e2")))
		}
		after := onImage(flexible(proactive), "app-v2")
		w.apply(after)
		w.ends(w.begin(onImage(after, "app-broken")), job.RolledBack)
		w.wantNoChange(after)
		group := must(w.config.Fleet.Read(w.ctx, after.Key().Group(), time.Now()))
		other := slices.ContainsFunc(group.VMs, func(vm fleet.VM) bool { return group.MachineTypeOf(vm) != "n2-standard-2" })
		w.want(!other && group.Counts().Serving == 3, "the VMs are %v", group.VMs)
		w.want(w.preview(edited(after, "group.updatePolicy.type", "PROACTIVE")).Findings.HasErrors(), "automatic updates are not refused")
	})
}

func TestARolloutThatGivesUpUnreservedGPUsSaysSo(t *testing.T) {
	gpus := webPlan("instance.machineType", "g2-standard-4")
	inPlace := edited(gpus, "group.updatePolicy.replacementMethod", "RECREATE")
	reserved := edited(inPlace, "instance.reservationAffinity",
		"{consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [held]}")
	for name, p := range map[string]*plan.Plan{"in place": inPlace, "surge": gpus, "reserved": reserved, "no GPUs": edited(inPlace, "instance.machineType", "e2-small")} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/reservations",
					`{"name": "held", "specificReservationRequired": true, "specificReservation": {"count": 2, "instanceProperties": {"machineType": "g2-standard-4"}}}`))
				w.apply(p)
				findings := w.preview(onImage(p, "app-v2")).Findings
				warned := slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Rule == "rollout.gives-up-gpus" })
				w.want(warned == (p == inPlace) && !findings.HasErrors(), "%s\nhas the findings %v", p.YAML(), findings)
			})
		})
	}
}

func TestANamesakeElsewhereIsOfferedAsAMove(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		moved := webPlan("location", "us-central1-b")
		renamed := func(f plan.Finding) bool { return f.Rule == "apply.renamed" }
		findings := w.preview(moved).Findings
		i := slices.IndexFunc(findings, renamed)
		w.want(i >= 0 && findings[i].Fix != nil, "the findings are %v", findings)
		w.ok(moved.Apply(*findings[i].Fix))
		preview := w.preview(moved)
		w.want(preview.Replacement != nil && !slices.ContainsFunc(preview.Findings, renamed), "with the fix, the findings are %v", preview.Findings)
	})
}
