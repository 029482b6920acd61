package catalog

import (
	"regexp"
	"slices"
)

// TPU is what the name of a TPU machine type says.
type TPU struct {
	// Chips is how many each VM has, and Dimensions how many numbers a topology has. That is 0 for an unknown generation.
	Chips, Dimensions int
	// OnlyHyperdisk is set for the generations that take no Persistent Disk.
	OnlyHyperdisk bool
}

var (
	tpuName       = regexp.MustCompile(`^(?:ct|tpu)\d[a-z]*-[a-z]+-([1-9])t(?:-tpu)?$`)
	tpuDimensions = map[string]int{"ct3": 2, "ct3p": 2, "ct5l": 2, "ct5lp": 2, "ct6e": 2, "ct4p": 3, "ct5p": 3, "tpu7x": 3}
)

// TPU describes the machine's TPUs, or returns nil if it has none.
func (m *Machine) TPU() *TPU {
	parts := tpuName.FindStringSubmatch(m.Name)
	if parts == nil {
		return nil
	}
	return &TPU{Chips: number(parts[1]), Dimensions: tpuDimensions[m.SeriesName], OnlyHyperdisk: slices.Contains([]string{"ct6e", "tpu7x"}, m.SeriesName)}
}
