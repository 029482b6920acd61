package provision

import (
	"cmp"
	"encoding"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/request"
)

// The database holds some of Drover's types as JSON, so renaming a field of theirs would lose what a release has stored.
func TestStoredDocumentsKeepTheirFields(t *testing.T) {
	const list = "testdata/stored-fields.txt"
	fields := slices.Concat(
		fieldsOf("steps", reflect.TypeFor[job.Step]()),
		fieldsOf("holds", reflect.TypeFor[job.Hold]()),
		fieldsOf("policies", reflect.TypeFor[access.Policy]()),
		fieldsOf("jobs.timing", reflect.TypeFor[job.Timing]()),
		fieldsOf("campaigns", reflect.TypeFor[db.Campaign]()),
		fieldsOf("approvals", reflect.TypeFor[db.Approval]()),
		fieldsOf("orders.consent", reflect.TypeFor[request.Consent]()))
	for name, blank := range request.Stored {
		fields = append(fields, fieldsOf("orders."+name, reflect.TypeOf(blank))...)
	}
	listed := strings.Split(strings.TrimSpace(string(must(os.ReadFile(list)))), "\n")
	for _, field := range listed {
		if !slices.Contains(fields, field) {
			t.Errorf("databases hold %q, which would no longer be read. Keep it, or migrate it", field)
		}
	}
	for _, field := range fields {
		if !slices.Contains(listed, field) {
			t.Errorf("add to %s: %s", list, field)
		}
	}
}

// fieldsOf lists the path and kind of every value in a type's JSON.
func fieldsOf(path string, t reflect.Type) (fields []string) {
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " " + t.Name()}
	case strings.HasSuffix(path, ".Children"), strings.HasSuffix(path, ".bounds"): // which are of a type further up
		return []string{path + " " + t.Elem().Name()}
	case t.Kind() == reflect.Pointer:
		return fieldsOf(path, t.Elem())
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		return fieldsOf(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String()}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			fields = append(fields, fieldsOf(path, field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}
