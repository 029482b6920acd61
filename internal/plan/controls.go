package plan

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// IsControl reports whether a character gives orders to a terminal, or changes the order in which text is shown. A newline
// and a tab do neither.
func IsControl(c rune) bool {
	return c != '\n' && c != '\t' && (unicode.IsControl(c) || c > unicode.MaxLatin1 && unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// Inert returns text for people to read, with a mark in the place of each control character.
func Inert(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\r':
			return -1
		case IsControl(c):
			return unicode.ReplacementChar
		default:
			return c
		}
	}, text)
}

// EscapeControls writes each control character as \uXXXX. JSON means the same afterwards, and so does YAML that has them
// only between double quotes.
func EscapeControls(document []byte) []byte {
	if !bytes.ContainsFunc(document, IsControl) {
		return document
	}
	var escaped bytes.Buffer
	for _, c := range string(document) {
		if IsControl(c) {
			fmt.Fprintf(&escaped, `\u%04x`, c)
		} else {
			escaped.WriteRune(c)
		}
	}
	return escaped.Bytes()
}
