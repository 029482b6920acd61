package fleet

import (
	"context"
	"slices"
	"time"

	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	// vmTemplatesPace is how often the VMs of a group that is between templates are read for this purpose alone, and
	// mostBetween is for how many such groups.
	vmTemplatesPace = 30 * time.Second
	mostBetween     = 50
)

// TemplateUse says which groups use each template.
type TemplateUse struct {
	// Users are, by urgency, the groups that are told to run a template or still have VMs that were made from it.
	Users map[plan.Link][]*Group

	overview *Overview
	// unread holds the projects with a group whose VMs could be on any template.
	unread map[string]bool
}

// Knows reports whether Users has all of a project's groups.
func (u *TemplateUse) Knows(project string) bool {
	status := u.overview.Project(project)
	return status.Fault() == nil && len(status.Unreachable) == 0 && !u.unread[project]
}

// TemplateUse finds the users of templates among an overview's groups. Google's list names only the templates that a
// group is moving to, so the VMs are read of those that have not got there.
func (f *Fleet) TemplateUse(ctx context.Context, overview *Overview) *TemplateUse {
	use := &TemplateUse{Users: map[plan.Link][]*Group{}, overview: overview, unread: map[string]bool{}}
	onVMs := make([]Status[[]plan.Link], len(overview.Groups))
	var reads parallel.WaitGroup
	asked := 0
	for i, g := range overview.Groups {
		target := g.Manager.GetStatus().GetVersionTarget()
		switch {
		case target == nil || target.GetIsReached():
		case g.Detailed() && !g.stale():
			onVMs[i].Value = templatesOf(g.VMs)
		case asked == mostBetween:
			onVMs[i] = Status[[]plan.Link]{Value: templatesOf(g.VMs), Err: errUnanswered}
		default:
			asked++
			reads.Go(func() { onVMs[i] = f.vmTemplates.get(ctx, f, g.Link) })
		}
	}
	reads.Wait()
	for i, g := range overview.Groups {
		if onVMs[i].Err != nil {
			use.unread[g.Link.Project] = true
		}
		for _, version := range g.Versions() {
			use.add(version.Template, g)
		}
		for _, template := range onVMs[i].Value {
			use.add(template, g)
		}
	}
	return use
}

// add must be given a group's templates one after another.
func (u *TemplateUse) add(template plan.Link, g *Group) {
	if users := u.Users[template]; len(users) == 0 || users[len(users)-1] != g {
		u.Users[template] = append(users, g)
	}
}

func (f *Fleet) readVMTemplates(ctx context.Context, group plan.Link) ([]plan.Link, cost, error) {
	members, err := f.cloud.ManagedInstances(ctx, group)
	vms := make([]VM, len(members))
	for i, member := range members {
		vms[i].ManagedInstance = member
	}
	return templatesOf(vms), cost{calls: pages(len(members))}, err
}

func templatesOf(vms []VM) (templates []plan.Link) {
	for _, vm := range vms {
		if template := vm.Intended().Template; !template.IsZero() && !slices.Contains(templates, template) {
			templates = append(templates, template)
		}
	}
	return templates
}
