package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// order is a request to change the cloud, with the previews that it has come to. Every job starts from one, in begin.
type order struct {
	actor    access.Actor
	call     call
	previews []*job.Preview
	// spared are the previews that need no approval although they have steps.
	spared []*job.Preview
}

// orderOf returns the order for a request that has one preview.
func orderOf(actor access.Actor, r call, preview *job.Preview, consent Consent) order {
	r.Consents = []Consent{consent}
	return order{actor: actor, call: r, previews: []*job.Preview{preview}}
}

// orderOfChanges returns the order for changes and what they have come to.
func orderOfChanges(actor access.Actor, changes []Ordered, proposals []*proposal) order {
	o := order{actor: actor}
	for i, p := range proposals {
		o.call.Changes, o.call.Consents = append(o.call.Changes, changes[i].Change), append(o.call.Consents, changes[i].Consent)
		if o.previews = append(o.previews, p.preview); p.joined != nil || p.goesBack() {
			o.spared = append(o.spared, p.preview)
		}
	}
	return o
}

// Awaiting is the error of a change that has been put to a second person, and starts when they approve it.
type Awaiting struct{ Approval *db.Approval }

func (a *Awaiting) Error() string {
	return "Changes in this project need a second person. Nothing is done until one approves: " + a.Approval.Title() + "."
}

// errReadOnly is the answer of a read-only server to whatever would change the cloud.
var errReadOnly = access.Deny("This server is read-only, so it changes nothing in Google Cloud.")

// begin runs a transaction that may start an order's jobs. If the order has to be approved first, it files it instead,
// and fails with *Awaiting.
func (s *Service) begin(ctx context.Context, o order, change func(*starter) error) error {
	if s.readOnly && slices.ContainsFunc(o.previews, func(p *job.Preview) bool { return len(p.Steps) > 0 }) {
		return errReadOnly
	}
	var filed *db.Approval
	err := s.write(ctx, func(tx *starter) error {
		tx.ordered = true
		if consents := o.call.Consents; len(consents) > 0 && consents[0].verdict != nil {
			return consents[0].verdict.carryOut(ctx, tx, o, change)
		}
		needed, err := o.needsApproval(ctx, tx.Tx)
		if err != nil {
			return err
		}
		if !needed {
			return change(tx)
		}
		filed, err = o.file(ctx, tx.Tx)
		return err
	})
	if err == nil && filed != nil {
		return &Awaiting{filed}
	}
	return err
}

func (o order) needsApproval(ctx context.Context, tx *db.Tx) (bool, error) {
	for _, preview := range o.previews {
		if len(preview.Steps) == 0 || slices.Contains(o.spared, preview) {
			continue
		}
		if policy, err := tx.Policy(ctx, preview.Key.Project); err != nil || policy.Approval {
			return true, err
		}
	}
	return false, nil
}

// goesBack reports whether a proposal is a rollback that loses no data: to the revision that the one in place took over
// from, or of VMs that a halted rollout has moved.
func (p *proposal) goesBack() bool {
	if p.applied == nil || p.revision.Number == 0 || len(p.preview.Loses()) > 0 {
		return false
	}
	number := p.revision.Number
	return number == p.plan.Previous && number < p.plan.Applied || number == p.plan.Applied && p.preview.Impact != nil
}
