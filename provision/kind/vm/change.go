package vm

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// How Google changes each field of a VM, after its guide "Update instance properties". Any other field takes a new VM.
var (
	vmLive        = []string{"labels", "metadata", "tags", "deletionProtection", "resourcePolicies"}
	vmUpdatedLive = []string{"description", "canIpForward"}
	vmUpdatedOff  = []string{
		"machineType", "minCpuPlatform", "guestAccelerators", "serviceAccounts", "shieldedInstanceConfig", "displayDevice",
		"advancedMachineFeatures", "networkPerformanceConfig",
	}
	vmByPart = []string{"disks", "networkInterfaces", "scheduling"}
)

// vmEdit is the steps that bring an existing VM in line with its plan.
type vmEdit struct {
	*builder
	steps.Edit[*computepb.Instance]
	live *computepb.Instance
}

// changeVM makes the live changes first, so that the VM is down for as short a time as can be.
func (b *builder) changeVM(after []int) {
	e := &vmEdit{builder: b, Edit: steps.NewEdit(b.Builder, b.Plan.Key().VM(), b.vmBody(), after...), live: b.liveVM()}
	if fixed := e.fixed(); len(fixed) > 0 {
		e.replace(fixed)
		return
	}
	e.changeLive()
	e.changeDisks()
	e.warnOfGuestFeatures()
	e.changeStopped()
	e.changeInterfaces(true)
	e.Held.Disks, e.Held.NetworkInterfaces = e.Want.Disks, e.Want.NetworkInterfaces // what is left is their order and spelling
	e.RecordRest()
}

// due returns those of the fields that the plan has changed and the cloud does not have already.
func (e *vmEdit) due(names ...string) []string {
	return slices.DeleteFunc(e.Changed(names...), func(name string) bool { return steps.AlreadySo(name, e.live, e.Held, e.Want) })
}

// fixed names what the plan changes that Google cannot change on a VM that exists.
func (e *vmEdit) fixed() []string {
	fixed := e.due(collect.Minus(steps.ChangedFields(e.Held, e.Want), slices.Concat(vmLive, vmUpdatedLive, vmUpdatedOff, vmByPart))...)
	if at := slices.Index(fixed, "params"); at >= 0 {
		fixed[at] = "resourceManagerTags"
	}
	boot := plan.LinkOf(e.Want.Disks[0].GetSource())
	renewed := slices.ContainsFunc(e.Disks, func(disk steps.Disk) bool { return disk.Link == boot && e.RenewalReason(disk) != "" })
	if renewed || e.reattached(boot) {
		fixed = append(fixed, "boot disk")
	}
	if !slices.EqualFunc(scratchOf(e.Held), scratchOf(e.Want), func(a, b *computepb.AttachedDisk) bool { return a.GetInterface() == b.GetInterface() }) {
		fixed = append(fixed, "local SSDs")
	}
	return append(fixed, e.fixedInterfaces()...)
}

func scratchOf(vm *computepb.Instance) []*computepb.AttachedDisk {
	return slices.DeleteFunc(slices.Clone(vm.GetDisks()), func(disk *computepb.AttachedDisk) bool { return !plan.IsLocalSSD(disk) })
}

// scratchData names what a VM loses when it stops.
func scratchData(vm *computepb.Instance) []string {
	if n := len(scratchOf(vm)); n > 0 && !Stopped(vm) {
		return []string{fmt.Sprintf("The data on %s of VM %s", plan.Count(n, "local SSD"), vm.GetName())}
	}
	return nil
}

