package check

import (
	"fmt"
	"slices"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

func (c *checker) localSSDs() (count int) {
	for _, a := range c.attached {
		if plan.IsLocalSSD(a.AttachedDisk) {
			count++
		}
	}
	return count
}

func (c *checker) localSSD() {
	m, bus := c.machine, ""
	size := int64(catalog.LocalSSDGB)
	if m.SSDs > 0 || !m.Known {
		size = int64(m.SSDGB)
	}
	for _, a := range c.attached {
		if !plan.IsLocalSSD(a.AttachedDisk) || isPool(c) {
			continue
		}
		params, path := a.GetInitializeParams(), a.path+".initializeParams"
		if a.GetType() != "SCRATCH" {
			c.at(a.path+".type", "A local SSD has the type SCRATCH.").use("SCRATCH")
		}
		if plan.ShortName(params.GetDiskType()) != catalog.LocalSSD {
			c.at(path+".diskType", "A scratch disk has the disk type local-ssd.").use(catalog.LocalSSD)
		}
		if params.DiskSizeGb != nil && size > 0 && params.GetDiskSizeGb() != size {
			c.at(path+".diskSizeGb", "A local SSD has exactly %d GB here. For more, add more of them.", size).useNumber(size)
		}
		if !a.GetAutoDelete() {
			c.at(a.path+".autoDelete", "A local SSD is always deleted with its VM.").use("true")
		}
		if params.GetSourceImage()+params.GetSourceSnapshot() != "" {
			c.at(path, "A local SSD starts blank.").fix("Start it blank", unset(path+".sourceImage"), unset(path+".sourceSnapshot"))
		}
		if params.GetDiskName() != "" {
			c.at(path+".diskName", "A local SSD has no disk name, only a device name.").remove()
		}
		if a.DiskEncryptionKey != nil {
			c.doubt(a.path+".diskEncryptionKey", "A local SSD takes no key of yours.").remove()
		}
		name := a.GetInterface()
		switch {
		case m.SSDInterfaces != nil && !slices.Contains(m.SSDInterfaces, name):
			c.at(a.path+".interface", "%s attaches local SSDs over %s.", m.Title(), plan.Either(m.SSDInterfaces)).use(m.SSDInterfaces[0])
		case bus == "":
			bus = name
		case name != bus:
			c.at(a.path+".interface", "All of a VM's local SSDs use one interface.").use(bus)
		}
	}
}

func (c *checker) localSSDCount() {
	m, count := c.machine, c.localSSDs()
	if count == 0 || !m.Known || m.VCPUs == 0 {
		return
	}
	counts, sure := m.LocalSSDCounts(), m.Listed || m.IsCustom
	for _, g := range c.gpus() {
		if terms := m.Attaches(g.model); terms != nil && terms.SSDCounts != nil {
			counts = terms.SSDCounts
		}
	}
	switch {
	case slices.Contains(counts, count):
	case len(counts) == 0:
		c.atIf(sure, machineField, "%s takes no local SSD.", m.Name).
			otherMachine(func(other *catalog.Machine) bool { return slices.Contains(other.LocalSSDCounts(), count) })
	case m.SSDs > 0:
		c.at(disksField, "%s comes with exactly %d local SSDs, and the plan lists %d.", m.Name, m.SSDs, count).resizeSSDs(count, m.SSDs)
	default:
		c.atIf(sure, disksField, "%s takes %s local SSDs, not %d.", m.Name, numbers(counts), count).resizeSSDs(count, roundUp(count, counts))
	}
}

// resizeSSDs offers to add local SSDs, or to remove the last ones.
func (r report) resizeSSDs(count, wanted int) {
	if !r.wantsFix() {
		return
	}
	c, label := r.c, fmt.Sprintf("Use %d", wanted)
	if isPool(c) {
		r.fix(label, set(disksField, fmt.Sprint(wanted)))
		return
	}
	var edits []plan.Edit
	for _, a := range slices.Backward(c.attached) {
		if plan.IsLocalSSD(a.AttachedDisk) && count-len(edits) > wanted {
			edits = append(edits, unset(a.path))
		}
	}
	for i := range wanted - count {
		edits = append(edits, set(plan.Item(disksField, len(c.attached)+i)+".initializeParams.diskType", catalog.LocalSSD))
	}
	r.fix(label, edits...)
}
