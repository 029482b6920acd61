package check_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/check"
)

const (
	machine    = "instance.machineType"
	boot       = "instance.disks[0].initializeParams"
	nic        = "instance.networkInterfaces[0]"
	gpus       = "instance.guestAccelerators"
	scheduling = "instance.scheduling"
	technology = "instance.confidentialInstanceConfig.confidentialInstanceType"
	update     = "group.updatePolicy"
	kept       = "group.statefulPolicy.preservedState"
	member     = "perInstanceConfigs=[{name: cp-1}]"
	ownState   = "perInstanceConfigs[0].preservedState"
	snapshots  = "resourcePolicies[0].snapshotSchedulePolicy"
	hours      = "resourcePolicies[1].instanceSchedulePolicy"
	node       = "nodePool.config"
	n4         = machine + "=n4-standard-4"
	hyperdisk  = boot + ".diskType=hyperdisk-balanced"
	topology   = "nodePool.placementPolicy.tpuTopology"
	v6e        = node + ".machineType=ct6e-standard-4t"
	anyZone    = "group.instanceLifecyclePolicy.onRepair.allowChangingZone=YES"
	selections = "group.instanceFlexibilityPolicy.instanceSelections"
	oneT4      = "[{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]"
)

// fault is an example with edits, and what it must raise: "RULE FIELD", after "warning " if it is one. The field may be
// left out if it is that of the last edit.
type fault struct {
	want, example string
	edits         []string
}

func on(example, want string, edits ...string) fault { return fault{want, example, edits} }

