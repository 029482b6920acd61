package live

import (
	"slices"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// kindWords are what the shared pages say of one kind. Each kind keeps its own beside its page.
type kindWords struct {
	// noDrift says what was compared with the plan and found the same.
	noDrift string
	// The rest is for the kind's list: its first sentence, the search field's hint, the text for no rows, and the columns.
	lede, placeholder, none string
	columns                 []string
}

var wordsOf = map[plan.Collection]kindWords{
	plan.Groups: groupWords, plan.Instances: singleWords, plan.NodePools: poolWords, plan.Templates: templateWords,
}

// Reading says how old the reading of a resource is.
type Reading struct {
	Freshness views.Freshness
	// Stale says why it is too old, or is nil.
	Stale *views.Problem
}

// Management is what the page of every kind shows beside the resource: its plan, its jobs and its drift.
type Management struct {
	Reading
	// Plan is the one that manages it, or nil.
	Plan       *db.Plan
	Edited     bool
	NewerImage []plan.Change
	Drifted    int
	// Overrides lists the settings that a rollout has yet to put back.
	Overrides []string
	// Jobs are its latest, newest first.
	Jobs []job.Job
	// Awaiting are the requests for approval that would change it.
	Awaiting []db.Approval
}

func (m Management) liveJobs() []job.Job {
	return slices.DeleteFunc(slices.Clone(m.Jobs), func(j job.Job) bool { return j.State.Ended() })
}

// rolloutVersions returns the old and the new version of a rollout that is under way, or nil.
func (m Management) rolloutVersions() []job.Version {
	for _, j := range m.liveJobs() {
		if versions := j.Versions(); versions != nil {
			return versions
		}
	}
	return nil
}

func (m Management) jobMoments() (moments []moment) {
	for _, j := range m.Jobs {
		tone, word := views.JobState(&j)
		moments = append(moments, moment{j.CreatedAt, tone, j.Title, word + " · asked for by " + j.Actor, views.JobURL(j.ID)})
	}
	return moments
}

// subpageHead heads a page that belongs to a group, a VM, a pool or a template.
func subpageHead(link plan.Link, title string) views.Head {
	return views.Head{Title: title, Section: views.SectionOf(link.Collection), Parents: []views.Link{{Text: link.Name, URL: views.LiveURL(link)}}}
}

// newestMoments puts moments in order, and drops those that have no time and those past a page's worth.
func newestMoments(moments []moment) []moment {
	const longest = 40
	moments = slices.DeleteFunc(moments, func(m moment) bool { return m.time.IsZero() })
	slices.SortStableFunc(moments, func(a, b moment) int { return b.time.Compare(a.time) })
	return moments[:min(len(moments), longest)]
}
