package request

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Settle says what to do about fields that have drifted. One that it does not name stays as it is. Its preview's changes
// are those to the plan, and its steps those in the cloud.
type Settle struct {
	Link plan.Link
	// Keep writes the cloud's values into a new revision. Restore sends the plan's values to the cloud.
	Keep, Restore []string
}

// Prepare implements Request.
func (s Settle) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	if err := actor.Need(access.Operator, s.Link.Project); err != nil {
		return nil, err
	}
	h, ledger, drift, err := env.readDrift(ctx, s.Link)
	if err != nil {
		return nil, err
	}
	if err := s.check(drift, h.pending); err != nil {
		return nil, err
	}
	kept, pins, current := drift.In(s.Keep), h.pins(), h.current()
	var notes plan.Findings
	for _, difference := range kept {
		notes = append(notes, difference.Notes...)
		if difference.Pins != nil {
			pins = difference.Pins
		}
	}
	c, title := env.candidateOf(ctx, actor, h, kept.Keep(current.Stated), pins), "Restore "
	if len(kept) == 0 {
		c.revision = current
	} else {
		env.ignoreBrokenRules(c) // what it has to say comes back with the plan's own findings
		if h.plan.Revision != current.Number {
			notes = append(notes, steps.Warning("drift.edit-waiting", "",
				"The plan has an edit that is not in place. The new revision is made from the one that is, and the edit stays in the plan's history."))
		}
	}
	c.notes, c.ledger = notes, drift.Record(c.revision.Resolved, ledger, s.Keep, s.Restore)
	p, err := env.proposeApply(ctx, actor, c)
	if err != nil {
		return nil, err
	}
	if steps := p.Preview.Steps; len(steps) == 1 && steps[0].Await != nil { // nothing is sent, so there is nothing to wait for
		p.Preview.Steps = nil
	}
	if len(s.Restore) == 0 {
		title = "Keep the changes to "
	}
	p.Preview.Title, p.TakesValues, p.NeedsNoApproval = title+s.Link.Label(), true, false
	return p, nil
}

// check refuses a settlement that is not about the drift that there is.
func (s Settle) check(drift steps.Drift, pending *job.Job) error {
	named := slices.Concat(s.Keep, s.Restore)
	for i, field := range named {
		if slices.Contains(named[:i], field) {
			return Refuse(Invalid, "%s is named twice.", plan.Quote(field))
		}
		difference := drift.Find(field)
		if difference == nil {
			return Refuse(Stale, "%s does not differ from the plan.", plan.Quote(field))
		}
		if difference.Unkeepable != "" && slices.Contains(s.Keep, field) {
			return Refuse(Invalid, "%s", difference.Unkeepable)
		}
	}
	if len(named) == 0 {
		return Refuse(Invalid, "Name a field to keep or to restore.")
	}
	if pending != nil {
		return Refuse(Conflict, "The job %s (%s) has not ended. Let it finish, or stop it, first.", pending.Title, pending.ID)
	}
	return nil
}

// ReadDrift reads something managed afresh, and compares it with what its plan last applied.
func (e *Env) ReadDrift(ctx context.Context, link plan.Link) (*db.Plan, steps.Drift, error) {
	h, _, drift, err := e.readDrift(ctx, link)
	return h.plan, drift, err
}

func (e *Env) readDrift(ctx context.Context, link plan.Link) (h history, _ job.Ledger, _ steps.Drift, err error) {
	unmanaged := Refuse(NotFound, "Drover does not manage %s, so there is no plan to compare it with.", link.Name)
	claimant, err := e.Claimant(ctx, link)
	if claimant != nil && claimant.Key.Kind == plan.KindOf(link.Collection) {
		h, err = e.historyOf(ctx, claimant.Key)
	}
	if err != nil || h.plan == nil {
		return h, nil, nil, cmp.Or(err, error(unmanaged))
	}
	if h.pending != nil && h.pending.State.Active() && len(h.pending.Changes()) > 0 {
		return h, nil, nil, Busy(h.pending)
	}
	k, kindErr := e.KindAt(link)
	in, err := e.Input(ctx, h.plan)
	if err = cmp.Or(kindErr, err); err != nil {
		return h, nil, nil, err
	}
	drift, err := k.ReadDrift(ctx, e.Reader, link, in)
	if errors.Is(err, kind.ErrNotOwned) {
		err = unmanaged
	}
	return h, in.Ledger, drift, err
}
