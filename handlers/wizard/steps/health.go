package steps

import (
	"cmp"
	"errors"
	"slices"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	checkPath   = "healthCheck"
	healingPath = "group.autoHealingPolicies"
)

// protocol is one type of health check. Each keeps its settings under a key of its own.
type protocol struct {
	name, label, key, port string
	hasPath                bool
}

var protocols = []protocol{
	{"HTTP", "HTTP", "httpHealthCheck", "80", true},
	{"HTTPS", "HTTPS", "httpsHealthCheck", "443", true},
	{"HTTP2", "HTTP/2", "http2HealthCheck", "443", true},
	{"TCP", "TCP", "tcpHealthCheck", "80", false},
	{"SSL", "SSL", "sslHealthCheck", "443", false},
	{"GRPC", "gRPC", "grpcHealthCheck", "443", false},
}

func (c protocol) at(field string) string { return checkPath + "." + c.key + field }

// protocolOf goes by the check's type or, where that was left out, by the settings that it has.
func protocolOf(p *plan.Plan) (protocol, bool) {
	stated := p.HealthCheck.GetType()
	index := slices.IndexFunc(protocols, func(c protocol) bool { return c.name == stated || stated == "" && p.Get(c.at("")) != "" })
	if index < 0 {
		return protocol{name: stated}, false
	}
	return protocols[index], true
}

func (e *Env) health() form.Item {
	kind := &form.Field{Path: checkPath, Label: "Health check", Control: form.Select, Choices: []form.Choice{{Label: "None"}},
		As: form.Codec{Write: writeProtocol, Read: func(p *plan.Plan, _ string) string {
			current, _ := protocolOf(p)
			return current.name
		}}}
	for _, c := range protocols {
		kind.Choices = append(kind.Choices, option(c.name, c.label))
	}
	current, known := protocolOf(e.Plan)
	existing := code(healingPath+"[0].healthCheck", "Existing health check", "Its name or link. Drover uses it and never changes it.")
	return section("Health", "Google recreates a VM that fails its check, and a rollout waits for new VMs to pass it. Without one, a VM only has to start.",
		kind,
		form.When(known, row(
			number(current.at(".port"), "Port", "", ""),
			form.When(current.hasPath, &form.Field{Path: current.at(".requestPath"), Label: "Request path", Example: "/"}),
		)),
		form.When(known || e.states(healingPath),
			number(healingPath+"[0].initialDelaySec", "Time to boot", "seconds", "A new VM is not recreated for failing its check during this time.")),
		form.When(known, fold(checkPath, "Intervals and thresholds",
			row(number(checkPath+".checkIntervalSec", "Interval", "seconds", ""), number(checkPath+".timeoutSec", "Timeout", "seconds", "")),
			row(number(checkPath+".healthyThreshold", "Passes to be healthy", "", ""), number(checkPath+".unhealthyThreshold", "Failures to be unhealthy", "", "")),
		)),
		form.When(!known || e.states(existing.Path), fold(healingPath, "Use an existing health check", existing)),
	)
}

// writeProtocol carries the port and request path over to the new type of check. Port 80 or 443 is taken to mean
// "the usual one", unless the new type only connects and so can use either.
func writeProtocol(p *plan.Plan, path, name string) error {
	if name == "" {
		if p.Get(healingPath+"[0].healthCheck") == "" {
			return unset(p, path, healingPath)
		}
		return unset(p, path)
	}
	err := p.Set(path+".type", name)
	next, known := collect.Find(protocols, func(c protocol) bool { return c.name == name })
	if !known {
		return err
	}
	for _, old := range protocols {
		if old == next || p.Get(old.at("")) == "" {
			continue
		}
		if port := p.Get(old.at(".port")); port != "80" && port != "443" || next.name == "TCP" {
			err = errors.Join(err, move(p, old.at(".port"), next.at(".port")))
		}
		if old.hasPath && next.hasPath {
			err = errors.Join(err, move(p, old.at(".requestPath"), next.at(".requestPath")))
		}
		err = errors.Join(err, unset(p, old.at("")))
	}
	return cmp.Or(err, setDefault(p, next.at(".port"), next.port))
}
