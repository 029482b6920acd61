package job

import (
	"slices"
	"time"

	"drover/internal/plan"
)

// CampaignStage is a step of a campaign: groups that get its image, each by a child job that is made when its turn comes.
type CampaignStage struct {
	Name  string    `json:"name"`
	Image plan.Link `json:"image"`
	// Parallel is how many groups may move at once, after one has proven the image.
	Parallel int           `json:"parallel"`
	Bake     time.Duration `json:"bake,omitempty"`
	Approval bool          `json:"approval,omitempty"`
	Timing   Timing        `json:"timing,omitzero"`
	// Back is set if the stage returns its groups to the images that they had.
	Back bool `json:"back,omitempty"`
	// Unproven is the user's choice to go past a group's first VM although nothing reports its health.
	Unproven bool            `json:"unproven,omitempty"`
	Groups   []CampaignGroup `json:"groups"`

	// Asked is set once people have been told that the stage awaits approval.
	Asked    bool `json:"asked,omitempty"`
	Approved bool `json:"approved,omitempty"`
	// Pausing is set from a person's pause until they resume.
	Pausing bool `json:"pausing,omitempty"`
	// Resting is set once a stage that is pausing or has a failed group has no child at work.
	Resting bool `json:"resting,omitempty"`
	// BakeFrom is when the bake began.
	BakeFrom time.Time `json:"bakeFrom,omitzero"`
}

// GroupState is where a group stands in a campaign. The words are part of the JSON API.
type GroupState string

// The states of a group.
const (
	GroupWaiting GroupState = "waiting"
	GroupMoving  GroupState = "moving"
	GroupDone    GroupState = "done"
	// GroupCurrent had the image already. It gets no job, and bakes with the others.
	GroupCurrent GroupState = "current"
	GroupFailed  GroupState = "failed"
	// GroupTroubled has the image, and fell into trouble during the bake.
	GroupTroubled GroupState = "troubled"
	GroupLeftOut  GroupState = "left-out"
)

// CampaignGroup is one group of a stage.
type CampaignGroup struct {
	Key    plan.Key `json:"key"`
	PlanID string   `json:"planId"`
	// From is the image that it had at the preview.
	From   plan.Link   `json:"from,omitzero"`
	Window plan.Window `json:"window,omitzero"`
	// Proves is set if its rollout boots a VM from the image, and Gated if something reports that VM's health.
	Proves bool `json:"proves,omitempty"`
	Gated  bool `json:"gated,omitempty"`
	// Bounds are the most that its job may do.
	Bounds []Step `json:"bounds,omitempty"`

	State GroupState `json:"state"`
	// Status says what it waits for, why it failed or why it is left out.
	Status string `json:"status,omitempty"`
	// Deferred is set while it waits for a window or the end of a freeze.
	Deferred bool `json:"deferred,omitempty"`
	// Child is its latest job. Changed is set if a job has left any of its VMs on the image, or may have.
	Child   string `json:"child,omitempty"`
	Changed bool   `json:"changed,omitempty"`
	// Serving is how many of its VMs should serve throughout the bake, and SeenAt when the bake last found it well.
	Serving int       `json:"serving,omitempty"`
	SeenAt  time.Time `json:"seenAt,omitzero"`
	// Names and IDs are checksums of its VMs at that look. The same names under other ids show a repair between two looks.
	Names uint32 `json:"names,omitempty"`
	IDs   uint32 `json:"ids,omitempty"`
}

// In returns the stage's groups that are in any of the states.
func (s *CampaignStage) In(states ...GroupState) (groups []*CampaignGroup) {
	for i := range s.Groups {
		if slices.Contains(states, s.Groups[i].State) {
			groups = append(groups, &s.Groups[i])
		}
	}
	return groups
}

// Failures returns the groups that halt the stage.
func (s *CampaignStage) Failures() []*CampaignGroup { return s.In(GroupFailed, GroupTroubled) }

// AwaitsApproval reports whether a person must approve the stage before any of its groups starts.
func (s *CampaignStage) AwaitsApproval() bool {
	return s.Approval && !s.Approved && len(s.In(GroupWaiting)) > 0
}

// Alone reports whether the next group goes by itself, because none has proven the image in this stage yet.
func (s *CampaignStage) Alone() bool {
	return !s.Back && !slices.ContainsFunc(s.In(GroupDone), func(g *CampaignGroup) bool { return g.Proves })
}

// WillBoot reports whether a group that waits for its turn will boot a VM from the image.
func (s *CampaignStage) WillBoot() bool {
	return slices.ContainsFunc(s.In(GroupWaiting), func(g *CampaignGroup) bool { return g.Proves })
}

// Next returns the groups from which the next to start are taken, in order, and how many of them may start now.
func (s *CampaignStage) Next() (candidates []*CampaignGroup, room int) {
	if s.Pausing || s.AwaitsApproval() || len(s.Failures()) > 0 {
		return nil, 0
	}
	waiting, moving := s.In(GroupWaiting), len(s.In(GroupMoving))
	provers := slices.DeleteFunc(slices.Clone(waiting), func(g *CampaignGroup) bool { return !g.Proves })
	if !s.Alone() {
		return waiting, s.Parallel - moving
	}
	if len(provers) > 0 {
		return provers, 1 - moving
	}
	return waiting, 1 - moving
}

