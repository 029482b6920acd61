package steps

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/views/wizard/form"
)

// customShape edits the parts of a custom machine type's name. The checks hold it to its series' limits.
func (e *Env) customShape(path string) form.Item {
	part := func(name, label string, control form.Control, read func(*catalog.Machine) string, write func(*catalog.Machine, string) error) *form.Field {
		return &form.Field{Path: path, Name: path + ":" + name, Minor: true, Label: label, Control: control, As: form.Codec{
			Read: func(p *plan.Plan, path string) string {
				if m := catalog.Lookup(plan.ShortName(p.Get(path))); m.IsCustom {
					return read(&m)
				}
				return ""
			},
			Write: func(p *plan.Plan, path, text string) error {
				m := catalog.Lookup(plan.ShortName(p.Get(path)))
				if err := write(&m, text); err != nil {
					return err
				}
				return setMachine(p, path, customName(&m))
			},
		}}
	}
	series := part("series", "Custom shape", form.Select,
		func(m *catalog.Machine) string { return m.SeriesName },
		func(m *catalog.Machine, series string) error {
			m.IsCustom, m.SeriesName = series != "", cmp.Or(series, m.SeriesName)
			return nil
		})
	series.Choices = []form.Choice{{Label: "No, a predefined type"}}
	for _, name := range catalog.CustomSeries() {
		series.Choices = append(series.Choices, option(name, "In the "+strings.ToUpper(name)+" series"))
	}
	memory := part("memory", "Memory", form.Code, func(m *catalog.Machine) string { return gigabytes(m.MemoryMB) }, writeMemory)
	memory.Unit = "GB"
	byName := &form.Field{Path: path, Name: path + ":name", Minor: true, Label: "Machine type by name", Hint: "For one that the table does not list.",
		As: form.Codec{Read: func(*plan.Plan, string) string { return "" }}}
	return fold(path, "Custom shape, or a type by name",
		series,
		form.When(catalog.Lookup(plan.ShortName(e.Plan.Get(path))).IsCustom,
			row(part("vcpus", "vCPUs", form.Number, func(m *catalog.Machine) string { return strconv.Itoa(m.VCPUs) }, writeVCPUs), memory),
			part("extended", "Extended memory, beyond the series' ratio", form.Checkbox,
				func(m *catalog.Machine) string { return form.Tick(m.Extended) },
				func(m *catalog.Machine, ticked string) error {
					m.Extended = ticked != ""
					return nil
				}),
		),
		byName,
	)
}

// customName spells the shape or, if it is no longer custom, names the predefined type nearest to it.
func customName(m *catalog.Machine) string {
	if !m.IsCustom {
		nearest, _ := catalog.Nearest(m, func(*catalog.Machine) bool { return true })
		return nearest.Name
	}
	return catalog.CustomName(m.SeriesName, cmp.Or(m.VCPUs, 2), cmp.Or(m.MemoryMB/catalog.MemoryStepMB*catalog.MemoryStepMB, 8192), m.Extended)
}

func writeVCPUs(m *catalog.Machine, text string) (err error) {
	if m.VCPUs, err = strconv.Atoi(text); err != nil || m.VCPUs < 1 || m.VCPUs > 9999 {
		return errors.New("give a whole number of vCPUs, such as 6")
	}
	return nil
}

func writeMemory(m *catalog.Machine, text string) error {
	gb, err := strconv.ParseFloat(text, 64)
	if err != nil || gb <= 0 || gb > 90_000 || math.Mod(gb*1024, catalog.MemoryStepMB) != 0 {
		return errors.New("give the memory in steps of 0.25 GB, such as 7.5")
	}
	m.MemoryMB = int(gb * 1024)
	return nil
}
