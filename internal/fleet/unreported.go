package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/internal/health"
	"drover/internal/plan"
)

const (
	// leastGrace is the least time that a VM gets to pass its health check before that is called a problem.
	leastGrace = 30 * time.Second
	// stallTime is longer than any of a group's actions on a VM should take.
	stallTime = 15 * time.Minute
)

// unreportedProblems finds the problems that Google reports no error for, each cause before what follows from it.
// explained is set if Google does report one.
func (g *Group) unreportedProblems(since time.Time, explained bool) []Problem {
	blocked := g.blockedTemplates()
	found := []*Problem{g.preemptions(since), g.firewalled(blocked), g.repairLoop(since, blocked), g.unhealthy(blocked),
		g.stopped(), g.unserved(), g.stalled(), g.autoscaling()}
	if cmp.Or(found...) == nil && !explained {
		found = append(found, g.repairOutage(since))
	}
	var problems []Problem
	for _, problem := range found {
		if problem != nil {
			problems = append(problems, *problem)
		}
	}
	return problems
}

// grace is the time that the group itself gives a new VM to become healthy.
func (g *Group) grace() time.Duration {
	return max(time.Duration(g.healing().GetInitialDelaySec())*time.Second, leastGrace)
}

// incidents sorts the times of one kind of incident by VM.
func (g *Group) incidents(since time.Time, preempted bool) map[string][]time.Time {
	byVM := map[string][]time.Time{}
	for _, incident := range g.Incidents {
		if incident.Preempted == preempted && !incident.Time.Before(since) && g.now().Sub(incident.Time) < incidentLife {
			byVM[incident.VM.Name] = append(byVM[incident.VM.Name], incident.Time)
		}
	}
	return byVM
}

// met returns the problem if it has been met on some VM, and otherwise nil.
func (p *Problem) met() *Problem {
	if len(p.VMs) == 0 {
		return nil
	}
	return p
}

func (p *Problem) addAll(vm plan.Link, times []time.Time) {
	for _, at := range times {
		p.add(vm, at)
	}
}

// preemptions are part of life on Spot. They are a problem while a VM is down for one, or when one VM keeps losing its place.
func (g *Group) preemptions(since time.Time) *Problem {
	if len(g.Incidents) == 0 {
		return nil
	}
	p := &Problem{Kind: Preempted, Code: "compute.instances.preempted", Title: "Spot VMs are being preempted",
		Cause: "Google took Spot VMs back because it needs the capacity.",
		Next:  "The group makes them again when there is room. If it goes on, use more zones, another machine type, or standard VMs."}
	for name, times := range g.incidents(since, true) {
		if vm, ok := g.VM(name); ok && g.now().Sub(times[len(times)-1]) < errorLife && (len(times) > 1 || !vm.Serving() && !vm.Leaving()) {
			p.addAll(vm.Link, times)
		}
	}
	return p.met()
}

func (g *Group) repairLoop(since time.Time, blocked map[plan.Link]bool) *Problem {
	if len(g.Incidents) == 0 {
		return nil
	}
	p := &Problem{Kind: RepairLoop, Code: "compute.instances.repair.recreateInstance", Title: "Autohealing is going round in a loop",
		Cause: "The group keeps recreating the same VMs, because each time they fail again.",
		Next: fmt.Sprintf("Read a VM's serial console. If the application needs more than the initial delay of %d s to start, raise the delay; "+
			"if it crashes, roll out a template that works; if it is well, correct %s.", g.healing().GetInitialDelaySec(), g.checkName()) + g.firewallUnknown()}
	preempted := g.incidents(time.Time{}, true)
	for name, times := range g.incidents(since, false) {
		vm, ok := g.VM(name)
		// A VM in a loop may be healthy for part of each turn, so it is over only once a whole turn has passed quietly.
		last := len(times) - 1
		looping := ok && last > len(preempted[name]) && !vm.Leaving() && !blocked[vm.Intended().Template]
		if looping && g.now().Sub(times[last]) < 2*times[last].Sub(times[last-1])+leastGrace {
			p.addAll(vm.Link, times)
		}
	}
	return p.met()
}

// firewallUnknown returns a sentence to add where a firewall may be the cause and its rules could not be read, or "".
func (g *Group) firewallUnknown() string {
	if g.FirewallsKnown || slices.ContainsFunc(g.VMs, VM.Healthy) {
		return ""
	}
	return " Whether a firewall rule admits " + strings.Join(plan.ProbeRanges, " and ") +
		" is unknown, since Drover could not read the rules of " + cmp.Or(g.network().Project, g.Link.Project) + "."
}

// checkName names the group's own check in a sentence.
func (g *Group) checkName() string {
	check := "the health check " + g.HealthCheckLink().Name
	if port := plan.ProbePort(g.HealthCheck); port != 0 {
		check += fmt.Sprintf(" (%s, port %d)", g.HealthCheck.GetType(), port)
	}
	return check
}

// blockedTemplates says of each template in use whether no firewall rule admits the check's probes to its VMs. A VM that
// has given any answer shows that something does.
func (g *Group) blockedTemplates() map[plan.Link]bool {
	port := plan.ProbePort(g.HealthCheck)
	if !g.FirewallsKnown || port == 0 {
		return nil
	}
	blocked := map[plan.Link]bool{}
	for _, vm := range g.VMs {
		link := vm.Intended().Template
		if _, seen := blocked[link]; !seen {
			template := g.templateAt(link)
			blocked[link] = template != nil && !plan.AdmitsProbes(g.Firewalls, g.network(), template.GetProperties(), port)
		}
		blocked[link] = blocked[link] && !vm.Healthy() && vm.Health() != "UNHEALTHY"
	}
	return blocked
}

