package api

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"drover/internal/plan"
)

// comments has those of this package's structs, as Type and Type.jsonName. After changing one, run:
// go test ./handlers/api -run TestComments -update
//
//go:embed comments.json
var comments []byte

// schemas makes the JSON Schemas of Go types, with a component for each named struct.
type schemas struct {
	named map[string]*jsonschema.Schema
	// known has what stands for a type wherever it is used.
	known    map[reflect.Type]*jsonschema.Schema
	comments map[string]string
	err      error
}

func newSchemas() *schemas {
	s := &schemas{named: map[string]*jsonschema.Schema{}, known: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
	}}
	s.err = json.Unmarshal(comments, &s.comments)
	return s
}

func (s *schemas) ofAnswer(t reflect.Type) *jsonschema.Schema {
	if t == nil {
		return nil
	}
	s.register(t)
	return s.infer(t, s.known)
}

// ofRequest spells a body out, since a request is stricter than an answer about unknown fields, and may leave out any.
func (s *schemas) ofRequest(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Slice {
		return &jsonschema.Schema{Type: "array", Items: s.ofRequest(t.Elem())}
	}
	schema := s.define(t)
	schema.Required, schema.AdditionalProperties = nil, &jsonschema.Schema{Not: &jsonschema.Schema{}}
	return schema
}

// register makes a component of each named struct within a type.
func (s *schemas) register(t reflect.Type) {
	switch kind := t.Kind(); {
	case s.known[t] != nil:
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
		s.register(t.Elem())
	case kind == reflect.Struct && t.Name() != "":
		name := componentName(t)
		s.known[t] = &jsonschema.Schema{Ref: "#/components/schemas/" + name} // first, since it may hold itself
		s.named[name] = s.define(t)
	}
}

// componentName has the package before the name of a type that is not the API's own.
func componentName(t reflect.Type) string {
	if t.PkgPath() == reflect.TypeFor[Failure]().PkgPath() {
		return t.Name()
	}
	return plan.Capitalize(path.Base(t.PkgPath())) + t.Name()
}

// define spells out a struct, with the fields of those that it embeds.
func (s *schemas) define(t reflect.Type) *jsonschema.Schema {
	fields, spelledOut := reflect.VisibleFields(t), []reflect.Type{t}
	for _, field := range fields {
		if field.Anonymous {
			spelledOut = append(spelledOut, field.Type)
		} else if field.IsExported() {
			s.register(field.Type)
		}
	}
	known := maps.Clone(s.known)
	maps.DeleteFunc(known, func(t reflect.Type, _ *jsonschema.Schema) bool { return slices.Contains(spelledOut, t) })
	schema := s.infer(t, known)
	schema.Description = s.comments[componentName(t)]
	for _, owner := range slices.Backward(spelledOut) {
		for name, property := range schema.Properties {
			if comment := s.comments[componentName(owner)+"."+name]; comment != "" {
				property.Description = comment
			}
		}
	}
	return schema
}

func (s *schemas) infer(t reflect.Type, known map[reflect.Type]*jsonschema.Schema) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		s.err = errors.Join(s.err, err)
		return &jsonschema.Schema{}
	}
	asPromised(schema)
	return schema
}

// asPromised holds a schema to the API's promises, which Go's types cannot make: fields may be added, and
// only a scalar that is always present may be null.
func asPromised(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) > 0 {
		schema.Type = strings.Join(slices.DeleteFunc(schema.Types, func(kind string) bool { return kind == "null" }), "")
		schema.Types = nil
	}
	if extra := schema.AdditionalProperties; extra != nil && extra.Not != nil {
		schema.AdditionalProperties = nil
	}
	asPromised(schema.Items)
	asPromised(schema.AdditionalProperties)
	for name, property := range schema.Properties {
		isScalar := property.Ref == "" && property.Items == nil && property.AdditionalProperties == nil
		if !isScalar || !slices.Contains(schema.Required, name) {
			asPromised(property)
		}
	}
}
