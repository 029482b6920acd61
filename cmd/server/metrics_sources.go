package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/internal/promql"
)

// metricsSources are what --metrics-source defines.
type metricsSources []promql.Source

func newMetricsSources(f *flags) *metricsSources {
	sources := new(metricsSources)
	// A URL may hold a comma, so only spaces part one source from the next.
	f.Var(repeated{spaces, sources.add}, "metrics-source", "A Prometheus that metric gates may name, as `NAME=URL`; repeat for several")
	return sources
}

func (s *metricsSources) add(text string) error {
	name, target, found := strings.Cut(text, "=")
	if !found || !hookName.MatchString(name) {
		return errors.New("write NAME=URL, with a name of lower-case letters, digits and hyphens")
	}
	if slices.ContainsFunc(*s, func(source promql.Source) bool { return source.Name == name }) {
		return fmt.Errorf("the source %s is defined twice", name)
	}
	var parsed address
	if err := parsed.Set(target); err != nil {
		return err
	}
	if strings.Contains(parsed.Path, "/api/v1/query") {
		return errors.New("leave /api/v1/query out of the URL, since Drover adds it")
	}
	*s = append(*s, promql.Source{Name: name, URL: target})
	return nil
}
