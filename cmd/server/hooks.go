package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover/provision"
)

var hookName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// hookFlags define the hooks that plans may name.
type hookFlags struct {
	hooks    []provision.Hook
	timeouts map[string]time.Duration
}

func newHookFlags(f *flags) *hookFlags {
	h := &hookFlags{timeouts: map[string]time.Duration{}}
	// A URL may hold a comma, so only spaces part one hook from the next.
	f.Var(repeated{spaces, h.addHook}, "hook", "A drain or check hook that plans may name, as `NAME=URL`; repeat for several")
	f.Var(repeated{"," + spaces, h.addTimeout}, "hook-timeout", "How long a hook may say \"not yet\" about one VM (15m by default), as `NAME=DURATION`")
	return h
}

func (h *hookFlags) find(name string) int {
	return slices.IndexFunc(h.hooks, func(hook provision.Hook) bool { return hook.Name == name })
}

func (h *hookFlags) addHook(text string) error {
	name, target, found := strings.Cut(text, "=")
	switch {
	case !found || !hookName.MatchString(name):
		return errors.New("write NAME=URL, with a name of lower-case letters, digits and hyphens")
	case h.find(name) >= 0:
		return fmt.Errorf("the hook %s is defined twice", name)
	}
	h.hooks = append(h.hooks, provision.Hook{Name: name, URL: target})
	return new(address).Set(target)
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
		found := h.find(name)
		if found < 0 {
			return nil, usageError(fmt.Sprintf("--hook-timeout names %q, which no --hook defines", name))
		}
		h.hooks[found].Timeout = timeout
	}
	return h.hooks, nil
}
