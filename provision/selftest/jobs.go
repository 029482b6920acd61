package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// booting returns the plan with a start-up script, and so with a template of its own.
func (t *Test) booting(script string) *plan.Plan {
	p := t.Plan.Clone()
	p.Instance.Metadata = &computepb.Metadata{Items: []*computepb.Items{{Key: new("startup-script"), Value: &script}}}
	return p
}

// stageScript gives the group a new template, and moves no VM to it.
func (t *Test) stageScript(ctx context.Context, script string) error {
	p := t.booting(script)
	p.Rollout.Mode = plan.ModeStage
	return succeeded(t.apply(ctx, p, nil))
}

func (t *Test) create(ctx context.Context) error {
	return succeeded(t.apply(ctx, t.Plan, nil))
}

// rollOut gives the group its own settings back, and has Drover do by itself what the parts before did call by call.
func (t *Test) rollOut(ctx context.Context) error {
	if err := t.patch(ctx, `{"updatePolicy": {"instanceRedistributionType": "PROACTIVE"}}`); err != nil {
		return err
	}
	if err := t.setScaling(ctx, "ON"); err != nil {
		return err
	}
	fewest := Size
	j, err := t.apply(ctx, t.booting(": rolled out"), func(*job.Job) error {
		now, err := t.read(ctx)
		if err == nil {
			fewest = min(fewest, now.serving())
		}
		return err
	})
	if err != nil {
		return err
	}
	t.note(rolloutKeepsFloor, j.State == job.Succeeded && fewest == Size, "the job is %s, and at least %d of %d served", j.State, fewest, Size)
	return succeeded(j, nil)
}

func succeeded(j *job.Job, err error) error {
	if err == nil && j.State != job.Succeeded {
		return fmt.Errorf("job %q is %s: %s", j.Title, j.State, j.Outcome)
	}
	return err
}

func (t *Test) apply(ctx context.Context, p *plan.Plan, look func(*job.Job) error) (*job.Job, error) {
	result, err := t.Service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: p}}, request.Consent{})
	if err != nil {
		return nil, err
	}
	return t.follow(ctx, result.Job().ID, look)
}

// follow tells a job's events until it is at rest, calling look, if there is one, every second.
func (t *Test) follow(ctx context.Context, id string, look func(*job.Job) error) (*job.Job, error) {
	for {
		j, err := t.Service.Job(ctx, access.Owner, id)
		if err != nil {
			return nil, err
		}
		events, err := t.Service.Events(ctx, access.Owner, id, t.told[id])
		for _, event := range events {
			t.told[id] = event.Number
			t.Say(event.Message)
		}
		if err == nil && look != nil {
			err = look(j)
		}
		if err != nil || !j.State.Active() {
			return j, err
		}
		if err := gax.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func (t *Test) cleanUp(ctx context.Context) error {
	err := errors.Join(t.deleteScratch(ctx), t.destroy(ctx))
	if !t.failingCheck.IsZero() {
		err = errors.Join(err, t.delete(ctx, t.failingCheck))
	}
	if err != nil {
		return fmt.Errorf("cleaning up failed, so delete the autoscaler, groups, templates, disks and health checks whose names start with %s: %w", t.Plan.Name, err)
	}
	return nil
}

// deleteScratch deletes the newest first, and keeps for another try what it could not delete.
func (t *Test) deleteScratch(ctx context.Context) error {
	for i, link := range slices.Backward(t.scratch) {
		if err := t.delete(ctx, link); err != nil {
			return err
		}
		t.scratch = t.scratch[:i]
	}
	return nil
}

func (t *Test) delete(ctx context.Context, link plan.Link) error {
	if err := t.call(ctx, job.Call{Verb: job.Delete, Target: link}); gcp.ClassOf(err) != gcp.NotFound {
		return err
	}
	return nil
}

// destroy first ends any job that an interruption has left running.
func (t *Test) destroy(ctx context.Context) error {
	stored, err := t.Service.PlanByKey(ctx, access.Owner, t.Plan.Key())
	if request.Refused(err, request.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	open, err := t.Service.Jobs(ctx, access.Owner, db.JobFilter{PlanID: stored.ID, NotEnded: true})
	if err != nil {
		return err
	}
	for _, j := range open {
		if err := t.end(ctx, j.ID); err != nil {
			return err
		}
	}
	result, err := t.Service.Submit(ctx, access.Owner, request.Destroy{PlanID: stored.ID}, request.Consent{DataLoss: true})
	if err != nil || result.Job() == nil {
		return err
	}
	return succeeded(t.follow(ctx, result.Job().ID, nil))
}

// end stops or cancels a job, and waits until it has ended.
func (t *Test) end(ctx context.Context, id string) error {
	for began := time.Now(); ; {
		j, err := t.Service.Job(ctx, access.Owner, id)
		if err != nil || j.State.Ended() {
			return err
		}
		if commands := j.Commands(); len(commands) > 0 {
			// The last is always the one that ends it. It is refused only if the job has just moved on.
			_ = t.Service.Command(ctx, access.Owner, id, commands[len(commands)-1])
		}
		if time.Since(began) > 3*deadline {
			return fmt.Errorf("job %q does not end", j.Title)
		}
		if err := gax.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
