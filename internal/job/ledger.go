package job

import (
	"encoding/json"
	"time"

	"drover/internal/plan"
)

// Origin says how a resource came to be Drover's.
type Origin string

// The origins of a resource.
const (
	Made    Origin = "made"
	Adopted Origin = "adopted"
)

// Resource is a line of the ledger: something in the cloud that a plan owns.
type Resource struct {
	Link plan.Link
	// GoogleID tells this resource from a later one of the same name.
	GoogleID uint64
	Origin   Origin
	// Applied is the body as Drover last applied it, without what Google fills in.
	Applied   json.RawMessage
	UpdatedAt time.Time
}

// Ledger is all that one plan owns, oldest change first.
type Ledger []Resource

// Find returns the line for a link, or nil.
func (l Ledger) Find(link plan.Link) *Resource {
	for i := range l {
		if l[i].Link == link {
			return &l[i]
		}
	}
	return nil
}

// In returns the lines of one collection.
func (l Ledger) In(collection plan.Collection) Ledger {
	var found Ledger
	for _, resource := range l {
		if resource.Link.Collection == collection {
			found = append(found, resource)
		}
	}
	return found
}
