package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/collect"
)

// form is the way a part of a plan is written.
type form int

const (
	quoted  form = iota // a scalar that JSON quotes
	bare                // a boolean or a number
	numeral             // a scalar that YAML leaves bare where it can and JSON quotes, as Google does 64-bit integers
	object
	list
	dict
)

// shape says what may stand at one place in a plan.
type shape struct {
	form form
	// wants completes the sentence "This must be ...".
	wants string
	// tidy returns a scalar's one spelling. Without it, text is kept as typed.
	tidy    func(string) (string, bool)
	choices []string
	// open marks choices that are held as text, so that a value newer than Drover can still be carried.
	open bool
	// secret marks key material, which is never read into a plan.
	secret bool
	elem   *shape
	fields func() []field
	// message is the full name of the type of Google's that an object is made from.
	message string
}

// field is a key of an object.
type field struct {
	name  string
	shape *shape
	// oneOf is shared by the fields that exclude each other.
	oneOf string
}

func (s *shape) scalar() bool { return s.form < object }

// member returns the shape under a key of an object or a map, or nil.
func (s *shape) member(key string) *shape {
	switch s.form {
	case dict:
		return s.elem
	case object:
		return s.field(key).shape
	default:
		return nil
	}
}

func (s *shape) field(name string) field {
	for _, f := range s.fields() {
		if f.name == name {
			return f
		}
	}
	return field{}
}

func (s *shape) fieldNames() []string {
	return collect.Map(s.fields(), func(f field) string { return f.name })
}

var errChoice = errors.New("is not one of the values")

// spell returns the one spelling of a scalar. Nothing is returned for a blank that is not text.
func (s *shape) spell(typed string) (string, error) {
	if s.isText() {
		return typed, nil
	}
	typed = strings.TrimSpace(typed)
	switch {
	case typed == "":
		return "", nil
	case s.tidy != nil:
		if text, ok := s.tidy(typed); ok {
			return text, nil
		}
		return "", fmt.Errorf("%s is not %s", Quote(typed), s.wants)
	}
	if i := slices.IndexFunc(s.choices, func(choice string) bool { return strings.EqualFold(choice, typed) }); i >= 0 {
		return s.choices[i], nil
	}
	return typed, fmt.Errorf("%s %w %s", Quote(typed), errChoice, Either(s.offered()))
}

func (s *shape) isText() bool { return s.form == quoted && s.tidy == nil && s.choices == nil }

// offered returns the choices less the placeholders that stand for no choice.
func (s *shape) offered() []string {
	return slices.DeleteFunc(slices.Clone(s.choices), func(c string) bool {
		return strings.Contains(c, "UNSPECIFIED") || c == "INVALID"
	})
}

func objectOf(fields ...field) *shape {
	return &shape{form: object, wants: "a mapping of keys to values", fields: func() []field { return fields }}
}

func listOf(elem *shape) *shape { return &shape{form: list, wants: "a list", elem: elem} }

func dictOf(elem *shape) *shape {
	return &shape{form: dict, wants: "a mapping of keys to values", elem: elem}
}

func choiceOf(choices ...string) *shape {
	return &shape{form: quoted, wants: "a single value", choices: choices}
}

var (
	textShape   = &shape{form: quoted, wants: "text"}
	secretShape = &shape{form: quoted, wants: "text", secret: true}
	boolShape   = &shape{form: bare, wants: "true or false", tidy: tidyBool}
	int32Shape  = &shape{form: bare, wants: "a whole number within 2 billion", tidy: tidyInt(32)}
	int64Shape  = &shape{form: numeral, wants: "a whole number", tidy: tidyInt(64)}
	uint32Shape = &shape{form: bare, wants: "a whole number from 0 up", tidy: tidyUint(32)}
	uint64Shape = &shape{form: numeral, wants: "a whole number from 0 up", tidy: tidyUint(64)}
	floatShape  = &shape{form: bare, wants: "a number", tidy: tidyFloat(32)}
	doubleShape = &shape{form: bare, wants: "a number", tidy: tidyFloat(64)}
	// Google writes a duration in seconds alone.
	secondsShape  = &shape{form: quoted, wants: "a time with the unit s, m or h, such as 90s", tidy: tidyDuration(formatSeconds)}
	durationShape = &shape{form: quoted, wants: "a time with the unit s, m or h, such as 90s or 15m", tidy: tidyDuration(FormatDuration)}
	instantShape  = &shape{form: quoted, wants: "a time such as 2026-01-31T09:00:00Z", tidy: tidyInstant}
	amountShape   = &shape{form: numeral, wants: "a number of VMs or a percentage, such as 1 or 25%", tidy: tidyAmount}
)

func tidyBool(typed string) (string, bool) {
	switch strings.ToLower(typed) {
	case "true", "yes", "on":
		return "true", true
	case "false", "no", "off":
		return "false", true
	}
	return "", false
}

// Whole numbers are decimal, whatever they start with. Some JSON writers end them in ".0".
func tidyInt(bits int) func(string) (string, bool) {
	return func(typed string) (string, bool) {
		n, err := strconv.ParseInt(strings.TrimSuffix(typed, ".0"), 10, bits)
		return strconv.FormatInt(n, 10), err == nil
	}
}

func tidyUint(bits int) func(string) (string, bool) {
	return func(typed string) (string, bool) {
		n, err := strconv.ParseUint(strings.TrimSuffix(typed, ".0"), 10, bits)
		return strconv.FormatUint(n, 10), err == nil
	}
}

func tidyFloat(bits int) func(string) (string, bool) {
	return func(typed string) (string, bool) {
		n, err := strconv.ParseFloat(typed, bits)
		return strconv.FormatFloat(n, 'f', -1, bits), err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
	}
}

func tidyDuration(format func(time.Duration) string) func(string) (string, bool) {
	return func(typed string) (string, bool) {
		d, err := time.ParseDuration(typed)
		return format(d), err == nil
	}
}

func tidyInstant(typed string) (string, bool) {
	t, err := time.Parse(time.RFC3339Nano, typed)
	return t.UTC().Format(time.RFC3339Nano), err == nil
}

func tidyAmount(typed string) (string, bool) {
	amount, ok := parseAmount(typed)
	return amount.String(), ok
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func formatSeconds(d time.Duration) string { return formatNumber(d.Seconds()) + "s" }

// FormatDuration writes a duration as a plan does: 60s, 15m, 2h.
func FormatDuration(d time.Duration) string {
	switch {
	case d <= time.Minute || d%time.Minute != 0:
		return formatSeconds(d)
	case d%time.Hour != 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
}
