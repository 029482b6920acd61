package db

import (
	"context"
	"database/sql"
	"time"

	"drover/internal/access"
)

// Token is a named API token, less its secret.
type Token struct {
	ID, Name string
	Project  string
	Role     access.Role
	Maker    access.Person
	// ExpiresAt is zero for a token that lasts until it is revoked, and UsedAt for one that has never been used.
	CreatedAt, ExpiresAt, UsedAt time.Time
}

// Expired reports whether the token's time is over.
func (t Token) Expired() bool { return !t.ExpiresAt.IsZero() && !time.Now().Before(t.ExpiresAt) }

// ActorName is how the token appears in jobs and the audit log.
func (t Token) ActorName() string { return "token:" + t.Name }

// Actor returns the actor that the token is, which may never do more than its maker.
func (t Token) Actor(maker access.Actor) access.Actor {
	return access.Actor{Name: t.ActorName(), Person: t.Maker, Roles: access.Roles{t.Project: t.Role}.Within(maker.Roles)}
}

const selectTokens = `select id, name, project, role, person, domain, created_at, expires_at, used_at from tokens `

func scanToken(rows *sql.Rows) (t Token, err error) {
	err = rows.Scan(&t.ID, &t.Name, &t.Project, &t.Role, &t.Maker.Name, &t.Maker.Domain, instant{&t.CreatedAt}, instant{&t.ExpiresAt}, instant{&t.UsedAt})
	return t, err
}

// Tokens lists the tokens by name.
func (r Reads) Tokens(ctx context.Context) ([]Token, error) {
	return all(ctx, r, scanToken, selectTokens+`order by name`)
}

// Token finds a token by its id.
func (r Reads) Token(ctx context.Context, id string) (Token, error) {
	return one(ctx, r, scanToken, selectTokens+`where id = $1`, id)
}

// TokenByHash finds a token by the hash of its secret.
func (r Reads) TokenByHash(ctx context.Context, hash string) (Token, error) {
	return one(ctx, r, scanToken, selectTokens+`where hash = $1`, hash)
}

// AddToken stores a token, and fills in its ID and CreatedAt.
func (tx *Tx) AddToken(ctx context.Context, t *Token, hash string) error {
	t.ID, t.CreatedAt = newID(), time.UnixMilli(now())
	return tx.exec(ctx, `insert into tokens (id, hash, name, project, role, person, domain, created_at, expires_at, used_at)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0)`,
		t.ID, hash, t.Name, t.Project, t.Role, t.Maker.Name, t.Maker.Domain, t.CreatedAt.UnixMilli(), millis(t.ExpiresAt))
}

// TouchToken records that a token has just been used.
func (tx *Tx) TouchToken(ctx context.Context, id string) error {
	return tx.exec(ctx, `update tokens set used_at = $2 where id = $1`, id, now())
}

// DeleteToken revokes a token.
func (tx *Tx) DeleteToken(ctx context.Context, id string) error {
	return tx.change(ctx, `delete from tokens where id = $1`, id)
}
