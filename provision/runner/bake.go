package runner

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	// A bake looks at its groups bakeLooks times, but at least once in widestBakeGap. It starts again if one has gone
	// unseen for blindBake. Each group adds gapPerGroup to both, so that a large stage leaves the rate quotas to others.
	gapPerGroup   = 200 * time.Millisecond
	bakeLooks     = 20
	widestBakeGap = 15 * time.Second
	blindBake     = 2 * time.Minute
	looksAtOnce   = 16
)

// bake ends the stage once all its groups have been seen well from the start of the bake to its end.
func (w *work) bake(ctx context.Context) (time.Duration, error) {
	stage, now := w.Stage, time.Now()
	groups := stage.In(job.GroupDone, job.GroupCurrent)
	if stage.BakeFrom.IsZero() && len(groups) > 0 && w.mayBeUntried() {
		halted, err := w.haltIfUntried(ctx, groups)
		if gcp.ClassOf(err).Passing() && ctx.Err() == nil {
			return w.trouble(err), nil
		}
		if halted || err != nil {
			return 0, err
		}
	}
	if stage.BakeFrom.IsZero() && stage.Bake > 0 && len(groups) > 0 {
		stage.BakeFrom = now
		for _, group := range groups {
			group.SeenAt, group.Serving = time.Time{}, 0
		}
		w.say(job.Info, "Stage %s bakes for %s.", stage.Name, plan.FormatDuration(stage.Bake))
	}
	end, gap := stage.BakeFrom.Add(stage.Bake), min(max(stage.Bake/bakeLooks, time.Second), widestBakeGap)+w.crowdGap()
	unproven := slices.DeleteFunc(groups, func(group *job.CampaignGroup) bool { return !group.SeenAt.Before(end) })
	if stage.Bake == 0 || len(unproven) == 0 {
		w.end(job.StepDone, plan.Capitalize(stage.Progress())+".")
		w.say(job.Info, "%s is through: %s.", w.Title, stage.Progress())
		return 0, nil
	}
	if next := w.bakedAt.Add(gap); now.Before(next) && (now.Before(end) || !w.bakedAt.Before(end)) {
		return min(next.Sub(now), end.Sub(now).Abs()+time.Millisecond), nil
	}
	w.bakedAt = now
	return 0, w.lookAtAll(ctx, unproven)
}

func (w *work) crowdGap() time.Duration { return time.Duration(len(w.Stage.Groups)) * gapPerGroup }

