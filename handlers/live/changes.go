package live

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
	view "drover/views/live"
)

// attempt carries out a posted change, which returns the page to go on to. On a GET, or if the change is refused, done is
// false and the caller draws the preview, with the reason.
func attempt(w http.ResponseWriter, r *http.Request, change func(provision.Consent) (next string, err error)) (refusal string, done bool, err error) {
	if r.Method != http.MethodPost {
		return "", false, nil
	}
	if err := handlers.ParseForm(r); err != nil {
		return "", true, err
	}
	next, err := change(handlers.ConsentOf(r, handlers.LinkOf(r).Name))
	if refused, ok := errors.AsType[*provision.Refusal](err); ok && refused.Kind != provision.NotFound {
		return refused.Message, false, nil
	}
	if err != nil {
		return "", true, err
	}
	return "", true, handlers.Redirect(w, r, next)
}

func statusOf(refusal string) int {
	if refusal != "" {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// after returns the page of the job that a change started, or that of its subject if it needed none.
func after(r *http.Request, started *job.Job) string {
	if started == nil {
		return views.LiveURL(handlers.LinkOf(r))
	}
	return views.JobURL(started.ID)
}

func (p *Pages) action(verb job.ActionVerb) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, actor, link := r.Context(), handlers.Actor(r), handlers.LinkOf(r)
		v := view.Action{Change: view.Change{Link: link, URL: r.URL.RequestURI()}, Verb: verb}
		action := provision.Action{Verb: verb, VMs: r.URL.Query()["vm"]}
		if verb == job.ResizeGroup {
			seen := p.fleet.GroupStatus(ctx, link)
			if seen.Group == nil {
				return seen.Err
			}
			v.Group, v.Fields = seen.Group, view.SizeFields(seen.Group)
			if !readSizes(r, v.Fields, &action) {
				return handlers.Render(w, r, http.StatusUnprocessableEntity, view.ActionPage(v))
			}
		}
		refusal, done, err := attempt(w, r, func(consent provision.Consent) (string, error) {
			started, err := p.service.Act(ctx, actor, link, action, consent)
			return after(r, started), err
		})
		if done {
			return err
		}
		v.Refusal = refusal
		if v.Preview, err = p.service.PreviewAction(ctx, actor, link, action); err != nil {
			return err
		}
		return handlers.Render(w, r, statusOf(refusal), view.ActionPage(v))
	}
}

// readSizes fills the fields and the action from the address, and reports whether every value is a number.
func readSizes(r *http.Request, fields []views.Field, action *provision.Action) (ok bool) {
	ok = true
	targets := map[string]**int{"size": &action.Size, "min": &action.Min, "max": &action.Max}
	for i := range fields {
		field := &fields[i]
		if r.URL.Query().Has(field.Name) {
			field.Value = r.URL.Query().Get(field.Name)
		}
		n, err := strconv.Atoi(strings.TrimSpace(field.Value))
		if *targets[field.Name] = &n; err != nil {
			ok, field.Findings = false, views.FieldError(field.Name, field.Label+" must be a whole number.")
		}
	}
	return ok
}

func (p *Pages) adopt(w http.ResponseWriter, r *http.Request) error {
	ctx, actor := r.Context(), handlers.Actor(r)
	template, err := handlers.TemplateLink(r.URL.Query().Get("template"))
	if err != nil {
		return err
	}
	request := provision.Adoption{Link: handlers.LinkOf(r), Template: template, DropUnknown: r.URL.Query().Get("unknown") == "drop"}
	refusal, done, err := attempt(w, r, func(consent provision.Consent) (string, error) {
		_, started, err := p.service.Adopt(ctx, actor, request, consent)
		return after(r, started), err
	})
	if done {
		return err
	}
	preview, err := p.service.PreviewAdoption(ctx, actor, request)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, statusOf(refusal), view.AdoptPage(view.Adoption{
		Change: view.Change{Link: request.Link, URL: r.URL.RequestURI(), Preview: preview.Preview, Refusal: refusal},
		Stated: preview.Stated, Takes: preview.Takes, Unknown: preview.Unknown, Terraform: preview.Terraform, Template: template,
	}))
}

// listTemplates is the first step of a rollout to a group that has no plan yet.
func (p *Pages) listTemplates(w http.ResponseWriter, r *http.Request) error {
	seen := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	if seen.Group == nil {
		return seen.Err
	}
	templates, err := p.service.Templates(r.Context(), handlers.Actor(r), seen.Group.Link.Project)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.TemplatesPage(seen.Group, templates))
}

func (p *Pages) release(w http.ResponseWriter, r *http.Request) error {
	ctx, actor, link := r.Context(), handlers.Actor(r), handlers.LinkOf(r)
	if err := actor.Need(access.Operator, link.Project); err != nil {
		return err
	}
	saved, err := p.service.Claimant(ctx, actor, link)
	if err != nil {
		return err
	} else if saved == nil || saved.Key.Kind != plan.KindOf(link.Collection) {
		return handlers.NotFound(link.Name + " has no plan of its own.")
	}
	refusal, done, err := attempt(w, r, func(provision.Consent) (string, error) {
		return views.LiveURL(link), p.service.Forget(ctx, actor, saved.ID)
	})
	if done {
		return err
	}
	ledger, err := p.service.Ledger(ctx, actor, saved.ID)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, statusOf(refusal), view.ReleasePage(link, *saved, ledger, refusal))
}

func (p *Pages) showDrift(w http.ResponseWriter, r *http.Request) error {
	managed, err := p.service.Drift(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.DriftPage(handlers.LinkOf(r), managed.Drift))
}

func (p *Pages) settle(w http.ResponseWriter, r *http.Request) error {
	ctx, actor := r.Context(), handlers.Actor(r)
	settlement := provision.Settlement{Link: handlers.LinkOf(r), Keep: r.URL.Query()["keep"], Restore: r.URL.Query()["restore"]}
	refusal, done, err := attempt(w, r, func(consent provision.Consent) (string, error) {
		started, err := p.service.Settle(ctx, actor, settlement, consent)
		return after(r, started), err
	})
	if done {
		return err
	}
	preview, err := p.service.PreviewSettlement(ctx, actor, settlement)
	if refused, ok := errors.AsType[*provision.Refusal](err); ok && refused.Kind == provision.Stale {
		// The field has been settled meanwhile, by a first click perhaps.
		return handlers.Redirect(w, r, views.LiveURL(settlement.Link)+"/drift")
	} else if err != nil {
		return err
	}
	change := view.Change{Link: settlement.Link, URL: r.URL.RequestURI(), Preview: preview, Refusal: refusal}
	return handlers.Render(w, r, statusOf(refusal), view.SettlePage(change, len(settlement.Keep), len(settlement.Restore)))
}
