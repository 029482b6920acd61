package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// Intended implements kind.Kind.
func (Kind) Intended(in steps.Input) job.Ledger {
	b := newBuilder(in)
	link, notes := b.Subject, b.statedNotes()
	group, check, scaler := b.groupBody(), b.healthCheck(), b.autoscaler()
	if line := in.Ledger.Find(link); line != nil {
		held := steps.Applied(line, &computepb.InstanceGroupManager{})
		if slices.Equal(templatesOf(rollout.Versions(held)), templatesOf(rollout.Versions(group))) {
			group.Versions = held.Versions // which have names
		}
	}
	b.IntendSupport()
	b.Intend(link, group)
	b.Amend(link, notes)
	if in.Plan.HealthCheck != nil {
		b.Intend(check, b.checkBody(check))
	}
	if in.Plan.Autoscaling != nil {
		b.Intend(scaler, b.autoscalerBody(scaler))
	} else {
		b.Disown(scaler)
	}
	return b.Ledger
}

// Latest implements kind.Kind. Most groups have only the reading of their project's list.
func (Kind) Latest(ctx context.Context, r *kind.Reader, link plan.Link) fleet.Resource {
	overview := r.Fleet.Overview(ctx)
	i := slices.IndexFunc(overview.Groups, func(group *fleet.Group) bool { return group.Link == link })
	failed := slices.ContainsFunc(overview.Projects, func(s fleet.ProjectStatus) bool { return s.Project == link.Project && s.Err != nil })
	if i < 0 || failed {
		return nil
	}
	return overview.Groups[i]
}

// Compare implements kind.Kind.
func (Kind) Compare(ctx context.Context, r *kind.Reader, resource fleet.Resource, in steps.Input) (kind.Comparison, error) {
	group := resource.(*fleet.Group)
	hold, err := holdOn(ctx, r, group)
	found := comparison{liveGroup{Group: group, Autoscaler: group.Autoscaler, HealthCheck: group.HealthCheck}, in.Ledger, hold}.result(in.Plan)
	found.Partial = true
	return found, err
}

// CompareAfresh implements kind.Kind.
func (Kind) CompareAfresh(ctx context.Context, r *kind.Reader, link plan.Link, in steps.Input) (found kind.Comparison, err error) {
	b := newBuilder(in)
	b.Subject = link
	if len(in.Plan.Backends) > 0 {
		if err := b.readServices(ctx, r); err != nil {
			return found, err
		}
	}
	if b.Group, err = r.Fleet.Read(ctx, link, time.Now()); err != nil {
		return found, err
	}
	if !kind.Owns(in.Ledger, b.Group) {
		return found, kind.ErrNotOwned
	}
	var live liveGroup
	err = kind.Together(ctx,
		func(ctx context.Context) (err error) {
			live, _, err = readAround(ctx, r, b.Group, kind.AdoptOptions{Ledger: in.Ledger})
			return err
		},
		func(ctx context.Context) (err error) {
			b.Kept, err = readKeptDisks(ctx, r, b.Group, in.Plan)
			return err
		},
		func(ctx context.Context) (err error) { b.Hold, err = holdOn(ctx, r, b.Group); return err },
		func(ctx context.Context) error { return r.Observe(ctx, b.Builder) },
		func(ctx context.Context) error { return b.readConfigs(ctx, r) })
	if err != nil {
		return found, err
	}
	found = comparison{live, in.Ledger, b.Hold}.result(in.Plan)
	if template := found.Drift.Find(steps.TemplateField); template != nil {
		template.Pins = runningImages(ctx, r, b.Group, steps.Drift{template}.Keep(in.Plan))
	} else {
		found.Drift = append(found.Drift, b.keptDiskDrift(cmp.Or(in.Plan.Instance, live.Template.GetProperties()))...)
	}
	found.Drift = slices.Concat(found.Drift, b.memberDrift(), b.backendDrift(), b.SupportDrift())
	return found, nil
}

func (c comparison) result(p *plan.Plan) kind.Comparison {
	found := kind.Comparison{Drift: c.drift(), Unfinished: c.Hold != nil && p.Rollout.Mode != plan.ModeStage}
	if found.Drift.Find(steps.TemplateField) == nil || c.Hold != nil {
		found.Behind = c.behind(rollout.Versions(c.myGroup())[0].Template)
	}
	if left := c.Ledger.Leftovers(c.Group.Link); len(left) > 0 {
		found.NoteLeftover(left[0].Link)
	}
	if found.Behind == "" && found.Unfinished {
		found.Behind = "A rollout was left unfinished, and the group has not got its own settings back."
	}
	return found
}

// behind says which VMs do not run a template, or lack the group's settings for all instances.
func (live liveGroup) behind(template plan.Link) string {
	status := live.Group.Manager.GetStatus()
	var others []string
	for _, vm := range live.Group.VMs {
		if runs := vm.Intended().Template; runs != template && !runs.IsZero() && vm.GetCurrentAction() != "DELETING" {
			others = append(others, runs.Name)
		}
	}
	switch {
	case len(others) > 0:
		return fmt.Sprintf("Not on the plan's template: %d of %s, on %s.", len(others), plan.Count(len(live.Group.VMs), "VM"), plan.Each(collect.SortedSet(others)))
	case !live.Group.Detailed() && status.GetVersionTarget() != nil && !status.GetVersionTarget().GetIsReached():
		return "Some VMs are not on the plan's template."
	case status.GetAllInstancesConfig() != nil && !status.GetAllInstancesConfig().GetEffective():
		return "Some VMs lack the group's labels and metadata for all instances."
	case status.GetStateful().GetPerInstanceConfigs() != nil && !status.GetStateful().GetPerInstanceConfigs().GetAllEffective():
		return "Some members have settings of their own that have yet to take effect."
	default:
		return ""
	}
}

// compareWithLedger compares the group with the ledger, from what has been read to decide on the steps.
func (b *builder) compareWithLedger() {
	if b.Previous == nil || !b.Owns(b.Subject) {
		return
	}
	drift := b.comparison().drift()
	if b.rolls() || len(b.Leftovers) > 0 || b.Replacement != nil {
		drift = collect.Minus(drift, drift.In([]string{steps.TemplateField}))
	} else {
		b.Behind = b.comparison().result(b.Plan).Behind
	}
	if b.Plan.Autoscaling != nil && b.Creates(b.autoscaler()) {
		drift = collect.Minus(drift, drift.In([]string{autoscalerField}))
	}
	b.Drift = slices.Concat(drift, b.keptDiskDrift(b.properties()[b.Template()]), b.memberDrift(), b.backendDrift(), b.SupportDrift())
}

func (b *builder) comparison() comparison {
	check, _ := b.Live[b.Group.HealthCheckLink()].(*computepb.HealthCheck)
	return comparison{liveGroup{Group: b.Group, Autoscaler: b.Autoscaler, HealthCheck: check}, b.Ledger, b.Hold}
}
