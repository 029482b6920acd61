package provision

import (
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// scaledToFive applies a plan with no size, whose autoscaler takes the group from two VMs to five.
func (w *world) scaledToFive() *plan.Plan {
	p := inZones(webPlan("group.targetSize", "", "autoscaling", "{minNumReplicas: 2, maxNumReplicas: 9}"), "ab")
	w.apply(p)
	w.ok(w.cloud.SetLoad("web", 5))
	time.Sleep(time.Minute)
	return p
}

func TestAnAutoscalerThatIsReinedInLeavesTheGroupItsSize(t *testing.T) {
	for name, edit := range map[string]func(*plan.Plan) *plan.Plan{
		"off":               func(p *plan.Plan) *plan.Plan { return edited(p, "autoscaling.mode", "OFF") },
		"only out":          func(p *plan.Plan) *plan.Plan { return edited(p, "autoscaling.mode", "ONLY_SCALE_OUT") },
		"off with an image": func(p *plan.Plan) *plan.Plan { return onImage(edited(p, "autoscaling.mode", "OFF"), "app-v2") },
		"off with a move":   func(p *plan.Plan) *plan.Plan { return inZones(edited(p, "autoscaling.mode", "OFF"), "bc") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				after := edit(w.scaledToFive())
				for _, p := range []*plan.Plan{after, edited(after, "autoscaling.minNumReplicas", "3")} {
					w.ends(w.replace(p), job.Succeeded)
					w.want(w.group(p).GetTargetSize() == 5, "the size is %d", w.group(p).GetTargetSize())
					w.wantState(p, job.InPlace)
					w.wantNoChange(p)
				}
			})
		})
	}
}

func TestAStatedSizeHoldsOnceTheAutoscalerIsOff(t *testing.T) {
	inWorld(t, func(w *world) {
		off := edited(w.scaledToFive(), "autoscaling.mode", "OFF")
		_, err := w.applyChange(request.Change{Plan: edited(off, "autoscaling", "")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "Say how many VMs")
		w.apply(off)
		w.apply(edited(off, "group.targetSize", "2"))
		w.want(w.group(off).GetTargetSize() == 2, "the size is %d", w.group(off).GetTargetSize())
	})
}
