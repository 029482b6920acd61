package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/source"
	"drover/internal/plan/terraform"
)

func exportCommand(f *flags) action {
	c, settings := newClient(f), setFlag(f)
	revision := f.Int("revision", 0, "Export this `revision` of a saved plan, and not the newest")
	asYAML := f.Bool("yaml", false, "Print the plan's own file, to keep in Git")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		argument := arguments[0]
		switch {
		case *revision < 0:
			return usageError("--revision cannot be negative")
		case isFile(argument) && *revision != 0:
			return usageError("--revision needs the NAME of a saved plan, not a file")
		case isFile(argument):
			return c.exportFile(ctx, t, argument, *settings, *asYAML)
		case len(*settings) > 0:
			return errSetNeedsFile
		default:
			return c.exportSaved(ctx, t, argument, *revision, *asYAML)
		}
	}
}

// printExport prints a document as YAML, or else what asTerraform makes of it.
func printExport(t *terminal, document *plan.Document, asYAML bool, asTerraform func() (api.Export, error)) error {
	if asYAML {
		_, err := t.raw.Write(document.YAML())
		return err
	}
	if variables := document.Variables(); len(variables) > 0 {
		return fmt.Errorf("the Terraform would show %s, from !env. Download it from the plan's page, or use --yaml",
			plan.Each(slices.Sorted(maps.Keys(variables))))
	}
	export, err := asTerraform()
	if err != nil {
		return err
	}
	printNotes(t.err, "Drift:", export.Drift)
	printNotes(t.err, "Not carried over:", export.Notes)
	_, err = io.WriteString(t.raw, export.Terraform)
	return err
}

func (c *client) exportSaved(ctx context.Context, t *terminal, name string, number int, asYAML bool) error {
	saved, err := c.plan(ctx, name)
	if err != nil {
		return err
	}
	revision, err := get[api.Revision](ctx, c, fmt.Sprintf("/plans/%s/revisions/%d", saved.ID, cmp.Or(number, saved.Revision)))
	if err != nil {
		return err
	}
	var stated plan.Plan
	if err := stated.UnmarshalJSON(revision.Stated); err != nil {
		return fmt.Errorf("%w. Is this drover older than the server?", err)
	}
	return printExport(t, stated.Document(), asYAML, func() (api.Export, error) {
		return get[api.Export](ctx, c, fmt.Sprintf("/plans/%s/terraform?revision=%d", saved.ID, number))
	})
}

func (c *client) exportFile(ctx context.Context, t *terminal, file string, settings []source.Setting, asYAML bool) error {
	document, err := t.loadPlan(file, settings)
	if err != nil {
		return err
	}
	return printExport(t, document.Document, asYAML, func() (api.Export, error) {
		export, err := c.terraformOf(ctx, t, document)
		return export, blame(document, err)
	})
}

func (c *client) terraformOf(ctx context.Context, t *terminal, document *source.Document) (api.Export, error) {
	if c.url.URL != nil {
		return post[api.Export](ctx, c, "/export", document.JSON())
	}
	stated, findings := plan.Parse(document.JSON())
	if !findings.HasErrors() {
		findings = check.Check(stated, nil)
	}
	if findings.HasErrors() {
		printFindings(t.err, "", locate(document, api.FindingsOf(findings)))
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
