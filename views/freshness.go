package views

import (
	"strconv"
	"time"
)

// Freshness says when something was read from Google, and when it goes stale unless it is read again.
type Freshness struct{ ReadAt, StaleAt time.Time }

// Reading describes a page that has no stream, and asks Google each time that it is drawn. freshness.js fetches such a
// page again every few seconds.
type Reading struct {
	BeganAt time.Time
	// Address is where the page is fetched, if that is not the browser's own address.
	Address string
	// Posted is set if the page answers a form.
	Posted bool
	// Failed is set if the page says that Google could not be read, and StandsIn if that is all that it says.
	Failed, StandsIn bool
}

// every is the pause between two readings. A page that takes long to draw gets a longer one.
func (r *Reading) every() time.Duration {
	if r.Failed {
		return 3 * time.Second
	}
	return max(6*time.Second, 2*time.Since(r.BeganAt))
}

func (r *Reading) freshness() Freshness {
	return Freshness{ReadAt: r.BeganAt, StaleAt: time.Now().Add(2*r.every() + time.Second)}
}

func unixMillis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }
