package job

import (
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
	// Stops marks a step that takes a running VM down, which the user must allow.
	Stops bool `json:"stops,omitempty"`
	// Undoes is an earlier step. Once that is done, this one runs even if the job fails or is cancelled between them.
	Undoes int `json:"undoes,omitempty"`

	Call    *Call    `json:"call,omitempty"`
	Await   *Await   `json:"await,omitempty"`
	Rollout *Rollout `json:"rollout,omitempty"`

	State StepState `json:"state"`
	// Status says what the step is doing or waiting for, or why it failed.
	Status string `json:"status,omitempty"`
	// Remedy is what would mend a failure, where Drover knows, and Command does that.
	Remedy    string    `json:"remedy,omitempty"`
	Command   string    `json:"command,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`

	// Attempt is the journal of the call in flight.
	Attempt *Attempt `json:"attempt,omitempty"`
	// SignedOut is set while the step waits for credentials that work.
	SignedOut bool `json:"signedOut,omitempty"`
	// TroubleSince is when Google began to answer with errors that may pass.
	TroubleSince time.Time `json:"troubleSince,omitzero"`
}

// Await waits until a group's VMs run and are healthy, or until a new service account can be read.
type Await struct {
	Group   plan.Link `json:"group,omitzero"`
	Account plan.Link `json:"account,omitzero"`
	// AtLeast is the size that an autoscaler is about to give the group.
	AtLeast  int           `json:"atLeast,omitempty"`
	Deadline time.Duration `json:"deadline"`
}
