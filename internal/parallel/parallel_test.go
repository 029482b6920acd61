package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"drover/internal/parallel"
)

func TestAPanicReachesTheGoroutineThatWaits(t *testing.T) {
	for name, run := range map[string]func(){
		"WaitGroup": func() {
			var tasks parallel.WaitGroup
			tasks.Go(func() { panic("out of order") })
			tasks.Wait()
		},
		"Each": func() {
			_ = parallel.Each(t.Context(), []int{1, 2}, 1, func(context.Context, int, int) error { panic("out of order") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "out of order\n") || !strings.Contains(cause, "parallel_test.go") {
					t.Errorf("recovered %s", cause)
				}
			}()
			run()
		})
	}
}

func TestTheFirstErrorEndsTheOtherCalls(t *testing.T) {
	refused := errors.New("refused")
	err := parallel.Each(t.Context(), []error{nil, refused}, 2, func(ctx context.Context, _ int, failure error) error {
		if failure != nil {
			return failure
		}
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
}
