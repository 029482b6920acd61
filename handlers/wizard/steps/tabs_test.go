package steps_test

import (
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	disks, nics, metadata, aliases = "instance.disks", "instance.networkInterfaces", "instance.metadata.items", ".aliasIpRanges"

	size, stateful, script = ".initializeParams.diskSizeGb", ":stateful-internal", "metadata:startup-script"
)

// watched names the fields of each kind of entry that the model follows.
var watched = map[string][]string{
	disks:    {size, ".initializeParams.diskName"},
	nics:     {".networkIP", stateful},
	metadata: {".key", ".value"},
	aliases:  {".ipCidrRange"},
}

// entry is the model of a plan, or of an entry of one of its lists. Its identity is its address, which the forms never see.
type entry struct {
	values map[string]string
	lists  map[string][]*entry
}

func newEntry(values map[string]string) *entry { return &entry{values, map[string][]*entry{}} }

// placed is an entry with where it stands now.
type placed struct {
	*entry
	parent     *entry
	list, path string
}

func (e *entry) all(path string) (all []placed) {
	for _, list := range slices.Sorted(maps.Keys(e.lists)) {
		for i, child := range e.lists[list] {
			at := placed{child, e, list, plan.Item(path+list, i)}
			all = append(append(all, at), child.all(at.path)...)
		}
	}
	return all
}

func (p placed) remove() {
	p.parent.lists[p.list] = slices.DeleteFunc(p.parent.lists[p.list], func(e *entry) bool { return e == p.entry })
}

func (p placed) isScript() bool { return p.values[".key"] == "startup-script" }

// box is a watched field of an entry. That of the start-up script has no entry.
type box struct {
	of   *entry
	part string
}

// openTab is a page as it was drawn, what has been typed on it since, and what its controls and buttons stood for then.
type openTab struct {
	slug         string
	drawn, typed url.Values
	boxes        map[string]box
	buttons      map[string]func()
}

type model struct {
	*draft
	root   *entry
	random *rand.Rand
	serial int
}

func newModel(t *testing.T, seed uint64) *model {
	t.Helper()
	m := &model{draft: open(t, "../presets/worker.yaml"), root: newEntry(nil), random: rand.New(rand.NewPCG(seed, 0))}
	m.root.lists[disks] = []*entry{newEntry(map[string]string{size: "50"})}
	m.root.lists[nics] = []*entry{newEntry(map[string]string{})}
	return m
}

// fieldOf finds a field by its place in the plan, and never by its name.
func fieldOf(step *form.Group, at placed, part string) *form.Field {
	path := at.path + part
	if part == stateful {
		path = kept + ".internalIPs.nic" + strconv.Itoa(slices.Index(at.parent.lists[nics], at.entry))
	}
	for field := range step.Fields() {
		if field.Path == path || at.isScript() && part == ".value" && field.Key() == script {
			return field
		}
	}
	return nil
}

func (m *model) draw(slug string) *openTab {
	tab := &openTab{slug: slug, drawn: m.filled(slug, nil), typed: url.Values{}, boxes: map[string]box{}, buttons: map[string]func(){}}
	step, all := m.step(slug).Form, m.root.all("")
	for _, at := range all {
		for _, part := range watched[at.list] {
			if field := fieldOf(step, at, part); field != nil {
				tab.boxes[field.Key()] = box{at.entry, part}
			}
		}
	}
	if tab.drawn.Has(script) {
		tab.boxes[script] = box{}
	}
	at := func(path string) placed {
		return all[slices.IndexFunc(all, func(p placed) bool { return p.path == path })]
	}
	adds := func(to *entry, list string, values map[string]string) func() {
		return func() { to.lists[list] = append(to.lists[list], newEntry(maps.Clone(values))) }
	}
	for item := range step.All() {
		if card, ok := item.(*form.Group); ok && card.Remove != nil {
			target := at(card.Path)
			tab.buttons[card.Remove.Name] = func() {
				if target.list != nics || len(m.root.lists[nics]) > 1 { // The last interface stays.
					target.remove()
				}
			}
		}
		if action, ok := item.(*form.Action); ok {
			switch action.Label {
			case "Add a data disk":
				tab.buttons[action.Name] = adds(m.root, disks, map[string]string{size: "100"})
			case "Add an interface":
				tab.buttons[action.Name] = adds(m.root, nics, map[string]string{})
			case "Add a metadata entry":
				tab.buttons[action.Name] = adds(m.root, metadata, map[string]string{})
			case "Add an alias range":
				nic, _, _ := strings.Cut(action.Lands, aliases)
				tab.buttons[action.Name] = adds(at(nic).entry, aliases, map[string]string{".ipCidrRange": "/24"})
			}
		}
	}
	return tab
}

