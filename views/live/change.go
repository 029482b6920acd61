package live

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// Change is a preview beside the one button that carries it out.
type Change struct {
	// Link is what it changes.
	Link plan.Link
	// URL is where the button posts: the preview's own address.
	URL     string
	Preview *job.Preview
	// Refusal says why the last click did nothing.
	Refusal string
	// Back leads away, if not to what it changes.
	Back views.Link
}

// Action is what the page of an action shows. Its Preview is nil while a field is not a number.
type Action struct {
	Change
	Verb job.ActionVerb
	// Group and Fields are for resizing a group, and for requesting VMs.
	Group  *fleet.Group
	Fields []views.Field
	// VMs, Items and Stop are what was asked for.
	VMs   []string
	Items []plan.Link
	Stop  bool
}

// SizeFields returns the inputs that resize a group, holding its present values.
func SizeFields(g *fleet.Group) []views.Field {
	field := func(name, label string, value int32) views.Field {
		return views.Field{Name: name, Label: label, Value: strconv.Itoa(int(value)), Numeric: true, Short: true}
	}
	if policy := g.Autoscaler.GetAutoscalingPolicy(); policy != nil && policy.GetMode() != "OFF" {
		return []views.Field{field("min", "Fewest VMs", policy.GetMinNumReplicas()), field("max", "Most VMs", policy.GetMaxNumReplicas())}
	}
	return []views.Field{field("size", "Number of VMs", g.Manager.GetTargetSize())}
}

// ActionURL returns the address of the action that the fields ask for. app.js compares it with what is typed.
func ActionURL(group plan.Link, verb job.ActionVerb, fields []views.Field) string {
	values := url.Values{}
	for _, field := range fields {
		values.Set(field.Name, field.Value)
	}
	return views.LiveURL(group) + "/" + string(verb) + "?" + values.Encode()
}

var actionWords = map[job.ActionVerb]struct{ title, lede string }{
	job.ResizeGroup:    {"Resize", "Nothing changes until you confirm."},
	job.RecreateVMs:    {"Recreate VMs", "Each VM is deleted and made again under its name."},
	job.DeleteVMs:      {"Delete VMs", "The group shrinks by the VMs that you chose."},
	job.RollingRestart: {"Rolling restart", "Every VM is stopped and started in turn, through the gates of a rollout. It keeps its disks."},
	job.RollingReplace: {"Rolling replace", "Every VM is made anew in turn from the same template, through the gates of a rollout."},
	job.UpdateVMs:      {"Bring up to date", "The VMs on an older template move to the group's own, through the gates of a rollout."},
	job.RequestVMs:     {"Request VMs", "The request waits in Google's queue, and the group's page follows it."},
	job.CancelRequest:  {"Cancel a resize request", "Nothing changes until you confirm."},

	job.SnapshotMembers: {"Take snapshots", "Each stateful disk gets one. No member is interrupted."},
	job.RestoreMembers:  {"Restore", "The member gets a new disk made from a snapshot, and keeps its name and address. Its old disk is kept."},
	job.RevertRollout:   {"Back to the old template and data", "Each member that was moved gets its old template, and its disks as they were just before."},
	job.RecreateEmpty:   {"Recreate with empty disks", "The member is made again under its name, with new disks. Its old ones are kept."},
	job.AbandonVMs:      {"Take out of the group", "The VM stays as it is, to be examined, and the group no longer repairs or updates it."},
	job.GiveKept:        {"Give to a member", "A member takes over disks and addresses that were kept."},

	job.StartSingle:         {"Start", "Nothing changes until you confirm."},
	job.StopSingle:          {"Stop", "It stays stopped until somebody, or its schedule, starts it."},
	job.CancelNodeUpgrade:   {"Cancel the upgrade", "The nodes stay as they are, some upgraded and some not."},
	job.RollBackNodeUpgrade: {"Roll back the upgrade", "The nodes that were upgraded go back to the settings from before."},
}

// destroys reports whether the action's button is red.
func (a Action) destroys() bool {
	return a.Verb == job.DeleteVMs || a.Verb == job.RecreateVMs || a.Verb == job.StopSingle || len(a.Preview.Loses()) > 0
}

// effect is the sentence beside the button.
func (a Action) effect() string {
	if len(a.Preview.Steps) == 0 {
		return ""
	}
	if i := slices.IndexFunc(a.Preview.Steps, func(step job.Step) bool { return step.Guard() != nil }); i >= 0 {
		return a.Preview.Steps[i].Reason
	}
	return a.Preview.Steps[0].Reason
}

// Adoption is what the page of an adoption shows. Stated is nil if the resource cannot be adopted.
type Adoption struct {
	Change
	*job.Adoption
	// Template is the one to roll out in the same click, or zero.
	Template plan.Link
}

func (a Adoption) button() string {
	if a.Template.IsZero() {
		return "Adopt " + a.Link.Name
	}
	return "Adopt and roll out"
}

func newestFirst(ledger job.Ledger) job.Ledger {
	ledger = slices.Clone(ledger)
	slices.Reverse(ledger)
	return ledger
}

// otherTemplates keeps the templates that a group could be given instead of its own.
func otherTemplates(g *fleet.Group, templates []*computepb.InstanceTemplate) []*computepb.InstanceTemplate {
	return slices.DeleteFunc(views.TemplatesFor(g.Link.Location, templates), func(t *computepb.InstanceTemplate) bool {
		return plan.LinkOf(t.GetSelfLink()) == g.Newest().Template
	})
}

func adoptURL(group, template plan.Link) string {
	return views.LiveURL(group) + "/adopt?" + url.Values{"template": {template.String()}}.Encode()
}

// settleURL leads to the preview of one choice, keep or restore, for some fields.
func settleURL(link plan.Link, choice string, drift ...job.Difference) string {
	values := url.Values{}
	for _, change := range drift {
		values.Add(choice, change.Field)
	}
	return views.LiveURL(link) + "/settle?" + values.Encode()
}

func keepable(drift []job.Difference) []job.Difference {
	return slices.DeleteFunc(slices.Clone(drift), func(one job.Difference) bool { return one.Unkeepable != "" })
}

func restorable(drift []job.Difference) []job.Difference {
	return slices.DeleteFunc(slices.Clone(drift), func(one job.Difference) bool { return one.Unrestorable != "" })
}

// driftValue shortens the links that stand for whole resources.
func driftValue(text string) string {
	if !strings.HasPrefix(text, "projects/") {
		return text
	}
	links := strings.Split(text, ", ")
	for i := range links {
		links[i] = plan.ShortName(links[i])
	}
	return strings.Join(links, ", ")
}

func settleEffect(kept, restored int) string {
	var sentences []string
	if kept > 0 {
		sentences = append(sentences, "The plan gets a new revision with the cloud's value of "+plan.Count(kept, "field")+".")
	}
	if restored > 0 {
		sentences = append(sentences, "The cloud gets the plan's value of "+plan.Count(restored, "field")+". Whatever made the change may make it again.")
	}
	return strings.Join(sentences, " ")
}

func (c Change) back() views.Link {
	return cmp.Or(c.Back, views.Link{Text: "Back to " + c.Link.Name, URL: views.LiveURL(c.Link)})
}
