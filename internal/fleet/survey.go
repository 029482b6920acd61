package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// Google calls a group stable while its VMs fail a balancer's check, lie stopped, or are between two repairs. A survey
// finds the groups that may be so from a few lists of the whole project, and the watcher then reads those.

const (
	surveyPace    = 30 * time.Second
	surveyTimeout = 2 * time.Minute
	// hookMemory is how long the watcher goes by what it has learnt of whether a group's plan has a check hook.
	hookMemory = 5 * time.Minute
)

// survey is what the lists say, by group. A list that was not needed, or could not be read, leaves its map empty.
type survey struct {
	// incidents has the time of each group's last repair or preemption.
	incidents map[plan.Link]time.Time
	// stopped counts the VMs that do not run.
	stopped     map[plan.Link]int
	autoscalers map[plan.Link]*computepb.Autoscaler
	hooked      map[plan.Link]bool
	// pages is the length of the longest list.
	pages int
}

// startSurvey surveys the project if that is due, and returns how long to wait before asking again.
func (f *Fleet) startSurvey(ctx context.Context, p *project, reads *sync.WaitGroup) time.Duration {
	if p.surveying || p.status.ReadAt.IsZero() || p.status.Err != nil {
		return idlePace
	}
	if wait := time.Until(later(p.surveyDue, p.budget.heldUntil)); wait > 0 {
		return wait
	}
	var groups, mayHaveHooks []*Group
	for _, e := range p.groups {
		if e.latest == nil {
			continue
		}
		groups = append(groups, e.latest)
		if f.askHook != nil && time.Since(e.hookedAt) > hookMemory {
			mayHaveHooks = append(mayHaveHooks, e.latest)
		}
	}
	began := time.Now()
	p.surveying = true
	reads.Go(func() {
		var found survey
		err := f.survive(func() { found = f.survey(ctx, p, groups, mayHaveHooks) })
		f.mu.Lock()
		defer f.mu.Unlock()
		p.surveying, p.surveyDue = false, began.Add(max(surveyPace, time.Duration(found.pages)*listPace))
		if err == nil && ctx.Err() == nil {
			p.surveyedAt = time.Now()
			_ = f.survive(func() { f.applySurvey(p, found) }) // the next survey tries again
		}
	})
	return idlePace
}

// survey reads, side by side, the lists that could say something of these groups.
func (f *Fleet) survey(ctx context.Context, p *project, groups, mayHaveHooks []*Group) survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var found survey
	var lists parallel.WaitGroup
	list := func(what string, matters func(*Group) bool, read func() (items int, err error)) {
		if !slices.ContainsFunc(groups, matters) {
			return
		}
		lists.Go(func() {
			items, err := read()
			f.mu.Lock()
			defer f.mu.Unlock()
			found.pages = max(found.pages, pages(items))
			p.budget.holdIfRateLimited(err)
			if err != nil && !p.unlisted[what] && ctx.Err() == nil {
				f.log.Warn("cannot list "+what+", so trouble may go unseen", "project", p.id, "error", err)
			}
			p.unlisted[what] = err != nil
		})
	}
	list("backend services", func(*Group) bool { return true }, func() (int, error) {
		services, err := f.backendServices(ctx, p.id, surveyPace/2)
		return len(services.list.Items), err
	})
	list("repairs and preemptions", (*Group).mayHaveIncidents, func() (int, error) {
		operations, err := f.cloud.PreemptionsAndRepairsSince(ctx, p.id, time.Now().Add(-incidentLife))
		found.incidents = lastIncidents(groups, operations.Items)
		return len(operations.Items), err
	})
	list("stopped VMs", (*Group).repairsOff, func() (int, error) {
		vms, err := f.cloud.StoppedInstances(ctx, p.id)
		found.stopped = map[plan.Link]int{}
		for _, vm := range vms.Items {
			found.stopped[groupOf(vm)]++
		}
		return len(vms.Items), err
	})
	list("autoscalers", func(g *Group) bool { return !g.AutoscalerLink().IsZero() }, func() (int, error) {
		autoscalers, err := f.cloud.Autoscalers(ctx, p.id)
		found.autoscalers = map[plan.Link]*computepb.Autoscaler{}
		for _, autoscaler := range autoscalers.Items {
			found.autoscalers[plan.LinkOf(autoscaler.GetTarget())] = autoscaler
		}
		return len(autoscalers.Items), err
	})
	lists.Go(func() { found.hooked = f.findHooks(ctx, mayHaveHooks) })
	lists.Wait()
	return found
}

