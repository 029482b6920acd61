package api

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/views"
)

// Found is what a word stands for: the VMs with that name or address, and the groups with that label or image.
type Found struct {
	VMs    []Host  `json:"vms"`
	Groups []Group `json:"groups"`
}

// Host is a VM, in a group or not.
type Host struct {
	Project   string   `json:"project"`
	Zone      string   `json:"zone"`
	Name      string   `json:"name"`
	Addresses []string `json:"addresses"`
	// Group is absent for a VM that no managed group made.
	Group GroupName `json:"group,omitzero"`
	// SSH is the gcloud command that signs in to it.
	SSH string `json:"ssh"`
}

// Console is the end of a VM's serial console.
type Console struct {
	Text string `json:"text"`
}

// wholeConsole is as much of a console as Google keeps.
const wholeConsole = 1 << 20

// search fails if it finds nothing while a list cannot be read, which would look like a word that stands for nothing.
func (a *API) search(r *http.Request) (Found, error) {
	word := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("q")))
	if word == "" {
		return Found{}, handlers.BadRequest(`"q" must be a VM's name or address, a label as key=value, or an image.`)
	}
	overview := handlers.Visible(r, a.fleet.Overview(r.Context()))
	groups := slices.DeleteFunc(slices.Clone(overview.Groups), func(g *fleet.Group) bool { return !g.Bears(word) })
	var hosts []fleet.Host
	var missed error
	if !strings.Contains(word, "=") {
		hosts, missed = handlers.FindHosts(r, a.service, a.fleet, func(h fleet.Host) bool { return h.Is(word) })
	}
	if len(hosts) == 0 {
		hosts = overview.Members(word)
	}
	faults := map[string]error{}
	for _, project := range overview.Projects {
		faults[project.Project] = project.Err
		if project.ReadAt.IsZero() {
			missed = unread(project.Project, project.Err)
		}
	}
	if len(hosts)+len(groups) == 0 && missed != nil {
		return Found{}, missed
	}
	known, err := a.knownGroups(r)
	return Found{
		VMs: each(hosts, func(h fleet.Host) Host {
			return Host{Project: h.Link.Project, Zone: h.Link.Location, Name: h.Link.Name, Addresses: each(h.Addresses, netip.Addr.String),
				Group: nameOf(h.Group), SSH: views.SSHCommand(h.Link)}
		}),
		Groups: each(groups, func(g *fleet.Group) Group { return known.groupOf(g, faults[g.Link.Project]) }),
	}, err
}

func (a *API) getConsole(r *http.Request) (Console, error) {
	vm := handlers.LinkOf(r)
	if err := handlers.Actor(r).Need(access.Operator, vm.Project); err != nil {
		return Console{}, err
	}
	if !a.fleet.Watches(vm.Project) {
		return Console{}, handlers.NotFound("This server does not work in project " + vm.Project + ".")
	}
	output, err := a.fleet.Serial(r.Context(), vm, wholeConsole)
	return Console{Text: handlers.ConsoleText(output)}, err
}
