package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/values"
)

// Decode reads a request body, refusing unknown fields and enum values.
func Decode(body []byte, into proto.Message) error {
	if len(body) == 0 {
		return nil
	}
	// Google ignores a null in a list, and Terraform's provider sends them.
	var document any
	if err := readJSON(body, &document); err != nil {
		return err
	}
	body, err := json.Marshal(withoutNullItems(document))
	if err != nil {
		return err
	}
	if err := protojson.Unmarshal(body, into); err != nil {
		return apierror.BadPayload(err)
	}
	return checkEnums(into.ProtoReflect(), "resource")
}

// readJSON keeps 64-bit integers whole.
func readJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return apierror.BadPayload(err)
	}
	return nil
}

func withoutNullItems(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = withoutNullItems(inner)
		}
	case []any:
		for i, inner := range value {
			value[i] = withoutNullItems(inner)
		}
		return slices.DeleteFunc(value, func(item any) bool { return item == nil })
	}
	return value
}

// DecodeChange reads a PUT, or applies a PATCH to current as JSON merge patch:
// objects merge, lists and instance selections are replaced whole, and null deletes.
func DecodeChange(r *Call, current, into proto.Message) error {
	if !strings.HasPrefix(r.Route, http.MethodPatch) {
		return Decode(r.Body, into)
	}
	stored, err := protojson.Marshal(current)
	if err != nil {
		return err
	}
	var base, patch map[string]any
	if err := cmp.Or(readJSON(stored, &base), readJSON(r.Body, &patch)); err != nil {
		return err
	}
	merged, err := json.Marshal(mergePatch(base, patch))
	if err != nil {
		return err
	}
	return Decode(merged, into)
}

func mergePatch(base, patch map[string]any) map[string]any {
	if base == nil {
		base = map[string]any{}
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(base, key)
		case map[string]any:
			inner, _ := base[key].(map[string]any)
			if key == "instanceSelections" {
				maps.DeleteFunc(inner, func(name string, _ any) bool { return value[name] != nil })
			}
			base[key] = mergePatch(inner, value)
		default:
			base[key] = value
		}
	}
	return base
}

// checkEnums does what protojson cannot: computepb holds enums as strings.
func checkEnums(m protoreflect.Message, at string) error {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) {
			continue
		}
		name, value := at+"."+field.JSONName(), m.Get(field)
		var err error
		switch {
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
				err = checkEnumValue(field.MapValue(), item, name+"."+key.String())
				return err == nil
			})
		case field.IsList():
			for j := 0; j < value.List().Len() && err == nil; j++ {
				err = checkEnumValue(field, value.List().Get(j), fmt.Sprintf("%s[%d]", name, j))
			}
		case enumOf(field) != nil && value.String() == "":
			m.Clear(field) // Google reads an empty enum as unset
		default:
			err = checkEnumValue(field, value, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlisted are the values that computepb's enums leave out, and name only in comments.
var unlisted = map[protoreflect.Name][]string{
	"InstanceRedistributionType":  {"NONE", "PROACTIVE"},
	"MinimalAction":               {"NONE", "REFRESH", "RESTART", "REPLACE"},
	"MostDisruptiveAllowedAction": {"NONE", "REFRESH", "RESTART", "REPLACE"},
	"OnFailedHealthCheck":         {"DO_NOTHING", "REPAIR"},
	"Type":                        {"PROACTIVE"},
}

// enumOf returns the sibling enum that has a string field's name, or nil.
func enumOf(field protoreflect.FieldDescriptor) protoreflect.EnumDescriptor {
	enums := field.ContainingMessage().Enums()
	for i := range enums.Len() {
		if field.Kind() == protoreflect.StringKind && strings.EqualFold(string(enums.Get(i).Name()), field.JSONName()) {
			return enums.Get(i)
		}
	}
	return nil
}

func checkEnumValue(field protoreflect.FieldDescriptor, value protoreflect.Value, at string) error {
	if field.Message() != nil {
		return checkEnums(value.Message(), at)
	}
	enum := enumOf(field)
	if enum == nil || slices.Contains(unlisted[enum.Name()], value.String()) {
		return nil
	}
	// Number 0 is the client library's own UNDEFINED_... value.
	if known := enum.Values().ByName(protoreflect.Name(value.String())); known == nil || known.Number() == 0 {
		return apierror.Invalid(at, value.String(), "Unknown value of %s.", enum.Name())
	}
	return nil
}

// Message is a pointer to the proto message M.
type Message[M any] interface {
	*M
	proto.Message
}

// WithBody decodes a call's body for a handler that also takes the call's target.
func WithBody[T, R, M any, P Message[M]](do func(*Call, T, P) (R, error)) func(*Call, T) (R, error) {
	return func(r *Call, target T) (result R, err error) {
		body := P(new(M))
		if err := Decode(r.Body, body); err != nil {
			return result, err
		}
		return do(r, target, body)
	}
}

// DecodeStruct is [Decode] for a resource that Google's Go client has no message for.
func DecodeStruct(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return apierror.BadPayload(err)
	}
	return nil
}

const namePattern = "(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)"

// ValidName matches what Compute Engine takes as a name.
var ValidName = regexp.MustCompile("^" + namePattern + "$")

// CheckName refuses a name that Compute Engine would.
func CheckName(field, name string) error {
	if !ValidName.MatchString(name) {
		return apierror.Invalid(field, name, "Must be a match of regex '%s'", namePattern)
	}
	return nil
}

var (
	validLabelKey   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$`)
	validLabelValue = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]*$`)
)

// CheckLabels refuses the labels that Compute Engine would.
func CheckLabels(field string, labels map[string]string) error {
	for _, key := range values.SortedKeys(labels) {
		tooLong := max(utf8.RuneCountInString(key), utf8.RuneCountInString(labels[key])) > 63
		if tooLong || !validLabelKey.MatchString(key) || !validLabelValue.MatchString(labels[key]) {
			return apierror.Invalid(field+".labels", key, "Labels take at most 63 lowercase letters, digits, underscores and dashes.")
		}
	}
	return nil
}

// CheckFingerprint refuses a fingerprint that is not the current one.
func CheckFingerprint(current, sent string) error {
	if current != sent {
		return apierror.StaleFingerprint()
	}
	return nil
}
