package decide

import (
	"cmp"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// LiveTemplate is a template as Google has it.
type LiveTemplate struct {
	*fleet.Template
	// Region is where its plan is to be checked and priced, if the template itself does not say.
	Region string
}

// Home returns the region that the template can be used in, or "" if it is tied to none.
func (live LiveTemplate) Home() string {
	home := live.Link.Location
	for _, nic := range live.GetProperties().GetNetworkInterfaces() {
		home = cmp.Or(home, plan.LinkOf(nic.GetSubnetwork()).Location)
	}
	return home
}

// Key returns the key of the plan that the template would become.
func (live LiveTemplate) Key() plan.Key {
	return plan.Key{Project: live.Link.Project, Location: cmp.Or(live.Home(), live.Region), Kind: plan.KindTemplate, Name: live.Link.Name}
}

// Adopt implements Adoptable.
func (live LiveTemplate) Adopt() (*plan.Plan, plan.Findings) {
	p := planFor(live.Key())
	live.state(p)
	if live.Home() != "" {
		return p, nil
	}
	return p, plan.Findings{warning("adopt.location", "location", "The template is tied to no region, so its plan is checked and priced in %s.", p.Location)}
}

func (live LiveTemplate) state(p *plan.Plan) {
	if p.Description, p.Instance = live.GetDescription(), statedForm(live.GetProperties()); live.Link.Regional() {
		p.TemplateScope = plan.ScopeRegional
	}
}

// Ledger implements Adoptable.
func (live LiveTemplate) Ledger(resolved *plan.Plan) job.Ledger {
	in := Input{Plan: resolved}
	in.adopt(live.Link, live.GetId())
	return in.Ledger
}

// Terraform implements Adoptable. Drover never changes a template, so there is nothing for Terraform to undo.
func (live LiveTemplate) Terraform() string { return "" }

// TemplateDrift compares a plan's current template with what the cloud has under its name, which may be nil. A template
// cannot be edited, so it drifts only by being deleted, or made again.
func TemplateDrift(in Input, found *fleet.Template) *Deviations {
	d, link := &Deviations{in: in}, in.Template()
	line, change := in.Ledger.Find(link), plan.Change{Field: TemplateField, Old: link.String()}
	if line == nil {
		return d
	}
	if found == nil {
		d.all = []deviation{{Change: change, concede: func(*Input, bool) {},
			unkeepable: "The template has been deleted, so there is nothing to keep. Restore it, or stop managing it."}}
	} else if _, identity := found.Identify(); !line.Is(identity) {
		change.New = "Another template of this name, made on " + identity.Created.UTC().Format("2 Jan 2006")
		d.all = []deviation{{Change: change, keep: LiveTemplate{Template: found}.state, concede: func(in *Input, kept bool) {
			if in.disown(link); kept {
				in.adopt(link, identity.ID)
			}
		}}}
	}
	return d
}
