package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"drover/web/webtest"
)

var (
	loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	linkToken   = regexp.MustCompile(`/sign-in#token=(\w+)`)
)

// listen starts a server on a port of its own, and returns it with its address.
func (s shell) listen(t *testing.T, line string) (*process, string) {
	t.Helper()
	p := s.start(t, strings.Fields(line+" --listen 127.0.0.1:0")...).prints("running")
	return p, loopbackURL.FindString(p.stdout.String())
}

func (p *process) stop() {
	p.t.Helper()
	p.interrupt()
	p.exits(exitOK)
}

func TestServeMakesATokenOnceAndGuardsItsDatabase(t *testing.T) {
	inFolder(t, "web.yaml", webtest.Plan("web", "app-v1", "rollout.checkHook", "smoke"))
	_, cloud := shell{}.listen(t, "sandbox --op-delay 0s --boot-delay 0s --groups 2")
	settings := shell{"DROVER_PROJECT": "demo-project", "DROVER_GOOGLE_ENDPOINT": cloud, "DROVER_HOOK": "smoke=" + cloud}

	server, origin := settings.listen(t, "serve")
	token := linkToken.FindStringSubmatch(server.printed())[1]
	shell{"DROVER_URL": origin}.run(t, "status", exitFailed, "token is missing or wrong")
	owner := shell{"DROVER_URL": origin, "DROVER_TOKEN": token}
	owner.run(t, "status", exitOK, "stable")
	owner.run(t, "check web.yaml", exitOK)
	if info, err := os.Stat("drover.db"); err != nil || (info.Mode().Perm() != 0o600 && runtime.GOOS != "windows") {
		t.Errorf("the database: %v, %v", info, err)
	}
	settings.run(t, "serve --listen 127.0.0.1:0", exitFailed, "another Drover server")
	settings.run(t, "serve --db other.db --listen "+strings.TrimPrefix(origin, "http://"), exitFailed, "--listen")
	server.stop()

	server, origin = settings.listen(t, "serve")
	if strings.Contains(server.printed(), token) {
		t.Error("the token was logged a second time")
	}
	shell{"DROVER_URL": origin, "DROVER_TOKEN": token}.run(t, "status", exitOK)
	server.stop()
}

func TestDemoOpensWithTwoChangesWaitingAndKeepsItsState(t *testing.T) {
	inFolder(t, "drover.db", "a real database")
	server, origin := shell{}.listen(t, "")
	visitor := shell{"DROVER_URL": origin}
	visitor.run(t, "status", exitOK, "storefront", "control-plane", "billing-api", "checkout", "gke-")
	visitor.run(t, "status gpu-training", exitOK, "ZONE_RESOURCE_POOL_EXHAUSTED", "drover remedy --zones us-central1-a --allow-replace demo-project/us-central1-f/gpu-training")
	visitor.run(t, "remedy --dry-run --zones us-central1-a demo-project/us-central1-f/gpu-training", exitOK, "Replace group gpu-training")
	visitor.run(t, "status --kind vm", exitOK, "bastion", "reports")
	visitor.run(t, "status --kind nodepool", exitOK, "ci-runners", "default-pool")
	visitor.run(t, "status render", exitOK, "instanceTemplates/render-")
	visitor.run(t, "rollout storefront --dry-run", exitOK, "storefront-nightly-broken")
	visitor.run(t, "rollout storefront --update-image --dry-run", exitOK, "storefront-v2")
	visitor.run(t, "images", exitOK, "base-v1", "base-v2")
	before := visitor.run(t, "status storefront", exitOK, "6 of 6 VMs serving").stdout.String()
	shell{}.run(t, "--listen 127.0.0.1:0", exitFailed, "another Drover server")
	server.stop()

	// A name of its own means that others can reach it, so the demo then asks for the token.
	server, origin = shell{}.listen(t, "--allow-host demo.internal")
	shell{"DROVER_URL": origin}.run(t, "status", exitFailed, "token")
	_, vms, _ := strings.Cut(before, "\nVM ")
	shell{"DROVER_URL": origin, "DROVER_TOKEN": linkToken.FindStringSubmatch(server.printed())[1]}.run(t, "status storefront", exitOK, vms)
	if kept, _ := os.ReadFile("drover.db"); string(kept) != "a real database" {
		t.Error("the demo touched the real database")
	}
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	inFolder(t)
	// A key file that is named and absent ends the search, so no metadata server is asked.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")
	elsewhere := httptest.NewServer(http.NotFoundHandler())
	defer elsewhere.Close()
	t.Setenv("GCE_METADATA_HOST", elsewhere.Listener.Addr().String())

	owner := shell{"DROVER_TOKEN": webtest.Token}
	_, owner["DROVER_URL"] = shell{"DROVER_TOKEN": webtest.Token}.listen(t, "--project my-project")
	owner.run(t, "status", exitFailed, "no Google credentials", "cannot use absent.json")
}

func TestServerBehindAProxyLogsJSONAndCountsItsCalls(t *testing.T) {
	inFolder(t)
	_, cloud := shell{}.listen(t, "sandbox --op-delay 0s")
	settings := shell{"DROVER_PROJECT": "demo-project", "DROVER_GOOGLE_ENDPOINT": cloud}
	server := settings.start(t, "--listen", "127.0.0.1:0", "--log-format", "json", "--base-url", "https://drover.example/").prints(`"msg":"serving"`)
	if link := "https://drover.example/sign-in#token="; !strings.Contains(server.stdout.String(), link) {
		t.Errorf("the sign-in link is not at the base URL:\n%s", server.stdout)
	}
	var started struct{ Address string }
	if err := json.NewDecoder(strings.NewReader(server.stderr.String())).Decode(&started); err != nil {
		t.Fatal(err)
	}
	token := linkToken.FindStringSubmatch(server.printed())[1]
	shell{"DROVER_URL": "http://" + started.Address, "DROVER_TOKEN": token}.run(t, "status", exitOK)

	request, err := http.NewRequest(http.MethodGet, "http://"+started.Address+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Host = "drover.example"
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if scraped, _ := io.ReadAll(response.Body); !strings.Contains(string(scraped), `drover_google_requests_total{code="200",method="GET"}`) {
		t.Errorf("the metrics count no call to Google:\n%s", scraped)
	}
	server.stop()
	for line := range strings.Lines(server.stderr.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, token) {
			t.Errorf("logged: %s", line)
		}
	}
}
