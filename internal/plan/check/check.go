// Package check finds what Google would refuse in a plan, and what Google would accept and its user regret.
//
// A rule is a row in its subject's table and one function. Rules read the resolved plan, in which derived values are
// filled in, and report at paths of the stated one. A node pool's nodes go through the rules for VMs, whose findings
// are then moved to the pool's own fields.
//
// Only a real refusal is an error: what the catalogue does not know is at most a warning.
package check

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// Rule is one kind of fault.
type Rule struct {
	// ID is what a finding and a plan's ignore list call the rule. It never changes.
	ID string
	// Severity is the worst that the rule reports.
	Severity plan.Severity
	Summary  string
	// Source is the document that the rule rests on. Drover's own rules have none.
	Source string
	// Cloud is set if the rule says nothing without look-ups.
	Cloud bool
	// Firm is set if ignore does not downgrade the rule, because Drover itself could not act on such a plan.
	Firm bool

	run func(*checker)
}

func refuse(id string, run func(*checker), source, summary string) Rule {
	return Rule{ID: id, Severity: plan.Error, Summary: summary, Source: source, run: run}
}

func warn(id string, run func(*checker), source, summary string) Rule {
	return Rule{ID: id, Severity: plan.Warning, Summary: summary, Source: source, run: run}
}

func (r Rule) cloud() Rule {
	r.Cloud = true
	return r
}

func (r Rule) firm() Rule {
	r.Firm = true
	return r
}

// Subject is a group of rules.
type Subject struct {
	Title string
	Rules []Rule
	// applies, if set, says whether the plan has what the rules read.
	applies func(*checker) bool
}

// Subjects returns every rule, in the order in which findings are reported.
func Subjects() []Subject {
	return []Subject{
		{"The file", fileRules(), nil},
		{"The plan", documentRules(), nil},
		{"Machines and GPUs", machineRules(), hasVM},
		{"Scheduling", schedulingRules(), hasVM},
		{"Confidential and Shielded VM", confidentialRules(), hasVM},
		{"Disks", diskRules(), nil},
		{"Attached disks and local SSDs", attachmentRules(), hasVM},
		{"Images", imageRules(), nil},
		{"Network interfaces", interfaceRules(), hasVM},
		{"Subnets and addresses", addressRules(), hasInstance},
		{"Labels, metadata and identity", identityRules(), nil},
		{"Groups and rollouts", groupRules(), isGroup},
		{"Named members and snapshots", memberRules(), isGroup},
		{"Health checks", healthRules(), isGroup},
		{"Backends and replacement", backendRules(), isGroup},
		{"Metric gates", metricRules(), func(c *checker) bool { return len(c.Rollout.Metrics) > 0 }},
		{"Autoscaling", autoscalingRules(), func(c *checker) bool { return isGroup(c) && c.Autoscaling != nil }},
		{"Schedules and placement", policyRules(), nil},
		{"Node pools", poolRules(), isPool},
		{"Nodes", nodeRules(), isPool},
		{"Capacity", capacityRules(), nil},
	}
}

func hasVM(c *checker) bool       { return c.vm != nil }
func hasInstance(c *checker) bool { return c.vm != nil && !isPool(c) }
func isGroup(c *checker) bool     { return c.Kind == plan.KindGroup }
func isPool(c *checker) bool      { return c.Kind == plan.KindNodePool }

// NeedCloud returns the ids of the rules that Check leaves out when it has no facts.
func NeedCloud() []string {
	var ids []string
	for _, subject := range Subjects() {
		for _, rule := range subject.Rules {
			if rule.Cloud {
				ids = append(ids, rule.ID)
			}
		}
	}
	return ids
}

// Check returns what is wrong or doubtful in a stated plan, errors first, with lines if it was read from a file.
// Without facts it applies the rules that need no cloud.
func Check(stated *plan.Plan, facts *plan.Facts) plan.Findings {
	c := newChecker(stated, facts)
	c.run()
	slices.SortStableFunc(c.findings, func(a, b plan.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return stated.Locate(c.findings)
}

// Errors returns what would stop a stated plan, without looking for fixes. The wizard tries each option with it, so the
// rule that greys out an option is the rule that refuses a file.
func Errors(stated *plan.Plan, facts *plan.Facts) plan.Findings {
	c := newChecker(stated, facts)
	c.errorsOnly = true
	c.run()
	return c.findings
}

type checker struct {
	// Plan is resolved.
	*plan.Plan
	stated *plan.Plan
	// facts is never nil.
	facts  *plan.Facts
	online bool
	// vm is each VM that the plan describes, a node of a pool included, or nil.
	vm      *computepb.InstanceProperties
	machine *catalog.Machine
	// attached has an entry for each disk of vm, and made one for each durable disk that the plan creates.
	attached []attachment
	made     []disk
	ignored  seen[string]
	// errorsOnly leaves out warnings and the search for remedies.
	errorsOnly bool

	rule     Rule
	reported map[plan.Severity]int
	findings plan.Findings
}

func newChecker(stated *plan.Plan, facts *plan.Facts) *checker {
	resolved, _ := plan.Resolve(stated, facts)
	// A plan describes its VMs in one section. The other is refused, and need not be checked.
	if resolved.Kind == plan.KindNodePool {
		resolved.Instance = nil
	} else {
		resolved.NodePool = nil
	}
	c := &checker{Plan: resolved, stated: stated, facts: cmp.Or(facts, &plan.Facts{}), online: facts != nil}
	c.ignored, c.reported = seen[string]{}, map[plan.Severity]int{}
	for _, id := range stated.Ignore {
		c.ignored[id] = true
	}
	c.vm = resolved.Properties(nil)
	c.machine = new(c.facts.Machine(resolved.Properties(facts).GetMachineType()))
	c.listDisks()
	return c
}

func (c *checker) run() {
	for _, subject := range Subjects() {
		if subject.applies != nil && !subject.applies(c) {
			continue
		}
		for _, rule := range subject.Rules {
			if rule.run != nil && (c.online || !rule.Cloud) && (rule.Severity == plan.Error || !c.errorsOnly) {
				c.rule = rule
				clear(c.reported)
				rule.run(c)
			}
		}
	}
}
