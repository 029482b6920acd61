package api

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan/cost"
	"drover/internal/plan/prices"
)

// GroupCost is what a group costs at its present size, at list prices.
type GroupCost struct {
	// USDPerMonth is null if the machine's price is unknown. It leaves out the items that Unknown names.
	USDPerMonth *float64 `json:"usdPerMonth"`
	Unknown     []string `json:"unknown"`
	// PricesOf is the date of the oldest price that was used, and Note says in words where the prices come from.
	PricesOf string `json:"pricesOf,omitempty"`
	Note     string `json:"note"`
}

// Costs are what the groups cost together.
type Costs struct {
	Total    CostTotal   `json:"total"`
	Projects []CostTotal `json:"projects"`
	// Label is the key that Values are totals for. LabelKeys are all that the groups use, the most used first.
	Label     string      `json:"label"`
	Values    []CostTotal `json:"values"`
	LabelKeys []string    `json:"labelKeys"`
	// CatalogueOf is the day on which Cloud Billing's catalogue was last read, and CatalogueError why it cannot be now.
	CatalogueOf    string `json:"catalogueOf,omitempty"`
	CatalogueError string `json:"catalogueError,omitempty"`
	// BuiltInOf is the date of the prices that stand in where the catalogue has none.
	BuiltInOf string `json:"builtInOf"`
	// Stale says why some project's groups are an old reading.
	Stale string `json:"stale,omitempty"`
}

// CostTotal is what the groups of one project, or with one value of a label, cost together.
type CostTotal struct {
	Name   string `json:"name"`
	Groups int    `json:"groups"`
	VMs    int    `json:"vms"`
	// USDPerMonth is null if no group has a price. It leaves out the unpriced groups, and some items of the partly priced ones.
	USDPerMonth        *float64 `json:"usdPerMonth"`
	UnpricedGroups     int      `json:"unpricedGroups"`
	PartlyPricedGroups int      `json:"partlyPricedGroups"`
}

func dollarsOf(price cost.Price) *float64 {
	if !price.Known {
		return nil
	}
	return new(math.Round(price.USD*100) / 100)
}

func groupCostOf(g *fleet.Group) GroupCost {
	return GroupCost{USDPerMonth: dollarsOf(g.Monthly()), Unknown: texts(g.Bill.Unknown()), PricesOf: g.Bill.Date(), Note: g.Bill.Note()}
}

func costTotalOf(t fleet.Total) CostTotal {
	return CostTotal{Name: t.Name, Groups: t.Groups, VMs: t.VMs, USDPerMonth: dollarsOf(t.Price()), UnpricedGroups: t.Unpriced, PartlyPricedGroups: t.PartlyPriced}
}

// getCosts fails rather than leave out a project that has never been read.
func (a *API) getCosts(r *http.Request) (Costs, error) {
	overview, costs := handlers.Visible(r, a.fleet.Overview(r.Context())), Costs{BuiltInOf: prices.BuiltInDate, Values: []CostTotal{}}
	for _, project := range overview.Projects {
		if project.ReadAt.IsZero() {
			return costs, unread(project.Project, project.Err)
		}
		if fault := project.Fault(); fault != nil {
			costs.Stale = project.Project + ": " + fault.Error()
		}
	}
	groups, status := overview.Groups, a.fleet.Prices()
	costs.Total, costs.Projects = costTotalOf(fleet.TotalOf(groups)), each(fleet.TotalsByProject(groups), costTotalOf)
	costs.LabelKeys = texts(fleet.LabelKeys(groups))
	costs.Label = cmp.Or(r.URL.Query().Get("label"), cmp.Or(costs.LabelKeys...))
	if costs.Label != "" {
		costs.Values = each(fleet.TotalsByLabel(groups, costs.Label), costTotalOf)
	}
	if status.List != nil {
		costs.CatalogueOf = status.List.Date
	}
	costs.CatalogueError = errorText(status.Err)
	return costs, nil
}

func (a *API) getCostsCSV(w http.ResponseWriter, r *http.Request) {
	groups, err := a.listGroups(r)
	if err != nil {
		Fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="drover-costs.csv"`)
	_ = WriteCostsCSV(w, groups) // a client that has left needs no answer
}

// WriteCostsCSV writes a row for each group, with a column for each label. An unknown price is an empty cell.
func WriteCostsCSV(w io.Writer, groups []Group) error {
	used := map[string]string{}
	for _, g := range groups {
		maps.Copy(used, g.Labels)
	}
	keys := slices.Sorted(maps.Keys(used))
	rows := [][]string{{"project", "location", "group", "machine_type", "vms", "usd_per_month", "unknown", "prices_of", "stale"}}
	for _, key := range keys {
		rows[0] = append(rows[0], "label:"+key)
	}
	for _, g := range groups {
		usd := ""
		if g.Cost.USDPerMonth != nil {
			usd = strconv.FormatFloat(*g.Cost.USDPerMonth, 'f', 2, 64)
		}
		row := []string{asText(g.Project), asText(g.Location), asText(g.Name), asText(g.MachineType), strconv.Itoa(g.TargetSize), usd,
			asText(strings.Join(g.Cost.Unknown, " / ")), g.Cost.PricesOf, strconv.FormatBool(g.Stale != "")}
		for _, key := range keys {
			row = append(row, asText(g.Labels[key]))
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText puts an apostrophe before whatever does not start with a letter. A spreadsheet would run =A1 or -cmd as a
// formula, and turn 007 or 1-2 into a number or a date.
func asText(text string) string {
	if text == "" || strings.IndexFunc(text, unicode.IsLetter) == 0 {
		return text
	}
	return "'" + text
}
