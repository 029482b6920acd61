package live

import (
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/request"
	view "drover/views/live"
)

func (p *Pages) listKept(w http.ResponseWriter, r *http.Request) error {
	all, err := p.service.Kept(r.Context(), handlers.Actor(r), plan.Link{})
	if err != nil {
		return err
	}
	var groups []view.KeptOfGroup
	for _, kept := range all {
		if len(groups) == 0 || groups[len(groups)-1].Group != kept.Group {
			groups = append(groups, view.KeptOfGroup{Group: kept.Group, Exists: p.fleet.GroupStatus(r.Context(), kept.Group).Group != nil})
		}
		last := &groups[len(groups)-1]
		last.Kept = append(last.Kept, kept)
	}
	return handlers.Render(w, r, http.StatusOK, view.KeptPage(groups))
}

func (p *Pages) discard(w http.ResponseWriter, r *http.Request) error {
	items, err := handlers.ParseLinks(r.URL.Query()["item"])
	if err != nil {
		return err
	}
	asked := request.Discard{Group: handlers.LinkOf(r), Items: items}
	return p.previewOrSubmit(w, r, asked, func(change view.Change) templ.Component {
		return view.DiscardPage(change, p.fleet.GroupStatus(r.Context(), asked.Group).Group != nil)
	})
}

// readAction reads all of an action but its sizes from the address. What is kept goes to the member that left it, unless
// another is named.
func (p *Pages) readAction(r *http.Request, verb job.ActionVerb) (action kind.Action, err error) {
	query := r.URL.Query()
	action = kind.Action{Verb: verb, VMs: query["vm"], Snapshot: query.Get("snapshot"), Job: query.Get("job"),
		Request: query.Get("request"), Stop: query.Get("stop") == "true"}
	if action.Kept, err = handlers.ParseLinks(query["item"]); err != nil || verb != job.GiveKept || len(action.VMs) > 0 {
		return action, err
	}
	all, err := p.service.Kept(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
	if i := slices.IndexFunc(all, func(kept fleet.Kept) bool { return slices.Contains(action.Kept, kept.Link) }); i >= 0 {
		action.VMs = []string{all[i].Member}
	}
	return action, err
}
