package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"

	"drover/handlers/api"
	"drover/internal/fleet"
	"drover/internal/plan/cost"
)

func costsCommand(f *flags) action {
	c := newClient(f)
	label := f.String("label", "", "Add up by the values of the label with this `key` (default the one that most groups have)")
	asJSON := f.Bool("json", false, "Print the totals as JSON")
	asCSV := f.Bool("csv", false, "Print CSV: a row for each group, and a column for each label")
	return func(ctx context.Context, t *terminal, _ []string) error {
		if *asCSV && (*asJSON || *label != "") {
			return usageError("--csv lists every group with all its labels, so it takes neither --json nor --label")
		}
		if *asCSV {
			groups, err := get[[]api.Group](ctx, c, "/groups")
			if err != nil {
				return err
			}
			return api.WriteCostsCSV(t.out, groups)
		}
		return show(ctx, c, t, "/costs?label="+url.QueryEscape(*label), *asJSON, printCosts)
	}
}

func printCosts(t *terminal, costs api.Costs) error {
	if costs.Stale != "" {
		fmt.Fprintf(t.err, "warning: the groups are an old reading: %s\n", costs.Stale)
	}
	if costs.CatalogueError != "" {
		fmt.Fprintf(t.err, "warning: Cloud Billing's catalogue cannot be read: %s\n", costs.CatalogueError)
	}
	table := newTable(t.out)
	costs.Total.Name = "Total"
	printTotals(table, "PROJECT", append(costs.Projects, costs.Total))
	if costs.Label != "" {
		printTotals(table, "LABEL "+strings.ToUpper(costs.Label), costs.Values)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "List prices in US dollars of %s, before discounts, licences and traffic.\n", cmp.Or(costs.CatalogueOf, costs.BuiltInOf))
	return nil
}

func printTotals(table io.Writer, heading string, totals []api.CostTotal) {
	fmt.Fprintln(table, heading+"\tGROUPS\tVMS\tA MONTH\tLEAVES OUT")
	for _, total := range totals {
		omits := fleet.Total{Unpriced: total.UnpricedGroups, PartlyPriced: total.PartlyPricedGroups}.Omits()
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\n", cmp.Or(total.Name, "(none)"), total.Groups, total.VMs, dollars(total.USDPerMonth), cmp.Or(omits, "-"))
	}
	fmt.Fprintln(table)
}

func dollars(usd *float64) string {
	if usd == nil {
		return cost.Price{}.String()
	}
	return cost.Dollars(*usd)
}

// monthly writes a group's cost in a sentence.
func monthly(c api.GroupCost) string {
	if c.USDPerMonth == nil || len(c.Unknown) == 0 {
		return "Cost a month: " + dollars(c.USDPerMonth) + "."
	}
	return "Cost a month: " + dollars(c.USDPerMonth) + ", plus items of unknown price."
}
