package live

import (
	"net/http"
	"slices"

	"drover/handlers"
	"drover/internal/fleet"
	view "drover/views/live"
)

// searchVMs looks among the VMs for those words of a search that fit no group. Only then does it cost a call to Google.
func (p *Pages) searchVMs(r *http.Request, overview *fleet.Overview, filter view.Filter) (found view.FoundVMs) {
	words := view.UnmatchedWords(overview, filter)
	if len(words) == 0 {
		return found
	}
	hosts, err := handlers.FindHosts(r, p.service, p.fleet, func(host fleet.Host) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !view.FitsVM(word, host) })
	})
	if len(hosts) == 0 && len(words) == 1 {
		hosts = overview.Members(words[0])
	}
	return view.FoundVMs{Words: words, Hosts: hosts, Missed: problemOf(err, "")}
}
