package sandbox

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	gke "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

const gkeRegion = "regions/us-central1"

var defaultNodeScopes = []string{"devstorage.read_only", "logging.write", "monitoring", "service.management.readonly", "servicecontrol", "trace.append"}

// settlePool checks a pool and fills in GKE's defaults.
func (c *Cloud) settlePool(p *pool, spec *gke.NodePool) (err error) {
	if spec.Version, err = resolveVersion(spec.Version); err != nil {
		return err
	}
	spec.Config = cmp.Or(spec.Config, &gke.NodeConfig{})
	fillNodeConfig(spec.Config)
	markNodes(spec.Config)
	spec.Locations = slices.Compact(slices.Sorted(slices.Values(spec.Locations)))
	spec.Management = cmp.Or(spec.Management, &gke.NodeManagement{AutoRepair: true, AutoUpgrade: true})
	spec.MaxPodsConstraint = cmp.Or(spec.MaxPodsConstraint, &gke.MaxPodsConstraint{MaxPodsPerNode: 110})
	spec.UpgradeSettings = cmp.Or(spec.UpgradeSettings, &gke.NodePool_UpgradeSettings{MaxSurge: 1})
	fill(&spec.UpgradeSettings.Strategy, gke.NodePoolUpdateStrategy_SURGE)
	spec.NetworkConfig = cmp.Or(spec.NetworkConfig, &gke.NodeNetworkConfig{})
	spec.NetworkConfig.PodRange = cmp.Or(spec.NetworkConfig.PodRange, podsRange)
	spec.NetworkConfig.Subnetwork = qualified(subnetPath(gkeRegion, "default"))
	spec.InstanceGroupUrls, spec.Etag, spec.Conditions = nil, "", nil

	config, pods, upgrade := spec.Config, spec.MaxPodsConstraint.MaxPodsPerNode, spec.UpgradeSettings
	spec.PodIpv4CidrSize = int32(32 - bits.Len64(uint64(2*pods-1)))
	switch {
	case pods < 8 || pods > 256:
		return gkeInvalid("The maximum number of pods per node must be between 8 and 256.")
	case !slices.Contains(imageTypes, config.ImageType):
		return gkeInvalid("Image type %q is not supported.", config.ImageType)
	case config.DiskSizeGb < 12:
		return gkeInvalid("The boot disk must be at least 12 GB.")
	case config.Spot && config.Preemptible:
		return gkeInvalid("Nodes cannot be both Spot and preemptible.")
	case sandboxed(config) && config.ImageType != imageTypes[0]:
		return gkeInvalid("GKE Sandbox needs the image type %s.", imageTypes[0])
	case min(upgrade.MaxSurge, upgrade.MaxUnavailable) < 0,
		upgrade.GetStrategy() == gke.NodePoolUpdateStrategy_SURGE && upgrade.MaxSurge+upgrade.MaxUnavailable == 0:
		return gkeInvalid("max_surge and max_unavailable cannot be negative, or both 0.")
	}
	return cmp.Or(settlePoolAutoscaling(spec.Autoscaling, config), c.checkNodes(p, spec))
}

// checkNodes refuses nodes that Compute Engine would.
func (c *Cloud) checkNodes(p *pool, spec *gke.NodePool) error {
	properties := nodeTemplate(p.Cluster, spec).Properties
	err := c.settleProperties("nodePool.config", gkeRegion, properties)
	for _, zone := range spec.Locations {
		if !slices.Contains(c.catalog.zonesOf(regionOf(gkeRegion)), zone) {
			return gkeInvalid("Location %q is not a zone in the region of the cluster.", zone)
		}
		err = cmp.Or(err, c.catalog.fitsZone(properties, zone))
	}
	if err != nil {
		return gkeInvalid("%v", err)
	}
	return nil
}

func fillNodeConfig(config *gke.NodeConfig) {
	config.MachineType = cmp.Or(config.MachineType, "e2-medium")
	config.DiskType = cmp.Or(config.DiskType, config.BootDisk.GetDiskType(), "pd-balanced")
	config.DiskSizeGb = cmp.Or(config.DiskSizeGb, int32(config.BootDisk.GetSizeGb()), 100)
	config.BootDisk = cmp.Or(config.BootDisk, &gke.BootDisk{})
	config.BootDisk.DiskType, config.BootDisk.SizeGb = config.DiskType, int64(config.DiskSizeGb)
	config.ImageType = strings.ToUpper(cmp.Or(config.ImageType, imageTypes[0]))
	config.ServiceAccount = cmp.Or(config.ServiceAccount, "default")
	config.ShieldedInstanceConfig = cmp.Or(config.ShieldedInstanceConfig, &gke.ShieldedInstanceConfig{EnableIntegrityMonitoring: true})
	config.WindowsNodeConfig = cmp.Or(config.WindowsNodeConfig, &gke.WindowsNodeConfig{})
	config.EffectiveCgroupMode = gke.NodeConfig_EFFECTIVE_CGROUP_MODE_V2
	config.KubeletConfig = cmp.Or(config.KubeletConfig, &gke.NodeKubeletConfig{})
	config.KubeletConfig.MaxParallelImagePulls = cmp.Or(config.KubeletConfig.MaxParallelImagePulls, 2)
	fill(&config.KubeletConfig.InsecureKubeletReadonlyPortEnabled, false)
	if len(config.OauthScopes) == 0 {
		for _, scope := range defaultNodeScopes {
			config.OauthScopes = append(config.OauthScopes, "https://www.googleapis.com/auth/"+scope)
		}
	}
}

