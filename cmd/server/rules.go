package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/check"
)

func rulesCommand(*flags) action {
	return func(_ context.Context, t *terminal, arguments []string) error {
		if len(arguments) > 0 {
			return printNamedRule(t.out, arguments[0])
		}
		for _, subject := range check.Subjects() {
			fmt.Fprintf(t.out, "%s\n\n", subject.Title)
			for _, rule := range subject.Rules {
				printRule(t.out, rule)
				fmt.Fprintln(t.out)
			}
		}
		fmt.Fprintf(t.out, "Each severity is the worst that its rule reports. What a machine series allows comes from a catalogue of %s.\n", catalog.Date)
		return nil
	}
}

func printNamedRule(w io.Writer, id string) error {
	var ids []string
	for _, subject := range check.Subjects() {
		for _, rule := range subject.Rules {
			if rule.ID == id {
				fmt.Fprintf(w, "%s\n\n", subject.Title)
				printRule(w, rule)
				return nil
			}
			ids = append(ids, rule.ID)
		}
	}
	if closest := plan.Closest(id, ids); closest != "" {
		return fmt.Errorf("there is no rule %q. Did you mean %q?", id, closest)
	}
	return fmt.Errorf("there is no rule %q. Run \"drover rules\" for the list", id)
}

func printRule(w io.Writer, rule check.Rule) {
	traits := []string{string(rule.Severity)}
	if rule.Firm {
		traits = append(traits, "cannot be ignored")
	}
	if rule.Cloud {
		traits = append(traits, "needs the cloud")
	}
	fmt.Fprintf(w, "  %s (%s)\n      %s\n", rule.ID, strings.Join(traits, ", "), rule.Summary)
	if rule.Source != "" {
		fmt.Fprintf(w, "      %s\n", rule.Source)
	}
}
