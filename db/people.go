package db

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"drover/internal/access"
)

func scanGrant(rows *sql.Rows) (g access.Grant, err error) {
	err = rows.Scan(&g.Subject, &g.Project, &g.Role)
	return g, err
}

// Grants lists the grants by subject.
func (r Reads) Grants(ctx context.Context) ([]access.Grant, error) {
	return all(ctx, r, scanGrant, `select subject, project, role from grants order by subject, project`)
}

// Actor returns a person with the roles that they have now.
func (r Reads) Actor(ctx context.Context, person access.Person) (access.Actor, error) {
	subjects := person.Subjects()
	grants, err := all(ctx, r, scanGrant, `select subject, project, role from grants where subject in ($1, $2)`, subjects[0], subjects[1])
	return person.Actor(grants), err
}

// Grant stores a grant in place of the subject's earlier one in that project.
func (tx *Tx) Grant(ctx context.Context, g access.Grant) error {
	return tx.exec(ctx, `insert into grants (subject, project, role) values ($1, $2, $3) on conflict (subject, project) do update set role = $3`,
		g.Subject, g.Project, g.Role)
}

// DeleteGrant takes a subject's grant in a project away, and returns its role.
func (tx *Tx) DeleteGrant(ctx context.Context, subject, project string) (access.Role, error) {
	grant, err := one(ctx, tx.Reads, scanGrant, `delete from grants where subject = $1 and project = $2 returning subject, project, role`, subject, project)
	return grant.Role, err
}

func scanPerson(rows *sql.Rows) (p access.Person, err error) {
	err = rows.Scan(&p.Name, &p.Domain)
	return p, err
}

// Session returns whose session has the hash, unless it has expired.
func (r Reads) Session(ctx context.Context, hash string) (access.Person, error) {
	return one(ctx, r, scanPerson, `select person, domain from sessions where hash = $1 and expires_at > $2`, hash, now())
}

// Admitted lists the people who have a session or have made a token.
func (r Reads) Admitted(ctx context.Context) ([]access.Person, error) {
	return all(ctx, r, scanPerson, `select person, domain from sessions union select person, domain from tokens`)
}

// AddSession stores a session, and drops those that have expired.
func (tx *Tx) AddSession(ctx context.Context, hash string, person access.Person, expires time.Time) error {
	if err := tx.exec(ctx, `delete from sessions where expires_at <= $1`, now()); err != nil {
		return err
	}
	return tx.exec(ctx, `insert into sessions (hash, person, domain, expires_at) values ($1, $2, $3, $4)`,
		hash, person.Name, person.Domain, expires.UnixMilli())
}

// DeleteSession ends a session.
func (tx *Tx) DeleteSession(ctx context.Context, hash string) error {
	return tx.exec(ctx, `delete from sessions where hash = $1`, hash)
}

// DeleteSessionsOf ends all of a person's sessions.
func (tx *Tx) DeleteSessionsOf(ctx context.Context, person access.Person) error {
	return tx.exec(ctx, `delete from sessions where person = $1 and domain = $2`, person.Name, person.Domain)
}

// Policy returns a project's policy, which is the zero Policy until one is set.
func (r Reads) Policy(ctx context.Context, project string) (access.Policy, error) {
	policy, err := one(ctx, r, scanJSON[access.Policy], `select body from policies where project = $1`, project)
	if errors.Is(err, ErrNotFound) {
		return policy, nil
	}
	return policy, err
}

// SetPolicy replaces a project's policy.
func (tx *Tx) SetPolicy(ctx context.Context, project string, policy access.Policy) error {
	return tx.exec(ctx, `insert into policies (project, body) values ($1, $2) on conflict (project) do update set body = $2`, project, asJSON(&policy))
}
