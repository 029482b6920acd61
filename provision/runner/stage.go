package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// A campaign's stage goes round one loop: read the children that are under way, take any command, and start the groups
// whose turn has come. A child is stored in the transaction that names it in the stage, so a crash cannot make two.

// children are the jobs of the groups that are moving or have failed.
type children map[*job.CampaignGroup]*job.Job

// atWork reports whether any of them may be changing the cloud.
func (c children) atWork() bool {
	for _, child := range c {
		if child.State.Active() && !child.Waiting {
			return true
		}
	}
	return false
}

// runStage sees a stage through, until it ends or has come to rest.
func (w *work) runStage(ctx context.Context) error {
	changed, stop := w.Watch(w.job.ID)
	defer stop()
	w.woken = changed
	for {
		pause, err := w.stageOnce(ctx)
		if err != nil || w.State != job.StepRunning || w.Stage.Resting {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

// stageOnce returns how long to wait before the next turn.
func (w *work) stageOnce(ctx context.Context) (time.Duration, error) {
	stage := w.Stage
	stage.Resting = false
	command, err := w.Store.PendingCommand(ctx, w.job.ID)
	if err != nil {
		return 0, err
	}
	reported := stage.Failures()
	underWay, err := w.readChildren(ctx)
	if err != nil {
		return 0, err
	}
	switch failures := stage.Failures(); {
	case command == job.Cancel:
		w.end(job.StepSkipped, "")
	case command == job.Abort:
		w.turnChildrenRound(ctx, underWay)
		return tick, nil
	case command != "":
		w.obeyInStage(ctx, command, underWay, reported)
		return 0, nil
	case stage.Pausing:
		for _, child := range underWay {
			w.tell(ctx, child, job.Pause)
		}
		w.Status, stage.Resting = "Pausing the groups that are moving.", !underWay.atWork()
		return tick, nil
	case len(failures) > 0:
		w.Status = fmt.Sprintf("Halting, because %s failed. No further group starts.", failures[0].Key.Name)
		stage.Resting = !underWay.atWork()
	case stage.AwaitsApproval():
		w.askForApproval(ctx)
	case len(stage.In(job.GroupWaiting, job.GroupMoving)) > 0:
		return w.startGroups(ctx, underWay)
	default:
		return w.bake(ctx)
	}
	return pollAfter(w.StartedAt), nil
}

func (w *work) readChildren(ctx context.Context) (children, error) {
	underWay := children{}
	for _, group := range w.Stage.In(job.GroupMoving, job.GroupFailed) {
		child, err := w.Store.Job(ctx, group.Child)
		if err != nil {
			return nil, err
		}
		before := group.State
		w.Stage.Note(group, child)
		switch {
		case group.State == job.GroupDone:
			w.say(job.Info, "%s is done.", group.Key.Name)
			continue
		case group.State == job.GroupFailed && before != job.GroupFailed:
			w.say(job.Error, "%s failed. %s", group.Key.Name, group.Status)
		}
		underWay[group] = child
	}
	return underWay, nil
}

// obeyInStage retries or leaves out only the failures that were reported before the command. Any other halts the stage.
func (w *work) obeyInStage(ctx context.Context, command job.Command, underWay children, reported []*job.CampaignGroup) {
	stage := w.Stage
	w.also(func(tx *db.Tx) error { return tx.TakeCommand(ctx, w.job.ID, command) })
	switch command {
	case job.Pause:
		stage.Pausing = true
	case job.Approve:
		stage.Approved = stage.Approved || stage.Asked
	case job.GoAhead:
		stage.Timing.Exempt = stage.Timing.Exempt || stage.Deferred()
		for _, child := range underWay {
			child.Timing.Exempt = child.Timing.Exempt || stage.Timing.Exempt
			w.also(func(tx *db.Tx) error { return tx.SetTiming(ctx, child) })
		}
	case job.Resume, job.LeaveOut:
		for _, group := range stage.Failures() {
			if slices.Contains(reported, group) {
				w.settleFailure(group, underWay[group], command)
			}
		}
		for _, group := range stage.In(job.GroupMoving) {
			w.tell(ctx, underWay[group], job.Resume)
		}
		stage.Pausing, stage.BakeFrom, w.TroubleSince = false, time.Time{}, time.Time{}
	default:
	}
}

// settleFailure leaves a group out, or gives it another try: at its bake, at the job that paused, or by a new job.
func (w *work) settleFailure(group *job.CampaignGroup, child *job.Job, command job.Command) {
	switch {
	case command == job.LeaveOut:
		group.State, group.Status = job.GroupLeftOut, "It failed. "+group.Status
		w.say(job.Warning, "%s is left out, and stays as it is.", group.Key.Name)
	case group.State == job.GroupTroubled && group.Child == "":
		group.State, group.Status = job.GroupCurrent, ""
	case group.State == job.GroupTroubled:
		group.State, group.Status = job.GroupDone, ""
	case child.State == job.Paused:
		group.State, group.Status = job.GroupMoving, ""
	default:
		group.State, group.Status = job.GroupWaiting, ""
	}
}

// turnChildrenRound ends the stage once each child that could still go forward has been rolled back or cancelled.
func (w *work) turnChildrenRound(ctx context.Context, underWay children) {
	w.Status = "Turning round the groups that are moving."
	told := false
	for _, child := range underWay {
		told = w.tell(ctx, child, job.Abort) || w.tell(ctx, child, job.Cancel) || told
	}
	if !told && !underWay.atWork() {
		w.end(job.StepSkipped, "")
	}
}

// tell gives a child a command with the step's next save, if it takes that command, and reports whether it does.
func (w *work) tell(ctx context.Context, child *job.Job, command job.Command) bool {
	if !slices.Contains(child.Commands(), command) {
		return false
	}
	w.also(func(tx *db.Tx) error {
		now, err := tx.Job(ctx, child.ID)
		if err != nil || !slices.Contains(now.Commands(), command) {
			return err
		}
		if now.Waiting {
			return End(ctx, tx, now, job.Cancelled, "Not started, because its campaign is being taken back.")
		}
		if now.State == job.Paused {
			if woken, err := w.wake(ctx, tx, now); !woken {
				return err
			}
		}
		return errors.Join(tx.AddEvent(ctx, now.ID, job.Info, "Its campaign asked it to "+string(command)+"."), tx.SetCommand(ctx, now.ID, command))
	})
	return true
}

func (w *work) askForApproval(ctx context.Context) {
	w.report(fmt.Sprintf("Stage %s awaits approval. Approve it on this job's page, or with: drover approve %s", w.Stage.Name, w.job.Key.Name))
	if !w.Stage.Asked {
		w.Stage.Asked = true
		w.also(func(tx *db.Tx) error {
			return announceCampaign(ctx, tx, w.job, db.TopicApproval, "stage "+w.Stage.Name+" awaits approval", "")
		})
	}
}

// startGroups starts the children that wait for their turn, or else makes those for which there is room.
func (w *work) startGroups(ctx context.Context, underWay children) (time.Duration, error) {
	if err := w.startWaiting(ctx, underWay); err != nil {
		return 0, err
	}
	stage := w.Stage
	freezes, err := w.Store.Freezes(ctx)
	if err != nil {
		return 0, err
	}
	for _, group := range stage.In(job.GroupWaiting) {
		group.Status, group.Deferred = "", false
	}
	pause := pollAfter(w.StartedAt)
	candidates, room := stage.Next()
	for _, group := range candidates {
		if room <= 0 {
			break
		}
		if wait := stage.Timing.Within(group.Window).Wait(time.Now(), group.Key.Project, freezes); !wait.IsZero() {
			group.Status, group.Deferred = wait.String(), true
			continue
		}
		if group.Status, err = w.obstacleTo(ctx, group); err != nil {
			return 0, err
		}
		if group.Status == "" {
			group.State, room, pause = job.GroupMoving, room-1, 0
			w.say(job.Info, "%s starts.", group.Key.Name)
			w.also(func(tx *db.Tx) error { return w.AddChild(ctx, tx, w.job, stage, group) })
		}
	}
	if obstacle := stage.Obstacle(); obstacle != "" {
		w.report(fmt.Sprintf("Stage %s: %s", stage.Name, obstacle))
	} else {
		w.Status = fmt.Sprintf("%s: %s.", w.Title, stage.Progress())
	}
	return pause, nil
}

// obstacleTo names a job that a group must wait for. Even a paused one is never overridden, unless the campaign itself
// left it so and is now taking the group back.
func (w *work) obstacleTo(ctx context.Context, group *job.CampaignGroup) (string, error) {
	others, err := w.Store.Jobs(ctx, db.JobFilter{Key: group.Key, NotEnded: true, NotWaiting: true})
	for _, other := range others {
		if !w.Stage.Back || other.ParentID != w.job.ID || other.State != job.Paused {
			return fmt.Sprintf("Waiting for another job to end: %s (%s).", other.Title, other.ID), nil
		}
	}
	return "", err
}

// startWaiting has the children that wait decided and started, side by side.
func (w *work) startWaiting(ctx context.Context, underWay children) error {
	waiting := slices.DeleteFunc(w.Stage.In(job.GroupMoving), func(group *job.CampaignGroup) bool { return !underWay[group].Waiting })
	failures := make([]error, len(waiting))
	var all parallel.WaitGroup
	for i, group := range waiting {
		all.Go(func() { group.Status, failures[i] = w.startOne(ctx, underWay[group]) })
	}
	all.Wait()
	return cmp.Or(ctx.Err(), errors.Join(failures...))
}

// startOne returns why the child still waits, if it does. An error that will not pass fails it.
func (w *work) startOne(ctx context.Context, child *job.Job) (status string, err error) {
	obstacle, err := w.StartChild(ctx, child)
	class := gcp.ClassOf(err)
	switch {
	case err == nil, ctx.Err() != nil, databaseDown(err):
		return obstacle, err
	case class.Passing(), class == gcp.Credentials:
		return "Trying again: " + sentence(err.Error()), nil
	}
	outcome := "Not started. " + sentence(plan.Capitalize(err.Error()))
	return "", w.write(ctx, func(tx *db.Tx) error {
		now, err := tx.Job(ctx, child.ID)
		if err != nil || !now.Waiting { // somebody has cancelled it meanwhile
			return err
		}
		return End(ctx, tx, now, job.Failed, outcome)
	})
}
