package group

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func numbersOf(ports []*computepb.NamedPort, name string) (numbers []int32) {
	for _, port := range ports {
		if port.GetName() == name {
			numbers = append(numbers, port.GetPort())
		}
	}
	slices.Sort(numbers)
	return numbers
}

func samePorts(a, b []*computepb.NamedPort) bool {
	holding := func(ports []*computepb.NamedPort) *plan.Plan {
		return &plan.Plan{Group: &computepb.InstanceGroupManager{NamedPorts: ports}}
	}
	return len(plan.Diff(holding(a), holding(b))) == 0
}

// withNewPorts returns the group's named ports with those added whose names are new, which harms no VM that serves.
func (c *change) withNewPorts() []*computepb.NamedPort {
	ports := slices.Clone(c.Held.NamedPorts)
	for _, port := range c.Want.NamedPorts {
		if len(numbersOf(c.Held.NamedPorts, port.GetName())) == 0 {
			ports = append(ports, port)
		}
	}
	return ports
}

// setNamedPorts keeps the ports that others have added or changed, unless the plan changes those very names.
func (c *change) setNamedPorts(ports []*computepb.NamedPort) {
	if samePorts(c.Held.NamedPorts, ports) {
		return
	}
	unchanged := func(port *computepb.NamedPort) bool {
		return slices.Equal(numbersOf(c.Held.NamedPorts, port.GetName()), numbersOf(ports, port.GetName()))
	}
	sent := append(slices.DeleteFunc(slices.Clone(c.live.NamedPorts), func(port *computepb.NamedPort) bool { return !unchanged(port) }),
		slices.DeleteFunc(slices.Clone(ports), unchanged)...)
	c.refusePortMove(sent)
	next := proto.CloneOf(c.Held)
	next.NamedPorts = ports
	call := func(ports []*computepb.NamedPort, from, to *computepb.InstanceGroupManager) job.Call {
		return job.Call{Verb: job.SetNamedPorts, Target: c.Link, Records: steps.Records(from, to),
			Body: plan.Canonical(&computepb.InstanceGroupsSetNamedPortsRequest{NamedPorts: ports})}
	}
	c.Then(job.Step{Title: "Set the named ports of " + c.Link.Label(), Reason: "The plan has others.", Call: new(call(sent, c.Held, next)),
		Undo: &job.Undo{Title: "Put the named ports of " + c.Link.Label() + " back", Call: call(c.live.NamedPorts, next, c.Held)}})
	c.Held, c.live.NamedPorts = next, sent
}

// refusePortMove refuses to take a port away under a balancer or a health check, which would follow for every VM at once.
func (c *change) refusePortMove(ports []*computepb.NamedPort) {
	if c.Group.Counts().Serving == 0 {
		return
	}
	refuse := func(user, name string) {
		have, want := numbersOf(c.live.NamedPorts, name), numbersOf(ports, name)
		if lost := slices.IndexFunc(have, func(number int32) bool { return !slices.Contains(want, number) }); name != "" && lost >= 0 {
			c.Refuse("apply.port-in-use", "group.namedPorts", "The %s reaches the VMs on named port %s (%d). A group has one number for all its VMs, so "+
				"changing it would cut off those that serve now. Add the new number under a new name, point the %[1]s at that, then remove this one.", user, name, have[lost])
		}
	}
	for _, service := range c.backends() {
		if scheme := service.GetLoadBalancingScheme(); scheme != "INTERNAL" && scheme != "EXTERNAL_PASSTHROUGH" { // these ignore named ports
			refuse("backend service "+service.GetName(), service.GetPortName())
		}
	}
	check := c.Plan.HealthCheck
	refuse("health check", cmp.Or(check.GetHttpHealthCheck().GetPortName(), check.GetHttpsHealthCheck().GetPortName(), check.GetHttp2HealthCheck().GetPortName(),
		check.GetTcpHealthCheck().GetPortName(), check.GetSslHealthCheck().GetPortName(), check.GetGrpcHealthCheck().GetPortName()))
}
