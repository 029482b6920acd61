package prices

import (
	"math"
	"testing"
	"time"
)

func listOf(skus ...SKU) *List {
	list := NewList(time.Time{})
	for _, sku := range skus {
		list.Add(sku)
	}
	return list
}

func inZurich(description, unit string, tiers ...float64) SKU {
	return SKU{Description: description, UsageType: "OnDemand", Regions: []string{"europe-west6"}, Unit: unit, Tiers: tiers}
}

func TestADescriptionNamesItsPrice(t *testing.T) {
	units := map[Kind]string{VCPU: "h", Machine: "h", GPU: "h", Address: "h", RAM: "GiBy.h", Disk: "GiBy.mo"}
	for description, want := range map[string]Key{
		"N1 Predefined Instance Ram running in Zurich":                                            {Kind: RAM, Item: "n1"},
		"Compute optimized Core running in Americas":                                              {Kind: VCPU, Item: "c2"},
		"Compute optimized Instance Core running in Dallas":                                       {Kind: VCPU, Item: "c2"},
		"Spot Preemptible Compute optimized Ram running in Montreal":                              {Kind: RAM, Item: "c2", Spot: true},
		"Spot Preemptible E2 Custom Instance Core running in Paris":                               {Kind: VCPU, Item: "e2-custom", Spot: true},
		"Spot Preemptible Custom Instance Core running in Dammam":                                 {Kind: VCPU, Item: "n1-custom", Spot: true},
		"N2D AMD Custom Instance Ram running in Israel":                                           {Kind: RAM, Item: "n2d-custom"},
		"C4A Arm Instance Core running in Belgium":                                                {Kind: VCPU, Item: "c4a"},
		"M3 Memory-optimized Instance Core running in Salt Lake City":                             {Kind: VCPU, Item: "m3"},
		"Memory-optimized Instance Core running in Singapore":                                     {Kind: VCPU, Item: "m1"},
		"Memory Optimized Upgrade Premium for Memory-optimized Instance Ram running in Singapore": {Kind: RAM, Item: M2Premium},
		"Spot Preemptible Micro Instance with burstable CPU running in EMEA":                      {Kind: Machine, Item: "f1-micro", Spot: true},
		"Nvidia L4 GPU attached to Spot Preemptible VMs running in Hong Kong":                     {Kind: GPU, Item: "nvidia-l4", Spot: true},
		"Hyperdisk Balanced Capacity in South Carolina":                                           {Kind: Disk, Item: "hyperdisk-balanced"},
		"Storage PD Capacity": {Kind: Disk, Item: "pd-standard"},
		"SSD backed Local Storage in Zurich attached to Spot Preemptible VMs": {Kind: Disk, Item: "local-ssd", Spot: true},
		"C4A Instance Local SSD running in Belgium":                           {Kind: Disk, Item: "local-ssd-c4a"},
		"Static Ip Charge in Zurich":                                          {Kind: Address, Item: AddressUnused},
		"External IP Charge on a Spot Preemptible VM":                         {Kind: Address, Item: AddressInUse, Spot: true},
	} {
		list := listOf(inZurich(description, units[want.Kind], 2))
		want.Region = "europe-west6"
		if usd, _ := list.Find(want); usd != 2 || list.Len() != 1 {
			t.Errorf("%q gave %v, want %v", description, list.usd, want)
		}
	}
}

func TestWhatIsNotAListPriceIsPassedOver(t *testing.T) {
	committed := inZurich("E2 Instance Core running in Zurich", "h", 1)
	committed.UsageType = "Commit1Yr"
	for _, sku := range []SKU{
		committed, {},
		inZurich("C3 Sole Tenancy Instance Ram running in Turin", "GiBy.h", 1),
		inZurich("N2 Custom Extended Instance Ram running in Zurich", "GiBy.h", 1),
		inZurich("Reserved A2 Instance Core running in Zurich", "h", 1),
		inZurich("SSD backed Local Storage in Zurich attached to DWS Defined Duration VMs", "GiBy.mo", 1),
		inZurich("Hyperdisk Balanced Capacity Confidential Mode in Zurich", "GiBy.mo", 1),
		inZurich("E2 Instance Core running in Zurich", "mo", 1),
		inZurich("E2 Instance Core running in Zurich", "h", 0),
		inZurich("E2 Instance Core running in Zurich", "h"),
	} {
		if list := listOf(sku); list.Len() > 0 {
			t.Errorf("%+v gave %v", sku, list.usd)
		}
	}
}

func TestUnitsTiersAndTwins(t *testing.T) {
	list := listOf(
		inZurich("C4D Instance Ram running in Zurich", "GBy.h", 1),
		inZurich("Storage PD Capacity in Zurich", "GiBy.mo", 0, 0.04),
		inZurich("Hyperdisk Balanced Capacity in Zurich", "GiBy.h", 0.001),
		inZurich("Memory-optimized Instance Core running in Zurich", "h", 3),
		inZurich("Memory-optimized Instance Core running in Zurich", "h", 2))
	for what, want := range map[product]float64{{RAM, "c4d"}: 1.073741824, {Disk, "pd-standard"}: 0.04, {Disk, "hyperdisk-balanced"}: 0.73, {VCPU, "m1"}: 3} {
		if got, _ := list.Find(Key{"europe-west6", what.kind, what.item, false}); math.Abs(got-want) > 1e-9 {
			t.Errorf("%v costs %v, want %v", what, got, want)
		}
		if _, known := list.Find(Key{"europe-west1", what.kind, what.item, false}); known {
			t.Errorf("%v has Zurich's price in another region", what)
		}
	}
}
