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

// Step is one piece of a job. Exactly one of Call, Await, Rollout, Removal, Snapshot, Child and Stage is set.
type Step struct {
	// Number counts from 1.
	Number int    `json:"number"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
	// Needs lists the steps that must be done first. All others may run beside this one.
	Needs []int `json:"needs,omitempty"`
	// Loses names the data disks and stateful addresses that the step deletes or stops protecting.
	Loses []string `json:"loses,omitempty"`
	// Keeps names what the job leaves behind, for its outcome.
	Keeps []string `json:"keeps,omitempty"`
	// Leaves lists the disks and addresses that may be without a VM once the step has begun.
	Leaves []Kept `json:"leaves,omitempty"`
	// Optional marks tidying up, whose failure does not fail the job.
	Optional bool `json:"optional,omitempty"`
	// Stops marks a step that takes a running VM down, which the user must allow.
	Stops bool `json:"stops,omitempty"`
	// Undoes is an earlier step. Once that is done, this one runs even if the job fails or is cancelled between them.
	Undoes int `json:"undoes,omitempty"`
	// Undo takes the step back if the job fails, is cancelled or rolls back before a later step that Commits is done.
	Undo    *Undo `json:"undo,omitempty"`
	Commits bool  `json:"commits,omitempty"`
	// TakesBack is the step whose Undo this one is.
	TakesBack int `json:"takesBack,omitempty"`

	Call     *Call     `json:"call,omitempty"`
	Await    *Await    `json:"await,omitempty"`
	Rollout  *Rollout  `json:"rollout,omitempty"`
	Removal  *Removal  `json:"removal,omitempty"`
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Child is the id of a job that the step starts, if that is still waiting, and that must succeed.
	Child string `json:"child,omitempty"`
	// Stage is a stage of a campaign.
	Stage *CampaignStage `json:"stage,omitempty"`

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
	// Abandoned is set if the job was cancelled while Google was still at work on the call. The Attempt then stays.
	Abandoned bool `json:"abandoned,omitempty"`
	// SignedOut is set while the step waits for credentials that work.
	SignedOut bool `json:"signedOut,omitempty"`
	// TroubleSince is when Google began to answer with errors that may pass.
	TroubleSince time.Time `json:"troubleSince,omitzero"`
}

// Guard returns what the step goes by in taking VMs, or nil if it takes none.
func (s Step) Guard() *Guard {
	switch {
	case s.Rollout != nil:
		return &s.Rollout.Guard
	case s.Removal != nil:
		return &s.Removal.Guard
	default:
		return nil
	}
}

// Undo is the call or the removal that takes a step back. It becomes a step of its own when it is needed.
type Undo struct {
	Title   string   `json:"title"`
	Call    Call     `json:"call,omitzero"`
	Removal *Removal `json:"removal,omitempty"`
}

// Await waits until a group's VMs run and are healthy, or until a new service account can be read.
type Await struct {
	Group   plan.Link `json:"group,omitzero"`
	Account plan.Link `json:"account,omitzero"`
	// AtLeast is the size that an autoscaler is about to give the group.
	AtLeast  int           `json:"atLeast,omitempty"`
	Deadline time.Duration `json:"deadline"`
	// CheckHook judges the group's VMs beside Google's sources of health.
	CheckHook string `json:"checkHook,omitempty"`
	// Joined names the balancers that the group has just joined, each of which must find its VMs healthy.
	Joined []string `json:"joined,omitempty"`
	// Excused names the VMs that were down already, and that the wait is not for.
	Excused []string `json:"excused,omitempty"`
	// Trial is set if the wait is for the VMs to pass a health check that may not repair them yet.
	Trial *Trial `json:"trial,omitempty"`
	// SilentAt is when a new check was last found not to have started. The deadline counts from then.
	SilentAt time.Time `json:"silentAt,omitzero"`
}

// Trial is a health check that has yet to show that it passes a group's VMs.
type Trial struct {
	Check plan.Link `json:"check"`
	// Excused names the VMs that were down already, and so prove nothing about the check.
	Excused []string `json:"excused,omitempty"`
}
