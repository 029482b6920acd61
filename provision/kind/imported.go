package kind

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
	"drover/provision/steps"
)

// Differences compares two plans by what they build. It passes over spelling, and over whatever one states and the other
// leaves to Google to the same effect.
func Differences(k Kind, older, newer *plan.Plan) []plan.Change {
	return slices.DeleteFunc(plan.Diff(built(k, older), built(k, newer)), steps.OnlyDefaults)
}

// built returns the resolved form of a plan, less what is Drover's own or is said twice.
func built(k Kind, stated *plan.Plan) *plan.Plan {
	p, _ := plan.Resolve(stated, nil)
	p.Rollout, p.Ignore, p.Replaces, p.Backends = plan.Rollout{}, nil, "", nil // a file has backends in their services
	k.Simplify(p)
	for _, disk := range p.Instance.GetDisks() {
		if made := disk.InitializeParams; made != nil {
			made.DiskSizeGb, disk.DiskSizeGb = cmp.Or(made.DiskSizeGb, disk.DiskSizeGb), nil
		}
	}
	for _, nic := range p.Instance.GetNetworkInterfaces() {
		if nic.GetSubnetwork() != "" {
			nic.Network = nil
		}
	}
	slices.SortFunc(p.Disks, byName[*computepb.Disk])
	slices.SortFunc(p.ResourcePolicies, byName[*computepb.ResourcePolicy])
	return p
}

func byName[M interface{ GetName() string }](a, b M) int {
	return strings.Compare(a.GetName(), b.GetName())
}

// Amended returns an adopted plan with those sections of an imported one in which the two differ. The others stay as
// Google has them, so that a new size, say, does not also roll out a template that is only spelt another way.
func Amended(k Kind, adopted, imported *plan.Plan) (*plan.Plan, error) {
	amended, taken := adopted.Clone(), map[string]bool{}
	for _, change := range Differences(k, adopted, imported) {
		section := change.Field[:strings.IndexAny(change.Field+".", ".[")]
		if !taken[section] {
			if err := amended.Set(section, imported.Get(section)); err != nil {
				return nil, err
			}
		}
		taken[section] = true
	}
	// Without an autoscaler a group needs its size, and with a health check of its own it names none.
	if taken["autoscaling"] || taken["healthCheck"] {
		amended.Group = proto.CloneOf(imported.Group)
	}
	return amended, nil
}

// DropExisting takes out of an imported plan the account, the instance group and the policies that exist already, and
// warns that the plan does not own them. The builder has observed the same plan, resolved.
func DropExisting(b *steps.Builder, imported *plan.Plan) {
	if exists(b, b.Account(), "serviceAccount") {
		imported.ServiceAccount = nil
	}
	if exists(b, b.InstanceGroup(), "instanceGroup") {
		imported.InstanceGroup = nil
	}
	imported.ResourcePolicies = slices.DeleteFunc(imported.ResourcePolicies, func(policy *computepb.ResourcePolicy) bool {
		return exists(b, b.PolicyLink(policy), "resourcePolicies")
	})
}

func exists(b *steps.Builder, link plan.Link, field string) bool {
	_, found := b.Found[link]
	if found {
		b.Warn("adopt.named", field, "The %s exists already. The plan leaves it alone, and does not own it.", link.Label())
	}
	return found
}

// Restate implements Kind.
func (Base) Restate(ctx context.Context, r *Reader, _, imported *plan.Plan) (*plan.Plan, plan.Findings, error) {
	resolved, _ := plan.Resolve(imported, nil)
	b, p := steps.NewBuilder(steps.Input{Plan: resolved}), imported.Clone()
	err := r.Observe(ctx, b)
	DropExisting(b, p)
	p.Disks = slices.DeleteFunc(p.Disks, func(disk *computepb.Disk) bool { return exists(b, p.DiskLink(disk), "disks") })
	return p, b.Findings, err
}
