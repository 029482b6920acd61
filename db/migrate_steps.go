package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// migrateSteps is schema 3. A stored rollout says how many VMs it adds at a time, and no longer which settings it gives
// Google's updater. A call's "part" and "on" have the names of the parameters that they stood for.
func migrateSteps(ctx context.Context, tx *sql.Tx) error {
	steps, err := texts(ctx, tx, `select job_id, cast(number as text), body from steps where body like '%"rollout":{%' or body like '%"part":%' or body like '%"on":%'`)
	for i := 0; i < len(steps) && err == nil; i++ {
		job, number, body := steps[i][0], steps[i][1], []byte(steps[i][2])
		if body, err = withSurge(body); err == nil {
			body, err = withParams(body)
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `update steps set body = $3 where job_id = $1 and cast(number as text) = $2`, job, number, string(body))
		}
		if err != nil {
			err = fmt.Errorf("step %s of job %s: %w", number, job, err)
		}
	}
	return err
}

// paramNames says what "part" and "on" meant for each verb.
var paramNames = map[string]map[string]string{
	`"update"`: {"part": "updateMask"}, `"cancel"`: {"part": "operation"}, `"deleteAccessConfig"`: {"part": "accessConfig"},
	`"detachDisk"`: {"part": "deviceName"}, `"setDiskAutoDelete"`: {"part": "deviceName", "on": "autoDelete"},
	`"setDeletionProtection"`: {"on": "deletionProtection"}, `"stop"`: {"on": "discardLocalSsd"},
}

// withParams renames the parameters of a call, or of those in a step or an attempt.
func withParams(body []byte) (_ []byte, err error) {
	var object members
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, err
	}
	for old, name := range paramNames[string(object["verb"])] {
		if object[old] != nil {
			object[name] = object[old]
			delete(object, old)
		}
	}
	for _, inner := range []string{"call", "attempt"} {
		if object[inner] != nil && err == nil {
			object[inner], err = withParams(object[inner])
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(object)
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
