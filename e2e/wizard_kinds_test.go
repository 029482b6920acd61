package e2e

import (
	"testing"

	"drover/web/webtest"
)

func TestWizardCreatesAndChangesAVM(t *testing.T) {
	t.Parallel()
	const (
		description = "Managed by the compute-vm Terraform module."
		snapshots   = "resourcePolicies[0].snapshotSchedulePolicy"
	)
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Single VM")
	f.set("name", "app", "vm.deletionProtection", ticked, "vm.hostname", "app.example.internal",
		"instance.description", description, "vm.displayDevice.enableDisplay", ticked)
	f.InspectVariant("wizard-vm-basics")
	f.next("Machine")
	f.machine(machine, "n2-standard-4")
	f.next("Confidential computing")
	f.set(shielding, "chosen", shielding+".enableSecureBoot", ticked)
	f.next("Disks")
	f.set(bootDisk+".sourceImage", "debian-12")
	f.press("Add an independent disk")
	f.set("disks[0].type", "pd-ssd", "disks[0].labels", "env=prod\ndisk_name=data\ndisk_type=pd-ssd")
	f.press("Add an independent disk")
	f.set("disks[1].name", "app-shared", "instance.disks[2].deviceName", "shared", "disks[1].type", "pd-balanced", "disks[1].sizeGb", "200",
		"disks[1].replicaZones", "us-central1-a, us-central1-b", "disks[1].labels", "env=prod\ndisk_name=shared\ndisk_type=pd-balanced")
	f.InspectVariant("wizard-vm-disks")
	f.next("Network")
	f.set(firstNIC+".subnetwork", "default", firstNIC+".accessConfigs", "PROJECT_TIER")
	f.press("Add an alias range")
	f.set(firstNIC+".aliasIpRanges[0].subnetworkRangeName", "pods", firstNIC+".aliasIpRanges[0].ipCidrRange", "/28", "instance.tags.items", "ssh, http-server",
		"instanceGroup", ticked, "instanceGroup.description", description, "instanceGroup.namedPorts", "http:80")
	f.next("Identity and start-up")
	f.set("account", "created", "serviceAccount.accountId", "tf-vm-app", "serviceAccount.displayName", "Terraform VM app.",
		"instance.serviceAccounts[0].scopes", "cloud-platform https://www.googleapis.com/auth/userinfo.email",
		"iam", "roles/compute.osLogin group:ops@example.com", "instance.labels", "env=prod")
	f.metadata(0, "enable-oslogin", "TRUE")
	f.InspectVariant("wizard-vm-identity")
	f.next("Schedules")
	f.InspectVariant("wizard-vm-schedules-empty")
	f.press("Add a snapshot schedule")
	f.set("resourcePolicies[0].name", "app-daily", "resourcePolicies[0].description", "Schedule policy daily for app.",
		snapshots+".schedule.dailySchedule.startTime", "03:00", snapshots+".retentionPolicy.onSourceDiskDelete", "KEEP_AUTO_SNAPSHOTS",
		snapshots+".snapshotProperties.storageLocations", "us", snapshots+".snapshotProperties.labels", "env=prod")
	f.press("Add a start and stop schedule")
	f.set("resourcePolicies[1].name", "app", "resourcePolicies[1].description", "Schedule policy for app.",
		"resourcePolicies[1].instanceSchedulePolicy.timeZone", "America/Chicago")
	f.Inspect("wizard-vm-schedules")
	f.next("Review")
	f.InspectVariant("wizard-vm-review")
	f.applySameAs(server, "app")

	f.change("Machine")
	f.machine(machine, "n2-standard-8")
	f.next("Review")
	f.InspectVariant("wizard-vm-change")
	f.set("allow-stop", "true")
	f.apply(server)
}

func TestWizardCreatesAndChangesANodePool(t *testing.T) {
	t.Parallel()
	const node = "nodePool.config."
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "GKE node pool")
	f.set("name", "sandbox", "cluster", "us-central1-a/demo")
	f.InspectVariant("wizard-pool-basics")
	f.next("Machine")
	f.machine(node+"machineType", "n2-standard-4")
	f.next("Confidential computing")
	f.set(node+"shieldedInstanceConfig", "chosen", node+"shieldedInstanceConfig.enableSecureBoot", ticked, node+"sandboxConfig.type", ticked)
	f.next("Disks")
	f.set(node+"imageType", "COS_CONTAINERD", node+"diskType", "pd-balanced", node+"bootDiskKmsKey", kmsKey)
	f.InspectVariant("wizard-pool-disks")
	f.next("Network")
	f.set(node+"tags", "gke-sandbox", "nodePool.maxPodsConstraint.maxPodsPerNode", "64")
	f.next("Identity")
	f.set("account", "created", "serviceAccount.accountId", "tf-gke-sandbox", "serviceAccount.displayName", "Terraform GKE demo sandbox.",
		node+"workloadMetadataConfig.mode", "GKE_METADATA", node+"metadata", "disable-legacy-endpoints=true")
	f.InspectVariant("wizard-pool-identity")
	f.next("Kubernetes")
	f.set(node+"labels", "team=batch", node+"taints", "dedicated=untrusted:NoSchedule\ntier=batch:PreferNoSchedule",
		node+"kubeletConfig.cpuManagerPolicy", "static", node+"kubeletConfig.cpuCfsQuota", "true", node+"kubeletConfig.cpuCfsQuotaPeriod", "100ms")
	f.Inspect("wizard-pool-kubernetes")
	f.next("Scale and upgrades")
	f.set("nodePool.autoscaling", "autoscaled", "nodePool.autoscaling.maxNodeCount", "5",
		"nodePool.upgradeSettings.maxSurge", "1", "nodePool.upgradeSettings.maxUnavailable", "0")
	f.InspectVariant("wizard-pool-scale")
	f.next("Review")
	f.applySameAs(server, "sandbox")

	f.change("Kubernetes")
	f.set(node+"labels", "team=research")
	f.next("Review")
	f.See("What changes", "research")
	f.apply(server)

	f.change("Network")
	f.set("nodePool.maxPodsConstraint.maxPodsPerNode", "32")
	f.next("Review")
	f.See("A second node pool takes over", "Create node pool sandbox-", "Delete node pool sandbox")
	f.InspectVariant("wizard-pool-replacement")
}

func TestWizardCreatesAndChangesATemplate(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Template")
	f.set("name", "node")
	f.next("Machine")
	f.machine(machine, "n2-standard-4")
	for _, step := range []string{"Confidential computing", "Disks", "Network", "Identity and start-up", "Review"} {
		f.next(step)
	}
	f.apply(server)

	f.change("Machine")
	f.machine(machine, "n2-standard-8")
	f.next("Review")
	f.See("What changes", "n2-standard-8")
	f.apply(server)
	f.Click("View the template")
	f.See("Current", "n2-standard-8", "instanceTemplates/node-")
	f.Click("Templates")
	f.See("2 templates", "n2-standard-4")
}
