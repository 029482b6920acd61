package db

import (
	"context"

	"drover/internal/job"
	"drover/internal/plan"
)

// Kept lists what jobs have left behind of a group, or of every group if the link is zero.
func (r Reads) Kept(ctx context.Context, group plan.Link) ([]job.Kept, error) {
	if group.IsZero() {
		return all(ctx, r, scanJSON[job.Kept], `select body from kept order by group_link, link`)
	}
	return all(ctx, r, scanJSON[job.Kept], `select body from kept where group_link = $1 order by link`, group.String())
}

// Keep notes a disk or an address that may be left behind, in place of any earlier note of it.
func (tx *Tx) Keep(ctx context.Context, kept job.Kept) error {
	return tx.exec(ctx, `insert into kept (link, group_link, body) values ($1, $2, $3) on conflict (link) do update set group_link = $2, body = $3`,
		kept.Link.String(), kept.Group.String(), asJSON(&kept))
}

// ForgetKept removes the note of something that no longer exists.
func (tx *Tx) ForgetKept(ctx context.Context, link plan.Link) error {
	return tx.exec(ctx, `delete from kept where link = $1`, link.String())
}
