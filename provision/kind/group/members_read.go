package group

import (
	"context"
	"regexp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
)

// memberFacts is what is read only of a stateful group, and only as far as a decision needs it.
type memberFacts struct {
	Configs fleet.Configs
	// Addresses are the static ones of the group's region.
	Addresses []*computepb.Address
	// Instances holds the members that have no disk or address to tell their age, and any VM with the name of a joining one.
	Instances map[plan.Link]*computepb.Instance
	// Sources holds the disks that members are to be given.
	Sources   map[plan.Link]*computepb.Disk
	Snapshots fleet.Snapshots
	// Notes are of all that the group's jobs have left behind, and Left is what exists of it.
	Notes []job.Kept
	Left  []fleet.Kept
	// OthersNotes are those of all other groups.
	OthersNotes []job.Kept
	// Tries are the rollouts that an action is to take back.
	Tries tries
}

// named reports whether the plan names members, or did.
func (b *builder) named() bool { return len(b.Plan.PerInstanceConfigs)+len(b.heldMembers()) > 0 }

// stateful reports whether the group that exists has members that may hold a quorum.
func (b *builder) stateful() bool {
	return b.Group != nil && (b.Group.Stateful() || b.Plan.Stateful() || b.named())
}

func (b *builder) readConfigs(ctx context.Context, r *kind.Reader) (err error) {
	if b.stateful() {
		b.Configs, err = r.Cloud.PerInstanceConfigs(ctx, b.Group.Link)
	}
	return err
}

func (b *builder) readAddresses(ctx context.Context, r *kind.Reader) (err error) {
	states := collect.Map(b.Plan.PerInstanceConfigs, (*computepb.PerInstanceConfig).GetPreservedState)
	for _, vm := range b.running() {
		states = append(states, vm.GetPreservedStateFromPolicy(), vm.GetPreservedStateFromConfig())
	}
	if slices.ContainsFunc(states, func(state *computepb.PreservedState) bool { return len(plan.PreservedIPs(state)) > 0 }) {
		b.Addresses, err = r.Cloud.Addresses(ctx, b.Plan.Project, b.Plan.Region())
	}
	return err
}

// readMembers reads what any change to the members rests on. joining names those that may be about to join.
func (b *builder) readMembers(ctx context.Context, r *kind.Reader, joining []string) error {
	var vms, disks []plan.Link
	for _, vm := range b.running() {
		if len(vm.Holdings()) == 0 && vm.Link.Location != "" {
			vms = append(vms, vm.Link)
		}
	}
	zones := b.Plan.Zones()
	if b.Group != nil {
		zones = b.Group.Zones()
	}
	for _, name := range joining {
		for _, zone := range zones {
			vms = append(vms, plan.Link{Project: b.Plan.Project, Location: zone, Collection: plan.Instances, Name: name})
		}
	}
	for _, config := range b.Plan.PerInstanceConfigs {
		for _, disk := range config.GetPreservedState().GetDisks() {
			disks = append(disks, plan.LinkOf(disk.GetSource()))
		}
	}
	return kind.Together(ctx,
		func(ctx context.Context) error { return b.readConfigs(ctx, r) },
		func(ctx context.Context) error { return b.readAddresses(ctx, r) },
		func(ctx context.Context) (err error) {
			b.Instances, err = kind.ReadAll(ctx, vms, r.Cloud.Instance)
			return err
		},
		func(ctx context.Context) (err error) {
			b.Sources, err = kind.ReadAll(ctx, disks, r.Cloud.Disk)
			return err
		},
		func(ctx context.Context) error { return b.readNotes(ctx, r) })
}

func (b *builder) readNotes(ctx context.Context, r *kind.Reader) error {
	all, err := r.Store.Kept(ctx, plan.Link{})
	for _, note := range all {
		if note.Group == b.Subject {
			b.Notes = append(b.Notes, note)
		} else {
			b.OthersNotes = append(b.OthersNotes, note)
		}
	}
	return err
}

