package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Kept lists the disks and addresses that jobs have left behind of a group, or of every group if the link is zero.
func (s *Service) Kept(ctx context.Context, actor access.Actor, group plan.Link) ([]fleet.Kept, error) {
	if !group.IsZero() {
		if err := actor.Need(access.Viewer, group.Project); err != nil {
			return nil, err
		}
	}
	notes, err := s.store.Kept(ctx, group)
	if err != nil {
		return nil, err
	}
	visible := s.Projects(ctx, actor)
	notes = slices.DeleteFunc(notes, func(note job.Kept) bool { return !slices.Contains(visible, note.Group.Project) })
	left, gone := s.env.Fleet.KeptStatus(ctx, notes)
	// A young note may be of a disk that its job has yet to make.
	gone = slices.DeleteFunc(gone, func(note job.Kept) bool { return time.Since(note.Since) < time.Hour })
	if len(gone) == 0 {
		return left, nil
	}
	return left, s.store.Write(ctx, func(tx *db.Tx) error {
		current, err := tx.Kept(ctx, group)
		for _, note := range gone {
			if slices.ContainsFunc(current, func(now job.Kept) bool { return now.Link == note.Link && now.Since.Equal(note.Since) }) {
				err = errors.Join(err, tx.ForgetKept(ctx, note.Link))
			}
		}
		return err
	})
}
