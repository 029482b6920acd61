package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const (
	imageTypeField  = nodeField + ".imageType"
	kubeletField    = nodeField + ".kubeletConfig"
	leastNodeDiskGB = 12
	cos             = "COS_CONTAINERD"
)

func nodeRules() []Rule {
	return []Rule{
		refuse("node-machine", (*checker).nodeMachine, refNodes, "The machine is large enough to be a node, and is Spot or preemptible but not both."),
		refuse("node-image", (*checker).nodeImage, refNodes, "The image type uses containerd. Windows nodes have none of the Linux-only features."),
		refuse("node-sandbox", (*checker).nodeSandbox, refNodes, "gVisor runs on Container-Optimized OS, on a machine with whole cores."),
		refuse("node-disk", (*checker).nodeDisk, refNodes, "A boot disk has at least 12 GB, and local SSDs have one use."),
		refuse("node-network", (*checker).nodeNetwork, refNodes, "Tier_1 networking and Fast Socket have gVNIC."),
		refuse("node-gpu-sharing", (*checker).gpuSharing, refNodes, "A shared GPU has a strategy and 2 to 48 clients. Only some models can be partitioned."),
		refuse("node-label", (*checker).nodeLabels, refNodes, "Node labels follow Kubernetes' syntax, and are not ones that Kubernetes or GKE sets."),
		refuse("node-taint", (*checker).nodeTaints, refNodes, "Taints follow Kubernetes' syntax, have an effect and differ."),
		refuse("node-metadata", (*checker).nodeMetadata, refNodes, "Metadata keys are well formed, and not ones that GKE keeps for itself."),
		refuse("node-sysctl", (*checker).nodeSysctls, refNodes, "Each kernel parameter is on GKE's list."),
		refuse("node-kubelet", (*checker).kubelet, refNodes, "Kubelet settings are in range."),
		refuse("node-eviction", (*checker).eviction, refNodes, "Eviction thresholds are in range, and each has a grace period."),
		refuse("node-huge-pages", (*checker).hugePages, docNodeSystem, "Huge pages leave the node some memory, and those of 1 GB are on a series that has them."),
		refuse("node-cgroups", (*checker).cgroups, docNodeSystem, "Nodes from version 1.35 on use cgroup v2."),
		refuse("node-storage", (*checker).nodeStorage, refNodes, "Confidential storage and storage pools have Hyperdisk. Secondary boot disks have image streaming."),
		refuse("node-run-time", (*checker).nodeRunTime, refNodes, "A node's time limit is from 30 seconds to 120 days, or with flex-start from 10 minutes to 7 days."),
	}
}

func (c *checker) nodeMachine() {
	if c.machine.Name == "f1-micro" {
		c.at(machineField, "f1-micro has too little memory to be a node.").use("e2-medium")
	}
	if node := c.NodePool.GetConfig(); node.GetSpot() && node.GetPreemptible() {
		c.at(nodeField+".preemptible", "A node is Spot or preemptible, not both.").remove()
	}
}

func (c *checker) imageType() string {
	return cmp.Or(strings.ToUpper(c.NodePool.GetConfig().GetImageType()), cos)
}

func (c *checker) nodeImage() {
	current := []string{cos, "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD", "CUSTOM_CONTAINERD"}
	node, image := c.NodePool.GetConfig(), c.imageType()
	switch {
	case slices.Contains([]string{"COS", "UBUNTU", "WINDOWS_LTSC"}, image):
		c.at(imageTypeField, "GKE has refused Docker-based node images since 1.24.").use(image + "_CONTAINERD")
	case strings.HasPrefix(image, "WINDOWS_SAC"):
		c.at(imageTypeField, "Windows Server's semi-annual channel has ended.").use("WINDOWS_LTSC_CONTAINERD")
	case !slices.Contains(current, image):
		c.atIf(!strings.HasSuffix(image, "_CONTAINERD"), imageTypeField, "%s is not %s.", plan.Quote(node.GetImageType()), plan.Either(current[:3])).suggest(image, current)
	}
	if !strings.HasPrefix(image, "WINDOWS") {
		return
	}
	switch {
	case c.machine.Architecture == catalog.Arm || c.machine.NoWindows || c.machine.SharedCore && c.machine.SeriesName != "e2":
		c.at(imageTypeField, "%s does not run Windows nodes.", c.machine.Name)
	case len(node.GetAccelerators()) > 0:
		c.at(nodeField+".accelerators", "Windows nodes take no GPUs.").remove()
	case plan.Confidential(c.vm) != "":
		c.at(nodeField+".confidentialNodes", "Windows nodes cannot be confidential.").remove()
	case node.LinuxNodeConfig != nil:
		c.at(nodeField+".linuxNodeConfig", "Windows nodes take no Linux settings.").remove()
	}
}

