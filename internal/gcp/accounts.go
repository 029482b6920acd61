package gcp

import (
	"context"
	"net/http"

	iam "google.golang.org/api/iam/v1"

	"drover/internal/plan"
)

func (c *Client) accountID(ctx context.Context, l plan.Link) (uint64, error) {
	account, err := do(ctx, c.accounts.Projects.ServiceAccounts.Get(l.String()).Context(ctx).Do)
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
