package monitoring

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/sandbox/values"
)

// The sandbox reads a part of PromQL: selectors, the functions of functions.go, sum, avg, min and max with "by",
// arithmetic, and "or". It evaluates as it reads.

// lookBack is how old a sample may be for a selector without a range.
const lookBack = 5 * time.Minute

var tokenPattern = regexp.MustCompile(`#[^\n]*|"(?:[^"\\\n]|\\.)*"|` + "`[^`]*`" + `|\[[^\]]*\]|[a-zA-Z_][\w:]*|[0-9.]+(?:e-?[0-9]+)?|[=!]~|!=|\S`)

// A result is a number, a value for each series, or the series of a selector with a range.
type result struct {
	scalar *float64
	vector []element
	ranged []series
	window time.Duration
}

type element struct {
	labels labels
	value  float64
}

// A parser keeps its first error, and reads nothing more after it.
type parser struct {
	tokens []string
	at     time.Time
	find   func(metric string) []series
	err    error
}

func evaluate(query string, at time.Time, find func(metric string) []series) (result, error) {
	tokens := slices.DeleteFunc(tokenPattern.FindAllString(query, -1), func(token string) bool { return token[0] == '#' })
	const mostTokens = 2000 // bounds the depth of nesting
	if len(tokens) > mostTokens {
		return result{}, fmt.Errorf("the query has over %d tokens", mostTokens)
	}
	p := &parser{tokens: tokens, at: at, find: find}
	value := p.instant(p.expression(0))
	if len(p.tokens) > 0 {
		p.fail("parse error: unexpected %q", p.tokens[0])
	}
	return value, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, args...), nil
	}
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	if token == "" {
		p.fail("parse error: unexpected end of input")
		return ""
	}
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) accept(token string) bool { return p.peek() == token && p.next() == token }

func (p *parser) expect(token string) {
	if found := p.next(); found != token {
		p.fail("parse error: unexpected %q, expected %q", found, token)
	}
}

// list reads items that are parted by commas, and the token that closes them.
func (p *parser) list(closing string, item func()) {
	for p.err == nil && !p.accept(closing) {
		item()
		if p.peek() != closing {
			p.expect(",")
		}
	}
}

func (p *parser) instant(r result) result {
	if r.window > 0 {
		p.fail("expected an instant vector, got a range vector")
	}
	return r
}

// operators are listed from the weakest to the strongest.
var operators = [][]string{{"or"}, {"+", "-"}, {"*", "/"}}

func (p *parser) expression(level int) result {
	if level == len(operators) {
		return p.operand()
	}
	left := p.expression(level + 1)
	for slices.Contains(operators[level], p.peek()) {
		operator := p.next()
		left = combine(operator, p.instant(left), p.instant(p.expression(level+1)))
	}
	return left
}

var identifier = regexp.MustCompile(`^[a-zA-Z_][\w:]*$`)

func (p *parser) operand() result {
	token := p.next()
	number, err := strconv.ParseFloat(token, 64)
	switch {
	case err == nil:
		return result{scalar: &number}
	case token == "(":
		defer p.expect(")")
		return p.expression(0)
	case !identifier.MatchString(token):
		p.fail("parse error: unexpected %q", token)
		return result{}
	case reducers[token] != nil:
		return p.aggregation(token)
	case p.accept("("):
		var arguments []result
		p.list(")", func() { arguments = append(arguments, p.expression(0)) })
		return p.call(token, arguments)
	default:
		return p.selector(token)
	}
}

func (p *parser) aggregation(name string) result {
	var kept []string
	grouping := func() {
		if p.accept("by") {
			p.expect("(")
			p.list(")", func() { kept = append(kept, p.next()) })
		}
	}
	grouping()
	p.expect("(")
	inner := p.instant(p.expression(0))
	p.expect(")")
	grouping()
	return aggregate(inner.vector, func(label string) bool { return slices.Contains(kept, label) }, func(group []element) float64 {
		return reducers[name](values.Map(group, func(one element) float64 { return one.value }))
	})
}

func (p *parser) selector(metric string) result {
	found := p.find(metric)
	if p.accept("{") {
		p.list("}", func() {
			label, admits := p.matcher()
			found = slices.DeleteFunc(found, func(s series) bool { return !admits(s.labels[label]) })
		})
	}
	if strings.HasPrefix(p.peek(), "[") {
		text := strings.Trim(p.next(), "[] ")
		window, err := time.ParseDuration(text)
		if err != nil || window <= 0 {
			p.fail("parse error: bad duration %q", text)
		}
		return result{ranged: found, window: window}
	}
	latest := func(s series, times []time.Time) float64 { return s.at(times[len(times)-1]) }
	return p.overRange(result{ranged: found, window: lookBack}, latest)
}

func (p *parser) matcher() (label string, admits func(string) bool) {
	label, operator, quoted := p.next(), p.next(), p.next()
	text, err := strconv.Unquote(quoted)
	if err != nil || !slices.Contains([]string{"=", "!=", "=~", "!~"}, operator) {
		p.fail("parse error: unexpected %s %s in label matching", operator, quoted)
	}
	if !strings.HasSuffix(operator, "~") {
		text = regexp.QuoteMeta(text)
	}
	pattern, err := regexp.Compile("^(?:" + text + ")$")
	if err != nil {
		p.fail("parse error: %v", err)
	}
	return label, func(value string) bool { return p.err == nil && pattern.MatchString(value) == (operator[0] == '=') }
}
