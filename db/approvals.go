package db

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/plan"
)

// ApprovalState is where a request for approval stands.
type ApprovalState string

// The states of a request. Only the first can change.
const (
	Pending   ApprovalState = "pending"
	Approved  ApprovalState = "approved"
	Bypassed  ApprovalState = "bypassed"
	Rejected  ApprovalState = "rejected"
	Withdrawn ApprovalState = "withdrawn"
	Lapsed    ApprovalState = "lapsed"
)

// Approval is a change that has been put to a second person. It holds no secret, and is stored as JSON.
type Approval struct {
	ID    string        `json:"id"`
	State ApprovalState `json:"state"`
	// Actor asked for it, and Person answers for that actor.
	Actor     string         `json:"actor"`
	Person    string         `json:"person"`
	CreatedAt time.Time      `json:"createdAt"`
	Items     []ApprovalItem `json:"items"`
	// NoDomain is set if the person does not belong to the domain of their address.
	NoDomain bool `json:"noDomain,omitempty"`

	// Decider is empty for a request that lapsed.
	Decider   string    `json:"decider,omitempty"`
	DecidedAt time.Time `json:"decidedAt,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	JobIDs    []string  `json:"jobIds,omitempty"`
}

// ApprovalItem is one preview of a request, with what was agreed to on it.
type ApprovalItem struct {
	Key      plan.Key `json:"key"`
	Title    string   `json:"title"`
	Revision int      `json:"revision,omitempty"`
	Token    string   `json:"token"`
	Unproven bool     `json:"unproven,omitempty"`
	// Fields and Steps name what changes and how, for the record.
	Fields []string `json:"fields,omitempty"`
	Steps  []string `json:"steps,omitempty"`
	// Images are those that the plan was resolved to, and Size and Serving count the group's VMs. They tell what has changed
	// once the token no longer fits.
	Images  []string `json:"images,omitempty"`
	Size    int      `json:"size,omitempty"`
	Serving int      `json:"serving,omitempty"`
	// Projects are those of a campaign's groups.
	Projects []string `json:"projects,omitempty"`
}

// Touches lists the projects that the item is about.
func (i ApprovalItem) Touches() []string {
	return collect.SortedSet([]string{i.Key.Project}, i.Projects)
}

// Asker returns the person who answers for the request.
func (a *Approval) Asker() access.Person {
	person := access.Person{Name: a.Person}
	if !a.NoDomain {
		_, person.Domain, _ = strings.Cut(a.Person, "@")
	}
	return person
}

// Concerns reports whether the request would change what a key names.
func (a *Approval) Concerns(key plan.Key) bool {
	return slices.ContainsFunc(a.Items, func(item ApprovalItem) bool { return item.Key == key })
}

// Title names what was asked for.
func (a *Approval) Title() string {
	if more := len(a.Items) - 1; more > 0 {
		return fmt.Sprintf("%s, and %d more", a.Items[0].Title, more)
	}
	return a.Items[0].Title
}

// Need returns an *access.Denied unless the actor has at least a role in every project that the request touches.
func (a *Approval) Need(actor access.Actor, role access.Role) error {
	return actor.NeedEach(role, a.projects())
}

func (a *Approval) projects() []string {
	return slices.Concat(collect.Map(a.Items, ApprovalItem.Touches)...)
}

// PendingApprovals lists the requests that wait and lie wholly in a scope, newest first.
func (r Reads) PendingApprovals(ctx context.Context, scope access.Scope) ([]Approval, error) {
	return r.approvals(ctx, scope, "state = 'pending'", "")
}

// DecidedApprovals lists the newest of the other requests that lie wholly in a scope.
func (r Reads) DecidedApprovals(ctx context.Context, scope access.Scope, limit int) ([]Approval, error) {
	return r.approvals(ctx, scope, "state <> 'pending'", fmt.Sprintf("limit %d", limit))
}

func (r Reads) approvals(ctx context.Context, scope access.Scope, condition, limit string) ([]Approval, error) {
	var args []any
	query := fmt.Sprintf(`select body from approvals where %s
		and not exists (select 1 from approval_projects where approval_id = approvals.id and not %s) order by id desc %s`,
		condition, inScope(scope, &args), limit)
	return all(ctx, r, scanJSON[Approval], query, args...)
}

// Approval finds a request. While it is pending, it comes with what was asked for, which may hold secrets.
func (r Reads) Approval(ctx context.Context, id string) (a *Approval, request []byte, err error) {
	a, err = first(ctx, r, func(rows *sql.Rows) (a Approval, err error) {
		err = rows.Scan(asJSON(&a), &request)
		return a, err
	}, `select body, request from approvals where id = $1`, id)
	return a, request, err
}

// AddApproval stores a pending request, and fills in its ID, State and CreatedAt.
func (tx *Tx) AddApproval(ctx context.Context, a *Approval, request []byte) error {
	a.ID, a.State, a.CreatedAt = newID(), Pending, time.UnixMilli(now())
	err := tx.exec(ctx, `insert into approvals (id, state, body, request) values ($1, $2, $3, $4)`, a.ID, a.State, asJSON(a), string(request))
	for i, projects := 0, a.projects(); i < len(projects) && err == nil; i++ {
		err = tx.exec(ctx, `insert into approval_projects (approval_id, project) values ($1, $2) on conflict do nothing`, a.ID, projects[i])
	}
	return err
}

// SavePending stores a request as it now stands, unless it has been decided.
func (tx *Tx) SavePending(ctx context.Context, a *Approval) error {
	return tx.exec(ctx, `update approvals set body = $2 where id = $1 and state = 'pending'`, a.ID, asJSON(a))
}

// SaveApproval stores a request as it has been decided, and forgets what was asked for.
func (tx *Tx) SaveApproval(ctx context.Context, a *Approval) error {
	return tx.change(ctx, `update approvals set state = $2, body = $3, request = '' where id = $1`, a.ID, a.State, asJSON(a))
}
