package inflight_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/inflight"
)

// counter is a read that takes a second, and returns how many have begun.
type counter struct{ reads atomic.Int32 }

func (c *counter) read(ctx context.Context) (int32, error) {
	number := c.reads.Add(1)
	select {
	case <-time.After(time.Second):
		return number, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func TestThoseWhoComeDuringAReadShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest inflight.Latest[int32]
		var c counter
		var callers sync.WaitGroup
		for i, want := range []int32{1, 2, 2, 2} {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				if got, err := latest.Get(t.Context(), inflight.Freshness{}, c.read); got != want || err != nil {
					t.Errorf("caller %d got read %d and %v, want %d", i, got, err, want)
				}
			})
		}
		callers.Wait()
		if got, _ := latest.Get(t.Context(), inflight.Freshness{After: time.Now().Add(-time.Minute)}, c.read); got != 2 {
			t.Errorf("a caller who takes an older read got number %d", got)
		}
	})
}

func TestNeitherAnErrorNorAnAbandonedReadReachesLaterCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest inflight.Latest[int32]
		var c counter
		recent := inflight.Freshness{After: time.Now().Add(-time.Minute)}
		_, _ = latest.Get(t.Context(), recent, func(context.Context) (int32, error) { return 0, errors.New("refused") })
		hasty, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		go func() { _, _ = latest.Get(hasty, recent, c.read) }()
		synctest.Wait()
		if got, err := latest.Get(t.Context(), recent, c.read); got != 2 || err != nil {
			t.Errorf("got read %d and %v", got, err)
		}
	})
}

func TestAfreshHoldsCallersBackOnlyAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest inflight.Latest[int]
		start := time.Now()
		for i := range 20 {
			_, _ = latest.Get(t.Context(), inflight.Afresh, func(context.Context) (int, error) { return 0, nil })
			if want := time.Duration(max(0, i-inflight.Afresh.Burst)) * inflight.Afresh.Gap; time.Since(start) != want {
				t.Fatalf("read %d ended after %v, want %v", i, time.Since(start), want)
			}
		}
	})
}
