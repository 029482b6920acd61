package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const (
	machineField  = "instance.machineType"
	platformField = "instance.minCpuPlatform"
	featuresField = "instance.advancedMachineFeatures"
)

func machineRules() []Rule {
	return []Rule{
		refuse("machine-type", (*checker).machineType, docTroubleVM, "The machine type exists and its zones sell it. A series that Drover does not know is a warning."),
		refuse("custom-shape", (*checker).customShape, docCustom, "A custom shape has vCPUs and memory that its series allows."),
		refuse("cpu-platform", (*checker).cpuPlatform, docMinCPU, "The minimum CPU platform is one of the series, and of its zones."),
		refuse("cores", (*checker).cores, docThreads, "Threads per core and visible cores suit the machine."),
		warn("nested-virtualization", (*checker).nested, docNested, "Nested virtualisation is asked only of a series that has it."),
		refuse("turbo-mode", (*checker).turbo, refInstances, "A turbo mode is ALL_CORE_MAX, on a series that has it."),
		refuse("tpu-machine", (*checker).tpuMachine, docTPUs, "A TPU machine has no GPU, does not migrate, and has disks that its generation takes."),
		refuse("display-device", (*checker).display, refInstances, "An Arm VM has no virtual display."),
		refuse("gpu-machine", (*checker).gpuMachine, docGPUs, "The GPU model goes with the machine type, and a VM has one model."),
		refuse("gpu-count", (*checker).gpuCount, docGPUs, "The number of GPUs is on offer, and serves the machine's vCPUs and memory."),
		refuse("gpu-zone", (*checker).gpuZone, docGPUs, "The zones have the GPU model.").cloud(),
		warn("gpu-ending", (*checker).gpuEnding, docGPUs, "Google has announced no end of support for the GPU model."),
	}
}

// otherMachine offers the nearest machine type that fits, is sold in the plan's zones and, if one can, also keeps the
// plan's confidential computing and GPUs. Disks that it would not take change type with it.
func (r report) otherMachine(fits func(*catalog.Machine) bool) report {
	if !r.wantsFix() {
		return r
	}
	c := r.c
	zones, technology := c.candidateZones(), plan.Confidential(c.vm)
	possible := func(m *catalog.Machine) bool {
		return m.Name != c.machine.Name && fits(m) && !slices.ContainsFunc(zones, func(zone string) bool { return c.lacksMachine(zone, m) })
	}
	other, found := catalog.Nearest(c.machine, func(m *catalog.Machine) bool {
		return (technology == "" || m.Runs(technology) != nil) && c.takesGPUs(m) && possible(m)
	})
	if !found {
		other, found = catalog.Nearest(c.machine, possible)
		if !found {
			return r
		}
	}
	label, edits := "Use "+other.Name, []plan.Edit{set(machineField, other.Name)}
	for _, d := range c.made {
		if suits := other.DiskType(technology); d.GetType() != "" && suits != "" && !slices.Contains(other.Disks, d.kind.Name) {
			label, edits = "Use "+other.Name+" with "+suits, append(edits, set(d.typeField, suits))
		}
	}
	return r.fix(label, edits...)
}

var machineName = regexp.MustCompile(`^[a-z]+[0-9][a-z0-9]*(-[a-z0-9]+)+$`)

func (c *checker) machineType() {
	m, zones := c.machine, c.candidateZones()
	nowhere := len(zones) > 0 && !slices.ContainsFunc(zones, func(zone string) bool { return !c.lacksMachine(zone, m) })
	switch {
	case m.Name == "":
	case !m.Known && !machineName.MatchString(m.Name):
		c.at(machineField, "%s is not a machine type. They are named like n2-standard-4.", plan.Quote(m.Name)).closestMachine()
	case !m.Known && nowhere:
		c.doubt(machineField, "Google does not list %s in %s, and Drover does not know its series.", m.Name, c.Location).closestMachine()
	case !m.Known:
		c.doubt(machineField, "Drover's catalogue of %s lacks the series %s, so what it allows was not checked.", catalog.Date, m.Title())
	case m.IsCustom && m.Custom == nil:
	case !m.Listed && !m.IsCustom && m.VCPUs == 0 && nowhere:
		c.at(machineField, "There is no machine type %s in %s.", plan.Quote(m.Name), c.Location).closestMachine()
	case !m.Listed && !m.IsCustom && m.VCPUs == 0:
		c.doubt(machineField, "Drover's catalogue of %s has no machine type %s.", catalog.Date, plan.Quote(m.Name)).closestMachine()
	default:
		c.needInZones(machineField, m.Name, func(zone string) bool { return c.lacksMachine(zone, m) }).
			otherMachine(func(*catalog.Machine) bool { return true })
	}
}

