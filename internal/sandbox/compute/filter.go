package compute

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"drover/internal/sandbox/apierror"
)

// A filter is a list's `filter` parameter: every clause must hold, and a clause
// holds when any of its terms does. As at Google, OR binds tighter than AND.
type filter [][]term

type term struct {
	field string
	holds func(value string) bool
}

var termSyntax = regexp.MustCompile(`^[\s()]*(AND\b|OR\b)?[\s(]*([\w.-]+)\s*(!=|<=|>=|<|>|=|:|\beq\b|\bne\b)\s*("[^"]*"|'[^']*'|(?:\([^\s()]*\)|[^\s()])+)[\s)]*`)

func parseFilter(text string) (filter, error) {
	var f filter
	for rest := strings.TrimSpace(text); rest != ""; {
		m := termSyntax.FindStringSubmatch(rest)
		if m == nil {
			return nil, apierror.Invalid("filter", text, "Invalid list filter expression.")
		}
		rest = rest[len(m[0]):]
		holds, err := comparison(m[3], strings.Trim(m[4], `"'`))
		if err != nil {
			return nil, apierror.Invalid("filter", text, "Invalid list filter expression.")
		}
		if m[1] != "OR" || len(f) == 0 {
			f = append(f, nil)
		}
		f[len(f)-1] = append(f[len(f)-1], term{m[2], holds})
	}
	return f, nil
}

func comparison(operator, wanted string) (holds func(value string) bool, err error) {
	if operator[0] == '<' || operator[0] == '>' {
		return func(value string) bool {
			return strings.Contains(operator, [...]string{"<", "=", ">"}[1+order(value, wanted)])
		}, nil
	}
	if operator != "eq" && operator != "ne" {
		wanted = strings.ReplaceAll(regexp.QuoteMeta(wanted), `\*`, ".+")
	}
	pattern, err := regexp.Compile("^(?:" + wanted + ")$")
	return func(value string) bool { return pattern.MatchString(value) != (operator == "!=" || operator == "ne") }, err
}

// order compares two numbers as such, and anything else, timestamps included, as text.
func order(a, b string) int {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	if errX == nil && errY == nil {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(a, b)
}

// matches renders the resource only for a term about more than its name.
func (f filter) matches(name string, show func() proto.Message) bool {
	holds := func(t term) bool {
		value := name
		if t.field != "name" {
			value = fieldText(show(), t.field)
		}
		return t.holds(value)
	}
	for _, clause := range f {
		if !slices.ContainsFunc(clause, holds) {
			return false
		}
	}
	return true
}

// fieldText returns a field such as "deprecated.state" or "labels.env", or "".
func fieldText(resource proto.Message, dotted string) string {
	if resource == nil {
		return ""
	}
	m := resource.ProtoReflect()
	name, rest, _ := strings.Cut(dotted, ".")
	field := m.Descriptor().Fields().ByJSONName(name)
	switch {
	case field == nil || field.IsList() || !m.Has(field):
		return ""
	case field.IsMap():
		if value := m.Get(field).Map().Get(protoreflect.ValueOfString(rest).MapKey()); value.IsValid() {
			return value.String()
		}
		return ""
	case field.Message() != nil:
		return fieldText(m.Get(field).Message().Interface(), rest)
	case field.Enum() != nil:
		return string(field.Enum().Values().ByNumber(m.Get(field).Enum()).Name())
	}
	return m.Get(field).String()
}
