package provision

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func TestCreationRunsIndependentStepsTogetherAndEndsOnHealthyVMs(t *testing.T) {
	inWorld(t, func(w *world) {
		p := autoscaled(webPlan())
		j := w.apply(p)
		template, check, group := j.Steps[0], j.Steps[1], j.Steps[2]
		w.want(check.StartedAt.Before(template.EndedAt) && !group.StartedAt.Before(template.EndedAt), "steps ran out of order:\n%s", w.log(j))
		w.wantSettled(p)
		w.want(slices.Equal(w.owned(), w.inventory()) && len(w.owned()) == 4, "the ledger holds %v of %v", w.owned(), w.inventory())
		for i, event := range must(w.Events(w.ctx, owner, j.ID, 0)) {
			w.want(event.Number == i+1, "event %d is numbered %d", i+1, event.Number)
		}
		w.wantNoChange(p)
		w.want(len(must(w.Revisions(w.ctx, owner, j.PlanID, db.SpanTo(2, 2)))) == 1, "the same document made another revision")
	})
}

func TestStockOutIsExplainedFailsAtTheDeadlineAndCanBeRetried(t *testing.T) {
	inWorld(t, func(w *world) {
		shortage := sandbox.StockOut("us-central1-a", "")
		w.ok(w.cloud.Inject(shortage))
		j := w.ends(w.begin(webPlan()), job.Failed, "deadline", "What exists:", "group web")
		w.want(strings.Count(w.log(j), "ZONE_RESOURCE_POOL_EXHAUSTED") >= 1 && j.Steps[3].Remedy != "", "no cause was given:\n%s", w.log(j))
		w.ok(w.cloud.Lift(shortage))
		time.Sleep(time.Second)
		retried := must(w.submitted(request.Retry{JobID: j.ID}, request.Consent{}))
		w.want(len(retried.Steps) == 1, "the retry has steps %+v", retried.Steps)
	})
}

func TestFailedOperationFailsTheJobAndRetryMakesOnlyWhatIsMissing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.FailNextOperation("instanceGroupManagers", "QUOTA_EXCEEDED"))
		j := w.ends(w.begin(webPlan()), job.Failed, "QUOTA_EXCEEDED", "template web-")
		w.want(len(w.owned()) == 2 && j.Steps[3].State == job.StepSkipped, "the ledger holds %v", w.owned())
		retried := w.ends(must(w.submitted(request.Retry{JobID: j.ID}, request.Consent{})), job.Succeeded)
		w.want(len(retried.Steps) == 2, "the retry had steps %+v", retried.Steps)
	})
}

func TestOperationThatFailsInPassingIsTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.FailNextOperation("instanceTemplates", "INTERNAL_ERROR"))
		w.apply(webPlan())
	})
}

func TestMissingPermissionNamesTheCommandThatMendsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Inject(sandbox.MissingPermission("compute.healthChecks.create")))
		j := w.ends(w.begin(webPlan()), job.Failed, "compute.healthChecks.create")
		w.want(strings.Contains(j.Steps[1].Command, "add-iam-policy-binding"), "the command is %q", j.Steps[1].Command)
	})
}

func TestTakenNameIsNeverTakenOver(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.begin(webPlan())
		w.ok(w.cloud.AddGroup(sandbox.GroupSpec{Name: "web"})) // between the preview and the call
		w.ends(j, job.Failed, "already exists")
		_, err := w.submitted(request.Retry{JobID: j.ID}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "name is taken")
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 2 && w.group(webPlan()) != nil, "the cloud holds %v", w.inventory())
	})
}

func TestDestructionSparesAGroupThatWasMadeAgainByOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(webPlan()).PlanID
		w.edit(webPlan(), "DELETE", "", "")
		time.Sleep(time.Minute)
		w.ok(w.cloud.AddGroup(sandbox.GroupSpec{Name: "web"}))
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, request.Consent{})), job.Succeeded)
		w.want(len(w.owned()) == 0 && len(w.inventory()) == 2 && w.group(webPlan()) != nil, "the cloud holds %v", w.inventory())
	})
}

func TestDestructionThatCannotFinishDeletesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(autoscaled(webPlan())).PlanID
		w.ok(w.cloud.AddBackendService("front", "web"))
		before := w.inventory()
		_, err := w.submitted(request.Destroy{PlanID: id}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "Backend service front")
		w.want(slices.Equal(before, w.inventory()), "the cloud holds %v", w.inventory())
	})
}

