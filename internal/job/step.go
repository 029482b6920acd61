package job

import (
	"encoding/json"
	"time"

	"drover/internal/plan"
)

// StepState is where a step stands.
type StepState string

// The states of a step.
const (
	StepWaiting StepState = "waiting"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
	StepSkipped StepState = "skipped"
)

// Step is one piece of a job. Exactly one of Call, Await and Rollout is set.
type Step struct {
	// Number counts from 1.
	Number int    `json:"number"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
	// Needs lists the steps that must be done first. All others may run beside this one.
	Needs []int `json:"needs,omitempty"`
	// Loses names the data disks and stateful addresses that the step deletes or stops protecting.
	Loses []string `json:"loses,omitempty"`
	// Optional marks tidying up, whose failure does not fail the job.
	Optional bool `json:"optional,omitempty"`

	Call    *Call    `json:"call,omitempty"`
	Await   *Await   `json:"await,omitempty"`
	Rollout *Rollout `json:"rollout,omitempty"`

	State StepState `json:"state"`
	// Status says what the step is doing or waiting for, or why it failed.
	Status string `json:"status,omitempty"`
	// Remedy is what would mend a failure, where Drover knows.
	Remedy    string    `json:"remedy,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`

	// Attempt is the journal of the call in flight.
	Attempt *Attempt `json:"attempt,omitempty"`
	// TroubleSince is when Google began to answer with errors that may pass.
	TroubleSince time.Time `json:"troubleSince,omitzero"`
}

// Verb is a method of the Compute Engine API that changes something.
type Verb string

// The verbs, under Google's names.
const (
	Insert            Verb = "insert"
	Delete            Verb = "delete"
	Patch             Verb = "patch"
	Resize            Verb = "resize"
	SetNamedPorts     Verb = "setNamedPorts"
	ApplyUpdates      Verb = "applyUpdatesToInstances"
	RecreateInstances Verb = "recreateInstances"
	DeleteInstances   Verb = "deleteInstances"
)

// Repeatable reports whether Google takes a request id for the verb, and so ignores a repeat.
func (v Verb) Repeatable() bool { return v != ApplyUpdates }

// Call is one request that changes the cloud.
type Call struct {
	Verb   Verb      `json:"verb"`
	Target plan.Link `json:"target"`
	// Body is the request as Google's REST JSON. A patch may hold null and [].
	Body json.RawMessage `json:"body,omitempty"`
	// Size is the argument of Resize.
	Size int32 `json:"size,omitempty"`
	// Records is a JSON merge patch that brings the ledger's last applied body up to date once the call has worked.
	// An insert records its Body, and a delete removes the line.
	Records json.RawMessage `json:"records,omitempty"`
}

// Attempt is stored before a call is sent, and again once Google has named its operation.
type Attempt struct {
	Call      Call      `json:"call"`
	RequestID string    `json:"requestId"`
	SentAt    time.Time `json:"sentAt"`
	Tries     int       `json:"tries"`
	Operation plan.Link `json:"operation,omitzero"`
}

// Await waits until a group's VMs run and are healthy.
type Await struct {
	Group plan.Link `json:"group"`
	// AtLeast is the size that an autoscaler is about to give the group.
	AtLeast  int           `json:"atLeast,omitempty"`
	Deadline time.Duration `json:"deadline"`
}
