// Package collect has the few functions on lists and maps that the standard library lacks.
package collect

import (
	"maps"
	"slices"
)

// Map returns what a function makes of each item. It is nil if there are none.
func Map[T, U any](items []T, of func(T) U) []U {
	all := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		all = append(all, of(item))
	}
	return all
}

// Strings returns the items as plain strings.
func Strings[T ~string](items []T) []string {
	return Map(items, func(item T) string { return string(item) })
}

// Find returns the first item that matches, or else the zero value and false.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// AppendNew appends an item unless the list has it already.
func AppendNew[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// Minus returns the items that others lacks.
func Minus[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// SortedSet returns the items of some lists in order, each once.
func SortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// KeysOf returns the keys of two maps in order, each once.
func KeysOf[V any](a, b map[string]V) []string {
	return SortedSet(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
}

// Merge returns a copy of a live map with the changes that lead from one map to another. Whatever is the same in those
// two stays as the live map has it.
func Merge[K comparable, V any](live, was, is map[K]V, same func(a, b V) bool) map[K]V {
	merged := map[K]V{}
	maps.Copy(merged, live)
	for key := range was {
		if _, kept := is[key]; !kept {
			delete(merged, key)
		}
	}
	for key, value := range is {
		if older, had := was[key]; !had || !same(older, value) {
			merged[key] = value
		}
	}
	return merged
}
