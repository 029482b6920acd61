package inflight

import (
	"context"
	"sync"
	"time"
)

// Latest shares the reads of one thing that keeps changing, such as a list. One read runs at a time, under the context
// of the caller who started it. If that caller gives up, the next one reads again. Its zero value is ready for use.
type Latest[T any] struct {
	mu sync.Mutex
	// begun counts the reads that have begun. paidUntil is when a gap for each of them will have passed.
	begun     int
	paidUntil time.Time
	// busy is closed when the read in hand ends. It is nil if there is none.
	busy chan struct{}
	last result[T]
}

type result[T any] struct {
	number int
	began  time.Time
	value  T
	err    error
}

// Freshness says which reads will do for a caller.
type Freshness struct {
	// After admits a read that began later than it. With the zero time, only a read that begins after the call will do.
	After time.Time
	// Gap is the least time from the start of one read to the start of the next. It lets callers gather.
	Gap time.Duration
	// Burst is how many reads may do without that gap after a quiet spell.
	Burst int
}

// Afresh admits only a read that begins after the call. A caller waits for others only while many keep coming.
var Afresh = Freshness{Gap: 500 * time.Millisecond, Burst: 8}

// Get returns the result of a read that is fresh enough. An error reaches only those who were waiting for that read.
func (l *Latest[T]) Get(ctx context.Context, fresh Freshness, read func(context.Context) (T, error)) (T, error) {
	l.mu.Lock()
	begun, ended := l.begun, l.last.number
	for {
		last, busy := l.last, l.busy
		recent := !fresh.After.IsZero() && last.began.After(fresh.After) && (last.err == nil || last.number > ended)
		if recent || last.number > begun {
			l.mu.Unlock()
			return last.value, last.err
		}
		if busy == nil {
			l.busy = make(chan struct{})
			pause := max(0, time.Until(l.paidUntil)) - time.Duration(fresh.Burst)*fresh.Gap
			l.mu.Unlock()
			return l.readAfter(ctx, pause, fresh.Gap, read)
		}
		l.mu.Unlock()
		select {
		case <-busy:
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
		l.mu.Lock()
	}
}

func (l *Latest[T]) readAfter(ctx context.Context, pause, gap time.Duration, read func(context.Context) (T, error)) (T, error) {
	var r result[T]
	finished := false
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if finished {
			l.last = r
		}
		close(l.busy)
		l.busy = nil
	}()
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return r.value, ctx.Err()
		}
	}
	l.mu.Lock()
	l.begun++
	r.number, r.began = l.begun, time.Now()
	l.paidUntil = r.began.Add(max(0, time.Until(l.paidUntil)) + gap)
	l.mu.Unlock()
	r.value, r.err = read(ctx)
	finished = ctx.Err() == nil
	return r.value, r.err
}
