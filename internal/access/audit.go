package access

import (
	"time"

	"drover/internal/plan"
)

// Deed is the kind of thing that a line of the audit log is about. The words are part of the export.
type Deed string

// The deeds. The first five are the kinds of job.
const (
	Applying    Deed = "apply"
	Destroying  Deed = "destroy"
	Acting      Deed = "action"
	Sequencing  Deed = "sequence"
	Campaigning Deed = "campaign"
	Commanding  Deed = "command"
	Saving      Deed = "save"
	Adopting    Deed = "adopt"
	Releasing   Deed = "forget"
	Approving   Deed = "approval"
	SigningIn   Deed = "sign-in"
	SigningOut  Deed = "sign-out"
	Granting    Deed = "grant"
	Entitling   Deed = "account-roles"
	Minting     Deed = "token"
	Governing   Deed = "policy"
	Freezing    Deed = "freeze"
	Hooking     Deed = "webhook"
	Silencing   Deed = "silence"
	Requesting  Deed = "request"
)

// Deeds lists the deeds.
var Deeds = []Deed{Applying, Destroying, Acting, Sequencing, Campaigning, Commanding, Saving, Adopting, Releasing, Approving, SigningIn, SigningOut,
	Granting, Entitling, Minting, Governing, Freezing, Hooking, Silencing, Requesting}

// The outcomes of deeds, beside the states of a job and of an approval.
const (
	Done    = "done"
	Started = "started"
	Saved   = "saved"
	Removed = "removed"
	Refused = "refused"
)

// The actors of the lines for which nobody who is known answers: a request that lapses, and a sign-in that proves nothing.
const (
	Drover   = "drover"
	Stranger = "unknown"
)

// Entry is a line of the audit log. It never holds a secret.
type Entry struct {
	ID      string
	Time    time.Time
	Actor   string
	Deed    Deed
	Outcome string
	// Key is what it was done to. It may name a project alone, or Everywhere for the server.
	Key      plan.Key
	Revision int
	JobID    string
	Detail   string
}