// replace deletes the VM and makes another. Its disks are first made to outlive it, so none goes but by a step that
// names it.
func (e *vmEdit) replace(fixed []string) {
	why := "Google cannot change a VM's " + plan.Each(fixed) + "."
	e.Title = "Replace " + e.Link.Label()
	e.Effect = &job.Effect{Disruption: job.Replace, Needs: "a new VM", Summary: "This change needs a new VM. " + why +
		" The VM is deleted and made again under its name, with new ephemeral addresses. It keeps every disk that is not named for deletion."}
	if e.live.GetDeletionProtection() {
		if e.Want.GetDeletionProtection() || !e.Held.GetDeletionProtection() {
			e.Refuse("apply.protected", "vm.deletionProtection", "This change needs a new VM, and %s has deletion protection. %s "+
				"Turn the protection off to go ahead.", e.Link.Label(), why)
		}
		e.setProtection()
	}
	for _, attached := range e.live.GetDisks() {
		if link := plan.LinkOf(attached.GetSource()); attached.GetAutoDelete() && !link.IsZero() {
			e.setAutoDelete(link, false)
		}
	}
	step := steps.Deletion(e.Link, why)
	step.Stops, step.Loses = !Stopped(e.live), scratchData(e.live)
	e.Then(step)
	e.clearDisks()
	e.createVM("It takes the place of the old one, and starts.")
	e.warnOfLostDrift()
}

// warnOfLostDrift names what others have changed on the VM, which the new one will lack.
func (e *vmEdit) warnOfLostDrift() {
	var lost []string
	for _, one := range e.Drift.Untouched(plan.Diff(e.Previous, e.Plan)) {
		if one.Of == e.Link && !slices.Contains(e.Restores, one.Field) {
			lost = append(lost, one.Field)
		}
	}
	if len(lost) > 0 {
		e.Warn("apply.drift-lost", "", "The new VM is made from the plan, which undoes the drift in %s. To have the cloud's values, keep them first.", plan.Each(lost))
		e.Restores = slices.Concat(e.Restores, lost)
	}
}

// warnOfGuestFeatures is for the one setting of an attachment that Google reads only when it makes the disk.
func (e *vmEdit) warnOfGuestFeatures() {
	for slot, want := range e.Want.Disks {
		link := plan.LinkOf(want.GetSource())
		held := attachmentOf(e.Held, link)
		same := slices.EqualFunc(held.GetGuestOsFeatures(), want.GuestOsFeatures, func(a, b *computepb.GuestOsFeature) bool { return a.GetType() == b.GetType() })
		if held != nil && !same {
			e.Warn("apply.disk-stays", plan.Item("instance.disks", slot)+".guestOsFeatures", "Google sets these only when it makes a disk, so %s keeps those that it has.", link.Label())
		}
	}
}

func (e *vmEdit) setProtection() {
	title := "Turn off the deletion protection of "
	if e.Want.GetDeletionProtection() {
		title = "Turn on the deletion protection of "
	}
	e.Change(job.Step{Title: title + e.Link.Label(), Reason: "The plan has another value.",
		Call: &job.Call{Verb: job.SetDeletionProtection, Params: job.Params{DeletionProtection: e.Want.GetDeletionProtection()}}}, "deletionProtection")
}

func (e *vmEdit) changeLive() {
	if e.Held.GetDeletionProtection() != e.Want.GetDeletionProtection() {
		e.setProtection()
	}
	e.SetLabels()
	if e.Differs("metadata") {
		e.Change(job.Step{Reason: "Live. A startup script runs at the next boot.", Call: &job.Call{
			Verb: job.SetMetadata, Was: plan.Canonical(e.Held.GetMetadata()), Body: plan.Canonical(e.Want.GetMetadata())}}, "metadata")
	}
	if e.Differs("tags") {
		e.Change(job.Step{Call: &job.Call{Verb: job.SetTags, Was: plan.Canonical(e.Held.GetTags()), Body: plan.Canonical(e.Want.GetTags())}}, "tags")
	}
	e.update(steps.LiveReason, e.due(vmUpdatedLive...))
	e.SetPolicies()
	e.changeInterfaces(false)
}

