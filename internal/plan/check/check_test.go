package check_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/check"
	"drover/internal/sandbox"
)

func TestExamplesAreClean(t *testing.T) {
	w := newWorld(t)
	files, err := filepath.Glob("../../../examples/*.yaml")
	must(t, err)
	kinds := map[plan.Kind]bool{}
	for _, file := range files {
		p := example(t, strings.TrimSuffix(filepath.Base(file), ".yaml"))
		kinds[p.Kind] = true
		facts := w.facts(p)
		facts.At = facts.At.AddDate(2026-facts.At.Year(), 0, 0) // before the examples' images end
		if findings := slices.Concat(check.Check(p, facts), check.Check(p, nil)); len(findings) > 0 {
			t.Errorf("%s: %v", file, findings)
		}
	}
	if len(kinds) != 4 {
		t.Errorf("the examples are of the kinds %v, want all four", kinds)
	}
}

func TestEveryMachineTypeWorksWithWhatIsDerivedForIt(t *testing.T) {
	base := example(t, template, "instance.disks[1]=", scheduling+"=")
	for _, m := range catalog.Machines() {
		p := base.Clone()
		must(t, p.Set(machine, m.Name))
		if m.Architecture == catalog.Arm {
			must(t, p.Set(boot+".sourceImage", "debian-13-arm64"))
		}
		if m.Models != nil {
			must(t, p.Set(scheduling+".provisioningModel", "SPOT"))
		}
		if alarms := check.Errors(p, nil); len(alarms) > 0 {
			t.Errorf("%s: %v", m.Name, alarms)
		}
	}
}

func TestIgnoreDowngradesOnlyWhatGoogleDecides(t *testing.T) {
	p := example(t, web, "ignore=[label, name]", "instance.labels.tier=Web", "name=Web")
	findings := check.Check(p, nil)
	if got := ofRule(findings, "label"); len(got) != 1 || got.HasErrors() {
		t.Errorf("an ignored rule gave %+v, want one warning", got)
	}
	if !ofRule(findings, "name").HasErrors() || len(ofRule(findings, "ignore")) != 1 {
		t.Errorf("got %v, want the name refused and a warning that it cannot be ignored", findings)
	}
}

func TestAnUnknownSeriesIsNeverAnError(t *testing.T) {
	p := example(t, stateful, machine+"=n9d-standard-4", boot+".diskType=hyperdisk-balanced", gpus+"="+oneT4,
		"instance.minCpuPlatform=AMD Venice", "instance.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1")
	for _, findings := range []plan.Findings{check.Check(p, nil), newWorld(t).check(p)} {
		if findings.HasErrors() || len(ofRule(findings, "machine-type")) != 1 {
			t.Errorf("got %v, want a warning about the series and no error", findings)
		}
	}
}

func TestAFailedLookUpIsNotChecked(t *testing.T) {
	w := newWorld(t)
	must(t, w.cloud.Inject(sandbox.MissingPermission("compute.subnetworks.get")))
	findings := w.check(example(t, web, nic+".subnetwork=absent"))
	if got := ofRule(findings, "not-checked"); findings.HasErrors() || len(got) != 1 || got[0].Field != nic+".subnetwork" {
		t.Errorf("got %v, want only that the subnet was not checked", findings)
	}
}

func TestADeletedPinSaysHowToMoveOn(t *testing.T) {
	w, p := newWorld(t), example(t, web)
	gone := plan.Link{Project: "debian-cloud", Collection: plan.Images, Name: "debian-12-v1"}
	facts := w.cache.Facts(t.Context(), p, map[plan.Link]plan.Link{p.Images()[0]: gone})
	if got := ofRule(check.Check(p, facts), "image-exists"); len(got) != 1 || !strings.Contains(got[0].Message, "newest image") {
		t.Errorf("got %v", got)
	}
}

func TestQuotaCountsTheMaximumAndTheSurge(t *testing.T) {
	// Twelve VMs and a surge of three, at two vCPUs each.
	for _, tt := range []struct {
		limit   float64
		running int
		short   bool
	}{{30, 0, false}, {29, 0, true}, {24, 3, false}} {
		w, p := newWorld(t), example(t, web)
		must(t, w.cloud.SetQuota("us-central1", "CPUS", tt.limit))
		facts := w.facts(p)
		facts.Running = tt.running
		if got := ofRule(check.Check(p, facts), "quota"); (len(got) > 0) != tt.short || got.HasErrors() {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

func TestFindingsHaveLinesAndErrorsComeFirst(t *testing.T) {
	p := parse(t, []byte("kind: template\nignore: [absent]\nname: Web\n"))
	findings := check.Check(p, nil)
	if got := ofRule(findings, "name"); len(got) != 1 || got[0].Line != 3 {
		t.Errorf("got %+v, want the name on line 3", got)
	}
	if findings[0].Severity != plan.Error || findings[len(findings)-1].Severity != plan.Warning {
		t.Errorf("got %+v", findings)
	}
}

func TestManyFaultsOfOneKindAreCutShort(t *testing.T) {
	p := example(t, web, "instance.tags.items=["+strings.Repeat("Bad, ", plan.MaxEntries-1)+"Bad]")
	if got := len(check.Check(p, nil)); got != 20 {
		t.Errorf("got %d findings, want 20", got)
	}
}

// BenchmarkCheck includes gathering the facts from a warm cache.
func BenchmarkCheck(b *testing.B) {
	w := newWorld(b)
	plans := map[string]*plan.Plan{"faulty": example(b, stateful, machine+"=e2-standard-3", boot+".diskSizeGb=1")}
	for _, name := range examples {
		plans[name] = example(b, name)
	}
	for name, p := range plans {
		b.Run(name, func(b *testing.B) {
			w.check(p)
			for b.Loop() {
				w.check(p)
			}
		})
	}
}

func TestAMisspeltMachineTypeIsOfferedTheOneThatWasMeant(t *testing.T) {
	w := newWorld(t)
	for typed, want := range map[string]string{
		"e2-smal": "e2-small", "e2-medum": "e2-medium", "e2-mcro": "e2-micro", "n2-standrd-4": "n2-standard-4", "n2-standard-3": "n2-standard-4",
	} {
		got := ofRule(w.check(example(t, web, machine+"="+typed)), "machine-type")
		if len(got) != 1 || got[0].Fix == nil || got[0].Fix.Edits[0].Value != want {
			t.Errorf("%s gave %+v, want the offer of %s", typed, got, want)
		}
	}
}
