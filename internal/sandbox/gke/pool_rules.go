package gke

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	gkepb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

const regionScope = "regions/us-central1"

var defaultNodeScopes = []string{"devstorage.read_only", "logging.write", "monitoring", "service.management.readonly", "servicecontrol", "trace.append"}

// normalizePool checks a pool and fills in GKE's defaults.
func (c *Controller) normalizePool(p *pool, spec *gkepb.NodePool) (err error) {
	if spec.Version, err = resolveVersion(spec.Version); err != nil {
		return err
	}
	spec.Config = cmp.Or(spec.Config, &gkepb.NodeConfig{})
	fillNodeConfig(spec.Config)
	markNodes(spec, c.Catalog.Series[catalog.SeriesOf(spec.Config.MachineType)].Architecture == "ARM64")
	spec.Locations = slices.Compact(slices.Sorted(slices.Values(spec.Locations)))
	spec.Management = cmp.Or(spec.Management, &gkepb.NodeManagement{AutoRepair: true, AutoUpgrade: true})
	spec.MaxPodsConstraint = cmp.Or(spec.MaxPodsConstraint, &gkepb.MaxPodsConstraint{MaxPodsPerNode: 110})
	spec.UpgradeSettings = cmp.Or(spec.UpgradeSettings, &gkepb.NodePool_UpgradeSettings{MaxSurge: 1})
	values.Fill(&spec.UpgradeSettings.Strategy, gkepb.NodePoolUpdateStrategy_SURGE)
	spec.NetworkConfig = cmp.Or(spec.NetworkConfig, &gkepb.NodeNetworkConfig{})
	if err := normalizeNetwork(p, spec); err != nil {
		return err
	}
	spec.InstanceGroupUrls, spec.Etag, spec.Conditions, spec.KubeletCertInfo, spec.Config.NodeImageConfig = nil, "", nil, nil, nil

	config, pods, upgrade := spec.Config, spec.MaxPodsConstraint.MaxPodsPerNode, spec.UpgradeSettings
	spec.PodIpv4CidrSize = int32(32 - bits.Len64(uint64(2*pods-1)))
	switch {
	case pods < 8 || pods > 256:
		return apierror.BadRequest("The maximum number of pods per node must be between 8 and 256.")
	case !slices.Contains(imageTypes, config.ImageType):
		return apierror.BadRequest("Image type %q is not supported.", config.ImageType)
	case config.DiskSizeGb < 12:
		return apierror.BadRequest("The boot disk must be at least 12 GB.")
	case config.Spot && config.Preemptible:
		return apierror.BadRequest("Nodes cannot be both Spot and preemptible.")
	case sandboxed(config) && config.ImageType != imageTypes[0]:
		return apierror.BadRequest("GKE Sandbox needs the image type %s.", imageTypes[0])
	case spec.QueuedProvisioning.GetEnabled() && config.ReservationAffinity.GetConsumeReservationType() != gkepb.ReservationAffinity_NO_RESERVATION:
		return apierror.BadRequest("Queued_provisioning requires reservation affinity to be set to none.")
	case min(upgrade.MaxSurge, upgrade.MaxUnavailable) < 0,
		upgrade.GetStrategy() == gkepb.NodePoolUpdateStrategy_SURGE && upgrade.MaxSurge+upgrade.MaxUnavailable == 0:
		return apierror.BadRequest("max_surge and max_unavailable cannot be negative, or both 0.")
	}
	return cmp.Or(normalizeAutoscaling(spec.Autoscaling, config), c.checkNodes(p, spec))
}

