package job

import (
	"encoding/json"
	"slices"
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

// Role tells apart the groups or pools of a plan that has had a replacement. All other resources have none.
type Role string

// The roles.
const (
	// Current is what the plan stands for, in place of the resource with the plan's own name.
	Current Role = "current"
	// Successor has been made to take that place, and Retired has lost it.
	Successor Role = "successor"
	Retired   Role = "retired"
)

// Resource is a line of the ledger: something in the cloud that a plan owns.
type Resource struct {
	Link plan.Link
	// GoogleID tells this resource from a later one of the same name. It is 0 if Google never said whether the insert
	// sent at UpdatedAt worked.
	GoogleID uint64
	Origin   Origin
	Role     Role
	// Applied is the body as Drover last applied it, without what Google fills in.
	Applied json.RawMessage
	// UpdatedAt is when Drover last made, changed or adopted the resource. It is zero while an adoption is not yet stored.
	UpdatedAt time.Time
}

// Identity is what tells apart the resources that have held one name.
type Identity struct {
	// ID is, for a node pool, that of its cluster.
	ID uint64
	// Created is zero where Google does not tell: for a service account, and for a node pool once GKE has forgotten
	// making it. Groups may then be set instead.
	Created time.Time
	Groups  *PoolGroups
}

// An insert that got no answer made the resource only if that was created this close to the call.
const (
	clockSkew  = time.Minute
	insertSpan = 20 * time.Minute
)

// Is reports whether what the cloud holds under the resource's name is this resource.
func (r *Resource) Is(found Identity) bool {
	if r.GoogleID != 0 {
		// The plan's pool existed at UpdatedAt, so one that was made later is another.
		remade := r.Link.Collection == plan.NodePools && !r.UpdatedAt.IsZero() && r.poolMadeAfter(r.UpdatedAt, found)
		return r.GoogleID == found.ID && !remade
	}
	if found.Groups != nil {
		return !r.poolMadeAfter(r.UpdatedAt.Add(insertSpan), found)
	}
	if found.Created.IsZero() { // such a name is read just before the insert, and was free
		return true
	}
	lag := found.Created.Sub(r.UpdatedAt)
	return lag > -clockSkew && lag < insertSpan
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

// Subject returns the group, VM or pool that the ledger's plan stands for.
func (l Ledger) Subject(key plan.Key) plan.Link {
	if i := slices.IndexFunc(l, func(line Resource) bool { return line.Role == Current }); i >= 0 {
		return l[i].Link
	}
	return key.Link()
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

// Leftovers returns the other groups or pools that a replacement which did not finish has left beside the plan's own.
func (l Ledger) Leftovers(subject plan.Link) Ledger {
	return slices.DeleteFunc(l.In(subject.Collection), func(line Resource) bool { return line.Link == subject })
}

// WithBodies returns the ledger with the body that another has for each resource that is in both.
func (l Ledger) WithBodies(from Ledger) Ledger {
	lines := slices.Clone(l)
	for i, line := range lines {
		if other := from.Find(line.Link); other != nil && other.GoogleID == line.GoogleID {
			lines[i].Applied = other.Applied
		}
	}
	return lines
}
