package db

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"drover/internal/plan"
)

// Plan is a saved plan, without its documents.
type Plan struct {
	ID  string
	Key plan.Key
	// Link is the group, VM or pool that the plan stands for, which has another name than the plan once it has been replaced.
	Link plan.Link
	// Revision is the newest revision. Applied is the one in place in the cloud, or 0.
	Revision, Applied int
	// Previous is the revision that Applied took over from, or 0.
	Previous int
	// Owns reports whether the ledger holds anything for the plan.
	Owns      bool
	UpdatedAt time.Time
}

// Revision is one version of a plan. It never changes.
type Revision struct {
	PlanID string
	Number int
	// Stated is what the user wrote. Resolved adds derived values, full links and the pinned image.
	Stated, Resolved *plan.Plan
	Actor            string
	CreatedAt        time.Time
}

const selectPlans = `select id, project, location, kind, cluster, name, revision, applied, previous, updated_at,
	exists (select 1 from resources where plan_id = plans.id),
	coalesce((select min(link) from resources where plan_id = plans.id and role = 'current'), '') from plans `

func scanPlan(rows *sql.Rows) (p Plan, err error) {
	var current string
	err = rows.Scan(&p.ID, &p.Key.Project, &p.Key.Location, &p.Key.Kind, &p.Key.Cluster, &p.Key.Name,
		&p.Revision, &p.Applied, &p.Previous, instant{&p.UpdatedAt}, &p.Owns, &current)
	p.Link = cmp.Or(plan.LinkOf(current), p.Key.Link())
	return p, err
}

// Plans lists the saved plans by name.
func (r Reads) Plans(ctx context.Context) ([]Plan, error) {
	return all(ctx, r, scanPlan, selectPlans+`order by name, project, location, kind, cluster`)
}

// Plan finds a plan by its id.
func (r Reads) Plan(ctx context.Context, id string) (*Plan, error) {
	return first(ctx, r, scanPlan, selectPlans+`where id = $1`, id)
}

// PlanByKey finds a plan by its key.
func (r Reads) PlanByKey(ctx context.Context, k plan.Key) (*Plan, error) {
	return first(ctx, r, scanPlan, selectPlans+`where project = $1 and location = $2 and kind = $3 and cluster = $4 and name = $5`,
		k.Project, k.Location, k.Kind, k.Cluster, k.Name)
}

const selectRevisions = `select plan_id, number, stated, resolved, actor, created_at from revisions `

func scanRevision(rows *sql.Rows) (r Revision, err error) {
	err = rows.Scan(&r.PlanID, &r.Number, document{&r.Stated}, document{&r.Resolved}, &r.Actor, instant{&r.CreatedAt})
	return r, err
}

// Span is a run of a plan's revisions, which are numbered from 1 without gaps. It includes both its ends.
type Span struct{ Oldest, Newest int }

// SpanTo returns the span of up to count revisions that ends with the given one.
func SpanTo(newest, count int) Span { return Span{Oldest: max(newest-count+1, 1), Newest: newest} }

// Revisions lists some of a plan's revisions, newest first.
func (r Reads) Revisions(ctx context.Context, planID string, span Span) ([]Revision, error) {
	return all(ctx, r, scanRevision, selectRevisions+`where plan_id = $1 and number between $2 and $3 order by number desc`,
		planID, span.Oldest, span.Newest)
}

// Revision reads one revision of a plan.
func (r Reads) Revision(ctx context.Context, planID string, number int) (*Revision, error) {
	return first(ctx, r, scanRevision, selectRevisions+`where plan_id = $1 and number = $2`, planID, number)
}

// AddRevision stores the next revision of the plan with the document's key, which it creates if need be. It fills in
// the revision's PlanID, Number and CreatedAt.
func (tx *Tx) AddRevision(ctx context.Context, r *Revision) error {
	k := r.Stated.Key()
	r.CreatedAt = time.UnixMilli(now())
	_, err := one(ctx, tx.Reads, func(rows *sql.Rows) (bool, error) { return true, rows.Scan(&r.PlanID, &r.Number) }, `
		insert into plans (id, project, location, kind, cluster, name, revision, applied, updated_at)
		values ($1, $2, $3, $4, $5, $6, 1, 0, $7)
		on conflict (project, location, kind, cluster, name) do update set revision = plans.revision + 1, updated_at = $7
		returning id, revision`, newID(), k.Project, k.Location, k.Kind, k.Cluster, k.Name, r.CreatedAt.UnixMilli())
	if err != nil {
		return err
	}
	return tx.exec(ctx, `insert into revisions (plan_id, number, stated, resolved, actor, created_at) values ($1, $2, $3, $4, $5, $6)`,
		r.PlanID, r.Number, string(r.Stated.JSON()), string(r.Resolved.JSON()), r.Actor, r.CreatedAt.UnixMilli())
}

// SetApplied records which revision is in place. 0 means none.
func (tx *Tx) SetApplied(ctx context.Context, planID string, revision int) error {
	return tx.exec(ctx, `update plans set previous = applied, applied = $2 where id = $1 and applied <> $2`, planID, revision)
}

// TouchPlan notes that somebody has asked for a plan again as it is.
func (tx *Tx) TouchPlan(ctx context.Context, planID string) error {
	return tx.exec(ctx, `update plans set updated_at = $2 where id = $1`, planID, now())
}

// DeletePlan deletes a plan with its revisions. It fails while the plan owns anything.
func (tx *Tx) DeletePlan(ctx context.Context, id string) error {
	return tx.change(ctx, `delete from plans where id = $1`, id)
}
