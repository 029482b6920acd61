package db

import (
	"context"
	"database/sql"
	"time"
)

// Webhook is where a project's news goes, or that of all projects.
type Webhook struct {
	Project string
	// URL is a secret: whoever has it can post to the channel.
	URL string
	// Failure says why the last delivery, at TriedAt, failed. It is empty if that worked.
	TriedAt time.Time
	Failure string
	// Waiting counts the notices not yet delivered.
	Waiting int
}

// Webhooks lists the webhooks by project.
func (r reads) Webhooks(ctx context.Context) ([]Webhook, error) {
	return all(ctx, r, func(rows *sql.Rows) (w Webhook, err error) {
		err = rows.Scan(&w.Project, &w.URL, instant{&w.TriedAt}, &w.Failure, &w.Waiting)
		return w, err
	}, `select project, url, tried_at, failure, (select count(*) from outbox where outbox.project = webhooks.project) from webhooks order by project`)
}

// SetWebhook replaces a project's webhook. What was waiting goes to the new address at once.
func (tx *Tx) SetWebhook(ctx context.Context, project, url string) error {
	if err := tx.exec(ctx, `update outbox set due_at = 0 where project = $1`, project); err != nil {
		return err
	}
	return tx.exec(ctx, `insert into webhooks (project, url, tried_at, failure) values ($1, $2, 0, '')
		on conflict (project) do update set url = $2, tried_at = 0, failure = ''`, project, url)
}

// DeleteWebhook deletes a project's webhook with what was waiting for it.
func (tx *Tx) DeleteWebhook(ctx context.Context, project string) error {
	return tx.change(ctx, `delete from webhooks where project = $1`, project)
}

// Notice is a message on its way to a webhook.
type Notice struct {
	ID, Project, URL string
	// Path is the page that the message is about.
	Message, Path string
	Tries         int
}

// Announce puts a message in the outbox of a project's webhook and of the one for all projects, where there are any.
func (tx *Tx) Announce(ctx context.Context, project, message, path string) error {
	return tx.exec(ctx, `insert into outbox (id, project, message, path, tries, due_at)
		select $1, project, $2, $3, 0, 0 from webhooks where project in ($4, '*')`, newID(), oneLine(message), path, project)
}

// AnnounceTo puts a message in the outbox of one webhook.
func (tx *Tx) AnnounceTo(ctx context.Context, project, message, path string) error {
	return tx.exec(ctx, `insert into outbox (id, project, message, path, tries, due_at) values ($1, $2, $3, $4, 0, 0)`, newID(), project, message, path)
}

// DueNotices returns each webhook's oldest notice, if it is due. Later ones wait for it, so they arrive in order.
func (r reads) DueNotices(ctx context.Context) ([]Notice, error) {
	return all(ctx, r, func(rows *sql.Rows) (n Notice, err error) {
		err = rows.Scan(&n.ID, &n.Project, &n.URL, &n.Message, &n.Path, &n.Tries)
		return n, err
	}, `select id, webhooks.project, url, message, path, tries from webhooks join outbox on outbox.project = webhooks.project
		where id = (select min(id) from outbox where outbox.project = webhooks.project) and due_at <= $1`, now())
}

// ClaimNotice counts a try, and keeps the notice from every server until the wait is over. It returns ErrNotFound if
// another server has claimed it since it was read.
func (tx *Tx) ClaimNotice(ctx context.Context, n Notice, wait time.Duration) error {
	return tx.change(ctx, `update outbox set tries = tries + 1, due_at = $4 where id = $1 and project = $2 and tries = $3`,
		n.ID, n.Project, n.Tries, now()+wait.Milliseconds())
}

// NoteDelivery records how a try went.
func (tx *Tx) NoteDelivery(ctx context.Context, n Notice, failure string) error {
	return tx.exec(ctx, `update webhooks set tried_at = $3, failure = $4 where project = $1 and url = $2`, n.Project, n.URL, now(), oneLine(failure))
}

// DeleteNotice takes a notice out of the outbox.
func (tx *Tx) DeleteNotice(ctx context.Context, n Notice) error {
	return tx.exec(ctx, `delete from outbox where id = $1 and project = $2`, n.ID, n.Project)
}
