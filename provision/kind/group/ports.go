package group

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// unnamedPort is where a backend service reaches a group that lacks its named port.
const unnamedPort = 80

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

// portsToSend keeps the ports that others have added or changed, unless the plan changes those very names.
func (c *change) portsToSend(ports []*computepb.NamedPort) []*computepb.NamedPort {
	unchanged := func(port *computepb.NamedPort) bool {
		return slices.Equal(numbersOf(c.Held.NamedPorts, port.GetName()), numbersOf(ports, port.GetName()))
	}
	return append(slices.DeleteFunc(slices.Clone(c.live.NamedPorts), func(port *computepb.NamedPort) bool { return !unchanged(port) }),
		slices.DeleteFunc(slices.Clone(ports), unchanged)...)
}

func (c *change) setNamedPorts(ports []*computepb.NamedPort) {
	if samePorts(c.Held.NamedPorts, ports) {
		return
	}
	sent, next := c.portsToSend(ports), proto.CloneOf(c.Held)
	next.NamedPorts = ports
	call := func(ports []*computepb.NamedPort, from, to *computepb.InstanceGroupManager) job.Call {
		return job.Call{Verb: job.SetNamedPorts, Target: c.Link, Records: steps.Records(from, to),
			Body: plan.Canonical(&computepb.InstanceGroupsSetNamedPortsRequest{NamedPorts: ports})}
	}
	c.Then(job.Step{Title: "Set the named ports of " + c.Link.Label(), Reason: "The plan has others.", Call: new(call(sent, c.Held, next)),
		Undo: &job.Undo{Title: "Put the named ports of " + c.Link.Label() + " back", Call: call(c.live.NamedPorts, next, c.Held)}})
	c.Held, c.live.NamedPorts = next, sent
}

// portMove finds a port that the plan takes away under a balancer or a health check, which would follow for every VM at once.
func (c *change) portMove() *obstacle {
	if !slices.ContainsFunc(c.Group.VMs, func(vm fleet.VM) bool { return !vm.Report.Down() }) {
		return nil
	}
	check := c.Plan.HealthCheck
	users := [][2]string{{"health check", cmp.Or(check.GetHttpHealthCheck().GetPortName(), check.GetHttpsHealthCheck().GetPortName(),
		check.GetHttp2HealthCheck().GetPortName(), check.GetTcpHealthCheck().GetPortName(), check.GetSslHealthCheck().GetPortName(),
		check.GetGrpcHealthCheck().GetPortName())}}
	for _, service := range c.backends() {
		if plan.UsesNamedPort(service) {
			users = append(users, [2]string{linkOfService(service).Label(), service.GetPortName()})
		}
	}
	for i, user := range users {
		have, want := numbersOf(c.live.NamedPorts, user[1]), numbersOf(c.portsToSend(c.Want.NamedPorts), user[1])
		if isService := i > 0; isService && len(have) == 0 && len(want) > 0 {
			have = []int32{unnamedPort}
		}
		if lost := slices.IndexFunc(have, func(number int32) bool { return !slices.Contains(want, number) }); user[1] != "" && lost >= 0 {
			return &obstacle{"apply.port-in-use", "group.namedPorts",
				fmt.Sprintf("The %s reaches the VMs on named port %s (%d), and a group has one number for all its VMs.", user[0], user[1], have[lost])}
		}
	}
	return nil
}
