package check

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/plan"
)

const (
	healingField = "group.autoHealingPolicies"
	// usualBoot is the seconds within which few VMs have booted and started their service.
	usualBoot = 60
)

func healthRules() []Rule {
	return []Rule{
		refuse("autohealing", (*checker).autohealing, refGroups, "A group has one autohealing policy, with a check that exists and a delay of at most an hour."),
		warn("autohealing-delay", (*checker).healingDelay, docTroubleGroup, "The autohealing delay is long enough for a VM to boot."),
		refuse("health-protocol", (*checker).healthProtocol, refHealthChecks, "A health check has the settings of its type and no other, with a valid port and path."),
		refuse("health-timing", (*checker).healthTiming, refHealthChecks, "Interval, timeout and thresholds are in range, and the timeout is no longer than the interval."),
		warn("health-firewall", (*checker).healthFirewall, docHealth, "A firewall rule admits Google's health checkers to the checked port.").cloud(),
	}
}

func (c *checker) autohealing() {
	for i, policy := range c.Group.GetAutoHealingPolicies() {
		path, link := plan.Item(healingField, i), plan.LinkOf(policy.GetHealthCheck())
		bound(c, path+".initialDelaySec", policy.InitialDelaySec, 0, 3600, "The autohealing delay, in seconds,")
		field := path + ".healthCheck"
		switch {
		case i > 0:
			c.at(path, "A group has one autohealing policy.").remove()
		case c.HealthCheck != nil && !link.IsZero() && link != c.HealthCheckLink():
			c.at(field, "The plan's healthCheck section already gives the group its check. Keep one of the two.").remove()
		case c.facts.HealthChecks[link].Missing:
			c.at(field, "There is no health check %s.", link)
		case link.Location != "" && link.Location != c.Region() && c.located():
			c.at(field, "A regional health check works only in its region, and this one is in %s.", link.Location)
		}
	}
}

func (c *checker) healingDelay() {
	for i, policy := range c.Group.GetAutoHealingPolicies() {
		if delay := policy.GetInitialDelaySec(); policy.GetHealthCheck() != "" && delay >= 0 && delay < usualBoot {
			c.at(plan.Item(healingField, i)+".initialDelaySec", "A VM that is not healthy %d seconds after it starts is recreated, again and again.", delay).use("300")
		}
	}
}

func (c *checker) healthProtocol() {
	const typeField = "healthCheck.type"
	check := c.HealthCheck
	blocks := plan.Probes(check)
	own := plan.ProbeOf(check)
	switch {
	case check == nil:
	case len(blocks) > 1:
		c.at(typeField, "A health check has the settings of one protocol, and this has those of %s.", strings.Join(blocks, " and "))
	case len(blocks) == 1 && blocks[0] != check.GetType():
		c.at(typeField, "The type is %s, and the settings are those of %s.", check.GetType(), blocks[0]).use(blocks[0])
	case own.Type == "":
		c.at(typeField, "Choose a protocol, such as HTTP or TCP.").
			fix("Check HTTP on port 80", set(typeField, "HTTP"), set("healthCheck.httpHealthCheck.port", "80"))
	case len(blocks) == 0:
		c.at("healthCheck."+own.Key+".port", "A check of type %s needs its settings, if only a port.", check.GetType()).useNumber(int64(cmp.Or(own.DefaultPort, 443)))
	default:
		c.probe("healthCheck."+own.Key, own)
	}
	if len(check.GetSourceRegions()) > 0 {
		c.at("healthCheck.sourceRegions", "A check with source regions cannot be used for autohealing.").remove()
	}
}

func (c *checker) probe(path string, own plan.Probe) {
	settings := own.Settings
	port, chosenBy := settings.GetPort(), settings.GetPortSpecification()
	switch {
	case chosenBy == "USE_SERVING_PORT" || chosenBy == "USE_NAMED_PORT":
		c.atIf(port != 0, path+".portSpecification", "Autohealing checks a fixed port, and a port number excludes %s.", chosenBy).remove()
	case port == 0 && own.DefaultPort == 0:
		c.at(path+".port", "A gRPC check has no default port.")
	default:
		bound(c, path+".port", plan.NonZero(port), 1, 65535, "A port")
	}
	if web, ok := settings.(interface{ GetRequestPath() string }); ok {
		request := web.GetRequestPath()
		switch {
		case strings.ContainsAny(request, " #") || strings.Contains(request, "://"):
			c.at(path+".requestPath", "Give only the path, such as /healthz, with no host, space or fragment.")
		case request != "" && !strings.HasPrefix(request, "/"):
			c.at(path+".requestPath", "A path starts with a slash.").use("/" + request)
		}
	}
	if matched, ok := settings.(interface{ GetResponse() string }); ok && len(matched.GetResponse()) > 1024 {
		c.at(path+".response", "The expected response has at most 1,024 bytes.")
	}
}

func (c *checker) healthTiming() {
	check := c.HealthCheck
	if check == nil {
		return
	}
	bound(c, "healthCheck.checkIntervalSec", check.CheckIntervalSec, 1, 300, "The interval, in seconds,")
	bound(c, "healthCheck.healthyThreshold", check.HealthyThreshold, 1, 10, "The healthy threshold")
	bound(c, "healthCheck.unhealthyThreshold", check.UnhealthyThreshold, 1, 10, "The unhealthy threshold")
	const usual = 5
	if interval, timeout := cmp.Or(check.GetCheckIntervalSec(), usual), cmp.Or(check.GetTimeoutSec(), usual); interval > 0 && timeout > interval {
		c.at("healthCheck.timeoutSec", "The timeout of %d seconds is longer than the interval of %d.", timeout, interval).useNumber(int64(min(interval, 300)))
	} else {
		bound(c, "healthCheck.timeoutSec", check.TimeoutSec, 1, 300, "The timeout, in seconds,")
	}
}

func (c *checker) healthFirewall() {
	vm, policies := c.Properties(c.facts), c.Group.GetAutoHealingPolicies()
	if len(policies) == 0 || len(vm.GetNetworkInterfaces()) == 0 {
		return
	}
	field, check := "healthCheck", c.HealthCheck
	if check == nil {
		field, check = healingField+"[0].healthCheck", c.facts.HealthChecks[plan.LinkOf(policies[0].GetHealthCheck())].Value
	}
	nic := vm.GetNetworkInterfaces()[0]
	network, _ := c.NetworkOf(nic)
	network = cmp.Or(plan.LinkOf(c.subnetOf(nic).GetNetwork()), network)
	rules, port := c.facts.Firewalls[network.Project], plan.ProbePort(check)
	// These go into a command. Other rules refuse the ones that a shell could take for more than a name.
	names := append([]string{network.Name}, vm.GetTags().GetItems()...)
	wellFormed := !slices.ContainsFunc(names, func(name string) bool { return !dnsLabel.MatchString(name) })
	if port != 0 && rules.Found && wellFormed && !plan.AdmitsProbes(rules.Value, network, vm, port) {
		c.at(field, "No VPC firewall rule lets Google's health checkers reach port %d. Unless a firewall policy does, every VM will look "+
			"unhealthy. To add one: %s", port, plan.ProbeRuleCommand(network, vm, port))
	}
}
