package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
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
	// Offering lists the zones that offer the group's machine type.
	Offering []string
	// Incidents are the last hour's preemptions and repairs, oldest first.
	Incidents []Incident

	read struct{ errors, template, autoscaler, healthCheck, firewalls, offering, incidents, machines, hook stamp }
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
	of plan.Link
	at time.Time
}

// ReadAtOf returns when the reading's autoscaler or health check was read, and for any other link when the group was.
func (g *Group) ReadAtOf(link plan.Link) time.Time {
	for _, part := range []stamp{g.read.autoscaler, g.read.healthCheck} {
		if part.of == link {
			return part.at
		}
	}
	return g.ReadAt
}

// part starts to read something, unless it was tried for the same resource less than life ago.
func (r *groupRead) part(last *stamp, of plan.Link, life time.Duration, read func() (calls int)) {
	if of.IsZero() || last.of == of && r.began.Sub(last.at) < life {
		return
	}
	*last = stamp{of, r.began}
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
type symptoms struct{ failing, unhealthy, disturbed bool }

func (g *Group) symptoms() symptoms {
	var s symptoms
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
	s := g.symptoms()
	inDepth := r.viewed || s != symptoms{} || len(g.Trouble) > 0

	r.readHook(ctx, g)
	errorsLife := time.Minute
	unsettled := !g.Stable() || r.renew
	if r.who == forJob && (unsettled || g.Counts().Serving < len(g.VMs)) {
		errorsLife = 2 * time.Second
	} else if unsettled {
		errorsLife = 10 * time.Second
	}
	r.part(&g.read.errors, g.Link, errorsLife, into(ctx, &g.Errors, r.fleet.cloud.GroupErrors, g.Link))
	if inDepth {
		template, scaler, check := g.Newest().Template, g.AutoscalerLink(), g.HealthCheckLink()
		templateLife := time.Hour
		if g.Template == nil {
			templateLife = time.Minute
		}
		if r.renew {
			g.read.autoscaler, g.read.healthCheck = stamp{}, stamp{}
		}
		r.part(&g.read.template, template, templateLife, into(ctx, &g.Template, r.fleet.cloud.Template, template))
		r.part(&g.read.autoscaler, scaler, 10*time.Second, into(ctx, &g.Autoscaler, r.fleet.cloud.Autoscaler, scaler))
		r.part(&g.read.healthCheck, check, 10*time.Second, into(ctx, &g.HealthCheck, r.fleet.cloud.HealthCheck, check))
	}
	r.parts.Wait()
	if g.Template != nil {
		g.Shape = shapeOf(g.Template)
	}
	if inDepth {
		r.readDependentParts(ctx, g, s)
	}
}

// dropOutdated forgets the parts that the group no longer refers to.
func (g *Group) dropOutdated() {
	if g.read.template.of != g.Newest().Template {
		g.Template, g.Offering, g.Shape, g.read.template = nil, nil, Shape{}, stamp{}
	}
	if g.read.autoscaler.of != g.AutoscalerLink() {
		g.Autoscaler = nil
	}
	if g.read.healthCheck.of != g.HealthCheckLink() {
		g.HealthCheck = nil
	}
}

// readDependentParts reads the parts that depend on the template.
func (r *groupRead) readDependentParts(ctx context.Context, g *Group, s symptoms) {
	if s.unhealthy {
		network := g.network()
		r.part(&g.read.firewalls, network, 30*time.Second, func() int {
			rules, err := r.fleet.cloud.Firewalls(ctx, network.Project)
			g.Firewalls, g.FirewallsKnown = rules, err == nil
			return pages(len(rules))
		})
	}
	if g.Shape.MachineType != "" && slices.ContainsFunc(g.failures(time.Time{}), func(f failure) bool { return stockOut(f.code) }) {
		r.part(&g.read.offering, g.Newest().Template, time.Hour, func() int { return r.readOffering(ctx, g) })
	}
	if g.Shape.Spot || !g.HealthCheckLink().IsZero() {
		life := time.Minute
		if s.disturbed || g.ChangedAt.After(g.read.incidents.at) {
			life = 5 * time.Second
		}
		r.part(&g.read.incidents, g.Link, life, func() int { return r.readIncidents(ctx, g) })
	}
	// Setting the machines writes to the VMs, which the other parts read.
	var instances []*computepb.Instance
	if unknown := g.unknownMachines(); len(unknown) > 0 && (r.viewed || s.unhealthy) {
		life := time.Duration(pages(len(g.VMs))) * 3 * time.Second
		r.part(&g.read.machines, g.Link, life, func() (calls int) {
			instances, calls = r.instances(ctx, g, unknown)
			return calls
		})
	}
	r.parts.Wait()
	g.setMachines(instances)
}

func (r *groupRead) readOffering(ctx context.Context, g *Group) (calls int) {
	found, _ := r.fleet.cloud.MachineTypeByZone(ctx, g.Link.Project, g.Shape.MachineType)
	var zones []string
	for _, machineType := range found.Items {
		zones = append(zones, plan.ShortName(machineType.GetZone()))
	}
	slices.Sort(zones)
	g.Offering = zones
	return 1
}

func (r *groupRead) readIncidents(ctx context.Context, g *Group) (calls int) {
	var incidents []Incident
	for _, zone := range g.Zones() {
		operations, err := r.fleet.cloud.PreemptionsAndRepairs(ctx, g.Link.Project, zone)
		calls += pages(len(operations))
		if err != nil {
			return calls
		}
		for _, operation := range operations {
			link, at := plan.LinkOf(operation.GetTargetLink()), gcp.Time(operation.GetInsertTime())
			if vm, ours := g.VM(link.Name); ours && r.began.Sub(at) < incidentLife && !at.Before(g.CreatedAt()) {
				incidents = append(incidents, Incident{VM: vm.Link, Time: at, Preempted: operation.GetOperationType() == gcp.Preemption})
			}
		}
	}
	slices.SortStableFunc(incidents, func(a, b Incident) int { return a.Time.Compare(b.Time) })
	g.Incidents = incidents
	return calls
}

func (g *Group) unknownMachines() []plan.Link {
	var unknown []plan.Link
	for _, vm := range g.VMs {
		if !vm.Machine.Known && vm.GetInstanceStatus() != "" && !vm.Leaving() && (vm.Running() || vm.Idle()) {
			unknown = append(unknown, vm.Link)
		}
	}
	return unknown
}

// instances reads VMs' own resources: a few one by one, and more by the name that the group gives them.
func (r *groupRead) instances(ctx context.Context, g *Group, wanted []plan.Link) (found []*computepb.Instance, calls int) {
	const few = 3
	// A base name may end in a pattern for numbering, as in web-###[1].
	base, _, _ := strings.Cut(g.Manager.GetBaseInstanceName(), "-#")
	if len(wanted) > few {
		named := func(vm plan.Link) bool { return strings.HasPrefix(vm.Name, base+"-") }
		for _, zone := range g.Zones() {
			if slices.ContainsFunc(wanted, func(vm plan.Link) bool { return vm.Location == zone && named(vm) }) {
				instances, _ := r.fleet.cloud.Instances(ctx, g.Link.Project, zone, "name eq "+base+"-.*")
				calls += pages(len(instances))
				found = append(found, instances...)
			}
		}
		wanted = slices.DeleteFunc(wanted, named)
	}
	for _, link := range wanted[:min(len(wanted), few)] {
		calls++
		if instance, err := r.fleet.cloud.Instance(ctx, link); err == nil {
			found = append(found, instance)
		}
	}
	return found, calls
}

func (g *Group) setMachines(instances []*computepb.Instance) {
	byLink := make(map[plan.Link]*computepb.Instance, len(instances))
	for _, instance := range instances {
		byLink[plan.LinkOf(instance.GetSelfLink())] = instance
	}
	for i := range g.VMs {
		if instance := byLink[g.VMs[i].Link]; instance != nil {
			g.VMs[i].setMachine(instance)
		}
	}
}

// network returns the network of the VMs' first interface, which health checks probe. It is zero if the template is
// unread or names only a subnet.
func (g *Group) network() plan.Link {
	if nics := g.Template.GetProperties().GetNetworkInterfaces(); len(nics) > 0 {
		return plan.LinkOf(nics[0].GetNetwork())
	}
	return plan.Link{}
}
