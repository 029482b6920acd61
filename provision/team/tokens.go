package team

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

const (
	// tokenPrefix lets secret scanners recognise a token.
	tokenPrefix = "drover_"
	// touchEvery keeps a busy token from writing at every request.
	touchEvery = time.Minute
	// MaxTokenDays is the longest life of a token that expires.
	MaxTokenDays = 3650
)

var tokenName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

// TokenRequest asks for a token. With no Days, it lasts until it is revoked.
type TokenRequest struct {
	Name    string
	Project string
	Role    access.Role
	Days    int
}

// Tokens lists the tokens of the projects of which the actor is an admin.
func (t *Team) Tokens(ctx context.Context, actor access.Actor) ([]db.Token, error) {
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return nil, err
	}
	tokens, err := t.store.Tokens(ctx)
	return slices.DeleteFunc(tokens, func(token db.Token) bool { return !actor.Is(access.Admin, token.Project) }), err
}

// NewToken makes a token, and returns its secret for the only time.
func (t *Team) NewToken(ctx context.Context, actor access.Actor, asked TokenRequest) (token db.Token, secret string, err error) {
	if err := t.mayAdminister(actor, asked.Project); err != nil {
		return token, "", err
	}
	token = db.Token{Name: strings.TrimSpace(asked.Name), Project: asked.Project, Role: asked.Role, Maker: actor.Person}
	life := "lasts until it is revoked"
	switch {
	case actor.IsToken(): // or it could outlive its own expiry
		return token, "", access.Deny("A named token cannot make tokens. Sign in, or use the owner's token.")
	case !tokenName.MatchString(token.Name):
		return token, "", invalid("name", "A token's name has 1 to 40 lower-case letters, digits and hyphens, and starts with a letter.")
	case !slices.Contains(access.Ranks, token.Role):
		return token, "", invalid("role", "There is no role %s. Choose viewer, operator or admin.", plan.Quote(string(token.Role)))
	case asked.Days < 0 || asked.Days > MaxTokenDays:
		return token, "", invalid("days", "A token lasts from 1 to %d days, or with 0 until it is revoked.", MaxTokenDays)
	case asked.Days > 0:
		token.ExpiresAt = time.Now().Add(time.Duration(asked.Days) * 24 * time.Hour).Truncate(time.Second)
		life = "expires at " + token.ExpiresAt.UTC().Format(time.RFC3339)
	}
	secret = tokenPrefix + newSecret()
	err = t.store.Write(ctx, func(tx *db.Tx) error {
		others, err := tx.Tokens(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(others, func(other db.Token) bool { return other.Name == token.Name }) {
			return invalid("name", "There is a token named %s already. Choose another name, or revoke that one.", token.Name)
		}
		if err := tx.AddToken(ctx, &token, hash(secret)); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.Minting, access.Done, token.Project, fmt.Sprintf("%s is %s, and %s.", token.Name, token.Role, life)))
	})
	return token, secret, err
}

// RevokeToken ends a token, and the requests for approval that it has made.
func (t *Team) RevokeToken(ctx context.Context, actor access.Actor, id string) error {
	return t.store.Write(ctx, func(tx *db.Tx) error {
		token, err := tx.Token(ctx, id)
		if err != nil {
			return request.Found(err, "token")
		}
		if err := actor.Need(access.Admin, token.Project); err != nil {
			return err
		}
		if err := revoke(ctx, tx, actor, token); err != nil {
			return err
		}
		return approval.LapseOrphans(ctx, tx)
	})
}

func revoke(ctx context.Context, tx *db.Tx, actor access.Actor, token db.Token) error {
	if err := tx.DeleteToken(ctx, token.ID); err != nil {
		return err
	}
	return tx.Audit(ctx, entry(actor, access.Minting, access.Removed, token.Project, token.Name+", made by "+token.Maker.Name))
}

// ByToken returns the actor that a token is, or the zero Actor. A token may never do more than its maker may now.
func (t *Team) ByToken(ctx context.Context, secret string) (access.Actor, error) {
	token, err := t.store.TokenByHash(ctx, hash(secret))
	if err != nil || token.Expired() {
		return nobody(err)
	}
	maker, err := t.store.Actor(ctx, token.Maker)
	if err != nil {
		return access.Actor{}, err
	}
	if time.Since(token.UsedAt) > touchEvery {
		// A database that cannot be written to must not keep people from reading.
		if err := t.store.Write(ctx, func(tx *db.Tx) error { return tx.TouchToken(ctx, token.ID) }); err != nil {
			slog.WarnContext(ctx, "a token's use was not recorded", "token", token.Name, "error", err)
		}
	}
	return token.Actor(maker), nil
}
