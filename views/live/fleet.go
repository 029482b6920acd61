// Package live draws what is in the cloud: groups, single VMs, node pools and templates, and the pages that act on them.
package live

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// Owner is who manages a group.
type Owner string

// The owners.
const (
	ByDrover Owner = "drover"
	ByGKE    Owner = "gke"
	ByOthers Owner = "others"
)

// Filter picks groups out of the fleet. It lives in the page's address.
type Filter struct {
	// Words must all occur in the name, project, location, machine type, template, image or labels, or fit one VM.
	Words           string
	State           fleet.State
	Project, Region string
	Owner           Owner
	// Label is the key that the page of costs adds up by.
	Label string
	Page  int
}

// FilterOf reads what Filter.query wrote. A value that means nothing matches nothing.
func FilterOf(query url.Values) Filter {
	page, _ := strconv.Atoi(query.Get("page"))
	return Filter{Words: strings.TrimSpace(query.Get("q")), State: fleet.State(query.Get("state")),
		Project: query.Get("project"), Region: query.Get("region"), Owner: Owner(query.Get("owner")), Label: query.Get("label"), Page: page}
}

func (f Filter) query() string {
	return queryOf(f.Page, "q", f.Words, "state", string(f.State), "project", f.Project, "region", f.Region, "owner", string(f.Owner), "label", f.Label)
}

func (f Filter) withState(state fleet.State) string {
	f.State, f.Page = state, 0
	return "/" + f.query()
}

// plain keeps what every list can be filtered by.
func (f Filter) plain() Filter { return Filter{Words: f.Words, Project: f.Project, Page: f.Page} }

// Fleet is what the fleet page shows.
type Fleet struct {
	listing
	groups  []*fleet.Group
	found   FoundVMs
	fits    func(*fleet.Group) bool
	planIDs map[plan.Link]string
	jobs    map[plan.Link]*job.Job
	// tally counts by state the groups that pass every other filter.
	tally map[fleet.State]int
	rows  []*fleet.Group
	// sum is the cost of the rows of all pages.
	sum fleet.Total
}

// NewFleet filters and pages some groups. The plans are those of the groups, and the jobs those that have not ended.
func NewFleet(projects Projects, groups []*fleet.Group, filter Filter, found FoundVMs, planIDs map[plan.Link]string, jobs []job.Job) *Fleet {
	v := &Fleet{listing: listing{Projects: projects, url: views.GroupsSection.URL, noun: "group", filter: filter}, groups: groups,
		found: found, fits: found.search(filter.Words), planIDs: planIDs, jobs: map[plan.Link]*job.Job{}, tally: map[fleet.State]int{}}
	for i, j := range jobs {
		for _, group := range j.Subjects() {
			v.jobs[group] = &jobs[i]
		}
	}
	for _, g := range groups {
		if v.passes(g) {
			v.tally[g.State]++
			if filter.State == "" || filter.State == g.State {
				v.rows = append(v.rows, g)
			}
		}
	}
	v.sum = fleet.TotalOf(v.rows)
	v.rows, v.paging = pageOf(v.rows, filter.Page)
	return v
}

func (v *Fleet) passes(g *fleet.Group) bool {
	f := v.filter
	if f.Project != "" && f.Project != g.Link.Project || f.Region != "" && f.Region != plan.RegionOf(g.Link.Location) ||
		f.Owner != "" && f.Owner != v.ownerOf(g) {
		return false
	}
	return v.fits(g)
}

func (v *Fleet) ownerOf(g *fleet.Group) Owner {
	switch {
	case v.planIDs[g.Link] != "":
		return ByDrover
	case g.GKE():
		return ByGKE
	default:
		return ByOthers
	}
}

// listed reports whether any project has been listed, so that no groups means that there are none.
func (v *Fleet) listed() bool {
	return slices.ContainsFunc(v.Statuses, func(s fleet.ProjectStatus) bool { return !s.ReadAt.IsZero() })
}

