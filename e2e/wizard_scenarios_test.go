package e2e

import (
	"os"
	"testing"

	"drover/e2e/browser"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/web/webtest"
)

const (
	kmsKey       = "projects/demo-project/locations/us-central1/keyRings/demo/cryptoKeys/disks"
	ownImages    = "This project's images"
	shielding    = "instance.shieldedInstanceConfig"
	accountEmail = "instance.serviceAccounts[0].email"
)

// applySameAs creates what the review shows, and then holds that applying the plan in a file would change nothing.
func (f filler) applySameAs(server *webtest.Server, name string) {
	f.t.Helper()
	f.apply(server)
	text, err := os.ReadFile("testdata/wizard/" + name + ".yaml")
	if err != nil {
		f.t.Fatal(err)
	}
	stated, _ := plan.Parse(text)
	preview, err := server.Service.Preview(f.t.Context(), access.Owner, request.Apply{Change: request.Change{Plan: stated}})
	if err != nil {
		f.t.Fatal(err)
	}
	if preview.Before == nil || preview.Findings.HasErrors() || len(preview.Steps) > 0 || len(preview.Changes) > 0 {
		f.t.Errorf("%s.yaml is not what the forms made: %d steps, changes %v, findings %v", name, len(preview.Steps), preview.Changes, preview.Findings)
	}
}

func TestWizardBuildsAControlPlaneByKeyboardAlone(t *testing.T) {
	slow(t)
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, true, "Managed group")
	f.set("name", "constell-control-plane", "location", "europe-west4-a",
		"group.baseInstanceName", "constell-control-plane", "group.description", "Instance group manager for Constellation")
	f.next("Machine")
	f.machine(machine, "n2d-standard-4")
	f.next("Confidential computing")
	f.set("instance.confidentialInstanceConfig", "SEV_SNP", shielding, "chosen")
	f.next("Disks")
	f.image(bootDisk, ownImages, "constellation")
	f.set(bootDisk+".diskType", "pd-standard", bootDisk+".diskSizeGb", "10")
	f.press("Add a data disk")
	f.set("instance.disks[1].deviceName", "state-disk", dataDisk+".diskType", "pd-ssd", dataDisk+".diskSizeGb", "30", "instance.disks[1]:stateful", keptUntilDeleted)
	f.next("Network")
	f.set(firstNIC+".subnetwork", "default", firstNIC+":stateful-internal", keptUntilDeleted)
	f.press("Add an alias range")
	f.set(firstNIC+".aliasIpRanges[0].subnetworkRangeName", "pods",
		"instance.tags.items", "constellation-a1b2c3d4", "group.namedPorts", "kubernetes:6443, bootstrapper:9000, join:30090")
	f.next("Identity and start-up")
	f.set("account", "named", accountEmail, "constell-vm@demo-project.iam.gserviceaccount.com")
	f.metadata(0, "kube-env", "AUTOSCALER_ENV_VARS: kube_reserved=cpu=1060m,memory=1019Mi,ephemeral-storage=41Gi;node_labels=;os=linux;os_distribution=cos;evictionHard=")
	f.metadata(1, "constellation-init-secret-hash", "example-hash")
	f.metadata(2, "serial-port-enable", "TRUE")
	f.set("instance.labels", "constellation-uid=a1b2c3d4\rconstellation-role=control-plane\rconstellation-node-group=control_plane_default")
	f.next("Scale and health")
	f.set("group.targetSize", "3")
	f.next("Review")
	f.applySameAs(server, "constell-control-plane")
}

// slurmNode fills in the last two steps of a Slurm node.
func (f filler) slurmNode(account ...string) {
	f.t.Helper()
	f.set("instance.tags.items", "slurm")
	f.next("Identity and start-up")
	f.set(account...)
	f.metadata(0, "enable-oslogin", "TRUE")
	f.metadata(1, "slurm_instance_role", "compute")
	f.set("metadata:startup-script", "#!/bin/bash\necho ready\n", "instance.labels", "slurm_cluster_name=hpc")
	f.next("Review")
}

