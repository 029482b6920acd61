package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	// authorsEvery is how often Google may be asked who made the changes that the watcher has seen.
	authorsEvery   = 30 * time.Second
	authorsTimeout = 20 * time.Second
	// clockSlack allows for Google's clock and Drover's not agreeing.
	clockSlack = 2 * time.Second
)

// unsigned is a stored event that somebody caused, between since and the event's time.
type unsigned struct {
	db.GroupEvent
	since time.Time
}

// hasAuthor reports whether a person or a tool caused an event of a group, which may be gone.
func hasAuthor(event db.GroupEvent, g *Group) bool {
	return event.Kind == db.ChangeEvent || event.Kind == db.SizeEvent && g.AutoscalerLink().IsZero()
}

// signHistory names, from Google's operations, who made the changes that no job of Drover's accounts for, until ctx ends.
// It costs one list for each project that has had such a change. If that fails, the changes stay without a name.
func (f *Fleet) signHistory(ctx context.Context) {
	rounds := time.NewTicker(authorsEvery)
	defer rounds.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-rounds.C:
		}
		f.history.mu.Lock()
		byProject := f.history.unsigned
		f.history.unsigned = map[string][]unsigned{}
		f.history.mu.Unlock()
		for project, events := range byProject {
			err := parallel.Survive(f.log, func() error { return f.sign(ctx, project, events) })
			if err != nil && ctx.Err() == nil {
				f.log.Warn("cannot tell who changed some groups", "project", project, "error", err)
			}
		}
	}
}

func (f *Fleet) sign(ctx context.Context, project string, events []unsigned) error {
	earliest := slices.MinFunc(events, func(a, b unsigned) int { return a.since.Compare(b.since) }).since
	jobs, err := f.history.store.GroupJobs(ctx, db.Groups{Projects: []string{project}}, db.Period{From: earliest, To: time.Now()})
	if err == nil {
		err = f.history.store.LoadSteps(ctx, jobs)
	}
	events = slices.DeleteFunc(events, func(e unsigned) bool { return slices.ContainsFunc(jobs, e.during) })
	if err != nil || len(events) == 0 {
		return err
	}
	listing, cancel := context.WithTimeout(gcp.InBackground(ctx), authorsTimeout)
	defer cancel()
	operations, err := f.cloud.GroupOperations(listing, project)
	if err != nil {
		return err
	}
	byGroup := map[plan.Link][]*computepb.Operation{}
	for _, operation := range operations.Items {
		group := plan.LinkOf(operation.GetTargetLink())
		byGroup[group] = append(byGroup[group], operation)
	}
	for _, event := range events {
		event.Actor = event.authorAmong(byGroup[event.Group])
		if event.Actor != "" {
			f.history.queue(func(ctx context.Context, tx *db.Tx) error { return tx.SignGroupEvent(ctx, event.GroupEvent) })
		}
	}
	return nil
}

// during reports whether a job may have caused the event. A paused one, which may wait days for a window, has not.
func (e unsigned) during(j job.Job) bool {
	return slices.Contains(j.Subjects(), e.Group) && j.State != job.Paused && !j.CreatedAt.After(e.Time) && (j.EndedAt.IsZero() || !j.EndedAt.Before(e.since))
}

// authorAmong names all whose operations on the group could have caused the event, since Google does not say which did.
func (e unsigned) authorAmong(operations []*computepb.Operation) string {
	var users []string
	for _, operation := range operations {
		began, ended := gcp.Time(operation.GetInsertTime()), gcp.Time(operation.GetEndTime())
		inTime := began.Before(e.Time.Add(clockSlack)) && (ended.IsZero() || ended.After(e.since.Add(-clockSlack)))
		if inTime && operation.GetError() == nil && operation.GetUser() != "" {
			users = append(users, operation.GetUser())
		}
	}
	slices.Sort(users)
	return strings.Join(slices.Compact(users), " or ")
}
