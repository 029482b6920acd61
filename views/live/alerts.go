package live

import (
	"slices"
	"time"

	"drover/db"
	"drover/internal/alert"
	"drover/internal/plan"
	"drover/views"
)

// Alerts is what the page of alerts shows.
type Alerts struct {
	listing
	silences []db.Silence
	// troubled counts the groups in trouble. The rows are one page of the alerts, the open ones first.
	troubled int
	rows     []db.Alert
}

// NewAlerts sorts and pages some alerts, which come newest first.
func NewAlerts(projects Projects, alerts []db.Alert, silences []db.Silence, page int) *Alerts {
	v := &Alerts{listing: listing{Projects: projects, url: views.AlertsSection.URL, noun: "alert"}, silences: silences}
	urgency := func(a db.Alert) int { return -slices.Index([]db.AlertState{db.Recovering, db.InTrouble}, a.State()) }
	slices.SortStableFunc(alerts, func(a, b db.Alert) int { return urgency(a) - urgency(b) })
	for _, a := range alerts {
		if a.State() == db.InTrouble && !alert.OfPlace(a) {
			v.troubled++
		}
	}
	v.rows, v.paging = pageOf(alerts, page)
	return v
}

func (v *Alerts) sentence() string {
	switch {
	case v.troubled == 1:
		return "One group is in trouble."
	case v.troubled > 1:
		return plan.Count(v.troubled, "group") + " are in trouble."
	case len(v.Stale) > 0:
		return "No group is known to be in trouble, but not every project can be read."
	default:
		return "No group is known to be in trouble."
	}
}

func (v *Alerts) silenced(group plan.Link) bool {
	return slices.ContainsFunc(v.silences, func(s db.Silence) bool { return s.Group == group })
}

func alertState(a db.Alert) (views.Tone, string) {
	switch a.State() {
	case db.InTrouble:
		return views.Bad, "In trouble"
	case db.Recovering:
		return views.Busy, "Recovering"
	case db.GroupDeleted:
		return views.Idle, "Deleted"
	default:
		return views.OK, "Recovered"
	}
}

func alertLength(a db.Alert) string {
	switch a.State() {
	case db.InTrouble:
		return ""
	case db.Recovering:
		return "must stay well for " + views.Duration(a.Hold)
	default:
		return "after " + alert.Lasted(a)
	}
}

// delivery says what has become of an alert's message.
func (v *Alerts) delivery(a db.Alert) string {
	switch {
	case a.Webhooks > 0:
		return "To " + plan.Count(a.Webhooks, "webhook")
	case !a.ToldAt.IsZero():
		return "No webhook took it"
	case !a.Open():
		return "None was sent"
	case v.silenced(a.Group):
		return "Silenced"
	default:
		return "Not sent yet"
	}
}

// SilenceForm is what the page that silences a group shows.
type SilenceForm struct {
	Group plan.Link
	// Current is the silence in force, or nil.
	Current        *db.Silence
	Length, Reason string
	Findings       plan.Findings
}

func (f SilenceForm) head() views.Head {
	head := subpageHead(f.Group, "Silence")
	head.Invalid = f.Findings.HasErrors()
	return head
}

var silenceLengths = []views.Option{
	{Value: "30m", Label: "30 minutes"}, {Value: "2h", Label: "2 hours"}, {Value: "8h", Label: "8 hours"},
	{Value: "1d", Label: "A day"}, {Value: "3d", Label: "3 days"}, {Value: "7d", Label: "A week"}, {Value: "30d", Label: "30 days"},
}

// alertHistoryURL leads to the history around an alert that is older than the history's usual day.
func alertHistoryURL(a db.Alert) string {
	if time.Since(a.OpenedAt) < 23*time.Hour {
		return historyURL(a.Group)
	}
	until := ""
	if !a.Open() {
		until = exactly(a.ClosedAt.Add(time.Hour))
	}
	return historyURL(a.Group) + queryOf(0, "since", exactly(a.OpenedAt.Add(-time.Hour)), "until", until)
}
