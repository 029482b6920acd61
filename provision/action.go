package provision

import (
	"context"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// Action is a one-off change to a group, whoever made it.
type Action = decide.Action

// PreviewAction says what an action would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) PreviewAction(ctx context.Context, actor access.Actor, group plan.Link, action Action) (*job.Preview, error) {
	preview, _, err := s.decideAction(ctx, actor, group, action)
	return preview, err
}

// Act starts the job that carries out an action. It returns the job that is doing the very same if there is one, and nil if
// there is nothing to do.
func (s *Service) Act(ctx context.Context, actor access.Actor, group plan.Link, action Action, consent Consent) (*job.Job, error) {
	preview, open, err := s.decideAction(ctx, actor, group, action)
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
	err = s.begin(ctx, orderOf(actor, call{Action: &groupAction{group, action}}, preview, consent), func(tx *starter) error {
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
		// A title gives only the number of the VMs.
		if call := j.Steps[0].Call; call == nil || len(preview.Steps) == 0 || string(call.Body) == string(preview.Steps[0].Call.Body) {
			return &open[i]
		}
	}
	return nil
}

// decideAction also returns the group's jobs that have not ended.
func (s *Service) decideAction(ctx context.Context, actor access.Actor, link plan.Link, action Action) (*job.Preview, []job.Job, error) {
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return nil, nil, err
	}
	if !slices.Contains(job.ActionVerbs, action.Verb) {
		return nil, nil, refuse(Invalid, "There is no action %s.", plan.Quote(string(action.Verb)))
	}
	group, err := s.readGroup(ctx, link)
	if err != nil {
		return nil, nil, err
	}
	owner, ledger, err := s.ownerOf(ctx, group)
	if err != nil {
		return nil, nil, err
	}
	var applied *plan.Plan
	if owner != nil {
		h, err := s.historyByID(ctx, owner.ID)
		if err != nil {
			return nil, nil, err
		}
		applied = h.current().Resolved
	}
	o, err := s.observeWith(ctx, ledger, decide.Outline(group, applied))
	if err == nil && o.Group == nil {
		err = refuse(NotFound, "The group %s has just been deleted.", link.Name)
	}
	if err == nil && action.Verb.Rolls() {
		err = o.readBackends(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	open, err := s.store.Jobs(ctx, db.JobFilter{Key: plan.GroupKey(link), NotEnded: true})
	if err != nil {
		return nil, nil, err
	}

	preview := decide.Act(o.Input, action)
	if preview.Findings = append(preview.Findings, o.notes...); owner != nil {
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

// readGroup reads a group afresh, if it is in a project that the server was given.
func (s *Service) readGroup(ctx context.Context, link plan.Link) (*fleet.Group, error) {
	if !slices.Contains(s.projects, link.Project) {
		return nil, refuse(NotFound, "This server does not work in project %s.", link.Project)
	}
	return s.fleet.Read(ctx, link, time.Now())
}
