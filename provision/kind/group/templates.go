package group

import (
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// keptTemplates is how many of the templates that it made for a group Drover keeps.
const keptTemplates = 10

// templatesInUse lists the templates that the group or any of its VMs is on, or may go back to. Some links may be zero or repeated.
func (b *builder) templatesInUse() []plan.Link {
	links := []plan.Link{b.Template()}
	if b.Plan.Stateful() {
		links = append(links, b.previousTemplate())
	}
	if b.Hold != nil {
		links = append(links, b.Hold.Proven.Template)
	}
	if b.Group != nil {
		for _, version := range rollout.Versions(b.Group.Manager) {
			links = append(links, version.Template)
		}
		for _, vm := range b.Group.VMs {
			links = append(links, plan.LinkOf(vm.GetVersion().GetInstanceTemplate()))
		}
	}
	return links
}

// previousTemplate returns the template of the revision that was last applied, or the zero link.
func (b *builder) previousTemplate() plan.Link {
	if b.Previous == nil {
		return plan.Link{}
	}
	return steps.Input{Plan: b.Previous, Ledger: b.Ledger}.Template()
}

// surplus lists the templates that Drover made for a group, less the last ten and those that the group is using.
func (b *builder) surplus() []plan.Link {
	var made []plan.Link
	for _, line := range b.Ledger.In(plan.Templates) {
		if line.Origin == job.Made && line.Link != b.Template() {
			made = append(made, line.Link)
		}
	}
	inUse := b.templatesInUse()
	return slices.DeleteFunc(made[:max(0, len(made)-(keptTemplates-1))], func(link plan.Link) bool { return slices.Contains(inUse, link) })
}

func (b *builder) prune() {
	for _, link := range b.surplus() {
		if len(b.Users[link]) == 0 {
			step := steps.Deletion(link, "Drover keeps a group's last ten templates, and nothing uses this one.")
			step.Optional = true
			b.Add(step)
		}
	}
}

// properties returns the templates in use. The ledger's bodies are preferred, since Google's have defaults filled in.
func (b *builder) properties() map[plan.Link]*computepb.InstanceProperties {
	all := map[plan.Link]*computepb.InstanceProperties{}
	for link, properties := range b.Templates {
		if line := b.Ledger.Find(link); line != nil {
			properties = steps.PropertiesOf(line)
		}
		all[link] = properties
	}
	if b.Plan.Instance != nil {
		all[b.Template()] = b.Plan.Instance
	}
	return all
}

// current returns the template that the group makes VMs from.
func (b *builder) current() *computepb.InstanceProperties {
	return b.Templates[rollout.Versions(b.Group.Manager)[0].Template]
}

func deviceNames(properties *computepb.InstanceProperties) (names []string) {
	for i, disk := range properties.GetDisks() {
		names = append(names, plan.DeviceName(disk.GetDeviceName(), i))
	}
	return names
}
