package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/web/webtest"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func TestTheExampleEnvironmentsAreReviewedAndApplied(t *testing.T) {
	t.Parallel()
	_, names := connected(t)
	names["PWD"] = t.TempDir()
	if err := os.CopyFS(names["PWD"], os.DirFS("../../examples/environments")); err != nil {
		t.Fatal(err)
	}
	sh := maps.Clone(names)
	sh["DROVER_SET"] = "rollout.soak=0s"

	sh.run(t, "check .", exitOK, "3-production.yaml: 0 errors")
	sh.run(t, "apply --dry-run --exit-code .", exitWouldChange, "Cost: $", "3 plans would change.")
	sh.run(t, "apply .", exitOK)
	sh.run(t, "apply --dry-run --exit-code 1-dev.yaml 2-staging.yaml 3-production.yaml _base.yaml", exitOK, "3 plans in place.")
	sh.run(t, "apply --dry-run --exit-code . --set rollout.soak=5s", exitWouldChange, "Only the saved plan changes", "0s -> 5s")
	sh.run(t, "plans", exitOK, "demo-project/us-central1/shop-production")
	sh.run(t, "jobs shop-dev", exitOK, "succeeded", "Create group shop-dev")
	sh.run(t, "jobs --live", exitOK, "no such jobs")
	if got := sh.start(t, "completion", "bash", "--line", "drover status shop-s").exits(exitOK).printed(); got != "shop-staging\n" {
		t.Errorf("completed to %q", got)
	}

	sh.write(t, "_saved.yaml", names.run(t, "export --yaml shop-staging", exitOK).stdout.String())
	sh.run(t, "apply --dry-run --exit-code _saved.yaml", exitOK, "nothing to do")

	sh.write(t, "startup.sh", "#!/bin/sh\nmkdir -p /srv/www\necho '```' @everyone\n")
	sh.run(t, "apply --dry-run --exit-code .", exitWouldChange, "    -hostname > /srv/www/index.html\n", "    +echo", "Fewest VMs serving: 2 of 2", "(no change)")
	sh.run(t, "apply --dry-run --markdown .", exitOK, "### Drover: 3 plans would change", "| `1-dev.yaml` | would change | \\$", "``````diff\n", "\n+echo")
	entries := decode[[]reviewed](t, sh.run(t, "apply --dry-run --json . --set instance.machineType=e2-standard-4", exitOK).stdout.String())
	if cost := entries[1].Cost; len(entries) != 3 || entries[1].Result != wouldChange || *cost.After.Least <= *cost.Before.Least ||
		!slices.ContainsFunc(entries[1].Changes, func(c api.Change) bool { return strings.Contains(c.Diff, "+echo") }) {
		t.Errorf("got %+v", entries)
	}
}

func TestFindingsPointIntoTheBaseAndEveryPlanIsReviewed(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "_base.yaml", webtest.Plan("base", "absent"), "a.yaml", "extends: _base.yaml\nname: a\n", ".hidden.yaml", "[", "notes.txt", "[",
		"b.YML", "extends: _none.yaml\n---\n"+webtest.Plan("b", "app-v1"))
	sh.run(t, "apply --dry-run --exit-code .", exitFailed, "_base.yaml:14: error", "b.YML:1: error: extends:", "Create group b", "1 plan would change, 2 plans refused.")
	sh.run(t, "apply --dry-run --markdown .", exitFailed, "| `a.yaml` | refused |", "_base.yaml:14: error")
	if entries := decode[[]reviewed](t, sh.run(t, "apply --dry-run --json .", exitFailed).stdout.String()); len(entries) != 3 || entries[0].Findings[0].File != "_base.yaml" {
		t.Errorf("got %+v", entries)
	}
	sh.run(t, "apply .", exitFailed, "nothing was applied")
	sh.run(t, "apply a.yaml", exitFailed, "_base.yaml:14: error")
	sh.run(t, "check a.yaml --set name=Bad_Name", exitFailed, "--set: error: name:")
	if printed := sh.run(t, "render .", exitFailed).stdout.String(); printed != "" {
		t.Errorf("a part was rendered: %s", printed)
	}
	sh.run(t, "plans", exitOK, "There are no plans")
}

func TestSlipsThatWouldApplyTheWrongThingAreRefused(t *testing.T) {
	inFolder(t, "_base.yaml", webtest.Plan("web", "app-v1"), "prod.yaml", "extends: _base.yaml\n", "staging.yaml", "extends: _base.yaml\ngroup: {targetSize: 1}\n")
	if err := os.Mkdir("empty", 0o700); err != nil {
		t.Fatal(err)
	}
	_, sh := connected(t)
	sh.run(t, "apply .", exitFailed, "prod.yaml describes web too")
	sh.run(t, "apply prod.yaml staging.yaml", exitFailed, "duplicate-plan")
	sh.run(t, "apply empty", exitFailed, "the folder has no .yaml")
	sh.run(t, "apply prod.yaml --set group.targetSize=", exitUsage, "PATH=null")
	sh.run(t, "apply prod.yaml --exit-code", exitUsage, "need --dry-run")
	sh.run(t, "drift --restore all", exitUsage, "NAME of one plan")
	sh.run(t, "jobs", exitOK, "no such jobs")
}

