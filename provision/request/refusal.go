package request

import (
	"errors"
	"fmt"
	"slices"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
)

// RefusalKind says what is wrong with a request.
type RefusalKind string

// The kinds of refusal.
const (
	Invalid  RefusalKind = "invalid"
	NotFound RefusalKind = "not-found"
	// Conflict is another job in the way, or a plan that has been changed by someone else.
	Conflict RefusalKind = "conflict"
	// Stale is a preview that no longer holds.
	Stale RefusalKind = "stale"
	// Unconfirmed is a loss of data that nobody has agreed to.
	Unconfirmed RefusalKind = "unconfirmed"
	// StopNotAllowed is a change that would stop a running VM without leave.
	StopNotAllowed RefusalKind = "stop-not-allowed"
	// ReplaceNotAllowed is a change that would replace a group or a pool without leave.
	ReplaceNotAllowed RefusalKind = "replace-not-allowed"
)

// Refusal is a request that was turned down with nothing changed. Its words are for the person who asked.
type Refusal struct {
	Kind     RefusalKind
	Message  string
	Findings plan.Findings
}

func (r *Refusal) Error() string { return r.Message }

// finding shows a refusal in a preview.
func (r *Refusal) finding() plan.Findings {
	return plan.Findings{{Rule: "apply." + string(r.Kind), Severity: plan.Error, Message: r.Message}}
}

// Refuse returns a refusal.
func Refuse(kind RefusalKind, format string, args ...any) *Refusal {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Refused reports whether an error is a refusal of a kind.
func Refused(err error, kind RefusalKind) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == kind
}

// Found turns a missing row into a refusal that names what was asked for.
func Found(err error, what string) error {
	if errors.Is(err, db.ErrNotFound) {
		return Refuse(NotFound, "There is no such %s.", what)
	}
	return err
}

// FirstError returns the first error of findings that have one.
func FirstError(findings plan.Findings) plan.Finding {
	return findings[slices.IndexFunc(findings, func(f plan.Finding) bool { return f.Severity == plan.Error })]
}

// Faulty is the refusal for findings with an error among them.
func Faulty(findings plan.Findings) *Refusal {
	return &Refusal{Kind: Invalid, Message: "Nothing was changed. " + FirstError(findings).String(), Findings: findings}
}

// Busy is the refusal for another job in the way.
func Busy(other *job.Job) *Refusal {
	return Refuse(Conflict, "Another job is under way: %s (%s). Wait for it, or cancel or pause it.", other.Title, other.ID)
}
