package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/provision/steps"
)

// previewsAtOnce is how many of a campaign's groups are read side by side.
const previewsAtOnce = 16

// campaignDraft is a campaign while its preview is drawn.
type campaignDraft struct {
	*Env
	Campaign
	actor   access.Actor
	image   *computepb.Image
	preview *job.Preview
}

// selected is a group that a stage selects.
type selected struct {
	job.CampaignGroup
	stage    int
	revision *db.Revision
	// preview is nil unless the group gets a job. busy is set if it is left out for a job that will end.
	preview *job.Preview
	busy    bool
}

func (s *selected) leaveOut(format string, args ...any) {
	s.State, s.Status = job.GroupLeftOut, fmt.Sprintf(format, args...)
}

// draw fills in the preview's stages, steps and findings.
func (d *campaignDraft) draw(ctx context.Context) error {
	groups, err := d.selectGroups(ctx)
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, groups, previewsAtOnce, func(ctx context.Context, _ int, group *selected) error {
		err := d.assess(ctx, group)
		if gcp.ClassOf(err).Passing() { // among hundreds of reads, one often fails
			return d.assess(ctx, group)
		}
		return err
	})
	if err != nil {
		return err
	}
	// The first group of a stage goes alone, so it should be one whose gates say most.
	slices.SortStableFunc(groups, func(a, b *selected) int { return cmp.Compare(a.rank(), b.rank()) })
	for i, stated := range d.Document.Stages {
		stage := job.StagePreview{CampaignStage: &job.CampaignStage{Name: stated.Name, Image: d.preview.Campaign.Image,
			Parallel: *cmp.Or(stated.Parallel, new(1)), Bake: *cmp.Or(stated.Bake, new(time.Duration)),
			Approval: stated.Approval, Timing: job.Timing{}.Within(stated.Window)}}
		for _, group := range groups {
			if group.stage == i {
				stage.Groups, stage.Previews = append(stage.Groups, group.CampaignGroup), append(stage.Previews, group.preview)
			}
		}
		d.preview.Campaign.Stages = append(d.preview.Campaign.Stages, stage)
	}
	d.checkStages()
	d.checkFollowing(groups)
	d.addSteps()
	d.addQuotas()
	d.preview.Findings = d.Document.Locate(d.preview.Findings)
	return d.addTimes(ctx)
}

// rank is the place of the first of these that holds for the group.
func (s *selected) rank() int {
	return slices.Index([]bool{s.Proves && s.Gated, s.Proves, s.State == job.GroupWaiting, s.State == job.GroupCurrent, true}, true)
}

// selectGroups gives each group to the first stage that selects it, by the revision in place and never by a saved edit.
func (d *campaignDraft) selectGroups(ctx context.Context) (groups []*selected, err error) {
	plans, err := d.Store.Plans(ctx)
	if err != nil {
		return nil, err
	}
	var barred []string
	for _, stored := range plans {
		key := stored.Key
		named := slices.ContainsFunc(d.Document.Stages, func(s plan.CampaignStage) bool { return s.Select.MatchesKey(key) })
		if !named || !key.Kind.Info().Rolls || !slices.Contains(d.Projects, key.Project) || !d.actor.Is(access.Viewer, key.Project) {
			continue
		}
		revision, err := d.Store.Revision(ctx, stored.ID, cmp.Or(stored.Applied, stored.Revision))
		if err != nil {
			return nil, err
		}
		stage := slices.IndexFunc(d.Document.Stages, func(s plan.CampaignStage) bool { return s.Select.Matches(revision.Resolved) })
		if stage < 0 {
			continue
		}
		if !d.actor.Is(access.Operator, key.Project) {
			barred = append(barred, key.Project)
			continue
		}
		group := &selected{stage: stage, revision: revision, CampaignGroup: job.CampaignGroup{
			Key: key, PlanID: stored.ID, From: revision.Resolved.BootImage(), Window: revision.Resolved.Rollout.Window, State: job.GroupWaiting}}
		if stored.Applied == 0 {
			group.leaveOut("Its plan is not in place.")
		}
		groups = append(groups, group)
	}
	if count := len(barred); count > 0 {
		slices.Sort(barred)
		d.preview.Findings = append(d.preview.Findings, steps.Warning("campaign.role", "",
			"This leaves out %s in %s, where you are not an operator.", plan.Count(count, "group"), plan.Each(slices.Compact(barred))))
	}
	return groups, nil
}

