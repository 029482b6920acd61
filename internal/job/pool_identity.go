package job

import (
	"encoding/json"
	"slices"
	"time"
)

// PoolGroups stands in for a node pool's time of creation once GKE has forgotten the operation that made it. GKE makes
// a group in each zone with the pool, and keeps it through surge upgrades.
type PoolGroups struct {
	// Created has the time of creation of the pool's oldest group in each zone.
	Created map[string]time.Time
	// DefaultZones are the cluster's, which a pool has unless it states others.
	DefaultZones []string
}

// poolMadeAfter reports whether the node pool that was found is known to have been created after a moment.
func (r *Resource) poolMadeAfter(moment time.Time, found Identity) bool {
	if found.Groups == nil {
		// The ledger keeps milliseconds.
		return found.Created.Truncate(time.Millisecond).After(moment)
	}
	for _, created := range found.Groups.Created {
		if !created.After(moment) {
			return false
		}
	}
	// A pool that has been moved to other zones has only new groups too, so the proof is a new group where the plan's
	// pool had one already.
	var applied struct{ Locations []string }
	if json.Unmarshal(r.Applied, &applied) != nil || len(applied.Locations) == 0 {
		applied.Locations = found.Groups.DefaultZones
	}
	return slices.ContainsFunc(applied.Locations, func(zone string) bool { return !found.Groups.Created[zone].IsZero() })
}
