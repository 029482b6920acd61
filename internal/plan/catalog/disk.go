package catalog

import "drover/internal/collect"

// Range is the whole numbers from Least to Most. The zero Range stands for a setting that cannot be made.
type Range struct{ Least, Most int64 }

// Holds reports whether n is in the range.
func (r Range) Holds(n int64) bool { return r.Least <= n && n <= r.Most }

// Clamp returns the number in the range that is nearest to n.
func (r Range) Clamp(n int64) int64 { return min(max(n, r.Least), r.Most) }

// Disk is what a disk type allows.
type Disk struct {
	Name      string
	SizeGB    Range
	DefaultGB int64
	Boots     Support
	// Regional says whether it can have replicas in two zones.
	Regional bool
	// ReadOnly says whether it can be attached read-only.
	ReadOnly bool
	// Quota is the metric of a region that its size counts against, where regions report one.
	Quota string
}

// The disk types that rules name.
const (
	LocalSSD            = "local-ssd"
	PDStandard          = "pd-standard"
	PDBalanced          = "pd-balanced"
	PDExtreme           = "pd-extreme"
	HyperdiskBalanced   = "hyperdisk-balanced"
	HyperdiskHA         = "hyperdisk-balanced-high-availability"
	HyperdiskExtreme    = "hyperdisk-extreme"
	HyperdiskThroughput = "hyperdisk-throughput"
	HyperdiskML         = "hyperdisk-ml"
)

// Disks are the types of durable disk, the common ones first.
var Disks = []Disk{
	{Name: PDBalanced, SizeGB: Range{10, 65536}, DefaultGB: 100, Boots: Yes, Regional: true, ReadOnly: true, Quota: "SSD_TOTAL_GB"},
	{Name: "pd-ssd", SizeGB: Range{10, 65536}, DefaultGB: 100, Boots: Yes, Regional: true, ReadOnly: true, Quota: "SSD_TOTAL_GB"},
	{Name: PDStandard, SizeGB: Range{10, 65536}, DefaultGB: 500, Boots: Yes, Regional: true, ReadOnly: true, Quota: "DISKS_TOTAL_GB"},
	{Name: PDExtreme, SizeGB: Range{500, 65536}, DefaultGB: 1000, ReadOnly: true},
	{Name: HyperdiskBalanced, SizeGB: Range{4, 65536}, DefaultGB: 100, Boots: Yes},
	{Name: HyperdiskHA, SizeGB: Range{4, 65536}, DefaultGB: 100, Regional: true},
	{Name: HyperdiskExtreme, SizeGB: Range{64, 65536}, DefaultGB: 1024, Boots: No},
	{Name: HyperdiskThroughput, SizeGB: Range{2048, 32768}, DefaultGB: 2048, Boots: No},
	{Name: HyperdiskML, SizeGB: Range{4, 65536}, DefaultGB: 100, Boots: No, ReadOnly: true},
}

// DiskNamed finds a disk type by its bare name.
func DiskNamed(name string) (Disk, bool) {
	return collect.Find(Disks, func(d Disk) bool { return d.Name == name })
}

// IOPS returns what may be provisioned on a disk of this type and size.
func (d Disk) IOPS(sizeGB int64) Range {
	switch d.Name {
	case PDExtreme:
		return Range{2500, 120_000}
	case HyperdiskBalanced:
		return Range{min(3000, 500*sizeGB), min(160_000, 500*sizeGB)}
	case HyperdiskHA:
		return Range{min(3000, 500*sizeGB), min(100_000, 500*sizeGB)}
	case HyperdiskExtreme:
		return Range{2 * sizeGB, min(350_000, 1200*sizeGB)}
	default:
		return Range{}
	}
}

// Throughput returns the MiB/s that may be provisioned on a disk of this type and size. An iops of 0 is Google's default.
func (d Disk) Throughput(sizeGB, iops int64) Range {
	switch d.Name {
	case HyperdiskBalanced, HyperdiskHA:
		if iops == 0 {
			iops = d.IOPS(sizeGB).Clamp(3000 + 6*sizeGB)
		}
		return Range{max(140, iops/256), min(2400, iops/4)}
	case HyperdiskThroughput:
		return Range{max(10, 5*sizeGB/1024), min(2400, 90*sizeGB/1024)}
	case HyperdiskML:
		return Range{max(400, 12*sizeGB/100), min(2_097_152, 1600*sizeGB)}
	default:
		return Range{}
	}
}
