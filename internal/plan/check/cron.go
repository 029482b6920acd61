package check

import (
	"slices"
	"strconv"
	"strings"

	"drover/internal/plan"
)

// cronField is one position of a cron expression.
type cronField struct {
	name        string
	least, most int
	// words stand for the numbers from least on.
	words []string
}

var cronFields = []cronField{
	{"minute", 0, 59, nil},
	{"hour", 0, 23, nil},
	{"day of the month", 1, 31, nil},
	{"month", 1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{"day of the week", 0, 7, strings.Fields("sun mon tue wed thu fri sat")},
	{"year", 1970, 2099, nil},
}

func (f cronField) holds(text string) bool {
	n, err := strconv.Atoi(text)
	return err == nil && f.least <= n && n <= f.most || slices.Contains(f.words, strings.ToLower(text))
}

// takes reports whether text is a list of values, ranges and steps.
func (f cronField) takes(text string) bool {
	for part := range strings.SplitSeq(text, ",") {
		span, step, stepped := strings.Cut(part, "/")
		if n, err := strconv.Atoi(step); stepped && (err != nil || n < 1) {
			return false
		}
		from, to, ranged := strings.Cut(span, "-")
		if span != "*" && span != "?" && (!f.holds(from) || ranged && !f.holds(to)) {
			return false
		}
	}
	return true
}

// cron reports an expression that is not well formed, and returns whether it is.
func (c *checker) cron(field, expression string, mayHaveYear bool) bool {
	parts := strings.Fields(expression)
	if len(parts) != 5 && (len(parts) != 6 || !mayHaveYear) {
		c.at(field, "Write the schedule as minute, hour, day of the month, month and day of the week, such as 0 8 * * 1-5.")
		return false
	}
	for i, part := range parts {
		if f := cronFields[i]; !f.takes(part) {
			c.at(field, "%s is not a %s, which is from %d to %d.", plan.Quote(part), f.name, f.least, f.most)
			return false
		}
	}
	return true
}

func (c *checker) timeZone(field, name string) {
	if _, err := plan.TimeZone(name); err != nil {
		c.at(field, "Name a time zone of the tz database, such as Europe/Paris or UTC.")
	}
}
