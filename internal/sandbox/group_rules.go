package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const (
	maxZonalSize    = 1000
	maxRegionalSize = 2000

	proactive     = "PROACTIVE"
	opportunistic = "OPPORTUNISTIC"
	paginated     = "PAGINATED"
	even          = "EVEN"
	keepingNames  = "RECREATE"
	policyField   = "resource.updatePolicy"
)

func (c *Cloud) template(version *pb.InstanceGroupManagerVersion) *pb.InstanceProperties {
	return c.Templates[pathOf(version.GetInstanceTemplate())].Properties
}

func zonesOf(scope string, spec *pb.InstanceGroupManager) (zones []string) {
	if scopeType(scope) == inZone {
		return []string{path.Base(scope)}
	}
	for _, z := range spec.GetDistributionPolicy().GetZones() {
		zones = append(zones, path.Base(z.GetZone()))
	}
	return zones
}

func isStateful(spec *pb.InstanceGroupManager) bool {
	kept := spec.GetStatefulPolicy().GetPreservedState()
	return len(kept.GetDisks())+len(kept.GetInternalIPs())+len(kept.GetExternalIPs()) > 0
}

// settleGroup checks a group, fills in its defaults and drops what is output only.
func (c *Cloud) settleGroup(scope string, spec *pb.InstanceGroupManager) error {
	spec.InstanceTemplate, spec.Fingerprint, spec.Status, spec.CurrentActions = nil, nil, nil, nil
	if spec.ResourcePolicies.GetWorkloadPolicy() == "" {
		spec.ResourcePolicies = nil
	}
	if spec.TargetSize == nil {
		return required("resource.targetSize")
	}
	fillText(&spec.BaseInstanceName, spec.GetName())
	if base := spec.GetBaseInstanceName(); len(base) > 58 || !validName.MatchString(base+"-a") {
		return invalid("resource.baseInstanceName", base, "Must be a match of regex '[a-z][-a-z0-9]{0,57}'")
	}
	fillText(&spec.ListManagedInstancesResults, "PAGELESS")
	fill(&spec.TargetStoppedSize, 0)
	fill(&spec.TargetSuspendedSize, 0)
	spec.StandbyPolicy = cmp.Or(spec.StandbyPolicy, &pb.InstanceGroupManagerStandbyPolicy{})
	fillText(&spec.StandbyPolicy.Mode, "MANUAL")
	spec.InstanceLifecyclePolicy = cmp.Or(spec.InstanceLifecyclePolicy, &pb.InstanceGroupManagerInstanceLifecyclePolicy{})
	fillText(&spec.InstanceLifecyclePolicy.ForceUpdateOnRepair, "NO")
	fillText(&spec.InstanceLifecyclePolicy.DefaultActionOnFailure, "REPAIR")
	if err := c.settleVersions(scope, spec); err != nil {
		return err
	}
	if err := c.settleZones(scope, spec); err != nil {
		return err
	}
	return cmp.Or(checkSize(scope, spec, spec.GetTargetSize()), checkPorts(spec.NamedPorts), c.settleHealing(spec),
		settleUpdatePolicy(scope, spec), checkCombinations(spec), checkRepairs(spec), c.settleStatefulPolicy(spec))
}

func checkSize(scope string, spec *pb.InstanceGroupManager, size int32) error {
	most := int32(maxZonalSize)
	if scopeType(scope) == inRegion {
		most = maxRegionalSize
	}
	if spec.GetListManagedInstancesResults() == paginated {
		most *= 2
	}
	if size < 0 || size > most {
		return invalid("resource.targetSize", size, "Must be between 0 and %d.", most)
	}
	return nil
}

func (c *Cloud) settleVersions(scope string, spec *pb.InstanceGroupManager) error {
	if len(spec.Versions) == 0 {
		return required("resource.instanceTemplate")
	}
	open := 0
	for i, version := range spec.Versions {
		field := fmt.Sprintf("resource.versions[%d]", i)
		target, err := c.refer(field+".instanceTemplate", version.GetInstanceTemplate(), "instanceTemplates")
		if err != nil {
			return err
		}
		if home := scopeOf(target); home != global && regionOf(home) != regionOf(scope) {
			return invalid(field+".instanceTemplate", version.GetInstanceTemplate(), "A regional instance template can be used only in its region.")
		}
		version.InstanceTemplate = link(target)
		if version.TargetSize, err = settleAmount(field+".targetSize", version.TargetSize); err != nil {
			return err
		}
		open += count(version.TargetSize == nil)
	}
	switch versions := spec.Versions; {
	case len(versions) > 2:
		return invalid("resource.versions", len(versions), "At most two versions can be specified.")
	case open != 1:
		return invalid("resource.versions", len(versions), "Exactly one version must leave targetSize unset.")
	case len(versions) == 2 && versions[0].GetInstanceTemplate() == versions[1].GetInstanceTemplate():
		return invalid("resource.versions", versions[1].GetInstanceTemplate(), "Each version must have its own instance template.")
	case len(versions) == 2 && versions[0].GetName() != "" && versions[0].GetName() == versions[1].GetName():
		return invalid("resource.versions", versions[1].GetName(), "Version names must be unique.")
	}
	return nil
}

