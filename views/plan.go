package views

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
)

// PlanRow is a saved plan with what is happening to it and what is waiting.
type PlanRow struct {
	db.Plan
	// Live is the plan's job that has not ended, or nil.
	Live *job.Job
	// Edited is set when the newest revision is not in place.
	Edited bool
	// NewerImage lists the image families that have moved on.
	NewerImage []plan.Change
}

func (p PlanRow) state() (Tone, string) {
	switch {
	case p.Live != nil:
		return JobState(p.Live)
	case p.Applied > 0:
		return OK, "Applied"
	case p.Owns:
		return Warn, "Partly made"
	default:
		return Idle, "Not applied"
	}
}

// PlansView is one page of the list of plans.
type PlansView struct {
	Rows   []PlanRow
	Drafts []db.Draft
	// Total counts all plans, whatever the search.
	Total  int
	Search string
	Pager  Pager
}

// History is a run of a plan's revisions, newest first, and the last job that applied each.
type History struct {
	Plan      db.Plan
	Revisions []db.Revision
	Jobs      []job.Job
	// Shown is how many revisions are drawn. One more is there to compare the last with, if the plan has it.
	Shown int
}

func (h History) shown() []db.Revision { return h.Revisions[:min(h.Shown, len(h.Revisions))] }

// pager leads to the revisions after and before those that are shown.
func (h History) pager() (newest, older string) {
	if h.Revisions[0].Number < h.Plan.Revision {
		newest = PlanURL(h.Plan.ID)
	}
	if h.Shown < len(h.Revisions) {
		older = fmt.Sprint(PlanURL(h.Plan.ID), "?before=", h.Revisions[h.Shown-1].Number)
	}
	return newest, older
}

// lastTry returns the latest job that applied a revision, or nil.
func (h History) lastTry(number int) *job.Job {
	if last := slices.IndexFunc(h.Jobs, func(j job.Job) bool { return j.Kind == job.Apply && j.Revision == number }); last >= 0 {
		return &h.Jobs[last]
	}
	return nil
}

// state says whether a revision is in place, or else what became of the last try.
func (h History) state(number int) (Tone, string) {
	last := h.lastTry(number)
	switch {
	case last != nil && !last.State.Ended():
		return JobState(last)
	case number == h.Plan.Applied:
		return OK, "In place"
	case last == nil:
		return Idle, "Saved"
	case last.State == job.Succeeded:
		return Idle, "Replaced"
	default:
		return JobState(last)
	}
}

// wayTo leads to a revision that is not in place. One that did not go through is never offered as a way back.
func (h History) wayTo(number int) Link {
	preview := RolloutURL(Pick{PlanID: h.Plan.ID, Revision: number})
	last := h.lastTry(number)
	switch {
	case last != nil && !last.State.Ended():
		return Link{"Follow the job", JobURL(last.ID)}
	case last != nil && last.State != job.Succeeded:
		return Link{"Try this revision again", preview}
	case number < h.Plan.Applied:
		return Link{"Roll back to this revision", preview}
	default:
		return Link{"Preview this revision", preview}
	}
}

// changes compares a revision with the one before it. The first has none.
func (h History) changes(number int) []plan.Change {
	i := slices.IndexFunc(h.Revisions, func(r db.Revision) bool { return r.Number == number })
	if i < 0 || i == len(h.Revisions)-1 {
		return nil
	}
	return plan.Diff(h.Revisions[i+1].Resolved, h.Revisions[i].Resolved)
}

// summary says in a few words what a revision changed.
func (h History) summary(number int) string {
	if number == 1 {
		return "First revision"
	}
	changes := h.changes(number)
	if len(changes) == 0 {
		return "No change to the cloud"
	}
	first, text := changes[0], fieldName(changes[0].Field)
	if value := shortValue(first.New, first.Old); value != "" && len(value) <= 40 {
		text += " → " + value
	}
	if len(changes) > 1 {
		text += fmt.Sprintf(", and %d more", len(changes)-1)
	}
	return text
}

func fieldName(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// PlanView is a plan's page.
type PlanView struct {
	PlanRow
	Newest  *db.Revision
	History History
	// Jobs are the plan's latest.
	Jobs   []job.Job
	Ledger job.Ledger
	// Template is the current link of a plan of kind template, and Behind counts the groups that use an older one.
	Template plan.Link
	Behind   int
}

// Editor is the form in which a plan is pasted, uploaded or edited as text.
type Editor struct {
	// Plan is nil for a new one. Base is the revision that the text started from.
	Plan     *db.Plan
	Base     int
	Text     string
	Findings plan.Findings
	// Commands would make a file that can be imported, in place of the one that was refused.
	Commands []string
}

func (e Editor) head() Head {
	head := Head{Title: "Import a plan", Section: PlansSection, Invalid: e.Findings.HasErrors()}
	if e.Plan != nil {
		head.Title, head.Parents = "Edit as YAML", []Link{planLink(*e.Plan)}
	}
	return head
}

func planLink(p db.Plan) Link { return Link{p.Key.Name, PlanURL(p.ID)} }

func revisionURL(planID string, number int) string {
	return PlanURL(planID) + "/revisions/" + strconv.Itoa(number)
}

func kindWord(kind plan.Kind) string { return plan.Capitalize(kind.Noun()) }

func whereabouts(k plan.Key) string {
	return kindWord(k.Kind) + " in " + k.Location + ", project " + k.Project + "."
}
