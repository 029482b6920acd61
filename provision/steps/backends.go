package steps

import (
	"encoding/json"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"

	"drover/internal/job"
	"drover/internal/plan"
)

// BackendCall returns the call that takes one entry of a backend service from was to is. Without was it adds the entry,
// and without is it removes it. If the two are of different groups, it adds a copy of was with the same changes.
func BackendCall(service plan.Link, was, is *computepb.Backend) *job.Call {
	only := func(entry *computepb.Backend) json.RawMessage {
		if entry == nil {
			return json.RawMessage("{}")
		}
		return plan.Canonical(&computepb.BackendService{Backends: []*computepb.Backend{entry}})
	}
	return &job.Call{Verb: job.Patch, Target: service, Was: only(was), Body: only(is)}
}

// backendList is a service's backends as Google wrote them, with any fields that Drover's client does not know.
type backendList struct {
	Fingerprint string            `json:"fingerprint,omitempty"`
	Backends    []json.RawMessage `json:"backends"`
}

func backendsIn(service json.RawMessage) (list backendList) {
	_ = json.Unmarshal(service, &list) // it has been read as a service already
	return list
}

func groupOfEntry(entry json.RawMessage) plan.Link {
	return plan.LinkOf(Decode(entry, &computepb.Backend{}).GetGroup())
}

// placeOf returns where a list has the group of another's only entry, or -1.
func (l backendList) placeOf(other backendList) int {
	if len(other.Backends) == 0 {
		return -1
	}
	group := groupOfEntry(other.Backends[0])
	return slices.IndexFunc(l.Backends, func(entry json.RawMessage) bool { return groupOfEntry(entry) == group })
}

// FitBackends turns a BackendCall into the whole list that Google wants, and reports whether that differs from the service's.
func FitBackends(call *job.Call, service json.RawMessage) bool {
	live, was, is := backendsIn(service), backendsIn(call.Was), backendsIn(call.Body)
	from, to, edits := live.placeOf(was), live.placeOf(is), was.placeOf(is) == 0
	changed := func(entry json.RawMessage) json.RawMessage {
		before := append(was.Backends, json.RawMessage("{}"))[0]
		patch, _ := jsonpatch.CreateMergePatch(before, is.Backends[0]) // all are objects
		entry, _ = jsonpatch.MergePatch(entry, patch)
		return entry
	}
	switch {
	case len(is.Backends) == 0 && from < 0, edits && to < 0, to >= 0 && !edits && len(was.Backends) > 0:
		return false
	case len(is.Backends) == 0:
		live.Backends = slices.Delete(live.Backends, from, from+1)
	case to >= 0 && jsonpatch.Equal(changed(live.Backends[to]), live.Backends[to]):
		return false
	case to >= 0:
		live.Backends[to] = changed(live.Backends[to])
	case from >= 0:
		live.Backends = append(live.Backends, changed(live.Backends[from]))
	default:
		live.Backends = append(live.Backends, is.Backends[0])
	}
	call.Body = Marshal(live)
	return true
}
