package provision

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/request"
)

func (w *world) inOrder(plans ...*plan.Plan) []*job.Job {
	var sequence request.Sequence
	for _, p := range plans {
		sequence.Changes = append(sequence.Changes, request.Change{Plan: p})
	}
	return must(w.Submit(w.ctx, owner, sequence, request.Consent{})).Jobs
}

func named(name string, edits ...string) *plan.Plan { return webPlan(append(edits, "name", name)...) }

// threePaused rolls a new image out to groups a, b and c in order, and pauses the first.
func (w *world) threePaused(edits ...string) (parent *job.Job, children []*job.Job) {
	var next []*plan.Plan
	for _, name := range []string{"a", "b", "c"} {
		w.apply(named(name))
		next = append(next, onImage(named(name, edits...), "app-v2"))
	}
	children = w.inOrder(next...)
	w.command(w.until(children[0], inPhase(job.Soaking)), job.Pause)
	w.ends(children[0], job.Paused)
	again := w.inOrder(next...)
	w.want(slices.EqualFunc(again, children, func(a, b *job.Job) bool { return a.ID == b.ID }), "a second click made new jobs")
	return must(w.Job(w.ctx, owner, children[0].ParentID)), children
}

func TestGroupsRollInOrderAndStopAtTheFirstFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, name := range []string{"a", "b", "c"} {
			w.apply(named(name))
		}
		jobs := w.inOrder(onImage(named("a"), "app-v2"), onImage(named("b"), "app-broken"), onImage(named("c"), "app-v2"))
		first, second := w.ends(jobs[0], job.Succeeded), w.ends(jobs[1], job.RolledBack)
		w.want(!second.Steps[0].StartedAt.Before(first.EndedAt), "the second did not wait")
		w.ends(jobs[2], job.Cancelled, "did not succeed")
		w.wantSettled(named("c"))
		parent := w.ends(&job.Job{ID: first.ParentID}, job.Failed, "Roll out group b")
		w.want(len(must(w.Children(w.ctx, owner, parent))) == 3, "the parent has lost a child")
	})
}

func TestASequenceOutlastsAnOutageOfTheDatabaseAtAChildsTurn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(named("a"))
		w.apply(named("b"))
		var struck atomic.Bool
		w.runner.StartChild = func(ctx context.Context, child *job.Job) (string, error) {
			if !struck.Swap(true) {
				return "", errOutage
			}
			return w.startChild(ctx, child)
		}
		jobs := w.inOrder(onImage(named("a"), "app-v2"), onImage(named("b"), "app-v2"))
		w.ends(&job.Job{ID: jobs[1].ParentID}, job.Succeeded)
		w.want(struck.Load(), "the outage never came")
	})
}

func TestWaitingGroupTakesAResizeAndIsRolledAtItsNewSize(t *testing.T) {
	inWorld(t, func(w *world) {
		parent, children := w.threePaused()
		resize := w.actOn(named("b"), kind.Action{Verb: job.ResizeGroup, Size: new(4)})
		w.ends(resize, job.Succeeded)
		worst := w.watch(onImage(named("b"), "app-v2"))
		w.command(children[0], job.Resume)
		w.ends(parent, job.Succeeded)
		second := w.ends(children[1], job.Succeeded)
		_, reached := worst()
		w.want(second.Rollout().Serving == 4 && reached == 4, "it was decided for %d VMs, and reached %d", second.Rollout().Serving, reached)
		w.wantSettled(onImage(named("c"), "app-v2"))
	})
}

func TestHotfixToAWaitingGroupIsWaitedForAndNeverReverted(t *testing.T) {
	inWorld(t, func(w *world) {
		parent, children := w.threePaused()
		fixed := onImage(named("b", "rollout.soak", "5m"), "talos")
		hotfix := w.begin(fixed)
		w.command(children[0], job.Resume)
		w.until(parent, func(j *job.Job) bool { return strings.Contains(j.Steps[1].Status, hotfix.ID) })
		w.ends(hotfix, job.Succeeded)
		w.ends(children[1], job.Failed, "could undo that")
		w.ends(children[2], job.Cancelled)
		w.wantSettled(fixed)
	})
}

func TestChildWhoseWorkWasDoneMeanwhileSucceeds(t *testing.T) {
	inWorld(t, func(w *world) {
		parent, children := w.threePaused()
		w.apply(onImage(named("b"), "app-v2"))
		w.command(children[0], job.Resume)
		w.ends(children[1], job.Succeeded, "in place already")
		w.ends(parent, job.Succeeded)
	})
}

func TestChildThatWouldDoMoreThanItsPreviewIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		_, children := w.threePaused("group.targetSize", "3")
		w.ends(w.actOn(named("b"), kind.Action{Verb: job.ResizeGroup, Size: new(6)}), job.Succeeded)
		w.command(children[0], job.Resume)
		w.ends(children[1], job.Failed, "more than its preview showed", "Resize group b to 3")
		w.want(len(w.vmsOn(named("b"))) == 6, "the group is %v", w.vms(named("b")))
	})
}

func TestCancellingAParentCancelsOnlyTheChildrenThatWait(t *testing.T) {
	inWorld(t, func(w *world) {
		parent, children := w.threePaused()
		w.command(parent, job.Cancel)
		w.ends(parent, job.Cancelled)
		w.ends(children[1], job.Cancelled, "was cancelled")
		w.ends(children[2], job.Cancelled, "was cancelled")
		w.command(children[0], job.Resume)
		w.ends(children[0], job.Succeeded)
		w.wantSettled(named("b"))
	})
}

func TestSequenceSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			jobs := w.inOrder(named("a", "healthCheck", ""), named("b", "healthCheck", ""))
			return &job.Job{ID: jobs[0].ParentID}
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.wantNoChange(named("b", "healthCheck", "")) },
	})
}
