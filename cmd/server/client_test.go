package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

// connected starts a server, and returns a shell for its owner. With files, the shell has a folder that holds them.
func connected(t *testing.T, files ...string) (*webtest.Server, shell) {
	t.Helper()
	s := webtest.Start(t, webtest.Options{Configure: webtest.SignInRequired})
	sh := shell{"DROVER_URL": s.URL + "/", "DROVER_TOKEN": webtest.Token}
	if len(files) > 0 {
		sh["PWD"] = t.TempDir()
		sh.write(t, files...)
	}
	return s, sh
}

func TestApplyRollbackAndDestroy(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "v1.yaml", webtest.Plan("web", "app-v1"), "v2.yaml", webtest.Plan("web", "app-v2"),
		"broken.yaml", webtest.Plan("web", "app-broken", "rollout.deadline", "1s"))

	sh.run(t, "apply v1.yaml --dry-run", exitOK, "1. Create template")
	sh.run(t, "status --json", exitOK, "[]")
	sh.run(t, "apply v1.yaml", exitOK, "VMs running and healthy: 2 of 2")
	sh.run(t, "apply v1.yaml", exitOK, "nothing to do")
	sh.run(t, "rollback web", exitFailed, "no other revision")
	sh.run(t, "apply v2.yaml", exitOK, "images/app-v1 -> ", "Every VM is on")
	sh.run(t, "rollback web --dry-run", exitOK, "Going back to revision 1")
	sh.run(t, "apply broken.yaml", exitFailed, "Rolled back", "serial console", "fatal:")
	sh.run(t, "rollback web", exitOK, "Going back to revision 2", "nothing to do")
	sh.run(t, "rollback web --revision 1", exitOK, "Every VM is on")
	sh.run(t, "status web", exitOK, "2 of 2 VMs serving", "HEALTHY")

	sh.run(t, "destroy --dry-run web", exitOK, "Delete group web")
	sh.run(t, "destroy --yes v1.yaml", exitOK, "Delete group web")
	sh.run(t, "destroy --yes web", exitOK, "nothing to do")
	sh.run(t, "destroy --yes missing.yaml", exitFailed, "no such file")
	sh.run(t, "status web", exitFailed)
}

func TestSlipInALaterFileAppliesNothing(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "good.yaml", webtest.Plan("web", "app-v1"), "slip.yaml", "version: 1\nknd: group\n", "absent.yaml", webtest.Plan("api", "absent"))
	sh.run(t, "apply good.yaml slip.yaml", exitFailed, "slip.yaml:2: error", "nothing was applied")
	sh.run(t, "apply good.yaml unwritten.yaml", exitFailed, "no such file")
	sh.run(t, "apply absent.yaml good.yaml", exitFailed, "absent.yaml:14: error", "Not started: good.yaml")
	sh.run(t, "apply absent.yaml --dry-run", exitFailed, "absent.yaml:14: error")
	sh.run(t, "status", exitOK, "There are no groups")
}

func TestDataIsLostOnlyWithTheFlag(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("data", "app-v1",
		"instance.disks[1]", `{"deviceName": "state", "initializeParams": {"diskSizeGb": "10"}}`,
		"group.statefulPolicy", `{"preservedState": {"disks": {"state": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}}}`))
	sh.run(t, "destroy --yes data", exitFailed, "Disk state", "--allow-data-loss")
	sh.run(t, "destroy --yes --allow-data-loss data", exitOK, "Data lost: Disk state")
}

func TestAmbiguousNameIsRefused(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("web", "app-v1"))
	s.Apply(webtest.Plan("web", "app-v1", "location", "us-east1-b"))
	sh.run(t, "destroy --yes web", exitFailed, "ambiguous", "demo-project/us-central1-a/web", "demo-project/us-east1-b/web")
	sh.run(t, "status web", exitFailed, "ambiguous")
	sh.run(t, "destroy --yes eb", exitFailed, "no plan named")
	sh.run(t, "destroy --yes us-east1-b/web", exitOK)
	sh.run(t, "status demo-project/us-central1-a/web", exitOK, "2 of 2 VMs serving")
}

