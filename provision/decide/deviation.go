package decide

import (
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// Deviations is the drift of a single VM, a node pool or a template.
type Deviations struct {
	// in holds the plan that is in place, and its ledger.
	in  Input
	all []deviation
}

// deviation is one field that has drifted, with the two halves of settling it.
type deviation struct {
	plan.Change
	// keep writes the cloud's value into a stated plan. Where it cannot be kept, unkeepable says why.
	keep       func(*plan.Plan)
	unkeepable string
	// concede writes the cloud's value into the ledger.
	concede func(in *Input, kept bool)
}

// Drift implements Drifter.
func (d *Deviations) Drift() (drift []plan.Change) {
	for _, one := range d.all {
		drift = append(drift, one.Change)
	}
	return drift
}

// Unkeepable implements Drifter.
func (d *Deviations) Unkeepable(field string) string {
	for _, one := range d.all {
		if one.Field == field {
			return one.unkeepable
		}
	}
	return ""
}

// Keep implements Drifter.
func (d *Deviations) Keep(stated *plan.Plan, fields []string) (*plan.Plan, plan.Findings) {
	p := stated.Clone()
	for _, one := range d.all {
		if slices.Contains(fields, one.Field) {
			one.keep(p)
		}
	}
	return p, nil
}

// Concede implements Drifter.
func (d *Deviations) Concede(resolved *plan.Plan, kept, restored []string) job.Ledger {
	in := Input{Plan: resolved, Ledger: slices.Clone(d.in.Ledger)}
	for _, one := range d.all {
		if keeps := slices.Contains(kept, one.Field); keeps || slices.Contains(restored, one.Field) {
			one.concede(&in, keeps)
		}
	}
	return in.Ledger
}

// amend patches a body in the ledger, and so spares the notes and stated zeros that its message cannot hold.
func (in *Input) amend(link plan.Link, patch []byte) {
	line := in.Ledger.Find(link)
	line.Applied, _ = jsonpatch.MergePatch(line.Applied, patch) // both are objects
}

// contrast sets one resource's body in the ledger beside the cloud's, each as a section of a plan.
type contrast[M proto.Message] struct {
	*Deviations
	link         plan.Link
	mine, theirs M
	// root is the path of the section, and section gives a plan's message there.
	root    string
	section func(*plan.Plan) M
}

// edit changes the resource's body in a ledger.
func (c contrast[M]) edit(in *Input, change func(M) M) {
	was := applied(in.Ledger.Find(c.link), c.mine.ProtoReflect().New().Interface().(M))
	in.amend(c.link, records(was, change(proto.CloneOf(was))))
}

// values returns the two sides' values of a path within the resource.
func (c contrast[M]) values(path string) (mine, theirs string) {
	return placed(c.mine).Get(c.root + "." + path), placed(c.theirs).Get(c.root + "." + path)
}

// note records that a path within the resource has drifted, under the field that the plan has for it.
func (c contrast[M]) note(path, field string) *deviation {
	mine, theirs := c.values(path)
	c.all = append(c.all, deviation{
		Change: plan.Change{Field: field, Old: mine, New: theirs},
		keep:   func(p *plan.Plan) { _ = p.Set(field, theirs) }, // it came from a plan
		concede: func(in *Input, _ bool) {
			c.edit(in, func(body M) M {
				p := placed(body)
				_ = p.Set(c.root+"."+path, theirs)
				return c.section(p)
			})
		},
	})
	return &c.all[len(c.all)-1]
}

// noteLabels compares a map key by key, so that each label can be kept or restored by itself. It passes over those that
// Google adds.
func (c contrast[M]) noteLabels(path, field string, mine, theirs map[string]string) {
	for _, key := range keysOf(mine, theirs) {
		was, had := mine[key]
		if is, has := theirs[key]; (was == is && had == has) || !had && gkeOwns(key) {
			continue
		}
		one := c.note(plan.Member(path, key), plan.Member(field, key))
		one.Old, one.New = shownIn(mine, key), shownIn(theirs, key)
		// A path cannot be set to empty text, which a label may be, so the map is written whole.
		take := func(p *plan.Plan, at string) {
			labels := map[string]string{}
			for _, other := range p.Keys(at) {
				labels[other] = p.Get(plan.Member(at, other))
			}
			text := ""
			if labels = takeKey(labels, theirs, key); len(labels) > 0 {
				text = string(marshal(labels))
			}
			_ = p.Set(at, text) // any map of texts fits
		}
		one.keep = func(p *plan.Plan) { take(p, field) }
		one.concede = func(in *Input, _ bool) {
			c.edit(in, func(body M) M {
				p := placed(body)
				take(p, c.root+"."+path)
				return c.section(p)
			})
		}
	}
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// shownIn tells an empty value from an absent one, as a diff does.
func shownIn(values map[string]string, key string) string {
	if value, present := values[key]; value != "" || !present {
		return value
	}
	return `""`
}

// takeKey gives one map the other's entry for a key, or its lack of one.
func takeKey[V any](to, from map[string]V, key string) map[string]V {
	taken := map[string]V{}
	maps.Copy(taken, to)
	delete(taken, key)
	if value, present := from[key]; present {
		taken[key] = value
	}
	return taken
}

// matters reports whether two messages differ in a field by more than what Google fills in.
func matters[M proto.Message](mine, theirs M, name string) bool {
	return slices.ContainsFunc(meaningful(only(mine, name), only(theirs, name)), func(change plan.Change) bool {
		return !goesWithoutSaying(change.Field, change.Old) || !goesWithoutSaying(change.Field, change.New)
	})
}
