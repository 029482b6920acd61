package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
	pricing "drover/internal/plan/cost"
)

// Remedy is a way out of a stock-out. Label is short enough for a button, and Detail says what it costs or takes.
type Remedy struct {
	plan.Remedy
	Label, Detail string
}

func stockOut(code string) bool {
	return strings.Contains(code, "RESOURCE_POOL_EXHAUSTED") || code == "POOL_CAPACITY_INSUFFICIENT"
}

var (
	zonesAdvised = regexp.MustCompile(`request in the ([^.]*) zone`)
	zoneBlamed   = regexp.MustCompile(`zones/([a-z0-9-]+)`)
	zoneNamed    = regexp.MustCompile(`[a-z]+-[a-z]+[0-9]+-[a-z0-9]+`)
)

// zonesWithRoom returns those that one of Google's errors names, in its details or else in its words.
func zonesWithRoom(item *computepb.Errors) []string {
	texts := []string{zonesAdvised.FindString(item.GetMessage())}
	for _, detail := range item.GetErrorDetails() {
		texts = append(texts, detail.GetErrorInfo().GetMetadatas()["zonesAvailable"], zonesAdvised.FindString(detail.GetLocalizedMessage().GetMessage()))
	}
	return zoneNamed.FindAllString(strings.Join(texts, " "), -1)
}

// soldOutPlace goes by Google's words first, since a VM may have moved on to another zone since its last attempt.
func (g *Group) soldOutPlace(f failure) string {
	if match := zoneBlamed.FindStringSubmatch(f.gist()); match != nil {
		return match[1]
	}
	return cmp.Or(f.vm.Location, g.Link.Location)
}

// shortage is what all of a group's stock-outs say: the zones where it is stuck, and those where Google has room.
type shortage struct{ stuck, roomy []string }

func (g *Group) shortageOf(failures []failure) (s shortage) {
	for _, f := range failures {
		if stockOut(f.code) {
			s.stuck, s.roomy = append(s.stuck, g.soldOutPlace(f)), append(s.roomy, f.roomy...)
		}
	}
	slices.Sort(s.stuck)
	slices.Sort(s.roomy)
	return shortage{slices.Compact(s.stuck), slices.Compact(s.roomy)}
}

// best orders the zones that the group is not stuck in: its own region first and then its continent, and within each
// those where Google says that it has room.
func (s shortage) best(zones []string, place string) []string {
	continent, _, _ := strings.Cut(place, "-")
	rank := func(zone string) (n int) {
		for _, worse := range []bool{!strings.HasPrefix(zone, continent+"-"), plan.RegionOf(zone) != plan.RegionOf(place), !slices.Contains(s.roomy, zone)} {
			if n *= 2; worse {
				n++
			}
		}
		return n
	}
	zones = slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return slices.Contains(s.stuck, zone) })
	slices.SortFunc(zones, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	return slices.Compact(zones)
}

func firstFew[T any](all []T, few int) []T { return all[:min(len(all), few)] }

// zonesShown is how many zones a diagnosis lists.
const zonesShown = 4

func (g *Group) explainStockOut(f failure, s shortage) Problem {
	shape, place := g.shapeFor(f), g.soldOutPlace(f)
	machine, others := cmp.Or(shape.MachineType, "these"), s.best(slices.Concat(g.offering[shape.MachineType], s.roomy), place)
	known := catalog.Lookup(shape.MachineType)
	if technology := known.Runs(shape.Confidential); technology != nil && technology.Zones != nil {
		// Google reports a zone that lacks the technology as sold out, and the group would wait for ever.
		if plan.IsZone(place) && !technology.In(place) {
			name, offering := plan.TechnologyName(shape.Confidential), s.best(technology.Zones, place)
			return Problem{Kind: UnsupportedZone, Title: place + " has no " + name + " machines",
				Cause:    fmt.Sprintf("Google calls this a stock-out, but %s does not offer %s on %s at all, so waiting will not help.", place, name, machine),
				Next:     "Make the group in a zone that offers it: " + plan.Either(firstFew(offering, zonesShown)) + ".",
				Remedies: g.moves(offering, s)}
		}
		others = slices.DeleteFunc(others, func(zone string) bool { return !technology.In(zone) })
	}
	if shape.Spot {
		machine += " Spot"
	}
	p := Problem{Kind: StockOut, Title: "No capacity in " + place,
		Cause:    fmt.Sprintf("Google has no room for %s VMs in %s just now.", machine, place),
		Next:     "The group keeps trying. Wait, or use another machine type or zone.",
		Remedies: slices.Concat(g.moves(others, s), g.spreads(others), g.fallbacks(shape, g.templateAt(f.template).GetProperties(), place), g.onDemand(shape))}
	if len(others) > 0 {
		p.Next = fmt.Sprintf("The group keeps trying. Wait, change the machine type, or try another zone that offers %s: %s.",
			shape.MachineType, plan.Either(firstFew(others, zonesShown)))
	}
	return p
}

