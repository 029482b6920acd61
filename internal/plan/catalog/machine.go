package catalog

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// LocalSSDGB is the size of a local SSD that is attached rather than bundled.
const LocalSSDGB = 375

// Machine is a machine type with what its series allows.
type Machine struct {
	Series
	Name, SeriesName string
	// Known is false for a series that the catalogue lacks. Its Series is then empty and says nothing.
	Known bool
	// Listed is set for a predefined type whose size the catalogue has.
	Listed bool
	// IsCustom and Extended are read from the name.
	IsCustom, Extended bool
	SharedCore, Metal  bool
	// VCPUs and MemoryMB are 0 where unknown.
	VCPUs, MemoryMB int
	// GPU, GPUs, SSDs and SSDGB (of each) are what comes with the type. GPUs may be a fraction.
	GPU         string
	GPUs        float64
	SSDs, SSDGB int
}

//go:embed machines.csv
var machinesCSV string

// rows returns the cells of a table that has a heading and no quotes.
func rows(table string) [][]string {
	var all [][]string
	for line := range strings.Lines(table) {
		all = append(all, strings.Split(strings.TrimSpace(line), ","))
	}
	return all[1:]
}

// number reads a cell, of which an empty one is 0.
func number(cell string) int {
	n, _ := strconv.Atoi(cell)
	return n
}

var listed = sync.OnceValue(func() map[string]Machine {
	all := map[string]Machine{}
	for _, row := range rows(machinesCSV) {
		m := named(row[0])
		m.Listed, m.VCPUs, m.MemoryMB = true, number(row[1]), number(row[2])
		m.GPU, m.SSDs, m.SSDGB = row[3], number(row[5]), number(row[6])
		m.GPUs, _ = strconv.ParseFloat(row[4], 64)
		all[m.Name] = m
	}
	return all
})

var (
	customName = regexp.MustCompile(`^(?:[a-z0-9]+-)?custom-(\d{1,4}|micro|small|medium)-(\d{1,8})(-ext)?$`)
	sharedName = regexp.MustCompile(`-(micro|small|medium)(-|$)`)
)

// named returns what a name alone says.
func named(name string) Machine {
	series, _, _ := strings.Cut(name, "-")
	if series == "custom" {
		series = "n1"
	}
	m := Machine{
		Name: name, SeriesName: series, IsCustom: strings.Contains(name, "custom-"),
		SharedCore: sharedName.MatchString(name), Metal: strings.HasSuffix(name, "-metal"),
	}
	if e, ok := entries()[series]; ok {
		m.Known, m.Series = true, e.seriesFor(name)
	}
	if m.Metal {
		persistent := func(diskType string) bool { return strings.HasPrefix(diskType, "pd-") }
		m.Disks, m.BootDisks = slices.DeleteFunc(slices.Clone(m.Disks), persistent), slices.DeleteFunc(slices.Clone(m.BootDisks), persistent)
		m.Migrates = No
	}
	return m
}

// Lookup describes a machine type by its bare name: a predefined one, a custom shape, or one newer than the catalogue.
func Lookup(name string) Machine {
	if m, ok := listed()[name]; ok {
		return m
	}
	m := named(name)
	if parts := customName.FindStringSubmatch(name); parts != nil {
		m.VCPUs, m.MemoryMB, m.Extended = number(parts[1]), number(parts[2]), parts[3] != ""
		if m.SharedCore {
			m.VCPUs = 2
		}
		standard := listed()[m.SeriesName+"-standard-"+parts[1]]
		m.GPU, m.GPUs = standard.GPU, standard.GPUs
	}
	return m
}

// Machines returns the predefined types by series and size. The list is shared and must not be changed.
var Machines = sync.OnceValue(func() []Machine {
	return slices.SortedFunc(maps.Values(listed()), func(a, b Machine) int {
		return cmp.Or(cmp.Compare(a.SeriesName, b.SeriesName), cmp.Compare(a.VCPUs, b.VCPUs),
			cmp.Compare(a.MemoryMB, b.MemoryMB), cmp.Compare(a.Name, b.Name))
	})
})

// CustomSeries returns the names of the series that have custom shapes, sorted.
func CustomSeries() []string {
	var names []string
	for name, e := range entries() {
		if e.Custom != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// CustomName spells a custom shape as Google does.
func CustomName(series string, vcpus, memoryMB int, extended bool) string {
	name := strings.TrimPrefix(fmt.Sprintf("%s-custom-%d-%d", series, vcpus, memoryMB), "n1-")
	if extended {
		name += "-ext"
	}
	return name
}

// Title names the series as Google's documentation does: N2D.
func (m *Machine) Title() string { return strings.ToUpper(m.SeriesName) }

// Runs returns the terms on which the machine runs a confidential technology, or nil if it does not.
func (m *Machine) Runs(technology string) *Confidential {
	for i, c := range m.Confidential {
		if c.Type == technology && c.Match.MatchString(m.Name) && (c.MaxVCPUs == 0 || m.VCPUs <= c.MaxVCPUs) {
			return &m.Confidential[i]
		}
	}
	return nil
}

// Attaches returns the terms on which a GPU model attaches to the machine, or nil if it does not.
func (m *Machine) Attaches(model string) *GPU {
	for i, gpu := range m.Attachable {
		if !m.SharedCore && (model == gpu.Type || gpu.Workstation && model == gpu.Type+"-vws") {
			return &m.Attachable[i]
		}
	}
	return nil
}

// LocalSSDCounts returns the numbers of local SSDs, besides none, that a plan may list for the machine.
func (m *Machine) LocalSSDCounts() []int {
	if m.SSDs > 0 {
		return []int{m.SSDs}
	}
	for _, c := range m.SSDCounts {
		if c.From <= m.VCPUs && m.VCPUs <= c.To {
			return c.Counts
		}
	}
	return nil
}

// DiskType returns the general-purpose disk type that suits the machine under a confidential technology, or "".
func (m *Machine) DiskType(technology string) string {
	for _, name := range []string{"pd-balanced", "hyperdisk-balanced"} {
		if slices.Contains(m.BootDisks, name) && m.Runs(technology).Takes(name) {
			return name
		}
	}
	return ""
}

// Nearest returns the predefined type that fits and is closest to m in size, preferring m's own series and
// architecture.
func Nearest(m *Machine, fits func(*Machine) bool) (nearest Machine, found bool) {
	ratio := func(a, b int) float64 { return float64(max(a, b, 1)) / float64(max(min(a, b), 1)) }
	least := 0.0
	for i := range Machines() {
		other := &Machines()[i]
		distance := 2*ratio(cmp.Or(m.VCPUs, 2), other.VCPUs) + ratio(cmp.Or(m.MemoryMB, other.VCPUs*4096), other.MemoryMB)
		for _, differs := range []struct {
			is   bool
			cost float64
		}{
			{other.SeriesName != m.SeriesName, 2},
			{other.Architecture != cmp.Or(m.Architecture, X86), 100},
			{other.GPU != m.GPU, 20},
			{other.SSDs != m.SSDs, 1},
			{other.DiskType("") != m.DiskType(""), 1},
			{other.MemoryMB < m.MemoryMB, 1},
			{!strings.HasPrefix(other.SeriesName, "n"), 1.5}, // the general-purpose series are the cheaper and commoner
		} {
			if differs.is {
				distance += differs.cost
			}
		}
		if (!found || distance < least) && fits(other) {
			nearest, least, found = *other, distance, true
		}
	}
	return nearest, found
}