// faults are the kinds that testdata lacks, and the other ends of those that it has.
var faults = []fault{
	on(web, "backend-service backends[0].service", "backends=[{service: projects/other/global/backendServices/front}]"),
	on(web, "backend-service backends[1].service", "backends=[{service: front}, {service: front}]"),
	on(web, "backend-capacity backends[0].capacityScaler", "backends=[{service: front, capacityScaler: 0.05}]"),
	on(web, "backend-capacity backends[0].maxRatePerInstance", "backends=[{service: front, balancingMode: RATE}]"),
	on(web, "replaces", "replaces=web"),
	on(web, "metric-gate rollout.metrics[0].max", "rollout.metrics=[{name: up, query: up}]"),
	on(web, "metric-gate rollout.metrics[0].name", "rollout.metrics=[{query: up, min: 1}]"),
	on(web, "metric-gate rollout.metrics[1].name", "rollout.metrics=[{name: up, query: up, min: 1}, {name: up, query: up, min: 1}]"),
	on(web, "metric-gate rollout.metrics[0].min", "rollout.metrics=[{name: up, query: up, min: 2, max: 1}]"),
	on(web, "metric-gate rollout.metrics[0].delay", "rollout.metrics=[{name: up, query: up, min: 1, delay: -1s}]"),
	on(web, "metric-query rollout.metrics[0].query", "rollout.metrics=[{name: up, min: 1}]"),
	on(web, "metric-query", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=up{vm=~"{{vms}}"}`),
	on(web, "metric-query", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=up{vm="{{new_vms}}"}`),
	on(web, "metric-query", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=up{vm=~{{new_vms}}}`),
	on(web, "metric-query", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=up{vm=~"{{new_vms}}}`),
	on(web, "warning metric-canary", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=up{group="{{group}}"}`),
	on(web, "warning metric-canary", "rollout.metrics=[{name: up, min: 1}]", `rollout.metrics[0].query=loadbalancing_googleapis_com:https_request_count{backend_name="{{group}}"}`),
	on(web, "warning metric-soak", "rollout.metrics=[{name: up, query: up, min: 1}]", "rollout.soak=4m"),
	on(web, "warning metric-soak", "rollout.metrics=[{name: up, query: up, min: 1}]", "rollout.mode=stage"),
	on(stateful, "member-name perInstanceConfigs[1].name", "perInstanceConfigs=[{name: cp-1}, {name: cp-1}]"),
	on(stateful, "member-name perInstanceConfigs[0].name", "perInstanceConfigs=[{name: CP_1}]"),
	on(stateful, "member-name", "perInstanceConfigs=[{name: cp-1}, {name: cp-2}]", "group.targetSize=1"),
	on(stateful, "member-metadata", member, ownState+`.metadata["a.b"]=c`),
	on(stateful, "member-disk", member, ownState+".disks.state.source=zones/us-east1-b/disks/old"),
	on(stateful, "member-disk "+ownState+".disks.b.source", member, "location=europe-west4-a", ownState+".disks={a: {source: old}, b: {source: old}}"),
	on(stateful, "member-address", member, ownState+".internalIPs.nic0.ipAddress.literal=192.168.0.1"),
	on(stateful, "member-address", member, ownState+".internalIPs.nic4={ipAddress: {address: fixed}}"),
	on(stateful, "snapshots", "rollout.keepSnapshots=0"),
	on(web, "warning snapshots", "rollout.snapshot=true"),
	on(web, "required", "name="),
	on(web, "required", machine+"="),
	on(web, "required group.targetSize", "autoscaling="),
	on(pool, "required", "cluster="),
	on(vm, "section", "autoscaling={maxNumReplicas: 2}"),
	on(web, "section", "group.instanceTemplate=other"),
	on(web, "managed-field", "group.versions=[{name: canary}]"),
	on(vm, "managed-field", "vm.labels={a: b}"),
	on(web, "name", "name="+strings.Repeat("a", 64)),
	on(vm, "name", "disks[0].name=Data_1"),
	on(vm, "place", "location=us-central1"),
	on(web, "place", "project=My Project"),
	on(vm, "place-exists", "location=us-central1-z"),
	on(vm, "link", machine+"=zones/us-east1-b/machineTypes/n2-standard-2"),
	on(web, "link", nic+".network=global/images/default"),
	on(web, "description", "description="+strings.Repeat("x", 2049)),
	on(web, "warning ignore", "ignore[0]=no-such-rule"),

	on(web, "machine-type", machine+"=t3.micro"),
	on(web, "warning machine-type", machine+"=n9-standard-4"),
	on(vm, "machine-type", "location=us-central1-c", machine+"=t2a-standard-2"),
	on(web, "warning machine-type", machine+"=t2a-standard-2"),
	on(web, "custom-shape", machine+"=custom-4-1024"),
	on(web, "custom-shape", machine+"=n2d-custom-6-8192"),
	on(web, "custom-shape", machine+"=n2-custom-82-83968"),
	on(web, "custom-shape", machine+"=e2-custom-micro-4096"),
	on(template, "custom-shape", machine+"=g2-custom-8-16384"),
	on(web, "cpu-platform", "instance.minCpuPlatform=Intel Skylake"),
	on(vm, "cpu-platform", "instance.minCpuPlatform=AMD Milan"),
	on(vm, "cores", "instance.advancedMachineFeatures.threadsPerCore=4"),
	on(vm, "cores", machine+"=t2d-standard-4", "instance.advancedMachineFeatures.threadsPerCore=1"),
	on(vm, "cores", "instance.advancedMachineFeatures.visibleCoreCount=2"),
	on(web, "warning nested-virtualization", "instance.advancedMachineFeatures.enableNestedVirtualization=true"),
	on(template, "gpu-machine "+gpus+"[0].acceleratorType", gpus+"="+oneT4),
	on(vm, "gpu-machine "+machine, machine+"=n1-standard-4", gpus+"=[{acceleratorType: nvidia-l4, acceleratorCount: 1}]"),
	on(template, "gpu-count", gpus+"[0].acceleratorType=nvidia-l4", gpus+"[0].acceleratorCount=2"),
	on(vm, "gpu-count "+gpus+"[0].acceleratorCount", machine+"=n1-standard-64", gpus+"="+oneT4),
	on(vm, "warning gpu-ending "+gpus+"[0].acceleratorType", machine+"=n1-standard-4", gpus+"="+oneT4),

	on(vm, "maintenance", machine+"=a2-highgpu-1g", scheduling+".onHostMaintenance=MIGRATE"),
	on(template, "maintenance", scheduling+".onHostMaintenance=MIGRATE"),
	on(stateful, "maintenance", machine+"=c2d-standard-4", technology+"=SEV", scheduling+".onHostMaintenance=MIGRATE"),
	on(template, "spot", scheduling+".preemptible=false"),
	on(template, "spot", machine+"=x4-480-6t-metal"),
	on(vm, "provisioning-model "+scheduling+".provisioningModel", machine+"=a3-highgpu-1g"),
	on(vm, "provisioning-model "+scheduling+".maxRunDuration.seconds", scheduling+".provisioningModel=FLEX_START"),
	on(vm, "termination-action "+scheduling+".instanceTerminationAction", scheduling+".maxRunDuration.seconds=60"),
	on(vm, "time-limit", scheduling+".maxRunDuration.seconds=10368001"),
	on(web, "time-limit", scheduling+".maxRunDuration.seconds=60", scheduling+".provisioningModel=SPOT"),
	on(vm, "host-timeouts", scheduling+".hostErrorTimeoutSeconds=360"),
	on(vm, "host-timeouts", scheduling+".localSsdRecoveryTimeout.seconds=1800"),
	on(vm, "reservation instance.reservationAffinity.values", "instance.reservationAffinity.consumeReservationType=SPECIFIC_RESERVATION"),
	on(web, "sole-tenant", scheduling+".nodeAffinities=[{key: k, operator: IN, values: [v]}]"),
	on(vm, "sole-tenant", scheduling+".nodeAffinities[0]={key: k}"),

	on(stateful, "confidential-machine", machine+"=c3d-standard-4"),
	on(stateful, "confidential-zone", "location=us-east1"),
	on(stateful, "confidential-zone instance.confidentialInstanceConfig.confidentialInstanceType", "location=us-central1"),
	on(stateful, "confidential-image", boot+".sourceImage=debian-12"),
	on(stateful, "confidential-image", technology+"=SEV", scheduling+".onHostMaintenance=MIGRATE", boot+".sourceImage=constellation"),
	on(web, "warning shielded-integrity", "instance.shieldedInstanceConfig.enableIntegrityMonitoring=true", "instance.shieldedInstanceConfig.enableVtpm=false"),

	on(web, "disk-type", boot+".diskType=pd-balance"),
	on(web, "disk-size", boot+".diskSizeGb=65537"),
	on(vm, "disk-size", "disks[0].type=hyperdisk-throughput", "disks[0].sizeGb=100"),
	on(vm, "disk-size", "disks[0].replicaZones=[us-central1-a, us-central1-b]", "disks[0].type=pd-standard", "disks[0].sizeGb=100"),
	on(web, "disk-performance", boot+".provisionedIops=3000"),
	on(web, "disk-performance", n4, hyperdisk, boot+".provisionedIops=10001"),
	on(web, "disk-performance", n4, hyperdisk, boot+".provisionedThroughput=139"),
	on(web, "disk-contents", boot+".sourceSnapshot=backup"),
	on(vm, "disk-location", "disks[0].replicaZones=[us-central1-a]"),
	on(vm, "kms-key", "disks[0].diskEncryptionKey.kmsKeyName=projects/p/locations/europe-west4/keyRings/r/cryptoKeys/k"),
	on(vm, "kms-key", "disks[0].diskEncryptionKey.kmsKeyName=disks"),
	on(web, "boot-disk", "instance.disks[0].boot="),
	on(web, "boot-disk", boot+".sourceImage="),
	on(web, "disk-source", "instance.disks[0].source=old"),
	on(vm, "disk-source", "instance.disks[1].source=absent"),
	on(vm, "disk-source instance.disks[1].source", "disks[0].zone=us-central1-b"),
	on(web, "warning disk-name", boot+".diskName=root"),
	on(vm, "disk-series", "disks[0].type=hyperdisk-extreme"),
	on(vm, "disk-series disks[0].type", machine+"=c3-standard-4", "disks[0].replicaZones=[us-central1-a, us-central1-b]"),
	on(web, "warning disk-interface", n4, hyperdisk, "instance.disks[0].interface=SCSI"),
	on(web, "warning disk-left-behind", "instance.disks[0].autoDelete="),
	on(template, "local-ssd", "instance.disks[1].autoDelete=false"),
	on(template, "local-ssd", "instance.disks[1].interface=SCSI"),
	on(template, "local-ssd-count instance.disks", machine+"=c3-standard-8-lssd"),
	on(template, "local-ssd-count instance.disks", "instance.disks[2].type=SCRATCH"),
	on(web, "image-exists", boot+".sourceImage=absent"),
	on(web, "image-architecture", boot+".sourceImage=debian-12-arm64"),
	on(template, "image-series", machine+"=a3-highgpu-1g", boot+".sourceImage=windows-2022"),
	on(web, "warning image-ended", boot+".sourceImage=debian-11"),

	on(web, "nic-count", "instance.networkInterfaces="),
	on(web, "nic-count", "instance.networkInterfaces=[{subnetwork: a}, {subnetwork: b}, {subnetwork: c}]"),
	on(vm, "nic-type", nic+".nicType=IDPF"),
	on(web, "nic-image", n4, hyperdisk, boot+".sourceImage=legacy-bios"),
	on(web, "nic-queues", nic+".queueCount=4"),
	on(web, "tier-1", "instance.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1"),
	on(web, "subnet-exists", nic+".subnetwork=absent"),
	on(web, "subnet-exists "+nic+".subnetwork", nic+".network=storage"),
	on(web, "subnet-exists", nic+".network=defualt"),
	on(vm, "network-attachment", nic+".networkAttachment=producer"),
	on(vm, "internal-ip", nic+".networkIP=10.128.0.1"),
	on(vm, "external-ip", nic+".accessConfigs[0].natIP=my-address"),
	on(web, "address-in-group", nic+".networkIP=10.128.0.9"),
	on(vm, "alias-range", nic+".aliasIpRanges[0].ipCidrRange=/8"),
	on(vm, "ip-stack", nic+".ipv6AccessConfigs[0].name=v6", nic+".stackType=IPV4_ONLY"),

	on(web, "label", "instance.labels.tier="+strings.Repeat("a", 64)),
	on(vm, "label", "disks[0].labels.1st=x"),
	on(web, "network-tag instance.tags.items[1]", "instance.tags.items=[web, web]"),
	on(web, "resource-tag", "instance.resourceManagerTags.env=prod"),
	on(web, "metadata", "instance.metadata.items[0].key=start up"),
	on(web, "metadata", "instance.metadata.items[0].value="+strings.Repeat("x", 256<<10+1)),
	on(web, "warning script-line-ends", "instance.metadata.items[0].value=#!/bin/sh\r\ntrue\r\n"),
	on(web, "named-port", "group.namedPorts[0].port=65536"),
	on(vm, "service-account", "serviceAccount.accountId="+strings.Repeat("a", 31)),
	on(vm, "account-role", "serviceAccount.accountId=app-runner", "serviceAccount.roles[0]=logging.logWriter"),
	on(vm, "account-role", "serviceAccount={accountId: app-runner, roles: [roles/logging.logWriter]}", "serviceAccount.roles[1]=roles/logging.logWriter"),
	on(vm, "account-role", "serviceAccount.accountId=app-runner", "serviceAccount.roles[0]=projects/other/roles/runner"),
	on(vm, "warning basic-role", "serviceAccount.accountId=app-runner", "serviceAccount.roles[0]=roles/editor"),
	on(web, "service-account", "instance.serviceAccounts[0].email=someone@example.com"),
	on(web, "scope", "instance.serviceAccounts[0].scopes[0]=storage-ro, logging-write"),
	on(web, "warning scope", "instance.serviceAccounts[0].scopes[0]=cloud_platform"),
	on(web, "warning default-account instance.serviceAccounts[0].email", "instance.serviceAccounts[0].scopes[0]=cloud-platform"),
	on(vm, "iam-binding", `iam["roles/compute.osLogin"][0]=ops@example.com`),

	on(web, "base-instance-name", "group.baseInstanceName="+strings.Repeat("a", 59)),
	on(stateful, "group-size", "group.targetSize=2001"),
	on(web, "group-zones", "location=us-central1-a", "group.distributionPolicy={targetShape: EVEN}"),
	on(web, "group-template", "instance=", "group.instanceTemplate=absent"),
	on(web, "update-amount", update+".maxUnavailable.fixed=2"),
	on(stateful, "update-progress "+update+".maxUnavailable", update+".maxUnavailable.fixed=0"),
	on(web, "update-action", update+".minimalAction=REPLACE", update+".mostDisruptiveAllowedAction=RESTART"),
	on(stateful, "stateful-state", kept+".disks.absent={autoDelete: NEVER}"),
	on(stateful, "stateful-state", kept+".internalIPs.nic1={autoDelete: NEVER}"),
	on(web, "flexibility group.distributionPolicy.targetShape", "group.instanceFlexibilityPolicy.instanceSelections.a.machineTypes=[n2-standard-2]"),
	on(web, "standby", "group.standbyPolicy.initialDelaySec=3601"),
	on(web, "rollout", "rollout.steps[1]=101%"),
	on(web, "rollout", "rollout.deadline=0s"),
	on(web, "window", "rollout.window.from=09:00", "rollout.window.to=16:00", "rollout.window.timeZone=Europe/Bern"),
	on(web, "autohealing", "healthCheck=", "group.autoHealingPolicies[0].healthCheck=absent"),
	on(web, "warning autohealing-delay", "group.autoHealingPolicies[0].initialDelaySec=10"),
	on(web, "health-protocol", "healthCheck.httpHealthCheck.requestPath=healthz"),
	on(web, "health-protocol", "healthCheck.httpHealthCheck.port=70000"),
	on(web, "health-timing", "healthCheck.unhealthyThreshold=11"),
	on(web, "health-timing healthCheck.timeoutSec", "healthCheck.checkIntervalSec=2"),
	on(web, "warning health-firewall healthCheck", nic+".subnetwork=storage"),
	on(web, "autoscaler-limits", "autoscaling.maxNumReplicas="),
	on(web, "autoscaler-signal", "autoscaling.cpuUtilization.utilizationTarget=0"),
	on(web, "autoscaler-schedule", "autoscaling.scalingSchedules.day.schedule=0 25 * * *"),

	on(vm, "policy-kind resourcePolicies[0]", snapshots+"="),
	on(vm, "policy-use", "instance.resourcePolicies[0]=reports-daily"),
	on(vm, "snapshot-schedule "+snapshots+".schedule", snapshots+".schedule.hourlySchedule.hoursInCycle=4"),
	on(vm, "snapshot-schedule", snapshots+".schedule.dailySchedule.startTime=4:30"),
	on(vm, "warning snapshot-start", snapshots+".schedule.dailySchedule.startTime=23:00"),
	on(vm, "instance-schedule "+hours, hours+".vmStartSchedule=", hours+".vmStopSchedule="),
	on(vm, "instance-schedule", hours+".timeZone=Mars/Olympus"),

	on(pool, "pool-cluster", "cluster=absent"),
	on(pool, "pool-cluster", "nodePool.version=2.1"),
	on(pool, "pool-zones", "nodePool.locations[0]=us-east1-b"),
	on(pool, "pool-pods", "nodePool.maxPodsConstraint.maxPodsPerNode=7"),
	on(pool, "pool-version", "nodePool.version=v1.30"),
	on(pool, "pool-upgrade", "nodePool.upgradeSettings.maxSurge=0"),
	on(pool, "node-machine", node+".preemptible=true"),
	on(pool, "node-image", node+".machineType=t2a-standard-2", node+".imageType=WINDOWS_LTSC_CONTAINERD"),
	on(pool, "node-network "+node+".gvnic.enabled", node+".fastSocket.enabled=true"),
	on(pool, "node-gpu-sharing", node+".accelerators="+oneT4, node+".accelerators[0].gpuSharingConfig.maxSharedClientsPerGpu=49"),
	on(pool, "node-label", node+".labels.workload=two words"),
	on(pool, "node-taint", node+".taints[0].effect="),
	on(pool, "node-kubelet", node+".kubeletConfig.cpuCfsQuotaPeriod=2s"),
	on(pool, "node-kubelet", node+".kubeletConfig.cpuManagerPolicy=Static"),
	on(pool, "disk-series", node+".machineType=n4-standard-4", node+".diskType=pd-ssd"),
	on(pool, "local-ssd-count", node+".ephemeralStorageLocalSsdConfig.localSsdCount=3"),
	on(pool, "confidential-machine", node+".confidentialNodes.enabled=true", node+".machineType=e2-standard-4"),
	on(pool, "network-tag", node+".tags[0]=Batch"),
	on(pool, "tier-1", "nodePool.networkConfig.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1"),
	on(pool, "warning managed-field", node+".effectiveCgroupMode=EFFECTIVE_CGROUP_MODE_V2"),
	on(pool, "pool-network", "nodePool.networkConfig.podRange=${PODS}"),
	on(pool, "pool-queued "+node+".spot", node+".flexStart=true"),
	on(pool, "pool-queued nodePool.autoscaling", "nodePool.queuedProvisioning.enabled=true", "nodePool.autoscaling="),
	on(pool, "pool-upgrade", "nodePool.autoscaling=", "nodePool.upgradeSettings.strategy=BLUE_GREEN", "nodePool.upgradeSettings.blueGreenSettings.autoscaledRolloutPolicy={}"),
	on(pool, "pool-tpu-topology", topology+"=2x4"),
	on(pool, "pool-tpu-topology", v6e, topology+"=2x2x2"),
	on(pool, "pool-tpu-topology", v6e, topology+"=4x4", "nodePool.initialNodeCount=3"),
	on(pool, "pool-tpu-topology", v6e, topology+"=4x4", "nodePool.autoscaling.maxNodeCount=8"),
	on(pool, "tpu-machine", v6e, node+".diskType=pd-ssd"),
	on(pool, "node-huge-pages", node+".linuxNodeConfig.hugepages={hugepageSize2m: 5000}"),
	on(pool, "node-cgroups", node+".linuxNodeConfig.cgroupMode=CGROUP_MODE_V1"),
	on(pool, "node-storage "+node+".diskType", node+".enableConfidentialStorage=true"),
	on(pool, "node-run-time", node+".flexStart=true", node+".maxRunDuration=700000s"),
	on(pool, "node-eviction", node+".kubeletConfig.evictionSoft.nodefsAvailable=5%"),
	on(pool, "node-eviction "+node+".kubeletConfig.evictionSoftGracePeriod.memoryAvailable", node+".kubeletConfig.evictionSoft.memoryAvailable=200Mi"),
	on(pool, "node-kubelet", node+".kubeletConfig.imageMaximumGcAge=1m"),
	on(pool, "service-account", "serviceAccount=", node+".serviceAccount=nodes@.iam.gserviceaccount.com"),
	on(vm, "service-account", "serviceAccount=", "instance.serviceAccounts[0].email=nodes@iam.gserviceaccount.com"),
	on(vm, "turbo-mode", "instance.advancedMachineFeatures.turboMode=ALL_CORE_MAX"),
	on(vm, "link", boot+".sourceImage=${IMAGE}"),
	on(web, "link", boot+".sourceImage=projects/$PROJECT/global/images/app"),
	on(web, "link", "instance.resourcePolicies[0]=<policy>"),
	on(vm, "disk-name", "instance.disks[2].initializeParams.diskName=reports"),
	on(vm, "disk-name", boot+".diskName=reports-data"),
	on(vm, "address-reserved", nic+".accessConfigs[0].natIP=34.1.2.3"),
	on(vm, "reservation-exists instance.reservationAffinity.values", reserved("none")),
	on(web, "repair-zone", anyZone),
	on(web, "repair-zone", "group.distributionPolicy.targetShape=BALANCED", anyZone),
	on(web, "flexibility "+selections+".b.machineTypes[0]", selections+"={a: {machineTypes: [n2-standard-2]}, b: {machineTypes: [n2-standard-2]}}"),
	on(web, "flexibility "+selections+".a.machineTypes[0]", boot+".diskType=pd-ssd", selections+"={a: {machineTypes: [n4-standard-2]}}"),
	on(web, "warning subnet-space autoscaling.maxNumReplicas", nic+".aliasIpRanges[0].ipCidrRange=/18"),
}

func (f fault) wanted() plan.Finding {
	rest, warning := strings.CutPrefix(f.want, "warning ")
	want := plan.Finding{Severity: plan.Error}
	if warning {
		want.Severity = plan.Warning
	}
	if want.Rule, want.Field, _ = strings.Cut(rest, " "); want.Field == "" {
		want.Field, _, _ = strings.Cut(f.edits[len(f.edits)-1], "=")
	}
	return want
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	w := newWorld(t)
	for _, f := range faults {
		want := f.wanted()
		t.Run(want.Rule, func(t *testing.T) {
			p := example(t, f.example, f.edits...)
			findings := w.check(p)
			if !slices.ContainsFunc(ofRule(findings, want.Rule), func(got plan.Finding) bool { return got.Field == want.Field && got.Severity == want.Severity }) {
				t.Errorf("%.200q: want a %s at %s, got %v", f.edits, want.Severity, want.Field, findings)
			}
			w.wantFixesToWork(t, p, findings)
		})
	}
}

func reserved(name string) string {
	return "instance.reservationAffinity={consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [" + name + "]}"
}

func TestWhatIsReservedMustFit(t *testing.T) {
	w := newWorld(t)
	must(t, w.cloud.Do(http.MethodPost, "regions/us-central1/addresses", `{"name": "front", "address": "34.1.2.3", "networkTier": "STANDARD"}`))
	must(t, w.cloud.Do(http.MethodPost, "zones/us-central1-a/reservations",
		`{"name": "held", "specificReservationRequired": true, "specificReservation": {"count": 1, "instanceProperties": {"machineType": "n2-standard-2"}}}`))
	for words, edits := range map[string][]string{
		"":                     {reserved("held"), nic + ".accessConfigs=[{natIP: 34.1.2.3, networkTier: STANDARD}]"},
		"of the tier STANDARD": {nic + ".accessConfigs=[{natIP: 34.1.2.3}]"},
		"has not reserved":     {"location=us-east1-b", nic + ".accessConfigs=[{natIP: 34.1.2.3, networkTier: STANDARD}]"},
		"is for n2-standard-2": {reserved("projects/demo-project/reservations/held"), machine + "=n2-standard-4"},
		"0 local SSDs":         {reserved("held"), "instance.disks[2].type=SCRATCH"},
		"no reservation held":  {reserved("held"), "location=us-central1-b"},
	} {
		found := errorsIn(w.check(example(t, vm, edits...)))
		if (words == "") != (len(found) == 0) || len(found) > 0 && !strings.Contains(found[0].Message, words) {
			t.Errorf("%q: want %q, got %v", edits, words, found)
		}
	}
}

func TestAMalformedTagReachesNoCommand(t *testing.T) {
	w := newWorld(t)
	for tag, want := range map[string]bool{"front": true, "front; date": false} {
		findings := w.check(example(t, web, nic+".subnetwork=storage", "instance.tags.items[0]="+tag))
		quoted := slices.ContainsFunc(findings, func(f plan.Finding) bool { return strings.Contains(f.Message, "--target-tags "+tag) })
		if quoted != want || findings.HasErrors() == want {
			t.Errorf("with the tag %q, the findings are %v", tag, findings)
		}
	}
}

func TestEveryRuleIsTried(t *testing.T) {
	w := newWorld(t)
	tried := map[string]bool{"quota": true, "not-checked": true} // by tests of their own
	for _, f := range faults {
		tried[f.wanted().Rule] = true
	}
	for _, r := range reports(t, "refused.jsonl") {
		for _, finding := range w.check(parse(t, r.Bad)) {
			tried[finding.Rule] = true
		}
	}
	ids := map[string]bool{}
	for i, subject := range check.Subjects() {
		for _, rule := range subject.Rules {
			if ids[rule.ID] {
				t.Errorf("two rules are called %s", rule.ID)
			}
			if ids[rule.ID] = true; i > 0 && !tried[rule.ID] { // package plan tests the rules of the file
				t.Errorf("no test raises %s", rule.ID)
			}
		}
	}
}
