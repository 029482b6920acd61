// Package stepstest helps to test a kind's decisions with no database and no cloud.
package stepstest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// Resolved returns a plan with edits, which are pairs of a path and its value.
func Resolved(t *testing.T, document string, edits ...string) *plan.Plan {
	t.Helper()
	p, findings := plan.Parse([]byte(document))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	for pair := range slices.Chunk(edits, 2) {
		if err := p.Set(pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	resolved, _ := plan.Resolve(p, nil)
	return resolved
}

// After returns the input for a plan once a preview's inserts have been made, in a cloud that fills in nothing.
func After(created *job.Preview, next *plan.Plan) steps.Input {
	in := steps.Input{Plan: next, Found: map[plan.Link]job.Identity{}, Live: map[plan.Link]proto.Message{}}
	own := func(link plan.Link, body json.RawMessage) {
		in.Ledger = append(in.Ledger, job.Resource{Link: link, GoogleID: 1, Origin: job.Made, Applied: body})
		in.Found[link], in.Live[link] = job.Identity{ID: 1}, steps.Decode(body, steps.BlankOf(link.Collection))
	}
	for _, step := range created.Steps {
		if call := step.Call; call != nil && call.Verb == job.Insert {
			body := call.Body
			if call.Records != nil {
				body = call.Records
			}
			own(call.Target, body)
			for _, made := range call.Makes {
				own(made.Link, made.Body)
			}
		}
	}
	return in
}

// Outline sums a preview up: the rules of its errors, or else a few words for each step.
func Outline(preview *job.Preview) string {
	var words []string
	for _, finding := range preview.Findings {
		if finding.Severity == plan.Error {
			words = append(words, finding.Rule)
		}
	}
	for _, step := range preview.Steps {
		word := "wait"
		switch {
		case step.Call != nil:
			word = string(step.Call.Verb) + " " + step.Call.Target.Collection.Noun()
		case step.Rollout != nil:
			word = "roll"
		case step.Removal != nil:
			word = "remove VMs"
		}
		if len(step.Loses) > 0 {
			word += " (loses data)"
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}
