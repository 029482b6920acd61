package views

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// JobView is what a job's page shows at one moment.
type JobView struct {
	*job.Job
	// Groups are the job's group with its VMs, or a replacement's old and new one. One whose Group is nil has an Err.
	Groups []fleet.GroupStatus
	// Exists is what the plan owns, for a job that ended short of its goal.
	Exists job.Ledger
	// History is the plan's latest revisions, for a rollout. It is nil if the plan is gone.
	History *History
	// Children are those of the job's own that the reader may see.
	Children []job.Job
	// UnderWay holds, by id, the jobs of a campaign's groups that are moving or have failed.
	UnderWay map[string]*job.Job
	// Parent is the job that this one is a part of, and Next the part that follows. Either may be nil.
	Parent, Next *job.Job
	Now          time.Time
}

// JobState returns the tone and the word for where a job stands.
func JobState(j *job.Job) (Tone, string) {
	if stage := j.Stage(); stage != nil {
		return campaignState(j, stage)
	}
	rollout := j.Rollout()
	switch {
	case j.Deferred():
		return Idle, "Waiting"
	case j.State == job.Running && rollout != nil && rollout.Back:
		return Warn, "Rolling back"
	case j.State == job.Running && slices.ContainsFunc(j.Steps, stuck):
		return Warn, "Stuck"
	}
	look := cmp.Or(jobLooks[j.State], Condition{Unknown, string(j.State)})
	return look.Tone, look.Word
}

var jobLooks = map[job.State]Condition{
	job.Queued:     {Idle, "Queued"},
	job.Running:    {Busy, "Running"},
	job.Paused:     {Paused, "Paused"},
	job.Succeeded:  {OK, "Done"},
	job.Failed:     {Bad, "Failed"},
	job.RolledBack: {Warn, "Rolled back"},
	job.Stopped:    {Idle, "Stopped"},
	job.Cancelled:  {Idle, "Cancelled"},
}

// stuck reports whether a step is waiting for something that a person could mend.
func stuck(s job.Step) bool { return s.State == job.StepRunning && s.Remedy != "" }

// troubled returns the group with whose trouble the page opens, or nil. Of a replacement's two, the new one comes first.
func (v JobView) troubled() *fleet.Group {
	for _, status := range slices.Backward(v.Groups) {
		if status.Group != nil && len(status.Group.Trouble) > 0 && !v.State.Ended() {
			return status.Group
		}
	}
	return nil
}

// serving counts the VMs that serve, and names the moment if the page will not follow them.
func (v JobView) serving(group *fleet.Group) string {
	counts := group.Counts()
	text := fmt.Sprintf("%d of %d serving", counts.Serving, counts.Target)
	if v.State.Ended() {
		text += " at " + clockTime(group.VMsReadAt)
	}
	return text
}

// groupTitle tells a replacement's groups apart.
func (v JobView) groupTitle(group *fleet.Group) string {
	switch promotion := v.Promotion(); {
	case promotion == nil:
		return "VMs"
	case promotion.Call.Target == group.Link:
		return "New group " + group.Link.Name
	default:
		return "Old group " + group.Link.Name
	}
}

// traffic says whether balancers send new requests to a group of a replacement.
func (v JobView) traffic(group *fleet.Group) (Tone, string) {
	balancers := slices.DeleteFunc(health.Names(group.Sources()), func(name string) bool {
		return !strings.HasPrefix(name, plan.BackendServices.Noun()) && !strings.HasPrefix(name, "target pool")
	})
	promotion := v.Promotion()
	switch {
	case len(balancers) == 0:
		return Idle, "No load balancer sends it traffic"
	case promotion.State == job.StepDone && promotion.Call.Target != group.Link:
		return Busy, "Draining from " + plan.Each(balancers)
	case group.Counts().Serving == 0:
		return Idle, "In " + plan.Each(balancers) + ", with no VM that takes traffic"
	default:
		return OK, "Takes traffic from " + plan.Each(balancers)
	}
}

