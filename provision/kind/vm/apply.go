package vm

import (
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (b *builder) apply() {
	link, support := b.Plan.Key().VM(), b.EnsureSupport()
	switch {
	case b.Missing(link):
		b.Title = "Create " + link.Label()
		b.clearDisks()
		b.createVM("It starts as soon as it is made.")
	case b.Owns(link):
		b.Title = "Change " + link.Label()
		b.changeVM(support)
	}
	notes := b.heldNotes()
	if b.Creates(link) {
		notes = vmNotes{}
	}
	b.bindIAM(notes)
	b.joinGroup(notes)
	b.DropSupport()
	if len(b.Steps) > 0 && b.Owns(link) && b.Effect == nil {
		b.Effect = &job.Effect{Disruption: job.Refresh, Summary: "This change is live: the VM is not stopped."}
	}
}

// clearDisks deletes the disks that must be made anew, none of which may be attached by then. The plan's own are made
// again at once, and the VM's by whatever attaches them.
func (b *builder) clearDisks() (last int) {
	for _, disk := range b.Disks {
		why := b.RenewalReason(disk)
		if why == "" {
			continue
		}
		step := steps.Deletion(disk.Link, why+" It is made anew, without its data.")
		step.Loses = []string{b.DescribeDisk(disk.Link)}
		b.RefuseSharedDisk(disk.Link)
		last = b.Add(step, b.Ends()...)
		if disk.Slot < 0 {
			last = b.Insert(disk.Link, disk.Body, "It takes the place of the old one.", last)
		}
	}
	return last
}

// createVM makes the VM with those of its disks that do not exist, and attaches the others as they are.
func (b *builder) createVM(reason string) {
	held := b.vmBody()
	body := proto.CloneOf(held)
	call := &job.Call{Verb: job.Insert, Target: b.Plan.Key().VM(), Records: plan.Canonical(held), NewAccount: b.NewAccount}
	for _, disk := range b.Disks {
		if disk.Slot >= 0 && (!b.Owns(disk.Link) || b.RenewalReason(disk) != "") {
			body.Disks[disk.Slot] = proto.CloneOf(b.Plan.Instance.Disks[disk.Slot])
			body.Disks[disk.Slot].InitializeParams.DiskName = disk.Body.Name
			call.Makes = append(call.Makes, job.Byproduct{Link: disk.Link, Body: plan.Canonical(disk.Body)})
		}
	}
	call.Body = plan.Canonical(body)
	if b.Ledger.Find(call.Target) != nil && !b.Owns(call.Target) {
		reason = steps.VanishedReason
	}
	b.Add(job.Step{Title: "Create " + call.Target.Label(), Reason: reason, Call: call}, b.Ends()...)
}

// joinGroup puts the VM in the plan's unmanaged group.
func (b *builder) joinGroup(notes vmNotes) {
	link, vm, body := b.InstanceGroup(), b.Plan.Key().VM(), b.Plan.InstanceGroup
	switch {
	case link.IsZero():
		return
	case b.Missing(link):
		b.Create(link, body, "A load balancer can send traffic to the VM through it.", b.Ends()...)
	case b.Owns(link):
		b.changeInstanceGroup(link)
	}
	if notes.MemberOf == link && !b.Creates(link) {
		return
	}
	member := &computepb.InstanceReference{Instance: new("https://www.googleapis.com/compute/v1/" + vm.String())}
	b.Add(job.Step{Title: "Add " + vm.Label() + " to " + link.Label(), Reason: "The group is for this VM.", Call: &job.Call{
		Verb: job.AddInstances, Target: link, Records: steps.Marshal(vmNotes{MemberOf: link}), RecordsIn: vm,
		Body: plan.Canonical(&computepb.InstanceGroupsAddInstancesRequest{Instances: []*computepb.InstanceReference{member}}),
	}}, b.Ends()...)
}

func (b *builder) changeInstanceGroup(link plan.Link) {
	e := steps.NewEdit(b.Builder, link, b.Plan.InstanceGroup, b.Ends()...)
	live, _ := b.Live[link].(*computepb.InstanceGroup)
	fixed := slices.DeleteFunc(steps.ChangedFields(e.Held, e.Want), func(name string) bool {
		return name == "namedPorts" || steps.AlreadySo(name, live, e.Held, e.Want)
	})
	if len(fixed) > 0 {
		e.Then(steps.Deletion(link, "Google cannot change an instance group's "+plan.Each(fixed)+"."))
		b.Insert(link, e.Want, "It takes the place of the old one.", e.Last)
		return
	}
	if e.Differs("namedPorts") {
		e.Change(job.Step{Call: &job.Call{Verb: job.SetNamedPorts, Body: plan.Canonical(steps.Only(e.Want, "namedPorts"))}}, "namedPorts")
	}
	e.RecordRest()
}
