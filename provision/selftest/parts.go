package selftest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
	"github.com/googleapis/gax-go/v2"

	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// vms reads the group past Drover's own picture of it.
func (t *Test) vms(ctx context.Context) (vms []fleet.VM, err error) {
	members, err := t.Cloud.ManagedInstances(ctx, t.group())
	for _, member := range members {
		vms = append(vms, fleet.VM{ManagedInstance: member, Link: plan.LinkOf(member.GetInstance()), Checked: true})
	}
	return vms, err
}

func count(vms []fleet.VM, matches func(fleet.VM) bool) int {
	return len(vms) - len(slices.DeleteFunc(slices.Clone(vms), matches))
}

// booting returns the plan with a start-up script.
func (t *Test) booting(script string) *plan.Plan {
	p := t.Plan.Clone()
	p.Instance.Metadata = &computepb.Metadata{Items: []*computepb.Items{{Key: new("startup-script"), Value: &script}}}
	return p
}

func (t *Test) create(ctx context.Context) error {
	_, err := t.apply(ctx, t.Plan, job.Succeeded, nil)
	return err
}

func (t *Test) rollOut(ctx context.Context) error {
	fewest, canaries := Size, 0
	_, err := t.apply(ctx, t.booting("true"), job.Succeeded, func(j *job.Job) error {
		vms, err := t.vms(ctx)
		if err != nil {
			return err
		}
		fewest = min(fewest, count(vms, fleet.VM.Serving))
		// The job is read again, since it may have passed its first step while the VMs were being listed.
		if j, err = t.Service.Job(ctx, access.Owner, j.ID); err == nil && j.Rollout().Stage == 0 {
			canaries = max(canaries, count(vms, func(vm fleet.VM) bool { return vm.Intended() == j.Rollout().To }))
		}
		return err
	})
	if err == nil {
		t.note("The updater keeps an old VM until its replacement is healthy", fewest == Size, "at least %d of %d served", fewest, Size)
		t.note("A canary of one moves one VM", canaries == 1, "%d moved", canaries)
	}
	return err
}

// rollBack rolls out VMs that stop answering. Where they pass their gate even so, it aborts.
func (t *Test) rollBack(ctx context.Context) error {
	const assumption = "The updater replaces an unhealthy canary"
	j, err := t.apply(ctx, t.booting("systemctl mask --now ssh.socket ssh.service"), job.RolledBack, func(j *job.Job) error {
		if r := j.Rollout(); r.Stage > 0 && slices.Contains(j.Commands(), job.Abort) {
			return t.Service.Command(ctx, access.Owner, j.ID, job.Abort)
		}
		return nil
	})
	switch {
	case j == nil:
	case j.Rollout().Failure == nil:
		t.results = append(t.results, Result{assumption, Unexamined, "the canary stayed healthy, so the rollout was aborted"})
	default:
		t.note(assumption, j.State == job.RolledBack, "the job ended %s", j.State)
	}
	return err
}

func (t *Test) stage(ctx context.Context) error {
	p := t.booting(": staged")
	p.Rollout.Mode = plan.ModeStage
	j, err := t.apply(ctx, p, job.Succeeded, nil)
	if err == nil {
		t.Say("Watching for a minute that no VM moves.")
		err = gax.Sleep(ctx, time.Minute)
	}
	if err != nil {
		return err
	}
	vms, err := t.vms(ctx)
	if moved := count(vms, func(vm fleet.VM) bool { return vm.Intended() == j.Rollout().To }); err == nil {
		t.note("An OPPORTUNISTIC group updates no VM", moved == 0, "%d moved in a minute", moved)
	}
	return err
}

// send makes a call past Drover's runner, and waits for its operation.
func (t *Test) send(ctx context.Context, verb job.Verb, body, requestID string) (gcp.Operation, error) {
	operation, err := t.Cloud.Send(ctx, job.Call{Verb: verb, Target: t.group(), Body: []byte(body)}, requestID)
	for err == nil && !operation.Done {
		if err = gax.Sleep(ctx, time.Second); err == nil {
			operation, err = t.Cloud.Wait(ctx, operation.Link)
		}
	}
	return operation, cmp.Or(err, operation.Err)
}

func (t *Test) patch(ctx context.Context) error {
	t.Say("Repeating a patch, and sending one with a stale fingerprint.")
	before, err := t.Cloud.Group(ctx, t.group())
	if err != nil {
		return err
	}
	const byName = `{"updatePolicy": {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 0}, "maxUnavailable": {"fixed": 1}}}`
	id := uuid.NewString()
	first, err := t.send(ctx, job.Patch, byName, id)
	if err != nil {
		return err
	}
	second, err := t.send(ctx, job.Patch, byName, id)
	t.note("A repeated requestId gets the first operation", err == nil && first.Link == second.Link, "%s, then %s", first.Link.Name, outcome(err, second.Link.Name))

	stale := fmt.Sprintf(`{"fingerprint": %q, "updatePolicy": {"maxUnavailable": {"fixed": 2}}}`, before.GetFingerprint())
	_, err = t.send(ctx, job.Patch, stale, uuid.NewString())
	t.note("A stale fingerprint is refused", gcp.ClassOf(err) == gcp.Condition, "%s", outcome(err, "accepted"))
	return ctx.Err()
}

func outcome(err error, otherwise string) string {
	if err != nil {
		return err.Error()
	}
	return otherwise
}

func (t *Test) updateByName(ctx context.Context) error {
	vms, err := t.vms(ctx)
	if err != nil || len(vms) == 0 {
		return err
	}
	before := vms[0]
	t.Say("Updating " + before.Link.Name + " by name.")
	body := fmt.Sprintf(`{"instances": ["zones/%s/instances/%s"], "minimalAction": "REPLACE"}`, before.Link.Location, before.Link.Name)
	if _, err := t.send(ctx, job.ApplyUpdates, body, ""); err != nil {
		return err
	}
	if vms, err = t.vms(ctx); err != nil {
		return err
	}
	var after fleet.VM
	if i := slices.IndexFunc(vms, func(vm fleet.VM) bool { return vm.Link == before.Link }); i >= 0 {
		after = vms[i]
	}
	now := after.Intended().Template
	t.note("A VM updated by name keeps its name, and shows its version when the operation ends", !now.IsZero() && now != before.Intended().Template,
		"%s was on %s and is on %q", before.Link.Name, before.Intended().Template.Name, now.Name)
	t.note("A recreated VM shows RECREATING or a new id", after.GetCurrentAction() == "RECREATING" || after.GetId() != before.GetId(),
		"it shows %s", after.GetCurrentAction())
	return nil
}

func (t *Test) clearList(ctx context.Context) error {
	if _, err := t.send(ctx, job.Patch, `{"autoHealingPolicies": []}`, uuid.NewString()); err != nil {
		return err
	}
	manager, err := t.Cloud.Group(ctx, t.group())
	if check := (&fleet.Group{Manager: manager}).HealthCheckLink(); err == nil {
		t.note("A patch clears a list with []", check.IsZero(), "the group's health check is %s", cmp.Or(check.Name, "gone"))
	}
	return err
}
