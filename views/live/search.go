package live

import (
	"net/netip"
	"slices"
	"strings"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

// FoundVMs are the VMs that a search of the fleet has found.
type FoundVMs struct {
	// Words are those of the search that fit no group. Each of Hosts fits them all.
	Words []string
	Hosts []fleet.Host
	// Missed says why there may be more, or is nil.
	Missed *views.Problem
}

// mostFoundVMs is how many of the VMs that a search finds are named.
const mostFoundVMs = 5

// fitsGroup reports whether a word in lower case occurs in what a group is searched by.
func fitsGroup(word string, g *fleet.Group) bool {
	if _, err := netip.ParseAddr(word); err == nil {
		return false
	}
	if strings.ContainsAny(word, "=:/") && !strings.HasSuffix(word, "=") {
		return g.Bears(word) || word == g.Link.Project
	}
	return matches(word, g.Link.Name, g.Link.Project, g.Link.Location, g.Shape.MachineType, g.Newest().Template.Name, g.Shape.Image) ||
		matches(word, g.Labels()...)
}

// FitsVM reports whether a word is a VM's address, or is part of its name.
func FitsVM(word string, host fleet.Host) bool {
	return host.Is(word) || strings.Contains(host.Link.Name, word)
}

// UnmatchedWords returns the words of a search that fit no group, and so may be about a VM.
func UnmatchedWords(overview *fleet.Overview, filter Filter) []string {
	return slices.DeleteFunc(strings.Fields(strings.ToLower(filter.Words)), func(word string) bool {
		return strings.Contains(word, "=") || slices.ContainsFunc(overview.Groups, func(g *fleet.Group) bool { return fitsGroup(word, g) })
	})
}

// search returns the test of whether a group fits every word of a search, by itself or by one of the VMs that were found.
func (f FoundVMs) search(words string) func(*fleet.Group) bool {
	hosting := map[plan.Link]bool{}
	for _, host := range f.Hosts {
		hosting[host.Group] = true
	}
	own := slices.DeleteFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return slices.Contains(f.Words, word) })
	return func(g *fleet.Group) bool {
		return (len(f.Words) == 0 || hosting[g.Link]) && !slices.ContainsFunc(own, func(word string) bool { return !fitsGroup(word, g) })
	}
}

func hostURL(host fleet.Host) string {
	if host.Group.IsZero() {
		return views.LiveURL(host.Link)
	}
	return views.VMURL(host.Group, host.Link.Name)
}

func hostFacts(host fleet.Host) string {
	facts := []string{"a single VM", host.Link.Location}
	if !host.Group.IsZero() {
		facts[0] = "a VM of " + host.Group.Name
	}
	for _, address := range host.Addresses {
		facts = append(facts, address.String())
	}
	return strings.Join(facts, " · ")
}
