package plan

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"
)

// googleDescriptions has Google's comment on each field, by the message's name in the schema. They are from
// cloud.google.com/go, copyright Google LLC, under the Apache License 2.0. To renew them, run:
// go test ./internal/plan -run TestGoogleDescriptions -update
//
//go:embed descriptions.json
var googleDescriptions []byte

// Schema returns the JSON Schema of a file as people write it, made from the shapes that read it. A file may be a base
// or a patch on one, so no key is required and each may be null.
func Schema() *jsonschema.Schema {
	w := schemaWriter{definitions: map[string]*jsonschema.Schema{}}
	_ = json.Unmarshal(googleDescriptions, &w.google) // a test holds the file to its format
	root := w.object(fileShape(), "")
	root.Types = []string{"object"}
	root.Properties["$schema"] = &jsonschema.Schema{Type: "string"}
	root.Properties[ExtendsKey] = &jsonschema.Schema{Type: "string", Description: ownDescriptions[ExtendsKey]}
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "Drover plan", w.definitions
	return root
}

// fileShape has the keys of a plan and of a campaign.
func fileShape() *shape {
	fields := slices.Clone(planShape().fields())
	for _, f := range campaignShape().fields() {
		if f.name == "kind" {
			fields[slices.IndexFunc(fields, func(own field) bool { return own.name == f.name })].shape = choiceOf(slices.Concat(kindShape.choices, f.shape.choices)...)
		} else if planShape().member(f.name) == nil {
			fields = append(fields, f)
		}
	}
	return objectOf(fields...)
}

type schemaWriter struct {
	definitions map[string]*jsonschema.Schema
	google      map[string]map[string]string
}

// of returns the schema of a shape. The path, which has no indexes, finds the descriptions of Drover's own keys.
func (w *schemaWriter) of(s *shape, path string) *jsonschema.Schema {
	switch {
	case s.form == list:
		return &jsonschema.Schema{Types: []string{"array", "null"}, Items: w.of(s.elem, path)}
	case s.form == dict:
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: w.of(s.elem, path)}
	case s.scalar():
		return scalarSchema(s)
	case s.message == "":
		return w.object(s, path)
	}
	name := definitionName(s.message)
	if w.definitions[name] == nil {
		w.definitions[name] = &jsonschema.Schema{} // first, since a message may hold itself
		*w.definitions[name] = *w.message(s, path)
	}
	return &jsonschema.Schema{Ref: "#/definitions/" + name}
}

// definitionName shortens google.cloud.compute.v1.Disk to compute.Disk.
func definitionName(message string) string {
	return strings.NewReplacer("google.cloud.", "", "google.", "", ".v1.", ".").Replace(message)
}

// message adds the other spellings of one of Google's messages.
func (w *schemaWriter) message(s *shape, path string) *jsonschema.Schema {
	googles, items := w.object(s, path), s.member("items")
	if items == nil {
		return googles
	}
	spellings := []*jsonschema.Schema{googles, w.of(items, path)}
	if s.message == metadataMessage {
		spellings = append(spellings, w.of(textMapShape, path))
	}
	return &jsonschema.Schema{AnyOf: spellings}
}

func nothing() *jsonschema.Schema { return &jsonschema.Schema{Not: &jsonschema.Schema{}} }

func (w *schemaWriter) object(s *shape, path string) *jsonschema.Schema {
	schema := &jsonschema.Schema{Types: []string{"object", "null"}, Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing()}
	for _, f := range s.fields() {
		if f.shape.secret {
			continue
		}
		at := Member(path, f.name)
		property := w.of(f.shape, at)
		property.Description = cmp.Or(ownDescriptions[at], w.google[definitionName(s.message)][f.name])
		schema.Properties[f.name], schema.PropertyOrder = property, append(schema.PropertyOrder, f.name)
	}
	return schema
}

func scalarSchema(s *shape) *jsonschema.Schema {
	orText := func(kind, pattern string) *jsonschema.Schema {
		return &jsonschema.Schema{Types: []string{kind, "string", "null"}, Pattern: "^(" + pattern + ")$"}
	}
	switch {
	case s.choices != nil:
		choices := []any{}
		for _, choice := range s.offered() {
			choices = append(choices, choice)
		}
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Enum: choices}, {Types: []string{"string", "null"}, Pattern: "^(" + inAnyCase(s.offered()...) + ")$"}}}
	case s.wants == wantsGigabytes:
		return orText("integer", `\d+( ?[Gg][Ii]?[Bb]?)?`)
	}
	switch s {
	case boolShape:
		return orText("boolean", inAnyCase("true", "false", "yes", "no", "on", "off"))
	case int32Shape, int64Shape, uint32Shape, uint64Shape:
		return orText("integer", `-?\d+`)
	case floatShape, doubleShape:
		return orText("number", `[-+.\deE]+`)
	case amountShape:
		return orText("integer", `\d+ ?%?`)
	case secondsShape, durationShape:
		duration := orText("integer", `0|([\d.]+(ns|us|ms|s|m|h))+`)
		duration.Maximum = new(0.0) // any other number needs its unit
		return duration
	default:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean", "null"}}
	}
}

// inAnyCase returns a pattern for any of the words. JSON Schema's patterns have no flag for that.
func inAnyCase(words ...string) string {
	patterns := make([]string, len(words))
	for i, word := range words {
		for _, c := range word {
			if unicode.IsLetter(c) {
				patterns[i] += fmt.Sprintf("[%c%c]", unicode.ToUpper(c), unicode.ToLower(c))
			} else {
				patterns[i] += regexp.QuoteMeta(string(c))
			}
		}
	}
	return strings.Join(patterns, "|")
}
