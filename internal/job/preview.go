package job

import (
	"slices"

	"drover/internal/plan"
)

// Preview is what a job would do. The review page, a dry run and the runner all use its steps.
type Preview struct {
	// Title names the job, and so its button: "Create group web".
	Title string
	Key   plan.Key
	// Subject is the group, VM or pool that the plan stands for now.
	Subject plan.Link
	// PlanID is empty for a plan that has not been saved. Revision is the number that the job would apply.
	PlanID   string
	Revision int

	// Plan is what the job would put in place, resolved against Facts.
	Plan  *plan.Plan
	Facts *plan.Facts
	// Before is the revision last applied, or nil, and After is Plan. Both have the cloud's values where those have drifted,
	// and the VM settings of a template that they name. They are for pricing, and a resize has them too.
	Before, After *plan.Plan

	// Findings hold the plan's faults and whatever else stands in the way. With an error among them there are no steps.
	Findings plan.Findings
	Derived  []plan.Derivation
	// Changes compares the plan with what was last applied, and a field that is restored with the cloud.
	Changes []plan.Change
	// Drift lists the fields that differ in the cloud, and that the job leaves so. Behind says which VMs it leaves on
	// another version.
	Drift  []plan.Change
	Behind string
	// Steps is empty when the plan asks for nothing that has not been applied.
	Steps []Step
	// Impact is set when the job changes, recreates or deletes a group's VMs.
	Impact *Impact
	// Replacement is set when the job puts a second group or pool in the place of the first.
	Replacement *Replacement
	// Effect is set when the job changes a single VM or a node pool.
	Effect *Effect
	// Template is the link that a plan of kind template has once it is applied.
	Template plan.Link
	// Keeps names what a destruction leaves behind.
	Keeps []string

	// NeedsApproval is set if submitting it files a request for a second person, and starts nothing.
	NeedsApproval bool
	// Running is how many VMs the plan's group has now.
	Running int
	// Adoption is set when something live can become a plan.
	Adoption *Adoption
	// Campaign is set when the steps are the stages of one.
	Campaign *CampaignPreview
	// Timing says when the job may start.
	Timing Timing
	// Children are the previews of a request that is made of others. It then has no steps and no token of its own.
	Children []*Preview

	// Token stands for everything above. A job asked for with a token is refused once the preview would differ.
	Token string
}

// Adoption is what adopting a resource comes to.
type Adoption struct {
	// Stated is the plan that it becomes, and Takes what that plan owns.
	Stated *plan.Plan
	Takes  Ledger
	// Unknown names the fields of the template or the VM that Drover does not know.
	Unknown []string
	// Terraform is what to add to its Terraform, if it has any.
	Terraform string
}

// Loses lists the data that the job would delete or stop protecting. Such a job needs a confirmation.
func (p *Preview) Loses() []string {
	var all []string
	for _, step := range p.Steps {
		all = append(all, step.Loses...)
	}
	return all
}

// Stops reports whether the job would take a running VM down.
func (p *Preview) Stops() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Stops })
}

// Effect is what a change means for a single VM, or for a pool's nodes.
type Effect struct {
	// Disruption is Refresh for a live change, Restart for a stop and start, and Replace for new VMs.
	Disruption Disruption
	// Needs names what a Replace makes anew: "a new VM".
	Needs string
	// Summary is the consequence in a sentence or two.
	Summary string
}

// Disruption is what a change does to each VM, under Google's name for it.
type Disruption string

// The disruptions, mildest first.
const (
	Untouched Disruption = "NONE"
	Refresh   Disruption = "REFRESH"
	Restart   Disruption = "RESTART"
	Replace   Disruption = "REPLACE"
	// Deleted is Drover's own word, for VMs that nothing takes the place of.
	Deleted Disruption = "DELETE"
)

// Impact is what a job means for a group's VMs.
type Impact struct {
	// Summary is the consequence in a sentence.
	Summary    string
	Disruption Disruption
	// Size is the group's size, Serving how many VMs serve now, and Moves how many the job changes.
	Size, Serving, Moves int
	// Stages are the gated steps.
	Stages []StageImpact
	// FewestIfWell is the fewest VMs serving at any time if every new VM turns out healthy.
	FewestIfWell int
	// Survives and Lost name the disks, addresses and names that a VM keeps and does not keep.
	Survives, Lost []string
	// Gates says where health is read from. With none, a gate proves only that a VM started.
	Gates []string
	// Overrides lists the settings that are changed until every VM is on one version.
	Overrides []string
	// Notes are cautions to read before the click.
	Notes     []string
	OnFailure plan.OnFailure
}

// StageImpact is one gated step of a rollout.
type StageImpact struct {
	// VMs is how many are on the new version once the step has passed.
	VMs int
	// Fewest is the fewest VMs serving during the step, even if its new VMs fail.
	Fewest int
}

// Fewest is the fewest VMs serving at any time, even if a step's new VMs fail.
func (i *Impact) Fewest() int {
	fewest := i.FewestIfWell
	for _, stage := range i.Stages {
		fewest = min(fewest, stage.Fewest)
	}
	return fewest
}
