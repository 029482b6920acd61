// Package job describes work on the cloud as plain data: what would be done (Preview), what is being done (Job, Step),
// what happened (Event) and what Drover owns as a result (Resource).
//
// Steps and rollouts are stored as JSON, so their tags are part of the database's format.
package job

import (
	"slices"
	"time"

	"drover/internal/plan"
)

// Kind says what a job is for.
type Kind string

// The kinds of job. An action is a one-off change, such as a resize or a stop, that leaves the plan as it is. A
// sequence only sees its children through, one after another, and a campaign does so in stages.
const (
	Apply    Kind = "apply"
	Destroy  Kind = "destroy"
	Action   Kind = "action"
	Sequence Kind = "sequence"
	Campaign Kind = "campaign"
)

// State is where a job stands.
type State string

// The states of a job. Only Succeeded means that what was asked for is in place.
const (
	Queued     State = "queued"
	Running    State = "running"
	Paused     State = "paused"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
	Cancelled  State = "cancelled"
	RolledBack State = "rolled-back"
	Stopped    State = "stopped"
)

// Active reports whether the runner has work to do on the job.
func (s State) Active() bool { return s == Queued || s == Running }

// Ended reports whether the job will never run again.
func (s State) Ended() bool { return !s.Active() && s != Paused }

// Command is a person's word to a job that has not ended.
type Command string

// The commands. A job takes Cancel outside its rollout, and the others during it. A replacement can pause at any step, and
// abort at any before its promotion.
const (
	Cancel   Command = "cancel"
	Pause    Command = "pause"
	Resume   Command = "resume"
	SkipSoak Command = "skip-soak"
	Abort    Command = "abort" // roll back
	Stop     Command = "stop"  // end with the VMs as they are
	// GoAhead is an admin's word to a job that waits for a window or the end of a freeze. It comes with a reason.
	GoAhead Command = "go-ahead"
	// Approve lets a campaign's stage begin. LeaveOut has a halted campaign go on without the groups that failed, where
	// Resume tries them again. Abort takes all of its groups back.
	Approve  Command = "approve"
	LeaveOut Command = "leave-out"
)

// weights says which command may take the place of another that has not been acted on: only a weightier one.
var weights = map[Command]int{SkipSoak: 1, Resume: 1, GoAhead: 1, Approve: 1, LeaveOut: 1, Pause: 2, Abort: 3, Stop: 3, Cancel: 3}

// Job is one run of a list of steps.
type Job struct {
	ID    string
	Kind  Kind
	Title string
	Key   plan.Key
	// PlanID and Revision are empty for an action on something that has no plan.
	PlanID   string
	Revision int
	Actor    string
	// ParentID is the job that this one is a child of. Waiting is set until its turn comes, when its steps are decided anew.
	ParentID string
	Waiting  bool
	Timing   Timing
	// WaitsUntil is set while the job is Deferred.
	WaitsUntil time.Time

	State State
	// Outcome says in a sentence how the job ended or why it is paused.
	Outcome string
	// Command has been given and not yet acted on.
	Command Command
	Steps   []Step
	// LastEvent is the number of the newest event.
	LastEvent int

	CreatedAt time.Time
	EndedAt   time.Time
}

// Rollout returns the job's rollout, or nil.
func (j *Job) Rollout() *Rollout { return RolloutOf(j.Steps) }

// RolloutOf returns the rollout among some steps, or nil. Of a replacement's two it returns the later one that has started.
func RolloutOf(steps []Step) (r *Rollout) {
	for _, step := range steps {
		if step.Rollout != nil && (r == nil || !step.StartedAt.IsZero()) {
			r = step.Rollout
		}
	}
	return r
}

// Children lists the jobs that the job's steps wait for.
func (j *Job) Children() (ids []string) {
	for _, step := range j.Steps {
		if step.Child != "" {
			ids = append(ids, step.Child)
		}
		if step.Stage == nil {
			continue
		}
		for _, group := range step.Stage.Groups {
			if group.Child != "" {
				ids = append(ids, group.Child)
			}
		}
	}
	return ids
}

// Versions returns the old and the new version of the job's rollout, or nil if it has none.
func (j *Job) Versions() []Version {
	if r := j.Rollout(); r != nil {
		return slices.Compact([]Version{r.From, r.To})
	}
	return nil
}

// SignedOut reports whether the job is paused only for want of credentials. It may have a call in flight.
func (j *Job) SignedOut() bool {
	return j.State == Paused && slices.ContainsFunc(j.Steps, func(s Step) bool { return s.SignedOut })
}

// Changes lists the resources that the job's unfinished steps change, which it must lock to run. A backend service is
// left out, since many groups share one and its fingerprint keeps their changes apart.
func (j *Job) Changes() []plan.Link {
	var links []plan.Link
	for _, step := range j.Steps {
		switch {
		case step.State != StepWaiting && step.State != StepRunning:
		case step.Call != nil && step.Call.Target.Collection == plan.BackendServices:
		case step.Call != nil:
			links = append(links, step.Call.Target)
		case step.Removal != nil:
			links = append(links, step.Removal.Group)
		case step.Rollout != nil:
			links = append(links, step.Rollout.Group)
			if scaler := step.Rollout.Own.Autoscaler; !scaler.IsZero() {
				links = append(links, scaler)
			}
		}
	}
	return links
}

// Commands lists what the job accepts now. Nothing takes the place of an accepted abort, stop or cancel.
func (j *Job) Commands() []Command {
	if j.State.Ended() {
		return nil
	}
	commands := []Command{Cancel}
	if j.Kind == Campaign {
		commands = j.campaignCommands()
	} else if j.Deferred() && !j.Begun() {
		commands = []Command{GoAhead, Cancel}
	} else if i := slices.IndexFunc(j.Steps, func(s Step) bool { return s.Rollout != nil && s.State == StepRunning }); i >= 0 {
		commands = j.Steps[i].Rollout.commands(j.State == Paused)
		if j.Deferred() {
			commands[0] = GoAhead // in the place of Resume
		}
	} else if j.State != Paused && j.takingBack() {
		return nil
	} else if promotion := j.Promotion(); promotion != nil && j.State != Queued && !j.SignedOut() && len(j.Changes()) > 0 {
		commands = []Command{Pause, Cancel}
		if j.State == Paused {
			commands[0] = Resume
		}
		if promotion.State == StepWaiting {
			commands[1] = Abort
		}
	} else if j.State == Paused && !j.SignedOut() { // the pause came as its rollout ended
		commands = []Command{Resume, Cancel}
	}
	return slices.DeleteFunc(commands, func(command Command) bool { return weights[command] <= weights[j.Command] })
}

// takingBack reports whether all that is left of the job is to take its steps back.
func (j *Job) takingBack() bool {
	return slices.ContainsFunc(j.Steps, func(s Step) bool {
		return s.TakesBack != 0 || s.Rollout != nil && s.Rollout.Result != "" && s.Rollout.Result != Succeeded
	})
}

// Level says how an event should be shown.
type Level string

// The levels of an event.
const (
	Info    Level = "info"
	Warning Level = "warning"
	Error   Level = "error"
)

// Event is one line of a job's log. Events are numbered from 1 without gaps, so a reader can go on from any of them.
type Event struct {
	Number  int
	Time    time.Time
	Level   Level
	Message string
}
