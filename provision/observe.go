package provision

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// observation gathers what package decide needs to know of the cloud.
type observation struct {
	service *Service
	decide.Input
	// notes say what could not be looked at.
	notes plan.Findings
	mu    sync.Mutex
}

// observe reads a resolved plan's ledger, its group with the templates in use, and whatever holds the names it wants.
func (s *Service) observe(ctx context.Context, planID string, resolved *plan.Plan) (*observation, error) {
	ledger, err := s.store.Ledger(ctx, planID)
	if err != nil {
		return nil, err
	}
	return s.observeWith(ctx, ledger, resolved)
}

func (s *Service) observeWith(ctx context.Context, ledger job.Ledger, resolved *plan.Plan) (*observation, error) {
	if err := decide.CheckLedger(ledger); err != nil {
		return nil, err
	}
	o := &observation{service: s, Input: decide.Input{Plan: resolved, Ledger: ledger, Observed: decide.Observed{
		Found: map[plan.Link]job.Identity{}, Live: map[plan.Link]proto.Message{},
		Templates: map[plan.Link]*computepb.InstanceProperties{},
	}}}
	reads, readCtx := errgroup.WithContext(ctx)
	for _, link := range o.Interests() {
		reads.Go(func() error {
			live, identity, err := s.cloud.Read(readCtx, link)
			return o.keep(err, func() { o.Found[link], o.Live[link] = identity, live })
		})
	}
	if resolved.Kind == plan.KindGroup {
		reads.Go(func() error { return o.readGroup(readCtx) })
	}
	if pool := resolved.Key().Pool(); o.Ledger.Find(pool) != nil {
		reads.Go(func() error {
			operations, err := s.cloud.ClusterOperations(readCtx, pool.ClusterLink())
			upgrade := gcp.LastUpgrade(operations, pool)
			return o.keep(err, func() { o.UpgradeUnfinished = upgrade != nil && (!upgrade.Done || upgrade.Err != nil) })
		})
	}
	return o, reads.Wait()
}

// keep notes what a read found. That there is no such thing is an answer too.
func (o *observation) keep(err error, note func()) error {
	if gcp.ClassOf(err) == gcp.NotFound {
		return nil
	}
	if err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		note()
	}
	return err
}

func (o *observation) readGroup(ctx context.Context) error {
	link := o.Plan.Key().Group()
	if o.Plan.Instance == nil || o.Ledger.Find(link) != nil { // the group of a new plan is not there yet
		if err := o.readServices(ctx); err != nil {
			return err
		}
	}
	group, err := o.service.fleet.Read(ctx, link, time.Now())
	if err == nil {
		group = group.WithHook(o.service.runner.AskCheckHook(ctx, o.Plan.Rollout.CheckHook, "", group))
	}
	if err := o.keep(err, func() { o.Group, o.Found[link] = group, gcp.IdentityOf(group.Manager) }); err != nil || o.Group == nil {
		return err
	}
	if o.Hold, err = o.service.holdOn(ctx, group); err != nil {
		return err
	}
	reads, ctx := errgroup.WithContext(ctx)
	for _, link := range o.TemplatesInUse() {
		reads.Go(func() error {
			template, err := o.service.cloud.Template(ctx, link)
			return o.keep(err, func() { o.Templates[link] = template.GetProperties() })
		})
	}
	if link := group.AutoscalerLink(); !link.IsZero() {
		reads.Go(func() error {
			autoscaler, err := o.service.cloud.Autoscaler(ctx, link)
			return o.keep(err, func() { o.Autoscaler = autoscaler })
		})
	}
	return reads.Wait()
}

// readServices lists the project's backend services, so that the group is then read with what they say of its VMs.
func (o *observation) readServices(ctx context.Context) error {
	services, err := o.service.fleet.BackendServices(ctx, o.Plan.Project)
	if gcp.ClassOf(err) == gcp.Permission {
		o.notes = append(o.notes, plan.Finding{Rule: "apply.backends-not-checked", Severity: plan.Warning, Field: "group",
			Message: "Not checked: whether a load balancer uses this group. " + err.Error()})
		return nil
	}
	// From a list that leaves the group's region out, absence would prove nothing.
	if unlisted := fleet.UnlistedFor(services, o.Plan.Region()); err == nil && len(unlisted) > 0 {
		return &gcp.Error{Class: gcp.Unreachable, Message: fmt.Sprintf("Google cannot read %s for now", strings.Join(unlisted, ", "))}
	}
	o.Services = services.Items
	return err
}

// readUsers finds what the project's other groups use. One that a partial list misses is still safe: Google refuses to
// delete what a group uses.
func (o *observation) readUsers(ctx context.Context) error {
	groups, err := o.service.cloud.Groups(ctx, o.Plan.Project)
	o.Users = map[plan.Link][]plan.Link{}
	for _, group := range groups.Items {
		link := plan.LinkOf(group.GetSelfLink())
		if line := o.Ledger.Find(link); line != nil && line.Is(gcp.IdentityOf(group)) {
			continue
		}
		for _, used := range decide.Uses(group) {
			o.Users[used] = append(o.Users[used], link)
		}
	}
	return err
}
