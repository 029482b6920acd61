package main

import (
	"fmt"
	"io"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
)

// printChanges gives each change a line. A long value may be a key, so its diff is only for those who ask for a dry run.
func printChanges(w io.Writer, changes []api.Change, withDiffs bool) {
	for _, change := range changes {
		if withDiffs && change.Diff != "" {
			fmt.Fprintf(w, "  %s:\n%s\n", change.Field, indent(hunks(change)))
		} else {
			fmt.Fprintf(w, "  %s: %s -> %s\n", change.Field, shortened(change.Old), shortened(change.New))
		}
	}
}

// hunks returns a change's diff, less the two lines that would name files.
func hunks(change api.Change) string {
	_, rest, _ := strings.Cut(change.Diff, "\n@@")
	return "@@" + rest
}

// printPreview says what a job would do. A job that runs tells of its own steps, so only a dry run lists them.
func printPreview(w io.Writer, p api.Preview, dryRun bool) {
	fmt.Fprintln(w, headline(p))
	printChanges(w, p.Changes, dryRun)
	printConsequences(w, p)
	if dryRun && p.Campaign == nil {
		printSteps(w, p)
	}
	printRemainingDrift(w, p, dryRun)
}

func headline(p api.Preview) string {
	switch {
	case p.Campaign != nil:
		return p.Title
	case len(p.Steps) > 0:
		return fmt.Sprintf("%s (%s, %s)", p.Title, p.Project, p.Location)
	case len(p.Drift) > 0 || p.Behind != "":
		return p.Name + ": nothing to apply, but the cloud differs from the plan."
	case len(p.Changes) > 0:
		return p.Name + ": nothing to do in the cloud. Only the saved plan changes."
	default:
		return p.Name + ": nothing to do."
	}
}

func printConsequences(w io.Writer, p api.Preview) {
	if p.Campaign != nil {
		printCampaign(w, p)
	}
	if len(p.Steps) == 0 {
		return
	}
	if r := p.Replacement; r != nil {
		fmt.Fprintf(w, "  %s\n  %s takes the place of %s. For a time they have %d VMs together.\n", r.Why, plan.ShortName(r.New), plan.ShortName(r.Old), r.PeakVMs)
		printList(w, "Carried over", r.Carried)
		printList(w, "Still names the old one", r.Referrers)
	}
	if impact := p.Impact; impact != nil {
		fmt.Fprintf(w, "  %s\n  Fewest VMs serving: %s.\n", impact.Summary, fewestServing(impact))
		printList(w, "Until it is over", impact.Overrides)
		printList(w, "Note", impact.Notes)
	}
	if p.Effect != nil {
		fmt.Fprintf(w, "  %s\n", p.Effect.Summary)
	}
	if p.Cost != nil {
		fmt.Fprintf(w, "  Cost: %s.\n", costSummary(p.Cost))
	}
	printList(w, "Data lost", p.Loses)
	printList(w, "Kept", p.Keeps)
}

func fewestServing(impact *api.Impact) string {
	fewest := fmt.Sprintf("%d of %d", impact.FewestServingIfWell, impact.Size)
	if len(impact.Stages) > 0 {
		fewest += fmt.Sprintf(" if all is well, %d if a step fails", impact.FewestServing)
	}
	return fewest
}

func costSummary(cost *api.CostChange) string {
	switch {
	case cost.Before == nil:
		return cost.After.Summary
	case cost.Before.Summary == cost.After.Summary:
		return fmt.Sprintf("%s (%s)", cost.After.Summary, cost.Difference)
	default:
		return fmt.Sprintf("%s -> %s (%s)", cost.Before.Summary, cost.After.Summary, cost.Difference)
	}
}

func printSteps(w io.Writer, p api.Preview) {
	for _, step := range p.Steps {
		fmt.Fprintf(w, "  %d. %s. %s\n", step.Number, step.Title, step.Reason)
	}
}

func printRemainingDrift(w io.Writer, p api.Preview, withDiffs bool) {
	for _, change := range p.Drift {
		fmt.Fprintf(w, "  Drift: %s is %s in the plan and %s in the cloud.\n", change.Field, shortened(change.Old), shortened(change.New))
		if withDiffs && change.Diff != "" {
			fmt.Fprintln(w, indent(hunks(change)))
		}
	}
	if len(p.Drift) > 0 {
		fmt.Fprintf(w, "  Applying leaves drift as it is. To settle it: drover drift %s --keep all, or --restore all\n", p.Name)
	}
	if p.Behind != "" {
		fmt.Fprintf(w, "  %s To move them: drover update-vms %s\n", p.Behind, p.Name)
	}
}

func printList(w io.Writer, label string, items []string) {
	for _, item := range items {
		fmt.Fprintf(w, "  %s: %s\n", label, item)
	}
}

// shortened keeps a changed value to one line. A long one is a script or a key, which does not belong in a log.
func shortened(value string) string {
	switch {
	case value == "":
		return "(not set)"
	case api.IsLong(value):
		return fmt.Sprintf("(%d bytes)", len(value))
	default:
		return value
	}
}
