package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"
)

// surgeMigration is schema 3, in which a stored rollout says how many VMs it adds at a time, and no longer which settings
// it gives Google's updater. SQLite and PostgreSQL have no JSON functions in common, so it is written in Go. Like any
// migration it names no type that may change.
func surgeMigration() *goose.Migration {
	return goose.NewGoMigration(3, &goose.GoFunc{RunTx: migrateRollouts}, nil)
}

// members is a JSON object whose values are left as they are.
type members map[string]json.RawMessage

func migrateRollouts(ctx context.Context, tx *sql.Tx) error {
	type step struct {
		job    string
		number int
		body   string
	}
	rows, err := tx.QueryContext(ctx, `select job_id, number, body from steps where body like '%"rollout":{%'`)
	if err != nil {
		return err
	}
	defer rows.Close()
	var steps []step
	for rows.Next() {
		var s step
		if err := rows.Scan(&s.job, &s.number, &s.body); err != nil {
			return err
		}
		steps = append(steps, s)
	}
	if err := rows.Err(); err != nil {
		return err
	}
	for _, s := range steps {
		body, err := withSurge([]byte(s.body))
		if err == nil {
			_, err = tx.ExecContext(ctx, `update steps set body = $3 where job_id = $1 and number = $2`, s.job, s.number, string(body))
		}
		if err != nil {
			return fmt.Errorf("step %d of job %s: %w", s.number, s.job, err)
		}
	}
	return nil
}

func withSurge(body []byte) ([]byte, error) {
	var step, rollout members
	if err := json.Unmarshal(body, &step); err != nil || step["rollout"] == nil { // the words may stand in a call's body
		return body, err
	}
	var old struct {
		Working struct{ Surge struct{ Value int } }
		Batch   int
		Back    bool
		Taken   []members
	}
	if err := errors.Join(json.Unmarshal(step["rollout"], &rollout), json.Unmarshal(step["rollout"], &old)); err != nil {
		return nil, err
	}
	goal := rollout["to"]
	if old.Back {
		goal = rollout["from"]
	}
	for _, taken := range old.Taken {
		taken["verb"], taken["to"], taken["disruption"] = json.RawMessage(`"applyUpdatesToInstances"`), goal, rollout["disruption"]
	}
	batch := max(1, old.Batch)
	if old.Working.Surge.Value > 0 {
		batch = 0
	}
	rollout["surge"], rollout["batch"] = fmt.Append(nil, old.Working.Surge.Value), fmt.Append(nil, batch)
	for _, gone := range []string{"driver", "working", "canary", "autohealed", "backends"} {
		delete(rollout, gone)
	}
	var err error
	if rollout["taken"], err = json.Marshal(old.Taken); err != nil {
		return nil, err
	}
	if step["rollout"], err = json.Marshal(rollout); err != nil {
		return nil, err
	}
	return json.Marshal(step)
}
