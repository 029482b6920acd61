package plan

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"drover/internal/collect"
)

// Query is PromQL with placeholders, such as {{new_vms}}, inside its quoted label values. Only its source parses it.
type Query string

// Placeholder is a word that a query holds between double braces.
type Placeholder string

// The placeholders.
const (
	NewVMs        Placeholder = "new_vms"
	OldVMs        Placeholder = "old_vms"
	GroupName     Placeholder = "group"
	GroupLocation Placeholder = "location"
	GroupProject  Placeholder = "project"
)

// Placeholders lists all that a query may hold.
var Placeholders = []Placeholder{NewVMs, OldVMs, GroupName, GroupLocation, GroupProject}

func (p Placeholder) String() string { return "{{" + string(p) + "}}" }

// QueryNames are what a query's placeholders stand for.
type QueryNames struct {
	Group          Link
	NewVMs, OldVMs []string
}

var (
	// literalPattern matches a comment, or a string with any operator before it that makes it a regular expression. It
	// also matches a backslash outside both, with the character after it, so that an escaped quote opens no string.
	literalPattern     = regexp.MustCompile(`#[^\n]*|\\.|(?:[=!]~\s*)?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`]*`)")
	placeholderPattern = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)
	rangePattern       = regexp.MustCompile(`\[\s*(\w+)\s*([:\]])`)
)

// PlaceholderUse is one placeholder in a query's strings. AsPattern is set if its string follows =~ or !~.
type PlaceholderUse struct {
	Placeholder Placeholder
	AsPattern   bool
}

func isString(literal string) bool  { return literal[0] != '#' && literal[0] != '\\' }
func isPattern(literal string) bool { return literal[0] == '=' || literal[0] == '!' }

// Placeholders lists those in the query's strings, whether or not they mean anything.
func (q Query) Placeholders() (uses []PlaceholderUse) {
	for _, literal := range literalPattern.FindAllString(string(q), -1) {
		if !isString(literal) {
			continue
		}
		for _, match := range placeholderPattern.FindAllStringSubmatch(literal, -1) {
			uses = append(uses, PlaceholderUse{Placeholder(match[1]), isPattern(literal)})
		}
	}
	return uses
}

// Uses reports whether one of the query's strings holds a placeholder.
func (q Query) Uses(placeholder Placeholder) bool {
	return slices.ContainsFunc(q.Placeholders(), func(use PlaceholderUse) bool { return use.Placeholder == placeholder })
}

// Code returns the query without its strings and comments.
func (q Query) Code() string {
	return literalPattern.ReplaceAllStringFunc(string(q), func(literal string) string {
		if literal[0] == '\\' {
			return literal
		}
		return " "
	})
}

// Range returns how far back the query reads from the moment at which it is evaluated, less any offset.
func (q Query) Range() time.Duration {
	longest := map[string]time.Duration{} // of selectors, and of the subqueries around them
	for _, match := range rangePattern.FindAllStringSubmatch(q.Code(), -1) {
		length, err := model.ParseDuration(match[1])
		if err != nil {
			length, _ = model.ParseDuration(match[1] + "s") // a bare number is in seconds
		}
		longest[match[2]] = max(longest[match[2]], time.Duration(length))
	}
	return longest["]"] + longest[":"]
}

// Fill puts names in the place of the placeholders. They are escaped, so that each matches itself and nothing else.
func (q Query) Fill(names QueryNames) string {
	values := map[Placeholder][]string{
		NewVMs: names.NewVMs, OldVMs: names.OldVMs,
		GroupName: {names.Group.Name}, GroupLocation: {names.Group.Location}, GroupProject: {names.Group.Project},
	}
	return literalPattern.ReplaceAllStringFunc(string(q), func(literal string) string {
		if !isString(literal) {
			return literal
		}
		return placeholderPattern.ReplaceAllStringFunc(literal, func(found string) string {
			texts, known := values[Placeholder(placeholderPattern.FindStringSubmatch(found)[1])]
			if !known {
				return found
			}
			quote := literal[len(literal)-1:]
			if !isPattern(literal) {
				return escapeIn(quote, strings.Join(texts, "|"))
			}
			whole := strings.TrimLeft(literal, "=!~ \t\r\n") == quote+found+quote
			return escapeIn(quote, anyOf(texts, whole))
		})
	})
}

// anyOf returns the regular expression that matches exactly these texts. Unless it is to be the whole expression, it is
// grouped, so that what follows it, such as a port, applies to each.
func anyOf(texts []string, whole bool) string {
	if len(texts) == 0 {
		return `[^\s\S]` // an empty expression would match every series that lacks the label
	}
	patterns := collect.Map(texts, regexp.QuoteMeta)
	if whole || len(texts) == 1 {
		return strings.Join(patterns, "|")
	}
	return "(?:" + strings.Join(patterns, "|") + ")"
}

// escapeIn writes text as it must stand between two quotes of a kind.
func escapeIn(quote, text string) string {
	if quote == "`" {
		return strings.ReplaceAll(text, quote, `\x60`)
	}
	return strings.NewReplacer(`\`, `\\`, quote, `\`+quote, "\n", `\n`).Replace(text)
}
