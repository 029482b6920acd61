package provision

import (
	"net/http"
	"testing"

	"drover/internal/job"
)

func TestEitherRevisionCanFollowAShrinkThatFailedHalfWay(t *testing.T) {
	for _, size := range []string{"3", "1"} {
		t.Run(size, func(t *testing.T) {
			inWorld(t, func(w *world) {
				sized := webPlan("group.targetSize", "3", "rollout.drainHook", "drain")
				w.apply(sized)
				first := ""
				w.answerHooks(func(call hookCall) int {
					if first == "" || first == call.VM {
						first = call.VM
						return http.StatusOK
					}
					return http.StatusAccepted
				})
				w.ends(w.begin(edited(sized, "group.targetSize", "1")), job.Failed)
				w.answerHooks(nil)
				next := edited(sized, "group.targetSize", size)
				w.apply(next)
				w.want(w.group(next).GetTargetSize() == next.Group.GetTargetSize(), "the size is %d", w.group(next).GetTargetSize())
				w.wantState(next, job.InPlace)
			})
		})
	}
}