// movable reports whether Drover can give the group's VMs other zones or machine types.
func (g *Group) movable() bool { return !g.GKE() && !g.Stateful() }

// inBestRegion returns those of the ordered zones that are in the first one's region.
func inBestRegion(zones []string) []string {
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return plan.RegionOf(zone) != plan.RegionOf(zones[0]) })
}

const secondGroup = "A second group takes over."

// moves offers a zonal group the two best zones. A regional one keeps the zones where it is not stuck, and as many zones as it has.
func (g *Group) moves(others []string, s shortage) (remedies []Remedy) {
	if others = inBestRegion(others); len(others) == 0 || !g.movable() {
		return nil
	}
	choices := slices.Collect(slices.Chunk(firstFew(others, 2), 1))
	if own := g.Zones(); g.Link.Regional() {
		kept := slices.DeleteFunc(slices.Clone(others), func(zone string) bool { return !slices.Contains(own, zone) })
		added := slices.DeleteFunc(others, func(zone string) bool { return slices.Contains(own, zone) })
		choices = [][]string{slices.Sorted(slices.Values(firstFew(append(kept, added...), len(own))))}
	}
	for _, zones := range choices {
		detail := secondGroup
		if len(zones) == 1 && slices.Contains(s.roomy, zones[0]) {
			detail = "Google says that it has room there. " + detail
		}
		remedies = append(remedies, Remedy{plan.Remedy{Zones: zones}, "Move to " + plan.Each(zones), detail})
	}
	return remedies
}

// spreads offers a shape with which Google retries in another zone.
func (g *Group) spreads(others []string) []Remedy {
	const retries = "Google then makes each VM in a zone that has room."
	others, shape := firstFew(inBestRegion(others), plan.DefaultZones), g.Manager.GetDistributionPolicy().GetTargetShape()
	switch {
	case !g.movable(), shape == "BALANCED", shape == "ANY":
		return nil
	case g.Link.Regional() && slices.ContainsFunc(others, func(zone string) bool { return slices.Contains(g.Zones(), zone) }):
		return []Remedy{{plan.Remedy{Spread: true}, "Use the zones that have room", "The group gets the shape BALANCED. " + retries}}
	case !g.Link.Regional() && len(others) > 1:
		return []Remedy{{plan.Remedy{Zones: others, Spread: true}, fmt.Sprintf("Spread over %d zones", len(others)), plan.Each(others) + ". " + retries + " " + secondGroup}}
	default:
		return nil
	}
}

// fallbacks offers the two machine types of like size that the sold-out zone has.
func (g *Group) fallbacks(shape Shape, vm *computepb.InstanceProperties, place string) []Remedy {
	var names, priced []string
	for _, m := range g.likeMachines(shape, vm) {
		if slices.Contains(g.offering[m.Name], place) && len(names) < 2 {
			names, priced = append(names, m.Name), append(priced, fmt.Sprint(m.Name, " ", g.price(m.Name, shape.Spot)))
		}
	}
	if len(names) == 0 {
		return nil
	}
	detail := fmt.Sprintf("A month of one VM: %s, against %s now.", strings.Join(priced, ", "), g.price(shape.MachineType, shape.Spot))
	if !g.Link.Regional() {
		detail += " " + secondGroup
	}
	return []Remedy{{plan.Remedy{Fallback: names}, "Fall back on " + plan.Either(names), detail}}
}

