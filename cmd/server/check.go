package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/check"
)

func leftOut() string { return "Left out: " + strings.Join(check.NeedCloud(), ", ") + "." }

// checkedFile is an entry of "drover check --json".
type checkedFile struct {
	File     string        `json:"file"`
	Findings []api.Finding `json:"findings"`
	// Offline is set when the rules that need the cloud were left out.
	Offline bool `json:"offline,omitempty"`
}

type checker struct {
	*client
	offline bool
}

func checkCommand(f *flags) action {
	c := &checker{client: newClient(f)}
	f.Lookup("url").Usage = "The server's `URL`. Without one, the rules that need the cloud are left out"
	asJSON := f.Bool("json", false, "Print a JSON array with one entry a file")
	return func(ctx context.Context, t *terminal, files []string) error {
		c.offline = c.url.URL == nil
		if c.offline {
			fmt.Fprintln(t.err, "DROVER_URL is not set, so only the rules that need no cloud apply.", leftOut())
		}
		var results []checkedFile
		var failed error
		for _, file := range files {
			findings, err := c.check(ctx, t, file)
			if err != nil {
				return fileError{file, err}
			}
			if countErrors(findings) > 0 {
				failed = errReported
			}
			results = append(results, checkedFile{File: file, Findings: findings, Offline: c.offline})
		}
		if *asJSON {
			return errors.Join(t.printJSON(results), failed)
		}
		for _, result := range results {
			printFindings(t.out, result.File, result.Findings)
			errs := countErrors(result.Findings)
			fmt.Fprintf(t.out, "%s: %s, %s\n", result.File, plan.Count(errs, "error"), plan.Count(len(result.Findings)-errs, "warning"))
		}
		return failed
	}
}

// check returns a file's findings. A file that cannot be read has one, so that the other files are still checked.
func (c *checker) check(ctx context.Context, t *terminal, file string) ([]api.Finding, error) {
	document, err := t.readPlan(file)
	if err != nil {
		return api.FindingsOf(plan.Findings{{Rule: "unreadable", Severity: plan.Error, Message: "The file cannot be read: " + err.Error() + "."}}), nil //nolint:nilerr // the error is the finding
	}
	if !c.offline {
		checked, err := post[api.Checked](ctx, c.client, "/check", document)
		if !errors.Is(err, errNoServer) || ctx.Err() != nil {
			return checked.Findings, err
		}
		c.offline = true
		fmt.Fprintf(t.err, "No server answers at %s, so only the rules that need no cloud apply. %s\n", c.origin(), leftOut())
	}
	return checkOffline(document), nil
}

func checkOffline(document []byte) []api.Finding {
	p, findings := plan.Parse(document)
	if !findings.HasErrors() {
		findings = append(findings, check.Check(p, nil)...)
	}
	return api.FindingsOf(findings)
}
