// Package admin draws the pages of people, tokens, policies, webhooks and the audit log.
package admin

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// The pages.
var (
	People   = views.Link{Text: "People", URL: "/admin/people"}
	Tokens   = views.Link{Text: "API tokens", URL: "/admin/tokens"}
	Policies = views.Link{Text: "Policies", URL: "/admin/policies"}
	Freezes  = views.Link{Text: "Freezes", URL: "/admin/freezes"}
	Webhooks = views.Link{Text: "Webhooks", URL: "/admin/webhooks"}
	Audit    = views.Link{Text: "Audit log", URL: "/admin/audit"}
)

func administers(ctx context.Context, project string) bool {
	return access.FromContext(ctx).Is(access.Admin, project)
}

func tabs(ctx context.Context) []views.Link {
	if administers(ctx, access.Everywhere) {
		return []views.Link{People, Tokens, Policies, Freezes, Webhooks, Audit}
	}
	return []views.Link{People, Tokens, Policies, Freezes, Audit}
}

// Form is a form that was refused, or the zero Form.
type Form struct {
	Sent     url.Values
	Findings plan.Findings
}

// field fills in what was sent for a field, and what was wrong with it. Its Value is the default.
func (f Form) field(field views.Field) views.Field {
	field.Value = cmp.Or(f.Sent.Get(field.Name), field.Value)
	field.Findings = views.FindingsAt(f.Findings, field.Name)
	if len(field.Findings) > 0 {
		field.Attrs = templ.Attributes{"autofocus": true}
	}
	return field
}

// NewToken is a token that has just been made.
type NewToken struct{ Name, Secret string }

// Policy is one project's form.
type Policy struct {
	access.Policy
	// Seen is the stored policy that the form started from.
	Seen     access.Policy
	Project  string
	Findings plan.Findings
}

// field gives an input an id of its own, since the page has a form for each project.
func (p Policy) field(name string, field views.Field) views.Field {
	field.Name, field.Attrs = p.Project+"-"+name, templ.Attributes{"name": name}
	field.Findings = views.FindingsAt(p.Findings, name)
	return field
}

func projectWords(project string) string {
	if project == access.Everywhere {
		return "All projects"
	}
	return project
}

// projectPhrase is projectWords for the middle of a sentence.
func projectPhrase(project string) string { return strings.ToLower(projectWords(project)) }

func subjectWords(grant access.Grant) string {
	if grant.IsDomain() {
		return "everyone at " + grant.Subject[1:]
	}
	return grant.Subject
}

func removeGrantURL(grant access.Grant) string {
	return People.URL + "/remove?" + url.Values{"subject": {grant.Subject}, "project": {grant.Project}}.Encode()
}

func removal(grant access.Grant) views.Question {
	whose := subjectWords(grant) + " in " + projectPhrase(grant.Project)
	if grant.Role == access.Blocked {
		return views.Question{Title: "Remove the block on " + whose + "?", Button: "Remove the block", Back: People,
			Effect: "They get whatever role their domain or another grant gives them there."}
	}
	return views.Question{Title: "Remove the " + string(grant.Role) + " role of " + whose + "?", Button: "Remove the role", Back: People,
		Effect: "Whoever is left with no role is signed out, and their tokens are revoked for good. Requests for approval lapse if their author is no longer an operator."}
}

func projectOptions(projects []string) (options []views.Option) {
	for _, project := range projects {
		options = append(options, views.Option{Value: project, Label: projectWords(project)})
	}
	return options
}

// defaultProject is the choice that a form starts on, so that all projects are never given by an oversight.
func defaultProject(projects []string) string {
	if i := slices.IndexFunc(projects, func(project string) bool { return project != access.Everywhere }); i >= 0 {
		return projects[i]
	}
	return ""
}

var roleOptions = []views.Option{
	{Value: string(access.Viewer), Label: "Viewer", Hint: "Sees groups, plans and jobs, but no metadata values or serial output."},
	{Value: string(access.Operator), Label: "Operator", Hint: "Sees everything, and makes and approves changes."},
	{Value: string(access.Admin), Label: "Admin", Hint: "Also manages people, tokens and policy, and reads the audit log."},
}

var grantOptions = append(slices.Clip(roleOptions),
	views.Option{Value: string(access.Blocked), Label: "Blocked", Hint: "Keeps one address out although its domain has a role."})

var lifeOptions = []views.Option{
	{Value: "7", Label: "In 7 days"}, {Value: "30", Label: "In 30 days"}, {Value: "90", Label: "In 90 days"},
	{Value: "365", Label: "In a year"}, {Value: "0", Label: "Never"},
}

func capital[T ~string](word T) string {
	return plan.Capitalize(strings.ReplaceAll(string(word), "-", " "))
}

// Log is a page of the audit log.
type Log struct {
	Entries  []access.Entry
	Query    url.Values
	Projects []string
	// More is set if there are older lines.
	More bool
}

// filter returns the query less its empty fields and its place in the log.
func (l Log) filter() url.Values {
	filter := maps.Clone(l.Query)
	maps.DeleteFunc(filter, func(name string, values []string) bool { return name == "before" || values[0] == "" })
	return filter
}

func (l Log) newestURL() string { return Audit.URL + "?" + l.filter().Encode() }

func (l Log) olderURL() string {
	query := l.filter()
	query.Set("before", l.Entries[len(l.Entries)-1].ID)
	return Audit.URL + "?" + query.Encode()
}

func (l Log) field(name, label string, attrs templ.Attributes) views.Field {
	return views.Field{Name: name, Label: label, Value: l.Query.Get(name), Attrs: attrs}
}

func (l Log) projectOptions() []views.Option {
	options := []views.Option{{Label: "Any"}}
	for _, project := range l.Projects {
		option := views.Option{Value: project, Label: project}
		if project == access.Everywhere {
			option.Label = "The server itself"
		}
		options = append(options, option)
	}
	return options
}

func deedOptions() []views.Option {
	options := []views.Option{{Label: "Any"}}
	for _, deed := range access.Deeds {
		options = append(options, views.Option{Value: string(deed), Label: capital(deed)})
	}
	return options
}

func outcomeTone(outcome string) views.Tone {
	switch outcome {
	case access.Done, access.Saved, string(job.Succeeded), string(db.Approved):
		return views.OK
	case access.Refused, string(job.Failed), string(job.RolledBack):
		return views.Bad
	case string(db.Bypassed), string(db.Rejected), string(job.Stopped):
		return views.Warn
	case string(job.Paused), string(db.Pending):
		return views.Paused
	default:
		return views.Idle
	}
}
