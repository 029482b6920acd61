// Package selftest takes one small group through its whole life, and reports which of Drover's assumptions about Google
// held. docs/rollouts.md lists the assumptions.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
)

// Size is how many VMs the group has. A rollout adds one for a while.
const Size = 2

// Plan returns the group: Debian VMs with no external address or service account, healthy while they answer on port 22.
func Plan(name, project, zone, network, subnet string) *plan.Plan {
	return &plan.Plan{
		Version: plan.Version, Kind: plan.KindGroup, Name: name, Project: project, Location: zone,
		Description: "Made by drover selftest, which deletes it when it is done.",
		Instance: &computepb.InstanceProperties{
			MachineType: new("e2-micro"),
			Disks: []*computepb.AttachedDisk{{Boot: new(true), AutoDelete: new(true),
				InitializeParams: &computepb.AttachedDiskInitializeParams{SourceImage: new("projects/debian-cloud/global/images/family/debian-12")}}},
			NetworkInterfaces:      []*computepb.NetworkInterface{{Network: &network, Subnetwork: &subnet}},
			ShieldedInstanceConfig: &computepb.ShieldedInstanceConfig{EnableSecureBoot: new(true)},
		},
		Group:       &computepb.InstanceGroupManager{TargetSize: new(int32(Size))},
		HealthCheck: &computepb.HealthCheck{Type: new("TCP"), TcpHealthCheck: &computepb.TCPHealthCheck{Port: new(int32(22))}},
		Rollout:     plan.Rollout{Steps: []plan.Amount{{Value: 1}}, Soak: new(time.Minute), Deadline: new(5 * time.Minute)},
	}
}

// Verdict says how an assumption fared.
type Verdict string

// The verdicts.
const (
	Held       Verdict = "held"
	Broken     Verdict = "DID NOT HOLD"
	Unexamined Verdict = "not exercised"
)

// Result is the verdict on one assumption, with what was seen.
type Result struct {
	Assumption string
	Verdict    Verdict
	Seen       string
}

// Test is one run. Service's jobs must be running until Run returns, even after ctx has ended.
type Test struct {
	Service *provision.Service
	Cloud   *gcp.Client
	Plan    *plan.Plan
	// Say is given each line of progress.
	Say func(string)

	results []Result
}

// Run creates the group, rolls it forward and back, and destroys it whatever happens. It returns the verdicts reached,
// with any error.
func (t *Test) Run(ctx context.Context) ([]Result, error) {
	var err error
	for _, part := range []func(context.Context) error{t.create, t.rollOut, t.rollBack, t.stage, t.patch, t.updateByName, t.clearList} {
		if err = part(ctx); err != nil {
			break
		}
	}
	return t.results, errors.Join(err, t.destroy(context.WithoutCancel(ctx)))
}

func (t *Test) note(assumption string, held bool, format string, args ...any) {
	verdict := Broken
	if held {
		verdict = Held
	}
	t.results = append(t.results, Result{assumption, verdict, fmt.Sprintf(format, args...)})
}

func (t *Test) group() plan.Link { return t.Plan.Key().Group() }

// follow tells a job's events until it is at rest, calling look, if there is one, every second.
func (t *Test) follow(ctx context.Context, j *job.Job, look func(*job.Job) error) (*job.Job, error) {
	for told := 0; ; {
		now, err := t.Service.Job(ctx, access.Owner, j.ID)
		if err != nil {
			return nil, err
		}
		events, err := t.Service.Events(ctx, access.Owner, j.ID, told)
		for _, event := range events {
			told = event.Number
			t.Say(event.Message)
		}
		if err == nil && look != nil && now.State.Active() {
			err = look(now)
		}
		if err != nil || !now.State.Active() {
			return now, err
		}
		if err := gax.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func (t *Test) apply(ctx context.Context, p *plan.Plan, want job.State, look func(*job.Job) error) (*job.Job, error) {
	j, err := t.Service.Apply(ctx, access.Owner, provision.Change{Plan: p}, provision.Consent{})
	if err == nil {
		j, err = t.follow(ctx, j, look)
	}
	if err == nil && j.State != want {
		err = fmt.Errorf("%s ended %s: %s", j.Title, j.State, j.Outcome)
	}
	return j, err
}

// destroy first ends any job that an interruption has left running.
func (t *Test) destroy(ctx context.Context) error {
	stored, err := t.Service.PlanByKey(ctx, access.Owner, t.Plan.Key())
	if refusal, ok := errors.AsType[*provision.Refusal](err); ok && refusal.Kind == provision.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	open, err := t.Service.Jobs(ctx, access.Owner, db.JobFilter{PlanID: stored.ID, NotEnded: true})
	for i := 0; i < len(open) && err == nil; i++ {
		if commands := open[i].Commands(); len(commands) > 0 { // the last is always the one that ends it
			_ = t.Service.Command(ctx, access.Owner, open[i].ID, commands[len(commands)-1]) // refused only if it has just moved on
		}
		_, err = t.Service.Await(ctx, access.Owner, open[i].ID)
	}
	var j *job.Job
	if err == nil {
		j, err = t.Service.Destroy(ctx, access.Owner, stored.ID, provision.Consent{})
	}
	if err == nil && j != nil {
		if j, err = t.follow(ctx, j, nil); err == nil && j.State != job.Succeeded {
			err = errors.New(j.Outcome)
		}
	}
	if err != nil {
		return fmt.Errorf("cleaning up failed, so delete the group, templates and health check whose names start with %s: %w", t.Plan.Name, err)
	}
	return nil
}
