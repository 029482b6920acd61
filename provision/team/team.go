// Package team holds the use cases about people: who is signed in, what they have been granted, their tokens, each
// project's policy, the audit log, and what the person on call is told: webhooks, alerts, silences and history.
//
// It keeps nothing in memory, so a change holds at once on every server that shares the database. Like package
// provision, it fails with an *access.Denied or a *request.Refusal. Each change is audited in its own transaction.
package team

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
)

// Team offers the use cases.
type Team struct {
	store    *db.Store
	projects []string
}

// New returns the team of a server that works in the given projects.
func New(store *db.Store, projects []string) *Team { return &Team{store: store, projects: projects} }

// Administered lists where the actor is an admin, access.Everywhere first.
func (t *Team) Administered(actor access.Actor) []string {
	return actor.Among(access.Admin, slices.Concat([]string{access.Everywhere}, t.projects))
}

// mayAdminister refuses anyone but an admin of a project, and a project that the server does not have.
func (t *Team) mayAdminister(actor access.Actor, project string) error {
	if err := actor.Need(access.Admin, project); err != nil {
		return err
	}
	if !slices.Contains(t.Administered(actor), project) {
		return invalid("project", "This server does not work in project %s. Name one that it does, or * for all.", plan.Quote(project))
	}
	return nil
}

// invalid refuses one field of a request.
func invalid(field, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return &request.Refusal{Kind: request.Invalid, Message: message,
		Findings: plan.Findings{{Rule: "access." + field, Severity: plan.Error, Field: field, Message: message}}}
}

func entry(actor access.Actor, deed access.Deed, outcome, project, detail string) access.Entry {
	return access.Entry{Actor: actor.Name, Deed: deed, Outcome: outcome, Key: plan.Key{Project: project}, Detail: detail}
}

// newSecret has 256 random bits, so a fast hash is as good as a slow one.
func newSecret() string { return rand.Text() + rand.Text() }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
