// Package catalog is what Google offers where: zones, machine and disk types
// and public images, from the tables beside it.
package catalog

import (
	"cmp"
	"embed"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

//go:embed tables/*.csv
var tables embed.FS

// Catalog holds what Google offers where. It never changes, so clouds share it.
type Catalog struct {
	Zones        map[string]zone
	ZoneNames    []string
	Regions      []string
	Scopes       []string // "global", "regions/R" and "zones/Z", sorted
	Series       map[string]series
	Machines     map[string]Machine
	PublicImages []ImageSpec
}

type zone struct {
	series, Accelerators, Platforms []string
	confidential                    []string // such as "n2d:SEV_SNP"
}

type series struct {
	Architecture string
	QuotaMetric  string
	customCPUs   []string
	minGBPerCPU  float64
	maxGBPerCPU  float64
	extendedGB   float64
}

// A Machine is a predefined or custom machine type.
type Machine struct {
	Name                   string
	CPUs, MemoryMB         int32
	GPUs, LocalSSDs        int32
	GPU                    string
	SharedCore, Deprecated bool
	regions                []string // or "all"
}

// SeriesOf returns the series of a machine type, such as "n2".
func SeriesOf(machineName string) string {
	name, _, _ := strings.Cut(machineName, "-")
	if name == "custom" {
		return "n1"
	}
	return name
}

// Load reads the tables, once.
var Load = sync.OnceValue(func() *Catalog {
	cat := &Catalog{Zones: map[string]zone{}, Series: map[string]series{}, Machines: map[string]Machine{}, Scopes: []string{link.Global}}
	for _, row := range readTable("zones") {
		cat.Zones[row[0]] = zone{strings.Fields(row[1]), strings.Fields(row[2]), strings.Split(row[4], ";"), strings.Fields(row[3])}
		cat.Scopes = append(cat.Scopes, "zones/"+row[0])
		if region := link.Region(row[0]); !slices.Contains(cat.Regions, region) {
			cat.Regions = append(cat.Regions, region)
			cat.Scopes = append(cat.Scopes, "regions/"+region)
		}
	}
	cat.ZoneNames = values.SortedKeys(cat.Zones)
	slices.Sort(cat.Scopes)
	for _, row := range readTable("series") {
		cat.Series[row[0]] = series{row[1], row[2], strings.Fields(row[3]), number(row[4]), number(row[5]), number(row[6])}
	}
	for _, row := range readTable("machines") {
		cat.Machines[row[0]] = Machine{
			Name: row[0], CPUs: int32(number(row[1])), MemoryMB: int32(number(row[2])), SharedCore: row[3] == "1",
			GPU: row[4], GPUs: int32(number(row[5])), LocalSSDs: int32(number(row[6])),
			Deprecated: row[7] == "1", regions: strings.Fields(row[8]),
		}
	}
	for _, row := range readTable("images") {
		cat.PublicImages = append(cat.PublicImages, ImageSpec{
			Project: row[0], Name: row[1] + "-v20261201", Family: row[1], Architecture: row[2],
			SizeGB: int64(number(row[3])), Features: strings.Fields(row[4]), Deprecated: row[5] == "ended",
		})
	}
	return cat
})

// readTable returns an embedded table's rows. A damaged table is a broken build.
func readTable(name string) [][]string {
	data, err := tables.ReadFile("tables/" + name + ".csv")
	rows, csvErr := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err := cmp.Or(err, csvErr); err != nil {
		panic(fmt.Errorf("table %s: %w", name, err))
	}
	return rows[1:]
}

// number parses a table's cell or digits that a pattern has matched.
func number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return n
}

// ZonesOf returns a region's zones, sorted.
func (cat *Catalog) ZonesOf(region string) []string {
	return values.Filter(cat.ZoneNames, func(z string) bool { return link.Region(z) == region })
}

