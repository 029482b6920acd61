package db

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"drover/internal/plan"
)

// DraftState says what has become of a draft.
type DraftState string

// A discarded draft can be opened again. A submitted one has become a revision, and keeps only its plan's key.
const (
	DraftOpen      DraftState = "open"
	DraftDiscarded DraftState = "discarded"
	DraftSubmitted DraftState = "submitted"
)

// Draft is a plan on its way through the wizard. It may be incomplete or wrong.
type Draft struct {
	ID string
	// PlanID and Base name the plan that is being edited, and its newest revision at the time. Both are empty for a new plan.
	PlanID string
	Base   int
	// Orphaned is set if the plan has been deleted since the draft was last saved. The draft is then that of a new plan.
	Orphaned bool
	Plan     *plan.Plan
	// Visited names the wizard's steps that have been shown, and Notes is whatever else the wizard keeps.
	Visited []string
	Notes   string
	State   DraftState
	// JobID is the job that submitting the draft started, if any.
	JobID     string
	UpdatedAt time.Time
}

// Submit marks the draft as having done its work.
func (d *Draft) Submit(jobID string) {
	d.State, d.JobID, d.Plan, d.Notes = DraftSubmitted, jobID, keyOnly(d.Plan), ""
}

func keyOnly(p *plan.Plan) *plan.Plan {
	return &plan.Plan{Version: p.Version, Kind: p.Kind, Name: p.Name, Project: p.Project, Location: p.Location, Cluster: p.Cluster}
}

const selectDrafts = `select id, plan_id, base, body, visited, notes, state, job_id, updated_at,
	plan_id <> '' and not exists (select 1 from plans where plans.id = drafts.plan_id) from drafts `

func scanDraft(rows *sql.Rows) (d Draft, err error) {
	var visited string
	err = rows.Scan(&d.ID, &d.PlanID, &d.Base, document{&d.Plan}, &visited, &d.Notes, &d.State, &d.JobID, instant{&d.UpdatedAt}, &d.Orphaned)
	d.Visited = strings.Fields(visited)
	if d.Orphaned {
		d.PlanID, d.Base = "", 0
	}
	return d, err
}

// Drafts lists the open drafts, last touched first.
func (r Reads) Drafts(ctx context.Context) ([]Draft, error) {
	return all(ctx, r, scanDraft, selectDrafts+`where state = $1 order by updated_at desc, id desc`, DraftOpen)
}

// Draft finds a draft, in any state.
func (r Reads) Draft(ctx context.Context, id string) (*Draft, error) {
	return first(ctx, r, scanDraft, selectDrafts+`where id = $1`, id)
}

// AddDraft stores a new, open draft and fills in its ID.
func (tx *Tx) AddDraft(ctx context.Context, d *Draft) error {
	d.ID, d.State, d.UpdatedAt = newID(), DraftOpen, time.UnixMilli(now())
	return tx.exec(ctx, `insert into drafts (id, plan_id, base, body, visited, notes, updated_at) values ($1, $2, $3, $4, $5, $6, $7)`,
		d.ID, d.PlanID, d.Base, string(d.Plan.JSON()), strings.Join(d.Visited, " "), d.Notes, d.UpdatedAt.UnixMilli())
}

// SaveDraft replaces a draft.
func (tx *Tx) SaveDraft(ctx context.Context, d *Draft) error {
	d.UpdatedAt = time.UnixMilli(now())
	return tx.change(ctx, `update drafts set plan_id = $2, base = $3, body = $4, visited = $5, notes = $6, state = $7, job_id = $8, updated_at = $9
		where id = $1`,
		d.ID, d.PlanID, d.Base, string(d.Plan.JSON()), strings.Join(d.Visited, " "), d.Notes, d.State, d.JobID, d.UpdatedAt.UnixMilli())
}

// SubmitDraftsOf marks the drafts that hold exactly this document as submitted.
func (tx *Tx) SubmitDraftsOf(ctx context.Context, stated *plan.Plan) error {
	return tx.exec(ctx, `update drafts set state = $2, body = $3, notes = '' where body = $1`,
		string(stated.JSON()), DraftSubmitted, string(keyOnly(stated).JSON()))
}
