package live

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/internal/plan/prices"
	"drover/views"
)

// CostsURL is the address of the page that adds the groups' costs up.
const CostsURL = "/costs"

// totalsShown is how many projects, or values of a label, are listed before the rest is folded away.
const totalsShown = 10

// Costs is what that page shows.
type Costs struct {
	listing
	// CatalogueFault says why prices cannot be read, or is nil.
	CatalogueFault *views.Problem

	// all counts the groups, whatever the filter.
	all       int
	catalogue *prices.List
	// label is the one of labelKeys that byLabel adds up by.
	label              string
	labelKeys          []string
	sum                fleet.Total
	byProject, byLabel []fleet.Total
	rows               []*fleet.Group
}

// NewCosts adds up the groups that pass a filter. The catalogue is nil if it has not been read.
func NewCosts(projects Projects, all []*fleet.Group, filter Filter, catalogue *prices.List) *Costs {
	v := &Costs{listing: listing{Projects: projects, url: CostsURL, noun: "group", filter: filter},
		all: len(all), catalogue: catalogue, labelKeys: fleet.LabelKeys(all)}
	fits := FoundVMs{}.search(filter.Words)
	groups := slices.DeleteFunc(slices.Clone(all), func(g *fleet.Group) bool {
		return filter.Project != "" && filter.Project != g.Link.Project || !fits(g)
	})
	slices.SortFunc(groups, func(a, b *fleet.Group) int {
		return cmp.Or(cmp.Compare(b.Monthly().USD, a.Monthly().USD), cmp.Compare(a.Link.Name, b.Link.Name), cmp.Compare(rowID(a), rowID(b)))
	})
	v.label = cmp.Or(filter.Label, cmp.Or(v.labelKeys...))
	v.sum, v.byProject, v.byLabel = fleet.TotalOf(groups), fleet.TotalsByProject(groups), fleet.TotalsByLabel(groups, v.label)
	v.rows, v.paging = pageOf(groups, filter.Page)
	return v
}

func (v *Costs) sentence() string {
	if v.sum.Groups == 0 {
		return "What each group costs a month at list prices, whoever made it."
	}
	text := plan.Count(v.sum.Groups, "group") + " with " + plan.Count(v.sum.VMs, "VM") + ": " + totalWords(v.sum) + "."
	if slices.ContainsFunc(v.Statuses, func(s fleet.ProjectStatus) bool { return s.ReadAt.IsZero() }) {
		text += " A project that has not been listed is left out."
	}
	return text
}

// totalWords gives a total with what it leaves out.
func totalWords(total fleet.Total) string {
	switch {
	case !total.Price().Known:
		return "price unknown"
	case total.Omits() != "":
		return total.Price().String() + " a month, plus " + total.Omits()
	default:
		return total.Price().String() + " a month"
	}
}

// source says where the prices come from.
func (v *Costs) source() string {
	const terms = "List prices in US dollars for 730 hours at each group's present size, before discounts, licences and traffic. "
	if v.catalogue == nil {
		return terms + "They are the built-in ones of " + prices.BuiltInDate + ", which cover five regions."
	}
	return terms + "They were read from Cloud Billing's catalogue on " + v.catalogue.Date + ". The built-in ones of " + prices.BuiltInDate + " fill its gaps."
}

func (v *Costs) labelOptions() (list []views.Option) {
	keys := v.labelKeys
	if !slices.Contains(keys, v.label) {
		keys = append([]string{v.label}, keys...)
	}
	for _, key := range keys {
		list = append(list, views.Option{Value: key, Label: "By label " + key})
	}
	return list
}

func (v *Costs) projectURL(project string) string {
	filter := v.filter
	filter.Project, filter.Page = project, 0
	return CostsURL + filter.query()
}

func (v *Costs) labelURL(value string) string {
	filter, word := v.filter, v.label+"="+value
	if !slices.Contains(strings.Fields(filter.Words), word) {
		filter.Words = strings.TrimSpace(filter.Words + " " + word)
	}
	filter.Page = 0
	return CostsURL + filter.query()
}

// costsURL leads to the costs of the same groups, as far as that page filters them.
func (v *Fleet) costsURL() string { return CostsURL + Filter{Project: v.filter.Project}.query() }
