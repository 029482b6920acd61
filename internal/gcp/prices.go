package gcp

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/api/cloudbilling/v1"

	"drover/internal/plan/prices"
)

const (
	// computeService is Compute Engine in Cloud Billing's catalogue.
	computeService = "services/6F81-5844-456A"
	skusPerPage    = 5000
	// mostSKUPages is many times the catalogue's length. It ends a list that would go on for ever.
	mostSKUPages = 200
	skuFields    = "nextPageToken,skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression(usageUnit,tieredRates/unitPrice))"
)

// Prices reads Compute Engine's list prices in every region. The catalogue has tens of thousands of entries and no
// filter, so it is read a page at a time, and only the prices are kept. It is read as the server's own account.
func (c *Client) Prices(ctx context.Context) (*prices.List, error) {
	list, token := prices.NewList(time.Now()), ""
	for range mostSKUPages {
		page, err := do(ctx, c.billing.Services.Skus.List(computeService).CurrencyCode("USD").PageSize(skusPerPage).PageToken(token).Fields(skuFields).Context(ctx).Do)
		if err != nil {
			return nil, err
		}
		for _, sku := range page.Skus {
			list.Add(skuOf(sku))
		}
		token = page.NextPageToken
		if token == "" && list.Len() == 0 {
			return nil, &Error{Class: Invalid, Message: "Cloud Billing's catalogue has no price that Drover can read"}
		}
		if token == "" {
			return list, nil
		}
	}
	return nil, &Error{Class: Invalid, Message: fmt.Sprintf("Cloud Billing's catalogue did not end within %d pages", mostSKUPages)}
}

// skuOf returns the zero SKU for an entry that has no price in US dollars.
func skuOf(listed *cloudbilling.Sku) prices.SKU {
	if listed == nil || listed.Category == nil || len(listed.PricingInfo) == 0 {
		return prices.SKU{}
	}
	newest := listed.PricingInfo[len(listed.PricingInfo)-1]
	if newest == nil || newest.PricingExpression == nil {
		return prices.SKU{}
	}
	sku := prices.SKU{Description: listed.Description, UsageType: listed.Category.UsageType, Regions: listed.ServiceRegions, Unit: newest.PricingExpression.UsageUnit}
	for _, tier := range newest.PricingExpression.TieredRates {
		if tier == nil || tier.UnitPrice == nil || tier.UnitPrice.CurrencyCode != "USD" {
			return prices.SKU{}
		}
		sku.Tiers = append(sku.Tiers, float64(tier.UnitPrice.Units)+float64(tier.UnitPrice.Nanos)/1e9)
	}
	return sku
}
