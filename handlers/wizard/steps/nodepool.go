package steps

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	poolPath = "nodePool"
	nodePath = poolPath + ".config"
)

func (e *Env) nodeMachine() []form.Item {
	const gpus = nodePath + ".accelerators"
	return form.Of(
		e.machineTable(nodePath+".machineType"),
		e.gpus(gpus, oneOf(gpus+"[0].gpuDriverInstallationConfig.gpuDriverVersion", "GPU driver", "",
			option("DEFAULT", "GKE installs its default"), option("LATEST", "GKE installs the latest"), option("INSTALLATION_DISABLED", "I install it myself"))),
		section("Availability", "",
			tried(checkbox(nodePath+".spot", "Spot", "Much cheaper, but Google may take a node back with 30 seconds' notice.")),
			tried(checkbox(nodePath+".preemptible", "Preemptible", "The older model, whose nodes also end after 24 hours.")),
		),
		fold("placement", "CPU platform and reservations", e.cpuPlatform(nodePath+".minCpuPlatform"), e.reservation(nodePath+".reservationAffinity")),
	)
}

func (e *Env) nodeProtection() []form.Item {
	return form.Of(
		technology(nodePath+".confidentialNodes", "enabled"),
		e.shielded(nodePath+".shieldedInstanceConfig", `{"enableSecureBoot": false, "enableIntegrityMonitoring": true}`),
		section("Sandbox", "", &form.Field{Path: nodePath + ".sandboxConfig.type", Label: "gVisor", Control: form.Checkbox, Tried: true,
			As: form.Flag("GVISOR", ""), Hint: "Gives untrusted pods a kernel of their own. Only pods that ask for it come to these nodes."}),
	)
}

func (e *Env) nodeDisks() []form.Item {
	return form.Of(
		tried(oneOf(nodePath+".imageType", "Node image", "", option("COS_CONTAINERD", "Container-Optimized OS"),
			option("UBUNTU_CONTAINERD", "Ubuntu"), option("WINDOWS_LTSC_CONTAINERD", "Windows Server LTSC"))),
		section("Boot disk", "", e.typeAndSize(nodePath+".diskType", nodePath+".diskSizeGb"), kmsKey(nodePath+".bootDiskKmsKey")),
		section("Local SSDs", "Fast scratch space on the host. Its data is lost with the node.",
			row(
				number(nodePath+".localSsdCount", "Mounted SSDs", "", "Each has a file system of its own."),
				number(nodePath+".ephemeralStorageLocalSsdConfig.localSsdCount", "SSDs for ephemeral storage", "", "They back emptyDir volumes and images."),
			),
		),
	)
}

func (e *Env) nodeNetwork() []form.Item {
	return form.Of(
		words(nodePath+".tags", "Network tags", "web, allow-ssh", "Firewall rules and routes pick nodes by these."),
		number(poolPath+".maxPodsConstraint.maxPodsPerNode", "Pods per node", "", "It sets the size of each node's pod range. Left empty, the cluster's."),
		fold(poolPath+".networkConfig", "Pod range, private nodes and gVNIC",
			code(poolPath+".networkConfig.podRange", "Pod range", "A secondary range of the cluster's subnet."),
			yesOrNo(poolPath+".networkConfig.enablePrivateNodes", "Private nodes", "A private node has no external address."),
			checkbox(nodePath+".gvnic.enabled", "gVNIC", ""),
		),
	)
}

func (e *Env) nodeIdentity() []form.Item {
	return form.Of(
		e.account(nodeAccount),
		tried(oneOf(nodePath+".workloadMetadataConfig.mode", "Pods act as", "",
			option("GKE_METADATA", "Their own identity, by Workload Identity"), option("GCE_METADATA", "The node's account"))),
		section("Metadata and labels", "These are on the VMs. Kubernetes has labels of its own, on the next step.",
			pairs(nodePath+".metadata", "VM metadata", "disable-legacy-endpoints=true"),
			pairs(nodePath+".resourceLabels", "VM labels", "env=prod"),
		),
	)
}

func (e *Env) kubernetes() []form.Item {
	const kubelet = nodePath + ".kubeletConfig"
	return form.Of(
		pairs(nodePath+".labels", "Node labels", "team=batch"),
		&form.Field{Path: nodePath + ".taints", Label: "Taints", Control: form.Lines, As: taints, Example: "dedicated=batch:NoSchedule",
			Hint: "One a line, as kubectl takes them. The effect is NoSchedule, PreferNoSchedule or NoExecute."},
		fold(kubelet, "Kubelet",
			oneOf(kubelet+".cpuManagerPolicy", "CPU manager policy", "", option("none", "None"), option("static", "Static: whole cores for guaranteed pods")),
			row(yesOrNo(kubelet+".cpuCfsQuota", "Enforce CPU limits", ""), &form.Field{Path: kubelet + ".cpuCfsQuotaPeriod", Label: "Quota period", Example: "100ms"}),
			number(kubelet+".podPidsLimit", "Processes per pod", "", ""),
		),
		fold(nodePath+".linuxNodeConfig", "Linux kernel", pairs(nodePath+".linuxNodeConfig.sysctls", "Sysctls", "net.core.somaxconn=4096")),
	)
}

