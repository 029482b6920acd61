package provision

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

const (
	logWriter    = "roles/logging.logWriter"
	metricWriter = "roles/monitoring.metricWriter"
	traceAgent   = "roles/cloudtrace.agent"
	runnerMember = "serviceAccount:app-runner@demo-project.iam.gserviceaccount.com"
)

func withRoles(p *plan.Plan, roles ...string) *plan.Plan {
	return edited(p, "serviceAccount", "{accountId: app-runner, roles: ["+strings.Join(roles, ", ")+"]}")
}

func (w *world) setPolicy(policy access.Policy) {
	w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.SetPolicy(w.ctx, sandbox.Project, policy) }))
}

func (w *world) allowRoles() {
	w.setPolicy(access.Policy{Roles: []string{logWriter, metricWriter, traceAgent}})
}

// wantRoles also counts what a deleted account has left in the policy.
func (w *world) wantRoles(want ...string) {
	w.t.Helper()
	var got []string
	for _, binding := range w.cloud.ProjectPolicy().Bindings {
		for _, member := range binding.Members {
			if binding.Condition == nil && strings.Contains(member, runnerMember) {
				got = append(got, binding.Role)
			}
		}
	}
	w.want(slices.Equal(got, slices.Sorted(slices.Values(want))), "the account has %v, want %v", got, want)
}

// bind and unbind change the project's policy as another tool would.
func (w *world) bind(binding sandbox.Binding) {
	w.ok(w.cloud.EditBindings(func(all []sandbox.Binding) []sandbox.Binding { return append(all, binding) }))
}

func (w *world) unbind(role string) {
	w.ok(w.cloud.EditBindings(func(all []sandbox.Binding) []sandbox.Binding {
		return slices.DeleteFunc(all, func(binding sandbox.Binding) bool { return binding.Role == role && binding.Condition == nil })
	}))
}

func (w *world) destroyPlan(p *plan.Plan) {
	w.t.Helper()
	w.ends(must(w.submitted(request.Destroy{PlanID: w.planID(p)}, request.Consent{DataLoss: true})), job.Succeeded)
}

func TestNoRoleIsGrantedUntilAnAdminAllowsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		p := withRoles(webPlan(), logWriter)
		_, err := w.applyChange(request.Change{Plan: p}, request.Consent{})
		w.want(err != nil && strings.Contains(err.Error(), "may grant no role"), "got %v", err)
		w.allowRoles()
		found := w.preview(withRoles(webPlan(), logWriter, "roles/owner")).Findings
		w.want(found.HasErrors() && slices.ContainsFunc(found, func(f plan.Finding) bool {
			return f.Rule == "server.account-role" && f.Field == "serviceAccount.roles[1]"
		}), "got %v", found)
		w.want(len(w.wire.changes()) == 0, "sent %v", w.wire.changes())
	})
}

func TestEveryKindRemovesItsGrantsAndNoOthers(t *testing.T) {
	template := webPlan("kind", "template", "location", "us-central1", "group", "", "healthCheck", "", "rollout", "")
	for _, p := range []*plan.Plan{webPlan(), vmPlan(), poolPlan(), template} {
		t.Run(string(p.Kind), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.allowRoles()
				w.bind(sandbox.Binding{Role: metricWriter, Members: []string{"group:monitors@example.com"}})
				before := w.cloud.ProjectPolicy()
				w.apply(withRoles(p, logWriter, metricWriter))
				w.wantRoles(logWriter, metricWriter)
				w.wantNoChange(withRoles(p, logWriter, metricWriter))
				w.apply(withRoles(p, logWriter, traceAgent))
				w.wantRoles(logWriter, traceAgent)
				w.destroyPlan(p)
				after := w.cloud.ProjectPolicy()
				after.Etag = before.Etag
				w.want(reflect.DeepEqual(after, before), "the policy is %+v, and was %+v", after, before)
			})
		})
	}
}

func TestWhatOthersGrantTheAccountStays(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.apply(withRoles(webPlan(), logWriter))
		byDay := sandbox.Binding{Role: logWriter, Members: []string{runnerMember}, Condition: &sandbox.Condition{Title: "day", Expression: "request.time.getHours() < 18"}}
		w.bind(byDay)
		w.bind(sandbox.Binding{Role: traceAgent, Members: []string{runnerMember}})
		w.want(must(w.Drift(w.ctx, owner, webPlan().Key().Group())).State == job.InPlace, "another's grant is drift")
		w.apply(withRoles(webPlan()))
		w.wantRoles(traceAgent)
		w.want(slices.ContainsFunc(w.cloud.ProjectPolicy().Bindings, func(b sandbox.Binding) bool { return reflect.DeepEqual(b, byDay) }), "the conditional grant is gone")
	})
}

func TestAWriteInBetweenIsNotLost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.wire.breakWith(func(call sent) fault {
			if strings.HasSuffix(call.path, ":setIamPolicy") && call.nth < 2 {
				w.bind(sandbox.Binding{Role: []string{metricWriter, traceAgent}[call.nth], Members: []string{runnerMember}})
			}
			return ""
		})
		w.apply(withRoles(webPlan(), logWriter))
		w.wantRoles(logWriter, metricWriter, traceAgent)
	})
}

