package main

import (
	"errors"
	"io"

	"drover/handlers/api"
	"drover/internal/plan/source"
)

// result is what becomes of a plan, or would.
type result string

const (
	// A dry run ends in one of these.
	inPlace     result = "in-place"
	wouldChange result = "would-change"
	refused     result = "refused"

	applied    result = "applied"
	failed     result = "failed"
	notStarted result = "not-started"
)

// streamed is a line of "drover apply --json". Its type is preview, approval, log, job or result.
type streamed struct {
	Type    string       `json:"type"`
	File    string       `json:"file,omitempty"`
	Preview *api.Preview `json:"preview,omitempty"`
	// URL is where an approval is given.
	URL   string `json:"url,omitempty"`
	JobID string `json:"jobId,omitempty"`
	*api.Event
	// Job has ended or paused.
	Job      *api.Job      `json:"job,omitempty"`
	Result   result        `json:"result,omitempty"`
	Error    string        `json:"error,omitempty"`
	Findings []api.Finding `json:"findings,omitempty"`
}

// startStream gives standard output to lines of JSON alone.
func (t *terminal) startStream() { t.streaming, t.out = true, io.Discard }

func (t *terminal) stream(line streamed) {
	if t.streaming {
		_ = t.writeJSON(line, "") // a reader that has gone is no reason to stop following a job
	}
}

func (t *terminal) streamResult(document *source.Document, err error) {
	line := streamed{Type: "result", File: document.String(), Result: applied}
	if err != nil {
		line.Result, line.Error = failed, err.Error()
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		line.Findings = refusal.Findings
	}
	t.stream(line)
}
