package steps_test

import (
	"errors"
	"strings"
	"testing"

	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/views/wizard/form"
)

const kept, own = "group.statefulPolicy.preservedState", "perInstanceConfigs[0].preservedState"

func TestAnAnswerWritesWhatItMeans(t *testing.T) {
	t.Parallel()
	type texts = map[string]string
	for _, c := range []struct {
		name, file, step string
		answers, want    texts
	}{
		{"a renamed disk stays stateful", "group", "disks",
			texts{"instance.disks[1].deviceName": "journal"},
			texts{kept + ".disks": `{"journal":{}}`, own + ".disks.journal.source": "zones/europe-west4-a/disks/old"}},
		{"a member's address is a number or a name", "group", "scale",
			texts{own + ".internalIPs.nic0.ipAddress": "spare", own + ".internalIPs.nic1.ipAddress": "10.0.0.9"},
			texts{own + ".internalIPs.nic0.ipAddress": `{"address":"spare"}`, own + ".internalIPs.nic1.ipAddress": `{"literal":"10.0.0.9"}`}},
		{"a member's disk goes with its source", "group", "scale",
			texts{own + `.disks["log.v1"].source`: "", "do": "add:member"},
			texts{own + ".disks": "", "perInstanceConfigs[1].name": "queue-1"}},
		{"a disk renamed and removed at once leaves no policy", "group", "disks",
			texts{"instance.disks[1].deviceName": "journal", "do": "remove:instance.disks[1]"},
			texts{kept + ".disks": "", "instance.disks[1].type": "SCRATCH"}},
		{"a stateful address follows its interface", "group", "network",
			texts{"do": "remove:instance.networkInterfaces[0]"},
			texts{kept + ".internalIPs": `{"nic0":{"autoDelete":"NEVER"}}`}},
		{"a tier keeps the rest of the access config", "group", "network",
			texts{"instance.networkInterfaces[0].accessConfigs": "STANDARD"},
			texts{"instance.networkInterfaces[0].accessConfigs[0].name": "outside", "instance.networkInterfaces[0].accessConfigs[0].networkTier": "STANDARD"}},
		{"a subnet that is not listed is typed", "group", "network",
			texts{"instance.networkInterfaces[1].subnetwork": form.Other, "other:instance.networkInterfaces[1].subnetwork": " projects/h/regions/r/subnetworks/s "},
			texts{"instance.networkInterfaces[1].subnetwork": "projects/h/regions/r/subnetworks/s"}},
		{"a script has Unix line ends", "group", "identity",
			texts{"metadata:startup-script": "#!/bin/sh\r\n  true\r\n"},
			texts{"instance.metadata.items[0].value": "#!/bin/sh\n  true\n"}},
		{"clearing the script does not shift an edit to another entry", "group", "identity",
			texts{"metadata:startup-script": "", "instance.metadata.items[1].value": "client"},
			texts{"instance.metadata.items[0].key": "role", "instance.metadata.items[0].value": "client"}},
		{"labels stay as typed", "group", "identity",
			texts{"instance.labels": "\r\n v = 1.30\r\non=true\r\nempty=\r\n"},
			texts{"instance.labels": `{"empty":"","on":"true","v":"1.30"}`}},
		{"a custom shape is spelt as Google does", "group", "machine",
			texts{"instance.machineType:vcpus": "8", "instance.machineType:memory": "80.5", "instance.machineType:extended": form.Ticked},
			texts{"instance.machineType": "n2-custom-8-82432-ext"}},
		{"a health check keeps its port in another protocol", "group", "scale",
			texts{"healthCheck": "TCP"},
			texts{"healthCheck.tcpHealthCheck.port": "8080", "healthCheck.httpHealthCheck": ""}},
		{"a template has no group", "group", "basics",
			texts{"kind": "template"},
			texts{"group": "", "autoscaling": "", "rollout": "", "instance.keyRevocationActionType": "STOP"}},
		{"a renamed disk stays attached", "vm", "disks",
			texts{"disks[0].name": "tomes"},
			texts{"instance.disks[1].source": "tomes"}},
		{"an independent boot disk keeps its settings", "vm", "disks",
			texts{"instance.disks[0].boot": "independent"},
			texts{"instance.disks[0].source": "ledger-boot", "instance.disks[0].initializeParams": "", "disks[2].sourceImage": "debian-12", "disks[2].resourcePolicies": `["weekly"]`}},
		{"a renamed schedule stays on its disks", "vm", "schedules",
			texts{"resourcePolicies[0].name": "mondays"},
			texts{"disks[0].resourcePolicies": `["mondays"]`, "instance.disks[0].initializeParams.resourcePolicies": `["mondays"]`}},
		{"a removed schedule is detached", "vm", "schedules",
			texts{"do": "remove:resourcePolicies[1]"},
			texts{"instance.resourcePolicies": "", "resourcePolicies[1].name": "close"}},
		{"an existing account is no longer created", "vm", "identity",
			texts{"account": "named"},
			texts{"serviceAccount": "", "instance.serviceAccounts[0].scopes": `["cloud-platform"]`}},
		{"taints are typed as for kubectl", "nodepool", "kubernetes",
			texts{"nodePool.config.taints": "a=b:NoSchedule\r\nc:PREFER_NO_SCHEDULE"},
			texts{"nodePool.config.taints[0].effect": "NO_SCHEDULE", "nodePool.config.taints[0].value": "b", "nodePool.config.taints[1].key": "c"}},
		{"a value of several lines survives an edit beside it", "nodepool", "identity",
			texts{"nodePool.config.metadata": `banner="two\nlines"` + "\r\nmore=1"},
			texts{"nodePool.config.metadata.banner": "two\nlines"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := open(t, "testdata/"+c.file+".yaml")
			d.post(c.step, d.filled(c.step, c.answers))
			for name, unread := range d.memory.Unread {
				t.Errorf("%s was not read: %s", name, unread.Why)
			}
			for path, want := range c.want {
				d.states(path, want)
			}
		})
	}
}

