package live

import (
	"errors"
	"net/http"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) drawAlerts(r *http.Request) (drawing, error) {
	alerts, err := p.team.Alerts(r.Context(), handlers.Actor(r))
	if err != nil {
		return drawing{}, err
	}
	silences, err := p.team.Silences(r.Context(), handlers.Actor(r), db.Groups{})
	if err != nil {
		return drawing{}, err
	}
	projects := handlers.Visible(r, p.fleet.Overview(r.Context())).Projects
	v := view.NewAlerts(projectsOf(projects), alerts, silences, view.FilterOf(r.URL.Query()).Page)
	return drawing{body: view.AlertsBody(v), whole: func() templ.Component { return view.AlertsPage(v) }}, nil
}

// silenceOf returns a group's silence, or nil.
func (p *Pages) silenceOf(r *http.Request, group plan.Link) (*db.Silence, error) {
	silences, err := p.team.Silences(r.Context(), handlers.Actor(r), db.OneGroup(group))
	if len(silences) == 0 {
		return nil, err
	}
	return &silences[0], nil
}

func (p *Pages) showSilence(w http.ResponseWriter, r *http.Request) error {
	return p.drawSilence(w, r, view.SilenceForm{Length: "2h"})
}

func (p *Pages) drawSilence(w http.ResponseWriter, r *http.Request, form view.SilenceForm) (err error) {
	form.Group = handlers.LinkOf(r)
	if err := handlers.Actor(r).Need(access.Operator, form.Group.Project); err != nil {
		return err
	}
	if err := handlers.RequireGroup(r.Context(), p.fleet, form.Group); err != nil {
		return err
	}
	form.Current, err = p.silenceOf(r, form.Group)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, handlers.FormStatus(form.Findings.HasErrors()), view.SilencePage(form))
}

func (p *Pages) silence(w http.ResponseWriter, r *http.Request) error {
	group := handlers.LinkOf(r)
	if err := handlers.RequireGroup(r.Context(), p.fleet, group); err != nil {
		return err
	}
	form := view.SilenceForm{Length: r.PostFormValue("for"), Reason: r.PostFormValue("reason")}
	_, err := p.team.Silence(r.Context(), handlers.Actor(r), group, form.Length, form.Reason)
	if refusal, ok := errors.AsType[*request.Refusal](err); ok && refusal.Findings.HasErrors() {
		form.Findings = refusal.Findings
		return p.drawSilence(w, r, form)
	}
	if err != nil {
		return err
	}
	return handlers.Redirect(w, r, views.LiveURL(group))
}

func (p *Pages) unsilence(w http.ResponseWriter, r *http.Request) error {
	group := handlers.LinkOf(r)
	if err := p.team.Unsilence(r.Context(), handlers.Actor(r), group); err != nil {
		return err
	}
	if r.URL.Query().Has("list") {
		return handlers.Redirect(w, r, views.AlertsSection.URL)
	}
	return handlers.Redirect(w, r, views.LiveURL(group))
}