// normalizeNetwork gives a pool its cluster's one subnet, and a range for its pods. createPodRange is input only.
func normalizeNetwork(p *pool, spec *gkepb.NodePool) error {
	config, subnet := spec.NetworkConfig, link.Qualified(network.SubnetPath(regionScope, "default"))
	if !slices.Contains([]string{"", "default", subnet}, config.Subnetwork) {
		return apierror.BadRequest("Subnetwork %q is not associated with the cluster.", config.Subnetwork)
	}
	if config.CreatePodRange {
		config.PodRange = cmp.Or(config.PodRange, namePrefix(p.Cluster, spec.Name)+"-pods")
		if block := cmp.Or(config.PodIpv4CidrBlock, "/14"); strings.HasPrefix(block, "/") {
			config.PodIpv4CidrBlock = "172.16.0.0" + block
		}
	}
	config.Subnetwork, config.PodRange, config.CreatePodRange = subnet, cmp.Or(config.PodRange, network.PodsRange), false
	return nil
}

// checkNodes refuses nodes that Compute Engine would.
func (c *Controller) checkNodes(p *pool, spec *gkepb.NodePool) error {
	properties := nodeTemplate(p.Cluster, spec).Properties
	err := c.templates.Normalize("nodePool.config", regionScope, properties)
	for _, zone := range spec.Locations {
		if !slices.Contains(c.Catalog.ZonesOf(link.Region(regionScope)), zone) {
			return apierror.BadRequest("Location %q is not a zone in the region of the cluster.", zone)
		}
		err = cmp.Or(err, c.templates.CheckZone(properties, zone))
	}
	if err != nil {
		return apierror.BadRequest("%v", err)
	}
	return nil
}

func fillNodeConfig(config *gkepb.NodeConfig) {
	config.MachineType = cmp.Or(config.MachineType, "e2-medium")
	config.DiskType = cmp.Or(config.DiskType, config.BootDisk.GetDiskType(), "pd-balanced")
	config.DiskSizeGb = cmp.Or(config.DiskSizeGb, int32(config.BootDisk.GetSizeGb()), 100)
	config.BootDisk = cmp.Or(config.BootDisk, &gkepb.BootDisk{})
	config.BootDisk.DiskType, config.BootDisk.SizeGb = config.DiskType, int64(config.DiskSizeGb)
	config.ImageType = strings.ToUpper(cmp.Or(config.ImageType, imageTypes[0]))
	config.ServiceAccount = cmp.Or(config.ServiceAccount, "default")
	config.ShieldedInstanceConfig = cmp.Or(config.ShieldedInstanceConfig, &gkepb.ShieldedInstanceConfig{EnableIntegrityMonitoring: true})
	config.WindowsNodeConfig = cmp.Or(config.WindowsNodeConfig, &gkepb.WindowsNodeConfig{})
	config.EffectiveCgroupMode = gkepb.NodeConfig_EFFECTIVE_CGROUP_MODE_V2
	config.KubeletConfig = cmp.Or(config.KubeletConfig, &gkepb.NodeKubeletConfig{})
	config.KubeletConfig.MaxParallelImagePulls = cmp.Or(config.KubeletConfig.MaxParallelImagePulls, 2)
	values.Fill(&config.KubeletConfig.InsecureKubeletReadonlyPortEnabled, false)
	if len(config.OauthScopes) == 0 {
		config.OauthScopes = values.Map(defaultNodeScopes, func(scope string) string { return "https://www.googleapis.com/auth/" + scope })
	}
}

func sandboxed(config *gkepb.NodeConfig) bool {
	return config.SandboxConfig.GetType() == gkepb.SandboxConfig_GVISOR
}

const (
	archTaint  = "kubernetes.io/arch"
	modelLabel = "goog-gke-node-pool-provisioning-model"
)

