package steps

import (
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// madeNames are the sections whose resources Drover names after the plan.
var madeNames = map[plan.Collection]string{
	plan.HealthChecks: "healthCheck", plan.Autoscalers: "autoscaling",
}

// ownNames are the sections whose resources the plan names itself.
var ownNames = map[plan.Collection]string{
	plan.Disks: "disks", plan.ResourcePolicies: "resourcePolicies", plan.ServiceAccounts: "serviceAccount", plan.InstanceGroups: "instanceGroup",
}

// Missing reports whether a resource is to be created. A name that something else has is refused.
func (b *Builder) Missing(link plan.Link) bool {
	_, exists := b.Found[link]
	if !exists || b.Owns(link) {
		return !exists
	}
	field, remedy := "name", "Choose another name."
	if section, own := madeNames[link.Collection]; own {
		field, remedy = section, "Rename the plan, or delete that one yourself."
	} else if section, named := ownNames[link.Collection]; named {
		field, remedy = section, "Give this one another name, or use that one without defining it here."
	} else if link.Collection != plan.Templates {
		remedy = "Choose another name, or adopt that " + link.Collection.Noun() + "."
	}
	b.Refuse("apply.name-taken", field, "The name is taken: %s exists in %s, and this plan did not make it. %s", link.Label(), link.Project, remedy)
	return false
}

// VanishedReason is the reason for making again what the ledger has and the cloud has not.
const VanishedReason = "It is not in the cloud, although the plan was applied before."

// Create adds the step that makes a resource which is missing.
func (b *Builder) Create(link plan.Link, body proto.Message, reason string, after ...int) int {
	if b.Ledger.Find(link) != nil {
		reason = VanishedReason
	}
	return b.Insert(link, body, reason, after...)
}

// Insert adds the step that makes a resource, for the very reason given.
func (b *Builder) Insert(link plan.Link, body proto.Message, reason string, after ...int) int {
	return b.Add(job.Step{Title: "Create " + link.Label(), Reason: reason,
		Call: &job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(body)}}, after...)
}

// Ensure creates a resource or changes it in place, and returns the step's number, or 0 if all is as the plan says.
func (b *Builder) Ensure(link plan.Link, body proto.Message, reason string, after ...int) int {
	if b.Missing(link) {
		return b.Create(link, body, reason, after...)
	}
	if b.Owns(link) {
		if step, differs := PatchStep(link, Applied(b.Ledger.Find(link), blank(body)), body); differs {
			return b.Add(step, after...)
		}
	}
	return 0
}

// Deletion returns the step that deletes a resource.
func Deletion(link plan.Link, reason string) job.Step {
	return job.Step{Title: "Delete " + link.Label(), Reason: reason, Call: &job.Call{Verb: job.Delete, Target: link}}
}

// Remove adds the step that deletes a line of the ledger, as a part of a destruction.
func (b *Builder) Remove(line job.Resource, after int) int {
	step := Deletion(line.Link, "This plan made it.")
	if line.Origin == job.Adopted {
		step.Reason = "This plan adopted it."
		// What was not made for this group may have users that Drover cannot see.
		step.Optional = line.Link.Collection == plan.HealthChecks || line.Link.Collection == plan.Templates
	}
	return b.Add(step, after)
}
