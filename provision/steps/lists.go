package steps

import (
	"slices"

	"drover/internal/plan"
)

// Minus returns the items that others lacks.
func Minus[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// SortedSet returns the items of some lists in order, each once.
func SortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Find returns the first item that matches, or else the zero value and false.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Map returns what a function makes of each item.
func Map[T, U any](items []T, of func(T) U) (all []U) {
	for _, item := range items {
		all = append(all, of(item))
	}
	return all
}

// LinksOf reads a list of links.
func LinksOf(texts []string) []plan.Link { return Map(texts, plan.LinkOf) }
