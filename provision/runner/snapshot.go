package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// limitRetry is how often a snapshot is asked for while its disk has had the six of an hour.
	limitRetry = 2 * time.Minute
	// operationGlance cuts short the wait for a snapshot's operation, so that the step goes on watching its group.
	operationGlance = 2 * time.Second
)

// snapshot takes the step's one snapshot, and waits until it is ready.
func (w *work) snapshot(ctx context.Context) error {
	for {
		cancelled, err := w.cancelled(ctx)
		if err != nil {
			return err
		}
		if cancelled {
			w.end(job.StepSkipped, "Cancelled. A snapshot that Google has begun is finished all the same.")
			return nil
		}
		failure, err := w.advanceSnapshot(ctx, w.Snapshot)
		switch {
		case err != nil:
			return err
		case failure != nil:
			w.fail(failure)
			return nil
		case w.Snapshot.Ready:
			w.end(job.StepDone, w.Snapshot.Link.Name)
			return nil
		}
		if err := w.rest(ctx, pollAfter(w.StartedAt)); err != nil {
			return err
		}
	}
}

// advanceSnapshots moves the snapshots of a taken VM on, and returns how long to wait before the next look.
func (w *work) advanceSnapshots(ctx context.Context, snapshots []job.Snapshot) (pause time.Duration, failure, err error) {
	for i := range snapshots {
		if failure, err = w.advanceSnapshot(ctx, &snapshots[i]); failure != nil || err != nil {
			return 0, failure, err
		}
		if !snapshots[i].Ready {
			pause = max(pause, min(pollAfter(w.StartedAt), widestGap))
		}
	}
	return pause, nil, nil
}

// snapshotFailure says in a sentence that a VM was left alone for want of a snapshot, and finds the remedy.
func (w *work) snapshotFailure(snapshots []job.Snapshot, failure error) string {
	w.Remedy, w.Command = gcp.Explain(failure, w.job.Key.Project)
	return fmt.Sprintf("%s is untouched, since it could not be given a snapshot first: %s", snapshots[0].Member, sentence(failure.Error()))
}

// advanceSnapshot does the next thing for a snapshot. It waits out Google's limit, and errors that may pass.
func (w *work) advanceSnapshot(ctx context.Context, s *job.Snapshot) (failure, err error) {
	if s.Ready {
		return nil, nil
	}
	if time.Now().Before(s.RetryAt) {
		w.Status = limitReached(s)
		return nil, nil
	}
	if s.Link.IsZero() {
		s.RequestID = uuid.NewString()
		s.Link = plan.Link{Project: s.Group.Project, Collection: plan.Snapshots, Name: snapshotName(s, time.Now())}
		if err := w.save(ctx); err != nil {
			return nil, err
		}
	}
	failure = w.trySnapshot(ctx, s)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case gcp.TooFrequent(failure):
		w.Status = limitReached(s)
		if s.RetryAt.IsZero() {
			w.say(job.Info, "%s", w.Status)
		}
		s.Link, s.Operation, s.RetryAt = plan.Link{}, plan.Link{}, time.Now().Add(limitRetry)
	case gcp.ClassOf(failure).Passing() && (s.TroubleSince.IsZero() || time.Since(s.TroubleSince) < patience):
		s.TroubleSince, w.Status = cmp.Or(s.TroubleSince, time.Now()), "Trying again: "+failure.Error()
		return nil, nil
	case failure != nil:
		return failure, nil
	}
	s.TroubleSince = time.Time{}
	return nil, nil
}

func limitReached(s *job.Snapshot) string {
	return fmt.Sprintf("Google takes at most six snapshots of a disk in an hour, and %s has had them. Waiting for that to pass.", s.Disk.Name)
}

func snapshotName(s *job.Snapshot, now time.Time) string {
	const room = 63 - len("-060102-150405-abcd")
	of := s.Member + "-" + fleet.NamePart(s.Device)
	return strings.TrimRight(of[:min(len(of), room)], "-") + now.UTC().Format("-060102-150405-") + s.RequestID[:4]
}

// trySnapshot goes by the snapshot itself, whose name is new, so that a call is sent again only if it made none.
func (w *work) trySnapshot(ctx context.Context, s *job.Snapshot) error {
	found, err := w.Cloud.Snapshot(ctx, s.Link)
	switch {
	case gcp.ClassOf(err) == gcp.NotFound && s.Operation.IsZero():
		return w.sendSnapshot(ctx, s)
	case gcp.ClassOf(err) == gcp.NotFound:
		return w.glanceAtSnapshot(ctx, s)
	case err != nil:
		return err
	case found.GetStatus() == "READY":
		s.Ready = true
		w.Fleet.Changed(s.Link)
		w.say(job.Info, "Snapshot %s is ready.", s.Link.Name)
	case found.GetStatus() == "FAILED" || found.GetStatus() == "DELETING":
		return fmt.Errorf("snapshot %s is %s at Google", s.Link.Name, found.GetStatus())
	default:
		w.Status = fmt.Sprintf("Snapshot %s is %s", s.Link.Name, strings.ToLower(found.GetStatus()))
	}
	return nil
}

func (w *work) sendSnapshot(ctx context.Context, s *job.Snapshot) error {
	disk, err := w.Cloud.Disk(ctx, s.Disk)
	if err != nil {
		return err
	}
	body := &computepb.Snapshot{Name: &s.Link.Name, SourceDisk: new(s.Disk.String()), Labels: fleet.SnapshotLabels(*s, w.job.ID),
		Description: new(fleet.SnapshotDescription + w.job.Title), SnapshotEncryptionKey: gcp.KeyForCopy(disk.GetDiskEncryptionKey())}
	operation, err := w.Cloud.Send(ctx, job.Call{Verb: job.Insert, Target: s.Link, Body: plan.Canonical(body)}, s.RequestID)
	if err == nil {
		s.Operation = operation.Link
	}
	if err == nil && s.RetryAt.IsZero() {
		w.Status = "Taking a snapshot of " + s.Disk.Label()
	}
	return err
}

// glanceAtSnapshot learns why a snapshot that was asked for is not there. If it never will be, the next try starts anew.
func (w *work) glanceAtSnapshot(ctx context.Context, s *job.Snapshot) error {
	glance, cancel := context.WithTimeout(ctx, operationGlance)
	defer cancel()
	operation, err := w.Cloud.Wait(glance, s.Operation)
	switch {
	case err != nil && glance.Err() != nil:
		return nil // the operation is still running
	case gcp.ClassOf(err) == gcp.NotFound, operation.Err != nil:
		s.Link, s.Operation = plan.Link{}, plan.Link{}
		return operation.Err
	case operation.Done:
		if _, err = w.Cloud.Snapshot(ctx, s.Link); gcp.ClassOf(err) == gcp.NotFound {
			return fmt.Errorf("snapshot %s was deleted before it was ready", s.Link.Name)
		}
	}
	return err
}
