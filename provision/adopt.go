package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
	"drover/provision/lookup"
)

// Adoption asks for a live group to become a plan.
type Adoption struct {
	Group plan.Link
	// DropUnknown makes the template's settings the plan's although some of its fields are unknown to Drover, and so will
	// be missing from the next template.
	DropUnknown bool
	// Template, if set, is rolled out to the group in the same step.
	Template plan.Link
}

// AdoptionPreview is what adopting would do. Its steps are those of the rollout, if one was asked for.
type AdoptionPreview struct {
	*job.Preview
	// Stated is the plan that the group becomes, and Takes what that plan owns. Both are nil if it cannot be adopted.
	Stated *plan.Plan
	Takes  job.Ledger
	// Unknown names the fields of the template that Drover does not know.
	Unknown []string
	// Terraform is what to add to the group's Terraform, if it has any.
	Terraform string
}

// adoption is an Adoption with all that follows from it.
type adoption struct {
	AdoptionPreview
	// asFound states the group as it is, and rolled is what follows it, or nil.
	asFound *candidate
	rolled  *proposal
	// owner is set instead if the group has a plan already.
	owner *db.Plan
}

// PreviewAdoption says what adopting a group would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) PreviewAdoption(ctx context.Context, actor access.Actor, request Adoption) (*AdoptionPreview, error) {
	a, err := s.prepareAdoption(ctx, actor, request)
	if err != nil {
		return nil, err
	}
	return &a.AdoptionPreview, nil
}

// Adopt makes a live group a plan that is in place, and changes nothing in the cloud unless the request names a template.
// The job is that rollout's, or nil. Without a template, a group that has a plan already is left so.
func (s *Service) Adopt(ctx context.Context, actor access.Actor, request Adoption, consent Consent) (planID string, started *job.Job, err error) {
	planID, err = again(func() (string, error) {
		a, err := s.prepareAdoption(ctx, actor, request)
		switch {
		case err != nil:
			return "", err
		case a.owner != nil && !request.Template.IsZero():
			started, err = s.Apply(ctx, actor, Change{PlanID: a.owner.ID, Template: request.Template}, consent)
			return a.owner.ID, err
		case a.owner != nil:
			return a.owner.ID, nil
		}
		if err := consent.covers(a.Preview); err != nil {
			return "", err
		}
		c := a.asFound
		err = s.begin(ctx, orderOf(actor, call{Adoption: &request}, a.Preview, consent), func(tx *starter) (err error) {
			if err := c.keepWithLedger(ctx, tx.Tx); err != nil {
				return err
			}
			if err := tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Adopting, Outcome: access.Done, Key: a.Key, Revision: c.revision.Number}); err != nil {
				return err
			}
			if err := tx.SetApplied(ctx, c.revision.PlanID, c.revision.Number); err != nil || a.rolled == nil {
				return err
			}
			if a.rolled.mark, _, err = markOf(ctx, tx, a.Key); err == nil {
				started, err = a.rolled.commit(ctx, tx, actor, "")
			}
			return err
		})
		return c.revision.PlanID, err
	})
	if err != nil {
		return "", nil, err
	}
	return planID, started, nil
}

func (s *Service) prepareAdoption(ctx context.Context, actor access.Actor, request Adoption) (*adoption, error) {
	key := plan.GroupKey(request.Group)
	if err := actor.Need(access.Operator, key.Project); err != nil {
		return nil, err
	}
	h, err := s.historyOf(ctx, key)
	if err != nil {
		return nil, err
	}
	group, err := s.readGroup(ctx, request.Group)
	if err != nil {
		return nil, err
	}
	a := &adoption{AdoptionPreview: AdoptionPreview{Preview: &job.Preview{Title: "Adopt " + decide.Name(request.Group), Key: key}}}
	if a.owner, _, err = s.ownerOf(ctx, group); err != nil {
		return nil, err
	}
	if refusal := unadoptable(group, a.owner, h); refusal != nil {
		a.Findings, a.PlanID = refusal.finding(), h.mark.planID
		return a, nil
	}
	live, unknown, err := s.readLive(ctx, group, h.mark.planID, request.DropUnknown)
	if err == nil {
		err = s.barSharedCheck(ctx, live)
	}
	if err != nil {
		return nil, err
	}

	stated, notes := live.Adopt()
	c := s.drafted(ctx, actor, h, stated, s.runningImages(ctx, group, stated))
	notes = slices.Concat(notes, live.Additions(c.derived), s.excuse(c))
	a.Stated, a.Takes, a.Unknown, a.Terraform, a.asFound = stated, live.Ledger(c.revision.Resolved), unknown, live.Terraform(), c
	if c.supposed, err = s.besideOldTemplates(ctx, h.mark.planID, a.Takes); err != nil {
		return nil, err
	}
	if len(unknown) > 0 && stated.Instance != nil {
		notes = append(notes, plan.Finding{Rule: "adopt.fields-dropped", Severity: plan.Warning, Field: unknown[0],
			Message: "The next template will lack what Drover does not know: " + strings.Join(unknown, ", ") + "."})
	}
	if h.plan != nil {
		notes = append(notes, plan.Finding{Rule: "adopt.plan-exists", Severity: plan.Warning, Field: "name",
			Message: "A saved plan has this name and place. The group as it is becomes its newest revision, and the others stay in its history."})
	}
	if !request.Template.IsZero() {
		if a.rolled, err = s.weigh(ctx, actor, s.onAdopted(ctx, actor, c, request.Template)); err != nil {
			return nil, err
		}
		a.Preview = a.rolled.preview
	}
	a.Findings = append(a.Findings, notes...)
	return a, nil
}

