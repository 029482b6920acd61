package terraform

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"drover/internal/plan"
)

// row is a line of the table: an argument or block of the provider, and the field of a plan that it stands for.
type row struct {
	form form
	// name is the provider's. path is the plan's, from the enclosing row's field; an empty one is that field itself.
	name, path string
	rows       []row

	// codec is set where the two sides hold a value in different shapes.
	codec *codec
	// refers is the collection of the resources that the value names.
	refers plan.Collection
	// usual is what Google assumes, and so goes without saying in a plan.
	usual any
	// fallback is written when the plan is silent: the provider requires the argument, or assumes another value.
	// For a block it is written in place of an empty one.
	fallback any
	// zeroCounts is set where false or 0 is not the same as silence.
	zeroCounts bool
	// unread is set where the provider does not read the value back, and so would change a resource that it imports.
	unread bool
	// key is the argument that holds the key of a map's entry.
	key string
	// picks chooses the entries of a list that this block stands for, and marks is what says so in each.
	picks func(object) bool
	marks object
}

type form int

const (
	argument form = iota
	// single, list and keyed are blocks, for an object, a list of them and a map of them.
	single
	list
	keyed
	// inline rows have their fields in one object of the plan, and no block around them in Terraform.
	inline
	// implied is a field that the provider has no argument for, and gives its usual value.
	implied
)

// camel turns one of the provider's names into Google's.
func camel(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// named reads "name:path", or "name" where the path is the name in camel case.
func named(f form, spelling string, rows []row) row {
	name, path, differs := strings.Cut(spelling, ":")
	if !differs {
		path = camel(name)
	}
	return row{form: f, name: name, path: path, rows: rows}
}

func arg(spelling string) row { return named(argument, spelling, nil) }

// args lists plain arguments, apart by spaces.
func args(spellings string) row {
	var rows []row
	for spelling := range strings.FieldsSeq(spellings) {
		rows = append(rows, arg(spelling))
	}
	return inside("", rows...)
}

func block(spelling string, rows ...row) row  { return named(single, spelling, rows) }
func blocks(spelling string, rows ...row) row { return named(list, spelling, rows) }
func inside(path string, rows ...row) row     { return row{form: inline, path: path, rows: rows} }
func assumed(path string, usual any) row      { return row{form: implied, path: path, usual: usual} }

func (r row) by(key string) row             { r.form, r.key = keyed, key; return r }
func (r row) as(c *codec) row               { r.codec = c; return r }
func (r row) naming(c plan.Collection) row  { r.refers = c; return r }
func (r row) usually(v any) row             { r.usual = v; return r }
func (r row) or(v any) row                  { r.fallback = v; return r }
func (r row) evenZero() row                 { r.zeroCounts = true; return r }
func (r row) neverRead() row                { r.unread = true; return r }
func (r row) where(f func(object) bool) row { r.picks = f; return r }
func (r row) marked(path string, v any) row { r.marks = object{}; put(r.marks, path, v); return r }
func (r row) isUsual(v any) bool            { return r.usual != nil && textOf(v) == textOf(r.usual) }

// field returns what the row's path names in an object.
func (r row) field(o object) any {
	if r.path == "" {
		return o
	}
	return get(o, r.path)
}

// codec turns a plan's value into the provider's, and back.
type codec struct{ write, read func(any) any }

func same(v any) any { return v }

// eachOf changes a scalar, or each entry of a list.
func eachOf(change func(any) any) func(any) any {
	return func(v any) any {
		if items, ok := v.([]any); ok {
			return mapped(items, change)
		}
		return change(v)
	}
}

var (
	// whole is a 64-bit number, which Google's JSON holds as text.
	whole = &codec{func(v any) any { return json.Number(textOf(v)) }, same}

	shorten = eachOf(func(v any) any { return plan.ShortName(textOf(v)) })
	// bare is a name where Google may have a link.
	bare = &codec{shorten, shorten}

	// shouted is a boolean that the provider holds as TRUE or FALSE.
	shouted = &codec{
		func(v any) any { return strings.ToUpper(textOf(v)) },
		func(v any) any { return v == "TRUE" },
	}

	// pairs is a map that Google holds as a list of keys and values.
	pairs = &codec{
		func(v any) any {
			entries := object{}
			for _, item := range objectsOf(v) {
				entries[textOf(item["key"])] = textOf(item["value"])
			}
			return entries
		},
		func(v any) any {
			var items []any
			for _, key := range slices.Sorted(maps.Keys(objectOf(v))) {
				items = append(items, object{"key": key, "value": textOf(objectOf(v)[key])})
			}
			return items
		},
	}
)

// wrapped is a list of names that Google holds each in an object, under a key.
func wrapped(key string) *codec {
	return &codec{
		eachOf(func(v any) any { return shorten(objectOf(v)[key]) }),
		eachOf(func(v any) any { return object{key: shorten(v)} }),
	}
}
