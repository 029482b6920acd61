package job

import (
	"encoding/json"
	"time"

	"drover/internal/plan"
)

// MemberChange is a change to one member's per-instance configuration.
type MemberChange struct {
	// Was and Is are Google's PreservedState. What is sent is the configuration of the moment, changed where they differ.
	Was json.RawMessage `json:"was,omitempty"`
	Is  json.RawMessage `json:"is,omitempty"`
	// Drops deletes a configuration that is left empty.
	Drops      bool       `json:"drops,omitempty"`
	Disruption Disruption `json:"disruption"`
}

// Snapshot is the taking of one snapshot of a member's disk.
type Snapshot struct {
	Group   plan.Link `json:"group"`
	GroupID uint64    `json:"groupId"`
	Member  string    `json:"member"`
	Device  string    `json:"device"`
	Disk    plan.Link `json:"disk"`

	// Link and RequestID are chosen and stored just before the call, and Operation after it.
	Link      plan.Link `json:"link,omitzero"`
	RequestID string    `json:"requestId,omitempty"`
	Operation plan.Link `json:"operation,omitzero"`
	// RetryAt is set while Google's limit on the snapshots of a disk is waited out.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// TroubleSince is when Google began to answer with errors that may pass.
	TroubleSince time.Time `json:"troubleSince,omitzero"`
	Ready        bool      `json:"ready,omitempty"`
}

// Kept is a disk or an address that a job may have left without a VM. It belongs to no plan, and only a person deletes it.
type Kept struct {
	Link  plan.Link `json:"link"`
	Group plan.Link `json:"group"`
	// Member had it, under Entry.
	Member string          `json:"member"`
	Entry  plan.StateEntry `json:"entry"`
	// JobID and Since are set when the step begins.
	JobID string    `json:"jobId,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// Is reports whether what has the name now is what was kept, and not something that was made later.
func (k Kept) Is(found Identity) bool { return found.Created.Before(k.Since.Add(clockSkew)) }
