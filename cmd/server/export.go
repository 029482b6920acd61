package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/terraform"
)

func exportCommand(f *flags) action {
	c := newClient(f)
	revision := f.Uint("revision", 0, "Export this `revision` of a saved plan, and not the newest")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		var export api.Export
		var err error
		argument := arguments[0]
		switch {
		case !isFile(argument):
			export, err = c.exportSaved(ctx, argument, *revision)
		case *revision != 0:
			return usageError("--revision needs the NAME of a saved plan, not a file")
		default:
			if export, err = c.exportFile(ctx, t, argument); err != nil {
				err = fileError{argument, err}
			}
		}
		if err != nil {
			return err
		}
		printNotes(t.err, "Drift:", export.Drift)
		printNotes(t.err, "Not carried over:", export.Notes)
		_, err = io.WriteString(t.raw, export.Terraform)
		return err
	}
}

func (c *client) exportSaved(ctx context.Context, name string, revision uint) (api.Export, error) {
	saved, err := c.plan(ctx, name)
	if err != nil {
		return api.Export{}, err
	}
	return get[api.Export](ctx, c, fmt.Sprintf("/plans/%s/terraform?revision=%d", saved.ID, revision))
}

func (c *client) exportFile(ctx context.Context, t *terminal, file string) (api.Export, error) {
	document, err := t.readPlan(file)
	if err != nil {
		return api.Export{}, err
	}
	if c.url.URL != nil {
		return post[api.Export](ctx, c, "/export", document)
	}
	stated, findings := plan.Parse(document)
	if !findings.HasErrors() {
		findings = check.Check(stated, nil)
	}
	if findings.HasErrors() {
		printFindings(t.err, file, api.FindingsOf(findings))
		return api.Export{}, errors.New("the plan has errors")
	}
	fmt.Fprintln(t.err, "DROVER_URL is not set, so the export has no import blocks, and image families are not pinned.")
	resolved, _ := plan.Resolve(stated, nil)
	return api.ExportOf(terraform.Export(resolved, terraform.Standing{})), nil
}

func printNotes(w io.Writer, title string, notes []api.Note) {
	if len(notes) > 0 {
		fmt.Fprintln(w, title)
	}
	for _, note := range notes {
		fmt.Fprintf(w, "  %s: %s\n", note.Where, note.Message)
	}
}