// liveLink leads to what the job's plan stands for now.
func (v JobView) liveLink() Link {
	if v.History != nil {
		return liveLink(v.Key, v.History.Plan.Link, v.PlanID)
	}
	return liveLink(v.Key, v.Subject(), v.PlanID)
}

// jobSentence says how a job ended, or else what it is doing.
func jobSentence(j *job.Job) string {
	running := slices.IndexFunc(j.Steps, func(s job.Step) bool { return s.State == job.StepRunning })
	switch {
	case j.Command != "" && !j.State.Ended():
		return lookOf(j, j.Command).pending
	case !j.State.Active():
		return j.Outcome
	case running >= 0:
		step := j.Steps[running]
		if step.Child != "" {
			return strings.TrimSpace(step.Title + ". " + step.Status)
		}
		return cmp.Or(step.Status, step.Title+".")
	case j.Waiting && j.Revision > 0:
		return "Waiting for the job before it to succeed."
	default:
		return "Starting."
	}
}

type commandLook struct{ label, icon, hint, pending string }

var commandLooks = map[job.Command]commandLook{
	job.SkipSoak: {"Skip the soak", "skip-forward", "Pass this step now", "Skipping the soak."},
	job.Pause:    {"Pause", "pause", "Move no more VMs until you resume", "Pausing."},
	job.Resume:   {"Resume", "play", "Go on from here", "Resuming."},
	job.Stop:     {"Stop as it is", "square", "End the rollout, and leave each VM on the version that it has", "Stopping."},
	job.Abort:    {"Roll back", "rotate-ccw", "Move the VMs back to the version before", "Turning round."},
	job.Cancel:   {"Cancel", "x", "Start no more steps", "Cancelling."},
	job.GoAhead:  {"Go ahead", "skip-forward", "Wait no longer for the window or the freeze", "Going ahead."},
	job.Approve:  {"Approve the stage", "check", "Let its first group start", "The stage has been approved."},
	job.LeaveOut: {"Leave out and go on", "skip-forward", "Go on without the groups that failed, which stay as they are", "Going on without them."},
}

// Position names the step that a job is at, and the gated step within it.
func Position(j *job.Job) string {
	i := slices.IndexFunc(j.Steps, func(s job.Step) bool { return s.State == job.StepRunning })
	if i >= 0 && j.Steps[i].Rollout != nil {
		return fmt.Sprintf("%d.%d", i+1, j.Steps[i].Rollout.Stage+1)
	}
	return strconv.Itoa(i + 1)
}

// PositionName is the parameter that ties a command to the Position that its page showed.
const PositionName = "at"

// commandURL returns where a command is posted. One that lets the job go on holds only for the position shown, so that
// an old page cannot approve the next stage or skip the next soak. One that holds the job back holds anywhere.
func commandURL(j *job.Job, command job.Command) string {
	address := JobURL(j.ID) + "/" + string(command)
	if slices.Contains([]job.Command{job.Pause, job.Stop, job.Abort, job.Cancel}, command) {
		return address
	}
	return address + "?" + PositionName + "=" + Position(j)
}

// commandsFor returns the reader's commands. It puts the one that comes and goes most often at the far end from the
// page's edge, so that no button moves under the pointer.
func commandsFor(ctx context.Context, j *job.Job) []job.Command {
	offered := j.Commands()
	return slices.DeleteFunc([]job.Command{job.SkipSoak, job.GoAhead, job.Approve, job.Pause, job.Resume, job.LeaveOut, job.Stop, job.Abort, job.Cancel},
		func(c job.Command) bool { return !slices.Contains(offered, c) || !mayGive(ctx, j, c) })
}

