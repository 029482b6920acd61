package job

import "drover/internal/plan"

// PlanState is how the cloud compares with the revision that a plan last applied.
type PlanState string

// The states of a plan.
const (
	NotApplied PlanState = "not-applied"
	// PartlyMade is a plan that owns something, although no job has put it in place, or that lacks a disk, a schedule or the like.
	PartlyMade PlanState = "partly-made"
	// Gone is a plan that was in place, and whose group, VM, pool or template no longer exists.
	Gone PlanState = "gone"
	// Mixed is a plan with VMs that do not run its revision, and Drifted one with a setting that has another value.
	Mixed   PlanState = "mixed"
	Drifted PlanState = "drifted"
	InPlace PlanState = "in-place"
	// Changing is a plan with a job that has not ended.
	Changing PlanState = "changing"
	// Unconfirmed is a plan that was applied, and that has not been compared with the cloud in full.
	Unconfirmed PlanState = "unconfirmed"
)

// PlanStatus is the result of comparing the cloud with a plan.
type PlanStatus struct {
	State PlanState
	// Detail explains a state other than InPlace, in whole sentences.
	Detail string
	Drift  []Difference
	// Unfinished is set if a job has left VMs half way between two revisions.
	Unfinished bool
}

// Unread reports whether the cloud could not be read. Detail then says why.
func (s PlanStatus) Unread() bool { return s.State == Unconfirmed && s.Detail != "" }

// Difference is a field that has drifted, with the plan's value as Old and the cloud's as New.
type Difference struct {
	plan.Change
	// Unkeepable says why the plan cannot take the cloud's value, and Unrestorable why the cloud cannot take the plan's.
	Unkeepable, Unrestorable string
}
