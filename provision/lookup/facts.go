package lookup

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// maxAsked bounds the look-ups of one kind that a plan can cause. It is past what a VM can attach.
const maxAsked = 130

// Facts gathers what is needed to resolve and check a stated plan, side by side. It never fails: a look-up that does
// is recorded in the facts. Image families stay on the images that pins give them, which are read too. The caller owns
// the result, and may set its Running.
func (c *Cache) Facts(ctx context.Context, stated *plan.Plan, pins map[plan.Link]plan.Link) *plan.Facts {
	facts := &plan.Facts{At: time.Now(), Pins: pins}
	if !segment.MatchString(stated.Project) {
		return facts
	}
	p, _ := plan.Resolve(stated, facts)
	g := &gathering{Cache: c, ctx: ctx, plan: p, facts: facts}
	g.place()
	g.images()
	g.disks()
	g.networks(p.Instance)
	g.addresses()
	g.group()
	g.cluster()
	g.all.Wait()
	return facts
}

// WithImages returns a copy of some facts, which may be nil, that also knows the images of the resolved plans given.
func (c *Cache) WithImages(ctx context.Context, facts *plan.Facts, resolved ...*plan.Plan) *plan.Facts {
	with := *cmp.Or(facts, &plan.Facts{})
	with.Images = maps.Clone(with.Images)
	for _, p := range resolved {
		g := &gathering{Cache: c, ctx: ctx, plan: p, facts: &with}
		g.images()
		g.all.Wait()
	}
	return &with
}

// Template looks an instance template up.
func (c *Cache) Template(ctx context.Context, link plan.Link) plan.Answer[*computepb.InstanceTemplate] {
	if !askable(link, plan.Templates) {
		return plan.Answer[*computepb.InstanceTemplate]{}
	}
	return answer(byLink(ctx, c, link, keepProject, c.cloud.Template))
}

