package instance

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// Google's limits and words.
const (
	MaxZonalSize    = 1000
	maxRegionalSize = 2000

	Proactive      = "PROACTIVE"
	Opportunistic  = "OPPORTUNISTIC"
	Paginated      = "PAGINATED"
	even           = "EVEN"
	recreateMethod = "RECREATE"
	policyField    = "resource.updatePolicy"
)

func (c *Controller) versionProperties(version *pb.InstanceGroupManagerVersion) *pb.InstanceProperties {
	return c.templates.ByPath[link.Path(version.GetInstanceTemplate())].Properties
}

func zonesOf(scope string, spec *pb.InstanceGroupManager) []string {
	if link.ScopeKind(scope) == link.InZone {
		return []string{path.Base(scope)}
	}
	return values.Map(spec.GetDistributionPolicy().GetZones(), func(z *pb.DistributionPolicyZoneConfiguration) string { return path.Base(z.GetZone()) })
}

func isStateful(spec *pb.InstanceGroupManager) bool {
	kept := spec.GetStatefulPolicy().GetPreservedState()
	return len(kept.GetDisks())+len(kept.GetInternalIPs())+len(kept.GetExternalIPs()) > 0
}

// normalizeGroup checks a group, fills in its defaults and drops what is output only.
func (c *Controller) normalizeGroup(scope string, spec *pb.InstanceGroupManager) error {
	spec.InstanceTemplate, spec.Fingerprint, spec.Status, spec.CurrentActions = nil, nil, nil, nil
	if spec.ResourcePolicies.GetWorkloadPolicy() == "" {
		spec.ResourcePolicies = nil
	}
	if spec.TargetSize == nil {
		return apierror.Required("resource.targetSize")
	}
	values.FillText(&spec.BaseInstanceName, spec.GetName())
	if base := spec.GetBaseInstanceName(); len(base) > 58 || !rest.ValidName.MatchString(base+"-a") {
		return apierror.Invalid("resource.baseInstanceName", base, "Must be a match of regex '[a-z][-a-z0-9]{0,57}'")
	}
	values.FillText(&spec.ListManagedInstancesResults, "PAGELESS")
	values.Fill(&spec.TargetStoppedSize, 0)
	values.Fill(&spec.TargetSuspendedSize, 0)
	spec.StandbyPolicy = cmp.Or(spec.StandbyPolicy, &pb.InstanceGroupManagerStandbyPolicy{})
	values.FillText(&spec.StandbyPolicy.Mode, "MANUAL")
	spec.InstanceLifecyclePolicy = cmp.Or(spec.InstanceLifecyclePolicy, &pb.InstanceGroupManagerInstanceLifecyclePolicy{})
	values.FillText(&spec.InstanceLifecyclePolicy.ForceUpdateOnRepair, "NO")
	values.FillText(&spec.InstanceLifecyclePolicy.DefaultActionOnFailure, "REPAIR")
	if err := c.normalizeVersions(scope, spec); err != nil {
		return err
	}
	if err := c.normalizeZones(scope, spec); err != nil {
		return err
	}
	return cmp.Or(checkSize(scope, spec, spec.GetTargetSize()), checkPorts(spec.NamedPorts), c.normalizeHealing(spec),
		normalizeUpdatePolicy(scope, spec), checkCombinations(spec), checkRepairs(spec), c.checkFlexibility(spec), c.normalizeStatefulPolicy(spec))
}

func checkSize(scope string, spec *pb.InstanceGroupManager, size int32) error {
	most := int32(MaxZonalSize)
	if link.ScopeKind(scope) == link.InRegion {
		most = maxRegionalSize
	}
	if spec.GetListManagedInstancesResults() == Paginated {
		most *= 2
	}
	if size < 0 || size > most {
		return apierror.Invalid("resource.targetSize", size, "Must be between 0 and %d.", most)
	}
	return nil
}

func (c *Controller) normalizeVersions(scope string, spec *pb.InstanceGroupManager) error {
	if len(spec.Versions) == 0 {
		return apierror.Required("resource.instanceTemplate")
	}
	open := 0
	for i, version := range spec.Versions {
		field := fmt.Sprintf("resource.versions[%d]", i)
		target, err := c.Resolve(field+".instanceTemplate", version.GetInstanceTemplate(), "instanceTemplates")
		if err != nil {
			return err
		}
		if home := link.Scope(target); home != link.Global && link.Region(home) != link.Region(scope) {
			return apierror.Invalid(field+".instanceTemplate", version.GetInstanceTemplate(), "A regional instance template can be used only in its region.")
		}
		version.InstanceTemplate = link.To(target)
		if version.TargetSize, err = normalizeAmount(field+".targetSize", version.TargetSize); err != nil {
			return err
		}
		open += values.Count(version.TargetSize == nil)
	}
	versions := spec.Versions
	switch {
	case len(versions) > 2:
		return apierror.Invalid("resource.versions", len(versions), "At most two versions can be specified.")
	case open != 1:
		return apierror.Invalid("resource.versions", len(versions), "Exactly one version must leave targetSize unset.")
	case len(versions) == 2 && versions[0].GetInstanceTemplate() == versions[1].GetInstanceTemplate():
		return apierror.Invalid("resource.versions", versions[1].GetInstanceTemplate(), "Each version must have its own instance template.")
	case len(versions) == 2 && versions[0].GetName() != "" && versions[0].GetName() == versions[1].GetName():
		return apierror.Invalid("resource.versions", versions[1].GetName(), "Version names must be unique.")
	}
	return nil
}

