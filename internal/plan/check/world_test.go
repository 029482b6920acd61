package check_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/sandbox"
	"drover/provision/lookup"
)

// world checks plans against a sandbox, through the real client and cache.
type world struct {
	tb    testing.TB
	cloud *sandbox.Cloud
	cache *lookup.Cache
}

func newWorld(tb testing.TB) *world {
	tb.Helper()
	cloud, err := sandbox.New(sandbox.Options{})
	must(tb, err)
	client, err := gcp.New(tb.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: cloud.Transport()})
	must(tb, err)
	tb.Cleanup(func() { must(tb, cloud.Close()) })
	return &world{tb, cloud, lookup.New(client)}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (w *world) facts(p *plan.Plan) *plan.Facts { return w.cache.Facts(w.tb.Context(), p) }

func (w *world) check(p *plan.Plan) plan.Findings { return check.Check(p, w.facts(p)) }

// fixFails applies a finding's fix to a copy of the plan, and says why that did not remove the finding.
func (w *world) fixFails(p *plan.Plan, all plan.Findings, f plan.Finding) string {
	fixed := p.Clone()
	if err := fixed.Apply(*f.Fix); err != nil {
		return err.Error()
	}
	after := w.check(fixed)
	same := func(other plan.Finding) bool {
		return other.Rule == f.Rule && other.Field == f.Field && other.Message == f.Message
	}
	// Removing an entry of a list moves the next one into its place.
	if slices.ContainsFunc(after, same) && len(ofRule(after, f.Rule)) >= len(ofRule(all, f.Rule)) {
		return "the finding is still there"
	}
	return ""
}

func ofRule(findings plan.Findings, rule string) plan.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f plan.Finding) bool { return f.Rule != rule })
}

func errorsIn(findings plan.Findings) plan.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f plan.Finding) bool { return f.Severity != plan.Error })
}

func parse(tb testing.TB, text []byte) *plan.Plan {
	tb.Helper()
	p, findings := plan.Parse(text)
	if len(findings) > 0 {
		tb.Fatalf("Parse: %v", findings)
	}
	return p
}

// report is a line of the files in testdata.
type report struct {
	ID, Why, Field, Needs string
	Also                  []string
	Expect                plan.Severity
	Bad, Good, Plan       json.RawMessage
}

func reports(tb testing.TB, name string) (all []report) {
	tb.Helper()
	text, err := os.ReadFile("testdata/" + name)
	must(tb, err)
	for line := range bytes.Lines(text) {
		var r report
		must(tb, json.Unmarshal(line, &r))
		all = append(all, r)
	}
	return all
}