// numbered matches a machine type whose size is a number, unlike e2-small.
var numbered = regexp.MustCompile(`-[0-9][^-]*$`)

// closestMachine offers the type that a name is most likely a slip for. Of two as likely, the larger wins.
func (r report) closestMachine() {
	if !r.wantsFix() {
		return
	}
	var names []string
	zones := r.c.candidateZones()
	for _, m := range slices.Backward(catalog.Machines()) {
		if !slices.ContainsFunc(zones, func(zone string) bool { return r.c.lacksMachine(zone, &m) }) {
			names = append(names, m.Name)
		}
	}
	name := r.c.machine.Name
	if numbered.MatchString(name) {
		cut := strings.LastIndex(name, "-") + 1
		// The same family in the next size up is likelier than any other spelling.
		for _, other := range slices.Backward(names) {
			if size, ok := strings.CutPrefix(other, name[:cut]); ok && !strings.Contains(size, "-") && numbered.MatchString(other) &&
				cmp.Or(cmp.Compare(len(size), len(name[cut:])), cmp.Compare(size, name[cut:])) >= 0 {
				r.use(other)
				return
			}
		}
	}
	r.suggest(name, names)
}

func (c *checker) customShape() {
	m := c.machine
	switch {
	case !m.IsCustom || !m.Known:
	case m.Custom == nil:
		c.at(machineField, "%s has no custom shapes.", m.Title()).otherMachine(func(*catalog.Machine) bool { return true })
	case m.MemoryMB == 0:
		c.at(machineField, "A custom shape is named SERIES-custom-VCPUS-MB, such as n2-custom-4-8192.")
	case m.SharedCore:
		c.sharedShape()
	default:
		c.wholeShape()
	}
}

func (c *checker) sharedShape() {
	m := c.machine
	parts := strings.Split(m.Name, "-")
	most := map[string]int{"micro": 2048, "small": 4096, "medium": 8192}[parts[min(2, len(parts)-1)]]
	if m.SeriesName != "e2" || m.Extended {
		c.at(machineField, "Only E2 has shared-core custom shapes, and they have no extended memory.")
	} else if m.MemoryMB < 1024 || m.MemoryMB > most || m.MemoryMB%catalog.MemoryStepMB != 0 {
		c.at(machineField, "This shape has 1024 to %d MB of memory, in steps of %d.", most, catalog.MemoryStepMB)
	}
}

func (c *checker) wholeShape() {
	m, custom := c.machine, c.machine.Custom
	const step = catalog.MemoryStepMB
	vcpus := roundUp(m.VCPUs, custom.VCPUs)
	least, most := custom.MemoryMB(vcpus)
	ceiling := most
	if custom.Extends {
		ceiling = custom.MaxGB * 1024
	}
	memory := min(max((m.MemoryMB+step-1)/step*step, least), ceiling)
	nearest := catalog.CustomName(m.SeriesName, vcpus, memory, memory > most)
	switch {
	case vcpus != m.VCPUs:
		c.at(machineField, "A custom %s shape cannot have %d vCPUs. The nearest has %d.", m.Title(), m.VCPUs, vcpus).use(nearest)
	case m.MemoryMB%step != 0:
		c.at(machineField, "Custom memory comes in steps of %d MB.", step).use(nearest)
	case m.Extended && !custom.Extends:
		c.at(machineField, "%s has no extended memory.", m.Title()).use(nearest)
	case m.MemoryMB < least:
		c.at(machineField, "With %d vCPUs, %s needs at least %d MB of memory.", vcpus, m.Title(), least).use(nearest)
	case m.MemoryMB > ceiling:
		c.at(machineField, "With %d vCPUs, %s takes at most %d MB of memory.", vcpus, m.Title(), ceiling).use(nearest)
	case m.MemoryMB > most && !m.Extended:
		c.at(machineField, "With %d vCPUs, memory past %d MB is sold as extended memory, with -ext after the name.", vcpus, most).use(nearest)
	}
}

