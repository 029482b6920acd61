package selftest

import (
	"context"
	"fmt"
	"slices"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// These parts make the calls with which a rollout adds new VMs and deletes old ones.

// stays watches for a while, and reports whether the group keeps the size and the VMs that it had.
func (t *Test) stays(ctx context.Context, size int, vms []fleet.VM) (held bool, seen string, err error) {
	now, moved, err := t.watch(ctx, quiet, func(now reading) bool { return now.target() != size || len(now.touched(vms)) > 0 })
	switch {
	case err != nil:
		return false, "", err
	case now.target() != size:
		return false, fmt.Sprintf("the target size is %d instead of %d", now.target(), size), nil
	case moved:
		return false, inWords(now.touched(vms)), nil
	default:
		return true, fmt.Sprintf("%s stayed untouched for %s", plan.Count(size, "VM"), plan.FormatDuration(quiet)), nil
	}
}

// requireStays is stays for an assumption that the later parts rest on.
func (t *Test) requireStays(ctx context.Context, assumption Assumption, size int, vms []fleet.VM) error {
	held, seen, err := t.stays(ctx, size, vms)
	if err != nil {
		return err
	}
	return t.require(assumption, held, "%s", seen)
}

// stage gives the group a template that none of its VMs has.
func (t *Test) stage(ctx context.Context) error {
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	if err := t.stageScript(ctx, ": staged"); err != nil {
		return err
	}
	t.Say("Watching that no VM moves to the new template.")
	return t.requireStays(ctx, templateMovesNoVM, Size, before.vms)
}

func (t *Test) stopRedistribution(ctx context.Context) error {
	t.Say("Turning the autoscaler and redistribution off.")
	if err := t.setScaling(ctx, "OFF"); err != nil {
		return err
	}
	if err := t.patch(ctx, `{"updatePolicy": {"instanceRedistributionType": "NONE"}}`); err != nil {
		return t.blame(takesNoRedistribution, err)
	}
	now, err := t.read(ctx)
	if err != nil {
		return err
	}
	shown := now.manager.GetUpdatePolicy().GetInstanceRedistributionType()
	return t.require(takesNoRedistribution, shown == "NONE", "the group shows %s", shown)
}

func (t *Test) addVM(ctx context.Context) error {
	t.Say("Adding a VM.")
	before, err := t.read(ctx)
	if err != nil {
		return err
	}
	if err := t.resize(ctx, Size+1); err != nil {
		return t.blame(resizesWhileOff, err)
	}
	now, err := t.settled(ctx)
	if err != nil {
		return err
	}
	if err := t.require(resizesWhileOff, now.target() == Size+1, "the target size went from %d to %d", before.target(), now.target()); err != nil {
		return err
	}
	added, touched := now.addedSince(before)[0], now.touched(before.vms)
	return t.require(resizeOnlyAdds, added.Intended() == rollout.Versions(now.manager)[0] && len(touched) == 0,
		"%s is on %s, and %s", added.Link.Name, added.Intended().Template.Name, inWords(touched))
}

// scaleOnlyOut holds the group as a soak or a pause does, with a VM more than its autoscaler's maximum.
func (t *Test) scaleOnlyOut(ctx context.Context) error {
	t.Say("Watching that an autoscaler that only scales out leaves the extra VM.")
	before, err := t.read(ctx)
	if err != nil {
		return err
	}
	if err := t.setScaling(ctx, "ONLY_SCALE_OUT"); err != nil {
		return t.blame(takesNoRedistribution, err)
	}
	if err := t.requireStays(ctx, scalesOnlyOut, Size+1, before.vms); err != nil {
		return err
	}
	return t.setScaling(ctx, "OFF")
}

// deleteVM deletes the VM that is alone in its zone, which a group that chose for itself would keep.
func (t *Test) deleteVM(ctx context.Context) error {
	before, err := t.read(ctx)
	if err != nil {
		return err
	}
	inZoneOf := func(vm fleet.VM) int {
		return len(before.where(func(other fleet.VM) bool { return other.Link.Location == vm.Link.Location }))
	}
	doomed := slices.MinFunc(before.vms, func(a, b fleet.VM) int { return inZoneOf(a) - inZoneOf(b) })
	t.Say("Deleting " + doomed.Link.Name + " by name, and watching the others.")
	if err := t.deleteByName(ctx, doomed); err != nil {
		return t.blame(deletesByName, err)
	}
	if err := t.requireStays(ctx, deletesByName, Size, before.without(doomed)); err != nil {
		return err
	}

	err = t.deleteByName(ctx, doomed)
	if refused(err) {
		t.note(deletesOnce, false, "%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	now, err := t.read(ctx)
	if err != nil {
		return err
	}
	return t.require(deletesOnce, now.target() == Size, "the target size is %d", now.target())
}

// evenOut refills the empty zone as the end of a rollout does. It leaves one VM on each template.
func (t *Test) evenOut(ctx context.Context) error {
	t.Say("Evening out the zones.")
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	if err := t.resize(ctx, Size+1); err != nil {
		return err
	}
	now, err := t.await(ctx, "a third VM to serve", func(now reading) bool { return now.serving() > Size })
	if err != nil {
		return err
	}
	added, full := now.addedSince(before)[0], before.vms[0].Link.Location
	if err := t.require(fillsEmptiestZone, added.Link.Location != full, "the others were in %s, and it went to %s", full, added.Link.Location); err != nil {
		return err
	}
	for _, vm := range before.vms {
		if vm.Intended() == added.Intended() {
			return t.deleteByName(ctx, vm)
		}
	}
	return fmt.Errorf("the VM that was added first has gone from %s", t.Plan.Name)
}
