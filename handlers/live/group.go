package live

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/plan"
	view "drover/views/live"
)

func (p *Pages) drawGroup(r *http.Request) (templ.Component, error) {
	return p.groupBody(r, p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r)))
}

func (p *Pages) streamGroup(w http.ResponseWriter, r *http.Request) error {
	link := handlers.LinkOf(r)
	changed, stop := p.fleet.Watch(link)
	defer stop()
	return handlers.Serve(w, r, handlers.Feed{Changed: changed, Every: 5 * time.Second, Send: func(s *handlers.Stream) (bool, error) {
		seen := p.fleet.GroupStatus(r.Context(), link)
		return false, p.snapshots.send(s, r, source{view: seen}, p.orGone(func(r *http.Request) (templ.Component, error) { return p.groupBody(r, seen) }))
	}})
}

func (p *Pages) groupBody(r *http.Request, seen fleet.GroupStatus) (body templ.Component, err error) {
	const events = 40
	if seen.Group == nil {
		return nil, seen.Err
	}
	v := &view.Group{Group: seen.Group, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
	if v.History, err = p.fleet.History(r.Context(), seen.Group.Link, events); err == nil {
		v.Care, err = p.careOf(r, seen.Group, seen.Err)
	}
	return view.GroupBody(v), err
}

// serialTail is how much of a serial console is shown.
const serialTail = 64 << 10

// terminalCodes are the colours, cursor movements and other controls that a console holds among its text.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]`)

func (p *Pages) showVM(w http.ResponseWriter, r *http.Request) error {
	seen := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	if seen.Group == nil || !seen.Group.Detailed() && seen.Err != nil {
		return seen.Err
	}
	vm, found := seen.Group.VM(r.PathValue("vm"))
	if !found {
		return handlers.NotFound(seen.Group.Link.Name + " has no VM named " + plan.Quote(r.PathValue("vm")) + ". It may have been replaced.")
	}
	return handlers.Render(w, r, http.StatusOK, view.VMPage(view.VM{Group: seen.Group, VM: vm, Console: p.consoleOf(r, vm.Link, vm.GetInstanceStatus())}))
}

// consoleOf reads the console of a VM in a status, for those who may see it. Google serves none of a VM that is off.
func (p *Pages) consoleOf(r *http.Request, vm plan.Link, status string) view.Console {
	console := view.Console{Status: status}
	if !handlers.Actor(r).SeesSecrets(vm.Project) {
		console.Text = access.Hidden
	} else if !slices.Contains([]string{"", "TERMINATED", "STOPPED", "SUSPENDED"}, status) {
		text, err := p.fleet.Serial(r.Context(), vm, serialTail)
		console.Text, console.Fault = strings.TrimSpace(terminalCodes.ReplaceAllString(text, "")), problemOf(err, vm.Project)
	}
	return console
}
