// Package admin answers for the pages on which admins grant roles, make tokens, set policies, freezes and webhooks, and read the
// audit log.
package admin

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"drover/db"
	"drover/handlers"
	"drover/internal/access"
	"drover/provision/request"
	"drover/provision/team"
	view "drover/views/admin"
)

// auditPage is how many lines of the audit log a page shows.
const auditPage = 50

// Pages serves the admin pages.
type Pages struct {
	team *team.Team
	// openID is set if people can sign in at a provider.
	openID bool
}

// New returns the pages.
func New(people *team.Team, openID bool) *Pages { return &Pages{team: people, openID: openID} }

// Routes adds the pages to a router.
func (p *Pages) Routes(r chi.Router) {
	r.Get(view.People.URL, show(p.people))
	r.Post(view.People.URL, change(view.People.URL, p.people, p.grant))
	r.Get(view.People.URL+"/remove", handlers.Handle(p.askToRemoveGrant))
	r.Post(view.People.URL+"/remove", change(view.People.URL, p.people, p.removeGrant))

	r.Get(view.Tokens.URL, show(p.tokens))
	r.Post(view.Tokens.URL, handlers.Handle(p.newToken))
	r.Get(view.Tokens.URL+"/{id}/revoke", handlers.Handle(p.askToRevokeToken))
	r.Post(view.Tokens.URL+"/{id}/revoke", change(view.Tokens.URL, p.tokens, p.revokeToken))

	r.Get(view.Policies.URL, show(p.policies))
	r.Post(view.Policies.URL+"/{project}", change(view.Policies.URL+"?saved", p.policies, p.setPolicy))

	r.Get(view.Freezes.URL, show(p.freezes))
	r.Post(view.Freezes.URL, change(view.Freezes.URL, p.freezes, p.freeze))
	r.Get(view.Freezes.URL+"/{id}/lift", handlers.Handle(p.askToLiftFreeze))
	r.Post(view.Freezes.URL+"/{id}/lift", change(view.Freezes.URL, p.freezes, p.liftFreeze))

	r.Get(view.Webhooks.URL, show(p.webhooks))
	r.Post(view.Webhooks.URL, change(view.Webhooks.URL, p.webhooks, p.setWebhook))
	r.Get(view.Webhooks.URL+"/remove", handlers.Handle(p.askToRemoveWebhook))
	r.Post(view.Webhooks.URL+"/remove", change(view.Webhooks.URL, p.webhooks, p.removeWebhook))

	r.Get(view.Audit.URL, handlers.Handle(p.audit))
}

// page draws a page with its form as it was sent, or else empty.
type page func(http.ResponseWriter, *http.Request, view.Form) error

func show(draw page) http.HandlerFunc {
	return handlers.Handle(func(w http.ResponseWriter, r *http.Request) error { return draw(w, r, view.Form{}) })
}

// change acts on a posted form and leads on, or draws its page again if a field was refused.
func change(next string, draw page, act func(*http.Request) error) http.HandlerFunc {
	return handlers.Handle(func(w http.ResponseWriter, r *http.Request) error {
		if err := act(r); err != nil {
			return redraw(w, r, draw, err)
		}
		return handlers.Redirect(w, r, next)
	})
}

func redraw(w http.ResponseWriter, r *http.Request, draw page, err error) error {
	if refusal, ok := errors.AsType[*request.Refusal](err); ok && refusal.Findings.HasErrors() {
		return draw(w, r, view.Form{Sent: r.PostForm, Findings: refusal.Findings})
	}
	return err
}

func render(w http.ResponseWriter, r *http.Request, form view.Form, page templ.Component) error {
	return handlers.Render(w, r, handlers.FormStatus(form.Findings.HasErrors()), page)
}

