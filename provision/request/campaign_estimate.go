package request

import (
	"cmp"
	"context"
	"slices"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan/check"
	"drover/provision/steps"
)

// usualBoot is how long a VM is taken to need until it serves, for a group whose jobs have not shown it. A job that shows
// less than shortestBoot began to wait when the VMs were up already.
const (
	usualBoot    = 2 * time.Minute
	shortestBoot = 5 * time.Second
)

// addQuotas finds the most of each quota that any stage's surges take together, and warns where that is more than is left.
func (d *campaignDraft) addQuotas() {
	var peaks []job.QuotaPeak
	for _, stage := range d.preview.Campaign.Stages {
		first := min(1, len(stage.Previews))
		peaks = slices.Concat(peaks, peaksOf(stage.Previews[:first], 1), peaksOf(stage.Previews[first:], stage.Parallel))
	}
	byQuota := func(a, b job.QuotaPeak) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Metric, b.Metric))
	}
	slices.SortFunc(peaks, func(a, b job.QuotaPeak) int { return cmp.Or(byQuota(a, b), cmp.Compare(b.Peak, a.Peak)) })
	d.preview.Campaign.Quotas = slices.CompactFunc(peaks, func(a, b job.QuotaPeak) bool { return byQuota(a, b) == 0 })
	for _, quota := range d.preview.Campaign.Quotas {
		if quota.Peak > quota.Left {
			d.preview.Findings = append(d.preview.Findings, steps.Warning("campaign.quota", "",
				"Groups that move together may add VMs that need %.0f of the quota %s, and %s has %.0f left. Lower parallel, or ask Google for more.",
				quota.Peak, quota.Metric, cmp.Or(quota.Location, quota.Project), quota.Left))
		}
	}
}

// peaksOf returns the most of each quota that some groups take if so many of them move at once.
func peaksOf(previews []*job.Preview, atOnce int) (peaks []job.QuotaPeak) {
	for quota, takes := range surgesOf(previews) {
		slices.Sort(takes)
		for _, take := range takes[max(0, len(takes)-atOnce):] {
			quota.Peak += take
		}
		peaks = append(peaks, quota)
	}
	return peaks
}

// surgesOf returns, for each quota, what the added VMs of each group take of it.
func surgesOf(previews []*job.Preview) map[job.QuotaPeak][]float64 {
	surges := map[job.QuotaPeak][]float64{}
	for _, preview := range previews {
		if preview == nil {
			continue
		}
		added := addedVMs(job.RolloutOf(preview.Steps))
		if added == 0 {
			continue
		}
		for _, need := range check.Needs(preview.Plan, preview.Facts) {
			quota := job.QuotaPeak{Project: preview.Key.Project, Location: need.Region, Metric: need.Metric, Left: max(need.Left, 0)}
			surges[quota] = append(surges[quota], need.Each*float64(added))
		}
	}
	return surges
}

// addedVMs is the most VMs that a rollout runs beyond its group's size.
func addedVMs(r *job.Rollout) (added int) {
	if r.Growth != nil {
		return r.Growth.Size
	}
	before := 0
	for _, stage := range r.Stages {
		added, before = max(added, min(stage.VMs-before, r.Surge)), stage.VMs
	}
	return added
}

// addTimes works out how long each stage should take: its first group, the others in as many lanes as it allows, and its bake.
func (d *campaignDraft) addTimes(ctx context.Context) error {
	if len(d.preview.Steps) == 0 {
		return nil
	}
	for i, stage := range d.preview.Campaign.Stages {
		var first time.Duration
		lanes := make([]time.Duration, min(stage.Parallel, len(stage.Groups)+1))
		for n, preview := range stage.Previews {
			if preview == nil {
				continue
			}
			boot, err := d.bootTime(ctx, preview.PlanID)
			if err != nil {
				return err
			}
			takes := rolloutTime(job.RolloutOf(preview.Steps), max(boot, shortestBoot))
			if n == 0 {
				first = takes
				continue
			}
			lanes[slices.Index(lanes, slices.Min(lanes))] += takes
		}
		takes := first + slices.Max(lanes) + stage.Bake
		d.preview.Campaign.Stages[i].Takes = takes
		d.preview.Campaign.Takes += takes
	}
	return nil
}

// rolloutTime allows a boot for each batch of VMs, half as much again for the VMs that go, and each step's soak.
func rolloutTime(r *job.Rollout, boot time.Duration) (takes time.Duration) {
	before, batch := 0, max(1, r.Surge, r.Batch)
	for _, stage := range r.Stages {
		batches := (stage.VMs - before + batch - 1) / batch
		if r.Growth != nil {
			batches = 1
		}
		takes, before = takes+time.Duration(batches)*boot*3/2+r.Soak, stage.VMs
	}
	return takes
}

// bootTime is how long a plan's new VMs took to serve in the last job that shows it.
func (d *campaignDraft) bootTime(ctx context.Context, planID string) (time.Duration, error) {
	const lately = 5
	jobs, err := d.Store.Jobs(ctx, db.JobFilter{PlanID: planID, State: job.Succeeded, Limit: lately})
	for _, j := range jobs {
		if r := j.Rollout(); r != nil && len(r.Stages) > 0 && r.Stages[0].SoakFrom.After(r.Stages[0].StartedAt) {
			return min(r.Stages[0].SoakFrom.Sub(r.Stages[0].StartedAt), r.Deadline), nil
		}
		for _, step := range j.Steps {
			if step.Await != nil && !step.Await.Group.IsZero() && j.Revision == 1 {
				return step.EndedAt.Sub(step.StartedAt), nil
			}
		}
	}
	return usualBoot, err
}
