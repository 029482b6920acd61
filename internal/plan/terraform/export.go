package terraform

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Standing is what of a plan is in Google Cloud, and under which names. Its zero value is a plan that was never applied.
type Standing struct {
	// Exists lists the resources that Terraform is to import.
	Exists []plan.Link
	// Applied is the resolved revision in place, or nil. It says which grants and disk schedules exist.
	Applied *plan.Plan
	// Drift says where the cloud differs from that revision.
	Drift []Note
	// Subject, Template, HealthCheck and Autoscaler are the plan's own. One that is zero has the name that Drover would give it.
	Subject, Template, HealthCheck, Autoscaler plan.Link
	// DiskNames names the disks that a single VM is made with, by their place in its instance.disks.
	DiskNames map[int]string
}

// File is a plan as Terraform.
type File struct {
	Name string
	Text string
	// Imports counts the resources that exist, and that the text has import blocks for.
	Imports int
	// Pending is set if another revision is in place.
	Pending bool
	// Notes list what the provider cannot express, and Drift where the cloud differs from the plan. The text opens with both.
	Notes, Drift []Note
}

// Export writes a resolved plan as resources of the hashicorp/google provider. It writes no terraform or provider
// block, so the file can join an existing configuration.
func Export(resolved *plan.Plan, standing Standing) File {
	e := &exporter{Plan: resolved, Standing: standing, labels: map[string]bool{}}
	e.references = map[mention]reference{}
	_ = decode(resolved.JSON(), &e.fields) // a plan's own JSON
	e.noteUnnormalised()
	e.support()
	switch e.Kind {
	case plan.KindGroup:
		e.group()
	case plan.KindTemplate:
		e.template()
	case plan.KindVM:
		e.vm()
	case plan.KindNodePool:
		e.pool()
	}
	e.noteRemains()
	return e.file()
}

type exporter struct {
	*plan.Plan
	Standing
	writer
	// fields is what of the plan is yet to be written.
	fields    object
	resources []*written
	labels    map[string]bool
	notes     []Note
}

// written is a resource of the file.
type written struct {
	body
	kind  *resourceType
	label string
	// id is what imports the resource, if it exists.
	id string
	// remarks explain the lifecycle.
	remarks []string
	ignored []any
	// replaceFirst is set for a resource that cannot be deleted while its user waits for the next.
	replaceFirst bool
}

func (w *written) address() string { return w.kind.name + "." + w.label }

func (w *written) ignore(remark string, arguments ...any) {
	w.remarks = append(w.remarks, remark)
	for _, name := range arguments {
		w.ignored = append(w.ignored, reference(textOf(name)))
	}
}

var notInLabel = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// begin opens a resource, under a label made from words.
func (e *exporter) begin(kind *resourceType, words string) *written {
	stem := strings.Trim(notInLabel.ReplaceAllString(words, "_"), "_")
	if stem == "" || stem[0] <= '9' {
		stem = "_" + stem
	}
	w := &written{kind: kind, label: stem}
	for n := 2; e.labels[w.address()]; n++ {
		w.label = stem + "_" + strconv.Itoa(n)
	}
	e.labels[w.address()], e.resources = true, append(e.resources, w)
	return w
}

// finish writes where a resource is, and its fields.
func (e *exporter) finish(w *written, at plan.Link, fields object) {
	w.set("project", at.Project)
	if w.kind.place != "" {
		w.set(w.kind.place, at.Location)
	}
	e.unread = nil
	e.write(&w.body, "", w.kind.rows, fields)
	if w.id != "" && len(e.unread) > 0 {
		w.ignore("The provider does not read every setting back when it imports, and would update or replace the resource to set them again.", e.unread...)
	}
}

// resource writes one of the plan's resources, to which later ones then refer.
func (e *exporter) resource(link plan.Link, words string, fields object) *written {
	w := e.begin(typeOf(link), words)
	if e.exists(link) {
		w.id = link.String()
	}
	switch {
	case link.Collection == plan.ServiceAccounts:
	case link.Collection == plan.Templates && w.id == "":
		w.set("name_prefix", e.Name[:min(len(e.Name), 53)]+"-")
	default:
		w.set("name", link.Name)
	}
	e.finish(w, link, fields)
	e.references[mention{link.Collection, link.String()}] = reference(w.address() + ".self_link")
	e.references[mention{link.Collection, link.Name}] = reference(w.address() + ".name")
	return w
}

func (e *exporter) exists(link plan.Link) bool { return slices.Contains(e.Exists, link) }

func (e *exporter) note(where, message string) { e.notes = append(e.notes, Note{where, message}) }

