package vm

import (
	"testing"

	"drover/provision/steps"
	"drover/provision/steps/stepstest"
)

const box = `
version: 1
kind: vm
name: box
project: p
location: us-central1-a
instance:
  machineType: e2-small
  disks:
    - {boot: true, autoDelete: true, initializeParams: {sourceImage: projects/p/global/images/v1}}
    - {deviceName: data, initializeParams: {diskSizeGb: 20}}
  networkInterfaces: [{network: default, subnetwork: default}]
`

func running(t *testing.T, edits ...string) *builder {
	t.Helper()
	first := newBuilder(steps.Input{Plan: stepstest.Resolved(t, box)})
	first.apply()
	b := newBuilder(stepstest.After(first.Preview(), stepstest.Resolved(t, box, edits...)))
	b.liveVM().Status, b.liveVM().SelfLink = new("RUNNING"), new(b.Plan.Key().VM().String())
	return b
}

func TestApply(t *testing.T) {
	const data = "instance.disks[1].initializeParams."
	for edit, want := range map[[2]string]string{
		{"instance.labels.team", "web"}:       "setLabels VM",
		{"vm.deletionProtection", "true"}:     "setDeletionProtection VM",
		{"instance.machineType", "e2-medium"}: "stop VM, update VM, start VM",
		{data + "diskSizeGb", "20"}:           "",
		{data + "diskSizeGb", "50"}:           "resize disk",
		{data + "diskSizeGb", "10"}:           "detachDisk VM, delete disk (loses data), insert disk, attachDisk VM",
		{"instance.disks[1]", ""}:             "detachDisk VM, delete disk (loses data)",
		{"iam", "{roles/viewer: [allUsers]}"}: "setIamPolicy VM",

		{"instance.disks[0].initializeParams.sourceImage", "projects/p/global/images/v2"}: "setDiskAutoDelete VM, delete VM, delete disk (loses data), insert VM",
	} {
		b := running(t, edit[:]...)
		b.apply()
		if got := stepstest.Outline(b.Preview()); got != want {
			t.Errorf("%v: got %q, want %q", edit, got, want)
		}
	}
}

func TestDestroyKeepsADiskThatOutlivesItsVM(t *testing.T) {
	b := running(t)
	b.destroy()
	if got := stepstest.Outline(b.Preview()); got != "delete VM (loses data), delete disk" || len(b.Keeps) != 1 {
		t.Errorf("got %q, keeping %v", got, b.Keeps)
	}
}
