package plan

import (
	"cmp"
	"maps"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan/catalog"
	"drover/internal/plan/prices"
)

// Answer is the outcome of one look-up. The zero Answer is a question that was not asked.
type Answer[T any] struct {
	Value T
	// Found is set when Value holds Google's answer, and Missing when Google said that there is no such thing.
	Found, Missing bool
	// Err is why the look-up failed. Nothing is then known.
	Err error
}

// Found returns the answer that holds value.
func Found[T any](value T) Answer[T] { return Answer[T]{Value: value, Found: true} }

// Facts are what the cloud said about the things that a plan names. Google's messages in them are shared with a cache
// and must not be changed.
type Facts struct {
	// At is when the facts were gathered.
	At      time.Time
	Project Answer[*computepb.Project]
	Region  Answer[*computepb.Region]
	// Zones are all those open to the project.
	Zones Answer[[]*computepb.Zone]
	// Offers has an entry for each zone of the plan's region.
	Offers map[string]Offers

	// Images are keyed by the link that the plan states, which may be a family's, or by that of the family's pin.
	Images      map[Link]Answer[*computepb.Image]
	Disks       map[Link]Answer[*computepb.Disk]
	Subnetworks map[Link]Answer[*computepb.Subnetwork]
	// Networks and Firewalls are keyed by project, since a Shared VPC's are in its host.
	Networks     map[string]Answer[[]*computepb.Network]
	Firewalls    map[string]Answer[[]*computepb.Firewall]
	HealthChecks map[Link]Answer[*computepb.HealthCheck]
	// Addresses are the static ones of the plan's region, if it states an external address.
	Addresses Answer[[]*computepb.Address]
	// Reservations has an entry for each one that the plan names, in each zone where its VMs may run.
	Reservations map[Link]Answer[*computepb.Reservation]
	// Template is the one that a group names in place of an instance section.
	Template Answer[*computepb.InstanceTemplate]
	// Cluster is a node pool's.
	Cluster Answer[*containerpb.Cluster]

	// Pins map the families and images that a plan names to the images that Resolve takes in their place.
	Pins map[Link]Link
	// Running is how many of the plan's VMs exist, and so already count against quota.
	Running int
	// Prices are those of Cloud Billing's catalogue, or nil if it has not been read.
	Prices *prices.List
}

// PriceList returns the Prices of facts that may be nil.
func (f *Facts) PriceList() *prices.List {
	if f == nil {
		return nil
	}
	return f.Prices
}

// Offers are what one zone sells, by bare name.
type Offers struct {
	MachineTypes Answer[map[string]*computepb.MachineType]
	DiskTypes    Answer[map[string]*computepb.DiskType]
	Accelerators Answer[map[string]*computepb.AcceleratorType]
}

// WithImage returns a copy of the facts that also knows an image, under its own link and its family's.
func (f *Facts) WithImage(image *computepb.Image) *Facts {
	with := *cmp.Or(f, &Facts{})
	images := make(map[Link]Answer[*computepb.Image], len(with.Images)+2)
	link := LinkOf(image.GetSelfLink())
	images[link] = Found(image)
	link.Name = familyPrefix + image.GetFamily()
	images[link] = Found(image)
	maps.Copy(images, with.Images)
	with.Images = images
	return &with
}

// Image returns what is known of the image that a resolved plan names.
func (f *Facts) Image(link Link) Answer[*computepb.Image] {
	if f == nil {
		return Answer[*computepb.Image]{}
	}
	if answer, ok := f.Images[link]; ok {
		return answer
	}
	for family, answer := range f.Images {
		if answer.Found && family.Project == link.Project && answer.Value.GetName() == link.Name {
			return answer
		}
	}
	return Answer[*computepb.Image]{}
}

// Machine describes a machine type from the catalogue, and from the API where the catalogue lacks it.
func (f *Facts) Machine(machineType string) catalog.Machine {
	m := catalog.Lookup(ShortName(machineType))
	if m.Listed || f == nil {
		return m
	}
	for _, offers := range f.Offers {
		if offered := offers.MachineTypes.Value[m.Name]; offered != nil {
			return MachineOf(offered)
		}
	}
	return m
}

// MachineOf describes a machine type that the API has listed.
func MachineOf(offered *computepb.MachineType) catalog.Machine {
	m := catalog.Lookup(offered.GetName())
	if m.Listed {
		return m
	}
	m.VCPUs, m.MemoryMB, m.SharedCore = int(offered.GetGuestCpus()), int(offered.GetMemoryMb()), offered.GetIsSharedCpu()
	m.Architecture = cmp.Or(m.Architecture, offered.GetArchitecture())
	m.SSDs = int(offered.GetBundledLocalSsds().GetPartitionCount())
	for _, gpu := range offered.GetAccelerators() {
		m.GPU, m.GPUs = gpu.GetGuestAcceleratorType(), float64(gpu.GetGuestAcceleratorCount())
	}
	return m
}

// ImageSize returns the GB that a disk made from an image needs, or 0 if that is unknown.
func (f *Facts) ImageSize(image Link) int64 {
	family, _ := catalog.FamilyNamed(image.Project, image.Family())
	return cmp.Or(f.Image(image).Value.GetDiskSizeGb(), int64(family.SizeGB))
}

// DiskSize returns the GB that a new disk of a resolved plan will have, or 0 if that is unknown.
func (f *Facts) DiskSize(p *Plan, disk *computepb.Disk) int64 {
	switch {
	case disk.GetSizeGb() > 0:
		return disk.GetSizeGb()
	case disk.GetSourceImage() != "":
		return f.ImageSize(p.ImageLink(disk.GetSourceImage()))
	case disk.GetSourceSnapshot() != "" || disk.GetSourceDisk() != "":
		return 0
	default:
		known, _ := catalog.DiskNamed(cmp.Or(ShortName(disk.GetType()), catalog.PDStandard))
		return known.DefaultGB
	}
}
