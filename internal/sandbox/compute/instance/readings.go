package instance

import (
	"slices"

	"drover/internal/sandbox/values"
)

// Readings choose among behaviours that Google's documents leave open. Each
// field turns on the less convenient one, so a promise that holds under every
// combination does not rest on a guess.
type Readings struct {
	// ShedsServing has a group give up serving VMs before those that are down or booting, whatever
	// their versions, when it turns OPPORTUNISTIC in a surge, shrinks, scales in or redistributes.
	// Otherwise outdated VMs go first, then those that are down.
	ShedsServing bool
	// CanaryStalls stops the proactive updater while any VM fails the group's check,
	// even one whose version has been removed. Otherwise it replaces such a VM at once.
	CanaryStalls bool
	// RetryTakesTemplate has a VM whose creation failed take the group's current
	// template at its next try. Otherwise it keeps the one that it failed with.
	RetryTakesTemplate bool
	// LastZoneFirst gives a new VM to the last of several equally small zones
	// in the group's distribution policy, instead of the first.
	LastZoneFirst bool
}

// stalled reports whether an unhealthy VM holds up the updater. Recreating it does not help until it passes.
func (c *Controller) stalled(s *survey) bool {
	return c.readings.CanaryStalls && slices.ContainsFunc(s.live, func(m *Member) bool {
		return !m.Failing.IsZero() || m.Repair == failedCheck
	})
}

// sheddingOrder returns the live members in the order in which the group gives them up.
func (c *Controller) sheddingOrder(s *survey) []*Member {
	members := slices.Concat(s.surplus, s.kept)
	if c.readings.ShedsServing {
		serves := func(m *Member) int { return values.Count(c.VMs[m.Path].serves(c.Now)) }
		slices.SortStableFunc(members, func(a, b *Member) int { return serves(b) - serves(a) })
	}
	return members
}

// preferredZones returns a group's zones in the order that breaks ties.
func (c *Controller) preferredZones(g *Group) []string {
	zones := g.zones()
	if c.readings.LastZoneFirst {
		slices.Reverse(zones)
	}
	return zones
}
