package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// A call for a VM is sent again only if the VM is still untouched this much later.
	resendAfter = 15 * time.Second
	// maxPerCall is Google's limit on the VMs in one request.
	maxPerCall = 1000
)

// taker is the one way in which a step updates, recreates or deletes a VM. It holds the floor and the quorum, both when
// a VM is chosen and again when the call goes out, and asks the drain hook in between.
type taker struct {
	*job.Guard
	*job.Taking
	Decision
	Observation
	groupVMs
	// unjudged is set if the group has no source of health.
	unjudged bool
	// snapshots is set if a VM that is taken now has its disks snapshotted first.
	snapshots bool
}

// floor is the fewest VMs that must serve, and which VMs count towards it.
type floor struct {
	vms    int
	counts func(fleet.VM) bool
}

// see takes in a view. A silent source stops the deadline's clock for as long as a new check may take to start. With
// waitForAll it also keeps VMs from being proven for that long, and otherwise the other sources decide.
func (t *taker) see(view Observation, hold *job.Hold, waitForAll bool) {
	t.Observation, t.groupVMs = view, vmsOf(view.Live, hold)
	sources := view.Live.Sources()
	t.unjudged = len(sources) == 0
	silent := slices.ContainsFunc(sources, health.Source.Silent) && slices.ContainsFunc(t.members, fleet.VM.Running)
	if silent && t.SilentSince.IsZero() {
		t.SilentSince = t.Now
	}
	starting := silent && t.Now.Sub(t.SilentSince) < health.Silence
	if starting {
		t.Since = t.Now
	}
	if !starting || !waitForAll {
		speaking := health.Speaking(sources)
		for i, vm := range t.members {
			t.members[i].Report = health.Judge(vm.ManagedInstance, vm.Link.Name, speaking)
		}
	}
	up := len(where(t.members, notDown))
	if t.Up != nil && up > *t.Up {
		t.RoseAt = t.Now
	}
	t.Up = &up
	if t.warmingUp() {
		t.Since = t.Now
	}
}

func (t *taker) markSeen() {
	if t.Now.Sub(t.SeenAt) >= seenGrain {
		t.SeenAt = t.Now
	}
}

// warmingUp reports whether a VM began to run less than a soak ago, where nothing says when it begins to serve.
func (t *taker) warmingUp() bool { return t.unjudged && t.Now.Sub(t.RoseAt) < t.Soak }

func (t *taker) acts() bool {
	return t.Call != nil || t.Hook != nil || t.Snapshots != nil || t.End != ""
}

func (t *taker) overdue() bool { return t.Now.Sub(t.Since) > t.Deadline }

func (t *taker) say(level job.Level, format string, args ...any) {
	t.Events = append(t.Events, job.Event{Level: level, Message: fmt.Sprintf(format, args...)})
}

// room is how many more VMs may go before the floor is reached. Those that are taken count as gone.
func (t *taker) room(f floor) int {
	if t.Stateful {
		f = floor{max(f.vms, len(t.members)-1), proven}
	}
	return len(where(t.untaken(t.members), f.counts)) - f.vms
}

// take takes as many of the VMs as the floor allows, in their order, and returns them. One that is down costs nothing.
func (t *taker) take(vms []fleet.VM, how job.Taken, f floor) (taken []plan.Link) {
	room := t.room(f)
	for _, vm := range vms {
		if f.counts(vm) && (!t.Stateful || proven(vm)) {
			room--
		}
		if !down(vm) && (room < 0 || t.warmingUp() || t.Stateful && len(t.Taken)+t.leaving > 0) {
			continue
		}
		how.VM, how.ID, how.Down, how.Drained = vm.Link, vm.GetId(), down(vm), t.DrainHook == "" || vm.GetId() == 0
		t.Taken, t.Since, taken = append(t.Taken, t.withState(how, vm)), t.Now, append(taken, vm.Link)
	}
	return taken
}

// untaken leaves out the VMs that are on their way already.
func (t *taker) untaken(vms []fleet.VM) []fleet.VM {
	taken := map[string]bool{}
	for _, one := range t.Taken {
		taken[one.VM.Name] = true
	}
	return where(vms, func(vm fleet.VM) bool { return !taken[vm.Link.Name] })
}

// release owes the drain hook word that a VM it was asked about has been let go.
func (t *taker) release(taken job.Taken) {
	if t.DrainHook != "" && (taken.Drained || !taken.AskedAt.IsZero()) {
		t.Released = append(t.Released, taken.VM)
	}
}

func (t *taker) releaseAll() {
	for _, taken := range t.Taken {
		t.release(taken)
	}
	t.Taken = nil
}

// tellReleased reports whether the drain hook must first hear of a VM that was let go.
func (t *taker) tellReleased() bool {
	t.Released = slices.DeleteFunc(t.Released, func(link plan.Link) bool {
		_, found := t.find(link)
		return !found
	})
	if len(t.Released) > 0 {
		t.Hook = &HookCall{Event: Aborted, VM: t.Released[0]}
	}
	return t.Hook != nil
}

