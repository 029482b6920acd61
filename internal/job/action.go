package job

// ActionVerb says what a job of kind Action does to a group, a VM or a node pool. The words are part of the JSON API.
type ActionVerb string

// The actions.
const (
	ResizeGroup    ActionVerb = "resize"
	RecreateVMs    ActionVerb = "recreate"
	DeleteVMs      ActionVerb = "delete"
	RollingRestart ActionVerb = "restart"
	RollingReplace ActionVerb = "replace"
	// UpdateVMs moves the VMs that are on an older template to the group's own.
	UpdateVMs ActionVerb = "update"
	// RequestVMs makes a resize request, and CancelRequest cancels one.
	RequestVMs    ActionVerb = "request-vms"
	CancelRequest ActionVerb = "cancel-request"

	// The actions on the members of a stateful group.
	SnapshotMembers ActionVerb = "snapshot"
	RestoreMembers  ActionVerb = "restore"
	// RevertRollout takes the members that a rollout has moved back to the old template, and to their data from before.
	RevertRollout ActionVerb = "revert"
	// RecreateEmpty makes members again with new stateful disks.
	RecreateEmpty ActionVerb = "recreate-empty"
	// AbandonVMs takes VMs out of their group, and deletes nothing.
	AbandonVMs ActionVerb = "abandon"
	// GiveKept gives kept disks and addresses to a member, which joins the group unless it is in it.
	GiveKept ActionVerb = "give"

	StartSingle ActionVerb = "start"
	StopSingle  ActionVerb = "stop"

	CancelNodeUpgrade   ActionVerb = "cancel-upgrade"
	RollBackNodeUpgrade ActionVerb = "rollback-upgrade"
)

// GoesBack reports whether the action only turns an earlier change round.
func (v ActionVerb) GoesBack() bool {
	return v == RevertRollout || v == CancelNodeUpgrade || v == RollBackNodeUpgrade
}

// Rolls reports whether the action is a gated rollout.
func (v ActionVerb) Rolls() bool {
	return v == RollingRestart || v == RollingReplace || v == UpdateVMs || v == RevertRollout
}
