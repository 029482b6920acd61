package selftest

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision/rollout"
)

// These parts make the calls with which a job changes VMs where they stand.

// showsWithin is how long a job waits for a VM to show a call before it sends the call again.
const showsWithin = 15 * time.Second

// repeatPatch gives the group the policy of an update in place, twice over, and then sends a patch that is out of date.
func (t *Test) repeatPatch(ctx context.Context) error {
	t.Say("Repeating a patch, and sending one with a stale fingerprint.")
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	body := fmt.Sprintf(`{"updatePolicy": {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 0}, "maxUnavailable": {"fixed": %d}}}`, Size)
	call, id := job.Call{Verb: job.Patch, Target: t.group(), Body: []byte(body)}, uuid.NewString()
	first, err := t.send(ctx, call, id)
	if err != nil {
		return err
	}
	switch second, err := t.send(ctx, call, id); {
	case refused(err):
		t.note(remembersRequestID, false, "%v", err)
	case err != nil:
		return err
	default:
		t.note(remembersRequestID, first.Link == second.Link, "%s, then %s", first.Link.Name, second.Link.Name)
	}

	err = t.patch(ctx, fmt.Sprintf(`{"fingerprint": %q, "updatePolicy": {"maxUnavailable": {"fixed": %d}}}`, before.manager.GetFingerprint(), Size+1))
	switch {
	case refused(err):
		t.note(checksFingerprint, gcp.ClassOf(err) == gcp.Condition, "%v", err)
	case err != nil:
		return err
	default:
		t.note(checksFingerprint, false, "it was accepted")
	}
	return nil
}

func (t *Test) updateByName(ctx context.Context) error {
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	goal := rollout.Versions(before.manager)[0]
	outdated := before.where(func(vm fleet.VM) bool { return vm.Intended() != goal })
	if len(outdated) == 0 {
		return t.require(templateMovesNoVM, false, "every VM has moved to %s unasked", goal.Template.Name)
	}
	vm := outdated[0]
	t.Say("Updating " + vm.Link.Name + " by name.")
	return t.changeOne(ctx, updatesByName, t.updateCall(vm), before, vm, func(now fleet.VM) bool { return now.Intended() == goal })
}

func (t *Test) recreateByName(ctx context.Context) error {
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	vm := before.vms[0]
	t.Say("Recreating " + vm.Link.Name + ".")
	return t.changeOne(ctx, recreationShows, t.recreateCall(vm), before, vm, func(now fleet.VM) bool { return now.GetId() != vm.GetId() || !now.Idle() && !verifying(now) })
}

// changeOne makes a call that names one VM. The assumption holds if that VM soon shows it and comes back under its name,
// and no other is touched.
func (t *Test) changeOne(ctx context.Context, assumption Assumption, call job.Call, before reading, vm fleet.VM, shows func(fleet.VM) bool) error {
	if err := t.call(ctx, call); err != nil {
		return t.blame(assumption, err)
	}
	_, shown, err := t.watch(ctx, showsWithin, func(now reading) bool {
		same, found := now.find(vm.Link)
		return found && shows(same)
	})
	if err != nil {
		return err
	}
	now, err := t.settled(ctx)
	if err != nil {
		return err
	}
	touched := now.touched(before.without(vm))
	switch {
	case !now.has(vm):
		t.note(assumption, false, "the group no longer has %s", vm.Link.Name)
	case !shown:
		t.note(assumption, false, "%s showed nothing in that time", vm.Link.Name)
	default:
		t.note(assumption, len(touched) == 0, "%s showed it, and %s", vm.Link.Name, inWords(touched))
	}
	return nil
}
