package group

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// rolls reports whether applying the plan to its existing group takes a rollout.
func (b *builder) rolls() bool {
	if b.Ledger.Find(b.Subject) == nil || b.Group == nil {
		return false
	}
	held := b.heldGroup()
	versions := rollout.Versions(held)
	if len(versions) != 1 || versions[0].Template != b.Template() {
		return true
	}
	if b.Plan.Rollout.Mode == plan.ModeStage {
		return b.Hold != nil && rollout.AllOn(b.Group, versions[0]) || b.rollsConfig()
	}
	// Google would take VMs that are behind through an update of its own, with no gate.
	turnsProactive := held.GetUpdatePolicy().GetType() != proactive && b.Plan.Group.GetUpdatePolicy().GetType() == proactive
	return b.Hold != nil || b.rollsConfig() || turnsProactive && !rollout.AllOn(b.Group, b.Group.Newest())
}

// configChanges lists what the plan changes in the group's all-instances configuration.
func (b *builder) configChanges() []job.ConfigChange {
	older := &computepb.InstanceGroupManager{AllInstancesConfig: b.heldGroup().AllInstancesConfig}
	newer := &computepb.InstanceGroupManager{AllInstancesConfig: b.Plan.Group.GetAllInstancesConfig()}
	return rollout.ConfigChanges(b.Group.Manager, steps.Patched(b.Group.Manager, steps.MergePatch(plan.Canonical(older), plan.Canonical(newer)).JSON()))
}

// rollsConfig reports whether a change of the all-instances configuration is to reach the VMs that exist. A plan that
// stages its changes leaves them alone, unless Google would update them by itself.
func (b *builder) rollsConfig() bool {
	types := []string{b.Group.Manager.GetUpdatePolicy().GetType(), b.Plan.Group.GetUpdatePolicy().GetType()}
	return (b.Plan.Rollout.Mode != plan.ModeStage || slices.Contains(types, proactive)) && len(b.configChanges()) > 0
}

func (c *change) roll(template int) {
	group, to := c.groupByThen(), job.Version{Template: c.Template()}
	known := rollout.Versions(c.live)
	if c.Hold != nil {
		known = append(known, c.Hold.Proven)
	}
	for _, version := range known { // a new name would roll the VMs that are on the template already
		if version.Template == to.Template {
			to = version
		}
	}
	config := c.configChanges()
	if len(config) > 0 && slices.ContainsFunc(group.VMs, func(vm fleet.VM) bool { return vm.Intended() == to }) && c.rollsConfig() {
		to.Name = freshVersion(c.Group, "config")
	}
	r := c.design(rollout.Request{Group: group, Autoscaler: c.scaler, To: to, Config: config,
		Templates: c.properties(), Options: c.Plan.Rollout, Stated: c.Want.GetUpdatePolicy(), Named: c.named()})
	if !r.Staged { // the later steps find the group at its own size, with its autoscaler as it was
		c.live = sized(c.live, c.Impact.Size)
		if c.scaler != nil && c.Hold != nil && c.Hold.AutoscalerMode != "" {
			c.scaler = proto.CloneOf(c.scaler)
			c.scaler.AutoscalingPolicy.Mode = &c.Hold.AutoscalerMode
		}
	}
	c.Title = "Roll out " + c.Link.Label()
	title := "Roll out " + to.Template.Label()
	if r.Staged {
		c.Title, title = "Set the template of "+c.Link.Label(), "Set "+to.Template.Label()
	}
	c.Then(c.rollingStep(title, r), template)
}

// design draws up a rollout, and gives the preview its impact and findings.
func (b *builder) design(request rollout.Request) *job.Rollout {
	request.Hold = b.Hold
	r, impact, findings := rollout.Design(request)
	b.Impact, b.Findings = impact, append(b.Findings, findings...)
	return r
}

// rollout returns the one among the steps so far, or nil.
func (b *builder) rollout() *job.Rollout { return job.RolloutOf(b.Steps) }

// freshVersion returns a name that no VM's version has, which is how Google is told to roll on the same template. It is
// the same for as long as the VMs' versions are, so that a preview holds.
func freshVersion(group *fleet.Group, purpose string) string {
	names := []string{group.Newest().Name}
	for _, vm := range group.VMs {
		names = append(names, vm.Intended().Name)
	}
	sum := sha256.Sum256([]byte(strings.Join(collect.SortedSet(names), "\n")))
	return fmt.Sprintf("%s-%x", purpose, sum[:4])
}
