package db

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"drover/internal/plan"
)

// Draft is a plan on its way through the wizard. It may be incomplete or wrong.
type Draft struct {
	ID string
	// PlanID and Base name the revision that is being edited. Both are empty for a new plan.
	PlanID string
	Base   int
	Plan   *plan.Plan
	// Visited names the wizard's steps that have been shown.
	Visited   []string
	UpdatedAt time.Time
}

const selectDrafts = `select id, plan_id, base, body, visited, updated_at from drafts `

func scanDraft(rows *sql.Rows) (d Draft, err error) {
	var visited string
	err = rows.Scan(&d.ID, &d.PlanID, &d.Base, document{&d.Plan}, &visited, instant{&d.UpdatedAt})
	d.Visited = strings.Fields(visited)
	return d, err
}

// Drafts lists the drafts, last touched first.
func (r reads) Drafts(ctx context.Context) ([]Draft, error) {
	return all(ctx, r, scanDraft, selectDrafts+`order by updated_at desc, id desc`)
}

// Draft finds a draft.
func (r reads) Draft(ctx context.Context, id string) (*Draft, error) {
	return first(ctx, r, scanDraft, selectDrafts+`where id = $1`, id)
}

// AddDraft stores a new draft and fills in its ID.
func (tx *Tx) AddDraft(ctx context.Context, d *Draft) error {
	d.ID, d.UpdatedAt = newID(), time.UnixMilli(now())
	return tx.exec(ctx, `insert into drafts (id, plan_id, base, body, visited, updated_at) values ($1, $2, $3, $4, $5, $6)`,
		d.ID, d.PlanID, d.Base, string(d.Plan.JSON()), strings.Join(d.Visited, " "), d.UpdatedAt.UnixMilli())
}

// SaveDraft replaces a draft. One that was discarded stays so.
func (tx *Tx) SaveDraft(ctx context.Context, d *Draft) error {
	d.UpdatedAt = time.UnixMilli(now())
	return tx.change(ctx, `update drafts set plan_id = $2, base = $3, body = $4, visited = $5, updated_at = $6 where id = $1`,
		d.ID, d.PlanID, d.Base, string(d.Plan.JSON()), strings.Join(d.Visited, " "), d.UpdatedAt.UnixMilli())
}

// DeleteDraft discards a draft, if it is still there.
func (tx *Tx) DeleteDraft(ctx context.Context, id string) error {
	return tx.exec(ctx, `delete from drafts where id = $1`, id)
}