func pick[T any](m *model, from ...T) T { return from[m.random.IntN(len(from))] }

// enter types a text that is new, so that it can be told from any other, or clears a field, or types what is no number.
func (m *model) enter(tab *openTab) {
	name := pick(m, slices.Sorted(maps.Keys(tab.boxes))...)
	m.serial++
	text := strconv.Itoa(1000 + m.serial)
	switch {
	case tab.boxes[name].part == stateful:
		text = pick(m, "", "NEVER", "ON_PERMANENT_INSTANCE_DELETION")
	case tab.boxes[name].part == size:
		text = pick(m, text, text, "about "+text)
	case name == script:
		text = pick(m, text, "")
	}
	tab.typed.Set(name, text)
}

// send posts a tab, with a button or none, and does to the model what the user meant.
func (m *model) send(tab *openTab, button string) {
	posted, all := maps.Clone(tab.drawn), m.root.all("")
	maps.Copy(posted, tab.typed)
	posted.Set(form.ActionName, button)
	m.post(tab.slug, posted)
	for name := range tab.typed {
		switch text, to := tab.typed.Get(name), tab.boxes[name]; {
		case text == tab.drawn.Get(name):
		case name == script:
			m.setScript(text)
		case slices.ContainsFunc(all, func(p placed) bool { return p.entry == to.of }):
			to.of.values[to.part] = text
		case text != "" && !slices.Contains(m.memory.LeftOut, text):
			m.t.Fatalf("%q was typed into an entry that has gone, and nothing says so", text)
		}
	}
	if button != "" {
		tab.buttons[button]()
	}
}

func (m *model) setScript(text string) {
	all := m.root.all("")
	switch at := slices.IndexFunc(all, placed.isScript); {
	case at >= 0 && text == "":
		all[at].remove()
	case at >= 0:
		all[at].values[".value"] = text
	case text != "":
		m.root.lists[metadata] = append(m.root.lists[metadata], newEntry(map[string]string{".key": "startup-script", ".value": text}))
	}
}

// check holds every watched field, and the length of every list, to the model.
func (m *model) check() {
	forms := &form.Group{Items: form.Of(m.step("disks").Form, m.step("network").Form, m.step("identity").Form)}
	for _, list := range []string{disks, nics, metadata} {
		if got, want := m.plan.Len(list), len(m.root.lists[list]); got != want {
			m.t.Fatalf("%s has %d entries, want %d", list, got, want)
		}
	}
	for _, at := range m.root.all("") {
		if got, want := m.plan.Len(at.path+aliases), len(at.lists[aliases]); got != want {
			m.t.Fatalf("%s has %d alias ranges, want %d", at.path, got, want)
		}
		for _, part := range watched[at.list] {
			got := m.plan.Get(at.path + part)
			if field := fieldOf(forms, at, part); field != nil {
				got = field.Shown()
			}
			if got != at.values[part] {
				m.t.Fatalf("%s%s is %q, want %q", at.path, part, got, at.values[part])
			}
		}
	}
}

// Three tabs type, post, add and remove in any order. A tab may post again without having been redrawn, as it does when
// an answer is lost on the way.
func TestNoOrderOfEditsRedrawsAndTabsMovesAValueToAnotherField(t *testing.T) {
	t.Parallel()
	seeds := uint64(300)
	if testing.Short() {
		seeds = 24
	}
	for seed := range seeds {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			slug := []string{"disks", "network", "identity"}[seed%3]
			tabs := []*openTab{m.draw(slug), m.draw(slug), m.draw(slug)}
			for range 40 {
				i := m.random.IntN(len(tabs))
				for range m.random.IntN(3) {
					m.enter(tabs[i])
				}
				m.send(tabs[i], pick(m, append(slices.Sorted(maps.Keys(tabs[i].buttons)), "", "")...))
				m.check()
				if m.random.IntN(3) > 0 {
					tabs[i] = m.draw(slug)
				}
			}
		})
	}
}
