package provision

import (
	"context"
	"errors"
	"slices"
	"strings"

	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/kind"
	"drover/provision/request"
)

const (
	// MaxImported is the most plans that one import holds up to the cloud.
	MaxImported = 200
	// comparisons is how many of them are compared at a time.
	comparisons = 8
)

// Imported is a plan from another tool's file, held up to the checks and to the cloud.
type Imported struct {
	terraform.Imported
	Findings plan.Findings
	// Existing is nil unless the resource that the file describes is in the cloud.
	Existing *Existing
	// Unseen is why the cloud could not be asked, or nil.
	Unseen error
}

// Existing is a resource in the cloud that an imported plan describes.
type Existing struct {
	// PlanID is the plan that manages it already, if one does.
	PlanID string
	// Obstacle says why it cannot be adopted, and is empty if it can.
	Obstacle string
	// Changes lead from the resource as it runs to the imported plan.
	Changes []plan.Change
	// Warnings are those of the adoption, and Terraform is what to add to the resource's Terraform afterwards.
	Warnings  plan.Findings
	Terraform string

	// asFound is the plan that adopting would store, and wanted is the imported plan in its terms.
	asFound, wanted *plan.Plan
}

// Assess checks the plans that a file came to, and finds those whose resources exist. It stores nothing.
func (s *Service) Assess(ctx context.Context, actor access.Actor, plans []terraform.Imported) ([]Imported, error) {
	if err := actor.NeedAnywhere(access.Operator); err != nil {
		return nil, err
	}
	if len(plans) > MaxImported {
		return nil, request.Refuse(request.Invalid, "The file comes to %d plans, and the server takes %d at a time. Convert it with drover import.", len(plans), MaxImported)
	}
	assessed := make([]Imported, len(plans))
	return assessed, parallel.Each(ctx, plans, comparisons, func(ctx context.Context, i int, imported terraform.Imported) error {
		one := &assessed[i]
		one.Imported = imported
		checked, err := s.Check(ctx, actor, imported.Plan)
		if denied, ok := errors.AsType[*access.Denied](err); ok {
			one.Findings = plan.Findings{{Rule: "server.role", Severity: plan.Error, Field: "project", Message: denied.Message}}
			return nil
		} else if err != nil {
			return err
		}
		one.Findings = checked.Findings
		for j := range one.Findings {
			one.Findings[j].Line = 0 // the user has seen no file with these lines
		}
		one.Existing, one.Unseen = s.Compare(ctx, actor, imported.Plan, imported.Link)
		return nil
	})
}

// Compare holds an imported plan up to the resource that its file describes. It returns nil if there is none.
func (s *Service) Compare(ctx context.Context, actor access.Actor, imported *plan.Plan, link plan.Link) (*Existing, error) {
	if link.IsZero() || !slices.Contains(s.env.Projects, link.Project) || link.Collection != plan.Templates && link.Location == "" {
		return nil, nil
	}
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return nil, err
	}
	if !describes(imported, link) {
		return nil, request.Refuse(request.Invalid, "The plan %s does not describe %s.", imported.Name, link)
	}
	_, identity, err := s.env.Cloud.Read(ctx, link)
	if err != nil {
		return nil, kind.UnlessGone(err)
	}
	if owner, err := s.env.Claimant(ctx, link); err != nil {
		return nil, err
	} else if owner != nil {
		ledger, err := s.store.Ledger(ctx, owner.ID)
		if line := ledger.Find(link); line != nil && line.Is(identity) || err != nil {
			return &Existing{PlanID: owner.ID, Obstacle: "The plan " + owner.Key.Name + " manages it already."}, err
		}
	}
	preview, err := s.Preview(ctx, actor, request.Adopt{Link: link})
	if err != nil {
		return nil, err
	}
	if preview.Adoption == nil {
		reasons := collect.Map(preview.Findings, func(finding plan.Finding) string { return finding.Message })
		return &Existing{Obstacle: strings.Join(reasons, " ")}, nil
	}
	k, asFound := Kinds[imported.Kind], preview.Adoption.Stated
	wanted, notes, err := k.Restate(ctx, s.env.Reader, asFound, keyedAs(imported, asFound))
	if err != nil {
		return nil, err
	}
	return &Existing{Changes: kind.Differences(k, asFound, wanted), Warnings: slices.Concat(preview.Findings, notes),
		Terraform: preview.Adoption.Terraform, asFound: asFound, wanted: wanted}, nil
}

// describes reports whether a link can be that of a plan's resource. An immutable one may have any name.
func describes(p *plan.Plan, link plan.Link) bool {
	info := p.Kind.Info()
	return link == p.Key().Link() || info.Immutable && link.Collection == info.Collection && link.Project == p.Project
}

// keyedAs returns an imported plan under the adopted one's name and place, which for a template are only a guess.
func keyedAs(imported, adopted *plan.Plan) *plan.Plan {
	same := imported.Clone()
	same.Name, same.Location = adopted.Name, adopted.Location
	return same
}

// AdoptImported adopts the resource that an imported plan describes, as it runs. With amend, whatever the plan says
// differently becomes a second revision, which waits to be rolled out. Nothing changes in the cloud.
func (s *Service) AdoptImported(ctx context.Context, actor access.Actor, imported *plan.Plan, link plan.Link, amend bool) (planID string, err error) {
	existing, err := s.Compare(ctx, actor, imported, link)
	switch {
	case err != nil:
		return "", err
	case existing == nil:
		return "", request.Refuse(request.NotFound, "There is nothing in Google Cloud for the plan %s to adopt.", imported.Name)
	case existing.Obstacle != "":
		return "", request.Refuse(request.Conflict, "%s cannot be adopted. %s", link.Name, existing.Obstacle)
	}
	var amended *plan.Plan
	if amend && len(existing.Changes) > 0 {
		if amended, err = kind.Amended(Kinds[imported.Kind], existing.asFound, existing.wanted); err != nil {
			return "", err
		}
		// An edit that would be refused is refused before anything is adopted.
		if findings := s.env.Findings(amended, s.env.Facts(ctx, amended, nil)); findings.HasErrors() {
			return "", request.Faulty(findings)
		}
	}
	adopted, err := s.Submit(ctx, actor, request.Adopt{Link: link}, request.Consent{})
	if err == nil && amended != nil {
		_, err = s.Submit(ctx, actor, request.Save{Change: request.Change{Plan: amended, PlanID: adopted.PlanID}}, request.Consent{})
	}
	return adopted.PlanID, err
}
