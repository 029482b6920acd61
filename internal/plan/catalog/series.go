// Package catalog says what each Compute Engine machine series and disk type allows, as Google's documentation had it
// on Date. It holds what the API cannot answer. What it lacks is unknown, never forbidden.
//
// The series, disk and image facts come from docs.cloud.google.com/compute. The sizes of the machine types come from the
// API listings published by Cyclenerd/google-cloud-pricing-cost-calculator and GoogleCloudPlatform/cluster-autoscaler.
package catalog

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"slices"
	"sync"
)

// Date is when the tables were last compared with Google's documentation.
const Date = "2026-10-22"

// Support is a yes or a no that may be unknown.
type Support string

// The zero Support is unknown.
const (
	Yes Support = "yes"
	No  Support = "no"
)

// The architectures, as Google spells them.
const (
	X86 = "X86_64"
	Arm = "ARM64"
)

// Series is what the machine types of one series allow. Its slices are shared and must not be changed.
type Series struct {
	Architecture string
	// Platforms are the CPUs that it runs on, oldest first, and MinPlatforms those that minCpuPlatform may name.
	Platforms, MinPlatforms []string

	BootDisks, Disks []string
	// DisksOnRequest are the disk types that Google enables for some accounts.
	DisksOnRequest []string
	DiskMinVCPUs   map[string]int
	RegionalDisks  Support
	Interfaces     []string
	SSDCounts      []SSDCounts
	SSDInterfaces  []string

	NICs []string
	// Tier1MinVCPUs is 0 where there is no Tier_1 networking.
	Tier1MinVCPUs int

	// OwnGPUs is set where GPUs come with the machine type, and Attachable where they are added to it.
	OwnGPUs    bool
	Attachable []GPU

	Confidential []Confidential
	Custom       *Custom

	Migrates, Spot, Nested, SoleTenant, SMT Support
	// Compact says whether a compact placement policy applies.
	Compact Support
	// MustMigrate is set where a VM that can migrate may not terminate on maintenance instead.
	MustMigrate bool
	// GigabytePages is set where GKE gives nodes huge pages of 1 GB, and AllCoreTurbo where a VM takes a turbo mode.
	GigabytePages, AllCoreTurbo bool
	// Models, if any, are the only provisioning models.
	Models    []string
	NoWindows bool
	// Quota is the metric of a region that its vCPUs count against, where regions report one.
	Quota string
}

// SSDCounts are the numbers of local SSDs that machines of From to To vCPUs may attach.
type SSDCounts struct {
	From, To int
	Counts   []int
}

// GPU is a model that can be attached to a machine.
type GPU struct {
	Type  string
	Sizes []GPUSize
	// Ends is the last day of support, if one is announced.
	Ends string
	// SSDCounts, if any, narrow the numbers of local SSDs.
	SSDCounts []int
	// Workstation is set if the model is also sold as TYPE-vws.
	Workstation bool
}

// GPUSize is a number of GPUs, and the largest machine that it serves.
type GPUSize struct{ Count, VCPUs, MemoryGB int }

// The confidential computing technologies.
const (
	SEV    = "SEV"
	SEVSNP = "SEV_SNP"
	TDX    = "TDX"
)

// Confidential is one technology on the machine types that Match.
type Confidential struct {
	Type     string
	Match    *regexp.Regexp
	Platform string
	Migrates bool
	// Zones, if any, are the only zones that offer it.
	Zones                        []string
	MaxQueues, MaxVCPUs          int
	OnlyDisks, NotDisks          []string
	NoReservations, NoSoleTenant bool
}

// In reports whether a zone that has the machine type also has the technology.
func (c *Confidential) In(zone string) bool { return c.Zones == nil || slices.Contains(c.Zones, zone) }

// Takes reports whether the technology works with a disk type that the series takes.
func (c *Confidential) Takes(diskType string) bool {
	return c == nil || !slices.Contains(c.NotDisks, diskType) && (c.OnlyDisks == nil || slices.Contains(c.OnlyDisks, diskType))
}

// MemoryStepMB is the unit of a custom shape's memory.
const MemoryStepMB = 256

// Custom bounds the custom shapes of a series.
type Custom struct {
	VCPUs                      []int
	MinGBPerVCPU, MaxGBPerVCPU float64
	MaxGB                      int
	// GBByVCPUs stands in for the ratios where each size has a range of its own.
	GBByVCPUs map[int][2]int
	// Extends is set where more memory is sold as extended memory.
	Extends bool
}

// MemoryMB returns the least and the most memory for a number of vCPUs, short of extended memory.
func (c *Custom) MemoryMB(vcpus int) (least, most int) {
	if gb, ok := c.GBByVCPUs[vcpus]; ok {
		return gb[0] * 1024, gb[1] * 1024
	}
	least = int(c.MinGBPerVCPU*float64(vcpus)*1024+MemoryStepMB-1) / MemoryStepMB * MemoryStepMB
	return least, min(int(c.MaxGBPerVCPU*float64(vcpus)*1024), c.MaxGB*1024)
}

//go:embed series.json
var seriesJSON []byte

// entry is a series with the variants that replace some of its fields for the machine types that they match.
type entry struct {
	Series
	text     json.RawMessage
	variants []variant
}

type variant struct {
	Match *regexp.Regexp
	text  json.RawMessage
}

var entries = sync.OnceValue(func() map[string]entry {
	var texts map[string]json.RawMessage
	decode(seriesJSON, &texts)
	all := map[string]entry{}
	for name, text := range texts {
		var listed struct{ Variants []json.RawMessage }
		e := entry{text: text}
		decode(text, &e.Series)
		decode(text, &listed)
		for _, text := range listed.Variants {
			v := variant{text: text}
			decode(text, &v)
			e.variants = append(e.variants, v)
		}
		all[name] = e
	}
	return all
})

// seriesFor returns the series as it applies to one machine type.
func (e entry) seriesFor(machineType string) Series {
	texts := []json.RawMessage{e.text}
	for _, v := range e.variants {
		if v.Match.MatchString(machineType) {
			texts = append(texts, v.text)
		}
	}
	if len(texts) == 1 {
		return e.Series
	}
	var s Series
	for _, text := range texts {
		decode(text, &s)
	}
	return s
}

func decode[T any](text []byte, into *T) {
	if err := json.Unmarshal(text, into); err != nil {
		panic("catalog: series.json: " + err.Error())
	}
}
