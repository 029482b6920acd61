// Package check finds what Google would refuse in a plan, and what Google would accept and its user regret.
//
// A rule is a row in its subject's table and one function. Rules read the resolved plan, in which derived values are
// filled in, and report at paths of the stated one. Only a real refusal is an error: what the catalogue does not know is
// at most a warning.
package check

import (
	"cmp"
	"fmt"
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
		{"The plan", documentRules, nil},
	}
}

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

// maxPerRule keeps a plan with thousands of faulty entries from costing a finding and a fix for each.
const maxPerRule = 20

// Check returns what is wrong or doubtful in a stated plan, errors first, with lines if it was read from a file.
// Without facts it applies the rules that need no cloud.
func Check(stated *plan.Plan, facts *plan.Facts) plan.Findings {
	c := newChecker(stated, facts)
	c.run()
	slices.SortStableFunc(c.findings, func(a, b plan.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return stated.Locate(c.findings)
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
	machine catalog.Machine
	// withoutFixes spares a trial the search for remedies.
	withoutFixes bool

	rule     Rule
	reported int
	findings plan.Findings
}

func newChecker(stated *plan.Plan, facts *plan.Facts) *checker {
	resolved, _ := plan.Resolve(stated, facts)
	c := &checker{Plan: resolved, stated: stated, facts: cmp.Or(facts, &plan.Facts{}), online: facts != nil}
	c.vm = resolved.Properties(nil)
	c.machine = c.facts.Machine(resolved.Properties(facts).GetMachineType())
	return c
}

func (c *checker) run() {
	for _, subject := range Subjects() {
		if subject.applies != nil && !subject.applies(c) {
			continue
		}
		for _, rule := range subject.Rules {
			if rule.run != nil && (c.online || !rule.Cloud) {
				c.rule, c.reported = rule, 0
				rule.run(c)
			}
		}
	}
}

// report is a finding that has just been made. Its zero value is one that was dropped.
type report struct{ finding *plan.Finding }

// at reports a fault of the running rule.
func (c *checker) at(field, format string, args ...any) report {
	return c.add(c.rule.Severity, field, format, args...)
}

// doubt reports as a warning what the running rule would refuse if it were sure.
func (c *checker) doubt(field, format string, args ...any) report {
	return c.add(plan.Warning, field, format, args...)
}

func (c *checker) add(severity plan.Severity, field, format string, args ...any) report {
	if !c.rule.Firm && slices.Contains(c.Ignore, c.rule.ID) {
		severity = plan.Warning
	}
	if c.reported++; c.reported > maxPerRule && (severity == plan.Warning || c.findings.HasErrors()) {
		return report{}
	}
	c.findings = append(c.findings, plan.Finding{
		Rule: c.rule.ID, Severity: severity, Field: field, Message: fmt.Sprintf(format, args...), Source: c.rule.Source,
	})
	return report{&c.findings[len(c.findings)-1]}
}
