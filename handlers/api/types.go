package api

import (
	"encoding/json"
	"time"
)

// The structs of this file are the API. A field may be added; none is ever renamed, retyped or removed. Lists are
// always present, if only as [].

// Server describes the server.
type Server struct {
	Version  string   `json:"version"`
	Demo     bool     `json:"demo"`
	Projects []string `json:"projects"`
	Hooks    []string `json:"hooks"`
	// MetricsSources are the names that a metric gate may give as its source.
	MetricsSources []string `json:"metricsSources"`
}

// Failure is the body of every answer with a status of 400 or more.
type Failure struct {
	Error *Error `json:"error"`
}

// Error says why a request failed.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Command would mend the cause.
	Command  string    `json:"command,omitempty"`
	Findings []Finding `json:"findings"`
	// ApprovalID comes with the code awaiting-approval.
	ApprovalID string `json:"approvalId,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Finding is something wrong or doubtful at one field of a plan.
type Finding struct {
	Rule string `json:"rule"`
	// Severity is error or warning.
	Severity string `json:"severity"`
	Field    string `json:"field"`
	// File is set by the command line, which puts a plan together from several.
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	Source  string `json:"source,omitempty"`
	Fix     *Fix   `json:"fix,omitempty"`
}

// Fix is a change that removes a finding.
type Fix struct {
	Label string `json:"label"`
	Edits []Edit `json:"edits"`
}

// Edit sets a field. An empty value removes it.
type Edit struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// Derivation is a value that Drover filled in.
type Derivation struct {
	Field  string `json:"field"`
	Value  string `json:"value"`
	Reason string `json:"reason"`
}

// Checked is the result of checking a plan.
type Checked struct {
	Findings []Finding    `json:"findings"`
	Derived  []Derivation `json:"derived"`
}

// Key is what identifies a plan.
type Key struct {
	Project  string `json:"project"`
	Location string `json:"location"`
	Kind     string `json:"kind"`
	Cluster  string `json:"cluster,omitempty"`
	Name     string `json:"name"`
}

// Plan is a saved plan.
type Plan struct {
	ID string `json:"id"`
	Key
	// Revision is the newest revision. AppliedRevision is the one last applied, or 0.
	Revision        int `json:"revision"`
	AppliedRevision int `json:"appliedRevision"`
	// PreviousRevision is the one that was in place before AppliedRevision, if that is known.
	PreviousRevision int       `json:"previousRevision,omitempty"`
	UpdatedAt        time.Time `json:"updatedAt"`
	// Link is the group, VM or pool that the plan stands for. Once that has been replaced, it has another name than the plan.
	Link string `json:"link,omitempty"`
	// Template is the current link of a plan of kind template that is in place. Only GET gives it.
	Template string `json:"template,omitempty"`
}

// PlanDetail adds what a plan owns and what is waiting to be rolled out.
type PlanDetail struct {
	Plan
	Status
	Resources  []Resource `json:"resources"`
	Edited     bool       `json:"edited"`
	NewerImage []Change   `json:"newerImage"`
}

// Resource is something in Google Cloud that a plan owns.
type Resource struct {
	Link   string `json:"link"`
	Origin string `json:"origin"`
}

// Revision is one version of a plan. A list of revisions leaves the documents out.
type Revision struct {
	Number    int             `json:"number"`
	Actor     string          `json:"actor"`
	CreatedAt time.Time       `json:"createdAt"`
	Stated    json.RawMessage `json:"stated,omitempty"`
	Resolved  json.RawMessage `json:"resolved,omitempty"`
}

// Change is one field that differs.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new,omitempty"`
	// Diff is a unified diff of the two, if either is too long for a line.
	Diff string `json:"diff,omitempty"`
}

// Preview is what a job would do.
type Preview struct {
	Title string `json:"title"`
	Key
	PlanID   string       `json:"planId,omitempty"`
	Revision int          `json:"revision,omitempty"`
	Findings []Finding    `json:"findings"`
	Derived  []Derivation `json:"derived"`
	Changes  []Change     `json:"changes"`
	// Drift lists the fields that differ in the cloud and that the job leaves so. Behind says which VMs stay on another version.
	Drift  []Change `json:"drift"`
	Behind string   `json:"behind,omitempty"`
	// Steps is empty if there is an error among the findings, or nothing to do.
	Steps       []Step       `json:"steps"`
	Impact      *Impact      `json:"impact,omitempty"`
	Effect      *Effect      `json:"effect,omitempty"`
	Replacement *Replacement `json:"replacement,omitempty"`
	Cost        *CostChange  `json:"cost,omitempty"`
	Campaign    *Campaign    `json:"campaign,omitempty"`
	// Stops is set if the job would stop a running VM.
	Stops bool `json:"stops"`
	// Template is the link that a plan of kind template has once it is applied.
	Template string `json:"template,omitempty"`
	// Loses names the data that the job deletes or stops protecting, and Keeps what a destruction leaves behind.
	Loses []string `json:"loses"`
	Keeps []string `json:"keeps"`
	// Token binds a request to this very preview.
	Token string `json:"token"`
}

// Replacement is a change that is made by a second group or pool. Old and New are links.
type Replacement struct {
	Old string `json:"old"`
	New string `json:"new"`
	Why string `json:"why"`
	// Consented is set if the plan itself asks for the replacement, so that allowReplace is not needed.
	Consented bool `json:"consented"`
	// PeakVMs is the most that the two have together.
	PeakVMs int `json:"peakVMs"`
	// Carried names what moves to the new one, and Referrers what names the old one and does not move.
	Carried   []string `json:"carried"`
	Referrers []string `json:"referrers"`
}

