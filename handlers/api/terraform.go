package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"drover/handlers"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision"
	"drover/provision/request"
)

// Export is a plan as Terraform.
type Export struct {
	FileName  string `json:"fileName"`
	Terraform string `json:"terraform"`
	// Imports counts the resources that exist, and have import blocks.
	Imports int `json:"imports"`
	// Notes list what the provider cannot express.
	Notes []Note `json:"notes"`
	// Drift says where the cloud differs from the plan, and which of the two the text follows.
	Drift []Note `json:"drift"`
}

// Note is something that an export or an import did not carry over as it stood.
type Note struct {
	// Where is a path in a plan, or the address of a Terraform resource or argument.
	Where   string `json:"where"`
	Message string `json:"message"`
}

// NotesOf converts notes.
func NotesOf(notes []terraform.Note) []Note {
	return each(notes, func(note terraform.Note) Note { return Note(note) })
}

// ExportOf converts an export.
func ExportOf(file terraform.File) Export {
	return Export{FileName: file.Name, Terraform: file.Text, Imports: file.Imports, Notes: NotesOf(file.Notes), Drift: NotesOf(file.Drift)}
}

func (a *API) exportPlan(r *http.Request) (Export, error) {
	revision, err := number(r, "revision")
	if err != nil {
		return Export{}, err
	}
	return a.export(r, request.Change{PlanID: r.PathValue("id"), Revision: revision})
}

func (a *API) exportDocument(r *http.Request) (Export, error) {
	change, err := readChange(r)
	if err != nil {
		return Export{}, err
	}
	return a.export(r, change)
}

func (a *API) export(r *http.Request, change request.Change) (Export, error) {
	file, err := a.service.Export(r.Context(), handlers.Actor(r), change)
	if err != nil {
		return Export{}, err
	}
	return ExportOf(*file), nil
}

// Import is what another tool's file comes to.
type Import struct {
	Plans []ImportedPlan `json:"plans"`
	// Notes list the resources that are in no plan.
	Notes []Note `json:"notes"`
}

// ImportedPlan is one plan of an Import.
type ImportedPlan struct {
	Key
	Plan json.RawMessage `json:"plan"`
	// From lists the addresses of the Terraform resources that it was made from.
	From []string `json:"from"`
	// Resource is the link of the group, template, VM or pool that the file describes, unless its name is unknown.
	Resource string    `json:"resource,omitempty"`
	Notes    []Note    `json:"notes"`
	Findings []Finding `json:"findings"`
	// Comparison is absent if the cloud could not be asked, and Unseen then says why.
	Comparison *Comparison `json:"comparison,omitempty"`
	Unseen     string      `json:"unseen,omitempty"`
}

// Comparison holds an imported plan up to the resource that its file describes.
type Comparison struct {
	Exists    bool `json:"exists"`
	Adoptable bool `json:"adoptable"`
	// Obstacle says why one that exists cannot be adopted. PlanID is the plan that manages it already.
	Obstacle string `json:"obstacle,omitempty"`
	PlanID   string `json:"planId,omitempty"`
	// Changes lead from the resource as it runs to the imported plan.
	Changes  []Change  `json:"changes"`
	Warnings []Finding `json:"warnings"`
	// Terraform is what to add to the resource's Terraform once it is adopted.
	Terraform string `json:"terraform,omitempty"`
}

func comparisonOf(e *provision.Existing) Comparison {
	if e == nil {
		return Comparison{Changes: []Change{}, Warnings: []Finding{}}
	}
	return Comparison{Exists: true, Adoptable: e.Obstacle == "", Obstacle: e.Obstacle, PlanID: e.PlanID,
		Changes: each(e.Changes, changeOf), Warnings: FindingsOf(e.Warnings), Terraform: e.Terraform}
}

func (a *API) importDocument(r *http.Request) (Import, error) {
	document, err := readBody(r)
	if err != nil {
		return Import{}, err
	}
	result, err := terraform.Import(document)
	if refusal, ok := errors.AsType[*terraform.Refusal](err); ok {
		failure := handlers.Explain(&request.Refusal{Kind: request.Invalid, Message: refusal.Message}, "")
		failure.Command = strings.Join(refusal.Commands, " && ")
		return Import{}, failure
	} else if err != nil {
		return Import{}, err
	}
	assessed, err := a.service.Assess(r.Context(), handlers.Actor(r), result.Plans)
	if err != nil {
		return Import{}, err
	}
	return Import{Plans: each(assessed, importedOf), Notes: NotesOf(result.Notes)}, nil
}

func importedOf(one provision.Imported) ImportedPlan {
	imported := ImportedPlan{Key: KeyOf(one.Plan.Key()), Plan: one.Plan.JSON(), From: one.From, Resource: one.Link.String(),
		Notes: NotesOf(one.Notes), Findings: FindingsOf(one.Findings)}
	if one.Unseen != nil {
		imported.Unseen = handlers.Explain(one.Unseen, one.Plan.Project).Message
	} else {
		imported.Comparison = new(comparisonOf(one.Existing))
	}
	return imported
}

// readImported reads a plan's file, and the link of the resource that it describes.
func readImported(r *http.Request) (*plan.Plan, plan.Link, error) {
	link, err := plan.ParseLink(r.URL.Query().Get("resource"))
	if err != nil {
		return nil, link, handlers.BadRequest(`"resource" must be the link that the import gave for the plan.`)
	}
	change, err := readChange(r)
	return change.Plan, link, err
}

func (a *API) compareImported(r *http.Request) (Comparison, error) {
	imported, link, err := readImported(r)
	if err != nil {
		return Comparison{}, err
	}
	existing, err := a.service.Compare(r.Context(), handlers.Actor(r), imported, link)
	return comparisonOf(existing), err
}

func (a *API) adoptImported(r *http.Request) (Plan, error) {
	imported, link, err := readImported(r)
	if err != nil {
		return Plan{}, err
	}
	amend, err := flag(r, "amend")
	if err != nil {
		return Plan{}, err
	}
	planID, err := a.service.AdoptImported(r.Context(), handlers.Actor(r), imported, link, amend)
	if err != nil {
		return Plan{}, err
	}
	return a.savedPlan(r, planID)
}