func (v *Fleet) sentence() string {
	if !v.listed() {
		return "Drover has not been able to list the groups yet."
	}
	vms, troubled := 0, 0
	for _, g := range v.groups {
		vms += int(g.Manager.GetTargetSize())
		if g.State == fleet.Troubled {
			troubled++
		}
	}
	size := plan.Count(len(v.groups), "group") + " with " + plan.Count(vms, "VM") + ". "
	switch {
	case len(v.groups) == 0:
		return "Every managed instance group, whoever made it."
	case troubled == 1:
		return size + "One needs attention."
	case troubled > 1:
		return fmt.Sprintf("%s%d need attention.", size, troubled)
	case len(v.Stale) > 0:
		return size + "None needed attention when last seen."
	case slices.ContainsFunc(v.groups, func(g *fleet.Group) bool { return g.Unchecked }):
		return size + "None needs attention so far, but the health of some has not been read."
	default:
		return size + "None needs attention."
	}
}

// leftOut reports whether the last list of a group's project left it out.
func (v *Fleet) leftOut(g *fleet.Group) bool {
	return slices.ContainsFunc(v.Statuses, func(s fleet.ProjectStatus) bool {
		return s.Project == g.Link.Project && len(s.Unreachable) > 0 && g.ReadAt.Before(s.ReadAt)
	})
}

func (v *Fleet) regions() []views.Option {
	regions := map[string]bool{v.filter.Region: true}
	for _, g := range v.groups {
		regions[plan.RegionOf(g.Link.Location)] = true
	}
	delete(regions, "")
	return options("All regions", slices.Sorted(maps.Keys(regions)))
}

func options(all string, values []string) []views.Option {
	list := []views.Option{{Label: all}}
	for _, value := range values {
		list = append(list, views.Option{Value: value, Label: value})
	}
	return list
}

var owners = []views.Option{
	{Label: "Managed by anyone"}, {Value: string(ByDrover), Label: "Managed by Drover"},
	{Value: string(ByGKE), Label: "Managed by GKE"}, {Value: string(ByOthers), Label: "Not managed here"},
}

func stateOf(state fleet.State) (views.Tone, string) {
	switch state {
	case fleet.Troubled:
		return views.Bad, "In trouble"
	case fleet.Changing:
		return views.Busy, "Changing"
	case fleet.Outdated:
		return views.Paused, "Outdated"
	default:
		return views.OK, "Stable"
	}
}

// activity says in a few words what is wrong with a group, or what it is busy with.
func activity(g *fleet.Group) string {
	if g.State == fleet.Troubled {
		return g.Trouble[0].Title
	}
	if g.State == fleet.Outdated {
		return "VMs on an older template"
	}
	var parts []string
	for _, action := range g.Actions() {
		parts = append(parts, strconv.Itoa(action.VMs)+" "+action.Word)
	}
	if failing := g.Counts().Failing; failing > 0 {
		parts = append(parts, strconv.Itoa(failing)+" unhealthy")
	}
	return strings.Join(append(parts, g.Doubts()...), ", ")
}

// traits are the few things about a group that change how it must be handled.
func traits(g *fleet.Group) []string {
	list := shapeTraits(g.Shape)
	if !g.AutoscalerLink().IsZero() {
		list = append(list, "autoscaled")
	}
	if g.Stateful() {
		list = append(list, "stateful")
	}
	return list
}

func shapeTraits(shape fleet.Shape) (list []string) {
	if shape.Spot {
		list = append(list, "Spot")
	}
	if shape.Confidential != "" {
		list = append(list, plan.TechnologyName(shape.Confidential))
	}
	return list
}

func rowID(g *fleet.Group) string {
	return "group_" + g.Link.Project + "_" + g.Link.Location + "_" + g.Link.Name
}

func orDash(text string) string { return cmp.Or(text, "–") }
