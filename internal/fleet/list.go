package fleet

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	// detailLife is how long a settled group that nobody looks at keeps its VMs in the reading.
	detailLife = 2 * time.Minute
	// refusalLife is how long the watcher does without a template or an image that Google would not show.
	refusalLife = 10 * time.Minute
)

// list reads all of a project's groups, without their VMs.
func (f *Fleet) list(ctx context.Context, p *project) {
	began := time.Now()
	var listed gcp.Aggregated[*computepb.InstanceGroupManager]
	err := parallel.Survive(f.log, func() (err error) {
		listed, err = f.cloud.Groups(gcp.InForeground(ctx), p.id)
		if err == nil {
			f.readShapes(gcp.InForeground(ctx), p, listed.Items)
		}
		return err
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	p.listing = false
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = f.survive(func() { f.applyList(p, listed, began) })
	}
	p.budget.holdIfRateLimited(err)
	switch {
	case err != nil && p.status.Err == nil:
		f.log.Warn("cannot list groups; keeping the last reading", "project", p.id, "error", err)
	case err == nil && p.status.Err != nil:
		f.log.Info("listing groups again", "project", p.id)
	}
	p.status.Err = err
	if err != nil {
		p.retry.fail()
		p.status.UnreadSince = p.status.unread(append([]string{""}, p.status.Unreachable...), began)
	} else {
		f.listed.send()
		p.status = ProjectStatus{Project: p.id, ReadAt: began, Unreachable: listed.Unreachable, UnreadSince: p.status.unread(listed.Unreachable, began)}
		p.pages, p.retry = pages(len(listed.Items)), backoff{}
		p.status.StaleAt = staleAfter(p.listPace(true))
	}
	f.overview = nil
	f.viewers.notify()
	p.wake.send()
}

// applyList folds a list into the readings. What was read after the list began is newer, and stays.
func (f *Fleet) applyList(p *project, listed gcp.Aggregated[*computepb.InstanceGroupManager], began time.Time) {
	present := make(map[plan.Link]bool, len(listed.Items))
	for _, manager := range listed.Items {
		e := p.entry(plan.LinkOf(manager.GetSelfLink()))
		present[e.link] = true
		if began.After(e.knownAt) && e.pending == nil {
			f.applyListed(p, e, manager, began)
		}
	}
	for link, e := range p.groups {
		if present[link] || !began.After(e.knownAt) || e.pending != nil {
			continue
		}
		switch {
		case e.latest != nil && len(listed.Unreachable) > 0:
			// Only asking for the group itself can show that it is gone.
			e.needsRead = e.needsRead || !leftOut(listed.Unreachable, link.Location)
		case e.latest != nil:
			e.err = errGone(link)
			f.publish(e, nil, began)
		case len(e.viewers) == 0:
			delete(p.groups, link)
		}
	}
}

func (f *Fleet) applyListed(p *project, e *entry, manager *computepb.InstanceGroupManager, began time.Time) {
	before := sameGroup(e.latest, manager)
	g := nextReading(before, e.link, manager, began)
	changed := before == nil || g.Manager != before.Manager
	settled := g.Stable() && g.State != Troubled && g.downSince.IsZero() && len(e.viewers) == 0 && !e.polled(g) &&
		!slices.ContainsFunc(g.VMs, func(vm VM) bool { return vm.Idle() && vm.Report.Down() && !vm.Standby() && !g.GKE() })
	if changed {
		e.probedAt = time.Time{}
	}
	switch {
	case g.Detailed() && settled && (changed || began.Sub(g.VMsReadAt) > detailLife):
		g.VMs, g.VMsReadAt, g.Errors, g.Surroundings = nil, time.Time{}, nil, Surroundings{sources: g.sources}
		e.needsRead = false
	case g.Detailed():
		e.needsRead = e.needsRead || changed
	default:
		e.needsRead = false
	}
	g.dropOutdated()
	if g.Template == nil {
		g.Shape = p.shapes[g.Newest().Template]
	}
	if e.latest == nil || !g.Detailed() && len(e.viewers) == 0 && g.Stable() {
		e.err, e.retry = nil, backoff{}
	}
	f.assess(p, e, g)
	f.publish(e, g, began)
}

// readShapes learns the shapes of the templates that the listed groups use. Templates never change, so it costs nothing
// while there is no new one.
func (f *Fleet) readShapes(ctx context.Context, p *project, managers []*computepb.InstanceGroupManager) {
	const few = 3
	f.mu.Lock()
	known, listedAt := p.shapes, p.shapedAt
	f.mu.Unlock()

	shapes, unknown := map[plan.Link]Shape{}, map[plan.Link]bool{}
	for _, manager := range managers {
		template := (&Group{Manager: manager}).Newest().Template
		if shape, ok := known[template]; ok && (shape.missedAt.IsZero() || time.Since(shape.missedAt) < refusalLife) {
			shapes[template] = shape
		} else if !template.IsZero() {
			unknown[template] = true
		}
	}

	ctx, cancel := context.WithTimeout(ctx, 2*surroundingsTimeout)
	defer cancel()
	calls := 0
	switch {
	case len(unknown) <= few:
		for link := range unknown {
			calls++
			if template, err := f.cloud.Template(ctx, link); err == nil {
				shapes[link] = shapeOf(template.GetProperties())
			} else if !gcp.ClassOf(err).Passing() {
				shapes[link] = Shape{missedAt: time.Now()}
			}
		}
	case time.Since(listedAt) >= idlePace:
		listedAt = time.Now()
		templates, err := f.cloud.Templates(ctx, p.id)
		calls = pages(len(templates.Items))
		if gcp.ClassOf(err).Passing() {
			break
		}
		for link := range unknown {
			shapes[link] = Shape{missedAt: listedAt}
		}
		for _, template := range templates.Items {
			if link := plan.LinkOf(template.GetSelfLink()); unknown[link] {
				shapes[link] = shapeOf(template.GetProperties())
			}
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	p.shapes, p.shapedAt = shapes, listedAt
	p.budget.charge(forWatcher, calls)
}
