package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/terraform"
)

// importer converts on this machine, so a state and the secrets in it go nowhere. A server is sent only the plans.
type importer struct {
	*client
	folder           *string
	overwrite, adopt *bool
}

func importCommand(f *flags) action {
	c := importer{
		client:    newClient(f),
		folder:    f.String("out", "", "The `folder` to write one NAME.yaml a plan into"),
		overwrite: f.Bool("overwrite", false, "Replace files of those names that hold something else"),
		adopt:     f.Bool("adopt", false, "Adopt what exists, and save what the file says differently as an edit. Nothing changes in the cloud"),
	}
	f.Lookup("url").Usage = "The server's `URL`. With one, each plan is compared with what exists"
	f.require("out", "it needs --out, the folder for the plans")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		result, err := readImport(t, arguments[0])
		if err != nil {
			return fileError{arguments[0], err}
		}
		printNotes(t.out, "In no plan:", api.NotesOf(result.Notes))
		if len(result.Plans) == 0 {
			return fileError{arguments[0], errors.New("it holds no managed instance group, instance template, VM or node pool")}
		}
		files, err := c.write(result.Plans)
		if err != nil {
			return err
		}
		for i, imported := range result.Plans {
			fmt.Fprintf(t.out, "Wrote %s, from %s\n", files[i], strings.Join(imported.From, ", "))
			printNotes(t.out, "Not carried over as it stood:", api.NotesOf(imported.Notes))
			written, _ := plan.Parse(imported.Plan.YAML()) // for the lines of the file
			printFindings(t.out, files[i], api.FindingsOf(check.Check(cmp.Or(written, imported.Plan), nil)))
			if fault := c.compare(ctx, t, imported); fault != nil {
				printError(t, "import", fileError{files[i], fault})
				err = errReported
			}
		}
		return err
	}
}

func readImport(t *terminal, file string) (*terraform.Result, error) {
	document, err := t.readFile(file, terraform.MaxSize)
	if err != nil {
		return nil, err
	}
	result, err := terraform.Import(document)
	if refusal, ok := errors.AsType[*terraform.Refusal](err); ok {
		return nil, errors.New(strings.Join(append([]string{refusal.Message}, refusal.Commands...), "\n  "))
	}
	return result, err
}

var notInFileName = regexp.MustCompile(`[^a-z0-9-]+`)

// write writes every plan, or none if one would replace a file.
func (c importer) write(plans []terraform.Imported) (files []string, _ error) {
	seen := map[string]int{}
	for _, imported := range plans {
		name := cmp.Or(notInFileName.ReplaceAllString(strings.ToLower(imported.Plan.Name), "_"), "_")
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprint(name, ".", seen[name])
		}
		file := filepath.Join(*c.folder, name+".yaml")
		switch held, err := os.ReadFile(file); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case err == nil && !*c.overwrite && !bytes.Equal(held, imported.Plan.YAML()):
			return nil, fmt.Errorf("%s exists and holds something else, so nothing was written. Choose another folder, or add --overwrite", file)
		}
		files = append(files, file)
	}
	if err := os.MkdirAll(*c.folder, 0o777); err != nil {
		return nil, err
	}
	for i, file := range files {
		// Metadata may hold secrets.
		if err := os.WriteFile(file, plans[i].Plan.YAML(), 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// compare says how the resource that a plan describes differs from it, and adopts it if asked to.
func (c importer) compare(ctx context.Context, t *terminal, imported terraform.Imported) error {
	if c.url.URL == nil && !*c.adopt || imported.Link.IsZero() || plan.LinkOf(imported.Link.String()).IsZero() {
		return nil
	}
	query, name := "?resource="+url.QueryEscape(imported.Link.String()), imported.Link.Name
	found, err := post[api.Comparison](ctx, c.client, "/import/compare"+query, imported.Plan.JSON())
	switch {
	case err != nil:
		return err
	case !found.Exists:
		if *c.adopt {
			fmt.Fprintf(t.out, "%s does not exist, so there is nothing to adopt.\n", name)
		}
		return nil
	case !found.Adoptable:
		fmt.Fprintf(t.out, "%s exists, and cannot be adopted. %s\n", name, found.Obstacle)
		return nil
	case len(found.Changes) == 0:
		fmt.Fprintf(t.out, "%s exists, and matches the file.\n", name)
	default:
		fmt.Fprintf(t.out, "%s exists, and the file would change it:\n", name)
		printChanges(t.out, found.Changes, false)
	}
	printFindings(t.out, "", found.Warnings)
	if !*c.adopt {
		fmt.Fprintln(t.out, "To manage it with Drover, add --adopt.")
		return nil
	}
	adopted, err := post[api.Plan](ctx, c.client, "/import/adopt"+query+"&amend=true", imported.Plan.JSON())
	if err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Adopted %s.\n", name)
	if adopted.Revision != adopted.AppliedRevision {
		fmt.Fprintf(t.out, "The differences wait as revision %d.\n", adopted.Revision)
	}
	if found.Terraform != "" {
		fmt.Fprintf(t.out, "To keep Terraform from undoing Drover's changes, add this to it:\n%s\n", found.Terraform)
	}
	return nil
}
