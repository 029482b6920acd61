package admin

import (
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/access"
	"drover/views"
	view "drover/views/admin"
)

// ask draws the question about one of a list's items. If that has gone already, it leads back to the list.
func ask[T any](w http.ResponseWriter, r *http.Request, list views.Link, items []T, named func(T) bool, question func(T) templ.Component) error {
	i := slices.IndexFunc(items, named)
	if i < 0 {
		return handlers.Redirect(w, r, list.URL)
	}
	return handlers.Render(w, r, http.StatusOK, question(items[i]))
}

func (p *Pages) askToRemoveGrant(w http.ResponseWriter, r *http.Request) error {
	subject, project := r.URL.Query().Get("subject"), r.URL.Query().Get("project")
	if err := handlers.Actor(r).AsGranter().Need(access.Admin, project); err != nil {
		return err
	}
	grants, err := p.team.Grants(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return ask(w, r, view.People, grants, func(g access.Grant) bool { return g.Subject == subject && g.Project == project }, view.RemoveGrantPage)
}

func (p *Pages) askToRevokeToken(w http.ResponseWriter, r *http.Request) error {
	tokens, err := p.team.Tokens(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return ask(w, r, view.Tokens, tokens, func(token db.Token) bool { return token.ID == r.PathValue("id") }, view.RevokeTokenPage)
}

func (p *Pages) askToRemoveWebhook(w http.ResponseWriter, r *http.Request) error {
	hooks, err := p.team.Webhooks(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	return ask(w, r, view.Webhooks, hooks, func(hook db.Webhook) bool { return hook.ID == r.URL.Query().Get("id") }, view.RemoveWebhookPage)
}
