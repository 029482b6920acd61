package fleet

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	poolCallsAtOnce = 8
	hookLife        = 10 * time.Second
)

// HookAsker asks the check hook of a group's plan about the group's VMs. It returns nil if there is no such hook.
type HookAsker func(context.Context, *Group) (*health.Source, error)

// AskHooksWith has the check hooks asked about the groups that have one. It must be called before any reading.
func (f *Fleet) AskHooksWith(ask HookAsker) { f.askHook = ask }

// Sources returns all that judge the group's VMs.
func (g *Group) Sources() []health.Source {
	if g.hook == nil {
		return g.sources
	}
	return append(slices.Clip(g.sources), *g.hook)
}

// WithHook returns the reading as judged with a check hook's word in place of any that it has. The hook may be nil.
func (g *Group) WithHook(hook *health.Source) *Group {
	judged := *g
	judged.hook, judged.VMs = hook, slices.Clone(g.VMs)
	judged.judgeVMs()
	return &judged
}

func (g *Group) judgeVMs() {
	sources := g.Sources()
	for i, vm := range g.VMs {
		g.VMs[i].Report = health.Judge(vm.ManagedInstance, vm.Link.Name, sources)
	}
}

// readSources asks Google's sources of health about the reading's VMs. One that cannot be read is kept, with its error.
func (r *groupRead) readSources(ctx context.Context, g *Group, members []*computepb.ManagedInstance) {
	g.sources = nil
	if !g.HealthCheckLink().IsZero() {
		g.sources = append(g.sources, health.Autohealing(members))
	}
	services, err := r.fleet.backendServices(ctx, g.Link.Project, servicesMaxAge[r.who])
	using := services.byGroup[g.Link]
	if err != nil && gcp.ClassOf(err) != gcp.Permission && len(using) == 0 {
		g.sources = append(g.sources, health.Source{Name: "the list of load balancers", Err: err})
	}
	for _, pool := range g.Manager.GetTargetPools() {
		if source, judges := r.readTargetPool(ctx, g, plan.LinkOf(pool)); judges {
			g.sources = append(g.sources, source)
		}
	}
	r.calls.Add(int32(len(using)))
	g.sources = append(g.sources, r.fleet.askBalancers(ctx, g.Link, using)...)
	g.judgeVMs()
}

// readTargetPool also reports whether the pool judges health. One without a check calls every VM unhealthy, and sends
// traffic to all of them.
func (r *groupRead) readTargetPool(ctx context.Context, g *Group, link plan.Link) (source health.Source, judges bool) {
	name := "target pool " + link.Name
	r.calls.Add(1)
	pool, err := r.fleet.cloud.TargetPool(ctx, link)
	if gcp.ClassOf(err) == gcp.NotFound || err == nil && len(pool.GetHealthChecks()) == 0 {
		return source, false
	}
	if err != nil {
		return health.Source{Name: name, Err: err}, true
	}
	members := map[plan.Link]bool{}
	for _, instance := range pool.GetInstances() {
		members[plan.LinkOf(instance)] = true
	}
	said := make([][]*computepb.HealthStatus, len(g.VMs))
	err = parallel.Each(ctx, g.VMs, poolCallsAtOnce, func(ctx context.Context, i int, vm VM) (err error) {
		if members[vm.Link] && vm.Running() && !vm.Leaving() {
			r.calls.Add(1)
			said[i], err = r.fleet.cloud.TargetPoolHealth(ctx, link, vm.Link)
		}
		return err
	})
	return health.Balancer(name, slices.Concat(said...), err), true
}

// readHook asks the check hook for a viewer or the watcher. A job asks it itself, so its reads only keep the verdict
// from going stale. The hook's last word stands where it cannot be asked in time.
func (r *groupRead) readHook(ctx context.Context, g *Group) {
	if r.fleet.askHook == nil || !r.viewed && !r.hooked {
		g.hook, g.read.hook = nil, stamp{}
		return
	}
	life := hookLife
	if !r.viewed && r.who == forJob {
		life = pollPace
	} else if g.ChangedAt.After(g.read.hook.at) {
		life = 0
	}
	asked := *g // the other parts write to the reading meanwhile
	r.part(&g.read.hook, g.Link, life, func() int {
		if hook, err := r.fleet.askHook(ctx, &asked); err == nil && ctx.Err() == nil {
			g.hook = hook
		}
		return 0
	})
}
