// Package template is the kind of plan that makes instance templates for other tools to use.
package template

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Kind implements kind.Kind.
type Kind struct{ kind.Base }

// Apply implements kind.Kind. It never deletes a template: other tools make VMs straight from its link.
func (Kind) Apply(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := steps.NewBuilder(in)
	if err := r.Observe(ctx, b, b.Template()); err != nil {
		return nil, err
	}
	b.Drift = b.SupportDrift()
	b.EnsureTemplate()
	b.DropRoles(true)
	if held := steps.Applied(in.Ledger.Find(b.Template()), &computepb.InstanceTemplate{}); b.Owns(b.Template()) && held.GetDescription() != in.Plan.Description {
		b.Warn("apply.description-stays", "description", "A template cannot be edited, so %s keeps its description. The next change of the VM settings makes one with this.", b.Template().Name)
	}
	b.Title = "Change template " + in.Plan.Name
	if b.Creates(b.Template()) && len(in.Ledger.In(plan.Templates)) == 0 {
		b.Title = "Create template " + in.Plan.Name
	}
	preview := b.Preview()
	preview.Template = b.Template()
	return preview, nil
}

// Destroy implements kind.Kind.
func (Kind) Destroy(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := steps.NewBuilder(in)
	err := r.Observe(ctx, b)
	if err == nil && len(in.Ledger.In(plan.Templates)) > 0 {
		err = r.ReadUsers(ctx, b)
	}
	for _, link := range b.RemoveTemplates(0) {
		b.Refuse("destroy.in-use", "name", "The %s cannot be deleted while %s uses it.", link.Label(), b.Users[link][0].Label())
	}
	b.DestroySupport(0)
	return b.Preview(), err
}

// Read implements kind.Kind.
func (Kind) Read(ctx context.Context, r *kind.Reader, link plan.Link) (fleet.Resource, error) {
	return r.Fleet.ReadTemplate(ctx, link)
}

// Actions implements kind.Kind.
func (Kind) Actions() []job.ActionVerb { return nil }

// Act implements kind.Kind.
func (Kind) Act(context.Context, *kind.Reader, fleet.Resource, steps.Input, kind.Action) (*job.Preview, error) {
	return nil, errors.ErrUnsupported
}

// homeOf returns the region that a template can be used in, or "" if it is tied to none.
func homeOf(template *fleet.Template) string {
	home := template.Link.Location
	for _, nic := range template.GetProperties().GetNetworkInterfaces() {
		home = cmp.Or(home, plan.LinkOf(nic.GetSubnetwork()).Location)
	}
	return home
}

// fallbackRegion stands in for the place of a template that nothing ties to one. It offers nearly every machine type.
const fallbackRegion = "us-central1"

// KeyOf implements kind.Kind. A plan has a place even if its template has none, so that of a group that uses it is taken.
func (Kind) KeyOf(ctx context.Context, r *kind.Reader, resource fleet.Resource) plan.Key {
	template := resource.(*fleet.Template)
	key := plan.Key{Project: template.Link.Project, Location: homeOf(template), Kind: plan.KindTemplate, Name: template.Link.Name}
	if key.Location != "" {
		return key
	}
	key.Location = fallbackRegion
	groups, _ := r.Cloud.Groups(ctx, key.Project) // without them the guess is only poorer
	for _, group := range groups.Items {
		if slices.Contains(steps.Uses(group), template.Link) {
			key.Location = plan.RegionOf(plan.LinkOf(group.GetSelfLink()).Location)
		}
	}
	return key
}

// state gives a plan a template's settings.
func state(p *plan.Plan, template *fleet.Template) {
	p.Description, p.Instance = template.GetDescription(), steps.StatedForm(template.GetProperties())
	if template.Link.Regional() {
		p.TemplateScope = plan.ScopeRegional
	}
}

// Adopt implements kind.Kind. Drover never changes a template, so there is nothing for Terraform to undo.
func (Kind) Adopt(ctx context.Context, r *kind.Reader, resource fleet.Resource, options kind.AdoptOptions) (*kind.Adoption, error) {
	template := resource.(*fleet.Template)
	if template.GKE() {
		return &kind.Adoption{Obstacle: "GKE manages this template for a node pool, and would undo any change to it."}, nil
	}
	_, unknown, err := r.Cloud.WholeTemplate(ctx, template.Link)
	adoption := &kind.Adoption{Plan: steps.PlanFor(options.Key), Unknown: unknown, Successor: plan.Templates,
		Ledger: func(resolved *plan.Plan) job.Ledger {
			in := steps.Input{Plan: resolved}
			in.Adopt(template.Link, template.GetId(), in.TemplateBody(template.Link))
			return in.Ledger
		}}
	state(adoption.Plan, template)
	if homeOf(template) == "" {
		adoption.Notes = plan.Findings{steps.Warning("adopt.location", "location",
			"The template is tied to no region, so its plan is checked and priced in %s.", options.Key.Location)}
	}
	return adoption, err
}

// Intended implements kind.Kind.
func (Kind) Intended(in steps.Input) job.Ledger {
	b := steps.NewBuilder(in)
	b.IntendSupport()
	return b.Ledger
}

// Compare implements kind.Kind. A template that is still the plan's own cannot have changed.
func (Kind) Compare(context.Context, *kind.Reader, fleet.Resource, steps.Input) (kind.Comparison, error) {
	return kind.Comparison{}, nil
}

// CompareAfresh implements kind.Kind. Any template of a plan stands for its current one, which drifts only by being
// deleted or made again.
func (Kind) CompareAfresh(ctx context.Context, r *kind.Reader, _ plan.Link, in steps.Input) (kind.Comparison, error) {
	b, link := steps.NewBuilder(in), in.Template()
	if in.Ledger.Find(link) == nil {
		return kind.Comparison{Gone: true}, nil
	}
	found, err := r.Fleet.ReadTemplate(ctx, link)
	change := plan.Change{Field: steps.TemplateField, Old: link.String()}
	switch {
	case gcp.ClassOf(err) == gcp.NotFound:
		return kind.Comparison{Gone: true, Drift: steps.Drift{{Change: change, Record: func(*steps.Input, bool) {},
			Unkeepable: "The template has been deleted, so there is nothing to keep. Restore it, or stop managing it."}}}, nil
	case err != nil:
		return kind.Comparison{}, err
	case kind.Owns(in.Ledger, found):
		err = r.Observe(ctx, b)
		return kind.Comparison{Drift: b.SupportDrift()}, err
	}
	change.New = "Another template of this name, made on " + found.CreatedAt().UTC().Format("2 Jan 2006")
	return kind.Comparison{Drift: steps.Drift{{Change: change, Pins: map[plan.Link]plan.Link{},
		Keep: func(p *plan.Plan) { state(p, found) },
		Record: func(in *steps.Input, kept bool) {
			in.Disown(link)
			if kept {
				in.Adopt(link, found.GetId(), in.TemplateBody(link))
			}
		}}}}, nil
}
