package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strconv"

	"drover/internal/job"
	"drover/internal/plan"
)

func scanResource(rows *sql.Rows) (r job.Resource, err error) {
	var link, applied string
	err = rows.Scan(&link, &r.GoogleID, &r.Origin, &r.Role, &applied, instant{&r.UpdatedAt})
	r.Link, r.Applied = plan.LinkOf(link), json.RawMessage(applied)
	return r, err
}

// Ledger lists what a plan owns.
func (r Reads) Ledger(ctx context.Context, planID string) (job.Ledger, error) {
	return all(ctx, r, scanResource,
		`select link, google_id, origin, role, applied, updated_at from resources where plan_id = $1 order by updated_at, link`, planID)
}

// Owner returns the plan that owns a resource, or ErrNotFound.
func (r Reads) Owner(ctx context.Context, link plan.Link) (*Plan, error) {
	return first(ctx, r, scanPlan, selectPlans+`where id = (select plan_id from resources where link = $1)`, link.String())
}

// Claim is a line of the ledger with its plan.
type Claim struct {
	job.Resource
	PlanID string
}

// Claims lists all plans' lines of one collection. Only a node pool's has its body, which is part of its identity.
func (r Reads) Claims(ctx context.Context, collection plan.Collection) ([]Claim, error) {
	body := `''`
	if collection == plan.NodePools {
		body = `applied`
	}
	return all(ctx, r, func(rows *sql.Rows) (c Claim, err error) {
		var link, applied string
		err = rows.Scan(&link, &c.GoogleID, &applied, instant{&c.UpdatedAt}, &c.PlanID)
		c.Link, c.Applied = plan.LinkOf(link), json.RawMessage(applied)
		return c, err
	}, `select link, google_id, `+body+`, updated_at, plan_id from resources where link like $1`, "%/"+string(collection)+"/%")
}

// Record writes a line of a plan's ledger, in place of any other for the link.
func (tx *Tx) Record(ctx context.Context, planID string, r job.Resource) error {
	return tx.exec(ctx, `
		insert into resources (link, plan_id, google_id, origin, applied, updated_at, role) values ($1, $2, $3, $4, $5, $6, $7)
		on conflict (link) do update set plan_id = $2, google_id = $3, origin = $4, applied = $5, updated_at = $6, role = $7`,
		r.Link.String(), planID, strconv.FormatUint(r.GoogleID, 10), r.Origin, string(r.Applied), r.UpdatedAt.UnixMilli(), r.Role)
}

// SetRole changes the role of a line of the ledger.
func (tx *Tx) SetRole(ctx context.Context, link plan.Link, role job.Role) error {
	return tx.exec(ctx, `update resources set role = $2 where link = $1`, link.String(), role)
}

// HandOver gives all that one plan owns to another, and leaves the first with no revision applied.
func (tx *Tx) HandOver(ctx context.Context, fromID, toID string) error {
	if err := tx.exec(ctx, `update resources set plan_id = $2 where plan_id = $1`, fromID, toID); err != nil {
		return err
	}
	return tx.SetApplied(ctx, fromID, 0)
}

// Disown removes a line of a plan's ledger, and with it any hold on the resource.
func (tx *Tx) Disown(ctx context.Context, planID string, link plan.Link) error {
	if err := tx.exec(ctx, `delete from resources where plan_id = $1 and link = $2`, planID, link.String()); err != nil {
		return err
	}
	return tx.SetHold(ctx, link, nil)
}

// Hold returns what a rollout still has to put back on a group, or nil.
func (r Reads) Hold(ctx context.Context, group plan.Link) (*job.Hold, error) {
	hold, err := one(ctx, r, scanJSON[*job.Hold], `select body from holds where link = $1`, group.String())
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return hold, err
}

// SetHold stores a group's hold, or removes it if hold is nil.
func (tx *Tx) SetHold(ctx context.Context, group plan.Link, hold *job.Hold) error {
	if hold == nil {
		return tx.exec(ctx, `delete from holds where link = $1`, group.String())
	}
	return tx.exec(ctx, `insert into holds (link, body) values ($1, $2) on conflict (link) do update set body = $2`, group.String(), asJSON(hold))
}
