package api

import (
	"net/http"

	"drover/handlers"
	"drover/internal/plan/terraform"
	"drover/provision"
)

// Export is a plan as Terraform.
type Export struct {
	FileName  string `json:"fileName"`
	Terraform string `json:"terraform"`
	// Imports counts the resources that exist, and have import blocks.
	Imports int `json:"imports"`
	// Notes list what the provider cannot express.
	Notes []Note `json:"notes"`
}

// Note is something that an export or an import did not carry over as it stood.
type Note struct {
	// Where is a path in a plan, or the address of a Terraform resource or argument.
	Where   string `json:"where"`
	Message string `json:"message"`
}

func noteOf(note terraform.Note) Note { return Note{Where: note.Where, Message: note.Message} }

// ExportOf converts an export.
func ExportOf(file terraform.File) Export {
	return Export{FileName: file.Name, Terraform: file.Text, Imports: file.Imports, Notes: each(file.Notes, noteOf)}
}

func (a *API) exportPlan(r *http.Request) (Export, error) {
	revision, err := number(r, "revision")
	if err != nil {
		return Export{}, err
	}
	return a.export(r, provision.Change{PlanID: r.PathValue("id"), Revision: revision})
}

func (a *API) exportDocument(r *http.Request) (Export, error) {
	change, err := readChange(r)
	if err != nil {
		return Export{}, err
	}
	return a.export(r, change)
}

func (a *API) export(r *http.Request, change provision.Change) (Export, error) {
	file, err := a.service.Export(r.Context(), handlers.Actor(r), change)
	if err != nil {
		return Export{}, err
	}
	return ExportOf(*file), nil
}
