package job

import (
	"encoding/json"
	"time"

	"drover/internal/plan"
)

// Guard is what a step goes by whenever it takes one of a group's VMs. It is fixed when the preview is drawn.
type Guard struct {
	Group plan.Link `json:"group"`
	// GroupID tells the group from a later one of its name. It is 0 if only the ledger knows it.
	GroupID uint64 `json:"groupId,omitempty"`
	// Stateful groups may hold a quorum, so they lose one member at a time, and none while another is down.
	Stateful bool `json:"stateful,omitempty"`
	// Serving is how many VMs served at the preview.
	Serving int `json:"serving"`
	// Batch is how many serving VMs may be out of service at a time.
	Batch int `json:"batch,omitempty"`

	Soak     time.Duration `json:"soak"`
	Deadline time.Duration `json:"deadline"`

	CheckHook string `json:"checkHook,omitempty"`
	DrainHook string `json:"drainHook,omitempty"`

	// SnapshotFirst takes a snapshot of a VM's stateful disks once it is drained.
	SnapshotFirst bool `json:"snapshotFirst,omitempty"`
	// Members holds, by name, what changes in the configuration of a VM that is updated.
	Members map[string]MemberChange `json:"members,omitempty"`
}

// Taking is what a step remembers of the VMs that it is taking.
type Taking struct {
	// Taken are the VMs on their way. Released are those whose drain hook has yet to hear that they were let go.
	Taken    []Taken     `json:"taken,omitempty"`
	Released []plan.Link `json:"released,omitempty"`
	// SeenAt is about when the group was last read. It is zero until the first look after a start or a pause.
	SeenAt time.Time `json:"seenAt,omitzero"`
	// Since is the last sign of progress, from which the deadline counts.
	Since time.Time `json:"since,omitzero"`
	// SilentSince is when a source of health was first found silent.
	SilentSince time.Time `json:"silentSince,omitzero"`
	// Up is how many VMs were up at the last look, and RoseAt when that number last rose.
	Up     *int      `json:"up,omitempty"`
	RoseAt time.Time `json:"roseAt,omitzero"`
}

// Taken is a VM on its way through drain, change and return.
type Taken struct {
	VM plan.Link `json:"vm"`
	// Verb is ApplyUpdates, RecreateInstances, DeleteInstances or AbandonInstances. To and Disruption are for the first.
	Verb       Verb       `json:"verb"`
	To         Version    `json:"to,omitzero"`
	Disruption Disruption `json:"disruption,omitempty"`
	// ID is the VM's when it was chosen. Down is set if it was not serving then.
	ID      uint64    `json:"id,omitempty"`
	Down    bool      `json:"down,omitempty"`
	Drained bool      `json:"drained,omitempty"`
	SentAt  time.Time `json:"sentAt,omitzero"`
	// Begun is set once the group has shown that it acts on the call.
	Begun bool `json:"begun,omitempty"`
	// AskedAt is when the drain hook was first asked what it has yet to answer.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Snapshots must be ready before the VM is touched. WrittenAt is when its configuration was last sent.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	WrittenAt time.Time  `json:"writtenAt,omitzero"`
}

// Removal takes some of a group's VMs, outside a rollout.
type Removal struct {
	Guard
	// Verb is RecreateInstances, DeleteInstances or AbandonInstances, or ApplyUpdates for the changes in Members.
	Verb Verb `json:"verb"`
	// VMs names them. Without names, VMs are chosen when the step runs, until the group has Size.
	VMs  []plan.Link `json:"vms,omitempty"`
	Size int         `json:"size,omitempty"`
	// Floor is the fewest VMs that may serve.
	Floor int `json:"floor"`
	// Empties is set if the group is about to be detached or deleted, so that the step waits until its VMs have gone.
	// None goes while Successor, which takes its traffic, has fewer VMs serving.
	Empties   bool      `json:"empties,omitempty"`
	Successor plan.Link `json:"successor,omitzero"`
	// Soaks has the step last a soak beyond the return of its VM, since another is to be taken next.
	Soaks bool `json:"soaks,omitempty"`
	// Records brings the ledger up to date, for each VM as soon as the step is through with it.
	Records json.RawMessage `json:"records,omitempty"`

	Taking
	// Started names the VMs that have been taken.
	Started []plan.Link `json:"started,omitempty"`
	// Result and Reason are set once the step is to end early, which it does when the drain hook has been told.
	Result State  `json:"result,omitempty"`
	Reason string `json:"reason,omitempty"`
}
