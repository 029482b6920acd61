package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/source"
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
	c, settings, report := newRoller(f), setFlag(f), reportFlags(f)
	return func(ctx context.Context, t *terminal, arguments []string) error {
		if err := report.check(c.dryRun); err != nil {
			return err
		}
		documents := t.loadPlans(arguments, *settings)
		if c.dryRun {
			return c.review(ctx, t, documents, *report)
		}
		if report.json {
			t.startStream()
		}
		return c.applyAll(ctx, t, documents)
	}
}

// applyAll applies documents in order, up to the first that fails.
func (c *changer) applyAll(ctx context.Context, t *terminal, documents []*source.Document) error {
	if err := refuseSlips(t, documents); err != nil {
		return err
	}
	for i, document := range documents {
		err := c.apply(ctx, t, document)
		t.streamResult(document, err)
		if err == nil {
			continue
		}
		var left []string
		for _, skipped := range documents[i+1:] {
			left = append(left, skipped.String())
			t.stream(streamed{Type: "result", File: skipped.String(), Result: notStarted})
		}
		if len(left) > 0 {
			fmt.Fprintf(t.err, "Not started: %s\n", strings.Join(left, ", "))
		}
		return err
	}
	return nil
}

// refuseSlips checks every document before the first is applied, so that a slip in the last does not leave the work half
// done. The cloud is not consulted, since a plan may name what an earlier one makes.
func refuseSlips(t *terminal, documents []*source.Document) error {
	var faulty []string
	results := make([]streamed, len(documents))
	for i, document := range documents {
		results[i] = streamed{Type: "result", File: document.String(), Result: notStarted}
		findings := faultsOf(document)
		if len(findings) == 0 && i > 0 { // the server refuses the first before anything has changed
			findings = locate(document, checkOffline(document.JSON()))
		}
		if countErrors(findings) > 0 {
			printFindings(t.err, "", findings)
			faulty = append(faulty, document.String())
			results[i].Result, results[i].Findings = failed, findings
		}
	}
	if len(faulty) == 0 {
		return nil
	}
	for _, result := range results {
		t.stream(result)
	}
	return fmt.Errorf("there are errors in %s, so nothing was applied", plan.Each(faulty))
}

// preview asks what applying a document would do.
func (c *changer) preview(ctx context.Context, document *source.Document) (api.Preview, error) {
	preview, err := post[api.Preview](ctx, c.client, "/preview"+c.consentQuery(), document.JSON())
	preview.Findings = locate(document, preview.Findings)
	if len(document.Variables()) > 0 {
		for i := range preview.Steps {
			preview.Steps[i].Request = nil // its body may hold a secret's earlier value
		}
	}
	return preview, blame(document, err)
}

func (c *changer) apply(ctx context.Context, t *terminal, document *source.Document) error {
	preview, err := c.preview(ctx, document)
	if err != nil {
		return err
	}
	t.stream(streamed{Type: "preview", File: document.String(), Preview: &preview})
	return c.carryOut(ctx, t, document.String(), []api.Preview{preview}, func() (api.Started, error) {
		started, err := post[api.Started](ctx, c.client, "/apply"+c.consentQuery(), document.JSON())
		return started, blame(document, err)
	})
}

// carryOut shows previews and, unless this is a dry run, starts their jobs and follows each to its end.
func (c *changer) carryOut(ctx context.Context, t *terminal, file string, previews []api.Preview, start func() (api.Started, error)) error {
	if c.dryRun {
		return printDryRun(t, file, previews)
	}
	started, err := start()
	if errors.Is(err, errNoServer) || errors.Is(err, errInterrupted) {
		return fmt.Errorf("%w\nThe change may have started all the same. To see, run: drover jobs", err)
	}
	refusal, refused := errors.AsType[*api.Error](err)
	awaitsApproval := refused && refusal.ApprovalID != ""
	if err != nil && !awaitsApproval {
		return err
	}
	for _, preview := range previews {
		if countErrors(preview.Findings) == 0 { // or else what stood in the way has gone since
			printFindings(t.err, file, preview.Findings)
			printPreview(t.out, preview, false)
		}
	}
	if awaitsApproval {
		if started, err = c.approved(ctx, t, refusal.ApprovalID); err != nil {
			return err
		}
	}
	for _, started := range started.Jobs {
		fmt.Fprintf(t.out, "\nFollowing %s\n", c.jobURL(started.ID))
		if err := c.follow(ctx, t, started.ID, 0, job.Succeeded); err != nil {
			return err
		}
	}
	for _, preview := range previews {
		if preview.Template != "" {
			fmt.Fprintf(t.out, "Template: %s\n", preview.Template)
		}
	}
	return nil
}

func printDryRun(t *terminal, file string, previews []api.Preview) (err error) {
	for _, preview := range previews {
		printFindings(t.err, file, preview.Findings)
		if countErrors(preview.Findings) > 0 {
			err = errReported
		} else {
			printPreview(t.out, preview, true)
		}
	}
	return err
}
