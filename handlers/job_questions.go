package handlers

import (
	"errors"
	"net/http"
	"slices"

	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/request"
	"drover/views"
)

// askAbout draws the page that comes before a command. If the job does not take that command now, it leads back to the job.
func (p *Pages) askAbout(w http.ResponseWriter, r *http.Request, role access.Role, command job.Command, draw func(*job.Job) error) error {
	j, err := p.job(r)
	if err != nil {
		return err
	}
	if err := Actor(r).NeedEach(role, j.Projects()); err != nil {
		return err
	}
	if !slices.Contains(j.Commands(), command) {
		return Redirect(w, r, views.JobURL(j.ID))
	}
	return draw(j)
}

func (p *Pages) askToTakeBack(w http.ResponseWriter, r *http.Request) error {
	return p.askAbout(w, r, access.Operator, job.Abort, func(j *job.Job) error {
		if j.Kind != job.Campaign {
			return Redirect(w, r, views.JobURL(j.ID))
		}
		return Render(w, r, http.StatusOK, views.TakeBackPage(j))
	})
}

func (p *Pages) askToGoAhead(w http.ResponseWriter, r *http.Request) error {
	return p.askAbout(w, r, access.Admin, job.GoAhead, func(j *job.Job) error {
		return Render(w, r, http.StatusOK, views.GoAheadPage(j, "", ""))
	})
}

func (p *Pages) goAhead(w http.ResponseWriter, r *http.Request) error {
	if err := p.requirePosition(r); err != nil {
		return err
	}
	id, reason := r.PathValue("id"), r.PostFormValue("reason")
	err := p.service.GoAhead(r.Context(), Actor(r), id, reason)
	if refusal, refused := errors.AsType[*request.Refusal](err); refused {
		return p.askAbout(w, r, access.Admin, job.GoAhead, func(j *job.Job) error {
			return Render(w, r, http.StatusUnprocessableEntity, views.GoAheadPage(j, reason, refusal.Message))
		})
	}
	if err != nil {
		return err
	}
	return Redirect(w, r, views.JobURL(id))
}
