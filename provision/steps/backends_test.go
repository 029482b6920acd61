package steps_test

import (
	"encoding/json"
	"strings"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"

	"drover/internal/plan"
	"drover/provision/steps"
)

func TestFitBackendsChangesOnlyItsOwnEntry(t *testing.T) {
	const (
		groups = "https://www.googleapis.com/compute/v1/projects/p/zones/us-central1-a/instanceGroups/"
		theirs = `{"group": "` + groups + `theirs", "balancingMode": "NOT_YET_INVENTED", "future": {"id": "18446744073709551615", "list": [1, 2]}}`
		neg    = `{"group": "https://www.googleapis.com/compute/v1/projects/p/zones/us-central1-a/networkEndpointGroups/web", "maxRatePerEndpoint": 0.1}`
		ours   = `{"group": "` + groups + `web", "maxUtilization": 0.5, "future": true}`
	)
	entry := func(name string, scaler *float32) *computepb.Backend {
		return &computepb.Backend{Group: new(groups + name), CapacityScaler: scaler}
	}
	list := func(entries ...string) string { return "[" + strings.Join(entries, ",") + "]" }
	for name, c := range map[string]struct {
		was, is    *computepb.Backend
		live, want string // want is empty if no call is needed
	}{
		"join":          {nil, entry("web", nil), list(theirs, neg), list(theirs, neg, `{"group": "`+groups+`web"}`)},
		"join the void": {nil, entry("web", nil), "null", list(`{"group": "` + groups + `web"}`)},
		"joined":        {nil, entry("web", nil), list(theirs, ours), ""},
		"edit": {entry("web", nil), entry("web", new(float32(0))), list(theirs, ours, neg),
			list(theirs, strings.Replace(ours, "{", `{"capacityScaler": 0,`, 1), neg)},
		"edit of what has gone": {entry("web", nil), entry("web", new(float32(0))), list(theirs), ""},
		"copy":                  {entry("web", nil), entry("next", nil), list(ours, theirs), list(ours, theirs, strings.Replace(ours, "/web", "/next", 1))},
		"leave":                 {entry("web", nil), nil, list(neg, ours, theirs), list(neg, theirs)},
		"leave as the last":     {entry("web", nil), nil, list(ours), "[]"},
		"left":                  {entry("web", nil), nil, list(theirs, neg), ""},
	} {
		call := steps.BackendCall(plan.Link{Project: "p", Collection: plan.BackendServices, Name: "front"}, c.was, c.is)
		needed := steps.FitBackends(call, json.RawMessage(`{"name": "front", "timeoutSec": 30, "fingerprint": "abc=", "backends": `+c.live+`}`))
		if needed != (c.want != "") || needed && !jsonpatch.Equal(call.Body, []byte(`{"fingerprint": "abc=", "backends": `+c.want+`}`)) {
			t.Errorf("%s: needed is %v, with %s\nwant %s", name, needed, call.Body, c.want)
		}
	}
}
