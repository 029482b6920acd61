package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/source"
)

// report is how apply tells what it does, or would do.
type report struct {
	json, markdown, exitCode bool
}

func reportFlags(f *flags) *report {
	r := &report{}
	f.BoolVar(&r.json, "json", false, "Print a line of JSON for each event. With --dry-run, print an array with one entry a plan")
	f.BoolVar(&r.markdown, "markdown", false, "With --dry-run, print Markdown for a pull request")
	f.BoolVar(&r.exitCode, "exit-code", false, "With --dry-run, exit with 3 if anything would change")
	return r
}

// check refuses a dry run's flags without --dry-run: whoever gives them does not mean to apply.
func (r report) check(dryRun bool) error {
	switch {
	case r.json && r.markdown:
		return usageError("give --json or --markdown, not both")
	case !dryRun && (r.markdown || r.exitCode):
		return usageError("--markdown and --exit-code need --dry-run")
	default:
		return nil
	}
}

// reviewed is one plan's entry in a dry run.
type reviewed struct {
	File   string `json:"file"`
	Result result `json:"result"`
	// Error is why the server gave no preview.
	Error    string        `json:"error,omitempty"`
	Findings []api.Finding `json:"findings"`
	// Needs lists the flags that applying it takes, beyond those given.
	Needs []string `json:"needs"`
	*api.Preview
}

// review is a dry run. It goes on past a plan that is refused, so that a reviewer sees all of them.
func (c *changer) review(ctx context.Context, t *terminal, documents []*source.Document, r report) error {
	var entries []reviewed
	counts := map[result]int{}
	for _, document := range documents {
		entry, err := c.reviewOne(ctx, document)
		if err != nil {
			return err
		}
		if !r.json && !r.markdown {
			printReviewed(t, entry, len(entries) > 0)
		}
		entries = append(entries, entry)
		counts[entry.Result]++
	}
	switch {
	case r.json:
		if err := t.printJSON(entries); err != nil {
			return err
		}
	case r.markdown:
		fmt.Fprint(t.out, markdownOf(entries, tally(counts)))
	case len(entries) > 1:
		fmt.Fprintf(t.out, "\n%s.\n", tally(counts))
	}
	switch {
	case counts[refused] > 0:
		return errReported
	case counts[wouldChange] > 0 && r.exitCode:
		return errWouldChange
	default:
		return nil
	}
}

// reviewOne fails only where every other plan would too.
func (c *changer) reviewOne(ctx context.Context, document *source.Document) (reviewed, error) {
	entry := reviewed{File: document.String(), Result: refused, Findings: faultsOf(document), Needs: []string{}}
	if len(document.Faults) > 0 {
		return entry, nil
	}
	preview, err := c.preview(ctx, document)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code != "unauthenticated" {
		entry.Error, entry.Findings = refusal.Message, refusal.Findings
		if refusal.Command != "" {
			entry.Error += "\nTo mend it, run:\n  " + refusal.Command
		}
		return entry, nil
	}
	if err != nil {
		return entry, err
	}
	entry.Preview, entry.Findings, entry.Needs = &preview, preview.Findings, c.needs(preview)
	switch {
	case countErrors(preview.Findings) > 0:
	case len(preview.Steps)+len(preview.Changes) > 0, preview.Campaign != nil && preview.Campaign.Edited:
		entry.Result = wouldChange
	default:
		entry.Result = inPlace
	}
	return entry, nil
}

// needs lists the consents that a preview asks for, and that have not been given.
func (c *changer) needs(p api.Preview) []string {
	needs := []string{}
	if len(p.Loses) > 0 && !c.consent.AllowDataLoss {
		needs = append(needs, "--allow-data-loss")
	}
	if p.Stops && !c.consent.AllowStop {
		needs = append(needs, "--allow-stop")
	}
	if p.Replacement != nil && !p.Replacement.Consented && !c.consent.AllowReplace {
		needs = append(needs, "--allow-replace")
	}
	return needs
}

func printReviewed(t *terminal, entry reviewed, apart bool) {
	if apart {
		fmt.Fprintln(t.out)
	}
	printFindings(t.err, entry.File, entry.Findings)
	if entry.Error != "" {
		fmt.Fprintf(t.err, "%s: %s\n", entry.File, entry.Error)
	}
	if entry.Result == refused {
		fmt.Fprintf(t.out, "%s: refused.\n", entry.File)
		return
	}
	printPreview(t.out, *entry.Preview, true)
	printList(t.out, "Applying it needs", entry.Needs)
}

func tally(counts map[result]int) string {
	var parts []string
	for _, r := range []result{wouldChange, inPlace, refused} {
		if counts[r] > 0 {
			parts = append(parts, plan.Count(counts[r], "plan")+" "+r.words())
		}
	}
	return strings.Join(parts, ", ")
}

func (r result) words() string { return strings.ReplaceAll(string(r), "-", " ") }
