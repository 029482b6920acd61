package provision

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
	"drover/provision/team"
)

func (w *world) freeze(length time.Duration) job.Freeze {
	return must(team.New(w.store, w.config.Projects).Freeze(w.ctx, owner,
		team.FreezeRequest{Project: sandbox.Project, Until: time.Now().Add(length).Format(time.RFC3339), Reason: "the sale"}))
}

// windowIn writes a daily window that opens and closes so long from now.
func windowIn(opens, closes time.Duration) string {
	now := time.Now().UTC()
	return fmt.Sprintf("{from: %q, to: %q, timeZone: UTC}", now.Add(opens).Format("15:04"), now.Add(closes).Format("15:04"))
}

// waitOut lets a deferred job's wait pass, and shows that it goes on no sooner.
func (w *world) waitOut(j *job.Job) {
	w.t.Helper()
	time.Sleep(time.Until(j.WaitsUntil) - time.Second)
	w.ok(w.runner.ResumeDeferred(w.ctx))
	w.want(must(w.store.Job(w.ctx, j.ID)).Deferred(), "the job went on early")
	time.Sleep(time.Second)
	w.ok(w.runner.ResumeDeferred(w.ctx))
}

func TestRolloutWaitsForItsWindowAndLocksNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.window", windowIn(10*time.Minute, time.Hour))
		w.apply(before) // making a group is no rollout
		next, messages := onImage(before, "app-v2"), w.listen()
		w.want(strings.Contains(fmt.Sprint(w.preview(next).Findings), "Waiting until"), "the preview does not say that it waits")
		j := w.ends(w.begin(next), job.Paused, "Waiting until", "its window is daily")
		w.want(w.begin(next).ID == j.ID && len(messages()) == 0, "a second click made a job, or the wait was announced")
		w.wantRefusal(w.Command(w.ctx, owner, j.ID, job.Resume), request.Conflict, "go-ahead")
		w.ends(w.actOn(before, kind.Action{Verb: job.ResizeGroup, Size: new(3)}), job.Succeeded)
		w.waitOut(j)
		w.ends(j, job.Succeeded)
		w.want(len(w.vmsOn(next)) == 3, "the group is %v", w.vms(next))
	})
}

func TestFreezeHoldsARolloutBetweenItsStepsButNotOnItsWayBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		next := onImage(webPlan(), "app-v2")
		j := w.until(w.begin(next), inPhase(job.Soaking))
		w.freeze(5 * time.Minute)
		j = w.ends(j, job.Paused, "owner has frozen demo-project: the sale")
		w.want(j.Rollout().Stage == 1 && j.Rollout().Stages[1].StartedAt.IsZero(), "it rests at %+v", j.Rollout().Stages)
		w.waitOut(j)
		w.ends(j, job.Succeeded)
		w.wantSettled(next)

		j = w.until(w.begin(onImage(webPlan(), "talos")), inPhase(job.Soaking))
		w.freeze(time.Hour)
		w.command(w.ends(j, job.Paused), job.Abort)
		w.ends(j, job.RolledBack)
		w.ends(must(w.applyChange(request.Change{PlanID: j.PlanID, Revision: 1}, request.Consent{})), job.Succeeded)
	})
}

func TestOnlyAnAdminGoesAheadAndTheReasonIsAudited(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		freeze := w.freeze(time.Hour)
		earlier := w.actOn(webPlan(), kind.Action{Verb: job.ResizeGroup, Size: new(3)})
		j := w.ends(w.actOn(webPlan(), kind.Action{Verb: job.ResizeGroup, Size: new(5)}), job.Paused, "the sale")
		w.ends(earlier, job.Stopped, "took its place")
		operator := access.Actor{Name: "operator@example.com", Roles: access.Roles{sandbox.Project: access.Operator}}
		_, denied := errors.AsType[*access.Denied](w.GoAhead(w.ctx, operator, j.ID, "load"))
		w.want(denied, "an operator went ahead")
		w.wantRefusal(w.Command(w.ctx, operator, j.ID, job.GoAhead), request.Invalid, "admin")
		w.wantRefusal(w.GoAhead(w.ctx, owner, j.ID, " "), request.Invalid, "Say why")
		w.ok(w.GoAhead(w.ctx, owner, j.ID, "the load has doubled"))
		w.ends(j, job.Succeeded)
		people := team.New(w.store, w.config.Projects)
		audited := must(people.AuditLog(w.ctx, owner, db.AuditFilter{Limit: 100}))
		w.want(slices.ContainsFunc(audited, func(e access.Entry) bool { return strings.Contains(e.Detail, "the load has doubled") }), "the log holds %v", audited)

		j = w.ends(w.begin(named("other")), job.Paused)
		w.ok(errors.Join(people.LiftFreeze(w.ctx, owner, freeze.ID), w.runner.ResumeDeferred(w.ctx)))
		w.ends(j, job.Succeeded)
	})
}

func TestGoingAheadInACampaignHoldsForOneStage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		began, window := time.Now(), "window: "+windowIn(6*time.Minute, time.Hour)
		campaign := w.until(w.launch(patchDay(window, window)), atStage("stg", (*job.CampaignStage).Deferred))
		w.ok(w.GoAhead(w.ctx, owner, campaign.ID, "a flaw is being exploited"))
		campaign = w.until(campaign, atStage("prod", (*job.CampaignStage).Deferred))
		w.want(strings.Contains(campaign.Steps[1].Status, "Waiting until"), "the stage says %q", campaign.Steps[1].Status)
		w.ends(campaign, job.Succeeded)
		w.want(w.childrenOf(campaign)[1].CreatedAt.Sub(began) >= 5*time.Minute, "production did not wait")
	})
}