// support writes the account, policies and disks that a plan of any kind may have.
func (e *exporter) support() {
	if e.ServiceAccount != nil {
		link := plan.Link{Project: e.Project, Collection: plan.ServiceAccounts, Name: e.AccountEmail()}
		take(e.fields, "serviceAccount.roles")
		w := e.resource(link, e.ServiceAccount.AccountID, e.fields)
		e.references[mention{link.Collection, link.Name}] = reference(w.address() + ".email")
		e.roles(link, w)
	}
	for _, policy := range objectsOf(e.fields["resourcePolicies"]) {
		name := textOf(take(policy, "name"))
		take(policy, "region")
		e.resource(plan.Link{Project: e.Project, Location: e.Region(), Collection: plan.ResourcePolicies, Name: name}, name, policy)
	}
	for i, disk := range objectsOf(e.fields["disks"]) {
		take(disk, "name")
		take(disk, "zone")
		take(disk, "region")
		e.disk(e.DiskLink(e.Disks[i]), disk)
	}
}

// roles writes a resource for each of the account's roles. Like Drover, these leave the rest of the project's policy alone.
func (e *exporter) roles(link plan.Link, account *written) {
	for _, role := range collect.SortedSet(e.AccountRoles()) {
		w := e.begin(projectMember, e.ServiceAccount.AccountID+" "+plan.ShortName(role))
		if e.exists(link) && e.Applied != nil && e.Applied.AccountEmail() == link.Name && slices.Contains(e.Applied.AccountRoles(), role) {
			w.id = strings.Join([]string{link.Project, role, "serviceAccount:" + link.Name}, " ")
		}
		w.set("project", link.Project)
		w.set("role", role)
		w.set("member", reference(account.address()+".member"))
	}
}

// noteUnnormalised finds text that Terraform will change: it composes accents with their letters in every string.
func (e *exporter) noteUnnormalised() {
	remains("", "", e.fields, func(path, _ string, v any) bool {
		if text, ok := v.(string); ok && cty.NormalizeString(text) != text {
			e.note(path, "Terraform stores this text in Unicode's composed form, which changes some of its bytes.")
		}
		return true
	})
}

func (e *exporter) noteRemains() {
	unstated := e.Clone()
	unstated.Rollout = plan.Rollout{}
	if usual, _ := plan.Resolve(unstated, nil); e.Has("rollout") && e.Get("rollout") != usual.Get("rollout") {
		e.note("rollout", "Gated rollouts are Drover's own. Terraform has nothing like them.")
	}
	for i, backend := range e.Backends {
		e.note(plan.Item("backends", i), "The provider keeps backends in their service. Give "+plan.ShortName(backend.Service)+" a backend block for this group's instance_group.")
	}
	for key := range strings.FieldsSeq("version kind name project location replaces templateScope backends rollout ignore fromEnv") {
		delete(e.fields, key)
	}
	remains("", "", e.fields, func(path, _ string, v any) bool {
		if leaf(v) {
			e.note(path, "The provider has no argument for this.")
		}
		return !leaf(v)
	})
}

func (e *exporter) file() File {
	file := hclwrite.NewEmptyFile()
	out, imports := file.Body(), 0
	comment(out, fmt.Sprintf("The %s %s, exported from Drover for version 7 of the provider hashicorp/google.", e.Kind.Noun(), e.Name))
	pending := e.Applied != nil && len(plan.Diff(e.Applied, e.Plan)) > 0
	if pending {
		comment(out, "This revision is not the one in place, so applying the file changes the cloud.")
	}
	commentList(out, "Drift:", e.Drift)
	commentList(out, "Not carried over:", e.notes)
	for _, w := range e.resources {
		out.AppendNewline()
		w.print(out.AppendNewBlock("resource", []string{w.kind.name, w.label}).Body())
	}
	for _, w := range e.resources {
		if w.id != "" {
			out.AppendNewline()
			b := body{arguments: []assignment{{"to", reference(w.address())}, {"id", w.id}}}
			b.fill(out.AppendNewBlock("import", nil).Body(), 1)
			imports++
		}
	}
	return File{Name: e.Name + ".tf", Text: string(file.Bytes()), Imports: imports, Pending: pending, Notes: e.notes, Drift: e.Drift}
}

func commentList(out *hclwrite.Body, heading string, notes []Note) {
	if len(notes) > 0 {
		comment(out, "")
		comment(out, heading)
	}
	for _, note := range notes {
		comment(out, "- "+note.String())
	}
}

func (w *written) print(out *hclwrite.Body) {
	w.fill(out, 1)
	if len(w.remarks) == 0 {
		return
	}
	out.AppendNewline()
	comment(out, strings.Join(w.remarks, " "))
	var lifecycle body
	if w.replaceFirst {
		lifecycle.set("create_before_destroy", true)
	}
	if len(w.ignored) > 0 {
		lifecycle.set("ignore_changes", w.ignored)
	}
	lifecycle.fill(out.AppendNewBlock("lifecycle", nil).Body(), 2)
}
