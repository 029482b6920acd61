package live

import (
	"net/http"
	"slices"
	"time"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/plan"
	view "drover/views/live"
)

func (p *Pages) watchGroup(r *http.Request) (<-chan struct{}, func()) {
	return p.fleet.Watch(handlers.LinkOf(r))
}

func (p *Pages) readGroup(r *http.Request) (any, drawer) {
	status := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	return status, func(r *http.Request) (drawing, error) {
		if status.Group == nil {
			return drawing{}, status.Err
		}
		history, err := p.lastDay(r, status.Group.Link)
		if err != nil {
			return drawing{}, err
		}
		v := &view.Group{Group: status.Group, History: history, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
		v.Silence, err = p.silenceOf(r, status.Group.Link)
		if err != nil {
			return drawing{}, err
		}
		v.Management, err = p.managementOf(r, status.Group, status.Err)
		return drawing{body: view.GroupBody(v)}, err
	}
}

// serialTail is how much of a serial console is shown.
const serialTail = 64 << 10

func (p *Pages) showVM(w http.ResponseWriter, r *http.Request) error {
	status := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	if status.Group == nil || !status.Group.Detailed() && status.Err != nil {
		return status.Err
	}
	vm, found := status.Group.VM(r.PathValue("vm"))
	if !found {
		return handlers.NotFound(status.Group.Link.Name + " has no VM named " + plan.Quote(r.PathValue("vm")) + ". It may have been replaced.")
	}
	return handlers.Render(w, r, http.StatusOK, view.VMPage(view.VM{Group: status.Group, VM: vm, Console: p.consoleOf(r, vm.Link, vm.GetInstanceStatus())}))
}

// consoleOf reads the console of a VM in a status, for those who may see it. Google serves none of a VM that is off.
func (p *Pages) consoleOf(r *http.Request, vm plan.Link, status string) view.Console {
	console := view.Console{Status: status}
	if !handlers.Actor(r).SeesSecrets(vm.Project) {
		console.Text = access.Hidden
	} else if !slices.Contains([]string{"", "TERMINATED", "STOPPED", "SUSPENDED"}, status) {
		text, err := p.fleet.Serial(r.Context(), vm, serialTail)
		console.Text, console.Fault = handlers.ConsoleText(text), problemOf(err, vm.Project)
	}
	return console
}
