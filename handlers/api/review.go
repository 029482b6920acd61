package api

import (
	"math"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/cost"
)

// CostChange is what a plan costs before and after a job.
type CostChange struct {
	// Before is absent for a plan that is not in place yet, and so is Difference.
	Before     *Estimate `json:"before,omitempty"`
	After      Estimate  `json:"after"`
	Difference string    `json:"difference,omitempty"`
	// Note says where the prices come from.
	Note string `json:"note"`
}

// Estimate is a month's cost in US dollars.
type Estimate struct {
	Summary string `json:"summary"`
	// Least and Most differ under an autoscaler. They are absent if the cost is unknown.
	Least *float64 `json:"least,omitempty"`
	Most  *float64 `json:"most,omitempty"`
	// Unknown names the items that the figures leave out.
	Unknown []string `json:"unknown"`
}

func costChangeOf(p *job.Preview) *CostChange {
	if len(p.Steps) == 0 || p.After == nil {
		return nil
	}
	after := cost.Estimate(p.After, p.Facts)
	change := &CostChange{After: estimateOf(after), Note: after.Note()}
	if p.Before != nil {
		before := cost.Estimate(p.Before, p.Facts)
		change.Before, change.Difference = new(estimateOf(before)), cost.Difference(before, after)
	}
	return change
}

func estimateOf(bill cost.Bill) Estimate {
	estimate := Estimate{Summary: bill.String(), Unknown: texts(bill.Unknown())}
	if least, most := bill.Total(); least.Known {
		estimate.Least, estimate.Most = new(math.Round(least.USD*100)/100), new(math.Round(most.USD*100)/100)
	}
	return estimate
}

// IsLong reports whether a value does not fit on a line, so that a change to it has a diff.
func IsLong(value string) bool { return len(value) > 120 || strings.Contains(value, "\n") }

func changeOf(c plan.Change) Change {
	change := Change{Field: c.Field, Old: c.Old, New: c.New}
	if !IsLong(c.Old) && !IsLong(c.New) {
		return change
	}
	older, newer := c.Old, c.New
	if !strings.HasSuffix(older, "\n") && !strings.HasSuffix(newer, "\n") { // or the diff would remark on both
		older, newer = asLines(older), asLines(newer)
	}
	change.Diff = udiff.Unified("old", "new", older, newer)
	return change
}

func asLines(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}
