package main

import (
	"os"
	"strings"
	"testing"

	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestImportWritesPlansAndReplacesNothingUnasked(t *testing.T) {
	inFolder(t, "two.json", webtest.TerraformState("web", 2), "three.json", webtest.TerraformState("web", 3),
		"odd.json", webtest.TerraformState("../up", 1), "main.tf", `resource "google_compute_instance" "a" {}`)
	offline := shell{}
	offline.run(t, "import two.json", exitUsage, "--out")
	offline.run(t, "import --out plans main.tf", exitFailed, "terraform plan -out=tfplan", "terraform show -json tfplan")
	offline.run(t, "import --out plans two.json", exitOK, "Wrote plans/web.yaml", "google_storage_bucket.assets", "this.partner_metadata: Left out")
	shell{"stdin": webtest.TerraformState("web", 2)}.run(t, "import --out plans -", exitOK)
	offline.run(t, "import --out plans three.json", exitFailed, "nothing was written", "--overwrite")
	offline.run(t, "export plans/web.yaml", exitOK, "target_size        = 2", "no import blocks")
	offline.run(t, "import --out plans --overwrite three.json", exitOK)
	offline.run(t, "export plans/web.yaml", exitOK, "target_size        = 3")
	offline.run(t, "import --out plans odd.json", exitOK, "Wrote plans/_up.yaml", "error: name")
}

func TestImportAdoptsAndExportHandsBack(t *testing.T) {
	inFolder(t, "two.json", webtest.TerraformState("web", 2), "three.json", webtest.TerraformState("web", 3))
	s, sh := connected(t)
	if said := sh.run(t, "import --out absent two.json", exitOK).printed(); strings.Contains(said, "exists") {
		t.Errorf("nothing exists, yet:\n%s", said)
	}
	sh.run(t, "import --adopt --out absent two.json", exitOK, "web does not exist")
	if err := s.Cloud.AddGroup(sandbox.GroupSpec{Name: "web", Size: 2}); err != nil {
		t.Fatal(err)
	}
	sh.run(t, "import --out same two.json", exitOK, "web exists, and matches the file", "add --adopt")
	sh.run(t, "import --out more --adopt three.json", exitOK, "group.targetSize: 2 -> 3", "Adopted web", "wait as revision 2", "ignore_changes")
	sh.run(t, "import --out more --adopt three.json", exitOK, "manages it already")
	if said := sh.run(t, "rollout web", exitOK, "Resize").printed(); strings.Contains(said, "template") {
		t.Errorf("a new size touched the template:\n%s", said)
	}

	text := sh.run(t, "export web", exitOK, `id = "projects/demo-project/zones/us-central1-a/instanceGroupManagers/web"`, "target_size        = 3").stdout.String()
	sh.run(t, "export web --revision 1", exitOK, "target_size        = 2")
	if err := os.WriteFile("web.tf", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sh.run(t, "import --out again web.tf", exitFailed, "only Terraform can evaluate")
}
