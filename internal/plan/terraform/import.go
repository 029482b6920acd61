package terraform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"drover/internal/plan"
)

const (
	// MaxSize is the most bytes that a file to import may have.
	MaxSize = 32 << 20
	// MaxResources is the most resources that it may hold.
	MaxResources = 5000
	// MaxDepth is the deepest that it may nest.
	MaxDepth = 100
)

// Result is what a file came to.
type Result struct {
	Plans []Imported
	// Notes list the resources that are in no plan.
	Notes []Note
}

// Imported is a plan, and what it was made from.
type Imported struct {
	Plan *plan.Plan
	// From lists the addresses of its Terraform resources, or the name of its template.
	From []string
	// Link is the group, template, VM or pool that the file describes, whether or not it exists.
	Link plan.Link
	// Notes list what was left out of the plan, or assumed.
	Notes []Note
}

// Refusal says, in sentences for the user, why a file cannot be imported.
type Refusal struct {
	Message string
	// Commands, if any, make a file that can be.
	Commands []string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(format string, args ...any) error { return &Refusal{Message: fmt.Sprintf(format, args...)} }

// ErrForeign is the Refusal of a file that neither Terraform nor gcloud wrote, such as a plan of Drover's own.
var ErrForeign = refuse("This is not a Terraform state, nor the output of terraform show -json, nor of gcloud compute instance-templates describe.")

const showState = "terraform show -json > state.json"

var planCommands = []string{"terraform plan -out=tfplan", "terraform show -json tfplan > plan.json"}

// These tell the kinds of text apart. The first two come first, since a start-up script in either may hold anything.
var (
	described = regexp.MustCompile(`(?m)^kind: compute#`)
	ownPlan   = regexp.MustCompile(`(?m)^[ \t]*kind: *["']?(group|template|vm|nodepool)\b`)
	// configuration matches a block of a .tf file, or of what terraform prints for people.
	configuration = regexp.MustCompile(`(?m)^[-+~/ \t]*((resource|module|data|variable|output|provider)[ \t]+"[^"\n]+"[^\n]*|terraform *|locals *)\{`)
)

var errConfiguration = &Refusal{"This is Terraform's own language, which only Terraform can evaluate. Run these two commands " +
	"in its folder, with tofu if you use OpenTofu, and import plan.json.", planCommands}

// Import reads plans from a Terraform state file, from the output of terraform show -json for a plan or a state, or from
// instance templates as gcloud or Google's REST API gives them, in YAML or JSON. Its error is a *Refusal.
func Import(data []byte) (*Result, error) {
	if len(data) > MaxSize {
		return nil, refuse("The file is larger than %d MiB, the limit for an import.", MaxSize>>20)
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, &Refusal{"This is a plan in Terraform's binary form. Run this in its folder, and import plan.json.", planCommands[1:]}
	}
	text, isText := plan.DecodeText(data)
	switch {
	case !isText:
		return nil, refuse("The file is not UTF-8 text. Save it as UTF-8.")
	case len(bytes.TrimSpace(text)) == 0:
		return nil, refuse("The file is empty.")
	case json.Valid(text):
		return importJSON(text)
	case described.Match(text):
		return importYAML(text)
	case ownPlan.Match(text):
		return nil, ErrForeign
	case configuration.Match(text):
		return nil, errConfiguration
	case bytes.HasPrefix(text, []byte(`{"@level"`)):
		return nil, &Refusal{"This is the log that terraform plan -json prints, which holds no settings. Run these two commands, and import plan.json.", planCommands}
	case bytes.Contains(text, []byte(`"terraform_version"`)) &&
		(bytes.Contains(text, []byte(`"format_version"`)) || bytes.Contains(text, []byte(`"lineage"`))):
		return nil, brokenJSON(text)
	default:
		return importYAML(text)
	}
}

func brokenJSON(text []byte) error {
	fault, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	line := 1 + bytes.Count(text[:max(fault.Offset-1, 0)], []byte("\n"))
	return refuse("The file is not whole JSON (line %d, byte %d: %s). It must hold all that Terraform wrote, and nothing else.",
		line, fault.Offset, fault)
}

func importJSON(text []byte) (*Result, error) {
	if err := measureJSON(text); err != nil {
		return nil, err
	}
	var top map[string]json.RawMessage
	_ = json.Unmarshal(text, &top) // it may be a list of templates
	switch {
	case top["lineage"] != nil || top["backend"] != nil || top["terraform_version"] != nil && top["resources"] != nil:
		return importState(text)
	case top["resource"] != nil || top["module"] != nil:
		return nil, errConfiguration
	case string(top["errored"]) == "true":
		return nil, refuse("Terraform failed while it made this plan, so the plan is not whole. Mend what terraform plan reports, and run it again.")
	case top["format_version"] != nil:
		return importShown(text, top["planned_values"] != nil)
	}
	var document any
	_ = decode(text, &document) // it is valid
	return importTemplates(objectsOf(document), allowanceFor(text))
}

const rawKeyNote = "Drover stores no raw encryption key, and Google has retired them. Name a Cloud KMS key instead."

// read takes fields as a plan's file is read, which is where unknown fields and raw keys are turned away.
func (i *Imported) read(fields object) error {
	fields["version"] = plan.Version
	document, err := json.Marshal(fields)
	if err != nil {
		return refuse("%s cannot be read: %v.", i.From[0], err)
	}
	var findings plan.Findings
	i.Plan, findings = plan.Parse(document)
	if i.Plan == nil {
		return refuse("%s cannot be a plan. %s", i.From[0], findings[0].Message)
	}
	for _, finding := range findings {
		note := Note{finding.Field, "Left out. " + finding.Message}
		switch finding.Rule {
		case plan.RuleRawKey:
			note.Message = rawKeyNote
		case plan.RuleUnknownValue:
			note.Message = finding.Message
		}
		i.Notes = append(i.Notes, note)
	}
	i.Plan.ForgetFile()
	return nil
}

// fallbackRegion is given to a global template that shows no sign of where it is used.
const fallbackRegion = "us-central1"

// place gives a template's plan the location that every plan needs: the one that is known, or else its subnet's.
func (i *Imported) place(fields object, known string) {
	for _, nic := range objectsOf(get(fields, "instance.networkInterfaces")) {
		if subnet := plan.LinkOf(textOf(nic["subnetwork"])); subnet.Regional() {
			known = subnet.Location
		}
	}
	fields["location"] = cmp.Or(known, fallbackRegion)
	if known == "" {
		i.Notes = append(i.Notes, Note{"location", "A global template has no location, and a plan needs one to be checked in. " + fallbackRegion + " is assumed."})
	}
}

var linkHost = regexp.MustCompile(`^https://[a-z.]+/compute/[a-z0-9]+/(projects/[^?\s]+)(\?uniqueId=\d+)?$`)

// partial cuts a full link down to the part from "projects/" on.
func partial(v any) any {
	if text, ok := v.(string); ok {
		return linkHost.ReplaceAllString(text, "$1")
	}
	return v
}
