package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// describeChange gives the preview of a candidate its before and after. It has no bearing on the steps.
func (e *Env) describeChange(ctx context.Context, actor access.Actor, c *candidate, preview *job.Preview) {
	preview.After = e.withInstance(ctx, actor, cmp.Or(preview.After, preview.Plan))
	if c.previous() != nil {
		preview.Before = e.withInstance(ctx, actor, cmp.Or(preview.Before, c.previous().Resolved))
		preview.Changes = e.changes(ctx, actor, c)
	}
	e.addPrices(ctx, preview)
	if c.rollsBack(preview) {
		for _, verb := range []string{"Roll out ", "Change "} {
			if subject, found := strings.CutPrefix(preview.Title, verb); found {
				preview.Title = fmt.Sprintf("Roll back %s to revision %d", subject, c.revision.Number)
			}
		}
	}
}

// rollsBack reports whether the candidate is older than the revision in place, or takes VMs back to that one.
func (c *candidate) rollsBack(preview *job.Preview) bool {
	number := c.revision.Number
	turnsRound := slices.ContainsFunc(preview.Steps, func(step job.Step) bool { return step.Rollout != nil && step.Rollout.Back })
	return number > 0 && (number < c.basis.applied || number == c.basis.applied && turnsRound)
}

// changes compares the candidate with the revision in place. Where either only names its template, the two templates are
// compared as Google has them.
func (e *Env) changes(ctx context.Context, actor access.Actor, c *candidate) []plan.Change {
	older, newer := c.previous().Resolved, c.revision.Resolved
	if !namesTemplate(older) && !namesTemplate(newer) {
		return plan.Diff(older, newer)
	}
	ledger := c.ledger
	if ledger == nil {
		ledger, _ = e.Store.Ledger(ctx, c.basis.planID) // without it, a template goes by the name that Drover would give it
	}
	spelledOut := func(resolved *plan.Plan) *plan.Plan {
		p, link := resolved.Clone(), steps.Input{Plan: resolved, Ledger: ledger}.Template()
		p.Group = cmp.Or(p.Group, &computepb.InstanceGroupManager{})
		p.Group.InstanceTemplate, p.TemplateScope = new(link.String()), ""
		p.Instance = steps.PlainForm(cmp.Or(e.templateProperties(ctx, actor, p.Project, link), p.Instance))
		return p
	}
	older, newer = spelledOut(older), spelledOut(newer)
	if older.Instance == nil || newer.Instance == nil { // what cannot be read has not been removed
		older.Instance, newer.Instance = nil, nil
	}
	return plan.Diff(older, newer)
}

func namesTemplate(p *plan.Plan) bool {
	return p.Instance == nil && p.Group.GetInstanceTemplate() != ""
}

// withInstance returns a plan with the VM settings of the template that it names, if it names one.
func (e *Env) withInstance(ctx context.Context, actor access.Actor, p *plan.Plan) *plan.Plan {
	if !namesTemplate(p) {
		return p
	}
	p = p.Clone()
	p.Instance = steps.StatedForm(e.templateProperties(ctx, actor, p.Project, p.TemplateLink()))
	return p
}

// templateProperties returns nil for a template that cannot be read, or that the actor may not use in the project.
func (e *Env) templateProperties(ctx context.Context, actor access.Actor, project string, link plan.Link) *computepb.InstanceProperties {
	if !slices.Contains(e.Projects, project) || len(e.forbiddenLink(actor, project, plan.Change{New: link.String()})) > 0 {
		return nil
	}
	return e.Lookup.Template(ctx, link).Value.GetProperties()
}

// addPrices has a preview's facts know the prices, and the images of both its sides: a disk with no size has its image's.
func (e *Env) addPrices(ctx context.Context, preview *job.Preview) {
	if preview.After != nil && slices.Contains(e.Projects, preview.After.Project) {
		preview.Facts = e.Lookup.WithImages(ctx, preview.Facts, preview.After, cmp.Or(preview.Before, preview.After))
		preview.Facts.Prices = e.Fleet.Prices().List
	}
}
