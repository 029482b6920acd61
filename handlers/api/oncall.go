package api

import (
	"net/http"
	"time"

	"drover/db"
	"drover/handlers"
	"drover/internal/history"
	"drover/internal/job"
	"drover/internal/plan"
)

// GroupName names a group.
type GroupName struct {
	Project  string `json:"project"`
	Location string `json:"location"`
	Name     string `json:"name"`
}

// Alert is one incident of a group. That of a project, a zone or a region that cannot be read has the name * and the kind unreadable.
type Alert struct {
	ID string `json:"id"`
	GroupName
	// State is trouble, recovering, recovered or deleted.
	State    string    `json:"state"`
	Kind     string    `json:"kind"`
	Title    string    `json:"title"`
	Cause    string    `json:"cause"`
	Next     string    `json:"next"`
	Note     string    `json:"note,omitempty"`
	OpenedAt time.Time `json:"openedAt"`
	WellAt   time.Time `json:"wellAt,omitzero"`
	// ToldAt is when the trouble was announced, and Webhooks is how many took it.
	ToldAt   time.Time `json:"toldAt,omitzero"`
	Webhooks int       `json:"webhooks"`
}

// SilenceRequest silences a group for a length of time, such as "2h".
type SilenceRequest struct {
	For    string `json:"for"`
	Reason string `json:"reason"`
}

// Silence keeps a group's alerts from the webhooks.
type Silence struct {
	GroupName
	Until  time.Time `json:"until"`
	Actor  string    `json:"actor"`
	Reason string    `json:"reason,omitempty"`
}

// History is what happened in a period.
type History struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Entries are newest first. More is set if the limit left older ones out.
	Entries []HistoryEntry `json:"entries"`
	More    bool           `json:"more"`
	// Sizes has at most 600 entries: in a longer period, the worst stands for its neighbours.
	Sizes       []HistorySize `json:"sizes"`
	Jobs        []HistoryJob  `json:"jobs"`
	Alerts      int           `json:"alerts"`
	Repairs     int           `json:"repairs"`
	Preemptions int           `json:"preemptions"`
}

// HistoryEntry is one thing that happened to a group.
type HistoryEntry struct {
	Time time.Time `json:"time"`
	GroupName
	Kind    string `json:"kind"`
	Level   string `json:"level"`
	Message string `json:"message"`
	// Actor is set where it is known who did it, and JobID if the entry is about a job or was seen during one.
	Actor string `json:"actor,omitempty"`
	JobID string `json:"jobId,omitempty"`
}

// HistorySize is a stretch of time with the same counts. Unknown is the part of the target that may or may not have served.
type HistorySize struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Target  int       `json:"target"`
	Serving int       `json:"serving"`
	Unknown int       `json:"unknown"`
}

// HistoryJob is a job that worked on a group during the period.
type HistoryJob struct {
	ID string `json:"id"`
	GroupName
	Title     string    `json:"title"`
	Actor     string    `json:"actor"`
	State     string    `json:"state"`
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// onCallRoutes are those about alerts, silences and history.
func (a *API) onCallRoutes(r *Router) {
	group := handlers.Patterns[plan.Groups]
	r.Get("/alerts", listing(a.team.Alerts, alertOf), "List the open alerts and the last week's, newest first")
	r.Get("/silences", answer(a.listSilences), "List the silences in force")
	r.Post(group+"/silence", withBody(a.silence), "Keep a group's alerts from the webhooks for a time")
	r.Post(group+"/unsilence", answer(a.unsilence), "End a group's silence")
	r.Get("/history", answer(a.history), "Say what happened to the fleet", takesPeriod,
		query("project", "string", "Keep this project's groups."), query("name", "string", "Keep the groups of this name."))
	r.Get(group+"/history", answer(a.history), "Say what happened to a group", takesPeriod)
}

func nameOf(group plan.Link) GroupName {
	return GroupName{Project: group.Project, Location: group.Location, Name: group.Name}
}

func alertOf(a db.Alert) Alert {
	return Alert{ID: a.ID, GroupName: nameOf(a.Group), State: string(a.State()), Kind: a.Kind, Title: a.Title, Cause: a.Cause, Next: a.Next,
		Note: a.Note, OpenedAt: a.OpenedAt.UTC(), WellAt: a.WellAt.UTC(), ToldAt: a.ToldAt.UTC(), Webhooks: a.Webhooks}
}

func silenceOf(s db.Silence) Silence {
	return Silence{GroupName: nameOf(s.Group), Until: s.Until.UTC(), Actor: s.Actor, Reason: s.Reason}
}

func (a *API) listSilences(r *http.Request) ([]Silence, error) {
	silences, err := a.team.Silences(r.Context(), handlers.Actor(r), db.Groups{})
	return each(silences, silenceOf), err
}

func (a *API) silence(r *http.Request, asked SilenceRequest) (Silence, error) {
	if err := handlers.RequireGroup(r.Context(), a.fleet, handlers.LinkOf(r)); err != nil {
		return Silence{}, err
	}
	silence, err := a.team.Silence(r.Context(), handlers.Actor(r), handlers.LinkOf(r), asked.For, asked.Reason)
	return silenceOf(silence), err
}

func (a *API) unsilence(r *http.Request) (done struct{}, err error) {
	return done, a.team.Unsilence(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
}

func (a *API) history(r *http.Request) (History, error) {
	query, err := handlers.HistoryQueryOf(r)
	if err != nil {
		return History{}, err
	}
	report, err := a.team.History(r.Context(), handlers.Actor(r), query)
	return History{
		Since: report.From.UTC(), Until: report.To.UTC(), More: report.More,
		Alerts: len(report.Alerts), Repairs: report.Repairs, Preemptions: report.Preemptions,
		Entries: each(report.Entries, func(e history.Entry) HistoryEntry {
			return HistoryEntry{Time: e.Time.UTC(), GroupName: nameOf(e.Group), Kind: string(e.Kind), Level: string(e.Level), Message: e.Message,
				Actor: e.Actor, JobID: e.JobID}
		}),
		Sizes: each(report.Sizes, func(s history.Span) HistorySize {
			return HistorySize{Since: s.From.UTC(), Until: s.To.UTC(), Target: s.Target, Serving: s.Serving, Unknown: s.Unknown}
		}),
		Jobs: each(report.Jobs, func(j job.Job) HistoryJob {
			return HistoryJob{ID: j.ID, GroupName: nameOf(j.Subject()), Title: j.Title, Actor: j.Actor, State: string(j.State),
				CreatedAt: j.CreatedAt.UTC(), EndedAt: j.EndedAt.UTC()}
		}),
	}, err
}
