package sandbox

import (
	"cmp"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

func (c *Cloud) insertBackend(r *call) (change, error) {
	b := &pb.BackendService{}
	if err := c.decodeNew(r, b); err != nil {
		return nil, err
	}
	return certain(func() {
		b.Kind, b.Id, b.SelfLink, b.CreationTimestamp = new("compute#backendService"), new(r.NewID), link(r.path()), stamp(c.Now)
		_, b.Region = placeLinks(r.Scope)
		c.storeBackend(r.path(), b)
	}), c.settleBackend(b)
}

func (c *Cloud) changeBackend(r *call, old *pb.BackendService) (change, error) {
	b := &pb.BackendService{}
	if err := decodeChange(r, old, b); err != nil {
		return nil, err
	}
	if b.GetFingerprint() != old.GetFingerprint() {
		return nil, staleFingerprint()
	}
	b.Kind, b.Id, b.Name, b.SelfLink, b.CreationTimestamp, b.Region = old.Kind, old.Id, old.Name, old.SelfLink, old.CreationTimestamp, old.Region
	return certain(func() { c.storeBackend(r.path(), b) }), c.settleBackend(b)
}

// storeBackend begins a silence for each group that is new to the service, and for all if its check is.
func (c *Cloud) storeBackend(at string, b *pb.BackendService) {
	old, silence := c.Backends[at], map[string]time.Time{}
	for _, backend := range b.Backends {
		group := pathOf(backend.GetGroup())
		silence[group] = c.endOfSilence()
		if balances(old, group) && slices.Equal(old.HealthChecks, b.HealthChecks) {
			silence[group] = c.BackendSilence[at][group]
		}
	}
	c.Backends[at], c.BackendSilence[at] = b, silence
}

func (c *Cloud) settleBackend(b *pb.BackendService) error {
	for i, check := range b.HealthChecks {
		target, err := c.refer("resource.healthChecks", check, "healthChecks")
		if err != nil {
			return err
		}
		b.HealthChecks[i] = *link(target)
	}
	for _, backend := range b.Backends {
		target, err := c.refer("resource.backends.group", backend.GetGroup(), "instanceGroups")
		if err != nil {
			return err
		}
		backend.Group = link(target)
		fillText(&backend.BalancingMode, "UTILIZATION")
	}
	if len(b.Backends) > 0 && len(b.HealthChecks) != 1 {
		return invalid("resource.healthChecks", b.HealthChecks, "A backend service with instance groups needs exactly one health check.")
	}
	fillText(&b.Protocol, "HTTP")
	fillText(&b.PortName, "http")
	fillText(&b.LoadBalancingScheme, "EXTERNAL")
	fill(&b.TimeoutSec, 30)
	b.Fingerprint = digest(b)
	return nil
}

func (c *Cloud) deleteBackend(r *call, _ *pb.BackendService) (change, error) {
	return certain(func() {
		delete(c.Backends, r.path())
		delete(c.BackendSilence, r.path())
	}), nil
}

func balances(b *pb.BackendService, instanceGroup string) bool {
	return slices.ContainsFunc(b.GetBackends(), func(backend *pb.Backend) bool { return pathOf(backend.GetGroup()) == instanceGroup })
}

// balancer returns a backend service that uses an instance group, or "".
func (c *Cloud) balancer(instanceGroup string) string {
	return firstKey(c.Backends, func(b *pb.BackendService) bool { return balances(b, instanceGroup) })
}

func (c *Cloud) getBackendHealth(r *call) (any, error) {
	b, reference := c.Backends[r.path()], &pb.ResourceGroupReference{}
	if b == nil {
		return nil, notFound(r.path())
	}
	if err := decode(r.Body, reference); err != nil {
		return nil, err
	}
	target := pathOf(reference.GetGroup())
	if !balances(b, target) {
		return nil, invalid("resource.group", reference.GetGroup(), "The group is not a backend of this service.")
	}
	out, set := &pb.BackendServiceGroupHealth{Kind: new("compute#backendServiceGroupHealth")}, c.instanceGroup(target)
	if c.Now.Before(c.BackendSilence[r.path()][target]) {
		return out, nil
	}
	port := cmp.Or(namedPort(set.Spec.NamedPorts, b.GetPortName()), httpPort)
	probed := probedPort(c.HealthChecks[pathOf(b.HealthChecks[0])], set.Spec.NamedPorts, port)
	for _, member := range set.VMs {
		v := c.VMs[member]
		out.HealthStatus = append(out.HealthStatus, &pb.HealthStatus{
			Instance: link(member), IpAddress: &v.NICs[0].Internal, Port: &port, HealthState: new(c.balancerHealth(v, probed)),
		})
	}
	return out, nil
}