func (c *checker) nodeSandbox() {
	switch {
	case c.NodePool.GetConfig().GetSandboxConfig().GetType() != containerpb.SandboxConfig_GVISOR:
	case c.imageType() != cos:
		c.at(imageTypeField, "gVisor needs Container-Optimized OS.").use(cos)
	case c.machine.SharedCore:
		c.at(machineField, "gVisor does not run on shared-core machines.").otherMachine(func(m *catalog.Machine) bool { return !m.SharedCore })
	}
}

func (c *checker) nodeDisk() {
	const sizeField = disksField + "[0].initializeParams.diskSizeGb"
	node := c.NodePool.GetConfig()
	size := c.attached[0].disk.GetSizeGb()
	switch {
	case size < leastNodeDiskGB:
		c.at(sizeField, "A node's boot disk needs at least 12 GB, and 15 from GKE 1.36.3.").use("15")
	case size < 15:
		c.doubt(sizeField, "From GKE 1.36.3, a node's boot disk needs at least 15 GB.").use("15")
	}
	atLeast(c, nodeField+".localSsdCount", new(node.GetLocalSsdCount()), 0, "The number of local SSDs")
	ephemeral, raw := node.GetEphemeralStorageLocalSsdConfig() != nil, node.GetLocalNvmeSsdBlockConfig() != nil
	switch {
	case node.GetLocalSsdCount() > 0 && (ephemeral || raw):
		c.at(nodeField+".localSsdCount", "Local SSDs are plain volumes, ephemeral storage or raw blocks: only one of these.").remove()
	case ephemeral && raw:
		c.at(nodeField+".localNvmeSsdBlockConfig", "Local SSDs are ephemeral storage or raw blocks, not both.").remove()
	case node.GetLocalSsdCount() > 0 && c.machine.SSDInterfaces != nil && !slices.Contains(c.machine.SSDInterfaces, "SCSI"):
		c.doubt(nodeField+".localSsdCount", "This asks for SCSI, and %s has only NVMe. Use ephemeralStorageLocalSsdConfig or localNvmeSsdBlockConfig.", c.machine.Title())
	}
}

func (c *checker) nodeNetwork() {
	node := c.NodePool.GetConfig()
	byDefault := c.machine.Known && !slices.Contains(c.machine.NICs, virtio)
	if (c.tiered() || node.GetFastSocket().GetEnabled()) && !node.GetGvnic().GetEnabled() && !byDefault {
		c.atIf(c.machine.Known, nodeField+".gvnic.enabled", "Tier_1 networking and Fast Socket need gVNIC.").use("true")
	}
}

func (c *checker) gpuSharing() {
	for path, gpu := range entries(nodeField+".accelerators", c.NodePool.GetConfig().GetAccelerators()) {
		if sharing := gpu.GetGpuSharingConfig(); sharing != nil {
			bound(c, path+".gpuSharingConfig.maxSharedClientsPerGpu", new(sharing.GetMaxSharedClientsPerGpu()), 2, 48, "The clients of one GPU")
			if sharing.GetGpuSharingStrategy() == containerpb.GPUSharingConfig_GPU_SHARING_STRATEGY_UNSPECIFIED {
				c.at(path+".gpuSharingConfig.gpuSharingStrategy", "Say how the GPU is shared.").use("TIME_SHARING")
			}
		}
		if model := gpu.GetAcceleratorType(); gpu.GetGpuPartitionSize() != "" && (model == "nvidia-l4" || c.machine.Attaches(model) != nil) {
			c.at(path+".gpuPartitionSize", "%s cannot be partitioned.", model).remove()
		}
	}
}

