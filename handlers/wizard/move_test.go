package wizard_test

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func insert(t *testing.T, server *webtest.Server, collection, body string) {
	t.Helper()
	if err := server.Cloud.Do(http.MethodPost, collection, body); err != nil {
		t.Fatal(err)
	}
}

func TestAnotherLocationMovesASavedGroupAndTheOldOneTakesThatBack(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Apply(webtest.Plan("api", "app-v1", "rollout.soak", "1s")).PlanID
	b := edit(t, server, id).visit("basics").send("location", "us-central1-b").want(ok, "now moves api").states("replaces", "us-central1-a/api")
	b = b.send("location", "us-central1-a").states("replaces", "").send("location", "us-central1").states("replaces", "us-central1-a/api")
	b = b.send("replaces", "").visit("review").want(ok, "stays as it is").press("Move it instead").want(ok, "A second group takes over")
	if strings.Contains(b.Text, "stays as it is") {
		t.Errorf("the review still warns of a second group: %s", b.Text)
	}
	moved := server.Await(path.Base(b.send("do", "apply").at("/jobs/").Path), job.Succeeded)
	if moved.Key.Location != "us-central1" || moved.Promotion() == nil {
		t.Errorf("the job is %q in %s", moved.Title, moved.Key.Location)
	}
	open(t, server, server.Post("/plans/"+moved.PlanID+"/duplicate", nil)).states("replaces", "")
}

func TestTheDuplicatePageOffersAMove(t *testing.T) {
	t.Parallel()
	server := start(t)
	at := "/plans/" + server.Apply(webtest.Plan("api", "app-v1", "location", "us-central1", "group.distributionPolicy.zones[0].zone", "us-central1-a")).PlanID
	open(t, server, server.Get(at+"/duplicate")).want(ok, "Or move it")
	open(t, server, server.Post(at+"/move", url.Values{"location": {"us-central1"}})).want(http.StatusBadRequest, "another zone or region")
	open(t, server, server.Post(at+"/move", url.Values{"location": {"us-east1-b"}})).at("/review").want(ok, "A second group takes over").
		states("name", "api", "replaces", "us-central1/api", "group.distributionPolicy", "")
}

func TestBackendServicesAreOfferedWithTheModeThatFits(t *testing.T) {
	t.Parallel()
	server := start(t)
	insert(t, server, "global/backendServices", `{"name": "front"}`)
	for _, region := range []string{"us-central1", "us-east1"} {
		insert(t, server, "regions/"+region+"/backendServices", `{"name": "in-`+region+`", "loadBalancingScheme": "INTERNAL", "protocol": "TCP"}`)
	}
	const service = "backends[0].service"
	b := begin(t, server, "group").send("name", "api", "location", "us-central1-a").visit("network").press("Add a backend service")
	if offered := b.Options[service]; !slices.Contains(offered, "front") || slices.Contains(offered, "in-us-east1") {
		t.Errorf("the services offered are %v", offered)
	}
	b = b.send(service, "front").want(ok, "Automatic: Utilisation").send(service, "in-us-central1").want(ok, "Automatic: Connections")
	b.visit("basics").send("kind", "template").states("backends", "").send("kind", "group").states(service, "in-us-central1")
}

func TestFallbackTypesComeAfterTheChosenMachine(t *testing.T) {
	t.Parallel()
	const field, selections = "group.instanceFlexibilityPolicy", "group.instanceFlexibilityPolicy.instanceSelections"
	b := begin(t, start(t), "group").send("name", "api", "location", "us-central1").visit("scale").send(field, "n2-standard-2 n2d-standard-2")
	b.states("group.distributionPolicy.targetShape", "BALANCED", selections+".preferred.machineTypes", `["e2-standard-2"]`, selections+".fallback.rank", "2")
	b = b.visit("machine").send("instance.machineType", "n2-standard-2").
		states(selections+".preferred.machineTypes", `["n2-standard-2"]`, selections+".fallback.machineTypes", `["e2-standard-2","n2d-standard-2"]`)
	b = b.visit("scale").send(field, "n2d-standard-2").states(selections+".fallback.machineTypes", `["n2d-standard-2"]`)
	server := b.server
	server.Await(path.Base(b.visit("review").press("Create").at("/jobs/").Path), job.Succeeded)
}

func TestReservationsAndSpotAdviceAreShownWhereTheyCanBeRead(t *testing.T) {
	t.Parallel()
	server := start(t)
	insert(t, server, "zones/us-central1-a/reservations",
		`{"name": "held", "specificReservationRequired": true, "specificReservation": {"count": 3, "instanceProperties": {"machineType": "e2-standard-2"}}}`)
	b := begin(t, server, "group").send("name", "api", "location", "us-central1-a").visit("machine").want(ok, "held: 3 of 3 e2-standard-2 free")
	b = b.send("instance.reservationAffinity.consumeReservationType", "SPECIFIC_RESERVATION")
	if offered := b.Options["instance.reservationAffinity.values"]; !slices.Contains(offered, "held") {
		t.Errorf("the reservations offered are %v", offered)
	}
	b = b.send("instance.reservationAffinity.consumeReservationType", "", "instance.scheduling.provisioningModel", "SPOT").want(ok, "2 Spot VMs now is high")
	if err := server.Cloud.Inject(sandbox.MissingPermission("compute.advice.capacity")); err != nil {
		t.Fatal(err)
	}
	if b = b.send("instance.machineType", "e2-small").want(ok); strings.Contains(b.Text, "advice") {
		t.Errorf("without the permission the step says: %s", b.Text)
	}
}
