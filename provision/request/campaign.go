package request

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/lookup"
	"drover/provision/steps"
)

// Campaign stores a campaign, and takes its image through its stages. It takes the place of a paused run of that name.
//
// Its steps are stages, which hold the bounds of each group's job. A group's revision is made only when its turn comes,
// so until then nothing can roll the image out there by accident.
type Campaign struct {
	Document *plan.Campaign
	// Unproven is the consent of that name, for the runs that follow a family.
	Unproven bool `json:",omitempty"`
	// Follows is the family's newer image, if the campaign runs by itself. The stored campaign then stays as it is.
	Follows plan.Link `json:",omitzero"`
}

// Prepare implements Request.
func (c Campaign) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	if err := actor.NeedAnywhere(access.Operator); err != nil {
		return nil, err
	}
	ctx, document := lookup.Fresh(ctx), c.Document
	preview := &job.Preview{Title: "Campaign " + document.Name, Findings: document.Check(), Campaign: &job.CampaignPreview{Document: document}}
	p := &Proposal{Preview: preview, Job: job.Campaign}
	stored, err := env.storedCampaign(ctx, actor, document.Name)
	if err != nil {
		return nil, err
	}
	if !c.Follows.IsZero() && (stored == nil || !sameCampaign(stored.Document, document)) {
		return nil, Refuse(Stale, "Campaign %s has been changed since it followed its family.", document.Name)
	}
	preview.Campaign.Edited = stored == nil || !sameCampaign(stored.Document, document)
	image, err := env.campaignImage(ctx, actor, cmp.Or(c.Follows, document.ImageLink()), preview)
	if err != nil || image == nil {
		return p, err
	}
	var h history
	if stored != nil {
		preview.Key = stored.Key()
		if h, err = env.historyOf(ctx, preview.Key); err != nil {
			return nil, err
		}
	}
	p.Basis, preview.Title = h.basis, fmt.Sprintf("Campaign %s: %s", document.Name, image.GetName())
	for _, run := range h.open {
		if run.Image() == preview.Campaign.Image && sameCampaign(stored.Document, document) {
			p.Joined, preview.Steps = &run, run.Steps
			preview.Findings = append(preview.Findings, steps.Warning("campaign.under-way", "", "This campaign has begun already. The button leads to it."))
			return p, nil
		}
		if run.State.Active() {
			return p.refuse(Busy(&run)), nil
		}
		if stage := run.Stage(); !c.Follows.IsZero() && stage != nil && stage.Pausing {
			return p.refuse(Refuse(Conflict, "A person has paused %s. Resume or cancel it.", run.Title)), nil
		}
		p.Displaces = &run
		preview.Findings = append(preview.Findings, steps.Warning("campaign.ends-paused", "",
			"This takes the place of the paused job %s, whose groups can then no longer be taken back together.", run.Title))
	}
	drawn := &campaignDraft{Env: env, Campaign: c, actor: actor, image: image, preview: preview}
	if err := drawn.draw(ctx); err != nil || preview.Findings.HasErrors() {
		return p, err
	}
	if stored == nil {
		preview.Key = plan.Key{Project: drawn.projects()[0], Kind: plan.CampaignKind, Name: document.Name}
		if p.Basis, _, err = basisOf(ctx, env.Store.Reads, preview.Key); err != nil {
			return nil, err
		}
	}
	p.Store = func(ctx context.Context, tx *db.Tx) error { return drawn.store(ctx, tx, stored) }
	return p, nil
}

func sameCampaign(a, b *plan.Campaign) bool { return bytes.Equal(a.JSON(), b.JSON()) }

// storedCampaign returns the campaign of a name, or nil. Only an operator of all its projects may replace it.
func (e *Env) storedCampaign(ctx context.Context, actor access.Actor, name string) (*db.Campaign, error) {
	stored, err := e.Store.Campaign(ctx, name)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if stored.Need(actor, access.Operator) != nil {
		return nil, access.Deny("There is a campaign named %s in a project where you are not an operator. Choose another name.", name)
	}
	return stored, nil
}

// campaignImage resolves the campaign's image, once. It returns nil, with an error among the findings, if there is none to take.
func (e *Env) campaignImage(ctx context.Context, actor access.Actor, link plan.Link, preview *job.Preview) (*computepb.Image, error) {
	refuse := func(format string, args ...any) (*computepb.Image, error) {
		fault := plan.Finding{Rule: "campaign.image", Severity: plan.Error, Field: "image", Message: fmt.Sprintf(format, args...)}
		preview.Findings = append(preview.Findings, preview.Campaign.Document.Locate(plan.Findings{fault})...)
		return nil, nil
	}
	if preview.Findings.HasErrors() {
		return nil, nil
	}
	if denied := e.forbiddenLink(actor, "", plan.Change{New: link.String()}); len(denied) > 0 {
		return refuse("%s", denied[0].Message)
	}
	image, err := e.Lookup.Image(ctx, link)
	switch state := image.GetDeprecated().GetState(); {
	case gcp.ClassOf(err) == gcp.NotFound:
		return refuse("Project %s has no image %s.", link.Project, link.Name)
	case err != nil:
		return nil, err
	case image.GetFamily() == "":
		return refuse("Image %s is in no family, so Drover cannot tell which groups it is for. For one group, use drover rollout NAME --image.", link.Name)
	case state == "OBSOLETE" || state == "DELETED":
		return refuse("Image %s is %s, so Google makes no VM from it.", link.Name, state)
	}
	link.Name = image.GetName()
	preview.Campaign.Image, preview.Campaign.Made = link, gcp.Time(image.GetCreationTimestamp())
	return image, nil
}

// store fails with ErrOvertaken if the campaign has been stored since it was read.
func (d *campaignDraft) store(ctx context.Context, tx *db.Tx, read *db.Campaign) error {
	c, err := tx.Campaign(ctx, d.Document.Name)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return err
	}
	if (c == nil) != (read == nil) || c != nil && (!c.AppliedAt.Equal(read.AppliedAt) || !sameCampaign(c.Document, read.Document)) {
		return ErrOvertaken
	}
	if c == nil || c.Document.ImageLink() != d.Document.ImageLink() {
		c = &db.Campaign{}
	}
	c.Projects = []string{d.preview.Key.Project}
	for _, project := range d.projects() {
		if !slices.Contains(c.Projects, project) {
			c.Projects = append(c.Projects, project)
		}
	}
	c.Try(d.preview.Campaign.Image, d.preview.Campaign.Made)
	if !d.Follows.IsZero() {
		return tx.SaveCampaign(ctx, c)
	}
	c.Document, c.Unproven, c.AppliedAt = d.Document, d.Unproven, time.Now()
	c.Actor, c.Person, c.NoDomain = d.actor.Name, d.actor.Person.Name, d.actor.Person.Domain == ""
	detail := "It runs when it is applied."
	if d.Document.Follow {
		detail = "It follows " + d.Document.ImageLink().String() + "."
	}
	return errors.Join(tx.SaveCampaign(ctx, c),
		tx.AuditIn(ctx, c.Projects, access.Entry{Actor: d.actor.Name, Deed: access.Campaigning, Outcome: access.Saved, Key: c.Key(), Detail: detail}))
}

// Turn returns the order for the job of one of a stage's groups.
func Turn(stage *job.CampaignStage, group *job.CampaignGroup) Order {
	to, over := stage.Image, group.From
	if stage.Back {
		to, over = over, to
	}
	return Order{
		Request: Apply{Change: Change{PlanID: group.PlanID, Image: to.String()}, OverImage: over},
		Consent: Consent{Unproven: stage.Unproven && !group.Gated},
	}
}
