package e2e

import (
	"errors"
	"testing"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

var shopLink = plan.Link{Project: sandbox.Project, Location: shop.Location, Collection: plan.Groups, Name: shop.Name}

// addLastNight gives the shop a day of history, with an outage seven hours ago.
func addLastNight(t *testing.T, server *webtest.Server) {
	ctx, outage := t.Context(), time.Now().Add(-7*time.Hour)
	succeed(t, server.Store.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.SQL.ExecContext(ctx, `delete from samples`)
		for at := time.Now().Add(-22 * time.Hour); time.Since(at) > 0; at = at.Add(10 * time.Minute) {
			size := db.Size{Target: 6, Serving: 6}
			if since := at.Sub(outage); since >= 0 && since < 40*time.Minute {
				size.Serving = 1
			} else if since > -9*time.Hour && since < -5*time.Hour {
				size = db.Size{Target: 9, Serving: 9}
			}
			err = errors.Join(err, tx.AddSample(ctx, db.Sample{Group: shopLink, Time: at, Size: size}))
		}
		return errors.Join(err,
			tx.AddGroupEvent(ctx, db.GroupEvent{Group: shopLink, Time: outage.Add(time.Minute), Kind: db.RepairEvent, Level: job.Warning, Message: "The group recreated shop-x to repair it."}),
			tx.SaveAlert(ctx, &db.Alert{Group: plan.Link{Project: sandbox.Project, Collection: plan.Groups, Name: "*"}, Title: "Drover cannot read project " + sandbox.Project,
				OpenedAt: outage.Add(-time.Hour), WellAt: outage.Add(-50 * time.Minute), ClosedAt: outage.Add(-48 * time.Minute)}),
			tx.SaveAlert(ctx, &db.Alert{Group: shopLink, Title: "VMs do not pass the health check", Cause: "They give no answer.", OpenedAt: outage, SeenAt: outage,
				ToldAt: outage.Add(20 * time.Second), Webhooks: 2, WellAt: outage.Add(40 * time.Minute), ClosedAt: outage.Add(42 * time.Minute)}))
	}))
}

func TestAnAlertLeadsToASilenceAndToLastNight(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the watcher; make test-all runs it")
	}
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{}, shop)
	p.Visit("/alerts")
	p.See("No alerts in the last week")
	p.InspectVariant("alerts-none")
	addLastNight(t, server)
	succeed(t, server.Cloud.AddGroup(sandbox.GroupSpec{Name: "training", Location: "us-central1-f", Size: 2, MachineType: "a2-highgpu-1g"}))
	p.See("One group is in trouble", "No capacity in us-central1-f", "after 40 minutes", "All groups")

	p.Click("Silence")
	p.Fill("Why", "Waiting for <b>capacity</b>")
	p.Inspect("silence")
	p.Click("Silence training")
	p.See("Its alerts are silenced until", "Waiting for <b>capacity</b>")
	p.InspectVariant("group-silenced")
	p.Click("Alerts")
	p.See("Silenced groups")
	p.Inspect("alerts")
	p.Click("End the silence")
	p.Wait(`!document.body.textContent.includes("Silenced groups")`)

	p.Visit(shopPage + "/resize?size=7")
	p.ClickOn("form[method=post] button.primary")
	p.See("7 of 7")
	p.Visit(shopPage)
	p.InspectVariant("group-last-day")
	p.Click("History")
	p.See("5 of 6 were not serving", "The trouble is over, after 40 minutes.", "owner")
	p.Inspect("history")
	p.Fill("Show", "repair")
	p.Click("Apply")
	p.Wait(`document.querySelectorAll("tbody tr").length === 1`)
	p.Click("Hour")
	p.See("Nothing to show for this period")
	p.InspectVariant("history-none")
	p.Visit("/history")
	p.See("History of all groups", "Alerts were silenced until")
	p.InspectVariant("history-fleet")
	p.Allow("422")
	p.Visit("/history?since=1h&until=2h")
	p.See("must begin in the past")
	p.InspectVariant("history-refused")

	succeed(t, server.Cloud.Inject(sandbox.APIDisabled()))
	p.Visit("/alerts")
	p.See("as Drover last saw it", "One group is in trouble")
	p.InspectVariant("alerts-stale")
}

func TestTheFleetIsSearchedByVMLabelAndImage(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{}, shop, sandbox.GroupSpec{Name: "ledger", Size: 1, Image: "app-v2", Labels: map[string]string{"team": "finance"}})
	vm := server.Fleet.GroupStatus(t.Context(), shopLink).Group.VMs[0]
	for _, search := range [][2]string{{"team=finance", "ledger"}, {vm.Link.Name, "shop"}, {"app-v2", "ledger"}, {vm.Machine.InternalIP, "shop"}} {
		p.Visit("/")
		p.Fill("q", search[0])
		p.Wait(`[...document.querySelectorAll("tbody th a")].map(a => a.textContent).join() === "` + search[1] + `"`)
	}
	p.InspectVariant("fleet-found-vm")
	p.Click(vm.Link.Name)
	p.See("gcloud compute ssh " + vm.Link.Name + " --project=demo-project --zone=" + vm.Link.Location)
	p.InspectVariant("vm-ssh")
}
