package plan

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Canonical returns the REST JSON of one of Google's messages. Unlike protojson's, its bytes are the same in every
// release, and it holds the false and 0 that a plan states in GKE's messages.
func Canonical(message proto.Message) []byte {
	return valueOfMessage(message.ProtoReflect()).json()
}

// GKE's messages cannot tell a stated false or 0 from silence. Such a field is marked among the message's unknown
// fields, where the mark follows the message through clones and moves, and protojson ignores it.
func markZero(message protoreflect.Message, field protoreflect.FieldDescriptor) {
	mark := protowire.AppendTag(message.GetUnknown(), field.Number(), protowire.VarintType)
	message.SetUnknown(protowire.AppendVarint(mark, 0))
}

func markedZeros(message protoreflect.Message) []protoreflect.FieldDescriptor {
	var fields []protoreflect.FieldDescriptor
	for marks := message.GetUnknown(); len(marks) > 0; {
		number, _, size := protowire.ConsumeField(marks)
		if size < 0 {
			break
		}
		if field := message.Descriptor().Fields().ByNumber(number); field != nil && !message.Has(field) {
			fields = append(fields, field)
		}
		marks = marks[size:]
	}
	return fields
}

// States reports whether a message sets the field of this JSON name, counting a false or 0 stated in a plan.
func States(message proto.Message, name string) bool {
	m := message.ProtoReflect()
	field := m.Descriptor().Fields().ByJSONName(name)
	return m.Has(field) || slices.Contains(markedZeros(m), field)
}

func valueOfMessage(message protoreflect.Message) *value {
	v := &value{shape: shapeOfMessage(message.Descriptor())}
	add := func(field protoreflect.FieldDescriptor, held protoreflect.Value) bool {
		v.put(field.JSONName(), valueOfField(v.shape.member(field.JSONName()), field, held))
		return true
	}
	message.Range(add)
	for _, field := range markedZeros(message) {
		add(field, field.Default())
	}
	return v
}

func valueOfField(s *shape, field protoreflect.FieldDescriptor, held protoreflect.Value) *value {
	v := &value{shape: s}
	switch s.form {
	case object:
		return valueOfMessage(held.Message())
	case list:
		for i := range held.List().Len() {
			v.items = append(v.items, valueOfField(s.elem, field, held.List().Get(i)))
		}
	case dict:
		held.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
			v.put(key.String(), valueOfField(s.elem, field.MapValue(), entry))
			return true
		})
	default:
		v.text = textOfScalar(field, held)
	}
	return v
}

func textOfScalar(field protoreflect.FieldDescriptor, held protoreflect.Value) string {
	switch field.Kind() {
	case protoreflect.FloatKind:
		return strconv.FormatFloat(held.Float(), 'f', -1, 32)
	case protoreflect.DoubleKind:
		return formatNumber(held.Float())
	case protoreflect.BytesKind:
		return base64.StdEncoding.EncodeToString(held.Bytes())
	case protoreflect.MessageKind:
		text, _ := protojson.Marshal(held.Message().Interface()) // fails only for a time out of all range
		return strings.Trim(string(text), `"`)
	case protoreflect.EnumKind:
		if named := field.Enum().Values().ByNumber(held.Enum()); named != nil {
			return string(named.Name())
		}
	default:
	}
	return held.String()
}

// fill sets an empty message from a value of its shape.
func fill(message protoreflect.Message, v *value) {
	for _, name := range v.keys() {
		field, member := message.Descriptor().Fields().ByJSONName(name), v.members[name]
		switch member.shape.form {
		case list:
			items := message.Mutable(field).List()
			for _, item := range member.items {
				items.Append(held(field, item, items.NewElement()))
			}
		case dict:
			entries := message.Mutable(field).Map()
			for key, entry := range member.members {
				entries.Set(protoreflect.ValueOfString(key).MapKey(), held(field.MapValue(), entry, entries.NewValue()))
			}
		default:
			message.Set(field, held(field, member, message.NewField(field)))
			if !message.Has(field) && member.text != "" {
				markZero(message, field)
			}
		}
	}
}

// held converts a value that its shape has accepted, so no conversion here can fail.
func held(field protoreflect.FieldDescriptor, v *value, blank protoreflect.Value) protoreflect.Value {
	switch blank.Interface().(type) {
	case protoreflect.Message:
		if v.shape.scalar() {
			_ = protojson.Unmarshal(v.json(), blank.Message().Interface())
		} else {
			fill(blank.Message(), v)
		}
		return blank
	case protoreflect.EnumNumber:
		if named := field.Enum().Values().ByName(protoreflect.Name(v.text)); named != nil {
			return protoreflect.ValueOfEnum(named.Number())
		}
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(v.int()))
	case bool:
		return protoreflect.ValueOfBool(v.text == "true")
	case int32:
		return protoreflect.ValueOfInt32(int32(v.int()))
	case int64:
		return protoreflect.ValueOfInt64(v.int())
	case uint32:
		return protoreflect.ValueOfUint32(uint32(v.int()))
	case uint64:
		n, _ := strconv.ParseUint(v.text, 10, 64)
		return protoreflect.ValueOfUint64(n)
	case float32:
		n, _ := strconv.ParseFloat(v.text, 32)
		return protoreflect.ValueOfFloat32(float32(n))
	case float64:
		n, _ := strconv.ParseFloat(v.text, 64)
		return protoreflect.ValueOfFloat64(n)
	default:
		return protoreflect.ValueOfString(v.text)
	}
}
