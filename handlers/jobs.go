package handlers

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
)

const (
	// herdLife is how long after its end a job's page still draws the VMs. Later they tell of other jobs.
	herdLife = 2 * time.Minute
	// briefHistory is how many revisions stand beside a job.
	briefHistory = 4
)

func (p *Pages) jobsPage(r *http.Request) ([]job.Job, views.Pager, error) {
	page, err := pageOf(r, "/jobs")
	if err != nil {
		return nil, views.Pager{}, err
	}
	jobs, err := p.service.Jobs(r.Context(), Actor(r), db.JobFilter{Offset: page.offset(), Limit: pageSize + 1})
	jobs, pager := cut(page, jobs)
	return jobs, pager, err
}

func (p *Pages) listJobs(w http.ResponseWriter, r *http.Request) error {
	jobs, pager, err := p.jobsPage(r)
	if err != nil {
		return err
	}
	stream := ""
	if pager.Previous == "" {
		stream = "/jobs/stream"
	}
	return Render(w, r, http.StatusOK, views.JobsPage(jobs, pager, stream))
}

func (p *Pages) streamJobs(w http.ResponseWriter, r *http.Request) error {
	return Serve(w, r, Feed{Every: 2 * time.Second, Send: func(s *Stream) (bool, error) {
		jobs, pager, err := p.jobsPage(r)
		if err != nil {
			return false, err
		}
		return false, s.Snapshot(views.JobList(jobs, pager))
	}})
}

// job returns the job that the address names.
func (p *Pages) job(r *http.Request) (*job.Job, error) {
	return p.service.Job(r.Context(), Actor(r), r.PathValue("id"))
}

func (p *Pages) showJob(w http.ResponseWriter, r *http.Request) error {
	view, events, err := p.jobView(r, 0)
	if err != nil {
		return err
	}
	stream := ""
	if !view.State.Ended() {
		stream = fmt.Sprintf("%s/stream?after=%d", views.JobURL(view.ID), len(events))
	}
	return Render(w, r, http.StatusOK, views.JobPage(view, events, stream))
}

// streamJob sends each event once, going on from the last that the browser has, and the rest of the page as a whole.
func (p *Pages) streamJob(w http.ResponseWriter, r *http.Request) error {
	j, err := p.job(r)
	if err != nil {
		return err
	}
	changed, stop := p.service.WatchJob(j.ID)
	defer stop()
	if j.Key.Kind == plan.KindGroup {
		// Watching keeps the picture fresh. The tick draws it.
		_, stop := p.fleet.Watch(j.Key.Group())
		defer stop()
	}
	last := LastEventID(r)
	return Serve(w, r, Feed{Changed: changed, Every: time.Second, Send: func(s *Stream) (bool, error) {
		view, events, err := p.jobView(r, last)
		if err != nil {
			return false, err
		}
		if len(events) > 0 {
			last = events[len(events)-1].Number
			if err := s.Append(views.LogID, last, views.LogLines(events)); err != nil {
				return false, err
			}
		}
		return view.State.Ended(), s.Snapshot(views.JobBody(view))
	}})
}

// jobView reads a job and then its events after the given one, so a job that has ended comes with its last event.
func (p *Pages) jobView(r *http.Request, after int) (view views.JobView, events []job.Event, err error) {
	ctx, actor := r.Context(), Actor(r)
	if view.Job, err = p.job(r); err != nil {
		return view, nil, err
	}
	if events, err = p.service.Events(ctx, actor, view.ID, after); err != nil {
		return view, nil, err
	}
	live, err := p.service.Jobs(ctx, actor, db.JobFilter{NotEnded: true, Limit: allJobs})
	if err != nil {
		return view, nil, err
	}
	if next := slices.IndexFunc(live, func(j job.Job) bool { return j.After == view.ID }); next >= 0 {
		view.Next = &live[next]
	}
	view.Herd, view.Now = p.herd(r, view.Job), time.Now()
	return view, events, p.addPlan(r, &view)
}

// addPlan adds the history of the job's plan, if it still has one, and what a job that fell short left behind.
func (p *Pages) addPlan(r *http.Request, view *views.JobView) error {
	saved, err := p.service.Plan(r.Context(), Actor(r), view.PlanID)
	if refusal, ok := errors.AsType[*provision.Refusal](err); ok && refusal.Kind == provision.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	history, err := p.history(r, saved, briefHistory)
	if err != nil {
		return err
	}
	view.History = &history
	if view.State == job.Failed || view.State == job.Cancelled {
		view.Exists, err = p.service.Ledger(r.Context(), Actor(r), saved.ID)
	}
	return err
}

// herd draws the VMs of a job's group, or returns nil if there are none to draw.
func (p *Pages) herd(r *http.Request, j *job.Job) templ.Component {
	if j.Key.Kind != plan.KindGroup || (j.State.Ended() && time.Since(j.EndedAt) > herdLife) {
		return nil
	}
	seen := p.fleet.Look(r.Context(), j.Key.Group())
	if seen.Group == nil || !seen.Group.Detailed() {
		return nil
	}
	var versions []job.Version
	if rollout := j.Rollout(); rollout != nil {
		versions = slices.Compact([]job.Version{rollout.From, rollout.To})
	}
	return views.JobHerd(seen.Group, seen.Err, versions)
}

func (p *Pages) commandJob(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if err := p.service.Command(r.Context(), Actor(r), id, job.Command(r.PathValue("command"))); err != nil {
		return err
	}
	return Redirect(w, r, views.JobURL(id))
}

// retryJob runs an apply again at once if nothing has happened to its plan since. In every other case the preview says
// what a retry would do, or what stands in its way.
func (p *Pages) retryJob(w http.ResponseWriter, r *http.Request) error {
	old, err := p.job(r)
	if err != nil {
		return err
	}
	if old.Kind != job.Apply {
		return BadRequest("Only a job that applies a plan can be retried from here.")
	}
	preview := views.RolloutURL(views.Pick{PlanID: old.PlanID, Revision: old.Revision})
	latest, err := p.service.Jobs(r.Context(), Actor(r), db.JobFilter{PlanID: old.PlanID, Limit: 1})
	if err != nil {
		return err
	}
	if len(latest) == 0 || latest[0].ID != old.ID || old.Rollout() != nil {
		return Redirect(w, r, preview)
	}
	again, err := p.service.Retry(r.Context(), Actor(r), old.ID)
	switch _, refused := errors.AsType[*provision.Refusal](err); {
	case err != nil && !refused:
		return err
	case again == nil:
		return Redirect(w, r, preview)
	default:
		return Redirect(w, r, views.JobURL(again.ID))
	}
}
