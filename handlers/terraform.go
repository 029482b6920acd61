package handlers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"drover/internal/access"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
	"drover/views/campaigns"
)

// exportPlan takes the parameters of a rollout's preview, so that it exports just what that shows.
func (p *Pages) exportPlan(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.plan(r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	query.Set("plan", saved.ID)
	picks, err := picksOf(query)
	if err != nil {
		return err
	}
	return p.export(w, r, changeOf(picks[0]), views.Link{Text: saved.Key.Name, URL: views.PlanURL(saved.ID)})
}

func (p *Pages) exportDraft(w http.ResponseWriter, r *http.Request) error {
	draft, err := p.service.Draft(r.Context(), Actor(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	review := views.Link{Text: "Draft of " + cmp.Or(draft.Plan.Name, "a plan"), URL: views.DraftURL(draft.ID) + "/review"}
	return p.export(w, r, request.Change{Plan: draft.Plan}, review)
}

func (p *Pages) export(w http.ResponseWriter, r *http.Request, change request.Change, from views.Link) error {
	file, err := p.service.Export(r.Context(), Actor(r), change)
	if refusal, ok := errors.AsType[*request.Refusal](err); ok && refusal.Findings.HasErrors() {
		return Render(w, r, http.StatusUnprocessableEntity, views.ExportPage(views.Export{From: from, Findings: refusal.Findings}))
	} else if err != nil {
		return err
	}
	query := r.URL.Query()
	if !query.Has("download") {
		query.Set("download", "true")
		return Render(w, r, http.StatusOK, views.ExportPage(views.Export{From: from, File: file, DownloadURL: r.URL.EscapedPath() + "?" + query.Encode()}))
	}
	return download(w, "text/plain; charset=utf-8", file.Name, []byte(file.Text))
}

// importDocument takes a plan's file as the editor does, and shows what any other tool's file comes to.
func (p *Pages) importDocument(w http.ResponseWriter, r *http.Request) error {
	editor, document, err := p.readEditor(r)
	if err != nil {
		return err
	}
	if plan.IsCampaign(document) {
		return openCampaign(w, r, editor, document)
	}
	result, err := terraform.Import(document)
	if errors.Is(err, terraform.ErrForeign) {
		return p.saveDocument(w, r, editor, document)
	}
	if refusal, ok := errors.AsType[*terraform.Refusal](err); ok {
		editor.Findings, editor.Commands = views.FieldError("", refusal.Message), refusal.Commands
		return Render(w, r, http.StatusUnprocessableEntity, views.EditorPage(editor))
	} else if err != nil {
		return err
	}
	return p.showImport(w, r, result.Plans, views.Import{Notes: result.Notes})
}

func (p *Pages) showImport(w http.ResponseWriter, r *http.Request, plans []terraform.Imported, view views.Import) error {
	assessed, err := p.service.Assess(r.Context(), Actor(r), plans)
	if err != nil {
		return err
	}
	for _, one := range assessed {
		item := views.ImportItem{Imported: one.Imported, Findings: one.Findings}
		if one.Unseen != nil {
			item.Unseen = new(Explain(one.Unseen, one.Plan.Project).Problem)
		}
		if e := one.Existing; e != nil {
			item.Exists, item.OwnerID, item.Obstacle, item.Changes, item.Terraform = true, e.PlanID, e.Obstacle, e.Changes, e.Terraform
			item.AdoptionWarnings = e.Warnings
		}
		if same, err := p.service.PlanByKey(r.Context(), Actor(r), one.Plan.Key()); err == nil {
			item.Saved = same
		}
		view.Items = append(view.Items, item)
	}
	return Render(w, r, FormStatus(len(view.Refusals) > 0), views.ImportPage(view))
}

// keepImported does with each plan what was chosen for it. Those that are refused come back, each with its reason.
func (p *Pages) keepImported(w http.ResponseWriter, r *http.Request) error {
	if err := Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	documents, links := r.PostForm["plan"], r.PostForm["link"]
	if len(documents) != len(links) || len(documents) > provision.MaxImported {
		return BadRequest("The form does not hold the plans of one import.")
	}
	var view views.Import
	var refused []terraform.Imported
	for i, document := range documents {
		choice := views.ImportChoice(r.PostFormValue(views.ImportChoiceName(i)))
		if choice == views.Skip {
			continue
		}
		stated, _ := plan.Parse([]byte(document))
		if stated == nil {
			return BadRequest("The form holds a plan that cannot be read.")
		}
		imported := terraform.Imported{Plan: stated, Link: plan.LinkOf(links[i])}
		if next, err := p.keepOne(r, imported, choice); err == nil {
			view.Kept = append(view.Kept, views.Link{Text: stated.Name, URL: next})
		} else {
			refused = append(refused, imported)
			view.Refusals = append(view.Refusals, fmt.Sprintf("%s: %s", stated.Name, Report(r, err).Message))
		}
	}
	switch {
	case len(refused) > 0:
		return p.showImport(w, r, refused, view)
	case len(view.Kept) == 1:
		return Redirect(w, r, view.Kept[0].URL)
	default:
		return Redirect(w, r, "/plans")
	}
}

func (p *Pages) keepOne(r *http.Request, imported terraform.Imported, choice views.ImportChoice) (next string, err error) {
	switch choice {
	case views.Save, views.Draft:
		return p.keep(r, views.Editor{}, imported.Plan, choice == views.Draft)
	case views.Adopt, views.AdoptAndAmend:
		planID, err := p.service.AdoptImported(r.Context(), Actor(r), imported.Plan, imported.Link, choice == views.AdoptAndAmend)
		return views.PlanURL(planID), err
	default:
		return "", BadRequest("Choose what to do with it.")
	}
}

// openCampaign leads to the preview of a campaign's file.
func openCampaign(w http.ResponseWriter, r *http.Request, editor views.Editor, document []byte) error {
	if err := Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	campaign, findings := plan.ParseCampaign(document)
	if findings.HasErrors() {
		editor.Findings = findings
		return Render(w, r, http.StatusUnprocessableEntity, views.EditorPage(editor))
	}
	return Redirect(w, r, campaigns.FormOf(campaign).PreviewURL())
}
