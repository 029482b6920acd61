package api

import (
	"net/http"
	"time"

	"drover/db"
	"drover/handlers"
	"drover/provision/team"
)

// WebhookRequest adds a webhook to a project or to "*", or changes or removes the one with an ID.
type WebhookRequest struct {
	ID      string `json:"id,omitempty"`
	Project string `json:"project"`
	URL     string `json:"url"`
	// Events are all for a new webhook, and stay as they are for another, if absent.
	Events []string `json:"events,omitempty"`
}

// Webhook is a webhook, less the secret part of its address.
type Webhook struct {
	ID      string    `json:"id"`
	Project string    `json:"project"`
	Origin  string    `json:"origin"`
	Events  []string  `json:"events"`
	Waiting int       `json:"waiting"`
	TriedAt time.Time `json:"triedAt,omitzero"`
	Failure string    `json:"failure,omitempty"`
}

func webhookOf(w db.Webhook) Webhook {
	return Webhook{ID: w.ID, Project: w.Project, Origin: w.URL, Events: texts(w.Topics), Waiting: w.Waiting, TriedAt: w.TriedAt.UTC(), Failure: w.Failure}
}

func (a *API) setWebhook(r *http.Request, asked WebhookRequest) (Webhook, error) {
	wanted := team.WebhookRequest{ID: asked.ID, Project: asked.Project, URL: asked.URL}
	if asked.Events != nil {
		wanted.Topics = each(asked.Events, func(event string) db.Topic { return db.Topic(event) })
	}
	hook, err := a.team.SetWebhook(r.Context(), handlers.Actor(r), wanted)
	return webhookOf(hook), err
}

func (a *API) removeWebhook(r *http.Request, asked WebhookRequest) (done struct{}, err error) {
	return done, a.team.RemoveWebhooks(r.Context(), handlers.Actor(r), team.WebhookRequest{ID: asked.ID, Project: asked.Project, URL: asked.URL})
}
