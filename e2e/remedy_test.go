package e2e

import (
	"testing"

	"drover/internal/sandbox"
)

func TestAStockOutIsCuredFromTheList(t *testing.T) {
	t.Parallel()
	_, p := withGroups(t, sandbox.Options{}, sandbox.GroupSpec{Name: "training", Location: "us-central1-f", Size: 2, MachineType: "a2-highgpu-1g"})
	p.Visit("/")
	p.See("No capacity in us-central1-f")
	p.InspectVariant("fleet-remedy")
	p.Click("Move to us-central1-a")
	p.See("Drover adopts the group first", "A second group takes over")
	p.Inspect("remedy")
	p.Click("Replace group training")
	for range 2 { // the group grows in two steps
		p.Click("Skip the soak")
		p.See("passed")
	}
	p.See("VMs running: 2 of 2.")
	p.Visit("/")
	if p.See("1 group with 2 VMs", "us-central1-a"); p.Shows("us-central1-f") {
		t.Error("the group in the sold-out zone is still there")
	}
}
