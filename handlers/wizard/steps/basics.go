package steps

import (
	"errors"
	"strings"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

func (e *Env) basics() []form.Item {
	kind := e.kind()
	name := code("name", "Name", "Lower-case letters, digits and hyphens. It is the name in Google Cloud too.")
	project := &form.Field{Path: "project", Label: "Project", Control: form.Select, Choices: options(nil, e.Projects)}
	place := e.place()
	fixed, note := []*form.Field{kind, name, project, place}, "What it is, its name and its place say which plan this is. To change one, duplicate the plan."
	if e.Saved && (e.Plan.Movable() || e.Moved) {
		fixed, note = fixed[:3], "What it is, its name and its project say which plan this is. To change one, duplicate the plan."
		place.Hint = "Another location takes a new group, which Drover puts in this one's place."
	}
	if e.Saved {
		for _, field := range fixed {
			field.Control, field.Hint, field.Lookup = form.Fixed, "", nil
		}
	}
	return form.Of(
		form.When(e.Saved, form.Note(note)),
		form.When(!isPool(e.Plan), kind),
		name,
		text("description", "Description (optional)", ""),
		row(project, place),
		form.When(e.states("replaces"), code("replaces", "Takes over from",
			"That plan's group is deleted once this one serves in its place. Clear this to keep both. After the move it has no effect.")),
		form.When(e.states("group.instanceTemplate"), code("group.instanceTemplate", "Instance template",
			"A template that this plan uses and does not own. Clear it to describe the VMs here instead.")),
		e.particulars(),
	)
}

func (e *Env) kind() *form.Field {
	const dropsGroup = "Leaves out size, health, rollouts, load balancers, named ports and stateful disks. They come back if you return to a group."
	field := &form.Field{Path: "kind", Label: "What to make", Control: form.Cards, Choices: []form.Choice{
		{Value: string(plan.KindGroup), Label: "Managed group", About: "Identical VMs that Google keeps running, and that Drover watches and updates."},
		{Value: string(plan.KindTemplate), Label: "Template only", About: "A description of a VM, for Slurm or another tool to make VMs from."},
	}}
	field.As.Write = func(p *plan.Plan, path, kind string) error {
		if plan.Kind(kind) == plan.KindGroup {
			return errors.Join(p.Set(path, kind), setDefault(p, "group.targetSize", "2"))
		}
		return errors.Join(p.Set(path, kind), unset(p, "group", "autoscaling", "healthCheck", "rollout", backendsPath, "replaces"))
	}
	switch {
	case isVM(e.Plan):
		field.Control, field.Choices = form.Fixed, []form.Choice{option(string(plan.KindVM), "Single VM")}
	case isGroup(e.Plan):
		field.Choices[1].Also = dropsGroup
	}
	return field
}

func (e *Env) place() *form.Field {
	field := &form.Field{Path: "location", Label: "Location", Control: form.Select, Lookup: e.locations}
	switch {
	case isPool(e.Plan):
		return &form.Field{Path: "cluster", Label: "Cluster", Control: form.Select, Lookup: e.clusters, As: clusterAt, Example: "us-central1/NAME"}
	case isGroup(e.Plan):
		field.Hint = "A group in a region outlives the loss of a zone."
	case isVM(e.Plan):
		field.Label = "Zone"
	}
	return field
}

// clusterAt is a cluster with its location, as LOCATION/NAME.
var clusterAt = form.Codec{
	Read: func(p *plan.Plan, _ string) string {
		if p.Cluster == "" {
			return ""
		}
		return p.Location + "/" + p.Cluster
	},
	Write: orUnset(func(p *plan.Plan, path, text string) error {
		location, name, found := strings.Cut(text, "/")
		if !found || strings.Contains(name, "/") {
			return errors.New("give the cluster's location and name, such as us-central1/prod")
		}
		return errors.Join(p.Set("location", location), p.Set(path, name))
	}),
}

func (e *Env) particulars() form.Item {
	switch {
	case isPool(e.Plan):
		return code("nodePool.version", "Kubernetes version (optional)", "Left empty, the nodes start on the control plane's version.")
	case isVM(e.Plan):
		return together(
			checkbox("vm.deletionProtection", "Deletion protection", "Nobody can delete the VM until this is turned off, Drover included."),
			fold("basics", "Host name and display",
				&form.Field{Path: "vm.hostname", Label: "Host name", Example: "app.example.internal"},
				text("instance.description", "Description in Google Cloud", ""),
				checkbox("vm.displayDevice.enableDisplay", "Virtual display", "For screen capture and remote desktops."),
			),
		)
	}
	return fold("basics", "Template scope and names in Google Cloud",
		form.When(describesVMs(e.Plan), oneOf("templateScope", "Template scope", "A regional template is stored in its region alone.",
			option(string(plan.ScopeGlobal), "Global"), option(string(plan.ScopeRegional), "Regional"))),
		form.When(isGroup(e.Plan),
			code("group.baseInstanceName", "VM name prefix", "Google adds four random characters for each VM."),
			text("group.description", "The group's description", ""),
		),
		form.When(describesVMs(e.Plan), text("instance.description", "Each VM's description", "")),
	)
}
