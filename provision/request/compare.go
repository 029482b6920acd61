package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Compared is the cloud beside a plan.
type Compared struct {
	kind.Comparison
	history
	// in has the ledger that the cloud was compared with, and ledger is the stored one.
	in     steps.Input
	ledger job.Ledger
	// Lost is set if the plan's resource has been deleted, or another has taken its name.
	Lost bool
	// missing are the plan's own disks, schedules and the like that do not exist.
	missing []plan.Link
	// halfApplied is set if a job has put in place settings of another revision that do not show as drift.
	halfApplied bool
}

// Plan returns the plan that was compared.
func (c *Compared) Plan() *db.Plan { return c.plan }

// Secrets returns those of the revision that was compared.
func (c *Compared) Secrets() *plan.Secrets { return plan.SecretsOf(c.in.Plan) }

// baseline prepares a comparison. That is with the revision last applied, whatever jobs have done to the ledger since.
// While a job is under way it is with the ledger, which follows the job.
func (e *Env) baseline(ctx context.Context, key plan.Key) (c *Compared, err error) {
	c = &Compared{}
	if c.history, err = e.historyOf(ctx, key); err != nil || c.plan == nil {
		return c, cmp.Or(err, Found(db.ErrNotFound, "plan"))
	}
	if c.ledger, err = e.ledger(ctx, c.plan.ID); err != nil {
		return c, err
	}
	c.in = steps.Input{Plan: c.current().Resolved.WithoutStartingSize(c.current().Stated), Ledger: c.ledger}
	if c.applied != nil && c.pending == nil && c.ledger.Find(c.link()) != nil {
		c.in.Ledger = e.Kinds[key.Kind].Intended(c.in)
	}
	return c, nil
}

// link is that of the resource which the plan stands for.
func (c *Compared) link() plan.Link { return cmp.Or(c.plan.Link, c.in.Template()) }

// predates reports whether a reading is from before Drover's last change, which it would show as drift.
func (c *Compared) predates(resource fleet.Resource) bool {
	return slices.ContainsFunc(c.ledger, func(line job.Resource) bool { return line.UpdatedAt.After(resource.ReadAtOf(line.Link)) })
}

// CompareReading compares a resource with the plan that owns it, as far as it has been read.
func (e *Env) CompareReading(ctx context.Context, key plan.Key, resource fleet.Resource) (*Compared, error) {
	c, err := e.baseline(ctx, key)
	c.Partial = true
	if err == nil && !c.predates(resource) {
		err = e.compareReading(ctx, c, resource)
	}
	return c, err
}

// ComparePlan compares the cloud with a plan. With quick, a reading that pages share will do.
func (e *Env) ComparePlan(ctx context.Context, key plan.Key, quick bool) (*Compared, error) {
	c, err := e.baseline(ctx, key)
	if err != nil || c.applied == nil || c.pending != nil || c.ledger.Find(c.link()) == nil {
		return c, err
	}
	if quick {
		if resource := e.Kinds[key.Kind].Latest(ctx, e.Reader, c.link()); resource != nil && kind.Owns(c.ledger, resource) && !c.predates(resource) {
			return c, e.compareReading(ctx, c, resource)
		}
	}
	err = e.compareAfresh(ctx, c, c.link())
	c.Lost = errors.Is(err, kind.ErrNotOwned) || gcp.ClassOf(err) == gcp.NotFound
	if c.Lost {
		return c, nil
	}
	return c, err
}

// CompareResource reads something managed afresh, and compares it with its plan.
func (e *Env) CompareResource(ctx context.Context, link plan.Link) (*Compared, error) {
	unmanaged := Refuse(NotFound, "Drover does not manage %s, so there is no plan to compare it with.", link.Name)
	claimant, err := e.Claimant(ctx, link)
	if claimant == nil || claimant.Key.Kind != plan.KindOf(link.Collection) {
		return nil, cmp.Or(err, error(unmanaged))
	}
	c, err := e.baseline(ctx, claimant.Key)
	if err != nil {
		return nil, err
	}
	if c.pending != nil && changing(*c.pending) {
		return nil, Busy(c.pending)
	}
	if _, err := e.KindAt(link); err != nil {
		return nil, err
	}
	if err = e.compareAfresh(ctx, c, link); errors.Is(err, kind.ErrNotOwned) {
		return nil, unmanaged
	}
	return c, err
}

// Status is the one place that says what state a plan is in. It goes by what exists, and never by how a job ended.
func (c *Compared) Status() job.PlanStatus {
	status, noun := job.PlanStatus{Unfinished: c.Unfinished || c.halfApplied}, c.plan.Key.Kind.Noun()
	for _, one := range c.Drift {
		status.Drift = append(status.Drift, job.Difference{Change: one.Change, Unkeepable: one.Unkeepable, Unrestorable: one.Unrestorable})
	}
	drifted := ""
	if len(c.Drift) > 0 {
		drifted = fmt.Sprintf("The %s differs from revision %d in %s.", noun, c.current().Number, plan.Count(len(c.Drift), "field"))
	}
	exists, wasApplied := c.ledger.Find(c.link()) != nil && !c.Lost && !c.Gone, c.plan.Applied+c.plan.Previous > 0
	switch {
	case c.pending != nil:
		status.State, status.Detail = job.Changing, "A job has not ended: "+c.pending.Title+"."
	case c.applied == nil && len(c.ledger) == 0:
		status.State = job.NotApplied
	case !exists && wasApplied:
		status.State, status.Detail = job.Gone, "The "+noun+" no longer exists."
	case c.applied == nil:
		status.State, status.Detail = job.PartlyMade, "No job has finished making the "+noun+"."
	case c.Behind != "":
		status.State, status.Detail = job.Mixed, strings.TrimSpace(c.Behind+" "+drifted)
	case len(c.missing) > 0:
		lacks := fmt.Sprintf("The cloud no longer has the plan's %s.", plan.Each(collect.Map(c.missing, plan.Link.Label)))
		status.State, status.Detail = job.PartlyMade, strings.TrimSpace(lacks+" "+drifted)
	case c.halfApplied:
		status.State, status.Detail = job.Mixed, "A job that did not finish has left the "+noun+" with settings of another revision."
	case drifted != "":
		status.State, status.Detail = job.Drifted, drifted
	case c.Partial:
		status.State = job.Unconfirmed
	default:
		status.State = job.InPlace
	}
	return status
}
