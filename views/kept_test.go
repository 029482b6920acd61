package views

import (
	"strings"
	"testing"

	"github.com/a-h/templ"

	"drover/internal/access"
	"drover/internal/job"
)

func TestOnlyAPlanWithoutSnapshotsIsSaidToTakeNone(t *testing.T) {
	for _, snapshots := range []bool{false, true} {
		failed := &job.Rollout{}
		failed.Stateful, failed.SnapshotFirst, failed.To.Name = true, snapshots, "new"
		failed.Phase, failed.Failure = job.Pausing, &job.Failure{}
		pausing := &job.Job{State: job.Running, Steps: []job.Step{{State: job.StepRunning, Rollout: failed}}}

		page, err := templ.ToGoHTML(access.NewContext(t.Context(), access.Owner), revertOffers(JobView{Job: pausing}))
		if err != nil || strings.Contains(string(page), "takes no snapshots") == snapshots {
			t.Errorf("with snapshots %t the page says %s, error %v", snapshots, page, err)
		}
	}
}
