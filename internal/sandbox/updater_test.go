package sandbox_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"pgregory.net/rapid"

	"drover/internal/sandbox"
)

func policyJSON(surge, unavailable int, more string) string {
	return fmt.Sprintf(`"updatePolicy": {"type": "PROACTIVE", "maxSurge": {"fixed": %d}, "maxUnavailable": {"fixed": %d} %s}`, surge, unavailable, more)
}

func versionsJSON(template string) string {
	return `"versions": [{"instanceTemplate": "global/instanceTemplates/` + template + `"}]`
}

func canaryJSON(template, size string) string {
	return `"versions": [{"instanceTemplate": "global/instanceTemplates/v1"},
		{"instanceTemplate": "global/instanceTemplates/` + template + `", "targetSize": {` + size + `}}]`
}

func (w *world) patch(group, first, second string) {
	w.t.Helper()
	w.must(http.MethodPatch, group, "{"+first+","+second+"}")
}

// holdEachZone fails the test if a zone ever strays further than this from the size that it has now.
func (w *world) holdEachZone(surge, unavailable int) {
	tally := func(s sandbox.Snapshot) (vms, serving map[string]int) {
		vms, serving = map[string]int{}, map[string]int{}
		for _, vm := range s.VMs {
			vms[vm.Zone]++
			if vm.Serving {
				serving[vm.Zone]++
			}
		}
		return vms, serving
	}
	first, err := w.Snapshot("web")
	w.check(err)
	shares, _ := tally(first)
	w.Observe(func(s sandbox.Snapshot) {
		vms, serving := tally(s)
		for zone, share := range shares {
			if vms[zone] > share+surge || serving[zone] < share-unavailable {
				w.t.Fatalf("%s has %d VMs, %d of them serving, for a share of %d", zone, vms[zone], serving[zone], share)
			}
		}
	})
}

func TestUpdaterKeepsWithinItsBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		boot := rapid.SampledFrom([]time.Duration{0, bootDelay}).Draw(t, "boot")
		w := newWorld(t, func(o *sandbox.Options) { o.BootDelay = boot }).prepare()
		group, zones := zonal, 1
		if rapid.Bool().Draw(t, "regional") {
			group, zones = regional, 3
		}
		size := rapid.IntRange(1, 12).Draw(t, "size")
		surge, unavailable := zones*rapid.IntRange(0, 2).Draw(t, "surge"), zones*rapid.IntRange(0, 2).Draw(t, "unavailable")
		more := `, "minimalAction": "` + rapid.SampledFrom([]string{"NONE", "REFRESH", "RESTART", "REPLACE"}).Draw(t, "action") + `"`
		if surge == 0 {
			unavailable += zones
			more += `, "replacementMethod": "` + rapid.SampledFrom([]string{"RECREATE", "SUBSTITUTE"}).Draw(t, "method") + `"`
		}
		w.group(group, size, healing)
		spread, seen := w.census(group, byZone), w.watch()
		w.holdEachZone(surge/zones, unavailable/zones)

		detours := rapid.IntRange(0, 4).Draw(t, "detours")
		for range detours {
			w.patch(group, policyJSON(surge, unavailable, more), rapid.SampledFrom([]string{
				versionsJSON("v1"), versionsJSON("v2"), versionsJSON("broken"),
				canaryJSON("v2", `"fixed": 1`), canaryJSON("broken", `"percent": 50`),
				`"allInstancesConfig": {"properties": {"labels": {"a": "b"}}}`,
			}).Draw(t, "detour"))
			w.pass(time.Duration(rapid.IntRange(0, 30).Draw(t, "pause")) * time.Second)
		}
		w.patch(group, policyJSON(surge, unavailable, more), versionsJSON("v2"))
		w.pass(time.Hour)

		equal(t, "templates", w.census(group, byTemplate), fmt.Sprintf("v2:%d", size))
		equal(t, "states", w.census(group, byState), fmt.Sprintf("NONE/RUNNING/HEALTHY:%d", size))
		equal(t, "zones", w.census(group, byZone), spread)
		status := get[pb.InstanceGroupManager](w, group).Status
		equal(t, "settled", status.GetIsStable() && status.VersionTarget.GetIsReached() && status.AllInstancesConfig.GetEffective(), true)
		if seen.leastServing < size-unavailable || seen.mostVMs > size+surge {
			t.Fatalf("saw %+v", *seen)
		}
		equal(t, "CPUs in use", w.usage("CPUS"), float64(2*size))
		equal(t, "disk in use", w.usage("DISKS_TOTAL_GB"), float64(30*size))
	})
}