func TestLossOfDataIsNamedAndNeedsConsent(t *testing.T) {
	inWorld(t, func(w *world) {
		kept, perishable := withState(webPlan(), "NEVER"), withState(webPlan(), "ON_PERMANENT_INSTANCE_DELETION")
		id := w.apply(kept).PlanID
		disk := plan.ShortName(must(w.outside.ManagedInstances(w.ctx, kept.Key().Group()))[0].GetPreservedStateFromPolicy().GetDisks()["state"].GetSource())
		destruction := must(w.Preview(w.ctx, owner, request.Destroy{PlanID: id}))
		w.want(len(destruction.Loses()) == 0 && strings.Contains(strings.Join(destruction.Keeps, ""), disk), "it keeps %v", destruction.Keeps)

		for _, p := range []*plan.Plan{edited(kept, "group.statefulPolicy", ""), perishable} {
			_, err := w.applyChange(request.Change{Plan: p}, request.Consent{})
			w.wantRefusal(err, request.Unconfirmed, disk)
		}
		w.ends(must(w.applyChange(request.Change{Plan: perishable}, request.Consent{DataLoss: true})), job.Succeeded)
		_, err := w.applyChange(request.Change{Plan: edited(perishable, "group.targetSize", "1")}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "Disk state")
		_, err = w.submitted(request.Destroy{PlanID: id}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, disk)
	})
}

func TestChangesInPlaceTouchNoVMAndCanBeTakenBack(t *testing.T) {
	plain := webPlan("healthCheck", "", "instance.disks[1]", "{deviceName: state, initializeParams: {diskSizeGb: 10}}")
	for name, edits := range map[string][]string{
		"named ports":     {"group.namedPorts", "[{name: http, port: 80}]"},
		"autoscaler":      {"autoscaling", "{minNumReplicas: 2, maxNumReplicas: 3}"},
		"health check":    {"healthCheck", "{type: TCP, tcpHealthCheck: {port: 22}}"},
		"stateful policy": {"group.statefulPolicy.preservedState", "{disks: {state: {autoDelete: NEVER}}, internalIPs: {nic0: {}}}"},
		"update policy":   {"group.updatePolicy", "{type: PROACTIVE, maxSurge: {fixed: 2}}"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(plain)
				state := func() string {
					group := w.group(plain)
					group.Fingerprint, group.Status.Stateful = nil, nil
					if policy := group.InstanceLifecyclePolicy; policy.GetOnFailedHealthCheck() == "DEFAULT_ACTION" {
						policy.OnFailedHealthCheck = nil
					}
					if kept := group.GetStatefulPolicy().GetPreservedState(); len(kept.GetDisks())+len(kept.GetInternalIPs()) == 0 {
						group.StatefulPolicy = nil
					}
					return string(plan.Canonical(group)) + strings.Join(w.inventory(), " ")
				}
				first, vms, worst := state(), w.vms(plain), w.watch(plain)
				w.want(w.apply(edited(plain, edits...)).Rollout() == nil && state() != first, "the change was not made in place")
				w.wantNoChange(edited(plain, edits...))
				w.ends(must(w.applyChange(request.Change{Plan: plain}, request.Consent{DataLoss: true})), job.Succeeded)
				fewest, _ := worst()
				w.want(state() == first, "the group is\n%s\nand was\n%s", state(), first)
				w.want(fewest == 2 && slices.Equal(vms, w.vms(plain)), "VMs were touched: %v", w.vms(plain))
			})
		})
	}
}

func TestOnlyWhatThePlanChangedIsSent(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan("autoscaling", "{minNumReplicas: 2, maxNumReplicas: 6, cpuUtilization: {utilizationTarget: 0.5}}")
		w.apply(p)
		w.ok(w.cloud.SetLoad("web", 5))
		w.edit(p, "PATCH", "", `{"updatePolicy": {"maxSurge": {"fixed": 4}}}`)
		time.Sleep(time.Minute)
		w.wire.breakWith(nil)
		w.apply(edited(p, "autoscaling.maxNumReplicas", "7", "healthCheck.description", "The front door", "group.updatePolicy.maxUnavailable.fixed", "2"))
		var bodies []string
		for _, call := range w.wire.changes() {
			bodies = append(bodies, call.body)
		}
		want := []string{
			`{"description":"The front door"}`,
			`{"autoscalingPolicy":{"maxNumReplicas":7},"name":"web"}`,
			`{"updatePolicy":{"maxUnavailable":{"fixed":2,"percent":null}}}`,
		}
		w.want(slices.Equal(bodies, want), "sent %q", bodies)
		w.want(w.group(p).GetTargetSize() == 5 && w.group(p).GetUpdatePolicy().GetMaxSurge().GetFixed() == 4, "others' changes were reverted")
	})
}

func TestNewStatefulDiskIsProtectedOnceTheTemplateHasIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(regional("3"))
		after := withState(regional("3"), "NEVER")
		w.apply(after)
		w.wantSettled(after)
		w.want(w.group(after).GetStatefulPolicy().GetPreservedState().GetDisks()["state"] != nil, "the disk is not stateful")
		w.wantNoChange(after)
	})
}

