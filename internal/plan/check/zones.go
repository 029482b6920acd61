package check

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const groupZonesField = "group.distributionPolicy.zones"

// candidateZones returns the zones that the plan's VMs may run in: those that it names, or else its cluster's or its
// region's.
func (c *checker) candidateZones() []string {
	if !c.located() {
		return nil
	}
	if zones := c.Zones(); zones != nil {
		return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return plan.RegionOf(zone) != c.Region() })
	}
	if zones := c.facts.Cluster.Value.GetLocations(); zones != nil {
		return zones
	}
	return c.regionZones()
}

// lacks reports whether a zone's list is known and does not hold name.
func lacks[T any](list plan.Answer[map[string]T], name string) bool {
	_, holds := list.Value[name]
	return list.Found && !holds
}

// lacksMachine reports whether a zone is known not to sell a machine type. A custom shape goes where its series does.
func (c *checker) lacksMachine(zone string, m *catalog.Machine) bool {
	list := c.facts.Offers[zone].MachineTypes
	if !m.IsCustom {
		return lacks(list, m.Name)
	}
	for name := range list.Value {
		if strings.HasPrefix(name, m.SeriesName+"-") {
			return false
		}
	}
	return list.Found
}

// anyZoneWillDo reports whether the plan is a group that keeps to those of its zones that have what its VMs need.
func (c *checker) anyZoneWillDo() bool {
	return isGroup(c) && c.Regional() && cmp.Or(c.Group.GetDistributionPolicy().GetTargetShape(), "EVEN") != "EVEN"
}

// needInZones reports, at field, the zones of the plan that lack something. Where Google is left to pick the zones, it
// is a fault only if all lack it. The fix moves the plan within its region, if that helps.
func (c *checker) needInZones(field, what string, lacking func(zone string) bool) report {
	zones := c.candidateZones()
	without := slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return !lacking(zone) })
	with := slices.DeleteFunc(c.regionZones(), lacking)
	var r report
	named := c.Zones() != nil
	switch {
	case len(without) == 0, !named && c.Kind == plan.KindTemplate && len(with) > 0:
		return r
	case c.anyZoneWillDo() && slices.ContainsFunc(zones, func(zone string) bool { return !lacking(zone) && !c.lacksMachine(zone, c.machine) }):
		return r
	case len(with) == 0 && len(c.facts.Offers) > 0:
		return c.at(field, "%s is not offered in %s.", what, c.Region())
	case len(with) == 0:
		return c.at(field, "%s is not offered in %s.", what, plan.Either(without))
	case named || len(without) == len(zones) || c.anyZoneWillDo():
		r = c.at(field, "%s is not offered in %s. It is in %s.", what, plan.Either(without), strings.Join(with, ", "))
	default:
		r = c.doubt(field, "%s is not offered in %s, which Google may pick. Name the zones.", what, plan.Either(without))
	}
	if kept := slices.DeleteFunc(slices.Clone(zones), lacking); len(kept) > 0 {
		with = kept
	}
	switch {
	case isPool(c):
		with = with[:min(len(with), len(zones))]
		return r.fix("Run in "+strings.Join(with, ", "), set("nodePool.locations", listOf(with, "%q")))
	case isGroup(c) && c.Regional():
		return r.fix("Run in "+strings.Join(with, ", "), set(groupZonesField, listOf(with, `{"zone": %q}`)))
	default:
		return r.fix("Move to "+with[0], set("location", with[0]))
	}
}

// zoneList checks the zones that a group or a pool names.
func (c *checker) zoneList(zones []string, fieldOf func(i int) (item, zone string)) {
	named := seen[string]{}
	for i, zone := range zones {
		item, field := fieldOf(i)
		_, exists := c.facts.Offers[zone]
		switch {
		case !c.located():
		case !plan.IsZone(zone) || plan.RegionOf(zone) != c.Region() || len(c.facts.Offers) > 0 && !exists:
			c.at(field, "%s is not a zone of %s.", plan.Quote(zone), c.Region()).fix("Remove it", unset(item))
		case named.again(zone):
			c.at(field, "%s is already in the list.", zone).fix("Remove it", unset(item))
		}
	}
}
