package fleet

import "time"

// A reading is stale once its successor is overdue, whatever the cause and whether or not a read has failed yet.

// lifeAt returns how long a reading counts as fresh if it is renewed at a pace. A slow pace goes with a long read, whose
// time varies more.
func lifeAt(pace time.Duration) time.Duration {
	const shortest, longestGrace = 12 * time.Second, 14 * time.Second
	return max(shortest, pace+min(pace*2/5, longestGrace))
}

// staleAfter returns when a reading that has just arrived goes stale.
func staleAfter(pace time.Duration) time.Time { return time.Now().Add(lifeAt(pace)) }

// Fault says why the project's list is stale, or is nil.
func (s ProjectStatus) Fault() error {
	if s.Err == nil && time.Now().After(s.StaleAt) {
		return errUnanswered
	}
	return s.Err
}

// Age returns when the reading, with its VMs if it has them, was made, and when it goes stale for somebody who views it.
func (g *Group) Age() (readAt, staleAt time.Time) {
	return g.now(), g.now().Add(lifeAt(g.viewedPace()))
}

func (g *Group) stale() bool {
	_, staleAt := g.Age()
	return time.Now().After(staleAt)
}
