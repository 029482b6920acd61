package gcp

import (
	"context"

	iam "google.golang.org/api/iam/v1"

	"drover/internal/job"
	"drover/internal/plan"
)

func (c *Client) accountID(ctx context.Context, l plan.Link) (uint64, error) {
	account, err := read(ctx, func() (*iam.ServiceAccount, error) {
		return c.accounts.Projects.ServiceAccounts.Get(l.String()).Context(ctx).Do()
	})
	if err != nil {
		return 0, err
	}
	return fold(account.UniqueId), nil
}

func (c *Client) sendAccount(ctx context.Context, call job.Call) (Operation, error) {
	accounts, l, done := c.accounts.Projects.ServiceAccounts, call.Target, Operation{Done: true}
	var err error
	switch call.Verb {
	case job.Insert:
		var made *iam.ServiceAccount
		if made, err = accounts.Create("projects/"+l.Project, &iam.CreateServiceAccountRequest{}).Context(ctx).Do(); err == nil {
			done.TargetID = fold(made.UniqueId)
		}
	case job.Patch:
		_, err = accounts.Patch(l.String(), &iam.PatchServiceAccountRequest{}).Context(ctx).Do()
	case job.Delete:
		_, err = accounts.Delete(l.String()).Context(ctx).Do()
	default:
		err = unsupported(string(call.Verb), l)
	}
	return done, classify(err)
}
