package cost_test

import (
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/cost"
	"drover/internal/plan/prices"
)

// The whole-machine prices have the same source as the table's unit rates, so this tests arithmetic and not freshness.
func TestMachinesCostWithinOnePercentOfTheirListedPrice(t *testing.T) {
	file, err := os.Open("testdata/machine-prices.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		for i, cell := range row[2:] {
			hourly, _ := strconv.ParseFloat(cell, 64)
			got, want := cost.Machine(nil, new(catalog.Lookup(row[0])), row[1], i == 1), hourly*cost.HoursPerMonth
			if !got.Known || math.Abs(got.USD/want-1) > 0.01 {
				t.Errorf("%s in %s, Spot %v: got %v, want %.2f", row[0], row[1], i == 1, got, want)
			}
		}
	}
}

// bill prices two VMs that cost $48.92 each, with $10.00 of disk, after edits written as path=value.
func bill(t *testing.T, edits ...string) cost.Bill {
	t.Helper()
	return billAt(t, nil, edits...)
}

func billAt(t *testing.T, list *prices.List, edits ...string) cost.Bill {
	t.Helper()
	p, _ := plan.Parse([]byte(`{kind: group, name: web, project: p, location: us-central1-a, group: {targetSize: 2},
		instance: {machineType: e2-standard-2, disks: [{boot: true, initializeParams: {diskType: pd-balanced, diskSizeGb: 100}}]}}`))
	for _, edit := range edits {
		path, value, _ := strings.Cut(edit, "=")
		if err := p.Set(path, value); err != nil {
			t.Fatal(err)
		}
	}
	resolved, _ := plan.Resolve(p, nil)
	return cost.Estimate(resolved, &plan.Facts{Prices: list})
}

func TestTotals(t *testing.T) {
	for want, edits := range map[string][]string{
		"$117.84 a month":                              nil,
		"$125.14 a month":                              {"instance.networkInterfaces=[{accessConfigs: [{}]}]"},
		"$177.84 a month":                              {"instance.disks[1].type=SCRATCH"},
		"$137.84 a month":                              {"disks=[{type: pd-balanced, sizeGb: 100, replicaZones: [us-central1-a, us-central1-b]}]"},
		"$58.92 to $1,178.37 a month":                  {"autoscaling={minNumReplicas: 1, maxNumReplicas: 20}"},
		"$176.76 a month":                              {"kind=nodepool", "location=us-central1", "nodePool={initialNodeCount: 1, config: {machineType: e2-standard-2}}"},
		"$117.84 a month, plus items of unknown price": {"instance.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1"},
		"unknown":                                      {"instance.machineType=x4-480-6t-metal"},
	} {
		if got := bill(t, edits...).String(); got != want {
			t.Errorf("%q: got %s, want %s", edits, got, want)
		}
	}
}

func TestAnAutoscalerWithNoMinimumKeepsOneVM(t *testing.T) {
	if got := bill(t, "autoscaling={maxNumReplicas: 2}").String(); got != "$58.92 to $117.84 a month" {
		t.Errorf("got %s", got)
	}
}

func TestABillNamesWhatItLeavesOut(t *testing.T) {
	const boot = "instance.disks[0].initializeParams="
	for edit, want := range map[string]string{
		"group.targetStoppedSize=1":                              "Stopped and suspended VMs",
		"group.targetSuspendedSize=1":                            "Stopped and suspended VMs",
		boot + "{diskType: hyperdisk-balanced, diskSizeGb: 100}": "Boot disk, provisioned performance",
		boot + "{diskType: hyperdisk-balanced, diskSizeGb: 100, provisionedIops: 3000, provisionedThroughput: 140}": "",
	} {
		if got := strings.Join(bill(t, edit).Unknown(), "; "); got != want {
			t.Errorf("%s: got %q, want %q", edit, got, want)
		}
	}
}

func TestNoMachineIsFree(t *testing.T) {
	for _, m := range append([]catalog.Machine{catalog.Lookup("n9-standard-4"), catalog.Lookup("n2-custom-2-65536-ext")}, catalog.Machines()...) {
		for _, spot := range []bool{false, true} {
			if price := cost.Machine(nil, &m, "europe-west3", spot); price.Known && price.USD <= 0 {
				t.Errorf("%s costs %v", m.Name, price)
			}
		}
	}
}

