package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// Remedy is a change that gets a group out of a stock-out. Its parts can be combined.
type Remedy struct {
	// Zones are where the group is to be, all in one region.
	Zones []string `json:"zones,omitempty"`
	// Spread has Google make a VM in another of the group's zones when one is full.
	Spread bool `json:"spread,omitempty"`
	// Fallback are the machine types that Google takes when the group's own is sold out.
	Fallback []string `json:"fallback,omitempty"`
	// OnDemand turns Spot VMs into ordinary ones.
	OnDemand bool `json:"onDemand,omitempty"`
}

// IsZero reports whether the remedy changes nothing.
func (r Remedy) IsZero() bool {
	return len(r.Zones)+len(r.Fallback) == 0 && !r.Spread && !r.OnDemand
}

// TakesSecondGroup reports whether the remedy is more than Google can change in a group at a location.
func (r Remedy) TakesSecondGroup(location string) bool {
	return len(r.Zones) > 0 || IsZone(location) && r.needsRegion()
}

func (r Remedy) needsRegion() bool { return r.Spread || len(r.Fallback) > 0 || len(r.Zones) > 1 }

// ApplyTo returns a group's plan with the remedy. machine is the type of the group's template. A plan that gets another
// location replaces the first.
func (r Remedy) ApplyTo(stated *Plan, machine string) (*Plan, error) {
	if err := r.check(stated); err != nil {
		return nil, err
	}
	p := stated.Clone()
	ensure(&p.Group)
	r.place(p)
	if len(r.Fallback) > 0 {
		addFallback(p, machine, r.Fallback)
	}
	if r.OnDemand {
		dropSpot(p)
	}
	if p.Location != stated.Location {
		p.Replaces = stated.Location + "/" + stated.Name
	}
	return p.Clone(), nil // which drops the sections that are now empty
}

func (r Remedy) check(p *Plan) error {
	for _, zone := range r.Zones {
		if !IsZone(zone) {
			return fmt.Errorf("%s is not a zone, such as us-central1-a", Quote(zone))
		}
		if RegionOf(zone) != RegionOf(r.Zones[0]) {
			return fmt.Errorf("a group is in one region, and %s and %s are not", Quote(r.Zones[0]), Quote(zone))
		}
	}
	switch {
	case r.IsZero():
		return errors.New("it names no zones, spread, fallback machine types or on-demand VMs")
	case r.OnDemand && p.Instance == nil:
		return errors.New("the plan names a template that it did not make, so roll out one with on-demand VMs instead")
	case r.OnDemand && !p.Spot():
		return errors.New("the plan's VMs are not Spot VMs")
	default:
		return nil
	}
}

// place gives the plan its location, zones and shape.
func (r Remedy) place(p *Plan) {
	zones, wasIn := r.Zones, p.Region()
	if len(zones) == 0 && !p.Regional() && !r.Spread {
		zones = []string{p.Location}
	}
	if !p.Regional() && !r.needsRegion() {
		p.Location = zones[0]
	} else {
		p.Location = RegionOf(cmp.Or(cmp.Or(zones...), p.Location))
		r.distribute(p, zones)
	}
	for _, nic := range p.Instance.GetNetworkInterfaces() { // a subnet of the same name is the best guess, and is checked
		if subnet := LinkOf(nic.GetSubnetwork()); !subnet.IsZero() && wasIn != p.Region() {
			subnet.Location = p.Region()
			nic.Subnetwork = new(subnet.String())
		}
	}
}

func (r Remedy) distribute(p *Plan, zones []string) {
	policy := ensure(&p.Group.DistributionPolicy)
	if len(zones) > 0 {
		policy.Zones = nil
	}
	for _, zone := range zones {
		policy.Zones = append(policy.Zones, &computepb.DistributionPolicyZoneConfiguration{Zone: &zone})
	}
	update, shape := ensure(&p.Group.UpdatePolicy), cmp.Or(policy.GetTargetShape(), "EVEN")
	if (r.Spread || len(r.Fallback) > 0) && shape == "EVEN" || r.Spread && shape == "ANY_SINGLE_ZONE" {
		policy.TargetShape, update.InstanceRedistributionType = new("BALANCED"), nil
	}
	for _, amount := range []*computepb.FixedOrPercent{update.MaxSurge, update.MaxUnavailable} {
		if fixed := amount.GetFixed(); fixed > 0 { // Google wants at least one for each zone
			amount.Fixed = new(max(fixed, int32(p.ZoneCount())))
		}
	}
}

// addFallback ranks the types after all that the group has.
func addFallback(p *Plan, machine string, types []string) {
	type selection = computepb.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection
	policy := ensure(&p.Group.InstanceFlexibilityPolicy)
	if len(policy.InstanceSelections) == 0 {
		first := cmp.Or(ShortName(p.Instance.GetMachineType()), machine)
		policy.InstanceSelections = map[string]*selection{"preferred": {MachineTypes: []string{first}, Rank: new(int32(1))}}
	}
	var rank int32
	types = slices.Clone(types)
	for _, held := range policy.InstanceSelections {
		rank = max(rank, held.GetRank()+1)
		types = slices.DeleteFunc(types, func(name string) bool { return slices.Contains(held.MachineTypes, name) })
	}
	if len(types) > 0 {
		policy.InstanceSelections[fmt.Sprint("fallback-", rank)] = &selection{MachineTypes: types, Rank: &rank}
	}
	if update := p.Group.UpdatePolicy; strings.EqualFold(update.GetType(), "PROACTIVE") { // which such a group cannot be
		update.Type = nil
	}
}

// dropSpot also drops what Spot forces on a VM. Whatever the machine itself needs is derived again.
func dropSpot(p *Plan) {
	scheduling := p.Instance.Scheduling
	scheduling.ProvisioningModel, scheduling.Preemptible, scheduling.AutomaticRestart, scheduling.OnHostMaintenance = nil, nil, nil, nil
	if !p.TimeLimited() {
		scheduling.InstanceTerminationAction = nil
	}
}
