// Package healthcheck simulates health checks, and says which port each probes.
package healthcheck

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Controller holds the health checks.
type Controller struct {
	*compute.API
	ByPath   map[string]*pb.HealthCheck
	OnChange func(*pb.HealthCheck) // set by the package that autoheals
}

// New adds the routes and the state of the package to api.
func New(api *compute.API) *Controller {
	c := &Controller{API: api}
	c.ByPath = compute.ServeKept(c.API, "HealthChecks", "healthChecks", "healthCheck", link.InGlobal|link.InRegion, compute.AsIs[*pb.HealthCheck])
	c.Mutate("POST healthChecks", compute.Inserting(c.API, c.insert))
	c.Mutate("PUT healthChecks/*", compute.Existing(c.API, c.ByPath, c.change))
	c.Mutate("PATCH healthChecks/*", compute.Existing(c.API, c.ByPath, c.change))
	c.Mutate("DELETE healthChecks/*", compute.Deleting(c.API, c.ByPath, func(*rest.Call) { c.Quota.Refund(link.Global, demand) }))
	return c
}

var demand = quota.Demand{"HEALTH_CHECKS": 1}

func (c *Controller) insert(r *rest.Call, h *pb.HealthCheck) (compute.Change, error) {
	return compute.Infallible(func() {
		h.Kind, h.Id, h.SelfLink, h.CreationTimestamp = new("compute#healthCheck"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		_, h.Region = link.ZoneAndRegion(r.Scope)
		c.ByPath[r.Path()] = h
		c.Quota.Charge(link.Global, demand)
	}), cmp.Or(normalize(h), c.Quota.Check(link.Global, demand))
}

func (c *Controller) change(r *rest.Call, old *pb.HealthCheck) (compute.Change, error) {
	h := &pb.HealthCheck{}
	if err := rest.DecodeChange(r, old, h); err != nil {
		return nil, err
	}
	h.Kind, h.Id, h.Name, h.SelfLink, h.CreationTimestamp, h.Region = old.Kind, old.Id, old.Name, old.SelfLink, old.CreationTimestamp, old.Region
	return compute.Infallible(func() {
		c.ByPath[r.Path()] = h
		c.OnChange(h)
	}), normalize(h)
}

func normalize(h *pb.HealthCheck) error {
	values.Fill(&h.CheckIntervalSec, 5)
	values.Fill(&h.TimeoutSec, 5)
	values.Fill(&h.HealthyThreshold, 2)
	values.Fill(&h.UnhealthyThreshold, 2)
	if n := h.GetCheckIntervalSec(); n < 1 || n > 300 {
		return apierror.Invalid("resource.checkIntervalSec", n, "Must be between 1 and 300.")
	}
	if n := h.GetTimeoutSec(); n < 1 || n > h.GetCheckIntervalSec() {
		return apierror.Invalid("resource.timeoutSec", n, "Must be at least 1 and no greater than checkIntervalSec.")
	}
	for _, n := range []int32{h.GetHealthyThreshold(), h.GetUnhealthyThreshold()} {
		if n < 1 || n > 10 {
			return apierror.Invalid("resource", n, "Thresholds must be between 1 and 10.")
		}
	}
	var stated []string
	protocol := func(name string, port **int32, usual int32, proxyHeader, requestPath **string) {
		stated = append(stated, name)
		if needsPortNumber(portSettingsOf(h)) {
			values.Fill(port, usual)
		}
		values.FillText(proxyHeader, "NONE")
		if requestPath != nil {
			values.FillText(requestPath, "/")
		}
	}
	if p := h.HttpHealthCheck; p != nil {
		protocol("HTTP", &p.Port, 80, &p.ProxyHeader, &p.RequestPath)
	}
	if p := h.HttpsHealthCheck; p != nil {
		protocol("HTTPS", &p.Port, 443, &p.ProxyHeader, &p.RequestPath)
	}
	if p := h.Http2HealthCheck; p != nil {
		protocol("HTTP2", &p.Port, 443, &p.ProxyHeader, &p.RequestPath)
	}
	if p := h.TcpHealthCheck; p != nil {
		protocol("TCP", &p.Port, 80, &p.ProxyHeader, nil)
	}
	if p := h.SslHealthCheck; p != nil {
		protocol("SSL", &p.Port, 443, &p.ProxyHeader, nil)
	}
	if h.GrpcHealthCheck != nil {
		stated = append(stated, "GRPC")
	}
	if h.GrpcTlsHealthCheck != nil {
		stated = append(stated, "GRPC_WITH_TLS")
	}
	if !slices.Equal(stated, []string{h.GetType()}) {
		return apierror.Invalid("resource.type", h.GetType(), "Exactly one protocol-specific health check must be specified, and it must match the type.")
	}
	return nil
}

// What a health check makes of a VM.
const (
	Healthy   = "HEALTHY"
	Unhealthy = "UNHEALTHY"
	TimedOut  = "TIMEOUT"
	Unknown   = "UNKNOWN"
)

// HTTPPort is the port that is served and probed when nothing says otherwise.
const HTTPPort = 80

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

// ProbedPort returns the port that a check probes on a group's VMs, or 0 if it names one that the group lacks.
func ProbedPort(h *pb.HealthCheck, ports []*pb.NamedPort, serving int32) int32 {
	settings := portSettingsOf(h)
	specification := settings.GetPortSpecification()
	switch {
	case specification == "USE_SERVING_PORT":
		return serving
	case specification == "USE_NAMED_PORT" || settings.GetPort() == 0:
		return NamedPort(ports, portNameOf(settings))
	}
	return settings.GetPort()
}

// NamedPort returns 0 if there is no port of that name.
func NamedPort(ports []*pb.NamedPort, name string) int32 {
	return values.Find(ports, func(port *pb.NamedPort) bool { return port.GetName() == name }).GetPort()
}