func (g *Group) onDemand(shape Shape) []Remedy {
	if !shape.Spot || g.GKE() {
		return nil
	}
	return []Remedy{{plan.Remedy{OnDemand: true}, "Use on-demand VMs",
		fmt.Sprintf("A month of one VM: %s, against %s as Spot.", g.price(shape.MachineType, false), g.price(shape.MachineType, true))}}
}

func (g *Group) price(machineType string, spot bool) pricing.Price {
	m := catalog.Lookup(machineType)
	return pricing.Machine(g.pricing.PriceList(), &m, plan.RegionOf(g.Link.Location), spot)
}

// likeMachines returns a few machine types, each of another series, that could run the VM which Google failed to make.
func (g *Group) likeMachines(shape Shape, vm *computepb.InstanceProperties) (found []catalog.Machine) {
	const few = 4
	own := catalog.Lookup(shape.MachineType)
	if vm == nil || own.VCPUs == 0 || !g.movable() || len(vm.GuestAccelerators) > 0 || vm.GetMinCpuPlatform() != "" {
		return nil
	}
	series := []string{own.SeriesName}
	for _, selection := range g.Manager.GetInstanceFlexibilityPolicy().GetInstanceSelections() {
		for _, name := range selection.MachineTypes {
			series = append(series, catalog.Lookup(name).SeriesName)
		}
	}
	for len(found) < few {
		m, fits := catalog.Nearest(&own, func(m *catalog.Machine) bool {
			return !slices.Contains(series, m.SeriesName) && likeSized(m, &own) && canRun(m, shape, vm, own.DiskType(shape.Confidential))
		})
		if !fits {
			break
		}
		found, series = append(found, m), append(series, m.SeriesName)
	}
	return found
}

func likeSized(m, own *catalog.Machine) bool {
	return m.Architecture == own.Architecture && m.GPU == own.GPU && m.GPUs == own.GPUs && m.SSDs == own.SSDs &&
		m.VCPUs >= own.VCPUs && m.VCPUs <= 2*own.VCPUs && m.MemoryMB >= own.MemoryMB*9/10 && m.MemoryMB <= 2*max(own.MemoryMB, 2048)
}

// canRun reports whether a machine takes a VM's terms and disks. usualDisk is the type of a disk that states none.
func canRun(m *catalog.Machine, shape Shape, vm *computepb.InstanceProperties, usualDisk string) bool {
	if shape.Spot && m.Spot == catalog.No || shape.Confidential != "" && m.Runs(shape.Confidential) == nil {
		return false
	}
	return !slices.ContainsFunc(vm.Disks, func(disk *computepb.AttachedDisk) bool {
		if disk.GetType() == "SCRATCH" {
			return m.SSDs == 0 && len(m.LocalSSDCounts()) == 0
		}
		return !slices.Contains(m.Disks, cmp.Or(plan.ShortName(disk.GetInitializeParams().GetDiskType()), usualDisk))
	})
}

// readOffering finds the zones that offer a sold-out machine type with its GPUs, and those that offer its likes.
func (r *groupRead) readOffering(ctx context.Context, g *Group, machine string, likes []catalog.Machine, vm *computepb.InstanceProperties) (calls int) {
	offering := map[string][]string{}
	maps.Copy(offering, g.offering)
	names := []string{machine}
	for _, m := range likes {
		names = append(names, m.Name)
	}
	for _, name := range names {
		calls++
		found, err := r.fleet.cloud.MachineTypeByZone(ctx, g.Link.Project, name)
		if gcp.ClassOf(err).Passing() {
			return calls
		}
		offering[name] = nil
		for _, machineType := range found.Items {
			offering[name] = append(offering[name], plan.ShortName(machineType.GetZone()))
		}
	}
	if gpus := vm.GetGuestAccelerators(); len(gpus) > 0 {
		near := firstFew(shortage{}.best(offering[machine], g.Link.Location), 2*zonesShown)
		calls += len(near)
		offering[machine] = slices.DeleteFunc(near, func(zone string) bool {
			offered, err := r.fleet.cloud.Accelerators(ctx, g.Link.Project, zone)
			return err == nil && !slices.ContainsFunc(offered, func(a *computepb.AcceleratorType) bool {
				return a.GetName() == plan.ShortName(gpus[0].GetAcceleratorType())
			})
		})
	}
	g.offering = offering
	return calls
}
