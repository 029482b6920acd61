package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
)

// concludeCampaign is conclude for a job whose steps are stages.
func (s *slice) concludeCampaign(ctx context.Context, tx *db.Tx, command job.Command) error {
	j, stage := s.job, s.job.Stage()
	next := slices.IndexFunc(j.Steps, func(step job.Step) bool { return step.State == job.StepWaiting })
	broken := slices.IndexFunc(j.Steps, func(step job.Step) bool { return step.State == job.StepFailed })
	switch {
	case stage != nil && stage.Resting && command == "":
		j.State = job.Paused
		return announce(ctx, tx, j.ID, job.Paused, haltOf(stage))
	case stage != nil:
		return nil
	case broken >= 0:
		return End(ctx, tx, j, job.Failed, j.Steps[broken].Title+" failed: "+sentence(j.Steps[broken].Status))
	case command == job.Cancel:
		return cancelCampaign(ctx, tx, j)
	case command == job.Abort:
		return s.takeBack(ctx, tx)
	case next >= 0 && command == job.Pause: // it came between two stages, and only a stage can take it
		j.Steps[next].State, j.Steps[next].StartedAt = job.StepRunning, time.Now()
		return tx.SaveStep(ctx, j.ID, &j.Steps[next])
	case next >= 0:
		return nil
	case j.Steps[len(j.Steps)-1].Stage.Back:
		return End(ctx, tx, j, job.RolledBack, "Taken back. "+tally(j, true, "returned to the image before"))
	default:
		return End(ctx, tx, j, job.Succeeded, "Every stage is through. "+tally(j, false, "on "+j.Image().Name))
	}
}

// cancelCampaign leaves the jobs of its groups as they are, and names those that now wait for a person.
func cancelCampaign(ctx context.Context, tx *db.Tx, j *job.Job) error {
	paused, err := tx.Jobs(ctx, db.JobFilter{State: job.Paused, NotEnded: true})
	if err != nil {
		return err
	}
	var names []string
	for _, child := range paused {
		if child.ParentID == j.ID && !child.Deferred() {
			names = append(names, child.Key.Name)
		}
	}
	outcome := "Cancelled. No further group starts, and any that is moving goes on through its own gates."
	if len(names) > 0 {
		outcome += " Still paused: " + plan.Each(names) + ". Resume or roll back each on its job's page."
	}
	return End(ctx, tx, j, job.Cancelled, outcome)
}

func haltOf(stage *job.CampaignStage) string {
	failures := stage.Failures()
	if len(failures) == 0 {
		return "It was paused on request."
	}
	var names []string
	for _, group := range failures {
		names = append(names, group.Key.Name)
	}
	return fmt.Sprintf("Halted in stage %s by %s. %s", stage.Name, plan.Each(names), failures[0].Status)
}

// tally counts the groups of a campaign's stages in one direction.
func tally(j *job.Job, back bool, where string) string {
	through, leftOut := 0, 0
	for _, step := range j.Steps {
		if step.Stage.Back == back {
			through += len(step.Stage.In(job.GroupDone, job.GroupCurrent))
			leftOut += len(step.Stage.In(job.GroupLeftOut))
		}
	}
	if leftOut == 0 {
		return fmt.Sprintf("%s %s.", plan.Count(through, "group"), where)
	}
	return fmt.Sprintf("%s %s, and %d left out.", plan.Count(through, "group"), where, leftOut)
}

// takeBack appends a stage for each one that has changed a group, last stage first. They are owed, like any job's undoing.
func (s *slice) takeBack(ctx context.Context, tx *db.Tx) error {
	j := s.job
	forward := len(j.Steps)
	for i := forward - 1; i >= 0; i-- {
		if step := &j.Steps[i]; step.State == job.StepWaiting || i == forward-1 {
			step.State = job.StepSkipped
		}
		if back := j.Steps[i].Stage.Reversed(); len(back.Groups) > 0 {
			j.Steps = append(j.Steps, job.Step{Number: len(j.Steps) + 1, Title: "Taking back stage " + back.Name, Reason: back.Summary(),
				Stage: back, TakesBack: i + 1, State: job.StepWaiting})
		}
	}
	if err := tx.ReplaceSteps(ctx, j); err != nil {
		return err
	}
	if len(j.Steps) == forward {
		return End(ctx, tx, j, job.RolledBack, "Taken back. No group has kept "+j.Image().Name+" from this campaign.")
	}
	return tx.TakeCommand(ctx, j.ID, job.Abort)
}

// AnnounceStart tells the webhooks that a campaign has started.
func AnnounceStart(ctx context.Context, tx *db.Tx, j *job.Job) error {
	groups := 0
	for _, step := range j.Steps {
		groups += len(step.Stage.In(job.GroupWaiting))
	}
	return announceCampaign(ctx, tx, j, db.TopicJobDone, "started", plan.Count(groups, "group")+" in "+plan.Count(len(j.Steps), "stage")+".")
}

// announceCampaign sends one message to each webhook of the campaign's projects. Only the detail may name a group.
func announceCampaign(ctx context.Context, tx *db.Tx, j *job.Job, topic db.Topic, news, detail string) error {
	brief := fmt.Sprintf("%s, asked for by %s: %s.", j.Title, j.Actor, news)
	return tx.Announce(ctx, topic, j.Projects(), strings.TrimSpace(brief+" "+detail), brief, "/jobs/"+j.ID)
}
