package decide

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// The fields of drift that stand for a whole resource. Every other is a path of the plan.
const (
	TemplateField   = "template"
	autoscalerField = "autoscaling"
	healingField    = "group.autoHealingPolicies"
	sizeField       = "group.targetSize"
)

// Drifter sets what a ledger says was last applied beside what the cloud holds.
type Drifter interface {
	// Drift lists the fields that differ, with the ledger's value as Old and the cloud's as New.
	Drift() []plan.Change
	// Unkeepable says why a plan cannot take the cloud's value of a field, or returns "".
	Unkeepable(field string) string
	// Keep returns a plan that states the cloud's values of the given fields.
	Keep(stated *plan.Plan, fields []string) (*plan.Plan, plan.Findings)
	// Concede returns the ledger with the cloud's values of the settled fields. Applying the resolved plan then sends
	// nothing for those that it has kept, and restores the others.
	Concede(resolved *plan.Plan, kept, restored []string) job.Ledger
}

// Comparison is the Drifter of a group.
type Comparison struct {
	Live
	Ledger job.Ledger
	// Hold is what an unfinished rollout has yet to put back, or nil.
	Hold *job.Hold
}

// sides returns the ledger's settings and the cloud's, as plans with the same sections.
func (c Comparison) sides() (mine, theirs *plan.Plan) {
	var myScaler, theirScaler *computepb.Autoscaler
	if line := c.Ledger.Find(c.Group.AutoscalerLink()); line != nil && c.Autoscaler != nil && !c.autoscalerSwapped() {
		myScaler, theirScaler = applied(line, &computepb.Autoscaler{}), c.Autoscaler
	}
	var myCheck, theirCheck *computepb.HealthCheck
	if line := c.Ledger.Find(c.Group.HealthCheckLink()); line != nil && c.HealthCheck != nil {
		myCheck, theirCheck = applied(line, &computepb.HealthCheck{}), c.HealthCheck
	}
	return sections(c.myGroup(), myScaler, myCheck), sections(c.Group.Manager, theirScaler, theirCheck)
}

func (c Comparison) myGroup() *computepb.InstanceGroupManager {
	return applied(c.Ledger.Find(c.Group.Link), &computepb.InstanceGroupManager{})
}

func (c Comparison) myAutoscaler() job.Resource {
	return append(c.Ledger.In(plan.Autoscalers), job.Resource{})[0]
}

// autoscalerSwapped reports whether the group has gained or lost an autoscaler, or has another than the plan's.
func (c Comparison) autoscalerSwapped() bool {
	line := c.myAutoscaler()
	return line.Link != c.Group.AutoscalerLink() || c.Autoscaler != nil && line.GoogleID != 0 && line.GoogleID != c.Autoscaler.GetId()
}

// Drift implements Drifter. Google's defaults, the form of links, the order of lists, the names of versions and an
// autoscaler's size are not drift.
func (c Comparison) Drift() []plan.Change {
	var drift []plan.Change
	if mine, theirs := templatesOf(rollout.Versions(c.myGroup())), templatesOf(c.Group.Versions()); !slices.Equal(mine, theirs) {
		drift = append(drift, plan.Change{Field: TemplateField, Old: strings.Join(mine, ", "), New: strings.Join(theirs, ", ")})
	}
	if c.autoscalerSwapped() {
		drift = append(drift, plan.Change{Field: autoscalerField, Old: c.myAutoscaler().Link.String(), New: c.Group.AutoscalerLink().String()})
	}
	mine, theirs := c.sides()
	for _, change := range plan.Diff(c.plain(mine), c.plain(theirs)) {
		field := unitOf(change.Field, mine, theirs)
		if !c.excused(field, mine) && !slices.ContainsFunc(drift, func(d plan.Change) bool { return d.Field == field }) {
			drift = append(drift, plan.Change{Field: field, Old: mine.Get(field), New: theirs.Get(field)})
		}
	}
	return drift
}

func templatesOf(versions []job.Version) (links []string) {
	for _, version := range versions {
		links = append(links, version.Template.String())
	}
	slices.Sort(links)
	return slices.Compact(links)
}

func (c Comparison) plain(side *plan.Plan) *plan.Plan {
	p := &plan.Plan{Group: proto.CloneOf(side.Group), Autoscaling: plainForm(side.Autoscaling), HealthCheck: plainForm(side.HealthCheck)}
	if spread := p.Group.DistributionPolicy; spread != nil {
		spread.Zones = nil // Google picks them, and they never change
	}
	if p.HealthCheck != nil {
		p.HealthCheck.Region = nil
	}
	p.Group = plainGroup(p.Group, len(c.Group.Zones()))
	return p
}

