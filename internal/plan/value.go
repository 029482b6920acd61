package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// value is a part of a plan in the one form that files, paths and diffs all go through. A nil value is an absent one.
type value struct {
	shape   *shape
	text    string
	items   []*value
	members map[string]*value
	line    int
	// env names the variable that a scalar of a Document came from.
	env string
}

// put sets a member, or removes it when there is nothing to hold. An empty object is something; an empty list is not.
func (v *value) put(key string, member *value) {
	if member == nil || member.shape.form > object && member.empty() {
		delete(v.members, key)
		return
	}
	if v.members == nil {
		v.members = map[string]*value{}
	}
	v.members[key] = member
}

func (v *value) empty() bool {
	return v == nil || v.text == "" && len(v.items) == 0 && len(v.members) == 0
}

func (v *value) member(key string) *value {
	if v == nil {
		return nil
	}
	return v.members[key]
}

func (v *value) list() []*value {
	if v == nil {
		return nil
	}
	return v.items
}

// keys returns the keys that are present: an object's in its shape's order, a map's sorted.
func (v *value) keys() []string {
	switch {
	case v == nil:
		return nil
	case v.shape.form != object:
		return slices.Sorted(maps.Keys(v.members))
	}
	keys := make([]string, 0, len(v.members))
	for _, f := range v.shape.fields() {
		if v.members[f.name] != nil {
			keys = append(keys, f.name)
		}
	}
	return keys
}

func (v *value) int() int64 {
	n, _ := strconv.ParseInt(v.String(), 10, 64)
	return n
}

// String returns a scalar's text, and the JSON of anything else.
func (v *value) String() string {
	switch {
	case v == nil:
		return ""
	case v.shape.scalar():
		return v.text
	default:
		return string(v.json())
	}
}

func (v *value) json() []byte {
	var out bytes.Buffer
	texts := json.NewEncoder(&out)
	texts.SetEscapeHTML(false)
	v.writeJSON(&out, func(text string) {
		_ = texts.Encode(text) // a buffer takes any string
		out.Truncate(out.Len() - len("\n"))
	})
	return out.Bytes()
}

func (v *value) writeJSON(out *bytes.Buffer, quote func(string)) {
	switch {
	case v.shape.form == bare, v.shape == amountShape && !strings.HasSuffix(v.text, "%"):
		out.WriteString(cmp.Or(v.text, "null"))
	case v.shape.scalar():
		quote(v.text)
	case v.shape.form == list:
		out.WriteByte('[')
		for i, item := range v.items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out, quote)
		}
		out.WriteByte(']')
	default:
		out.WriteByte('{')
		for i, key := range v.keys() {
			if i > 0 {
				out.WriteByte(',')
			}
			quote(key)
			out.WriteByte(':')
			v.members[key].writeJSON(out, quote)
		}
		out.WriteByte('}')
	}
}
