package provision

import (
	"errors"
	"strings"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/request"
)

var colleague = access.Actor{Name: "colleague@example.com", Person: access.Person{Name: "colleague@example.com"}, Roles: owner.Roles}

func following(c request.Campaign) request.Campaign {
	c.Document.Follow = true
	return c
}

func (w *world) requireApproval() {
	w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.SetPolicy(w.ctx, sandbox.Project, access.Policy{Approval: true}) }))
}

func TestFollowingAsksAgainIfItsRequestLapsesButNotIfItIsRejected(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("base-1", sandbox.Sound)
		w.apply(onBase("stg-a"))
		must(w.submitted(following(patchDay("", "")), request.Consent{}))
		w.requireApproval()
		pending := func() []db.Approval {
			w.ok(w.followFamilies(w.ctx))
			return must(w.PendingApprovals(w.ctx, owner))
		}
		w.publish("base-2", sandbox.Sound)
		older := pending()[0]
		w.publish("base-3", sandbox.Sound)
		w.want(len(pending()) == 2, "the newer image was not asked for")
		w.ends(&job.Job{ID: must(w.Approve(w.ctx, colleague, older.ID)).JobIDs[0]}, job.Succeeded, "base-2")

		again := pending()
		w.want(len(again) == 1 && strings.Contains(again[0].Title(), "base-3"), "after the request for base-3 lapsed, these wait: %+v", again)
		must(w.Reject(w.ctx, colleague, again[0].ID, "not this one"))
		w.want(len(pending()) == 0, "it asked again for an image that was rejected")
	})
}

func TestFollowingLeavesARunThatAPersonHasPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		campaign := w.until(w.launch(following(patchDay("", "approval: true"))), atStage("prod", asked))
		w.command(campaign, job.Pause)
		w.ends(campaign, job.Paused)
		w.publish("base-3", sandbox.Sound)
		w.ok(w.followFamilies(w.ctx))
		w.ends(campaign, job.Paused, "on request")
		obstacle := must(w.store.Campaign(w.ctx, "patch-day")).Obstacle
		w.want(strings.Contains(obstacle, "paused"), "the campaign says %q", obstacle)
	})
}

func TestRequestForACampaignIsForOneDocument(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a")
		w.requireApproval()
		var last *Awaiting
		for _, c := range []request.Campaign{following(patchDay("", "")), patchDay("", "")} {
			_, err := w.submitted(c, request.Consent{})
			w.want(errors.As(err, &last), "no request was filed: %v", err)
		}
		must(w.Approve(w.ctx, colleague, last.Approval.ID))
		w.want(!must(w.store.Campaign(w.ctx, "patch-day")).Document.Follow, "it follows, although the request that was approved did not ask for that")
	})
}