// firewalled stands in for the failed checks and the repairs that a firewall causes.
func (g *Group) firewalled(blocked map[plan.Link]bool) *Problem {
	if len(blocked) == 0 {
		return nil
	}
	p := &Problem{Kind: Unhealthy, Code: "TIMEOUT", Title: "The firewall keeps the health check out",
		Cause: fmt.Sprintf("No firewall rule of the network %s lets Google's probes reach the VMs, so %s can never pass.", g.network().Name, g.checkName()),
		Next:  "Add a rule that admits them, unless a firewall policy already does."}
	repairs := g.incidents(time.Time{}, false)
	for _, vm := range g.VMs {
		template := vm.Intended().Template
		lasting := !vm.UnwellSince.IsZero() && g.now().Sub(vm.UnwellSince) >= leastGrace
		failed := vm.Idle() && vm.Health() == "TIMEOUT" && vm.Running() || len(repairs[vm.Link.Name]) > 0
		if !blocked[template] || vm.Leaving() || !lasting && !failed {
			continue
		}
		if len(p.VMs) == 0 {
			p.Command = plan.ProbeRuleCommand(g.network(), g.templateAt(template).GetProperties(), plan.ProbePort(g.HealthCheck))
		}
		p.add(vm.Link, vm.UnwellSince)
	}
	return p.met()
}

func (g *Group) unhealthy(blocked map[plan.Link]bool) *Problem {
	if g.HealthCheckLink().IsZero() {
		return nil
	}
	if !g.Detailed() {
		return g.unverified()
	}
	p, grace := &Problem{Kind: Unhealthy, Title: "VMs do not pass the health check"}, g.grace()
	if g.checkSilent() {
		grace += health.Silence
	}
	for _, vm := range g.VMs {
		if vm.UnwellSince.IsZero() || blocked[vm.Intended().Template] {
			continue
		}
		// An idle VM has been verified, so it has no grace left.
		failing := vm.Health() == "TIMEOUT" || vm.Health() == "UNHEALTHY"
		if g.now().Sub(vm.UnwellSince) >= grace || vm.Idle() && vm.Running() && failing {
			p.add(vm.Link, vm.UnwellSince)
			if failing && p.Code != "UNHEALTHY" {
				p.Code = vm.Health()
			}
		}
	}
	if p.Code == "UNHEALTHY" {
		p.Cause = "The VMs run, but " + g.checkName() + " gets a wrong answer from them."
		p.Next = "Read a VM's serial console to see how its application started, and compare the check's path and port with what it serves."
		return p
	}
	p.Cause = "The VMs run, but " + g.checkName() + " gets no answer from them."
	p.Next = "Read a VM's serial console to see whether its application listens on that port." + g.firewallUnknown()
	return p.met()
}

// checkSilent reports whether the group's own check has judged no VM, as a new one has not.
func (g *Group) checkSilent() bool {
	return slices.ContainsFunc(g.sources, func(source health.Source) bool { return source.Name == health.AutohealingName && source.Silent() })
}

// unverified is all that a project's list can tell of health: that not one VM of the group has passed its check.
func (g *Group) unverified() *Problem {
	began := g.UnstableAt
	if g.StableAt.IsZero() {
		began = g.CreatedAt()
	}
	if actions := g.Manager.GetCurrentActions(); actions.GetVerifying() == 0 || actions.GetNone() > 0 || g.now().Sub(began) < g.grace() {
		return nil
	}
	if g.now().Sub(g.CreatedAt()) < health.Silence+g.grace() { // the check may not have started, which only the VMs can show
		return nil
	}
	return &Problem{Kind: Unhealthy, Code: "VERIFYING", Title: "VMs do not pass the health check",
		Cause: "The VMs run, but none has passed the health check " + g.HealthCheckLink().Name + ".",
		Next: "Read a VM's serial console to see how its application started, and check that a firewall rule admits " +
			strings.Join(plan.ProbeRanges, " and ") + "."}
}

func (g *Group) stopped() *Problem {
	if !g.repairsOff() {
		return nil
	}
	p := &Problem{Kind: Stalled, Code: "DO_NOTHING", Title: "VMs are down and repairs are off",
		Cause: "Some VMs have stopped, and the group is set to do nothing when one fails.",
		Next:  "Recreate them, or set the group's default action on failure to REPAIR."}
	for _, vm := range g.VMs {
		if vm.Idle() && !vm.Running() && !vm.Standby() {
			p.add(vm.Link, vm.Since)
		}
	}
	return p.met()
}

func (g *Group) stalled() *Problem {
	if g.Stable() || len(g.failures(time.Time{})) > 0 {
		return nil
	}
	p := &Problem{Kind: Stalled, Title: "VMs are making no progress",
		Cause: "The group has been busy with some VMs for far longer than usual, and Google gives no error.",
		Next:  "Look in the group's logs. A long shutdown script or connection draining can hold a VM up."}
	for _, vm := range g.VMs {
		if !vm.Idle() && !vm.failsCheck() && !g.queued(vm) && g.now().Sub(vm.Since) > stallTime {
			p.add(vm.Link, vm.Since)
		}
	}
	return p.met()
}

func (g *Group) autoscaling() *Problem {
	if g.Autoscaler.GetStatus() != "ERROR" {
		return nil
	}
	p := &Problem{Kind: Autoscaling, Code: "ERROR", Title: "The autoscaler is not working",
		Cause: "The autoscaler has stopped, so the group's size no longer follows its load.", Next: "Correct its policy."}
	if details := g.Autoscaler.GetStatusDetails(); len(details) > 0 {
		p.Code, p.Message = details[0].GetType(), details[0].GetMessage()
	}
	return p
}
