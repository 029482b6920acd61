package sandbox

import (
	"cmp"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// What a health check makes of a VM.
const (
	healthy   = "HEALTHY"
	unhealthy = "UNHEALTHY"
	timedOut  = "TIMEOUT"
	unknown   = "UNKNOWN"
)

const (
	httpPort = 80
	// deadPort is the one port on which no image answers.
	deadPort = 9999

	useNamedPort   = "USE_NAMED_PORT"
	useServingPort = "USE_SERVING_PORT"
)

// probe is what a check of one port makes of a VM, which may not exist.
func (c *Cloud) probe(v *vm, port int32) string {
	switch {
	case v == nil || v.status(c.Now) != running:
		return unknown
	case c.Now.Before(v.Ready) || !v.Behaviour.listensOn(port) || !c.admitsProbes(networkOf(c.properties(v).NetworkInterfaces[0])):
		return timedOut
	case v.serves(c.Now):
		return healthy
	}
	return unhealthy
}

// balancerHealth is [Cloud.probe] as a load balancer reports it, with two states only.
func (c *Cloud) balancerHealth(v *vm, port int32) string {
	if c.probe(v, port) == healthy {
		return healthy
	}
	return unhealthy
}

// endOfSilence says when a check that is first used now begins to report.
func (c *Cloud) endOfSilence() time.Time {
	return c.Now.Add(cmp.Or(c.opts.CheckSilence, c.opts.BootDelay))
}

// portSettings are the fields that every protocol of a health check has.
type portSettings interface {
	GetPort() int32
	GetPortSpecification() string
}

func portSettingsOf(h *pb.HealthCheck) portSettings {
	switch h.GetType() {
	case "HTTPS":
		return h.GetHttpsHealthCheck()
	case "HTTP2":
		return h.GetHttp2HealthCheck()
	case "TCP":
		return h.GetTcpHealthCheck()
	case "SSL":
		return h.GetSslHealthCheck()
	case "GRPC":
		return h.GetGrpcHealthCheck()
	case "GRPC_WITH_TLS":
		return h.GetGrpcTlsHealthCheck()
	}
	return h.GetHttpHealthCheck()
}

func portNameOf(settings portSettings) string {
	if named, ok := settings.(interface{ GetPortName() string }); ok {
		return named.GetPortName()
	}
	return ""
}

// needsPortNumber reports whether a check has no other way to find its port.
func needsPortNumber(settings portSettings) bool {
	specification := settings.GetPortSpecification()
	return specification == "USE_FIXED_PORT" || specification == "" && portNameOf(settings) == ""
}

// probedPort returns the port that a check probes on a group's VMs, or 0 if it names one that the group lacks.
func probedPort(h *pb.HealthCheck, ports []*pb.NamedPort, serving int32) int32 {
	settings := portSettingsOf(h)
	switch specification := settings.GetPortSpecification(); {
	case specification == useServingPort:
		return serving
	case specification == useNamedPort || settings.GetPort() == 0:
		return namedPort(ports, portNameOf(settings))
	}
	return settings.GetPort()
}

// namedPort returns 0 if there is no port of that name.
func namedPort(ports []*pb.NamedPort, name string) int32 {
	for _, port := range ports {
		if port.GetName() == name {
			return port.GetPort()
		}
	}
	return 0
}
