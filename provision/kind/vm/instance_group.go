package vm

import (
	"context"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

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

// instanceGroupDrift compares the ports of the plan's unmanaged group, and asks whether the VM is still in it.
func (b *builder) instanceGroupDrift(ctx context.Context, r *kind.Reader) (drift steps.Drift, err error) {
	const field = "instanceGroup"
	link, vm := b.InstanceGroup(), b.Plan.Key().VM()
	live, own := steps.OwnLive[*computepb.InstanceGroup](b.Input, link)
	if !own {
		return nil, nil
	}
	group := steps.Comparison[*computepb.InstanceGroup]{Drift: &drift, Link: link, Mine: steps.Applied(b.Ledger.Find(link), &computepb.InstanceGroup{}),
		Theirs: live, Root: field, Section: func(p *plan.Plan) *computepb.InstanceGroup { return p.InstanceGroup }}
	if steps.DiffersIn(group.Mine, live, "namedPorts") {
		group.Add("namedPorts", field+".namedPorts")
	}
	members, err := r.Cloud.InstanceGroupVMs(ctx, link)
	if err != nil || b.heldNotes().MemberOf != link || slices.Contains(members, vm) {
		return drift, err
	}
	drift.Add(steps.Difference{Change: plan.Change{Field: field, Old: "VM " + vm.Name + " is in it", New: "VM " + vm.Name + " is not in it"},
		Of: vm, NoSetting: true, Unkeepable: "A plan's instance group always has its VM. Restore that, or take the group out of the plan.",
		Record: func(in *steps.Input, _ bool) { in.Amend(vm, vmNotes{MemberOf: link}.recordsTo(vmNotes{})) }})
	return drift, nil
}
