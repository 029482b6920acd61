package plan

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// This file reads common spellings that are not Google's, where they can mean only one thing.

const metadataMessage = "google.cloud.compute.v1.Metadata"

// gigabyteUnit takes GiB too, since that is what Google means by GB.
var gigabyteUnit = regexp.MustCompile(`(?i) ?gi?b?$`)

// sized lets a number whose field is in GB be written with that unit.
func sized(field protoreflect.FieldDescriptor, number *shape) *shape {
	if name := field.JSONName(); !strings.HasSuffix(name, "Gb") && !strings.HasSuffix(name, "Gib") {
		return number
	}
	return &shape{form: number.form, wants: wantsGigabytes, tidy: func(typed string) (string, bool) {
		return number.tidy(gigabyteUnit.ReplaceAllString(typed, ""))
	}}
}

const wantsGigabytes = "a whole number of GB, such as 20 or 20GB"

// isPlainMapping reports whether metadata is written as keys and their values, and not as Google's message.
func isPlainMapping(node *yaml.Node) bool {
	var keys []string
	for pair := range slices.Chunk(node.Content, 2) {
		key, held := pair[0], pair[1]
		switch {
		case key.Value == "items", held.Kind != yaml.ScalarNode:
			return false
		case key.Value == "fingerprint", key.Value == "kind" && held.Value == "compute#metadata":
			continue
		}
		keys = append(keys, key.Value)
	}
	slices.Sort(keys)
	return len(keys) > 0 && !slices.Equal(keys, []string{"key", "value"}) // which is one item that lacks its list
}

// metadata reads a mapping into the items of Google's message, in the order of their keys.
func (r *reader) metadata(node *yaml.Node, v *value) {
	mapping, items := &value{shape: textMapShape}, &value{shape: v.shape.member("items"), line: node.Line}
	r.members(node, mapping)
	for _, key := range mapping.keys() {
		items.items = append(items.items, metadataItem(items.shape.elem, key, mapping.members[key]))
	}
	v.put("items", items)
}

func metadataItem(s *shape, key string, text *value) *value {
	return &value{shape: s, line: text.line, members: map[string]*value{
		"key":   {shape: textShape, text: key, line: text.line},
		"value": text,
	}}
}
