package provision

import (
	"testing"

	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func TestDiscardWaitsForAJobOnAGroupThatHasReplacedAnother(t *testing.T) {
	inWorld(t, func(w *world) {
		first := webPlan("group.targetSize", "1", "rollout.soak", "2s")
		w.apply(first)
		w.apply(edited(onImage(first, "app-v2"), "rollout.mode", "replace"))
		w.begin(first)
		disk := plan.Link{Project: sandbox.Project, Location: first.Location, Collection: plan.Disks, Name: "data"}
		_, err := w.submitted(request.Discard{Group: w.subject(first), Items: []plan.Link{disk}}, request.Consent{DataLoss: true})
		w.wantRefusal(err, request.Conflict, "Another job is under way")
	})
}
