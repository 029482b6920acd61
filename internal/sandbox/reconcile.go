package sandbox

// reconcile starts what brings a group nearer to its size and versions, and reports whether it started anything.
// A stage that acts makes the survey stale, so the stages after it wait for the next pass.
func (c *Cloud) reconcile(g *group) bool {
	c.autoscale(g)
	s := c.survey(g)
	return c.distribute(s) || c.shed(s) || c.grow(s) || g.rolling() && !c.stalled(s) && c.roll(s)
}

func (g *group) rolling() bool { return g.Spec.UpdatePolicy.GetType() == proactive && !g.Deleting }

// shed deletes the members that a zone has beyond its share and its surge, as when an update is stopped.
func (c *Cloud) shed(s *survey) (started bool) {
	g, excess := s.group, map[string]int{}
	for zone := range s.zones {
		excess[zone] = s.extra(zone)
		if g.rolling() {
			excess[zone] -= g.budget(zone).surge
		}
	}
	for _, m := range c.sheddingOrder(s) {
		if excess[m.zone()] > 0 {
			excess[m.zone()]--
			c.begin(m, deleting)
			started = true
		}
	}
	return started
}

// grow fills each zone's empty places, from the versions that lack the most members.
func (c *Cloud) grow(s *survey) (started bool) {
	for _, zone := range s.group.zones() {
		missing := -s.extra(zone)
		if s.group.rolling() {
			missing = min(missing, s.room(zone))
		}
		for range missing {
			c.addMember(s, zone, s.claimVacancy())
			started = true
		}
	}
	return started
}

func (c *Cloud) addMember(s *survey, zone string, t *target) {
	g, m := s.group, &member{Action: creating, Due: c.Now.Add(c.quarter())}
	for m.Path == "" || g.member(m.Path) != nil || c.VMs[m.Path] != nil {
		m.Path = join("zones", zone, "instances", g.Spec.GetBaseInstanceName()+"-"+c.newSuffix())
	}
	s.assign(c, m, t)
	g.Members = append(g.Members, m)
}
