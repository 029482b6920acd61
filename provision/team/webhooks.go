package team

import (
	"context"
	"net/url"
	"strings"

	"drover/db"
	"drover/internal/access"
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

// SetWebhook sends a project's news to an address from now on, beginning with a greeting that shows whether it works.
func (t *Team) SetWebhook(ctx context.Context, actor access.Actor, project, address string) error {
	if err := actor.Need(access.Admin, access.Everywhere); err != nil {
		return err
	}
	if err := t.mayAdminister(actor, project); err != nil {
		return err
	}
	address = strings.TrimSpace(address)
	if originOf(address) == "" || len(address) > maxWebhookURL {
		return invalid("url", "Give the webhook's whole address, which starts with https://.")
	}
	of := project
	if project == access.Everywhere {
		of = "all projects"
	}
	return t.store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.SetWebhook(ctx, project, address); err != nil {
			return err
		}
		if err := tx.AnnounceTo(ctx, project, "Drover will announce the jobs of "+of+" here, as "+actor.Name+" asked.", "/jobs"); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.Hooking, access.Done, project, originOf(address)))
	})
}

// RemoveWebhook stops announcing a project's news.
func (t *Team) RemoveWebhook(ctx context.Context, actor access.Actor, project string) error {
	if err := actor.Need(access.Admin, access.Everywhere); err != nil {
		return err
	}
	return t.store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.DeleteWebhook(ctx, project); err != nil {
			return found(err, "webhook")
		}
		return tx.Audit(ctx, entry(actor, access.Hooking, access.Removed, project, ""))
	})
}
