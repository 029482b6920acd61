// Package request holds the things that can be asked of Drover, one file each.
//
// A request only prepares: it reads, checks the actor's role, has a kind decide the steps, and says what to store. It
// changes nothing. provision.Submit does the rest, in the same way for all.
package request

import (
	"cmp"
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/promql"
	"drover/provision/kind"
	"drover/provision/lookup"
	"drover/provision/steps"
)

// Request is something that an actor asks for. It is stored as JSON while it waits for approval or for its turn, so
// its fields are part of the database's format.
type Request interface {
	// Prepare fails with an *access.Denied, a *Refusal or a *gcp.Error. What stands in the way of a request that makes
	// sense is among its preview's findings instead.
	Prepare(context.Context, *Env, access.Actor) (*Proposal, error)
}

// Proposal is all that a request comes to.
type Proposal struct {
	// Preview has the steps of the job to start, which is of kind Job. With no steps, no job starts.
	Preview *job.Preview
	Job     job.Kind
	// Basis is the state of the database on which the proposal rests.
	Basis Basis

	// Refusal, if set, is the answer to submitting it.
	Refusal *Refusal
	// Joined is a job that is doing the very same already, so that a second click leads to it.
	Joined *job.Job
	// Displaces is a paused job that would undo what is asked for. It is ended even if there are no steps.
	Displaces *job.Job
	// Instead is what submitting it amounts to, where that is another request. Satisfied is set where it amounts to nothing.
	Instead   Request
	Satisfied bool

	// NeedsNoApproval is set for a way back that loses no data.
	NeedsNoApproval bool
	// TakesValues is set if it stores what the preview showed of the cloud, so that a token binds it even with no steps.
	TakesValues bool

	// Store, if set, writes to the database in the transaction that starts the job, and fills in the preview's PlanID.
	Store func(context.Context, *db.Tx) error
	// Deeds are what Store does, for the audit log.
	Deeds []Deed
	// Later returns, once Store has run, the request to prepare anew if the job must wait for its turn.
	Later func() Request

	// Children make it a request of several parts, each of which waits for the one before.
	Children []*Proposal
}

// Deed is a change to a plan.
type Deed struct {
	Deed     access.Deed
	Revision int
	// Key is set if the plan is not the proposal's own.
	Key plan.Key
}

// Parts returns the proposal's children, or else itself.
func (p *Proposal) Parts() []*Proposal {
	if p.Children != nil {
		return p.Children
	}
	return []*Proposal{p}
}

// refuse makes a refusal the answer, and shows it in the preview.
func (p *Proposal) refuse(refusal *Refusal) *Proposal {
	p.Refusal, p.Preview.Findings = refusal, append(refusal.finding(), p.Preview.Findings...)
	return p
}

// displace has a proposal with nothing to do end a paused job, which may be nil, and says so in the preview.
func (p *Proposal) displace(other *job.Job) {
	if other == nil || other.State != job.Paused || p.Joined != nil || len(p.Preview.Steps) > 0 || p.Preview.Findings.HasErrors() {
		return
	}
	p.Displaces = other
	p.Preview.Findings = append(p.Preview.Findings, steps.Warning("job.ends-paused", "", "This takes the place of the paused job: %s.", other.Title))
}

// Env is what requests are prepared in.
type Env struct {
	*kind.Reader
	Kinds   kind.Registry
	Lookup  *lookup.Cache
	Metrics *promql.Client
	// Projects are the only ones that plans may be applied in, and Hooks the names that plans may use.
	Projects, Hooks []string
}

// Plan finds a plan in whose project the actor has at least a role.
func (e *Env) Plan(ctx context.Context, actor access.Actor, role access.Role, id string) (*db.Plan, error) {
	stored, err := e.Store.Plan(ctx, id)
	if err != nil {
		return nil, Found(err, "plan")
	}
	if err := actor.Need(role, stored.Key.Project); err != nil {
		return nil, err
	}
	return stored, nil
}

// Input returns a plan's ledger with its revision in place, or its newest if none is.
func (e *Env) Input(ctx context.Context, stored *db.Plan) (steps.Input, error) {
	revision, err := e.Store.Revision(ctx, stored.ID, cmp.Or(stored.Applied, stored.Revision))
	if err != nil {
		return steps.Input{}, err
	}
	ledger, err := e.ledger(ctx, stored.ID)
	return steps.Input{Plan: revision.Resolved, Ledger: ledger}, err
}

func (e *Env) ledger(ctx context.Context, planID string) (job.Ledger, error) {
	ledger, err := e.Store.Ledger(ctx, planID)
	return ledger, cmp.Or(err, steps.CheckLedger(ledger))
}

// Owner returns the plan that owns this very resource, and not an earlier one of its name, or nil.
func (e *Env) Owner(ctx context.Context, resource fleet.Resource) (*db.Plan, error) {
	link, _ := resource.Identify()
	claimant, err := e.Claimant(ctx, link)
	if claimant == nil {
		return nil, err
	}
	ledger, err := e.Store.Ledger(ctx, claimant.ID)
	if !kind.Owns(ledger, resource) {
		return nil, err
	}
	return claimant, nil
}

// KindAt returns the kind that stands for a resource, if that is in a project that the server was given.
func (e *Env) KindAt(link plan.Link) (kind.Kind, error) {
	if !slices.Contains(e.Projects, link.Project) {
		return nil, Refuse(NotFound, "This server does not work in project %s.", link.Project)
	}
	if k := e.Kinds.Of(link.Collection); k != nil {
		return k, nil
	}
	return nil, Refuse(Invalid, "No kind of plan stands for %s.", link)
}

// read reads a resource afresh, for an operator of its project.
func (e *Env) read(ctx context.Context, actor access.Actor, link plan.Link) (kind.Kind, fleet.Resource, error) {
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return nil, nil, err
	}
	k, err := e.KindAt(link)
	if err != nil {
		return nil, nil, err
	}
	resource, err := k.Read(ctx, e.Reader, link)
	return k, resource, err
}
