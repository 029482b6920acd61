package e2e

import (
	"net/http"
	"path"
	"testing"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

func TestWizardMovesAGroupToOtherZonesBehindItsBalancer(t *testing.T) {
	t.Parallel()
	const zones = "group.distributionPolicy.zones"
	s := webtest.Start(t, watchable)
	made := s.Apply(webtest.Plan("web", "app-v1", "location", "us-central1", "group.targetSize", "4", "rollout.soak", "2m", "rollout.steps", "[1, 100%]",
		zones, "[{zone: us-central1-a}, {zone: us-central1-b}]", "group.namedPorts", "[{name: http, port: 80}]"))
	if err := s.Cloud.AddBackendService("front", "web"); err != nil {
		t.Fatal(err)
	}
	f := filler{Page: browser.Open(t, s.URL), t: t}
	f.Visit(views.PlanURL(made.PlanID) + "/duplicate")
	f.InspectVariant("wizard-move")
	f.Visit(views.JobURL(made.ID))
	f.change("Network")
	f.press("Add a backend service")
	f.set("backends[0].service", "front")
	f.See("A proxy can go by the VMs' load")
	f.InspectVariant("wizard-backends")
	f.activate(element("#to-scale"), "")
	f.set(zones, "", zones, "us-central1-c")
	f.InspectVariant("wizard-spread")
	f.next("Review")
	f.See("A second group takes over", "zones cannot change", "in us-central1-b and us-central1-c", "backend service front")
	f.Inspect("replacement-preview")

	f.activate(element("#apply"), "\r")
	f.See("Old group web", "New group web-", "Soaking,")
	f.Wait(`document.body.innerText.split("Takes traffic from backend service front").length === 3`)
	f.Inspect("replacement-both-groups")
	f.Click("Skip the soak")
	f.See("healthy on 4 VMs")
	f.Click("Skip the soak")
	moved := s.Await(path.Base(f.Path()), job.Succeeded)
	f.See("View the group", "us-central1-c")
	f.InspectVariant("replacement-done")
	if now, err := s.Cloud.Snapshot(moved.Promotion().Call.Target.Name); err != nil || now.Serving != 4 {
		t.Errorf("the new group is %+v, error %v", now, err)
	}
}

func TestVMsAreRequestedWatchedAndCancelledOnTheGroupsPage(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	p := webtest.Plan("train", "app-v1", "instance.machineType", "g2-standard-4", "group.targetSize", "0", "healthCheck", "",
		"instance.scheduling", "{provisioningModel: FLEX_START, instanceTerminationAction: DELETE, maxRunDuration: {seconds: 7200}}",
		"group.instanceLifecyclePolicy.defaultActionOnFailure", "DO_NOTHING")
	made := s.Apply(p)
	if err := s.Cloud.Inject(sandbox.StockOut("us-central1-a", "g2")); err != nil {
		t.Fatal(err)
	}
	page, group := browser.Open(t, s.URL), views.LiveURL(made.Key.Group())
	page.Visit(group)
	page.Click("Request VMs")
	page.Fill("VMs to add", "2")
	page.See("Request 2 VMs for group train")
	page.InspectVariant("request-vms")
	page.Click("Request 2 VMs for group train")
	page.See("View the group")
	page.Visit(group)
	page.See("drover-1", "Waiting", "ZONE_RESOURCE_POOL_EXHAUSTED", "g2-standard-4")
	page.Inspect("group-with-requests")
	page.ClickOn("#request-drover-1 a")
	page.Click("Cancel resize request drover-1 of group train")
	page.See("View the group")
	page.Visit(group)
	page.See("Cancelled", "No VMs")
}

func TestWizardShowsReservationsAndSpotAdvice(t *testing.T) {
	slow(t)
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	err := s.Cloud.Do(http.MethodPost, "zones/us-central1-a/reservations",
		`{"name": "held", "specificReservationRequired": true, "specificReservation": {"count": 3, "instanceProperties": {"machineType": "e2-standard-2"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	f := startWizard(t, s, false, "Managed group")
	f.set("name", "batch", "location", "us-central1-a")
	f.next("Machine")
	f.set("instance.reservationAffinity.consumeReservationType", "SPECIFIC_RESERVATION", "instance.reservationAffinity.values", "held")
	f.See("for VMs that name it")
	f.InspectVariant("wizard-reservations")
	f.set("instance.reservationAffinity.values", "", "instance.reservationAffinity.consumeReservationType", "", "instance.scheduling.provisioningModel", "SPOT")
	f.See("Spot VMs now is high")
	f.InspectVariant("wizard-spot-advice")
}