func TestWizardBuildsSlurmTemplates(t *testing.T) {
	slow(t)
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Template")
	f.set("name", "slurm-gpu")
	f.next("Machine")
	f.machine(machine, "n1-standard-8")
	f.set("instance.guestAccelerators[0].acceleratorType", "nvidia-tesla-t4",
		"instance.scheduling.provisioningModel", "SPOT", "instance.scheduling.instanceTerminationAction", "STOP")
	f.InspectVariant("wizard-machine-gpu")
	f.next("Confidential computing")
	f.next("Disks")
	f.image(bootDisk, "Ubuntu", "ubuntu-2404-lts-amd64")
	f.set(bootDisk+".diskSizeGb", "100", "instance.disks[0].diskEncryptionKey.kmsKeyName", kmsKey, bootDisk+".labels", "slurm_cluster_name=hpc")
	f.press("Add a local SSD")
	f.set("instance.disks[1].deviceName", "scratch")
	f.next("Network")
	f.set(firstNIC+".subnetwork", "default", firstNIC+".accessConfigs", "STANDARD")
	f.slurmNode("account", "default")
	f.applySameAs(server, "slurm-gpu")

	f.begin("Template")
	f.set("name", "slurm-hpc")
	f.next("Machine")
	f.machine(machine, "c2-standard-60")
	f.set("instance.scheduling.maxRunDuration", "4h", "instance.scheduling.instanceTerminationAction", "DELETE",
		"instance.scheduling.onHostMaintenance", "TERMINATE", "instance.reservationAffinity.consumeReservationType", "NO_RESERVATION",
		"instance.minCpuPlatform", "Intel Cascade Lake", "instance.advancedMachineFeatures.threadsPerCore", "1")
	f.next("Confidential computing")
	f.set(shielding, "chosen", shielding+".enableSecureBoot", ticked)
	f.next("Disks")
	f.set(bootDisk+".sourceImage", "debian-12", bootDisk+".diskType", "pd-ssd", bootDisk+".diskSizeGb", "50", bootDisk+".labels", "slurm_cluster_name=hpc")
	f.next("Network")
	f.press("Add an interface")
	f.set(firstNIC+".subnetwork", "default", "instance.networkPerformanceConfig.totalEgressBandwidthTier", ticked,
		"instance.networkInterfaces[1].network", "storage", "instance.networkInterfaces[1].subnetwork", "storage", "instance.networkInterfaces[1].nicType", "GVNIC")
	f.InspectVariant("wizard-network-two")
	f.slurmNode("account", "named", accountEmail, "slurm@demo-project.iam.gserviceaccount.com")
	f.applySameAs(server, "slurm-hpc")

	f.change("Machine")
	f.machine(machine, "c2-standard-30")
	f.next("Review")
	f.See("What changes", "c2-standard-30")
	f.apply(server)
}

// change edits the plan whose job is shown, starting at one of its steps.
func (f filler) change(step string) {
	f.t.Helper()
	f.Visit(browser.Eval[string](f.Page, element(`main a[href^="/plans/"]`)+`.pathname.split("/", 3).join("/")`))
	f.activate(element(`form[action$="/draft"] button`), "\r")
	f.press("Change: " + step)
}

func TestWizardBuildsAGroupForEachZone(t *testing.T) {
	slow(t)
	t.Parallel()
	const update = "group.updatePolicy."
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Managed group")
	f.set("name", "talos-web-mig", "location", "europe-west4", "group.baseInstanceName", "talos-web")
	f.next("Machine")
	f.set("instance.scheduling.onHostMaintenance", "MIGRATE", "instance.scheduling.automaticRestart", "true")
	f.next("Confidential computing")
	f.set(shielding, "chosen")
	f.next("Disks")
	f.image(bootDisk, ownImages, "talos")
	f.set(bootDisk+".diskSizeGb", "16", bootDisk+".labels", "label=web")
	f.next("Network")
	f.set(firstNIC+".subnetwork", "default", firstNIC+".accessConfigs", "STANDARD",
		"instance.tags.items", "develop talos-infra talos-web", "group.namedPorts", "http:80, https:443")
	f.next("Identity and start-up")
	f.set("instance.labels", "label=web", "metadata:user-data",
		"version: v1alpha1\nmachine:\n  type: worker\ncluster:\n  clusterName: talos\n  controlPlane:\n    endpoint: https://10.164.0.10:6443\n")
	f.next("Scale and health")
	f.set("group.distributionPolicy.zones", "europe-west4-a", "group.distributionPolicy.zones", "europe-west4-b",
		update+"type", "OPPORTUNISTIC", update+"minimalAction", "REPLACE", update+"replacementMethod", "SUBSTITUTE", update+"instanceRedistributionType", "PROACTIVE")
	f.next("Review")
	f.applySameAs(server, "talos-web-mig")

	for _, copy := range []struct{ zone, machine, size string }{{"a", "e2-small", "1"}, {"b", "e2-standard-2", "0"}} {
		f.Visit("/new")
		f.press("Duplicate to another zone: talos-web-mig")
		f.Fill("Zone", "europe-west4-"+copy.zone)
		f.Inspect("wizard-duplicate")
		f.press("Duplicate")
		f.set("name", "talos-web-"+copy.zone+"-mig")
		f.next("Machine")
		f.machine(machine, copy.machine)
		f.activate(element("#to-scale"), "")
		f.set("group.targetSize", copy.size, update+"maxUnavailable", "1", update+"maxSurge", "0")
		f.next("Review")
		f.applySameAs(server, "talos-web-"+copy.zone+"-mig")
	}
}
