package wizard

import (
	"bytes"
	"cmp"
	"net/http"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

// typedYAML is the content of the review's editor.
type typedYAML struct {
	Text string
	// Base stands for the plan that the text was edited from.
	Base string
}

func editor(text string) *form.Field {
	return &form.Field{Name: view.YAMLName, Control: form.Lines, Value: text}
}

// yaml returns what the editor shows: the text that could not be taken, or else the plan.
func (d *draft) yaml() typedYAML {
	if d.YAML != nil {
		return *d.YAML
	}
	return yamlOf(d.Plan)
}

func yamlOf(p *plan.Plan) typedYAML {
	text := string(p.YAML())
	return typedYAML{Text: text, Base: editor(text).Seal().Value}
}

// takeYAML replaces the draft's plan with the editor's, if that was edited. Text that cannot be taken stays in the notes.
func (d *draft) takeYAML(r *http.Request) (taken bool) {
	action := r.PostForm.Get(form.ActionName)
	if action == view.DropYAML {
		d.YAML = nil
		return false
	}
	if text, edited := editor("").Submitted(r.PostForm); edited {
		d.YAML = &typedYAML{Text: text, Base: cmp.Or(r.PostForm.Get(view.YAMLBaseName), d.yaml().Base)}
	}
	if d.YAML == nil {
		return false
	}
	if action == view.ForceYAML {
		d.YAML.Base = yamlOf(d.Plan).Base
	}
	p, findings, _ := d.checkYAML(handlers.Actor(r))
	if findings != nil {
		return false
	}
	taken = !bytes.Equal(p.JSON(), d.Plan.JSON())
	d.Form.Rewritten(d.Plan, p)
	d.become(p)
	d.YAML = nil
	return taken
}

// checkYAML returns the plan in the typed YAML, or else why it cannot be taken. It is outdated if the only reason is that it
// would undo later changes.
func (d *draft) checkYAML(actor access.Actor) (p *plan.Plan, findings plan.Findings, outdated bool) {
	p, findings = plan.Parse([]byte(d.YAML.Text))
	switch {
	case findings.HasErrors():
		return nil, findings, false
	case d.PlanID != "" && !d.isSavedPlan(p):
		return nil, views.FieldError("name", "Kind, name, project, location and cluster say which plan this is. To change one, duplicate the plan. "+
			"Only a group that keeps no state can be moved to another location."), false
	case !actor.Is(access.Operator, p.Project):
		return nil, p.Locate(views.FieldError("project", "You may not write plans in the project "+plan.Quote(p.Project)+".")), false
	case d.YAML.Base != yamlOf(d.Plan).Base && !bytes.Equal(p.JSON(), d.Plan.JSON()):
		return nil, views.FieldError("", "The draft has been changed elsewhere since this YAML was typed, and the YAML does not have those changes."), true
	}
	return p, nil, false
}
