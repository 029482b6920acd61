package steps

import (
	"encoding/json"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"drover/internal/collect"
	"drover/internal/plan"
)

// blank returns an empty message of another's type.
func blank[M proto.Message](like M) M { return like.ProtoReflect().New().Interface().(M) }

// FieldOf returns a message's field by its name in JSON, or nil.
func FieldOf(message proto.Message, name string) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByJSONName(name)
}

// CopyFields makes the named fields of one message those of another of its type.
func CopyFields(to, from proto.Message, names ...string) {
	for _, name := range names {
		if field := FieldOf(to, name); from.ProtoReflect().Has(field) {
			to.ProtoReflect().Set(field, from.ProtoReflect().Get(field))
		} else {
			to.ProtoReflect().Clear(field)
		}
	}
}

// Only returns a message with nothing but the named fields of another.
func Only[M proto.Message](from M, names ...string) M {
	part := blank(from)
	CopyFields(part, from, names...)
	return part
}

// Without returns a copy of a message that lacks the named fields.
func Without[M proto.Message](from M, names ...string) M {
	rest := proto.CloneOf(from)
	for _, name := range names {
		rest.ProtoReflect().Clear(FieldOf(rest, name))
	}
	return rest
}

// ChangedFields names the fields in which two messages differ, in the order of their type. The order of an unordered
// list does not count, nor does an empty message.
func ChangedFields[M proto.Message](older, newer M) (names []string) {
	fields := newer.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		name := fields.Get(i).JSONName()
		was, is := Only(older, name), Only(newer, name)
		if !proto.Equal(was, is) && len(MeaningfulChanges(was, is)) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// MeaningfulChanges compares two messages where a plan would hold them, since package plan knows which lists are unordered.
func MeaningfulChanges(older, newer proto.Message) []plan.Change {
	return slices.DeleteFunc(plan.Diff(plan.Holding(older), plan.Holding(newer)), func(change plan.Change) bool {
		blankLabel := change.Old+change.New == `""` && usersKey.MatchString(change.Field)
		return isEmpty(change.Old) && isEmpty(change.New) && !blankLabel
	})
}

func isEmpty(shown string) bool {
	return shown == "" || shown == "{}" || shown == "[]" || shown == `""`
}

var fullLinks = regexp.MustCompile(`https://(www|compute)\.googleapis\.com/compute/[a-z0-9]+/`)

// relative returns a copy of what Google sent with its links spelt from "projects/" on, as a resolved plan spells them.
func relative[M proto.Message](message M) M {
	return Decode(fullLinks.ReplaceAll(plan.Canonical(message), nil), blank(message))
}

// AlreadySo reports whether the cloud has all that a plan changes in one field, as when it comes to state a default.
func AlreadySo[M proto.Message](name string, live, older, newer M) bool {
	live = relative(Only(live, name))
	if !DiffersIn(older, newer, name) {
		older = blank(older) // a default that is no longer stated takes nothing away
	}
	after := Patched(live, Records(Only(older, name), Only(newer, name)))
	return !DiffersIn(live, after, name)
}

// Marshal encodes plain data.
func Marshal[T any](value T) json.RawMessage {
	body, _ := json.Marshal(value)
	return body
}

// Optional returns nil for empty text.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// LinksOf reads a list of links.
func LinksOf(texts []string) []plan.Link { return collect.Map(texts, plan.LinkOf) }
