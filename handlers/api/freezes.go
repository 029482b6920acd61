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

func (t *Team) listFreezes(r *http.Request) ([]Freeze, error) {
	freezes, err := t.team.Freezes(r.Context(), handlers.Actor(r))
	return each(freezes, freezeOf), err
}

func (t *Team) freeze(r *http.Request) (Freeze, error) {
	asked, err := readJSON[FreezeRequest](r)
	if err != nil {
		return Freeze{}, err
	}
	freeze, err := t.team.Freeze(r.Context(), handlers.Actor(r), team.FreezeRequest(asked))
	return freezeOf(freeze), err
}

func (t *Team) liftFreeze(r *http.Request) (struct{}, error) {
	return struct{}{}, t.team.LiftFreeze(r.Context(), handlers.Actor(r), r.PathValue("id"))
}

func (a *API) goAhead(r *http.Request) (Job, error) {
	verdict, err := readJSON[Verdict](r)
	if err != nil {
		return Job{}, err
	}
	if err := a.service.GoAhead(r.Context(), handlers.Actor(r), r.PathValue("id"), verdict.Reason); err != nil {
		return Job{}, err
	}
	return a.getJob(r)
}
