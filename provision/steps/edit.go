package steps

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// Edit adds the steps that take one resource from its body in the ledger to the plan's. They run one after another,
// since Google refuses to change what is being changed.
type Edit[M proto.Message] struct {
	builder *Builder
	Link    plan.Link
	// Held is the ledger's body as it will be after the steps so far.
	Held, Want M
	// Last is the number of the latest step, or 0. The first step waits for those in after.
	Last  int
	after []int
}

// NewEdit begins to edit a resource that is in the ledger, once some other steps are done.
func NewEdit[M proto.Message](b *Builder, link plan.Link, want M, after ...int) Edit[M] {
	return EditFrom(b, link, Applied(b.Ledger.Find(link), blank(want)), want, after...)
}

// EditFrom is NewEdit for a resource that has no line in the ledger.
func EditFrom[M proto.Message](b *Builder, link plan.Link, held, want M, after ...int) Edit[M] {
	return Edit[M]{builder: b, Link: link, Held: held, Want: want, after: after}
}

// Then adds a step after the last and after any others given. A call's target is the resource, unless it names another.
// The result is valid until the next step is added.
func (e *Edit[M]) Then(step job.Step, after ...int) *job.Step {
	if step.Call != nil {
		step.Call.Target = cmp.Or(step.Call.Target, e.Link)
	}
	if e.Last == 0 {
		after = append(after, e.after...)
	}
	e.Last = e.builder.Add(step, append(after, e.Last)...)
	return &e.builder.Steps[e.Last-1]
}

// Advance adds a step that leaves the ledger with the body given.
func (e *Edit[M]) Advance(step job.Step, next M) {
	step.Call.Records, e.Held = Records(e.Held, next), next
	e.Then(step)
}

// Change adds a step that brings some fields in line with the plan. It is named after them unless it has a title.
func (e *Edit[M]) Change(step job.Step, names ...string) {
	step.Title = cmp.Or(step.Title, "Set the "+plan.Each(names)+" of "+e.Link.Label())
	step.Reason = cmp.Or(step.Reason, LiveReason)
	next := proto.CloneOf(e.Held)
	CopyFields(next, e.Want, names...)
	e.Advance(step, next)
}

// LiveReason is the reason of a step that interrupts nothing.
const LiveReason = "Live: nothing is interrupted."

// Changed returns those of the fields in which the plan differs from the ledger.
func (e *Edit[M]) Changed(names ...string) []string {
	return ChangedFields(Only(e.Held, names...), Only(e.Want, names...))
}

// Differs reports whether the plan differs from the ledger in a field.
func (e *Edit[M]) Differs(name string) bool { return len(e.Changed(name)) > 0 }

// RecordRest writes into the ledger the differences that take no call.
func (e *Edit[M]) RecordRest() {
	if rest := ChangedFields(e.Held, e.Want); len(rest) > 0 {
		e.Change(job.Step{Title: "Record the " + plan.Each(rest) + " of " + e.Link.Label(), Reason: "The cloud needs no change for this.",
			Call: &job.Call{Verb: job.Record}}, rest...)
	}
}

// SetLabels serves VMs and disks.
func (e *Edit[M]) SetLabels() {
	if e.Differs("labels") {
		e.Change(job.Step{Call: &job.Call{
			Verb: job.SetLabels, Was: plan.Canonical(Only(e.Held, "labels")), Body: plan.Canonical(Only(e.Want, "labels")),
		}}, "labels")
	}
}

// SetPolicies serves VMs and disks, each of which takes one schedule: the old one goes first.
func (e *Edit[M]) SetPolicies() {
	of := func(body M) []string {
		return Decode(plan.Canonical(Only(body, "resourcePolicies")), &computepb.DisksAddResourcePoliciesRequest{}).GetResourcePolicies()
	}
	request := func(policies []string) []byte {
		return plan.Canonical(&computepb.DisksAddResourcePoliciesRequest{ResourcePolicies: policies})
	}
	was, is := of(e.Held), of(e.Want)
	for _, policy := range collect.Minus(was, is) {
		was = collect.Minus(was, []string{policy})
		next := Without(e.Held, "resourcePolicies")
		e.Advance(job.Step{Title: "Take " + plan.LinkOf(policy).Label() + " off " + e.Link.Label(), Reason: LiveReason,
			Call: &job.Call{Verb: job.RemoveResourcePolicies, Body: request([]string{policy})}}, Patched(next, request(was)))
	}
	for _, policy := range is {
		if !slices.Contains(was, policy) || e.builder.Creates(plan.LinkOf(policy)) {
			was = append(collect.Minus(was, []string{policy}), policy)
			e.Advance(job.Step{Title: "Put " + plan.LinkOf(policy).Label() + " on " + e.Link.Label(), Reason: LiveReason,
				Call: &job.Call{Verb: job.AddResourcePolicies, Body: request([]string{policy})}}, Patched(e.Held, request(was)))
		}
	}
}