func TestAVariablesValueIsNeverPrinted(t *testing.T) {
	t.Parallel()
	const withToken = "extends: _base.yaml\ninstance:\n  metadata:\n    token: !env TOKEN\n"
	s, sh := connected(t, "_base.yaml", webtest.VM("app", "app-v1"), "app.yaml", withToken, "bad.yaml", "extends: _base.yaml\ninstance: {labels: {a: !env TOKEN}}",
		"slip.yaml", "extends: _base.yaml\ninstance: {canIpForward: !env TOKEN}")
	quiet := func(line string, code int, texts ...string) {
		t.Helper()
		if printed := sh.run(t, line, code, texts...).printed(); strings.Contains(strings.ToLower(printed), "sesame") {
			t.Errorf("drover %s shows the value:\n%s", line, printed)
		}
	}
	quiet("apply app.yaml", exitFailed, "app.yaml:4: error", "TOKEN is not set")
	sh["TOKEN"] = "Open \"Sesame\" 1"
	quiet("check bad.yaml slip.yaml", exitFailed, "bad.yaml:2: error", "slip.yaml:2: error")
	quiet("check --json bad.yaml", exitFailed)
	quiet("render app.yaml", exitOK, "value: !env TOKEN")
	quiet("apply --dry-run --json app.yaml", exitOK)
	quiet("apply --json app.yaml", exitOK)
	id := decode[[]api.Plan](t, sh.run(t, "plans --json", exitOK).stdout.String())[0].ID
	if stored := s.Get("/api/v1/plans/" + id + "/revisions/1").Body; !strings.Contains(stored, `Open \"Sesame\" 1`) {
		t.Errorf("the server got %s", stored)
	}

	sh["TOKEN"] = "second\nsesame"
	for _, format := range []string{"", "--json", "--markdown"} {
		quiet("apply --dry-run app.yaml "+format, exitOK, "instance.metadata.items.token", "(hidden)")
	}
	quiet("apply app.yaml", exitOK)

	delete(sh, "TOKEN") // from here on, only the server knows what is secret
	quiet("apply --dry-run --json _base.yaml", exitOK, "(hidden)")
	quiet("rollback app --dry-run", exitOK, "(hidden) -> (hidden)")
	quiet("export --yaml app", exitOK, "value: !env TOKEN")
	quiet("export app", exitFailed, "from !env")
}

func TestApplyStreamsJSON(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "all.yaml", webtest.Plan("a", "app-v1")+"---\n"+webtest.Plan("b", "absent")+"---\n"+webtest.Plan("c", "app-v1"))
	var story []string
	for line := range strings.Lines(sh.run(t, "apply --json all.yaml", exitFailed).stdout.String()) {
		event := decode[streamed](t, line)
		story = append(story, event.Type+string(event.Result))
	}
	if got := strings.Join(slices.Compact(story), " "); got != "preview log job resultapplied preview resultfailed resultnot-started" {
		t.Errorf("got %s", got)
	}
}

func TestDriftOfEveryPlan(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	sh.run(t, "drift", exitOK, "no plans")
	s.Apply(webtest.VM("app", "app-v1"))
	s.Apply(webtest.VM("old", "app-v1"))
	s.Apply(webtest.VM("node", "app-v1", "kind", "template"))
	s.Save(webtest.Plan("later", "app-v1"))
	sh.run(t, "destroy --yes --allow-data-loss old", exitOK)
	sh.run(t, "drift", exitOK, "in-place", "not-applied")
	if err := s.Cloud.Do(http.MethodPost, "zones/us-central1-a/instances/app/setDeletionProtection?deletionProtection=true", ""); err != nil {
		t.Fatal(err)
	}
	sh.run(t, "drift", exitFailed, "drifted", "vm.deletionProtection")
	if drifts := decode[[]planDrift](t, sh.run(t, "drift --json --kind template", exitOK).stdout.String()); len(drifts) != 1 || drifts[0].Name != "node" {
		t.Errorf("got %+v", drifts)
	}
}

func TestCompletionOffersCommandsAndFlags(t *testing.T) {
	for line, want := range map[string]string{
		"drover rollb":            "rollback\nrollback-upgrade\n",
		"drover apply a.yaml --d": "--dry-run\n",
		"drover apply ":           "",
		"drover status --kind ":   "",
		"drover completion ":      "bash\nfish\nzsh\n",
	} {
		if got := (shell{}).start(t, "completion", "bash", "--line", line).exits(exitOK).printed(); got != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
	shell{}.run(t, "completion tcsh", exitUsage, "bash, fish or zsh")
}

func TestVersionNamesTheCommit(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123"}, {Key: "vcs.modified", Value: "true"}}}
	if got := versionOf(info); got != "0123456789ab-dirty" {
		t.Errorf("got %s", got)
	}
}
