package sandbox

import (
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

// idOf gives a resource that always exists its id.
func idOf(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64() >> 1
}

func fingerprint(parts ...any) *string {
	h := fnv.New64a()
	_, _ = fmt.Fprintln(h, parts...)
	return new(base64.StdEncoding.EncodeToString(h.Sum(nil)))
}

// digest is the fingerprint of a whole message.
func digest(m proto.Message) *string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // what was decoded can be encoded
	return fingerprint(string(data))
}

// Google's timestamps are in Pacific time.
var pacific = time.FixedZone("", -8*60*60)

func stamp(t time.Time) *string {
	return new(t.In(pacific).Format("2006-01-02T15:04:05.000-07:00"))
}

// fill sets an absent field to Google's default.
func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// fillText is [fill] for fields where Google reads "" as absent.
func fillText(field **string, value string) {
	if *field == nil || **field == "" {
		*field = &value
	}
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// firstKey returns the least key whose value matches, or "".
func firstKey[V any](m map[string]V, matches func(V) bool) (first string) {
	for key, value := range m {
		if (first == "" || key < first) && matches(value) {
			first = key
		}
	}
	return first
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func percentUp(n, percent int) int { return (n*percent + 99) / 100 }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// sooner reads the zero time as never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