// begun reports whether the group shows that it acts on the call for a VM.
func (t *taker) begun(taken job.Taken, vm fleet.VM) bool {
	switch taken.Verb {
	case job.ApplyUpdates:
		return (taken.To == job.Version{} || vm.Intended() == taken.To) && t.progressOf(vm.Link.Name) >= applying
	case job.RecreateInstances:
		return !taken.SentAt.IsZero() && (vm.GetId() != taken.ID || !vm.Idle() && vm.GetCurrentAction() != "VERIFYING")
	default:
		return false // a VM that is being deleted is no member
	}
}

// callOwed reports whether a taken VM has yet to be changed.
func (t *taker) callOwed() bool {
	return slices.ContainsFunc(t.Taken, func(taken job.Taken) bool {
		vm, found := t.find(taken.VM)
		return found && !taken.Begun && !t.begun(taken, vm)
	})
}

// proceed moves the taken VMs through drain, change and return. It reports whether it decided anything.
func (t *taker) proceed(f floor) bool {
	var due []job.Taken
	var ask *HookCall
	var unready []int
	room, kept := t.room(f), t.Taken[:0]
	for _, taken := range t.Taken {
		vm, found := t.find(taken.VM)
		taken.Begun = taken.Begun || found && t.begun(taken, vm)
		switch {
		case !found:
			t.Since = t.Now
			continue
		case taken.Begun && t.progressOf(taken.VM.Name) == applying:
		case taken.Begun && t.DrainHook == "" && (proven(vm) || taken.Down && taken.Verb == job.RecreateInstances):
			t.Since, t.RoseAt = t.Now, t.Now
			continue
		case taken.Begun && proven(vm):
			ask = &HookCall{Event: Returned, VM: taken.VM}
		case taken.Begun, t.Now.Sub(taken.SentAt) <= resendAfter:
		case room < 0 && !down(vm): // another VM has failed since this one was chosen
			t.release(taken)
			continue
		case !taken.Drained:
			ask = cmp.Or(ask, &HookCall{Event: Drain, VM: taken.VM})
		case !t.readied(taken):
			unready = append(unready, len(kept))
		case len(due) < maxPerCall && !t.overdue() && (len(due) == 0 || due[0].Verb == taken.Verb && due[0].Disruption == taken.Disruption):
			taken.SentAt, due = t.Now, append(due, taken)
		}
		kept = append(kept, taken)
	}
	t.Taken = kept
	switch {
	case len(due) > 0:
		t.send(due)
	case ask != nil:
		t.Hook, t.Status = ask, fmt.Sprintf("Waiting for hook %s (%s of %s)", t.DrainHook, ask.Event, ask.VM.Name)
	default:
		t.ready(unready)
	}
	return t.acts()
}

// send decides on the call for VMs that all get the same.
func (t *taker) send(due []job.Taken) {
	first, which := due[0], vms(len(due))
	if len(due) == 1 {
		which = first.VM.Name
	}
	var paths []string
	for _, taken := range due {
		paths = append(paths, "zones/"+taken.VM.Location+"/instances/"+taken.VM.Name)
	}
	t.Call = &job.Call{Verb: first.Verb, Target: t.Group}
	switch first.Verb {
	case job.ApplyUpdates:
		t.Call.Body = plan.Canonical(&computepb.InstanceGroupManagersApplyUpdatesRequest{
			Instances: paths, MinimalAction: new(string(first.Disruption)), MostDisruptiveAllowedAction: new(string(job.Replace))})
		if first.To == (job.Version{}) {
			t.say(job.Info, "Applying the settings of %s.", which)
		} else {
			t.say(job.Info, "Moving %s to %s.", which, first.To.Template.Name)
		}
	case job.AbandonInstances:
		t.Call.Body = plan.Canonical(&computepb.InstanceGroupManagersAbandonInstancesRequest{Instances: paths})
		t.say(job.Info, "Taking %s out of the group.", which)
	case job.RecreateInstances:
		t.Call.Body = plan.Canonical(&computepb.InstanceGroupManagersRecreateInstancesRequest{Instances: paths})
		t.say(job.Info, "Recreating %s.", which)
	default:
		t.Call.Body = plan.Canonical(&computepb.InstanceGroupManagersDeleteInstancesRequest{Instances: paths, SkipInstancesOnValidationError: new(true)})
		t.Deletes = len(due)
		t.say(job.Info, "Deleting %s.", which)
	}
}

// obstacle names what may be keeping VMs from moving.
func (t *taker) obstacle() string {
	if vm, found := worst(t.members); found {
		return fmt.Sprintf("%s is not known to serve: %s.", vm.Link.Name, vm.Report.Why)
	}
	return "Google gives no reason."
}
