package handlers

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
)

// ConsentOf reads the fields of views.ConsentFields from a parsed form. The name is the one that had to be typed.
func ConsentOf(r *http.Request, name string) request.Consent { return consentOf(r, name, "") }

func consentOf(r *http.Request, name, suffix string) request.Consent {
	return request.Consent{
		Token:    r.PostFormValue("token" + suffix),
		DataLoss: strings.TrimSpace(r.PostFormValue("confirm"+suffix)) == name,
		Stop:     r.PostFormValue("allow-stop"+suffix) == "true",
		Replace:  r.PostFormValue("token"+suffix) != "", // the button under a replacement's preview says that it is one
		Unproven: r.PostFormValue("unproven"+suffix) == "true",
	}
}

// WhyRefused words a refusal for a page with views.ConsentFields, whose preview lists the losses already.
func WhyRefused(refusal *request.Refusal) string {
	if refusal.Kind == request.Unconfirmed {
		return "This loses data. To confirm it, type the name exactly as the field above the button asks."
	}
	return refusal.Message
}

// picksOf reads what views.RolloutURL wrote.
func picksOf(query url.Values) ([]views.Pick, error) {
	if len(query["plan"]) > views.MaxOrdered {
		return nil, BadRequest(fmt.Sprintf("At most %d plans can be rolled out in one go.", views.MaxOrdered))
	}
	var picks []views.Pick
	for i, id := range query["plan"] {
		value := func(name string) string {
			if i < len(query[name]) {
				return query[name][i]
			}
			return ""
		}
		revision, err := Number("revision", value("revision"))
		if err != nil {
			return nil, err
		}
		pick := views.Pick{PlanID: id, Revision: revision, UpdateImage: value("image") == "newest"}
		if pick.Template, err = TemplateLink(value("template")); err != nil {
			return nil, err
		}
		picks = append(picks, pick)
	}
	return picks, nil
}

// TemplateLink reads the link of an instance template. An absent one is the zero link.
func TemplateLink(text string) (plan.Link, error) {
	link := plan.LinkOf(text)
	if text != "" && link.Collection != plan.Templates {
		return link, BadRequest(plan.Quote(text) + " is not a link to an instance template, such as projects/PROJECT/global/instanceTemplates/NAME.")
	}
	return link, nil
}

func changeOf(pick views.Pick) request.Change {
	return request.Change{PlanID: pick.PlanID, Revision: pick.Revision, UpdateImage: pick.UpdateImage, Template: pick.Template}
}

func (p *Pages) previewRollout(w http.ResponseWriter, r *http.Request) error {
	picks, err := picksOf(r.URL.Query())
	if err != nil {
		return err
	}
	return p.renderRollout(w, r, picks, "")
}

func (p *Pages) renderRollout(w http.ResponseWriter, r *http.Request, picks []views.Pick, refusal string) error {
	view := views.RolloutView{Refusal: refusal}
	if len(picks) == 0 {
		r = withoutReading(r)
	}
	for _, pick := range picks {
		preview, err := p.service.Preview(r.Context(), Actor(r), request.Apply{Change: changeOf(pick)})
		if err != nil {
			return err
		}
		item := views.RolloutItem{Pick: pick, Preview: preview}
		if pick == (views.Pick{PlanID: pick.PlanID}) {
			item.NewerImage = p.newerImage(r, pick.PlanID)
		}
		view.Items = append(view.Items, item)
	}
	if slices.ContainsFunc(view.Items, func(item views.RolloutItem) bool { return item.Preview.NeedsApproval }) {
		for _, item := range view.Items { // they are filed as one request
			item.Preview.NeedsApproval = true
		}
	}
	plans, err := p.service.Plans(r.Context(), Actor(r))
	if err != nil {
		return err
	}
	view.Others = slices.DeleteFunc(plans, func(saved db.Plan) bool {
		return slices.ContainsFunc(picks, func(pick views.Pick) bool { return pick.PlanID == saved.ID })
	})
	return Render(w, r, FormStatus(refusal != ""), views.RolloutPage(view))
}

// startRollout is the one click. If it is refused, the preview is drawn again with the reason.
func (p *Pages) startRollout(w http.ResponseWriter, r *http.Request) error {
	picks, err := picksOf(r.URL.Query())
	if err != nil {
		return err
	}
	if len(picks) == 0 {
		return BadRequest("No plan was named.")
	}
	var sequence request.Sequence
	var consent request.Consent
	for i, pick := range picks {
		saved, err := p.service.Plan(r.Context(), Actor(r), pick.PlanID)
		if err != nil {
			return err
		}
		sequence.Changes = append(sequence.Changes, changeOf(pick))
		consent.Children = append(consent.Children, consentOf(r, saved.Key.Name, views.ConsentSuffix(i)))
	}
	result, err := p.service.Submit(r.Context(), Actor(r), sequence, consent)
	if refusal, refused := errors.AsType[*request.Refusal](err); refused {
		return p.renderRollout(w, r, picks, WhyRefused(refusal))
	}
	if err != nil {
		return err
	}
	return Redirect(w, r, JobOr(result, views.PlanURL(picks[0].PlanID)))
}

// JobOr returns the address of the first job that a request has led to, or else the address given.
func JobOr(result provision.Result, otherwise string) string {
	if started := result.Job(); started != nil {
		return views.JobURL(started.ID)
	}
	return otherwise
}
