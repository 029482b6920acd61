package group

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// A restore never writes to a disk. It makes a new one, and has the member take that under the same device name.

// swap is a new disk for a member, in the place of one that it holds. Without a snapshot it is as a new member's.
type swap struct {
	held fleet.Holding
	from fleet.Snapshot
}

func (b *builder) restoreMembers(action kind.Action) {
	vms := b.chosen(action.VMs)
	b.Title = "Restore " + listed(namesOf(vms))
	if action.Snapshot != "" {
		b.Title += " from " + action.Snapshot
	}
	swaps := map[string][]swap{}
	for _, vm := range vms {
		if action.Snapshot != "" {
			swaps[vm.Link.Name] = b.swapFor(vm, action.Snapshot)
		} else {
			swaps[vm.Link.Name] = newestOf(vm, b.Snapshots)
			if len(swaps[vm.Link.Name]) < max(1, len(vm.DataDisks())) {
				b.Refuse("action.no-snapshot", "snapshot", "%s has no stateful disk, or one with no snapshot that is ready. Name the snapshot to restore.", vm.Link.Name)
			}
		}
		for _, s := range swaps[vm.Link.Name] {
			b.warnOfOthersData(vm, s.from)
		}
	}
	b.swapDisks(vms, swaps, job.Restart)
}

// warnOfOthersData warns of a snapshot of another member, or of an earlier one with the same name.
func (b *builder) warnOfOthersData(vm fleet.VM, snapshot fleet.Snapshot) {
	whose := cmp.Or(snapshot.Member, "disk "+plan.ShortName(snapshot.GetSourceDisk()))
	if snapshot.Member == vm.Link.Name {
		if !snapshot.Created.Before(b.joinedAt(vm)) {
			return
		}
		whose = "an earlier member named " + snapshot.Member
	}
	b.Warn("action.other-member", "snapshot", "Snapshot %s is of %s. %s gets that data, and any identity in it.", snapshot.GetName(), whose, vm.Link.Name)
}

// newestOf gives each disk of a member the newest of some snapshots, where it has one.
func newestOf(vm fleet.VM, snapshots fleet.Snapshots) (swaps []swap) {
	for _, held := range vm.DataDisks() {
		if newest, found := snapshots.Of(vm.Link.Name, held.Key).Newest(); found {
			swaps = append(swaps, swap{held, newest})
		}
	}
	return swaps
}

// swapFor finds the disk of a member that a snapshot is to replace.
func (b *builder) swapFor(vm fleet.VM, name string) []swap {
	snapshot, found := b.snapshotNamed(name)
	disks := slices.DeleteFunc(vm.DataDisks(), func(held fleet.Holding) bool {
		return snapshot.Device != "" && snapshot.Device != fleet.NamePart(held.Key)
	})
	switch {
	case !found:
		b.Refuse("action.no-snapshot", "snapshot", "%s has no snapshot named %s.", b.Plan.Project, plan.Quote(name))
	case !snapshot.Ready():
		b.Refuse("action.no-snapshot", "snapshot", "Snapshot %s is %s, and only one that is READY can be restored.", name, snapshot.GetStatus())
	case len(disks) != 1:
		b.Refuse("action.no-snapshot", "snapshot", "Snapshot %s is of %s, and that does not tell which stateful disk of %s it is for.", name, plan.ShortName(snapshot.GetSourceDisk()), vm.Link.Name)
	default:
		return []swap{{disks[0], snapshot}}
	}
	return nil
}

func (b *builder) recreateEmpty(action kind.Action) {
	vms := b.chosen(action.VMs)
	b.Title = "Recreate " + listed(namesOf(vms)) + " with empty disks"
	swaps := map[string][]swap{}
	for _, vm := range vms {
		for _, held := range vm.DataDisks() {
			swaps[vm.Link.Name] = append(swaps[vm.Link.Name], swap{held: held})
		}
		if len(swaps[vm.Link.Name]) == 0 {
			b.Refuse("action.no-stateful-disk", "vms", "%s has no stateful disk. Recreate it as it is.", vm.Link.Name)
		}
	}
	b.swapDisks(vms, swaps, job.Replace)
}

// swapDisks adds the steps that make the new disks, and the one that takes the members through the floor to have them.
func (b *builder) swapDisks(vms []fleet.VM, swaps map[string][]swap, least job.Disruption) {
	for _, vm := range vms {
		b.refuseIfBehind(vm, rollout.PendingUpdate(b.Group.Manager, vm))
	}
	if b.Findings.HasErrors() {
		return
	}
	step := b.reconfiguring(b.Group, b.makeDisks(vms, swaps, least))
	// The old disk is kept whole, and a snapshot of it would be the next restore's default.
	step.Title, step.Removal.SnapshotFirst = b.Title, false
	b.addSwap(step)
}

