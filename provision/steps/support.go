package steps

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// A plan of any kind may have a service account, resource policies and disks of its own, which are made first.

// accountDelay is how long a new service account may take to appear.
const accountDelay = 10 * time.Minute

// supporting lists their collections, in the order in which they can be deleted.
var supporting = []plan.Collection{plan.InstanceGroups, plan.Disks, plan.ResourcePolicies, plan.ServiceAccounts}

// Account returns the service account that the plan makes, or the zero link.
func (in Input) Account() plan.Link {
	if in.Plan.ServiceAccount == nil {
		return plan.Link{}
	}
	return plan.Link{Project: in.Plan.Project, Collection: plan.ServiceAccounts, Name: in.Plan.AccountEmail()}
}

// PolicyLink returns the link of one of the plan's resource policies.
func (in Input) PolicyLink(policy *computepb.ResourcePolicy) plan.Link {
	return plan.Link{Project: in.Plan.Project, Location: in.Plan.Region(), Collection: plan.ResourcePolicies, Name: policy.GetName()}
}

// Support says how a kind treats them.
type Support struct {
	Disks []Disk
	// Attached lists the disks that stay even if the plan no longer describes them.
	Attached []plan.Link
	// RenewsDisks is set if the kind makes a disk anew where Google cannot change it.
	RenewsDisks bool
	// IsOwnVM reports whether a VM that uses one of the disks is the plan's.
	IsOwnVM func(plan.Link) bool
	// Role is one that a new account is likely to need, and RolePurpose starts the sentence that offers it.
	Role, RolePurpose string
}

func supportOf(p *plan.Plan) Support {
	support := Support{IsOwnVM: func(plan.Link) bool { return false },
		Role: "roles/logging.logWriter", RolePurpose: "To give it one that lets its VMs write logs, for example"}
	for i, disk := range p.Disks {
		support.Disks = append(support.Disks, Disk{Link: p.DiskLink(disk), Body: disk, Field: plan.Item("disks", i), Slot: -1})
	}
	return support
}

// InstanceGroup returns the plan's unmanaged group, or the zero link.
func (in Input) InstanceGroup() plan.Link {
	if in.Plan.InstanceGroup == nil {
		return plan.Link{}
	}
	return plan.Link{Project: in.Plan.Project, Location: in.Plan.Location, Collection: plan.InstanceGroups, Name: in.Plan.InstanceGroup.GetName()}
}

// WantedSupport lists the supporting resources that the plan makes.
func (b *Builder) WantedSupport() []plan.Link {
	links := append([]plan.Link{b.Account(), b.InstanceGroup()}, collect.Map(b.Plan.ResourcePolicies, b.PolicyLink)...)
	for _, disk := range b.Disks {
		links = append(links, disk.Link)
	}
	return slices.DeleteFunc(links, plan.Link.IsZero)
}

