package steps_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

var (
	inBackquotes = regexp.MustCompile("`([^`]+)`")
	anyIndex     = regexp.MustCompile(`\[\d+\]`)
	shorthands   = map[string]string{
		"disk": "instance.disks[N]", "params": "instance.disks[N].initializeParams", "nic": "instance.networkInterfaces[N]",
		"kept": kept, "config": "nodePool.config",
	}
)

func TestEveryFieldInTheTerraformTablesIsOnItsStep(t *testing.T) {
	t.Parallel()
	shown := map[string][]string{}
	files, _ := filepath.Glob("testdata/*.yaml")
	for _, file := range files {
		// Which account fields there are depends on whether the plan creates one.
		p, creating := load(t, file), load(t, file)
		creating.ServiceAccount = &plan.ServiceAccount{AccountID: "made"}
		for _, step := range slices.Concat(build(p), build(creating)) {
			for field := range step.Form.Fields() {
				shown[step.Title] = append(shown[step.Title], anyIndex.ReplaceAllString(field.Path, "[N]"))
			}
		}
	}
	page, err := os.ReadFile("../../../docs/terraform.md")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, "|")
		if len(cells) != 5 || strings.HasPrefix(cells[2], " None.") {
			continue
		}
		step := strings.TrimSpace(cells[3])
		for _, quoted := range inBackquotes.FindAllStringSubmatch(cells[2], -1) {
			path := quoted[1]
			if first, rest, _ := strings.Cut(path, "."); shorthands[first] != "" {
				path = shorthands[first] + "." + rest
			}
			// A control may stand for a list whose only element the table names.
			if checked++; !slices.ContainsFunc(shown[step], func(field string) bool {
				return field == path || form.Within(field, path) || strings.HasPrefix(path, field+"[N].networkTier")
			}) {
				t.Errorf("the step %q has no field %s", step, path)
			}
		}
	}
	if checked == 0 {
		t.Error("found no table")
	}
}