func (b *builder) addSwap(step job.Step) {
	for _, kept := range step.Leaves {
		step.Keeps = append(step.Keeps, fmt.Sprintf("%s, the old %s of %s", plan.Capitalize(kept.Link.Label()), kept.Entry, kept.Member))
	}
	b.Keeps = append(b.Keeps, step.Keeps...)
	b.Add(step, b.Ends()...)
}

// makeDisks adds the steps that make the disks, and returns the changes that give them to their members.
func (b *builder) makeDisks(vms []fleet.VM, swaps map[string][]swap, least job.Disruption) (changes []reconfiguration) {
	for _, vm := range vms {
		state := &computepb.PreservedState{Disks: map[string]*computepb.PreservedStatePreservedDisk{}}
		for _, s := range swaps[vm.Link.Name] {
			state.Disks[s.held.Key] = &computepb.PreservedStatePreservedDisk{Source: new(b.makeDisk(vm, s).String())}
			if s.held.Perishes {
				state.Disks[s.held.Key].AutoDelete = new(plan.DeletedWithVM)
			}
		}
		r := b.reconfigure(vm, nil, state)
		r.raise(least)
		changes = append(changes, r)
		b.noteStatedEntries(vm.Link.Name, state)
	}
	return changes
}

// noteStatedEntries warns if an action gives a member another disk or address than the plan names.
func (b *builder) noteStatedEntries(name string, given *computepb.PreservedState) {
	for _, held := range fleet.HoldingsIn(given) {
		if _, stated := holdingAt(fleet.HoldingsIn(b.statedState(name)), held.StateEntry); stated && !b.Warned("action.plan-unchanged") {
			b.noteDrift(b.Group.Link)
		}
	}
}

func (b *builder) makeDisk(vm fleet.VM, s swap) plan.Link {
	link, body := b.newDiskLink(vm, s), b.diskLike(vm, s)
	reason := "It is as a new member's."
	if s.from.Snapshot != nil {
		reason = fmt.Sprintf("It holds snapshot %s, taken at %s UTC.", s.from.GetName(), s.from.Created.UTC().Format("2006-01-02 15:04"))
	}
	body.Name, body.Description = &link.Name, new("Made by Drover for "+vm.Link.Name+". "+reason+sinceMark+b.joinedAt(vm).UTC().Format(time.RFC3339Nano))
	b.Add(job.Step{Title: "Create " + link.Label(), Reason: reason,
		Call:   &job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(body), Unowned: true},
		Leaves: []job.Kept{{Link: link, Group: b.Group.Link, Member: vm.Link.Name, Entry: s.held.StateEntry}}})
	return link
}

// newDiskLink is the same for as long as a preview holds. Every disk that is made gets a note, and so changes the next name.
func (b *builder) newDiskLink(vm fleet.VM, s swap) plan.Link {
	seed := fmt.Append(nil, vm.Link, s.held.Link, s.from.Link)
	for _, note := range b.Notes {
		seed = append(seed, note.Link.Name...)
	}
	const room = 63 - len("-abcdef")
	link, name, sum := s.held.Link, vm.Link.Name+"-"+fleet.NamePart(s.held.Key), sha256.Sum256(seed)
	link.Name = fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), room)], "-"), sum[:3])
	return link
}

// diskLike describes a disk with the settings and the key of the one that it replaces, or else of the template's.
func (b *builder) diskLike(vm fleet.VM, s swap) *computepb.Disk {
	described, template := &computepb.Disk{}, b.Templates[vm.Intended().Template]
	if i := slices.Index(deviceNames(template), s.held.Key); i >= 0 && template.Disks[i].InitializeParams != nil {
		described = b.describedDisk(template.Disks[i])
	}
	like := cmp.Or(b.diskAt(s.held), described)
	disk := steps.Only(like, "sizeGb", "provisionedIops", "provisionedThroughput", "replicaZones", "resourcePolicies", "storagePool",
		"enableConfidentialCompute", "accessMode")
	if kind := plan.ShortName(like.GetType()); kind != "" {
		disk.Type = new(plan.Link{Project: s.held.Link.Project, Location: s.held.Link.Location, Collection: plan.DiskTypes, Name: kind}.String())
	}
	disk.Labels = steps.WithoutGoogles(like.GetLabels(), nil)
	disk.DiskEncryptionKey = cmp.Or(gcp.KeyForCopy(like.GetDiskEncryptionKey()), gcp.KeyForCopy(s.from.GetSnapshotEncryptionKey()))
	if s.from.Snapshot == nil {
		steps.CopyFields(disk, described, "sourceImage", "sourceImageEncryptionKey", "sourceSnapshot", "sourceSnapshotEncryptionKey")
		return disk
	}
	disk.SourceSnapshot, disk.SizeGb = new(s.from.Link.String()), new(max(like.GetSizeGb(), s.from.GetDiskSizeGb()))
	return disk
}
