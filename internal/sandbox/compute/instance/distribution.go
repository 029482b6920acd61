package instance

import (
	"cmp"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// A group divides its target size into a share for each zone. Resizing and redistribution
// change the shares; the updater works within them, which keeps a substitute in its zone.

func (g *Group) zones() []string { return zonesOf(link.Scope(g.Path), g.Spec) }

func targetShape(spec *pb.InstanceGroupManager) string {
	return cmp.Or(spec.GetDistributionPolicy().GetTargetShape(), even)
}

func redistributes(spec *pb.InstanceGroupManager) bool {
	return spec.UpdatePolicy.GetInstanceRedistributionType() == Proactive && targetShape(spec) == even
}

// liveByZone counts the members that are not being deleted.
func (g *Group) liveByZone() map[string]int {
	live := map[string]int{}
	for _, m := range g.Members {
		live[m.zone()] += values.Count(m.Action != deleting)
	}
	return live
}

// uneven reports whether two of the group's zones differ by two or more.
func (g *Group) uneven(byZone map[string]int) bool {
	counts := values.Map(g.zones(), func(zone string) int { return byZone[zone] })
	return slices.Max(counts)-slices.Min(counts) >= 2
}

// unshared is how far the shares fall short of the target size. It is negative if they exceed it.
func (g *Group) unshared() int {
	rest := g.size()
	for _, share := range g.Shares {
		rest -= share
	}
	return rest
}

func (g *Group) fullestZone() string {
	return slices.MaxFunc(g.zones(), func(a, b string) int { return g.Shares[a] - g.Shares[b] })
}

// inferShares gives shares to a group that was saved without them. What exceeds its size is surge.
func (g *Group) inferShares() {
	g.Shares = g.liveByZone()
	for g.unshared() < 0 {
		g.Shares[g.fullestZone()]--
	}
}

// distribute makes the shares add up to the target size, evens them out if the group
// redistributes, and reports whether it changed any. A VM that loses its place goes at once.
func (c *Controller) distribute(s *survey) (changed bool) {
	g := s.group
	needless := func() bool { return g.unshared() < 0 || redistributes(g.Spec) && g.uneven(g.Shares) }
	if g.unshared() == 0 && !needless() {
		return false
	}
	open, order := c.openZones(s), c.sheddingOrder(s)
	for {
		switch {
		case g.unshared() > 0:
			g.Shares[s.smallestZone(open)]++
		case needless():
			order = c.lowerShare(s, order)
		default:
			return true
		}
	}
}

// smallestZone prefers, among equals, a zone whose surge VM can take the new place.
func (s *survey) smallestZone(zones []string) string {
	shares := s.group.Shares
	return slices.MinFunc(zones, func(a, b string) int {
		return cmp.Or(shares[a]-shares[b], values.Count(s.extra(b) > 0)-values.Count(s.extra(a) > 0))
	})
}

// lowerShare takes one place from a zone: an empty place if there is one, or else that of the first
// member in order, which it deletes and drops from the list. An EVEN group takes only from its fullest zones.
func (c *Controller) lowerShare(s *survey, order []*Member) []*Member {
	g := s.group
	least := 1
	if targetShape(g.Spec) == even {
		least = g.Shares[g.fullestZone()]
	}
	for _, zone := range g.zones() {
		if g.Shares[zone] >= least && s.extra(zone) < 0 {
			g.Shares[zone]--
			return order
		}
	}
	i := slices.IndexFunc(order, func(m *Member) bool { return g.Shares[m.zone()] >= least })
	m := order[i]
	c.begin(m, deleting)
	g.Shares[m.zone()]--
	s.zones[m.zone()].live--
	return slices.Delete(order, i, i+1)
}

// openZones are those where the group may grow. Only the shape EVEN insists on a zone that is sold out.
func (c *Controller) openZones(s *survey) []string {
	shape := targetShape(s.group.Spec)
	if shape == even {
		return c.preferredZones(s.group)
	}
	open := c.zonesInStock(s.group, c.versionProperties(s.group.Spec.Versions[0]))
	if len(open) == 0 {
		open = c.zonesOffering(s.group, c.versionProperties(s.group.Spec.Versions[0]))
	}
	switch {
	case shape != "ANY_SINGLE_ZONE":
		return open
	case len(s.live) > 0:
		return []string{s.live[0].zone()}
	}
	return open[:1]
}

func (c *Controller) zonesOffering(g *Group, p *pb.InstanceProperties) []string {
	return slices.DeleteFunc(c.preferredZones(g), func(zone string) bool { return c.checkOffered(choices(g.Spec, p), zone) != nil })
}

func (c *Controller) zonesInStock(g *Group, p *pb.InstanceProperties) []string {
	return slices.DeleteFunc(c.preferredZones(g), func(zone string) bool {
		return !slices.ContainsFunc(choices(g.Spec, p), func(choice *pb.InstanceProperties) bool { return c.inStock(zone, choice) })
	})
}

// triesOtherZones reports whether a member that has met a stock-out may go to another zone.
func triesOtherZones(g *Group, m *Member) bool {
	if m.Repair != "" {
		return changesZoneOnRepair(g.Spec)
	}
	shape := targetShape(g.Spec)
	return m.Action == creating && !m.Substitute && !isStateful(g.Spec) && (shape == "BALANCED" || shape == "ANY")
}

// relocate moves a member that has no VM, and its place, to the smallest zone
// that has stock, if there is one. It keeps its name and leaves its disks behind.
func (c *Controller) relocate(g *Group, m *Member) {
	pathIn := func(zone string) string { return link.Join("zones", zone, "instances", path.Base(m.Path)) }
	open := slices.DeleteFunc(c.zonesInStock(g, c.blueprints[m.Blueprint].Properties), func(zone string) bool {
		return c.VMs[pathIn(zone)] != nil || g.member(pathIn(zone)) != nil
	})
	if len(open) == 0 {
		return
	}
	zone := c.survey(g).smallestZone(open)
	g.Shares[zone] += g.vacate(m)
	m.Path, m.Kept = pathIn(zone), vmResources{}
}

// vacate takes a member's place from its zone, and returns how many places that was:
// none for a surge VM in a zone that has no share left.
func (g *Group) vacate(m *Member) int {
	places := min(1, g.Shares[m.zone()])
	g.Shares[m.zone()] -= places
	return places
}
