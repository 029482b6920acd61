package live

import (
	"slices"

	"github.com/a-h/templ"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

// List is what the page of all single VMs, all node pools or all templates shows.
type List struct {
	kindWords
	collection plan.Collection
	filter     Filter
	projects   []fleet.ProjectStatus
	// Stale explains, by project, why it cannot be listed.
	Stale map[string]views.Problem
	// all counts the rows, whatever the filter.
	all int
	// Rows are those of the page.
	Rows []Row
	paging
}

// Row is one line of a list.
type Row struct {
	Link plan.Link
	// Managed is set if a plan owns it.
	Managed bool
	// tag follows the name, words are searched beside the link, and cells follow the first.
	tag, words string
	cells      templ.Component
}

// NewList filters and pages some rows. Of the filter it reads the words, the project and the page.
func NewList(collection plan.Collection, filter Filter, projects []fleet.ProjectStatus, rows []Row) *List {
	v := &List{kindWords: wordsOf[collection], collection: collection, projects: projects, all: len(rows),
		filter: Filter{Words: filter.Words, Project: filter.Project, Page: filter.Page}}
	rows = slices.DeleteFunc(rows, func(row Row) bool {
		return filter.Project != "" && filter.Project != row.Link.Project ||
			!matches(filter.Words, row.Link.Name, row.Link.Project, row.Link.Location, row.Link.Cluster, row.words)
	})
	v.Rows, v.paging = pageOf(rows, filter.Page)
	return v
}

func (v *List) section() views.Link { return views.SectionOf(v.collection) }

func (v *List) noun() string { return v.collection.Noun() }

func (v *List) pageURL(page int) string {
	filter := v.filter
	filter.Page = page
	return v.section().URL + filter.query()
}

// allListed reports whether every project has been listed in full, so that no rows means that there are none.
func allListed(projects []fleet.ProjectStatus) bool {
	return !slices.ContainsFunc(projects, func(s fleet.ProjectStatus) bool { return s.Fault() != nil || len(s.Unreachable) > 0 })
}
