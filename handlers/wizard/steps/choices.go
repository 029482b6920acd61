package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/views/wizard/form"
)

// lookUp is the type of form.Field.Lookup.
type lookUp = func(context.Context) ([]form.Choice, error)

func options(first []form.Choice, values []string) []form.Choice {
	for _, value := range values {
		first = append(first, option(value, value))
	}
	return first
}

func (e *Env) locations(context.Context) ([]form.Choice, error) {
	return Locations(e.Facts.Zones.Value, !isVM(e.Plan)), e.Facts.Zones.Err
}

// Locations offers zones under their regions, and if asked each region too.
func Locations(zones []*computepb.Zone, regions bool) (choices []form.Choice) {
	for _, zone := range zones {
		region := plan.RegionOf(zone.GetName())
		if regions && (choices == nil || choices[len(choices)-1].Under != region) {
			choices = append(choices, form.Choice{Value: region, Label: region + " (the region)", Under: region})
		}
		choices = append(choices, form.Choice{Value: zone.GetName(), Label: zone.GetName(), Under: region})
	}
	return choices
}

func (e *Env) clusters(ctx context.Context) ([]form.Choice, error) {
	if !slices.Contains(e.Projects, e.Plan.Project) {
		return nil, nil
	}
	clusters, err := e.Cloud.Clusters(ctx, e.Plan.Project)
	var choices []form.Choice
	for _, cluster := range clusters {
		choices = append(choices, option(cluster.GetLocation()+"/"+cluster.GetName(), cluster.GetName()+" ("+cluster.GetLocation()+")"))
	}
	return choices, err
}

func (e *Env) regionZones(context.Context) ([]form.Choice, error) {
	return options(nil, slices.Sorted(maps.Keys(e.Facts.Offers))), e.Facts.Zones.Err
}

// offered gathers one kind of offer from all the zones of the plan's region. What only some of them have is listed
// too, and the checks then say where.
func offered[T any](facts *plan.Facts, kind func(plan.Offers) plan.Answer[map[string]T]) (map[string]T, error) {
	all, err := map[string]T{}, facts.Zones.Err
	for _, offers := range facts.Offers {
		maps.Copy(all, kind(offers).Value)
		err = cmp.Or(err, kind(offers).Err)
	}
	return all, err
}

func (e *Env) chosenMachine() catalog.Machine {
	return e.Facts.Machine(e.Resolved.Properties(e.Facts).GetMachineType())
}

func (e *Env) gpuTypes(context.Context) ([]form.Choice, error) {
	gpus, err := offered(e.Facts, func(o plan.Offers) plan.Answer[map[string]*computepb.AcceleratorType] { return o.Accelerators })
	none := form.Choice{Label: "None"}
	if machine := e.chosenMachine(); machine.GPUs > 0 {
		none.Label = fmt.Sprintf("The machine's own: %g × %s", machine.GPUs, machine.GPU)
	}
	return options([]form.Choice{none}, slices.Sorted(maps.Keys(gpus))), err
}

func (e *Env) cpuPlatforms(context.Context) ([]form.Choice, error) {
	return options([]form.Choice{automatic}, e.chosenMachine().MinPlatforms), nil
}

func (e *Env) diskTypes(context.Context) ([]form.Choice, error) {
	types, err := offered(e.Facts, func(o plan.Offers) plan.Answer[map[string]*computepb.DiskType] { return o.DiskTypes })
	delete(types, catalog.LocalSSD)
	var names []string
	for _, common := range catalog.Disks {
		if _, ok := types[common.Name]; ok {
			names = append(names, common.Name)
			delete(types, common.Name)
		}
	}
	return options([]form.Choice{automatic}, append(names, slices.Sorted(maps.Keys(types))...)), err
}

func (e *Env) existingDisks(ctx context.Context) ([]form.Choice, error) {
	var choices []form.Choice
	for _, zone := range slices.Sorted(maps.Keys(e.Facts.Offers)) {
		if zones := e.Resolved.Zones(); zones != nil && !slices.Contains(zones, zone) {
			continue
		}
		disks, err := e.Cloud.Disks(ctx, e.Plan.Project, zone)
		if err != nil {
			return nil, err
		}
		for _, disk := range disks {
			label := fmt.Sprintf("%s (%d GB %s)", disk.GetName(), disk.GetSizeGb(), plan.ShortName(disk.GetType()))
			if len(disk.GetUsers()) > 0 {
				label += ", in use"
			}
			choices = append(choices, form.Choice{Value: disk.GetName(), Label: label, Under: zone})
		}
	}
	return choices, nil
}

func (e *Env) networks(ctx context.Context) ([]form.Choice, error) {
	networks, err := e.Cloud.Networks(ctx, e.Plan.Project)
	return options([]form.Choice{automatic}, collect.Map(networks, (*computepb.Network).GetName)), err
}

func (e *Env) subnets(ctx context.Context) ([]form.Choice, error) {
	choices := []form.Choice{automatic}
	if e.Plan.Location == "" {
		return choices, nil
	}
	subnets, err := e.Cloud.Subnetworks(ctx, e.Plan.Project, e.Plan.Region())
	for _, subnet := range subnets {
		choices = append(choices, form.Choice{Value: subnet.GetName(), Under: "In " + plan.ShortName(subnet.GetNetwork()),
			Label: strings.TrimSuffix(subnet.GetName()+" ("+subnet.GetIpCidrRange()+")", " ()")})
	}
	slices.SortStableFunc(choices, func(a, b form.Choice) int { return cmp.Compare(a.Under, b.Under) })
	shared, _ := e.Cloud.SharedSubnetworks(ctx, e.Plan.Project, e.Plan.Region()) // without the list, a link can still be typed
	for _, subnet := range shared {
		link := plan.LinkOf(subnet.GetSubnetwork())
		choices = append(choices, form.Choice{Value: link.String(), Under: "Shared by " + link.Project,
			Label: strings.TrimSuffix(link.Name+" ("+subnet.GetIpCidrRange()+")", " ()")})
	}
	return choices, err
}

func (e *Env) secondaryRanges(nic int) lookUp {
	return func(context.Context) ([]form.Choice, error) {
		_, link := e.Resolved.NetworkOf(e.Resolved.Instance.GetNetworkInterfaces()[nic])
		subnet := e.Facts.Subnetworks[link]
		choices := []form.Choice{{Label: "The subnet's primary range"}}
		for _, secondary := range subnet.Value.GetSecondaryIpRanges() {
			choices = append(choices, option(secondary.GetRangeName(), secondary.GetRangeName()+" ("+secondary.GetIpCidrRange()+")"))
		}
		return choices, subnet.Err
	}
}
