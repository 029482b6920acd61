package steps

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/provision/rollout"
)

// Template returns the template that the plan stands for. One that the plan owns already, and that makes the same VMs, is
// used under whatever name it has. So neither adopting a group nor stating one of Google's defaults rolls it.
func (in Input) Template() plan.Link {
	named := in.Plan.TemplateLink()
	if in.Plan.Instance == nil || named.IsZero() {
		return named
	}
	// Of several that mean the same, the one that the group is on moves no VM.
	var candidates []plan.Link
	for _, line := range slices.Backward(in.Ledger.In(plan.Groups)) {
		for _, version := range rollout.Versions(Applied(&line, &computepb.InstanceGroupManager{})) {
			candidates = append(candidates, version.Template)
		}
	}
	candidates = append(candidates, named)
	for _, line := range slices.Backward(in.Ledger.In(plan.Templates)) {
		candidates = append(candidates, line.Link)
	}
	for _, link := range candidates {
		line := in.Ledger.Find(link)
		if line != nil && (link == named || link.Location == named.Location && in.sameVMs(PropertiesOf(line), in.Plan.Instance)) {
			return link
		}
	}
	return named
}

// sameVMs reports whether two templates differ only in spelling and in which of Google's defaults they state.
func (in Input) sameVMs(a, b *computepb.InstanceProperties) bool {
	if len(a.GetDisks()) != len(b.GetDisks()) || len(a.GetNetworkInterfaces()) != len(b.GetNetworkInterfaces()) {
		return false
	}
	return !slices.ContainsFunc(plan.Diff(in.speltOut(a), in.speltOut(b)), func(change plan.Change) bool {
		return !OnlyDefaults(change) || strings.HasSuffix(change.Field, ".interface") || strings.HasSuffix(change.Field, ".deviceName")
	})
}

// speltOut returns a plan with a template's settings in one spelling, and with the defaults that depend on other settings.
func (in Input) speltOut(properties *computepb.InstanceProperties) *plan.Plan {
	vm := cmp.Or(StatedForm(properties), &computepb.InstanceProperties{})
	technology := plan.Confidential(vm)
	vm.ConfidentialInstanceConfig = &computepb.ConfidentialInstanceConfig{ConfidentialInstanceType: Optional(technology)}
	if vm.GetScheduling().GetProvisioningModel() == "SPOT" {
		vm.Scheduling.InstanceTerminationAction = new(cmp.Or(vm.Scheduling.GetInstanceTerminationAction(), "STOP"))
	}
	usual := "NVME"
	if technology == "" && slices.Contains(catalog.Lookup(vm.GetMachineType()).Interfaces, "SCSI") {
		usual = "SCSI"
	}
	for i, disk := range vm.Disks {
		disk.DeviceName, disk.Interface = new(plan.DeviceName(disk.GetDeviceName(), i)), new(cmp.Or(disk.GetInterface(), usual))
		if made := disk.InitializeParams; made != nil {
			made.DiskSizeGb, disk.DiskSizeGb = cmp.Or(made.DiskSizeGb, disk.DiskSizeGb), nil
		}
	}
	for _, nic := range vm.NetworkInterfaces {
		// A subnet implies its network. Naming one ties a template to a region, which a group is in anyway.
		if _, subnet := in.Plan.NetworkOf(nic); !subnet.IsZero() && (nic.GetSubnetwork() != "" || in.Plan.Kind == plan.KindGroup) {
			nic.Network, nic.Subnetwork = nil, new(subnet.String())
		}
	}
	return &plan.Plan{Instance: vm}
}

// PropertiesOf returns the VM settings of a template in the ledger.
func PropertiesOf(line *job.Resource) *computepb.InstanceProperties {
	return Applied(line, &computepb.InstanceTemplate{}).GetProperties()
}

// EnsureTemplate returns the step after which the template and what it names exist.
func (b *Builder) EnsureTemplate() int {
	link, support := b.Template(), b.EnsureSupport()
	account := support[0]
	if b.Plan.Instance == nil {
		if _, exists := b.Found[link]; !exists {
			b.Refuse("apply.template-missing", "group.instanceTemplate", "There is no %s.", link)
		}
		return account
	}
	if !b.Missing(link) {
		return account
	}
	made := b.Create(link, b.TemplateBody(link), "A template cannot be edited, so each set of VM settings gets its own.", support...)
	b.Steps[made-1].Call.NewAccount = b.NewAccount
	return made
}

// Uses lists the templates and health checks that cannot be deleted while a group exists.
func Uses(group *computepb.InstanceGroupManager) []plan.Link {
	links := HealthChecksOf(group)
	for _, version := range rollout.Versions(group) {
		links = append(links, version.Template)
	}
	return links
}

// HealthChecksOf lists the checks by which a group heals its VMs.
func HealthChecksOf(group *computepb.InstanceGroupManager) (links []plan.Link) {
	for _, policy := range group.GetAutoHealingPolicies() {
		if policy.GetHealthCheck() != "" {
			links = append(links, plan.LinkOf(policy.GetHealthCheck()))
		}
	}
	return links
}

// TemplateBody returns the plan's VM settings as a template.
func (in Input) TemplateBody(link plan.Link) *computepb.InstanceTemplate {
	return &computepb.InstanceTemplate{Name: &link.Name, Description: Optional(in.Plan.Description), Properties: in.Plan.Instance}
}

// RemoveTemplates deletes the plan's templates and health checks, and returns those that it leaves because other groups use them.
func (b *Builder) RemoveTemplates(after int) (inUse []plan.Link) {
	for _, line := range append(b.Ledger.In(plan.Templates), b.Ledger.In(plan.HealthChecks)...) {
		if len(b.Users[line.Link]) > 0 {
			inUse = append(inUse, line.Link)
		} else {
			b.Remove(line, after)
		}
	}
	return inUse
}
