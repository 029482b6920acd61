package main

import (
	"bytes"
	"context"

	"drover/internal/plan"
)

// renderCommand prints nothing unless it can print all, so that a part never passes down a pipe for the whole.
func renderCommand(f *flags) action {
	settings := setFlag(f)
	return func(_ context.Context, t *terminal, arguments []string) (err error) {
		var texts [][]byte
		for _, document := range t.loadPlans(arguments, *settings) {
			if len(document.Faults) > 0 {
				printFindings(t.err, "", faultsOf(document))
				err = errReported
				continue
			}
			texts = append(texts, document.YAML())
		}
		if err == nil {
			_, err = t.raw.Write(bytes.Join(texts, []byte("---\n")))
		}
		return err
	}
}

func schemaCommand(*flags) action {
	return func(_ context.Context, t *terminal, _ []string) error { return t.printJSON(plan.Schema()) }
}
