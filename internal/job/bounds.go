package job

import (
	"slices"

	"drover/internal/plan"
)

// FirstBeyond returns the first step that would do more than any of the approved ones, or nil. Waiting and tidying up are
// never more, and nor is rolling a group that has grown.
func FirstBeyond(steps, approved []Step) *Step {
	for i, step := range steps {
		if !step.harmless() && !slices.ContainsFunc(approved, step.within) {
			return &steps[i]
		}
	}
	return nil
}

func (s Step) harmless() bool { return (s.Await != nil || s.Optional) && len(s.Loses) == 0 }

// BoundsOf returns as much of some steps as FirstBeyond needs of approved ones. That holds no secret, and does not change
// with the number of a group's VMs.
func BoundsOf(steps []Step) (bounds []Step) {
	for _, step := range steps {
		bound := Step{Number: len(bounds) + 1, Title: step.Title, Loses: step.Loses, Stops: step.Stops, State: StepWaiting}
		if call := step.Call; call != nil {
			bound.Call = &Call{Verb: call.Verb, Target: call.Target}
		}
		if r := step.Rollout; r != nil {
			bound.Rollout = &Rollout{RolloutSpec: RolloutSpec{Guard: Guard{Group: r.Group}, To: r.To, Disruption: r.Disruption, Staged: r.Staged}}
		}
		if step.Snapshot != nil {
			bound.Snapshot = &Snapshot{Group: step.Snapshot.Group}
		}
		if r := step.Removal; r != nil {
			bound.Removal = &Removal{Guard: Guard{Group: r.Group, Serving: r.Serving}, Verb: r.Verb, Floor: r.Floor}
			if r.Empties { // all of its VMs go, however many there are by then
				bound.Title, bound.Removal = "Empty "+r.Group.Label(), &Removal{Guard: Guard{Group: r.Group}, Verb: r.Verb, Empties: true}
			}
		}
		if !step.harmless() {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

// OnTemplateOf returns bounds that allow the template of some steps in the place of their own. It is for a change of the
// image alone, whose template has another name once the plan has been changed in some other way.
func OnTemplateOf(steps, bounds []Step) []Step {
	now, then := RolloutOf(steps), RolloutOf(bounds)
	if now == nil || then == nil {
		return bounds
	}
	moved := BoundsOf(bounds)
	for _, step := range moved {
		if step.Rollout != nil {
			step.Rollout.To = now.To
		}
	}
	return append(moved, Step{Call: &Call{Verb: Insert, Target: now.To.Template}})
}

// Makes reports whether the step makes a resource of a collection.
func (s Step) Makes(collection plan.Collection) bool {
	return s.Call != nil && s.Call.Verb == Insert && s.Call.Target.Collection == collection
}

func (s Step) within(approved Step) bool {
	if s.Stops && !approved.Stops || slices.ContainsFunc(s.Loses, func(loss string) bool { return !slices.Contains(approved.Loses, loss) }) {
		return false
	}
	switch {
	case s.Call != nil && approved.Call != nil:
		return s.Call.Verb == approved.Call.Verb && s.Call.Target == approved.Call.Target
	case s.Rollout != nil && approved.Rollout != nil:
		now, then := s.Rollout, approved.Rollout
		return now.Group == then.Group && now.To.Template == then.To.Template && !now.Disruption.WorseThan(then.Disruption) && (now.Staged || !then.Staged)
	case s.Snapshot != nil && approved.Snapshot != nil:
		return s.Snapshot.Group == approved.Snapshot.Group
	case s.Removal != nil && approved.Removal != nil:
		now, then := s.Removal, approved.Removal
		return now.Group == then.Group && now.Verb == then.Verb && (then.Empties || now.Serving-now.Floor <= then.Serving-then.Floor)
	default:
		return false
	}
}

// WorseThan reports whether one disruption does more to a VM than another.
func (d Disruption) WorseThan(other Disruption) bool {
	order := []Disruption{Untouched, Refresh, Restart, Replace, Deleted}
	return slices.Index(order, d) > slices.Index(order, other)
}
