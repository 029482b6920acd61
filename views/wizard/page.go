// Package wizard draws the wizard: its start page, the form of any step, and the review.
package wizard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/views"
	"drover/views/wizard/form"
)

// The names of the controls that are no part of a plan.
const (
	// GoName is the name of the buttons that lead to another step, and NextName that of the one which also insists that
	// this step is sound. The value of each is a slug.
	GoName   = "go"
	NextName = "next"
	// ReturnName is in the query of a step that was opened from the review.
	ReturnName = "return"
	// ResumedName is in the query of a review to which Edit has led back.
	ResumedName = "resumed"
	// ReplacesName, in the query of a review, is the draft that was discarded for this one.
	ReplacesName = "replaces"
	// QuietName is in a post that no page waits for.
	QuietName = "quiet"
	// YAMLName is the review's editor, and YAMLBaseName says which plan its text was edited from.
	YAMLName     = "yaml"
	YAMLBaseName = "yaml-base"
	// RebaseName is the button that lets a draft replace a newer revision, and RestartName the one that discards it for a
	// draft of a revision. The value of each is the revision's number.
	RebaseName  = "rebase"
	RestartName = "restart"
)

// The values of the review's buttons, which are named form.ActionName.
const (
	Apply     = "apply"
	Save      = "save"
	DropYAML  = "drop-yaml"
	ForceYAML = "force-yaml"
)

// YAMLField stands for the review's editor in a form, so that its text is not taken for a stray answer. It writes nothing.
func YAMLField() *form.Field { return &form.Field{Name: YAMLName, Control: form.Fixed} }

// StepURL returns the address of one of a draft's steps.
func StepURL(id, slug string) string { return views.DraftURL(id) + "/" + url.PathEscape(slug) }

// Tab is a step in the list of steps.
type Tab struct {
	Slug, Title  string
	Done, Faulty bool
}

// Problem is a finding that is mended on another page.
type Problem struct {
	plan.Finding
	// Where names the step and the field, and URL leads there. Both are empty for a field that no step shows.
	Where, URL string
}

// Page is what every step shows of a draft.
type Page struct {
	DraftID string
	Plan    *plan.Plan
	Memory  form.Memory
	// Editing is set when the draft changes a saved plan, and Orphaned when that plan has just turned out to be deleted.
	Editing, Orphaned bool
	// Tabs ends with the review. Current is the index of the one shown.
	Tabs    []Tab
	Current int
	// Returning is set when the step was opened from the review, and leads straight back.
	Returning bool
	Summary   []form.Answer
	Bill      cost.Bill
	// Problems are those of the other steps.
	Problems []Problem
	// Notice says what became of the last submission, if that is not plain to see.
	Notice string
	// Failure says why Google Cloud could not be read, or the plan not be saved or applied.
	Failure *views.Problem
	// Refused is set when the page answers a button that could not do its work.
	Refused bool
	// Focus is the id of the control to start on.
	Focus string
}

// Review is what the last step adds to a Page.
type Review struct {
	Sections []Section
	// Preview is nil while the plan has errors, and when the page's Failure says why it could not be made.
	Preview *job.Preview
	Origin  Origin
	// YAML is the editor's content. YAMLFindings are set if that was typed and could not be taken.
	YAML         string
	YAMLSeal     form.Seal
	YAMLBase     string
	YAMLFindings plan.Findings
	// YAMLOutdated is set if the typed YAML is sound, and would undo later changes.
	YAMLOutdated bool
}

// Origin places the draft of a saved plan among that plan's revisions.
type Origin struct {
	// From is the revision that the draft started from, and Base the newest that its author knows of.
	From, Base int
	// Usual is the revision that a new draft would start from. It is the one in place if the newest was rolled back.
	Newest, Applied, Usual int
	// Resumed is set if Edit has led to this draft instead of a new one.
	Resumed bool
	// Replaces is the id of the draft that has just been discarded for this one, if any.
	Replaces string
}

