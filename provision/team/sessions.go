package team

import (
	"context"
	"errors"
	"time"

	"drover/db"
	"drover/internal/access"
)

// SignIn starts a session for a person whose identity has been proved, and returns its secret. Somebody with no role is denied.
func (t *Team) SignIn(ctx context.Context, person access.Person, length time.Duration) (session string, err error) {
	err = t.store.Write(ctx, func(tx *db.Tx) error {
		actor, err := tx.Actor(ctx, person)
		if err != nil {
			return err
		}
		if !actor.IsAnywhere(access.Viewer) {
			return tx.Audit(ctx, entry(actor, access.SigningIn, access.Refused, "", "Has no role in any project."))
		}
		session = newSecret()
		if err := tx.AddSession(ctx, hash(session), person, time.Now().Add(length)); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.SigningIn, access.Done, "", ""))
	})
	if err == nil && session == "" {
		err = access.Deny("%s has no role here. Ask an admin of this server to add you, or sign in with another account.", person.Name)
	}
	return session, err
}

// BySession returns whose session it is, with the roles that they have now, or the zero Actor.
func (t *Team) BySession(ctx context.Context, session string) (access.Actor, error) {
	person, err := t.store.Session(ctx, hash(session))
	if err != nil {
		return nobody(err)
	}
	return t.store.Actor(ctx, person)
}

// nobody is the answer for a secret that is not stored.
func nobody(err error) (access.Actor, error) {
	if errors.Is(err, db.ErrNotFound) {
		err = nil
	}
	return access.Actor{}, err
}

// SignOut ends a session, if it has not ended.
func (t *Team) SignOut(ctx context.Context, session string) error {
	actor, err := t.BySession(ctx, session)
	if err != nil || actor.Name == "" {
		return err
	}
	return t.store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.DeleteSession(ctx, hash(session)); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.SigningOut, access.Done, "", ""))
	})
}
