package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "(hidden)"

// Secrets are the values that came from variables, and the fields that hold them. The zero value has none.
type Secrets struct {
	fields []string
	// texts are hidden wherever they stand, longest first. Words are too short for that, and must stand alone.
	texts, words []string
}

// SecretsOf returns the secrets of plans, of which any may be nil.
func SecretsOf(plans ...*Plan) *Secrets {
	s := &Secrets{}
	for _, p := range plans {
		if p == nil || len(p.FromEnv) == 0 {
			continue
		}
		p.tree().walk("", func(field string, leaf *value) {
			if p.FromEnv[field] != "" {
				s.fields = append(s.fields, field)
				s.Add(leaf.text)
			}
		})
	}
	return s
}

// Add makes a value secret, with the forms that messages and diffs give it. A number below 1000 cannot be told from
// any other, so it is hidden only at its field.
func (s *Secrets) Add(secret string) {
	const shortestText, shortestLine = 4, 8
	secret = strings.TrimSpace(secret)
	if len(secret) < shortestText {
		if strings.Trim(secret, "0123456789") != "" {
			s.words = append(s.words, regexp.QuoteMeta(strings.ToValidUTF8(secret, "")))
		}
		return
	}
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	s.texts = append(s.texts, secret, unquoted(strconv.Quote(secret)), unquoted(Quote(secret)))
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine {
			s.texts = append(s.texts, line)
		}
	}
	slices.SortFunc(s.texts, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.texts = slices.Compact(s.texts)
}

// hider returns the function that Hide applies, for use on many texts.
func (s *Secrets) hider() func(string) string {
	var pairs []string
	for _, text := range s.texts {
		pairs = append(pairs, text, Hidden)
	}
	texts := strings.NewReplacer(pairs...)
	if len(s.words) == 0 {
		return texts.Replace
	}
	words := regexp.MustCompile(`\b(?:` + strings.Join(s.words, "|") + `)\b`)
	return func(text string) string { return words.ReplaceAllLiteralString(texts.Replace(text), Hidden) }
}

// Hide returns text less its secrets.
func (s *Secrets) Hide(text string) string { return s.hider()(text) }

const quotedText = `"(?:[^"\\]|\\.)*"`

var (
	quotation = regexp.MustCompile(quotedText)
	jsonText  = regexp.MustCompile(quotedText + ":?")
)

// HideJSON hides the secrets in a document's texts, and leaves its keys alone.
func (s *Secrets) HideJSON(document []byte) []byte {
	if len(s.texts)+len(s.words) == 0 {
		return document
	}
	hide := s.hider()
	return jsonText.ReplaceAllFunc(document, func(literal []byte) []byte {
		var text string
		if bytes.HasSuffix(literal, []byte(":")) || json.Unmarshal(literal, &text) != nil {
			return literal
		}
		return (&value{shape: textShape, text: hide(text)}).json()
	})
}

// HideQuoted hides all that a message quotes. A message about a secret may quote only a part of it.
func HideQuoted(message string) string { return quotation.ReplaceAllLiteralString(message, Hidden) }

// HideChanges returns a diff less its secrets. At a secret's field both values are hidden, since the other is its
// predecessor or its successor.
func (s *Secrets) HideChanges(changes []Change) []Change {
	if len(s.fields) == 0 {
		return changes
	}
	changes, hide := slices.Clone(changes), s.hider()
	for i := range changes {
		field := changes[i].Field
		holdsSecret := slices.ContainsFunc(s.fields, func(secret string) bool {
			return secret == field || strings.HasPrefix(secret, field+".") || strings.HasPrefix(secret, field+"[")
		})
		for _, text := range []*string{&changes[i].Old, &changes[i].New} {
			if holdsSecret && *text != "" {
				*text = Hidden
			} else {
				*text = hide(*text)
			}
		}
	}
	return changes
}
