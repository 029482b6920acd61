package cost

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"

	"drover/internal/plan/catalog"
)

const (
	// Date is when the prices were read from Google's Billing Catalog.
	Date = "2026-07-30"
	// HoursPerMonth is the month that Google's own calculator uses.
	HoursPerMonth = 730
	// HomeRegion lends its prices to the regions that the table lacks.
	HomeRegion = "us-central1"
	// customPremium is what a custom shape costs over the predefined rates, where it has no rate of its own.
	customPremium = 1.05
)

// pricesCSV has US dollars a month for each GB of disk, and an hour for all else. They are Google's list prices as
// published by Cyclenerd/google-cloud-pricing-cost-calculator, with those of attachable GPUs, custom shapes and
// confidential computing from skypilot-org/skypilot-catalog and the Kubernetes cluster autoscaler.
//
//go:embed prices.csv
var pricesCSV string

type priceKey struct {
	region, kind, item string
	spot               bool
}

var prices = sync.OnceValue(func() map[priceKey]float64 {
	all := map[priceKey]float64{}
	for line := range strings.Lines(pricesCSV) {
		row := strings.Split(strings.TrimSpace(line), ",")
		for i, cell := range row[3:] {
			if usd, err := strconv.ParseFloat(cell, 64); err == nil {
				all[priceKey{row[0], row[1], row[2], i == 1}] = usd
			}
		}
	}
	return all
})

// PricedAs returns the region whose prices stand for a region's: itself, or HomeRegion.
func PricedAs(region string) string {
	if _, ok := prices()[priceKey{region, "disk", catalog.PDStandard, false}]; ok {
		return region
	}
	return HomeRegion
}

// Price is an amount of US dollars that may be unknown.
type Price struct {
	USD   float64
	Known bool
}

func (p Price) times(n float64) Price { return Price{p.USD * n, p.Known} }

func (p Price) plus(other Price) Price {
	if !p.Known || !other.Known {
		return Price{}
	}
	return Price{p.USD + other.USD, true}
}

func (p Price) or(other Price) Price {
	if p.Known {
		return p
	}
	return other
}

// String writes dollars and cents, or "unknown".
func (p Price) String() string {
	if !p.Known {
		return "unknown"
	}
	return Dollars(p.USD)
}

// Dollars writes an amount as $1,234.50.
func Dollars(usd float64) string {
	text, negative := strings.CutPrefix(strconv.FormatFloat(usd, 'f', 2, 64), "-")
	for i := len(text) - len("000.00"); i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	if negative {
		return "−$" + text
	}
	return "$" + text
}

// rates are the prices of one region on one kind of terms.
type rates struct {
	region string
	spot   bool
}

func (r rates) of(kind, item string) Price {
	usd, known := prices()[priceKey{r.region, kind, item, r.spot}]
	return Price{usd, known}
}

func (r rates) onDemand() rates { return rates{region: r.region} }

// Machine returns what one VM of a type costs a month, with the GPUs and local SSDs that come with it.
func Machine(m *catalog.Machine, region string, spot bool) Price {
	r := rates{PricedAs(region), spot}
	if whole := r.of("machine", m.Name); whole.Known {
		return whole.times(HoursPerMonth)
	}
	if m.VCPUs == 0 || m.Extended || m.SharedCore || r.onDemand().of("machine", m.Name).Known {
		return Price{}
	}
	hourly := r.shape("", m.SeriesName, m)
	if m.IsCustom {
		hourly = r.shape("", m.SeriesName+"-custom", m).or(hourly.times(customPremium))
	}
	if m.GPUs > 0 {
		hourly = hourly.plus(r.of("gpu", m.GPU).times(m.GPUs))
	}
	monthly := hourly.times(HoursPerMonth)
	if m.SSDs > 0 {
		ssd := r.localSSD(m).times(float64(m.SSDs * m.SSDGB))
		ssd.Known = ssd.Known && m.SSDGB > 0
		monthly = monthly.plus(ssd)
	}
	return monthly
}

// shape prices a machine's vCPUs and memory for an hour.
func (r rates) shape(prefix, item string, m *catalog.Machine) Price {
	return r.of(prefix+"vcpu", item).times(float64(m.VCPUs)).plus(r.of(prefix+"ram", item).times(float64(m.MemoryMB) / 1024))
}

func (r rates) localSSD(m *catalog.Machine) Price {
	return r.of("disk", "local-ssd-"+m.SeriesName).or(r.of("disk", catalog.LocalSSD))
}
