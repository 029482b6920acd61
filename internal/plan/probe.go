package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// ProbeRanges are where the probes of an autohealing health check come from.
var ProbeRanges = []string{"35.191.0.0/16", "130.211.0.0/22"}

// ProbePort returns the port that a health check probes, or 0 if it goes by a port's name or the check is nil.
func ProbePort(check *computepb.HealthCheck) int32 {
	type probe interface {
		GetPort() int32
		GetPortName() string
	}
	port := func(p probe, usual int32) int32 {
		if p.GetPort() == 0 && p.GetPortName() != "" {
			return 0
		}
		return cmp.Or(p.GetPort(), usual)
	}
	switch check.GetType() {
	case "HTTP":
		return port(check.GetHttpHealthCheck(), 80)
	case "TCP":
		return port(check.GetTcpHealthCheck(), 80)
	case "HTTPS":
		return port(check.GetHttpsHealthCheck(), 443)
	case "HTTP2":
		return port(check.GetHttp2HealthCheck(), 443)
	case "SSL":
		return port(check.GetSslHealthCheck(), 443)
	default:
		return cmp.Or(check.GetGrpcHealthCheck().GetPort(), check.GetGrpcTlsHealthCheck().GetPort())
	}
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
