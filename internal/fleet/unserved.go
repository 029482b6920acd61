package fleet

import (
	"slices"
	"strings"
	"time"

	"drover/internal/health"
	"drover/internal/plan"
)

// startGrace is the least time that a new VM gets to pass a balancer's check or a hook while other VMs serve. Neither
// has an initial delay of its own.
const startGrace = 5 * time.Minute

// outsideSources are those whose verdict Google's group knows nothing of: balancers and the check hook. A GKE
// node is meant to fail the check of a Service whose pods are elsewhere, so that is no trouble.
func (g *Group) outsideSources() []health.Source {
	if g.GKE() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.Sources()), func(source health.Source) bool { return source.Name == health.AutohealingName })
}

func failedBy(sources []health.Source, vm string) bool {
	return slices.ContainsFunc(sources, func(source health.Source) bool { return source.Verdicts[vm].State == health.Unhealthy })
}

func unreadable(source health.Source) bool { return source.Err != nil }

// trackVMs notes which VMs have served, and since when an outside source fails them. The VMs must be the reading's own.
func (g *Group) trackVMs() {
	sources := g.outsideSources()
	blind := slices.ContainsFunc(sources, unreadable)
	for i := range g.VMs {
		vm := &g.VMs[i]
		vm.served = vm.served || vm.Report.State == health.Healthy
		failing := vm.Idle() && vm.Running() && failedBy(sources, vm.Link.Name)
		if failing && vm.failingSince.IsZero() {
			vm.failingSince, g.ChangedAt = g.now(), later(g.ChangedAt, g.now())
		} else if !failing && !blind {
			vm.failingSince = time.Time{}
		}
	}
}

// trackOutage notes since when outside sources have left the group with no VM that serves.
func (g *Group) trackOutage() {
	sources := g.outsideSources()
	if slices.ContainsFunc(sources, unreadable) {
		return
	}
	counts := g.Counts()
	healthy, unhealthy := health.Tally(sources)
	switch {
	case counts.Serving > 0, counts.Target == 0, len(sources) == 0:
		g.downSince, g.served = time.Time{}, healthy > 0
	case unhealthy > 0 && g.downSince.IsZero():
		g.downSince = g.now()
	}
}

// unserved finds VMs that run and that a balancer or the check hook fails. Once found, it stands until they are seen to
// serve: a source that cannot be read has not cleared them.
func (g *Group) unserved() *Problem {
	sources, earlier := g.outsideSources(), g.problem(NotServing)
	if earlier != nil && slices.ContainsFunc(sources, unreadable) {
		return earlier
	}
	down := !g.downSince.IsZero()
	p := &Problem{Kind: NotServing, Code: "UNHEALTHY", Title: "Some VMs do not serve"}
	for _, vm := range g.VMs {
		named := earlier != nil && slices.ContainsFunc(earlier.VMs, func(link plan.Link) bool { return link.Name == vm.Link.Name })
		if !vm.failingSince.IsZero() && (named || g.overdue(vm, down)) && (down || !vm.failsCheck()) {
			p.add(vm.Link, vm.failingSince)
		}
	}
	unreadDown := !g.Detailed() && (g.served || g.now().Sub(g.downSince) >= g.grace())
	if len(p.VMs) == 0 && (!down || earlier == nil && !unreadDown) {
		return nil
	}
	judges := health.Names(slices.DeleteFunc(sources, func(source health.Source) bool {
		_, unhealthy := health.Tally([]health.Source{source})
		return unhealthy == 0
	}))
	if len(judges) == 0 { // the VMs are being replaced, and none serves yet
		return earlier
	}
	which := "Some VMs run"
	if down {
		p.Title, which = "No VM serves", "The VMs run"
		p.add(plan.Link{}, g.downSince)
	}
	p.Cause = which + ", but fail the check of " + strings.Join(judges, " and ") + "."
	p.Next = "Read a VM's serial console to see what its application is doing. If it is well, compare that check with what it serves, " +
		"and see that a firewall rule admits the check's probes."
	return p
}

// overdue reports whether a VM has failed for longer than starting or a moment's hitch explains. With no VM serving,
// there is less patience.
func (g *Group) overdue(vm VM, down bool) bool {
	started := vm.failingSince
	if vm.Machine.Known && !vm.Machine.StartedAt.IsZero() && vm.Machine.StartedAt.Before(started) {
		started = vm.Machine.StartedAt
	}
	age := g.now().Sub(started)
	if down {
		return vm.served || age >= g.grace()
	}
	return (vm.served || age >= max(g.grace(), startGrace)) && g.now().Sub(vm.failingSince) >= leastGrace
}

// repairOutage finds a group that autohealing has left with no VM that serves. The initial delay would hide that.
func (g *Group) repairOutage(since time.Time) *Problem {
	if len(g.Incidents) == 0 || slices.ContainsFunc(g.VMs, VM.Serving) {
		return nil
	}
	p := &Problem{Kind: Unhealthy, Code: "compute.instances.repair.recreateInstance", Title: "No VM serves",
		Cause: "Autohealing has recreated VMs that failed, and none passes the health check " + g.HealthCheckLink().Name + " yet.",
		Next:  "Read a VM's serial console to see how its application starts, and the group's logs for why it failed."}
	for name, times := range g.incidents(since, false) {
		if vm, ok := g.VM(name); ok && !vm.Leaving() && !vm.served && g.now().Sub(times[len(times)-1]) < errorLife {
			p.addAll(vm.Link, times)
		}
	}
	return p.met()
}

// problem returns the reading's first problem of a kind, or nil. While the reading is being judged, it is of the one before.
func (g *Group) problem(kind Kind) *Problem {
	i := slices.IndexFunc(g.Trouble, func(p Problem) bool { return p.Kind == kind })
	if i < 0 {
		return nil
	}
	p := g.Trouble[i]
	p.VMs = slices.Clone(p.VMs)
	return &p
}

func (g *Group) has(kind Kind) bool { return g.problem(kind) != nil }