func TestJobCommandsSteerARollout(t *testing.T) {
	t.Parallel()
	slow := []string{"group.targetSize", "8", "rollout.soak", "1h"}
	s, sh := connected(t, "v2.yaml", webtest.Plan("web", "app-v2", slow...))
	s.Apply(webtest.Plan("web", "app-v1", slow...))
	sh.run(t, "pause web", exitFailed, "no job")

	applying := sh.start(t, "apply", "v2.yaml").prints("healthy on 1 VM")
	sh.run(t, "rollback web", exitFailed, "drover abort web")
	sh.run(t, "resume web", exitFailed, "cannot resume")
	sh.run(t, "skip-soak web", exitOK)
	applying.prints("healthy on 2 VMs")
	sh.run(t, "pause web", exitOK, "paused")
	applying.exits(exitFailed, "Go on with: drover resume|abort|stop")
	sh.run(t, "resume web --no-wait", exitOK)
	sh.run(t, "abort web", exitOK, "Rolled back")

	applying = sh.start(t, "apply", "v2.yaml").prints("healthy on 1 VM")
	sh.run(t, "stop web", exitOK)
	applying.exits(exitFailed)
	sh.run(t, "rollback web", exitOK, "Going back to revision 1")
	sh.run(t, "status web", exitOK, "8 up to date")
}

func TestApplyExplainsAStockOutAndRidesOutARestart(t *testing.T) {
	t.Parallel()
	s, sh := connected(t, "web.yaml", webtest.Plan("web", "app-v1"), "gpu.yaml", webtest.Plan("gpu", "app-v1", "location", "us-central1-f", "instance.machineType", "a2-highgpu-1g"))
	soldOut := sandbox.StockOut("us-central1-a", "e2")
	if err := s.Cloud.Inject(soldOut); err != nil {
		t.Fatal(err)
	}
	applying := sh.start(t, "apply", "web.yaml").prints("ZONE_RESOURCE_POOL_EXHAUSTED")
	sh.run(t, "status web", exitOK, "ZONE_RESOURCE_POOL_EXHAUSTED", "Create group web: running")
	s.Restart()
	applying.prints("Lost the server")
	if err := s.Cloud.Lift(soldOut); err != nil {
		t.Fatal(err)
	}
	if printed := applying.exits(exitOK).printed(); strings.Count(printed, "asked for by owner") != 1 {
		t.Errorf("events were repeated:\n%s", printed)
	}

	applying = sh.start(t, "apply", "gpu.yaml").prints("ZONE_RESOURCE_POOL_EXHAUSTED")
	applying.interrupt()
	applying.exits(exitFailed, "the job goes on at")
	sh.run(t, "cancel gpu", exitOK)
}

func TestRolloutOfSeveralStopsAtTheFirstFailure(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("first", "app-v1"))
	s.Save(webtest.Plan("first", "app-broken", "rollout.deadline", "1s"))
	second := s.Save(webtest.Plan("second", "app-v1"))
	sh.run(t, "rollout first second", exitFailed, "Rolled back")
	var jobs []struct{ ID string }
	if err := json.Unmarshal([]byte(s.Get("/api/v1/jobs?planId="+second).Body), &jobs); err != nil || len(jobs) != 1 {
		t.Fatalf("jobs %v, %v", jobs, err)
	}
	s.Await(jobs[0].ID, job.Cancelled)
}

func checkJSON(t *testing.T, sh shell, files string, code int) (results []checkedFile) {
	t.Helper()
	if err := json.Unmarshal([]byte(sh.run(t, "check --json "+files, code).stdout.String()), &results); err != nil {
		t.Fatal(err)
	}
	return results
}

func TestCheckWithAndWithoutAServer(t *testing.T) {
	inFolder(t, "absent.yaml", webtest.Plan("web", "absent"), "name.yaml", webtest.Plan("Web_1", "app-v1"))
	_, sh := connected(t)
	online := checkJSON(t, sh, "absent.yaml unwritten.yaml", exitFailed)
	if len(online) != 2 || online[0].Offline || online[0].Findings[0].Line != 14 || online[1].Findings[0].Rule != "unreadable" {
		t.Errorf("online: %+v", online)
	}
	if offline := checkJSON(t, shell{}, "absent.yaml", exitOK); !offline[0].Offline || offline[0].Findings == nil {
		t.Errorf("offline: %+v", offline)
	}
	shell{}.run(t, "check name.yaml", exitFailed, "name.yaml:3: error: name:", "Left out: ")
	shell{"stdin": webtest.Plan("web", "app-v1")}.run(t, "check -", exitOK, "0 errors")

	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	shell{"DROVER_URL": gone.URL}.run(t, "check absent.yaml", exitOK, "No server answers", "Left out: ")
	shell{"DROVER_URL": gone.URL}.run(t, "status", exitFailed, "Is it running")
	shell{"DROVER_URL": sh["DROVER_URL"], "DROVER_TOKEN": "wrong"}.run(t, "check absent.yaml", exitFailed, "DROVER_TOKEN")
}

