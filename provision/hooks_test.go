package provision

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"drover/internal/job"
	"drover/provision/request"
)

type hookCall struct {
	Event, VM, Zone, Group string
	Address, Template      string
	New                    bool
}

// answerHooks has the hooks answer with the status given, or 200 if answer is nil. It returns what they have been told.
func (w *world) answerHooks(answer func(hookCall) int) func() []hookCall {
	var mu sync.Mutex
	var calls []hookCall
	w.hooks = func(rw http.ResponseWriter, r *http.Request) {
		var call hookCall
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			w.t.Errorf("a hook was sent %v", err)
		}
		mu.Lock()
		defer mu.Unlock()
		if calls = append(calls, call); answer != nil {
			rw.WriteHeader(answer(call))
		}
	}
	return func() []hookCall {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(calls)
	}
}

func events(calls []hookCall) string {
	var all []string
	for _, call := range slices.Compact(calls) {
		all = append(all, call.Event)
	}
	return strings.Join(all, " ")
}

func TestVMIsTakenOnlyOnceDrainedAndHandedBack(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.drainHook", "drain")
		after := onImage(before, "app-v2")
		w.apply(before)
		old, asked := w.templateOf(before), map[string]int{}
		told := w.answerHooks(func(call hookCall) int {
			for _, vm := range w.vms(before) {
				if vm.Name == call.VM && ((vm.Template == old) != (call.Event == "drain") || !vm.Serving) {
					w.t.Errorf("%s was sent for %+v", call.Event, vm)
				}
			}
			if asked[call.VM]++; asked[call.VM] < 4 {
				return http.StatusAccepted
			}
			return http.StatusOK
		})
		w.apply(after)
		w.want(events(told()) == "drain returned drain returned" && told()[0].Zone == "us-central1-a", "the hook was told %v", told())
	})
}

func TestDrainThatNeverEndsPausesAndTouchesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.drainHook", "drain")
		w.apply(before)
		told := w.answerHooks(func(call hookCall) int {
			if call.Event == "drain" {
				return http.StatusAccepted
			}
			return http.StatusNoContent
		})
		w.ends(w.begin(onImage(before, "app-v2")), job.Paused, "Hook drain", "within 60s")
		w.want(events(told()) == "drain aborted" && len(w.vmsOn(before)) == 2, "the hook was told %s", events(told()))
	})
}

func TestDrainHookHearsOfARollback(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.drainHook", "drain")
		w.apply(before)
		told := w.answerHooks(nil)
		w.ends(w.begin(onImage(before, "app-broken")), job.RolledBack)
		w.want(events(told()) == "drain aborted drain returned", "the hook was told %s", events(told()))
		w.wantSettled(before)
	})
}

func TestCheckHookFailsAGateOnlyByAVerdict(t *testing.T) {
	for status, state := range map[int]job.State{
		http.StatusOK: job.Succeeded, http.StatusServiceUnavailable: job.RolledBack,
		http.StatusInternalServerError: job.Paused, http.StatusFound: job.Paused,
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := webPlan("healthCheck", "", "rollout.checkHook", "check")
				after := onImage(before, "app-v2")
				w.apply(before)
				next := w.templateOf(after)
				w.answerHooks(func(call hookCall) int {
					for _, vm := range w.vms(after) {
						if vm.Name == call.VM && vm.Template == next {
							return status
						}
					}
					return http.StatusOK
				})
				w.ends(w.begin(after), state)
			})
		})
	}
}

func TestCheckHookIsToldWhereAVMIsAndWhetherItIsNew(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.checkHook", "check")
		after := onImage(before, "app-v2")
		w.apply(before)
		next, told := w.templateOf(after), w.answerHooks(nil)
		w.until(w.begin(after), inPhase(job.Soaking))
		addresses := map[string]string{}
		for _, vm := range must(w.outside.Instances(w.ctx, "demo-project", "us-central1-a", "")) {
			addresses[vm.GetName()] = vm.GetNetworkInterfaces()[0].GetNetworkIP()
		}
		for _, call := range told() {
			w.want(call.Address == addresses[call.VM] && call.Template != "" && call.New == (call.Template == next), "the hook was told %+v", call)
		}
		w.want(slices.ContainsFunc(told(), func(call hookCall) bool { return call.New }), "the hook heard of no new VM")
	})
}

func TestPlanCannotNameAnAddressAsAHook(t *testing.T) {
	inWorld(t, func(w *world) {
		_, err := w.applyChange(request.Change{Plan: webPlan("rollout.checkHook", "http://127.0.0.1:9/")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "rollout.checkHook")
	})
}
