package cost

import (
	"strconv"
	"strings"

	"drover/internal/plan/catalog"
	"drover/internal/plan/prices"
)

const (
	// HoursPerMonth is the length of the month that estimates are for.
	HoursPerMonth = prices.HoursPerMonth
	// customPremium is what a custom shape costs over the predefined rates, where it has no rate of its own.
	customPremium = 1.05
)

// Price is an amount of US dollars that may be unknown.
type Price struct {
	USD   float64
	Known bool
	// BuiltIn is set if any part of it rests on the built-in prices.
	BuiltIn bool
}

func (p Price) times(n float64) Price {
	p.USD *= n
	return p
}

func (p Price) plus(other Price) Price {
	if !p.Known || !other.Known {
		return Price{}
	}
	return Price{p.USD + other.USD, true, p.BuiltIn || other.BuiltIn}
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

// rates are one list's prices in one region, on one kind of terms.
type rates struct {
	list   *prices.List
	region string
	spot   bool
}

// orBuiltIn works a price out from the rates, or else from the built-in ones of the same region.
func (r rates) orBuiltIn(price func(rates) Price) Price {
	if listed := price(r); listed.Known {
		return listed
	}
	r.list = prices.BuiltIn()
	fallback := price(r)
	fallback.BuiltIn = fallback.Known
	return fallback
}

// find returns one rate, or else the built-in one.
func (r rates) find(kind prices.Kind, item string) Price {
	return r.orBuiltIn(func(r rates) Price { return r.of(kind, item) })
}

func (r rates) of(kind prices.Kind, item string) Price {
	usd, known := r.list.Find(prices.Key{Region: r.region, Kind: kind, Item: item, Spot: r.spot})
	return Price{USD: usd, Known: known}
}

func (r rates) onDemand() rates { return rates{list: r.list, region: r.region} }

// Machine returns what one VM of a type costs a month, with the GPUs and local SSDs that come with it. The list is the
// catalogue's, or nil.
func Machine(list *prices.List, m *catalog.Machine, region string, spot bool) Price {
	return rates{list, region, spot}.orBuiltIn(func(r rates) Price { return r.machine(m) })
}

func (r rates) machine(m *catalog.Machine) Price {
	if whole := r.of(prices.Machine, m.Name); whole.Known {
		return whole.times(HoursPerMonth)
	}
	if m.VCPUs == 0 || m.Extended || r.onDemand().of(prices.Machine, m.Name).Known {
		return Price{}
	}
	hourly := r.coresAndMemory(m)
	if m.GPUs > 0 {
		hourly = hourly.plus(r.of(prices.GPU, m.GPU).times(m.GPUs))
	}
	monthly := hourly.times(HoursPerMonth)
	if m.SSDs > 0 {
		ssd := r.localSSD(m).times(float64(m.SSDs * m.SSDGB))
		ssd.Known = ssd.Known && m.SSDGB > 0
		monthly = monthly.plus(ssd)
	}
	return monthly
}

// coreShares are the parts of a vCPU that the shared-core E2 types are billed for.
var coreShares = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}

// coresAndMemory prices them for an hour.
func (r rates) coresAndMemory(m *catalog.Machine) Price {
	at := func(item string, vcpus float64) Price {
		return r.of(prices.VCPU, item).times(vcpus).plus(r.of(prices.RAM, item).times(memoryGB(m)))
	}
	vcpus := float64(m.VCPUs)
	switch {
	case coreShares[m.Name] > 0:
		return at(m.SeriesName, coreShares[m.Name])
	case m.SharedCore:
		return Price{}
	case m.IsCustom:
		return at(m.SeriesName+"-custom", vcpus).or(at(m.SeriesName, vcpus).times(customPremium))
	case m.SeriesName == "m2":
		return at("m1", vcpus).plus(at(prices.M2Premium, vcpus))
	case m.Name == "m4-ultramem-224": // it has rates of its own
		return at(m.Name, vcpus)
	default:
		return at(m.SeriesName, vcpus)
	}
}

// surcharge is what a confidential computing technology adds to a machine in a month.
func (r rates) surcharge(technology string, m *catalog.Machine) Price {
	if m.VCPUs == 0 {
		return Price{}
	}
	cores, memory := r.of(prices.ConfidentialVCPU, technology), r.of(prices.ConfidentialRAM, technology)
	return cores.times(float64(m.VCPUs)).plus(memory.times(memoryGB(m))).times(HoursPerMonth)
}

func memoryGB(m *catalog.Machine) float64 { return float64(m.MemoryMB) / 1024 }

func (r rates) localSSD(m *catalog.Machine) Price {
	return r.of(prices.Disk, catalog.LocalSSD+"-"+m.SeriesName).or(r.of(prices.Disk, catalog.LocalSSD))
}
