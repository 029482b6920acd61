package request

import (
	"context"
	"slices"

	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// Settle says what to do about fields that have drifted. One that it does not name stays as it is. Its preview's changes
// are those to the plan, and then those to the cloud.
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
	found, err := env.CompareResource(ctx, s.Link)
	if err != nil {
		return nil, err
	}
	h, drift := found.history, found.Drift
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
	// A field that is not named counts as applied, so that nothing is sent for it.
	c.assumed = drift.Record(c.revision.Resolved, found.ledger.WithBodies(found.in.Ledger), s.Keep, s.Restore)
	c.ledger = c.assumed.WithBodies(drift.Record(c.revision.Resolved, found.ledger, s.Keep, nil))
	c.notes, c.restores = notes, s.Restore
	if found.Unfinished && len(s.Restore) == 0 {
		c.conflict = Refuse(Conflict, "A rollout was left unfinished, so a new revision would move VMs. First bring them to one revision, from the plan's page.")
	}
	p, err := env.proposeApply(ctx, actor, c)
	if err != nil {
		return nil, err
	}
	for _, one := range collect.Minus(drift.EndedBy(p.Preview.Steps), drift.In(slices.Concat(s.Keep, s.Restore))) {
		p.refuse(Refuse(Invalid, "The %s has been deleted, and this would make it again. Keep or restore %s too.", one.Lacks.Label(), plan.Quote(one.Field)))
	}
	if steps := p.Preview.Steps; len(steps) == 1 && steps[0].Await != nil { // nothing is sent, so there is nothing to wait for
		p.Preview.Steps = nil
	}
	for _, restored := range drift.In(s.Restore) {
		p.Preview.Changes = append(p.Preview.Changes, plan.Change{Field: restored.Field, Old: restored.New, New: restored.Old})
	}
	if len(s.Restore) == 0 {
		title = "Keep the changes to "
	}
	p.Preview.Title, p.TakesValues = title+s.Link.Label(), true
	p.NeedsNoApproval, p.Preview.Timing.Exempt = false, false // although it applies the revision in place, it is no rollback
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
		if difference.Unrestorable != "" && slices.Contains(s.Restore, field) {
			return Refuse(Invalid, "%s cannot be restored. %s", plan.Quote(field), difference.Unrestorable)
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
