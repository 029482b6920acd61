package steps

import (
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// Template returns the template that the plan stands for. One that the plan owns already is used under whatever name
// it has, so that an adopted group is not rolled for nothing.
func (in Input) Template() plan.Link {
	named := in.Plan.TemplateLink()
	if in.Plan.Instance == nil || named.IsZero() || in.Ledger.Find(named) != nil {
		return named
	}
	for _, line := range slices.Backward(in.Ledger.In(plan.Templates)) {
		held := &plan.Plan{Instance: PropertiesOf(&line)}
		if line.Link.Location == named.Location && len(plan.Diff(held, &plan.Plan{Instance: in.Plan.Instance})) == 0 {
			return line.Link
		}
	}
	return named
}

// PropertiesOf returns the VM settings of a template in the ledger.
func PropertiesOf(line *job.Resource) *computepb.InstanceProperties {
	return Applied(line, &computepb.InstanceTemplate{}).GetProperties()
}

// EnsureTemplate returns the step after which the template and what it names exist.
func (b *Builder) EnsureTemplate() int {
	link, support := b.Template(), b.EnsureSupport()
	if b.Plan.Instance == nil {
		if _, exists := b.Found[link]; !exists {
			b.Refuse("apply.template-missing", "group.instanceTemplate", "There is no %s.", link)
		}
		return 0
	}
	if !b.Missing(link) {
		return 0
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
