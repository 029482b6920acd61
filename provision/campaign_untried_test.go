package provision

import (
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

func (w *world) resizeOnBase(name string, size int) {
	w.t.Helper()
	w.ends(must(w.submitAction(onBase(name).Key().Group(), kind.Action{Verb: job.ResizeGroup, Size: new(size)}, request.Consent{})), job.Succeeded)
	time.Sleep(time.Second)
}

func TestAStageWithNoVMHaltsUntilOneRunsTheImage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		w.resizeOnBase("stg-a", 0)
		w.wantWarning(must(w.Preview(w.ctx, owner, patchDay("", ""))), "campaign.untried")
		campaign := w.ends(w.launch(patchDay("", "")), job.Paused, "untried")
		w.command(campaign, job.Resume)
		time.Sleep(5 * time.Second)
		w.ends(campaign, job.Paused, "untried")
		w.wantImage("base-1", "prod-a")

		w.resizeOnBase("stg-a", 1)
		w.command(campaign, job.Resume)
		w.ends(campaign, job.Succeeded)
		w.wantImage("base-2", "prod-a")
	})
}

func TestAStageThatOnlySetsTemplatesHaltsUntilItIsLeftOut(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "prod-a")
		w.apply(onImage(onBase("stg-a", "rollout.mode", "stage"), "base-1"))
		campaign := w.ends(w.launch(patchDay("", "")), job.Paused, "untried")
		w.wantImage("base-1", "prod-a")
		w.command(campaign, job.LeaveOut)
		w.ends(campaign, job.Succeeded)
		w.wantImage("base-2", "prod-a")
	})
}

func TestAGroupEmptiedSinceThePreviewProvesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Broken, "stg-a", "stg-b", "stg-c", "prod-a")
		campaign := w.until(w.launch(patchDay("parallel: 5, approval: true", "")), atStage("stg", asked))
		w.resizeOnBase("stg-a", 0)
		w.command(campaign, job.Approve)
		w.ends(campaign, job.Paused)
		children := w.childrenOf(campaign)
		w.want(len(children) == 2 && children[1].State == job.RolledBack, "the bad image should reach stg-b alone, and the jobs are %+v", children)
	})
}
