package steps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/cost"
	"drover/views/wizard/form"
)

const rowsPerPage = 10

type machineRow struct {
	catalog.Machine
	price cost.Price
}

// machineFilter is a control above the table, with the rows that each of its values keeps.
type machineFilter struct {
	name, label string
	choices     []form.Choice
	keeps       func(m *machineRow, value string) bool
}

func atLeast(unit string, amounts ...int) []form.Choice {
	choices := []form.Choice{{Label: "Any"}}
	for _, amount := range amounts {
		choices = append(choices, option(strconv.Itoa(amount), fmt.Sprintf("%d%s or more", amount, unit)))
	}
	return choices
}

func reaches(amount int, least string) bool {
	n, _ := strconv.Atoi(least) // What is not a number filters nothing.
	return amount >= n
}

var machineFilters = []machineFilter{
	{"search", "Search", nil, func(m *machineRow, text string) bool {
		return !slices.ContainsFunc(strings.Fields(strings.ToLower(text)), func(word string) bool {
			return !strings.Contains(m.Name, word) && !strings.Contains(m.GPU, word)
		})
	}},
	{"vcpus", "vCPUs", atLeast("", 2, 4, 8, 16, 32, 64, 128), func(m *machineRow, n string) bool { return reaches(m.VCPUs, n) }},
	{"memory", "Memory", atLeast(" GB", 4, 8, 16, 32, 64, 128, 256, 512, 1024), func(m *machineRow, n string) bool { return reaches(m.MemoryMB/1024, n) }},
	{"architecture", "Architecture", []form.Choice{{Label: "Any"}, option(catalog.X86, "x86"), option(catalog.Arm, "Arm")},
		func(m *machineRow, architecture string) bool { return m.Architecture == architecture }},
	{"gpu", "GPU", []form.Choice{{Label: "Any"}, option("own", "Has its own"), option("added", "Takes added GPUs")},
		func(m *machineRow, how string) bool {
			return how == "own" && m.GPUs > 0 || how == "added" && len(m.Attachable) > 0 && !m.SharedCore
		}},
	{"confidential", "Confidential", []form.Choice{{Label: "Any"}, option(catalog.SEV, "SEV"), option(catalog.SEVSNP, "SEV-SNP"), option(catalog.TDX, "TDX")},
		func(m *machineRow, technology string) bool { return m.Runs(technology) != nil }},
}

var machineColumns = []struct {
	title, sort string
	numeric     bool
	compare     func(a, b *machineRow) int
}{
	{"Name", "name", false, func(a, b *machineRow) int {
		return cmp.Or(cmp.Compare(strings.TrimRight(a.Name, "0123456789"), strings.TrimRight(b.Name, "0123456789")), cmp.Compare(a.VCPUs, b.VCPUs))
	}},
	{"vCPUs", "vcpus", true, func(a, b *machineRow) int { return cmp.Compare(a.VCPUs, b.VCPUs) }},
	{"Memory", "memory", true, func(a, b *machineRow) int { return cmp.Compare(a.MemoryMB, b.MemoryMB) }},
	{"Offers", "", false, nil},
	{"A month", "price", true, byPrice},
}

// byPrice takes an unknown price for a high one.
func byPrice(a, b *machineRow) int {
	amount := func(price cost.Price) float64 {
		if price.Known {
			return price.USD
		}
		return math.Inf(1)
	}
	return cmp.Compare(amount(a.price), amount(b.price))
}

// tableView is the order and the page of the table. The page holds only for the filters that it was turned under.
type tableView struct {
	// sort is a column's, after a minus for the descending order.
	sort    string
	page    int
	filters string
}

func (v tableView) String() string {
	return url.Values{"sort": {v.sort}, "page": {strconv.Itoa(v.page)}, "filters": {v.filters}}.Encode()
}

// view returns the view that was asked for. Its page is 0, that of the chosen row, when the table is first shown.
func (e *Env) view() tableView {
	view := tableView{sort: "price", filters: strings.Join(collect.Map(machineFilters, func(f machineFilter) string { return e.Query.Get(f.name) }), ",")}
	if sent := e.Query[form.ViewName]; len(sent) > 0 {
		asked, _ := url.ParseQuery(sent[len(sent)-1]) // What cannot be read leaves the usual view.
		view.sort, view.page = cmp.Or(asked.Get("sort"), view.sort), 1
		if page, err := strconv.Atoi(asked.Get("page")); err == nil && asked.Get("filters") == view.filters {
			view.page = max(1, page)
		}
	}
	return view
}

func (e *Env) machineTable(path string) form.Item {
	table := &form.Field{Path: path, Label: "Machine type", Control: form.Table, Tried: true, As: form.Codec{Read: form.Short.Read, Write: setMachine}, Sheet: &form.Sheet{}}
	table.Lookup = func(context.Context) ([]form.Choice, error) { return e.machineRows(table.Sheet, table.Value) }
	return together(table, e.customShape(path))
}

