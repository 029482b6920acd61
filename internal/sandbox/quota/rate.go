package quota

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
)

// Rates are Compute Engine's rate quotas. They count tokens, and refill on the clock's minute.
type Rates struct {
	// Limit is the tokens a minute of each metric. With 0, calls are counted and none is refused.
	Limit int
	Usage RateUsage

	minute time.Time
	spent  map[string]int
}

// RateUsage is what callers have asked of the rate quotas so far.
type RateUsage struct {
	// Peak is the most tokens spent of any one metric in a minute.
	Peak int
	// Refused counts the calls that were over the limit.
	Refused int
}

// Charge counts a call, or refuses it.
func (q *Rates) Charge(r *rest.Call, now time.Time) error {
	if minute := now.Truncate(time.Minute); !minute.Equal(q.minute) {
		q.minute, q.spent = minute, map[string]int{}
	}
	metric, place := rateMetric(r)
	spent := q.spent[metric+" "+place] + tokens(r)
	if q.Limit > 0 && spent > q.Limit {
		q.Usage.Refused++
		e := apierror.New(http.StatusForbidden, "rateLimitExceeded", "", "Quota exceeded for quota metric '%s' and limit of %d per minute in '%s' "+
			"of service 'compute.googleapis.com' for consumer 'project_number:%s'.", metric, q.Limit, place, link.ProjectNumber)
		return e.WithInfo("RATE_LIMIT_EXCEEDED")
	}
	q.spent[metric+" "+place], q.Usage.Peak = spent, max(q.Usage.Peak, spent)
	return nil
}

func reads(r *rest.Call) bool {
	return strings.HasPrefix(r.Route, http.MethodGet) || strings.HasPrefix(r.Verb, "list") || r.Verb == "getHealth" || r.Verb == "wait"
}

func rateMetric(r *rest.Call) (metric, place string) {
	kind := "writes"
	if reads(r) {
		kind = "reads"
	}
	if link.ScopeKind(r.Scope)&(link.InZone|link.InRegion) == 0 {
		return "compute.googleapis.com/global_" + kind, "global"
	}
	return "compute.googleapis.com/" + kind + "_per_region", link.RegionScope(r.Scope)
}

// tokens follows Google's table of API quota metrics. A method that is not named here costs 2, as an unlisted one does there.
func tokens(r *rest.Call) int {
	switch method := r.Method(); {
	case r.Collection == "regions" && method == "list":
		return 14
	case r.Scope == link.Aggregated && slices.Contains([]string{"acceleratorTypes", "diskTypes"}, r.Collection):
		return 5
	case r.Collection == "instanceGroupManagers" && method == "patch":
		return 3
	case r.Collection == "backendServices" && method == "patch":
		return 1
	case reads(r) && r.Name != "" && method != "wait":
		return 1
	default:
		return 2
	}
}
