package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"drover/db"
	"drover/handlers"
	"drover/internal/job"
)

// A list that only grows is answered with usualRows unless it is asked for more, and with at most maxRows.
const usualRows, maxRows = 100, 1000

// window reads which rows of such a list are wanted.
func window(r *http.Request) (limit, offset int, err error) {
	limit, limitErr := number(r, "limit")
	offset, offsetErr := number(r, "offset")
	if limit > maxRows {
		return 0, 0, handlers.BadRequest(fmt.Sprintf(`"limit" may be at most %d.`, maxRows))
	}
	return cmp.Or(limit, usualRows), offset, cmp.Or(limitErr, offsetErr)
}

func (a *API) listJobs(r *http.Request) ([]Job, error) {
	live, liveErr := flag(r, "live")
	limit, offset, windowErr := window(r)
	if err := cmp.Or(liveErr, windowErr); err != nil {
		return nil, err
	}
	filter := db.JobFilter{PlanID: r.URL.Query().Get("planId"), NotEnded: live, Limit: limit, Offset: offset}
	jobs, err := a.service.Jobs(r.Context(), handlers.Actor(r), filter)
	return each(jobs, jobOf), err
}

func (a *API) getJob(r *http.Request) (Job, error) {
	found, err := a.service.Job(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return Job{}, err
	}
	return jobOf(*found), nil
}

func (a *API) command(r *http.Request) (Job, error) {
	if err := a.service.Command(r.Context(), handlers.Actor(r), r.PathValue("id"), job.Command(r.PathValue("command"))); err != nil {
		return Job{}, err
	}
	return a.getJob(r)
}

// events answers with a job's log so far, or follows it for a client that accepts a stream.
func (a *API) events() endpoint {
	list := answer(a.listEvents)
	either := func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
			list.handle(w, r)
		} else if err := a.streamEvents(w, r); err != nil {
			Fail(w, r, err)
		}
	}
	return endpoint{handle: either, answers: append(list.answers, content{mediaType: "text/event-stream"})}
}

func (a *API) listEvents(r *http.Request) ([]Event, error) {
	_, events, err := handlers.Progress(r, a.service, handlers.LastEventID(r))
	return each(events, eventOf), err
}

// streamEvents ends once the job has ended or paused.
func (a *API) streamEvents(w http.ResponseWriter, r *http.Request) error {
	changed, stop := a.service.WatchJob(r.PathValue("id"))
	defer stop()
	last := handlers.LastEventID(r)
	return handlers.Serve(w, r, handlers.Feed{Changed: changed, Send: func(s *handlers.Stream) (bool, error) {
		found, events, err := handlers.Progress(r, a.service, last)
		if err != nil {
			return false, err
		}
		for _, event := range events {
			data, err := json.Marshal(eventOf(event))
			if err != nil {
				return false, fmt.Errorf("writing event %d: %w", event.Number, err)
			}
			if err := s.Send(handlers.Event{ID: event.Number, Name: "log", Data: string(data)}); err != nil {
				return false, err
			}
			last = event.Number
		}
		return found.AtRest(), nil
	}})
}
