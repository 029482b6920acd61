// Package billing simulates Compute Engine's part of Cloud Billing's catalogue.
//
// The amounts are Google's list prices of 2026-07-30, as published by Cyclenerd/google-cloud-pricing-cost-calculator and
// skypilot-org/skypilot-catalog. The entries for commitments and licences are there to be passed over, and their amounts are made up.
package billing

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"drover/internal/sandbox/apierror"
)

const (
	// Root starts the catalogue's paths.
	Root        = "/v1/services/"
	service     = "6F81-5844-456A"
	maxPageSize = 5000
)

// entry is a SKU before it is put in Google's form.
type entry struct {
	description, family, group, usage, unit, region string
	// free is how much costs nothing, before usd applies.
	free, usd float64
}

//go:embed skus.csv
var table string

var places = map[string]string{
	"us-central1": "Americas", "us-east1": "South Carolina", "europe-west4": "Netherlands", "europe-west3": "Frankfurt", "asia-southeast1": "Singapore",
}

var entries = sync.OnceValue(func() []entry {
	all := []entry{
		{"External IP Charge on a Standard VM", "Network", "IpAddress", "OnDemand", "h", "global", 744, 0.005},
		{"Confidential Computing Instance Core", "Compute", "CPU", "OnDemand", "h", "global", 0, 0.005479},
		{"Confidential Computing Instance RAM", "Compute", "RAM", "OnDemand", "GiBy.h", "global", 0, 0.0007342},
	}
	lines := strings.Split(strings.TrimSpace(table), "\n")
	regions := strings.Split(lines[0], ",")[4:]
	for _, line := range lines[1:] {
		row := strings.Split(line, ",")
		for i, region := range regions {
			usd, err := strconv.ParseFloat(row[4+i], 64)
			if err != nil {
				continue
			}
			e := entry{row[0] + " in " + places[region], row[1], row[2], "OnDemand", row[3], region, 0, usd}
			if strings.Contains(e.description, "Preemptible") {
				e.usage = "Preemptible"
			}
			if row[0] == "Storage PD Capacity" && strings.HasPrefix(region, "us-") {
				e.free = 30
			}
			all = append(all, e)
		}
	}
	for _, region := range regions {
		all = append(all,
			entry{"Commitment v1: E2 Cpu in " + places[region] + " for 1 Year", "Compute", "CPU", "Commit1Yr", "h", region, 0, 0.0137},
			entry{"N2 Sole Tenancy Instance Core running in " + places[region], "Compute", "CPU", "OnDemand", "h", region, 0, 0.09},
			entry{"N2 Custom Extended Instance Ram running in " + places[region], "Compute", "RAM", "OnDemand", "GiBy.h", region, 0, 0.0096})
	}
	return all
})

// A Catalog is the list of SKUs. Its zero value is ready for use, and it is safe for concurrent use.
type Catalog struct {
	// Length pads the list with licences to this many entries.
	Length int

	mu sync.Mutex
	// changed is nil while the prices are the table's. It is replaced, never changed.
	changed []entry
}

func (c *Catalog) current() []entry {
	if c.changed == nil {
		return entries()
	}
	return c.changed
}

// SetPrice changes the price of a region's SKU whose description starts with some words. 0 withdraws it.
func (c *Catalog) SetPrice(region, words string, usd float64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := slices.Clone(c.current())
	i := slices.IndexFunc(all, func(e entry) bool { return e.region == region && strings.HasPrefix(e.description, words) })
	if i < 0 {
		return fmt.Errorf("the catalogue has no %q in %s", words, region)
	}
	all[i].usd = usd
	c.changed = slices.DeleteFunc(all, func(e entry) bool { return e.usd == 0 })
	return nil
}

// A Page is the answer to services.skus.list.
type Page struct {
	SKUs          []sku  `json:"skus"`
	NextPageToken string `json:"nextPageToken"`
}

// List answers a GET of a path below Root.
func (c *Catalog) List(path string, query url.Values) (*Page, error) {
	if path != Root+service+"/skus" {
		return nil, apierror.NotSimulated("GET " + path)
	}
	if currency := cmp.Or(query.Get("currencyCode"), "USD"); currency != "USD" {
		return nil, apierror.NotSimulated("prices in " + currency)
	}
	c.mu.Lock()
	all := c.current()
	c.mu.Unlock()
	length := max(len(all), c.Length)
	size, err := strconv.Atoi(cmp.Or(query.Get("pageSize"), "0"))
	if err != nil || size < 0 || size > maxPageSize {
		return nil, apierror.BadRequest("The page size must be from 1 to %d.", maxPageSize)
	}
	from, err := strconv.Atoi(cmp.Or(query.Get("pageToken"), "0"))
	if err != nil || from < 0 || from > length {
		return nil, apierror.BadRequest("The page token is invalid.")
	}
	page, to := &Page{}, min(from+cmp.Or(size, maxPageSize), length)
	for i := from; i < to; i++ {
		// The real entries are spread over all pages.
		e := entry{fmt.Sprintf("Licensing Fee for Appliance %d (CPU cost)", i), "License", "Google", "OnDemand", "h", "global", 0, 0.01}
		if stride := length / len(all); i%stride == 0 && i/stride < len(all) {
			e = all[i/stride]
		}
		page.SKUs = append(page.SKUs, e.show(i))
	}
	if to < length {
		page.NextPageToken = strconv.Itoa(to)
	}
	return page, nil
}

type sku struct {
	Name           string        `json:"name"`
	ID             string        `json:"skuId"`
	Description    string        `json:"description"`
	Category       category      `json:"category"`
	ServiceRegions []string      `json:"serviceRegions"`
	PricingInfo    []pricingInfo `json:"pricingInfo"`
	Provider       string        `json:"serviceProviderName"`
}

type category struct {
	Service string `json:"serviceDisplayName"`
	Family  string `json:"resourceFamily"`
	Group   string `json:"resourceGroup"`
	Usage   string `json:"usageType"`
}

type pricingInfo struct {
	Expression     pricingExpression `json:"pricingExpression"`
	ConversionRate float64           `json:"currencyConversionRate"`
	EffectiveTime  string            `json:"effectiveTime"`
}

type pricingExpression struct {
	Unit            string `json:"usageUnit"`
	DisplayQuantity int    `json:"displayQuantity"`
	Tiers           []tier `json:"tieredRates"`
}

type tier struct {
	Start float64 `json:"startUsageAmount"`
	Price money   `json:"unitPrice"`
}

type money struct {
	Currency string `json:"currencyCode"`
	Units    int64  `json:"units,string"`
	Nanos    int64  `json:"nanos"`
}

func (e entry) show(place int) sku {
	const billion = 1_000_000_000
	nanos := int64(math.Round(e.usd * billion))
	tiers := []tier{{e.free, money{"USD", nanos / billion, nanos % billion}}}
	if e.free > 0 {
		tiers = slices.Insert(tiers, 0, tier{Price: money{Currency: "USD"}})
	}
	id := fmt.Sprintf("%04X-%04X-5A0D", place>>16, place&0xffff)
	return sku{
		Name: "services/" + service + "/skus/" + id, ID: id, Description: e.description, Provider: "Google",
		Category: category{"Compute Engine", e.family, e.group, e.usage}, ServiceRegions: []string{e.region},
		PricingInfo: []pricingInfo{{pricingExpression{e.unit, 1, tiers}, 1, "2026-07-30T07:00:00Z"}},
	}
}
