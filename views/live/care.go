package live

import (
	"slices"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// Care is what Drover has to do with a group, a VM, a pool or a template.
type Care struct {
	// Blind says why the picture is old, or is nil.
	Blind *views.Problem
	// Plan is the one that manages it, or nil.
	Plan       *db.Plan
	Edited     bool
	NewerImage []plan.Change
	Drifted    int
	// Overrides lists the settings that a rollout has yet to put back.
	Overrides []string
	// Jobs are its latest, newest first.
	Jobs []job.Job
}

func (c Care) liveJobs() []job.Job {
	return slices.DeleteFunc(slices.Clone(c.Jobs), func(j job.Job) bool { return j.State.Ended() })
}

// rolloutVersions returns the old and the new version of a rollout that is under way, or nil.
func (c Care) rolloutVersions() []job.Version {
	for _, j := range c.liveJobs() {
		if versions := j.Versions(); versions != nil {
			return versions
		}
	}
	return nil
}

func (c Care) jobMoments() (moments []moment) {
	for _, j := range c.Jobs {
		tone, word := views.JobState(&j)
		moments = append(moments, moment{j.CreatedAt, tone, j.Title, word + " · asked for by " + j.Actor, views.JobURL(j.ID)})
	}
	return moments
}

func nounOf(link plan.Link) string { return plan.KindOf(link.Collection).Noun() }

// under heads a page that belongs to a group, a VM, a pool or a template.
func under(link plan.Link, title string) views.Head {
	return views.Head{Title: title, Section: views.SectionOf(link.Collection), Parents: []views.Link{{Text: link.Name, URL: views.LiveURL(link)}}}
}

// newestMoments puts moments in order, and drops those that have no time and those past a page's worth.
func newestMoments(moments []moment) []moment {
	const longest = 40
	moments = slices.DeleteFunc(moments, func(m moment) bool { return m.time.IsZero() })
	slices.SortStableFunc(moments, func(a, b moment) int { return b.time.Compare(a.time) })
	return moments[:min(len(moments), longest)]
}
