package provision

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/provision/request"
	"drover/provision/steps"
)

// warnOfWaits says in each preview until when its job would wait, and in a campaign's what each group would wait for now.
func (s *Service) warnOfWaits(ctx context.Context, p *request.Proposal) error {
	freezes, err := s.store.Freezes(ctx)
	for _, part := range p.Parts() {
		preview := part.Preview
		if len(preview.Steps) == 0 || part.Joined != nil {
			continue
		}
		for _, project := range changedProjects(preview) {
			if wait := preview.Timing.Wait(time.Now(), project, freezes); !wait.IsZero() {
				preview.Findings = append(preview.Findings, steps.Warning("job.waits", "", "Nothing changes in %s at once. %s", project, wait))
			}
		}
	}
	return err
}

// changedProjects lists the projects in which a preview's job changes something.
func changedProjects(preview *job.Preview) (projects []string) {
	if preview.Campaign == nil {
		return []string{preview.Key.Project}
	}
	for _, move := range preview.Campaign.Moves() {
		projects = append(projects, move.Key.Project)
	}
	return collect.SortedSet(projects)
}

// GoAhead has a job that waits for a window or the end of a freeze wait no more. In a campaign that holds for the stage
// that it is at. It takes an admin and a reason, which is audited and announced.
func (s *Service) GoAhead(ctx context.Context, actor access.Actor, id, reason string) error {
	reason = strings.Join(strings.Fields(reason), " ")
	return s.write(ctx, func(tx *jobTx) error {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return request.Found(err, "job")
		}
		if err := actor.NeedEach(access.Admin, j.Projects()); err != nil {
			return err
		}
		switch {
		case s.readOnly:
			return errReadOnly
		case !slices.Contains(j.Commands(), job.GoAhead):
			return request.Refuse(request.Conflict, "The job is not waiting for a window or for the end of a freeze.")
		case reason == "" || utf8.RuneCountInString(reason) > maxReason:
			return request.Refuse(request.Invalid, "Say why this cannot wait, in at most %d characters.", maxReason)
		}
		tx.touched = append(tx.touched, j)
		word := actor.Name + " went ahead without waiting: " + reason
		err = errors.Join(tx.AddEvent(ctx, id, job.Warning, word),
			tx.Announce(ctx, db.TopicApproval, j.Projects(), j.Title+". "+word, j.Title+". "+word, "/jobs/"+id),
			tx.AuditJob(ctx, j, actor.Name, access.Commanding, access.Done, string(job.GoAhead)+": "+j.Title+". "+reason))
		if j.Kind == job.Campaign {
			return errors.Join(err, tx.SetCommand(ctx, id, job.GoAhead))
		}
		j.Timing.Exempt = true
		return errors.Join(err, tx.SetTiming(ctx, j), s.runner.Reconsider(ctx, tx.Tx, id))
	})
}
