package live

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/lookup"
	"drover/views"
	view "drover/views/live"
)

const (
	// serialTail is how much of a serial console is shown.
	serialTail = 64 << 10
	// serialWait is how long a page that is being opened waits for a console, and serialRetryWait how long its card then does.
	serialWait      = 3 * time.Second
	serialRetryWait = 20 * time.Second
)

func (p *Pages) readVM(r *http.Request) (any, drawer) {
	status := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	return status, func(r *http.Request) (drawing, error) { return p.drawVM(r, status) }
}

func (p *Pages) drawVM(r *http.Request, status fleet.GroupStatus) (drawing, error) {
	if status.Group == nil || !status.Group.Detailed() {
		return drawing{}, cmp.Or(status.Err, lookup.ErrUnanswered)
	}
	group, name := status.Group.Link, r.PathValue("vm")
	vm, found := status.Group.VM(name)
	if !found {
		gone := status.Err // a stale reading cannot show that there is no such VM
		if gone == nil {
			gone = handlers.NotFound(group.Name + " has no VM named " + plan.Quote(name) + ". It may have been replaced.")
		}
		return drawing{body: view.VMGone(group, name, groupReading(status)), gone: gone}, nil
	}
	body := view.VMBody(view.VM{Group: status.Group, VM: vm, Reading: groupReading(status)})
	return drawing{body: body, whole: func() templ.Component {
		return view.VMPage(group, name, body, view.ConsoleCard(p.consoleOf(r, vm.Link, vm.GetInstanceStatus()), views.VMURL(group, name)))
	}}, nil
}

// consoleOf reads the console of a VM in a status, for those who may see it. Google serves none of a VM that is off.
// It is read once for each visit, since it is long and few may see it.
func (p *Pages) consoleOf(r *http.Request, vm plan.Link, status string) view.Console {
	if !handlers.Actor(r).SeesSecrets(vm.Project) {
		return view.Console{Status: status, Text: access.Hidden}
	}
	if slices.Contains([]string{"", "TERMINATED", "STOPPED", "SUSPENDED"}, status) {
		return view.Console{Status: status}
	}
	wait := serialWait
	if handlers.IsHTMX(r) {
		wait = serialRetryWait
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	text, err := p.fleet.Serial(ctx, vm, serialTail)
	if err != nil && ctx.Err() != nil {
		err = lookup.ErrUnanswered
	}
	if err != nil {
		return view.Console{Status: status, Fault: problemOf(err, vm.Project)}
	}
	return view.Console{Status: status, Text: handlers.ConsoleText(text), ReadAt: time.Now()}
}
