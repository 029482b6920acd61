package job

import (
	"slices"

	"drover/internal/plan"
)

// Replacement is what a preview says of a change that is made by a second group or pool.
type Replacement struct {
	Old, New plan.Link
	// Why is a sentence. Consented is set if the plan itself asks for a replacement.
	Why       string
	Consented bool
	// Peak is the most VMs that the two have together.
	Peak int
	// Carried names what moves from the old to the new, and Referrers what names the old one and does not move.
	Carried, Referrers []string
}

// Promotion makes a call's target the resource that its plan stands for. It is a replacement's point of no return.
type Promotion struct {
	Retires plan.Link `json:"retires"`
	// From is the plan that owns Retires, if that is another. All that it owns passes to the job's plan.
	From plan.Key `json:"from,omitzero"`
}

// Growth makes a rollout one that grows a new group through its gates, and takes no VM.
type Growth struct {
	// Size is the one to reach. If the group Follows is larger by then, so is this one, up to Most.
	Size    int       `json:"size"`
	Follows plan.Link `json:"follows,omitzero"`
	Most    int       `json:"most,omitempty"`
	// Joined names the balancers that the group must be in, and Heard those among them whose silence proves nothing.
	Joined []string `json:"joined,omitempty"`
	Heard  []string `json:"heard,omitempty"`
}

// Promotion returns the step with which the job's successor takes over, or nil if the job replaces nothing.
func (j *Job) Promotion() *Step {
	if i := slices.IndexFunc(j.Steps, func(s Step) bool { return s.Call != nil && s.Call.Promotes != nil }); i >= 0 {
		return &j.Steps[i]
	}
	return nil
}

// Subjects returns the group, VM or pool that the job works on. A replacement has two, and the one that the plan stands
// for now comes first.
func (j *Job) Subjects() []plan.Link {
	if step := j.Promotion(); step != nil && step.State == StepDone {
		return []plan.Link{step.Call.Target, step.Call.Promotes.Retires}
	} else if step != nil {
		return []plan.Link{step.Call.Promotes.Retires, step.Call.Target}
	}
	named := j.Key.Link()
	for _, step := range j.Steps {
		if link := step.target(); !named.IsZero() && link.Collection == named.Collection {
			return []plan.Link{link}
		}
	}
	return []plan.Link{named}
}

// Subject returns the first of Subjects.
func (j *Job) Subject() plan.Link { return j.Subjects()[0] }

func (s Step) target() plan.Link {
	switch {
	case s.Call != nil:
		return s.Call.Target
	case s.Await != nil:
		return s.Await.Group
	case s.Snapshot != nil:
		return s.Snapshot.Group
	case s.Guard() != nil:
		return s.Guard().Group
	default:
		return plan.Link{}
	}
}
