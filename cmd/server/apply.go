package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
)

// changer holds what the commands that start jobs have in common.
type changer struct {
	*client
	dryRun  bool
	consent api.Consent
	bypass  string
}

func newChanger(f *flags) *changer {
	c := &changer{client: newPatientClient(f)}
	f.BoolVar(&c.dryRun, "dry-run", false, "Show what would be done, and do nothing")
	f.BoolVar(&c.consent.AllowDataLoss, "allow-data-loss", false, "Accept that data disks or stateful addresses are deleted or left unprotected")
	f.StringVar(&c.bypass, "bypass-approval", "", "As an admin, go ahead without a second person, for this audited `reason`")
	return c
}

// newRoller is newChanger for a command that may start a rollout.
func newRoller(f *flags) *changer {
	c := newChanger(f)
	f.BoolVar(&c.consent.AllowUnproven, "allow-unproven", false, "Go past the first VM although nothing reports the group's health")
	f.BoolVar(&c.consent.AllowStop, "allow-stop", false, "Accept that a single VM is stopped, or replaced, for a change")
	f.BoolVar(&c.consent.AllowReplace, "allow-replace", false, "Accept that a second group or pool, of another name, takes the place of the first")
	return c
}

func (c *changer) consentQuery() string {
	return "?" + url.Values{
		"allowDataLoss": {strconv.FormatBool(c.consent.AllowDataLoss)},
		"allowReplace":  {strconv.FormatBool(c.consent.AllowReplace)},
		"allowStop":     {strconv.FormatBool(c.consent.AllowStop)},
		"allowUnproven": {strconv.FormatBool(c.consent.AllowUnproven)},
	}.Encode()
}

func applyCommand(f *flags) action {
	c := newRoller(f)
	return func(ctx context.Context, t *terminal, files []string) error {
		documents, err := readPlans(t, files)
		if err != nil {
			return err
		}
		for i, file := range files {
			if err := c.apply(ctx, t, file, documents[i]); err != nil {
				if left := files[i+1:]; len(left) > 0 {
					fmt.Fprintf(t.err, "Not started: %s\n", strings.Join(left, ", "))
				}
				return err
			}
		}
		return nil
	}
}

// readPlans reads every file before the first is applied, so that a slip in the last does not leave the work half
// done. The cloud is not consulted, since a plan may name what an earlier one makes.
func readPlans(t *terminal, files []string) (documents [][]byte, err error) {
	for i, file := range files {
		document, readErr := t.readPlan(file)
		if readErr != nil {
			return nil, readErr
		}
		documents = append(documents, document)
		if i == 0 {
			continue // the server refuses this one before anything has changed
		}
		if findings := checkOffline(document); countErrors(findings) > 0 {
			printFindings(t.err, file, findings)
			err = fmt.Errorf("%s has errors, so nothing was applied", file)
		}
	}
	return documents, err
}

func (c *changer) apply(ctx context.Context, t *terminal, file string, document []byte) error {
	preview, err := post[api.Preview](ctx, c.client, "/preview"+c.consentQuery(), document)
	if err != nil {
		return fileError{file, err}
	}
	return c.carryOut(ctx, t, file, []api.Preview{preview}, func() (api.Started, error) {
		started, err := post[api.Started](ctx, c.client, "/apply"+c.consentQuery(), document)
		if err != nil {
			return started, fileError{file, err}
		}
		return started, nil
	})
}

// carryOut shows previews and, unless this is a dry run, starts their jobs and follows each to its end.
func (c *changer) carryOut(ctx context.Context, t *terminal, file string, previews []api.Preview, start func() (api.Started, error)) error {
	var started api.Started
	if !c.dryRun {
		var err error
		if started, err = start(); err != nil {
			started, err = c.approved(ctx, t, err)
		}
		if err != nil {
			return err
		}
	}
	var refused error
	for _, preview := range previews {
		switch {
		case countErrors(preview.Findings) == 0:
			printFindings(t.err, file, preview.Findings)
			printPreview(t.out, preview, c.dryRun)
		case c.dryRun:
			printFindings(t.err, file, preview.Findings)
			refused = errReported
		}
	}
	for _, started := range started.Jobs {
		fmt.Fprintf(t.out, "\nFollowing %s\n", c.jobURL(started.ID))
		if err := c.follow(ctx, t, started.ID, 0, job.Succeeded); err != nil {
			return err
		}
	}
	for _, preview := range previews {
		if preview.Template != "" && refused == nil && !c.dryRun {
			fmt.Fprintf(t.out, "Template: %s\n", preview.Template)
		}
	}
	return refused
}

func printChanges(w io.Writer, changes []api.Change) {
	for _, change := range changes {
		fmt.Fprintf(w, "  %s: %s -> %s\n", change.Field, shortened(change.Old), shortened(change.New))
	}
}

// printPreview says what a job would do. A job that runs tells of its own steps, so only a dry run lists them.
func printPreview(w io.Writer, p api.Preview, withSteps bool) {
	defer printRemainingDrift(w, p)
	if len(p.Steps) == 0 && len(p.Drift) == 0 && p.Behind == "" {
		fmt.Fprintf(w, "%s: nothing to do.\n", p.Name)
		return
	}
	if len(p.Steps) == 0 {
		fmt.Fprintf(w, "%s: nothing to apply, but the cloud differs from the plan.\n", p.Name)
		return
	}
	fmt.Fprintf(w, "%s (%s, %s)\n", p.Title, p.Project, p.Location)
	printChanges(w, p.Changes)
	if r := p.Replacement; r != nil {
		fmt.Fprintf(w, "  %s\n  %s takes the place of %s. For a time they have %d VMs together.\n", r.Why, plan.ShortName(r.New), plan.ShortName(r.Old), r.PeakVMs)
		printList(w, "Carried over", r.Carried)
		printList(w, "Still names the old one", r.Referrers)
	}
	if impact := p.Impact; impact != nil {
		fewest := fmt.Sprintf("%d of %d", impact.FewestServingIfWell, impact.Size)
		if len(impact.Stages) > 0 {
			fewest += fmt.Sprintf(" if all is well, %d if a step fails", impact.FewestServing)
		}
		fmt.Fprintf(w, "  %s\n  Fewest VMs serving: %s.\n", impact.Summary, fewest)
		printList(w, "Until it is over", impact.Overrides)
		printList(w, "Note", impact.Notes)
	}
	if p.Effect != nil {
		fmt.Fprintf(w, "  %s\n", p.Effect.Summary)
	}
	printList(w, "Data lost", p.Loses)
	printList(w, "Kept", p.Keeps)
	if withSteps {
		for _, step := range p.Steps {
			fmt.Fprintf(w, "  %d. %s. %s\n", step.Number, step.Title, step.Reason)
		}
	}
}

func printRemainingDrift(w io.Writer, p api.Preview) {
	for _, change := range p.Drift {
		fmt.Fprintf(w, "  Drift: %s is %s in the plan and %s in the cloud.\n", change.Field, shortened(change.Old), shortened(change.New))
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
	const longest = 120
	switch {
	case value == "":
		return "(not set)"
	case len(value) > longest || strings.Contains(value, "\n"):
		return fmt.Sprintf("(%d bytes)", len(value))
	default:
		return value
	}
}
