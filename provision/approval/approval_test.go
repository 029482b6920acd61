package approval

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
)

func TestEveryProjectOfACampaignHearsOfABypass(t *testing.T) {
	ctx := t.Context()
	store, err := db.Open(ctx, filepath.Join(t.TempDir(), "drover.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	a := &db.Approval{Items: []db.ApprovalItem{{Key: plan.Key{Project: "dev", Kind: plan.CampaignKind, Name: "patch-day"}, Projects: []string{"dev", "prod"}}}}
	err = store.Write(ctx, func(tx *db.Tx) error {
		setUp := errors.Join(tx.AddApproval(ctx, a, nil), tx.SaveWebhook(ctx, &db.Webhook{Project: "prod", Topics: db.Topics}))
		_, err := Verdict{ID: a.ID, State: db.Bypassed, By: "owner", Reason: "an outage"}.Record(ctx, tx)
		return errors.Join(setUp, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	lines, err := store.AuditLog(ctx, db.AuditFilter{Scope: access.Scope{Projects: []string{"prod"}}, Limit: 10})
	if len(lines) != 1 || !strings.Contains(lines[0].Detail, "an outage") {
		t.Errorf("the audit log of prod has %+v, %v", lines, err)
	}
	notices, err := store.DueNotices(ctx)
	if len(notices) != 1 || !strings.Contains(notices[0].Message, "owner bypassed approval") {
		t.Errorf("the webhook of prod gets %+v, %v", notices, err)
	}
}
