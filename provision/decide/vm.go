package decide

import (
	"cmp"
	"encoding/json"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// vmNotes is what the ledger keeps in a VM's body beside Google's fields. It ends with the VM, as these things do.
type vmNotes struct {
	IAM map[string][]string `json:"iam,omitempty"`
	// MemberOf is the unmanaged group that the VM has been added to.
	MemberOf plan.Link `json:"memberOf,omitzero"`
	// Interrupted is set while a change has the VM stopped. It is the start of the run that the change ended, which
	// tells that stop from any later one.
	Interrupted string `json:"interrupted,omitempty"`
}

func (n vmNotes) recordsTo(next vmNotes) json.RawMessage {
	patch, _ := jsonpatch.CreateMergePatch(marshal(n), marshal(next)) // both are objects
	return patch
}

func (in Input) heldNotes() (notes vmNotes) {
	if line := in.Ledger.Find(in.Plan.Key().VM()); line != nil {
		_ = json.Unmarshal(line.Applied, &notes) // Drover wrote it
	}
	return notes
}

// heldVM returns the ledger's body of the plan's VM, which is empty if there is none.
func (in Input) heldVM() *computepb.Instance {
	if line := in.Ledger.Find(in.Plan.Key().VM()); line != nil {
		return applied(line, &computepb.Instance{})
	}
	return &computepb.Instance{}
}

func (in Input) liveVM() *computepb.Instance {
	vm, _ := in.Live[in.Plan.Key().VM()].(*computepb.Instance)
	return vm
}

// vmBody returns the plan's VM as the ledger keeps it: every persistent disk is attached by its link, and has its
// settings in a line of its own.
func (in Input) vmBody() *computepb.Instance {
	p := in.Plan
	vm := cmp.Or(proto.CloneOf(p.VM), &computepb.Instance{})
	// All but one of a template's fields are a VM's too, under the same names.
	proto.Merge(vm, decode(plan.Canonical(p.Instance), &computepb.Instance{}))
	if tags := p.Instance.GetResourceManagerTags(); len(tags) > 0 {
		vm.Params = cmp.Or(vm.Params, &computepb.InstanceParams{})
		vm.Params.ResourceManagerTags = tags
	}
	vm.Name, vm.Description = &p.Name, cmp.Or(vm.Description, optional(p.Description))
	for _, disk := range in.disks() {
		if disk.slot >= 0 {
			vm.Disks[disk.slot] = without(vm.Disks[disk.slot], "initializeParams", "diskSizeGb", "diskEncryptionKey")
			vm.Disks[disk.slot].Source = new(disk.link.String())
		}
	}
	return vm
}

// attachedDisks lists the persistent disks of the plan's single VM.
func (in Input) attachedDisks() []plan.Link {
	if in.Plan.Kind != plan.KindVM {
		return nil
	}
	return disksOf(in.vmBody())
}

func disksOf(vm *computepb.Instance) (links []plan.Link) {
	for _, attached := range vm.GetDisks() {
		if link := plan.LinkOf(attached.GetSource()); !link.IsZero() {
			links = append(links, link)
		}
	}
	return links
}

func (b *builder) applyVM() {
	link, support := b.Plan.Key().VM(), b.ensureSupport()
	switch {
	case b.missing(link):
		b.Title = "Create " + Name(link)
		b.clearDisks()
		b.createVM("It starts as soon as it is made.")
	case b.owns(link):
		b.Title = "Change " + Name(link)
		b.changeVM(support)
	}
	notes := b.heldNotes()
	if b.remade(link) {
		notes = vmNotes{}
	}
	b.bindIAM(notes)
	b.joinGroup(notes)
	b.dropSupport()
	if len(b.Steps) > 0 && b.owns(link) && b.Effect == nil {
		b.Effect = &job.Effect{Disruption: job.Refresh, Summary: "This change is live: the VM is not stopped."}
	}
}

// clearDisks deletes the disks that must be made anew, none of which may be attached by then. The plan's own are made
// again at once, and the VM's by whatever attaches them.
func (b *builder) clearDisks() (last int) {
	for _, disk := range b.disks() {
		why := b.renewal(disk)
		if why == "" {
			continue
		}
		step := deletion(disk.link, why+" It is made anew, without its data.")
		step.Loses = []string{b.describeDisk(disk.link)}
		b.refuseSharedDisk(disk.link)
		if last = b.add(step, b.all()...); disk.slot < 0 {
			last = b.insert(disk.link, disk.body, "It takes the place of the old one.", last)
		}
	}
	return last
}

// createVM makes the VM with those of its disks that do not exist, and attaches the others as they are.
func (b *builder) createVM(reason string) {
	held := b.vmBody()
	body := proto.CloneOf(held)
	call := &job.Call{Verb: job.Insert, Target: b.Plan.Key().VM(), Records: plan.Canonical(held), NewAccount: b.newAccount}
	for _, disk := range b.disks() {
		if disk.slot >= 0 && (!b.owns(disk.link) || b.renewal(disk) != "") {
			body.Disks[disk.slot] = proto.CloneOf(b.Plan.Instance.Disks[disk.slot])
			body.Disks[disk.slot].InitializeParams.DiskName = disk.body.Name
			call.Makes = append(call.Makes, job.Byproduct{Link: disk.link, Body: plan.Canonical(disk.body)})
		}
	}
	if call.Body = plan.Canonical(body); b.Ledger.Find(call.Target) != nil && !b.owns(call.Target) {
		reason = vanished
	}
	b.add(job.Step{Title: "Create " + Name(call.Target), Reason: reason, Call: call}, b.all()...)
}

func (in Input) instanceGroup() plan.Link {
	if in.Plan.InstanceGroup == nil {
		return plan.Link{}
	}
	return plan.Link{Project: in.Plan.Project, Location: in.Plan.Location, Collection: plan.InstanceGroups, Name: in.Plan.InstanceGroup.GetName()}
}

// joinGroup puts the VM in the plan's unmanaged group.
func (b *builder) joinGroup(notes vmNotes) {
	link, vm, body := b.instanceGroup(), b.Plan.Key().VM(), b.Plan.InstanceGroup
	switch {
	case link.IsZero():
		return
	case b.missing(link):
		b.create(link, body, "A load balancer can send traffic to the VM through it.", b.all()...)
	case b.owns(link):
		b.changeInstanceGroup(link)
	}
	if notes.MemberOf == link && !b.remade(link) {
		return
	}
	member := &computepb.InstanceReference{Instance: new("https://www.googleapis.com/compute/v1/" + vm.String())}
	b.add(job.Step{Title: "Add " + Name(vm) + " to " + Name(link), Reason: "The group is for this VM.", Call: &job.Call{
		Verb: job.AddInstances, Target: link, Records: marshal(vmNotes{MemberOf: link}), RecordsIn: vm,
		Body: plan.Canonical(&computepb.InstanceGroupsAddInstancesRequest{Instances: []*computepb.InstanceReference{member}}),
	}}, b.all()...)
}

func (b *builder) changeInstanceGroup(link plan.Link) {
	e := &edit[*computepb.InstanceGroup]{builder: b, link: link, held: applied(b.Ledger.Find(link), &computepb.InstanceGroup{}),
		want: b.Plan.InstanceGroup, after: b.all()}
	live, _ := b.Live[link].(*computepb.InstanceGroup)
	fixed := slices.DeleteFunc(changedFields(e.held, e.want), func(name string) bool {
		return name == "namedPorts" || alreadySo(name, live, e.held, e.want)
	})
	if len(fixed) > 0 {
		e.then(deletion(link, "Google cannot change an instance group's "+plan.Each(fixed)+"."))
		b.insert(link, e.want, "It takes the place of the old one.", e.last)
		return
	}
	if e.differs("namedPorts") {
		e.change(job.Step{Call: &job.Call{Verb: job.SetNamedPorts, Body: plan.Canonical(only(e.want, "namedPorts"))}}, "namedPorts")
	}
	e.recordRest()
}