// lookAtAll notes which groups are well and which in trouble. One that cannot be read for long counts as in trouble.
func (w *work) lookAtAll(ctx context.Context, groups []*job.CampaignGroup) error {
	stage, began := w.Stage, time.Now()
	troubles, failures := make([]string, len(groups)), make([]error, len(groups))
	err := parallel.Each(ctx, groups, looksAtOnce, func(ctx context.Context, i int, group *job.CampaignGroup) error {
		troubles[i], failures[i] = w.troubleOf(ctx, group, began)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	var unread error
	for i, group := range groups {
		switch {
		case failures[i] != nil && !w.troubledFor(patience):
			unread = fmt.Errorf("reading %s for the bake: %w", group.Key.Name, failures[i])
		case failures[i] != nil:
			w.troubled(group, "Its health could not be read: "+sentence(failures[i].Error()))
		case troubles[i] != "":
			w.troubled(group, troubles[i])
		case !stage.BakeFrom.IsZero() && began.Sub(later(group.SeenAt, stage.BakeFrom)) > blindBake+w.crowdGap():
			w.say(job.Warning, "%s went unwatched, so the bake starts again.", group.Key.Name)
			stage.BakeFrom, w.bakedAt = time.Time{}, time.Time{}
		default:
			group.SeenAt = began
		}
	}
	if unread != nil {
		w.trouble(unread)
		return nil
	}
	w.Status, w.TroubleSince = fmt.Sprintf("Stage %s bakes for %s.", stage.Name, plan.FormatDuration(stage.Bake)), time.Time{}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (w *work) troubled(group *job.CampaignGroup, why string) {
	group.State, group.Status = job.GroupTroubled, why
	w.say(job.Error, "%s fell into trouble during the bake. %s", group.Key.Name, why)
}

// troubleOf says what is wrong with a group that bakes, or returns "".
func (w *work) troubleOf(ctx context.Context, group *job.CampaignGroup, notBefore time.Time) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	stored, err := w.Store.Plan(ctx, group.PlanID)
	if errors.Is(err, db.ErrNotFound) || err == nil && stored.Applied == 0 {
		return "Its plan is no longer in place.", nil
	}
	if err != nil {
		return "", err
	}
	revision, err := w.Store.Revision(ctx, stored.ID, stored.Applied)
	if err != nil {
		return "", err
	}
	if image := revision.Resolved.BootImage(); image != w.Stage.Image {
		return "Another job has put it on " + image.Name + ".", nil
	}
	live, err := w.Fleet.Read(ctx, stored.Link, notBefore)
	if gcp.ClassOf(err) == gcp.NotFound {
		return "The group no longer exists.", nil
	}
	if err != nil {
		return "", err
	}
	others, err := w.Store.Jobs(ctx, db.JobFilter{Key: group.Key, NotWaiting: true, Limit: 1})
	if err != nil {
		return "", err
	}
	if trouble, err := w.leavesImage(ctx, live, others); trouble != "" || err != nil {
		return trouble, err
	}
	live = live.WithHook(w.askCheckHook(ctx, revision.Resolved.Rollout.CheckHook, w.job.ID, live, nil))
	disturbed := len(others) > 0 && (others[0].State.Active() || others[0].EndedAt.After(later(group.SeenAt, w.Stage.BakeFrom)))
	trouble, err := judgeBake(group, live, revision.Resolved.Spot() || disturbed)
	if trouble != "" || err != nil {
		return trouble, err
	}
	return w.metricTrouble(ctx, revision.Resolved.Rollout.Metrics, live)
}

// leavesImage says what is taking a group to another image while its plan still has the stage's, or returns "".
func (w *work) leavesImage(ctx context.Context, live *fleet.Group, jobs []job.Job) (string, error) {
	for _, other := range jobs {
		if other.Kind != job.Apply || other.State.Ended() || !other.Begun() {
			continue
		}
		revision, err := w.Store.Revision(ctx, other.PlanID, other.Revision)
		if err != nil {
			return "", err
		}
		if image := revision.Resolved.BootImage(); image != w.Stage.Image {
			return "Another job is putting it on " + image.Name + ".", nil
		}
	}
	template := w.Fleet.TemplateStatus(ctx, live.Newest().Template)
	if template.Value == nil {
		return "", template.Err
	}
	image := (&plan.Plan{Project: live.Link.Project, Instance: template.Value.GetProperties()}).BootImage()
	if image != w.Stage.Image && image.Family() == "" {
		return "It has been given " + template.Value.Link.Label() + ", which does not have the image.", nil
	}
	return "", nil
}

// metricTrouble asks a plan's metric gates about all the VMs of a group that bakes, and says which is out of bounds. A gate
// with no value is an error. One that compares with the old VMs is not asked, since there are none.
func (w *work) metricTrouble(ctx context.Context, gates []plan.MetricGate, live *fleet.Group) (trouble string, unread error) {
	names := plan.QueryNames{Group: live.Link}
	for _, vm := range live.VMs {
		names.NewVMs = append(names.NewVMs, vm.Link.Name)
	}
	for _, gate := range gates {
		if len(names.NewVMs) == 0 || gate.Query.Uses(plan.OldVMs) {
			continue
		}
		values, err := w.Metrics.Query(ctx, gate.Source, live.Link.Project, gate.Query.Fill(names), time.Now().Add(-gate.Lag()))
		value := gate.Worst(values)
		if value == nil {
			unread = fmt.Errorf("metric %s has no value: %w", gate.Name, cmp.Or(err, errors.New(gate.SourceLabel()+" has no data for the query")))
		} else if !gate.Admits(*value) {
			return fmt.Sprintf("Metric %s is %s, and must be %s.", gate.Name, plan.FormatMetric(*value), gate.Bounds()), nil
		}
	}
	return "", unread
}

// judgeBake finds trouble in a reading. A VM that an autoscaler has added and that is not up yet is none, and nor is
// one that is recreated for a reason which is no fault: a preemption, or somebody's job.
func judgeBake(group *job.CampaignGroup, live *fleet.Group, mayRecreate bool) (string, error) {
	for _, problem := range live.Trouble {
		if problem.Kind != fleet.Preempted && problem.Kind != fleet.Autoscaling {
			return problem.Cause, nil
		}
	}
	counts := live.Counts()
	if group.SeenAt.IsZero() {
		group.Serving = counts.Serving + counts.Failing
	}
	for _, vm := range live.VMs {
		if vm.GetCurrentAction() == "RECREATING" && !mayRecreate {
			return "Google had to repair " + vm.Link.Name + ".", nil
		}
		if vm.Report.State == health.Unhealthy && counts.Serving < min(group.Serving, counts.Target) {
			return fmt.Sprintf("%s is unhealthy: %s.", vm.Link.Name, vm.Report.Why), nil
		}
	}
	names, ids := checksums(live.VMs)
	repaired := !group.SeenAt.IsZero() && names == group.Names && ids != group.IDs
	if repaired && !mayRecreate {
		return "Google had to repair one of its VMs.", nil
	}
	group.Names, group.IDs = names, ids
	for _, source := range live.Sources() {
		if source.Err != nil {
			return "", source.Err
		}
	}
	return "", nil
}

// checksums sum up the names and the ids of the VMs that exist.
func checksums(vms []fleet.VM) (names, ids uint32) {
	for _, vm := range vms {
		if vm.GetId() != 0 {
			names = crc32.Update(names, crc32.IEEETable, []byte(vm.Link.Name))
			ids = crc32.Update(ids, crc32.IEEETable, binary.BigEndian.AppendUint64(nil, vm.GetId()))
		}
	}
	return names, ids
}
