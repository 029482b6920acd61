package plan

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// sharedChoices completes Compute's descriptors, which leave out a value when another enum of the same message has it.
var sharedChoices = map[protoreflect.Name]map[string][]string{
	"InstanceGroupManagerUpdatePolicy": {
		"instanceRedistributionType":  {"NONE", "PROACTIVE"},
		"minimalAction":               {"NONE", "REFRESH", "RESTART", "REPLACE"},
		"mostDisruptiveAllowedAction": {"NONE", "REFRESH", "RESTART", "REPLACE"},
		"type":                        {"PROACTIVE"},
	},
	"InstanceGroupManagerInstanceLifecyclePolicy": {
		"onFailedHealthCheck": {"DO_NOTHING", "REPAIR"},
	},
}

var messageShapes sync.Map // protoreflect.MessageDescriptor to *shape

// shapeOfMessage returns the shape of a message's REST JSON. Fields are in alphabetical order, which no release of
// Google's library can change.
func shapeOfMessage(message protoreflect.MessageDescriptor) *shape {
	if known, ok := messageShapes.Load(message); ok {
		return known.(*shape)
	}
	s := objectOf()
	s.message = string(message.FullName())
	s.fields = sync.OnceValue(func() []field {
		fields := make([]field, message.Fields().Len())
		for i := range fields {
			descriptor := message.Fields().Get(i)
			fields[i] = field{name: descriptor.JSONName(), shape: shapeOfField(descriptor)}
			if oneOf := descriptor.ContainingOneof(); oneOf != nil && !oneOf.IsSynthetic() {
				fields[i].oneOf = string(oneOf.Name())
			}
		}
		slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
		return fields
	})
	known, _ := messageShapes.LoadOrStore(message, s)
	return known.(*shape)
}

func shapeOfField(field protoreflect.FieldDescriptor) *shape {
	switch {
	case field.IsMap():
		return dictOf(shapeOfElement(field.MapValue()))
	case field.IsList():
		return listOf(shapeOfElement(field))
	default:
		return shapeOfElement(field)
	}
}

func shapeOfElement(field protoreflect.FieldDescriptor) *shape {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return boolShape
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return sized(field, int32Shape)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return sized(field, int64Shape)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return uint32Shape
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return uint64Shape
	case protoreflect.FloatKind:
		return floatShape
	case protoreflect.DoubleKind:
		return doubleShape
	case protoreflect.EnumKind:
		return choiceOf(valuesOf(field.Enum())...)
	case protoreflect.MessageKind:
		return shapeOfNested(field.Message())
	default:
		return shapeOfString(field)
	}
}

func shapeOfNested(message protoreflect.MessageDescriptor) *shape {
	switch message.FullName() {
	case "google.protobuf.BoolValue":
		return boolShape
	case "google.protobuf.Duration":
		return secondsShape
	case "google.protobuf.Timestamp":
		return instantShape
	default:
		return shapeOfMessage(message)
	}
}

// shapeOfString finds Compute's enums, which are string fields beside a nested enum of the same name.
func shapeOfString(field protoreflect.FieldDescriptor) *shape {
	message, name := field.ContainingMessage(), field.JSONName()
	if message.Name() == "CustomerEncryptionKey" && (name == "rawKey" || name == "rsaEncryptedKey") {
		return secretShape
	}
	enum := message.Enums().ByName(protoreflect.Name(strings.ToUpper(name[:1]) + name[1:]))
	if enum == nil {
		return textShape
	}
	// The first value is the generator's own, and unknown to the API.
	s := choiceOf(slices.Concat(valuesOf(enum)[1:], sharedChoices[message.Name()][name])...)
	s.open = true
	return s
}

func valuesOf(enum protoreflect.EnumDescriptor) []string {
	names := make([]string, enum.Values().Len())
	for i := range names {
		names[i] = string(enum.Values().Get(i).Name())
	}
	return names
}