func unadoptable(group *fleet.Group, owner *db.Plan, h history) *Refusal {
	switch {
	case owner != nil:
		return refuse(Conflict, "Drover manages this group already.")
	case group.GKE():
		return refuse(Invalid, "GKE manages this group for a node pool, and would undo any change to it.")
	case len(group.Versions()) > 1:
		return refuse(Invalid, "The group is told to run two versions, and a plan has one. Finish or undo that canary first.")
	case h.pending != nil:
		return busy(h.pending)
	default:
		return nil
	}
}

// drafted returns the candidate for a document that Drover has written itself.
func (s *Service) drafted(ctx context.Context, actor access.Actor, h history, stated *plan.Plan, pins map[plan.Link]plan.Link) *candidate {
	c := &candidate{history: h, facts: s.facts(lookup.Fresh(ctx), stated, pins), revision: &db.Revision{Stated: stated, Actor: actor.Name}}
	c.revision.Resolved, c.derived = plan.Resolve(stated, c.facts)
	return c
}

// onAdopted returns the candidate that moves a group to a template once it has been adopted.
func (s *Service) onAdopted(ctx context.Context, actor access.Actor, adopted *candidate, template plan.Link) *candidate {
	h := adopted.history
	h.applied, h.mark.revision = adopted.revision, h.mark.revision+1
	stated := adopted.revision.Stated.Clone()
	stated.Instance, stated.TemplateScope, stated.Group.InstanceTemplate = nil, "", new(template.String())
	c := s.drafted(ctx, actor, h, stated, nil)
	c.supposed = adopted.supposed
	return c
}

// excuse has an adopted plan ignore the rules that it breaks, since Google has evidently accepted it.
func (s *Service) excuse(c *candidate) (notes plan.Findings) {
	stated := c.revision.Stated
	for _, finding := range s.check(stated, c.facts) {
		if finding.Severity == plan.Error && !slices.Contains(stated.Ignore, finding.Rule) {
			stated.Ignore = append(stated.Ignore, finding.Rule)
		}
	}
	c.revision.Resolved.Ignore = stated.Ignore
	for _, finding := range s.check(stated, c.facts) {
		switch {
		case finding.Severity == plan.Error:
			finding.Message += " Mend this before you apply the plan."
		case slices.Contains(stated.Ignore, finding.Rule):
			finding.Message += " The group exists like this, so the plan ignores the rule " + finding.Rule + "."
		}
		finding.Severity = plan.Warning
		notes = append(notes, finding)
	}
	return notes
}

