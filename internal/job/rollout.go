package job

import (
	"time"

	"drover/internal/plan"
)

// Version is what a managed VM runs: a template, under a name that changes when VMs must roll on the same template.
type Version struct {
	Name     string    `json:"name,omitempty"`
	Template plan.Link `json:"template"`
}

// Driver is a way to move VMs to a version.
type Driver string

// The drivers.
const (
	// Updater lets Google's updater move as many VMs as a second version's size allows.
	Updater Driver = "updater"
	// OneByOne updates each VM by name, and waits for it before taking the next.
	OneByOne Driver = "one-by-one"
)

// Phase is the state of a rollout.
type Phase string

// The phases, which docs/rollouts.md describes.
const (
	Moving      Phase = "moving"
	Soaking     Phase = "soaking"
	Parking     Phase = "pausing"
	Parked      Phase = "paused"
	RollingBack Phase = "rolling-back"
	Stopping    Phase = "stopping"
	Finishing   Phase = "finishing"
	Restoring   Phase = "restoring"
	Over        Phase = "over"
)

// Rollout moves a group's VMs from one version to another, through gates.
type Rollout struct {
	RolloutSpec
	RolloutProgress
}

// RolloutSpec is fixed when the preview is drawn.
type RolloutSpec struct {
	Group plan.Link `json:"group"`
	// From is the version to go back to. It equals To when a group left mixed is only being brought together.
	From Version `json:"from"`
	To   Version `json:"to"`
	// Staged sets the template and moves no VM.
	Staged     bool       `json:"staged,omitempty"`
	Driver     Driver     `json:"driver"`
	Disruption Disruption `json:"disruption"`
	// Working is the group's update policy while VMs move.
	Working UpdatePolicy `json:"working"`
	// Batch is how many VMs Drover lets move before it has seen them healthy. It is 0 where Google's updater sees all
	// that Drover sees, and keeps every VM until its replacement serves.
	Batch int `json:"batch,omitempty"`
	// Serving is how many VMs served at the preview.
	Serving  int  `json:"serving"`
	Stateful bool `json:"stateful,omitempty"`
	Spot     bool `json:"spot,omitempty"`

	Soak      time.Duration  `json:"soak"`
	Deadline  time.Duration  `json:"deadline"`
	OnFailure plan.OnFailure `json:"onFailure"`

	Autohealed bool        `json:"autohealed,omitempty"`
	Backends   []plan.Link `json:"backends,omitempty"`
	CheckHook  string      `json:"checkHook,omitempty"`
	DrainHook  string      `json:"drainHook,omitempty"`
}

// HasHealth reports whether a gate proves more than that a VM started.
func (s RolloutSpec) HasHealth() bool {
	return s.Autohealed || len(s.Backends) > 0 || s.CheckHook != ""
}

// UpdatePolicy is the part of a group's update policy that a rollout overrides, in Google's words.
type UpdatePolicy struct {
	Type           string      `json:"type"`
	MinimalAction  Disruption  `json:"minimalAction"`
	MostDisruptive Disruption  `json:"mostDisruptive,omitempty"`
	Method         string      `json:"method"`
	Surge          plan.Amount `json:"surge"`
	Unavailable    plan.Amount `json:"unavailable"`
}

// Hold is a group's own settings while a rollout overrides them. It outlives a job that leaves the group mixed, so
// that the next rollout can put them back.
type Hold struct {
	// Proven is the version that served before the group was left mixed. Staging a template leaves it empty.
	Proven         Version      `json:"proven,omitzero"`
	Policy         UpdatePolicy `json:"policy"`
	UpdateOnRepair bool         `json:"updateOnRepair,omitempty"`
	Autoscaler     plan.Link    `json:"autoscaler,omitzero"`
	AutoscalerMode string       `json:"autoscalerMode,omitempty"`
	// AtRest is set while only what keeps a mixed group still is overridden. What people change meanwhile is the group's own.
	AtRest bool `json:"atRest,omitempty"`
}

