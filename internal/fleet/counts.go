package fleet

import (
	"slices"

	"drover/internal/health"
)

// Counts are a group's numbers. Without the VMs they come from Google's own counts and the balancers' word, and
// UpToDate is zero.
type Counts struct {
	Target int
	// Idle VMs are those that the group is doing nothing to, healthy or not. Busy ones are all the others.
	Idle, Busy int
	// Healthy VMs serve on the word of a source of health. In a group with no source, Serving counts those that run.
	Running, Healthy, Serving, UpToDate int
	// Failing VMs are idle, and a source of health calls them unhealthy.
	Failing int
}

// Counts counts the group's VMs.
func (g *Group) Counts() Counts {
	counts := Counts{Target: int(g.Manager.GetTargetSize()), Idle: int(g.Manager.GetCurrentActions().GetNone()), Busy: g.busy()}
	if !g.Detailed() {
		return g.countUnread(counts)
	}
	newest := g.Newest()
	for _, vm := range g.VMs {
		if vm.Running() {
			counts.Running++
		}
		if vm.Serving() && vm.Report.State != health.Running {
			counts.Healthy++
		}
		if vm.Serving() {
			counts.Serving++
		}
		if vm.Report.State == health.Unhealthy {
			counts.Failing++
		}
		if vm.Intended() == newest && (vm.Idle() || vm.GetCurrentAction() == "VERIFYING") {
			counts.UpToDate++
		}
	}
	return counts
}

// countUnread takes an idle VM to run and to pass the group's own check, since the group would otherwise be repairing
// it. The watcher reads the VMs of a group for which that does not hold.
func (g *Group) countUnread(counts Counts) Counts {
	up, checked := max(0, counts.Idle-g.standby()), !g.HealthCheckLink().IsZero()
	healthy, unhealthy := health.Tally(g.sources)
	counts.Running, counts.Failing = up+int(g.Manager.GetCurrentActions().GetVerifying()), min(up, unhealthy)
	counts.Serving = up - counts.Failing
	if !checked && len(g.sources) > 0 {
		counts.Serving = min(counts.Serving, healthy)
	}
	if checked || len(g.sources) > 0 {
		counts.Healthy = counts.Serving
	}
	return counts
}

func (g *Group) busy() (vms int) {
	for _, action := range g.Actions() {
		vms += action.VMs
	}
	return vms
}

// standby is how many VMs are meant to be stopped or suspended.
func (g *Group) standby() int {
	return int(g.Manager.GetTargetStoppedSize() + g.Manager.GetTargetSuspendedSize())
}

// Evidence says what stands behind a group's count of serving VMs. The words are part of the JSON API.
type Evidence string

// The kinds of evidence.
const (
	// Reported means that some source of health has judged the VMs.
	Reported Evidence = "reported"
	// NoSource means that the group has no source of health, so its VMs are only known to run.
	NoSource Evidence = "none"
	// Unknown means that no source has anything to say, or that the watcher has yet to ask.
	Unknown Evidence = "unknown"
)

// Evidence says whether the group's VMs may be called serving.
func (g *Group) Evidence() Evidence {
	sources := g.Sources()
	switch {
	case g.Unchecked && !g.Detailed() && len(g.Trouble) == 0:
		return Unknown
	case !g.Detailed() && !g.HealthCheckLink().IsZero(), slices.ContainsFunc(sources, health.Source.Speaks):
		return Reported
	case len(sources) == 0:
		return NoSource
	case g.Detailed() && !slices.ContainsFunc(g.VMs, VM.Running): // there is nothing to judge
		return Reported
	default:
		return Unknown
	}
}

// Doubts has a clause for each source of health that says nothing of VMs that run, or cannot be read.
func (g *Group) Doubts() (doubts []string) {
	if g.Counts().Running == 0 {
		return nil
	}
	for _, source := range g.Sources() {
		if !source.Speaks() && !notAsked(source) {
			doubts = append(doubts, source.Doubt())
		}
	}
	if len(doubts) == 0 && g.Unchecked && len(g.Trouble) == 0 {
		return []string{"its health has not been read yet"}
	}
	return doubts
}

// ServingCount returns how many of the group's VMs serve, if the reading can tell.
func (g *Group) ServingCount() (serving int, known bool) {
	return g.Counts().Serving, g.Evidence() != Unknown
}

// ServingWord is what to call the VMs of that count. Without a source of health they are only known to run.
func (g *Group) ServingWord() string {
	if g.Evidence() == NoSource {
		return "running"
	}
	return "serving"
}

// Readiness counts the VMs that serve and those that should, of which there are at least as many as given. A group is
// ready when the two meet and no VM is on its way out.
func (g *Group) Readiness(atLeast int) (serving, wanted int, ready bool) {
	leaving := false
	for _, vm := range g.VMs {
		if vm.Serving() {
			serving++
		}
		leaving = leaving || vm.GetCurrentAction() == "DELETING"
	}
	wanted = max(atLeast, int(g.Manager.GetTargetSize()))
	return serving, wanted, serving >= wanted && !leaving
}
