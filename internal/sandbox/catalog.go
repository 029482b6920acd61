package sandbox

import (
	"embed"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed tables/*.csv
var tables embed.FS

// catalog holds what Google offers where. It never changes, so clouds share it.
type catalog struct {
	zones        map[string]zone
	zoneNames    []string
	regions      []string
	scopes       []string // "global", "regions/R" and "zones/Z", sorted
	series       map[string]series
	machines     map[string]machine
	publicImages []image
}

type zone struct {
	series, accelerators, platforms []string
	confidential                    []string // such as "n2d:SEV_SNP"
}

type series struct {
	architecture string
	quota        string
	customCPUs   []string
	minGBPerCPU  float64
	maxGBPerCPU  float64
	extendedGB   float64
}

type machine struct {
	name                   string
	cpus, memoryMB         int32
	gpus, localSSDs        int32
	gpu                    string
	sharedCore, deprecated bool
	regions                []string // or "all"
}

func seriesOf(machineName string) string {
	name, _, _ := strings.Cut(machineName, "-")
	if name == "custom" {
		return "n1"
	}
	return name
}

var loadCatalog = sync.OnceValue(func() *catalog {
	cat := &catalog{zones: map[string]zone{}, series: map[string]series{}, machines: map[string]machine{}, scopes: []string{global}}
	for _, row := range readTable("zones") {
		cat.zones[row[0]] = zone{strings.Fields(row[1]), strings.Fields(row[2]), strings.Split(row[4], ";"), strings.Fields(row[3])}
		cat.scopes = append(cat.scopes, "zones/"+row[0])
		if region := regionOf(row[0]); !slices.Contains(cat.regions, region) {
			cat.regions = append(cat.regions, region)
			cat.scopes = append(cat.scopes, "regions/"+region)
		}
	}
	cat.zoneNames = sortedKeys(cat.zones)
	slices.Sort(cat.scopes)
	for _, row := range readTable("series") {
		cat.series[row[0]] = series{row[1], row[2], strings.Fields(row[3]), number(row[4]), number(row[5]), number(row[6])}
	}
	for _, row := range readTable("machines") {
		cat.machines[row[0]] = machine{
			name: row[0], cpus: int32(number(row[1])), memoryMB: int32(number(row[2])), sharedCore: row[3] == "1",
			gpu: row[4], gpus: int32(number(row[5])), localSSDs: int32(number(row[6])),
			deprecated: row[7] == "1", regions: strings.Fields(row[8]),
		}
	}
	for _, row := range readTable("images") {
		cat.publicImages = append(cat.publicImages, image{
			Project: row[0], Name: row[1] + "-v20261201", Family: row[1], Architecture: row[2],
			SizeGB: int64(number(row[3])), Features: strings.Fields(row[4]), Deprecated: row[5] == "ended",
		})
	}
	return cat
})

// readTable returns an embedded table's rows. A damaged table is a broken build.
func readTable(name string) [][]string {
	data, err := tables.ReadFile("tables/" + name + ".csv")
	if err != nil {
		panic(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err != nil {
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

func (cat *catalog) zonesOf(region string) []string {
	return slices.DeleteFunc(slices.Clone(cat.zoneNames), func(z string) bool { return regionOf(z) != region })
}

var (
	customShape = regexp.MustCompile(`^(?:[a-z0-9]+-)?custom-(\d{1,3})-(\d{1,7})(-ext)?$`)
	sharedShape = regexp.MustCompile(`^e2-custom-(micro|small|medium)-(\d{1,4})$`)
)

// machine finds a predefined type or a valid custom shape.
func (cat *catalog) machine(name string) (machine, bool) {
	if m, ok := cat.machines[name]; ok {
		return m, true
	}
	m := machine{name: name, regions: []string{"all"}}
	if shape := sharedShape.FindStringSubmatch(name); shape != nil {
		m.cpus, m.memoryMB, m.sharedCore = 2, int32(number(shape[2])), true
		return m, m.memoryMB%256 == 0 && m.memoryMB >= 1024 && m.memoryMB <= 2*cat.machines["e2-"+shape[1]].memoryMB
	}
	shape := customShape.FindStringSubmatch(name)
	if shape == nil {
		return machine{}, false
	}
	m.cpus, m.memoryMB = int32(number(shape[1])), int32(number(shape[2]))
	s, gb := cat.series[seriesOf(name)], number(shape[2])/1024
	most := s.maxGBPerCPU * float64(m.cpus)
	if shape[3] != "" {
		most = s.extendedGB
	}
	return m, slices.Contains(s.customCPUs, shape[1]) && m.memoryMB%256 == 0 && gb >= s.minGBPerCPU*float64(m.cpus) && gb <= most
}

func (cat *catalog) machineIn(zoneName, name string) (machine, bool) {
	m, ok := cat.machine(name)
	z := cat.zones[zoneName]
	return m, ok && slices.Contains(z.series, seriesOf(name)) &&
		(m.gpu == "" || slices.Contains(z.accelerators, m.gpu)) &&
		(slices.Contains(m.regions, "all") || slices.Contains(m.regions, regionOf(zoneName)))
}

// protects reports whether the zone runs the machine with a confidential technology.
func (z zone) protects(machineName, technology string) bool {
	family := seriesOf(machineName)
	if family == "c3" && strings.HasSuffix(machineName, "-lssd") {
		family = "c3-lssd"
	}
	return slices.Contains(z.confidential, family+":"+technology)
}

type diskType struct {
	description           string
	minGB, maxGB, usualGB int64
	quota                 string
}

var diskTypes = map[string]diskType{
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
