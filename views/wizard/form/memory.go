package form

import (
	"slices"

	"drover/internal/plan"
)

// Memory is what the forms know of a draft besides its plan. It is stored with the draft, as JSON, and its zero value
// suits any plan that no form has changed yet.
type Memory struct {
	// Lists holds the identities of the entries of each list that has gained or lost one.
	Lists map[string]Entries `json:",omitempty"`
	// Unread holds what was typed and could not be written, by the key of its field.
	Unread map[string]*Unread `json:",omitempty"`
	// SetAside holds, by the key of a field and one of its options, what brings back the answers that went with that option.
	SetAside map[string]map[string][]plan.Change `json:",omitempty"`
	// Answered lists the keys of the fields that have been written.
	Answered []string `json:",omitempty"`
	// LeftOut is what was entered in fields that had gone by the time it arrived. It is shown until it is dismissed.
	LeftOut []string `json:",omitempty"`
}

// HasAnswer reports whether the field at path has been written through a form.
func (m *Memory) HasAnswer(path string) bool { return slices.Contains(m.Answered, m.Identity(path)) }

func put[V any](into *map[string]V, key string, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[key] = value
}
