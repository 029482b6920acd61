package api

import (
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/job"
	"drover/provision/team"
)

// FreezeRequest asks for a freeze. Its times are RFC 3339, or a date with or without a time of day in TimeZone.
type FreezeRequest struct {
	Project  string `json:"project"`
	From     string `json:"from,omitempty"`
	Until    string `json:"until"`
	TimeZone string `json:"timeZone,omitempty"`
	Reason   string `json:"reason"`
}

// Freeze is a time in which no change begins in a project.
type Freeze struct {
	ID      string    `json:"id"`
	Project string    `json:"project"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason"`
	Actor   string    `json:"actor"`
}

func freezeOf(f job.Freeze) Freeze {
	return Freeze{ID: f.ID, Project: f.Project, From: f.From.UTC(), Until: f.Until.UTC(), Reason: f.Reason, Actor: f.Actor}
}

func (a *API) freeze(r *http.Request, asked FreezeRequest) (Freeze, error) {
	freeze, err := a.team.Freeze(r.Context(), handlers.Actor(r), team.FreezeRequest(asked))
	return freezeOf(freeze), err
}

func (a *API) goAhead(r *http.Request, verdict Verdict) (Job, error) {
	if err := a.service.GoAhead(r.Context(), handlers.Actor(r), r.PathValue("id"), verdict.Reason); err != nil {
		return Job{}, err
	}
	return a.getJob(r)
}