func (v JobView) stepTone(s job.Step) (Tone, string) {
	switch {
	case s.State == job.StepDone:
		return OK, "Done"
	case s.State == job.StepFailed && (s.Optional || v.State == job.RolledBack):
		return Warn, "Not completed"
	case s.State == job.StepFailed && v.State == job.Failed:
		return Bad, "Failed"
	case s.State == job.StepRunning && v.State == job.Paused:
		return Paused, "Paused"
	case stuck(s) && v.State.Active():
		return Warn, "Stuck"
	case s.State == job.StepRunning && v.State.Active():
		return Busy, "Running"
	case s.State == job.StepWaiting && !v.State.Ended():
		return Idle, "Waiting"
	default:
		return Idle, "Not done"
	}
}

// took says how long something has run. What never ended is counted up to the job's end.
func took(j *job.Job, from, to, now time.Time) string {
	if from.IsZero() {
		return ""
	}
	for _, end := range []time.Time{to, j.EndedAt} {
		if !end.IsZero() {
			return Duration(end.Sub(from))
		}
	}
	return Duration(now.Sub(from))
}

// stageView is one gated step of a rollout, as drawn.
type stageView struct {
	tone              Tone
	title, word, took string
	// soaked is how much of the soak has passed, in thousandths, or -1 outside a soak.
	soaked int
}

func (v JobView) stages(r *job.Rollout) []stageView {
	stages := make([]stageView, len(r.Stages))
	for i, stage := range r.Stages {
		s := stageView{tone: Idle, title: plan.Count(stage.VMs, "VM"), word: "Waiting", soaked: -1}
		until := stage.PassedAt
		switch {
		case !stage.PassedAt.IsZero():
			s.tone, s.word = OK, "Passed"
		case stage.StartedAt.IsZero() && (r.Back || v.State.Ended()):
			s.word = "Never started"
		case stage.StartedAt.IsZero():
		case r.Failure != nil && (r.Back || !v.State.Active()):
			s.tone, s.word, until = Bad, "Failed", r.Failure.Time
		case r.Back, v.State.Ended():
			s.word = "Given up"
		case v.State == job.Paused:
			s.tone, s.word = Paused, "Paused"
		case r.Phase == job.Soaking && len(r.Metrics) > 0 && (stage.Skip || v.Now.Sub(stage.SoakFrom) > r.Soak):
			s.tone, s.word = Busy, "Waiting for metrics"
		case r.Phase == job.Soaking && r.Soak > 0:
			soaked := min(max(v.Now.Sub(stage.SoakFrom), 0), r.Soak)
			s.tone, s.word, s.soaked = Busy, "Soaking, "+Duration(r.Soak-soaked)+" left", int(1000*soaked.Seconds()/r.Soak.Seconds())
		default:
			s.tone, s.word = Busy, "Moving VMs"
		}
		s.took = took(v.Job, stage.StartedAt, until, v.Now)
		stages[i] = s
	}
	return stages
}

func failureTitle(f *job.Failure) string {
	if f.VM.IsZero() {
		return "A gate failed"
	}
	return f.VM.Name + " failed its gate"
}

// LevelTone returns the tone in which an event is shown.
func LevelTone(level job.Level) Tone {
	switch level {
	case job.Error:
		return Bad
	case job.Warning:
		return Warn
	default:
		return Idle
	}
}

// LogID is the id of the element to which LogLines are appended.
const LogID = "log"

// Pager leads to the pages before and after one page of a list. An empty address means that there is none.
type Pager struct{ Previous, Next string }

// hasLivePage reports whether what the job works on has a page. A template is found only through its plan.
func (v JobView) hasLivePage() bool {
	ownsNothing := v.State.Ended() && v.History != nil && !v.History.Plan.Owns
	destroyed := ownsNothing || v.Kind == job.Destroy && v.State == job.Succeeded
	return v.Key.Kind != "" && v.Kind != job.Campaign && !destroyed && (!v.Key.Kind.Info().Immutable || v.History != nil)
}

// leftDrift reports whether all that a job of the revision in place has left undone is drift, as after a failed restore.
// A retry would leave that alone.
func (v JobView) leftDrift() bool {
	return v.Revision == v.History.Plan.Applied && v.History.Status.State == job.Drifted
}
