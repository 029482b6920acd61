package terraform

import (
	"maps"
	"slices"

	"drover/internal/collect"
	"drover/internal/plan"
)

// body is the content of a block, in the order in which it is written.
type body struct {
	arguments []assignment
	blocks    []nested
}

type assignment struct {
	name  string
	value any
}

type nested struct {
	name string
	body
}

// reference is an expression that names something in the same file, such as google_compute_disk.data.name.
type reference string

func (b *body) set(name string, value any) {
	b.arguments = append(b.arguments, assignment{name, value})
}

func (b *body) empty() bool { return len(b.arguments)+len(b.blocks) == 0 }

// mention is a way in which a plan names one of its own resources.
type mention struct {
	collection plan.Collection
	text       string
}

// writer reads the table from a plan to Terraform, taking from the plan's fields what it writes.
type writer struct {
	references map[mention]reference
	// unread holds the arguments written that the provider cannot read back.
	unread []any
}

// write adds rows to a body, whose own address in its resource is at.
func (w *writer) write(into *body, at string, rows []row, from object) {
	for _, r := range rows {
		before := len(into.arguments) + len(into.blocks)
		switch r.form {
		case argument:
			w.argument(into, r, from)
		case inline:
			if fields := objectOf(r.field(from)); fields != nil {
				w.write(into, at, r.rows, fields)
			}
		case implied:
			if v := get(from, r.path); r.isUsual(shorten(v)) {
				take(from, r.path)
			}
		default:
			w.blocks(into, at, r, from)
		}
		if r.unread && len(into.arguments)+len(into.blocks) > before {
			w.unread = append(w.unread, reference(plan.Member(at, r.name)))
		}
	}
}

func (w *writer) argument(into *body, r row, from object) {
	v := take(from, r.path)
	if v == nil || v == "" {
		if r.fallback != nil {
			into.set(r.name, r.fallback)
		}
		return
	}
	if r.codec != nil {
		v = r.codec.write(v)
	}
	if r.refers != "" {
		v = eachOf(func(name any) any {
			if own, ok := w.references[mention{r.refers, textOf(name)}]; ok {
				return own
			}
			return name
		})(v)
	}
	into.set(r.name, v)
}

func (w *writer) blocks(into *body, at string, r row, from object) {
	entries, keys := objectsOf(r.field(from)), []string(nil)
	if r.form == keyed {
		byKey := objectOf(r.field(from))
		keys = slices.Sorted(maps.Keys(byKey))
		entries = collect.Map(keys, func(key string) object { return objectOf(byKey[key]) })
	}
	written := 0
	for i, entry := range entries {
		if r.picks != nil && !r.picks(entry) {
			continue
		}
		var b body
		if r.form == keyed {
			b.set(r.key, keys[i])
		}
		w.write(&b, plan.Item(plan.Member(at, r.name), written), r.rows, entry)
		if b.empty() {
			for name, v := range objectOf(r.fallback) {
				b.set(name, v)
			}
		}
		if !b.empty() || r.form != single {
			into.blocks, written = append(into.blocks, nested{r.name, b}), written+1
		}
	}
}
