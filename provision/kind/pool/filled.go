package pool

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
	"drover/provision/steps"
)

// sendable returns a pool without what only GKE writes. GKE also names its own image in nodeImageConfig, which a request
// may set only for a custom image type.
func sendable(pool *containerpb.NodePool) *containerpb.NodePool {
	pool = plan.WithoutOutput(pool)
	pool.Config = cmp.Or(pool.Config, &containerpb.NodeConfig{})
	if !strings.HasPrefix(strings.ToUpper(pool.Config.ImageType), "CUSTOM") {
		pool.Config.NodeImageConfig = nil
	}
	return pool
}

// addedByGKE reports whether a taint is one that GKE puts on nodes of some kind by itself.
func addedByGKE(key, value string) bool {
	return steps.SetByGoogle(key) || key == "nvidia.com/gpu" || key == "google.com/tpu" || key == "kubernetes.io/arch" && value == "arm64"
}

// statedPool returns a pool as someone could have sent it. Of what GKE chooses or adds, it keeps the part that the stated
// pool has too. That may be nil.
func statedPool(live, stated *containerpb.NodePool) *containerpb.NodePool {
	pool := steps.Without(sendable(speltLike(live, stated)), "name")
	if network, wanted := pool.NetworkConfig, stated.GetNetworkConfig(); network != nil {
		if wanted.GetSubnetwork() == "" {
			network.Subnetwork = ""
		}
		if network.PodRange != "" && wanted.GetPodIpv4CidrBlock() == "" {
			network.PodIpv4CidrBlock = ""
		}
	}
	pool.Management = steps.Only(pool.GetManagement(), "autoRepair", "autoUpgrade")
	if !pool.GetAutoscaling().GetEnabled() {
		pool.Autoscaling = nil
	}
	node, wanted := pool.Config, stated.GetConfig()
	// GKE says the boot disk's type and size twice.
	if node.BootDisk != nil && wanted.GetBootDisk() == nil {
		node.BootDisk = steps.Without(node.BootDisk, "diskType", "sizeGb")
	}
	for _, name := range []string{"bootDisk", "windowsNodeConfig"} {
		if field := steps.FieldOf(node, name); steps.IsEmpty(node.ProtoReflect().Get(field).Message()) {
			node.ProtoReflect().Clear(field)
		}
	}
	node.Labels, node.ResourceLabels = steps.WithoutGoogles(node.Labels, wanted.GetLabels()), steps.WithoutGoogles(node.ResourceLabels, wanted.GetResourceLabels())
	node.Taints = slices.DeleteFunc(node.Taints, func(t *containerpb.NodeTaint) bool {
		return addedByGKE(t.GetKey(), t.GetValue()) &&
			!slices.ContainsFunc(wanted.GetTaints(), func(own *containerpb.NodeTaint) bool { return own.GetKey() == t.GetKey() })
	})
	return pool
}

// speltLike returns a copy of a live pool with the stated pool's spelling wherever the two mean the same. A plan may give a
// subnet by its name, a range by its length and a version in part.
func speltLike(live, stated *containerpb.NodePool) *containerpb.NodePool {
	pool := proto.CloneOf(cmp.Or(live, &containerpb.NodePool{}))
	if v := stated.GetVersion(); strings.HasPrefix(pool.Version, v+".") || strings.HasPrefix(pool.Version, v+"-") {
		pool.Version = v
	}
	if image := stated.GetConfig().GetImageType(); image != "" && strings.EqualFold(image, pool.GetConfig().GetImageType()) {
		pool.Config.ImageType = image
	}
	network, wanted := pool.NetworkConfig, stated.GetNetworkConfig()
	if network == nil || wanted == nil {
		return pool
	}
	network.CreatePodRange = wanted.CreatePodRange // which GKE takes and never shows
	if subnet := wanted.Subnetwork; subnet != "" && (strings.HasSuffix(network.Subnetwork, "/"+subnet) || strings.HasSuffix(subnet, "/"+network.Subnetwork)) {
		network.Subnetwork = subnet
	}
	if block := wanted.PodIpv4CidrBlock; strings.HasPrefix(block, "/") && strings.HasSuffix(network.PodIpv4CidrBlock, block) {
		network.PodIpv4CidrBlock = block
	}
	return pool
}
