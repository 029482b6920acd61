package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// migrateRequests is schema 4. A request for approval is stored under the name of its type, and a job that was queued after
// another becomes the waiting child of a new parent.
func migrateRequests(ctx context.Context, tx *sql.Tx) error {
	err := execAll(ctx, tx, nil, `alter table jobs add column parent_id text not null default ''`, `alter table jobs add column request text not null default ''`)
	if err == nil {
		err = migrateApprovals(ctx, tx)
	}
	if err == nil {
		err = migrateQueues(ctx, tx)
	}
	if err != nil {
		return err
	}
	return execAll(ctx, tx, nil, `alter table jobs drop column after_id`)
}

// migrateApprovals clears the tokens too. They stand for steps in their stored form, which has changed.
func migrateApprovals(ctx context.Context, tx *sql.Tx) error {
	pending, err := texts(ctx, tx, `select id, body, request from approvals where state = 'pending'`)
	for i := 0; i < len(pending) && err == nil; i++ {
		var order string
		if order, err = orderOf(pending[i][2]); err == nil {
			body := storedToken.ReplaceAllString(pending[i][1], `"token":""`)
			_, err = tx.ExecContext(ctx, `update approvals set body = $2, request = $3 where id = $1`, pending[i][0], body, order)
		}
	}
	return err
}

var storedToken = regexp.MustCompile(`"token":"[0-9a-f]*"`)

func orderOf(call string) (string, error) {
	var old struct {
		Consents, Changes                     []json.RawMessage
		Destroy, Action, Adoption, Settlement json.RawMessage
	}
	if err := json.Unmarshal([]byte(call), &old); err != nil || len(old.Consents) == 0 {
		return "", errors.Join(errors.New("a request for approval cannot be read"), err)
	}
	order := func(name string, request json.RawMessage) (string, error) {
		return fmt.Sprintf(`{"type":%q,"request":%s,"consent":%s}`, name, request, old.Consents[0]), nil
	}
	switch {
	case old.Destroy != nil:
		return order("destroy", fmt.Appendf(nil, `{"PlanID":%s}`, old.Destroy))
	case old.Action != nil:
		return order("act", old.Action)
	case old.Adoption != nil:
		return order("adopt", old.Adoption)
	case old.Settlement != nil:
		return order("settle", old.Settlement)
	case len(old.Changes) == 1:
		return order("apply", old.Changes[0])
	}
	changes, changesErr := json.Marshal(old.Changes)
	consents, consentsErr := json.Marshal(old.Consents)
	return fmt.Sprintf(`{"type":"sequence","request":{"Changes":%s},"consent":{"Children":%s}}`, changes, consents), errors.Join(changesErr, consentsErr)
}

// migrateQueues gives each job that has not started, and follows another, a place in a parent. Its stored steps bound
// what it may do, so its consent covers whatever they do.
func migrateQueues(ctx context.Context, tx *sql.Tx) error {
	queued, err := texts(ctx, tx, `
		select jobs.id, after_id, plan_id, cast(jobs.revision as text), cast(plans.applied as text),
			cast((select count(*) from steps where job_id = jobs.id and body like '%"unproven":true%') as text)
		from jobs join plans on plans.id = plan_id where state = 'queued' and after_id <> '' order by jobs.id`)
	var queues [][]string
	for i := 0; i < len(queued) && err == nil; i++ {
		id, after, row := queued[i][0], queued[i][1], queued[i]
		at := slices.IndexFunc(queues, func(queue []string) bool { return queue[len(queue)-1] == after })
		if at < 0 {
			at, queues = len(queues), append(queues, []string{after})
		}
		queues[at] = append(queues[at], id)
		order := fmt.Sprintf(`{"type":"apply","request":{"PlanID":%q,"Revision":%s,"Over":%s},"consent":{"DataLoss":true,"Stop":true,"Unproven":%t}}`,
			row[2], row[3], row[4], row[5] != "0")
		err = errors.Join(execAll(ctx, tx, []any{id, order}, `update jobs set request = $2 where id = $1`), execAll(ctx, tx, []any{id}, `delete from locks where job_id = $1`))
	}
	for i := 0; i < len(queues) && err == nil; i++ {
		err = addParent(ctx, tx, queues[i])
	}
	return err
}

func addParent(ctx context.Context, tx *sql.Tx, children []string) error {
	parent := newID()
	err := execAll(ctx, tx, []any{parent, fmt.Sprintf("Roll out %d plans in order", len(children)), children[0]}, `
		insert into jobs (id, kind, title, project, location, plan_kind, cluster, name, plan_id, revision, actor, after_id,
			state, outcome, command, last_event, lease, lease_until, created_at, ended_at)
		select cast($1 as text), 'sequence', cast($2 as text), project, '', '', '', '', '', 0, actor, '', 'running', '', '', 0, '', 0, created_at, 0 from jobs where id = $3`)
	for i := 0; i < len(children) && err == nil; i++ {
		step := fmt.Sprintf(`{"number":%d,"title":"Job %[1]d of %d","needs":%s,"child":%q,"state":"waiting"}`,
			i+1, len(children), fmt.Sprint([]int{i}[:min(i, 1)]), children[i])
		err = errors.Join(execAll(ctx, tx, []any{parent, i + 1, step}, `insert into steps (job_id, number, body) values ($1, $2, $3)`),
			execAll(ctx, tx, []any{children[i], parent}, `update jobs set parent_id = $2 where id = $1 and parent_id = ''`))
	}
	return err
}
