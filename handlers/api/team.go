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

// teamRoutes are those about people, tokens, policies, freezes, webhooks and the audit log.
func (a *API) teamRoutes(r *Router) {
	r.Get("/me", answer(me), "Get the caller's name and roles")
	r.Get("/grants", listing(a.team.Grants, grantOf), "List who has which role")
	r.Post("/grants", withBody(a.grant), "Give a role, in the place of the subject's other in that project")
	r.Post("/grants/remove", withBody(a.removeGrant), "Take a subject's role in a project away")
	r.Get("/tokens", listing(a.team.Tokens, tokenOf), "List the named tokens")
	r.Post("/tokens", withBody(a.newToken), "Make a named token")
	r.Post("/tokens/{id}/revoke", doing(a.team.RevokeToken, "id"), "Revoke a named token")
	r.Get("/policies/{project}", answer(a.getPolicy), "Get a project's policy")
	r.Post("/policies/{project}", withBody(a.setPolicy), "Replace a project's whole policy")
	r.Get("/freezes", listing(a.team.Freezes, freezeOf), "List the freezes that have not ended")
	r.Post("/freezes", withBody(a.freeze), "Freeze changes in a project, or in all")
	r.Post("/freezes/{id}/lift", doing(a.team.LiftFreeze, "id"), "Lift a freeze")
	r.Get("/webhooks", listing(a.team.Webhooks, webhookOf), "List the webhooks")
	r.Post("/webhooks", withBody(a.setWebhook), "Add a webhook, or change the one with an id, and send it a test message")
	r.Post("/webhooks/remove", withBody(a.removeWebhook), "Remove a webhook by its id, or by its project and url. A project alone removes all of its own")
	r.Get("/audit", endpoint{handle: a.exportAudit, answers: []content{{"application/jsonl", reflect.TypeFor[AuditEntry]()}}}, "Export the audit log as lines of JSON, newest first",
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

func (a *API) grant(r *http.Request, asked Grant) (Grant, error) {
	grant, err := a.team.Grant(r.Context(), handlers.Actor(r), access.Grant{Subject: asked.Subject, Project: asked.Project, Role: access.Role(asked.Role)})
	return grantOf(grant), err
}

func (a *API) removeGrant(r *http.Request, asked Grant) (done struct{}, err error) {
	return done, a.team.RemoveGrant(r.Context(), handlers.Actor(r), asked.Subject, asked.Project)
}

func tokenOf(t db.Token) Token {
	return Token{ID: t.ID, Name: t.Name, Project: t.Project, Role: string(t.Role), Maker: t.Maker.Name,
		CreatedAt: t.CreatedAt.UTC(), ExpiresAt: t.ExpiresAt.UTC(), UsedAt: t.UsedAt.UTC()}
}

func (a *API) newToken(r *http.Request, asked TokenRequest) (Token, error) {
	made, secret, err := a.team.NewToken(r.Context(), handlers.Actor(r),
		team.TokenRequest{Name: asked.Name, Project: asked.Project, Role: access.Role(asked.Role), Days: asked.Days})
	token := tokenOf(made)
	token.Secret = secret
	return token, err
}

func policyOf(p access.Policy, err error) (Policy, error) {
	return Policy{Approval: p.Approval, LimitAccounts: p.LimitAccounts, Accounts: texts(p.Accounts), Roles: texts(p.Roles)}, err
}

func (a *API) getPolicy(r *http.Request) (Policy, error) {
	return policyOf(a.team.Policy(r.Context(), handlers.Actor(r), r.PathValue("project")))
}

func (a *API) setPolicy(r *http.Request, asked Policy) (Policy, error) {
	return policyOf(a.team.SetPolicy(r.Context(), handlers.Actor(r), r.PathValue("project"), access.Policy(asked)))
}

func auditEntryOf(e access.Entry) AuditEntry {
	k := e.Key
	return AuditEntry{ID: e.ID, Time: e.Time.UTC(), Actor: e.Actor, Action: string(e.Deed), Outcome: e.Outcome, Project: k.Project,
		Location: k.Location, Kind: string(k.Kind), Cluster: k.Cluster, Name: k.Name, Revision: e.Revision, JobID: e.JobID, Detail: e.Detail}
}

// exportAudit writes the matching lines as JSON lines, newest first, a batch at a time.
func (a *API) exportAudit(w http.ResponseWriter, r *http.Request) {
	const batch = 1000
	filter, err := handlers.AuditFilterOf(r.URL.Query())
	var entries []access.Entry
	if filter.Limit = batch; err == nil {
		entries, err = a.team.AuditLog(r.Context(), handlers.Actor(r), filter)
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
		if entries, err = a.team.AuditLog(r.Context(), handlers.Actor(r), filter); err != nil {
			_ = handlers.Report(r, err)
			panic(http.ErrAbortHandler) // so that half a log does not pass for all of it
		}
	}
}