// markNodes adds the metadata, labels and taints that GKE adds unasked.
func markNodes(spec *gkepb.NodePool, arm bool) {
	config, model := spec.Config, "on-demand"
	if config.Spot {
		model = "spot"
	} else if config.Preemptible {
		model = "preemptible"
	}
	marks := &gkepb.NodeConfig{ResourceLabels: map[string]string{modelLabel: model}}
	if _, stated := config.Metadata["disable-legacy-endpoints"]; !stated {
		marks.Metadata = map[string]string{"disable-legacy-endpoints": "true"}
	}
	taint := func(applies bool, key, value string) {
		if applies && !slices.ContainsFunc(config.Taints, func(t *gkepb.NodeTaint) bool { return t.Key == key }) {
			marks.Taints = append(marks.Taints, &gkepb.NodeTaint{Key: key, Value: value, Effect: gkepb.NodeTaint_NO_SCHEDULE})
		}
	}
	taint(sandboxed(config), "sandbox.gke.io/runtime", "gvisor")
	taint(len(config.Accelerators) > 0, "nvidia.com/gpu", "present")
	taint(spec.QueuedProvisioning.GetEnabled(), "cloud.google.com/gke-queued", "true")
	taint(arm && config.TaintConfig.GetArchitectureTaintBehavior() != gkepb.TaintConfig_NONE, archTaint, "arm64")
	if sandboxed(config) {
		marks.Labels = map[string]string{"sandbox.gke.io/runtime": "gvisor"}
	}
	proto.Merge(config, marks)
}

func normalizeAutoscaling(a *gkepb.NodePoolAutoscaling, config *gkepb.NodeConfig) error {
	if !a.GetEnabled() {
		return nil
	}
	switch {
	case a.MinNodeCount+a.MaxNodeCount > 0 && a.TotalMinNodeCount+a.TotalMaxNodeCount > 0:
		return apierror.BadRequest("The limits for each zone and the total limits are mutually exclusive.")
	case a.MinNodeCount > a.MaxNodeCount || a.TotalMinNodeCount > a.TotalMaxNodeCount || a.MaxNodeCount+a.TotalMaxNodeCount < 1:
		return apierror.BadRequest("The maximum node count must be at least 1, and at least the minimum.")
	case config.Spot:
		a.LocationPolicy = cmp.Or(a.LocationPolicy, gkepb.NodePoolAutoscaling_ANY)
	default:
		a.LocationPolicy = cmp.Or(a.LocationPolicy, gkepb.NodePoolAutoscaling_BALANCED)
	}
	return nil
}

// namePrefix starts the names of what GKE makes for a pool.
func namePrefix(clusterName, poolName string) string {
	return fmt.Sprintf("gke-%.16s-%.16s", clusterName, poolName)
}

// nodeTemplate is named after all that takes new nodes to change. Node labels, taints and tags change in place.
func nodeTemplate(clusterName string, spec *gkepb.NodePool) *pb.InstanceTemplate {
	config := proto.CloneOf(spec.Config)
	config.Labels, config.Taints, config.TaintConfig, config.Tags, config.ResourceManagerTags, config.ConsolidationDelay = nil, nil, nil, nil, nil, nil
	delete(config.ResourceLabels, modelLabel)
	name := fmt.Sprintf("%s-%08x", namePrefix(clusterName, spec.Name), uint32(values.StableID(spec.Name+spec.Version+*values.Digest(config))))
	p := &pb.InstanceProperties{
		MachineType: &config.MachineType, MinCpuPlatform: values.Optional(config.MinCpuPlatform), Tags: &pb.Tags{Items: spec.Config.Tags},
		Labels:   map[string]string{"goog-gke-node": "", "goog-k8s-cluster-name": clusterName, "goog-k8s-node-pool-name": spec.Name},
		Metadata: &pb.Metadata{Items: []*pb.Items{{Key: new("cluster-name"), Value: &clusterName}}},
		Disks: []*pb.AttachedDisk{{Boot: new(true), AutoDelete: new(true), InitializeParams: &pb.AttachedDiskInitializeParams{
			SourceImage: new("projects/cos-cloud/global/images/family/cos-stable"), DiskType: &config.DiskType, DiskSizeGb: new(int64(config.DiskSizeGb)),
		}}},
		NetworkInterfaces: []*pb.NetworkInterface{{Subnetwork: link.To(network.SubnetPath(regionScope, "default"))}},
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
