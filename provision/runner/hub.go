package runner

import (
	"context"
	"slices"
	"sync"

	"drover/internal/job"
)

// hub tells watchers that a job has changed.
type hub struct {
	mu       sync.Mutex
	watchers map[chan struct{}]string
}

// Watch returns a channel that receives after each change to a job, until stop is called.
func (h *hub) Watch(id string) (changed <-chan struct{}, stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[chan struct{}]string{}
	}
	watcher := make(chan struct{}, 1)
	h.watchers[watcher] = id
	return watcher, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, watcher)
	}
}

// Notify tells the watchers of a job, of its children and of its parent. It never blocks and carries no data: watchers read on from
// their last event, so two notices that merge into one lose nothing.
func (h *hub) Notify(j *job.Job) { h.notify(append(j.Children(), j.ID, j.ParentID)...) }

func (h *hub) notify(ids ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for watcher, watched := range h.watchers {
		if slices.Contains(ids, watched) {
			nudge(watcher)
		}
	}
}

// notifyAll has every watcher look again, in case another server has changed its job.
func (h *hub) notifyAll(context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for watcher := range h.watchers {
		nudge(watcher)
	}
	return nil
}

func nudge(sleeper chan struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}
