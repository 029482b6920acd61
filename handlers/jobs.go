package handlers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
)

const (
	// vmsShownFor is how long after its end a job's page still draws the VMs, unless another job has come.
	vmsShownFor = 2 * time.Minute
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
	var view views.JobView
	events, err := p.refresh(r, &view, 0)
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
	if j.Key.Kind.Info().Rolls {
		// Watching keeps the reading fresh. The tick draws it.
		for _, group := range j.Subjects() {
			_, stop := p.fleet.Watch(group)
			defer stop()
		}
	}
	var view views.JobView
	last := LastEventID(r)
	return Serve(w, r, Feed{Changed: changed, Every: time.Second, Send: func(s *Stream) (bool, error) {
		events, err := p.refresh(r, &view, last)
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

// refresh brings a view up to date, and returns the job's events after the given one.
func (p *Pages) refresh(r *http.Request, view *views.JobView, after int) ([]job.Event, error) {
	j, events, err := Progress(r, p.service, after)
	if err != nil {
		return nil, err
	}
	moved := view.Job == nil || view.State != j.State
	view.Job, view.Groups, view.Now = j, p.groupsOf(r, j), time.Now()
	if j.Kind == job.Campaign {
		view.UnderWay, err = p.service.ChildrenUnderWay(r.Context(), Actor(r), j)
	} else if moved || len(view.Children) > 0 {
		err = cmp.Or(p.addFamily(r, view), p.addPlan(r, view))
	}
	return events, err
}

// Progress reads the job that the address names and then its events after the given one, so a job that has come to
// rest comes with its last event.
func Progress(r *http.Request, service *provision.Service, after int) (*job.Job, []job.Event, error) {
	j, err := service.Job(r.Context(), Actor(r), r.PathValue("id"))
	if err != nil {
		return nil, nil, err
	}
	events, err := service.Events(r.Context(), Actor(r), j.ID, after)
	return j, events, err
}

// addFamily adds the job's children, or its parent and the job that follows it there.
func (p *Pages) addFamily(r *http.Request, view *views.JobView) (err error) {
	ctx, actor := r.Context(), Actor(r)
	if view.ParentID == "" {
		view.Children, err = p.service.Children(ctx, actor, view.Job)
		return err
	}
	view.Parent, err = p.service.Job(ctx, actor, view.ParentID)
	if _, denied := errors.AsType[*access.Denied](err); denied {
		return nil
	} else if err != nil || view.Parent.Kind == job.Campaign { // whose groups do not follow one another
		return err
	}
	siblings, err := p.service.Children(ctx, actor, view.Parent)
	if next := 1 + slices.IndexFunc(siblings, func(j job.Job) bool { return j.ID == view.ID }); next < len(siblings) {
		view.Next = &siblings[next]
	}
	return err
}

// addPlan adds the history of the job's plan if it still has one, and what the job left behind if it fell short.
func (p *Pages) addPlan(r *http.Request, view *views.JobView) error {
	saved, err := p.service.Plan(r.Context(), Actor(r), view.PlanID)
	if request.Refused(err, request.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	status, err := p.service.PlanStatus(r.Context(), Actor(r), *saved, false)
	if err != nil {
		return err
	}
	history, err := p.history(r, saved, status, saved.Revision, briefHistory)
	if err != nil {
		return err
	}
	view.History = &history
	if view.State == job.Failed || view.State == job.Cancelled {
		view.Exists, err = p.service.Ledger(r.Context(), Actor(r), saved.ID)
	}
	return err
}

// groupsOf returns the latest readings of a job's groups with their VMs. Of a replacement's two, the old one comes first.
func (p *Pages) groupsOf(r *http.Request, j *job.Job) (groups []fleet.GroupStatus) {
	if !j.Key.Kind.Info().Rolls || j.State.Ended() && p.overtaken(r, j) {
		return nil
	}
	links := j.Subjects()
	if step := j.Promotion(); step != nil && step.State == job.StepDone {
		slices.Reverse(links)
	}
	for _, link := range links {
		switch seen := p.fleet.GroupStatus(r.Context(), link); {
		case seen.Group != nil && seen.Group.Detailed():
			groups = append(groups, seen)
		case seen.Err != nil && !j.State.Ended() && gcp.ClassOf(seen.Err) != gcp.NotFound:
			groups = append(groups, fleet.GroupStatus{Err: seen.Err})
		}
	}
	return groups
}

// overtaken reports whether the VMs of an ended job's group may no longer be as the job left them.
func (p *Pages) overtaken(r *http.Request, j *job.Job) bool {
	if time.Since(j.EndedAt) > vmsShownFor {
		return true
	}
	latest, _ := p.service.Jobs(r.Context(), Actor(r), db.JobFilter{Key: j.Key, NotWaiting: true, Limit: 1}) // without it, none are drawn
	return len(latest) == 0 || latest[0].ID != j.ID
}

// requirePosition refuses a command from a page that showed the job at another step.
func (p *Pages) requirePosition(r *http.Request) error {
	shown := r.URL.Query().Get(views.PositionName)
	if shown == "" {
		return nil
	}
	j, err := p.job(r)
	if err == nil && views.Position(j) != shown {
		return request.Refuse(request.Stale, "The job has moved on since that page was drawn, so nothing was done. Look at where it is now.")
	}
	return err
}

func (p *Pages) commandJob(w http.ResponseWriter, r *http.Request) error {
	if err := p.requirePosition(r); err != nil {
		return err
	}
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
	if err := Actor(r).Need(access.Operator, old.Key.Project); err != nil {
		return err
	}
	if old.Kind != job.Apply || old.Revision == 0 {
		return BadRequest("Only a job that applies a plan can be retried from here.")
	}
	preview := views.RolloutURL(views.Pick{PlanID: old.PlanID, Revision: old.Revision})
	if old.Rollout() != nil {
		return Redirect(w, r, preview)
	}
	result, err := p.service.Submit(r.Context(), Actor(r), request.Retry{JobID: old.ID}, request.Consent{})
	if _, refused := errors.AsType[*request.Refusal](err); err != nil && !refused {
		return err
	}
	return Redirect(w, r, JobOr(result, preview))
}
