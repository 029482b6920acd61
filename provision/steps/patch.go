package steps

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
	".allInstancesConfig", ".allInstancesConfig.properties", ".allInstancesConfig.properties.labels", ".allInstancesConfig.properties.metadata",
	".instanceFlexibilityPolicy", ".instanceFlexibilityPolicy.instanceSelections", ".resourcePolicies",
}

// sentWhole lists the objects whose members are sent complete once anything in them changes. Google overwrites an
// instance selection with what it is sent, and every field of a snapshot cycle is required.
var sentWhole = []string{".instanceFlexibilityPolicy.instanceSelections", ".snapshotSchedulePolicy.schedule"}

// amounts are either fixed or a percentage. A patch clears the other unit, which Google may have filled in by itself.
var amounts = []string{".updatePolicy.maxSurge", ".updatePolicy.maxUnavailable", ".autoscalingPolicy.scaleInControl.maxScaledInReplicas"}

// Object is a JSON object whose members are left as they are.
type Object map[string]json.RawMessage

// MergePatch returns the members of the merge patch from one object to another, spelt as Google wants them: a list is
// cleared with [].
func MergePatch(older, newer json.RawMessage) Object { return mergePatchAt("", older, newer) }

func mergePatchAt(path string, older, newer json.RawMessage) Object {
	var was, is Object
	_, _ = json.Unmarshal(older, &was), json.Unmarshal(newer, &is) // an absent object is an empty one
	patch, both := Object{}, Object{}
	maps.Copy(both, was)
	maps.Copy(both, is)
	for key, either := range both {
		inner := path + "." + key
		changed := is[key] != nil && (was[key] == nil || !jsonpatch.Equal(was[key], is[key]))
		switch {
		case slices.Contains(amounts, inner) && changed:
			patch[key] = overlaid(Object{"fixed": null, "percent": null}, is[key])
		case slices.Contains(sentWhole, path) && was[key] != nil && changed:
			patch[key] = overlaid(mergePatchAt(inner, was[key], is[key]), is[key])
		case either[0] == '{' && (was[key] != nil && is[key] != nil || slices.Contains(memberwise, inner)):
			if members := mergePatchAt(inner, was[key], is[key]); len(members) > 0 {
				patch[key] = members.JSON()
			}
		case is[key] == nil && either[0] == '[':
			patch[key] = json.RawMessage("[]")
		case is[key] == nil:
			patch[key] = null
		case changed:
			patch[key] = is[key]
		}
	}
	return patch
}

var null = json.RawMessage("null")

// overlaid returns an object with every member of another put over its own.
func overlaid(under Object, over json.RawMessage) json.RawMessage {
	_ = json.Unmarshal(over, &under) // it is an object
	return under.JSON()
}

// JSON encodes the object.
func (o Object) JSON() json.RawMessage { return Marshal(o) }

// Records returns the patch that takes the ledger from one body to another.
func Records(older, newer proto.Message) json.RawMessage {
	patch, _ := jsonpatch.CreateMergePatch(plan.Canonical(older), plan.Canonical(newer)) // both are objects
	return patch
}

// Patched returns a resource as it will be after a patch.
func Patched[M proto.Message](resource M, patch json.RawMessage) M {
	body, _ := jsonpatch.MergePatch(plan.Canonical(resource), patch) // both are objects
	return Decode(body, blank(resource))
}

// UndoPatch returns what gives a resource back the values that it has now, in the fields that a patch changes.
func UndoPatch(link plan.Link, live proto.Message, patch, records json.RawMessage) *job.Undo {
	back := MergePatch(plan.Canonical(Patched(live, patch)), plan.Canonical(live))
	return &job.Undo{Title: "Put " + link.Label() + " back as it was", Call: job.Call{Verb: job.Patch, Target: link, Body: back.JSON(), Records: records}}
}

// PatchStep returns the step that takes a resource from one body to another, and false if they are the same.
func PatchStep(link plan.Link, older, newer proto.Message) (job.Step, bool) {
	patch := MergePatch(plan.Canonical(older), plan.Canonical(newer))
	if len(patch) == 0 {
		return job.Step{}, false
	}
	changed := strings.Join(slices.Sorted(maps.Keys(patch)), ", ")
	if link.Collection == plan.Autoscalers || link.Collection == plan.ResourcePolicies {
		patch["name"] = Marshal(link.Name)
	}
	return job.Step{
		Title: "Change " + link.Label(), Reason: "It gets the plan's " + changed + ".",
		Call: &job.Call{Verb: job.Patch, Target: link, Body: patch.JSON(), Records: Records(older, newer)},
	}, true
}
