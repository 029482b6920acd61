package main

import (
	"strings"
	"testing"

	"drover/internal/plan/catalog"
	"drover/internal/plan/check"
)

func TestRulesListsEveryRuleUnderItsSubject(t *testing.T) {
	rest := shell{}.run(t, "rules", exitOK).stdout.String()
	expect := func(text string) {
		t.Helper()
		_, after, found := strings.Cut(rest, text)
		if !found {
			t.Fatalf("%q is missing or out of order", text)
		}
		rest = after
	}
	for _, subject := range check.Subjects() {
		expect(subject.Title + "\n")
		for _, rule := range subject.Rules {
			expect("  " + rule.ID + " (" + string(rule.Severity))
			expect(rule.Summary)
			expect(rule.Source)
		}
	}
	expect(catalog.Date)
}

func TestRulesPrintsOneRule(t *testing.T) {
	for id, want := range map[string]string{
		"syntax":      "The file\n\n  syntax (error, cannot be ignored)\n      The plan is a YAML or JSON mapping.\n",
		"not-checked": "  not-checked (warning, needs the cloud)\n",
		"local-ssd":   "  local-ssd (error)\n",
	} {
		got := shell{}.run(t, "rules "+id, exitOK).stdout.String()
		if !strings.Contains(got, want) || strings.Count(got, "\n\n") != 1 {
			t.Errorf("%s gave:\n%s", id, got)
		}
	}
}

func TestRulesRefusesAnUnknownRule(t *testing.T) {
	for id, want := range map[string]string{"local-sdd": `Did you mean "local-ssd"?`, "zzzzzzzzzzzz": `Run "drover rules"`} {
		got := shell{}.run(t, "rules "+id, exitFailed).stderr.String()
		if !strings.Contains(got, want) {
			t.Errorf("%s gave: %s", id, got)
		}
	}
}
