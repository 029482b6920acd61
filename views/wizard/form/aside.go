package form

import (
	"maps"
	"slices"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Choosing one option may drop what went with another: a template has no named ports, and a TCP check no request path.
// The arrow keys pass through every option on their way, so what is dropped is set aside, and comes back with its option.

// displaces reports whether the field has options, and writes more than their value.
func (f *Field) displaces() bool {
	return f.As.Write != nil && (f.Control == Select || f.Control == Cards || f.Control == Checkbox)
}

// with returns a copy of p in which the field has this text, along with what was set aside for it.
func (m *Memory) with(p *plan.Plan, f *Field, text string) (*plan.Plan, error) {
	next := p.Clone()
	if err := f.write(next, text); err != nil {
		return nil, err
	}
	var back plan.Fix
	for _, change := range m.SetAside[f.Key()][text] {
		if next.Get(change.Field) == change.Old { // Else it has been answered since, which counts for more.
			back.Edits = append(back.Edits, plan.Edit{Path: change.Field, Value: change.New})
		}
	}
	_ = next.Apply(back) // If there is no longer a place for them, the option starts afresh.
	return next, nil
}

// setAside returns what it takes for each option that the field has had to give the same plan after a choice as before it.
func (m *Memory) setAside(f *Field, before, after *plan.Plan, chosen string) map[string][]plan.Change {
	aside := map[string][]plan.Change{}
	for _, option := range collect.AppendNew(slices.Collect(maps.Keys(m.SetAside[f.Key()])), f.Value) {
		whole, err := before, error(nil)
		if option != f.Value {
			whole, err = m.with(before, f, option)
		}
		if bare := after.Clone(); option != chosen && err == nil && f.write(bare, option) == nil {
			aside[option] = differences(bare.Frozen(), whole.Frozen(), "", collect.SortedSet(bare.Sections(), whole.Sections()))
		}
	}
	return aside
}

// differences lists the smallest parts, under some keys of a parent, whose replacement turns one plan into another.
func differences(from, to *plan.Plan, parent string, keys []string) (changes []plan.Change) {
	for _, key := range keys {
		changes = append(changes, differencesAt(from, to, plan.Member(parent, key))...)
	}
	return changes
}

func differencesAt(from, to *plan.Plan, path string) (changes []plan.Change) {
	switch {
	case from.Get(path) == to.Get(path):
		return nil
	case len(from.Keys(path)) > 0 && len(to.Keys(path)) > 0:
		return differences(from, to, path, collect.SortedSet(from.Keys(path), to.Keys(path)))
	case from.Len(path) == to.Len(path) && from.Has(plan.Item(path, 0)):
		for i := range from.Len(path) {
			changes = append(changes, differencesAt(from, to, plan.Item(path, i))...)
		}
		return changes
	}
	return []plan.Change{{Field: path, Old: from.Get(path), New: to.Get(path)}}
}

// moveSetAside keeps what was set aside with the entry that it came from, given where each entry of a list used to be.
func (m *Memory) moveSetAside(list string, origins []int) {
	for _, options := range m.SetAside {
		for option, changes := range options {
			var kept []plan.Change
			for _, change := range changes {
				if change.Field = moved(change.Field, list, origins); change.Field != "" {
					kept = append(kept, change)
				}
			}
			options[option] = kept
		}
	}
}

// moved returns where a path leads now, or "" if its entry has gone.
func moved(path, list string, origins []int) string {
	if !strings.HasPrefix(path, list+"[") {
		return path
	}
	for position, origin := range origins {
		if rest, ok := strings.CutPrefix(path, plan.Item(list, origin)); ok {
			return plan.Item(list, position) + rest
		}
	}
	return ""
}