// RolloutProgress is all that a rollout remembers.
type RolloutProgress struct {
	Phase Phase `json:"phase,omitempty"`
	// Back is set once the rollout has turned round, and stays set through a pause.
	Back   bool    `json:"back,omitempty"`
	Stages []Stage `json:"stages"`
	// Stage is the index of the current stage.
	Stage int `json:"stage"`
	// Unproven is the user's choice to go past the first step although nothing reports health.
	Unproven bool `json:"unproven,omitempty"`
	// Reason says why the rollout paused or turned round.
	Reason  string   `json:"reason,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// Stop is set once a person has asked to end with the VMs as they are.
	Stop bool `json:"stop,omitempty"`
	// Result is how the rollout ended.
	Result State `json:"result,omitempty"`

	// Own is what to put back. Holding is set for as long as the group may differ from it.
	Own     Hold `json:"own"`
	Holding bool `json:"holding,omitempty"`
	// Expected lists the versions that the group may show: the last seen, and any that Drover is writing. Foreign is
	// set once it has shown others.
	Expected []string `json:"expected"`
	Foreign  bool     `json:"foreign,omitempty"`
	// Writes counts the tries at one change of settings.
	Writes int `json:"writes,omitempty"`

	// SeenAt is about when the group was last read. It is zero until the first look after a start or a pause.
	SeenAt time.Time `json:"seenAt,omitzero"`
	// Since is the last sign of progress, from which the deadline counts.
	Since time.Time `json:"since,omitzero"`
	// ErrorsAfter is the time of the newest group error that is not this rollout's, by Google's clock.
	ErrorsAfter time.Time `json:"errorsAfter,omitzero"`
	// Canary is the size given to the new version under the Updater driver.
	Canary int `json:"canary,omitempty"`
	// Left is how many VMs a rollback has yet to return.
	Left int `json:"left,omitempty"`
	// Moved holds the VMs seen on the new version, by name.
	Moved map[string]Moved `json:"moved,omitempty"`
	// Taken are the VMs being updated by name. Released are those whose drain hook has yet to hear that they were let go.
	Taken    []Taken     `json:"taken,omitempty"`
	Released []plan.Link `json:"released,omitempty"`
	// StandbySentAt is when stopped and suspended VMs were last told to update.
	StandbySentAt time.Time `json:"standbySentAt,omitzero"`
}

// Stage is one gated step of a rollout.
type Stage struct {
	// VMs is how many are on the new version once the stage has passed.
	VMs       int       `json:"vms"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	SoakFrom  time.Time `json:"soakFrom,omitzero"`
	PassedAt  time.Time `json:"passedAt,omitzero"`
	// Restarts counts the soaks that were cut short without a verdict.
	Restarts int `json:"restarts,omitempty"`
	// Skip is a person's word that the soak has been long enough.
	Skip bool `json:"skip,omitempty"`
}

// Moved is what has been seen of a VM on the new version.
type Moved struct {
	Stage int `json:"stage"`
	// Booted is the id with which it first ran. Served is set once it has been healthy.
	Booted uint64 `json:"booted,omitempty"`
	Served bool   `json:"served,omitempty"`
	// Preempted is set once Google has taken it back, after which its serving again is no progress.
	Preempted bool `json:"preempted,omitempty"`
}

// Taken is a VM on its way through drain, update and return.
type Taken struct {
	VM plan.Link `json:"vm"`
	// Down is set if it was not serving when it was chosen, so that taking it costs nothing.
	Down    bool      `json:"down,omitempty"`
	Drained bool      `json:"drained,omitempty"`
	SentAt  time.Time `json:"sentAt,omitzero"`
	// AskedAt is when the drain hook was first asked what it has yet to answer.
	AskedAt time.Time `json:"askedAt,omitzero"`
}

// Failure is why a gate failed.
type Failure struct {
	VM     plan.Link `json:"vm,omitzero"`
	Reason string    `json:"reason"`
	// Serial is the tail of the VM's serial console, saved before the VM was deleted.
	Serial string    `json:"serial,omitempty"`
	Time   time.Time `json:"time"`
}

func (r *Rollout) commands(paused bool) []Command {
	var commands []Command
	switch {
	case paused:
		commands = []Command{Resume}
	case r.Phase == Stopping, r.Phase == Restoring, r.Phase == Over:
		return nil
	case r.Phase == Soaking:
		commands = []Command{Pause, SkipSoak}
	case r.Phase != Parking:
		commands = []Command{Pause}
	}
	if !r.Back && !r.Staged && r.From != r.To {
		commands = append(commands, Abort)
	}
	return append(commands, Stop)
}
