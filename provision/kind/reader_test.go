package kind

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"drover/internal/plan"
)

// A request or a job can recover only from a panic in its own goroutine. Any other ends the server.
func TestAPanicInAReadReachesItsCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a broken read") {
			t.Errorf("recovered %s", cause)
		}
	}()
	_ = Together(t.Context(), func(ctx context.Context) error {
		_, err := ReadAll(ctx, []plan.Link{{Name: "disk"}}, func(context.Context, plan.Link) (int, error) { panic("a broken read") })
		return err
	})
}
