package team

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/alert"
	"drover/internal/collect"
	"drover/internal/plan"
	"drover/provision/request"
)

const maxWebhookURL = 2000

// Webhooks lists the webhooks, each with only the origin of its address. They are all left to the admins of the whole
// server, since an address makes the server call into its own network.
func (t *Team) Webhooks(ctx context.Context, actor access.Actor) ([]db.Webhook, error) {
	if err := actor.Need(access.Admin, access.Everywhere); err != nil {
		return nil, err
	}
	hooks, err := t.store.Webhooks(ctx)
	for i := range hooks {
		hooks[i].URL = originOf(hooks[i].URL)
	}
	return hooks, err
}

// originOf returns the part of an address that is no secret, or "" if it is not one of HTTP.
func originOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// WebhookRequest adds a webhook, or changes the one that has its ID or else its project and address.
type WebhookRequest struct {
	// With an ID, an empty Project or URL stays as it is.
	ID, Project, URL string
	// Topics are all for a new webhook, and stay as they are for another, if nil.
	Topics []db.Topic
}

// SetWebhook sends a project's news to an address from now on, beginning with a greeting that shows whether it works.
// It returns the webhook as Webhooks does.
func (t *Team) SetWebhook(ctx context.Context, actor access.Actor, asked WebhookRequest) (hook db.Webhook, err error) {
	if err := actor.Need(access.Admin, access.Everywhere); err != nil {
		return hook, err
	}
	asked.URL = strings.TrimSpace(asked.URL)
	err = t.store.Write(ctx, func(tx *db.Tx) error {
		hooks, err := tx.Webhooks(ctx)
		if err != nil {
			return err
		}
		hook, err = asked.among(hooks)
		if err != nil {
			return err
		}
		if err := t.mayAdminister(actor, hook.Project); err != nil {
			return err
		}
		if err := tx.SaveWebhook(ctx, &hook); err != nil {
			return err
		}
		if err := t.greet(ctx, tx, actor, hook); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.Hooking, access.Done, hook.Project, fmt.Sprint(originOf(hook.URL), " ", hook.Topics)))
	})
	return db.Webhook{ID: hook.ID, Project: hook.Project, URL: originOf(hook.URL), Topics: hook.Topics}, err
}

// among returns the webhook as the request leaves it.
func (r WebhookRequest) among(hooks []db.Webhook) (db.Webhook, error) {
	hook := db.Webhook{Topics: db.Topics}
	i := slices.IndexFunc(hooks, r.names)
	if i >= 0 {
		hook = hooks[i]
	} else if r.ID != "" {
		return hook, request.Found(db.ErrNotFound, "webhook")
	}
	hook.Project, hook.URL = cmp.Or(r.Project, hook.Project), cmp.Or(r.URL, hook.URL)
	if originOf(hook.URL) == "" || len(hook.URL) > maxWebhookURL {
		return hook, invalid("url", "Give the webhook's whole address, which starts with https://.")
	}
	if slices.ContainsFunc(hooks, func(w db.Webhook) bool { return w.ID != hook.ID && w.Project == hook.Project && w.URL == hook.URL }) {
		return hook, invalid("url", "Another webhook of this project has that address.")
	}
	if r.Topics == nil {
		return hook, nil
	}
	for _, topic := range r.Topics {
		if !slices.Contains(db.Topics, topic) {
			return hook, invalid("events", "There is no event %s. Choose among %s.", plan.Quote(string(topic)), plan.Each(collect.Strings(db.Topics)))
		}
	}
	if len(r.Topics) == 0 {
		return hook, invalid("events", "Choose at least one event.")
	}
	hook.Topics = slices.DeleteFunc(slices.Clone(db.Topics), func(topic db.Topic) bool { return !slices.Contains(r.Topics, topic) })
	return hook, nil
}

var topicWords = map[db.Topic]string{
	db.TopicTrouble: "trouble", db.TopicRecovery: "recoveries", db.TopicJobFailed: "failed jobs", db.TopicJobDone: "finished jobs",
	db.TopicApproval: "approvals",
}

// greet says what a webhook will be told, and counts the open alerts that it has missed.
func (t *Team) greet(ctx context.Context, tx *db.Tx, actor access.Actor, hook db.Webhook) error {
	of := hook.Project
	if of == access.Everywhere {
		of = "all projects"
	}
	words := collect.Map(hook.Topics, func(topic db.Topic) string { return topicWords[topic] })
	lines := []string{fmt.Sprintf("Drover will announce the %s of %s here, as %s asked.", plan.Each(words), of, actor.Name)}
	open, err := tx.Alerts(ctx, db.Groups{Projects: t.projects}, time.Now())
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(open, func(a db.Alert) bool {
		return !a.Open() || a.ToldAt.IsZero() || !hook.Takes(db.TopicTrouble, a.Group.Project)
	})
	if len(open) > 0 {
		lines = append(lines, "Open already: "+plan.Count(len(open), "alert")+".")
	}
	return tx.AnnounceTo(ctx, hook.ID, alert.Path, lines...)
}

// names reports whether the request is about a webhook.
func (r WebhookRequest) names(hook db.Webhook) bool {
	return hook.ID == r.ID || r.ID == "" && hook.Project == r.Project && hook.URL == r.URL
}

// RemoveWebhooks deletes the webhook that a request names, or all those of a project if it names nothing else.
func (t *Team) RemoveWebhooks(ctx context.Context, actor access.Actor, asked WebhookRequest) error {
	if err := actor.Need(access.Admin, access.Everywhere); err != nil {
		return err
	}
	return t.store.Write(ctx, func(tx *db.Tx) error {
		hooks, err := tx.Webhooks(ctx)
		if err != nil {
			return err
		}
		wholeProject := asked.ID == "" && asked.URL == ""
		hooks = slices.DeleteFunc(hooks, func(w db.Webhook) bool { return !asked.names(w) && (!wholeProject || w.Project != asked.Project) })
		if len(hooks) == 0 {
			return request.Found(db.ErrNotFound, "webhook")
		}
		for _, hook := range hooks {
			if err := tx.DeleteWebhook(ctx, hook.ID); err != nil {
				return err
			}
			if err := tx.Audit(ctx, entry(actor, access.Hooking, access.Removed, hook.Project, originOf(hook.URL))); err != nil {
				return err
			}
		}
		return nil
	})
}
