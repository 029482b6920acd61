package api

import (
	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// each converts a list. The result is never nil, so that it is written as [].
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func texts[T ~string](list []T) []string { return each(list, func(t T) string { return string(t) }) }

// errorText is empty for no error.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// FindingsOf returns findings as the API and "drover check --json" write them.
func FindingsOf(findings plan.Findings) []Finding {
	return each(findings, func(f plan.Finding) Finding {
		finding := Finding{Rule: f.Rule, Severity: string(f.Severity), Field: f.Field, Line: f.Line, Message: f.Message, Source: f.Source}
		if f.Fix != nil {
			finding.Fix = &Fix{Label: f.Fix.Label, Edits: each(f.Fix.Edits, func(e plan.Edit) Edit { return Edit{Field: e.Path, Value: e.Value} })}
		}
		return finding
	})
}

// KeyOf returns a plan's key as the API writes it.
func KeyOf(k plan.Key) Key {
	return Key{Project: k.Project, Location: k.Location, Kind: string(k.Kind), Cluster: k.Cluster, Name: k.Name}
}

func derivationOf(d plan.Derivation) Derivation { return Derivation(d) }

func planOf(p db.Plan) Plan {
	return Plan{ID: p.ID, Key: KeyOf(p.Key), Revision: p.Revision, AppliedRevision: p.Applied, PreviousRevision: p.Previous,
		Link: p.Link.String(), UpdatedAt: p.UpdatedAt.UTC()}
}

func resourceOf(r job.Resource) Resource {
	return Resource{Link: r.Link.String(), Origin: string(r.Origin)}
}

func revisionOf(r db.Revision) Revision {
	return Revision{Number: r.Number, Actor: r.Actor, CreatedAt: r.CreatedAt.UTC()}
}

func previewOf(p *job.Preview) Preview {
	secrets := plan.SecretsOf(p.Before, p.Plan)
	preview := Preview{
		Title: p.Title, Key: KeyOf(p.Key), PlanID: p.PlanID, Revision: p.Revision, Token: p.Token,
		Findings: FindingsOf(p.Findings), Derived: each(p.Derived, derivationOf), Changes: each(secrets.HideChanges(p.Changes), changeOf),
		Drift: each(secrets.HideChanges(p.Drift), changeOf), Behind: p.Behind, Cost: costChangeOf(p),
		Steps: each(p.Steps, plannedStepOf), Loses: texts(p.Loses()), Keeps: texts(p.Keeps), Stops: p.Stops(), Template: p.Template.String(),
	}
	preview.Campaign = campaignPreviewOf(p.Campaign)
	if e := p.Effect; e != nil {
		preview.Effect = &Effect{Disruption: string(e.Disruption), Summary: e.Summary}
	}
	if r := p.Replacement; r != nil {
		preview.Replacement = &Replacement{Old: r.Old.String(), New: r.New.String(), Why: r.Why, Consented: r.Consented, PeakVMs: r.Peak, Carried: texts(r.Carried), Referrers: texts(r.Referrers)}
	}
	if i := p.Impact; i != nil {
		preview.Impact = &Impact{
			Summary: i.Summary, Disruption: string(i.Disruption), Size: i.Size, Serving: i.Serving, Moves: i.Moves,
			FewestServing: i.Fewest(), FewestServingIfWell: i.FewestIfWell, OnFailure: string(i.OnFailure),
			Stages: each(i.Stages, func(s job.StageImpact) int { return s.VMs }),
			Gates:  texts(i.Gates), Survives: texts(i.Survives), Lost: texts(i.Lost), Overrides: texts(i.Overrides), Notes: texts(i.Notes),
		}
	}
	return preview
}

func plannedStepOf(s job.Step) Step {
	step := Step{Number: s.Number, Title: s.Title, Reason: s.Reason}
	if call := s.Call; call != nil {
		step.Request = &Request{Method: string(call.Verb), Target: call.Target.String(), Body: call.Body}
		method, address := gcp.Route(*call)
		step.Request.HTTPMethod, step.Request.URL = method, address.String()
		if call.Verb == job.Resize && call.Body == nil {
			step.Request.Size = &call.Size
		}
	}
	return step
}

func stepOf(s job.Step) Step {
	return Step{
		Number: s.Number, Title: s.Title, Reason: s.Reason, State: string(s.State), Status: s.Status, Remedy: s.Remedy,
		Command: s.Command, StartedAt: s.StartedAt.UTC(), EndedAt: s.EndedAt.UTC(),
	}
}

func jobOf(j job.Job) Job {
	return Job{
		ID: j.ID, Action: string(j.Kind), Title: j.Title, Key: KeyOf(j.Key), PlanID: j.PlanID, Revision: j.Revision,
		Actor: j.Actor, ParentID: j.ParentID, Children: texts(j.Children()), State: string(j.State), Outcome: j.Outcome, Commands: texts(j.Commands()),
		Steps: each(j.Steps, stepOf), Rollout: rolloutOf(j.Rollout()), LastEvent: j.LastEvent,
		CreatedAt: j.CreatedAt.UTC(), EndedAt: j.EndedAt.UTC(), WaitsUntil: j.WaitsUntil.UTC(), Campaign: campaignOf(j),
	}
}

func rolloutOf(r *job.Rollout) *Rollout {
	if r == nil {
		return nil
	}
	rollout := &Rollout{From: r.From.Template.String(), To: r.To.Template.String(), Phase: string(r.Phase), Back: r.Back, Metrics: metricsOf(r)}
	rollout.Stages = each(r.Stages, func(s job.Stage) Stage {
		return Stage{VMs: s.VMs, StartedAt: s.StartedAt.UTC(), PassedAt: s.PassedAt.UTC()}
	})
	if f := r.Failure; f != nil {
		rollout.Failure = &GateFailure{VM: f.VM.String(), Reason: f.Reason, Serial: f.Serial, Time: f.Time.UTC()}
	}
	return rollout
}

func eventOf(e job.Event) Event {
	return Event{Number: e.Number, Time: e.Time.UTC(), Level: string(e.Level), Message: e.Message}
}