func TestWhatGoogleCannotChangeIsRefusedWithTheWayForward(t *testing.T) {
	inWorld(t, func(w *world) {
		zones := func(names string) []string { return []string{"group.distributionPolicy.zones", names} }
		p := regional("2", zones("[{zone: us-central1-a}, {zone: us-central1-b}]")...)
		w.apply(p)
		w.wantNoChange(edited(p, zones("[{zone: us-central1-b}, {zone: us-central1-a}]")...))
		for _, edits := range [][]string{
			zones("[{zone: us-central1-a}, {zone: us-central1-c}]"),
			{"instance.networkInterfaces[0]", "{network: storage, subnetwork: storage}"},
			{"instance.networkInterfaces[1]", "{network: storage, subnetwork: storage}"},
		} {
			_, err := w.applyChange(request.Change{Plan: edited(p, edits...)}, request.Consent{})
			w.wantRefusal(err, request.ReplaceNotAllowed, "cannot change")
		}
	})
}

func TestClickOnAStalePreviewIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(webPlan()).PlanID
		must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: onImage(webPlan(), "app-v2")}}, request.Consent{}))
		change := request.Change{PlanID: id}
		for _, meanwhile := range []func(){
			func() { w.edit(webPlan(), "POST", "/resize?size=3", "") },
			func() {
				must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: onImage(webPlan(), "talos")}}, request.Consent{}))
			},
		} {
			token := must(w.Preview(w.ctx, owner, request.Apply{Change: change})).Token
			meanwhile()
			time.Sleep(time.Minute)
			_, err := w.applyChange(change, request.Consent{Token: token})
			w.wantRefusal(err, request.Stale, "has changed")
		}
		w.want(len(must(w.Jobs(w.ctx, owner, db.JobFilter{}))) == 1, "a job was started")
	})
}

func TestManyClicksStartOneJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		change := request.Change{Plan: onImage(webPlan(), "app-v2"), Base: 1}
		consent := request.Consent{Token: must(w.Preview(w.ctx, owner, request.Apply{Change: change})).Token}
		ids := make([]string, 6)
		var clicks sync.WaitGroup
		for i := range ids {
			clicks.Go(func() {
				if j, err := w.applyChange(change, consent); err != nil {
					w.t.Errorf("click %d: %v", i, err)
				} else {
					ids[i] = j.ID
				}
			})
		}
		clicks.Wait()
		w.want(len(slices.Compact(ids)) == 1, "the clicks led to jobs %v", ids)
	})
}

func TestEditOfAStaleRevisionIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: webPlan(), Base: request.NewPlan}}, request.Consent{}))
		must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: webPlan("group.targetSize", "3"), Base: 1}}, request.Consent{}))
		_, err := w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: webPlan("group.targetSize", "4"), Base: 1}}, request.Consent{})
		w.wantRefusal(err, request.Conflict, "revision 2")
		_, err = w.applyChange(request.Change{Plan: webPlan("group.targetSize", "4"), Base: request.NewPlan}, request.Consent{})
		w.wantRefusal(err, request.Conflict, "already")
	})
}

func TestCancelSeesTheCallInFlightThroughAndStartsNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.until(w.begin(autoscaled(webPlan())), func(j *job.Job) bool { return j.Steps[2].State == job.StepRunning })
		w.command(j, job.Cancel)
		w.ends(j, job.Cancelled, "What exists:", "group web")
		w.want(slices.Equal(w.owned(), w.inventory()) && len(w.owned()) == 3, "the ledger holds %v of %v", w.owned(), w.inventory())
		w.wantRefusal(w.Command(w.ctx, owner, j.ID, job.Cancel), request.Conflict, "over")
	})
}

func TestInsertThatNeverGotAnAnswerIsStillOurs(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.begin(webPlan())
		w.wire.breakWith(func(call sent) fault {
			if call.changes() && strings.HasSuffix(call.path, "instanceGroupManagers") {
				return loseReply
			}
			return ""
		})
		w.ends(j, job.Failed, "perhaps group web")
		w.wire.breakWith(nil)
		w.wantNoChange(webPlan())
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func TestJobResumesAfterGoogleHasForgottenItsOperation(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.until(w.begin(webPlan()), func(j *job.Job) bool { return j.Steps[2].Attempt != nil })
		w.restart(30 * 24 * time.Hour)
		w.ends(j, job.Succeeded)
		w.want(slices.Equal(w.owned(), w.inventory()), "the ledger holds %v of %v", w.owned(), w.inventory())
	})
}

func TestForgettingAPlanDeletesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.begin(webPlan())
		w.wantRefusal(w.release(j.PlanID), request.Conflict, "has not ended")
		w.ends(j, job.Succeeded)
		w.ok(w.release(j.PlanID))
		w.want(len(w.owned()) == 0 && len(w.inventory()) == 3, "the cloud holds %v", w.inventory())
		w.wantRefusal(w.release(j.PlanID), request.NotFound, "plan")
	})
}

func TestOtherProjectsAreNeverAskedAbout(t *testing.T) {
	inWorld(t, func(w *world) {
		_, err := w.applyChange(request.Change{Plan: webPlan("project", "other-project")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "--project")
		w.want(len(w.wire.all()) == 0, "Google was called: %v", w.wire.all())
	})
}
