package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

// outdated says what has changed, so that a request would no longer do what was asked for.
type outdated string

func (o outdated) Error() string { return string(o) }

// Review draws the previews of a pending request anew, for whoever is to decide it. If they are no longer those that
// were asked for, the request lapses. What may pass by itself, such as a failed look-up or another job, is an error
// instead. A request that is not pending has no previews.
func (s *Service) Review(ctx context.Context, actor access.Actor, id string) (*db.Approval, []*job.Preview, error) {
	a, previews, err := s.redraw(ctx, actor, id)
	why, changed := errors.AsType[outdated](err)
	if !changed {
		return a, previews, err
	}
	err = s.store.Write(ctx, func(tx *db.Tx) (err error) {
		a, err = approval.Verdict{ID: id, State: db.Lapsed, Reason: string(why)}.Record(ctx, tx)
		return err
	})
	if request.Refused(err, request.Conflict) { // it changed because somebody has just approved it
		a, err = s.Approval(ctx, actor, id)
	}
	return a, nil, err
}

// Recheck is Review for a page that is open: a request must not lapse because a tab was left open while the cloud moved
// for a moment. It is refused as stale while the request would not do what it says.
func (s *Service) Recheck(ctx context.Context, actor access.Actor, id string) (*db.Approval, []*job.Preview, error) {
	a, previews, err := s.redraw(ctx, actor, id)
	if why, changed := errors.AsType[outdated](err); changed {
		err = request.Refuse(request.Stale, "%s While that is so, approving starts nothing.", string(why))
	}
	return a, previews, err
}

// redraw prepares a request as its author, so that its previews do not depend on who looks at them.
func (s *Service) redraw(ctx context.Context, actor access.Actor, id string) (*db.Approval, []*job.Preview, error) {
	a, order, err := s.approvalFor(ctx, actor, access.Operator, id)
	if err != nil || a.State != db.Pending {
		return a, nil, err
	}
	author, gone, err := approval.Author(ctx, s.store.Reads, a)
	if err != nil {
		return a, nil, err
	}
	if gone != "" {
		return a, nil, outdated(gone)
	}
	p, err := s.prepare(ctx, author, order.Request)
	if refusal, refused := errors.AsType[*request.Refusal](err); refused && refusal.Kind != request.Conflict || gcp.ClassOf(err) == gcp.NotFound {
		return a, nil, outdated(err.Error())
	}
	if err != nil {
		return a, nil, err
	}
	items := itemsOf(p, order.Consent)
	if slices.EqualFunc(a.Items, items, readsTheSame) {
		a.Items = items
		err = s.store.Write(ctx, func(tx *db.Tx) error { return tx.SavePending(ctx, a) })
	}
	var previews []*job.Preview
	for i, part := range p.Parts() {
		if !sameItems(a.Items[i:i+1], items[i:i+1]) {
			return a, nil, whyNot(a.Items[i], items[i], part.Preview)
		}
		previews = append(previews, part.Preview)
	}
	return a, previews, err
}

// whyNot explains a preview that is not the one that was asked for. Only an outdated is final.
func whyNot(asked, now db.ApprovalItem, preview *job.Preview) error {
	if err := failedLookUp(preview.Facts); err != nil {
		return err
	}
	if preview.Findings.HasErrors() {
		fault := request.FirstError(preview.Findings)
		if fault.Rule == "apply."+string(request.Conflict) {
			return request.Refuse(request.Conflict, "%s", fault.Message)
		}
		return outdated("It can no longer be carried out. " + fault.Message)
	}
	name, counted := asked.Key.Name, asked.Size > 0 && now.Size > 0
	switch {
	case len(now.Steps) == 0:
		return outdated(name + " is as this would make it already.")
	case asked.Revision != now.Revision:
		return outdated(fmt.Sprintf("It would now apply revision %d of %s, not %d.", now.Revision, name, asked.Revision))
	case len(asked.Images) > 0 && !slices.Equal(asked.Images, now.Images):
		return outdated(fmt.Sprintf("%s would now get the image %s, not %s.", name, plan.Each(now.Images), plan.Each(asked.Images)))
	case counted && asked.Size != now.Size:
		return outdated(fmt.Sprintf("The size of %s has gone from %d to %d.", name, asked.Size, now.Size))
	case counted && now.Serving < asked.Serving:
		return request.Refuse(request.Conflict, "When this was asked for, %s of %s served, and now %d do. It can be approved once they are back.",
			plan.Count(asked.Serving, "VM"), name, now.Serving)
	case counted && now.Serving > asked.Serving:
		return outdated(fmt.Sprintf("The VMs of %s that serve have gone from %d to %d.", name, asked.Serving, now.Serving))
	case !slices.Equal(asked.Steps, now.Steps):
		return outdated(fmt.Sprintf("%s has changed, so that the steps would now be: %s.", name, strings.Join(now.Steps, "; ")))
	}
	var reasons []string
	for _, step := range preview.Steps {
		if step.Await == nil {
			reasons = append(reasons, step.Title+": "+step.Reason)
		}
	}
	return outdated(fmt.Sprintf("%s has changed in the cloud, so that the steps would now read otherwise. %s", name, strings.Join(reasons, " ")))
}

// failedLookUp returns the error of a look-up that a plan's resolved form depends on.
func failedLookUp(facts *plan.Facts) error {
	if facts == nil {
		return nil
	}
	errs := []error{facts.Zones.Err, facts.Template.Err, facts.Cluster.Err}
	for _, image := range facts.Images {
		errs = append(errs, image.Err)
	}
	for _, offers := range facts.Offers {
		errs = append(errs, offers.MachineTypes.Err)
	}
	return errors.Join(errs...)
}
