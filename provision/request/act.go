package request

import (
	"context"
	"slices"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Act makes a one-off change to something in the cloud, whoever made it.
type Act struct {
	Target plan.Link
	Action kind.Action
}

// Prepare implements Request.
func (a Act) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	if err := actor.Need(access.Operator, a.Target.Project); err != nil {
		return nil, err
	}
	if k := env.Kinds.Of(a.Target.Collection); k == nil || !slices.Contains(k.Actions(), a.Action.Verb) {
		return nil, Refuse(Invalid, "There is no action %s for a %s.", plan.Quote(string(a.Action.Verb)), a.Target.Collection.Noun())
	}
	h, err := env.historyAt(ctx, a.Target)
	if err != nil {
		return nil, err
	}
	preview, err := a.preview(ctx, env, actor)
	if err != nil {
		return nil, err
	}
	preview.Key, preview.Timing.Exempt = h.basis.key, a.Action.Verb.GoesBack()
	p := &Proposal{Preview: preview, Job: job.Action, Basis: h.basis, Joined: sameAction(h.open, preview)}
	for _, other := range h.open {
		switch {
		case changing(other):
			p.refuse(Busy(&other))
		case other.State == job.Paused && a.Action.Verb.Rolls():
			preview.Findings = append(preview.Findings, steps.Warning("action.ends-paused", "", "This takes the place of the paused job: %s.", other.Title))
		case other.Kind == job.Action && other.Deferred() && other.Rollout() == nil:
			p.displace(&other)
		}
	}
	return p, nil
}

func (a Act) preview(ctx context.Context, env *Env, actor access.Actor) (*job.Preview, error) {
	k, resource, err := env.read(ctx, actor, a.Target)
	if err != nil {
		return nil, err
	}
	var in steps.Input
	owner, err := env.Owner(ctx, resource)
	if owner != nil {
		in, err = env.Input(ctx, owner)
	}
	if err != nil {
		return nil, err
	}
	preview, err := k.Act(ctx, env.Reader, resource, in, a.Action)
	if err != nil {
		return nil, err
	}
	if owner != nil {
		preview.PlanID, preview.Timing = owner.ID, timingOf(in.Plan, preview.Steps)
	}
	env.addPrices(ctx, preview)
	return preview, nil
}

// sameAction finds the job that a first click started.
func sameAction(open []job.Job, preview *job.Preview) *job.Job {
	for i, j := range open {
		if j.Kind != job.Action || j.AtRest() || j.Title != preview.Title {
			continue
		}
		if len(preview.Steps) == 0 || slices.Equal(namedVMs(j.Steps), namedVMs(preview.Steps)) {
			return &open[i]
		}
	}
	return nil
}

// namedVMs lists the VMs that an action was asked to take, of which its title gives only the number.
func namedVMs(steps []job.Step) []plan.Link {
	if r := steps[0].Removal; r != nil && r.Size == 0 {
		return r.VMs
	}
	return nil
}
