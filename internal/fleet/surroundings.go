package fleet

import (
	"context"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/health"
	"drover/internal/plan"
)

// Surroundings is what lies around a group. A part is read only when the group is looked at or shows a symptom that the
// part could explain, and one that cannot be read is left as it was.
type Surroundings struct {
	// Template is the newest version's.
	Template    *computepb.InstanceTemplate
	Autoscaler  *computepb.Autoscaler
	HealthCheck *computepb.HealthCheck
	// Firewalls are the rules of the network's project. FirewallsKnown tells none from unread.
	Firewalls      []*computepb.Firewall
	FirewallsKnown bool
	// Incidents are the last hour's preemptions and repairs, oldest first.
	Incidents []Incident
	// ResizeRequests are the newest first. ResizeRequestsErr says why they could not be read this time.
	ResizeRequests    []ResizeRequest
	ResizeRequestsErr error

	// templates are the others that ailing VMs are made from, and offering has the zones that offer each sold-out machine type.
	templates map[plan.Link]*computepb.InstanceTemplate
	offering  map[string][]string
	// errorsBehind is set if the group has been at work since its errors were read.
	errorsBehind bool

	read struct{ errors, template, templates, autoscaler, healthCheck, firewalls, offering, incidents, machines, hook, resizeRequests stamp }
	// sources are Google's, and are read along with the VMs. hook is nil unless the check hook has been asked.
	sources []health.Source
	hook    *health.Source
	// viewed is set when the reading has all that a page shows.
	viewed bool
}

// Incident is something that Google did to a VM of its own accord.
type Incident struct {
	VM   plan.Link
	Time time.Time
	// Preempted is set for a preemption. Any other incident is a repair.
	Preempted bool
}

const (
	incidentLife = time.Hour
	// surroundingsTimeout keeps a slow side read from holding back the reading.
	surroundingsTimeout = 5 * time.Second
)

// stamp records the last try at reading a part.
type stamp struct {
	// of is nil before the first. It is a pointer because every reading has room for a dozen stamps, and few have any.
	of *plan.Link
	at time.Time
}

func (s stamp) isOf(link plan.Link) bool { return s.of != nil && *s.of == link }

// ReadAtOf returns when the reading's autoscaler or health check was read, and for any other link when the group was.
func (g *Group) ReadAtOf(link plan.Link) time.Time {
	for _, part := range []stamp{g.read.autoscaler, g.read.healthCheck} {
		if part.isOf(link) {
			return part.at
		}
	}
	return g.ReadAt
}

// part starts to read something, unless it was tried for the same resource less than life ago.
func (r *groupRead) part(last *stamp, of plan.Link, life time.Duration, read func() (calls int)) {
	if of.IsZero() || last.isOf(of) && r.began.Sub(last.at) < life {
		return
	}
	*last = stamp{&of, r.began}
	r.parts.Go(func() { r.calls.Add(int32(read())) })
}

// into makes a part out of one call, whose answer replaces *to unless it fails.
func into[T any](ctx context.Context, to *T, call func(context.Context, plan.Link) (T, error), of plan.Link) func() int {
	return func() int {
		if value, err := call(ctx, of); err == nil {
			*to = value
		}
		return 1
	}
}

// symptoms are what a group's VMs show that calls for a closer look. A VM that is merely starting shows none.
type symptoms struct{ failing, unhealthy, disturbed, unserved bool }

func (r *groupRead) symptoms(g *Group) symptoms {
	s := symptoms{unserved: r.who != forJob && g.Counts().Failing > 0} // a job sees new VMs fail a balancer's check as they start
	for _, vm := range g.VMs {
		lasting := !vm.SinceExact || g.now().Sub(vm.Since) >= 10*time.Second
		s.failing = s.failing || len(vm.Failures()) > 0 && !vm.Idle()
		s.unhealthy = s.unhealthy || vm.failsCheck() && (lasting || g.now().Sub(vm.UnwellSince) >= 10*time.Second)
		s.disturbed = s.disturbed || vm.GetCurrentAction() == "RECREATING" || vm.Idle() && !vm.Running() && !vm.Standby()
	}
	return s
}

// readSurroundings brings the reading's surroundings up to date. It still has the previous verdict.
func (r *groupRead) readSurroundings(ctx context.Context, g *Group) {
	ctx, cancel := context.WithTimeout(ctx, surroundingsTimeout)
	defer cancel()
	g.dropOutdated()
	g.viewed = r.viewed
	s := r.symptoms(g)
	inDepth := r.viewed || r.suspect || s != symptoms{} || len(g.Trouble) > 0

	r.readHook(ctx, g)
	r.readErrors(ctx, g)
	r.readResizeRequests(ctx, g)
	if inDepth {
		template, scaler, check := g.Newest().Template, g.AutoscalerLink(), g.HealthCheckLink()
		templateLife := time.Hour
		if g.Template == nil {
			templateLife = time.Minute
		}
		if r.renew {
			g.read.autoscaler, g.read.healthCheck = stamp{}, stamp{}
		}
		if r.suspect {
			g.read.autoscaler, g.read.incidents = stamp{}, stamp{}
		}
		r.part(&g.read.template, template, templateLife, into(ctx, &g.Template, r.fleet.cloud.Template, template))
		r.part(&g.read.autoscaler, scaler, 10*time.Second, into(ctx, &g.Autoscaler, r.fleet.cloud.Autoscaler, scaler))
		r.part(&g.read.healthCheck, check, 10*time.Second, into(ctx, &g.HealthCheck, r.fleet.cloud.HealthCheck, check))
	}
	r.parts.Wait()
	if g.Template != nil {
		g.Shape = shapeOf(g.Template.GetProperties())
	}
	if inDepth {
		r.readCauses(ctx, g, s)
	}
}

func (r *groupRead) readErrors(ctx context.Context, g *Group) {
	stable := g.Stable()
	well := stable && g.Counts().Serving == len(g.VMs)
	g.errorsBehind = g.errorsBehind || !stable || r.renew
	life := time.Minute
	switch {
	case r.crowded && well && !r.withErrors:
		return
	case r.withErrors && well && g.errorsBehind:
		life = 0
	case r.who == forJob && (!well || r.renew):
		life = 2 * time.Second
	case !stable || r.renew:
		life = 10 * time.Second
	}
	r.part(&g.read.errors, g.Link, life, func() int {
		if listed, err := r.fleet.cloud.GroupErrors(ctx, g.Link); err == nil {
			g.Errors, g.errorsBehind = listed, !stable
		}
		return 1
	})
}

// dropOutdated forgets the parts that the group no longer refers to.
func (g *Group) dropOutdated() {
	if !g.read.template.isOf(g.Newest().Template) {
		g.Template, g.Shape, g.read.template = nil, Shape{}, stamp{}
	}
	if !g.read.autoscaler.isOf(g.AutoscalerLink()) {
		g.Autoscaler = nil
	}
	if !g.read.healthCheck.isOf(g.HealthCheckLink()) {
		g.HealthCheck = nil
	}
}
