package decide

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// memberwise lists the objects that are cleared one member at a time: Google either insists on that, or keeps things
// in them that the plan never stated.
var memberwise = []string{
	".updatePolicy", ".distributionPolicy", ".instanceLifecyclePolicy", ".autoscalingPolicy.scalingSchedules",
	".statefulPolicy", ".statefulPolicy.preservedState", ".statefulPolicy.preservedState.disks",
	".statefulPolicy.preservedState.internalIPs", ".statefulPolicy.preservedState.externalIPs",
	".allInstancesConfig.properties.labels", ".allInstancesConfig.properties.metadata",
}

type object map[string]json.RawMessage

// difference returns the members of the merge patch from one object to another, spelt as Google wants them: a list is
// cleared with [].
func difference(path string, older, newer json.RawMessage) object {
	var was, is object
	_, _ = json.Unmarshal(older, &was), json.Unmarshal(newer, &is) // an absent object is an empty one
	patch, both := object{}, object{}
	maps.Copy(both, was)
	maps.Copy(both, is)
	for key, either := range both {
		switch inner := path + "." + key; {
		case either[0] == '{' && (was[key] != nil && is[key] != nil || slices.Contains(memberwise, inner)):
			if members := difference(inner, was[key], is[key]); len(members) > 0 {
				patch[key] = members.json()
			}
		case is[key] == nil && either[0] == '[':
			patch[key] = json.RawMessage("[]")
		case is[key] == nil:
			patch[key] = json.RawMessage("null")
		case was[key] == nil || !jsonpatch.Equal(was[key], is[key]):
			patch[key] = is[key]
		}
	}
	return patch
}

func (o object) json() json.RawMessage {
	body, _ := json.Marshal(o) // its members are JSON already
	return body
}

// records returns the patch that takes the ledger from one body to another.
func records(older, newer proto.Message) json.RawMessage {
	patch, _ := jsonpatch.CreateMergePatch(plan.Canonical(older), plan.Canonical(newer)) // both are objects
	return patch
}

// patched returns a resource as it will be after a patch.
func patched[M proto.Message](resource M, patch json.RawMessage) M {
	body, _ := jsonpatch.MergePatch(plan.Canonical(resource), patch) // both are objects
	return decode(body, resource.ProtoReflect().New().Interface().(M))
}

// undoPatch returns what gives a resource back the values that it has now, in the fields that a patch changes.
func undoPatch(link plan.Link, live proto.Message, patch, records json.RawMessage) *job.Undo {
	after, _ := jsonpatch.MergePatch(plan.Canonical(live), patch) // both are objects
	back := difference("", plan.Canonical(decode(after, live.ProtoReflect().New().Interface())), plan.Canonical(live))
	return &job.Undo{Title: "Put " + Name(link) + " back as it was", Call: job.Call{Verb: job.Patch, Target: link, Body: back.json(), Records: records}}
}

// patchStep returns the step that takes a resource from one body to another, and false if they are the same.
func patchStep(link plan.Link, older, newer proto.Message) (job.Step, bool) {
	patch := difference("", plan.Canonical(older), plan.Canonical(newer))
	if len(patch) == 0 {
		return job.Step{}, false
	}
	changed := strings.Join(slices.Sorted(maps.Keys(patch)), ", ")
	if link.Collection == plan.Autoscalers || link.Collection == plan.ResourcePolicies {
		patch["name"], _ = json.Marshal(link.Name)
	}
	return job.Step{
		Title: "Change " + Name(link), Reason: "The plan changed its " + changed + ".",
		Call: &job.Call{Verb: job.Patch, Target: link, Body: patch.json(), Records: records(older, newer)},
	}, true
}