// machineRows fills in the sheet and returns one page of it. The chosen machine is on every page. If the region's types
// cannot be read, the rows are the catalogue's.
func (e *Env) machineRows(sheet *form.Sheet, chosen string) ([]form.Choice, error) {
	types, err := offered(e.Facts, func(o plan.Offers) plan.Answer[map[string]*computepb.MachineType] { return o.MachineTypes })
	var rows []*machineRow
	for _, machineType := range types {
		rows = append(rows, e.machineRow(plan.MachineOf(machineType)))
	}
	if err != nil && rows == nil {
		rows = collect.Map(catalog.Machines(), e.machineRow)
	}
	for _, filter := range machineFilters {
		value := e.Query.Get(filter.name)
		field := &form.Field{Name: filter.name, Label: filter.label, Value: value, Example: "n2d standard"}
		if filter.choices != nil {
			field.Control, field.Choices = form.Select, filter.choices
		}
		sheet.Filters = append(sheet.Filters, field)
		if value != "" {
			rows = slices.DeleteFunc(rows, func(m *machineRow) bool { return !filter.keeps(m, value) })
		}
	}
	view := e.view()
	sortRows(sheet, view, rows)
	isChosen := func(m *machineRow) bool { return m.Name == chosen }
	if view.page == 0 {
		view.page = max(0, slices.IndexFunc(rows, isChosen))/rowsPerPage + 1
	}
	page := turnTo(sheet, view, rows)
	if chosen != "" && !slices.ContainsFunc(page, isChosen) {
		page = slices.Insert(page, 0, e.machineRow(e.Facts.Machine(chosen)))
	}
	if e.Plan.Spot() {
		sheet.Caption += " Prices are for Spot."
	}
	return collect.Map(page, (*machineRow).choice), err
}

func (e *Env) machineRow(machine catalog.Machine) *machineRow {
	return &machineRow{machine, cost.Machine(e.Facts.PriceList(), &machine, e.Plan.Region(), e.Plan.Spot())}
}

// sortRows orders the rows, and heads each column with the view that it leads to.
func sortRows(sheet *form.Sheet, view tableView, rows []*machineRow) {
	by, descending := strings.CutPrefix(view.sort, "-")
	compare := byPrice
	for _, column := range machineColumns {
		head := form.Column{Title: column.title, Numeric: column.numeric}
		next := tableView{sort: column.sort, page: 1, filters: view.filters}
		switch {
		case column.sort != by || column.compare == nil:
		case descending:
			head.Order, compare = "descending", func(a, b *machineRow) int { return column.compare(b, a) }
		default:
			head.Order, compare, next.sort = "ascending", column.compare, "-"+by
		}
		if column.compare != nil {
			head.View = next.String()
		}
		sheet.Columns = append(sheet.Columns, head)
	}
	slices.SortFunc(rows, func(a, b *machineRow) int { return cmp.Or(compare(a, b), byPrice(a, b), cmp.Compare(a.Name, b.Name)) })
}

func turnTo(sheet *form.Sheet, view tableView, rows []*machineRow) []*machineRow {
	pages := max(1, (len(rows)+rowsPerPage-1)/rowsPerPage)
	view.page = min(view.page, pages)
	sheet.View = view.String()
	if view.page > 1 {
		sheet.Previous = tableView{view.sort, view.page - 1, view.filters}.String()
	}
	if view.page < pages {
		sheet.Next = tableView{view.sort, view.page + 1, view.filters}.String()
	}
	from, to := (view.page-1)*rowsPerPage, min(view.page*rowsPerPage, len(rows))
	sheet.Caption = fmt.Sprintf("%d to %d of %d machine types.", from+1, to, len(rows))
	if pages == 1 {
		sheet.Caption = "Found " + plan.Count(len(rows), "machine type") + "."
	}
	return rows[from:to:to]
}

func (m *machineRow) choice() form.Choice {
	var offers []string
	if m.Architecture == catalog.Arm {
		offers = append(offers, "Arm")
	}
	if m.SharedCore {
		offers = append(offers, "Shared core")
	}
	if m.GPUs > 0 {
		offers = append(offers, fmt.Sprintf("%g × %s", m.GPUs, strings.TrimPrefix(m.GPU, "nvidia-")))
	}
	if m.SSDs > 0 {
		offers = append(offers, "Local SSD")
	}
	for _, technology := range []string{catalog.SEV, catalog.SEVSNP, catalog.TDX} {
		if m.Runs(technology) != nil {
			offers = append(offers, plan.TechnologyName(technology))
		}
	}
	cells := []string{"", "", strings.Join(offers, ", "), m.price.String()}
	if m.VCPUs > 0 {
		cells[0], cells[1] = strconv.Itoa(m.VCPUs), gigabytes(m.MemoryMB)+" GB"
	}
	return form.Choice{Value: m.Name, Label: m.Name, Cells: cells}
}

func gigabytes(mb int) string {
	return strconv.FormatFloat(math.Round(float64(mb)/10.24)/100, 'f', -1, 64)
}
