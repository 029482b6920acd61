package sandbox_test

import (
	"net/http"
	"testing"
	"time"

	"drover/internal/sandbox"
)

func TestEachReadingChangesTheOutcome(t *testing.T) {
	for _, tc := range []struct {
		name         string
		readings     sandbox.Readings
		play         func(w *world) any
		usual, other any
	}{
		{"shrinking", sandbox.Readings{ShedsServing: true}, func(w *world) any {
			w.group(zonal, 3, healing)
			w.check(w.SetHealth(w.vms(zonal)[1].GetName(), false))
			w.must(http.MethodPost, zonal+"/resize?size=2", "")
			return w.serving()
		}, 2, 1},
		{"stopping a surge", sandbox.Readings{ShedsServing: true}, func(w *world) any {
			w.group(zonal, 3, healing)
			w.patch(zonal, policyJSON(1, 0, ""), versionsJSON("broken"))
			w.patch(zonal, versionsJSON("v1"), `"updatePolicy": {"type": "OPPORTUNISTIC"}`)
			return w.serving()
		}, 3, 2},
		{"redistributing", sandbox.Readings{ShedsServing: true}, func(w *world) any {
			w.group(regional, 6, healing)
			w.check(w.SetHealth(w.vmsIn("us-central1-a")[0], false))
			w.deleteVMs(w.vmsIn("us-central1-c")...)
			return w.serving()
		}, 3, 2},
		{"turning back from a broken canary", sandbox.Readings{CanaryStalls: true}, func(w *world) any {
			w.group(zonal, 3, healing)
			w.patch(zonal, policyJSON(1, 0, ""), canaryJSON("broken", `"fixed": 1`))
			w.pass(time.Minute)
			w.must(http.MethodPatch, zonal, "{"+versionsJSON("v1")+"}")
			w.pass(time.Hour)
			return w.census(zonal, byTemplate)
		}, "v1:3", "broken:1 v1:3"},
		{"retrying a creation", sandbox.Readings{RetryTakesTemplate: true}, func(w *world) any {
			w.check(w.DeleteImage("app-v1"))
			w.group(zonal, 1)
			w.must(http.MethodPatch, zonal, "{"+versionsJSON("v2")+"}")
			w.pass(time.Hour)
			return w.census(zonal, byTemplate) + " " + w.census(zonal, byState)
		}, "v1:1 CREATING/:1", "v2:1 NONE/RUNNING:1"},
		{"choosing a zone", sandbox.Readings{LastZoneFirst: true}, func(w *world) any {
			w.group(regional, 1, `"distributionPolicy": {"zones": [{"zone": "zones/us-central1-a"}, {"zone": "zones/us-central1-b"}]}`)
			return w.census(regional, byZone)
		}, "us-central1-a:1", "us-central1-b:1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			equal(t, "usually", tc.play(newWorld(t).prepare()), tc.usual)
			equal(t, "under the reading", tc.play(newWorld(t, func(o *sandbox.Options) { o.Readings = tc.readings }).prepare()), tc.other)
		})
	}
}
