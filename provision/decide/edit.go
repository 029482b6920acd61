package decide

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// edit is the steps that take one resource from its body in the ledger to the plan's, one after another.
type edit[M proto.Message] struct {
	*builder
	link plan.Link
	// held is the ledger's body as it will be after the steps so far.
	held, want M
	// after are the steps that the first one waits for.
	after []int
	last  int
}

// then adds a step after the others. Its call's target is the resource, unless it names another.
func (e *edit[M]) then(step job.Step) {
	step.Call.Target = cmp.Or(step.Call.Target, e.link)
	if e.last == 0 {
		e.last = e.add(step, e.after...)
	} else {
		e.last = e.add(step, e.last)
	}
}

// advance adds a step that leaves the ledger with the body given.
func (e *edit[M]) advance(step job.Step, next M) {
	step.Call.Records, e.held = records(e.held, next), next
	e.then(step)
}

// change adds a step that brings some fields in line with the plan. It is named after them unless it has a title.
func (e *edit[M]) change(step job.Step, names ...string) {
	step.Title = cmp.Or(step.Title, "Set the "+plan.Each(names)+" of "+Name(e.link))
	step.Reason = cmp.Or(step.Reason, liveReason)
	next := proto.CloneOf(e.held)
	copyFields(next, e.want, names...)
	e.advance(step, next)
}

const liveReason = "Live: nothing is interrupted."

// changed returns those of the fields in which the plan differs from the ledger.
func (e *edit[M]) changed(names ...string) []string {
	return changedFields(only(e.held, names...), only(e.want, names...))
}

func (e *edit[M]) differs(name string) bool { return len(e.changed(name)) > 0 }

// recordRest writes into the ledger the differences that take no call.
func (e *edit[M]) recordRest() {
	if rest := changedFields(e.held, e.want); len(rest) > 0 {
		e.change(job.Step{Title: "Record the " + plan.Each(rest) + " of " + Name(e.link), Reason: "The cloud needs no change for this.",
			Call: &job.Call{Verb: job.Record}}, rest...)
	}
}

// setLabels serves VMs and disks.
func (e *edit[M]) setLabels() {
	if e.differs("labels") {
		e.change(job.Step{Call: &job.Call{
			Verb: job.SetLabels, Was: plan.Canonical(only(e.held, "labels")), Body: plan.Canonical(only(e.want, "labels")),
		}}, "labels")
	}
}

// setPolicies serves VMs and disks, each of which takes one schedule: the old one goes first.
func (e *edit[M]) setPolicies() {
	of := func(body M) []string {
		return decode(plan.Canonical(only(body, "resourcePolicies")), &computepb.DisksAddResourcePoliciesRequest{}).GetResourcePolicies()
	}
	request := func(policies []string) []byte {
		return plan.Canonical(&computepb.DisksAddResourcePoliciesRequest{ResourcePolicies: policies})
	}
	was, is := of(e.held), of(e.want)
	for _, policy := range minus(was, is) {
		was = minus(was, []string{policy})
		next := without(e.held, "resourcePolicies")
		e.advance(job.Step{Title: "Take " + Name(plan.LinkOf(policy)) + " off " + Name(e.link), Reason: liveReason,
			Call: &job.Call{Verb: job.RemoveResourcePolicies, Body: request([]string{policy})}}, patched(next, request(was)))
	}
	for _, policy := range is {
		if !slices.Contains(was, policy) || e.remade(plan.LinkOf(policy)) {
			was = append(minus(was, []string{policy}), policy)
			e.advance(job.Step{Title: "Put " + Name(plan.LinkOf(policy)) + " on " + Name(e.link), Reason: liveReason,
				Call: &job.Call{Verb: job.AddResourcePolicies, Body: request([]string{policy})}}, patched(e.held, request(was)))
		}
	}
}

// remade reports whether one of the steps so far creates a resource.
func (b *builder) remade(link plan.Link) bool {
	return slices.ContainsFunc(b.Steps, func(step job.Step) bool {
		return step.Call != nil && step.Call.Verb == job.Insert && step.Call.Target == link
	})
}
