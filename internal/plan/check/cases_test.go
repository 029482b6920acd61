package check_test

import (
	"regexp"
	"slices"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/check"
)

var pathPart = regexp.MustCompile(`[^.\[\]"]+`)

// related reports whether one path is the other, or its parent short of a bare section.
func related(found, wanted string) bool {
	a, b := pathPart.FindAllString(found, -1), pathPart.FindAllString(wanted, -1)
	shorter := min(len(a), len(b))
	return slices.Equal(a[:shorter], b[:shorter]) && shorter >= min(2, len(b))
}

func (r report) caughtBy(findings plan.Findings) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool {
		return f.Severity == r.Expect && slices.ContainsFunc(append(r.Also, r.Field), func(path string) bool { return related(f.Field, path) })
	})
}

func TestReportedFaultsAreCaughtAtTheirField(t *testing.T) {
	w := newWorld(t)
	for _, r := range reports(t, "refused.jsonl") {
		t.Run(r.ID, func(t *testing.T) {
			bad := parse(t, r.Bad)
			findings := w.check(bad)
			if !r.caughtBy(findings) {
				t.Errorf("%s\nwant a %s at %s, got %v", r.Why, r.Expect, r.Field, findings)
			}
			w.wantFixesToWork(t, bad, findings)
		})
	}
}

func TestValidPlansRaiseNoError(t *testing.T) {
	w := newWorld(t)
	for _, r := range slices.Concat(reports(t, "refused.jsonl"), reports(t, "valid.jsonl")) {
		t.Run(r.ID, func(t *testing.T) {
			p := parse(t, slices.Concat(r.Good, r.Plan))
			if alarms := errorsIn(slices.Concat(w.check(p), check.Check(p, nil))); len(alarms) > 0 {
				t.Errorf("false alarm: %v", alarms)
			}
		})
	}
}