// unitOf widens a changed leaf to the field that must be kept or restored as a whole.
func unitOf(leaf string, mine, theirs *plan.Plan) string {
	if strings.HasSuffix(leaf, ".initialDelaySec") && slices.Equal(healthChecksOf(mine.Group), healthChecksOf(theirs.Group)) {
		return leaf
	}
	if i := strings.Index(leaf, "["); i > 0 && !strings.HasPrefix(leaf[i:], `["`) {
		return leaf[:i]
	}
	for _, amount := range []string{".maxSurge", ".maxUnavailable", ".maxScaledInReplicas"} {
		if before, _, found := strings.Cut(leaf, amount+"."); found {
			return before + amount
		}
	}
	// A stateful device, a schedule or a probe that only one side has comes and goes with all its settings.
	for _, collection := range []string{".disks.", ".internalIPs.", ".externalIPs.", ".scalingSchedules.", "healthCheck."} {
		if before, rest, found := strings.Cut(leaf, collection); found {
			name, _, _ := strings.Cut(rest, ".")
			if entry := before + collection + name; mine.Has(entry) != theirs.Has(entry) {
				return entry
			}
		}
	}
	return leaf
}

// excused reports whether a field's value is somebody else's to set.
func (c Comparison) excused(field string, mine *plan.Plan) bool {
	switch field {
	case sizeField:
		target := int(c.Group.Manager.GetTargetSize())
		return !mine.Has(field) || c.Hold.OwnSize(target) == int(mine.Group.GetTargetSize()) || c.autoscalerSwapped() || scaled(mine.Autoscaling) ||
			!c.Group.AutoscalerLink().IsZero() && c.Autoscaler.GetAutoscalingPolicy().GetMode() != "OFF"
	case "autoscaling.minNumReplicas":
		return !mine.Has(field)
	default:
		return c.Hold != nil && (strings.HasPrefix(field, "group.updatePolicy") ||
			field == "group.instanceLifecyclePolicy.forceUpdateOnRepair" || field == "autoscaling.mode")
	}
}

// Unkeepable implements Drifter.
func (c Comparison) Unkeepable(field string) string {
	if field == TemplateField && len(c.Group.Versions()) > 1 {
		return "The group is told to run two versions, and a plan has one. Finish that canary first, or restore your template."
	}
	return ""
}

// Keep implements Drifter.
func (c Comparison) Keep(stated *plan.Plan, fields []string) (*plan.Plan, plan.Findings) {
	var notes plan.Findings
	p := stated.Clone()
	_, theirs := c.sides()
	for _, field := range c.withSize(fields) {
		switch field {
		case TemplateField:
			notes = c.takeTemplate(p)
		case autoscalerField:
			p.Autoscaling = statedForm(c.Autoscaler.GetAutoscalingPolicy())
		case healingField:
			p.HealthCheck = nil
			fallthrough
		default:
			_ = p.Set(field, theirs.Get(field)) // it came from a plan
		}
	}
	return p, notes
}

// withSize adds the size to fields that take it out of an autoscaler's hands, so that the group stays as large as it is.
func (c Comparison) withSize(fields []string) []string {
	if !scaled(c.Autoscaler.GetAutoscalingPolicy()) && (slices.Contains(fields, autoscalerField) || slices.Contains(fields, "autoscaling.mode")) {
		return append(slices.Clip(fields), sizeField)
	}
	return fields
}

// Concede implements Drifter.
func (c Comparison) Concede(resolved *plan.Plan, kept, restored []string) job.Ledger {
	in := Input{Plan: resolved, Ledger: slices.Clone(c.Ledger)}
	mine := &plan.Plan{Kind: plan.KindGroup, Group: c.myGroup()}
	scaler, check := c.myAutoscaler(), c.Ledger.Find(c.Group.HealthCheckLink())
	mine.Autoscaling = applied(&scaler, &computepb.Autoscaler{}).GetAutoscalingPolicy()
	if check != nil {
		mine.HealthCheck = applied(check, &computepb.HealthCheck{})
	}
	_, theirs := c.sides()
	for _, field := range append(c.withSize(kept), restored...) {
		switch field {
		case TemplateField:
			mine.Group.Versions = c.versions()
			if link := c.Group.Newest().Template; slices.Contains(kept, field) && resolved.Instance != nil {
				origin := cmp.Or(in.Ledger.Find(link), &job.Resource{Origin: job.Adopted}).Origin
				in.disown(link)
				in.adopt(link, c.Template.GetId())
				in.Ledger.Find(link).Origin = origin
			}
		case autoscalerField:
			in.disown(scaler.Link)
			if scaler.Link = c.Group.AutoscalerLink(); c.Autoscaler != nil {
				in.adopt(scaler.Link, c.Autoscaler.GetId())
				mine.Autoscaling = statedForm(c.Autoscaler.GetAutoscalingPolicy())
			}
		default:
			_ = mine.Set(field, theirs.Get(field)) // it came from a plan
		}
	}
	in.Ledger.Find(c.Group.Link).Applied = plan.Canonical(mine.Group)
	if line := in.Ledger.Find(scaler.Link); line != nil {
		line.Applied = plan.Canonical(Input{Plan: &plan.Plan{Project: resolved.Project, Location: resolved.Location, Name: resolved.Name,
			Autoscaling: mine.Autoscaling}}.Body(line.Link))
	}
	if check != nil {
		in.Ledger.Find(check.Link).Applied = plan.Canonical(mine.HealthCheck)
	}
	return in.Ledger
}

func (in *Input) disown(link plan.Link) {
	in.Ledger = slices.DeleteFunc(in.Ledger, func(line job.Resource) bool { return line.Link == link })
}
