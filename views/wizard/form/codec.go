package form

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Codec converts between the value at a path and the text of a control. Either half may be left out.
//
// Read may lose detail, such as the form of a link, because Write runs only for a control that the user changed.
// Write's errors are shown at the field, as sentences.
type Codec struct {
	Read  func(p *plan.Plan, path string) string
	Write func(p *plan.Plan, path, text string) error
}

// Flag is a Checkbox that writes on or off. An absent value is drawn unticked.
func Flag(on, off string) Codec {
	return Codec{
		Read: func(p *plan.Plan, path string) string { return Tick(p.Get(path) == on) },
		Write: func(p *plan.Plan, path, text string) error {
			if text == Ticked {
				return p.Set(path, on)
			}
			return p.Set(path, off)
		},
	}
}

// OnByDefault is a Checkbox for a setting that Google takes as true when it is absent.
var OnByDefault = Codec{
	Read:  func(p *plan.Plan, path string) string { return Tick(p.Get(path) != "false") },
	Write: Flag("true", "false").Write,
}

// Tick is the value of a Checkbox in this state.
func Tick(ticked bool) string {
	if ticked {
		return Ticked
	}
	return ""
}

// Sorted is a list of Checkboxes' values.
var Sorted = Codec{
	Read: func(p *plan.Plan, path string) string {
		return strings.Join(collect.SortedSet(Words(WordList.Read(p, path))), ",")
	},
	Write: WordList.Write,
}

// Short shows a link by its last segment.
var Short = Codec{Read: func(p *plan.Plan, path string) string { return plan.ShortName(p.Get(path)) }}

// WordList is a list typed with commas or spaces between its elements.
var WordList = Codec{
	Read: func(p *plan.Plan, path string) string {
		words := make([]string, p.Len(path))
		for i := range words {
			words[i] = p.Get(plan.Item(path, i))
		}
		return strings.Join(words, ", ")
	},
	Write: func(p *plan.Plan, path, text string) error { return SetList(p, path, Words(text)) },
}

// Pairs is a map typed as one key=value a line. A value that a line cannot hold goes in double quotes.
var Pairs = Codec{
	Read: func(p *plan.Plan, path string) string {
		var pairs map[string]string
		_ = json.Unmarshal([]byte(p.Get(path)), &pairs) // An absent map has no pairs.
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			lines = append(lines, key+"="+onOneLine(pairs[key]))
		}
		return strings.Join(lines, "\n")
	},
	Write: func(p *plan.Plan, path, text string) error {
		pairs := map[string]string{}
		for i, line := range strings.Split(text, "\n") {
			key, value, found := strings.Cut(line, "=")
			key = strings.TrimSpace(key)
			if key == "" && !found {
				continue
			}
			if key == "" || !found {
				return fmt.Errorf("line %d is not of the form key=value", i+1)
			}
			if _, repeated := pairs[key]; repeated {
				return fmt.Errorf("line %d repeats the key %s", i+1, key)
			}
			pairs[key] = unquoted(strings.TrimSpace(value))
		}
		if len(pairs) == 0 {
			return p.Set(path, "")
		}
		return SetJSON(p, path, pairs)
	},
}

func onOneLine(value string) string {
	if strings.ContainsFunc(value, unicode.IsControl) || unquoted(strings.TrimSpace(value)) != value {
		return strconv.Quote(value)
	}
	return value
}

func unquoted(value string) string {
	if inside, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		return inside
	}
	return value
}

// FixedOrPercent is Google's message of that name, typed as 2 or 20%.
var FixedOrPercent = Codec{
	Read: func(p *plan.Plan, path string) string {
		if percent := p.Get(path + ".percent"); percent != "" {
			return percent + "%"
		}
		return p.Get(path + ".fixed")
	},
	Write: func(p *plan.Plan, path, text string) error {
		digits, percent := strings.CutSuffix(text, "%")
		n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 32)
		switch {
		case text == "":
			return p.Set(path, "")
		case err != nil:
			return errors.New("give a number of VMs, such as 2, or a share, such as 20%")
		case percent:
			return p.Set(path, fmt.Sprintf(`{"percent": %d}`, n))
		}
		return p.Set(path, fmt.Sprintf(`{"fixed": %d}`, n))
	},
}

// Words splits text at commas and white space.
func Words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// SetJSON sets a message, list or map.
func SetJSON(p *plan.Plan, path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.Set(path, string(text))
}

// SetList sets a list, or removes it if it is empty.
func SetList[T any](p *plan.Plan, path string, list []T) error {
	if len(list) == 0 {
		return p.Set(path, "")
	}
	return SetJSON(p, path, list)
}