// assess previews a group's job, or says why it gets none.
func (d *campaignDraft) assess(ctx context.Context, group *selected) error {
	if group.State == job.GroupLeftOut {
		return nil
	}
	if err := d.assessImage(ctx, group); err != nil || group.State == job.GroupLeftOut {
		return err
	}
	h, err := d.historyOf(ctx, group.Key)
	if err != nil {
		return err
	}
	if h.pending != nil {
		group.busy = true
		group.leaveOut("Another job has not ended there: %s.", h.pending.Title)
		return nil
	}
	p, err := Apply{Change: Change{PlanID: group.PlanID, Image: d.preview.Campaign.Image.String()}, OverImage: group.From}.Prepare(ctx, d.Env, d.actor)
	if _, refused := errors.AsType[*Refusal](err); refused || gcp.ClassOf(err) == gcp.NotFound {
		group.leaveOut("%s", err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	more, err := d.changesMore(ctx, d.actor, p.Preview)
	d.assessPreview(group, p.Preview, more)
	return err
}

// assessImage leaves a group out unless its plan names the campaign's family, or an image of it.
func (d *campaignDraft) assessImage(ctx context.Context, group *selected) error {
	named, ours := group.revision.Stated.BootImage(), d.preview.Campaign.Image
	if named.IsZero() {
		group.leaveOut("Its plan names no boot image of its own.")
		return nil
	}
	if named.Project != ours.Project || named.Family() != "" && named.Family() != d.image.GetFamily() {
		group.leaveOut("Its plan names %s of project %s, not the family %s.", named.Name, named.Project, d.image.GetFamily())
		return nil
	}
	running, err := d.Lookup.Image(ctx, group.From)
	if err != nil && gcp.ClassOf(err) != gcp.NotFound {
		return err
	}
	ofFamily := running.GetFamily() == d.image.GetFamily()
	switch {
	case named.Family() == "" && err != nil:
		group.leaveOut("Its image %s no longer exists, so its family is not known. Name the family in its plan.", group.From.Name)
	case err == nil && !ofFamily:
		group.leaveOut("It runs %s, which is not of the family %s.", group.From.Name, d.image.GetFamily())
	case d.Document.ImageLink().Family() != "" && ofFamily && gcp.Time(running.GetCreationTimestamp()).After(d.preview.Campaign.Made) &&
		cmp.Or(running.GetDeprecated().GetState(), "ACTIVE") == "ACTIVE":
		group.leaveOut("It runs %s, which is newer.", group.From.Name)
	}
	return nil
}

func (d *campaignDraft) assessPreview(group *selected, preview *job.Preview, changesMore bool) {
	rollout := job.RolloutOf(preview.Steps)
	timing := job.Timing{}.Within(group.Window).Within(d.Document.Stages[group.stage].Window)
	switch {
	case preview.Findings.HasErrors():
		group.leaveOut("%s", FirstError(preview.Findings).Message)
	case len(preview.Steps) == 0 && preview.Behind != "":
		group.leaveOut("Its plan has the image already. %s", preview.Behind)
	case len(preview.Steps) == 0:
		group.State = job.GroupCurrent
	case changesMore || rollout == nil || preview.Impact == nil:
		group.leaveOut("It is not as its plan says, so a job would do more than change its image. Apply the plan first.")
	case len(preview.Loses()) > 0:
		group.leaveOut("Its job would delete or stop protecting data, which needs a confirmation of its own. Roll it out by itself.")
	case preview.Replacement != nil && !preview.Replacement.Consented:
		group.leaveOut("%s Roll it out by itself.", preview.Replacement.Why)
	case timing.Wait(time.Now(), group.Key.Project, nil).Never:
		group.leaveOut("Its plan's window and the stage's are never open at the same time.")
	default:
		group.preview, group.Bounds = preview, job.BoundsOf(preview.Steps)
		group.Proves, group.Gated = !rollout.Staged, len(preview.Impact.Gates) > 0
	}
}

// checkStages refuses a stage that would try the image on nothing before a later one gets it.
func (d *campaignDraft) checkStages() {
	stages := d.preview.Campaign.Stages
	takes := func(s job.StagePreview) bool { return len(s.In(job.GroupWaiting, job.GroupCurrent)) > 0 }
	for i, stage := range stages {
		if takes(stage) {
			d.checkTried(i)
			continue
		}
		finding := steps.Warning("campaign.empty-stage", plan.Item("stages", i)+".select", "Stage %s selects no group that Drover manages.", stage.Name)
		if len(stage.Groups) > 0 {
			finding.Message = fmt.Sprintf("Stage %s leaves out every group that it selects, such as %s. %s", stage.Name, stage.Groups[0].Key.Name, stage.Groups[0].Status)
		}
		if slices.ContainsFunc(stages[i:], takes) {
			finding.Severity, finding.Message = plan.Error, finding.Message+" A later stage would get an image that this one has not tried."
		} else if i == 0 {
			finding.Severity = plan.Error
		}
		d.preview.Findings = append(d.preview.Findings, finding)
	}
}

// checkTried warns of a stage at which the runner will halt, since none of its groups boots the image.
func (d *campaignDraft) checkTried(i int) {
	stages := d.preview.Campaign.Stages
	stage, bootedLater := stages[i], slices.ContainsFunc(stages[i+1:], job.StagePreview.WillBoot)
	if bootedLater && !stage.WillBoot() && len(stage.In(job.GroupCurrent)) == 0 {
		d.preview.Findings = append(d.preview.Findings, steps.Warning("campaign.untried", plan.Item("stages", i)+".select",
			"No group of stage %s will boot a VM from the image. Unless one runs it by then, the campaign halts before the next stage.", stage.Name))
	}
}

// checkFollowing keeps a run that nobody watches from missing a group that is only busy, and from trying an image again.
func (d *campaignDraft) checkFollowing(groups []*selected) {
	if d.Follows.IsZero() {
		return
	}
	for _, group := range groups {
		fault := plan.Finding{Rule: "campaign.follow", Severity: plan.Error}
		if group.busy {
			fault.Message = fmt.Sprintf("It waits for group %s. %s", group.Key.Name, group.Status)
		}
		if group.preview != nil && slices.ContainsFunc(group.preview.Findings, func(f plan.Finding) bool { return f.Rule == ruleRolledBack }) {
			fault.Message = fmt.Sprintf("Group %s has rolled this image back, so it is not tried again.", group.Key.Name)
		}
		if fault.Message != "" {
			d.preview.Findings = append(d.preview.Findings, fault)
		}
	}
}

// addSteps gives the preview a step for each stage, unless no group needs a job.
func (d *campaignDraft) addSteps() {
	stages := d.preview.Campaign.Stages
	moves := func(s job.StagePreview) bool { return len(s.In(job.GroupWaiting)) > 0 }
	if !slices.ContainsFunc(stages, moves) {
		return
	}
	for i, stage := range stages {
		if !slices.ContainsFunc(stages[i:], moves) { // nothing that follows could be kept from harm
			stage.Bake = 0
		}
		step := job.Step{Number: i + 1, Title: "Stage " + stage.Name, Reason: stage.Summary(), Stage: stage.CampaignStage, State: job.StepWaiting}
		if i > 0 {
			step.Needs = []int{i}
		}
		d.preview.Steps = append(d.preview.Steps, step)
	}
}

// projects lists those of the selected groups, in order of name.
func (d *campaignDraft) projects() (projects []string) {
	for _, stage := range d.preview.Campaign.Stages {
		for _, group := range stage.Groups {
			projects = append(projects, group.Key.Project)
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}
