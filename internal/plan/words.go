package plan

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
)

// Quote quotes what a user typed for use in a message, cut short if it is long.
func Quote(text string) string { return strconv.Quote(clip(text)) }

func clip(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Either lists alternatives: "a, b or c".
func Either(words []string) string { return series(words, " or ") }

// Each lists things that go together: "a, b and c".
func Each(words []string) string { return series(words, " and ") }

func series(words []string, beforeLast string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + beforeLast + words[len(words)-1]
}

// Count writes a number with a noun whose plural ends in "s": "1 VM", "6 VMs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Closest returns the candidate that typed is most likely a slip for, or "".
func Closest(typed string, candidates []string) string {
	typed = plainLetters(typed)
	best, least := "", len(typed)/4+2
	for _, candidate := range candidates {
		plain := plainLetters(candidate)
		if max(len(plain)-len(typed), len(typed)-len(plain)) >= least {
			continue
		}
		if d := levenshtein.Distance(typed, plain, nil); d < least {
			best, least = candidate, d
		}
	}
	return best
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func plainLetters(text string) string { return separators.Replace(strings.ToLower(text)) }

func sentence(err error) string {
	text := err.Error()
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:] + "."
}