func TestCanaryStopsAtItsSize(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 6, healing)
	w.patch(regional, policyJSON(3, 0, ""), canaryJSON("v2", `"percent": 25`))
	w.pass(time.Minute)
	equal(t, "templates", w.census(regional, byTemplate), "v1:4 v2:2")
	g := get[pb.InstanceGroupManager](w, regional)
	equal(t, "top-level template", g.GetInstanceTemplate(), "")
	equal(t, "calculated", g.Versions[1].TargetSize.GetCalculated(), 2)
	equal(t, "reached", g.Status.VersionTarget.GetIsReached(), true)
}

func TestBrokenSurgeTakesNoVMAndIsNeverStable(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 3, healing)
	w.patch(zonal, policyJSON(1, 0, ""), versionsJSON("broken"))
	w.pass(time.Minute)
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING/HEALTHY:3 VERIFYING/RUNNING/UNHEALTHY:1")
	equal(t, "stable", get[pb.InstanceGroupManager](w, zonal).Status.GetIsStable(), false)
}

func TestWithoutAHealthCheckABrokenImageTakesTheWholeGroup(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 3)
	w.patch(zonal, policyJSON(1, 0, ""), versionsJSON("broken"))
	w.pass(time.Minute)
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING:3")
	truth, err := w.Snapshot("web")
	w.check(err)
	equal(t, "serving", truth.Serving, 0)
}

func TestOpportunisticUpdatesOnlyWhatIsTouched(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 3, healing)
	w.must(http.MethodPost, zonal+"/setInstanceTemplate", `{"instanceTemplate": "global/instanceTemplates/v2"}`)
	first := w.vms(zonal)[0]
	w.check(w.SetHealth(first.GetName(), false))
	w.pass(time.Minute)
	equal(t, "after a repair", w.census(zonal, byTemplate), "v1:3")
	status := get[pb.InstanceGroupManager](w, zonal).Status
	equal(t, "stable and not reached", status.GetIsStable() && !status.VersionTarget.GetIsReached(), true)

	w.must(http.MethodPost, zonal+"/recreateInstances", instancesJSON(first))
	w.must(http.MethodPost, zonal+"/resize?size=4", "")
	w.pass(time.Minute)
	equal(t, "after recreating and growing", w.census(zonal, byTemplate), "v1:2 v2:2")
	w.must(http.MethodPost, zonal+"/resize?size=2", "")
	w.pass(time.Minute)
	equal(t, "after shrinking", w.census(zonal, byTemplate), "v2:2")
}

func TestApplyUpdatesTakesTheLeastAction(t *testing.T) {
	for _, tc := range []struct {
		action, image string
		edits         []string
		sameVM        bool
	}{
		{"REFRESHING", "app-v1", []string{`"labels": {}`, `"labels": {"a": "b"}`}, true},
		{"RESTARTING", "app-v1", []string{"e2-small", "e2-medium"}, true},
		{"RECREATING", "app-v2", nil, false},
	} {
		t.Run(tc.action, func(t *testing.T) {
			w := newWorld(t).prepare()
			w.group(zonal, 1)
			w.template("next", tc.image, tc.edits...)
			w.must(http.MethodPatch, zonal, "{"+versionsJSON("next")+"}")
			before := w.vms(zonal)[0]
			w.refuses(http.MethodPost, zonal+"/applyUpdatesToInstances", instancesJSON(before, `"mostDisruptiveAllowedAction": "NONE"`), "400 invalid")
			w.must(http.MethodPost, zonal+"/applyUpdatesToInstances", instancesJSON(before))
			equal(t, "action", w.vms(zonal)[0].GetCurrentAction(), tc.action)
			w.pass(bootDelay)
			after := get[pb.Instance](w, within(before.GetInstance()))
			equal(t, "same VM", after.GetId() == before.GetId(), tc.sameVM)
			equal(t, "template", after.Metadata.Items[0].GetValue(), "projects/123456789012/global/instanceTemplates/next")
		})
	}
}

func TestUpdateBeyondTheMostDisruptiveActionIsNotMade(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 2)
	w.patch(zonal, policyJSON(1, 1, `, "minimalAction": "REFRESH", "mostDisruptiveAllowedAction": "RESTART"`), versionsJSON("v2"))
	w.pass(time.Hour)
	equal(t, "templates", w.census(zonal, byTemplate), "v1:2")
}

