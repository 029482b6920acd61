package decide

import (
	"encoding/json"
	"regexp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"drover/internal/plan"
)

// fieldOf returns a message's field by its name in JSON, or nil.
func fieldOf(message proto.Message, name string) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByJSONName(name)
}

// copyFields makes the named fields of one message those of another of its type.
func copyFields(to, from proto.Message, names ...string) {
	for _, name := range names {
		if field := fieldOf(to, name); from.ProtoReflect().Has(field) {
			to.ProtoReflect().Set(field, from.ProtoReflect().Get(field))
		} else {
			to.ProtoReflect().Clear(field)
		}
	}
}

// only returns a message with nothing but the named fields of another.
func only[M proto.Message](from M, names ...string) M {
	part := from.ProtoReflect().New().Interface().(M)
	copyFields(part, from, names...)
	return part
}

// without returns a copy of a message that lacks the named fields.
func without[M proto.Message](from M, names ...string) M {
	rest := proto.CloneOf(from)
	for _, name := range names {
		rest.ProtoReflect().Clear(fieldOf(rest, name))
	}
	return rest
}

// changedFields names the fields in which two messages differ, in the order of their type. The order of an unordered
// list does not count, nor does an empty message.
func changedFields[M proto.Message](older, newer M) (names []string) {
	fields := newer.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		name := fields.Get(i).JSONName()
		was, is := only(older, name), only(newer, name)
		if !proto.Equal(was, is) && len(meaningful(was, is)) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// placed puts a message where a plan would hold it.
func placed(message proto.Message) *plan.Plan {
	switch m := message.(type) {
	case *computepb.Instance:
		return &plan.Plan{VM: m}
	case *computepb.NetworkInterface:
		return &plan.Plan{VM: &computepb.Instance{NetworkInterfaces: []*computepb.NetworkInterface{m}}}
	case *computepb.Disk:
		return &plan.Plan{Disks: []*computepb.Disk{m}}
	case *computepb.ResourcePolicy:
		return &plan.Plan{ResourcePolicies: []*computepb.ResourcePolicy{m}}
	case *computepb.InstanceGroup:
		return &plan.Plan{InstanceGroup: m}
	case *containerpb.NodeConfig:
		return &plan.Plan{NodePool: &containerpb.NodePool{Config: m}}
	default:
		return &plan.Plan{NodePool: message.(*containerpb.NodePool)}
	}
}

// meaningful compares two messages where a plan would hold them, since package plan knows which lists are unordered.
func meaningful(older, newer proto.Message) []plan.Change {
	return slices.DeleteFunc(plan.Diff(placed(older), placed(newer)), func(change plan.Change) bool {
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
	return decode(fullLinks.ReplaceAll(plan.Canonical(message), nil), message.ProtoReflect().New().Interface().(M))
}

// alreadySo reports whether the cloud has all that a plan changes in one field, as when it comes to state a default.
func alreadySo[M proto.Message](name string, live, older, newer M) bool {
	live = relative(only(live, name))
	after := patched(live, records(only(older, name), only(newer, name)))
	return !slices.ContainsFunc(meaningful(live, after), func(change plan.Change) bool {
		return change.Old != "" || change.New != "false" && change.New != "0"
	})
}

// marshal encodes plain data.
func marshal[T any](value T) json.RawMessage {
	body, _ := json.Marshal(value)
	return body
}

// minus returns the items that others lacks.
func minus[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}
