// Package campaigns answers for the list of campaigns and for their wizard. A campaign that runs is a job, with a job's page.
package campaigns

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
	view "drover/views/campaigns"
)

// Pages serves the pages of campaigns.
type Pages struct{ service *provision.Service }

// New returns the pages.
func New(service *provision.Service) *Pages { return &Pages{service: service} }

// Routes adds the pages to a router.
func (p *Pages) Routes(r chi.Router) {
	r.Get(views.CampaignsPage.URL, handlers.Handle(p.list))
	r.Get(views.NewCampaignPath, handlers.Handle(p.showForm))
	r.Get(view.PreviewPath, handlers.Handle(p.preview))
	r.Post(view.PreviewPath, handlers.Handle(p.start))
	r.Post("/campaigns/{name}/unfollow", handlers.Handle(p.unfollow))
	r.Get("/campaigns/{name}/delete", handlers.Handle(p.askToDelete))
	r.Post("/campaigns/{name}/delete", handlers.Handle(p.delete))
}

func (p *Pages) list(w http.ResponseWriter, r *http.Request) error {
	campaigns, err := p.service.Campaigns(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	rows := make([]view.Row, len(campaigns))
	for i, c := range campaigns {
		rows[i] = view.Row(c)
	}
	return handlers.Render(w, r, http.StatusOK, view.ListPage(rows))
}

// showForm draws the form that the address holds, with a stage more or less if it asks for that.
func (p *Pages) showForm(w http.ResponseWriter, r *http.Request) (err error) {
	if err := handlers.Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	query := r.URL.Query()
	page := view.Page{Form: view.ReadForm(query)}
	removed, badNumber := strconv.Atoi(query.Get("remove"))
	switch {
	case len(page.Stages) == 0:
		page.Form, err = p.suggest(r, page.Image)
	case query.Has("add"):
		page.Focus = plan.Item("stages", len(page.Stages)) + ".name"
		page.Stages = append(page.Stages, view.StageForm{})
	case badNumber == nil && removed >= 0 && removed < len(page.Stages):
		page.Stages = slices.Delete(page.Stages, removed, removed+1)
	}
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.FormPage(page))
}

// suggest returns the stored campaign for an image or a family, or else one that suits the groups which run it.
func (p *Pages) suggest(r *http.Request, image string) (view.Form, error) {
	ctx, actor, link := r.Context(), handlers.Actor(r), (&plan.Campaign{Image: image}).ImageLink()
	if !link.IsImage() {
		return view.Suggest(image, nil), nil
	}
	stored, err := p.service.Campaigns(ctx, actor)
	if err != nil {
		return view.Form{}, err
	}
	var taken []string
	for _, c := range stored {
		taken = append(taken, c.Document.Name)
		if c.Document.ImageLink() == link && c.Need(actor, access.Operator) == nil {
			return view.FormOf(c.Document), nil
		}
	}
	groups, err := p.service.GroupsOn(ctx, actor, link)
	form := view.Suggest(link.String(), groups)
	form.Name = views.FreeName(form.Name, taken)
	return form, err
}

func (p *Pages) preview(w http.ResponseWriter, r *http.Request) error {
	return p.renderPreview(w, r, "")
}

// renderPreview leads back to the form, with what was typed, if the campaign has a fault at one of its fields.
func (p *Pages) renderPreview(w http.ResponseWriter, r *http.Request, refusal string) error {
	if err := handlers.Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	form := view.ReadForm(r.URL.Query())
	backToForm := func(findings plan.Findings) error {
		return handlers.Render(w, r, http.StatusUnprocessableEntity, view.FormPage(view.Page{Form: form, Findings: findings}))
	}
	document, findings := form.Campaign()
	if findings.HasErrors() {
		return backToForm(findings)
	}
	return handlers.Rereading(func(w http.ResponseWriter, r *http.Request) error {
		preview, err := p.service.Preview(r.Context(), handlers.Actor(r), request.Campaign{Document: document})
		if err != nil {
			return err
		}
		if preview.Campaign.Image.IsZero() && !handlers.IsReread(r) {
			return backToForm(preview.Findings)
		}
		return handlers.Render(w, r, handlers.FormStatus(refusal != ""), view.PreviewPage(form, preview, refusal))
	})(w, r)
}

// start is the one click. If it is refused, the preview is drawn again with the reason.
func (p *Pages) start(w http.ResponseWriter, r *http.Request) error {
	document, findings := view.ReadForm(r.URL.Query()).Campaign()
	if findings.HasErrors() {
		return p.preview(w, r)
	}
	consent := handlers.ConsentOf(r, document.Name)
	result, err := p.service.Submit(r.Context(), handlers.Actor(r), request.Campaign{Document: document, Unproven: consent.Unproven}, consent)
	if refusal, refused := errors.AsType[*request.Refusal](err); refused {
		return p.renderPreview(w, r, refusal.Message)
	}
	if err != nil {
		return err
	}
	return handlers.Redirect(w, r, handlers.JobOr(result, views.CampaignsPage.URL))
}

func (p *Pages) unfollow(w http.ResponseWriter, r *http.Request) error {
	if err := p.service.Unfollow(r.Context(), handlers.Actor(r), r.PathValue("name")); err != nil {
		return err
	}
	return handlers.Redirect(w, r, views.CampaignsPage.URL)
}

func (p *Pages) askToDelete(w http.ResponseWriter, r *http.Request) error {
	c, err := p.service.Campaign(r.Context(), handlers.Actor(r), access.Operator, r.PathValue("name"))
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.DeletePage(c))
}

func (p *Pages) delete(w http.ResponseWriter, r *http.Request) error {
	if err := p.service.DeleteCampaign(r.Context(), handlers.Actor(r), r.PathValue("name")); err != nil {
		return err
	}
	return handlers.Redirect(w, r, views.CampaignsPage.URL)
}