func (c *checker) cpuPlatform() {
	m, platform := c.machine, c.vm.GetMinCpuPlatform()
	index := func(platforms []string) int {
		return slices.IndexFunc(platforms, func(p string) bool { return strings.EqualFold(p, platform) })
	}
	at := index(m.MinPlatforms)
	switch {
	case platform == "" || strings.EqualFold(platform, "Automatic") || !m.Known:
	case len(m.MinPlatforms) == 0 || m.SharedCore:
		c.at(platformField, "%s takes no minimum CPU platform.", m.Name).remove()
	case len(c.vm.GetScheduling().GetNodeAffinities()) > 0:
		c.at(platformField, "A sole-tenant VM runs on its node's CPU, and takes no minimum platform.").remove()
	case at < 0:
		c.atIf(index(m.Platforms) < 0, platformField, "The minimum CPU platform of %s is %s, not %s.",
			m.Title(), plan.Either(m.MinPlatforms), plan.Quote(platform)).remove()
	case at > slices.Index(m.MinPlatforms, m.Platforms[len(m.Platforms)-1]):
		c.at(platformField, "%s runs only on %s.", m.Name, plan.Either(m.Platforms)).remove()
	default:
		c.needInZones(platformField, platform, func(name string) bool {
			zone, _ := collect.Find(c.facts.Zones.Value, func(zone *computepb.Zone) bool { return zone.GetName() == name })
			return len(zone.GetAvailableCpuPlatforms()) > 0 && index(zone.GetAvailableCpuPlatforms()) < 0
		})
	}
}

func (c *checker) cores() {
	const threadsField = featuresField + ".threadsPerCore"
	m, features := c.machine, c.vm.GetAdvancedMachineFeatures()
	threads := features.GetThreadsPerCore()
	switch {
	case threads == 0:
	case m.SharedCore || m.VCPUs == 1:
		c.at(threadsField, "Threads per core cannot be set on %s, which has less than a whole core.", m.Name).remove()
	case m.SMT == catalog.No:
		c.at(threadsField, "Each vCPU of %s is a whole core, so it takes no such setting.", m.Title()).remove()
	default:
		bound(c, threadsField, &threads, 1, 2, "Threads per core")
	}
	if visible := plan.NonZero(features.GetVisibleCoreCount()); m.VCPUs > 0 {
		cores := m.VCPUs
		if m.SMT == catalog.Yes {
			cores = max(1, cores/2)
		}
		bound(c, featuresField+".visibleCoreCount", visible, 1, int32(cores), "The visible cores of "+m.Name)
	}
}

func (c *checker) nested() {
	if c.vm.GetAdvancedMachineFeatures().GetEnableNestedVirtualization() && c.machine.Nested == catalog.No {
		c.at(featuresField+".enableNestedVirtualization", "%s has no nested virtualisation, so this will not take effect.", c.machine.Title()).
			otherMachine(func(m *catalog.Machine) bool { return m.Nested == catalog.Yes })
	}
}

func (c *checker) turbo() {
	const field = featuresField + ".turboMode"
	mode := c.vm.GetAdvancedMachineFeatures().GetTurboMode()
	c.oneOf(field, mode, "ALL_CORE_MAX")
	if mode != "" && c.machine.Known && !c.machine.AllCoreTurbo {
		c.at(field, "%s has no turbo mode.", c.machine.Title()).remove()
	}
}

func (c *checker) display() {
	if c.VM.GetDisplayDevice().GetEnableDisplay() && c.machine.Architecture == catalog.Arm {
		c.at("vm.displayDevice.enableDisplay", "%s is an Arm machine, which has no virtual display.", c.machine.Name).remove()
	}
}
