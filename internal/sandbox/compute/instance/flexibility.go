package instance

import (
	"cmp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/values"
)

// selectedMachines lists the machine types of a group's instance flexibility, lowest rank first.
func selectedMachines(spec *pb.InstanceGroupManager) []string {
	return machinesByRank(spec.GetInstanceFlexibilityPolicy().GetInstanceSelections())
}

// A selection is one of a group, or of a request for advice.
type selection[Rank cmp.Ordered] interface {
	GetRank() Rank
	GetMachineTypes() []string
}

func machinesByRank[S selection[Rank], Rank cmp.Ordered](selections map[string]S) (machines []string) {
	names := values.SortedKeys(selections)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(selections[a].GetRank(), selections[b].GetRank()) })
	for _, name := range names {
		machines = append(machines, selections[name].GetMachineTypes()...)
	}
	return machines
}

// choices lists what a group may make of a template, the preferred first. Selections override the template's machine type.
func choices(spec *pb.InstanceGroupManager, p *pb.InstanceProperties) []*pb.InstanceProperties {
	if machines := selectedMachines(spec); len(machines) > 0 {
		return values.Map(machines, func(machine string) *pb.InstanceProperties { return withMachine(p, machine) })
	}
	return []*pb.InstanceProperties{p}
}

func withMachine(p *pb.InstanceProperties, machine string) *pb.InstanceProperties {
	p = proto.CloneOf(p)
	p.MachineType = &machine
	return p
}

// checkOffered says why a zone offers none of the choices, or returns nil.
func (c *Controller) checkOffered(choices []*pb.InstanceProperties, zone string) error {
	if slices.ContainsFunc(choices, func(p *pb.InstanceProperties) bool { return c.templates.CheckZone(p, zone) == nil }) {
		return nil
	}
	return c.templates.CheckZone(choices[0], zone)
}

// inStock reports whether a zone can make such a VM now, quota aside.
func (c *Controller) inStock(zone string, p *pb.InstanceProperties) bool {
	return c.templates.CheckZone(p, zone) == nil && c.checkStock(zone, p) == nil
}

// chooseMachine gives a member that is about to get a VM the best machine type that its zone can supply.
// A repair keeps the type, unless the group updates VMs on repair.
func (c *Controller) chooseMachine(g *Group, m *Member) {
	if len(selectedMachines(g.Spec)) == 0 || m.Repair != "" && g.Spec.InstanceLifecyclePolicy.GetForceUpdateOnRepair() != "YES" {
		return
	}
	merit := func(p *pb.InstanceProperties) int {
		stocked := c.inStock(m.zone(), p)
		return values.Count(c.templates.CheckZone(p, m.zone()) == nil, stocked, stocked && c.Quota.Check(m.zone(), c.machineDemand(p)) == nil)
	}
	best := slices.MaxFunc(choices(g.Spec, c.blueprints[m.Blueprint].Properties), func(a, b *pb.InstanceProperties) int { return merit(a) - merit(b) })
	m.Blueprint = c.selectedBlueprint(m.Blueprint, best.GetMachineType())
}

// selectedBlueprint returns the key of a blueprint with a selection's machine type in place of its own.
func (c *Controller) selectedBlueprint(key, machine string) string {
	base, _, _ := strings.Cut(key, "@")
	selected, from := base+"@"+machine, c.blueprints[key]
	if c.blueprints[selected] == nil {
		c.blueprints[selected] = &blueprint{Template: from.Template, Config: from.Config, State: from.State, Selected: machine, Properties: withMachine(from.Properties, machine)}
	}
	return selected
}

// sharedBlueprint is what an update makes of a member, its own configuration aside. It keeps its machine type for as
// long as the group selects that.
func (s *survey) sharedBlueprint(m *Member, t *target) string {
	had := s.owner.blueprints[m.Blueprint]
	if had == nil || !slices.Contains(selectedMachines(s.group.Spec), had.Selected) {
		return s.blueprint(t)
	}
	return s.owner.selectedBlueprint(s.blueprint(t), had.Selected)
}

// checkFlexibility refuses what Google's guide "About instance flexibility in MIGs" rules out.
func (c *Controller) checkFlexibility(spec *pb.InstanceGroupManager) error {
	const field = "resource.instanceFlexibilityPolicy"
	machines := selectedMachines(spec)
	for i, machine := range machines {
		if _, known := c.Catalog.FindMachine(machine); !known || slices.Index(machines, machine) != i {
			return apierror.Invalid(field+".instanceSelections", machine, "Each machine type must exist, and be listed once.")
		}
	}
	refuse := func(why string) error { return apierror.Invalid(field, "", "Instance flexibility %s.", why) }
	switch {
	case len(machines) == 0:
		return nil
	case targetShape(spec) == even:
		return refuse("needs a regional group of target shape BALANCED, ANY or ANY_SINGLE_ZONE")
	case spec.UpdatePolicy.GetType() == Proactive:
		return refuse("cannot be used with automatic updates")
	case len(spec.Versions) > 1:
		return refuse("allows only one version")
	case spec.GetTargetStoppedSize()+spec.GetTargetSuspendedSize() > 0:
		return refuse("cannot be used with stopped or suspended instances")
	case c.versionProperties(spec.Versions[0]).GetScheduling().GetProvisioningModel() == flexStart:
		return refuse("cannot be used with Flex-start instances")
	}
	return nil
}
