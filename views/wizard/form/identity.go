package form

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Entries numbers the entries of a list. An entry keeps its number wherever it moves, and no number is given twice. Until
// an entry is removed, the numbers are the positions.
type Entries struct {
	Numbers []int
	Next    int
}

func (e Entries) number(position int) int {
	if position < len(e.Numbers) {
		return e.Numbers[position]
	}
	return e.Next + position - len(e.Numbers)
}

var subscript = regexp.MustCompile(`\[[0-9]+\]`)

// Identity returns a path with each entry's number in place of its position. It names the same value for as long as
// that exists, and never another.
func (m *Memory) Identity(path string) string {
	return m.renumber(path, func(string) bool { return true })
}

// renumber is Identity for some of the lists in a path.
func (m *Memory) renumber(path string, numbered func(list string) bool) string {
	if len(m.Lists) == 0 {
		return path
	}
	identity, read := "", 0
	for _, at := range subscript.FindAllStringIndex(path, -1) {
		identity += path[read:at[0]]
		index, _ := strconv.Atoi(path[at[0]+1 : at[1]-1])
		if numbered(path[:at[0]]) {
			index = m.Lists[identity].number(index)
		}
		identity, read = plan.Item(identity, index), at[1]
	}
	return identity + path[read:]
}

// identify names everything in a card after its entry's number, so that neither a post nor a redraw confuses two cards.
// A field that stands for the one entry of some other list, and may not have made it yet, keeps its name.
func (g *Group) identify(m *Memory) {
	var lists []string
	for item := range g.All() {
		if list, ok := item.(*Group); ok && list.Layout == List {
			lists = append(lists, list.Path)
		}
	}
	name := func(path string) string {
		return m.renumber(path, func(list string) bool { return slices.Contains(lists, list) })
	}
	rename := func(action *Action) {
		verb, path, _ := strings.Cut(action.Name, ":")
		action.Name = verb + ":" + name(path)
	}
	for item := range g.All() {
		switch item := item.(type) {
		case *Field:
			item.Name = name(item.Key())
		case *Action:
			rename(item)
		case *Group:
			item.name = name(item.Path)
			if item.Remove != nil {
				rename(item.Remove)
			}
		}
	}
}

// Rewritten carries the identities over to a plan that replaces another whole. Only an entry that is unchanged is known
// to be the same one.
func (m *Memory) Rewritten(before, after *plan.Plan) {
	edit{memory: m, before: before, after: after, rewritten: true}.follow()
}

// edit is one change to a plan, through which the entries of its lists are followed.
type edit struct {
	memory        *Memory
	before, after *plan.Plan
	// removed is the path of an entry that is known to have gone, which tells it from others that are just like it.
	removed   string
	rewritten bool
}

func (e edit) follow() {
	e.before, e.after = e.before.Frozen(), e.after.Frozen()
	for _, section := range collect.SortedSet(e.before.Sections(), e.after.Sections()) {
		e.value(section, section, section)
	}
}

// value follows the lists in one value, given its path before the edit, its path after it, and its identity.
func (e edit) value(from, to, identity string) {
	switch {
	case e.before.Get(from) == e.after.Get(to):
	case e.before.Has(plan.Item(from, 0)) || e.after.Has(plan.Item(to, 0)):
		e.list(from, to, identity)
	default:
		for _, key := range collect.SortedSet(e.before.Keys(from), e.after.Keys(to)) {
			e.value(plan.Member(from, key), plan.Member(to, key), plan.Member(identity, key))
		}
	}
}

func (e edit) list(from, to, identity string) {
	old, origins := e.memory.Lists[identity], e.origins(from, to)
	entries := Entries{Next: old.number(max(e.before.Len(from), len(old.Numbers)))}
	e.memory.moveSetAside(to, origins)
	for position, origin := range origins {
		if origin < 0 {
			entries.Numbers = append(entries.Numbers, entries.Next)
			entries.Next++
			continue
		}
		entries.Numbers = append(entries.Numbers, old.number(origin))
		e.value(plan.Item(from, origin), plan.Item(to, position), plan.Item(identity, old.number(origin)))
	}
	put(&e.memory.Lists, identity, entries)
}

// origins returns the position that each entry of a list had before the edit, or -1 for a new one.
func (e edit) origins(from, to string) []int {
	var stayed []int
	for position := range e.before.Len(from) {
		if plan.Item(from, position) != e.removed {
			stayed = append(stayed, position)
		}
	}
	if len(stayed) == e.after.Len(to) && !e.rewritten {
		return stayed
	}
	byContent := map[string][]int{}
	for _, position := range stayed {
		content := e.before.Get(plan.Item(from, position))
		byContent[content] = append(byContent[content], position)
	}
	origins := slices.Repeat([]int{-1}, e.after.Len(to))
	for position := range origins {
		content := e.after.Get(plan.Item(to, position))
		if alike := byContent[content]; len(alike) > 0 {
			origins[position], byContent[content] = alike[0], alike[1:]
		}
	}
	return origins
}
