// Package health says whether a VM serves. Pages, the command line, waits and gates all go by its one answer.
//
// A VM serves when it runs, some source says so, and none says otherwise. It does no I/O.
package health

import (
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// State is what is known of a VM. Where sources disagree, the greater value counts.
type State int

// The states.
const (
	// Healthy is a VM that every source has passed.
	Healthy State = iota + 1
	// Running is a VM that runs in a group with no source of health.
	Running
	// Unknown is a VM that some source has no verdict on, which neither passes nor fails it.
	Unknown
	// NotUp is a VM that is off, or that its group is working on.
	NotUp
	Unhealthy
)

// Report is the verdict on one VM.
type Report struct {
	State State
	// Why is a clause that explains any state after Running.
	Why string
	// Serving is also set for an Unknown VM that one source has passed.
	Serving bool
}

// Proven reports whether the VM serves by every source, so that it may stand in for another.
func (r Report) Proven() bool { return r.State == Healthy || r.State == Running }

// Down reports whether the VM is known not to serve.
func (r Report) Down() bool { return r.State >= NotUp }

// Judge joins what a group says of its VM with what the sources say.
func Judge(vm *computepb.ManagedInstance, name string, sources []Source) Report {
	report, passed := Report{State: Running}, false
	for i, source := range sources {
		said := source.on(name)
		passed = passed || said.State == Healthy
		if i == 0 || said.State > report.State {
			report = said
		}
	}
	action := vm.GetCurrentAction()
	switch {
	case action == "VERIFYING" && report.Why != "":
		return Report{State: NotUp, Why: report.Why}
	case action != "NONE":
		return Report{State: NotUp, Why: "it is " + strings.ToLower(action)}
	case vm.GetInstanceStatus() != "RUNNING":
		return Report{State: NotUp, Why: "it is " + strings.ToLower(vm.GetInstanceStatus())}
	}
	report.Serving = report.Proven() || report.State == Unknown && passed
	return report
}
