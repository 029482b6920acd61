package plan_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/cost"
)

// FuzzParse takes any file as far as a server does without a cloud.
func FuzzParse(f *testing.F) {
	for _, pattern := range []string{"testdata/scenarios/*.yaml", "../../examples/*.yaml"} {
		files, err := filepath.Glob(pattern)
		must(f, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(f, err)
			f.Add(text)
			f.Add(parse(f, string(text)).JSON())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, findings := plan.Parse(data)
		if p == nil {
			return
		}
		for _, finding := range check.Check(p, nil) {
			if finding.Fix != nil {
				_ = p.Clone().Apply(*finding.Fix) // a fix may be refused, but must not panic
			}
		}
		resolved, _ := plan.Resolve(p, nil)
		if cost.Estimate(resolved, nil).String() == "" {
			t.Error("the estimate says nothing")
		}
		if findings.HasErrors() {
			return
		}
		for _, text := range [][]byte{p.YAML(), p.JSON()} {
			if again, findings := plan.Parse(text); findings.HasErrors() || !bytes.Equal(again.JSON(), p.JSON()) {
				t.Errorf("%s\nreads back with %v and %v", text, findings, plan.Diff(p, again))
			}
		}
	})
}
