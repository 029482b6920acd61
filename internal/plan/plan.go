// Package plan is the document that says what a user wants in Google Cloud.
//
// A plan is made of Google's own types, and every part of it has one address, a path such as
// instance.disks[1].initializeParams.diskType. The package reads, writes, derives and compares plans. It does no I/O:
// what must be known of the cloud is handed in as Facts.
package plan

import (
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
)

// Version is the format of the plans that this release writes.
const Version = 1

// TemplateScope says where a plan's instance templates live. Empty means global.
type TemplateScope string

// The scopes of a template.
const (
	ScopeGlobal   TemplateScope = "global"
	ScopeRegional TemplateScope = "regional"
)

// Plan is one group, template, VM or node pool with the resources that belong to it.
type Plan struct {
	Version     int
	Kind        Kind
	Name        string
	Description string
	Project     string
	Location    string
	// Replaces names the plan that this one takes over from, as LOCATION/NAME.
	Replaces string

	Instance           *computepb.InstanceProperties
	TemplateScope      TemplateScope
	Group              *computepb.InstanceGroupManager
	Autoscaling        *computepb.AutoscalingPolicy
	HealthCheck        *computepb.HealthCheck
	Backends           []Backend
	PerInstanceConfigs []*computepb.PerInstanceConfig
	VM                 *computepb.Instance
	InstanceGroup      *computepb.InstanceGroup
	IAM                map[string][]string
	Cluster            string
	NodePool           *containerpb.NodePool
	Disks              []*computepb.Disk
	ResourcePolicies   []*computepb.ResourcePolicy
	ServiceAccount     *ServiceAccount
	Rollout            Rollout
	Ignore             []string
	// FromEnv names the variable that each secret value came from, by its field as a diff names it.
	FromEnv map[string]string

	// source is the file as it was read, for its lines. It never changes.
	source *value
	// frozen is the plan's tree, kept by Frozen.
	frozen *value
}

// Stateful reports whether the plan's group keeps names, disks or addresses when it recreates a VM.
func (p *Plan) Stateful() bool {
	kept := p.Group.GetStatefulPolicy().GetPreservedState()
	return len(p.PerInstanceConfigs)+len(kept.GetDisks())+len(kept.GetInternalIPs())+len(kept.GetExternalIPs()) > 0
}

// Spot reports whether Google may take the plan's VMs back at any time.
func (p *Plan) Spot() bool {
	scheduling, node := p.Instance.GetScheduling(), p.NodePool.GetConfig()
	return scheduling.GetProvisioningModel() == "SPOT" || scheduling.GetPreemptible() || node.GetSpot() || node.GetPreemptible()
}

// Region returns the region that the plan lives in.
func (p *Plan) Region() string { return RegionOf(p.Location) }

// Regional reports whether the plan's location is a whole region.
func (p *Plan) Regional() bool { return p.Location != "" && !IsZone(p.Location) }

// ServiceAccount is an account that Drover creates and attaches.
type ServiceAccount struct {
	AccountID   string
	DisplayName string
	// Roles are granted to it in the plan's project.
	Roles []string
}

// AccountRoles returns the roles of the account that the plan creates, if it creates one.
func (p *Plan) AccountRoles() []string {
	if p.ServiceAccount == nil {
		return nil
	}
	return p.ServiceAccount.Roles
}

// Key identifies a plan: two documents with one key are revisions of the same plan.
type Key struct {
	Project  string `json:"project"`
	Location string `json:"location"`
	Kind     Kind   `json:"kind"`
	Cluster  string `json:"cluster,omitempty"`
	Name     string `json:"name"`
}

// Key returns the plan's identity.
func (p *Plan) Key() Key {
	return Key{Project: p.Project, Location: p.Location, Kind: p.Kind, Cluster: p.Cluster, Name: p.Name}
}

// IsZero reports whether the key names no plan.
func (k Key) IsZero() bool { return k == Key{} }

// Group returns the link under which a plan of kind group first makes its group.
func (k Key) Group() Link {
	return Link{Project: k.Project, Location: k.Location, Collection: Groups, Name: k.Name}
}

// KeyOf returns the key that the plan of a group, VM or node pool has, or would have.
func KeyOf(link Link) Key {
	return Key{Project: link.Project, Location: link.Location, Kind: KindOf(link.Collection), Cluster: link.Cluster, Name: link.Name}
}

// Link returns the group, VM or node pool that a plan stands for, unless that has been replaced. It is zero for a
// template, whose name changes with its settings.
func (k Key) Link() Link {
	info := k.Kind.Info()
	if info.Immutable || info.Kind == "" {
		return Link{}
	}
	return Link{Project: k.Project, Location: k.Location, Collection: info.Collection, Cluster: k.Cluster, Name: k.Name}
}

// VM returns the link of the VM that a plan of kind vm stands for.
func (k Key) VM() Link {
	return Link{Project: k.Project, Location: k.Location, Collection: Instances, Name: k.Name}
}

// Pool returns the link of the node pool that a plan of kind nodepool stands for.
func (k Key) Pool() Link {
	return Link{Project: k.Project, Location: k.Location, Collection: NodePools, Cluster: k.Cluster, Name: k.Name}
}

// Rollout says how a new template reaches a group's VMs. As stated, every field is optional.
type Rollout struct {
	Mode      RolloutMode
	Steps     []Amount
	Soak      *time.Duration
	Deadline  *time.Duration
	OnFailure OnFailure
	Window    Window
	// DrainHook and CheckHook are names that the server's owner has defined, never addresses.
	DrainHook string
	CheckHook string
	Metrics   []MetricGate
	// Snapshot takes one of each stateful disk just before its VM is taken. KeepSnapshots is how many are kept of each.
	Snapshot      *bool
	KeepSnapshots *int
}

// RolloutMode says whether a rollout moves VMs.
type RolloutMode string

// The modes of a rollout.
const (
	ModeGated   RolloutMode = "gated"
	ModeStage   RolloutMode = "stage"
	ModeReplace RolloutMode = "replace"
)

// OnFailure says what a rollout does when a gate fails.
type OnFailure string

// The answers to a failed gate.
const (
	FailureRollback OnFailure = "rollback"
	FailurePause    OnFailure = "pause"
)

// Amount is a number of VMs, or a percentage of a group.
type Amount struct {
	Value   int  `json:"value"`
	Percent bool `json:"percent,omitempty"`
}

// Of returns how many of size VMs the amount covers, rounding a percentage up.
func (a Amount) Of(size int) int {
	if a.Percent {
		return min(size, (size*a.Value+99)/100)
	}
	return min(size, a.Value)
}

// String writes the amount as a plan does: 1, or 25%.
func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

func parseAmount(text string) (Amount, bool) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 32)
	return Amount{Value: int(n), Percent: percent}, err == nil
}
