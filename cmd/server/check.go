package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/source"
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
	asJSON, settings := f.Bool("json", false, "Print a JSON array with one entry a plan"), setFlag(f)
	return func(ctx context.Context, t *terminal, arguments []string) error {
		c.offline = c.url.URL == nil
		if c.offline {
			fmt.Fprintln(t.err, "DROVER_URL is not set, so only the rules that need no cloud apply.", leftOut())
		}
		var results []checkedFile
		var refused error
		for _, document := range t.loadPlans(arguments, *settings) {
			findings, err := c.check(ctx, t, document)
			if err != nil {
				return blame(document, err)
			}
			if countErrors(findings) > 0 {
				refused = errReported
			}
			results = append(results, checkedFile{File: document.String(), Findings: findings, Offline: c.offline})
		}
		if *asJSON {
			return errors.Join(t.printJSON(results), refused)
		}
		for _, result := range results {
			printFindings(t.out, result.File, result.Findings)
			errs := countErrors(result.Findings)
			fmt.Fprintf(t.out, "%s: %s, %s\n", result.File, plan.Count(errs, "error"), plan.Count(len(result.Findings)-errs, "warning"))
		}
		return refused
	}
}

// check returns a document's findings. One that cannot be read has some too, so that the others are still checked.
func (c *checker) check(ctx context.Context, t *terminal, document *source.Document) ([]api.Finding, error) {
	if len(document.Faults) > 0 {
		return faultsOf(document), nil
	}
	if !c.offline {
		checked, err := post[api.Checked](ctx, c.client, "/check", document.JSON())
		if !errors.Is(err, errNoServer) {
			return locate(document, checked.Findings), err
		}
		c.offline = true
		fmt.Fprintf(t.err, "No server answers at %s, so only the rules that need no cloud apply. %s\n", c.origin(), leftOut())
	}
	return locate(document, checkOffline(document.JSON())), nil
}

func checkOffline(document []byte) []api.Finding {
	if plan.IsCampaign(document) {
		_, findings := plan.ParseCampaign(document)
		return api.FindingsOf(findings)
	}
	p, findings := plan.Parse(document)
	if !findings.HasErrors() {
		findings = append(findings, check.Check(p, nil)...)
	}
	return api.FindingsOf(findings)
}
