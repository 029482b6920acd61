package live

import (
	"slices"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/internal/plan"
	"drover/views"
)

// List is what the page of all single VMs, all node pools or all templates shows.
type List struct {
	kindWords
	collection plan.Collection
	filter     Filter
	projects   []ListStatus
	// all counts the rows, whatever the filter.
	all int
	// Rows are those of the page.
	Rows []Row
	paging
}

// ListStatus says how the last read of one project's list went.
type ListStatus struct {
	Project string
	// ReadAt is zero if it has never been read.
	ReadAt      time.Time
	Unreachable []string
	Stale       *views.Problem
}

// Row is one line of a list.
type Row struct {
	Link plan.Link
	// Plan is the one that owns it, or nil.
	Plan *db.Plan
	// tag follows the name, words are searched beside the link, and cells follow the first.
	tag, words string
	cells      templ.Component
}

// NewList filters and pages some rows. Of the filter it reads the words, the project and the page.
func NewList(collection plan.Collection, filter Filter, projects []ListStatus, rows []Row) *List {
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

// whole reports whether every project has been listed in full, so that no rows means that there are none.
func (v *List) whole() bool {
	return !slices.ContainsFunc(v.projects, func(s ListStatus) bool { return s.Stale != nil || len(s.Unreachable) > 0 })
}

// readAt is the age of the oldest list.
func (v *List) readAt() (oldest time.Time) {
	for _, project := range v.projects {
		oldest = older(oldest, project.ReadAt)
	}
	return oldest
}
