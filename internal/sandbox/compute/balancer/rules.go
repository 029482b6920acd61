package balancer

import (
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// These rules follow Google's "Backend services overview".

const (
	backendsField   = "resource.backends"
	modeField       = backendsField + ".balancingMode"
	scalerField     = backendsField + ".capacityScaler"
	maxDrainSeconds = 3600
)

func speaksHTTP(b *pb.BackendService) bool {
	return slices.Contains([]string{"HTTP", "HTTPS", "HTTP2", "H2C", "GRPC"}, b.GetProtocol())
}

// isPassthrough reports whether a service belongs to a regional passthrough balancer.
func isPassthrough(service string, b *pb.BackendService) bool {
	scheme := b.GetLoadBalancingScheme()
	return link.Scope(service) != link.Global && (scheme == "INTERNAL" || scheme == "EXTERNAL" && !speaksHTTP(b))
}

func takesTraffic(backend *pb.Backend) bool {
	return backend.CapacityScaler == nil || backend.GetCapacityScaler() > 0
}

// checkBackends takes a service whose defaults are filled in.
func (c *Controller) checkBackends(service string, b *pb.BackendService) error {
	if seconds := b.GetConnectionDraining().GetDrainingTimeoutSec(); seconds < 0 || seconds > maxDrainSeconds {
		return apierror.Invalid("resource.connectionDraining.drainingTimeoutSec", seconds, "Must be between 0 and %d.", maxDrainSeconds)
	}
	if len(b.Backends) > 0 && !slices.ContainsFunc(b.Backends, takesTraffic) {
		return apierror.Invalid(scalerField, 0, "At least one backend must have a capacity scaler above 0.")
	}
	for i, backend := range b.Backends {
		group := link.Path(backend.GetGroup())
		if balances(&pb.BackendService{Backends: b.Backends[:i]}, group) {
			return apierror.Invalid(backendsField+".group", backend.GetGroup(), "A group can be a backend of a service only once.")
		}
		if scope := link.Scope(service); scope != link.Global && link.Region(scope) != link.Region(link.Scope(group)) {
			return apierror.Invalid(backendsField+".group", backend.GetGroup(), "The group must be in the region of the backend service.")
		}
		if err := checkCapacity(service, b, backend); err != nil {
			return err
		}
		if err := c.checkModesMix(service, backend); err != nil {
			return err
		}
	}
	return nil
}

// checkCapacity checks one backend's mode, scaler and target capacity.
func checkCapacity(service string, b *pb.BackendService, backend *pb.Backend) error {
	mode, scaler := backend.GetBalancingMode(), backend.GetCapacityScaler()
	rates := values.Count(backend.MaxRate != nil, backend.MaxRatePerInstance != nil)
	connections := values.Count(backend.MaxConnections != nil, backend.MaxConnectionsPerInstance != nil)
	passthrough := isPassthrough(service, b)
	switch {
	case passthrough && mode != "CONNECTION":
		return apierror.Invalid(modeField, mode, "The balancing mode of a passthrough load balancer must be CONNECTION.")
	case passthrough && (backend.CapacityScaler != nil || backend.MaxUtilization != nil || rates+connections > 0):
		return apierror.Invalid(scalerField, scaler, "A backend of a passthrough load balancer has no capacity scaler and no target capacity.")
	case passthrough:
		return nil
	case scaler != 0 && (scaler < 0.1 || scaler > 1):
		return apierror.Invalid(scalerField, scaler, "Must be 0, or between 0.1 and 1.")
	case mode == "RATE" && (!speaksHTTP(b) || rates != 1):
		return apierror.Invalid(modeField, mode, "RATE needs an HTTP protocol, and one of maxRate and maxRatePerInstance.")
	case mode == "CONNECTION" && (speaksHTTP(b) || connections != 1):
		return apierror.Invalid(modeField, mode, "CONNECTION needs the protocol TCP or SSL, and one of maxConnections and maxConnectionsPerInstance.")
	case link.ScopeKind(link.Scope(link.Path(backend.GetGroup()))) == link.InRegion && (backend.MaxRate != nil || backend.MaxConnections != nil):
		return apierror.Invalid(backendsField, backend.GetGroup(), "A regional group takes maxRatePerInstance or maxConnectionsPerInstance, not a total.")
	}
	return nil
}

// checkModesMix refuses a mode that does not go with the group's mode in another service.
func (c *Controller) checkModesMix(service string, backend *pb.Backend) error {
	alone := func(mode string) bool { return mode == "UTILIZATION" || mode == "CUSTOM_METRICS" }
	mode := backend.GetBalancingMode()
	for _, key := range values.SortedKeys(c.backends) {
		for _, other := range c.backends[key].Backends {
			theirs := other.GetBalancingMode()
			if key != service && other.GetGroup() == backend.GetGroup() && theirs != mode && (alone(theirs) || alone(mode)) {
				return apierror.Invalid(modeField, mode, "The group has the incompatible balancing mode %s in '%s'.", theirs, link.Qualified(key))
			}
		}
	}
	return nil
}

// drainTime is the longest draining timeout among a group's services.
func (c *Controller) drainTime(instanceGroup string) (longest time.Duration) {
	for _, b := range c.backends {
		if balances(b, instanceGroup) {
			longest = max(longest, time.Duration(b.GetConnectionDraining().GetDrainingTimeoutSec())*time.Second)
		}
	}
	return longest
}
