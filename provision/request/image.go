package request

import (
	"context"
	"maps"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/lookup"
)

// pinsWith returns a plan's pins with an image in the place of whatever its boot disk names. What the plan states stays
// as it is, so that its unchanged file keeps the image.
func (e *Env) pinsWith(ctx context.Context, actor access.Actor, h history, text string) (map[plan.Link]plan.Link, error) {
	stated := h.current().Stated
	named, image := stated.BootImage(), stated.ImageLink(text)
	switch denied := e.forbiddenLink(actor, stated.Project, plan.Change{New: image.String()}); {
	case !stated.Kind.Info().Rolls || named.IsZero():
		return nil, Refuse(Invalid, "Only a group whose plan names its boot image can be given another, and %s is not one.", stated.Name)
	case !image.IsImage():
		return nil, Refuse(Invalid, "%s is not an image. Give its name, or a link such as projects/PROJECT/global/images/IMAGE.", plan.Quote(text))
	case len(denied) > 0:
		return nil, access.Deny("%s", denied[0].Message)
	}
	if family := image.Family(); family != "" {
		newest, err := e.Lookup.Image(lookup.Fresh(ctx), image)
		if gcp.ClassOf(err) == gcp.NotFound {
			return nil, Refuse(Invalid, "Project %s has no image in the family %s.", image.Project, family)
		}
		if err != nil {
			return nil, err
		}
		image.Name = newest.GetName()
	}
	pins := plan.Pins(stated, h.current().Resolved)
	pins[named] = image
	return pins, nil
}

// pinsOfStored returns the pins of the stored revision that a candidate names. One that was only saved, while a job moved
// the plan to other images, has the old ones. It gets those in place, as it would have a moment later, and the candidate is
// left without a revision, so that a new one is made. So it is if a family has yet to be pinned.
func (e *Env) pinsOfStored(ctx context.Context, c *candidate) (map[plan.Link]plan.Link, error) {
	edit := c.revision
	own := plan.Pins(edit.Stated, edit.Resolved)
	if edit.Number > c.plan.Applied && c.inJob == nil && len(unpinned(edit)) > 0 {
		c.revision = nil
	}
	if c.applied == nil || edit.Number <= c.applied.Number {
		return own, nil
	}
	tries, err := e.Store.LastTries(ctx, edit.PlanID, db.Span{Oldest: c.applied.Number, Newest: edit.Number})
	tried := slices.ContainsFunc(tries, func(j job.Job) bool { return j.Revision == edit.Number })
	overtaken := slices.ContainsFunc(tries, func(j job.Job) bool { return j.Revision == c.applied.Number && savedDuring(edit, j) })
	if tried || !overtaken {
		return own, err
	}
	pins, inPlace := maps.Clone(own), plan.Pins(c.applied.Stated, c.applied.Resolved)
	for _, named := range edit.Stated.Images() {
		if image, pinned := inPlace[named]; pinned {
			pins[named] = image
		} else if slices.Contains(c.applied.Resolved.Images(), named) {
			delete(pins, named)
		}
	}
	if !maps.Equal(pins, own) {
		c.revision = nil
	}
	return pins, nil
}

// unpinned lists the families that could not be read when a revision was resolved.
func unpinned(revision *db.Revision) []plan.Link {
	return slices.DeleteFunc(revision.Resolved.Images(), func(image plan.Link) bool { return image.Family() == "" })
}

func savedDuring(revision *db.Revision, j job.Job) bool {
	return !revision.CreatedAt.Before(j.CreatedAt) && (!j.State.Ended() || revision.CreatedAt.Before(j.EndedAt))
}

// withoutFamilies returns the pins that stay when a plan moves to its families' newest images.
func withoutFamilies(pins map[plan.Link]plan.Link) map[plan.Link]plan.Link {
	maps.DeleteFunc(pins, func(named, _ plan.Link) bool { return named.Family() != "" })
	return pins
}

// checkOverImage refuses to change a group's image if somebody else has since, or if there is no group to change.
func (c *candidate) checkOverImage(over plan.Link) *Refusal {
	if c.applied == nil {
		return Refuse(Conflict, "The plan of %s is no longer in place.", c.plan.Key.Name)
	}
	if now := c.applied.Resolved.BootImage(); now != over && now != c.revision.Resolved.BootImage() {
		return Refuse(Conflict, "Another job has put %s on %s since this was asked for, and going on would undo that.", c.plan.Key.Name, now.Name)
	}
	return nil
}

// makesAnew reports whether a preview makes a group that takes the place of none.
func makesAnew(preview *job.Preview) bool {
	return preview.Replacement == nil && slices.ContainsFunc(preview.Steps, func(step job.Step) bool { return step.Makes(plan.Groups) })
}

// timingOf returns the timing of a job with some steps. A plan's window holds for its rollouts alone.
func timingOf(p *plan.Plan, steps []job.Step) job.Timing {
	if p == nil || job.RolloutOf(steps) == nil {
		return job.Timing{}
	}
	return job.Timing{}.Within(p.Rollout.Window)
}
