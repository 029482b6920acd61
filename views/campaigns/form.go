// Package campaigns draws the list of campaigns and their wizard. A campaign's preview and board are in package views,
// since the pages of approvals and jobs show them too.
package campaigns

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"drover/internal/plan"
	"drover/views"
)

// Form is a campaign as it is typed. It travels in the address, so Back, reloading and sharing a link all keep it.
// Its inputs are named by their paths in a campaign's file.
type Form struct {
	Name   string      `json:"name"`
	Image  string      `json:"image"`
	Follow bool        `json:"follow"`
	Stages []StageForm `json:"stages"`
}

// StageForm is one stage of a Form.
type StageForm struct {
	Name     string      `json:"name"`
	Select   SelectForm  `json:"select"`
	Parallel string      `json:"parallel"`
	Bake     string      `json:"bake"`
	Approval bool        `json:"approval"`
	Window   plan.Window `json:"window"`
}

// SelectForm is a stage's selector.
type SelectForm struct {
	Labels    Labels   `json:"labels"`
	Projects  []string `json:"projects"`
	Locations []string `json:"locations"`
	Names     []string `json:"names"`
}

// Labels are pairs as they are typed: env=prod.
type Labels []string

// MarshalJSON writes a mapping that keeps a repeated key, which the campaign's reader then reports.
func (l Labels) MarshalJSON() ([]byte, error) {
	var members []string
	for _, pair := range l {
		key, value, _ := strings.Cut(strings.Replace(pair, ":", "=", 1), "=")
		quotedKey, _ := json.Marshal(strings.TrimSpace(key)) // text always marshals
		quotedValue, _ := json.Marshal(strings.TrimSpace(value))
		members = append(members, string(quotedKey)+":"+string(quotedValue))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// ReadForm reads what Query wrote, or the wizard's form sent.
func ReadForm(query url.Values) Form {
	text := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f := Form{Name: text("name"), Image: text("image"), Follow: text("follow") == "true"}
	for i := 0; i <= plan.MaxStages && query.Has(plan.Item("stages", i)+".name"); i++ {
		at := plan.Item("stages", i) + "."
		list := func(name string) (items []string) {
			for item := range strings.SplitSeq(text(at+name), ",") {
				if strings.TrimSpace(item) != "" {
					items = append(items, strings.TrimSpace(item))
				}
			}
			return items
		}
		words := func(name string) []string { return strings.Fields(strings.Join(list(name), " ")) }
		f.Stages = append(f.Stages, StageForm{
			Name: text(at + "name"), Parallel: text(at + "parallel"), Bake: text(at + "bake"), Approval: text(at+"approval") == "true",
			Select: SelectForm{Labels: list("select.labels"), Projects: words("select.projects"), Locations: words("select.locations"), Names: words("select.names")},
			Window: plan.Window{Days: words("window.days"), From: text(at + "window.from"), To: text(at + "window.to"), TimeZone: text(at + "window.timeZone")},
		})
	}
	return f
}

// Query returns the form's entries. An empty one is left out, except a stage's name, by which the stages are counted.
func (f Form) Query() url.Values {
	query := url.Values{}
	set := func(name string, items ...string) {
		if value := strings.Join(items, ", "); value != "" && value != "false" {
			query.Set(name, value)
		}
	}
	query.Set("name", f.Name)
	set("image", f.Image)
	set("follow", strconv.FormatBool(f.Follow))
	for i, stage := range f.Stages {
		at := plan.Item("stages", i) + "."
		query.Set(at+"name", stage.Name)
		set(at+"select.labels", stage.Select.Labels...)
		set(at+"select.projects", stage.Select.Projects...)
		set(at+"select.locations", stage.Select.Locations...)
		set(at+"select.names", stage.Select.Names...)
		set(at+"parallel", stage.Parallel)
		set(at+"bake", stage.Bake)
		set(at+"approval", strconv.FormatBool(stage.Approval))
		set(at+"window.days", stage.Window.Days...)
		set(at+"window.from", stage.Window.From)
		set(at+"window.to", stage.Window.To)
		set(at+"window.timeZone", stage.Window.TimeZone)
	}
	return query
}

// EditURL returns the address of the wizard with the form filled in.
func (f Form) EditURL() string { return views.NewCampaignPath + "?" + f.Query().Encode() }

// PreviewURL returns the address of the form's preview.
func (f Form) PreviewURL() string { return PreviewPath + "?" + f.Query().Encode() }

// PreviewPath is the wizard's second step.
const PreviewPath = "/campaigns/preview"

// Campaign reads the form as a file, so that one set of rules holds for both.
func (f Form) Campaign() (*plan.Campaign, plan.Findings) {
	document, _ := json.Marshal(f) // it holds only text and booleans
	return plan.ParseCampaign(document)
}

// FormOf returns a campaign as it would be typed.
func FormOf(c *plan.Campaign) Form {
	f := Form{Name: c.Name, Image: c.Image, Follow: c.Follow}
	for _, stage := range c.Stages {
		typed := StageForm{Name: stage.Name, Approval: stage.Approval, Window: stage.Window,
			Select: SelectForm{Projects: stage.Select.Projects, Locations: stage.Select.Locations, Names: stage.Select.Names}}
		for _, key := range slices.Sorted(maps.Keys(stage.Select.Labels)) {
			typed.Select.Labels = append(typed.Select.Labels, key+"="+stage.Select.Labels[key])
		}
		if stage.Parallel != nil {
			typed.Parallel = strconv.Itoa(*stage.Parallel)
		}
		if stage.Bake != nil {
			typed.Bake = plan.FormatDuration(*stage.Bake)
		}
		f.Stages = append(f.Stages, typed)
	}
	return f
}

// usualBake is the one that a suggested stage has, if another follows it.
const usualBake = 10 * time.Minute

// Suggest returns a form for some groups: a stage for each value of their label env, production last and behind an
// approval. If not all of them have that label, it has one stage.
func Suggest(image string, groups []*plan.Plan) Form {
	f := Form{Image: image}
	if name := plan.ShortName(image); name != "" {
		f.Name = "update-" + name
	}
	environments := environmentsOf(groups)
	if len(environments) < 2 {
		f.Stages = []StageForm{{Name: "all", Select: SelectForm{Names: []string{"*"}}, Parallel: "5"}}
		return f
	}
	var names []string
	for i, pair := range environments {
		_, name, _ := strings.Cut(pair, "=")
		name = views.FreeName(name, names)
		names = append(names, name)
		stage := StageForm{Name: name, Select: SelectForm{Labels: Labels{pair}}, Parallel: "5", Approval: i > 0 && isProduction(pair)}
		if i < len(environments)-1 {
			stage.Bake = plan.FormatDuration(usualBake)
		}
		f.Stages = append(f.Stages, stage)
	}
	return f
}

// environmentsOf returns the labels that name the groups' environments, or nil if a group has none.
func environmentsOf(groups []*plan.Plan) (pairs []string) {
	for _, group := range groups {
		labels := group.Instance.GetLabels()
		switch {
		case labels["env"] != "":
			pairs = append(pairs, "env="+labels["env"])
		case labels["environment"] != "":
			pairs = append(pairs, "environment="+labels["environment"])
		default:
			return nil
		}
	}
	slices.Sort(pairs)
	pairs = slices.Compact(pairs)
	production := slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool { return !isProduction(pair) })
	return append(slices.DeleteFunc(pairs, isProduction), production...)
}

func isProduction(pair string) bool {
	return strings.Contains(pair, "=prod") || strings.Contains(pair, "=prd") || strings.HasSuffix(pair, "=live")
}

// Page is the wizard's first step.
type Page struct {
	Form
	Findings plan.Findings
	// Focus is the input that takes the focus, as after adding a stage.
	Focus string
}

// inputOf returns the input at which a finding is shown.
func inputOf(finding plan.Finding) string {
	stage, rest, _ := strings.Cut(finding.Field, ".")
	switch {
	case rest == "select", strings.HasPrefix(rest, "select.labels"):
		return stage + ".select.labels"
	case strings.HasPrefix(rest, "window.days"):
		return stage + ".window.days"
	default:
		return finding.Field
	}
}

// field fills in what was typed into an input, and what is wrong with it.
func (p Page) field(name string, field views.Field) views.Field {
	field.Name, field.Value = name, p.Query().Get(name)
	field.Findings = slices.DeleteFunc(slices.Clone(p.Findings), func(finding plan.Finding) bool { return inputOf(finding) != name })
	if name == p.Focus {
		field.Attrs = templ.Attributes{"autofocus": true}
	}
	return field
}

func (s SelectForm) narrowed() bool { return len(s.Projects)+len(s.Locations) > 0 }
