package plan

import (
	"cmp"
	"slices"
	"strings"
)

// unordered holds the lists whose order means nothing to Google, by the end of their path. Where entries have a
// member that identifies them, it is given.
var unordered = map[string]string{
	"tags.items":               "",
	"config.tags":              "",
	".scopes":                  "",
	".oauthScopes":             "",
	".replicaZones":            "",
	".targetPools":             "",
	".namedPorts":              "",
	".taints":                  "",
	"nodePool.locations":       "",
	"distributionPolicy.zones": "",
	"metadata.items":           "key",
}

func orderOf(path string) (identity string, isUnordered bool) {
	for end, identity := range unordered {
		if strings.HasSuffix(path, end) {
			return identity, true
		}
	}
	return "", path == "ignore" || strings.HasPrefix(path, "iam")
}

// sortUnordered puts every unordered list under v into one order.
func sortUnordered(path string, v *value) {
	for key, member := range v.members {
		sortUnordered(Member(path, key), member)
	}
	for _, item := range v.items {
		sortUnordered(path+"[]", item)
	}
	if len(v.items) < 2 {
		return
	}
	if _, ok := orderOf(path); ok {
		texts := make(map[*value]string, len(v.items))
		for _, item := range v.items {
			texts[item] = item.String()
		}
		slices.SortFunc(v.items, func(a, b *value) int { return strings.Compare(texts[a], texts[b]) })
	}
}

// Diff lists the fields that differ, leaf by leaf, in the document's order. A nil plan is an empty one. An entry of
// an unordered list is addressed by its place in the newer plan, or in the older if it was removed. A metadata item
// is addressed by its key, as instance.metadata.items.startup-script.
func Diff(older, newer *Plan) []Change {
	trees := [2]*value{}
	for i, p := range []*Plan{older, newer} {
		if p != nil {
			trees[i] = p.tree()
		}
	}
	var d differ
	d.compare("", trees[0], trees[1])
	return d
}

type differ []Change

func (d *differ) compare(path string, older, newer *value) {
	either := cmp.Or(newer, older)
	switch {
	case either == nil:
	case either.shape.scalar() || older.empty() && newer.empty():
		if was, is := shown(older), shown(newer); was != is || (older == nil) != (newer == nil) {
			*d = append(*d, Change{Field: path, Old: was, New: is})
		}
	case either.shape.form == list:
		d.compareLists(path, older.list(), newer.list())
	default:
		both := &value{shape: either.shape}
		for _, v := range []*value{older, newer} {
			for _, key := range v.keys() {
				both.put(key, v.members[key])
			}
		}
		for _, key := range both.keys() {
			d.compare(Member(path, key), older.member(key), newer.member(key))
		}
	}
}

// shown tells empty text from an absent field.
func shown(v *value) string {
	if v != nil && v.String() == "" {
		return `""`
	}
	return v.String()
}

func (d *differ) compareLists(path string, older, newer []*value) {
	identity, isUnordered := orderOf(path)
	switch {
	case identity != "":
		d.compare(path, byIdentity(older, identity), byIdentity(newer, identity))
	case isUnordered:
		for _, i := range missing(older, newer) {
			*d = append(*d, Change{Field: Item(path, i), Old: shown(older[i])})
		}
		for _, i := range missing(newer, older) {
			*d = append(*d, Change{Field: Item(path, i), New: shown(newer[i])})
		}
	default:
		was, is := &value{items: older}, &value{items: newer}
		for i := range max(len(older), len(newer)) {
			at := step{index: i, item: true}
			d.compare(Item(path, i), was.child(at), is.child(at))
		}
	}
}

// byIdentity turns a list of keys and values into a map.
func byIdentity(items []*value, identity string) *value {
	if len(items) == 0 {
		return nil
	}
	v := &value{shape: dictOf(textShape)}
	for _, item := range items {
		v.put(item.member(identity).String(), &value{shape: textShape, text: item.member("value").String()})
	}
	return v
}

// missing returns the places of the items that others lacks.
func missing(items, others []*value) (places []int) {
	present := map[string]int{}
	for _, other := range others {
		present[other.String()]++
	}
	for i, item := range items {
		text := item.String()
		present[text]--
		if present[text] < 0 {
			places = append(places, i)
		}
	}
	return places
}
