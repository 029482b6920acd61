package prices

import (
	"regexp"
	"slices"
	"strings"

	"drover/internal/plan/catalog"
)

// SKU is an entry of Cloud Billing's catalogue. Only its description says what it is the price of.
type SKU struct {
	Description string
	// UsageType is OnDemand, Preemptible or a commitment.
	UsageType string
	Regions   []string
	// Unit is such as h or GiBy.mo, and Tiers are the US dollars for one, from the first use onwards.
	Unit  string
	Tiers []float64
}

// Add takes in an entry's price, unless that is of nothing that Drover knows. Of two entries for one thing, the dearer stays.
func (l *List) Add(sku SKU) {
	if sku.UsageType != "OnDemand" && sku.UsageType != "Preemptible" {
		return
	}
	what, known := productOf(sku.Description)
	paid := slices.IndexFunc(sku.Tiers, func(usd float64) bool { return usd > 0 }) // a free allowance may come first
	factor := unitFactor(what.kind, sku.Unit)
	if !known || paid < 0 || factor == 0 {
		return
	}
	spot := sku.UsageType == "Preemptible" || strings.Contains(sku.Description, "Preemptible")
	for _, region := range sku.Regions {
		key := Key{region, what.kind, what.item, spot}
		l.usd[key] = max(l.usd[key], sku.Tiers[paid]*factor)
	}
}

// unitFactor turns a price for one of Google's units into one for the kind's own. It is 0 for a unit that does not fit.
func unitFactor(kind Kind, unit string) float64 {
	const gigabytesPerGibibyte = 1.073741824
	sizes := map[string]float64{"GiBy": 1, "GBy": gigabytesPerGibibyte}
	size, period, _ := strings.Cut(unit, ".")
	switch {
	case kind == Disk && period == "mo", (kind == RAM || kind == ConfidentialRAM) && period == "h":
		return sizes[size]
	case kind == Disk && period == "h":
		return sizes[size] * HoursPerMonth
	case kind != Disk && kind != RAM && kind != ConfidentialRAM && unit == "h":
		return 1
	default:
		return 0
	}
}

type product struct {
	kind Kind
	item string
}

// products are keyed by a description less its place and its words for Spot.
var products = map[string]product{
	"Micro Instance with burstable CPU": {Machine, "f1-micro"},
	"Small Instance with 1 VCPU":        {Machine, "g1-small"},

	"Nvidia Tesla T4 GPU":        {GPU, "nvidia-tesla-t4"},
	"Nvidia Tesla P4 GPU":        {GPU, "nvidia-tesla-p4"},
	"Nvidia Tesla P100 GPU":      {GPU, "nvidia-tesla-p100"},
	"Nvidia Tesla V100 GPU":      {GPU, "nvidia-tesla-v100"},
	"Nvidia Tesla A100 GPU":      {GPU, "nvidia-tesla-a100"},
	"Nvidia Tesla A100 80GB GPU": {GPU, "nvidia-a100-80gb"},
	"Nvidia L4 GPU":              {GPU, "nvidia-l4"},
	"Nvidia H100 80GB GPU":       {GPU, "nvidia-h100-80gb"},
	"Nvidia H100 80GB Mega GPU":  {GPU, "nvidia-h100-mega-80gb"},
	"RTX 6000 96GB":              {GPU, "nvidia-rtx-pro-6000"},

	"Storage PD Capacity":             {Disk, catalog.PDStandard},
	"Balanced PD Capacity":            {Disk, catalog.PDBalanced},
	"SSD backed PD Capacity":          {Disk, "pd-ssd"},
	"Extreme PD Capacity":             {Disk, "pd-extreme"},
	"Regional Storage PD Capacity":    {Disk, "regional-pd-standard"},
	"Regional Balanced PD Capacity":   {Disk, "regional-pd-balanced"},
	"Regional SSD backed PD Capacity": {Disk, "regional-pd-ssd"},
	"Hyperdisk Balanced Capacity":     {Disk, catalog.HyperdiskBalanced},
	"Hyperdisk Extreme Capacity":      {Disk, "hyperdisk-extreme"},
	"SSD backed Local Storage":        {Disk, catalog.LocalSSD},

	"External IP Charge on a Standard VM": {Address, AddressInUse},
	"External IP Charge on a VM":          {Address, AddressInUse},
	"Static Ip Charge":                    {Address, AddressUnused},

	"Confidential Computing Instance Core": {ConfidentialVCPU, catalog.SEV},
	"Confidential Computing Instance RAM":  {ConfidentialRAM, catalog.SEV},
	"Confidential Computing Instance Ram":  {ConfidentialRAM, catalog.SEV},
}

// oddSeries are those whose description does not start with their name.
var oddSeries = map[string]string{
	"Compute optimized": "c2", "Memory-optimized": "m1", "Custom": "n1-custom", "M4Ultramem224": "m4-ultramem-224",
	"Memory Optimized Upgrade Premium for Memory-optimized": M2Premium,
}

var (
	// otherTerms mark the price of the same thing when it is bought in another way.
	otherTerms = regexp.MustCompile(`Commitment|Reserved|DWS|Sole Tenancy|Calendar Mode`)
	spotWords  = regexp.MustCompile(` attached to (?:Spot )?Preemptible VMs|(?:Spot )?Preemptible `)
	seriesPart = regexp.MustCompile(`^(.+?)(?: Instance)? (Core|Ram|Local SSD)$`)
	seriesName = regexp.MustCompile(`^([A-Z]\d[A-Z]?)(?: AMD| Arm| Predefined| Memory-optimized)?( Custom)?$`)
)

func productOf(description string) (_ product, known bool) {
	name, _, _ := strings.Cut(spotWords.ReplaceAllString(description, ""), " in ")
	name = strings.TrimSuffix(name, " running")
	found, known := products[name]
	if !known {
		found, known = seriesProductOf(name)
	}
	return found, known && !otherTerms.MatchString(description)
}

// seriesProductOf reads a name such as "N2D AMD Custom Instance Core".
func seriesProductOf(name string) (_ product, known bool) {
	parts := seriesPart.FindStringSubmatch(name)
	if parts == nil {
		return product{}, false
	}
	series := oddSeries[parts[1]]
	if words := seriesName.FindStringSubmatch(parts[1]); words != nil {
		series = strings.ToLower(words[1] + strings.ReplaceAll(words[2], " ", "-"))
	}
	switch parts[2] {
	case "Core":
		return product{VCPU, series}, series != ""
	case "Ram":
		return product{RAM, series}, series != ""
	default:
		return product{Disk, catalog.LocalSSD + "-" + series}, series != ""
	}
}
