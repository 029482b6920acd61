package instance

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/values"
)

// A disruption is how much an update disturbs a VM.
type disruption int

const (
	relabel disruption = iota
	refresh
	restart
	replace
)

var disruptionNames = []string{None, "REFRESH", "RESTART", "REPLACE"}

// actionRange reads a minimal and a most disruptive action, either of which may be unset.
func actionRange(minimal, most string) (disruption, disruption) {
	return disruption(slices.Index(disruptionNames, cmp.Or(minimal, None))), disruption(slices.Index(disruptionNames, cmp.Or(most, "REPLACE")))
}

// disruptionBetween is the least that turns a VM of one blueprint into another.
func disruptionBetween(from, to *pb.InstanceProperties) disruption {
	if proto.Equal(from, to) {
		return relabel
	}
	a, b := proto.CloneOf(from), proto.CloneOf(to)
	for _, p := range []*pb.InstanceProperties{a, b} {
		p.Metadata, p.Labels, p.Tags, p.Description, p.Disks = nil, nil, nil, nil, p.Disks[:1]
	}
	if proto.Equal(a, b) {
		return refresh
	}
	a.MachineType = b.MachineType
	if proto.Equal(a, b) {
		return restart
	}
	return replace
}

// disruptionNeeded is the least disruption that takes a member to a version.
func (c *Controller) disruptionNeeded(s *survey, m *Member, t *target) disruption {
	v := c.VMs[m.Path]
	if v == nil {
		return relabel
	}
	return disruptionBetween(c.properties(v), c.blueprints[s.blueprintFor(m, t)].Properties)
}

// update takes a member to a version under its own name.
func (c *Controller) update(s *survey, m *Member, t *target, how disruption) {
	c.protectDisks(s.group, m)
	s.assign(m, t)
	v := c.VMs[m.Path]
	switch {
	case v == nil || how == replace || m.Action == recreating && !m.Due.IsZero():
		c.begin(m, recreating)
	case how == restart || !v.Halting.IsZero():
		c.begin(m, restarting)
	case how == refresh && m.Action == None:
		c.begin(m, refreshing)
	default: // the VM goes on with what it is doing
		if err := c.applyBlueprint(v, m.Blueprint); err != nil {
			c.begin(m, recreating)
		}
	}
}

// A budget is how far the updater may take a zone above and below its share.
type budget struct{ surge, unavailable int }

// budget resolves the update policy for one zone. A fixed number is divided
// among the zones, and a percentage is rounded: surge up, unavailability down.
func (g *Group) budget(zone string) budget {
	p, zones, share := g.Spec.UpdatePolicy, g.zones(), g.Shares[zone]
	part := func(amount *pb.FixedOrPercent) int {
		fixed := int(amount.GetFixed())
		return fixed/len(zones) + values.Count(slices.Index(zones, zone) < fixed%len(zones))
	}
	b := budget{
		surge:       part(p.MaxSurge) + values.PercentUp(share, int(p.MaxSurge.GetPercent())),
		unavailable: part(p.MaxUnavailable) + share*int(p.MaxUnavailable.GetPercent())/100,
	}
	if b.surge+b.unavailable == 0 {
		b.unavailable = 1
	}
	return b
}

// roll is one pass of a proactive update. Each zone spends its own budget.
func (c *Controller) roll(s *survey) (started bool) {
	zones, substitutes := s.group.zones(), map[string][]*target{}
	for _, zone := range zones {
		var acted bool
		substitutes[zone], acted = c.rollZone(s, zone)
		started = started || acted
	}
	if started {
		return true
	}
	for _, zone := range zones {
		wanted := substitutes[zone]
		for _, t := range wanted[:min(len(wanted), max(s.room(zone), 0))] {
			c.addMember(s, zone, t)
			started = true
		}
	}
	return started
}

// rollZone deletes or updates the outdated members that a zone can spare.
// It returns a version for each member that must wait for a substitute.
func (c *Controller) rollZone(s *survey, zone string) (substitutes []*target, started bool) {
	policy, unavailable := s.group.Spec.UpdatePolicy, s.group.budget(zone).unavailable
	least, most := actionRange(policy.GetMinimalAction(), policy.GetMostDisruptiveAllowedAction())
	members, surplus := c.outdated(s, zone)
	for i, m := range members {
		if i < s.extra(zone) { // its substitute has been made
			if c.takeIfSpare(s, m, unavailable) {
				c.begin(m, deleting)
				started = true
			}
			continue
		}
		t := s.targetOf(m)
		if i < surplus {
			t = s.claimVacancy()
		}
		how := least
		if how < replace {
			how = max(how, c.disruptionNeeded(s, m, t))
		}
		substitute := policy.GetReplacementMethod() != recreateMethod && m.Config == nil && (how == replace || how == restart && unavailable == 0)
		if how > most {
			continue // the update is not made
		}
		switch {
		case substitute && c.takeIfSpare(s, m, unavailable):
			c.begin(m, deleting)
			started = true
		case substitute:
			substitutes = append(substitutes, t)
		case how == relabel || c.takeIfSpare(s, m, max(unavailable, 1)):
			c.update(s, m, t, how)
			started = true
		}
	}
	return substitutes, started
}

// takeIfSpare counts a member as taken, unless that would leave its zone more than allowance short
// of its share. A member that is down already costs nothing.
func (c *Controller) takeIfSpare(s *survey, m *Member, allowance int) bool {
	zone, up := s.zones[m.zone()], values.Count(c.available(s.group, m))
	if (up > 0 || m.Action == refreshing) && zone.available-up < s.group.Shares[m.zone()]-allowance {
		return false
	}
	zone.available -= up
	return true
}

// outdated returns a zone's surplus members, those that are down first, and then its
// members that lack the all-instances configuration or their own. It also says how many are surplus.
func (c *Controller) outdated(s *survey, zone string) (members []*Member, surplus int) {
	members = values.Filter(s.surplus, func(m *Member) bool { return m.zone() == zone })
	up := func(m *Member) int { return values.Count(c.available(s.group, m)) }
	slices.SortStableFunc(members, func(a, b *Member) int { return up(a) - up(b) })
	unconfigured := values.Filter(s.kept, func(m *Member) bool { return m.zone() == zone && (s.stale(m) || m.unapplied()) })
	return slices.Concat(members, unconfigured), len(members)
}