var (
	kubernetesName   = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	kubernetesDomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
)

const kubernetesSyntax = "at most 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end"

// kubernetesPair checks the key and value of a label or a taint, and returns the key's domain.
func (c *checker) kubernetesPair(keyField, key, valueField, value string) (domain string) {
	domain, name, qualified := strings.Cut(key, "/")
	if !qualified {
		domain, name = "", key
	}
	if !kubernetesName.MatchString(name) || qualified && (len(domain) > 253 || !kubernetesDomain.MatchString(domain)) {
		c.at(keyField, "A key has %s, after an optional domain and slash.", kubernetesSyntax)
	} else if value != "" && !kubernetesName.MatchString(value) {
		c.at(valueField, "A value has %s.", kubernetesSyntax)
	}
	return domain
}

var reservedLabels = []string{
	"sandbox.gke.io/runtime", "cloud.google.com/gke-nodepool", "cloud.google.com/gke-preemptible", "cloud.google.com/gke-spot",
	"cloud.google.com/gke-accelerator", "cloud.google.com/gke-local-ssd", "cloud.google.com/gke-os-distribution",
}

func (c *checker) nodeLabels() {
	const path = nodeField + ".labels"
	labels, total := c.NodePool.GetConfig().GetLabels(), 0
	for _, key := range sortedKeys(labels) {
		field := plan.Member(path, key)
		total += len(key) + len(labels[key])
		domain := "." + c.kubernetesPair(field, key, field, labels[key])
		under := func(parent string) bool { return strings.HasSuffix(domain, "."+parent) }
		if (under("kubernetes.io") || under("k8s.io")) && !under("node.kubernetes.io") && !under("kubelet.kubernetes.io") {
			c.at(field, "Labels under %s are Kubernetes' own. Use a domain of yours.", domain[1:]).remove()
		} else if slices.Contains(reservedLabels, key) {
			c.at(field, "GKE sets the label %s itself.", key).remove()
		}
	}
	if total > 1024 {
		c.at(path, "A pool's labels have at most 1,024 characters in all, and these have %d.", total)
	}
}

func (c *checker) nodeTaints() {
	earlier := seen[string]{}
	for path, taint := range entries(nodeField+".taints", c.NodePool.GetConfig().GetTaints()) {
		c.kubernetesPair(path+".key", taint.GetKey(), path+".value", taint.GetValue())
		if taint.GetEffect() == containerpb.NodeTaint_EFFECT_UNSPECIFIED {
			c.at(path+".effect", "A taint needs an effect.").use("NO_SCHEDULE")
		} else if earlier.again(taint.GetKey() + ":" + taint.GetEffect().String()) {
			c.at(path, "An earlier taint has the same key and effect.").remove()
		}
	}
}

var reservedMetadata = strings.Fields(`
	cluster-location cluster-name cluster-uid common-psm1 configure-sh containerd-configure-sh disable-address-manager
	enable-os-login gci-ensure-gke-docker gci-metrics-enabled gci-update-strategy install-ssh-psm1 instance-template
	k8s-node-setup-psm1 kube-env startup-script user-data user-profile-psm1 windows-startup-script-ps1`)

func (c *checker) nodeMetadata() {
	const path = nodeField + ".metadata"
	metadata, total := c.NodePool.GetConfig().GetMetadata(), 0
	for _, key := range sortedKeys(metadata) {
		field := plan.Member(path, key)
		total += len(key) + len(metadata[key])
		switch {
		case !metadataKey.MatchString(key):
			c.at(field, metadataKeyRule)
		case slices.Contains(reservedMetadata, key):
			c.at(field, "GKE keeps the key %s for itself.", key).remove()
		case len(metadata[key]) > 32<<10:
			c.at(field, "A node's metadata value has at most 32 KiB.")
		}
	}
	if total > maxMetadata {
		c.at(path, "A node's metadata has at most 512 KiB in all.")
	}
}
