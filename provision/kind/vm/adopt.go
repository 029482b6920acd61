package vm

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// foundVM is a single VM as Google has it.
type foundVM struct {
	*fleet.Single
	// Reserved are the static addresses of its region. Any other address of the VM is ephemeral.
	Reserved []string
	// Elsewhere names, for a disk, the other plan that owns it.
	Elsewhere map[plan.Link]string
}

// vmOwnFields are those that belong in a plan's vm section. What a template can hold goes under instance, and the rest
// of a VM is Google's to write.
var vmOwnFields = []string{"hostname", "deletionProtection", "displayDevice"}

// statedVM returns a VM as someone could have sent it, with each persistent disk attached by its link.
func statedVM(live *computepb.Instance) *computepb.Instance {
	vm := steps.StatedForm(live)
	vm.Labels = steps.WithoutGoogles(vm.Labels, nil)
	for i, attached := range vm.Disks {
		vm.Disks[i] = steps.Only(attached, "boot", "autoDelete", "deviceName", "mode", "interface", "source")
		if attached.GetType() == "SCRATCH" {
			vm.Disks[i].Type = attached.Type
		}
	}
	// Google lists the GPUs that come with a machine type as if they had been asked for.
	if (*plan.Facts)(nil).Machine(plan.ShortName(vm.GetMachineType())).GPUs > 0 {
		vm.GuestAccelerators = nil
	}
	return vm
}

// plan returns the plan that states the VM, with notes on what it cannot hold.
func (live foundVM) plan() (*plan.Plan, plan.Findings) {
	vm, p := statedVM(live.Instance), steps.PlanFor(plan.KeyOf(live.Link))
	p.VM, p.Instance = steps.Only(vm, vmOwnFields...), steps.Decode(plan.Canonical(vm), &computepb.InstanceProperties{})
	p.Description, p.Instance.Description = vm.GetDescription(), nil
	p.Instance.MachineType = new(plan.ShortName(vm.GetMachineType()))
	if roles := RolesOf(live.Policy); len(roles) > 0 {
		p.IAM = roles
	}
	for _, nic := range p.Instance.NetworkInterfaces {
		live.dropEphemeral(nic)
	}
	var notes plan.Findings
	for i, attached := range p.Instance.Disks {
		link := plan.LinkOf(attached.GetSource())
		if link.IsZero() {
			continue
		}
		if why := cmp.Or(live.Elsewhere[link], live.unownable(link)); why != "" {
			notes = append(notes, steps.Warning("adopt.disk-named", plan.Item("instance.disks", i)+".source",
				"The plan attaches the disk %s without holding its settings, because %s.", link.Name, why))
			continue
		}
		describeAsNew(attached, steps.StatedForm(live.Volumes[link]))
	}
	if slices.ContainsFunc(live.Policy.GetBindings(), func(binding *computepb.Binding) bool { return binding.GetCondition() != nil }) {
		notes = append(notes, steps.Warning("adopt.conditions", "iam", "A plan cannot state an IAM binding that has a condition. Those stay as they are, but a new VM would lack them."))
	}
	return terse(p), notes
}

// dropEphemeral leaves in an interface only the addresses that a new VM could have again.
func (live foundVM) dropEphemeral(nic *computepb.NetworkInterface) {
	addresses := []**string{&nic.NetworkIP, &nic.Ipv6Address}
	for _, access := range slices.Concat(nic.AccessConfigs, nic.Ipv6AccessConfigs) {
		addresses = append(addresses, &access.NatIP, &access.ExternalIpv6)
	}
	for _, address := range addresses {
		if *address != nil && !slices.Contains(live.Reserved, **address) {
			*address = nil
		}
	}
}

// unownable says why a disk cannot be stated as one that the VM is made with, or returns "".
func (live foundVM) unownable(link plan.Link) string {
	disk := live.Volumes[link]
	switch {
	case link.Project != live.Link.Project:
		return "it is in another project"
	case len(disk.GetUsers()) > 1, attachmentOf(live.Instance, link).GetMode() == "READ_ONLY":
		return "other VMs use it or may do so"
	case disk.GetSourceDisk()+disk.GetSourceInstantSnapshot()+disk.GetSourceStorageObject() != "":
		return "a VM cannot be made with a disk from its source"
	case disk.GetDiskEncryptionKey().GetSha256() != "" && disk.GetDiskEncryptionKey().GetKmsKeyName() == "":
		return "it has a customer-supplied key"
	default:
		return ""
	}
}

// describeAsNew turns the attachment of a disk into the settings that would make that disk. It is the reverse of DiskOf.
func describeAsNew(attached *computepb.AttachedDisk, disk *computepb.Disk) {
	attached.Source, attached.InitializeParams = nil, &computepb.AttachedDiskInitializeParams{
		DiskName: disk.Name, Description: disk.Description, DiskSizeGb: disk.SizeGb, DiskType: new(plan.ShortName(disk.GetType())),
		SourceImage: disk.SourceImage, SourceSnapshot: disk.SourceSnapshot, EnableConfidentialCompute: disk.EnableConfidentialCompute,
		Labels: steps.WithoutGoogles(disk.Labels, nil), ResourcePolicies: disk.ResourcePolicies, ReplicaZones: disk.ReplicaZones,
		ProvisionedIops: disk.ProvisionedIops, ProvisionedThroughput: disk.ProvisionedThroughput, StoragePool: disk.StoragePool,
	}
	if key, _, _ := strings.Cut(disk.GetDiskEncryptionKey().GetKmsKeyName(), "/cryptoKeyVersions/"); key != "" {
		attached.DiskEncryptionKey = &computepb.CustomerEncryptionKey{KmsKeyName: &key, KmsKeyServiceAccount: disk.DiskEncryptionKey.KmsKeyServiceAccount}
	}
}

// terse leaves out Google's defaults, but for those in whose place Drover would derive something else.
func terse(whole *plan.Plan) *plan.Plan {
	p := whole.Clone()
	for _, leaf := range plan.Diff(nil, whole) {
		if strings.Contains(leaf.Field, ".") && steps.IsDefault(leaf.Field, leaf.New) {
			_ = p.Set(leaf.Field, "") // it came from a plan
		}
	}
	_, derived := plan.Resolve(p, nil)
	for _, d := range derived {
		if whole.Has(d.Field) {
			_ = p.Set(d.Field, whole.Get(d.Field))
		}
	}
	if steps.IsEmpty(p.VM.ProtoReflect()) {
		p.VM = nil
	}
	return p
}

func (live foundVM) ledger(resolved *plan.Plan) job.Ledger {
	b := newBuilder(steps.Input{Plan: resolved})
	for _, disk := range b.Disks {
		b.Adopt(disk.Link, live.Volumes[disk.Link].GetId(), disk.Body)
	}
	b.Adopt(live.Link, live.GetId(), b.vmBody())
	b.Amend(live.Link, steps.Marshal(vmNotes{IAM: resolved.IAM}))
	return b.Ledger
}
