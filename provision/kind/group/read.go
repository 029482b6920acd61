package group

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// observe reads the plan's group with the templates in use, and whatever holds the names that the plan wants.
func (b *builder) observe(ctx context.Context, r *kind.Reader) error {
	others := []plan.Link{b.Template(), b.healthCheck(), b.standInCheck(), b.autoscaler()}
	named := steps.NewBuilder(b.Input) // of its own, since the two reads run side by side
	err := kind.Together(ctx,
		func(ctx context.Context) error { return r.Observe(ctx, named, others...) },
		func(ctx context.Context) error { return b.readGroup(ctx, r) })
	b.Found, b.Live = named.Found, named.Live
	if b.Group != nil {
		b.Found[b.Group.Link] = gcp.IdentityOf(b.Group.Manager)
	}
	if err != nil {
		return err
	}
	left := collect.Map(b.Ledger.Leftovers(b.Subject), linkOfLine)
	b.Leftovers, err = kind.ReadAll(ctx, left, func(ctx context.Context, link plan.Link) (*fleet.Group, error) {
		return r.Fleet.Read(ctx, link, time.Now())
	})
	return err
}

// readSuccessorsName learns whether something has the name that a replacement would give its group.
func (b *builder) readSuccessorsName(ctx context.Context, r *kind.Reader) error {
	if !b.Owns(b.Subject) || b.newChange().obstacle() == nil {
		return nil
	}
	found, err := r.Cloud.Identify(ctx, b.successor())
	if err == nil {
		b.Found[b.successor()] = found
	}
	return kind.UnlessGone(err)
}

func (b *builder) readGroup(ctx context.Context, r *kind.Reader) error {
	link := b.Subject
	if b.Plan.Instance == nil || len(b.Ledger.In(plan.Groups))+len(b.Plan.Backends) > 0 { // a new plan's group is in no service yet
		if err := b.readServices(ctx, r); err != nil {
			return err
		}
	}
	group, err := r.Fleet.Read(ctx, link, time.Now())
	if err != nil {
		return kind.UnlessGone(err)
	}
	b.Group = group.WithHook(r.AskCheckHook(ctx, b.Plan.Rollout.CheckHook, group))
	if b.Hold, err = holdOn(ctx, r, group); err != nil {
		return err
	}
	if b.Autoscaler, err = readAutoscaler(ctx, r, group); err != nil {
		return err
	}
	b.Templates, err = kind.ReadAll(ctx, b.templatesInUse(), func(ctx context.Context, link plan.Link) (*computepb.InstanceProperties, error) {
		template, err := r.Cloud.Template(ctx, link)
		return template.GetProperties(), err
	})
	return err
}

// readServices lists the project's backend services, so that the group is then read with what they say of its VMs.
func (b *builder) readServices(ctx context.Context, r *kind.Reader) error {
	services, err := r.Fleet.BackendServices(ctx, b.Plan.Project)
	if gcp.ClassOf(err) == gcp.Permission && len(b.Plan.Backends) == 0 {
		b.Warn("apply.backends-not-checked", "group", "Not checked: whether a load balancer uses this group. %v", err)
		return nil
	}
	// From a list that leaves the group's region out, absence would prove nothing.
	if unlisted := fleet.UnlistedFor(services, b.Plan.Region()); err == nil && len(unlisted) > 0 {
		return &gcp.Error{Class: gcp.Unreachable, Message: fmt.Sprintf("Google cannot read %s for now", strings.Join(unlisted, ", "))}
	}
	b.Services = services.Items
	return err
}

// readAutoscaler returns nil if the group has none.
func readAutoscaler(ctx context.Context, r *kind.Reader, group *fleet.Group) (*computepb.Autoscaler, error) {
	found, err := kind.ReadAll(ctx, []plan.Link{group.AutoscalerLink()}, r.Cloud.Autoscaler)
	return found[group.AutoscalerLink()], err
}

