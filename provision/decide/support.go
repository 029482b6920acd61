package decide

import (
	"encoding/json"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// A plan of any kind may have a service account, resource policies and disks of its own, which are made first.

// accountDelay is how long a new service account may take to appear.
const accountDelay = 10 * time.Minute

// supporting lists their collections, in the order in which they can be deleted.
var supporting = []plan.Collection{plan.InstanceGroups, plan.Disks, plan.ResourcePolicies, plan.ServiceAccounts}

func (in Input) account() plan.Link {
	if in.Plan.ServiceAccount == nil {
		return plan.Link{}
	}
	return plan.Link{Project: in.Plan.Project, Collection: plan.ServiceAccounts, Name: in.Plan.AccountEmail()}
}

func (in Input) policyLink(policy *computepb.ResourcePolicy) plan.Link {
	return plan.Link{Project: in.Plan.Project, Location: in.Plan.Region(), Collection: plan.ResourcePolicies, Name: policy.GetName()}
}

// support lists the supporting resources that the plan makes.
func (in Input) support() []plan.Link {
	links := []plan.Link{in.account(), in.instanceGroup()}
	for _, policy := range in.Plan.ResourcePolicies {
		links = append(links, in.policyLink(policy))
	}
	for _, disk := range in.disks() {
		links = append(links, disk.link)
	}
	return slices.DeleteFunc(links, plan.Link.IsZero)
}

// accountBody is IAM's request to create an account, and the ledger's form of one.
type accountBody struct {
	AccountID      string `json:"accountId,omitempty"`
	ServiceAccount struct {
		DisplayName string `json:"displayName"`
	} `json:"serviceAccount"`
	UpdateMask string `json:"updateMask,omitempty"`
}

// ensureAccount returns the step after which the plan's account can be used.
func (b *builder) ensureAccount() int {
	link := b.account()
	if link.IsZero() {
		return 0
	}
	body := accountBody{AccountID: b.Plan.ServiceAccount.AccountID}
	body.ServiceAccount.DisplayName = b.Plan.ServiceAccount.DisplayName
	if b.missing(link) {
		b.newAccount = link.Name
		b.warnNoRoles()
		made := b.add(job.Step{Title: "Create " + Name(link), Reason: "The VMs run as this account.",
			Call: &job.Call{Verb: job.Insert, Target: link, Body: marshal(body)}})
		return b.add(job.Step{Title: "Wait for the service account", Reason: "Google takes a minute or more to make a new account known.",
			Await: &job.Await{Account: link, Deadline: accountDelay}}, made)
	}
	var held accountBody
	if b.owns(link) && json.Unmarshal(b.Ledger.Find(link).Applied, &held) == nil && held != body {
		request := accountBody{ServiceAccount: body.ServiceAccount, UpdateMask: "displayName"}
		b.add(job.Step{Title: "Change " + Name(link), Reason: "The plan changed its displayName.",
			Call: &job.Call{Verb: job.Patch, Target: link, Body: marshal(request), Records: marshal(body)}})
	}
	return 0
}

func (b *builder) warnNoRoles() {
	purpose, role := "To let its VMs write logs, for example", "roles/logging.logWriter"
	if b.Plan.Kind == plan.KindNodePool {
		purpose, role = "Nodes need at least one to send logs and metrics", "roles/container.defaultNodeServiceAccount"
	}
	b.warn("apply.account-roles", "serviceAccount", "The new account has no roles yet. %s: "+
		"gcloud projects add-iam-policy-binding %s --member serviceAccount:%s --role %s", purpose, b.Plan.Project, b.newAccount, role)
}

func (b *builder) ensurePolicies() (steps []int) {
	for _, policy := range b.Plan.ResourcePolicies {
		reason := "The plan defines it."
		if policy.SnapshotSchedulePolicy != nil {
			reason = "It takes snapshots of the disks that name it."
		} else if policy.InstanceSchedulePolicy != nil {
			reason = "It starts and stops the VM."
		}
		steps = append(steps, b.ensure(b.policyLink(policy), reason))
	}
	return steps
}

// ensureSupport makes or changes the supporting resources, and returns the steps that their users wait for.
func (b *builder) ensureSupport() []int {
	account, policies := b.ensureAccount(), b.ensurePolicies()
	return slices.Concat([]int{account}, policies, b.ensureDisks(policies))
}

// dropSupport deletes the supporting resources that the plan no longer has, once all else is done.
func (b *builder) dropSupport() {
	wanted := append(b.support(), b.attachedDisks()...)
	for _, collection := range supporting {
		for _, line := range b.Ledger.In(collection) {
			if !slices.Contains(wanted, line.Link) && !b.stillNamed(line.Link) {
				b.removeSupport(line.Link, "The plan no longer has it.", b.all()...)
			}
		}
	}
}

// stillNamed reports whether the plan uses a policy or an account that it no longer defines.
func (in Input) stillNamed(link plan.Link) bool {
	names := slices.Clone(in.Plan.Instance.GetResourcePolicies())
	for _, disk := range in.disks() {
		names = append(names, disk.body.GetResourcePolicies()...)
	}
	for _, account := range in.Plan.Instance.GetServiceAccounts() {
		names = append(names, account.GetEmail())
	}
	names = append(names, in.Plan.NodePool.GetConfig().GetServiceAccount())
	return slices.Contains(names, link.String()) || link.Collection == plan.ServiceAccounts && slices.Contains(names, link.Name)
}

func (b *builder) removeSupport(link plan.Link, reason string, after ...int) int {
	step := deletion(link, reason)
	if link.Collection == plan.Disks && b.owns(link) {
		step.Loses = []string{b.describeDisk(link)}
		b.refuseSharedDisk(link)
	}
	return b.add(step, after...)
}
