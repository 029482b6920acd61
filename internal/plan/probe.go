package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
)

// ProbeRanges are where the probes of an autohealing health check come from.
var ProbeRanges = []string{"35.191.0.0/16", "130.211.0.0/22"}

// Probe is the part of a health check that belongs to one protocol.
type Probe struct {
	// Type is the check's type, and Key the field that holds the Settings.
	Type, Key string
	// DefaultPort is 0 for gRPC, which has none.
	DefaultPort int32
	Settings    interface {
		proto.Message
		GetPort() int32
		GetPortSpecification() string
	}
}

func allProbes(check *computepb.HealthCheck) []Probe {
	return []Probe{
		{"HTTP", "httpHealthCheck", 80, check.GetHttpHealthCheck()},
		{"HTTPS", "httpsHealthCheck", 443, check.GetHttpsHealthCheck()},
		{"HTTP2", "http2HealthCheck", 443, check.GetHttp2HealthCheck()},
		{"TCP", "tcpHealthCheck", 80, check.GetTcpHealthCheck()},
		{"SSL", "sslHealthCheck", 443, check.GetSslHealthCheck()},
		{"GRPC", "grpcHealthCheck", 0, check.GetGrpcHealthCheck()},
		{"GRPC_WITH_TLS", "grpcTlsHealthCheck", 0, check.GetGrpcTlsHealthCheck()},
	}
}

// Probes returns the types of the protocols that a health check has settings for.
func Probes(check *computepb.HealthCheck) (types []string) {
	for _, probe := range allProbes(check) {
		if probe.Settings.ProtoReflect().IsValid() {
			types = append(types, probe.Type)
		}
	}
	return types
}

// ProbeOf returns the probe of a health check's type. It is zero if that type is unknown.
func ProbeOf(check *computepb.HealthCheck) Probe {
	probe, _ := collect.Find(allProbes(check), func(probe Probe) bool { return probe.Type == check.GetType() })
	return probe
}

// ProbePort returns the port that a health check probes, or 0 if it goes by a port's name or the check is nil.
func ProbePort(check *computepb.HealthCheck) int32 {
	probe := ProbeOf(check)
	if probe.DefaultPort == 0 {
		return cmp.Or(check.GetGrpcHealthCheck().GetPort(), check.GetGrpcTlsHealthCheck().GetPort())
	}
	if named, ok := probe.Settings.(interface{ GetPortName() string }); ok && named.GetPortName() != "" {
		return probe.Settings.GetPort()
	}
	return cmp.Or(probe.Settings.GetPort(), probe.DefaultPort)
}

// AdmitsProbes reports whether a network's firewall rules let Google's probes reach a port of the VMs that instance
// describes. Firewall policies are not among the rules, so false is a likelihood and not a proof.
func AdmitsProbes(rules []*computepb.Firewall, network Link, instance *computepb.InstanceProperties, port int32) bool {
	return slices.ContainsFunc(ProbeRanges, func(probes string) bool {
		var decisive *computepb.Firewall
		for _, rule := range rules {
			if LinkOf(rule.GetNetwork()) != network || !governs(rule, instance, netip.MustParsePrefix(probes), port) {
				continue
			}
			// The lowest number wins, and between equals a denial does.
			if decisive == nil || priorityOf(rule) < priorityOf(decisive) || priorityOf(rule) == priorityOf(decisive) && len(rule.GetDenied()) > 0 {
				decisive = rule
			}
		}
		return len(decisive.GetAllowed()) > 0
	})
}

func priorityOf(rule *computepb.Firewall) int32 {
	if rule.Priority == nil {
		return 1000
	}
	return rule.GetPriority()
}

// governs reports whether a rule allows or denies TCP from a whole range to a port of the VMs.
func governs(rule *computepb.Firewall, instance *computepb.InstanceProperties, from netip.Prefix, port int32) bool {
	if rule.GetDisabled() || rule.GetDirection() == "EGRESS" {
		return false
	}
	sourced := slices.ContainsFunc(rule.GetSourceRanges(), func(text string) bool {
		source, err := netip.ParsePrefix(text)
		return err == nil && source.Bits() <= from.Bits() && source.Contains(from.Addr())
	})
	targeted := len(rule.GetTargetTags())+len(rule.GetTargetServiceAccounts()) == 0 ||
		slices.ContainsFunc(instance.GetTags().GetItems(), func(tag string) bool { return slices.Contains(rule.GetTargetTags(), tag) }) ||
		slices.ContainsFunc(instance.GetServiceAccounts(), func(account *computepb.ServiceAccount) bool {
			return slices.ContainsFunc(rule.GetTargetServiceAccounts(), func(target string) bool {
				return target == account.GetEmail() || account.GetEmail() == "default" && strings.HasSuffix(target, "-compute@developer.gserviceaccount.com")
			})
		})
	return sourced && targeted &&
		(slices.ContainsFunc(rule.GetAllowed(), func(a *computepb.Allowed) bool { return coversPort(a.GetIPProtocol(), a.GetPorts(), port) }) ||
			slices.ContainsFunc(rule.GetDenied(), func(d *computepb.Denied) bool { return coversPort(d.GetIPProtocol(), d.GetPorts(), port) }))
}

func coversPort(protocol string, ports []string, port int32) bool {
	if !slices.Contains([]string{"tcp", "6", "all"}, strings.ToLower(protocol)) {
		return false
	}
	return len(ports) == 0 || slices.ContainsFunc(ports, func(span string) bool {
		first, last, _ := strings.Cut(span, "-")
		low, _ := strconv.Atoi(first)
		high, _ := strconv.Atoi(cmp.Or(last, first))
		return low <= int(port) && int(port) <= high
	})
}

// ProbeRuleCommand returns the command that adds a firewall rule to admit the probes.
func ProbeRuleCommand(network Link, instance *computepb.InstanceProperties, port int32) string {
	number := strconv.Itoa(int(port))
	command := "gcloud compute firewall-rules create allow-health-checks-" + number + "-" + network.Name[:min(len(network.Name), 36)] +
		" --project " + network.Project + " --network " + network.Name + " --allow tcp:" + number + " --source-ranges " + strings.Join(ProbeRanges, ",")
	if tags := instance.GetTags().GetItems(); len(tags) > 0 {
		command += " --target-tags " + tags[0]
	}
	return command
}
