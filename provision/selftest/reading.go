package selftest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/plan"
)

const (
	pollEvery = 3 * time.Second
	// quiet is how long the group is watched for something that must not happen.
	quiet = time.Minute
)

// reading is the group as Google shows it at one moment.
type reading struct {
	manager *computepb.InstanceGroupManager
	vms     []fleet.VM
}

func (t *Test) read(ctx context.Context) (reading, error) {
	manager, err := persist(ctx, func() (*computepb.InstanceGroupManager, error) { return t.Cloud.Group(ctx, t.group()) })
	if err != nil {
		return reading{}, err
	}
	members, err := persist(ctx, func() ([]*computepb.ManagedInstance, error) { return t.Cloud.ManagedInstances(ctx, t.group()) })
	now, sources := reading{manager: manager}, []health.Source{health.Autohealing(members)}
	for _, member := range members {
		link := plan.LinkOf(member.GetInstance())
		now.vms = append(now.vms, fleet.VM{ManagedInstance: member, Link: link, Checked: true, Report: health.Judge(member, link.Name, sources)})
	}
	return now, err
}

// watch reads the group until a reading is the one sought or the time is up, and returns the last.
func (t *Test) watch(ctx context.Context, limit time.Duration, sought func(reading) bool) (now reading, found bool, err error) {
	for began := time.Now(); ; {
		if now, err = t.read(ctx); err != nil {
			return now, false, err
		}
		found = sought(now)
		if found || time.Since(began) >= limit {
			return now, found, nil
		}
		if err := gax.Sleep(ctx, pollEvery); err != nil {
			return now, false, err
		}
	}
}

// await is watch for what the test cannot go on without.
func (t *Test) await(ctx context.Context, what string, sought func(reading) bool) (reading, error) {
	now, found, err := t.watch(ctx, deadline, sought)
	if err != nil || found {
		return now, err
	}
	var why []string
	for _, vm := range now.vms {
		for _, failure := range vm.Failures() {
			why = append(why, failure.GetMessage())
		}
		if !vm.Serving() {
			why = append(why, vm.Link.Name+": "+vm.Report.Why)
		}
	}
	return now, fmt.Errorf("waited %s for %s; the group has %s. %s", plan.FormatDuration(deadline), what, plan.Count(len(now.vms), "VM"), strings.Join(why, "; "))
}

// settled waits until the group has as many VMs as its target size, all serving.
func (t *Test) settled(ctx context.Context) (reading, error) {
	return t.await(ctx, "every VM to serve", func(now reading) bool { return len(now.vms) == now.target() && now.serving() == now.target() })
}

func (r reading) target() int { return int(r.manager.GetTargetSize()) }

func (r reading) where(keep func(fleet.VM) bool) []fleet.VM {
	return slices.DeleteFunc(slices.Clone(r.vms), func(vm fleet.VM) bool { return !keep(vm) })
}

func (r reading) serving() int { return len(r.where(fleet.VM.Serving)) }

func (r reading) find(link plan.Link) (fleet.VM, bool) {
	return collect.Find(r.vms, func(vm fleet.VM) bool { return vm.Link == link })
}

func (r reading) has(vm fleet.VM) bool {
	_, found := r.find(vm.Link)
	return found
}

func (r reading) without(vm fleet.VM) []fleet.VM {
	return r.where(func(other fleet.VM) bool { return other.Link != vm.Link })
}

// addedSince returns the VMs that an earlier reading lacks.
func (r reading) addedSince(before reading) []fleet.VM {
	return r.where(func(vm fleet.VM) bool { return !before.has(vm) })
}

// touched names those of some earlier VMs that Google has since acted on. Being verified by a new check is no action.
func (r reading) touched(earlier []fleet.VM) (names []string) {
	for _, was := range earlier {
		vm, found := r.find(was.Link)
		if !found || vm.GetId() != was.GetId() || vm.Intended() != was.Intended() || !vm.Idle() && !verifying(vm) {
			names = append(names, was.Link.Name)
		}
	}
	return names
}

func verifying(vm fleet.VM) bool { return vm.GetCurrentAction() == "VERIFYING" }

// inWords says what touched has found.
func inWords(touched []string) string {
	if len(touched) == 0 {
		return "no other VM was touched"
	}
	return "Google touched " + strings.Join(touched, " and ")
}
