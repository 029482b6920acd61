package team

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

// Grants lists the grants that hold in the projects of which the actor is an admin.
func (t *Team) Grants(ctx context.Context, actor access.Actor) ([]access.Grant, error) {
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return nil, err
	}
	grants, err := t.store.Grants(ctx)
	return slices.DeleteFunc(grants, func(g access.Grant) bool {
		return g.Project != access.Everywhere && !actor.AsGranter().Is(access.Admin, g.Project)
	}), err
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

// looksLikeAName reports whether what was typed has no @, and does not end as a public domain does. It is then more
// likely the first half of an address.
func looksLikeAName(typed string) bool {
	typed = strings.ToLower(strings.TrimSpace(typed))
	_, public := publicsuffix.PublicSuffix("example." + typed[strings.LastIndex(typed, ".")+1:])
	_, publicBelow := publicsuffix.PublicSuffix(typed)
	return !strings.Contains(typed, "@") && !public && !publicBelow
}

// Grant gives an address or a domain a role, in place of the one that it had in that project.
func (t *Team) Grant(ctx context.Context, actor access.Actor, grant access.Grant) (access.Grant, error) {
	if err := t.mayAdminister(actor.AsGranter(), grant.Project); err != nil {
		return grant, err
	}
	typed := grant.Subject
	grant.Subject = subjectOf(typed)
	switch {
	case !subjectForm.MatchString(grant.Subject):
		return grant, invalid("subject", "Give one email address, such as name@example.com, or a domain, such as example.com.")
	case looksLikeAName(typed):
		return grant, invalid("subject", "%s is neither an email address nor a public domain. Give the whole address, or write %s if it is a private domain.",
			plan.Quote(grant.Subject[1:]), grant.Subject)
	case grant.Role == access.Blocked && grant.IsDomain():
		return grant, invalid("role", "Only an address can be blocked. To shut a domain out, remove its role.")
	case grant.Role != access.Blocked && !slices.Contains(access.Ranks, grant.Role):
		return grant, invalid("role", "There is no role %s. Choose viewer, operator, admin or blocked.", plan.Quote(string(grant.Role)))
	}
	return grant, t.regrant(ctx, actor, func(tx *db.Tx) error {
		subject, err := tx.Actor(ctx, grant.Holder())
		if err != nil {
			return err
		}
		if grant.Role == access.Blocked && subject.Is(access.Admin, access.Everywhere) && !actor.Is(access.Admin, access.Everywhere) {
			return invalid("role", "%s is an admin of all projects. Only another admin of all projects can block them.", grant.Subject)
		}
		if err := tx.Grant(ctx, grant); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.Granting, access.Done, grant.Project, fmt.Sprintf("%s is %s.", grant.Subject, grant.Role)))
	})
}

// RemoveGrant takes a role away. Whoever is left with none is signed out, and their tokens are revoked.
func (t *Team) RemoveGrant(ctx context.Context, actor access.Actor, subject, project string) error {
	if err := actor.AsGranter().Need(access.Admin, project); err != nil {
		return err
	}
	subject = subjectOf(subject)
	return t.regrant(ctx, actor, func(tx *db.Tx) error {
		role, err := tx.DeleteGrant(ctx, subject, project)
		if err != nil {
			return request.Found(err, "grant")
		}
		return tx.Audit(ctx, entry(actor, access.Granting, access.Removed, project, fmt.Sprintf("%s was %s.", subject, role)))
	})
}

// regrant changes the grants. It then turns out everyone who has no role, and closes the requests for approval that their
// authors may no longer make, so that adding somebody again revives nothing.
func (t *Team) regrant(ctx context.Context, actor access.Actor, change func(*db.Tx) error) error {
	return t.store.Write(ctx, func(tx *db.Tx) error {
		if err := change(tx); err != nil {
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
		if err != nil {
			return err
		}
		return approval.LapseOrphans(ctx, tx)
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
