package inflight_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/inflight"
)

// slowly answers with a word after a while, and has it kept for a minute.
func slowly(word string, takes time.Duration) func(context.Context) (string, time.Time, error) {
	return func(ctx context.Context) (string, time.Time, error) {
		time.Sleep(takes)
		return word, time.Now().Add(time.Minute), ctx.Err()
	}
}

func TestACacheAnswersFromTheNewestCall(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*inflight.Cache[string])
		version   any
		want      string
	}{
		"a call that its first caller has left is joined": {func(*inflight.Cache[string]) {}, nil, "first"},
		"a call that was forgotten is not":                {func(c *inflight.Cache[string]) { c.Forget("key") }, nil, "second"},
		"nor is a call for another version":               {func(*inflight.Cache[string]) {}, 2, "second"},
		"an answer expires":                               {func(*inflight.Cache[string]) { time.Sleep(time.Hour) }, nil, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var cache inflight.Cache[string]
				hasty, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if _, err := cache.Get(hasty, "key", nil, slowly("first", 10*time.Second)); err == nil {
					t.Error("the caller outwaited its context")
				}
				test.meanwhile(&cache)
				for _, word := range []string{"second", "third"} {
					if got, err := cache.Get(t.Context(), "key", test.version, slowly(word, time.Second)); got != test.want || err != nil {
						t.Errorf("got %q and %v, want %q", got, err, test.want)
					}
					time.Sleep(20 * time.Second)
				}
			})
		})
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := recover(); !strings.Contains(fmt.Sprint(cause), "out of order") {
			t.Errorf("recovered %v", cause)
		}
	}()
	var calls inflight.Group[int]
	_, _ = calls.Join("key", func() (int, error) { panic("out of order") }).Wait(t.Context())
}