var (
	customShape = regexp.MustCompile(`^(?:[a-z0-9]+-)?custom-(\d{1,3})-(\d{1,7})(-ext)?$`)
	sharedShape = regexp.MustCompile(`^e2-custom-(micro|small|medium)-(\d{1,4})$`)
)

// FindMachine finds a predefined type or a valid custom shape.
func (cat *Catalog) FindMachine(name string) (Machine, bool) {
	if m, ok := cat.Machines[name]; ok {
		return m, true
	}
	m := Machine{Name: name, regions: []string{"all"}}
	if shape := sharedShape.FindStringSubmatch(name); shape != nil {
		m.CPUs, m.MemoryMB, m.SharedCore = 2, int32(number(shape[2])), true
		return m, m.MemoryMB%256 == 0 && m.MemoryMB >= 1024 && m.MemoryMB <= 2*cat.Machines["e2-"+shape[1]].MemoryMB
	}
	shape := customShape.FindStringSubmatch(name)
	if shape == nil {
		return Machine{}, false
	}
	m.CPUs, m.MemoryMB = int32(number(shape[1])), int32(number(shape[2]))
	s, gb := cat.Series[SeriesOf(name)], number(shape[2])/1024
	most := s.maxGBPerCPU * float64(m.CPUs)
	if shape[3] != "" {
		most = s.extendedGB
	}
	return m, slices.Contains(s.customCPUs, shape[1]) && m.MemoryMB%256 == 0 && gb >= s.minGBPerCPU*float64(m.CPUs) && gb <= most
}

// MachineIn finds a machine type, and reports whether a zone offers it.
func (cat *Catalog) MachineIn(zoneName, name string) (Machine, bool) {
	m, ok := cat.FindMachine(name)
	z := cat.Zones[zoneName]
	return m, ok && slices.Contains(z.series, SeriesOf(name)) &&
		(m.GPU == "" || slices.Contains(z.Accelerators, m.GPU)) &&
		(slices.Contains(m.regions, "all") || slices.Contains(m.regions, link.Region(zoneName)))
}

// OffersConfidential reports whether the zone runs the machine with a confidential technology.
func (z zone) OffersConfidential(machineName, technology string) bool {
	family := SeriesOf(machineName)
	if family == "c3" && strings.HasSuffix(machineName, "-lssd") {
		family = "c3-lssd"
	}
	return slices.Contains(z.confidential, family+":"+technology)
}

type diskType struct {
	Description             string
	MinGB, MaxGB, DefaultGB int64
	QuotaMetric             string
}

// DiskTypes are offered in every zone and region.
var DiskTypes = map[string]diskType{
	"pd-standard":          {"Standard Persistent Disk", 10, 65536, 500, "DISKS_TOTAL_GB"},
	"pd-balanced":          {"Balanced Persistent Disk", 10, 65536, 100, "SSD_TOTAL_GB"},
	"pd-ssd":               {"SSD Persistent Disk", 10, 65536, 100, "SSD_TOTAL_GB"},
	"pd-extreme":           {"Extreme Persistent Disk", 500, 65536, 1000, "SSD_TOTAL_GB"},
	"hyperdisk-balanced":   {"Hyperdisk Balanced Persistent Disk", 4, 65536, 100, ""},
	"hyperdisk-extreme":    {"Hyperdisk Extreme Persistent Disk", 64, 65536, 1024, ""},
	"hyperdisk-ml":         {"Hyperdisk ML Persistent Disk", 4, 65536, 100, ""},
	"hyperdisk-throughput": {"Hyperdisk Throughput Persistent Disk", 2048, 32768, 2048, ""},
	"local-ssd":            {"Local SSD", 375, 375, 375, "LOCAL_SSD_TOTAL_GB"},

	"hyperdisk-balanced-high-availability": {"Hyperdisk Balanced High Availability Persistent Disk", 4, 65536, 100, ""},
}

// An ImageSpec is what Google says of an image.
type ImageSpec struct {
	Project, Name, Family string
	Architecture          string
	SizeGB                int64
	Features              []string
	Deprecated            bool `json:",omitempty"`
}