func TestANewVersionNameRestartsOnTheSameTemplate(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 2)
	ids := w.census(zonal, byID)
	w.patch(zonal, policyJSON(0, 1, `, "minimalAction": "RESTART"`), `"versions": [{"name": "again", "instanceTemplate": "global/instanceTemplates/v1"}]`)
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING:1 RESTARTING/STOPPING:1")
	w.pass(time.Minute)
	equal(t, "VMs", w.census(zonal, byID), ids)
}

const statefulPolicy = `"statefulPolicy": {"preservedState": {"disks": {"state": {}}, "internalIPs": {"nic0": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}}}`

func TestStateSurvivesUpdatesAndFollowsItsRuleAtDeletion(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 1, healing, statefulPolicy)
	before := w.vms(zonal)[0]
	kept := before.PreservedStateFromPolicy
	disk, address := within(kept.Disks["state"].GetSource()), within(kept.InternalIPs["nic0"].IpAddress.GetAddress())
	diskID := get[pb.Disk](w, disk).GetId()

	w.patch(zonal, policyJSON(0, 1, `, "replacementMethod": "RECREATE"`), versionsJSON("v2"))
	w.pass(time.Minute)
	vm := get[pb.Instance](w, within(before.GetInstance()))
	contains(t, "boot image", get[pb.Disk](w, within(vm.Disks[0].GetSource())).GetSourceImage(), "app-v2")
	equal(t, "state disk", get[pb.Disk](w, within(vm.Disks[1].GetSource())).GetId(), diskID)
	equal(t, "address", vm.NetworkInterfaces[0].GetNetworkIP(), get[pb.Address](w, address).GetAddress())

	w.must(http.MethodDelete, zonal, "")
	equal(t, "VM", w.status(within(before.GetInstance())), http.StatusNotFound)
	equal(t, "disk kept for ever", w.status(disk), http.StatusOK)
	equal(t, "address deleted with the VM", w.status(address), http.StatusNotFound)
}

func TestIllegalGroupsAreRefused(t *testing.T) {
	w := newWorld(t).prepare()
	w.template("elsewhere", "app-v1", `"network": "global/networks/default"`, `"subnetwork": "regions/us-central1/subnetworks/storage"`)
	w.group(regional, 6)
	const keepStill = `, "instanceRedistributionType": "NONE"`
	for body, want := range map[string]string{
		policyJSON(1, 0, ""): "at least equal to the number of zones",
		policyJSON(0, 0, ""): "cannot both be 0",
		policyJSON(3, 3, `, "replacementMethod": "RECREATE"`):                             "maxSurge must be equal to 0",
		policyJSON(3, 3, `, "mostDisruptiveAllowedAction": "RESTART"`):                    "less disruptive",
		policyJSON(3, 3, `, "minReadySec": 10`):                                           "unknown field",
		policyJSON(3, 3, keepStill) + "," + statefulPolicy:                                "need RECREATE",
		`"updatePolicy": {"maxSurge": {"percent": 50}}`:                                   "size at least 10",
		`"updatePolicy": {"type": "EAGER"}`:                                               "Unknown value",
		statefulPolicy:                                                                    "redistribution NONE",
		canaryJSON("v2", ""):                                                              "Exactly one version",
		canaryJSON("v2", `"fixed": 1`) + `, "distributionPolicy": {"targetShape": "ANY"}`: "only one version",
		versionsJSON("missing"):                                                           "404 notFound",
		versionsJSON("elsewhere"):                                                         "networks and subnetworks",
		versionsJSON("v2") + `, "instanceTemplate": "global/instanceTemplates/broken"`:    "different values",
		`"distributionPolicy": {"zones": [{"zone": "zones/us-central1-a"}]}`:              "cannot be changed",
		`"fingerprint": "c3RhbGU="`:                                                       "412 conditionNotMet",
		`"targetSize": 2001`:                                                              "between 0 and 2000",
	} {
		w.refuses(http.MethodPatch, regional, "{"+body+"}", want)
	}
}

func TestAllInstancesConfigReachesBothVersions(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 3, healing)
	w.patch(zonal, policyJSON(1, 0, ""), canaryJSON("v2", `"fixed": 2`))
	w.pass(time.Minute)
	w.must(http.MethodPatch, zonal, `{"allInstancesConfig": {"properties": {"labels": {"team": "shop"}}}}`)
	w.pass(time.Minute)
	equal(t, "templates", w.census(zonal, byTemplate), "v1:1 v2:2")
	for _, vm := range w.vms(zonal) {
		equal(t, "label", get[pb.Instance](w, within(vm.GetInstance())).Labels["team"], "shop")
	}
}