func TestAScheduleIsKnownByItsLinkToo(t *testing.T) {
	t.Parallel()
	const (
		own, theirs = "disks[0].resourcePolicies[0]", "disks[1].resourcePolicies[0]"
		elsewhere   = "projects/other/regions/us-central1/resourcePolicies/weekly"
	)
	d := open(t, "testdata/vm.yaml")
	if err := errors.Join(d.plan.Set(own, "regions/us-central1/resourcePolicies/weekly"), d.plan.Set(theirs, elsewhere)); err != nil {
		t.Fatal(err)
	}
	d.answer("schedules", "resourcePolicies[0].name", "mondays")
	d.states(own, "mondays", theirs, elsewhere)
}

func TestWhatCannotBeReadIsHandedBackAndTheRestIsKept(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, step, name, typed, why string }{
		{"group", "scale", "autoscaling.maxNumReplicas", "many", "whole number"},
		{"group", "scale", "group.updatePolicy.maxSurge", "a few", "such as 20%"},
		{"group", "identity", "instance.labels", "a=1\r\nb", "Line 2"},
		{"group", "identity", "instance.labels", "a=1\r\na=2", "repeats the key a"},
		{"group", "network", "group.namedPorts", "http", "http:80"},
		{"group", "machine", "instance.scheduling.maxRunDuration", "4", "with their unit"},
		{"group", "machine", "instance.machineType:memory", "7.1", "0.25 GB"},
		{"group", "disks", "instance.disks[3].deviceName", "log.v1", "Another disk"},
		{"vm", "schedules", "resourcePolicies[1].name", "weekly", "Another policy"},
		{"vm", "identity", "iam", "roles/viewer", "at least one member"},
		{"nodepool", "kubernetes", "nodePool.config.taints", "a=b:Never", "key=value:NoSchedule"},
	} {
		d := open(t, "testdata/"+c.file+".yaml")
		before := d.plan
		d.answer(c.step, c.name, c.typed)
		unread := d.memory.Unread[c.name]
		if unread == nil || !strings.Contains(unread.Why, c.why) || unread.Typed != strings.ReplaceAll(c.typed, "\r", "") {
			t.Errorf("%s = %q gave %+v, want the text back with %q", c.name, c.typed, unread, c.why)
		}
		if changes := plan.Diff(before, d.plan); len(changes) > 0 {
			t.Errorf("%s = %q changed %v", c.name, c.typed, changes)
		}
	}
}

func TestACopysMembersShareNothingWithTheOriginals(t *testing.T) {
	t.Parallel()
	p := load(t, "testdata/group.yaml")
	if err := steps.RenameOwn(p, func(name string) string { return name + "-b" }); err != nil {
		t.Fatal(err)
	}
	if got := p.Get("perInstanceConfigs[0]"); got != `{"name":"queue-0-b","preservedState":{"metadata":{"id":"0"}}}` {
		t.Errorf("the copy's member is %s", got)
	}
}
