package team

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"drover/db"
	"drover/internal/plan"
)

const (
	// Slack takes about one message a second.
	roundEvery  = time.Second
	postTimeout = 10 * time.Second
	// The wait after a try doubles from firstWait, so a notice is given up after about an hour.
	firstWait = 15 * time.Second
	maxTries  = 9
)

// Courier carries the outbox to the webhooks. A notice arrives at least once, unless its webhook stays down. Several
// servers may each run one.
type Courier struct {
	Store *db.Store
	// Origin is where readers reach Drover. Without one, a notice has no link.
	Origin string
	// Transport replaces the network.
	Transport http.RoundTripper
	Log       *slog.Logger
}

// Run delivers notices until ctx ends.
func (c Courier) Run(ctx context.Context) {
	rounds := time.NewTicker(roundEvery)
	defer rounds.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-rounds.C:
		}
		due, err := c.Store.DueNotices(ctx)
		c.report(ctx, err)
		var round sync.WaitGroup
		for _, notice := range due {
			round.Go(func() { c.report(ctx, c.deliver(ctx, notice)) })
		}
		round.Wait()
	}
}

func (c Courier) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.Log.WarnContext(ctx, "a notification was not delivered", "error", err)
	}
}

func (c Courier) deliver(ctx context.Context, notice db.Notice) error {
	err := c.Store.Write(ctx, func(tx *db.Tx) error { return tx.ClaimNotice(ctx, notice, firstWait<<min(notice.Tries, maxTries)) })
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	fault, failure := c.post(ctx, notice), ""
	if fault != nil {
		failure, fault = fault.Error(), fmt.Errorf("the webhook of %s: %w", notice.Project, fault)
	}
	return errors.Join(fault, c.Store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.NoteDelivery(ctx, notice, failure); err != nil || fault != nil && notice.Tries+1 < maxTries {
			return err
		}
		return tx.DeleteNotice(ctx, notice)
	}))
}

// slackText keeps text from becoming a link or a mention.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// post never names the address in its error.
func (c Courier) post(ctx context.Context, notice db.Notice) error {
	text := slackText.Replace(plan.Inert(notice.Message))
	if c.Origin != "" {
		text += " <" + c.Origin + notice.Path + "|Open in Drover>"
	}
	body, _ := json.Marshal(map[string]string{"text": text}) // text always marshals
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, notice.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("its address cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: c.Transport, Timeout: postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil { // a *url.Error, which names the address
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
