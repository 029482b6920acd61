package fleet

import (
	"errors"
	"time"

	"drover/internal/gcp"
)

// priority says who a read is for.
type priority int

const (
	forJob priority = iota
	forViewer
	forWatcher
	// forProbe is the watcher's question to a load balancer.
	forProbe
)

// allowances limit the reads that Drover repeats of its own accord, so that they leave room for jobs and requests.
// The share is of one rate quota, and the burst is in calls. Jobs have none: package gcp holds them to the quotas.
var allowances = [...]struct{ share, burst float64 }{
	forViewer:  {0.2, 60},
	forWatcher: {0.2, 30},
	forProbe:   {0.4, 20},
}

// budget is a project's calls, as a leaky bucket for each priority. Calls are charged once they are known, so a bucket
// can overflow; the next read then waits.
type budget struct {
	// quota is a rate quota, in tokens a second.
	quota float64
	spent [len(allowances)]float64
	at    time.Time
	// heldUntil keeps all but jobs away after Google has asked Drover to slow down.
	heldUntil time.Time
}

func (b *budget) leak(now time.Time) {
	for who, allowance := range allowances {
		b.spent[who] = max(0, b.spent[who]-now.Sub(b.at).Seconds()*allowance.share*b.quota)
	}
	b.at = now
}

func (b *budget) charge(who priority, calls int) {
	if who != forJob {
		b.leak(time.Now())
		b.spent[who] += float64(calls)
	}
}

// delay returns how long a read that is not a job's must wait.
func (b *budget) delay(who priority) time.Duration {
	now := time.Now()
	b.leak(now)
	seconds := (b.spent[who] - allowances[who].burst) / (allowances[who].share * b.quota)
	return max(0, time.Duration(seconds*float64(time.Second)).Round(time.Millisecond), b.heldUntil.Sub(now))
}

// held reports whether all but jobs are waiting for Google's rate limit to refill.
func (b *budget) held() bool { return time.Now().Before(b.heldUntil) }

// holdIfRateLimited holds back all but jobs if err is Google's rate limit, which refills on the minute.
func (b *budget) holdIfRateLimited(err error) {
	if refusal, ok := errors.AsType[*gcp.Error](err); ok && refusal.Class == gcp.RateLimited && refusal.Status != 0 {
		b.heldUntil = time.Now().Truncate(time.Minute).Add(time.Minute + time.Second)
	}
}

// backoff spaces the tries after failures, from two seconds to a minute.
type backoff struct {
	pause time.Duration
	until time.Time
}

func (b *backoff) fail() {
	b.pause = min(max(2*b.pause, 2*time.Second), time.Minute)
	b.until = time.Now().Add(b.pause)
}

// pages is how many calls a list of so many items takes.
func pages(items int) int { return max(1, (items+499)/500) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
