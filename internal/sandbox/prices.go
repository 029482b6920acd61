package sandbox

import (
	"encoding/json"
	"net/http"

	"drover/internal/sandbox/apierror"
)

// SetPrice changes the catalogue's price for a SKU, such as "E2 Instance Core", in a region. 0 withdraws the SKU.
// The change is not saved.
func (c *Cloud) SetPrice(region, description string, usd float64) error {
	return c.prices.SetPrice(region, description, usd)
}

// respondWithPrices encodes without the lock, since a page is long and belongs to no project.
func (c *Cloud) respondWithPrices(req *http.Request) response {
	if req.Method != http.MethodGet {
		return refuse(req, apierror.NotSimulated(req.Method+" "+req.URL.Path))
	}
	c.mu.Lock()
	err := c.api.Faults.Refusal("cloudbilling", "", "", "")
	c.mu.Unlock()
	if err != nil {
		return refuse(req, err)
	}
	page, err := c.prices.List(req.URL.Path, req.URL.Query())
	if err != nil {
		return refuse(req, err)
	}
	body, _ := json.Marshal(page) // strings and numbers always encode
	return response{http.StatusOK, jsonType, body}
}