// tokyo has E2 in a region that the built-in prices lack, and E2's cores alone in one that they have.
func tokyo() *prices.List {
	list := prices.NewList(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC))
	add := func(description, unit string, usd float64, regions ...string) {
		list.Add(prices.SKU{Description: description, UsageType: "OnDemand", Regions: regions, Unit: unit, Tiers: []float64{usd}})
	}
	add("E2 Instance Core running in Japan", "h", 0.03, "asia-northeast1", "us-east1", "us-central1")
	add("E2 Instance Ram running in Japan", "GiBy.h", 0.005, "asia-northeast1", "us-central1")
	return list
}

func TestPricesAreTheCataloguesOrTheBuiltInOnesOfTheSameRegion(t *testing.T) {
	for _, c := range []struct {
		list              *prices.List
		zone, total, note string
	}{
		{nil, "us-central1-a", "$117.84 a month", "Built-in list prices in US dollars of " + prices.BuiltInDate},
		{nil, "asia-northeast1-a", "unknown", "no built-in prices for this in asia-northeast1"},
		{tokyo(), "asia-northeast1-a", "$146.00 a month, plus items of unknown price", "catalogue of 2026-12-01, before"},
		{tokyo(), "us-central1-a", "$166.00 a month", "catalogue of 2026-12-01 and the built-in ones of " + prices.BuiltInDate},
		{tokyo(), "us-east1-b", "$117.84 a month", "Built-in list prices"},
		{tokyo(), "asia-east1-a", "unknown", "finds no prices for this in asia-east1"},
	} {
		if got := billAt(t, c.list, "location="+c.zone); got.String() != c.total || !strings.Contains(got.Note(), c.note) {
			t.Errorf("%s: got %s (%s), want %s (%s)", c.zone, got, got.Note(), c.total, c.note)
		}
	}
}

func TestASharedCoreIsBilledAsItsShare(t *testing.T) {
	if got := cost.Machine(tokyo(), new(catalog.Lookup("e2-small")), "asia-northeast1", false).String(); got != "$18.25" {
		t.Errorf("half a core and 2 GB cost %s", got)
	}
}

func TestAGroupWithSeveralMachineTypesIsPricedAsItsFirstChoice(t *testing.T) {
	got := bill(t, "group.instanceFlexibilityPolicy.instanceSelections={a: {rank: 2, machineTypes: [e2-standard-2]}, b: {rank: 1, machineTypes: [n2-standard-4]}}")
	if want := bill(t, "instance.machineType=n2-standard-4"); got.String() != want.String() || !strings.Contains(got.Note(), "priced as n2-standard-4") {
		t.Errorf("got %s (%s), want %s", got, got.Note(), want)
	}
}

func TestDifference(t *testing.T) {
	for edit, want := range map[string]string{
		"instance.labels.a=b":                                               "no change",
		"group.targetSize=3":                                                "+$58.92 a month",
		"instance.disks[0].initializeParams.diskSizeGb=50":                  "−$10.00 a month",
		"autoscaling={minNumReplicas: 2, maxNumReplicas: 3}":                "$0.00 to +$58.92 a month",
		"instance.machineType=n9-standard-2":                                "unknown",
		"instance.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1": "no change, apart from items of unknown price",
	} {
		if got := cost.Difference(bill(t), bill(t, edit)); got != want {
			t.Errorf("%s: got %s, want %s", edit, got, want)
		}
	}
}

func TestADiskWhoseSizeIsUnknownOnOneSideMakesNoDifference(t *testing.T) {
	unsized := bill(t, "instance.disks[0].initializeParams={diskType: pd-balanced, sourceImage: projects/p/global/images/deleted}")
	if got := cost.Difference(unsized, bill(t)); got != "no change, apart from items of unknown price" {
		t.Errorf("got %s", got)
	}
}

func TestADiskOfUnknownPriceDoesNotHideAnother(t *testing.T) {
	const restored, blank = "instance.disks[1].initializeParams.sourceSnapshot=backup", "instance.disks[2].initializeParams.diskSizeGb="
	if got := cost.Difference(bill(t, restored, blank+"100"), bill(t, restored, blank+"200")); got != "+$8.00 a month" {
		t.Errorf("got %s", got)
	}
}
