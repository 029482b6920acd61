package api

import (
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"drover/db"
	"drover/handlers"
	"drover/internal/access"
	"drover/provision/team"
)

// Me is whoever made the request.
type Me struct {
	Name string `json:"name"`
	// Roles go by project. That of "*" holds in every project that has no entry.
	Roles map[string]string `json:"roles"`
}

// Grant gives an email address, or "@" and a domain, a role in a project or in "*".
type Grant struct {
	Subject string `json:"subject"`
	Project string `json:"project"`
	Role    string `json:"role"`
}

// TokenRequest asks for a named token. With no days, it lasts until it is revoked.
type TokenRequest struct {
	Name    string `json:"name"`
	Project string `json:"project"`
	Role    string `json:"role"`
	Days    int    `json:"days"`
}

// Token is a named token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Project   string    `json:"project"`
	Role      string    `json:"role"`
	Maker     string    `json:"maker"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	UsedAt    time.Time `json:"usedAt,omitzero"`
	// Secret is in the answer that makes the token, and in no other.
	Secret string `json:"secret,omitempty"`
}

// Policy is what an admin requires of the changes in a project.
type Policy struct {
	Approval      bool     `json:"approval"`
	LimitAccounts bool     `json:"limitAccounts"`
	Accounts      []string `json:"accounts"`
	// Roles are those that a plan may grant to an account that it creates.
	Roles []string `json:"roles"`
}

// AuditEntry is a line of the audit log.
type AuditEntry struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Action   string    `json:"action"`
	Outcome  string    `json:"outcome"`
	Project  string    `json:"project"`
	Location string    `json:"location,omitempty"`
	Kind     string    `json:"kind,omitempty"`
	Cluster  string    `json:"cluster,omitempty"`
	Name     string    `json:"name,omitempty"`
	Revision int       `json:"revision,omitempty"`
	JobID    string    `json:"jobId,omitempty"`
	Detail   string    `json:"detail,omitempty"`
}

// Team serves the routes about people, tokens, policies, webhooks and the audit log.
type Team struct{ team *team.Team }

// NewTeam returns that part of the API.
func NewTeam(people *team.Team) *Team { return &Team{team: people} }

// Routes adds the routes to a router.
func (t *Team) Routes(r *Router) {
	r.Get("/me", answer(me), "Get the caller's name and roles")
	r.Get("/grants", answer(t.listGrants), "List who has which role")
	r.Post("/grants", answer(t.grant), "Give a role, in the place of the subject's other in that project", takes[Grant])
	r.Post("/grants/remove", answer(t.removeGrant), "Take a subject's role in a project away", takes[Grant])
	r.Get("/tokens", answer(t.listTokens), "List the named tokens")
	r.Post("/tokens", answer(t.newToken), "Make a named token", takes[TokenRequest])
	r.Post("/tokens/{id}/revoke", answer(t.revokeToken), "Revoke a named token")
	r.Get("/policies/{project}", answer(t.getPolicy), "Get a project's policy")
	r.Post("/policies/{project}", answer(t.setPolicy), "Replace a project's whole policy", takes[Policy])
	r.Get("/freezes", answer(t.listFreezes), "List the freezes that have not ended")
	r.Post("/freezes", answer(t.freeze), "Freeze changes in a project, or in all", takes[FreezeRequest])
	r.Post("/freezes/{id}/lift", answer(t.liftFreeze), "Lift a freeze")
	r.Get("/webhooks", answer(t.listWebhooks), "List the webhooks")
	r.Post("/webhooks", answer(t.setWebhook), "Add a webhook, or change the one with an id, and send it a test message", takes[WebhookRequest])
	r.Post("/webhooks/remove", answer(t.removeWebhook), "Remove a webhook by its id, or by its project and url. A project alone removes all of its own", takes[WebhookRequest])
	r.Get("/audit", endpoint{t.exportAudit, []content{{"application/jsonl", reflect.TypeFor[AuditEntry]()}}}, "Export the audit log as lines of JSON, newest first",
		query("actor", "string", ""), query("action", "string", ""), query("project", "string", ""), query("name", "string", ""),
		query("since", "string", "A day in UTC, or a time."), query("until", "string", "A day in UTC, which is included, or a time."))
}

func me(r *http.Request) (Me, error) {
	actor := handlers.Actor(r)
	me := Me{Name: actor.Name, Roles: map[string]string{}}
	for project, role := range actor.Roles {
		if role != "" {
			me.Roles[project] = string(role)
		}
	}
	return me, nil
}

func grantOf(g access.Grant) Grant {
	return Grant{Subject: g.Subject, Project: g.Project, Role: string(g.Role)}
}

func (t *Team) listGrants(r *http.Request) ([]Grant, error) {
	grants, err := t.team.Grants(r.Context(), handlers.Actor(r))
	return each(grants, grantOf), err
}

func (t *Team) grant(r *http.Request) (Grant, error) {
	asked, err := readJSON[Grant](r)
	if err != nil {
		return Grant{}, err
	}
	grant, err := t.team.Grant(r.Context(), handlers.Actor(r), access.Grant{Subject: asked.Subject, Project: asked.Project, Role: access.Role(asked.Role)})
	return grantOf(grant), err
}

func (t *Team) removeGrant(r *http.Request) (done struct{}, err error) {
	asked, err := readJSON[Grant](r)
	if err != nil {
		return done, err
	}
	return done, t.team.RemoveGrant(r.Context(), handlers.Actor(r), asked.Subject, asked.Project)
}

func tokenOf(t db.Token) Token {
	return Token{ID: t.ID, Name: t.Name, Project: t.Project, Role: string(t.Role), Maker: t.Maker.Name,
		CreatedAt: t.CreatedAt.UTC(), ExpiresAt: t.ExpiresAt.UTC(), UsedAt: t.UsedAt.UTC()}
}

func (t *Team) listTokens(r *http.Request) ([]Token, error) {
	tokens, err := t.team.Tokens(r.Context(), handlers.Actor(r))
	return each(tokens, tokenOf), err
}

func (t *Team) newToken(r *http.Request) (Token, error) {
	asked, err := readJSON[TokenRequest](r)
	if err != nil {
		return Token{}, err
	}
	made, secret, err := t.team.NewToken(r.Context(), handlers.Actor(r),
		team.TokenRequest{Name: asked.Name, Project: asked.Project, Role: access.Role(asked.Role), Days: asked.Days})
	token := tokenOf(made)
	token.Secret = secret
	return token, err
}

func (t *Team) revokeToken(r *http.Request) (done struct{}, err error) {
	return done, t.team.RevokeToken(r.Context(), handlers.Actor(r), r.PathValue("id"))
}

func policyOf(p access.Policy, err error) (Policy, error) {
	return Policy{Approval: p.Approval, LimitAccounts: p.LimitAccounts, Accounts: texts(p.Accounts), Roles: texts(p.Roles)}, err
}

func (t *Team) getPolicy(r *http.Request) (Policy, error) {
	return policyOf(t.team.Policy(r.Context(), handlers.Actor(r), r.PathValue("project")))
}

func (t *Team) setPolicy(r *http.Request) (Policy, error) {
	asked, err := readJSON[Policy](r)
	if err != nil {
		return Policy{}, err
	}
	policy := access.Policy{Approval: asked.Approval, LimitAccounts: asked.LimitAccounts, Accounts: asked.Accounts, Roles: asked.Roles}
	return policyOf(t.team.SetPolicy(r.Context(), handlers.Actor(r), r.PathValue("project"), policy))
}

func auditEntryOf(e access.Entry) AuditEntry {
	k := e.Key
	return AuditEntry{ID: e.ID, Time: e.Time.UTC(), Actor: e.Actor, Action: string(e.Deed), Outcome: e.Outcome, Project: k.Project,
		Location: k.Location, Kind: string(k.Kind), Cluster: k.Cluster, Name: k.Name, Revision: e.Revision, JobID: e.JobID, Detail: e.Detail}
}

// exportAudit writes the matching lines as JSON lines, newest first, a batch at a time.
func (t *Team) exportAudit(w http.ResponseWriter, r *http.Request) {
	const batch = 1000
	filter, err := handlers.AuditFilterOf(r.URL.Query())
	var entries []access.Entry
	if filter.Limit = batch; err == nil {
		entries, err = t.team.AuditLog(r.Context(), handlers.Actor(r), filter)
	}
	if err != nil {
		Fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("Content-Disposition", `attachment; filename="drover-audit.jsonl"`)
	for lines := json.NewEncoder(w); len(entries) > 0; {
		for _, entry := range entries {
			if lines.Encode(auditEntryOf(entry)) != nil {
				return // the client has gone
			}
		}
		filter.Before = entries[len(entries)-1].ID
		if entries, err = t.team.AuditLog(r.Context(), handlers.Actor(r), filter); err != nil {
			_ = handlers.Report(r, err)
			panic(http.ErrAbortHandler) // so that half a log does not pass for all of it
		}
	}
}
