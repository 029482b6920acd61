package access

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"drover/internal/plan"
)

// Hidden stands in for text that only operators may read.
const Hidden = "(hidden)"

// SeesSecrets reports whether the actor may read a project's metadata values, encryption keys and serial output.
func (a Actor) SeesSecrets(project string) bool { return a.Is(Operator, project) }

// markKey is never shown, so nobody can try guesses against a mark.
var markKey = []byte(rand.Text())

// mask hides a value behind a mark that differs where the values do, so a diff still shows that one has changed.
func mask(value string) string {
	if value == "" {
		return ""
	}
	mac := hmac.New(sha256.New, markKey)
	mac.Write([]byte(value))
	return fmt.Sprintf("(hidden %x)", mac.Sum(nil)[:3])
}

var masked = regexp.MustCompile(`^\(hidden [0-9a-f]{6}\)$`)

// IsMask reports whether a value is what redaction leaves in place of one.
func IsMask(value string) bool { return masked.MatchString(value) }

// secretMembers hold secrets in Google's JSON, at any depth.
var secretMembers = []string{"metadata", "rawKey", "rsaEncryptedKey"}

// IsSecret reports whether the field at a path is, or lies within, one that may hold a secret.
func IsSecret(path string) bool {
	parts := strings.FieldsFunc(path, func(c rune) bool { return c == '.' || c == '[' })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(secretMembers, part) })
}

// RedactJSON hides the secrets in a document of Google's. What is not JSON comes back as nothing.
func RedactJSON(document []byte) []byte {
	if !slices.ContainsFunc(secretMembers, func(name string) bool { return bytes.Contains(document, []byte(name)) }) {
		return document
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return nil
	}
	redacted, _ := json.Marshal(redact(tree, false)) // it has just been read from JSON
	return redacted
}

// redact masks every text within a secret member, but for the keys of a list of keys and values.
func redact(node any, secret bool) any {
	switch node := node.(type) {
	case string:
		if secret {
			return mask(node)
		}
	case map[string]any:
		for name, member := range node {
			node[name] = redact(member, secret || slices.Contains(secretMembers, name))
		}
	case []any:
		for i, item := range node {
			if pair, ok := item.(map[string]any); ok && secret && pair["key"] != nil {
				node[i] = map[string]any{"key": pair["key"], "value": redact(pair["value"], true)}
			} else {
				node[i] = redact(item, secret)
			}
		}
	}
	return node
}

// RedactPlan returns a copy of a plan with its secrets hidden.
func RedactPlan(p *plan.Plan) (*plan.Plan, error) {
	redacted := &plan.Plan{}
	if err := redacted.UnmarshalJSON(RedactJSON(p.JSON())); err != nil {
		return nil, fmt.Errorf("hiding the secrets of %s: %w", p.Name, err)
	}
	return redacted, nil
}

// RedactChanges returns a copy of a diff with its secrets hidden, whether a value is a leaf or a whole section as JSON.
func RedactChanges(changes []plan.Change) []plan.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		for _, value := range []*string{&change.Old, &change.New} {
			if IsSecret(change.Field) {
				*value = mask(*value)
			} else if json.Valid([]byte(*value)) {
				*value = string(RedactJSON([]byte(*value)))
			}
		}
	}
	return changes
}