// Deferred reports whether any group waits for a window or the end of a freeze.
func (s *CampaignStage) Deferred() bool {
	return slices.ContainsFunc(s.In(GroupWaiting, GroupMoving), func(g *CampaignGroup) bool { return g.Deferred })
}

// Note brings a group up to date with its job. It has failed as soon as a gate has, while the job is still turning round.
func (s *CampaignStage) Note(g *CampaignGroup, child *Job) {
	if child.Begun() {
		g.Changed = child.State != RolledBack
	}
	g.Deferred = child.Deferred()
	switch r := child.Rollout(); {
	case child.State == Succeeded:
		g.State, g.Status = GroupDone, ""
		g.Proves = g.Proves && r != nil && !r.Staged // it may have lost its VMs since the preview
	case child.State.Ended():
		g.State, g.Status = GroupFailed, child.Outcome
	case child.Waiting:
	case child.Deferred(), child.SignedOut():
		g.State, g.Status = GroupMoving, child.Outcome
	case r != nil && (r.Failure != nil || r.Aborted) && child.Command != Resume:
		g.State, g.Status = GroupFailed, r.Reason
	case child.State == Paused && !s.Pausing:
		g.State, g.Status = GroupFailed, "Its job is paused. "+child.Outcome
	default:
		g.State, g.Status = GroupMoving, ""
	}
}

// Reversed returns the stage that takes back the groups which this one has changed, the last first. It waits for nothing.
func (s *CampaignStage) Reversed() *CampaignStage {
	back := &CampaignStage{Name: s.Name, Image: s.Image, Parallel: s.Parallel, Back: true, Unproven: true, Timing: Timing{Exempt: true}}
	for _, g := range slices.Backward(s.Groups) {
		if g.Changed {
			back.Groups = append(back.Groups, CampaignGroup{Key: g.Key, PlanID: g.PlanID, From: g.From, Gated: g.Gated, State: GroupWaiting})
		}
	}
	return back
}

// Stage returns the stage that a campaign is at, or nil.
func (j *Job) Stage() *CampaignStage {
	if i := slices.IndexFunc(j.Steps, func(s Step) bool { return s.Stage != nil && s.State == StepRunning }); i >= 0 {
		return j.Steps[i].Stage
	}
	return nil
}

// Image returns a campaign's image.
func (j *Job) Image() plan.Link {
	if len(j.Steps) == 0 || j.Steps[0].Stage == nil {
		return plan.Link{}
	}
	return j.Steps[0].Stage.Image
}

// Projects lists the job's own project, and those of a campaign's groups.
func (j *Job) Projects() []string { return projectsOf(j.Key, j.Steps) }

func projectsOf(key plan.Key, steps []Step) []string {
	projects := []string{key.Project}
	for _, step := range steps {
		if step.Stage == nil {
			continue
		}
		for _, group := range step.Stage.Groups {
			if !slices.Contains(projects, group.Key.Project) {
				projects = append(projects, group.Key.Project)
			}
		}
	}
	return projects
}

func (j *Job) campaignCommands() []Command {
	stage, commands := j.Stage(), []Command{Cancel}
	if j.State != Queued && !j.takingBack() {
		commands = append(commands, Abort)
	}
	switch {
	case stage == nil:
	case j.State == Paused && len(stage.Failures()) > 0:
		commands = append(commands, Resume, LeaveOut)
	case j.State == Paused:
		commands = append(commands, Resume)
	case stage.Pausing || len(stage.Failures()) > 0:
	case stage.AwaitsApproval() && stage.Asked:
		commands = append(commands, Approve, Pause)
	case stage.Deferred():
		commands = append(commands, GoAhead, Pause)
	default:
		commands = append(commands, Pause)
	}
	return commands
}

// CampaignPreview is what a campaign would do, beyond its steps.
type CampaignPreview struct {
	Document *plan.Campaign
	// Edited is set unless the stored campaign of that name has the same document.
	Edited bool
	// Image is the one that every stage gets, and Made when it was made.
	Image  plan.Link
	Made   time.Time
	Stages []StagePreview
	// Quotas are what the surges take at their peak.
	Quotas []QuotaPeak
	// Takes is the expected time, without waiting for windows and people.
	Takes time.Duration
}

// StagePreview is one stage of a campaign.
type StagePreview struct {
	*CampaignStage
	// Previews has one for each of the stage's groups. That of a group which gets no job is nil.
	Previews []*Preview
	Takes    time.Duration
}

// QuotaPeak is the most of one quota that a campaign's added VMs take at a time.
type QuotaPeak struct {
	// Location is a region, or empty for the project's own quota.
	Project, Location, Metric string
	Peak, Left                float64
}

// Moves returns the previews of the groups that get a job.
func (c *CampaignPreview) Moves() (previews []*Preview) {
	for _, stage := range c.Stages {
		previews = append(previews, slices.DeleteFunc(slices.Clone(stage.Previews), func(p *Preview) bool { return p == nil })...)
	}
	return previews
}

// Ungated reports whether any group would pause after its first VM for want of a source of health.
func (c *CampaignPreview) Ungated() bool {
	return slices.ContainsFunc(c.Stages, func(stage StagePreview) bool {
		return slices.ContainsFunc(stage.In(GroupWaiting), func(g *CampaignGroup) bool { return g.Proves && !g.Gated })
	})
}

// Projects lists the preview's own project, and those of a campaign's groups.
func (p *Preview) Projects() []string { return projectsOf(p.Key, p.Steps) }
