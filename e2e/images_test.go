package e2e

import (
	"net/http"
	"testing"

	"drover/internal/sandbox"
)

func TestTheImagesPageSaysWhatIsBehindOrGone(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{})
	succeed(t, server.Cloud.AddImage("base-2026-11", "base", sandbox.Sound))
	for _, name := range []string{"api", "web", "search", "mail", "reports"} {
		succeed(t, server.Cloud.AddGroup(sandbox.GroupSpec{Name: name, Size: 2, Image: "base-2026-11"}))
	}
	succeed(t, server.Cloud.AddImage("base-2026-12", "base", sandbox.Sound))
	succeed(t, server.Cloud.AddGroup(sandbox.GroupSpec{Name: "canary", Size: 1, Image: "base-2026-12"}))
	succeed(t, server.Cloud.AddGroup(sandbox.GroupSpec{Name: "legacy", Size: 1, Image: "app-v1"}))
	succeed(t, server.Cloud.AddGroup(sandbox.GroupSpec{Name: "nodes", Size: 3, Image: "talos"}))
	succeed(t, server.Cloud.Do(http.MethodDelete, "global/images/app-v1", ""))

	p.Visit("/")
	p.Click("Images")
	p.See("4 images", "5 groups and 10 VMs", "1 group cannot grow or repair", "Gone", "base-2026-12", "2 more")
	p.Inspect("images")

	p.Visit("/images?q=reports")
	if p.See("1 image", "base-2026-11"); p.Shows("talos") {
		t.Error("the search leaves another image in")
	}
}
