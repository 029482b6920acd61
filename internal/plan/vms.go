package plan

import (
	"cmp"
	"strconv"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan/catalog"
)

// What GKE gives a node pool that does not say.
const (
	defaultNodeMachine = "e2-medium"
	defaultNodeDiskGB  = 100
)

// DefaultZones is how many zones Google picks for a regional group or cluster that names none.
const DefaultZones = 3

// Confidential returns the confidential computing technology of a VM, or "". A stated type wins over the older flag,
// which means SEV.
func Confidential(vm *computepb.InstanceProperties) string {
	config := vm.GetConfidentialInstanceConfig()
	technology := config.GetConfidentialInstanceType()
	switch {
	case technology != "" && technology != "CONFIDENTIAL_INSTANCE_TYPE_UNSPECIFIED":
		return technology
	case config.GetEnableConfidentialCompute():
		return catalog.SEV
	default:
		return ""
	}
}

// IsLocalSSD reports whether either of a disk's two types says that it is a local SSD.
func IsLocalSSD(disk *computepb.AttachedDisk) bool {
	return disk.GetType() == "SCRATCH" || ShortName(disk.GetInitializeParams().GetDiskType()) == catalog.LocalSSD
}

// DeviceName returns the name under which a VM knows the disk at an index: the stated one, or else Google's.
func DeviceName(stated string, index int) string {
	return cmp.Or(stated, "persistent-disk-"+strconv.Itoa(index))
}

// TimeLimited reports whether the plan's VMs end by themselves.
func (p *Plan) TimeLimited() bool {
	scheduling := p.Instance.GetScheduling()
	return scheduling.GetMaxRunDuration() != nil || scheduling.GetTerminationTime() != ""
}

// Zones returns the zones that the plan's VMs run in, or nil where Google chooses them.
func (p *Plan) Zones() []string {
	var zones []string
	for _, zone := range p.Group.GetDistributionPolicy().GetZones() {
		zones = append(zones, ShortName(zone.GetZone()))
	}
	switch {
	case len(p.NodePool.GetLocations()) > 0:
		return p.NodePool.GetLocations()
	case IsZone(p.Location):
		return []string{p.Location}
	default:
		return zones
	}
}

// ZoneCount returns how many zones the plan's VMs are spread over.
func (p *Plan) ZoneCount() int { return cmp.Or(len(p.Zones()), DefaultZones) }

// MinReplicas returns an autoscaler's minimum: the stated one, or else Google's default.
func MinReplicas(policy *computepb.AutoscalingPolicy) int32 {
	return *cmp.Or(policy.MinNumReplicas, new(min(1, policy.GetMaxNumReplicas())))
}

// Size returns the fewest and the most VMs that a resolved plan runs, over all its zones. A template counts as one.
func (p *Plan) Size() (least, most int) {
	pool := p.NodePool.GetAutoscaling()
	switch {
	case p.Kind == KindGroup && p.Autoscaling != nil && p.Autoscaling.GetMode() != "OFF":
		return int(MinReplicas(p.Autoscaling)), int(p.Autoscaling.GetMaxNumReplicas())
	case p.Kind == KindGroup:
		return int(p.Group.GetTargetSize()), int(p.Group.GetTargetSize())
	case p.Kind != KindNodePool:
		return 1, 1
	case !pool.GetEnabled():
		size := int(p.NodePool.GetInitialNodeCount()) * p.ZoneCount()
		return size, size
	case pool.GetTotalMaxNodeCount() > 0:
		return int(pool.GetTotalMinNodeCount()), int(pool.GetTotalMaxNodeCount())
	default:
		return int(pool.GetMinNodeCount()) * p.ZoneCount(), int(pool.GetMaxNodeCount()) * p.ZoneCount()
	}
}

// Properties describes each VM of a plan in Compute Engine's terms, whatever the plan's kind. It is nil where nothing is
// known, and must not be changed.
func (p *Plan) Properties(facts *Facts) *computepb.InstanceProperties {
	switch {
	case p.Kind == KindNodePool:
		vm := nodeProperties(p.NodePool.GetConfig())
		if speed := p.NodePool.GetNetworkConfig().GetNetworkPerformanceConfig(); speed != nil {
			vm.NetworkPerformanceConfig = &computepb.NetworkPerformanceConfig{TotalEgressBandwidthTier: new(speed.GetTotalEgressBandwidthTier().String())}
		}
		return vm
	case p.Instance == nil && facts != nil:
		return facts.Template.Value.GetProperties()
	default:
		return p.Instance
	}
}

// NonZero returns nil for a zero, since GKE's messages leave a field out that way.
func NonZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// maxNodeSSDs is past what any machine takes, and bounds the list that a mistyped count would make.
const maxNodeSSDs = 128

