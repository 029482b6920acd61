package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"drover/internal/plan"
)

// object is a JSON object, as both a plan and a resource's values are. Its members are objects, []any, strings,
// json.Numbers and booleans.
type object = map[string]any

func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func objectOf(v any) object {
	o, _ := v.(object)
	return o
}

func listOf(v any) []any {
	items, _ := v.([]any)
	return items
}

// objectsOf returns the objects in a list, or an object itself. Terraform writes an empty block as null.
func objectsOf(v any) []object {
	if o, ok := v.(object); ok {
		return []object{o}
	}
	var objects []object
	for _, item := range listOf(v) {
		o := objectOf(item)
		if o == nil {
			o = object{}
		}
		objects = append(objects, o)
	}
	return objects
}

// first returns the one object of a block, or nil.
func first(v any) object {
	if objects := objectsOf(v); len(objects) > 0 {
		return objects[0]
	}
	return nil
}

func textOf(v any) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

// parent returns the object that holds the end of a dotted path, which is nil if it is absent, and the last key.
func parent(o object, path string) (object, string) {
	keys := strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		o = objectOf(o[key])
	}
	return o, keys[len(keys)-1]
}

func get(o object, path string) any {
	o, key := parent(o, path)
	return o[key]
}

// take removes the value at a path, and returns it.
func take(o object, path string) any {
	o, key := parent(o, path)
	v := o[key]
	delete(o, key)
	return v
}

// put sets the value at a path, making its parents. Nil is no value.
func put(o object, path string, v any) {
	key, rest, nested := strings.Cut(path, ".")
	switch {
	case v == nil:
	case !nested:
		o[key] = v
	default:
		if objectOf(o[key]) == nil {
			o[key] = object{}
		}
		put(objectOf(o[key]), rest, v)
	}
}

// add appends to the list at a path.
func add(o object, path string, item any) { put(o, path, append(listOf(get(o, path)), item)) }

// merge copies one object into another, sharing none of its objects and lists.
func merge(into, from object) object {
	for key, v := range from {
		if held := objectOf(into[key]); held != nil && objectOf(v) != nil {
			merge(held, objectOf(v))
		} else {
			into[key] = clone(v)
		}
	}
	return into
}

func clone(v any) any {
	switch v := v.(type) {
	case object:
		return merge(object{}, v)
	case []any:
		return mapped(v, clone)
	default:
		return v
	}
}

func mapped(items []any, change func(any) any) []any {
	changed := make([]any, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

// blank reports whether a value says nothing. Terraform writes an unset argument as the zero of its type.
func blank(v any) bool {
	switch v := v.(type) {
	case object:
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		return v == nil || v == "" || v == false || v == json.Number("0")
	}
}

// remains visits, in order, whatever a value still holds that is not blank, with its path and the last key of that.
// A visit returns whether to go on into an object or a list.
func remains(path, key string, v any, visit func(path, key string, v any) bool) {
	if blank(v) || !visit(path, key, v) {
		return
	}
	for _, member := range slices.Sorted(maps.Keys(objectOf(v))) {
		remains(plan.Member(path, member), member, objectOf(v)[member], visit)
	}
	for i, item := range listOf(v) {
		remains(plan.Item(path, i), key, item, visit)
	}
}

// leaf reports whether a value is a scalar, or a list of them.
func leaf(v any) bool {
	items := listOf(v)
	return objectOf(v) == nil && (len(items) == 0 || items[0] != nil && objectOf(items[0]) == nil)
}
