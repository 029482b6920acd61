package job

import "slices"

// FirstBeyond returns the first step that would do more than any of the approved ones, or nil. Waiting and tidying up are
// never more, and nor is rolling a group that has grown.
func FirstBeyond(steps, approved []Step) *Step {
	for i, step := range steps {
		harmless := (step.Await != nil || step.Optional) && len(step.Loses) == 0
		if !harmless && !slices.ContainsFunc(approved, step.within) {
			return &steps[i]
		}
	}
	return nil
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
		return now.Group == then.Group && now.Verb == then.Verb && now.Serving-now.Floor <= then.Serving-then.Floor
	default:
		return false
	}
}

// WorseThan reports whether one disruption does more to a VM than another.
func (d Disruption) WorseThan(other Disruption) bool {
	order := []Disruption{Untouched, Refresh, Restart, Replace, Deleted}
	return slices.Index(order, d) > slices.Index(order, other)
}
