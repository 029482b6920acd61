package db

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode"

	"drover/internal/access"
	"drover/internal/job"
)

// Audit adds a line to the audit log, which nothing changes or deletes. One that names no project is the server's.
func (tx *Tx) Audit(ctx context.Context, e access.Entry) error {
	k := e.Key
	return tx.exec(ctx, `insert into audit (id, time, actor, action, outcome, project, location, plan_kind, cluster, name, revision, job_id, detail)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		newID(), now(), oneLine(e.Actor), e.Deed, e.Outcome, cmp.Or(k.Project, access.Everywhere), k.Location, k.Kind, k.Cluster, k.Name,
		e.Revision, e.JobID, oneLine(e.Detail))
}

// AuditIn is Audit for something that spans projects, such as a campaign. Each of them gets the line.
func (tx *Tx) AuditIn(ctx context.Context, projects []string, e access.Entry) error {
	for _, project := range projects {
		e.Key.Project = project
		if err := tx.Audit(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// AuditJob adds a line about a job to the audit log of each of its projects.
func (tx *Tx) AuditJob(ctx context.Context, j *job.Job, actor string, deed access.Deed, outcome, detail string) error {
	return tx.AuditIn(ctx, j.Projects(), access.Entry{Actor: actor, Deed: deed, Outcome: outcome, Key: j.Key, Revision: j.Revision, JobID: j.ID, Detail: detail})
}

// oneLine makes any text fit to store and to show: valid UTF-8 with no control characters.
func oneLine(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			return ' '
		}
		return c
	}, text)
}

// AuditFilter chooses lines of the audit log. Scope aside, a zero field matches all.
type AuditFilter struct {
	Scope                access.Scope
	Actor, Project, Name string
	Deed                 access.Deed
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	// Before is the id of a line, of which only older ones are wanted.
	Before string
	Limit  int
}

// AuditLog lists lines of the audit log, newest first.
func (r Reads) AuditLog(ctx context.Context, f AuditFilter) ([]access.Entry, error) {
	var args []any
	where := []string{inScope(f.Scope, &args)}
	match := func(wanted bool, condition string, value any) {
		if wanted {
			where = append(where, condition+" "+argument(&args, value))
		}
	}
	match(f.Actor != "", "actor =", oneLine(f.Actor))
	match(f.Project != "", "project =", oneLine(f.Project))
	match(f.Name != "", "name =", oneLine(f.Name))
	match(f.Deed != "", "action =", f.Deed)
	match(!f.Since.IsZero(), "time >=", f.Since.UnixMilli())
	match(!f.Until.IsZero(), "time <", f.Until.UnixMilli())
	match(f.Before != "", "id <", oneLine(f.Before))
	return all(ctx, r, scanAuditEntry, fmt.Sprintf(selectAudit+`where %s order by id desc limit %d`, strings.Join(where, " and "), f.Limit), args...)
}

const selectAudit = `select id, time, actor, action, outcome, project, location, plan_kind, cluster, name, revision, job_id, detail from audit `

func scanAuditEntry(rows *sql.Rows) (e access.Entry, err error) {
	k := &e.Key
	err = rows.Scan(&e.ID, instant{&e.Time}, &e.Actor, &e.Deed, &e.Outcome, &k.Project, &k.Location, &k.Kind, &k.Cluster, &k.Name,
		&e.Revision, &e.JobID, &e.Detail)
	return e, err
}