// normalizeAmount returns nil for an amount that states nothing.
func normalizeAmount(field string, amount *pb.FixedOrPercent) (*pb.FixedOrPercent, error) {
	switch {
	case amount == nil || amount.Fixed == nil && amount.Percent == nil:
		return nil, nil
	case amount.Fixed != nil && amount.Percent != nil:
		return nil, apierror.Invalid(field, amount.GetFixed(), "Only one of fixed and percent can be specified.")
	case amount.GetFixed() < 0 || amount.GetPercent() < 0 || amount.GetPercent() > 100:
		return nil, apierror.Invalid(field, amount.GetFixed()+amount.GetPercent(), "Cannot be negative, or over 100 percent.")
	}
	return &pb.FixedOrPercent{Fixed: amount.Fixed, Percent: amount.Percent}, nil
}

func (c *Controller) normalizeZones(scope string, spec *pb.InstanceGroupManager) error {
	zones, inRegionZones := zonesOf(scope, spec), c.Catalog.ZonesOf(link.Region(scope))
	if link.ScopeKind(scope) == link.InZone && len(spec.GetDistributionPolicy().GetZones()) > 0 {
		return apierror.Invalid("resource.distributionPolicy", "", "Only regional groups have a distribution policy.")
	}
	if len(zones) == 0 {
		zones = c.chooseZones(inRegionZones, c.versionProperties(spec.Versions[0]))
	}
	var stated []*pb.DistributionPolicyZoneConfiguration
	for i, z := range zones {
		if !slices.Contains(inRegionZones, z) || slices.Index(zones, z) != i {
			return apierror.Invalid("resource.distributionPolicy.zones", z, "Zones must be distinct and in the region of the group.")
		}
		stated = append(stated, &pb.DistributionPolicyZoneConfiguration{Zone: link.To("zones/" + z)})
	}
	// The shape EVEN needs the machine in every zone, and any other shape in one.
	for _, version := range spec.Versions {
		refusals := values.Map(zones, func(z string) error { return c.checkOffered(choices(spec, c.versionProperties(version)), z) })
		if err := cmp.Or(refusals...); err != nil && (targetShape(spec) == even || !slices.Contains(refusals, nil)) {
			return err
		}
	}
	if link.ScopeKind(scope) == link.InRegion {
		shape := targetShape(spec)
		spec.DistributionPolicy = &pb.DistributionPolicy{Zones: stated, TargetShape: &shape}
	}
	return nil
}

// chooseZones picks three zones, those that offer the machine first. Like Google's, they come back in no order.
func (c *Controller) chooseZones(zones []string, p *pb.InstanceProperties) []string {
	fitting := values.Filter(zones, func(z string) bool { return c.templates.CheckZone(p, z) == nil })
	if len(fitting) == 0 {
		fitting = zones
	}
	fitting = fitting[:min(3, len(fitting))]
	return slices.Concat(fitting[1:], fitting[:1])
}

func (c *Controller) normalizeHealing(spec *pb.InstanceGroupManager) error {
	const field = "resource.autoHealingPolicies"
	spec.AutoHealingPolicies = slices.DeleteFunc(spec.AutoHealingPolicies, func(p *pb.InstanceGroupManagerAutoHealingPolicy) bool {
		return p.GetHealthCheck() == ""
	})
	if len(spec.AutoHealingPolicies) > 1 {
		return apierror.Invalid(field, len(spec.AutoHealingPolicies), "At most one policy can be specified.")
	}
	for _, p := range spec.AutoHealingPolicies {
		target, err := c.Resolve(field+"[0].healthCheck", p.GetHealthCheck(), "healthChecks")
		if err != nil {
			return err
		}
		p.HealthCheck = link.To(target)
		values.Fill(&p.InitialDelaySec, 0)
		if p.GetInitialDelaySec() < 0 || p.GetInitialDelaySec() > 3600 {
			return apierror.Invalid(field+"[0].initialDelaySec", p.GetInitialDelaySec(), "Must be between 0 and 3600.")
		}
	}
	return nil
}

