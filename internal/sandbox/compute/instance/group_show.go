package instance

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

func (c *Controller) showGroup(g *Group) *pb.InstanceGroupManager {
	out := proto.CloneOf(g.Spec)
	out.Kind, out.SelfLink, out.InstanceGroup = new("compute#instanceGroupManager"), link.To(g.Path), link.To(g.InstanceGroupPath())
	out.Zone, out.Region = link.ZoneAndRegion(link.Scope(g.Path))
	out.Fingerprint = values.Digest(g.Spec)
	if len(out.Versions) == 1 {
		out.InstanceTemplate = out.Versions[0].InstanceTemplate
	}
	s := c.survey(g)
	for i, version := range out.Versions {
		version.TargetSize = cmp.Or(version.TargetSize, &pb.FixedOrPercent{})
		version.TargetSize.Calculated = new(int32(s.targets[i].want))
	}
	surge, unavailable := 0, 0
	for _, zone := range g.zones() {
		b := g.budget(zone)
		surge, unavailable = surge+b.surge, unavailable+b.unavailable
	}
	out.UpdatePolicy.MaxSurge.Calculated, out.UpdatePolicy.MaxUnavailable.Calculated = new(int32(surge)), new(int32(unavailable))

	doing, reached, configured := map[string]int32{}, len(s.targets) == 1 || len(s.surplus) == 0, true
	for _, m := range g.Members {
		doing[m.Action]++
		if m.Action != deleting {
			reached = reached && s.targetOf(m) != nil
			configured = configured && !s.stale(m)
		}
	}
	n := func(action string) *int32 { return new(doing[action]) }
	out.CurrentActions = &pb.InstanceGroupManagerActionsSummary{
		None: n(None), Creating: n(creating), CreatingWithoutRetries: n("CREATING_WITHOUT_RETRIES"), Verifying: n(verifying),
		Recreating: n(recreating), Deleting: n(deleting), Abandoning: n("ABANDONING"), Restarting: n(restarting),
		Refreshing: n(refreshing), Suspending: n("SUSPENDING"), Resuming: n("RESUMING"), Stopping: n("STOPPING"), Starting: n("STARTING"),
	}
	out.Status = &pb.InstanceGroupManagerStatus{
		IsStable:           new(int(doing[None]) == len(g.Members) && !c.Operations.Busy(g.Path)),
		VersionTarget:      &pb.InstanceGroupManagerStatusVersionTarget{IsReached: &reached},
		AllInstancesConfig: &pb.InstanceGroupManagerStatusAllInstancesConfig{Effective: &configured},
		Stateful: &pb.InstanceGroupManagerStatusStateful{
			HasStatefulConfig:  new(isStateful(g.Spec) || g.hasConfiguredState()),
			PerInstanceConfigs: &pb.InstanceGroupManagerStatusStatefulPerInstanceConfigs{AllEffective: new(c.allEffective(g))},
		},
	}
	if g.Spec.AllInstancesConfig != nil {
		out.Status.AllInstancesConfig.CurrentRevision = values.Timestamp(g.Configured)
	}
	if g.Autoscaler != "" {
		out.Status.Autoscaler = link.To(g.Autoscaler)
	}
	return out
}

// membersByPath includes the stopped members.
func (g *Group) membersByPath() []*Member {
	return slices.SortedFunc(slices.Values(slices.Concat(g.Members, g.Stopped)), func(a, b *Member) int { return strings.Compare(a.Path, b.Path) })
}

func (c *Controller) listManagedInstances(r *rest.Call, g *Group) (any, error) {
	all := g.membersByPath()
	page, next, err := compute.Page(c.API, r, all, func(m *Member) string { return m.Path })
	if g.Spec.GetListManagedInstancesResults() != Paginated {
		page, next = all, nil
	}
	show := func(m *Member) *pb.ManagedInstance { return c.showMember(g, m) }
	return &pb.InstanceGroupManagersListManagedInstancesResponse{ManagedInstances: values.Map(page, show), NextPageToken: next}, err
}

func (c *Controller) showMember(g *Group, m *Member) *pb.ManagedInstance {
	out := &pb.ManagedInstance{Instance: link.To(m.Path), Name: new(path.Base(m.Path)), CurrentAction: &m.Action, TargetStatus: new("DELETED")}
	if m.Action != deleting {
		out.TargetStatus = new(running)
		out.Version = &pb.ManagedInstanceVersion{InstanceTemplate: link.To(c.TemplateOf(m)), Name: values.Optional(m.Version)}
	}
	v := c.VMs[m.Path]
	if v != nil {
		out.Id, out.InstanceStatus = &v.ID, new(v.status(c.Now))
	}
	if healing := g.healing(); healing != nil && v != nil {
		state := c.health(g, v)
		if m.Draining {
			state = "DRAINING"
		}
		out.InstanceHealth = []*pb.ManagedInstanceInstanceHealth{{HealthCheck: healing.HealthCheck, DetailedHealthState: &state}}
	}
	if machine := c.blueprints[m.Blueprint].Selected; machine != "" {
		out.PropertiesFromFlexibilityPolicy = &pb.ManagedInstancePropertiesFromFlexibilityPolicy{MachineType: &machine}
	}
	if !m.Expires.IsZero() {
		out.Scheduling = &pb.ManagedInstanceScheduling{TerminationTimestamp: values.Timestamp(m.Expires)}
	}
	if m.Failure != nil {
		out.LastAttempt = &pb.ManagedInstanceLastAttempt{Errors: &pb.ManagedInstanceLastAttemptErrors{Errors: m.Failure.Entries()}}
	}
	if g.stopped(m.Path) != nil {
		out.TargetStatus = new("STOPPED")
	}
	out.PreservedStateFromPolicy = c.showPreserved(g, m)
	if proto.Size(m.State) > 0 {
		out.PreservedStateFromConfig = m.State
	}
	return out
}

const (
	maxErrors      = 500
	errorRetention = 8 * 24 * time.Hour
)

// An attemptError is one failure to make or change a group's VM.
type attemptError struct {
	Serial            uint64
	At                time.Time
	VM, Action        string
	Template, Version string
	Code, Message     string
}

func (e attemptError) show() *pb.InstanceManagedByIgmError {
	return &pb.InstanceManagedByIgmError{
		Timestamp: values.Timestamp(e.At),
		Error:     &pb.InstanceManagedByIgmErrorManagedInstanceError{Code: &e.Code, Message: &e.Message},
		InstanceActionDetails: &pb.InstanceManagedByIgmErrorInstanceActionDetails{
			Instance: link.To(e.VM), Action: &e.Action,
			Version: &pb.ManagedInstanceVersion{InstanceTemplate: link.To(e.Template), Name: values.Optional(e.Version)},
		},
	}
}

// listErrors sends the newest first.
func (c *Controller) listErrors(r *rest.Call, g *Group) (any, error) {
	retained := values.Filter(g.Errors, func(e attemptError) bool { return c.Now.Sub(e.At) <= errorRetention })
	slices.Reverse(retained)
	page, next, err := compute.Page(c.API, r, retained, func(e attemptError) string { return fmt.Sprintf("%016x", ^e.Serial) })
	return &pb.InstanceGroupManagersListErrorsResponse{Items: values.Map(page, attemptError.show), NextPageToken: next}, err
}
