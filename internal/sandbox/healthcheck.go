package sandbox

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

var healthCheckDemand = demand{"HEALTH_CHECKS": 1}

func (c *Cloud) insertHealthCheck(r *call) (change, error) {
	h := &pb.HealthCheck{}
	if err := c.decodeNew(r, h); err != nil {
		return nil, err
	}
	return certain(func() {
		h.Kind, h.Id, h.SelfLink, h.CreationTimestamp = new("compute#healthCheck"), new(r.NewID), link(r.path()), stamp(c.Now)
		_, h.Region = placeLinks(r.Scope)
		c.HealthChecks[r.path()] = h
		c.charge(global, healthCheckDemand)
	}), cmp.Or(settleHealthCheck(h), c.afford(global, healthCheckDemand))
}

func (c *Cloud) changeHealthCheck(r *call, old *pb.HealthCheck) (change, error) {
	h := &pb.HealthCheck{}
	if err := decodeChange(r, old, h); err != nil {
		return nil, err
	}
	h.Kind, h.Id, h.Name, h.SelfLink, h.CreationTimestamp, h.Region = old.Kind, old.Id, old.Name, old.SelfLink, old.CreationTimestamp, old.Region
	return certain(func() {
		c.HealthChecks[r.path()] = h
		for _, key := range sortedKeys(c.Groups) {
			if g := c.Groups[key]; c.healingCheck(g) == h {
				c.step(g)
			}
		}
	}), settleHealthCheck(h)
}

func settleHealthCheck(h *pb.HealthCheck) error {
	fill(&h.CheckIntervalSec, 5)
	fill(&h.TimeoutSec, 5)
	fill(&h.HealthyThreshold, 2)
	fill(&h.UnhealthyThreshold, 2)
	if n := h.GetCheckIntervalSec(); n < 1 || n > 300 {
		return invalid("resource.checkIntervalSec", n, "Must be between 1 and 300.")
	}
	if n := h.GetTimeoutSec(); n < 1 || n > h.GetCheckIntervalSec() {
		return invalid("resource.timeoutSec", n, "Must be at least 1 and no greater than checkIntervalSec.")
	}
	for _, n := range []int32{h.GetHealthyThreshold(), h.GetUnhealthyThreshold()} {
		if n < 1 || n > 10 {
			return invalid("resource", n, "Thresholds must be between 1 and 10.")
		}
	}
	var stated []string
	protocol := func(name string, port **int32, usual int32, proxyHeader, requestPath **string) {
		stated = append(stated, name)
		if needsPortNumber(portSettingsOf(h)) {
			fill(port, usual)
		}
		fillText(proxyHeader, "NONE")
		if requestPath != nil {
			fillText(requestPath, "/")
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
		return invalid("resource.type", h.GetType(), "Exactly one protocol-specific health check must be specified, and it must match the type.")
	}
	return nil
}

func (c *Cloud) deleteHealthCheck(r *call, h *pb.HealthCheck) (change, error) {
	user := cmp.Or(
		firstKey(c.Groups, func(g *group) bool { return g.healing().GetHealthCheck() == h.GetSelfLink() }),
		firstKey(c.Backends, func(b *pb.BackendService) bool { return slices.Contains(b.HealthChecks, h.GetSelfLink()) }))
	if user != "" {
		return nil, inUse("health_check", r.path(), user)
	}
	return certain(func() {
		delete(c.HealthChecks, r.path())
		c.refund(global, healthCheckDemand)
	}), nil
}