func nodeProperties(node *containerpb.NodeConfig) *computepb.InstanceProperties {
	boot := node.GetBootDisk()
	vm := &computepb.InstanceProperties{
		MachineType:    new(cmp.Or(node.GetMachineType(), defaultNodeMachine)),
		MinCpuPlatform: NonZero(node.GetMinCpuPlatform()),
		Labels:         node.GetResourceLabels(),
		Tags:           &computepb.Tags{Items: node.GetTags()},
		Scheduling:     &computepb.Scheduling{Preemptible: new(node.GetSpot() || node.GetPreemptible())},
		Disks: []*computepb.AttachedDisk{{Boot: new(true), InitializeParams: &computepb.AttachedDiskInitializeParams{
			DiskType:              new(cmp.Or(boot.GetDiskType(), node.GetDiskType(), catalog.PDBalanced)),
			DiskSizeGb:            new(cmp.Or(boot.GetSizeGb(), int64(node.GetDiskSizeGb()), defaultNodeDiskGB)),
			ProvisionedIops:       NonZero(boot.GetProvisionedIops()),
			ProvisionedThroughput: NonZero(boot.GetProvisionedThroughput()),
		}}},
		ServiceAccounts: []*computepb.ServiceAccount{{Email: new(cmp.Or(node.GetServiceAccount(), "default")), Scopes: node.GetOauthScopes()}},
	}
	if key := node.GetBootDiskKmsKey(); key != "" {
		vm.Disks[0].DiskEncryptionKey = &computepb.CustomerEncryptionKey{KmsKeyName: &key}
	}
	ephemeral := node.GetEphemeralStorageLocalSsdConfig()
	ssds := max(node.GetLocalSsdCount(), ephemeral.GetLocalSsdCount()+ephemeral.GetDataCacheCount(), node.GetLocalNvmeSsdBlockConfig().GetLocalSsdCount())
	for range min(ssds, maxNodeSSDs) {
		vm.Disks = append(vm.Disks, &computepb.AttachedDisk{Type: new("SCRATCH"), AutoDelete: new(true)})
	}
	for _, gpu := range node.GetAccelerators() {
		vm.GuestAccelerators = append(vm.GuestAccelerators, &computepb.AcceleratorConfig{
			AcceleratorType: new(gpu.GetAcceleratorType()), AcceleratorCount: new(int32(min(gpu.GetAcceleratorCount(), 1<<30))),
		})
	}
	if confidential := node.GetConfidentialNodes(); confidential != nil {
		vm.ConfidentialInstanceConfig = &computepb.ConfidentialInstanceConfig{
			EnableConfidentialCompute: new(confidential.GetEnabled()),
			ConfidentialInstanceType:  new(confidential.GetConfidentialInstanceType().String()),
		}
	}
	if features := node.GetAdvancedMachineFeatures(); features != nil {
		vm.AdvancedMachineFeatures = &computepb.AdvancedMachineFeatures{
			ThreadsPerCore: NonZero(int32(min(features.GetThreadsPerCore(), 1<<30))), EnableNestedVirtualization: features.EnableNestedVirtualization,
		}
	}
	if reserved := node.GetReservationAffinity(); reserved != nil {
		vm.ReservationAffinity = &computepb.ReservationAffinity{
			ConsumeReservationType: new(reserved.GetConsumeReservationType().String()), Key: NonZero(reserved.GetKey()), Values: reserved.GetValues(),
		}
	}
	for _, affinity := range node.GetSoleTenantConfig().GetNodeAffinities() {
		vm.Scheduling.NodeAffinities = append(vm.Scheduling.NodeAffinities, &computepb.SchedulingNodeAffinity{
			Key: new(affinity.GetKey()), Operator: new(affinity.GetOperator().String()), Values: affinity.GetValues(),
		})
	}
	return vm
}

// NewDisk returns the disk that an entry of a VM's disks creates from its initializeParams. It shares their values.
func NewDisk(attached *computepb.AttachedDisk) *computepb.Disk {
	params := cmp.Or(attached.InitializeParams, &computepb.AttachedDiskInitializeParams{})
	return &computepb.Disk{
		Name: params.DiskName, Type: params.DiskType, SizeGb: cmp.Or(params.DiskSizeGb, attached.DiskSizeGb),
		SourceImage: params.SourceImage, SourceSnapshot: params.SourceSnapshot, Architecture: params.Architecture,
		ProvisionedIops: params.ProvisionedIops, ProvisionedThroughput: params.ProvisionedThroughput,
		ReplicaZones: params.ReplicaZones, ResourcePolicies: params.ResourcePolicies, Labels: params.Labels,
		EnableConfidentialCompute: params.EnableConfidentialCompute,
		DiskEncryptionKey:         attached.DiskEncryptionKey, GuestOsFeatures: attached.GuestOsFeatures,
	}
}
