package group

import (
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
	"drover/provision/steps/stepstest"
)

const web = `
version: 1
kind: group
name: web
project: p
location: us-central1-a
instance:
  machineType: e2-small
  disks: [{boot: true, autoDelete: true, initializeParams: {sourceImage: projects/p/global/images/v1}}]
  networkInterfaces: [{network: default, subnetwork: default}]
group: {targetSize: 2, namedPorts: [{name: http, port: 80}]}
healthCheck: {type: HTTP, httpHealthCheck: {port: 80}}
`

// running returns a builder for the edited plan, over the group that the plan made, with two VMs that serve.
func running(t *testing.T, edits ...string) *builder {
	t.Helper()
	first := newBuilder(steps.Input{Plan: stepstest.Resolved(t, web)})
	first.apply()
	b, link := newBuilder(stepstest.After(first.Preview(), stepstest.Resolved(t, web, edits...))), first.Plan.Key().Group()
	b.Group = &fleet.Group{Link: link, Manager: b.Live[link].(*computepb.InstanceGroupManager)}
	for _, name := range []string{"a", "b"} {
		b.Group.VMs = append(b.Group.VMs, fleet.VM{Link: plan.Link{Project: "p", Location: link.Location, Collection: plan.Instances, Name: name},
			ManagedInstance: &computepb.ManagedInstance{CurrentAction: new("NONE"), InstanceStatus: new("RUNNING"),
				Version: &computepb.ManagedInstanceVersion{InstanceTemplate: new(first.Template().String())}}})
	}
	b.Group, b.Templates = b.Group.WithHook(nil), map[plan.Link]*computepb.InstanceProperties{first.Template(): first.Plan.Instance}
	return b
}

func TestApply(t *testing.T) {
	const trial = "insert health check, patch group, wait, patch group"
	machine := []string{"instance.machineType", "e2-medium"}
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"nothing":          {nil, ""},
		"growth":           {[]string{"group.targetSize", "3"}, "resize group, wait"},
		"a shrink":         {[]string{"group.targetSize", "1"}, "remove VMs, wait"},
		"a machine":        {machine, "insert template, roll"},
		"and a shrink":     {append(machine, "group.targetSize", "1"), "insert template, roll, remove VMs, wait"},
		"and a new port":   {append(machine, "group.namedPorts[1]", "{name: admin, port: 81}"), "insert template, setNamedPorts group, roll"},
		"and a port less":  {append(machine, "group.namedPorts", ""), "insert template, roll, setNamedPorts group, wait"},
		"and a probe":      {append(machine, "healthCheck.httpHealthCheck.port", "8080"), "insert template, " + trial + ", roll, delete health check"},
		"and an interval":  {append(machine, "healthCheck.checkIntervalSec", "30"), "insert template, roll, " + trial + ", delete health check, wait"},
		"a check's words":  {[]string{"healthCheck.description", "ours"}, "patch health check, wait"},
		"no check":         {[]string{"healthCheck", ""}, "patch group, delete health check, wait"},
		"an autoscaler":    {[]string{"autoscaling", "{minNumReplicas: 2, maxNumReplicas: 4}"}, "insert autoscaler, wait"},
		"a low autoscaler": {[]string{"autoscaling", "{minNumReplicas: 1, maxNumReplicas: 1}"}, "remove VMs, insert autoscaler, wait"},
		"a network":        {[]string{"instance.networkInterfaces[0]", "{network: storage, subnetwork: storage}"}, "insert template, insert group, roll, record group, delete group, wait"},
	} {
		b := running(t, c.edits...)
		b.apply()
		if got := stepstest.Outline(b.Preview()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDestroy(t *testing.T) {
	for want, prepare := range map[string]func(*builder){
		"delete group, delete template, delete health check":             func(*builder) {},
		"remove VMs, delete group, delete template, delete health check": func(b *builder) { b.Plan.Rollout.DrainHook = "drain" },
		"delete group, delete health check":                              func(b *builder) { b.Users = map[plan.Link][]plan.Link{b.Template(): {{Name: "other"}}} },
		"destroy.in-use": func(b *builder) {
			b.Services = []*computepb.BackendService{{Backends: []*computepb.Backend{{Group: new(b.Group.Link.In(plan.InstanceGroups).String())}}}}
		},
	} {
		b := running(t)
		prepare(b)
		b.destroy()
		if got := stepstest.Outline(b.Preview()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
