package db

import (
	"context"
	"slices"
	"time"

	"drover/internal/access"
	"drover/internal/plan"
)

// Campaign is a campaign as it was last applied. It is stored as JSON.
type Campaign struct {
	Document *plan.Campaign `json:"document"`
	// Projects are those of its groups. The first never changes, and is that of its jobs.
	Projects []string `json:"projects"`
	// Actor applied it at AppliedAt, and Person answers for that actor. A campaign that follows runs in their name.
	Actor     string    `json:"actor"`
	Person    string    `json:"person"`
	NoDomain  bool      `json:"noDomain,omitempty"`
	AppliedAt time.Time `json:"appliedAt"`
	// Unproven is their choice to go past the first VM of a group whose health nothing reports.
	Unproven bool `json:"unproven,omitempty"`
	// Tried are the latest images that it has run with, or for which approval was refused. Newest is when the newest of them was made.
	Tried  []plan.Link `json:"tried,omitempty"`
	Newest time.Time   `json:"newest,omitzero"`
	// Obstacle says why it has not followed its family.
	Obstacle string `json:"obstacle,omitempty"`
}

// Key returns the key of the campaign's jobs.
func (c *Campaign) Key() plan.Key {
	return plan.Key{Project: c.Projects[0], Kind: plan.CampaignKind, Name: c.Document.Name}
}

// Need returns an *access.Denied unless the actor has at least a role in all of the campaign's projects.
func (c *Campaign) Need(actor access.Actor, role access.Role) error {
	return actor.NeedEach(role, c.Projects)
}

// IsNews reports whether an image is one that the campaign has not tried, and no older than those that it has.
func (c *Campaign) IsNews(image plan.Link, made time.Time) bool {
	return !slices.Contains(c.Tried, image) && !made.Before(c.Newest)
}

// Try notes that the campaign has had its go at an image.
func (c *Campaign) Try(image plan.Link, made time.Time) {
	const kept = 20
	if !slices.Contains(c.Tried, image) {
		c.Tried = append(c.Tried[max(0, len(c.Tried)-kept):], image)
	}
	if made.After(c.Newest) {
		c.Newest = made
	}
	c.Obstacle = ""
}

// Campaigns lists the campaigns by name.
func (r Reads) Campaigns(ctx context.Context) ([]Campaign, error) {
	return all(ctx, r, scanJSON[Campaign], `select body from campaigns order by name`)
}

// Campaign finds a campaign by its name.
func (r Reads) Campaign(ctx context.Context, name string) (*Campaign, error) {
	return first(ctx, r, scanJSON[Campaign], `select body from campaigns where name = $1`, name)
}

// SaveCampaign stores a campaign in place of any of its name.
func (tx *Tx) SaveCampaign(ctx context.Context, c *Campaign) error {
	return tx.exec(ctx, `insert into campaigns (name, body) values ($1, $2) on conflict (name) do update set body = $2`, c.Document.Name, asJSON(c))
}

// DeleteCampaign deletes a campaign. Its jobs stay.
func (tx *Tx) DeleteCampaign(ctx context.Context, name string) error {
	return tx.change(ctx, `delete from campaigns where name = $1`, name)
}
