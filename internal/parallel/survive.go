package parallel

import (
	"errors"
	"log/slog"
	"runtime/debug"
)

// ErrPanicked stands for a panic that has been logged.
var ErrPanicked = errors.New("a fault in Drover stopped the work; the server's log has the details")

// Survive calls a task that no request or job waits for, and turns a panic in it into a line of the log and ErrPanicked.
func Survive(log *slog.Logger, task func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			err = ErrPanicked
		}
	}()
	return task()
}
