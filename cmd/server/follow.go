package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"drover/handlers"
	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
)

const maxEventSize = 1 << 20

// follow prints a job's events after the given one until the job ends or pauses, and fails unless it is then in the
// wanted state.
func (c *client) follow(ctx context.Context, t *terminal, id string, after int, want job.State) error {
	f := &follower{client: c, t: t, id: id, last: after}
	for {
		final, err := f.attempt(ctx)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted; the job goes on at %s", c.jobURL(id))
		case err == nil:
			return f.conclude(final, want)
		case !f.outage.wait(ctx, t.err, err):
			return fmt.Errorf("%w\nThe job is at %s", err, c.jobURL(id))
		}
	}
}

func (c *client) jobURL(id string) string { return c.origin() + "/jobs/" + id }

type follower struct {
	*client
	t  *terminal
	id string
	// last is the newest event printed.
	last        int
	lastMessage string
	outage      outage
}

// attempt reads one connection's worth of events, and returns the job if the stream came to its proper end.
func (f *follower) attempt(ctx context.Context) (api.Job, error) {
	streaming, hangUp := context.WithCancel(ctx)
	defer hangUp()
	const silence = 3 * handlers.Heartbeat
	watchdog := time.AfterFunc(silence, hangUp)
	defer watchdog.Stop()

	response, err := f.send(streaming, http.MethodGet, fmt.Sprintf("/jobs/%s/events?after=%d", f.id, f.last), nil, "text/event-stream")
	if err != nil {
		return api.Job{}, err
	}
	defer response.Body.Close()
	lines, name := bufio.NewScanner(response.Body), ""
	lines.Buffer(nil, maxEventSize)
	for lines.Scan() {
		f.outage.end()
		watchdog.Reset(silence)
		field, value, _ := strings.Cut(lines.Text(), ": ")
		switch {
		case field == "event" && value == "done":
			return callOnce[api.Job](ctx, f.client, http.MethodGet, "/jobs/"+f.id, nil)
		case field == "event":
			name = value
		case field == "data" && name == "log":
			var event api.Event
			if err := json.Unmarshal([]byte(value), &event); err != nil {
				return api.Job{}, fmt.Errorf("%w: an event was cut short: %w", errNoServer, err)
			}
			f.print(event)
		}
	}
	return api.Job{}, fmt.Errorf("%w: the stream broke off", errNoServer)
}

func (f *follower) print(event api.Event) {
	f.last, f.lastMessage = event.Number, event.Message
	f.t.stream(streamed{Type: "log", JobID: f.id, Event: &event})
	level := ""
	if event.Level != string(job.Info) {
		level = event.Level + ": "
	}
	fmt.Fprintf(f.t.out, "%s  %s%s\n", event.Time.Local().Format(time.TimeOnly), level, event.Message)
}

func (f *follower) conclude(final api.Job, want job.State) error {
	f.t.stream(streamed{Type: "job", JobID: f.id, Job: &final})
	if final.State == string(want) {
		if !strings.Contains(f.lastMessage, final.Outcome) {
			fmt.Fprintln(f.t.out, final.Outcome)
		}
		return nil
	}
	if rollout := final.Rollout; rollout != nil && rollout.Failure != nil && rollout.Failure.Serial != "" {
		fmt.Fprintf(f.t.err, "\nThe end of %s's serial console:\n%s\n\n", plan.ShortName(rollout.Failure.VM), indent(rollout.Failure.Serial))
	}
	for _, step := range final.Steps {
		if step.Remedy != "" {
			fmt.Fprintf(f.t.err, "What to do:\n%s\n", indent(step.Remedy+"\n"+step.Command))
		}
	}
	if final.State == string(job.Paused) {
		fmt.Fprintf(f.t.err, "Go on with: drover %s %s\n", strings.Join(final.Commands, "|"), final.ID)
	}
	return fmt.Errorf("%s: %s", final.Name, cmp.Or(final.Outcome, final.State))
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\n", "\n    ")
}