// settleAmount returns nil for an amount that states nothing.
func settleAmount(field string, amount *pb.FixedOrPercent) (*pb.FixedOrPercent, error) {
	switch {
	case amount == nil || amount.Fixed == nil && amount.Percent == nil:
		return nil, nil
	case amount.Fixed != nil && amount.Percent != nil:
		return nil, invalid(field, amount.GetFixed(), "Only one of fixed and percent can be specified.")
	case amount.GetFixed() < 0 || amount.GetPercent() < 0 || amount.GetPercent() > 100:
		return nil, invalid(field, amount.GetFixed()+amount.GetPercent(), "Cannot be negative, or over 100 percent.")
	}
	return &pb.FixedOrPercent{Fixed: amount.Fixed, Percent: amount.Percent}, nil
}

func (c *Cloud) settleZones(scope string, spec *pb.InstanceGroupManager) error {
	zones, inRegionZones := zonesOf(scope, spec), c.catalog.zonesOf(regionOf(scope))
	if scopeType(scope) == inZone && len(spec.GetDistributionPolicy().GetZones()) > 0 {
		return invalid("resource.distributionPolicy", "", "Only regional groups have a distribution policy.")
	}
	if len(zones) == 0 {
		zones = c.chooseZones(inRegionZones, c.template(spec.Versions[0]))
	}
	var stated []*pb.DistributionPolicyZoneConfiguration
	for i, z := range zones {
		if !slices.Contains(inRegionZones, z) || slices.Index(zones, z) != i {
			return invalid("resource.distributionPolicy.zones", z, "Zones must be distinct and in the region of the group.")
		}
		for _, version := range spec.Versions {
			if err := c.catalog.fitsZone(c.template(version), z); err != nil {
				return err
			}
		}
		stated = append(stated, &pb.DistributionPolicyZoneConfiguration{Zone: link("zones/" + z)})
	}
	if scopeType(scope) == inRegion {
		shape := targetShape(spec)
		spec.DistributionPolicy = &pb.DistributionPolicy{Zones: stated, TargetShape: &shape}
	}
	return nil
}

// chooseZones picks three zones, those that offer the machine first. Like Google's, they come back in no order.
func (c *Cloud) chooseZones(zones []string, p *pb.InstanceProperties) []string {
	fitting := slices.DeleteFunc(slices.Clone(zones), func(z string) bool { return c.catalog.fitsZone(p, z) != nil })
	if len(fitting) == 0 {
		fitting = zones
	}
	fitting = fitting[:min(3, len(fitting))]
	return slices.Concat(fitting[1:], fitting[:1])
}

func (c *Cloud) settleHealing(spec *pb.InstanceGroupManager) error {
	const field = "resource.autoHealingPolicies"
	spec.AutoHealingPolicies = slices.DeleteFunc(spec.AutoHealingPolicies, func(p *pb.InstanceGroupManagerAutoHealingPolicy) bool {
		return p.GetHealthCheck() == ""
	})
	if len(spec.AutoHealingPolicies) > 1 {
		return invalid(field, len(spec.AutoHealingPolicies), "At most one policy can be specified.")
	}
	for _, p := range spec.AutoHealingPolicies {
		target, err := c.refer(field+"[0].healthCheck", p.GetHealthCheck(), "healthChecks")
		if err != nil {
			return err
		}
		p.HealthCheck = link(target)
		if fill(&p.InitialDelaySec, 0); p.GetInitialDelaySec() < 0 || p.GetInitialDelaySec() > 3600 {
			return invalid(field+"[0].initialDelaySec", p.GetInitialDelaySec(), "Must be between 0 and 3600.")
		}
	}
	return nil
}