func TestFileAsPeopleSaveItIsTheSamePlan(t *testing.T) {
	t.Parallel()
	clean := webtest.Plan("web", "app-v1")
	s, sh := connected(t, "windows.yaml", "\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), "marked.yml", "# ours\n---\n"+clean+"...\n\n",
		"quoted.yaml", strings.Replace(clean, "targetSize: 2", `targetSize: "2"`, 1), "huge.yaml", clean+strings.Repeat("# padding\n", 300_000))
	s.Apply(clean)
	if printed := sh.run(t, "apply windows.yaml marked.yml quoted.yaml", exitOK).printed(); strings.Count(printed, "nothing to do") != 3 {
		t.Errorf("got:\n%s", printed)
	}
	sh.run(t, "apply huge.yaml", exitFailed, "2 MiB")
}

func TestATemplatesPlanPrintsItsCurrentLink(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "v1.yaml", webtest.VM("node", "app-v1", "kind", "template"), "v2.yaml", webtest.VM("node", "app-v2", "kind", "template"))
	linkOf := func(p *process) string {
		_, rest, _ := strings.Cut(p.stdout.String(), "Template: ")
		link, _, _ := strings.Cut(rest, "\n")
		return link
	}
	first := linkOf(sh.run(t, "apply v1.yaml", exitOK, "Template: projects/demo-project/global/instanceTemplates/node-"))
	second := linkOf(sh.run(t, "apply v2.yaml", exitOK, "Template: "))
	if first == second {
		t.Errorf("both revisions have the link %s", first)
	}
	sh.run(t, "apply v2.yaml", exitOK, "nothing to do", second)
	sh.run(t, "status node", exitOK, "current", second, "no group")
	sh.run(t, "drift node", exitOK, "No drift")
	sh.run(t, "release --yes node", exitOK)
	sh.run(t, "adopt "+path.Base(first), exitOK, "kind: template", "images/app-v1")
	sh.run(t, "status --kind template", exitOK, path.Base(first), path.Base(second))
}

func TestAVMAndAPoolAreAdoptedAndSettledByName(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.VM("app", "app-v1"))
	s.Apply(webtest.Pool("app"))
	sh.run(t, "status app", exitFailed, "ambiguous", "vm/demo-project/us-central1-a/app", "nodepool/demo-project/us-central1-a/demo/app")
	sh.run(t, "release --yes demo/app", exitOK)
	sh.run(t, "release --yes app", exitOK)
	sh.run(t, "adopt app", exitFailed, "ambiguous")
	sh.run(t, "adopt app --kind nodepool", exitOK, "initialNodeCount: 2", "google_container_node_pool")
	sh.run(t, "status demo/app", exitOK, "2 nodes", "gke-demo-app-")
	sh.run(t, "rollback-upgrade app", exitFailed, "cancelled or has failed")

	// A project without GKE still has VMs.
	if err := s.Cloud.Inject(sandbox.ServiceDisabled("container")); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	sh.run(t, "status absent", exitFailed, "no group, VM, node pool or template", "cannot be read")
	sh.run(t, "adopt us-central1-a/app", exitOK, "kind: vm")
	if err := s.Cloud.Do(http.MethodPost, "zones/us-central1-a/instances/app/setDeletionProtection?deletionProtection=true", ""); err != nil {
		t.Fatal(err)
	}
	sh.run(t, "status app --kind vm", exitOK, "1 field drifted")
	sh.run(t, "drift app --kind vm", exitFailed, "vm.deletionProtection")
	sh.run(t, "drift app --kind vm --restore all", exitOK, "Turn off the deletion protection")
	sh.run(t, "stop-vm app", exitOK, "Stop VM app")
	sh.run(t, "status app --kind vm", exitOK, "TERMINATED", "10 GB")
	sh.run(t, "start-vm app", exitOK, "Start VM app")
	sh.run(t, "status app --kind vm --json", exitOK, `"RUNNING"`)
}
