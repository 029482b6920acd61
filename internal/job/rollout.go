package job

import (
	"encoding/json"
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
	From       Version    `json:"from"`
	To         Version    `json:"to"`
	Driver     Driver     `json:"driver"`
	Disruption Disruption `json:"disruption"`
	// Surge and Unavailable are what the updater is allowed. Recreate keeps VM names.
	Surge       int  `json:"surge,omitempty"`
	Unavailable int  `json:"unavailable,omitempty"`
	Recreate    bool `json:"recreate,omitempty"`

	Soak      time.Duration  `json:"soak"`
	Deadline  time.Duration  `json:"deadline"`
	OnFailure plan.OnFailure `json:"onFailure"`
	Spot      bool           `json:"spot,omitempty"`

	Autohealed bool        `json:"autohealed,omitempty"`
	Backends   []plan.Link `json:"backends,omitempty"`
	CheckHook  string      `json:"checkHook,omitempty"`
	DrainHook  string      `json:"drainHook,omitempty"`
	// Unproven is the user's choice to go past the first step although nothing reports health.
	Unproven bool `json:"unproven,omitempty"`

	Own Hold `json:"own"`
}

// HasHealth reports whether a gate proves more than that a VM started.
func (s RolloutSpec) HasHealth() bool {
	return s.Autohealed || len(s.Backends) > 0 || s.CheckHook != ""
}

// Hold is a group's own settings while a rollout overrides them. It outlives a job that leaves the group mixed, so
// that the next rollout can put them back.
type Hold struct {
	Proven            Version         `json:"proven"`
	UpdatePolicy      json.RawMessage `json:"updatePolicy"`
	UpdateOnRepair    bool            `json:"updateOnRepair,omitempty"`
	Autoscaler        plan.Link       `json:"autoscaler,omitzero"`
	AutoscalerMode    string          `json:"autoscalerMode,omitempty"`
	AutoscalerTouched bool            `json:"autoscalerTouched,omitempty"`
}

// RolloutProgress is all that a rollout remembers.
type RolloutProgress struct {
	Phase Phase `json:"phase,omitempty"`
	// Back is set once the rollout has turned round, and stays set through a pause.
	Back   bool    `json:"back,omitempty"`
	Stages []Stage `json:"stages"`
	// Stage is the index of the current stage.
	Stage int `json:"stage"`
	// Reason says why the rollout paused or turned round.
	Reason  string   `json:"reason,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// Stage is one gated step of a rollout.
type Stage struct {
	Amount    plan.Amount `json:"amount"`
	StartedAt time.Time   `json:"startedAt,omitzero"`
	SoakFrom  time.Time   `json:"soakFrom,omitzero"`
	PassedAt  time.Time   `json:"passedAt,omitzero"`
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
	switch {
	case paused && r.Back:
		return []Command{Resume, Stop}
	case paused:
		return []Command{Resume, Abort, Stop}
	case r.Phase == Soaking:
		return []Command{Pause, SkipSoak, Abort, Stop}
	case r.Phase == RollingBack, r.Phase == Parking && r.Back:
		return []Command{Pause, Stop}
	case r.Phase == Stopping, r.Phase == Finishing, r.Phase == Over:
		return nil
	default:
		return []Command{Pause, Abort, Stop}
	}
}
