package provision

import (
	"context"
	"sync"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/kind"
	"drover/provision/request"
)

func TestActionsDuringARolloutAreConflicts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		w.until(w.begin(onImage(webPlan(), "app-v2")), inPhase(job.Soaking))
		for _, action := range []kind.Action{{Verb: job.ResizeGroup, Size: new(5)}, {Verb: job.ResizeGroup, Size: new(1)}} {
			_, err := w.submitAction(webGroup, action, request.Consent{})
			w.wantRefusal(err, request.Conflict, "Another job is under way")
		}
	})
}

// overtaken is a request whose plan is released between two of its reads, so many times.
type overtaken struct {
	request.Request
	times *int
}

func (o overtaken) Prepare(ctx context.Context, env *request.Env, actor access.Actor) (*request.Proposal, error) {
	if *o.times--; *o.times >= 0 {
		return nil, db.ErrNotFound
	}
	return o.Request.Prepare(ctx, env, actor)
}

func TestARequestWhosePlanVanishesIsPreparedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		apply := request.Apply{Change: request.Change{Plan: webPlan()}}
		w.want(len(must(w.Preview(w.ctx, owner, overtaken{apply, new(1)})).Steps) > 0, "the preview has no steps")
		_, err := w.submitted(overtaken{apply, new(100)}, request.Consent{})
		w.wantRefusal(err, request.Conflict, "Try again")
	})
}

func TestAnApplyThatRacesAReleaseIsAnsweredInWords(t *testing.T) {
	if testing.Short() {
		t.Skip("slow; make test-all runs it")
	}
	inWorld(t, func(w *world) {
		for range 20 {
			id := must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: webPlan()}}, request.Consent{})).PlanID
			var racing sync.WaitGroup
			for _, r := range []request.Request{request.Release{PlanID: id}, request.Apply{Change: request.Change{Plan: webPlan()}}, request.Apply{Change: request.Change{PlanID: id}}} {
				racing.Go(func() {
					if _, err := w.submitted(r, request.Consent{}); err != nil && !request.Refused(err, request.Conflict) && !request.Refused(err, request.NotFound) {
						w.t.Errorf("%T: %v", r, err)
					}
				})
			}
			racing.Wait()
			for _, j := range must(w.store.Jobs(w.ctx, db.JobFilter{NotEnded: true})) {
				w.ends(&j, job.Succeeded)
				w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
			}
		}
	})
}