// effects pairs GKE's names for a taint's effects with Kubernetes' own.
var effects = [][2]string{{"NO_SCHEDULE", "NoSchedule"}, {"PREFER_NO_SCHEDULE", "PreferNoSchedule"}, {"NO_EXECUTE", "NoExecute"}}

// spellEffect returns an effect in one of its two spellings, or "".
func spellEffect(effect string, spelling int) string {
	for _, names := range effects {
		if strings.EqualFold(effect, names[0]) || strings.EqualFold(effect, names[1]) {
			return names[spelling]
		}
	}
	return ""
}

var taints = form.Codec{
	Read: func(p *plan.Plan, _ string) string {
		var lines []string
		for _, taint := range p.NodePool.GetConfig().GetTaints() {
			lines = append(lines, strings.TrimSuffix(taint.GetKey()+"="+taint.GetValue(), "=")+":"+spellEffect(taint.GetEffect().String(), 1))
		}
		return strings.Join(lines, "\n")
	},
	Write: func(p *plan.Plan, path, text string) error {
		type taint struct {
			Key    string `json:"key"`
			Value  string `json:"value,omitempty"`
			Effect string `json:"effect"`
		}
		var list []taint
		for _, word := range form.Words(text) {
			pair, effect, _ := strings.Cut(word, ":")
			key, value, _ := strings.Cut(pair, "=")
			effect = spellEffect(effect, 0)
			if key == "" || effect == "" {
				return fmt.Errorf("%s is not a taint such as key=value:NoSchedule", plan.Quote(word))
			}
			list = append(list, taint{key, value, effect})
		}
		return form.SetList(p, path, list)
	},
}

func (e *Env) poolScale() []form.Item {
	const upgrades = poolPath + ".upgradeSettings"
	return form.Of(
		e.poolSize(),
		&form.Field{Path: poolPath + ".locations", Label: "Zones", Control: form.Checkboxes, Lookup: e.regionZones, Tried: true, As: form.Sorted,
			Hint: "With none ticked, the cluster's."},
		section("Repairs and upgrades", "",
			managed("autoRepair", "Auto-repair", "GKE recreates a node that stays unready."),
			managed("autoUpgrade", "Auto-upgrade", "GKE keeps the nodes on the control plane's version."),
			row(
				number(upgrades+".maxSurge", "Most extra nodes", "", "During an upgrade, in each zone."),
				number(upgrades+".maxUnavailable", "Most nodes unavailable", "", ""),
			),
		),
	)
}

func (e *Env) poolSize() form.Item {
	const scaling = poolPath + ".autoscaling"
	mode := sizeMode(scaling, "The pool keeps the number of nodes that you give.", "GKE adds nodes for pods that cannot be placed, and removes idle ones.")
	mode.As = form.Codec{
		Read: func(p *plan.Plan, _ string) string {
			if p.NodePool.GetAutoscaling().GetEnabled() {
				return autoscaled
			}
			return ""
		},
		Write: orUnset(func(p *plan.Plan, path, _ string) error {
			count := int(p.NodePool.GetInitialNodeCount())
			if p.NodePool.GetAutoscaling().GetTotalMaxNodeCount() > 0 {
				return p.Set(path+".enabled", "true")
			}
			return errors.Join(p.Set(path+".enabled", "true"),
				setDefault(p, path+".minNodeCount", strconv.Itoa(count)), setDefault(p, path+".maxNodeCount", strconv.Itoa(max(3, 2*count))))
		}),
	}
	count := number(poolPath+".initialNodeCount", "Nodes in each zone", "", "")
	if !e.Plan.NodePool.GetAutoscaling().GetEnabled() {
		return together(mode, count)
	}
	count.Label = "Nodes to start with, in each zone"
	return together(
		mode,
		row(number(scaling+".minNodeCount", "Fewest in each zone", "", ""), number(scaling+".maxNodeCount", "Most in each zone", "", "")),
		count,
		fold(scaling, "Limits for the whole pool",
			form.Note("Use these in place of the limits for each zone."),
			row(number(scaling+".totalMinNodeCount", "Fewest in all", "", ""), number(scaling+".totalMaxNodeCount", "Most in all", "", "")),
			oneOf(scaling+".locationPolicy", "Spread", "", option("BALANCED", "Balanced: keep the zones even"), option("ANY", "Any: wherever there is capacity")),
		),
	)
}

// managed is one of two switches that are both on while neither is stated.
func managed(name, label, hint string) *form.Field {
	const management = poolPath + ".management"
	return &form.Field{Path: management + "." + name, Label: label, Hint: hint, Control: form.Checkbox, As: form.Codec{
		Read: func(p *plan.Plan, path string) string { return form.Tick(!p.Has(management) || p.Get(path) == "true") },
		Write: func(p *plan.Plan, path, ticked string) error {
			return cmp.Or(setDefault(p, management, `{"autoRepair": true, "autoUpgrade": true}`), p.Set(path, strconv.FormatBool(ticked != "")))
		},
	}}
}
