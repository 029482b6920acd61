package wizard

import (
	"context"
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
	"drover/provision/lookup"
	"drover/provision/request"
	"drover/views"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

// outcome is what became of a post to the review that did not lead away from it.
type outcome struct {
	notice string
	// refused is set if the plan was to be saved or applied, and was not. refusal is why, unless the page's problems say so.
	refused bool
	refusal error
}

func (z *Wizard) reviewPage(w http.ResponseWriter, r *http.Request) error {
	d, err := z.draft(r)
	if err == nil && !d.visited(steps.Review) {
		d, err = z.change(r, func(d *draft) error {
			d.visit(steps.Review)
			return nil
		})
	}
	if err != nil {
		return err
	}
	if d.State != db.DraftOpen {
		return z.drawClosed(w, r, d)
	}
	return z.drawReview(w, r, d, outcome{})
}

// decide acts on a button of the review. Edited YAML is taken first, and is then shown before anything is applied.
func (z *Wizard) decide(w http.ResponseWriter, r *http.Request) error {
	action := r.PostForm.Get(form.ActionName)
	rebase, err := handlers.Number("revision", r.PostForm.Get(view.RebaseName))
	if err != nil {
		return err
	}
	var result outcome
	edited := false
	d, err := z.change(r, func(d *draft) (err error) {
		if rebase > 0 && d.PlanID != "" {
			d.From, d.Base = d.from(), rebase
		}
		edited = d.takeYAML(r)
		_, result.notice, err = d.read(r, func(*plan.Plan) *form.Group { return &form.Group{Items: form.Of(view.YAMLField())} })
		return err
	})
	if err != nil {
		return err
	}
	submits := action == view.Apply || action == view.Save
	if submits && d.State == db.DraftSubmitted && d.JobID != "" {
		return handlers.Redirect(w, r, views.JobURL(d.JobID))
	}
	if done, err := answered(w, r, d); done {
		return err
	}
	switch {
	case r.PostForm.Has(view.GoName):
		return handlers.Redirect(w, r, view.StepURL(d.ID, r.PostForm.Get(view.GoName)))
	case r.PostForm.Has(view.RestartName):
		return z.restart(w, r, d)
	case d.YAML != nil, submits && z.hasUnread(r, d):
		result.refused = true
	case edited && action == view.Apply:
		result.notice = "Your YAML is now in the draft. Look over what Drover will do with it, then press the button again."
	case submits:
		to, err := z.finish(r, d, action)
		if err == nil {
			return handlers.Redirect(w, r, to)
		}
		if _, awaiting := errors.AsType[*provision.Awaiting](err); awaiting {
			return err
		}
		result.refused, result.refusal = true, err
	}
	return z.drawReview(w, r, d, result)
}

// hasUnread reports whether a step shows an answer that the plan does not have.
func (z *Wizard) hasUnread(r *http.Request, d *draft) bool {
	return slices.ContainsFunc(steps.Build(z.env(r, d)), func(step steps.Step) bool { return step.Form.Faulty() })
}

func (d *draft) asChange() request.Change {
	if d.PlanID == "" {
		return request.Change{Plan: d.Plan, Base: request.NewPlan}
	}
	return request.Change{Plan: d.Plan, PlanID: d.PlanID, Base: d.Base}
}

// finish saves or applies the draft, which has then done its work, and returns the page to go on to.
func (z *Wizard) finish(r *http.Request, d *draft, action string) (string, error) {
	var asked request.Request = request.Save{Change: d.asChange()}
	if action == view.Apply {
		asked = request.Apply{Change: d.asChange()}
	}
	result, err := z.service.Submit(r.Context(), handlers.Actor(r), asked, handlers.ConsentOf(r, d.Plan.Name))
	if err != nil {
		return "", err
	}
	jobID := ""
	if started := result.Job(); started != nil {
		jobID = started.ID
	}
	return handlers.JobOr(result, views.PlanURL(result.PlanID)), z.service.ChangeDraft(r.Context(), handlers.Actor(r), d.ID, func(d *db.Draft) error {
		d.Submit(jobID)
		return nil
	})
}

// preview does not keep a person waiting for a Google that is known to hang. The page asks again by itself.
func (z *Wizard) preview(r *http.Request, d *draft) (preview *job.Preview, err error) {
	if z.lookups.Stalled() && !handlers.IsReread(r) {
		return nil, lookup.ErrUnanswered
	}
	ctx := r.Context()
	if r.Method == http.MethodPost { // The draft is saved by now, so this post may be cut short.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, previewWait)
		defer cancel()
	}
	err = handlers.Promptly(r.WithContext(ctx), func(r *http.Request) (err error) {
		preview, err = z.service.Preview(r.Context(), handlers.Actor(r), request.Apply{Change: d.asChange()})
		return err
	})
	if ctx.Err() != nil {
		return nil, lookup.ErrUnanswered
	}
	return preview, err
}

func (z *Wizard) drawReview(w http.ResponseWriter, r *http.Request, d *draft, result outcome) error {
	reading := &views.Reading{}
	r = handlers.WithReading(r, reading)
	c, err := z.check(withLookupWait(r, z.lookups), d)
	if err != nil {
		return err
	}
	shown := d.yaml()
	review := &view.Review{YAML: shown.Text, YAMLSeal: editor(shown.Text).Seal(), YAMLBase: shown.Base}
	if d.YAML != nil {
		_, review.YAMLFindings, review.YAMLOutdated = d.checkYAML(handlers.Actor(r))
	}
	if review.Origin, err = z.origin(r, d); err != nil {
		return err
	}
	failure := result.refusal
	switch {
	case review.Origin.Overtaken():
		failure = nil
	case !c.findings.HasErrors() && !z.hasUnread(r, d):
		if preview, err := z.preview(r, d); err != nil {
			failure, reading.Failed = err, handlers.MayPass(err)
		} else {
			review.Preview, c.findings = preview, slices.Clone(preview.Findings)
		}
	}
	if reading.Failed && handlers.IsReread(r) {
		return failure
	}
	if refusal, ok := errors.AsType[*request.Refusal](failure); ok && refusal.Findings.HasErrors() && c.findings.HasErrors() {
		failure = nil // The list of problems says it better.
	}
	c.place()
	page := c.page(len(c.steps))
	if preview := review.Preview; preview != nil && len(preview.Drift) > 0 {
		page.Bill = cost.Estimate(preview.After, preview.Facts)
	}
	if failure != nil {
		page.Failure = &handlers.Report(r, failure).Problem
		if refusal, ok := errors.AsType[*request.Refusal](failure); ok {
			page.Failure.Message = handlers.WhyRefused(refusal)
		}
	}
	page.Notice, page.Refused = result.notice, result.refused
	for _, step := range c.steps {
		review.Sections = append(review.Sections, view.Section{Title: step.Title, URL: c.link(step, page.Current), Answers: step.Form.Answers()})
	}
	return handlers.Render(w, r, handlers.FormStatus(page.Refused), page.Review(review))
}
