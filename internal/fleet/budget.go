package fleet

import (
	"time"

	"drover/internal/gcp"
)

// priority says who a read is for.
type priority int

const (
	forJob priority = iota
	forViewer
	forWatcher
)

// allowances are calls to Google, a second and in a burst. The first is the project's whole budget, which every call
// counts against. It is well below Google's quotas, which other tools share: lists of VMs count as writes there.
var allowances = [...]struct{ rate, burst float64 }{
	forJob:     {15, 150},
	forViewer:  {5, 60},
	forWatcher: {0.5, 10},
}

// jobsReserve is the part of the whole budget's burst that only jobs may use.
const jobsReserve = 50

// budget is a project's calls, as a leaky bucket for each priority. Calls are charged once they are known, so a bucket
// can overflow; the next read then waits.
type budget struct {
	spent [len(allowances)]float64
	at    time.Time
	// heldUntil keeps all but jobs away after Google has asked Drover to slow down.
	heldUntil time.Time
}

func (b *budget) leak(now time.Time) {
	for who, allowance := range allowances {
		b.spent[who] = max(0, b.spent[who]-now.Sub(b.at).Seconds()*allowance.rate)
	}
	b.at = now
}

func (b *budget) charge(who priority, calls int) {
	b.leak(time.Now())
	b.spent[forJob] += float64(calls)
	if who != forJob {
		b.spent[who] += float64(calls)
	}
}

// delay returns how long a read must wait.
func (b *budget) delay(who priority) time.Duration {
	now := time.Now()
	b.leak(now)
	over := func(who priority, reserve float64) time.Duration {
		seconds := (b.spent[who] + reserve - allowances[who].burst) / allowances[who].rate
		return max(0, time.Duration(seconds*float64(time.Second)).Round(time.Millisecond))
	}
	if who == forJob {
		return over(forJob, 0)
	}
	return max(over(who, 0), over(forJob, jobsReserve), b.heldUntil.Sub(now))
}

// held reports whether all but jobs are waiting for Google's rate limit to refill.
func (b *budget) held() bool { return time.Now().Before(b.heldUntil) }

// holdIfRateLimited holds back all but jobs if err is a rate limit. Google's quotas refill on the minute.
func (b *budget) holdIfRateLimited(err error) {
	if gcp.ClassOf(err) == gcp.RateLimited {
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
