package wizard

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

// outcome is what became of a post to the review that did not lead away from it.
type outcome struct {
	notice string
	// refusal is why the plan was not saved or applied.
	refusal error
	// typed is YAML that could not be taken, for the reasons in unread.
	typed  string
	unread plan.Findings
}

func (z *Wizard) reviewPage(w http.ResponseWriter, r *http.Request) error {
	draft, err := z.draft(r)
	if err != nil {
		return err
	}
	if !visited(draft, steps.Review) {
		visit(draft, steps.Review)
		if err := z.service.SaveDraft(r.Context(), handlers.Actor(r), draft); err != nil {
			return err
		}
	}
	return z.drawReview(w, r, draft, outcome{})
}

// decide acts on a button of the review. Edited YAML is taken first, and is then shown before anything is applied.
func (z *Wizard) decide(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil {
		return err
	}
	draft, err := z.draft(r)
	if err != nil {
		return err
	}
	action := r.PostForm.Get(form.ActionName)
	result, edited := takeYAML(r, draft)
	switch {
	case result.unread != nil:
		return z.drawReview(w, r, draft, result)
	case edited && action == view.Apply:
		result.notice = "Your YAML is now in the draft. Look over what Drover will do with it, then press the button again."
	case action == view.Apply, action == view.Save:
		to, err := z.finish(r, draft, action)
		if err == nil {
			return handlers.Redirect(w, r, to)
		}
		if _, awaiting := errors.AsType[*provision.Awaiting](err); awaiting {
			return err
		}
		result.refusal = err
	case action == view.Rebase:
		if draft.Base, err = z.newestNumber(r, draft); err != nil {
			return err
		}
	}
	reading, err := new(form.Group).Read(draft.Plan, r.PostForm)
	if err != nil {
		return handlers.BadRequest("That change cannot be made to this draft: " + err.Error())
	}
	result.notice = cmp.Or(result.notice, revise(draft, reading.Plan))
	if err := z.service.SaveDraft(r.Context(), handlers.Actor(r), draft); err != nil {
		return err
	}
	if to := r.PostForm.Get(view.GoName); to != "" {
		return handlers.Redirect(w, r, view.StepURL(draft.ID, to))
	}
	return z.drawReview(w, r, draft, result)
}

func editor(p *plan.Plan) *form.Field {
	return &form.Field{Name: view.YAMLName, Control: form.Lines, Value: string(p.YAML())}
}

// takeYAML replaces the draft's plan with the editor's, if that was edited and can be read.
func takeYAML(r *http.Request, draft *db.Draft) (result outcome, edited bool) {
	field := editor(draft.Plan)
	typed, edited := field.Submitted(r.PostForm)
	if !edited {
		return result, false
	}
	p, findings := plan.Parse([]byte(typed))
	switch {
	case findings.HasErrors():
	case draft.PlanID != "" && p.Key() != draft.Plan.Key():
		findings = views.FieldError("name", "Kind, name, project, location and cluster say which plan this is. To change one, duplicate the plan.")
	case r.PostForm.Get(field.Seal().Name) != field.Seal().Value && typed != field.Value:
		findings = views.FieldError("", "The draft has been changed elsewhere since this page was drawn. Update it again to replace those changes with this YAML.")
	default:
		draft.Plan = p
		return result, true
	}
	return outcome{typed: typed, unread: findings}, true
}

func change(draft *db.Draft) request.Change {
	if draft.PlanID == "" {
		return request.Change{Plan: draft.Plan, Base: request.NewPlan}
	}
	return request.Change{Plan: draft.Plan, PlanID: draft.PlanID, Base: draft.Base}
}

// finish saves or applies the draft, which has then done its work, and returns the page to go on to.
func (z *Wizard) finish(r *http.Request, draft *db.Draft, action string) (string, error) {
	to, err := z.submit(r, draft, action)
	if err != nil {
		return "", err
	}
	return to, z.service.DeleteDraft(r.Context(), handlers.Actor(r), draft.ID)
}

func (z *Wizard) submit(r *http.Request, draft *db.Draft, action string) (string, error) {
	var asked request.Request = request.Save{Change: change(draft)}
	if action == view.Apply {
		asked = request.Apply{Change: change(draft)}
	}
	result, err := z.service.Submit(r.Context(), handlers.Actor(r), asked, handlers.ConsentOf(r, draft.Plan.Name))
	return handlers.JobOr(result, views.PlanURL(result.PlanID)), err
}

// newestNumber returns the newest revision of the plan that the draft edits, or 0 for a new plan.
func (z *Wizard) newestNumber(r *http.Request, draft *db.Draft) (int, error) {
	if draft.PlanID == "" {
		return 0, nil
	}
	saved, err := z.service.Plan(r.Context(), handlers.Actor(r), draft.PlanID)
	if err != nil {
		return 0, err
	}
	return saved.Revision, nil
}

func (z *Wizard) preview(r *http.Request, draft *db.Draft) (preview *job.Preview, err error) {
	err = handlers.Promptly(r, func(r *http.Request) (err error) {
		preview, err = z.service.Preview(r.Context(), handlers.Actor(r), request.Apply{Change: change(draft)})
		return err
	})
	return preview, err
}

func (z *Wizard) drawReview(w http.ResponseWriter, r *http.Request, draft *db.Draft, result outcome) error {
	reading := &views.Reading{}
	r = handlers.WithReading(r, reading)
	s, err := z.sit(r, draft)
	if err != nil {
		return err
	}
	field := editor(draft.Plan)
	review := &view.Review{YAML: field.Value, YAMLSeal: field.Seal(), YAMLFindings: result.unread}
	if result.unread != nil {
		review.YAML = result.typed
	}
	failure := result.refusal
	switch newest, err := z.newestNumber(r, draft); {
	case err != nil:
		return err
	case newest != draft.Base:
		review.Newer, failure = newest, nil
	case !s.findings.HasErrors():
		if preview, err := z.preview(r, draft); err != nil {
			failure, reading.Failed = err, handlers.MayPass(err)
		} else {
			review.Preview, s.findings = preview, slices.Clone(preview.Findings)
		}
	}
	if reading.Failed && handlers.IsReread(r) {
		return failure
	}
	if refusal, ok := errors.AsType[*request.Refusal](failure); ok && refusal.Findings.HasErrors() && s.findings.HasErrors() {
		failure = nil // The list of problems says it better.
	}
	s.place()
	page := s.page(len(s.steps))
	if preview := review.Preview; preview != nil && len(preview.Drift) > 0 {
		page.Bill = cost.Estimate(preview.After, preview.Facts)
	}
	if failure != nil {
		page.Failure = &handlers.Report(r, failure).Problem
	}
	page.Notice, page.Refused = result.notice, result.refusal != nil || result.unread != nil
	for _, step := range s.steps {
		review.Sections = append(review.Sections, view.Section{Title: step.Title, URL: s.link(step, page.Current), Answers: step.Form.Answers()})
	}
	return render(w, r, page, page.Review(review))
}
