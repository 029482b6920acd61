package live

import (
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/internal/history"
	"drover/internal/plan"
	"drover/views"
)

// FleetHistory is the page of every group's history.
var FleetHistory = views.Link{Text: "History", URL: "/history"}

// History is what the history page of a group, or of the fleet, shows.
type History struct {
	history.Report
	// Group has no name for the fleet. Unjudged is set if nothing reports its health.
	Group    plan.Link
	Unjudged bool
	Query    url.Values
	// Refusal says why the query cannot be answered.
	Refusal string
}

// periods are the choices of one click. The one with no value is the default.
var periods = []views.Option{
	{Value: "1h", Label: "Hour"}, {Value: "12h", Label: "12 hours"}, {Label: "Day"}, {Value: "7d", Label: "Week"}, {Value: "30d", Label: "30 days"},
}

var kindOptions = []views.Option{
	{Label: "Everything"}, {Value: string(db.TroubleEvent), Label: "Trouble"}, {Value: string(db.ServingEvent), Label: "Serving VMs"},
	{Value: string(db.SizeEvent), Label: "Size"}, {Value: string(db.RepairEvent), Label: "Repairs"},
	{Value: string(db.PreemptionEvent), Label: "Preemptions"}, {Value: string(db.ChangeEvent), Label: "Changes"},
}

func historyURL(group plan.Link) string { return views.LiveURL(group) + "/history" }

func (v *History) ofFleet() bool { return v.Group.Name == "" }

func (v *History) head() views.Head {
	head := views.Head{Title: FleetHistory.Text, Section: views.GroupsSection}
	if !v.ofFleet() {
		head = subpageHead(v.Group, FleetHistory.Text)
	}
	head.Invalid = v.Refusal != ""
	return head
}

func (v *History) title() string {
	if v.ofFleet() {
		return "History of all groups"
	}
	return "History of " + v.Group.Name
}

func (v *History) path() string {
	if v.ofFleet() {
		return FleetHistory.URL
	}
	return historyURL(v.Group)
}

// with returns the address of the first page, with pairs of a parameter and its new value.
func (v *History) with(pairs ...string) string {
	query := maps.Clone(v.Query)
	query.Del("page")
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return v.path()
	}
	return v.path() + "?" + query.Encode()
}

// exactly writes a time so that the history reads it back.
func exactly(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// pageURL pins the period, so that new entries do not shift the pages.
func (v *History) pageURL(page int) string {
	return v.with("since", exactly(v.From), "until", exactly(v.To), "page", strconv.Itoa(page))
}

func (v *History) olderURL() string {
	return v.with("since", exactly(v.From), "until", exactly(v.Entries[len(v.Entries)-1].Time))
}

func (v *History) rows() ([]history.Entry, paging) { return pageOf(v.Entries, FilterOf(v.Query).Page) }

func (v *History) shows(period views.Option) bool {
	return v.Query.Get("until") == "" && v.Query.Get("since") == period.Value
}

func (v *History) timeField(name, label string, t time.Time) views.Field {
	field := views.Field{Name: name, Label: label, Value: v.Query.Get(name), Attrs: templ.Attributes{"type": "datetime-local"}}
	if v.Refusal == "" {
		field.Value = t.UTC().Format("2006-01-02T15:04")
	}
	if name == "until" && v.Query.Get(name) == "" {
		field.Value, field.Optional = "", true
	}
	return field
}

func (v *History) field(name, label string) views.Field {
	return views.Field{Name: name, Label: label, Value: v.Query.Get(name)}
}

func (v *History) columns() []string {
	if v.ofFleet() {
		return []string{"When (UTC)", "Group", "What", "By"}
	}
	return []string{"When (UTC)", "What", "By"}
}
