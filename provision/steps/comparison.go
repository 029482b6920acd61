package steps

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Comparison sets one resource's body in the ledger beside the cloud's, and adds what differs to a Drift.
type Comparison[M proto.Message] struct {
	Drift        *Drift
	Link         plan.Link
	Mine, Theirs M
	// Root is the path at which plan.Holding puts such a body, and Section takes it out again.
	Root    string
	Section func(*plan.Plan) M
}

// Add records that a path within the resource has drifted, under the field that the plan has for it.
func (c Comparison[M]) Add(path, field string) *Difference {
	at := c.Root + "." + path
	theirs := plan.Holding(c.Theirs).Get(at)
	set := func(p *plan.Plan, at string) { _ = p.Set(at, theirs) } // it came from a plan
	return c.add(plan.Change{Field: field, Old: plan.Holding(c.Mine).Get(at), New: theirs}, path, field, set)
}

// add records a difference that take settles, given a plan and the path at which that holds the value.
func (c Comparison[M]) add(change plan.Change, path, field string, take func(p *plan.Plan, at string)) *Difference {
	return c.AddChange(change, func(p *plan.Plan) { take(p, field) }, func(body M) M {
		p := plan.Holding(body)
		take(p, c.Root+"."+path)
		return c.Section(p)
	})
}

// AddChange records a difference that no one path stands for. Its functions write the cloud's value into a plan, and into
// the resource's body in the ledger.
func (c Comparison[M]) AddChange(change plan.Change, keep func(*plan.Plan), record func(M) M) *Difference {
	return c.Drift.Add(Difference{Change: change, Of: c.Link, Keep: keep, Record: func(in *Input, _ bool) {
		was := Applied(in.Ledger.Find(c.Link), blank(c.Mine))
		in.Amend(c.Link, Records(was, record(proto.CloneOf(was))))
	}})
}

// AddLabels compares a map key by key, so that each label can be kept or restored by itself. It passes over those that
// Google adds.
func (c Comparison[M]) AddLabels(path, field string, mine, theirs map[string]string) {
	for _, key := range collect.KeysOf(mine, theirs) {
		was, had := mine[key]
		if is, has := theirs[key]; (was == is && had == has) || !had && SetByGoogle(key) {
			continue
		}
		// A path cannot be set to empty text, which a label may be, so the map is written whole.
		take := func(p *plan.Plan, at string) {
			labels := map[string]string{}
			for _, other := range p.Keys(at) {
				labels[other] = p.Get(plan.Member(at, other))
			}
			text := ""
			labels = TakeKey(labels, theirs, key)
			if len(labels) > 0 {
				text = string(Marshal(labels))
			}
			_ = p.Set(at, text) // any map of texts fits
		}
		c.add(plan.Change{Field: plan.Member(field, key), Old: ShownIn(mine, key), New: ShownIn(theirs, key)}, path, field, take)
	}
}

// ShownIn tells an empty value from an absent one, as a diff does.
func ShownIn(values map[string]string, key string) string {
	if value, present := values[key]; value != "" || !present {
		return value
	}
	return `""`
}

// TakeKey gives one map the other's entry for a key, or its lack of one.
func TakeKey[V any](to, from map[string]V, key string) map[string]V {
	taken := map[string]V{}
	maps.Copy(taken, to)
	delete(taken, key)
	if value, present := from[key]; present {
		taken[key] = value
	}
	return taken
}

// DiffersIn reports whether two messages differ in a field by more than what Google fills in.
func DiffersIn[M proto.Message](mine, theirs M, name string) bool {
	return len(slices.DeleteFunc(MeaningfulChanges(Only(mine, name), Only(theirs, name)), OnlyDefaults)) > 0
}
