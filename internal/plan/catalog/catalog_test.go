package catalog_test

import (
	"slices"
	"testing"

	"drover/internal/plan/catalog"
)

func TestTheTablesAgree(t *testing.T) {
	for _, m := range catalog.Machines() {
		if !m.Known || m.VCPUs == 0 || m.MemoryMB == 0 || m.DiskType("") == "" || m.OwnGPUs != (m.GPUs > 0) {
			t.Errorf("%s is incomplete: %+v", m.Name, m)
		}
		for _, name := range slices.Concat(m.Disks, m.BootDisks, m.DisksOnRequest) {
			if _, ok := catalog.DiskNamed(name); !ok {
				t.Errorf("%s takes the unknown disk type %s", m.Name, name)
			}
		}
	}
}

func TestAVariantChangesOnlyItsOwnTypes(t *testing.T) {
	ultra, high := catalog.Lookup("a3-ultragpu-8g"), catalog.Lookup("a3-highgpu-8g")
	if ultra.DiskType("") != catalog.HyperdiskBalanced || high.DiskType("") != catalog.PDBalanced {
		t.Errorf("they boot from %v and %v", ultra.BootDisks, high.BootDisks)
	}
}

func TestACustomShapeIsReadFromItsName(t *testing.T) {
	m := catalog.Lookup(catalog.CustomName("n1", 6, 65536, true))
	if m.Name != "custom-6-65536-ext" || m.SeriesName != "n1" || m.VCPUs != 6 || m.MemoryMB != 65536 || !m.Extended {
		t.Errorf("got %+v", m)
	}
	if least, most := m.Custom.MemoryMB(6); least != 5632 || most != 39936 {
		t.Errorf("six N1 vCPUs take %d to %d MB", least, most)
	}
}

func TestNearestKeepsSizeAndArchitecture(t *testing.T) {
	for from, want := range map[string]string{"e2-standard-8": "n2d-standard-8", "n2-highmem-4": "n2d-highmem-4"} {
		got, _ := catalog.Nearest(new(catalog.Lookup(from)), func(m *catalog.Machine) bool { return m.Runs(catalog.SEV) != nil })
		if got.Name != want {
			t.Errorf("from %s, got %s, want %s", from, got.Name, want)
		}
	}
}
