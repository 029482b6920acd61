package live

import (
	"slices"

	"github.com/a-h/templ"

	"drover/internal/plan"
	"drover/views"
)

// List is what the page of all single VMs, all node pools or all templates shows.
type List struct {
	kindWords
	listing
	collection plan.Collection
	// all counts the rows, whatever the filter.
	all int
	// Rows are those of the page.
	Rows []Row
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
func NewList(projects Projects, collection plan.Collection, filter Filter, rows []Row) *List {
	v := &List{kindWords: wordsOf[collection], collection: collection, all: len(rows),
		listing: listing{Projects: projects, url: views.SectionOf(collection).URL, noun: collection.Noun(), filter: filter.plain()}}
	rows = slices.DeleteFunc(rows, func(row Row) bool {
		return filter.Project != "" && filter.Project != row.Link.Project ||
			!matches(filter.Words, row.Link.Name, row.Link.Project, row.Link.Location, row.Link.Cluster, row.words)
	})
	v.Rows, v.paging = pageOf(rows, filter.Page)
	return v
}
