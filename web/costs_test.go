package web_test

import (
	"net/url"
	"strings"
	"testing"

	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestEveryPlaceGoesByTheCataloguesPrices(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "theirs", Size: 1, MachineType: "e2-standard-2", Labels: map[string]string{"team": "-x"}}}})
	if err := s.Cloud.SetPrice("us-central1", "E2 Instance Core", 1); err != nil {
		t.Fatal(err)
	}
	s.Restart() // so that no read from before the change can end last
	if err := s.Fleet.ReadPrices(t.Context()); err != nil {
		t.Fatal(err)
	}
	// One VM costs $1,477.07, and $1 more once the size of its disk is known.
	const group = "/groups/demo-project/us-central1-a/theirs"
	for path, want := range map[string]string{
		"/": "$1,47", "/costs": "$1,47", group: "$1,477.07", group + "/resize?size=2": "+$1,478.07",
		"/api/v1/groups": `"usdPerMonth":147`, "/api/v1/costs": `"values":[{"name":"-x","groups":1,"vms":1,"usdPerMonth":147`,
		"/api/v1/costs.csv": "theirs,e2-standard-2,1,147",
	} {
		if got := s.Get(path).Body; !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", path, want, got)
		}
	}
	document := webtest.Plan("ours", "app-v1", "instance.machineType", "e2-standard-2")
	if got := s.Post("/plans/import", url.Values{"text": {document}}).Body; !strings.Contains(got, "$2,956.15 a month") {
		t.Errorf("a plan's preview has other prices:\n%s", got)
	}
}
