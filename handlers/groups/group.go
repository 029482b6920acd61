package groups

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	view "drover/views/groups"
)

func (p *Pages) showGroup(w http.ResponseWriter, r *http.Request) error {
	seen := p.fleet.Look(r.Context(), linkOf(r))
	if seen.Group == nil {
		return seen.Err
	}
	v, err := p.groupView(r, seen)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.GroupPage(v))
}

func (p *Pages) streamGroup(w http.ResponseWriter, r *http.Request) error {
	link := linkOf(r)
	changed, stop := p.fleet.Watch(link)
	defer stop()
	return handlers.Serve(w, r, handlers.Feed{Changed: changed, Every: 5 * time.Second, Send: func(s *handlers.Stream) (bool, error) {
		switch seen := p.fleet.Look(r.Context(), link); {
		case seen.Group != nil:
			return false, p.snapshots.send(s, r, source{view: seen}, func(r *http.Request) (templ.Component, error) {
				v, err := p.groupView(r, seen)
				return view.GroupBody(v), err
			})
		case gcp.ClassOf(seen.Err) == gcp.NotFound:
			return false, s.Snapshot(view.Gone(link))
		default:
			return false, seen.Err
		}
	}})
}

func (p *Pages) groupView(r *http.Request, seen fleet.View) (v *view.Group, err error) {
	const events, jobs = 40, 10
	ctx, actor, link := r.Context(), handlers.Actor(r), seen.Group.Link
	v = &view.Group{Group: seen.Group, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
	if seen.Err != nil {
		v.Blind = &handlers.Explain(seen.Err, link.Project).Problem
	}
	if v.History, err = p.fleet.History(ctx, link, events); err != nil {
		return nil, err
	}
	if v.Jobs, err = p.service.Jobs(ctx, actor, db.JobFilter{Key: plan.GroupKey(link), Limit: jobs}); err != nil {
		return nil, err
	}
	managed, err := p.service.Managed(ctx, actor, seen.Group)
	if managed.Plan == nil || err != nil {
		return v, err
	}
	// A look-up of a newer image must not hold up the page.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	offers, err := p.service.Offers(ctx, actor, managed.Plan.ID)
	v.Plan, v.Drifted, v.Edited, v.NewerImage = managed.Plan, len(managed.Drift), offers.Edited, offers.NewerImage
	return v, err
}

// serialTail is how much of a serial console is shown.
const serialTail = 64 << 10

// terminalCodes are the colours, cursor movements and other controls that a console holds among its text.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]`)

func (p *Pages) showVM(w http.ResponseWriter, r *http.Request) error {
	seen := p.fleet.Look(r.Context(), linkOf(r))
	if seen.Group == nil || !seen.Group.Detailed() && seen.Err != nil {
		return seen.Err
	}
	vm, found := seen.Group.VM(r.PathValue("vm"))
	if !found {
		return handlers.NotFound(seen.Group.Link.Name + " has no VM named " + plan.Quote(r.PathValue("vm")) + ". It may have been replaced.")
	}
	v := view.VM{Group: seen.Group, VM: vm}
	if !handlers.Actor(r).SeesSecrets(vm.Link.Project) {
		v.Serial = access.Hidden
	} else if vm.GetInstanceStatus() != "" {
		text, err := p.fleet.Serial(r.Context(), vm, serialTail)
		if v.Serial = strings.TrimSpace(terminalCodes.ReplaceAllString(text, "")); err != nil {
			v.SerialFault = &handlers.Explain(err, vm.Link.Project).Problem
		}
	}
	return handlers.Render(w, r, http.StatusOK, view.VMPage(v))
}
