package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/plan"
)

// zoneIncidentsLife is how long the groups of a zone share one list of its repairs and preemptions.
const zoneIncidentsLife = 2 * time.Second

// readCauses reads the parts of the surroundings that could explain a group's symptoms. They depend on its template.
func (r *groupRead) readCauses(ctx context.Context, g *Group, s symptoms) {
	if g.mayHaveIncidents() {
		life := time.Minute
		if s.disturbed || g.ChangedAt.After(g.read.incidents.at) {
			life = 5 * time.Second
		}
		r.part(&g.read.incidents, g.Link, life, func() int { return r.readIncidents(ctx, g) })
	}
	failures := g.failures(time.Time{})
	if wanted := g.unknownTemplates(failures); len(wanted) > 0 {
		r.part(&g.read.templates, wanted[0], 10*time.Second, func() int { return r.readTemplates(ctx, g, wanted) })
	}
	r.parts.Wait()

	if s.unhealthy || len(g.incidents(time.Time{}, false)) > 0 && g.Counts().Serving < len(g.VMs) {
		r.part(&g.read.firewalls, g.network(), 30*time.Second, func() int {
			rules, err := r.fleet.cloud.Firewalls(ctx, g.network().Project)
			if !gcp.ClassOf(err).Passing() {
				g.Firewalls, g.FirewallsKnown = rules, err == nil
			}
			return pages(len(rules))
		})
	}
	for _, f := range failures {
		shape := g.shapeFor(f)
		machine := shape.MachineType
		if _, known := g.offering[machine]; !known && machine != "" && stockOut(f.code) {
			vm := g.templateAt(f.template).GetProperties()
			likes := g.likeMachines(shape, vm)
			r.part(&g.read.offering, plan.Link{Name: machine}, time.Minute, func() int { return r.readOffering(ctx, g, machine, likes, vm) })
			break
		}
	}
	// Setting the machines writes to the VMs, which the other parts read.
	var instances []*computepb.Instance
	if unknown := g.unknownMachines(); len(unknown) > 0 && (r.viewed || s.unhealthy || s.unserved) {
		life := time.Duration(pages(len(g.VMs))) * 3 * time.Second
		r.part(&g.read.machines, g.Link, life, func() (calls int) {
			instances, calls = r.fleet.instances(ctx, g, unknown)
			return calls
		})
	}
	r.parts.Wait()
	g.setMachines(instances)
}

// templateAt returns one of the templates that VMs are made from, or nil if it has not been read. The zero link means the newest.
func (g *Group) templateAt(link plan.Link) *computepb.InstanceTemplate {
	if link.IsZero() || link == g.Newest().Template {
		return g.Template
	}
	return g.templates[link]
}

// shapeFor returns what Google was trying to make when it failed.
func (g *Group) shapeFor(f failure) Shape {
	shape := g.Shape
	if !f.template.IsZero() && f.template != g.Newest().Template {
		shape = shapeOf(g.templates[f.template].GetProperties())
	}
	if vm, ok := g.VM(f.vm.Name); ok && vm.GetPropertiesFromFlexibilityPolicy().GetMachineType() != "" {
		shape.MachineType = plan.ShortName(vm.GetPropertiesFromFlexibilityPolicy().GetMachineType())
	}
	return shape
}

// unknownTemplates lists a few unread templates, other than the newest, that failures or ailing VMs belong to.
func (g *Group) unknownTemplates(failures []failure) (links []plan.Link) {
	const few = 3
	newest := g.Newest().Template
	want := func(link plan.Link) {
		if !link.IsZero() && link != newest && g.templates[link] == nil && len(links) < few && !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	for _, f := range failures {
		want(f.template)
	}
	for _, vm := range g.VMs {
		if !vm.UnwellSince.IsZero() || vm.GetCurrentAction() == "RECREATING" {
			want(vm.Intended().Template)
		}
	}
	return links
}

func (r *groupRead) readTemplates(ctx context.Context, g *Group, wanted []plan.Link) (calls int) {
	templates := map[plan.Link]*computepb.InstanceTemplate{}
	maps.Copy(templates, g.templates)
	for _, link := range wanted {
		if template, err := r.fleet.cloud.Template(ctx, link); err == nil {
			templates[link] = template
		}
	}
	g.templates = templates
	return len(wanted)
}

func (r *groupRead) readIncidents(ctx context.Context, g *Group) (calls int) {
	var incidents []Incident
	for _, zone := range g.Zones() {
		operations, err := r.fleet.zoneIncidents(ctx, g.Link.Project, zone, &calls)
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

// zoneIncidents returns a shared list that has all that the last survey found, and adds what it cost to calls.
func (f *Fleet) zoneIncidents(ctx context.Context, project, zone string, calls *int) ([]*computepb.Operation, error) {
	f.mu.Lock()
	p := f.project(project)
	if p.zoneIncidents[zone] == nil {
		p.zoneIncidents[zone] = &inflight.Latest[[]*computepb.Operation]{}
	}
	lists, fresh := p.zoneIncidents[zone], inflight.Freshness{After: later(p.surveyedAt, time.Now().Add(-zoneIncidentsLife))}
	f.mu.Unlock()
	return lists.Get(ctx, fresh, func(ctx context.Context) ([]*computepb.Operation, error) {
		operations, err := f.cloud.PreemptionsAndRepairs(ctx, project, zone)
		*calls += pages(len(operations))
		return operations, err
	})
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
func (f *Fleet) instances(ctx context.Context, g *Group, wanted []plan.Link) (found []*computepb.Instance, calls int) {
	const few = 3
	base := g.baseName()
	if len(wanted) > few {
		named := func(vm plan.Link) bool { return strings.HasPrefix(vm.Name, base+"-") }
		for _, zone := range g.Zones() {
			if slices.ContainsFunc(wanted, func(vm plan.Link) bool { return vm.Location == zone && named(vm) }) {
				instances, _ := f.cloud.Instances(ctx, g.Link.Project, zone, "name eq "+base+"-.*")
				calls += pages(len(instances))
				found = append(found, instances...)
			}
		}
		wanted = slices.DeleteFunc(wanted, named)
	}
	for _, link := range firstFew(wanted, few) {
		calls++
		if instance, err := f.cloud.Instance(ctx, link); err == nil {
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
