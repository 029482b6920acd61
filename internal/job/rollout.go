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

// Phase is the state of a rollout.
type Phase string

// The phases, which docs/rollouts.md describes.
const (
	Moving      Phase = "moving"
	Soaking     Phase = "soaking"
	Pausing     Phase = "pausing"
	PhasePaused Phase = "paused"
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
	Guard
	// From is the version to go back to. It equals To when a group left mixed is only being brought together.
	From Version `json:"from"`
	To   Version `json:"to"`
	// Config is what changes in the group's all-instances configuration along with the version.
	Config []ConfigChange `json:"config,omitempty"`
	// Growth is set if the group is new, and From is then the version of the one that it replaces.
	Growth *Growth `json:"growth,omitempty"`
	// Staged sets the template and moves no VM.
	Staged bool `json:"staged,omitempty"`
	// Surge is how many VMs are added at a time, to take the place of old ones. With 0, VMs are updated in place.
	Surge      int        `json:"surge,omitempty"`
	Disruption Disruption `json:"disruption"`
	// BootFirst restarts the first step's VMs in a rollout that refreshes the others.
	BootFirst bool           `json:"bootFirst,omitempty"`
	Spot      bool           `json:"spot,omitempty"`
	OnFailure plan.OnFailure `json:"onFailure"`
	// Metrics gate each soak. In a growth, OldGroup is the group that the new one is compared with.
	Metrics  []MetricGate `json:"metrics,omitempty"`
	OldGroup plan.Link    `json:"oldGroup,omitzero"`
}

// ConfigChange is a label or a metadata item of an all-instances configuration. Nil stands for its absence.
type ConfigChange struct {
	// Section is "labels" or "metadata".
	Section string  `json:"section"`
	Key     string  `json:"key"`
	From    *string `json:"from,omitempty"`
	To      *string `json:"to,omitempty"`
}

// UpdatePolicy is the part of a group's update policy that a rollout overrides, in Google's words.
type UpdatePolicy struct {
	Type           string      `json:"type"`
	MinimalAction  Disruption  `json:"minimalAction"`
	MostDisruptive Disruption  `json:"mostDisruptive,omitempty"`
	Method         string      `json:"method"`
	Surge          plan.Amount `json:"surge"`
	Unavailable    plan.Amount `json:"unavailable"`
	// Redistribution is empty for a group in one zone.
	Redistribution string `json:"redistribution,omitempty"`
}

// Hold is a group's own settings while a rollout overrides them. It outlives a job that leaves the group mixed, so
// that the next rollout can put them back.
type Hold struct {
	// GroupID tells the group from a later one of its name. It is 0 if only the ledger knows it.
	GroupID uint64 `json:"groupId,omitempty"`
	// Proven is the version that served before the group was left mixed. Staging a template leaves it empty.
	Proven         Version      `json:"proven,omitzero"`
	Policy         UpdatePolicy `json:"policy"`
	UpdateOnRepair bool         `json:"updateOnRepair,omitempty"`
	Autoscaler     plan.Link    `json:"autoscaler,omitzero"`
	AutoscalerMode string       `json:"autoscalerMode,omitempty"`
	// AtRest is set while only what keeps a mixed group still is overridden. What people change meanwhile is the group's own.
	AtRest bool `json:"atRest,omitempty"`
	// Surged is set while the group has, or is about to have, more VMs than its own size.
	Surged *Surged `json:"surged,omitempty"`
}

// Surged is a group's size while a rollout has added VMs to it.
type Surged struct {
	// Own is the size to put back. Seen is the target size as last read, and Asked the one that a call in flight gives.
	Own   int `json:"own"`
	Seen  int `json:"seen"`
	Asked int `json:"asked"`
}

// OwnSize returns a group's size without the VMs that a rollout has added. A target size that the rollout did not set is
// the group's own, since somebody else wants it so. The hold may be nil.
func (h *Hold) OwnSize(target int) int {
	if h == nil || h.Surged == nil || target < min(h.Surged.Seen, h.Surged.Asked) || target > max(h.Surged.Seen, h.Surged.Asked) {
		return target
	}
	return min(h.Surged.Own, target)
}

// Of reports whether the hold is on the group with this id, and not on an earlier one of its name.
func (h *Hold) Of(groupID uint64) bool { return h != nil && (h.GroupID == 0 || h.GroupID == groupID) }

// RolloutProgress is all that a rollout remembers.
type RolloutProgress struct {
	Taking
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
	// Deferred is set if it pauses only because its next step may not begin yet.
	Deferred bool `json:"deferred,omitempty"`
	// Stop is set once a person has asked to end with the VMs as they are, and Aborted once one has asked to roll back.
	Stop    bool `json:"stop,omitempty"`
	Aborted bool `json:"aborted,omitempty"`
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

	// ErrorsAfter is the time of the newest group error that is not this rollout's, by Google's clock.
	ErrorsAfter time.Time `json:"errorsAfter,omitzero"`
	// Left is how many VMs a rollback has yet to return.
	Left int `json:"left,omitempty"`
	// Ailing is how many VMs of the old version were down for reasons of their own when a rollback last had none of its
	// own coming up. Replacing is set while it has.
	Ailing    int  `json:"ailing,omitempty"`
	Replacing bool `json:"replacing,omitempty"`
	// Spread is how far the zones' numbers of VMs differed at the start. Evened counts the VMs moved to bring that back.
	Spread int `json:"spread,omitempty"`
	Evened int `json:"evened,omitempty"`
	// Moved holds the VMs seen on the new version, by name.
	Moved map[string]Moved `json:"moved,omitempty"`
	// Measured holds what has been seen of each of Metrics, by its name.
	Measured map[string]Measured `json:"measured,omitempty"`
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
	case r.Stop, r.Aborted, r.Phase == Restoring, r.Phase == Over:
		return nil
	case r.Phase == Soaking:
		commands = []Command{Pause, SkipSoak}
	case r.Phase != Pausing:
		commands = []Command{Pause}
	}
	if !r.Back && !r.Staged && (r.From != r.To || r.Growth != nil) {
		commands = append(commands, Abort)
	}
	return append(commands, Stop)
}
