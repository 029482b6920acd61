package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// keptTemplates is how many of the templates that it made for a group Drover keeps.
const keptTemplates = 10

var fields = map[plan.Collection]string{
	plan.HealthChecks: "healthCheck", plan.Autoscalers: "autoscaling",
}

// ownNames are the sections whose resources the plan names itself.
var ownNames = map[plan.Collection]string{
	plan.Disks: "disks", plan.ResourcePolicies: "resourcePolicies", plan.ServiceAccounts: "serviceAccount", plan.InstanceGroups: "instanceGroup",
}

// missing reports whether a resource is to be created. A name that something else has is refused.
func (b *builder) missing(link plan.Link) bool {
	_, exists := b.Found[link]
	if !exists || b.owns(link) {
		return !exists
	}
	field, remedy := "name", "Choose another name."
	if section, own := fields[link.Collection]; own {
		field, remedy = section, "Rename the plan, or delete that one yourself."
	} else if section, named := ownNames[link.Collection]; named {
		field, remedy = section, "Give this one another name, or use that one without defining it here."
	} else if link.Collection != plan.Templates {
		remedy = "Choose another name, or adopt that " + nouns[link.Collection] + "."
	}
	b.refuse("apply.name-taken", field, "The name is taken: %s exists in %s, and this plan did not make it. %s", Name(link), link.Project, remedy)
	return false
}

const vanished = "It is not in the cloud, although the plan was applied before."

func (b *builder) create(link plan.Link, body proto.Message, reason string, after ...int) int {
	if b.Ledger.Find(link) != nil {
		reason = vanished
	}
	return b.insert(link, body, reason, after...)
}

func (b *builder) insert(link plan.Link, body proto.Message, reason string, after ...int) int {
	return b.add(job.Step{Title: "Create " + Name(link), Reason: reason,
		Call: &job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(body)}}, after...)
}

// ensure creates a resource or changes it in place, and returns the step's number, or 0 if all is as the plan says.
func (b *builder) ensure(link plan.Link, reason string, after ...int) int {
	if link.IsZero() {
		return 0
	}
	body := b.Body(link)
	if b.missing(link) {
		return b.create(link, body, reason, after...)
	}
	if b.owns(link) {
		if step, differs := patchStep(link, applied(b.Ledger.Find(link), body.ProtoReflect().New().Interface()), body); differs {
			return b.add(step, after...)
		}
	}
	return 0
}

// applyTemplate never deletes a template: other tools make VMs straight from its link.
func (b *builder) applyTemplate() {
	b.Title = "Change template " + b.Plan.Name
	if b.ensureTemplate(); b.remade(b.Template()) && len(b.Ledger.In(plan.Templates)) == 0 {
		b.Title = "Create template " + b.Plan.Name
	}
}

// ensureTemplate returns the step after which the template and what it names exist.
func (b *builder) ensureTemplate() int {
	link, support := b.Template(), b.ensureSupport()
	if b.Plan.Instance == nil {
		if _, exists := b.Found[link]; !exists {
			b.refuse("apply.template-missing", "group.instanceTemplate", "There is no %s.", link)
		}
		return 0
	}
	if !b.missing(link) {
		return 0
	}
	made := b.create(link, b.Body(link), "A template cannot be edited, so each set of VM settings gets its own.", support...)
	b.Steps[made-1].Call.NewAccount = b.newAccount
	return made
}

func deletion(link plan.Link, reason string) job.Step {
	return job.Step{Title: "Delete " + Name(link), Reason: reason, Call: &job.Call{Verb: job.Delete, Target: link}}
}

// TemplatesInUse lists the templates that the group or any of its VMs is on, or may go back to.
func (in Input) TemplatesInUse() []plan.Link {
	var links []plan.Link
	use := func(link plan.Link) {
		if !link.IsZero() && !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	use(in.Template())
	if in.Hold != nil {
		use(in.Hold.Proven.Template)
	}
	if in.Group != nil {
		for _, version := range rollout.Versions(in.Group.Manager) {
			use(version.Template)
		}
		for _, vm := range in.Group.VMs {
			use(plan.LinkOf(vm.GetVersion().GetInstanceTemplate()))
		}
	}
	return links
}

// Surplus lists the templates that Drover made for a group, less the last ten and those that the group is using.
func (in Input) Surplus() []plan.Link {
	if in.Plan.Kind != plan.KindGroup {
		return nil
	}
	var made []plan.Link
	for _, line := range in.Ledger.In(plan.Templates) {
		if line.Origin == job.Made && line.Link != in.Template() {
			made = append(made, line.Link)
		}
	}
	inUse := in.TemplatesInUse()
	return slices.DeleteFunc(made[:max(0, len(made)-(keptTemplates-1))], func(link plan.Link) bool { return slices.Contains(inUse, link) })
}

func (b *builder) prune() {
	for _, link := range b.Surplus() {
		if len(b.Users[link]) == 0 {
			step := deletion(link, "Drover keeps a group's last ten templates, and nothing uses this one.")
			step.Optional = true
			b.add(step)
		}
	}
}
