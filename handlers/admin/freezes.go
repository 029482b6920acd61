package admin

import (
	"net/http"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/team"
	view "drover/views/admin"
)

func (p *Pages) freezes(w http.ResponseWriter, r *http.Request, form view.Form) error {
	actor := handlers.Actor(r)
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return err
	}
	freezes, err := p.team.Freezes(r.Context(), actor)
	if err != nil {
		return err
	}
	return render(w, r, form, view.FreezesPage(freezes, p.team.Administered(actor), form))
}

func (p *Pages) freeze(r *http.Request) error {
	_, err := p.team.Freeze(r.Context(), handlers.Actor(r), team.FreezeRequest{Project: r.PostFormValue("project"),
		From: r.PostFormValue("from"), Until: r.PostFormValue("until"), TimeZone: r.PostFormValue("timeZone"), Reason: r.PostFormValue("reason")})
	return err
}

func (p *Pages) askToLiftFreeze(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.Actor(r).NeedAnywhere(access.Admin); err != nil {
		return err
	}
	freezes, err := p.team.Freezes(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return ask(w, r, view.Freezes, freezes, func(f job.Freeze) bool { return f.ID == r.PathValue("id") }, view.LiftFreezePage)
}

func (p *Pages) liftFreeze(r *http.Request) error {
	return p.team.LiftFreeze(r.Context(), handlers.Actor(r), r.PathValue("id"))
}
