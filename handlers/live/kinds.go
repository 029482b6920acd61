package live

import (
	"context"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) drawSingle(r *http.Request) (drawing, error) {
	status := p.fleet.SingleStatus(r.Context(), handlers.LinkOf(r))
	vm := status.Value
	if vm == nil {
		return drawing{}, status.Err
	}
	management, err := p.managementOf(r, vm, readingOf(r, status))
	body := view.SingleBody(&view.Single{Single: vm, Management: management, Partial: problemOf(vm.Missed, vm.Link.Project)})
	return drawing{body: body, whole: func() templ.Component {
		return view.Page(vm.Link, view.VMFilter{}, body, view.ConsoleCard(p.consoleOf(r, vm.Link, vm.GetStatus()), views.LiveURL(vm.Link)))
	}}, err
}

func (p *Pages) drawPool(r *http.Request) (drawing, error) {
	status := p.fleet.PoolStatus(r.Context(), handlers.LinkOf(r))
	if status.Value == nil {
		return drawing{}, status.Err
	}
	management, err := p.managementOf(r, status.Value, readingOf(r, status))
	v := &view.Pool{Pool: status.Value, Management: management, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
	for i, group := range status.Value.Groups {
		if group.Err != nil && status.Err == nil {
			v.StaleGroups = append(v.StaleGroups, view.StaleGroup{Link: status.Value.GroupLinks()[i], Last: group.Group, Problem: *problemOf(group.Err, v.Link.Project)})
		}
	}
	return drawing{body: view.PoolBody(v)}, err
}

func (p *Pages) drawTemplate(r *http.Request) (drawing, error) {
	ctx, actor, link := r.Context(), handlers.Actor(r), handlers.LinkOf(r)
	status := p.fleet.TemplateStatus(ctx, link)
	if status.Value == nil {
		return drawing{}, status.Err
	}
	management, err := p.managementOf(r, status.Value, readingOf(r, status))
	if err != nil {
		return drawing{}, err
	}
	overview := handlers.Visible(r, p.fleet.Overview(ctx))
	use, groups := p.fleet.TemplateUse(ctx, overview), overview.Project(link.Project)
	v := &view.Template{Template: status.Value, Management: management, Users: use.Users[link], UsersKnown: use.Knows(link.Project),
		Groups: view.Reading{Freshness: views.Freshness{ReadAt: groups.ReadAt}, Stale: problemOf(groups.Fault(), link.Project)}}
	claimant, err := p.service.Claimant(ctx, actor, link)
	if err != nil || claimant == nil || claimant.Key.Kind != plan.KindOf(link.Collection) {
		return drawing{body: view.TemplateBody(v)}, err
	}
	lineage, err := p.service.Lineage(ctx, actor, claimant.ID)
	if err != nil {
		return drawing{}, err
	}
	v.Replaced, v.Current, v.Behind = management.Plan == nil, lineage.Current, lineage.Behind(overview)
	owners, err := p.service.Owners(ctx, actor, plan.Groups)
	v.GroupPlans = owners.OfGroups(v.Behind)
	return drawing{body: view.TemplateBody(v)}, err
}

// readingOf says how old the reading of a request's subject is.
func readingOf[T any](r *http.Request, status fleet.Status[T]) view.Reading {
	return view.Reading{Freshness: views.Freshness{ReadAt: status.ReadAt, StaleAt: status.StaleAt}, Stale: problemOf(status.Err, handlers.LinkOf(r).Project)}
}

// managementOf finds the plan, the jobs and the drift of a resource.
func (p *Pages) managementOf(r *http.Request, resource fleet.Resource, reading view.Reading) (m view.Management, err error) {
	const jobs = 10
	ctx, actor := r.Context(), handlers.Actor(r)
	link, _ := resource.Identify()
	m.Reading = reading
	managed, err := p.service.Managed(ctx, actor, resource)
	if err != nil {
		return m, err
	}
	m.Overrides = managed.Overrides
	key := plan.KeyOf(link)
	if managed.Plan != nil {
		key = managed.Plan.Key
	}
	if m.Awaiting, err = p.service.PendingFor(ctx, actor, key); err != nil {
		return m, err
	}
	m.Jobs, err = p.service.Jobs(ctx, actor, db.JobFilter{Key: key, Limit: jobs})
	if err != nil || managed.Plan == nil {
		return m, err
	}
	// A look-up of a newer image must not hold up the page.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	offers, err := p.service.Offers(ctx, actor, managed.Plan.ID)
	m.Plan, m.Drifted, m.Edited, m.NewerImage = managed.Plan, len(managed.Drift), offers.Edited, offers.NewerImage
	return m, err
}

func problemOf(fault error, project string) *views.Problem {
	if fault == nil {
		return nil
	}
	return &handlers.Explain(fault, project).Problem
}