// Effect is what a change means for a single VM or a pool's nodes.
type Effect struct {
	Disruption string `json:"disruption"`
	Summary    string `json:"summary"`
}

// Impact is what a rollout means for a group's VMs.
type Impact struct {
	Summary string `json:"summary"`
	// Disruption is REFRESH, RESTART or REPLACE, DELETE for VMs that nothing replaces, or NONE for a staged template.
	Disruption string `json:"disruption"`
	Size       int    `json:"size"`
	Serving    int    `json:"serving"`
	Moves      int    `json:"moves"`
	// FewestServing holds even if a step's new VMs fail.
	FewestServing int `json:"fewestServing"`
	// FewestServingIfWell is the job's floor.
	FewestServingIfWell int `json:"fewestServingIfWell"`
	// Stages has the number of new VMs after each step of a gated rollout.
	Stages    []int    `json:"stages"`
	Gates     []string `json:"gates"`
	OnFailure string   `json:"onFailure"`
	Survives  []string `json:"survives"`
	Lost      []string `json:"lost"`
	Overrides []string `json:"overrides"`
	Notes     []string `json:"notes"`
}

// Consent is what the caller accepts of a job.
type Consent struct {
	// Token, if given, is a preview's: the job is refused unless it is still exactly that.
	Token string `json:"token,omitempty"`
	// AllowDataLoss accepts what the preview says that it loses.
	AllowDataLoss bool `json:"allowDataLoss,omitempty"`
	// AllowStop accepts that a single VM is stopped.
	AllowStop bool `json:"allowStop,omitempty"`
	// AllowReplace accepts the preview's replacement. Give it to the preview too, since it can decide between two ways.
	AllowReplace bool `json:"allowReplace,omitempty"`
	// AllowUnproven goes past the first VM although nothing reports health.
	AllowUnproven bool `json:"allowUnproven,omitempty"`
}

// RolloutRequest applies a saved plan: its newest revision, unless a field says otherwise.
type RolloutRequest struct {
	PlanID      string `json:"planId"`
	Revision    int    `json:"revision,omitempty"`
	UpdateImage bool   `json:"updateImage,omitempty"`
	Template    string `json:"template,omitempty"`
	Image       string `json:"image,omitempty"`
	Consent
}

// Started holds the jobs that a request started or attached to. There are none if all was in place already.
type Started struct {
	Jobs []Job `json:"jobs"`
}

// Job is one run of a list of steps.
type Job struct {
	ID     string `json:"id"`
	Action string `json:"action"`
	Title  string `json:"title"`
	Key
	PlanID   string `json:"planId,omitempty"`
	Revision int    `json:"revision,omitempty"`
	Actor    string `json:"actor"`
	// ParentID is the job that this one is a child of. Children are this one's, in order.
	ParentID string   `json:"parentId,omitempty"`
	Children []string `json:"children"`
	// State is queued, running or paused, and at the end succeeded, failed, cancelled, rolled-back or stopped.
	State   string `json:"state"`
	Outcome string `json:"outcome,omitempty"`
	// WaitsUntil is set while a paused job only waits for a window or the end of a freeze, and then goes on by itself.
	WaitsUntil time.Time `json:"waitsUntil,omitzero"`
	// Commands are those that the job takes now.
	Commands  []string  `json:"commands"`
	Steps     []Step    `json:"steps"`
	Rollout   *Rollout  `json:"rollout,omitempty"`
	Campaign  *Campaign `json:"campaign,omitempty"`
	LastEvent int       `json:"lastEvent"`
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Step is one piece of a job. Only a preview's steps have requests, and only a job's have a state.
type Step struct {
	Number    int       `json:"number"`
	Title     string    `json:"title"`
	Reason    string    `json:"reason"`
	Request   *Request  `json:"request,omitempty"`
	State     string    `json:"state,omitempty"`
	Status    string    `json:"status,omitempty"`
	Remedy    string    `json:"remedy,omitempty"`
	Command   string    `json:"command,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Request is a call to Google.
type Request struct {
	// Method is Google's name for it, such as insert.
	Method     string          `json:"method"`
	Target     string          `json:"target"`
	HTTPMethod string          `json:"httpMethod,omitempty"`
	URL        string          `json:"url,omitempty"`
	Body       json.RawMessage `json:"body,omitempty"`
	Size       *int32          `json:"size,omitempty"`
}

// Rollout is how far a job has moved a group's VMs.
type Rollout struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Phase string `json:"phase,omitempty"`
	// Back is set once the rollout has turned round.
	Back    bool         `json:"back"`
	Stages  []Stage      `json:"stages"`
	Failure *GateFailure `json:"failure,omitempty"`
	Metrics []Metric     `json:"metrics,omitempty"`
}

// Stage is one gated step of a rollout.
type Stage struct {
	// VMs is how many are on the new version once the step has passed.
	VMs       int       `json:"vms"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	PassedAt  time.Time `json:"passedAt,omitzero"`
}

// GateFailure is why a rollout's gate failed.
type GateFailure struct {
	VM     string    `json:"vm,omitempty"`
	Reason string    `json:"reason"`
	Serial string    `json:"serial,omitempty"`
	Time   time.Time `json:"time"`
}

// Event is one line of a job's log.
type Event struct {
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
}
