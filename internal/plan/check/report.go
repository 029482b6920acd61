package check

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
)

const (
	// maxPerRule keeps a plan with thousands of faulty entries from costing a finding and a fix for each.
	maxPerRule = 20
	// maxMessage is past any sentence of ours, and bounds one that repeats a name of the user's.
	maxMessage = 1000
)

// report is a finding that has just been made, to which a fix can be added. Its zero value is one that was dropped.
type report struct {
	c     *checker
	index int
	// field is the finding's, as the rule gave it.
	field string
}

// at reports a fault of the running rule.
func (c *checker) at(field, format string, args ...any) report {
	return c.add(c.rule.Severity, field, format, args...)
}

// doubt reports as a warning what the running rule would refuse if it were sure.
func (c *checker) doubt(field, format string, args ...any) report {
	return c.add(plan.Warning, field, format, args...)
}

// atIf reports a fault if it is sure, and a doubt otherwise.
func (c *checker) atIf(sure bool, field, format string, args ...any) report {
	if sure {
		return c.at(field, format, args...)
	}
	return c.doubt(field, format, args...)
}

func (c *checker) add(severity plan.Severity, field, format string, args ...any) report {
	if !c.rule.Firm && c.ignored[c.rule.ID] {
		severity = plan.Warning
	}
	own := c.ownField(field)
	if own == "" || c.reported[severity] >= maxPerRule || c.errorsOnly && severity != plan.Error {
		return report{}
	}
	c.reported[severity]++
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	c.findings = append(c.findings, plan.Finding{Rule: c.rule.ID, Severity: severity, Field: own, Message: message, Source: c.rule.Source})
	return report{c, len(c.findings) - 1, field}
}

// wantsFix reports whether a remedy is worth searching for.
func (r report) wantsFix() bool {
	return r.c != nil && !r.c.errorsOnly && r.c.findings[r.index].Fix == nil
}

// fix offers edits as the remedy, unless the finding has one.
func (r report) fix(label string, edits ...plan.Edit) report {
	if !r.wantsFix() {
		return r
	}
	for i := range edits {
		edits[i].Path = r.c.ownField(edits[i].Path)
		if edits[i].Path == "" {
			return r
		}
	}
	r.c.findings[r.index].Fix = &plan.Fix{Label: label, Edits: edits}
	return r
}

// use offers another value for the finding's field, unless the value is empty.
func (r report) use(value string) report {
	if value == "" {
		return r
	}
	return r.fix("Use "+value, set(r.field, value))
}

func (r report) useNumber(n int64) report { return r.use(strconv.FormatInt(n, 10)) }

// remove offers to leave the finding's field out.
func (r report) remove() report { return r.fix("Remove it", unset(r.field)) }

func set(path, value string) plan.Edit { return plan.Edit{Path: path, Value: value} }
func unset(path string) plan.Edit      { return plan.Edit{Path: path} }

// listOf writes texts as the value of a list field.
func listOf(texts []string, format string) string {
	items := collect.Map(texts, func(text string) string { return fmt.Sprintf(format, text) })
	return "[" + strings.Join(items, ", ") + "]"
}

// bound reports a number that is present and outside its range, and offers the nearest inside.
func bound[T int32 | int64](c *checker, field string, value *T, least, most T, what string) {
	if value != nil && (*value < least || *value > most) {
		c.at(field, "%s must be from %d to %d.", what, least, most).useNumber(int64(min(max(*value, least), most)))
	}
}

// atLeast is bound for a range with no top.
func atLeast[T int32 | int64](c *checker, field string, value *T, least T, what string) {
	if value != nil && *value < least {
		c.at(field, "%s must be at least %d.", what, least).useNumber(int64(least))
	}
}

// seen remembers keys, to find the repeated ones.
type seen[K comparable] map[K]bool

// again records a key and reports whether it was there already.
func (s seen[K]) again(key K) bool {
	was := s[key]
	s[key] = true
	return was
}

// entries yields the items of a list with their paths.
func entries[T any](list string, items []T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for i, item := range items {
			if !yield(plan.Item(list, i), item) {
				return
			}
		}
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func numbers(counts []int) string { return plan.Either(collect.Map(counts, strconv.Itoa)) }

// roundUp returns the first of the ascending options that is at least n, or else the last.
func roundUp(n int, options []int) int {
	i, _ := slices.BinarySearch(options, n)
	return options[min(i, len(options)-1)]
}

var (
	dnsLabel   = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// dnsName reports a name that is not an RFC 1035 label of at most the given length, and offers the nearest that is.
func (c *checker) dnsName(field, name string, most int, what string) {
	if len(name) <= most && dnsLabel.MatchString(name) {
		return
	}
	tidy := strings.TrimLeft(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-0123456789")
	tidy = strings.TrimRight(tidy[:min(len(tidy), most)], "-")
	if len(name) > most {
		c.at(field, "%s has at most %d characters, and this has %d.", what, most, len(name)).use(tidy)
		return
	}
	c.at(field, "%s has only lower-case letters, digits and hyphens. It starts with a letter and does not end in a hyphen.", what).use(tidy)
}

// suggest offers the candidate that a name is most likely a slip for.
func (r report) suggest(typed string, candidates []string) report {
	if !r.wantsFix() {
		return r
	}
	return r.use(plan.Closest(typed, candidates))
}

func orNothing(words []string) string { return cmp.Or(plan.Either(words), "none") }