func settleUpdatePolicy(scope string, spec *pb.InstanceGroupManager) error {
	spec.UpdatePolicy = cmp.Or(spec.UpdatePolicy, &pb.InstanceGroupManagerUpdatePolicy{})
	p, zones := spec.UpdatePolicy, int32(len(zonesOf(scope, spec)))
	fillText(&p.Type, opportunistic)
	fillText(&p.MinimalAction, "REPLACE")
	fillText(&p.ReplacementMethod, "SUBSTITUTE")
	if scopeType(scope) == inRegion {
		fillText(&p.InstanceRedistributionType, proactive)
	}
	settle := func(name string, amount **pb.FixedOrPercent) error {
		field := policyField + "." + name
		stated, err := settleAmount(field, *amount)
		*amount = cmp.Or(stated, &pb.FixedOrPercent{Fixed: new(zones)})
		switch {
		case stated.GetFixed() > 0 && stated.GetFixed() < zones:
			return invalid(field+".fixed", stated.GetFixed(),
				"Fixed updatePolicy.%s for regional managed instance group has to be either 0 or at least equal to the number of zones.", name)
		case stated.GetPercent() > 0 && spec.GetTargetSize() < 10:
			return invalid(field+".percent", stated.GetPercent(), "Percent updatePolicy.%s is only allowed for groups with size at least 10.", name)
		}
		return err
	}
	if err := cmp.Or(settle("maxSurge", &p.MaxSurge), settle("maxUnavailable", &p.MaxUnavailable)); err != nil {
		return err
	}
	surges, drops := p.MaxSurge.GetFixed()+p.MaxSurge.GetPercent() > 0, p.MaxUnavailable.GetFixed()+p.MaxUnavailable.GetPercent() > 0
	switch least, most := actionRange(p.GetMinimalAction(), p.GetMostDisruptiveAllowedAction()); {
	case !surges && !drops:
		return invalid(policyField, 0, "maxSurge and maxUnavailable cannot both be 0.")
	case surges && p.GetReplacementMethod() == keepingNames:
		return invalid(policyField+".maxSurge", p.MaxSurge.GetFixed()+p.MaxSurge.GetPercent(), "maxSurge must be equal to 0 when the replacement method is RECREATE.")
	case least > most:
		return invalid(policyField+".mostDisruptiveAllowedAction", p.GetMostDisruptiveAllowedAction(), "Cannot be less disruptive than minimalAction.")
	}
	return nil
}

// checkCombinations refuses settings that are each valid alone.
func checkCombinations(spec *pb.InstanceGroupManager) error {
	p, shape := spec.UpdatePolicy, targetShape(spec)
	moves := p.GetInstanceRedistributionType() == proactive
	switch {
	case moves && isStateful(spec):
		return invalid(policyField+".instanceRedistributionType", proactive, "Stateful regional groups need instance redistribution NONE.")
	case moves && (shape == "BALANCED" || shape == "ANY_SINGLE_ZONE"):
		return invalid(policyField+".instanceRedistributionType", proactive, "Target shape %s needs instance redistribution NONE.", shape)
	case isStateful(spec) && p.GetType() == proactive && p.GetReplacementMethod() != keepingNames:
		return invalid(policyField+".replacementMethod", p.GetReplacementMethod(), "Proactive updates of a stateful group need RECREATE.")
	case len(spec.Versions) > 1 && shape != even:
		return invalid("resource.versions", len(spec.Versions), "Target shape %s allows only one version.", shape)
	case len(spec.Versions) > 1 && spec.StandbyPolicy.GetMode() == "SCALE_OUT_POOL":
		return invalid("resource.versions", len(spec.Versions), "A scale-out standby pool allows only one version.")
	}
	return nil
}

func (c *Cloud) settleStatefulPolicy(spec *pb.InstanceGroupManager) error {
	const field = "resource.statefulPolicy.preservedState"
	kept := spec.GetStatefulPolicy().GetPreservedState()
	for _, version := range spec.Versions {
		p := c.template(version)
		for device, rule := range kept.GetDisks() {
			fillText(&rule.AutoDelete, never)
			if !slices.ContainsFunc(p.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == device && !isScratch(d) }) {
				return invalid(field+".disks", device, "The instance template has no persistent disk with this device name.")
			}
		}
		for _, rules := range []map[string]*pb.StatefulPolicyPreservedStateNetworkIp{kept.GetInternalIPs(), kept.GetExternalIPs()} {
			for name, rule := range rules {
				fillText(&rule.AutoDelete, never)
				if !slices.ContainsFunc(p.NetworkInterfaces, func(nic *pb.NetworkInterface) bool { return nic.GetName() == name }) {
					return invalid(field, name, "The instance template has no network interface of this name.")
				}
			}
		}
	}
	return nil
}
