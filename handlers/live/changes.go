package live

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/request"
	"drover/views"
	view "drover/views/live"
)

// attempt submits a posted request, and leads on to its job or to its subject. On a GET, or if the request is refused,
// done is false and the caller draws the preview, with the reason.
func (p *Pages) attempt(w http.ResponseWriter, r *http.Request, asked request.Request) (refusal string, done bool, err error) {
	if r.Method != http.MethodPost {
		return "", false, nil
	}
	link := handlers.LinkOf(r)
	consent, err := p.consentOf(r, link)
	if err != nil {
		return "", true, err
	}
	result, err := p.service.Submit(r.Context(), handlers.Actor(r), asked, consent)
	if refused, ok := errors.AsType[*request.Refusal](err); ok && refused.Kind != request.NotFound {
		return handlers.WhyRefused(refused), false, nil
	}
	if err != nil {
		return "", true, err
	}
	return "", true, handlers.Redirect(w, r, handlers.JobOr(result, views.LiveURL(link)))
}

// consentOf takes the name of a resource or of its plan. The two differ once the resource has replaced another.
func (p *Pages) consentOf(r *http.Request, link plan.Link) (request.Consent, error) {
	consent := handlers.ConsentOf(r, link.Name)
	saved, err := p.service.Claimant(r.Context(), handlers.Actor(r), link)
	if saved != nil && !consent.DataLoss {
		consent = handlers.ConsentOf(r, saved.Key.Name)
	}
	return consent, err
}

// previewOrSubmit answers at a change's address. It submits a POST. For a GET or a refusal, it draws the preview in a page.
func (p *Pages) previewOrSubmit(w http.ResponseWriter, r *http.Request, asked request.Request, page func(view.Change) templ.Component) error {
	refusal, done, err := p.attempt(w, r, asked)
	if done {
		return err
	}
	preview, err := p.service.Preview(r.Context(), handlers.Actor(r), asked)
	if err != nil {
		return err
	}
	change := view.Change{Link: handlers.LinkOf(r), URL: r.URL.RequestURI(), Preview: preview, Refusal: refusal}
	return handlers.Render(w, r, handlers.FormStatus(refusal != ""), page(change))
}

// actionFields has the inputs of the actions that take numbers.
var actionFields = map[job.ActionVerb]func(*fleet.Group) []views.Field{job.ResizeGroup: view.SizeFields, job.RequestVMs: view.RequestFields}

func (p *Pages) action(verb job.ActionVerb) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		link := handlers.LinkOf(r)
		action, err := p.readAction(r, verb)
		if err != nil {
			return err
		}
		v := view.Action{Change: view.Change{Link: link, URL: r.URL.RequestURI()}, Verb: verb, VMs: action.VMs, Items: action.Kept, Stop: action.Stop}
		if fieldsOf, asks := actionFields[verb]; asks {
			seen := p.fleet.GroupStatus(r.Context(), link)
			if seen.Group == nil {
				return seen.Err
			}
			v.Group, v.Fields = seen.Group, fieldsOf(seen.Group)
			if !readFields(r, v.Fields, &action) {
				if seen.Err != nil && handlers.IsReread(r) {
					return seen.Err
				}
				return handlers.Render(w, r, http.StatusUnprocessableEntity, view.ActionPage(v))
			}
			v.URL = view.ActionURL(link, verb, v.Fields)
		}
		if verb == job.GiveKept {
			v.URL = v.GiveURL()
		}
		return p.previewOrSubmit(w, r, request.Act{Target: link, Action: action}, func(change view.Change) templ.Component {
			v.Preview, v.Refusal = change.Preview, change.Refusal
			return view.ActionPage(v)
		})
	}
}

// readFields fills the fields and the action from the address, and reports whether every value can be read.
func readFields(r *http.Request, fields []views.Field, action *kind.Action) (ok bool) {
	ok = true
	for i := range fields {
		field := &fields[i]
		if r.URL.Query().Has(field.Name) {
			field.Value = r.URL.Query().Get(field.Name)
		}
		if wanted := setArgument(action, field.Name, strings.TrimSpace(field.Value)); wanted != "" {
			ok, field.Findings = false, views.FieldError(field.Name, field.Label+" must be "+wanted+".")
		}
	}
	return ok
}

// setArgument says what the text should have been, or returns "".
func setArgument(action *kind.Action, name, text string) (wanted string) {
	if name == view.RunForName {
		runFor, err := time.ParseDuration(text)
		if err != nil || runFor <= 0 {
			return "a time with its unit, such as 90m or 4h"
		}
		action.RunFor = runFor
		return ""
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return "a whole number"
	}
	switch name {
	case "size":
		action.Size = &n
	case "min":
		action.Min = &n
	case "max":
		action.Max = &n
	case "count":
		action.Count = n
	}
	return ""
}

func (p *Pages) adopt(w http.ResponseWriter, r *http.Request) error {
	template, err := handlers.TemplateLink(r.URL.Query().Get("template"))
	if err != nil {
		return err
	}
	asked := request.Adopt{Link: handlers.LinkOf(r), Template: template, DropUnknown: r.URL.Query().Get("unknown") == "drop"}
	return p.previewOrSubmit(w, r, asked, func(change view.Change) templ.Component {
		return view.AdoptPage(view.Adoption{Change: change, Adoption: cmp.Or(change.Preview.Adoption, &job.Adoption{}), Template: template})
	})
}

func (p *Pages) remedy(w http.ResponseWriter, r *http.Request) error {
	return p.previewOrSubmit(w, r, request.Remedy{Link: handlers.LinkOf(r), Remedy: views.RemedyOf(r.URL.Query())}, view.RemedyPage)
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
	refusal, done, err := p.attempt(w, r, request.Release{PlanID: saved.ID})
	if done {
		return err
	}
	ledger, err := p.service.Ledger(ctx, actor, saved.ID)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, handlers.FormStatus(refusal != ""), view.ReleasePage(link, *saved, ledger, refusal))
}

func (p *Pages) showDrift(w http.ResponseWriter, r *http.Request) error {
	managed, err := p.service.Drift(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.DriftPage(handlers.LinkOf(r), managed.PlanStatus))
}

func (p *Pages) settle(w http.ResponseWriter, r *http.Request) error {
	asked := request.Settle{Link: handlers.LinkOf(r), Keep: r.URL.Query()["keep"], Restore: r.URL.Query()["restore"]}
	err := p.previewOrSubmit(w, r, asked, func(change view.Change) templ.Component {
		return view.SettlePage(change, len(asked.Keep), len(asked.Restore))
	})
	if request.Refused(err, request.Stale) {
		// The field has been settled meanwhile, by a first click perhaps.
		return handlers.Redirect(w, r, views.LiveURL(asked.Link)+"/drift")
	}
	return err
}
