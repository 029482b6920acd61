// Package balancer simulates backend services, target pools and the legacy
// health checks of the pools.
package balancer

import (
	"cmp"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the balancers by path.
type Controller struct {
	*compute.API
	checks    *healthcheck.Controller
	instances *instance.Controller

	backends     map[string]*pb.BackendService
	targetPools  map[string]*pb.TargetPool
	legacyChecks map[string]*legacyCheck
	silentUntil  map[string]map[string]time.Time // when a backend service begins to report on each of its groups
	observers    []func(groups []string)
}

// New adds the routes and the state of the package to api.
func New(api *compute.API, checks *healthcheck.Controller, instances *instance.Controller) *Controller {
	c := &Controller{API: api, checks: checks, instances: instances}
	instances.DrainTime = c.drainTime
	c.backends = compute.ServeKept(c.API, "Backends", "backendServices", "backendService", link.InGlobal|link.InRegion, compute.AsIs[*pb.BackendService])
	c.silentUntil = sim.KeepMap[map[string]time.Time](c.World, "BackendSilence")
	c.Mutate("POST backendServices", compute.Inserting(c.API, c.insertBackend))
	c.Mutate("PUT backendServices/*", compute.Existing(c.API, c.backends, c.changeBackend))
	c.Mutate("PATCH backendServices/*", compute.Existing(c.API, c.backends, c.changeBackend))
	c.Mutate("DELETE backendServices/*", compute.Deleting(c.API, c.backends, func(r *rest.Call) { c.EndSilence(r.Path()) }))
	c.Handle("POST backendServices/*/getHealth", compute.Reading(c.backends, rest.WithBody(c.getBackendHealth)))
	c.AddUser("instanceGroups", func(group string) string {
		return values.FirstKey(c.backends, func(b *pb.BackendService) bool { return balances(b, group) })
	})
	c.AddUser("healthChecks", func(check string) string {
		return values.FirstKey(c.backends, func(b *pb.BackendService) bool { return slices.Contains(b.HealthChecks, *link.To(check)) })
	})

	c.targetPools = compute.ServeKept(c.API, "TargetPools", "targetPools", "targetPool", link.InRegion, c.showTargetPool)
	c.Mutate("POST targetPools", compute.Inserting(c.API, c.insertTargetPool))
	c.Mutate("DELETE targetPools/*", compute.Deleting(c.API, c.targetPools))
	c.Handle("POST targetPools/*/getHealth", compute.Reading(c.targetPools, rest.WithBody(c.getTargetPoolHealth)))

	c.legacyChecks = compute.ServeKept(c.API, "LegacyChecks", "httpHealthChecks", "httpHealthCheck", link.InGlobal, showLegacyCheck)
	c.Mutate("POST httpHealthChecks", c.insertLegacyCheck)
	c.Mutate("DELETE httpHealthChecks/*", compute.Deleting(c.API, c.legacyChecks))
	c.AddUser("httpHealthChecks", func(check string) string {
		return values.FirstKey(c.targetPools, func(p *pb.TargetPool) bool { return slices.Contains(p.HealthChecks, *link.To(check)) })
	})
	return c
}

// health is [instance.Controller.Probe] as a load balancer reports it, with two states only.
func (c *Controller) health(v *instance.VM, port int32) string {
	if c.instances.Probe(v, port) == healthcheck.Healthy {
		return healthcheck.Healthy
	}
	return healthcheck.Unhealthy
}

func (c *Controller) insertBackend(r *rest.Call, b *pb.BackendService) (compute.Change, error) {
	return compute.Infallible(func() {
		b.Kind, b.Id, b.SelfLink, b.CreationTimestamp = new("compute#backendService"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		_, b.Region = link.ZoneAndRegion(r.Scope)
		c.storeBackend(r.Path(), b)
	}), c.normalizeBackend(r.Path(), b)
}

func (c *Controller) changeBackend(r *rest.Call, old *pb.BackendService) (compute.Change, error) {
	b := &pb.BackendService{}
	if err := rest.DecodeChange(r, old, b); err != nil {
		return nil, err
	}
	if b.GetFingerprint() != old.GetFingerprint() {
		return nil, apierror.StaleFingerprint()
	}
	b.Kind, b.Id, b.Name, b.SelfLink, b.CreationTimestamp, b.Region = old.Kind, old.Id, old.Name, old.SelfLink, old.CreationTimestamp, old.Region
	return compute.Infallible(func() { c.storeBackend(r.Path(), b) }), c.normalizeBackend(r.Path(), b)
}

// storeBackend begins a silence for each group that is new to the service, and for all if its check is.
func (c *Controller) storeBackend(at string, b *pb.BackendService) {
	old, silence := c.backends[at], map[string]time.Time{}
	for _, backend := range b.Backends {
		group := link.Path(backend.GetGroup())
		silence[group] = c.EndOfSilence()
		if balances(old, group) && slices.Equal(old.HealthChecks, b.HealthChecks) {
			silence[group] = c.silentUntil[at][group]
		}
	}
	c.backends[at], c.silentUntil[at] = b, silence
	served := values.Map(values.Filter(b.Backends, takesTraffic), func(backend *pb.Backend) string { return link.Path(backend.GetGroup()) })
	for _, see := range c.observers {
		see(served)
	}
}

// Observe has see called whenever a backend service changes, with the instance groups that it then sends requests to.
func (c *Controller) Observe(see func(groups []string)) { c.observers = append(c.observers, see) }

func (c *Controller) normalizeBackend(service string, b *pb.BackendService) error {
	for i, check := range b.HealthChecks {
		target, err := c.Resolve("resource.healthChecks", check, "healthChecks")
		if err != nil {
			return err
		}
		b.HealthChecks[i] = *link.To(target)
	}
	for _, backend := range b.Backends {
		target, err := c.Resolve("resource.backends.group", backend.GetGroup(), "instanceGroups")
		if err != nil {
			return err
		}
		backend.Group = link.To(target)
		values.FillText(&backend.BalancingMode, "UTILIZATION")
	}
	if len(b.Backends) > 0 && len(b.HealthChecks) != 1 {
		return apierror.Invalid("resource.healthChecks", b.HealthChecks, "A backend service with instance groups needs exactly one health check.")
	}
	values.FillText(&b.Protocol, "HTTP")
	values.FillText(&b.PortName, "http")
	values.FillText(&b.LoadBalancingScheme, "EXTERNAL")
	values.Fill(&b.TimeoutSec, 30)
	b.Fingerprint = values.Digest(b)
	return c.checkBackends(service, b)
}

func balances(b *pb.BackendService, instanceGroup string) bool {
	return slices.ContainsFunc(b.GetBackends(), func(backend *pb.Backend) bool { return link.Path(backend.GetGroup()) == instanceGroup })
}

func (c *Controller) getBackendHealth(r *rest.Call, b *pb.BackendService, reference *pb.ResourceGroupReference) (any, error) {
	target := link.Path(reference.GetGroup())
	if !balances(b, target) {
		return nil, apierror.Invalid("resource.group", reference.GetGroup(), "The group is not a backend of this service.")
	}
	out, set := &pb.BackendServiceGroupHealth{Kind: new("compute#backendServiceGroupHealth")}, c.instances.FindInstanceGroup(target)
	if c.Now.Before(c.silentUntil[r.Path()][target]) || c.Faults.Has(fault.SilentBalancer(r.Name)) {
		return out, nil
	}
	port := cmp.Or(healthcheck.NamedPort(set.Spec.NamedPorts, b.GetPortName()), healthcheck.HTTPPort)
	probed := healthcheck.ProbedPort(c.checks.ByPath[link.Path(b.HealthChecks[0])], set.Spec.NamedPorts, port)
	for _, member := range set.VMs {
		v := c.instances.VMs[member]
		out.HealthStatus = append(out.HealthStatus, &pb.HealthStatus{
			Instance: link.To(member), IpAddress: &v.NICs[0].Internal, Port: &port, HealthState: new(c.health(v, probed)),
		})
	}
	return out, nil
}

// EndSilence lets a backend service report on its groups at once.
func (c *Controller) EndSilence(service string) { delete(c.silentUntil, service) }

// A Backend is a group that a backend service sends requests to.
type Backend struct {
	Service *pb.BackendService
	Group   string // the path of the instance group
	VMs     []*instance.VM
	Since   time.Time // when the service first judged the group; zero if that was long ago
}

// Backends returns every service's groups, less those that are scaled to nothing.
func (c *Controller) Backends() (all []Backend) {
	for _, at := range values.SortedKeys(c.backends) {
		for _, backend := range c.backends[at].Backends {
			group := link.Path(backend.GetGroup())
			set := c.instances.FindInstanceGroup(group)
			if set == nil || backend.CapacityScaler != nil && backend.GetCapacityScaler() == 0 {
				continue
			}
			vms := values.Map(set.VMs, func(member string) *instance.VM { return c.instances.VMs[member] })
			all = append(all, Backend{Service: c.backends[at], Group: group, VMs: vms, Since: c.silentUntil[at][group]})
		}
	}
	return all
}
