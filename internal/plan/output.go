package plan

import (
	"slices"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// OutputOnly reports whether an API marks a field as one that only Google writes. GKE's does so. Compute Engine's says it
// only in prose.
func OutputOnly(field protoreflect.FieldDescriptor) bool {
	behaviours, _ := proto.GetExtension(field.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviours, annotations.FieldBehavior_OUTPUT_ONLY)
}

// WithoutOutput returns a copy of a message that lacks the fields marked as output only, at any depth.
func WithoutOutput[M proto.Message](message M) M {
	message = proto.CloneOf(message)
	clearOutput(message.ProtoReflect())
	return message
}

func clearOutput(m protoreflect.Message) {
	for field, value := range m.Range {
		switch {
		case OutputOnly(field):
			m.Clear(field)
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				clearOutput(value.List().Get(i).Message())
			}
		default:
			clearOutput(value.Message())
		}
	}
}
