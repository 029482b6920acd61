package runner

import (
	"fmt"
	"slices"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// judgeTrial ends the wait once every VM has passed the health check that is on trial, and fails it at the deadline.
func (w *work) judgeTrial(group *fleet.Group, overdue bool) {
	trial := w.Await.Trial
	passed, asked, why := 0, 0, ""
	for _, vm := range group.VMs {
		if vm.Leaving() || vm.Standby() || slices.Contains(trial.Excused, vm.Link.Name) {
			continue
		}
		asked++
		switch state := vm.HealthBy(trial.Check); state {
		case "HEALTHY":
			passed++
		case "", "UNKNOWN":
			if why == "" {
				why = " It has not judged " + vm.Link.Name + " yet."
			}
		default:
			why = fmt.Sprintf(" It says %s of %s.", state, vm.Link.Name)
		}
	}
	status := fmt.Sprintf("VMs that pass health check %s: %d of %d.%s", trial.Check.Name, passed, asked, why)
	switch {
	case passed == asked:
		w.end(job.StepDone, status)
	case overdue:
		w.Remedy = "Compare the check's port and path with what the VMs serve, and see that a firewall rule admits Google's probes to that port. " +
			"If only a new template passes it, set rollout.mode to replace."
		w.end(job.StepFailed, fmt.Sprintf("The deadline of %s has passed, and no VM was repaired. %s", plan.FormatDuration(w.Await.Deadline), status))
	default:
		w.report(status)
	}
}
