package selftest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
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
	j, err := t.apply(ctx, t.booting(": rolled out"), func() error {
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

func (t *Test) apply(ctx context.Context, p *plan.Plan, look func() error) (*job.Job, error) {
	result, err := t.Service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: p}}, request.Consent{})
	if err != nil {
		return nil, err
	}
	return t.follow(ctx, result.Job().ID, look)
}

// follow tells a job's events until it is at rest, calling look, if there is one, every second.
func (t *Test) follow(ctx context.Context, id string, look func() error) (*job.Job, error) {
	for told := 0; ; {
		j, err := t.Service.Job(ctx, access.Owner, id)
		if err != nil {
			return nil, err
		}
		events, err := t.Service.Events(ctx, access.Owner, id, told)
		for _, event := range events {
			told = event.Number
			t.Say(event.Message)
		}
		if err == nil && look != nil {
			err = look()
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
	err := t.destroy(ctx)
	if !t.failingCheck.IsZero() {
		_, deleting := t.send(ctx, job.Call{Verb: job.Delete, Target: t.failingCheck}, uuid.NewString())
		if gcp.ClassOf(deleting) != gcp.NotFound {
			err = errors.Join(err, deleting)
		}
	}
	if err != nil {
		return fmt.Errorf("cleaning up failed, so delete the autoscaler, group, templates and health checks whose names start with %s: %w", t.Plan.Name, err)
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
	result, err := t.Service.Submit(ctx, access.Owner, request.Destroy{PlanID: stored.ID}, request.Consent{})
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