// segment matches what can stand in a URL as one name. The checks refuse anything else, so it is not worth asking for.
var segment = regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]{0,99}$`)

func askable(link plan.Link, collection plan.Collection) bool {
	return link.Collection == collection && segment.MatchString(link.Project) &&
		segment.MatchString(cmp.Or(link.Location, "global")) && segment.MatchString(cmp.Or(link.Family(), link.Name))
}

type gathering struct {
	*Cache
	ctx  context.Context
	plan *plan.Plan
	all  parallel.WaitGroup
	// writing guards the maps of facts.
	writing sync.Mutex
	facts   *plan.Facts
}

func answer[T any](value T, err error) plan.Answer[T] {
	switch {
	case err == nil:
		return plan.Found(value)
	case gcp.ClassOf(err) == gcp.NotFound:
		return plan.Answer[T]{Missing: true}
	default:
		return plan.Answer[T]{Err: err}
	}
}

func keyed[T named](l listing[T], err error) plan.Answer[map[string]T] { return answer(l.byName, err) }

// gather fills one entry of a map of facts in the background, unless that has been begun.
func gather[K comparable, V any](g *gathering, into *map[K]V, key K, ask func() V) {
	g.writing.Lock()
	defer g.writing.Unlock()
	if _, begun := (*into)[key]; begun || len(*into) >= maxAsked {
		return
	}
	if *into == nil {
		*into = map[K]V{}
	}
	var pending V
	(*into)[key] = pending
	g.all.Go(func() {
		value := ask()
		g.writing.Lock()
		defer g.writing.Unlock()
		(*into)[key] = value
	})
}

// gatherLink is gather for one of a project's resources.
func gatherLink[T any](g *gathering, into *map[plan.Link]plan.Answer[T], link plan.Link, ask func(context.Context, plan.Link) (T, error)) {
	gather(g, into, link, func() plan.Answer[T] { return answer(byLink(g.ctx, g.Cache, link, keepProject, ask)) })
}

func (g *gathering) place() {
	project, region := g.plan.Project, g.plan.Region()
	g.all.Go(func() {
		g.facts.Project = answer(cached(g.ctx, g.Cache, "project "+project, keepProject, func(ctx context.Context) (*computepb.Project, error) {
			return g.cloud.Project(ctx, project)
		}))
	})
	g.all.Go(func() {
		g.facts.Zones = answer(g.Zones(g.ctx, project))
		for _, zone := range g.facts.Zones.Value {
			if plan.RegionOf(zone.GetName()) == region {
				gather(g, &g.facts.Offers, zone.GetName(), func() plan.Offers { return g.offers(zone.GetName()) })
				g.reservations(zone.GetName())
			}
		}
	})
	if segment.MatchString(region) {
		g.all.Go(func() {
			g.facts.Region = answer(cached(g.ctx, g.Cache, "region "+project+" "+region, keepProject, func(ctx context.Context) (*computepb.Region, error) {
				return g.cloud.Region(ctx, project, region)
			}))
		})
	}
}

func (g *gathering) offers(zone string) (offers plan.Offers) {
	var lists parallel.WaitGroup
	lists.Go(func() { offers.DiskTypes = keyed(g.diskTypes(g.ctx, g.plan.Project, zone)) })
	lists.Go(func() { offers.Accelerators = keyed(g.accelerators(g.ctx, g.plan.Project, zone)) })
	offers.MachineTypes = keyed(g.machineTypes(g.ctx, g.plan.Project, zone))
	lists.Wait()
	return offers
}

func (g *gathering) images() {
	for _, link := range g.plan.Images() {
		if askable(link, plan.Images) {
			gather(g, &g.facts.Images, link, func() plan.Answer[*computepb.Image] { return answer(g.Image(g.ctx, link)) })
		}
	}
}

func (g *gathering) disks() {
	for _, disk := range g.plan.Instance.GetDisks() {
		if link := g.plan.SourceLink(disk); askable(link, plan.Disks) && link.Location != "" && g.plan.OwnDisk(disk.GetSource()) < 0 {
			gatherLink(g, &g.facts.Disks, link, g.cloud.Disk)
		}
	}
}

func (g *gathering) networks(vm *computepb.InstanceProperties) {
	for i, nic := range vm.GetNetworkInterfaces() {
		network, subnet := g.plan.NetworkOf(nic)
		host := cmp.Or(subnet.Project, network.Project)
		if !segment.MatchString(host) {
			continue
		}
		if askable(subnet, plan.Subnetworks) && subnet.Regional() {
			gatherLink(g, &g.facts.Subnetworks, subnet, g.cloud.Subnetwork)
		}
		// An account may use a Shared VPC's subnet without the right to list its host's networks.
		if nic.GetSubnetwork() == "" || host == g.plan.Project {
			gather(g, &g.facts.Networks, host, func() plan.Answer[[]*computepb.Network] { return answer(g.Networks(g.ctx, host)) })
		}
		if i == 0 && len(g.plan.Group.GetAutoHealingPolicies()) > 0 {
			gather(g, &g.facts.Firewalls, host, func() plan.Answer[[]*computepb.Firewall] { return answer(g.Firewalls(g.ctx, host)) })
		}
	}
}

func (g *gathering) addresses() {
	project, region := g.plan.Project, g.plan.Region()
	fixed := slices.ContainsFunc(g.plan.Instance.GetNetworkInterfaces(), func(nic *computepb.NetworkInterface) bool {
		return slices.ContainsFunc(nic.GetAccessConfigs(), func(access *computepb.AccessConfig) bool { return access.GetNatIP() != "" })
	})
	if fixed && segment.MatchString(region) {
		g.all.Go(func() {
			g.facts.Addresses = answer(cached(g.ctx, g.Cache, "addresses "+project+" "+region, keepProject, func(ctx context.Context) ([]*computepb.Address, error) {
				return g.cloud.Addresses(ctx, project, region)
			}))
		})
	}
}

func (g *gathering) reservations(zone string) {
	if zones := g.plan.Zones(); zones != nil && !slices.Contains(zones, zone) {
		return
	}
	for _, link := range g.plan.Reservations(g.plan.Properties(nil)) {
		link.Location = zone
		if askable(link, plan.Reservations) {
			gatherLink(g, &g.facts.Reservations, link, g.cloud.Reservation)
		}
	}
}

func (g *gathering) cluster() {
	if link := g.plan.Key().Pool().ClusterLink(); g.plan.Kind.Info().InCluster && link.Location != "" && askable(link, plan.Clusters) {
		g.all.Go(func() { g.facts.Cluster = answer(byLink(g.ctx, g.Cache, link, keepProject, g.cloud.Cluster)) })
	}
}

func (g *gathering) group() {
	for _, policy := range g.plan.Group.GetAutoHealingPolicies() {
		if link := plan.LinkOf(policy.GetHealthCheck()); askable(link, plan.HealthChecks) && link != g.plan.HealthCheckLink() {
			gatherLink(g, &g.facts.HealthChecks, link, g.cloud.HealthCheck)
		}
	}
	if link := plan.LinkOf(g.plan.Group.GetInstanceTemplate()); askable(link, plan.Templates) {
		g.all.Go(func() {
			g.facts.Template = g.Template(g.ctx, link)
			g.networks(g.facts.Template.Value.GetProperties())
		})
	}
}
