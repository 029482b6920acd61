package views

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
)

// Pick says what is to be rolled out for one plan: its newest revision, unless a field says otherwise.
type Pick struct {
	PlanID      string
	Revision    int
	UpdateImage bool
	Template    plan.Link
}

// MaxOrdered is the most plans that are rolled out in one go.
const MaxOrdered = 50

// pickValues writes picks as parallel lists, in which the n-th value of each name belongs to the n-th plan.
func pickValues(picks []Pick) url.Values {
	values := url.Values{}
	for i, pick := range picks {
		values.Add("plan", pick.PlanID)
		set := func(name, value string, is bool) {
			if is {
				values[name] = append(append(values[name], make([]string, i-len(values[name]))...), value)
			}
		}
		set("revision", strconv.Itoa(pick.Revision), pick.Revision > 0)
		set("image", "newest", pick.UpdateImage)
		set("template", pick.Template.String(), !pick.Template.IsZero())
	}
	return values
}

// RolloutURL returns the address of the preview of one or more rollouts, in order.
func RolloutURL(picks ...Pick) string {
	return strings.TrimSuffix("/rollouts/new?"+pickValues(picks).Encode(), "?")
}

// RolloutItem is one plan's part of a RolloutView.
type RolloutItem struct {
	Pick
	Preview *job.Preview
	// NewerImage is an update that the pick leaves out.
	NewerImage []plan.Change
}

// RolloutView is the preview that stands beside the button.
type RolloutView struct {
	Items []RolloutItem
	// Others are the plans that could be added.
	Others []db.Plan
	// Refusal says why the last click started nothing.
	Refusal string
}

func (v RolloutView) picks() []Pick {
	picks := make([]Pick, len(v.Items))
	for i, item := range v.Items {
		picks[i] = item.Pick
	}
	return picks
}

func (v RolloutView) without(i int) string { return RolloutURL(slices.Delete(v.picks(), i, i+1)...) }

func (v RolloutView) earlier(i int) string {
	picks := v.picks()
	picks[i-1], picks[i] = picks[i], picks[i-1]
	return RolloutURL(picks...)
}

func (v RolloutView) withNewerImage(i int) string {
	picks := v.picks()
	picks[i] = Pick{PlanID: picks[i].PlanID, UpdateImage: true}
	return RolloutURL(picks...)
}

func (v RolloutView) blocked() bool {
	return slices.ContainsFunc(v.Items, func(item RolloutItem) bool { return item.Preview.Findings.HasErrors() })
}

func (v RolloutView) idle() bool {
	return !slices.ContainsFunc(v.Items, func(item RolloutItem) bool { return len(item.Preview.Steps) > 0 })
}

func (v RolloutView) title() string {
	switch len(v.Items) {
	case 0:
		return "Roll out in order"
	case 1:
		return v.Items[0].Preview.Title
	default:
		return fmt.Sprintf("Roll out %d plans in order", len(v.Items))
	}
}

func (v RolloutView) lede() string {
	if len(v.Items) == 1 {
		return placeSentence(v.Items[0].Preview.Key) + " Nothing has changed yet."
	}
	return "Each starts once the one before it has succeeded. The first failure stops the rest."
}

func (v RolloutView) head() Head {
	head := Head{Title: v.title(), Section: PlansSection, Invalid: v.Refusal != ""}
	if len(v.Items) == 1 {
		head.Parents = []Link{{v.Items[0].Preview.Key.Name, PlanURL(v.Items[0].PlanID)}}
	}
	return head
}

func (v RolloutView) otherOptions() []Option {
	options := make([]Option, len(v.Others))
	for i, other := range v.Others {
		options[i] = Option{Value: other.ID, Label: other.Key.Name + " (" + other.Key.Location + ")"}
	}
	return options
}

// ConsentSuffix ends the names of the consent fields of a form's i-th preview.
func ConsentSuffix(i int) string {
	if i == 0 {
		return ""
	}
	return "-" + strconv.Itoa(i)
}

// previewSummary is the preview in a line, for beside the button.
func previewSummary(p *job.Preview) string {
	switch {
	case p.Findings.HasErrors():
		return "It cannot start until its problems are fixed."
	case len(p.Steps) == 0 && differs(p):
		return "Applying changes nothing, although the cloud differs from the plan."
	case len(p.Steps) == 0:
		return "Nothing to do."
	case p.Impact == nil || len(p.Impact.Stages) == 0:
		return plan.Count(len(p.Steps), "step") + ". You can follow each as it runs."
	default:
		first, worst := p.Impact.Stages[0], ""
		if p.Impact.Fewest() < first.Fewest {
			worst = fmt.Sprintf(" If a later step fails, at least %d keep serving.", p.Impact.Fewest())
		}
		return fmt.Sprintf("It starts with %s. If that fails, %d of %d keep serving, and %s%s", plan.Count(first.VMs, "VM"), first.Fewest, p.Impact.Size,
			afterFailure(p.Impact.OnFailure), worst)
	}
}

func afterFailure(f plan.OnFailure) string {
	if f == plan.FailurePause {
		return "Drover pauses for you to decide."
	}
	return "Drover rolls back by itself."
}

func newerImageText(changes []plan.Change) string {
	var sentences []string
	for _, change := range changes {
		sentences = append(sentences, plan.ShortName(change.New)+" succeeds "+plan.ShortName(change.Old)+" in its image family.")
	}
	return strings.Join(sentences, " ")
}