// readLeft reads what the plan's jobs have left behind, also of a group that had another name since it replaced one.
func (b *builder) readLeft(ctx context.Context, r *kind.Reader) (err error) {
	notes := slices.Clone(b.Notes)
	for _, note := range b.OthersNotes {
		if note.Group.Project != b.Subject.Project || note.Group.Location != b.Subject.Location {
			continue
		}
		leaver, err := r.Store.Job(ctx, note.JobID)
		if err != nil {
			return err
		}
		if leaver.Key == b.Plan.Key() {
			notes = append(notes, note)
		}
	}
	b.Left, err = r.ReadKept(ctx, notes)
	return err
}

func (b *builder) readForApply(ctx context.Context, r *kind.Reader) error {
	if !b.stateful() && !b.Plan.Stateful() {
		return nil
	}
	joining := configNames(slices.Concat(b.absentMembers(), b.lostMembers()))
	if err := b.readMembers(ctx, r, joining); err != nil {
		return err
	}
	if b.Group == nil || len(joining) > 0 {
		return b.readLeft(ctx, r)
	}
	return nil
}

func (b *builder) readForAction(ctx context.Context, r *kind.Reader, action kind.Action) (err error) {
	if !b.stateful() && action.Verb != job.GiveKept {
		return nil
	}
	var joining []string
	if action.Verb == job.GiveKept && len(action.VMs) == 1 && vmName.MatchString(action.VMs[0]) {
		joining = action.VMs
	}
	if action.Verb == job.ResizeGroup {
		joining = configNames(b.lostMembers())
	}
	if err := b.readMembers(ctx, r, joining); err != nil {
		return err
	}
	if b.Kept, err = readKeptDisks(ctx, r, b.Group, b.Plan); err != nil {
		return err
	}
	switch action.Verb {
	case job.GiveKept:
		b.Left, err = r.ReadKept(ctx, b.Notes)
	case job.RestoreMembers, job.RevertRollout:
		err = b.readSnapshots(ctx, r, action)
	default:
	}
	return err
}

var vmName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// readSnapshots reads the group's, with the one or the rollout that an action names.
func (b *builder) readSnapshots(ctx context.Context, r *kind.Reader, action kind.Action) (err error) {
	if b.Snapshots, err = r.Fleet.ReadSnapshots(ctx, b.Group); err != nil {
		return err
	}
	if _, listed := b.snapshotNamed(action.Snapshot); !listed && vmName.MatchString(action.Snapshot) {
		found, err := r.Cloud.Snapshot(ctx, plan.Link{Project: b.Plan.Project, Collection: plan.Snapshots, Name: action.Snapshot})
		if err == nil {
			b.Snapshots = append(b.Snapshots, b.Group.SnapshotOf(found))
		}
		return kind.UnlessGone(err)
	}
	if action.Job == "" {
		return nil
	}
	return b.readTries(ctx, r, action.Job)
}

// running lists the VMs that count towards the group's target size.
func (b *builder) running() []fleet.VM {
	if b.Group == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.Group.VMs), func(vm fleet.VM) bool { return vm.Leaving() || vm.Standby() })
}

// member finds a VM that is in the group and not on its way out.
func (b *builder) member(name string) (fleet.VM, bool) {
	if b.Group == nil {
		return fleet.VM{}, false
	}
	vm, found := b.Group.VM(name)
	return vm, found && !vm.Leaving()
}

// diskAt returns a member's stateful disk, or nil if it does not exist.
func (b *builder) diskAt(held fleet.Holding) *computepb.Disk {
	disk, _ := collect.Find(b.Kept[held.Key], func(disk *computepb.Disk) bool { return plan.LinkOf(disk.GetSelfLink()) == held.Link })
	return disk
}

// addressAt returns the static address that a member holds, or nil.
func (b *builder) addressAt(held fleet.Holding) *computepb.Address {
	address, _ := collect.Find(b.Addresses, func(address *computepb.Address) bool {
		return held.Same(fleet.Holding{Link: plan.LinkOf(address.GetSelfLink()), Literal: address.GetAddress()})
	})
	return address
}
