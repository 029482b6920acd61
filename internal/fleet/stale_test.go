package fleet_test

import (
	"testing"
	"time"

	"drover/internal/plan"
	"drover/internal/sandbox"
)

func TestEveryReadingGoesStaleByItsAgeAloneAndNeverWhileGoogleAnswers(t *testing.T) {
	pool := plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.NodePools, Cluster: "demo", Name: "batch"}
	for name, fault := range map[string]func(*world) error{
		"groups":    func(w *world) error { return w.Overview(w.Context()).Project(sandbox.Project).Fault() },
		"group":     func(w *world) error { return w.GroupStatus(w.Context(), web).Err },
		"VMs":       func(w *world) error { return w.Singles(w.Context(), sandbox.Project).Err },
		"VM":        func(w *world) error { return w.SingleStatus(w.Context(), bastion).Err },
		"pools":     func(w *world) error { return w.Pools(w.Context(), sandbox.Project).Err },
		"pool":      func(w *world) error { return w.PoolStatus(w.Context(), pool).Err },
		"templates": func(w *world) error { return w.Templates(w.Context(), sandbox.Project).Err },
	} {
		inWorld(t, func(w *world) {
			w.add(sandbox.GroupSpec{Size: 2})
			w.addBastion()
			w.must(w.cloud.AddNodePool("demo", "batch", 1))
			w.start()
			for range 31 { // which ends just after a read, the worst moment for a hang to begin
				pass(2 * time.Second)
				if err := fault(w); err != nil {
					w.Fatalf("%s: while Google answers: %v", name, err)
				}
			}
			w.hang()
			pass(13 * time.Second) // and asking waits two more
			if fault(w) == nil {
				w.Errorf("%s: still fresh 15 s into a hang", name)
			}
		})
	}
}
