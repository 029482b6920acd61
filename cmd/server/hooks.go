package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/provision"
)

// hookFlags define the hooks that plans may name.
type hookFlags struct {
	hooks    []provision.Hook
	timeouts map[string]time.Duration
}

func newHookFlags(f *flags) *hookFlags {
	h := &hookFlags{timeouts: map[string]time.Duration{}}
	f.namedURLs("hook", "hook", "A drain or check hook that plans may name, as `NAME=URL`; repeat for several", func(name, target, _ string) error {
		h.hooks = append(h.hooks, provision.Hook{Name: name, URL: target})
		return nil
	})
	f.Var(repeated{"," + spaces, h.addTimeout}, "hook-timeout", "How long a hook may say \"not yet\" about one VM (15m by default), as `NAME=DURATION`")
	return h
}

func (h *hookFlags) addTimeout(text string) error {
	name, length, _ := strings.Cut(text, "=")
	timeout, err := time.ParseDuration(length)
	if err != nil || timeout <= 0 {
		return errors.New("write NAME=DURATION, such as drain=10m")
	}
	h.timeouts[name] = timeout
	return nil
}

// resolve returns the hooks with their timeouts.
func (h *hookFlags) resolve() ([]provision.Hook, error) {
	for name, timeout := range h.timeouts {
		found := slices.IndexFunc(h.hooks, func(hook provision.Hook) bool { return hook.Name == name })
		if found < 0 {
			return nil, usageError(fmt.Sprintf("--hook-timeout names %q, which no --hook defines", name))
		}
		h.hooks[found].Timeout = timeout
	}
	return h.hooks, nil
}
