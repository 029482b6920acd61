package demo

import (
	"context"
	"errors"
	"strconv"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision"
	"drover/provision/request"
)

// addCampaign makes five groups on one family, and a campaign for which that family then gets a newer image.
func (w *World) addCampaign(ctx context.Context, service *provision.Service) error {
	if err := w.sandbox.AddImage("base-v1", "base", sandbox.Sound); err != nil {
		return err
	}
	var jobs []*job.Job
	for _, group := range []struct {
		name, env, location string
		size                int
	}{
		{"orders-staging", "staging", "us-central1-a", 1}, {"search-staging", "staging", "us-central1-a", 1},
		{"orders-eu", "prod", "europe-west4-a", 2}, {"orders-us", "prod", "us-east1-b", 2}, {"search-us", "prod", "us-east1-b", 2},
	} {
		stated, _ := plan.Parse(read("orders"))
		stated.Name, stated.Location = group.name, group.location
		if err := errors.Join(stated.Set("instance.labels.env", group.env), stated.Set("group.targetSize", strconv.Itoa(group.size))); err != nil {
			return err
		}
		started, err := service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: stated}}, request.Consent{})
		if err != nil {
			return err
		}
		jobs = append(jobs, started.Job())
	}
	if err := succeed(ctx, service, jobs...); err != nil {
		return err
	}
	campaign, _ := plan.ParseCampaign(read("patch-day"))
	if _, err := service.Submit(ctx, access.Owner, request.Campaign{Document: campaign}, request.Consent{}); err != nil {
		return err
	}
	return w.sandbox.AddImage("base-v2", "base", sandbox.Sound)
}
