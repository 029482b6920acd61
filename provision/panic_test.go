package provision

import (
	"net/http"
	"strings"
	"testing"

	"drover/internal/job"
)

func TestPanicInAGoroutineOfAStepFailsOnlyItsJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hooks = func(http.ResponseWriter, *http.Request) { panic("out of order") }
		j := w.ends(w.begin(webPlan("rollout.checkHook", "check")), job.Failed, "a fault in Drover", "out of order")
		w.want(!strings.Contains(j.Outcome, "goroutine"), "the outcome shows a stack: %s", j.Outcome)
	})
}
