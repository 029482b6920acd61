// Package sim holds what every simulated service shares: the time and its
// events, the source of ids, the faults in force and the state file.
package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/natefinch/atomic"

	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/values"
)

// A World is the ground that the services stand on. Neither it nor they are safe for concurrent use.
type World struct {
	OpDelay, BootDelay, CheckSilence time.Duration

	Now    time.Time
	Serial uint64 // source of ids and names
	Faults fault.Set

	sources []EventSource
	file    string
	format  int
	saved   map[string]any
}

// New returns a world that is kept in a file, unless that is "".
func New(file string) *World {
	w := &World{file: file, format: stateFormat}
	w.saved = map[string]any{
		"Format": &w.format, "Now": &w.Now, "Serial": &w.Serial, "Faults": &w.Faults.Active, "NextFailures": &w.Faults.NextFailures,
	}
	return w
}

// An EventSource returns its next event, or the zero time if it has none.
type EventSource func() (at time.Time, happen func())

// AddEvents adds a source of events. Of two events at the same time, that of the earlier source happens first.
func (w *World) AddEvents(source EventSource) { w.sources = append(w.sources, source) }

// AdvanceTo replays, in order, every event up to now.
func (w *World) AdvanceTo(now time.Time) {
	for at, happen := w.NextEvent(); !at.IsZero() && !at.After(now); at, happen = w.NextEvent() {
		w.Now = values.Later(w.Now, at)
		happen()
	}
	w.Now = values.Later(w.Now, now)
}

// NextEvent returns the zero time when nothing is scheduled.
func (w *World) NextEvent() (at time.Time, happen func()) {
	for _, source := range w.sources {
		if next, event := source(); !next.IsZero() && (at.IsZero() || next.Before(at)) {
			at, happen = next, event
		}
	}
	return at, happen
}

// Backdate makes something in the past and replays its life since. All else is up to date, so it stays still.
func (w *World) Backdate(age time.Duration, build func() error) error {
	now := w.Now
	w.Now = now.Add(-age)
	defer w.AdvanceTo(now)
	return build()
}

// EndOfSilence says when a check that is first used now begins to report.
func (w *World) EndOfSilence() time.Time {
	return w.Now.Add(cmp.Or(w.CheckSilence, w.BootDelay))
}

// NewID returns the next of a fixed sequence of ids that look random.
func (w *World) NewID() uint64 {
	w.Serial++
	x := w.Serial * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return (x ^ x>>27) >> 1
}

// NewSuffix returns four characters for the end of a generated name.
func (w *World) NewSuffix() string {
	const alphabet = "0123456789bcdfghjklmnpqrstvwxz"
	suffix, n := make([]byte, 4), w.NewID()
	for i := range suffix {
		suffix[i], n = alphabet[n%uint64(len(alphabet))], n/uint64(len(alphabet))
	}
	return string(suffix)
}

const stateFormat = 1

// Keep makes what a pointer points to part of the state file. The simulation is deterministic,
// so what happens by itself after a save need not be saved: it is replayed.
func (w *World) Keep(key string, pointer any) { w.saved[key] = pointer }

// KeepMap returns a new map that is part of the state file.
func KeepMap[T any](w *World, key string) map[string]T {
	m := map[string]T{}
	w.Keep(key, &m)
	return m
}

// Load reads the state file, if there is one. Whatever it lacks stays empty.
func (w *World) Load() (found bool, err error) {
	if w.file == "" {
		return false, nil
	}
	data, err := os.ReadFile(w.file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the sandbox state: %w", err)
	}
	var parts map[string]json.RawMessage
	err = json.Unmarshal(data, &parts)
	for key, pointer := range w.saved {
		if parts[key] != nil {
			err = cmp.Or(err, json.Unmarshal(parts[key], pointer))
		}
	}
	if err != nil {
		return false, fmt.Errorf("%s is not a sandbox state file: %w", w.file, err)
	}
	if parts["Format"] == nil || w.format != stateFormat {
		return false, fmt.Errorf("%s is not a sandbox state file of format %d", w.file, stateFormat)
	}
	return true, nil
}

// Save replaces the state file, if there is one, atomically.
func (w *World) Save() error {
	if w.file == "" {
		return nil
	}
	data, err := json.Marshal(w.saved)
	if err == nil {
		err = atomic.WriteFile(w.file, bytes.NewReader(data))
	}
	if err != nil {
		return fmt.Errorf("save the sandbox state: %w", err)
	}
	return nil
}
