package monitoring

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/sandbox/values"
)

func sum(numbers []float64) (total float64) {
	for _, number := range numbers {
		total += number
	}
	return total
}

// reducers serve as aggregations, and with _over_time as functions.
var reducers = map[string]func([]float64) float64{
	"sum": sum, "min": slices.Min[[]float64], "max": slices.Max[[]float64],
	"avg": func(numbers []float64) float64 { return sum(numbers) / float64(len(numbers)) },
}

func (l labels) key() string { return fmt.Sprint(map[string]string(l)) }

func (p *parser) call(name string, arguments []result) result {
	reducer, overTime := strings.CutSuffix(name, "_over_time")
	ofRange := len(arguments) == 1 && arguments[0].window > 0
	switch {
	case name == "vector" && len(arguments) == 1 && arguments[0].scalar != nil:
		return result{vector: []element{{labels{}, *arguments[0].scalar}}}
	case name == "histogram_quantile" && len(arguments) == 2 && arguments[0].scalar != nil:
		return quantile(*arguments[0].scalar, p.instant(arguments[1]).vector)
	case (name == "rate" || name == "increase") && ofRange:
		return p.growth(name, arguments[0])
	case overTime && reducers[reducer] != nil && ofRange:
		return p.overRange(arguments[0], func(s series, times []time.Time) float64 { return reducers[reducer](values.Map(times, s.at)) })
	}
	p.fail("parse error: the sandbox has no function %q with these arguments", name)
	return result{}
}

// overRange gives a value to each series that has a sample in the range.
func (p *parser) overRange(r result, valueOf func(series, []time.Time) float64) (out result) {
	for _, s := range r.ranged {
		if times := s.samples(p.at, r.window); len(times) > 0 {
			out.vector = append(out.vector, element{s.labels, valueOf(s, times)})
		}
	}
	return out
}

// growth adds up the samples of counters, each of which is what its minute added. Google refuses the rate of a gauge.
func (p *parser) growth(name string, r result) result {
	if slices.ContainsFunc(r.ranged, func(s series) bool { return !s.counter }) {
		p.fail("%s() cannot be applied to a gauge", name)
	}
	return p.overRange(r, func(s series, times []time.Time) float64 {
		grown := s.at(times[len(times)-1]) - s.at(times[0].Add(-interval))
		if name == "rate" {
			return grown / r.window.Seconds()
		}
		return grown
	})
}

// aggregate makes one element of all that agree in the labels which are kept.
func aggregate(vector []element, kept func(label string) bool, reduce func([]element) float64) (out result) {
	groups, labelsOf := map[string][]element{}, map[string]labels{}
	for _, one := range vector {
		left := maps.Clone(one.labels)
		maps.DeleteFunc(left, func(label, _ string) bool { return !kept(label) })
		groups[left.key()], labelsOf[left.key()] = append(groups[left.key()], one), left
	}
	for _, key := range values.SortedKeys(groups) {
		out.vector = append(out.vector, element{labelsOf[key], reduce(groups[key])})
	}
	return out
}

// quantile interpolates within a bucket, as Prometheus does. Unlike Prometheus, Google gives no point for no samples.
func quantile(share float64, buckets []element) result {
	bound := func(bucket element) float64 {
		most, _ := strconv.ParseFloat(bucket.labels["le"], 64)
		return most
	}
	out := aggregate(buckets, func(label string) bool { return label != "le" }, func(buckets []element) float64 {
		slices.SortFunc(buckets, func(a, b element) int { return cmp.Compare(bound(a), bound(b)) })
		rank := share * buckets[len(buckets)-1].value
		var lower, below float64
		for _, bucket := range buckets {
			if bucket.value >= rank && !math.IsInf(bound(bucket), 1) {
				return lower + (bound(bucket)-lower)*(rank-below)/(bucket.value-below)
			}
			if !math.IsInf(bound(bucket), 1) {
				lower, below = bound(bucket), bucket.value
			}
		}
		return lower
	})
	out.vector = slices.DeleteFunc(out.vector, func(one element) bool { return math.IsNaN(one.value) })
	return out
}

var arithmetic = map[string]func(a, b float64) float64{
	"+": func(a, b float64) float64 { return a + b }, "-": func(a, b float64) float64 { return a - b },
	"*": func(a, b float64) float64 { return a * b }, "/": func(a, b float64) float64 { return a / b },
}

// combine applies an operator. Two vectors are matched by all their labels.
func combine(operator string, left, right result) (out result) {
	apply := arithmetic[operator]
	partner := func(one element, among result) (float64, bool) {
		if among.scalar != nil {
			return *among.scalar, true
		}
		i := slices.IndexFunc(among.vector, func(other element) bool { return maps.Equal(one.labels, other.labels) })
		if i < 0 {
			return 0, false
		}
		return among.vector[i].value, true
	}
	switch {
	case operator == "or":
		out.vector = slices.Concat(left.vector, slices.DeleteFunc(right.vector, func(one element) bool {
			_, found := partner(one, left)
			return found
		}))
	case left.scalar != nil && right.scalar != nil:
		out.scalar = new(apply(*left.scalar, *right.scalar))
	case left.scalar != nil:
		out.vector = values.Map(right.vector, func(one element) element { return element{one.labels, apply(*left.scalar, one.value)} })
	default:
		for _, one := range left.vector {
			if other, found := partner(one, right); found {
				out.vector = append(out.vector, element{one.labels, apply(one.value, other)})
			}
		}
	}
	return out
}
