package runner

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestAChoreThatPanicsIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		r, tries := &Runner{Config: Config{Log: slog.New(slog.DiscardHandler)}}, 0
		r.repeat(ctx, time.Minute, "a chore", func(context.Context) error {
			tries++
			panic("out of order")
		})
		if tries != 2 {
			t.Errorf("it was tried %d times", tries)
		}
	})
}
