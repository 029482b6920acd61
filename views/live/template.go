package live

import (
	"cmp"
	"strings"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

var templateWords = kindWords{
	noDrift:     "The plan's current template exists, and is the one that it made or adopted.",
	lede:        "Every instance template, with the groups that use it.",
	placeholder: "Name, machine type, image or group",
	none:        "A group's plan makes its own. Make one by itself for Slurm or another tool to use.",
	columns:     []string{"Template", "Used by", "Scope", "Machine", "Image", "Made"},
}

// Template is what a template's page shows.
type Template struct {
	*fleet.Template
	Management
	// Users are the groups that are told to run it or have VMs from it. UsersKnown is unset while there may be more.
	Users      []*fleet.Group
	UsersKnown bool
	// Groups says how old the list of groups is.
	Groups Reading

	// Current is the newest template of the plan of kind template that this one is from, or zero. Behind are the groups
	// that use an older one of that plan.
	Current plan.Link
	Behind  []*fleet.Group
	// Replaced is set if that plan made an earlier template of this name.
	Replaced bool
	// GroupPlans gives the plan of each group that has one.
	GroupPlans map[plan.Link]string
}

// TemplateRow returns a template's line in the list. Current says that it is the newest of a plan of kind template.
func TemplateRow(t *fleet.Template, users []*fleet.Group, usersKnown, current bool) Row {
	row := Row{Link: t.Link, cells: templateCells(t, users, usersKnown),
		words: t.Shape().MachineType + " " + views.BootImage(t.InstanceTemplate) + " " + joined(users, func(g *fleet.Group) string { return g.Link.Name })}
	if current {
		row.tag = "Current"
	} else if t.GKE() {
		row.tag = "GKE"
	}
	return row
}

func (v *Template) lede() string {
	scope := "Global template"
	if v.Link.Regional() {
		scope = "Regional template in " + v.Link.Location
	}
	return strings.Join(append([]string{scope, v.Link.Project, v.Shape().MachineType}, shapeTraits(v.Shape())...), " · ")
}

func (v *Template) state() (views.Tone, string) {
	switch {
	case v.Replaced:
		return views.Warn, "Made again"
	case v.Current == v.Link:
		return views.OK, "Current"
	case !v.Current.IsZero():
		return views.Idle, "Superseded"
	case len(v.Users) > 0:
		return views.OK, "In use"
	case v.UsersKnown:
		return views.Idle, "In no group"
	default:
		return views.Unknown, "Use not known"
	}
}

// standsAlone reports whether the template has a plan of its own, and not that of a group.
func (v *Template) standsAlone() bool { return v.Plan != nil && v.Plan.Key.Kind == plan.KindTemplate }

// picks are the rollouts that take the groups that are behind, and have a plan, to the current template.
func (v *Template) picks() (picks []views.Pick) {
	for _, g := range v.Behind {
		if id := v.GroupPlans[g.Link]; id != "" && len(picks) < views.MaxOrdered {
			picks = append(picks, views.Pick{PlanID: id, Template: v.Current})
		}
	}
	return picks
}

// rolloutLink leads to the preview of one group's rollout, which adopts the group if it must.
func (v *Template) rolloutLink(g *fleet.Group) views.Link {
	if id := v.GroupPlans[g.Link]; id != "" {
		return views.Link{Text: "Roll out", URL: views.RolloutURL(views.Pick{PlanID: id, Template: v.Current})}
	}
	return views.Link{Text: "Adopt and roll out", URL: adoptURL(g.Link, v.Current)}
}

func scopeOf(template plan.Link) string { return cmp.Or(template.Location, "Global") }