// readLive reads what lies around a group, and finds what a plan may not own. It also returns the template's unknown fields.
func (s *Service) readLive(ctx context.Context, group *fleet.Group, planID string, dropUnknown bool) (live decide.Live, unknown []string, err error) {
	live = decide.Live{Group: group, Barred: map[plan.Link]string{}}
	template, check, scaler := group.Newest().Template, group.HealthCheckLink(), group.AutoscalerLink()
	for _, link := range []plan.Link{template, check} {
		switch owner, err := s.store.Owner(ctx, link); {
		case link.IsZero():
		case err != nil && !errors.Is(err, db.ErrNotFound):
			return live, nil, err
		case err == nil && owner.ID != planID:
			live.Barred[link] = "the plan " + owner.Key.Name + " owns it"
		case link.Project != group.Link.Project:
			live.Barred[link] = "it is in another project"
		case !slices.Contains([]plan.Collection{plan.Templates, plan.HealthChecks}, link.Collection):
			live.Barred[link] = "it is of a legacy kind"
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	if live.Barred[template] == "" {
		reads.Go(func() (err error) { live.Template, unknown, err = s.cloud.WholeTemplate(ctx, template); return err })
	}
	if !check.IsZero() && live.Barred[check] == "" {
		reads.Go(func() (err error) { live.HealthCheck, err = s.cloud.HealthCheck(ctx, check); return err })
	}
	if !scaler.IsZero() {
		reads.Go(func() (err error) { live.Autoscaler, err = s.cloud.Autoscaler(ctx, scaler); return err })
	}
	err = reads.Wait()
	if len(unknown) > 0 && !dropUnknown {
		live.Barred[template] = "it has fields that this version of Drover does not know and would drop: " + strings.Join(unknown, ", ")
	}
	return live, unknown, err
}

// barSharedCheck keeps a plan from owning a health check that heals other groups too, which an edit would then reach.
func (s *Service) barSharedCheck(ctx context.Context, live decide.Live) error {
	if live.HealthCheck == nil {
		return nil
	}
	check := live.Group.HealthCheckLink()
	groups, err := s.cloud.Groups(ctx, live.Group.Link.Project)
	for _, other := range groups.Items {
		if other.GetId() != live.Group.Manager.GetId() && slices.Contains(decide.Uses(other), check) {
			live.Barred[check] = fmt.Sprintf("the group %s uses it too", other.GetName())
		}
	}
	return err
}

// runningImages pins a boot image's family to the image that the VMs run, so that a newer one is offered as an update and
// not slipped into the next edit. Where that cannot be told, the family's newest image is taken.
func (s *Service) runningImages(ctx context.Context, group *fleet.Group, stated *plan.Plan) map[plan.Link]plan.Link {
	images := stated.Images()
	running := slices.IndexFunc(group.VMs, func(vm fleet.VM) bool { return vm.Running() && vm.Intended() == group.Newest() })
	if len(images) == 0 || images[0].Family() == "" || running < 0 {
		return nil
	}
	vm, err := s.cloud.Instance(ctx, group.VMs[running].Link)
	if err != nil || len(vm.GetDisks()) == 0 {
		return nil
	}
	disk, err := s.cloud.Disk(ctx, plan.LinkOf(vm.GetDisks()[0].GetSource()))
	if err != nil {
		return nil
	}
	link := plan.LinkOf(disk.GetSourceImage())
	image, err := s.cloud.Image(ctx, link)
	if state := image.GetDeprecated().GetState(); err != nil || state == "OBSOLETE" || state == "DELETED" {
		return nil
	}
	return map[plan.Link]plan.Link{images[0]: link}
}

// besideOldTemplates adds to what a plan adopts the templates that it owns from before. Whatever else it owned belonged to
// an earlier group of the same name, and is let go.
func (s *Service) besideOldTemplates(ctx context.Context, planID string, takes job.Ledger) (job.Ledger, error) {
	old, err := s.store.Ledger(ctx, planID)
	return append(slices.DeleteFunc(old.In(plan.Templates), func(line job.Resource) bool { return takes.Find(line.Link) != nil }), takes...), err
}

// keepWithLedger stores the revision, and makes the supposed ledger the plan's.
func (c *candidate) keepWithLedger(ctx context.Context, tx *db.Tx) error {
	if err := c.keep(ctx, tx); err != nil {
		return err
	}
	planID := c.revision.PlanID
	old, err := tx.Ledger(ctx, planID)
	for _, line := range old {
		if err == nil && c.supposed.Find(line.Link) == nil {
			err = tx.Disown(ctx, planID, line.Link)
		}
	}
	for _, line := range c.supposed {
		if owner, _ := tx.Owner(ctx, line.Link); owner != nil && owner.ID != planID {
			return errOvertaken
		}
		if line.UpdatedAt.IsZero() {
			line.UpdatedAt = time.Now()
		}
		if err == nil {
			err = tx.Record(ctx, planID, line)
		}
	}
	return err
}

// ownerOf returns the plan that owns this very group, and not an earlier one of its name, or nil.
func (s *Service) ownerOf(ctx context.Context, group *fleet.Group) (*db.Plan, job.Ledger, error) {
	owner, err := s.store.Owner(ctx, group.Link)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	ledger, err := s.store.Ledger(ctx, owner.ID)
	if line := ledger.Find(group.Link); line == nil || !line.Is(gcp.IdentityOf(group.Manager)) {
		return nil, nil, err
	}
	return owner, ledger, nil
}
