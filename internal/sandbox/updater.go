package sandbox

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// A disruption is how much an update disturbs a VM.
type disruption int

const (
	relabel disruption = iota
	refresh
	restart
	replace
)

var disruptionNames = []string{none, "REFRESH", "RESTART", "REPLACE"}

// actionRange reads a minimal and a most disruptive action, either of which may be unset.
func actionRange(minimal, most string) (disruption, disruption) {
	return disruption(slices.Index(disruptionNames, cmp.Or(minimal, none))), disruption(slices.Index(disruptionNames, cmp.Or(most, "REPLACE")))
}

// disruptionBetween is the least that turns a VM of one shape into another.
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
	if a.MachineType = b.MachineType; proto.Equal(a, b) {
		return restart
	}
	return replace
}

// needed is the least disruption that takes a member to a version.
func (c *Cloud) needed(s *survey, m *member, t *target) disruption {
	v := c.VMs[m.Path]
	if v == nil {
		return relabel
	}
	return disruptionBetween(c.properties(v), c.Shapes[s.shape(c, t)].Properties)
}

// update takes a member to a version under its own name.
func (c *Cloud) update(s *survey, m *member, t *target, how disruption) {
	s.assign(c, m, t)
	switch v := c.VMs[m.Path]; {
	case v == nil || how == replace || m.Action == recreating && !m.Due.IsZero():
		c.begin(m, recreating)
	case how == restart || !v.Halting.IsZero():
		c.begin(m, restarting)
	case how == refresh && m.Action == none:
		c.begin(m, refreshing)
	default: // the VM goes on with what it is doing
		if err := c.reshape(v, m.Shape); err != nil {
			c.begin(m, recreating)
		}
	}
}

// reconcile starts what brings a group nearer to its size and versions, and reports whether it started anything.
func (c *Cloud) reconcile(g *group) bool {
	c.autoscale(g)
	s := c.survey(g)
	surge, _ := g.budget()
	rolling := g.Spec.UpdatePolicy.GetType() == proactive && !g.Deleting
	if !rolling {
		surge = 0
	}
	switch {
	case len(s.live) > g.size()+surge:
		c.shrink(s, len(s.live)-g.size()-surge)
		return true
	case rolling && c.roll(s):
		return true
	}
	missing := g.size() - len(s.live)
	if rolling { // members being deleted count against the surge
		missing = min(missing, g.size()+surge-len(g.Members))
	}
	c.grow(s, missing)
	return missing > 0
}

// shrink prefers members that no version has room for, which is how a resize updates a group opportunistically.
func (c *Cloud) shrink(s *survey, by int) {
	for _, m := range s.surplus[:by] {
		c.begin(m, deleting)
	}
}

// grow adds members to the versions and zones that have the fewest.
func (c *Cloud) grow(s *survey, by int) {
	if by <= 0 {
		return
	}
	g, staying, all := s.group, map[string]int{}, map[string]int{}
	for _, m := range s.live {
		staying[m.zone()]++
		all[m.zone()]++
	}
	if g.Spec.UpdatePolicy.GetType() == proactive && len(s.live) >= g.size() {
		for _, m := range s.surplus {
			staying[m.zone()]--
		}
	}
	taken := map[string]bool{}
	for _, m := range g.Members {
		taken[m.Path] = true
	}
	for range by {
		t := s.neediest()
		zone := slices.MinFunc(c.openZones(s, t), func(a, b string) int { return cmp.Or(all[a]-all[b], staying[a]-staying[b]) })
		staying[zone]++
		all[zone]++
		m := &member{Action: creating, Due: c.Now.Add(c.quarter())}
		for m.Path == "" || taken[m.Path] || c.VMs[m.Path] != nil {
			m.Path = join("zones", zone, "instances", g.Spec.GetBaseInstanceName()+"-"+c.newSuffix())
		}
		taken[m.Path] = true
		s.assign(c, m, t)
		g.Members = append(g.Members, m)
	}
}

// openZones are those where a new member may go. Only the shape EVEN insists on a zone that is sold out.
func (c *Cloud) openZones(s *survey, t *target) []string {
	spec := s.group.Spec
	zones, shape := zonesOf(scopeOf(s.group.Path), spec), cmp.Or(spec.GetDistributionPolicy().GetTargetShape(), even)
	if shape == even {
		return zones
	}
	open := slices.DeleteFunc(slices.Clone(zones), func(z string) bool { return c.soldOut(z, c.Templates[t.template].Properties) })
	if len(open) == 0 {
		open = zones
	}
	switch {
	case shape != "ANY_SINGLE_ZONE":
		return open
	case len(s.live) > 0:
		return []string{s.live[0].zone()}
	}
	return open[:1]
}

// roll is one pass of a proactive update. It takes a member that is up only
// while the rest keep the group within maxUnavailable.
func (c *Cloud) roll(s *survey) (started bool) {
	g, policy := s.group, s.group.Spec.UpdatePolicy
	surge, unavailable := g.budget()
	least, most := actionRange(policy.GetMinimalAction(), policy.GetMostDisruptiveAllowedAction())
	take := func(m *member, allowance int) bool {
		up := count(c.available(g, m))
		if (up > 0 || m.Action == refreshing) && s.available-up < g.size()-allowance {
			return false
		}
		s.available -= up
		started = true
		return true
	}
	extra, substitutes := len(s.live)-g.size(), 0
	for _, m := range c.outdated(s) {
		t := s.destination(c, m)
		how := least
		if how < replace {
			how = max(how, c.needed(s, m, t))
		}
		substitute := policy.GetReplacementMethod() != keepingNames && (how == replace || how == restart && unavailable == 0)
		switch {
		case how > most && extra <= 0: // the update is not made
		case substitute || extra > 0:
			if take(m, unavailable) {
				s.release(c, m)
				c.begin(m, deleting)
				extra--
			} else if substitute {
				if substitutes++; s.stale(c, m) {
					s.release(c, m) // so that its substitute goes to its version
				}
			}
		case how == relabel:
			c.update(s, m, t, how)
			started = true
		case take(m, max(unavailable, 1)):
			c.update(s, m, t, how)
		}
	}
	if started {
		return true
	}
	// Surge: substitutes come first, as far as the budget allows.
	room := min(substitutes-max(extra, 0), g.size()+surge-len(g.Members))
	if extra < 0 || room <= 0 {
		return false
	}
	c.grow(s, room)
	return true
}

// outdated returns the surplus, then the members that lack the all-instances configuration.
func (c *Cloud) outdated(s *survey) []*member {
	members := slices.Clone(s.surplus)
	for _, m := range s.live {
		if s.stale(c, m) && !slices.Contains(s.surplus, m) {
			members = append(members, m)
		}
	}
	return members
}
