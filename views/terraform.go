package views

import (
	"strconv"
	"strings"

	"drover/db"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
)

// ExportURL returns the address of the Terraform for what a pick would put in place.
func ExportURL(pick Pick) string {
	query := pickValues([]Pick{pick})
	query.Del("plan")
	return strings.TrimSuffix(PlanURL(pick.PlanID)+"/terraform?"+query.Encode(), "?")
}

// Export is a plan as Terraform.
type Export struct {
	// From is the page of the plan or draft.
	From Link
	// File is nil if Findings say why there is none.
	File        *terraform.File
	Findings    plan.Findings
	DownloadURL string
}

// Import is what another tool's file came to, before anything is stored.
type Import struct {
	Items []ImportItem
	// Notes list the resources that are in no plan.
	Notes []terraform.Note
	// Kept and Refusals say what became of the last click, if it did not do all that was asked.
	Kept     []Link
	Refusals []string
}

// ImportItem is one plan of an Import.
type ImportItem struct {
	terraform.Imported
	Findings plan.Findings
	// Saved is the stored plan of the same name and place, or nil.
	Saved *db.Plan
	// Unseen says why the cloud could not be asked whether the resource exists.
	Unseen *Problem

	// Exists is set if it does. Obstacle then says why it cannot be adopted, and OwnerID is the plan that has it.
	Exists            bool
	Obstacle, OwnerID string
	// Changes lead from the resource as it runs to the plan.
	Changes          []plan.Change
	AdoptionWarnings plan.Findings
	Terraform        string
}

// ImportChoice is what to do with an imported plan.
type ImportChoice string

// The choices.
const (
	Save          ImportChoice = "save"
	Draft         ImportChoice = "draft"
	Adopt         ImportChoice = "adopt"
	AdoptAndAmend ImportChoice = "amend"
	Skip          ImportChoice = "skip"
)

// ImportChoiceName returns the name of the input that holds the choice for the i-th plan.
func ImportChoiceName(i int) string { return "choice" + strconv.Itoa(i) }

func (item ImportItem) adoptable() bool { return item.Exists && item.Obstacle == "" }

func (item ImportItem) state() (Tone, string) {
	switch {
	case item.OwnerID != "":
		return OK, "Managed by Drover"
	case item.Exists:
		return Info, "Exists in Google Cloud"
	case item.Findings.HasErrors():
		return Bad, "Needs fixing"
	case item.Unseen != nil:
		return Unknown, "Not looked up"
	default:
		return Idle, "New"
	}
}

// options lists what can be done with the plan, the likeliest first.
func (item ImportItem) options() (options []Option) {
	offer := func(choice ImportChoice, label, hint string) {
		options = append(options, Option{Value: string(choice), Label: label, Hint: hint})
	}
	skip := func() { offer(Skip, "Leave it out", "") }
	if item.adoptable() {
		offer(Adopt, "Adopt it as it runs", "Drover manages it from now on.")
		if len(item.Changes) > 0 {
			offer(AdoptAndAmend, "Adopt it, and keep the differences", "They wait as an edit, for you to preview and roll out.")
		}
	} else if item.Exists {
		skip()
	}
	valid := !item.Findings.HasErrors()
	if valid && item.Saved != nil {
		offer(Save, "Save it as revision "+strconv.Itoa(item.Saved.Revision+1), "A plan of this name and place is saved already.")
	} else if valid && (!item.Exists || item.Plan.Kind.Info().Immutable) {
		offer(Save, "Save it as a new plan", "You review it before anything is made.")
	}
	offer(Draft, "Open it in the wizard", "It becomes a draft, to mend or to make a copy from.")
	if item.adoptable() || !item.Exists {
		skip()
	}
	return options
}

func (v Import) lede() string {
	if len(v.Items) == 0 {
		return "Nothing was stored."
	}
	return "The file comes to " + plan.Count(len(v.Items), "plan") + ". Nothing is stored until you choose, and no choice changes anything in Google Cloud."
}
