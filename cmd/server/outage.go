package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"drover/handlers/api"
)

const (
	// A job outlives its server and its database, so a command waits for them long enough to ride out a restart.
	retryEvery = 500 * time.Millisecond
	retryFor   = 5 * time.Minute
)

// databaseDown reports whether the server has said that it cannot use its database.
func databaseDown(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == "database"
}

// outage times a run of failures that may pass. Its zero value has seen none.
type outage struct {
	since time.Time
}

// end records that the server has answered.
func (o *outage) end() { o.since = time.Time{} }

// wait pauses before the next try, and the first time says why. It returns false if the error is not one that passes, or
// has lasted too long.
func (o *outage) wait(ctx context.Context, w io.Writer, err error) bool {
	if !databaseDown(err) && !errors.Is(err, errNoServer) {
		return false
	}
	if o.since.IsZero() {
		o.since = time.Now()
		if databaseDown(err) {
			fmt.Fprintln(w, "Drover cannot use its database. Waiting for it to come back; nothing is lost.")
		} else {
			fmt.Fprintln(w, "Lost the server. Waiting for it to come back; nothing is lost.")
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(retryEvery):
	}
	return time.Since(o.since) < retryFor
}
