package plan

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ExplainSyntax says in plain words why a file is not YAML, and on which line to mend it.
func ExplainSyntax(text []byte, fault *yaml.LoadError) (line int, cause string) {
	line = fault.Mark.Line
	if opened := openQuote(text, fault); opened > 0 {
		return opened, "a quote is opened on this line and not closed"
	}
	if slip := slipNear(text, line); slip != "" {
		return line, slip
	}
	if bracket, ok := brackets[fault.ContextMsg]; ok {
		// In JSON everything is between brackets, so where reading stopped says more than where they open.
		if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
			line = fault.ContextMark.Line
		}
		return line, fmt.Sprintf("the %s on line %d is not closed, or a comma is missing after it", bracket, fault.ContextMark.Line)
	}
	if fault.ContextMsg == "while scanning a simple key" {
		return fault.ContextMark.Line, "a key needs a colon and a space after it"
	}
	for _, known := range plainCauses {
		if strings.HasPrefix(fault.Message, known.start) {
			return line, known.cause
		}
	}
	return line, clip(fault.Message)
}

var brackets = map[string]string{"while parsing a flow sequence": "[", "while parsing a flow mapping": "{"}

const misaligned = "this line is not indented like the others of its list or section, or has text after a closing quote"

// plainCauses translates the YAML library's commonest messages.
var plainCauses = []struct{ start, cause string }{
	{"did not find expected key", misaligned},
	{"did not find expected '-' indicator", misaligned},
	{"mapping values are not allowed", "this line is indented too far, follows a key that lacks its colon, or has a value with a colon that needs quotes"},
	{"block sequence entries are not allowed", "a list starts on the line after its key"},
	{"did not find expected node content", "a value is missing, or a bracket is not closed"},
	{"found character that cannot start any token", "a value that starts with a sign such as @ or % needs quotes"},
	{"found unknown escape character", `between double quotes, a backslash is written \\`},
	{"unknown anchor", "a value that starts with * needs quotes, unless it names an anchor"},
}

// openQuote returns the line of a quote that is still open where reading failed, or 0. Such a quote runs on to the end of
// the file, or else to the next quote, and reading then fails on that one's line.
func openQuote(text []byte, fault *yaml.LoadError) int {
	endsInQuote := func(fault *yaml.LoadError) bool {
		return fault.ContextMsg == "while scanning a quoted scalar" && strings.HasPrefix(fault.Message, "found unexpected")
	}
	if endsInQuote(fault) {
		return fault.ContextMark.Line
	}
	lines := bytes.SplitAfterN(text, []byte("\n"), max(fault.Mark.Line, 1))
	before := text[:len(text)-len(lines[len(lines)-1])]
	if earlier, ok := errors.AsType[*yaml.LoadError](yaml.Load(before, new(yaml.Node))); ok && endsInQuote(earlier) {
		return earlier.ContextMark.Line
	}
	return 0
}

// slips are the causes that the YAML library's own words do not point to.
var slips = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^ *\t`), "a line is indented with a tab, where YAML takes only spaces"},
	{regexp.MustCompile(`^[^:#]*:?\x{a0}`), "a line has a no-break space, as copied from a web page, where YAML takes a plain one"},
	{regexp.MustCompile("^```"), "it has a Markdown fence (```) around it"},
	{regexp.MustCompile(`^\s*//`), "a comment starts with #, not //"},
}

// slipNear looks for a slip on the line where reading failed, and on the one before.
func slipNear(text []byte, line int) string {
	lines := bytes.SplitN(text, []byte("\n"), line+2)
	for _, near := range lines[min(max(line-2, 0), len(lines)):min(max(line, 1), len(lines))] {
		for _, slip := range slips {
			if slip.line.Match(near) {
				return slip.cause
			}
		}
	}
	return ""
}
