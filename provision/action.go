package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// Action is a one-off change to a group, a single VM or a node pool, whoever made it.
type Action = decide.Action

// PreviewAction says what an action would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) PreviewAction(ctx context.Context, actor access.Actor, target plan.Link, action Action) (*job.Preview, error) {
	preview, _, err := s.decideAction(ctx, actor, target, action)
	return preview, err
}

// Act starts the job that carries out an action. It returns the job that is doing the very same if there is one, and nil if
// there is nothing to do.
func (s *Service) Act(ctx context.Context, actor access.Actor, target plan.Link, action Action, consent Consent) (*job.Job, error) {
	preview, open, err := s.decideAction(ctx, actor, target, action)
	if err != nil {
		return nil, err
	}
	if same := sameAction(open, preview); same != nil {
		return same, nil
	}
	if err := consent.covers(preview); err != nil || len(preview.Steps) == 0 {
		return nil, err
	}
	j := &job.Job{Kind: job.Action, Title: preview.Title, Key: preview.Key, PlanID: preview.PlanID, Actor: actor.Name, Steps: preview.Steps}
	err = s.begin(ctx, orderOf(actor, call{Action: &targetedAction{target, action}}, preview, consent), func(tx *starter) error {
		open, err := tx.Jobs(ctx, db.JobFilter{Key: j.Key, NotEnded: true})
		if same := sameAction(open, preview); err != nil || same != nil {
			j = same
			return err
		}
		return tx.start(ctx, j)
	})
	if err != nil {
		return nil, err
	}
	return j, nil
}

// sameAction finds the job that a first click started.
func sameAction(open []job.Job, preview *job.Preview) *job.Job {
	for i, j := range open {
		if j.Kind != job.Action || !j.State.Active() || j.Title != preview.Title {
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

// decideAction also returns the target's jobs that have not ended.
func (s *Service) decideAction(ctx context.Context, actor access.Actor, link plan.Link, action Action) (*job.Preview, []job.Job, error) {
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return nil, nil, err
	}
	if !slices.Contains(job.ActionVerbs[link.Collection], action.Verb) {
		return nil, nil, refuse(Invalid, "There is no action %s for a %s.", plan.Quote(string(action.Verb)), plan.KindOf(link.Collection).Noun())
	}
	picture, err := s.read(ctx, link)
	if err != nil {
		return nil, nil, err
	}
	owner, ledger, err := s.ownerOf(ctx, picture)
	if err != nil {
		return nil, nil, err
	}
	var preview *job.Preview
	switch it := picture.(type) {
	case *fleet.Group:
		if preview, err = s.decideOnGroup(ctx, it, owner, ledger, action); err != nil {
			return nil, nil, err
		}
	case *fleet.Single:
		preview = decide.ActOnVM(it, action.Verb)
	case *fleet.Pool:
		preview = decide.ActOnPool(it, action.Verb)
	}
	open, err := s.store.Jobs(ctx, db.JobFilter{Key: preview.Key, NotEnded: true})
	if err != nil {
		return nil, nil, err
	}
	if owner != nil {
		preview.PlanID = owner.ID
	}
	for _, other := range open {
		if other.State.Active() && len(other.Changes()) > 0 {
			preview.Findings = append(busy(&other).finding(), preview.Findings...)
		} else if other.State == job.Paused && action.Verb.Rolls() {
			preview.Findings = append(preview.Findings, plan.Finding{Rule: "action.ends-paused", Severity: plan.Warning,
				Message: "This takes the place of the paused job: " + other.Title + "."})
		}
	}
	seal(preview)
	return preview, open, nil
}

func (s *Service) decideOnGroup(ctx context.Context, group *fleet.Group, owner *db.Plan, ledger job.Ledger, action Action) (*job.Preview, error) {
	var applied *plan.Plan
	if owner != nil {
		h, err := s.historyByID(ctx, owner.ID)
		if err != nil {
			return nil, err
		}
		applied = h.current().Resolved
	}
	o, err := s.observeWith(ctx, ledger, decide.Outline(group, applied))
	if err == nil && o.Group == nil {
		err = refuse(NotFound, "The group %s has just been deleted.", group.Link.Name)
	}
	if err != nil {
		return nil, err
	}
	preview := decide.Act(o.Input, action)
	preview.Findings = append(preview.Findings, o.notes...)
	return preview, nil
}
