package db

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
)

// Topic is a kind of event that a webhook may take. The words are part of the JSON API.
type Topic string

// The topics.
const (
	TopicTrouble   Topic = "trouble"
	TopicRecovery  Topic = "recovery"
	TopicJobFailed Topic = "job-failed"
	TopicJobDone   Topic = "job-done"
	TopicApproval  Topic = "approval"
)

// Topics lists the topics.
var Topics = []Topic{TopicTrouble, TopicRecovery, TopicJobFailed, TopicJobDone, TopicApproval}

// TopicOf returns the topic of a job that has paused or ended in a state.
func TopicOf(state job.State) Topic {
	if state == job.Succeeded {
		return TopicJobDone
	}
	return TopicJobFailed
}

// Webhook is where some of a project's news goes, or that of all projects.
type Webhook struct {
	ID, Project string
	// URL is a secret: whoever has it can post to the channel.
	URL    string
	Topics []Topic
	// Failure says why the last delivery, at TriedAt, failed. It is empty if that worked.
	TriedAt time.Time
	Failure string
	// Waiting counts the notices not yet delivered.
	Waiting int
}

// Takes reports whether the webhook wants a topic's news of a project.
func (w Webhook) Takes(topic Topic, project string) bool {
	return (w.Project == project || w.Project == access.Everywhere) && slices.Contains(w.Topics, topic)
}

// Webhooks lists the webhooks by project, oldest first.
func (r Reads) Webhooks(ctx context.Context) ([]Webhook, error) {
	return all(ctx, r, func(rows *sql.Rows) (w Webhook, err error) {
		var topics string
		err = rows.Scan(&w.ID, &w.Project, &w.URL, &topics, instant{&w.TriedAt}, &w.Failure, &w.Waiting)
		for topic := range strings.FieldsSeq(topics) {
			w.Topics = append(w.Topics, Topic(topic))
		}
		return w, err
	}, `select id, project, url, topics, tried_at, failure, (select count(*) from outbox where webhook_id = webhooks.id)
		from webhooks order by project, id`)
}

// SaveWebhook stores a webhook, and gives a new one its ID. What was waiting for it is due at once.
func (tx *Tx) SaveWebhook(ctx context.Context, w *Webhook) error {
	if w.ID == "" {
		w.ID = newID()
	}
	if err := tx.exec(ctx, `update outbox set due_at = 0 where webhook_id = $1`, w.ID); err != nil {
		return err
	}
	return tx.exec(ctx, `insert into webhooks (id, project, url, topics, tried_at, failure) values ($1, $2, $3, $4, 0, '')
		on conflict (id) do update set project = $2, url = $3, topics = $4, tried_at = 0, failure = ''`,
		w.ID, w.Project, w.URL, strings.Join(collect.Strings(w.Topics), " "))
}

// DeleteWebhook deletes a webhook with what was waiting for it.
func (tx *Tx) DeleteWebhook(ctx context.Context, id string) error {
	return tx.change(ctx, `delete from webhooks where id = $1`, id)
}

// Notice is a message on its way to a webhook.
type Notice struct {
	ID, WebhookID, Project, URL string
	// Path is the page that the message is about.
	Message, Path string
	Tries         int
}

// Announce puts news of some projects in the outbox of every webhook that takes it, once. A webhook that does not take the
// news of them all gets the brief message, which must name nothing that is in any.
func (tx *Tx) Announce(ctx context.Context, topic Topic, projects []string, message, brief, path string) error {
	hooks, err := tx.Webhooks(ctx)
	for _, hook := range hooks {
		switch missed := slices.DeleteFunc(slices.Clone(projects), func(project string) bool { return hook.Takes(topic, project) }); {
		case len(missed) == 0:
			err = errors.Join(err, tx.AnnounceTo(ctx, hook.ID, path, message))
		case len(missed) < len(projects):
			err = errors.Join(err, tx.AnnounceTo(ctx, hook.ID, path, brief))
		}
	}
	return err
}

// AnnounceTo puts a message of one or more lines in the outbox of one webhook.
func (tx *Tx) AnnounceTo(ctx context.Context, webhookID, path string, lines ...string) error {
	return tx.exec(ctx, `insert into outbox (id, webhook_id, message, path, tries, due_at) values ($1, $2, $3, $4, 0, 0)`,
		newID(), webhookID, strings.Join(collect.Map(lines, oneLine), "\n"), path)
}

// DueNotices returns each webhook's oldest notice, if it is due. Later ones wait for it, so they arrive in order.
func (r Reads) DueNotices(ctx context.Context) ([]Notice, error) {
	return all(ctx, r, func(rows *sql.Rows) (n Notice, err error) {
		err = rows.Scan(&n.ID, &n.WebhookID, &n.Project, &n.URL, &n.Message, &n.Path, &n.Tries)
		return n, err
	}, `select outbox.id, webhook_id, project, url, message, path, tries from webhooks join outbox on webhook_id = webhooks.id
		where outbox.id = (select min(queued.id) from outbox queued where queued.webhook_id = webhooks.id) and due_at <= $1`, now())
}

// ClaimNotice counts a try, and keeps the notice from every server until the wait is over. It returns ErrNotFound if
// another server has claimed it since it was read.
func (tx *Tx) ClaimNotice(ctx context.Context, n Notice, wait time.Duration) error {
	return tx.change(ctx, `update outbox set tries = tries + 1, due_at = $4 where id = $1 and webhook_id = $2 and tries = $3`,
		n.ID, n.WebhookID, n.Tries, now()+wait.Milliseconds())
}

// NoteDelivery records how a try went.
func (tx *Tx) NoteDelivery(ctx context.Context, n Notice, failure string) error {
	return tx.exec(ctx, `update webhooks set tried_at = $3, failure = $4 where id = $1 and url = $2`, n.WebhookID, n.URL, now(), oneLine(failure))
}

// DeleteNotice takes a notice out of the outbox.
func (tx *Tx) DeleteNotice(ctx context.Context, n Notice) error {
	return tx.exec(ctx, `delete from outbox where id = $1 and webhook_id = $2`, n.ID, n.WebhookID)
}
