package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"drover/handlers/api"
	"drover/internal/sandbox"
)

// The first group of the first stage is soak-0.
const campaignFile = `
kind: campaign
name: soak
image: projects/demo-project/global/images/family/soak
stages:
  - {name: first, select: {names: ["soak-?"]}, parallel: 5, bake: 2s}
  - {name: rest, select: {names: ["*"]}, parallel: 100}
`

// campaigns sees a broken image halt at one group, and then a sound one reach each group by exactly one job.
func (s *soak) campaigns(ctx context.Context, cloud *sandbox.Cloud) error {
	halted, err := s.campaign(ctx, cloud, "soak-3", sandbox.Broken)
	if err != nil {
		return err
	}
	if err := s.wantChildren(ctx, halted, "paused", 1); err != nil {
		return err
	}
	finished, err := s.campaign(ctx, cloud, "soak-4", sandbox.Sound)
	if err != nil {
		return err
	}
	return s.wantChildren(ctx, finished, "succeeded", *groups)
}

// campaign publishes an image, and follows its campaign until that ends or halts. No server is killed while the campaign
// is asked for, since reading all its groups may take longer than one lives.
func (s *soak) campaign(ctx context.Context, cloud *sandbox.Cloud, image string, behaviour sandbox.Behaviour) (j api.Job, err error) {
	if err := cloud.AddImage(image, "soak", behaviour); err != nil {
		return j, err
	}
	var started api.Started
	s.spared.Store(true)
	err = s.ask(ctx, "POST", "/apply", campaignFile, &started)
	s.spared.Store(false)
	if err != nil {
		return j, err
	}
	if len(started.Jobs) == 0 {
		return j, fmt.Errorf("the campaign of %s started no job", image)
	}
	return s.await(ctx, started.Jobs[0])
}

func (s *soak) wantChildren(ctx context.Context, campaign api.Job, state string, want int) error {
	if campaign.State != state {
		return fmt.Errorf("%s is %s, not %s: %s", campaign.Title, campaign.State, state, campaign.Outcome)
	}
	var jobs []api.Job
	if err := s.ask(ctx, "GET", "/jobs?limit=1000", "", &jobs); err != nil {
		return err
	}
	children := slices.DeleteFunc(jobs, func(j api.Job) bool { return j.ParentID != campaign.ID })
	if len(children) != want {
		return fmt.Errorf("%s made %d jobs, not %d", campaign.Title, len(children), want)
	}
	s.jobs.Add(int64(1 + want))
	fmt.Printf("%s is %s after %s: %s\n", campaign.Title, state, time.Since(campaign.CreatedAt).Round(time.Second), campaign.Outcome)
	return nil
}
