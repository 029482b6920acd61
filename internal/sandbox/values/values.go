// Package values fills in the fields that Google does: defaults, ids,
// fingerprints and timestamps. It also has the arithmetic and the searches that services share.
package values

import (
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// StableID gives a resource that always exists its id.
func StableID(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64() >> 1
}

// Fingerprint returns a hash of the parts, in Google's form.
func Fingerprint(parts ...any) *string {
	h := fnv.New64a()
	_, _ = fmt.Fprintln(h, parts...)
	return new(base64.StdEncoding.EncodeToString(h.Sum(nil)))
}

// Digest is the fingerprint of a whole message.
func Digest(m proto.Message) *string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // what was decoded can be encoded
	return Fingerprint(string(data))
}

// Google's timestamps are in Pacific time.
var pacific = time.FixedZone("", -8*60*60)

// Timestamp formats a time as Compute Engine does.
func Timestamp(t time.Time) *string {
	return new(t.In(pacific).Format("2006-01-02T15:04:05.000-07:00"))
}

// Fill sets an absent field to Google's default.
func Fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// FillText is [Fill] for fields where Google reads "" as absent.
func FillText(field **string, value string) {
	if *field == nil || **field == "" {
		*field = &value
	}
}

// Optional returns nil for "".
func Optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// SortedKeys gives a map a fixed order.
func SortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// FirstKey returns the least key whose value matches, or "".
func FirstKey[V any](m map[string]V, matches func(V) bool) (first string) {
	for key, value := range m {
		if (first == "" || key < first) && matches(value) {
			first = key
		}
	}
	return first
}

// Find returns the first item that matches, or the zero value.
func Find[T any](items []T, matches func(T) bool) (none T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return none
}

// Filter returns a new list of the items that match.
func Filter[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// Map returns what convert makes of each item.
func Map[T, R any](items []T, convert func(T) R) (converted []R) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Count returns how many of the conditions hold.
func Count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// PercentUp returns a percentage of n, rounded up.
func PercentUp(n, percent int) int { return (n*percent + 99) / 100 }

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// WorldBegan is when the resources that always exist were made.
var WorldBegan = time.Date(2026, time.December, 1, 17, 0, 0, 0, time.UTC)

// NamesUnder returns the rest of each key that has the prefix, in no order.
func NamesUnder[T any](stored map[string]T, prefix string) (names []string) {
	for key := range stored {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// CopyShared copies the fields that two kinds of message have in common.
func CopyShared(from, to proto.Message) {
	target := to.ProtoReflect()
	proto.Clone(from).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if twin := target.Descriptor().Fields().ByName(field.Name()); twin != nil {
			target.Set(twin, value)
		}
		return true
	})
}
