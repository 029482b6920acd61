package steps_test

import (
	"testing"

	"drover/internal/job"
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
  machineType: n2-standard-2
  disks: [{boot: true, initializeParams: {sourceImage: projects/p/global/images/v1, diskSizeGb: 20}}]
  networkInterfaces: [{network: default}]
`

func TestTemplatesAreComparedByMeaning(t *testing.T) {
	const nic, boot = "instance.networkInterfaces[0]", "instance.disks[0]."
	first := steps.Input{Plan: stepstest.Resolved(t, web)}
	made := first.Template()
	ledger := job.Ledger{{Link: made, Applied: plan.Canonical(first.TemplateBody(made))}}
	for edit, same := range map[[2]string]bool{
		{nic + ".stackType", "IPV4_ONLY"}:                              true,
		{nic, "{subnetwork: default}"}:                                 true,
		{boot + "deviceName", "persistent-disk-0"}:                     true,
		{boot + "interface", "SCSI"}:                                   true,
		{boot + "initializeParams.diskType", "pd-standard"}:            true,
		{"instance.shieldedInstanceConfig.enableVtpm", "true"}:         true,
		{"instance.minCpuPlatform", "Automatic"}:                       true,
		{nic + ".stackType", "IPV4_IPV6"}:                              false,
		{nic + ".accessConfigs", "[{}]"}:                               false,
		{nic + ".subnetwork", "other"}:                                 false,
		{boot + "deviceName", "persistent-disk-1"}:                     false,
		{boot + "interface", "NVME"}:                                   false,
		{"instance.disks[1].initializeParams.diskType", "pd-standard"}: false,
		{"instance.shieldedInstanceConfig.enableVtpm", "false"}:        false,
		{"instance.scheduling.automaticRestart", "false"}:              false,
		{"instance.scheduling.localSsdRecoveryTimeout.seconds", "0"}:   false,
		{"instance.labels.on", "false"}:                                false,
		{"instance.metadata.items", "[{key: flag}]"}:                   false,
	} {
		if got := (steps.Input{Plan: stepstest.Resolved(t, web, edit[:]...), Ledger: ledger}).Template(); (got == made) != same {
			t.Errorf("%v: the template is %s, and was %s", edit, got.Name, made.Name)
		}
	}
}
