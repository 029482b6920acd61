package cost_test

import (
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/cost"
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
			got, want := cost.Machine(new(catalog.Lookup(row[0])), row[1], i == 1), hourly*cost.HoursPerMonth
			if !got.Known || math.Abs(got.USD/want-1) > 0.01 {
				t.Errorf("%s in %s, Spot %v: got %v, want %.2f", row[0], row[1], i == 1, got, want)
			}
		}
	}
}

// bill prices two VMs that cost $48.92 each, with $10.00 of disk, after edits written as path=value.
func bill(t *testing.T, edits ...string) cost.Bill {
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
	return cost.Estimate(resolved, nil)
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

func TestNoMachineIsFree(t *testing.T) {
	for _, m := range append([]catalog.Machine{catalog.Lookup("n9-standard-4"), catalog.Lookup("n2-custom-2-65536-ext")}, catalog.Machines()...) {
		for _, spot := range []bool{false, true} {
			if price := cost.Machine(&m, "europe-west3", spot); price.Known && price.USD <= 0 {
				t.Errorf("%s costs %v", m.Name, price)
			}
		}
	}
}

func TestAnUnpricedRegionBorrowsAndSaysSo(t *testing.T) {
	home, away := bill(t), bill(t, "location=asia-east1-a")
	if away.String() != home.String() || !strings.Contains(away.Note(), "no prices for asia-east1") || !strings.Contains(home.Note(), cost.Date) {
		t.Errorf("got %s (%s)", away, away.Note())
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