// holdOn returns what a rollout has yet to put back on this very group, or nil.
func holdOn(ctx context.Context, r *kind.Reader, group *fleet.Group) (*job.Hold, error) {
	hold, err := r.Store.Hold(ctx, group.Link)
	if !hold.Of(group.Manager.GetId()) {
		return nil, err
	}
	return hold, err
}

// readAround reads what lies around a group, and finds what a plan may not own. It also returns the template's unknown fields.
func readAround(ctx context.Context, r *kind.Reader, group *fleet.Group, options kind.AdoptOptions) (live liveGroup, unknown []string, err error) {
	live = liveGroup{Group: group, Unownable: map[plan.Link]string{}}
	template, check, scaler := group.Newest().Template, group.HealthCheckLink(), group.AutoscalerLink()
	for _, link := range slices.DeleteFunc([]plan.Link{template, check}, plan.Link.IsZero) {
		elsewhere, err := r.OwnedElsewhere(ctx, link, options.Ledger)
		switch {
		case err != nil:
			return live, nil, err
		case elsewhere != "":
			live.Unownable[link] = elsewhere
		case link.Project != group.Link.Project:
			live.Unownable[link] = "it is in another project"
		case link.Collection != plan.Templates && link.Collection != plan.HealthChecks:
			live.Unownable[link] = "it is of a legacy kind"
		}
	}
	var reads []func(context.Context) error
	if live.Unownable[template] == "" {
		reads = append(reads, func(ctx context.Context) (err error) {
			live.Template, unknown, err = r.Cloud.WholeTemplate(ctx, template)
			return err
		})
	}
	if !check.IsZero() && live.Unownable[check] == "" {
		reads = append(reads, func(ctx context.Context) (err error) {
			live.HealthCheck, err = r.Cloud.HealthCheck(ctx, check)
			return err
		})
	}
	if !scaler.IsZero() {
		reads = append(reads, func(ctx context.Context) (err error) {
			live.Autoscaler, err = r.Cloud.Autoscaler(ctx, scaler)
			return err
		})
	}
	err = kind.Together(ctx, reads...)
	if len(unknown) > 0 && !options.DropUnknown {
		live.Unownable[template] = "it has fields that this version of Drover does not know and would drop: " + strings.Join(unknown, ", ")
	}
	return live, unknown, err
}

// noteSharedCheck keeps a plan from owning a health check that heals other groups too, which an edit would then reach.
func (live liveGroup) noteSharedCheck(ctx context.Context, r *kind.Reader) error {
	if live.HealthCheck == nil {
		return nil
	}
	check := live.Group.HealthCheckLink()
	groups, err := r.Cloud.Groups(ctx, live.Group.Link.Project)
	for _, other := range groups.Items {
		if other.GetId() != live.Group.Manager.GetId() && slices.Contains(steps.Uses(other), check) {
			live.Unownable[check] = fmt.Sprintf("the group %s uses it too", other.GetName())
		}
	}
	return err
}

// runningImages pins a boot image's family to the image that a group's VMs run, so that a newer one is offered as an update and
// not slipped into the next edit. Where that cannot be told it pins nothing, and the family's newest image is taken.
func runningImages(ctx context.Context, r *kind.Reader, group *fleet.Group, stated *plan.Plan) map[plan.Link]plan.Link {
	pins, images := map[plan.Link]plan.Link{}, stated.Images()
	running := slices.IndexFunc(group.VMs, func(vm fleet.VM) bool { return vm.Running() && vm.Intended() == group.Newest() })
	if len(images) == 0 || images[0].Family() == "" || running < 0 {
		return pins
	}
	vm, err := r.Cloud.Instance(ctx, group.VMs[running].Link)
	if err != nil || len(vm.GetDisks()) == 0 {
		return pins
	}
	disk, err := r.Cloud.Disk(ctx, plan.LinkOf(vm.GetDisks()[0].GetSource()))
	if err != nil {
		return pins
	}
	link := plan.LinkOf(disk.GetSourceImage())
	image, err := r.Cloud.Image(ctx, link)
	if state := image.GetDeprecated().GetState(); err == nil && state != "OBSOLETE" && state != "DELETED" {
		pins[images[0]] = link
	}
	return pins
}
