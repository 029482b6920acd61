package instance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// A survey compares a group's members with its versions at one moment.
type survey struct {
	owner   *Controller
	group   *Group
	config  string // identifies the all-instances configuration
	targets []*target
	live    []*Member // those not being deleted, the first to give up first
	surplus []*Member // those that their version or their zone has no room for, in the same order
	kept    []*Member // the others
	zones   map[string]*headcount
}

// A headcount counts the members in one zone.
type headcount struct{ all, live, available int }

// A target is a version, with how many members it should have and has.
type target struct {
	template, name string
	want, have     int
	vacant         int // how many it lacks once the surplus is gone
}

func (c *Controller) survey(g *Group) *survey {
	s := &survey{owner: c, group: g, zones: map[string]*headcount{}}
	for _, zone := range g.zones() {
		s.zones[zone] = &headcount{}
	}
	if config := g.Spec.GetAllInstancesConfig().GetProperties(); proto.Size(config) > 0 {
		s.config = *values.Digest(config)
	}
	rest := g.size()
	for _, version := range g.Spec.Versions {
		amount := version.TargetSize
		want := min(g.size(), int(amount.GetFixed())+values.PercentUp(g.size(), int(amount.GetPercent())))
		s.targets = append(s.targets, &target{template: link.Path(version.GetInstanceTemplate()), name: version.GetName(), want: want})
		rest -= want
	}
	s.targets[slices.IndexFunc(g.Spec.Versions, func(v *pb.InstanceGroupManagerVersion) bool { return v.TargetSize == nil })].want = rest

	c.rank(s)
	c.findSurplus(s)
	return s
}

// findSurplus decides which members the group would be rid of. Zones above their share
// supply them first, so that a substitute stands in for a member of its own zone.
func (c *Controller) findSurplus(s *survey) {
	extra, surplus := map[string]int{}, map[*Member]bool{}
	for zone := range s.zones {
		extra[zone] = s.extra(zone)
	}
	for _, t := range s.targets {
		t.vacant = t.want
	}
	for _, m := range s.live {
		if t := s.targetOf(m); t != nil {
			t.have++
			t.vacant--
		} else {
			surplus[m] = true
			extra[m.zone()]--
		}
	}
	pick := func(qualifies func(zoneOver, versionOver bool) bool) {
		for _, m := range s.live {
			if t := s.targetOf(m); !surplus[m] && qualifies(extra[m.zone()] > 0, t.vacant < 0) {
				surplus[m] = true
				extra[m.zone()]--
				t.vacant++
			}
		}
	}
	pick(func(zoneOver, versionOver bool) bool { return zoneOver && versionOver })
	pick(func(zoneOver, _ bool) bool { return zoneOver })
	pick(func(_, versionOver bool) bool { return versionOver })
	s.surplus = values.Filter(s.live, func(m *Member) bool { return surplus[m] })
	s.kept = values.Filter(s.live, func(m *Member) bool { return !surplus[m] })
}

// extra is how many live members a zone has beyond its share. It is negative if some are missing.
func (s *survey) extra(zone string) int { return s.zones[zone].live - s.group.Shares[zone] }

// room is how many members the updater may add to a zone. Those being deleted count against the surge.
func (s *survey) room(zone string) int {
	return s.group.Shares[zone] + s.group.budget(zone).surge - s.zones[zone].all
}

// claimVacancy returns the version with the most vacancies, which then has one fewer.
func (s *survey) claimVacancy() *target {
	t := slices.MaxFunc(s.targets, func(a, b *target) int { return a.vacant - b.vacant })
	t.vacant--
	return t
}

// rank orders the live members by how little they would be missed: those with an old
// configuration, those that are down, then the oldest of the fullest zones.
func (c *Controller) rank(s *survey) {
	type ranked struct {
		*Member
		fresh, up, height int
	}
	var members []ranked
	for _, m := range slices.Backward(s.group.Members) {
		zone := s.zones[m.zone()]
		zone.all++
		if m.Action != deleting {
			up := values.Count(c.available(s.group, m))
			zone.live++
			zone.available += up
			members = append(members, ranked{m, values.Count(!s.stale(m)), up + values.Count(c.VMs[m.Path] != nil), zone.live})
		}
	}
	slices.SortStableFunc(members, func(a, b ranked) int { return cmp.Or(a.fresh-b.fresh, a.up-b.up, b.height-a.height) })
	s.live = values.Map(members, func(m ranked) *Member { return m.Member })
}

// available is the updater's view, which without a health check is blind to the application.
// A VM that was available stays so while a new check is silent.
func (c *Controller) available(g *Group, m *Member) bool {
	v := c.VMs[m.Path]
	return m.Action == None && (c.passes(g, v) || c.silent(g) && v != nil && v.status(c.Now) == running)
}

// stale reports whether a member lacks the all-instances configuration.
func (s *survey) stale(m *Member) bool { return s.owner.blueprints[m.Blueprint].Config != s.config }

// targetOf returns nil for a member whose version the group no longer has.
func (s *survey) targetOf(m *Member) *target {
	return values.Find(s.targets, func(t *target) bool { return t.template == s.owner.TemplateOf(m) && t.name == m.Version })
}

// neediest returns the version that lacks the most members.
func (s *survey) neediest() *target {
	return slices.MaxFunc(s.targets, func(a, b *target) int { return (a.want - a.have) - (b.want - b.have) })
}

func (s *survey) lacking() bool { return s.neediest().have < s.neediest().want }

// destination is the version that an update takes a member to: its own, unless that has too many.
func (s *survey) destination(m *Member) *target {
	if t := s.targetOf(m); t != nil && (t.have <= t.want || !s.lacking()) {
		return t
	}
	return s.neediest()
}

// assign makes t the member's intended version.
func (s *survey) assign(m *Member, t *target) {
	if m.Blueprint != "" && s.targetOf(m) != nil {
		s.targetOf(m).have--
	}
	t.have++
	m.Blueprint, m.Version = s.blueprintFor(m, t), t.name
	m.applyConfig()
}

// blueprint returns the key of a version's template with the all-instances configuration merged in.
func (s *survey) blueprint(t *target) string {
	template := s.owner.templates.ByPath[t.template]
	key := fmt.Sprintf("%d/%s", template.GetId(), s.config)
	if s.owner.blueprints[key] != nil {
		return key
	}
	p := template.Properties
	if s.config != "" {
		p = proto.CloneOf(p)
		config := s.group.Spec.AllInstancesConfig.Properties
		labels := map[string]string{}
		maps.Copy(labels, p.Labels)
		maps.Copy(labels, config.Labels)
		p.Labels = labels
		overrideMetadata(p.Metadata, config.Metadata)
	}
	s.owner.blueprints[key] = &blueprint{Template: t.template, Config: s.config, Properties: p}
	return key
}
