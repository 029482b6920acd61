package selftest

import (
	"context"
	"errors"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// listErrors makes a second group, whose one VM asks for a disk that a VM of the first is writing to. Google cannot make
// that VM, so it costs nothing.
func (t *Test) listErrors(ctx context.Context) error {
	t.Say("Making a group whose VM cannot be made, to read its errors.")
	now, err := t.settled(ctx)
	if err != nil {
		return err
	}
	group, template, err := t.makeStuckGroup(ctx, now.vms[0])
	if err == nil {
		err = t.awaitError(ctx, group, template)
	} else if refused(err) || gcp.ClassOf(err) == gcp.InUse {
		t.noted[errorsNameTheVM], err = Result{errorsNameTheVM, Unexamined, "Google refused the group itself: " + err.Error()}, nil
	}
	return errors.Join(err, t.deleteScratch(context.WithoutCancel(ctx)))
}

func (t *Test) makeStuckGroup(ctx context.Context, holder fleet.VM) (group, template plan.Link, err error) {
	name := t.Plan.Name + "-errors"
	group = plan.Link{Project: t.Plan.Project, Location: holder.Link.Location, Collection: plan.Groups, Name: name}
	template = plan.Link{Project: t.Plan.Project, Collection: plan.Templates, Name: name}
	running, err := persist(ctx, func() (*computepb.InstanceTemplate, error) { return t.Cloud.Template(ctx, holder.Intended().Template) })
	if err != nil {
		return group, template, err
	}
	properties := running.GetProperties()
	properties.Disks = append(properties.Disks, &computepb.AttachedDisk{Source: &holder.Link.Name, DeviceName: new("held"), AutoDelete: new(false)})
	if err := t.insertScratch(ctx, template, &computepb.InstanceTemplate{Name: &name, Description: &t.Plan.Description, Properties: properties}); err != nil {
		return group, template, err
	}
	return group, template, t.insertScratch(ctx, group, &computepb.InstanceGroupManager{
		Name: &name, Description: &t.Plan.Description, BaseInstanceName: &name, InstanceTemplate: new(template.String()), TargetSize: new(int32(1))})
}

func (t *Test) insertScratch(ctx context.Context, link plan.Link, body proto.Message) error {
	t.scratch = append(t.scratch, link)
	return t.call(ctx, job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(body)})
}

func (t *Test) awaitError(ctx context.Context, group, template plan.Link) error {
	for began := time.Now(); time.Since(began) < deadline; {
		listed, err := persist(ctx, func() ([]*computepb.InstanceManagedByIgmError, error) { return t.Cloud.GroupErrors(ctx, group) })
		if err != nil {
			return err
		}
		if len(listed) > 0 {
			return t.judgeError(ctx, group, template, listed[0])
		}
		if err := gax.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
	t.note(errorsNameTheVM, false, "it listed nothing within %s", plan.FormatDuration(deadline))
	return nil
}

func (t *Test) judgeError(ctx context.Context, group, template plan.Link, entry *computepb.InstanceManagedByIgmError) error {
	members, err := persist(ctx, func() ([]*computepb.ManagedInstance, error) { return t.Cloud.ManagedInstances(ctx, group) })
	if err != nil {
		return err
	}
	details := entry.GetInstanceActionDetails()
	vm, version := plan.LinkOf(details.GetInstance()), plan.LinkOf(details.GetVersion().GetInstanceTemplate())
	isMember := slices.ContainsFunc(members, func(member *computepb.ManagedInstance) bool { return plan.LinkOf(member.GetInstance()) == vm })
	t.note(errorsNameTheVM, isMember || version == template, "%s named the VM %q and the template %q", entry.GetError().GetCode(), vm.Name, version.Name)
	return nil
}
