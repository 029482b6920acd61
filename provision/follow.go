package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

// refusedFor is how long a campaign whose preview had an error is left alone, since a preview reads all of its groups.
const refusedFor = time.Minute

// followFamilies runs each campaign that follows a family which has a newer image. Several servers may do so at once:
// the second finds the first one's job or request.
func (s *Service) followFamilies(ctx context.Context) error {
	// The requests are read first, so that one which is rejected just now is seen either as pending or as tried.
	pending, err := s.store.PendingApprovals(ctx, access.Scope{All: true})
	if err != nil {
		return err
	}
	campaigns, err := s.store.Campaigns(ctx)
	for _, c := range campaigns {
		if c.Document.Follow && time.Since(s.refusedAt[c.Document.Name]) > refusedFor {
			err = errors.Join(err, s.follow(gcp.InBackground(ctx), &c, pending))
		}
	}
	return err
}

// follow keeps whatever stands in the way with the campaign, for its page, and tells the webhooks once.
func (s *Service) follow(ctx context.Context, c *db.Campaign, pending []db.Approval) error {
	image, err := s.newerImage(ctx, c)
	asksForIt := func(a db.Approval) bool { return a.Concerns(c.Key()) && slices.Contains(a.Items[0].Images, image.Name) }
	if err == nil && !image.IsZero() && !slices.ContainsFunc(pending, asksForIt) {
		err = s.runFor(ctx, c, image)
	}
	if ctx.Err() != nil || gcp.ClassOf(err).Passing() {
		return nil //nolint:nilerr // the next look tries again
	}
	if request.Refused(err, request.Invalid) {
		s.refusedAt[c.Document.Name] = time.Now()
	}
	obstacle := ""
	if err != nil {
		obstacle = err.Error()
	}
	if obstacle == c.Obstacle {
		return nil
	}
	err = s.store.Write(ctx, func(tx *db.Tx) error {
		now, err := tx.Campaign(ctx, c.Document.Name)
		if err != nil {
			return err
		}
		if now.Obstacle == "" && obstacle != "" {
			brief := "Campaign " + c.Document.Name + " cannot follow its family for now."
			err = tx.Announce(ctx, db.TopicJobFailed, c.Projects, brief+" "+obstacle, brief, "/campaigns")
		}
		now.Obstacle = obstacle
		return errors.Join(err, tx.SaveCampaign(ctx, now))
	})
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	return err
}

// newerImage returns the newest image of a campaign's family, unless that is no news to the campaign.
func (s *Service) newerImage(ctx context.Context, c *db.Campaign) (plan.Link, error) {
	link := c.Document.ImageLink()
	if link.Family() == "" {
		return plan.Link{}, nil
	}
	image, err := s.env.Lookup.Image(ctx, link)
	link.Name = image.GetName()
	if err != nil || !c.IsNews(link, gcp.Time(image.GetCreationTimestamp())) {
		return plan.Link{}, err
	}
	return link, nil
}

// runFor submits a campaign as whoever applied it.
func (s *Service) runFor(ctx context.Context, c *db.Campaign, image plan.Link) error {
	author, gone, err := approval.Follower(ctx, s.store.Reads, c)
	if err != nil {
		return err
	}
	if gone != "" {
		return request.Refuse(request.Conflict, "%s Apply the campaign again to have it follow in your name.", gone)
	}
	_, err = s.Submit(ctx, author, request.Campaign{Document: c.Document, Follows: image}, request.Consent{Unproven: c.Unproven})
	if _, filed := errors.AsType[*Awaiting](err); filed {
		return nil
	}
	return err
}

// noteRejected keeps a campaign that follows its family from asking for an image again. It ignores any other request.
func noteRejected(ctx context.Context, tx *db.Tx, rejected request.Request) error {
	run, isCampaign := rejected.(request.Campaign)
	if !isCampaign || run.Follows.IsZero() {
		return nil
	}
	c, err := tx.Campaign(ctx, run.Document.Name)
	if err != nil {
		return err
	}
	c.Try(run.Follows, c.Newest)
	return tx.SaveCampaign(ctx, c)
}
