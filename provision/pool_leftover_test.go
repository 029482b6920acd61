package provision

import (
	"testing"

	"drover/internal/job"
	"drover/internal/sandbox"
)

func TestAPlanIsNotInPlaceWhileItHasASecondPool(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan())
		j := w.until(w.replace(spotPool()), func(j *job.Job) bool { return j.Steps[0].Attempt != nil && !j.Steps[0].Attempt.Operation.IsZero() })
		denied := sandbox.MissingPermission("container.clusters.update")
		w.ok(w.cloud.Inject(denied))
		w.ends(j, job.Failed)
		w.ok(w.cloud.Lift(denied))
		w.want(len(w.poolNames()) == 2, "the pools are %v", w.poolNames())
		w.wantState(spotPool(), job.Mixed)
		w.apply(spotPool())
		w.wantState(spotPool(), job.InPlace)
	})
}
