package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/request"
)

// StoredCampaign is a campaign as it was last applied.
type StoredCampaign struct {
	Name      string          `json:"name"`
	Document  json.RawMessage `json:"document"`
	Follow    bool            `json:"follow"`
	Actor     string          `json:"actor"`
	AppliedAt time.Time       `json:"appliedAt"`
	// JobID is its latest run. NewerImage is one that it has not tried, and Obstacle why it has not followed that.
	JobID      string `json:"jobId,omitempty"`
	NewerImage string `json:"newerImage,omitempty"`
	Obstacle   string `json:"obstacle,omitempty"`
}

// Campaign is the stages of a preview or a job. Only a preview has quotas and expected times.
type Campaign struct {
	Image           string          `json:"image"`
	Stages          []CampaignStage `json:"stages"`
	Quotas          []QuotaPeak     `json:"quotas"`
	ExpectedSeconds int             `json:"expectedSeconds,omitempty"`
	// Edited is set in the preview of a file that differs from the stored campaign, or is new.
	Edited bool `json:"edited,omitempty"`
}

// CampaignStage is one stage of a campaign. Back is set for one that takes its groups back.
type CampaignStage struct {
	Name    string          `json:"name"`
	Summary string          `json:"summary"`
	Back    bool            `json:"back"`
	Groups  []CampaignGroup `json:"groups"`
}

// CampaignGroup is one group of a stage.
type CampaignGroup struct {
	Key
	PlanID string `json:"planId"`
	// From is the image that it had at the preview.
	From string `json:"from,omitempty"`
	// State is waiting, moving, done, current, failed, troubled or left-out.
	State  string `json:"state"`
	Status string `json:"status,omitempty"`
	JobID  string `json:"jobId,omitempty"`
	// Preview is what its job would do. Only a preview has it.
	Preview *Preview `json:"preview,omitempty"`
}

// QuotaPeak is the most of a quota that a campaign's added VMs take at a time. Without a location, it is the project's.
type QuotaPeak struct {
	Project  string  `json:"project"`
	Location string  `json:"location,omitempty"`
	Metric   string  `json:"metric"`
	Peak     float64 `json:"peak"`
	Left     float64 `json:"left"`
}

func campaignStageOf(stage *job.CampaignStage, summary string) CampaignStage {
	return CampaignStage{Name: stage.Name, Summary: summary, Back: stage.Back, Groups: each(stage.Groups, func(g job.CampaignGroup) CampaignGroup {
		return CampaignGroup{Key: KeyOf(g.Key), PlanID: g.PlanID, From: g.From.String(), State: string(g.State), Status: g.Status, JobID: g.Child}
	})}
}

func campaignPreviewOf(c *job.CampaignPreview) *Campaign {
	if c == nil {
		return nil
	}
	stages := each(c.Stages, func(previewed job.StagePreview) CampaignStage {
		stage := campaignStageOf(previewed.CampaignStage, previewed.Summary())
		for i, preview := range previewed.Previews {
			if preview != nil {
				stage.Groups[i].Preview = new(previewOf(preview))
				stage.Groups[i].Preview.Steps = each(preview.Steps, stepOf) // without their requests, which hold the whole template
			}
		}
		return stage
	})
	return &Campaign{Image: c.Image.String(), Stages: stages, ExpectedSeconds: int(c.Takes.Seconds()), Edited: c.Edited,
		Quotas: each(c.Quotas, func(quota job.QuotaPeak) QuotaPeak { return QuotaPeak(quota) })}
}

func campaignOf(j job.Job) *Campaign {
	if j.Kind != job.Campaign {
		return nil
	}
	return &Campaign{Image: j.Image().String(), Quotas: []QuotaPeak{},
		Stages: each(j.Steps, func(step job.Step) CampaignStage { return campaignStageOf(step.Stage, step.Reason) })}
}

func readCampaign(document []byte, consent request.Consent) (request.Request, error) {
	campaign, findings := plan.ParseCampaign(document)
	if findings.HasErrors() {
		return nil, &request.Refusal{Kind: request.Invalid, Message: "The campaign has errors.", Findings: findings}
	}
	return request.Campaign{Document: campaign, Unproven: consent.Unproven}, nil
}

// checkCampaign also finds what a preview would, less that another run is in the way, if the caller may draw one.
func (a *API) checkCampaign(r *http.Request, document []byte) (Checked, error) {
	campaign, findings := plan.ParseCampaign(document)
	if findings.HasErrors() {
		return Checked{Findings: FindingsOf(findings), Derived: []Derivation{}}, nil
	}
	preview, err := a.service.Preview(r.Context(), handlers.Actor(r), request.Campaign{Document: campaign})
	if denied, ok := errors.AsType[*access.Denied](err); ok {
		preview = &job.Preview{Findings: plan.Findings{{Rule: "not-checked", Severity: plan.Warning, Message: "Its image and its groups were not checked. " + denied.Message}}}
	} else if err != nil {
		return Checked{}, err
	}
	findings = slices.DeleteFunc(preview.Findings, func(f plan.Finding) bool { return f.Rule == "apply."+string(request.Conflict) })
	return Checked{Findings: FindingsOf(findings), Derived: []Derivation{}}, nil
}

func storedCampaignOf(c provision.Campaign) StoredCampaign {
	stored := StoredCampaign{Name: c.Document.Name, Document: c.Document.JSON(), Follow: c.Document.Follow, Actor: c.Actor,
		AppliedAt: c.AppliedAt.UTC(), NewerImage: c.Newer.String(), Obstacle: c.Obstacle}
	if c.Run != nil {
		stored.JobID = c.Run.ID
	}
	return stored
}
