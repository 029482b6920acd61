package fleet_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan/catalog"
	"drover/internal/plan/cost"
	"drover/internal/sandbox"
)

func (w *world) watchPrices() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.WatchPrices(ctx) })
	w.Cleanup(func() { stop(); running.Wait() })
	pass(time.Second)
}

func (w *world) wantCost(name, total, note string) {
	w.Helper()
	if bill := w.listed(name).Bill; bill.String() != total || !strings.Contains(bill.Note(), note) {
		w.Errorf("%s costs %s (%s), want %s (%s)", name, bill, bill.Note(), total, note)
	}
}

// The sandbox's catalogue and the built-in prices have one source, so this tests how the catalogue is read.
func TestEveryMachineCostsTheSameFromALongCatalogue(t *testing.T) {
	w := newWorld(t, sandbox.Options{SKUs: 12000}, nil)
	if calls := w.count("/skus", func() { w.must(w.ReadPrices(t.Context())) }); calls != 3 {
		t.Errorf("12,000 entries took %d calls", calls)
	}
	listed := 0
	for _, m := range catalog.Machines() {
		for _, spot := range []bool{false, true} {
			got, want := cost.Machine(w.Prices().List, &m, "europe-west4", spot), cost.Machine(nil, &m, "europe-west4", spot)
			if got.Known != want.Known || math.Abs(got.USD-want.USD) > want.USD/1000 {
				t.Errorf("%s, Spot %v: got %v, want %v", m.Name, spot, got, want)
			}
			if got.Known && !got.BuiltIn {
				listed++
			}
		}
	}
	if listed < 500 {
		t.Errorf("only %d prices came from the catalogue", listed)
	}
}

func TestGroupsGoByTheCatalogueAndOutlastItsFaults(t *testing.T) {
	inWorld(t, func(w *world) {
		off := sandbox.ServiceDisabled("cloudbilling")
		w.must(w.cloud.Inject(off))
		w.must(w.cloud.SetPrice("us-central1", "E2 Instance Core", 0.1))
		w.add(sandbox.GroupSpec{Size: 2, MachineType: "e2-standard-2"})
		w.start()
		w.wantCost("web", "$97.84 a month, plus items of unknown price", "Built-in")
		w.watchPrices()
		w.wantCost("web", "$99.84 a month", "Built-in") // the boot disk has its image's size
		if cause, command := gcp.Explain(w.Prices().Err, sandbox.Project); !strings.Contains(command, "enable cloudbilling.googleapis.com") {
			w.Errorf("the remedy is %q, %q", cause, command)
		}
		if calls := w.count("/skus", func() { pass(30 * time.Minute) }); calls > 5 {
			w.Errorf("an API that is off was asked %d times in half an hour", calls)
		}

		w.must(w.cloud.Lift(off))
		pass(2 * time.Minute)
		w.wantCost("web", "$328.15 a month", "catalogue of 2000-01-01, before")
		if got := w.look(web).Bill.String(); got != "$328.15 a month" {
			w.Errorf("the group's own page has %s", got)
		}

		w.must(w.cloud.Inject(off))
		if w.ReadPrices(w.Context()) == nil {
			w.Error("the catalogue was read")
		}
		w.wantCost("web", "$328.15 a month", "catalogue of 2000-01-01")
	})
}

func TestARemedyGoesByTheCatalogue(t *testing.T) {
	inWorld(t, func(w *world) {
		w.must(w.cloud.SetPrice("us-central1", "E2 Instance Core", 1))
		w.add(sandbox.GroupSpec{Size: 1, MachineType: "e2-standard-2", Spot: true})
		w.must(w.cloud.Inject(sandbox.StockOut("us-central1-a", "e2")))
		w.resize("2")
		w.start()
		w.watchPrices()
		pass(time.Minute)
		if got := fmt.Sprintf("%#v", w.look(web).Trouble[0].Remedies); !strings.Contains(got, "A month of one VM: $1,477.07, against") {
			w.Errorf("the remedies are %s", got)
		}
	})
}

func TestNobodyWaitsForTheCatalogue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, sandbox.Options{}, nil)
		w.add(sandbox.GroupSpec{Size: 2})
		w.start()
		w.hang()
		w.watchPrices()
		began := time.Now()
		if price := w.listed("web").Monthly(); !price.BuiltIn || w.Prices().List != nil || time.Since(began) > 0 {
			w.Errorf("got %+v after %v", price, time.Since(began))
		}
	})
}

func TestImagesAreAskedAboutOnceAndAFewAtATime(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 12 {
			name := fmt.Sprint("app-", i)
			w.must(w.cloud.AddImage(name, "app", sandbox.Sound))
			w.add(sandbox.GroupSpec{Name: name, Size: 1, Image: name})
		}
		w.start()
		if calls := w.count("/images/", w.watchPrices); calls != 5 {
			w.Errorf("%d images were asked about at once", calls)
		}
		if calls := w.count("/images/", func() { pass(10 * time.Minute) }); calls != 7 {
			w.Errorf("the other 7 took %d calls", calls)
		}
		if total := fleet.TotalOf(w.Overview(w.Context()).Groups); total.Omits() != "" {
			w.Errorf("the total leaves out %s", total.Omits())
		}
	})
}

func TestTotalsSayWhatTheyLeaveOut(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Name: "shop", Size: 2, MachineType: "e2-standard-2", Labels: map[string]string{"env": "prod", "team": "shop"}})
		w.add(sandbox.GroupSpec{Name: "solver", Size: 0, MachineType: "h4d-standard-192", Labels: map[string]string{"env": "prod"}})
		w.add(sandbox.GroupSpec{Name: "bare", Size: 1, MachineType: "e2-standard-2"})
		w.start()
		w.watchPrices()
		groups := w.Overview(w.Context()).Groups
		var got []string
		for _, total := range append(fleet.TotalsByLabel(groups, "env"), fleet.TotalsByProject(groups)...) {
			got = append(got, fmt.Sprint(total.Name, "|", total.VMs, "|", total.Price(), "|", total.Omits()))
		}
		want := []string{"prod|2|$99.84|1 group of unknown price", "|1|$49.92|", "demo-project|3|$149.76|1 group of unknown price"}
		if !slices.Equal(got, want) || !slices.Equal(fleet.LabelKeys(groups), []string{"env", "team"}) {
			w.Errorf("got %q by the keys %q", got, fleet.LabelKeys(groups))
		}
	})
}

func TestAPermissionThatComesLateFillsInShapesAndCosts(t *testing.T) {
	for _, permission := range []string{"compute.instanceTemplates.get", "compute.images.get"} {
		t.Run(permission, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.must(w.cloud.Do(http.MethodPost, "global/instanceTemplates", `{"name": "web", "properties": {"machineType": "e2-small",
					"disks": [{"boot": true, "initializeParams": {"sourceImage": "global/images/app-v1"}}], "networkInterfaces": [{"network": "global/networks/default"}]}}`))
				w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instanceGroupManagers",
					`{"name": "web", "baseInstanceName": "web", "targetSize": 1, "instanceTemplate": "global/instanceTemplates/web"}`))
				pass(time.Minute)
				w.must(w.cloud.Inject(sandbox.MissingPermission(permission)))
				w.start()
				w.watchPrices()
				priced := func() bool { return len(w.unseen("web").Bill.Unknown()) == 0 }
				if pass(2 * time.Minute); priced() {
					w.Fatal("the cost is known without the permission")
				}
				w.must(w.cloud.Lift(sandbox.MissingPermission(permission)))
				w.within(15*time.Minute, "the cost", priced)
			})
		})
	}
}