func (p *Pages) people(w http.ResponseWriter, r *http.Request, form view.Form) error {
	grants, err := p.team.Grants(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return render(w, r, form, view.PeoplePage(grants, p.team.Administered(handlers.Actor(r)), p.openID, form))
}

func (p *Pages) grant(r *http.Request) error {
	grant := access.Grant{Subject: r.PostFormValue("subject"), Project: r.PostFormValue("project"), Role: access.Role(r.PostFormValue("role"))}
	_, err := p.team.Grant(r.Context(), handlers.Actor(r), grant)
	return err
}

func (p *Pages) removeGrant(r *http.Request) error {
	return p.team.RemoveGrant(r.Context(), handlers.Actor(r), r.PostFormValue("subject"), r.PostFormValue("project"))
}

func (p *Pages) tokens(w http.ResponseWriter, r *http.Request, form view.Form) error {
	return p.drawTokens(w, r, form, view.NewToken{})
}

func (p *Pages) drawTokens(w http.ResponseWriter, r *http.Request, form view.Form, made view.NewToken) error {
	tokens, err := p.team.Tokens(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return render(w, r, form, view.TokensPage(tokens, p.team.Administered(handlers.Actor(r)), form, made))
}

// newToken answers with the secret instead of leading on, since nothing keeps it for a later page.
func (p *Pages) newToken(w http.ResponseWriter, r *http.Request) error {
	days, err := handlers.Number("days", r.PostFormValue("days"))
	if err != nil {
		return err
	}
	token, secret, err := p.team.NewToken(r.Context(), handlers.Actor(r), team.TokenRequest{
		Name: r.PostFormValue("name"), Project: r.PostFormValue("project"), Role: access.Role(r.PostFormValue("role")), Days: days,
	})
	if err != nil {
		return redraw(w, r, p.tokens, err)
	}
	return p.drawTokens(w, r, view.Form{}, view.NewToken{Name: token.Name, Secret: secret})
}

func (p *Pages) revokeToken(r *http.Request) error {
	return p.team.RevokeToken(r.Context(), handlers.Actor(r), r.PathValue("id"))
}

func (p *Pages) policies(w http.ResponseWriter, r *http.Request, form view.Form) error {
	actor := handlers.Actor(r)
	if err := actor.NeedAnywhere(access.Admin); err != nil {
		return err
	}
	var policies []view.Policy
	for _, project := range p.team.Administered(actor) {
		if project == access.Everywhere {
			continue
		}
		policy, err := p.team.Policy(r.Context(), actor, project)
		if err != nil {
			return err
		}
		one := view.Policy{Project: project, Policy: policy, Seen: policy}
		if project == r.PathValue("project") {
			one.Policy, one.Findings = policyOf(r, ""), form.Findings
			one.Seen = *cmp.Or(seenPolicy(r), &policy)
		}
		policies = append(policies, one)
	}
	return render(w, r, form, view.PoliciesPage(policies, form.Findings.HasErrors(), r.URL.Query().Has("saved")))
}

func policyOf(r *http.Request, prefix string) access.Policy {
	return access.Policy{
		Approval: r.PostFormValue(prefix+"approval") == "true", LimitAccounts: r.PostFormValue(prefix+"limit") == "true",
		Accounts: strings.Fields(strings.ReplaceAll(r.PostFormValue(prefix+"accounts"), ",", " ")),
		Roles:    strings.Fields(strings.ReplaceAll(r.PostFormValue(prefix+"roles"), ",", " ")),
	}
}

// seenPolicy returns the policy that a form started from, or nil if it does not say.
func seenPolicy(r *http.Request) *access.Policy {
	if !r.PostForm.Has("seen-approval") {
		return nil
	}
	return new(policyOf(r, "seen-"))
}

func (p *Pages) setPolicy(r *http.Request) error {
	_, err := p.team.EditPolicy(r.Context(), handlers.Actor(r), r.PathValue("project"), seenPolicy(r), policyOf(r, ""))
	return err
}

func (p *Pages) webhooks(w http.ResponseWriter, r *http.Request, form view.Form) error {
	hooks, err := p.team.Webhooks(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		if hook.ID == r.URL.Query().Get("change") {
			form = view.WebhookForm(hook)
		}
	}
	return render(w, r, form, view.WebhooksPage(hooks, p.team.Administered(handlers.Actor(r)), form))
}

func (p *Pages) setWebhook(r *http.Request) error {
	asked := team.WebhookRequest{ID: r.PostFormValue("id"), Project: r.PostFormValue("project"), URL: r.PostFormValue("url")}
	if r.PostForm.Has("chosen") { // a browser sends nothing for a box that is not ticked
		asked.Topics = []db.Topic{}
	}
	for _, topic := range r.PostForm["events"] {
		asked.Topics = append(asked.Topics, db.Topic(topic))
	}
	_, err := p.team.SetWebhook(r.Context(), handlers.Actor(r), asked)
	return err
}

func (p *Pages) removeWebhook(r *http.Request) error {
	return p.team.RemoveWebhooks(r.Context(), handlers.Actor(r), team.WebhookRequest{ID: r.PostFormValue("id"), Project: r.PostFormValue("project")})
}

func (p *Pages) audit(w http.ResponseWriter, r *http.Request) error {
	filter, err := handlers.AuditFilterOf(r.URL.Query())
	if err != nil {
		return err
	}
	filter.Limit = auditPage + 1
	entries, err := p.team.AuditLog(r.Context(), handlers.Actor(r), filter)
	if err != nil {
		return err
	}
	log := view.Log{Entries: entries, Query: r.URL.Query(), Projects: p.team.Administered(handlers.Actor(r))}
	if len(entries) > auditPage {
		log.Entries, log.More = entries[:auditPage], true
	}
	return handlers.Render(w, r, http.StatusOK, view.AuditPage(log))
}
