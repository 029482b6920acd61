package live

import (
	"fmt"
	"strings"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/plan"
	"drover/views"
)

// sourceRow is what one source of health says of a group's VMs.
type sourceRow struct {
	name string
	views.Condition
	note string
}

func sourceRows(g *fleet.Group) (rows []sourceRow) {
	for _, source := range g.Sources() {
		row := sourceRow{name: plan.Capitalize(strings.TrimPrefix(source.Name, "the "))}
		healthy, unhealthy := health.Tally([]health.Source{source})
		row.note = fmt.Sprintf("%d healthy, %d unhealthy", healthy, unhealthy)
		if unjudged := len(g.VMs) - healthy - unhealthy; unjudged > 0 {
			row.note += fmt.Sprintf(", %d not judged", unjudged)
		}
		switch {
		case source.Err != nil:
			row.Condition, row.note = views.Condition{Tone: views.Unknown, Word: "Unknown"}, "It cannot be read: "+source.Err.Error()
		case len(g.VMs) == 0:
			row.Condition, row.note = views.Condition{Tone: views.Idle, Word: "No VMs to judge"}, ""
		case healthy+unhealthy == 0:
			row.Condition, row.note = views.Condition{Tone: views.Unknown, Word: "Unknown"}, whyNoVerdict(source)
		case healthy == 0:
			row.Condition = views.Condition{Tone: views.Bad, Word: "Passes no VM"}
		case unhealthy > 0:
			row.Condition = views.Condition{Tone: views.Warn, Word: "Fails some VMs"}
		default:
			row.Condition = views.Condition{Tone: views.OK, Word: "Healthy"}
		}
		rows = append(rows, row)
	}
	return rows
}

func whyNoVerdict(source health.Source) string {
	if source.Service.IsZero() {
		return "It has judged no VM yet."
	}
	return "It reports nothing. Its check may be new, or no forwarding rule reaches it."
}

// vmsUp counts the VMs that are up, with the word that they have earned, and gives the parts of their bar.
func vmsUp(g *fleet.Group) (up int, word string, shares []views.Share) {
	counts, evidence := g.Counts(), g.Evidence()
	up, word = counts.Running, "running"
	if evidence == fleet.Reported {
		up, word = counts.Serving, "serving"
	}
	if g.Detailed() {
		return up, word, views.SharesOf(views.Conditions(g))
	}
	add := func(tone views.Tone, vms int) {
		if vms > 0 {
			shares = append(shares, views.Share{Condition: views.Condition{Tone: tone}, VMs: vms})
		}
	}
	if evidence == fleet.Unknown {
		add(views.Idle, counts.Idle)
	} else {
		add(views.OK, counts.Serving)
		add(views.Warn, counts.Failing)
	}
	if g.State == fleet.Troubled {
		add(views.Warn, counts.Busy)
	} else {
		add(views.Busy, counts.Busy)
	}
	return up, word, shares
}
