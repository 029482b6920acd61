package cost

import (
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/prices"
)

// Disk prices the capacity of a disk that exists, for a month. Of the facts, which may be nil, only the prices count.
func Disk(facts *plan.Facts, disk *computepb.Disk, region string) Price {
	e := estimator{plan: &plan.Plan{}, rates: rates{list: facts.PriceList(), region: region}}
	return e.disk("", disk, true)[0].Price
}

// UnusedAddress prices a static address that nothing uses, for a month. An internal one is free.
func UnusedAddress(facts *plan.Facts, address *computepb.Address, region string) Price {
	if address.GetAddressType() == "INTERNAL" {
		return Price{Known: true}
	}
	return rates{list: facts.PriceList(), region: region}.find(prices.Address, prices.AddressUnused).times(HoursPerMonth)
}
