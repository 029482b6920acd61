package team

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
)

// Grants lists the grants that hold in the projects of which the actor is an admin.
func (t *Team) Grants(ctx context.Context, actor access.Actor) ([]access.Grant, error) {
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return nil, err
	}
	grants, err := t.store.Grants(ctx)
	return slices.DeleteFunc(grants, func(g access.Grant) bool { return g.Project != access.Everywhere && !actor.Is(access.Admin, g.Project) }), err
}

var subjectForm = regexp.MustCompile(`^[a-z0-9._%+'=-]{0,64}@[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63}){1,8}$`)

// subjectOf takes an address in any case, and a domain with or without its @.
func subjectOf(typed string) string {
	subject := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "*")
	if !strings.Contains(subject, "@") {
		return "@" + subject
	}
	return subject
}

// Grant gives an address or a domain a role, in place of the one that it had in that project.
func (t *Team) Grant(ctx context.Context, actor access.Actor, grant access.Grant) (access.Grant, error) {
	if err := t.mayAdminister(actor, grant.Project); err != nil {
		return grant, err
	}
	grant.Subject = subjectOf(grant.Subject)
	switch {
	case !subjectForm.MatchString(grant.Subject):
		return grant, invalid("subject", "Give one email address, such as name@example.com, or a domain, such as example.com.")
	case grant.Role == access.Blocked && grant.IsDomain():
		return grant, invalid("role", "Only an address can be blocked. To shut a domain out, remove its role.")
	case grant.Role != access.Blocked && !slices.Contains(access.Ranks, grant.Role):
		return grant, invalid("role", "There is no role %s. Choose viewer, operator, admin or blocked.", plan.Quote(string(grant.Role)))
	}
	return grant, t.regrant(ctx, actor, entry(actor, access.Granting, access.Done, grant.Project, fmt.Sprintf("%s is %s.", grant.Subject, grant.Role)),
		func(tx *db.Tx) error { return tx.Grant(ctx, grant) })
}

// RemoveGrant takes a role away. Whoever is left with none is signed out, and their tokens are revoked.
func (t *Team) RemoveGrant(ctx context.Context, actor access.Actor, subject, project string) error {
	if err := actor.Need(access.Admin, project); err != nil {
		return err
	}
	subject = subjectOf(subject)
	return t.regrant(ctx, actor, entry(actor, access.Granting, access.Removed, project, subject),
		func(tx *db.Tx) error { return found(tx.DeleteGrant(ctx, subject, project), "grant") })
}

// regrant changes the grants, and turns out everyone who then has no role, so that adding them again revives nothing.
func (t *Team) regrant(ctx context.Context, actor access.Actor, record access.Entry, change func(*db.Tx) error) error {
	return t.store.Write(ctx, func(tx *db.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		if err := tx.Audit(ctx, record); err != nil {
			return err
		}
		grants, err := tx.Grants(ctx)
		if err != nil {
			return err
		}
		people, err := tx.Admitted(ctx)
		for i := 0; i < len(people) && err == nil; i++ {
			if !people[i].Actor(grants).IsAnywhere(access.Viewer) {
				err = turnOut(ctx, tx, actor, people[i])
			}
		}
		return err
	})
}

func turnOut(ctx context.Context, tx *db.Tx, actor access.Actor, person access.Person) error {
	if err := tx.DeleteSessionsOf(ctx, person); err != nil {
		return err
	}
	tokens, err := tx.Tokens(ctx)
	for i := 0; i < len(tokens) && err == nil; i++ {
		if tokens[i].Maker == person {
			err = revoke(ctx, tx, actor, tokens[i])
		}
	}
	return err
}
