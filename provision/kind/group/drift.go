package group

import (
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// The fields of drift that are settled in a way of their own.
const (
	autoscalerField = "autoscaling"
	healingField    = "group.autoHealingPolicies"
	sizeField       = "group.targetSize"
)

// comparison is a group's ledger beside the cloud.
type comparison struct {
	liveGroup
	Ledger job.Ledger
	// Hold is what an unfinished rollout has yet to put back, or nil.
	Hold *job.Hold
}

// sides returns the ledger's settings and the cloud's, as plans with the same sections.
func (c comparison) sides() (mine, theirs *plan.Plan) {
	var myScaler, theirScaler *computepb.Autoscaler
	if line := c.Ledger.Find(c.Group.AutoscalerLink()); line != nil && c.Autoscaler != nil && !c.autoscalerSwapped() {
		myScaler, theirScaler = steps.Applied(line, &computepb.Autoscaler{}), c.Autoscaler
	}
	var myCheck, theirCheck *computepb.HealthCheck
	if line := c.Ledger.Find(c.Group.HealthCheckLink()); line != nil && c.HealthCheck != nil {
		myCheck, theirCheck = steps.Applied(line, &computepb.HealthCheck{}), c.HealthCheck
	}
	return sections(c.myGroup(), myScaler, myCheck), sections(c.Group.Manager, theirScaler, theirCheck)
}

func (c comparison) myGroup() *computepb.InstanceGroupManager {
	return steps.Applied(c.Ledger.Find(c.Group.Link), &computepb.InstanceGroupManager{})
}

// autoscalerSwapped reports whether the group has gained or lost an autoscaler, or has another than the plan's.
func (c comparison) autoscalerSwapped() bool {
	line, _ := ownAutoscaler(c.Ledger, c.Group.Link)
	return line.Link != c.Group.AutoscalerLink() || c.Autoscaler != nil && line.GoogleID != 0 && line.GoogleID != c.Autoscaler.GetId()
}

// drift passes over Google's defaults, the form of links, the order of lists, the names of versions and an autoscaler's size.
func (c comparison) drift() (drift steps.Drift) {
	if mine, theirs := templatesOf(rollout.Versions(c.myGroup())), templatesOf(c.Group.Versions()); !slices.Equal(mine, theirs) {
		drift.Add(c.templateDifference(plan.Change{Field: steps.TemplateField, Old: strings.Join(mine, ", "), New: strings.Join(theirs, ", ")}))
	}
	mine, theirs := c.sides()
	if c.autoscalerSwapped() {
		drift.Add(c.withSize(c.autoscalerDifference(), theirs))
	}
	for _, change := range plan.Diff(c.plain(mine), c.plain(theirs)) {
		field := unitOf(change.Field, mine, theirs)
		if c.setByOthers(field, mine) || drift.Find(field) != nil {
			continue
		}
		difference := c.fieldDifference(plan.Change{Field: field, Old: mine.Get(field), New: theirs.Get(field)})
		if field == "autoscaling.mode" {
			difference = c.withSize(difference, theirs)
		}
		drift.Add(difference)
	}
	return drift
}

func templatesOf(versions []job.Version) []string {
	return collect.SortedSet(collect.Map(versions, func(version job.Version) string { return version.Template.String() }))
}

func (c comparison) plain(side *plan.Plan) *plan.Plan {
	p := &plan.Plan{Group: proto.CloneOf(side.Group), Autoscaling: steps.PlainForm(side.Autoscaling), HealthCheck: steps.PlainForm(side.HealthCheck)}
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
	if strings.HasSuffix(leaf, ".initialDelaySec") && slices.Equal(steps.HealthChecksOf(mine.Group), steps.HealthChecksOf(theirs.Group)) {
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

// setByOthers reports whether a field's value is somebody else's to set.
func (c comparison) setByOthers(field string, mine *plan.Plan) bool {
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
