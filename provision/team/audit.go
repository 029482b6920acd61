package team

import (
	"context"

	"drover/db"
	"drover/internal/access"
)

// AuditLog lists lines of the audit log, newest first, of the projects of which the actor is an admin.
func (t *Team) AuditLog(ctx context.Context, actor access.Actor, filter db.AuditFilter) ([]access.Entry, error) {
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return nil, err
	}
	filter.Scope = actor.Roles.Scope(access.Admin)
	return t.store.AuditLog(ctx, filter)
}

// NoteRefusal audits a request to change something that the actor was not allowed to make.
func (t *Team) NoteRefusal(ctx context.Context, actor access.Actor, request string) error {
	const longest = 200
	return t.store.Write(ctx, func(tx *db.Tx) error {
		return tx.Audit(ctx, entry(actor, access.Requesting, access.Refused, "", request[:min(len(request), longest)]))
	})
}

// NoteFailedSignIn audits a try to get in by somebody who has not proved who they are.
func (t *Team) NoteFailedSignIn(ctx context.Context, detail string) error {
	return t.store.Write(ctx, func(tx *db.Tx) error {
		return tx.Audit(ctx, access.Entry{Actor: access.Stranger, Deed: access.SigningIn, Outcome: access.Refused, Detail: detail})
	})
}