// SupportLinks lists the supporting resources that the plan makes or has made. Some links may be repeated.
func (b *Builder) SupportLinks() []plan.Link {
	links := b.WantedSupport()
	for _, line := range b.Ledger {
		if slices.Contains(supporting, line.Link.Collection) {
			links = append(links, line.Link)
		}
	}
	return links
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
func (b *Builder) ensureAccount() int {
	link := b.Account()
	if link.IsZero() {
		return 0
	}
	body := accountBody{AccountID: b.Plan.ServiceAccount.AccountID}
	body.ServiceAccount.DisplayName = b.Plan.ServiceAccount.DisplayName
	if b.Missing(link) {
		b.NewAccount = link.Name
		if len(b.Plan.AccountRoles()) == 0 {
			b.Warn("apply.account-roles", "serviceAccount", "The new account has no roles yet. %s, list it under serviceAccount.roles, or run: "+
				"gcloud projects add-iam-policy-binding %s --member serviceAccount:%s --role %s", b.RolePurpose, b.Plan.Project, link.Name, b.Role)
		}
		made := b.Add(job.Step{Title: "Create " + link.Label(), Reason: "The VMs run as this account.",
			Call: &job.Call{Verb: job.Insert, Target: link, Body: Marshal(body)}})
		return b.Add(job.Step{Title: "Wait for the service account", Reason: "Google takes a minute or more to make a new account known.",
			Await: &job.Await{Account: link, Deadline: accountDelay}}, made)
	}
	var held accountBody
	if b.Owns(link) && json.Unmarshal(b.Ledger.Find(link).Applied, &held) == nil && held != body {
		request := accountBody{ServiceAccount: body.ServiceAccount, UpdateMask: "displayName"}
		b.Add(job.Step{Title: "Change " + link.Label(), Reason: "It gets the plan's displayName.",
			Call: &job.Call{Verb: job.Patch, Target: link, Body: Marshal(request), Records: Marshal(body)}})
	}
	return 0
}

func (b *Builder) ensurePolicies() (steps []int) {
	for _, policy := range b.Plan.ResourcePolicies {
		reason := "The plan defines it."
		if policy.SnapshotSchedulePolicy != nil {
			reason = "It takes snapshots of the disks that name it."
		} else if policy.InstanceSchedulePolicy != nil {
			reason = "It starts and stops the VM."
		}
		steps = append(steps, b.Ensure(b.PolicyLink(policy), policy, reason))
	}
	return steps
}

// EnsureSupport makes or changes the supporting resources, and returns the steps that their users wait for, the
// account's first.
func (b *Builder) EnsureSupport() []int {
	account, policies := b.grantRoles(b.ensureAccount()), b.ensurePolicies()
	return slices.Concat([]int{account}, policies, b.ensureDisks(policies))
}

// DropSupport deletes the supporting resources that the plan no longer has, once all else is done.
func (b *Builder) DropSupport() {
	b.DropRoles(false)
	wanted := append(b.WantedSupport(), b.Attached...)
	for _, collection := range supporting {
		for _, line := range b.Ledger.In(collection) {
			if !slices.Contains(wanted, line.Link) && !b.stillNamed(line.Link) {
				b.RemoveSupport(line.Link, "The plan no longer has it.", b.Ends()...)
			}
		}
	}
}

// stillNamed reports whether the plan uses a policy or an account that it no longer defines.
func (b *Builder) stillNamed(link plan.Link) bool {
	names := slices.Clone(b.Plan.Instance.GetResourcePolicies())
	for _, disk := range b.Disks {
		names = append(names, disk.Body.GetResourcePolicies()...)
	}
	names = append(names, collect.Map(b.Plan.Instance.GetServiceAccounts(), (*computepb.ServiceAccount).GetEmail)...)
	names = append(names, b.Plan.NodePool.GetConfig().GetServiceAccount())
	return slices.Contains(names, link.String()) || link.Collection == plan.ServiceAccounts && slices.Contains(names, link.Name)
}

// RemoveSupport adds the step that deletes a supporting resource, and names the data that goes with a disk.
func (b *Builder) RemoveSupport(link plan.Link, reason string, after ...int) int {
	step := Deletion(link, reason)
	if link.Collection == plan.Disks && b.Owns(link) {
		step.Loses = []string{b.DescribeDisk(link)}
		b.RefuseSharedDisk(link)
	}
	return b.Add(step, after...)
}

// DestroySupport deletes the plan's disks, policies and account after a step, but for the policies of disks that stay.
func (b *Builder) DestroySupport(last int, spared ...plan.Link) {
	for _, line := range b.Ledger.In(plan.Disks) {
		last = b.RemoveSupport(line.Link, "This plan made it.", last)
	}
	b.DestroyPolicies(last, spared)
}

// DestroyPolicies deletes the plan's policies and account, but for the policies of disks that stay.
func (b *Builder) DestroyPolicies(last int, spared []plan.Link) {
	for _, line := range append(b.Ledger.In(plan.ResourcePolicies), b.Ledger.In(plan.ServiceAccounts)...) {
		if slices.Contains(spared, line.Link) {
			b.Keeps = append(b.Keeps, "The "+line.Link.Label()+", which a disk that stays uses")
			continue
		}
		// Google would keep a deleted account's grants in the policy.
		last = cmp.Or(b.revokeRoles(line.Link, nil, "This plan granted this.", last), last)
		last = b.Remove(line, last)
	}
}