// findHooks learns which groups have a check hook. It asks about no VM, so no hook is called.
func (f *Fleet) findHooks(ctx context.Context, groups []*Group) map[plan.Link]bool {
	hooked := map[plan.Link]bool{}
	for _, g := range groups {
		if hook, err := f.askHook(ctx, &Group{Link: g.Link, Manager: g.Manager}); err == nil {
			hooked[g.Link] = hook != nil
		}
	}
	return hooked
}

// lastIncidents finds each operation's group. A repair's message names it. Otherwise the VM's name begins with the
// group's base name, which several groups may share; a look at one too many does no harm.
func lastIncidents(groups []*Group, operations []*computepb.Operation) map[plan.Link]time.Time {
	byBase := map[string][]*Group{}
	for _, g := range groups {
		byBase[g.baseName()] = append(byBase[g.baseName()], g)
	}
	last := map[plan.Link]time.Time{}
	for _, operation := range operations {
		vm, at := plan.LinkOf(operation.GetTargetLink()), gcp.Time(operation.GetInsertTime())
		if time.Since(at) > incidentLife {
			continue
		}
		if group := named(operation.GetStatusMessage(), plan.Groups); !group.IsZero() {
			group.Project = vm.Project // Google writes the number there
			last[group] = later(last[group], at)
			continue
		}
		for _, g := range byBase[vm.Name[:max(0, strings.LastIndex(vm.Name, "-"))]] {
			if slices.Contains(g.Zones(), vm.Location) {
				last[g.Link] = later(last[g.Link], at)
			}
		}
	}
	return last
}

// applySurvey marks the groups whose readings do not account for what the lists say.
func (f *Fleet) applySurvey(p *project, found survey) {
	for link, e := range p.groups {
		if e.latest == nil {
			continue
		}
		if hooked, asked := found.hooked[link]; asked {
			e.hooked, e.hookedAt = hooked, time.Now()
		}
		g := *e.latest
		newIncident := found.incidents[link].After(e.incidentAt)
		stopped := g.repairsOff() && found.stopped[link] > g.standby() && !g.has(Stalled)
		unscaled := found.autoscalers[link].GetStatus() == "ERROR" && !g.has(Autoscaling)
		e.incidentAt = later(e.incidentAt, found.incidents[link])
		if newIncident || stopped || unscaled {
			e.suspectedAt = time.Now()
		}
		f.assess(p, e, &g)
		f.revise(e, &g)
	}
	f.viewers.notify()
	p.wake.send()
}

// suspect reports whether something has been heard of the group since its VMs were last read.
func (e *entry) suspect() bool { return !e.suspectedAt.IsZero() }

// polled reports whether only a read of the group's VMs can show their health. A check that repairs VMs gives itself
// away in the lists, and a backend service can be asked by itself.
func (e *entry) polled(g *Group) bool {
	return e.hooked || len(g.Manager.GetTargetPools()) > 0 && !g.GKE() || !g.HealthCheckLink().IsZero() && !g.heals()
}

// assess gives a reading that has not been published its verdict, with what the project's lists say of it.
func (f *Fleet) assess(p *project, e *entry, g *Group) {
	if !g.Detailed() {
		g.setBalancers(p.probed(g))
	}
	unread := p.surveyedAt.IsZero() || !p.services.known || e.suspect() || e.polled(g)
	g.Unchecked = slices.ContainsFunc(g.sources, unreadable) || unread && !g.Detailed()
	g.pricing = f.pricing
	g.judge()
}