// update changes fields in one call, which Google takes or refuses whole.
func (e *vmEdit) update(reason string, names []string) {
	if len(names) > 0 {
		e.Change(job.Step{Reason: reason, Call: &job.Call{Verb: job.Update, NewAccount: e.NewAccount,
			Was: plan.Canonical(steps.Only(e.Held, names...)), Body: plan.Canonical(steps.Only(e.Want, names...))}}, names...)
	}
}

const offReason = "Google changes this only while the VM is stopped."

// changeStopped makes the changes that need the VM off, and leaves it as it found it.
func (e *vmEdit) changeStopped() {
	updated, scheduling, moved := e.due(vmUpdatedOff...), e.due("scheduling"), e.movedInterfaces()
	all := slices.Concat(updated, scheduling, moved)
	notes := e.heldNotes()
	run := cmp.Or(e.live.GetLastStartTimestamp(), e.live.GetCreationTimestamp())
	stop, restart := 0, Stopped(e.live) && notes.Interrupted == run
	if len(all) > 0 && !Stopped(e.live) {
		step := stopStep(e.live, "Google changes the "+plan.Each(all)+" only while the VM is stopped.")
		restart = !slices.Contains([]string{"STOPPING", "PENDING_STOP", "SUSPENDING", "SUSPENDED"}, e.live.GetStatus())
		if restart {
			step.Call.Records = steps.Marshal(vmNotes{Interrupted: run})
		}
		e.Then(step)
		stop = e.Last
		e.Effect = &job.Effect{Disruption: job.Restart, Summary: "This change needs a stop and start, for the " + plan.Each(all) +
			". The VM keeps its persistent disks, and may get another ephemeral external address."}
	} else if len(all) > 0 && !restart {
		e.Effect = &job.Effect{Disruption: job.Refresh, Summary: "This change needs the VM stopped, which it is. It stays stopped."}
	}
	// A GPU needs TERMINATE before it is added, and until it is removed.
	if e.Want.GetScheduling().GetOnHostMaintenance() == "TERMINATE" {
		e.setScheduling()
	}
	e.update(offReason, updated)
	e.setScheduling()
	e.moveInterfaces()
	if restart {
		step := startStep(e.Link, "It is started again even if a change before this fails.")
		step.Undoes = stop
		if stop == 0 {
			step.Reason = "An earlier change stopped it, and did not get to start it."
			e.Effect = &job.Effect{Disruption: job.Refresh, Summary: "An earlier change left the VM stopped. This one starts it."}
		}
		e.Then(step)
	}
}

func (e *vmEdit) setScheduling() {
	if len(e.due("scheduling")) == 0 {
		return
	}
	// What the plan stops stating goes back to Google's default, which a call must spell out.
	filled := func(stated *computepb.Scheduling) []byte {
		scheduling := &computepb.Scheduling{
			AutomaticRestart: new(true), OnHostMaintenance: new("MIGRATE"), Preemptible: new(false), ProvisioningModel: new("STANDARD")}
		proto.Merge(scheduling, stated)
		return plan.Canonical(scheduling)
	}
	e.Change(job.Step{Reason: offReason, Call: &job.Call{
		Verb: job.SetScheduling, Was: filled(e.Held.GetScheduling()), Body: filled(e.Want.GetScheduling())}}, "scheduling")
}

// stopStep returns the step that stops a running VM.
func stopStep(vm *computepb.Instance, reason string) job.Step {
	link := plan.LinkOf(vm.GetSelfLink())
	return job.Step{Title: "Stop " + link.Label(), Reason: reason, Stops: true, Loses: scratchData(vm),
		Call: &job.Call{Verb: job.StopVM, Target: link, Params: job.Params{DiscardLocalSSD: len(scratchOf(vm)) > 0}}}
}

// startStep returns the step that starts a VM.
func startStep(link plan.Link, reason string) job.Step {
	return job.Step{Title: "Start " + link.Label(), Reason: reason,
		Call: &job.Call{Verb: job.StartVM, Target: link, Records: vmNotes{Interrupted: "any"}.recordsTo(vmNotes{})}}
}

