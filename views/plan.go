package views

import (
	"cmp"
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
	Status job.PlanStatus
	// Live is the plan's job that has not ended, or nil.
	Live *job.Job
	// Edited is set when the newest revision is not in place.
	Edited bool
	// NewerImage lists the image families that have moved on.
	NewerImage []plan.Change
}

func (p PlanRow) state() (Tone, string) {
	if p.Live != nil {
		return JobState(p.Live)
	}
	return planState(p.Status)
}

func planState(status job.PlanStatus) (Tone, string) {
	switch status.State {
	case job.InPlace:
		return OK, "In place"
	case job.Mixed:
		return Warn, "Mixed"
	case job.Drifted:
		return Warn, "Drifted"
	case job.PartlyMade:
		return Warn, "Partly made"
	case job.Gone:
		return Warn, "Gone"
	case job.Changing:
		return Idle, "Last applied"
	case job.Unconfirmed:
		if status.Unread() {
			return Unknown, "Applied, not checked"
		}
		return OK, "Applied"
	default:
		return Idle, "Not applied"
	}
}

// remedy leads to what would put the plan in place, if it is known not to be.
func (p PlanRow) remedy() Link {
	lastApplied := RolloutURL(Pick{PlanID: p.ID, Revision: p.Applied})
	switch p.Status.State {
	case job.NotApplied:
		return Link{"Review and create", lastApplied}
	case job.PartlyMade:
		return Link{"Review and finish", lastApplied}
	case job.Gone:
		return Link{"Review and create again", lastApplied}
	case job.Mixed:
		if p.Key.Kind.Info().Rolls && !p.Status.Unfinished {
			return Link{"Update the VMs", LiveURL(p.Link) + "/update"}
		}
		return Link{fmt.Sprint("Go back to revision ", p.Applied), lastApplied}
	case job.Drifted:
		return Link{"Review the drift", driftURL(p.Link, p.ID)}
	default:
		return Link{}
	}
}

// driftURL returns the address of a plan's drift. A plan of templates has that on its current template's page.
func driftURL(subject plan.Link, planID string) string {
	if subject.IsZero() {
		return PlanURL(planID) + "/drift"
	}
	return LiveURL(subject) + "/drift"
}

// PlansView is one page of the list of plans.
type PlansView struct {
	Rows   []PlanRow
	Drafts []db.Draft
	// Kept counts the disks and addresses that jobs have left behind.
	Kept int
	// Total counts all plans, whatever the search.
	Total  int
	Search string
	Pager  Pager
}

// History is a run of a plan's revisions, newest first, and the last job that applied each.
type History struct {
	Plan      db.Plan
	Status    job.PlanStatus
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
		return planState(h.Status)
	case last == nil:
		return Idle, "Saved"
	case last.State == job.Succeeded:
		return Idle, "Replaced"
	default:
		return JobState(last)
	}
}

// revisionLink leads to a revision, unless that is in place. One that did not go through is never offered as a way back.
func (h History) revisionLink(number int) Link {
	preview := RolloutURL(Pick{PlanID: h.Plan.ID, Revision: number})
	last := h.lastTry(number)
	switch {
	case last != nil && !last.State.Ended():
		return Link{"Follow the job", JobURL(last.ID)}
	case number == h.Plan.Applied && (h.Status.Unfinished || h.Status.State == job.Changing):
		return Link{"Go back to this revision", preview}
	case number == h.Plan.Applied:
		return PlanRow{Plan: h.Plan, Status: h.Status}.remedy()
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
	// Kept counts the disks and addresses that its group has left behind.
	Kept int
	PlanRow
	Newest  *db.Revision
	History History
	// Jobs are the plan's latest.
	Jobs   []job.Job
	Ledger job.Ledger
	// Awaiting are the requests for approval that would change it.
	Awaiting []db.Approval
	// Template is the current link of a plan of kind template, and Behind counts the groups that use an older one.
	Template plan.Link
	Behind   int
}

// exists reports whether what the plan stands for has a page, as far as is known.
func (v PlanView) exists() bool {
	return v.Status.State != job.Gone && (v.Ledger.Find(v.Link) != nil || !v.Template.IsZero())
}

// lost returns the resource that the plan owns and that no longer exists, or the zero link.
func (v PlanView) lost() plan.Link {
	if v.Status.State != job.Gone {
		return plan.Link{}
	}
	return cmp.Or(v.Link, v.Template)
}

// Editor is the form in which a plan is pasted, uploaded or edited as text.
type Editor struct {
	// Plan is nil for a new one. Base is its newest revision when the editing began.
	Plan *db.Plan
	Base int
	// From is the revision whose text the editor opens with. It is 0 once the form has been posted.
	From     int
	Text     string
	Findings plan.Findings
	// Question, if set, is why the text has not been saved yet.
	Question *SaveQuestion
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

func placeSentence(k plan.Key) string {
	return kindWord(k.Kind) + " in " + k.Location + ", project " + k.Project + "."
}
