package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover/internal/sandbox"
)

var (
	only  = flag.String("only", "", "check: run the trials whose names match this `regexp`")
	plans = flag.String("plans", "examples/*.yaml", "check: export the plans whose files match this `pattern`")
)

//go:embed groups.tf
var groupsTF string

const (
	managed   = "gcloud compute instance-groups managed "
	templates = "gcloud compute instance-templates "
	tofuApply = "tofu apply -auto-approve "
	// tofuIsContent fails if the plan would change anything.
	tofuIsContent = "tofu plan -detailed-exitcode "
)

type trial struct {
	name string
	run  func(*lab)
}

func check(ctx context.Context) error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	trials := []trial{{"gcloud", gcloudLifecycle}, {"tofu", tofuLifecycle}}
	examples, err := filepath.Glob(*plans)
	if err != nil {
		return err
	}
	for _, file := range examples {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for _, t := range []trial{{"export", exportApplies}, {"import", exportImportsUnchanged}} {
			trials = append(trials, trial{t.name + " " + filepath.Base(file), func(l *lab) {
				l.write("plan.yaml", string(text))
				t.run(l)
			}})
		}
	}
	trials = slices.DeleteFunc(trials, func(t trial) bool { return !chosen.MatchString(t.name) })
	if len(trials) == 0 {
		return errors.New("no trial has such a name")
	}
	failed := 0
	for _, t := range trials {
		start := time.Now()
		// With no operation delay, the provider's first poll succeeds and its 10 s pause is spared.
		if err := inLab(ctx, sandbox.Options{BootDelay: 100 * time.Millisecond}, t.run); err != nil {
			failed++
			fmt.Printf("FAIL  %s: %v\n", t.name, err)
		} else {
			fmt.Printf("ok    %s (%.0f s)\n", t.name, time.Since(start).Seconds())
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d trials failed", failed, len(trials))
	}
	return nil
}

func gcloudLifecycle(l *lab) {
	const zonal, regional = " zonal --zone us-central1-a ", " regional --region us-central1 "
	l.run(templates + "create first --machine-type e2-small --image-family debian-12 --image-project debian-cloud")
	l.run(templates + "create second --machine-type e2-medium --image app-v2 --image-project demo-project")
	l.run(managed + "create" + zonal + "--template first --size 2")
	l.run(managed + "create" + regional + "--template first --size 3")
	l.run(managed + "resize" + zonal + "--size 4")
	l.run(managed + "set-autoscaling" + regional + "--min-num-replicas 3 --max-num-replicas 5")
	l.run(managed + "rolling-action start-update" + regional + "--version template=second --max-unavailable 0")
	l.run(managed + "wait-until" + regional + "--version-target-reached")
	l.run(managed + "wait-until" + regional + "--stable")
	l.expect(managed+"list-instances"+regional+"--format value(version.instanceTemplate.basename())", "second second second")
	l.expect(managed+"list --format csv[no-heading](name,size,autoscaled)", "zonal,4,no regional,3,yes")

	l.adoptAndRelease("zonal", "regional")
	for _, format := range []string{"yaml", "json"} {
		l.importsAsItRuns(templates+"describe first --format "+format, 1)
	}

	l.run(managed + "delete" + zonal)
	l.run(managed + "delete" + regional)
	l.run(templates + "delete first second")
	l.expect(managed+"list --format value(name)", "")
	l.expect(templates+"list --format value(name)", "")
}

func tofuLifecycle(l *lab) {
	const changed = "-var machine=e2-medium -var size=3 -var port=8080"
	l.write("main.tf", groupsTF)
	l.run("tofu init")
	l.run(tofuApply)
	l.run(tofuIsContent)
	l.run(tofuApply + changed)
	l.expect(managed+"list --format csv[no-heading](name,size,namedPorts[0].port)", "tofu-zonal,3,8080 tofu-regional,3,")

	l.adoptAndRelease("tofu-zonal", "tofu-regional")
	l.importsAsItRuns("tofu show -json", 2)
	l.run(tofuIsContent + changed)

	l.run("tofu destroy -auto-approve " + changed)
	l.awaitGroups(0)
}

// adoptAndRelease has Drover take up every group, find it as adopted, and let it go.
func (l *lab) adoptAndRelease(names ...string) {
	l.awaitGroups(len(names))
	for _, name := range names {
		l.run("drover adopt " + name)
		l.run("drover drift " + name)
		l.run("drover release --yes " + name)
	}
}

// importsAsItRuns has Drover import what a command prints, and find that so many plans match what is in the cloud.
func (l *lab) importsAsItRuns(line string, plans int) {
	l.write("printed", l.run(line))
	if said := l.run("drover import --overwrite --out imported printed"); strings.Count(said, "exists, and matches the file") != plans {
		l.note(fmt.Errorf("%s does not import as %d plans that match the cloud:\n%s", line, plans, said))
	}
}

// exportApplies has the provider make what a plan describes, from Drover's export. Its state must import again.
func exportApplies(l *lab) {
	l.write("main.tf", l.run("drover export plan.yaml"))
	l.run("tofu init")
	l.run(tofuApply)
	l.run(tofuIsContent)
	l.importsAsItRuns("tofu show -json", 1)
	l.run("tofu destroy -auto-approve")
}

// exportImportsUnchanged hands what Drover made to the provider, which must import it all and change nothing.
func exportImportsUnchanged(l *lab) {
	l.run("drover apply plan.yaml")
	l.write("main.tf", l.run("drover export plan.yaml"))
	l.run("tofu init")
	account := l.run("tofu plan -out changes")
	var planned struct {
		Resources []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	l.note(json.Unmarshal([]byte(l.run("tofu show -json changes")), &planned))
	if len(planned.Resources) == 0 {
		l.note(errors.New("the export has no resources"))
	}
	for _, r := range planned.Resources {
		if action := strings.Join(r.Change.Actions, " and "); action != "no-op" {
			l.note(fmt.Errorf("OpenTofu would %s %s\n%s", action, r.Address, account))
		}
	}
}