func sandboxed(config *gke.NodeConfig) bool {
	return config.SandboxConfig.GetType() == gke.SandboxConfig_GVISOR
}

// markNodes adds the metadata, labels and taints that GKE adds unasked.
func markNodes(config *gke.NodeConfig) {
	model := "on-demand"
	if config.Spot {
		model = "spot"
	} else if config.Preemptible {
		model = "preemptible"
	}
	marks := &gke.NodeConfig{ResourceLabels: map[string]string{"goog-gke-node-pool-provisioning-model": model}}
	if _, stated := config.Metadata["disable-legacy-endpoints"]; !stated {
		marks.Metadata = map[string]string{"disable-legacy-endpoints": "true"}
	}
	taint := func(applies bool, key, value string) {
		if applies && !slices.ContainsFunc(config.Taints, func(t *gke.NodeTaint) bool { return t.Key == key }) {
			marks.Taints = append(marks.Taints, &gke.NodeTaint{Key: key, Value: value, Effect: gke.NodeTaint_NO_SCHEDULE})
		}
	}
	taint(sandboxed(config), "sandbox.gke.io/runtime", "gvisor")
	taint(len(config.Accelerators) > 0, "nvidia.com/gpu", "present")
	if sandboxed(config) {
		marks.Labels = map[string]string{"sandbox.gke.io/runtime": "gvisor"}
	}
	proto.Merge(config, marks)
}

func settlePoolAutoscaling(a *gke.NodePoolAutoscaling, config *gke.NodeConfig) error {
	if !a.GetEnabled() {
		return nil
	}
	switch {
	case a.MinNodeCount+a.MaxNodeCount > 0 && a.TotalMinNodeCount+a.TotalMaxNodeCount > 0:
		return gkeInvalid("The limits for each zone and the total limits are mutually exclusive.")
	case a.MinNodeCount > a.MaxNodeCount || a.TotalMinNodeCount > a.TotalMaxNodeCount || a.MaxNodeCount+a.TotalMaxNodeCount < 1:
		return gkeInvalid("The maximum node count must be at least 1, and at least the minimum.")
	case config.Spot:
		a.LocationPolicy = cmp.Or(a.LocationPolicy, gke.NodePoolAutoscaling_ANY)
	default:
		a.LocationPolicy = cmp.Or(a.LocationPolicy, gke.NodePoolAutoscaling_BALANCED)
	}
	return nil
}

// gkePrefix starts the names of what GKE makes for a pool.
func gkePrefix(clusterName, poolName string) string {
	return fmt.Sprintf("gke-%.16s-%.16s", clusterName, poolName)
}

// nodeTemplate is named after all that takes new nodes to change. Labels, taints and tags change in place.
func nodeTemplate(clusterName string, spec *gke.NodePool) *pb.InstanceTemplate {
	config := proto.CloneOf(spec.Config)
	config.Labels, config.Taints, config.Tags, config.ResourceLabels = nil, nil, nil, nil
	name := fmt.Sprintf("%s-%08x", gkePrefix(clusterName, spec.Name), uint32(idOf(spec.Name+spec.Version+*digest(config))))
	p := &pb.InstanceProperties{
		MachineType: &config.MachineType, MinCpuPlatform: optional(config.MinCpuPlatform), Tags: &pb.Tags{Items: spec.Config.Tags},
		Labels:   map[string]string{"goog-gke-node": "", "goog-k8s-cluster-name": clusterName, "goog-k8s-node-pool-name": spec.Name},
		Metadata: &pb.Metadata{Items: []*pb.Items{{Key: new("cluster-name"), Value: &clusterName}}},
		Disks: []*pb.AttachedDisk{{Boot: new(true), AutoDelete: new(true), InitializeParams: &pb.AttachedDiskInitializeParams{
			SourceImage: new("projects/cos-cloud/global/images/family/cos-stable"), DiskType: &config.DiskType, DiskSizeGb: new(int64(config.DiskSizeGb)),
		}}},
		NetworkInterfaces: []*pb.NetworkInterface{{Subnetwork: link(subnetPath(gkeRegion, "default"))}},
		ServiceAccounts:   []*pb.ServiceAccount{{Email: &config.ServiceAccount, Scopes: config.OauthScopes}},
		Scheduling:        &pb.Scheduling{Preemptible: new(config.Spot || config.Preemptible)},
	}
	if config.Spot {
		p.Scheduling.ProvisioningModel = new("SPOT")
	}
	for _, a := range config.Accelerators {
		p.Scheduling.OnHostMaintenance = new("TERMINATE")
		p.GuestAccelerators = append(p.GuestAccelerators, &pb.AcceleratorConfig{
			AcceleratorType: &a.AcceleratorType, AcceleratorCount: new(int32(a.AcceleratorCount)),
		})
	}
	return &pb.InstanceTemplate{Name: &name, Properties: p}
}
