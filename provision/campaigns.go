package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// Campaign is a stored campaign with its latest run, which may be nil.
type Campaign struct {
	db.Campaign
	Run *job.Job
	// Newer is an image of its family that it has not tried, or the zero link.
	Newer plan.Link
}

// Campaigns lists the campaigns that lie wholly in the actor's projects, by name.
func (s *Service) Campaigns(ctx context.Context, actor access.Actor) (campaigns []Campaign, err error) {
	stored, err := s.store.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	for _, one := range stored {
		if one.Need(actor, access.Viewer) != nil {
			continue
		}
		c := Campaign{Campaign: one}
		runs, err := s.Jobs(ctx, actor, db.JobFilter{Key: one.Key(), Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(runs) > 0 {
			c.Run = &runs[0]
		}
		c.Newer, _ = s.newerImage(ctx, &one) // a family that cannot be read offers nothing
		campaigns = append(campaigns, c)
	}
	return campaigns, nil
}

// Campaign finds a campaign in all of whose projects the actor has at least a role.
func (s *Service) Campaign(ctx context.Context, actor access.Actor, role access.Role, name string) (*db.Campaign, error) {
	c, err := s.store.Campaign(ctx, name)
	if err != nil {
		return nil, request.Found(err, "campaign")
	}
	if err := c.Need(actor, role); err != nil {
		return nil, err
	}
	return c, nil
}

// Unfollow has a campaign run only when it is applied. A run that has started goes on.
func (s *Service) Unfollow(ctx context.Context, actor access.Actor, name string) error {
	return s.changeCampaign(ctx, actor, name, access.Saved, "It no longer follows its family.", func(tx *db.Tx, c *db.Campaign) error {
		c.Document.Follow, c.Obstacle = false, ""
		return tx.SaveCampaign(ctx, c)
	})
}

// DeleteCampaign forgets a campaign whose runs have ended. They stay among the jobs, and no group changes.
func (s *Service) DeleteCampaign(ctx context.Context, actor access.Actor, name string) error {
	return s.changeCampaign(ctx, actor, name, access.Removed, "The campaign has been deleted.", func(tx *db.Tx, c *db.Campaign) error {
		open, err := tx.Jobs(ctx, db.JobFilter{Key: c.Key(), NotEnded: true})
		if len(open) > 0 {
			return request.Refuse(request.Conflict, "%s has not ended. Cancel it first.", open[0].Title)
		}
		return errors.Join(err, tx.DeleteCampaign(ctx, name))
	})
}

func (s *Service) changeCampaign(ctx context.Context, actor access.Actor, name, outcome, detail string, change func(*db.Tx, *db.Campaign) error) error {
	return s.store.Write(ctx, func(tx *db.Tx) error {
		c, err := tx.Campaign(ctx, name)
		if err != nil {
			return request.Found(err, "campaign")
		}
		if err := c.Need(actor, access.Operator); err != nil {
			return err
		}
		if err := change(tx, c); err != nil {
			return err
		}
		return errors.Join(lapse(ctx, tx, c.Key(), detail),
			tx.AuditIn(ctx, c.Projects, access.Entry{Actor: actor.Name, Deed: access.Campaigning, Outcome: outcome, Key: c.Key(), Detail: detail}))
	})
}

// ChildrenUnderWay returns by id the jobs of a campaign's groups that are moving or have failed.
func (s *Service) ChildrenUnderWay(ctx context.Context, actor access.Actor, campaign *job.Job) (map[string]*job.Job, error) {
	children := map[string]*job.Job{}
	for _, step := range campaign.Steps {
		for _, group := range step.Stage.In(job.GroupMoving, job.GroupFailed) {
			child, err := s.Job(ctx, actor, group.Child)
			if err != nil {
				return nil, err
			}
			children[child.ID] = child
		}
	}
	return children, nil
}

// GroupsOn returns the plans in place of the actor's groups that boot from a family, or from an image's family.
func (s *Service) GroupsOn(ctx context.Context, actor access.Actor, image plan.Link) (groups []*plan.Plan, err error) {
	familyOf := func(link plan.Link) string {
		if link.Family() != "" {
			return link.Family()
		}
		found, _ := s.env.Lookup.Image(ctx, link) // one that cannot be read is in no family
		return found.GetFamily()
	}
	family := familyOf(image)
	if family == "" {
		return nil, nil
	}
	plans, err := s.store.Plans(ctx)
	if err != nil {
		return nil, err
	}
	for _, stored := range slices.DeleteFunc(plans, func(p db.Plan) bool { return p.Applied == 0 || !p.Key.Kind.Info().Rolls }) {
		if !actor.Is(access.Operator, stored.Key.Project) {
			continue
		}
		revision, err := s.store.Revision(ctx, stored.ID, stored.Applied)
		if err != nil {
			return nil, err
		}
		if named := revision.Stated.BootImage(); named.Project == image.Project && familyOf(named) == family {
			groups = append(groups, revision.Stated)
		}
	}
	return groups, nil
}

// addChild stores the job of a group whose turn in a campaign has come. It waits until startChild has decided it.
func (s *Service) addChild(ctx context.Context, inner *db.Tx, parent *job.Job, stage *job.CampaignStage, group *job.CampaignGroup) error {
	child := &job.Job{Kind: job.Apply, Title: fmt.Sprintf("Roll out %s to group %s", stage.Image.Name, group.Key.Name),
		Key: group.Key, PlanID: group.PlanID, Actor: parent.Actor, ParentID: parent.ID, Steps: group.Bounds, Timing: stage.Timing}
	if stage.Back {
		child.Title = fmt.Sprintf("Take group %s back to %s", group.Key.Name, group.From.Name)
	}
	tx := &jobTx{Tx: inner, runner: s.runner}
	if err := tx.addWaiting(ctx, child, request.Turn(stage, group)); err != nil {
		return err
	}
	group.Child = child.ID
	return nil
}
