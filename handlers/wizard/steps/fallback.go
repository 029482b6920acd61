package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/views"
	"drover/views/wizard/form"
)

const (
	flexibilityPath = "group.instanceFlexibilityPolicy"
	selectionsPath  = flexibilityPath + ".instanceSelections"
	shapePath       = "group.distributionPolicy.targetShape"
)

// fallback stands for a group's instance selections. These override the template's machine type, so the first holds that.
func (e *Env) fallback() form.Item {
	if !describesVMs(e.Plan) {
		return nil
	}
	return &form.Field{Path: flexibilityPath, Label: "Fallback machine types (optional)", Example: "n2-standard-4, n2d-standard-4",
		Hint: "Google makes one of these when your own type is sold out. It needs a shape other than Even.",
		As: form.Codec{Write: writeFallback, Read: func(p *plan.Plan, _ string) string {
			return strings.Join(form.Words(strings.Join(fallbackOf(p), " ")), ", ")
		}}}
}

func ownMachine(p *plan.Plan) string { return plan.ShortName(p.Instance.GetMachineType()) }

func fallbackOf(p *plan.Plan) []string {
	return slices.DeleteFunc(plan.SelectedMachines(p.Group), func(machine string) bool { return machine == ownMachine(p) })
}

func machinesPath(selection string) string {
	return plan.Member(selectionsPath, selection) + ".machineTypes"
}

// writeFallback leaves the types that stay in their selections, with their ranks. New ones are ranked last.
func writeFallback(p *plan.Plan, path, text string) error {
	own, had := ownMachine(p), fallbackOf(p)
	wanted := slices.DeleteFunc(form.Words(text), func(machine string) bool { return machine == own })
	if len(wanted) == 0 {
		return unset(p, path)
	}
	if own == "" {
		return errors.New("choose the machine type first")
	}
	err := setDefault(p, shapePath, "BALANCED")
	if len(plan.SelectedMachines(p.Group)) == 0 {
		err = errors.Join(err, addSelection(p, "preferred", []string{own}))
	}
	for _, name := range plan.RankedSelections(p.Group) {
		kept := slices.DeleteFunc(slices.Clone(selectionOf(p, name).GetMachineTypes()), func(machine string) bool {
			return plan.ShortName(machine) != own && !slices.Contains(wanted, plan.ShortName(machine))
		})
		if len(kept) == 0 {
			err = errors.Join(err, unset(p, plan.Member(selectionsPath, name)))
		} else {
			err = errors.Join(err, form.SetList(p, machinesPath(name), kept))
		}
	}
	if added := slices.DeleteFunc(wanted, func(machine string) bool { return slices.Contains(had, machine) }); len(added) > 0 {
		err = errors.Join(err, addSelection(p, "fallback", added))
	}
	return err
}

func selectionOf(p *plan.Plan, name string) *computepb.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection {
	return p.Group.GetInstanceFlexibilityPolicy().GetInstanceSelections()[name]
}

func addSelection(p *plan.Plan, stem string, machines []string) error {
	names, rank := plan.RankedSelections(p.Group), int32(1)
	if len(names) > 0 {
		rank = selectionOf(p, names[len(names)-1]).GetRank() + 1
	}
	name := views.FreeName(stem, names)
	return errors.Join(form.SetList(p, machinesPath(name), machines), p.Set(plan.Member(selectionsPath, name)+".rank", fmt.Sprint(rank)))
}

// setMachine writes a machine type, and puts it in the old one's place among a group's selections. If it is among them
// already, the two change places.
func setMachine(p *plan.Plan, path, machine string) error {
	old := plan.ShortName(p.Get(path))
	err := p.Set(path, machine)
	if machine == "" || !slices.Contains(plan.SelectedMachines(p.Group), old) {
		return err
	}
	swapped := map[string]string{old: machine, machine: old}
	for _, name := range plan.RankedSelections(p.Group) {
		for i, listed := range slices.Clone(selectionOf(p, name).GetMachineTypes()) {
			if other, swaps := swapped[plan.ShortName(listed)]; swaps {
				err = errors.Join(err, p.Set(plan.Item(machinesPath(name), i), other))
			}
		}
	}
	return err
}
