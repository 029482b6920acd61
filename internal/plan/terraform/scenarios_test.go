package terraform_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/terraform"
)

// notInTerraform lists, by the start of a scenario's name, what its plans state and its Terraform says another way.
var notInTerraform = map[string][]string{
	// The module ends names with a random id.
	"000": {"name", "group.baseInstanceName"},
	// The module looks up the account that "default" stands for.
	"001a": {"instance.serviceAccounts[0].email"},
	// The module describes its template, and a global template has no zone.
	"003b": {"description", "location"},
}

// The folder holds a folder for each scenario, with what terraform show -json printed and the same thing as plans.
func TestPublicModulesImportToTheirPlans(t *testing.T) {
	folder := os.Getenv("DROVER_TEST_SCENARIOS")
	if folder == "" {
		t.Skip("DROVER_TEST_SCENARIOS is not set")
	}
	for _, file := range glob(t, filepath.Join(folder, "*", "show-*.json")) {
		scenario := filepath.Base(filepath.Dir(file))
		t.Run(scenario+"/"+filepath.Base(file), func(t *testing.T) {
			got, stated := imported(t, read(t, file)).Plans, glob(t, filepath.Join(filepath.Dir(file), "*.yaml"))
			if len(got) != len(stated) {
				t.Fatalf("%d plans, not %d", len(got), len(stated))
			}
			var excused []string
			for start, fields := range notInTerraform {
				if strings.HasPrefix(scenario, start) {
					excused = fields
				}
			}
			for _, file := range stated {
				want := parse(t, read(t, file))
				i := slices.IndexFunc(got, func(one terraform.Imported) bool { return len(got) == 1 || one.Plan.Name == want.Name })
				if i < 0 {
					t.Fatalf("no plan is called %s", want.Name)
				}
				written, _ := plan.Parse(got[i].Plan.YAML())
				wantSameBuild(t, want, written, excused...)
			}
		})
	}
}
