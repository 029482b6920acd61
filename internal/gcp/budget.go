package gcp

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"
	"github.com/googleapis/gax-go/v2/callctx"
)

// DefaultRateQuota is how many tokens a minute Drover spends at most of each of a project's rate quotas. It is the last
// default that Google published.
const DefaultRateQuota = 1500

// longestQueue is the longest that a call waits for its turn. One that would wait longer fails as RateLimited, unsent.
const longestQueue = 20 * time.Second

// lane is a queue of calls. Each has its own, so no number of jobs keeps a person waiting.
type lane int

const (
	foreground lane = iota
	background
)

// lanes gives each lane its parts of a quota: what it may spend at once, what it gains in a minute, and how much both
// lanes together may have spent in the clock's minute before it must wait for the next.
var lanes = [...]struct{ burst, rate, ceiling float64 }{
	foreground: {burst: 0.6, rate: 0.8, ceiling: 1},
	background: {burst: 0.2, rate: 0.8, ceiling: 0.9},
}

// laneHeader carries the lane as far as the budget. Google's client drops the context of a list, but not its headers.
const laneHeader = "x-drover-lane"

// InBackground has the calls under ctx give way to those that a person is waiting for.
func InBackground(ctx context.Context) context.Context {
	return callctx.SetHeaders(ctx, laneHeader, "background")
}

// InForeground undoes InBackground, for a call that many wait for or that completes a read which has had its turn.
func InForeground(ctx context.Context) context.Context {
	return callctx.SetHeaders(ctx, laneHeader, "foreground")
}

func laneOf(request *http.Request) lane {
	named := request.Header[laneHeader] //nolint:staticcheck // the client leaves it in lower case
	if len(named) == 0 {
		named = callctx.HeadersFromContext(request.Context())[laneHeader]
	}
	if len(named) > 0 && named[len(named)-1] == "background" {
		return background
	}
	return foreground
}

// RateQuota returns how many tokens a minute the client spends at most of each quota.
func (c *Client) RateQuota() int { return c.budget.quota }

// budget lies under every call, and holds it back until its quota has room.
type budget struct {
	next  http.RoundTripper
	quota int

	mu       sync.Mutex
	accounts map[metric]*spending
}

// spending is what has been spent of one quota.
type spending struct {
	// paidUntil is when each lane's rate will have made up for its calls so far.
	paidUntil [len(lanes)]time.Time
	// spent counts the tokens of the clock's minute, at the end of which Google refills its quotas.
	minute time.Time
	spent  int
}

// RoundTrip gets a request that is its own to change.
func (b *budget) RoundTrip(request *http.Request) (*http.Response, error) {
	l := laneOf(request)
	delete(request.Header, laneHeader)
	if m, tokens := costOf(request); tokens > 0 {
		if err := b.await(request.Context(), m, l, tokens); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // nothing was read from it
			}
			return nil, err
		}
	}
	return b.next.RoundTrip(request)
}

func (b *budget) await(ctx context.Context, m metric, l lane, tokens int) error {
	deadline := time.Now().Add(longestQueue)
	wait := b.queue(m, l, tokens)
	for {
		if wait > 0 && time.Now().Add(wait).After(deadline) {
			return &Error{Class: RateLimited, Message: fmt.Sprintf("Drover has used up its %d tokens a minute for %s, and is waiting for more", b.quota, m)}
		}
		if wait > 0 && gax.Sleep(ctx, wait) != nil {
			return ctx.Err()
		}
		wait = b.spend(m, l, tokens)
		if wait == 0 {
			return nil
		}
	}
}

// queue returns how long a call must wait for those before it. It takes its place unless that is too long.
func (b *budget) queue(m metric, l lane, tokens int) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.accounts[m] == nil {
		b.accounts[m] = &spending{}
	}
	earning := func(tokens float64) time.Duration {
		return time.Duration(tokens / (lanes[l].rate * float64(b.quota)) * float64(time.Minute))
	}
	owed := max(0, time.Until(b.accounts[m].paidUntil[l])) + earning(float64(tokens))
	wait := owed - earning(lanes[l].burst*float64(b.quota))
	if wait <= longestQueue {
		b.accounts[m].paidUntil[l] = time.Now().Add(owed)
	}
	return wait
}

// spend counts a call against the minute and returns 0, or returns the time until the next minute.
func (b *budget) spend(m metric, l lane, tokens int) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, now := b.accounts[m], time.Now()
	if minute := now.Truncate(time.Minute); !minute.Equal(a.minute) {
		a.minute, a.spent = minute, 0
	}
	if float64(a.spent+tokens) > lanes[l].ceiling*float64(b.quota) {
		return a.minute.Add(time.Minute).Sub(now)
	}
	a.spent += tokens
	return 0
}
