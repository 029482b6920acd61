package gcp

import (
	"context"
	"net/http"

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
	return idOfAccount(account)
}

// idOfAccount fails for an account without an id, for the reason that checkNamed gives.
func idOfAccount(account *iam.ServiceAccount) (uint64, error) {
	if account.UniqueId == "" {
		return 0, foreignAnswer(http.StatusOK, nil)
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
			done.TargetID, err = idOfAccount(made)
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
