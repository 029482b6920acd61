package live

import (
	"net/http"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) drawSingle(r *http.Request) (templ.Component, error) {
	seen := p.fleet.SingleStatus(r.Context(), handlers.LinkOf(r))
	if seen.Value == nil {
		return nil, seen.Err
	}
	care, err := p.careOf(r, seen.Value, seen.Err)
	return view.SingleBody(&view.Single{Single: seen.Value, Care: care, Partial: problemOf(seen.Value.Missed, seen.Value.Link.Project)}), err
}

// drawConsole reads the serial console once for each visit, since it is long and few may see it.
func (p *Pages) drawConsole(r *http.Request) (templ.Component, error) {
	seen := p.fleet.SingleStatus(r.Context(), handlers.LinkOf(r))
	if seen.Value == nil {
		return nil, seen.Err
	}
	return view.ConsoleCard(p.consoleOf(r, seen.Value.Link, seen.Value.GetStatus()), views.LiveURL(seen.Value.Link)), nil
}

func (p *Pages) drawPool(r *http.Request) (templ.Component, error) {
	seen := p.fleet.PoolStatus(r.Context(), handlers.LinkOf(r))
	if seen.Value == nil {
		return nil, seen.Err
	}
	care, err := p.careOf(r, seen.Value, seen.Err)
	v := &view.Pool{Pool: seen.Value, Care: care, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
	for i, group := range seen.Value.Groups {
		if group.Err != nil && seen.Err == nil {
			v.Unseen = append(v.Unseen, view.UnseenGroup{Link: seen.Value.GroupLinks()[i], Last: group.Group, Problem: *problemOf(group.Err, v.Link.Project)})
		}
	}
	return view.PoolBody(v), err
}

func (p *Pages) drawTemplate(r *http.Request) (templ.Component, error) {
	ctx, actor, link := r.Context(), handlers.Actor(r), handlers.LinkOf(r)
	seen := p.fleet.TemplateStatus(ctx, link)
	if seen.Value == nil {
		return nil, seen.Err
	}
	care, err := p.careOf(r, seen.Value, seen.Err)
	if err != nil {
		return nil, err
	}
	overview := handlers.Visible(r, p.fleet.Overview(ctx))
	v := &view.Template{Template: seen.Value, Care: care, Users: overview.Users()[link], UsersKnown: overview.Knows(link.Project)}
	claimant, err := p.service.Claimant(ctx, actor, link)
	if err != nil || claimant == nil || claimant.Key.Kind != plan.KindTemplate {
		return view.TemplateBody(v), err
	}
	lineage, err := p.service.Lineage(ctx, actor, claimant.ID)
	if err != nil {
		return nil, err
	}
	v.Replaced, v.Current, v.Behind = care.Plan == nil, lineage.Current, lineage.Behind(overview)
	v.GroupPlans, err = p.service.PlanIDs(ctx, actor)
	return view.TemplateBody(v), err
}
