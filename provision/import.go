package provision

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/decide"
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
		return nil, refuse(Invalid, "The file comes to %d plans, and the server takes %d at a time. Convert it with drover import.", len(plans), MaxImported)
	}
	assessed := make([]Imported, len(plans))
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(comparisons)
	for i, imported := range plans {
		work.Go(func() error {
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
	return assessed, work.Wait()
}

// Compare holds an imported plan up to the resource that its file describes. It returns nil if there is none.
func (s *Service) Compare(ctx context.Context, actor access.Actor, imported *plan.Plan, link plan.Link) (*Existing, error) {
	if link.IsZero() || !slices.Contains(s.projects, link.Project) || link.Collection != plan.Templates && link.Location == "" {
		return nil, nil
	}
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return nil, err
	}
	if !describes(imported, link) {
		return nil, refuse(Invalid, "The plan %s does not describe %s.", imported.Name, link)
	}
	_, identity, err := s.cloud.Read(ctx, link)
	if gcp.ClassOf(err) == gcp.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if owner, err := s.claimant(ctx, link); err != nil {
		return nil, err
	} else if owner != nil {
		ledger, err := s.store.Ledger(ctx, owner.ID)
		if line := ledger.Find(link); line != nil && line.Is(identity) || err != nil {
			return &Existing{PlanID: owner.ID, Obstacle: "The plan " + owner.Key.Name + " manages it already."}, err
		}
	}
	adoption, err := s.PreviewAdoption(ctx, actor, Adoption{Link: link})
	if err != nil {
		return nil, err
	}
	if adoption.Stated == nil {
		var reasons []string
		for _, finding := range adoption.Findings {
			reasons = append(reasons, finding.Message)
		}
		return &Existing{Obstacle: strings.Join(reasons, " ")}, nil
	}
	stated := keyedAs(imported, adoption.Stated)
	resolved, _ := plan.Resolve(stated, nil)
	o, err := s.observeWith(ctx, nil, resolved)
	if err != nil {
		return nil, err
	}
	wanted, notes := decide.InTermsOf(adoption.Stated, stated, o.Input)
	return &Existing{Changes: decide.Differences(adoption.Stated, wanted), Warnings: slices.Concat(adoption.Findings, notes),
		Terraform: adoption.Terraform, asFound: adoption.Stated, wanted: wanted}, nil
}

func describes(p *plan.Plan, link plan.Link) bool {
	key := p.Key()
	links := map[plan.Kind]plan.Link{plan.KindGroup: key.Group(), plan.KindVM: key.VM(), plan.KindNodePool: key.Pool()}
	return link == links[p.Kind] || p.Kind == plan.KindTemplate && link.Collection == plan.Templates && link.Project == p.Project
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
		return "", refuse(NotFound, "There is nothing in Google Cloud for the plan %s to adopt.", imported.Name)
	case existing.Obstacle != "":
		return "", refuse(Conflict, "%s cannot be adopted. %s", link.Name, existing.Obstacle)
	}
	var amended *plan.Plan
	if amend && len(existing.Changes) > 0 {
		if amended, err = decide.Amended(existing.asFound, existing.wanted); err != nil {
			return "", err
		}
		// An edit that would be refused is refused before anything is adopted.
		if findings := s.check(amended, s.facts(ctx, amended, nil)); findings.HasErrors() {
			return "", faulty(findings)
		}
	}
	if planID, _, err = s.Adopt(ctx, actor, Adoption{Link: link}, Consent{}); err != nil || amended == nil {
		return planID, err
	}
	_, err = s.Save(ctx, actor, Change{Plan: amended, PlanID: planID})
	return planID, err
}
