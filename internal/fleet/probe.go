package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"drover/internal/health"
	"drover/internal/plan"
)

// A probe asks a group's backend services what they make of its VMs. It takes one call for each, and no read of the group.

const (
	// probePace is for each balanced group. In a large fleet the probes' allowance makes it slower.
	probePace    = 45 * time.Second
	probesAtOnce = 32
)

var errNotAsked = errors.New("its turn has not come yet")

func notAsked(source health.Source) bool { return errors.Is(source.Err, errNotAsked) }

func isBalancer(source health.Source) bool { return !source.Service.IsZero() }

// startProbes probes the groups that are due, the longest overdue first, and returns how long to wait before asking again.
func (f *Fleet) startProbes(ctx context.Context, p *project, reads *sync.WaitGroup) time.Duration {
	if len(p.services.byGroup) == 0 || p.status.Err != nil {
		return idlePace
	}
	if wait := time.Until(p.probesDue); wait > 0 {
		return wait
	}
	var overdue []*entry
	for link := range p.services.byGroup {
		if e := p.groups[link]; e != nil && e.latest != nil && len(p.probed(e.latest)) > 0 && !e.probing && time.Since(e.askedAt()) >= probePace {
			overdue = append(overdue, e)
		}
	}
	slices.SortFunc(overdue, func(a, b *entry) int { return a.askedAt().Compare(b.askedAt()) })
	for _, e := range overdue {
		if p.probing == probesAtOnce || p.budget.delay(forProbe) > 0 {
			break
		}
		services := p.services.byGroup[e.link]
		p.budget.charge(forProbe, len(services))
		p.probing++
		e.probing, e.probedAt = true, time.Now()
		reads.Go(func() { f.probe(ctx, p, e, services) })
	}
	p.probesDue = time.Now().Add(time.Second)
	return time.Second
}

// probed returns the backend services that the watcher asks about a group.
func (p *project) probed(g *Group) []plan.Link {
	if g.GKE() {
		return nil
	}
	return p.services.byGroup[g.Link]
}

// askedAt is when the group's backend services were last asked, by a probe or with its VMs.
func (e *entry) askedAt() time.Time { return later(e.probedAt, e.latest.VMsReadAt) }

func (f *Fleet) probe(ctx context.Context, p *project, e *entry, services []plan.Link) {
	began := time.Now()
	asking, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var said []health.Source
	err := f.survive(func() { said = f.askBalancers(asking, e.link, services) })

	f.mu.Lock()
	defer f.mu.Unlock()
	p.probing--
	e.probing = false
	for _, source := range said {
		p.budget.holdIfRateLimited(source.Err)
	}
	if err == nil && ctx.Err() == nil && e.latest != nil && e.latest.VMsReadAt.Before(began) {
		_ = f.survive(func() { f.applyProbe(p, e, said) }) // the next probe tries again
	}
}

func (f *Fleet) askBalancers(ctx context.Context, group plan.Link, services []plan.Link) (said []health.Source) {
	for _, service := range services {
		statuses, err := f.cloud.BackendHealth(ctx, service, group)
		said = append(said, health.BackendService(service, statuses, err))
	}
	return said
}

// applyProbe takes in what the balancers say. A VM that they fail may be one that is starting or leaving, which only a
// read of the group can tell. That they fail every VM, or none, needs no such read, so a wide outage shows at once.
func (f *Fleet) applyProbe(p *project, e *entry, said []health.Source) {
	g := *e.latest
	sources := append(slices.DeleteFunc(slices.Clone(g.sources), isBalancer), said...)
	if slices.EqualFunc(g.sources, sources, sameWord) {
		return
	}
	healthy, unhealthy := health.Tally(said)
	if unhealthy > 0 || g.Detailed() {
		e.suspectedAt = time.Now()
		p.wake.send()
	}
	if g.Detailed() && (healthy > 0 && unhealthy > 0 || !g.Stable()) {
		return
	}
	g.sources, g.VMs = sources, slices.Clone(g.VMs)
	g.judgeVMs()
	g.trackVMs()
	f.assess(p, e, &g)
	f.revise(e, &g)
}

func sameWord(a, b health.Source) bool {
	return a.Name == b.Name && notAsked(a) == notAsked(b) && (a.Err == nil) == (b.Err == nil) && maps.Equal(a.Verdicts, b.Verdicts)
}

// setBalancers makes the services the only sources of a reading without VMs, and keeps what each has said.
func (g *Group) setBalancers(services []plan.Link) {
	var sources []health.Source
	for _, service := range services {
		source := health.BackendService(service, nil, errNotAsked)
		if i := slices.IndexFunc(g.sources, func(s health.Source) bool { return s.Service == service }); i >= 0 {
			source = g.sources[i]
		}
		sources = append(sources, source)
	}
	g.sources = sources
}
