package plan

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan/catalog"
)

const windowsTaint = "node.kubernetes.io/os"

func (r *resolver) derivePool() {
	const path = "nodePool.config."
	pool := ensure(&r.NodePool)
	node := ensure(&pool.Config)
	node.MachineType, node.DiskType = bareName(node.MachineType), bareName(node.DiskType)
	rewriteAll(pool.Locations, bareName)
	for _, gpu := range node.Accelerators {
		gpu.AcceleratorType = bareName(gpu.AcceleratorType)
	}
	if scaling := pool.Autoscaling; scaling.GetMaxNodeCount()+scaling.GetTotalMaxNodeCount() > 0 && !States(scaling, "enabled") {
		scaling.Enabled = true
		r.note("nodePool.autoscaling.enabled", "true", "The pool has autoscaling limits.")
	}
	m := r.facts.Machine(node.MachineType)
	if suits := m.DiskType(""); node.DiskType == "" && node.GetBootDisk().GetDiskType() == "" && suits != "" && suits != catalog.PDBalanced {
		node.DiskType = suits
		r.note(path+"diskType", suits, m.Title()+" takes this type of disk.")
	}
	if node.ServiceAccount == "" && r.ServiceAccount != nil {
		node.ServiceAccount = r.AccountEmail()
		r.note(path+"serviceAccount", node.ServiceAccount, "This is the account that the plan creates.")
	}
	if len(node.OauthScopes) == 0 {
		reason := rolesDecide
		node.OauthScopes = []string{"cloud-platform"}
		if node.ServiceAccount == "" || node.ServiceAccount == "default" {
			reason = "Nodes need these to pull images and to send logs and metrics."
			node.OauthScopes = []string{"devstorage.read_only", "logging.write", "monitoring", "monitoring.write"}
		}
		r.note(path+"oauthScopes", strings.Join(node.OauthScopes, ", "), reason)
	}
	rewriteAll(node.OauthScopes, expandScope)
	tainted := slices.ContainsFunc(node.Taints, func(taint *containerpb.NodeTaint) bool { return taint.GetKey() == windowsTaint })
	if strings.HasPrefix(strings.ToUpper(node.ImageType), "WINDOWS") && !tainted {
		r.note(Item(path+"taints", len(node.Taints)), windowsTaint+"=windows:NoSchedule", "Linux pods must stay off Windows nodes.")
		node.Taints = append(node.Taints, &containerpb.NodeTaint{Key: windowsTaint, Value: "windows", Effect: containerpb.NodeTaint_NO_SCHEDULE})
	}
}