func TestAGrantWhoseAnswerNeverCameIsStillRevoked(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.apply(withRoles(webPlan()))
		denied := sandbox.MissingPermission("resourcemanager.projects.getIamPolicy")
		w.wire.breakWith(func(call sent) fault {
			if !strings.HasSuffix(call.path, ":setIamPolicy") {
				return ""
			}
			w.ok(w.cloud.Inject(denied))
			return loseReply
		})
		failed := w.ends(w.begin(withRoles(webPlan(), logWriter)), job.Failed)
		w.want(strings.Contains(failed.Steps[0].Command, "modifiedGrantsByRole"), "the remedy is %q", failed.Steps[0].Command)
		w.wantRoles(logWriter)
		w.wire.breakWith(nil)
		w.want(must(w.Drift(w.ctx, owner, webPlan().Key().Group())).State == job.Unconfirmed, "a policy that cannot be read confirms the plan")
		w.ok(w.cloud.Lift(denied))
		w.want(must(w.Drift(w.ctx, owner, webPlan().Key().Group())).State == job.Drifted, "the grant does not show")
		w.apply(withRoles(webPlan()))
		w.wantRoles()
	})
}

func TestARolloutHasBothRevisionsRolesAndTakesBackItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.apply(withRoles(webPlan(), logWriter))
		j := w.begin(withRoles(onImage(webPlan(), "app-flaky"), metricWriter))
		w.until(j, func(j *job.Job) bool { return j.Rollout().Phase != "" })
		w.wantRoles(logWriter, metricWriter)
		w.ends(j, job.RolledBack)
		w.wantRoles(logWriter)
		w.wantNoChange(withRoles(webPlan(), logWriter))
		w.apply(withRoles(onImage(webPlan(), "app-v2"), metricWriter))
		w.wantRoles(metricWriter)
	})
}

func TestARollbackLeavesARoleThatSomebodyElseHadGranted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.apply(withRoles(webPlan()))
		w.bind(sandbox.Binding{Role: logWriter, Members: []string{runnerMember}})
		for _, roles := range [][]string{{logWriter}, {logWriter, metricWriter}} {
			w.ends(w.begin(withRoles(onImage(webPlan(), "app-broken"), roles...)), job.RolledBack)
			w.wantRoles(logWriter)
			w.wantNoChange(withRoles(webPlan()))
		}
	})
}

func TestAPlanThatTakesOverHasTheRoles(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		w.apply(withRoles(webPlan(), logWriter))
		moved := withRoles(webPlan("location", "us-central1-b", "replaces", "us-central1-a/web"), metricWriter)
		w.apply(moved)
		w.wantRoles(metricWriter)
		w.wantNoChange(moved)
		w.destroyPlan(moved)
		w.wantRoles()
	})
}

func TestARevokedRoleIsDriftUntilItIsSettled(t *testing.T) {
	inWorld(t, func(w *world) {
		p, link, field := withRoles(webPlan(), logWriter, metricWriter), webPlan().Key().Group(), []string{"serviceAccount.roles"}
		w.allowRoles()
		w.apply(p)
		w.unbind(metricWriter)
		drift := must(w.Drift(w.ctx, owner, link)).Drift
		w.want(len(drift) == 1 && strings.Contains(drift[0].Old, metricWriter) && !strings.Contains(drift[0].New, metricWriter), "the drift is %+v", drift)
		w.want(len(w.preview(p).Drift) == 1, "the preview lists %v", w.preview(p).Drift)
		w.wantNoChange(p)
		w.ends(must(w.submitted(request.Settle{Link: link, Restore: field}, request.Consent{})), job.Succeeded)
		w.wantRoles(logWriter, metricWriter)

		w.unbind(metricWriter)
		w.want(must(w.submitted(request.Settle{Link: link, Keep: field}, request.Consent{})) == nil, "keeping started a job")
		w.want(must(w.Drift(w.ctx, owner, link)).State == job.InPlace, "the plan is not in place")
		w.wantNoChange(withRoles(webPlan(), logWriter))
	})
}

func TestRolesAreAuditedExportedAndNeverRegrantedWithoutApproval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.allowRoles()
		id := w.apply(withRoles(webPlan(), logWriter, metricWriter)).PlanID
		w.apply(withRoles(webPlan(), logWriter))
		var lines []string
		for _, entry := range must(w.store.AuditLog(w.ctx, db.AuditFilter{Scope: access.Scope{All: true}, Deed: access.Entitling, Limit: 10})) {
			lines = append(lines, entry.Detail)
		}
		w.want(len(lines) == 2 && strings.Contains(strings.Join(lines, " "), "Revoke "+metricWriter+" from"), "the audit log has %q", lines)

		file := must(w.Export(w.ctx, owner, request.Change{PlanID: id}))
		w.want(strings.Contains(file.Text, "member  = google_service_account.app_runner.member") &&
			strings.Contains(file.Text, `"demo-project `+logWriter+" "+runnerMember+`"`) && !strings.Contains(file.Text, "serviceAccount.roles"), "exported:\n%s", file.Text)

		w.setPolicy(access.Policy{Approval: true, Roles: []string{logWriter, metricWriter}})
		_, err := w.applyChange(request.Change{PlanID: id, Revision: 1}, request.Consent{})
		awaiting, waits := errors.AsType[*Awaiting](err)
		w.want(waits && strings.Contains(awaiting.Approval.Items[0].Steps[0], "Grant "+metricWriter), "going back gave %v", err)
	})
}

// allowing has a trial start with the roles allowed, and end with these granted.
func allowing(tr trial, roles ...string) trial {
	start, verify := tr.start, tr.verify
	tr.start = func(w *world) *job.Job {
		w.allowRoles()
		return start(w)
	}
	tr.verify = func(w *world) {
		w.wantRoles(roles...)
		verify(w)
	}
	return tr
}

func TestGrantingSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, allowing(applying(withRoles(vmPlan(), logWriter)), logWriter))
}

func TestChangingRolesSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, allowing(applying(withRoles(vmPlan(), logWriter), withRoles(vmPlan(), metricWriter)), metricWriter))
}

func TestRevokingSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, allowing(destroying(withRoles(vmPlan(), logWriter))))
}
