package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Between its draining and its update, a stateful member is readied: its disks are snapshotted, and then its
// configuration is written. Nothing is written before the member is taken, since Google may apply it at once.

// progress is how far a change to a member's configuration has come.
type progress int

const (
	unwritten progress = iota
	unapplied
	applying
	effective
)

func decodeState(body json.RawMessage) *computepb.PreservedState {
	state := &computepb.PreservedState{}
	_ = protojson.Unmarshal(body, state) // Drover wrote it, and an absent one is empty
	return state
}

// Changed returns a member's state after a change, and whether its configuration is then to be deleted.
func Changed(configs fleet.Configs, name string, change job.MemberChange) (state *computepb.PreservedState, deleted bool) {
	state = plan.MergeState(configs.State(name), decodeState(change.Was), decodeState(change.Is))
	return state, change.Drops && proto.Size(state) == 0
}

func progressOf(configs fleet.Configs, name string, change job.MemberChange) progress {
	state, deleted := Changed(configs, name, change)
	switch {
	case configs.Exists(name) == deleted, len(plan.StateChanges(configs.State(name), state)) > 0:
		return unwritten
	case configs.Unapplied(name):
		return unapplied
	case configs.Applying(name):
		return applying
	default:
		return effective
	}
}

// InEffect reports whether a member has all that a change would give it.
func InEffect(configs fleet.Configs, name string, change job.MemberChange) bool {
	return progressOf(configs, name, change) == effective
}

// progressOf is effective for a member whose configuration the step leaves alone.
func (t *taker) progressOf(name string) progress {
	change, changes := t.Members[name]
	if !changes {
		return effective
	}
	return progressOf(t.Configs, name, change)
}

// SnapshotsOf lists the snapshots to take of a member.
func SnapshotsOf(group *fleet.Group, vm fleet.VM) (snapshots []job.Snapshot) {
	for _, held := range vm.DataDisks() {
		snapshots = append(snapshots, job.Snapshot{Group: group.Link, GroupID: group.Manager.GetId(), Member: vm.Link.Name, Device: held.Key, Disk: held.Link})
	}
	return snapshots
}

// withState adds what the member's state asks for to the way in which it is taken.
func (t *taker) withState(taken job.Taken, vm fleet.VM) job.Taken {
	if t.snapshots {
		taken.Snapshots = SnapshotsOf(t.Live, vm)
	}
	taken.Disruption = Worse(taken.Disruption, t.Members[vm.Link.Name].Disruption)
	return taken
}

func awaitsSnapshots(taken job.Taken) bool {
	return slices.ContainsFunc(taken.Snapshots, func(s job.Snapshot) bool { return !s.Ready })
}

func (t *taker) readied(taken job.Taken) bool {
	return !awaitsSnapshots(taken) && t.progressOf(taken.VM.Name) != unwritten
}

// ready decides on the next thing for one of the taken VMs at some places.
func (t *taker) ready(places []int) {
	for _, i := range places {
		taken := &t.Taken[i]
		switch {
		case awaitsSnapshots(*taken):
			// However long Google takes over a snapshot, the VM is untouched meanwhile.
			t.Snapshots, t.Since = taken.Snapshots, t.Now
			return
		case t.Now.Sub(taken.WrittenAt) > resendAfter && !t.overdue():
			t.write(taken)
			return
		}
	}
}

func (t *taker) write(taken *job.Taken) {
	name := taken.VM.Name
	state, deleted := Changed(t.Configs, name, t.Members[name])
	config := &computepb.PerInstanceConfig{Name: &name, PreservedState: state}
	if t.Configs[name] != nil {
		config.Fingerprint = t.Configs[name].Fingerprint
	}
	t.Call = &job.Call{Verb: job.UpdateConfigs, Target: t.Group,
		Body: plan.Canonical(&computepb.InstanceGroupManagersUpdatePerInstanceConfigsReq{PerInstanceConfigs: []*computepb.PerInstanceConfig{config}})}
	if deleted {
		t.Call.Verb, t.Call.Body = job.DeleteConfigs, plan.Canonical(&computepb.InstanceGroupManagersDeletePerInstanceConfigsReq{Names: []string{name}})
	}
	taken.WrittenAt = t.Now
	if policyOf(t.manager).Type == proactive { // the group applies it by itself
		taken.SentAt = t.Now
	}
	t.say(job.Info, "Writing the settings of %s.", name)
}

// PendingUpdate names what Google would bring to a member along with a change to its configuration, or returns "".
func PendingUpdate(manager *computepb.InstanceGroupManager, vm fleet.VM) string {
	versions, config := Versions(manager), manager.GetStatus().GetAllInstancesConfig()
	for _, version := range versions {
		if version.Template != vm.Intended().Template {
			return version.Template.Label()
		}
	}
	if manager.GetAllInstancesConfig() != nil && config != nil && !config.GetEffective() {
		return "the group's new labels and metadata"
	}
	return ""
}

// memberObstacle says why a change to members' configurations cannot go on, or returns "".
func (m *remover) memberObstacle() string {
	for _, link := range m.r.VMs {
		vm, found := m.find(link)
		switch {
		case !found && m.complete():
			return link.Name + " is no longer one of the group's running members."
		case found && m.progressOf(link.Name) < applying && PendingUpdate(m.manager, vm) != "":
			return fmt.Sprintf("Google would also give %s %s, so it is left as it is.", link.Name, PendingUpdate(m.manager, vm))
		}
	}
	return ""
}

// soaking reports whether a member that has just come back with other settings has yet to show that it keeps serving.
func (m *remover) soaking() bool {
	return m.r.Verb == job.ApplyUpdates && len(m.Taken) == 0 && m.Now.Sub(m.RoseAt) < m.Soak
}

// SnapshotFailed pauses a rollout before the member that it could not take a snapshot of.
func SnapshotFailed(r *job.Rollout, reason string, now time.Time) Decision {
	m := between(r, now)
	m.pause("%s Resume to try again.", reason)
	return m.Decision
}
