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
	listWords
	collection plan.Collection
	filter     Filter
	sights     []Sight
	// all counts the rows, whatever the filter.
	all int
	// Rows are those of the page.
	Rows []Row
	paging
}

// Sight says how well one project's list can be seen.
type Sight struct {
	Project string
	// ReadAt is zero if it has never been read.
	ReadAt      time.Time
	Unreachable []string
	Blind       *views.Problem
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

// listWords are what differs between the lists' pages.
type listWords struct {
	lede, icon, placeholder, none string
	columns                       []string
}

var lists = map[plan.Collection]listWords{
	plan.Instances: {"Every VM that belongs to no managed group, whoever made it.", "server", "Name, zone, machine type or address",
		"The VMs of groups and node pools are on those pages.", []string{"VM", "State", "Zone", "Machine", "Addresses", "Made"}},
	plan.NodePools: {"The node pools of every GKE cluster, whoever made them.", "boxes", "Name, cluster, machine type or version",
		"Drover adds pools to clusters that exist. It makes no clusters.", []string{"Node pool", "State", "Nodes up", "Cluster", "Machine", "Version"}},
	plan.Templates: {"Every instance template, with the groups that use it.", "file-text", "Name, machine type, image or group",
		"A group's plan makes its own. Make one by itself for Slurm or another tool to use.", []string{"Template", "Used by", "Scope", "Machine", "Image", "Made"}},
}

// NewList filters and pages some rows. Of the filter it reads the words, the project and the page.
func NewList(collection plan.Collection, filter Filter, sights []Sight, rows []Row) *List {
	v := &List{listWords: lists[collection], collection: collection, sights: sights, all: len(rows),
		filter: Filter{Words: filter.Words, Project: filter.Project, Page: filter.Page}}
	rows = slices.DeleteFunc(rows, func(row Row) bool {
		return filter.Project != "" && filter.Project != row.Link.Project ||
			!found(filter.Words, row.Link.Name, row.Link.Project, row.Link.Location, row.Link.Cluster, row.words)
	})
	v.Rows, v.paging = pageOf(rows, filter.Page)
	return v
}

func (v *List) section() views.Link { return views.SectionOf(v.collection) }

func (v *List) noun() string { return plan.KindOf(v.collection).Noun() }

func (v *List) pageURL(page int) string {
	filter := v.filter
	filter.Page = page
	return v.section().URL + filter.query()
}

// whole reports whether every project has been listed in full, so that no rows means that there are none.
func (v *List) whole() bool {
	return !slices.ContainsFunc(v.sights, func(s Sight) bool { return s.Blind != nil || len(s.Unreachable) > 0 })
}

// readAt is the age of the oldest list.
func (v *List) readAt() (oldest time.Time) {
	for _, sight := range v.sights {
		oldest = older(oldest, sight.ReadAt)
	}
	return oldest
}
