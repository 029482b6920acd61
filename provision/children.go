package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// A child job that must wait holds no lock, and stands in nobody's way. Its steps are those that were approved. When its
// turn comes its request is prepared anew, and it runs only if that does no more than they would have.

// addWaiting stores a child job with the order to prepare when its turn comes.
func (tx *jobTx) addWaiting(ctx context.Context, j *job.Job, order request.Order) error {
	stored, err := json.Marshal(order)
	if err == nil {
		err = tx.add(ctx, j)
	}
	if err != nil {
		return err
	}
	j.Waiting = true
	return tx.SetOrder(ctx, j.ID, stored)
}

// startParent starts the job that sees others through, each once the one before has succeeded.
func (tx *jobTx) startParent(ctx context.Context, actor access.Actor, children []*job.Job) error {
	own, project := slices.Clone(tx.added), children[0].Key.Project
	parent := &job.Job{Kind: job.Sequence, Title: fmt.Sprintf("Roll out %d plans in order", len(children)), Key: plan.Key{Project: project}, Actor: actor.Name}
	for i, child := range children {
		step := job.Step{Number: i + 1, Title: child.Title, Child: child.ID, State: job.StepWaiting}
		if child.Key.Project != project { // whose viewers may know nothing of it
			step.Title = "A change in another project"
		}
		if i > 0 {
			step.Needs = []int{i}
		}
		parent.Steps = append(parent.Steps, step)
	}
	err := tx.add(ctx, parent)
	for i := 0; i < len(own) && err == nil; i++ {
		own[i].ParentID = parent.ID
		err = tx.SetParent(ctx, own[i].ID, parent.ID)
	}
	if err != nil {
		return err
	}
	return tx.resume(ctx, parent)
}

// Children lists those of a job's children that the actor may see, in order.
func (s *Service) Children(ctx context.Context, actor access.Actor, parent *job.Job) (children []job.Job, err error) {
	for _, id := range parent.Children() {
		child, err := s.store.Job(ctx, id)
		if err != nil {
			return nil, err
		}
		if actor.Is(access.Viewer, child.Key.Project) {
			redactJob(actor, child)
			children = append(children, *child)
		}
	}
	return children, nil
}

// startChild starts or ends a job whose turn has come. It does neither, and says why, while another job is in the way.
func (s *Service) startChild(ctx context.Context, child *job.Job) (obstacle string, err error) {
	if obstacle, err := inTheWayOf(ctx, s.store.Reads, child); obstacle != "" || err != nil {
		return obstacle, err
	}
	var order request.Order
	stored, err := s.store.Order(ctx, child.ID)
	if err != nil || len(stored) == 0 {
		return "", err
	}
	if err := json.Unmarshal(stored, &order); err != nil {
		return "", fmt.Errorf("reading the order of job %s: %w", child.ID, err)
	}
	// The actor's roles were checked when this was ordered.
	actor := access.Actor{Name: child.Actor, Roles: access.Owner.Roles}
	p, err := s.prepare(ctx, actor, order.Request)
	if err == nil {
		err = s.env.CheckTurn(ctx, actor, child, order.Request, p.Preview)
	}
	refusal, refused := errors.AsType[*request.Refusal](err)
	if err != nil && !refused {
		return "", err
	}
	err = s.write(ctx, func(tx *jobTx) error {
		if !refused {
			if err := p.Check(ctx, tx.Reads); err != nil {
				return err
			}
			refusal = cmp.Or(checkConsent(p, order.Consent), checkBounds(p.Preview, child, order.Request))
		}
		return tx.takeTurn(ctx, child, p, order.Consent, refusal)
	})
	if errors.Is(err, request.ErrOvertaken) || request.Refused(err, request.Conflict) {
		return "Another job is changing what it needs.", nil
	}
	return "", err
}

// inTheWayOf names a job that a child must wait for. One that was paused when the child was ordered gives way to it.
func inTheWayOf(ctx context.Context, from db.Reads, child *job.Job) (string, error) {
	others, err := from.Jobs(ctx, db.JobFilter{Key: child.Key, NotEnded: true, NotWaiting: true})
	for _, other := range others {
		if other.State.Active() || other.SignedOut() || other.ID > child.ID {
			return "Another job has not ended there: " + other.ID + ".", nil
		}
	}
	return "", err
}

// checkBounds refuses steps beyond those that the child holds. One that holds none is a campaign's way back.
func checkBounds(preview *job.Preview, child *job.Job, asked request.Request) *request.Refusal {
	bounds := child.Steps
	if len(bounds) == 0 {
		return nil
	}
	if apply, ok := asked.(request.Apply); ok && !apply.OverImage.IsZero() {
		bounds = job.OnTemplateOf(preview.Steps, bounds)
	}
	if step := job.FirstBeyond(preview.Steps, bounds); step != nil {
		return request.Refuse(request.Conflict, "It would now do more than its preview showed: %s. %s", step.Title, step.Reason)
	}
	return nil
}

func (tx *jobTx) takeTurn(ctx context.Context, child *job.Job, p *request.Proposal, consent request.Consent, refusal *request.Refusal) error {
	// A cancel, of the child or of its parent, may have come while the cloud was read.
	now, err := tx.Job(ctx, child.ID)
	if err != nil || !now.Waiting {
		return err
	}
	if command, err := tx.PendingCommand(ctx, child.ParentID); command != "" || err != nil {
		return err
	}
	if obstacle, err := inTheWayOf(ctx, tx.Reads, child); obstacle != "" || err != nil {
		return cmp.Or(err, request.ErrOvertaken)
	}
	if refusal != nil {
		return tx.end(ctx, child, job.Failed, "Not started. "+refusal.Message)
	}
	if p.Joined != nil {
		return tx.end(ctx, child, job.Failed, "Not started, because a paused job has the same aim: "+p.Joined.ID+".")
	}
	own := p.Preview.Timing
	child.Timing = job.Timing{Windows: slices.Concat(now.Timing.Windows, own.Windows), Exempt: now.Timing.Exempt || own.Exempt}
	child.Steps, child.Revision = stepsOf(p.Preview, consent), p.Preview.Revision
	err = errors.Join(tx.store(ctx, child.Actor, p), tx.SetOrder(ctx, child.ID, nil), tx.ReplaceSteps(ctx, child),
		tx.SetRevision(ctx, child.ID, child.Revision), tx.SetTiming(ctx, child))
	if err != nil {
		return err
	}
	if len(child.Steps) == 0 {
		return tx.end(ctx, child, job.Succeeded, "It was in place already when its turn came.")
	}
	return tx.start(ctx, child)
}