func normalizeUpdatePolicy(scope string, spec *pb.InstanceGroupManager) error {
	spec.UpdatePolicy = cmp.Or(spec.UpdatePolicy, &pb.InstanceGroupManagerUpdatePolicy{})
	p, zones := spec.UpdatePolicy, int32(len(zonesOf(scope, spec)))
	values.FillText(&p.Type, Opportunistic)
	values.FillText(&p.MinimalAction, "REPLACE")
	values.FillText(&p.ReplacementMethod, "SUBSTITUTE")
	if link.ScopeKind(scope) == link.InRegion {
		values.FillText(&p.InstanceRedistributionType, Proactive)
	}
	settle := func(name string, amount **pb.FixedOrPercent) error {
		field := policyField + "." + name
		stated, err := normalizeAmount(field, *amount)
		*amount = cmp.Or(stated, &pb.FixedOrPercent{Fixed: new(zones)})
		switch {
		case stated.GetFixed() > 0 && stated.GetFixed() < zones:
			return apierror.Invalid(field+".fixed", stated.GetFixed(),
				"Fixed updatePolicy.%s for regional managed instance group has to be either 0 or at least equal to the number of zones.", name)
		case stated.GetPercent() > 0 && spec.GetTargetSize() < 10:
			return apierror.Invalid(field+".percent", stated.GetPercent(), "Percent updatePolicy.%s is only allowed for groups with size at least 10.", name)
		}
		return err
	}
	if err := cmp.Or(settle("maxSurge", &p.MaxSurge), settle("maxUnavailable", &p.MaxUnavailable)); err != nil {
		return err
	}
	surges, drops := p.MaxSurge.GetFixed()+p.MaxSurge.GetPercent() > 0, p.MaxUnavailable.GetFixed()+p.MaxUnavailable.GetPercent() > 0
	least, most := actionRange(p.GetMinimalAction(), p.GetMostDisruptiveAllowedAction())
	switch {
	case !surges && !drops:
		return apierror.Invalid(policyField, 0, "maxSurge and maxUnavailable cannot both be 0.")
	case surges && p.GetReplacementMethod() == recreateMethod:
		return apierror.Invalid(policyField+".maxSurge", p.MaxSurge.GetFixed()+p.MaxSurge.GetPercent(), "maxSurge must be equal to 0 when the replacement method is RECREATE.")
	case least > most:
		return apierror.Invalid(policyField+".mostDisruptiveAllowedAction", p.GetMostDisruptiveAllowedAction(), "Cannot be less disruptive than minimalAction.")
	}
	return nil
}

// checkCombinations refuses settings that are each valid alone.
func checkCombinations(spec *pb.InstanceGroupManager) error {
	p, shape := spec.UpdatePolicy, targetShape(spec)
	moves := p.GetInstanceRedistributionType() == Proactive
	switch {
	case moves && isStateful(spec):
		return apierror.Invalid(policyField+".instanceRedistributionType", Proactive, "Stateful regional groups need instance redistribution NONE.")
	case moves && (shape == "BALANCED" || shape == "ANY_SINGLE_ZONE"):
		return apierror.Invalid(policyField+".instanceRedistributionType", Proactive, "Target shape %s needs instance redistribution NONE.", shape)
	case isStateful(spec) && p.GetType() == Proactive && p.GetReplacementMethod() != recreateMethod:
		return apierror.Invalid(policyField+".replacementMethod", p.GetReplacementMethod(), "Proactive updates of a stateful group need RECREATE.")
	case len(spec.Versions) > 1 && shape != even:
		return apierror.Invalid("resource.versions", len(spec.Versions), "Target shape %s allows only one version.", shape)
	case len(spec.Versions) > 1 && spec.StandbyPolicy.GetMode() == "SCALE_OUT_POOL":
		return apierror.Invalid("resource.versions", len(spec.Versions), "A scale-out standby pool allows only one version.")
	}
	return nil
}

func (c *Controller) normalizeStatefulPolicy(spec *pb.InstanceGroupManager) error {
	const field = "resource.statefulPolicy.preservedState"
	kept := spec.GetStatefulPolicy().GetPreservedState()
	for _, version := range spec.Versions {
		p := c.versionProperties(version)
		for device, rule := range kept.GetDisks() {
			values.FillText(&rule.AutoDelete, never)
			if !slices.ContainsFunc(p.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == device && !template.IsScratch(d) }) {
				return apierror.Invalid(field+".disks", device, "The instance template has no persistent disk with this device name.")
			}
		}
		for _, rules := range []map[string]*pb.StatefulPolicyPreservedStateNetworkIp{kept.GetInternalIPs(), kept.GetExternalIPs()} {
			for name, rule := range rules {
				values.FillText(&rule.AutoDelete, never)
				if !slices.ContainsFunc(p.NetworkInterfaces, func(nic *pb.NetworkInterface) bool { return nic.GetName() == name }) {
					return apierror.Invalid(field, name, "The instance template has no network interface of this name.")
				}
			}
		}
	}
	return nil
}
