package check_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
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

func (w *world) facts(p *plan.Plan) *plan.Facts { return w.cache.Facts(w.tb.Context(), p, nil) }

func (w *world) check(p *plan.Plan) plan.Findings { return check.Check(p, w.facts(p)) }

// wantFixesToWork applies each fix to a copy of the plan, and expects its finding to be gone.
func (w *world) wantFixesToWork(t interface{ Errorf(string, ...any) }, p *plan.Plan, findings plan.Findings) {
	for _, f := range findings {
		if f.Fix == nil {
			continue
		}
		fixed := p.Clone()
		err := fixed.Apply(*f.Fix)
		after := ofRule(w.check(fixed), f.Rule)
		// Removing an entry of a list moves the next one into its place, so the count has the last word.
		if err != nil || len(after) >= len(ofRule(findings, f.Rule)) && slices.ContainsFunc(after, func(other plan.Finding) bool { return other.String() == f.String() }) {
			t.Errorf("%v\nstays after its fix %+v (%v)", f, *f.Fix, err)
		}
	}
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

// example reads a plan from examples, and makes edits written as path=value.
func example(tb testing.TB, name string, edits ...string) *plan.Plan {
	tb.Helper()
	text, err := os.ReadFile("../../../examples/" + name + ".yaml")
	must(tb, err)
	p := parse(tb, text)
	for _, edit := range edits {
		path, value, _ := strings.Cut(edit, "=")
		if err := p.Set(path, value); err != nil {
			tb.Fatalf("%s: %v", edit, err)
		}
	}
	return p
}

// The examples that tests start from.
const (
	web      = "web"
	stateful = "confidential-stateful"
	template = "gpu-template"
	vm       = "vm"
	pool     = "nodepool"
)

var examples = []string{web, stateful, template, vm, pool}
