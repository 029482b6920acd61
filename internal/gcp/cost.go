package gcp

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"drover/internal/plan"
)

// metric is one of Compute Engine's rate quotas. A project has one for reads and one for writes in each region, and the
// same two for global methods.
type metric struct {
	project string
	// region is empty for the global quotas, which aggregated lists count against too.
	region string
	writes bool
}

func (m metric) String() string {
	kind := "reads"
	if m.writes {
		kind = "writes"
	}
	if m.region == "" {
		return "global " + kind
	}
	return kind + " in " + m.region
}

// unlistedCost is what Google charges for a method that its table does not name.
const unlistedCost = 2

// costOf returns the quota that a request counts against, and the tokens that it takes. Those are 0 for any API but
// Compute Engine. The figures are from https://cloud.google.com/compute/docs/api/compute-api-quota-metrics.
func costOf(request *http.Request) (m metric, tokens int) {
	_, resource, found := strings.Cut(request.URL.Path, computeAPI.prefix+"projects/")
	if !found {
		return m, 0
	}
	parts := strings.Split(resource, "/")
	m.project, m.writes, parts = parts[0], !onlyReads(request), parts[1:]
	switch {
	case len(parts) == 0:
		return m, unlistedCost
	case parts[0] == "aggregated":
		return m, aggregatedCost(path.Base(resource))
	case parts[0] == "global":
		parts = parts[1:]
	case len(parts) > 2:
		m.region, parts = plan.RegionOf(parts[1]), parts[2:]
	case resource == m.project+"/regions":
		return m, 14
	}
	if m.writes {
		return m, writeCost(request.Method, parts)
	}
	return m, readCost(parts)
}

func aggregatedCost(collection string) int {
	if slices.Contains([]string{"acceleratorTypes", "diskTypes", "machineTypes"}, collection) {
		return 5
	}
	return unlistedCost
}

// readCost and writeCost take a collection, and then any name and method.
func readCost(parts []string) int {
	if len(parts) == 1 || len(parts) == 3 && parts[2] == "wait" {
		return unlistedCost
	}
	return 1
}

func writeCost(method string, parts []string) int {
	if method == http.MethodPatch && len(parts) > 0 && parts[0] == string(plan.Groups) {
		return 3
	}
	return unlistedCost
}
