package check

import (
	"iter"
	"math"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const gpusField = "instance.guestAccelerators"

// gpus is one entry of a VM's accelerators.
type gpus struct {
	model string
	count int
}

func gpusOf(config *computepb.AcceleratorConfig) gpus {
	return gpus{plan.ShortName(config.GetAcceleratorType()), int(config.GetAcceleratorCount())}
}

func (c *checker) gpus() iter.Seq2[string, gpus] {
	return func(yield func(string, gpus) bool) {
		for i, config := range c.vm.GetGuestAccelerators() {
			if !yield(plan.Item(gpusField, i), gpusOf(config)) {
				return
			}
		}
	}
}

// bundledIn reports whether the model is the one that comes with a machine type.
func (g gpus) bundledIn(m *catalog.Machine) bool {
	return m.GPU != "" && strings.TrimSuffix(g.model, "-vws") == m.GPU
}

func (g gpus) goesWith(m *catalog.Machine) bool { return g.bundledIn(m) || m.Attaches(g.model) != nil }

func (c *checker) takesGPUs(m *catalog.Machine) bool {
	configs := c.vm.GetGuestAccelerators()
	return len(configs) == 0 || gpusOf(configs[0]).goesWith(m)
}

func (c *checker) gpuMachine() {
	m, models := c.machine, 0
	for path, g := range c.gpus() {
		models++
		switch {
		case g.model == "":
			c.at(path+".acceleratorType", "Choose a GPU model.").fix("Remove the GPU", unset(path))
		case models > 1:
			c.at(path, "A VM takes one entry of GPUs, of one model.").remove()
		case !m.Known || g.goesWith(m) || m.OwnGPUs && m.GPU == "":
		case m.GPU != "":
			c.at(path+".acceleratorType", "%s comes with %s, and takes no other GPU.", m.Name, m.GPU).fix("Keep the machine's own", unset(path))
		case len(m.Attachable) == 0 || m.SharedCore || slices.ContainsFunc(catalog.Machines(), func(other catalog.Machine) bool { return g.bundledIn(&other) }):
			c.at(machineField, "%s does not attach to %s.", plan.Quote(g.model), m.Name).otherMachine(g.goesWith).fix("Remove the GPU", unset(path))
		default:
			c.doubt(path+".acceleratorType", "Drover's catalogue of %s does not list %s for %s.", catalog.Date, plan.Quote(g.model), m.Title())
		}
	}
}

func (c *checker) gpuCount() {
	m := c.machine
	for path, g := range c.gpus() {
		field := path + ".acceleratorCount"
		terms, own := m.Attaches(g.model), int(math.Ceil(m.GPUs))
		switch {
		case terms != nil:
			c.attachedCount(field, g, terms)
		case g.bundledIn(m) && g.count != own:
			c.at(field, "%s comes with exactly %d of %s.", m.Name, own, m.GPU).useNumber(int64(own))
		case g.count < 1:
			c.at(field, "Say how many GPUs each VM has.").use("1")
		}
	}
}

func (c *checker) attachedCount(field string, g gpus, terms *catalog.GPU) {
	m := c.machine
	var counts, enough []int
	for _, size := range terms.Sizes {
		counts = append(counts, size.Count)
		if m.VCPUs <= size.VCPUs && m.MemoryMB <= size.MemoryGB*1024 {
			enough = append(enough, size.Count)
		}
	}
	var r report
	at := slices.Index(counts, g.count)
	switch {
	case at < 0:
		r = c.at(field, "%s attaches in counts of %s.", g.model, numbers(counts))
	case !slices.Contains(enough, g.count):
		r = c.at(field, "%d of %s serve at most %d vCPUs and %d GB, which is less than %s has.",
			g.count, g.model, terms.Sizes[at].VCPUs, terms.Sizes[at].MemoryGB, m.Name)
	}
	if len(enough) > 0 {
		r.useNumber(int64(roundUp(g.count, enough)))
	}
}

func (c *checker) gpuZone() {
	for path, g := range c.gpus() {
		if g.model != "" && !g.bundledIn(c.machine) {
			c.needInZones(path+".acceleratorType", plan.Quote(g.model), func(zone string) bool {
				return lacks(c.facts.Offers[zone].Accelerators, g.model)
			})
		}
	}
}

func (c *checker) gpuEnding() {
	for path, g := range c.gpus() {
		if terms := c.machine.Attaches(g.model); terms != nil && terms.Ends != "" {
			c.at(path+".acceleratorType", "Google's support for %s ends on %s.", terms.Type, terms.Ends)
		}
	}
}