// Overtaken reports whether a revision has been saved since the draft began.
func (o Origin) Overtaken() bool { return o.Newest != o.Base }

// caveat says how the draft's starting point differs from the newest revision or the one in place, and names that one.
func (o Origin) caveat() (text string, other int) {
	rolledBack := o.Usual != o.Newest
	switch {
	case o.Applied == 0, o.Applied == o.Newest:
		return "", 0
	case o.From == o.Newest && rolledBack:
		return fmt.Sprintf("It was rolled back, and revision %d is in place. Applying the draft brings its changes back.", o.Applied), o.Applied
	case o.From == o.Newest:
		return fmt.Sprintf("It was saved after revision %d, which is in place. Applying the draft makes its changes too.", o.Applied), o.Applied
	case o.From == o.Applied && rolledBack:
		return fmt.Sprintf("It is the one in place. Revision %d was rolled back, and its changes are not in the draft.", o.Newest), o.Newest
	default:
		return fmt.Sprintf("Revision %d is newer, and its changes are not in the draft.", o.Newest), o.Newest
	}
}

// Section is the answers of one step.
type Section struct {
	Title, URL string
	Answers    []form.Answer
}

// Preset is a way to start a plan.
type Preset struct {
	Name, Icon, Title, About string
	// Traits are a few words on what it holds.
	Traits []string
}

// Start is the page on which a plan is begun.
type Start struct {
	Presets, Blanks []Preset
	Plans           []db.Plan
	Drafts          []db.Draft
}

func draftName(p *plan.Plan) string { return cmp.Or(p.Name, "Unnamed "+p.Kind.Noun()) }

func (p *Page) title() string {
	switch {
	case p.Editing:
		return "Edit " + p.Plan.Name
	case p.Plan.Name == "":
		return "New " + p.Plan.Kind.Noun()
	}
	return "New " + p.Plan.Kind.Noun() + " " + p.Plan.Name
}

func (p *Page) head() views.Head {
	return views.Head{Title: p.Tabs[p.Current].Title, Section: views.PlansSection, Invalid: p.Refused,
		Parents: []views.Link{{Text: p.title(), URL: views.DraftURL(p.DraftID)}}}
}

func (p *Page) url() string {
	if p.Returning {
		return StepURL(p.DraftID, p.Tabs[p.Current].Slug) + "?" + ReturnName
	}
	return StepURL(p.DraftID, p.Tabs[p.Current].Slug)
}

func (p *Page) last() int { return len(p.Tabs) - 1 }

func (p *Page) next() (slug, label string) {
	switch {
	case p.Returning:
		return p.Tabs[p.last()].Slug, "Back to the review"
	case p.Current == p.last()-1:
		return p.Tabs[p.last()].Slug, "Review"
	}
	return p.Tabs[p.Current+1].Slug, "Continue"
}

func (p *Page) problems(severity plan.Severity) []Problem {
	return slices.DeleteFunc(slices.Clone(p.Problems), func(problem Problem) bool { return problem.Severity != severity })
}

func errorsIn(step *form.Group) []form.Problem {
	return slices.DeleteFunc(step.Problems(), func(problem form.Problem) bool { return problem.Severity != plan.Error })
}

func (r *Review) ready() bool { return r.Preview != nil && len(r.Preview.Steps) > 0 }

func (r *Review) costDifference() string {
	if r.Preview == nil || r.Preview.Before == nil {
		return ""
	}
	return cost.Difference(cost.Estimate(r.Preview.Before, r.Preview.Facts), cost.Estimate(r.Preview.After, r.Preview.Facts))
}

func vmCount(bill cost.Bill) string {
	if bill.Least == bill.Most {
		return plan.Count(bill.Most, "VM")
	}
	return strconv.Itoa(bill.Least) + " to " + plan.Count(bill.Most, "VM")
}