// reattached reports whether the plan attaches a disk in another way than the ledger and the cloud have it.
func (e *vmEdit) reattached(disk plan.Link) bool {
	held, want, live := attachmentOf(e.Held, disk), attachmentOf(e.Want, disk), attachmentOf(e.live, disk)
	if held == nil || want == nil {
		return held != want
	}
	differs := func(field func(*computepb.AttachedDisk) string, usual string) bool {
		wanted := cmp.Or(field(want), usual)
		return field(held) != field(want) && wanted != "" && wanted != field(live)
	}
	return held.GetBoot() != want.GetBoot() && live.GetBoot() != want.GetBoot() || differs((*computepb.AttachedDisk).GetMode, "READ_WRITE") ||
		differs((*computepb.AttachedDisk).GetDeviceName, "") || differs((*computepb.AttachedDisk).GetInterface, "")
}

// changeDisks detaches, renews and attaches data disks, all of which Google does while the VM runs.
func (e *vmEdit) changeDisks() {
	own := e.Disks
	for _, link := range disksOf(e.Held) {
		reason := "The plan no longer attaches it."
		if attachmentOf(e.Want, link) != nil {
			reason = "It is attached again as the plan says."
		}
		if e.reattached(link) || slices.ContainsFunc(own, func(disk steps.Disk) bool { return disk.Link == link && e.RenewalReason(disk) != "" }) {
			next := proto.CloneOf(e.Held)
			next.Disks = collect.Minus(next.Disks, []*computepb.AttachedDisk{attachmentOf(next, link)})
			e.Advance(job.Step{Title: "Detach " + link.Label(), Reason: reason + " Unmount it first: the VM keeps running.",
				Call: &job.Call{Verb: job.DetachDisk, Disk: link}}, next)
		}
	}
	e.Last = cmp.Or(e.clearDisks(), e.Last)
	for _, disk := range own {
		if disk.Slot >= 0 && (!e.Owns(disk.Link) || e.RenewalReason(disk) != "") {
			e.Then(job.Step{Title: "Create " + disk.Link.Label(), Reason: "The plan gives it to the VM.",
				Call: &job.Call{Verb: job.Insert, Target: disk.Link, Body: plan.Canonical(disk.Body)}})
		}
	}
	for _, link := range disksOf(e.Want) {
		held, want := attachmentOf(e.Held, link), attachmentOf(e.Want, link)
		switch {
		case held == nil || e.Creates(link):
			next := proto.CloneOf(e.Held)
			next.Disks = append(collect.Minus(next.Disks, []*computepb.AttachedDisk{attachmentOf(next, link)}), want)
			e.Advance(job.Step{Title: "Attach " + link.Label(), Reason: steps.LiveReason,
				Call: &job.Call{Verb: job.AttachDisk, Disk: link, Body: plan.Canonical(want)}}, next)
		case held.GetAutoDelete() != want.GetAutoDelete():
			e.setAutoDelete(link, want.GetAutoDelete())
		}
	}
}

func (e *vmEdit) setAutoDelete(disk plan.Link, on bool) {
	step := job.Step{Title: "Have " + disk.Label() + " outlive the VM", Reason: "It stays when the VM is deleted.",
		Call: &job.Call{Verb: job.SetDiskAutoDelete, Disk: disk, Params: job.Params{AutoDelete: on}}}
	if on {
		step.Title, step.Reason = "Have "+disk.Label()+" deleted with the VM", "The plan has another value for its autoDelete."
		step.Loses = []string{"Disk " + disk.Name + ", once the VM is deleted"}
	}
	next := proto.CloneOf(e.Held)
	if attached := attachmentOf(next, disk); attached != nil {
		attached.AutoDelete = &on
	}
	e.Advance(step, next)
}
