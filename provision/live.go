package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// read reads a group, template, VM or node pool afresh, if it is in a project that the server was given.
func (s *Service) read(ctx context.Context, link plan.Link) (fleet.Resource, error) {
	if !slices.Contains(s.projects, link.Project) {
		return nil, refuse(NotFound, "This server does not work in project %s.", link.Project)
	}
	switch link.Collection {
	case plan.Groups:
		return s.fleet.Read(ctx, link, time.Now())
	case plan.Templates:
		return s.fleet.ReadTemplate(ctx, link)
	case plan.Instances:
		return s.fleet.ReadSingle(ctx, link)
	case plan.NodePools:
		return s.fleet.ReadPool(ctx, link)
	default:
		return nil, refuse(Invalid, "%s is not a group, a template, a VM or a node pool.", link)
	}
}

// claimant returns the plan whose ledger has a link, or nil. What it owns may be an earlier resource of that name.
func (s *Service) claimant(ctx context.Context, link plan.Link) (*db.Plan, error) {
	owner, err := s.store.Owner(ctx, link)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	return owner, err
}

// ownerOf returns the plan that owns this very resource, and not an earlier one of its name, or nil.
func (s *Service) ownerOf(ctx context.Context, picture fleet.Resource) (*db.Plan, job.Ledger, error) {
	link, identity := picture.Identify()
	owner, err := s.claimant(ctx, link)
	if owner == nil || err != nil {
		return nil, nil, err
	}
	ledger, err := s.store.Ledger(ctx, owner.ID)
	if line := ledger.Find(link); line == nil || !line.Is(identity) {
		return nil, nil, err
	}
	return owner, ledger, nil
}

// askCheckHook asks the check hook of the plan that owns a group, if there is one, for a person who looks at the group.
func (s *Service) askCheckHook(ctx context.Context, group *fleet.Group) (*health.Source, error) {
	owner, _, err := s.ownerOf(ctx, group)
	if owner == nil {
		return nil, err
	}
	current, err := s.store.Revision(ctx, owner.ID, cmp.Or(owner.Applied, owner.Revision))
	if err != nil {
		return nil, err
	}
	return s.runner.AskCheckHook(ctx, current.Resolved.Rollout.CheckHook, "", group), nil
}

// fallbackRegion stands in for the place of a template that nothing ties to one. It offers nearly every machine type.
const fallbackRegion = "us-central1"

// keyFor returns the key of the plan that something would become. A plan has a place even if its template has none, so
// that of a group that uses the template is taken.
func (s *Service) keyFor(ctx context.Context, picture fleet.Resource) plan.Key {
	link, _ := picture.Identify()
	template, isTemplate := picture.(*fleet.Template)
	if !isTemplate {
		return plan.KeyOf(link)
	}
	live := decide.LiveTemplate{Template: template, Region: fallbackRegion}
	if live.Home() == "" {
		groups, _ := s.cloud.Groups(ctx, link.Project) // without them the guess is only poorer
		for _, group := range groups.Items {
			if slices.Contains(decide.Uses(group), link) {
				live.Region = plan.RegionOf(plan.LinkOf(group.GetSelfLink()).Location)
			}
		}
	}
	return live.Key()
}

// discovery is something to adopt, with what was learnt in reading around it.
type discovery struct {
	decide.Adoptable
	// unknown names the fields of a template or a VM that Drover does not know.
	unknown []string
	notes   plan.Findings
}

// find reads what a picture lacks for an adoption by the plan of a key.
func (s *Service) find(ctx context.Context, picture fleet.Resource, key plan.Key, planID string, dropUnknown bool) (discovery, error) {
	switch it := picture.(type) {
	case *fleet.Group:
		live, unknown, err := s.readLive(ctx, it, planID, dropUnknown)
		if err == nil {
			err = s.barSharedCheck(ctx, live)
		}
		return discovery{Adoptable: live, unknown: unknown}, err
	case *fleet.Template:
		_, unknown, err := s.cloud.WholeTemplate(ctx, it.Link)
		return discovery{Adoptable: decide.LiveTemplate{Template: it, Region: key.Location}, unknown: unknown}, err
	case *fleet.Single:
		return s.findVM(ctx, it, planID)
	default:
		return discovery{Adoptable: decide.LivePool{Pool: it.(*fleet.Pool)}}, nil
	}
}

// findVM learns which of a VM's fields Drover does not know, which of its addresses are static, and which of its disks
// other plans own.
func (s *Service) findVM(ctx context.Context, vm *fleet.Single, planID string) (found discovery, err error) {
	live := decide.LiveVM{Single: vm, Barred: map[plan.Link]string{}}
	for disk := range vm.Volumes {
		if owner, err := s.claimant(ctx, disk); err != nil {
			return found, err
		} else if owner != nil && owner.ID != planID {
			live.Barred[disk] = "the plan " + owner.Key.Name + " owns it"
		}
	}
	if found.unknown, err = s.cloud.UnknownOfVM(ctx, vm.Link); err != nil {
		return found, err
	}
	addresses, err := s.cloud.Addresses(ctx, vm.Link.Project, plan.RegionOf(vm.Link.Location))
	if gcp.ClassOf(err) == gcp.Permission {
		found.notes, err = plan.Findings{{Rule: "adopt.addresses-not-checked", Severity: plan.Warning, Field: "instance.networkInterfaces",
			Message: "Not checked: which of the VM's addresses are static. The plan states none, so a new VM would get others. " + err.Error()}}, nil
	}
	for _, address := range addresses {
		live.Reserved = append(live.Reserved, address.GetAddress())
	}
	found.Adoptable = live
	return found, err
}

// readLive reads what lies around a group, and finds what a plan may not own. It also returns the template's unknown fields.
func (s *Service) readLive(ctx context.Context, group *fleet.Group, planID string, dropUnknown bool) (live decide.Live, unknown []string, err error) {
	live = decide.Live{Group: group, Barred: map[plan.Link]string{}}
	template, check, scaler := group.Newest().Template, group.HealthCheckLink(), group.AutoscalerLink()
	for _, link := range []plan.Link{template, check} {
		switch owner, err := s.claimant(ctx, link); {
		case link.IsZero():
		case err != nil:
			return live, nil, err
		case owner != nil && owner.ID != planID:
			live.Barred[link] = "the plan " + owner.Key.Name + " owns it"
		case link.Project != group.Link.Project:
			live.Barred[link] = "it is in another project"
		case !slices.Contains([]plan.Collection{plan.Templates, plan.HealthChecks}, link.Collection):
			live.Barred[link] = "it is of a legacy kind"
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	if live.Barred[template] == "" {
		reads.Go(func() (err error) { live.Template, unknown, err = s.cloud.WholeTemplate(ctx, template); return err })
	}
	if !check.IsZero() && live.Barred[check] == "" {
		reads.Go(func() (err error) { live.HealthCheck, err = s.cloud.HealthCheck(ctx, check); return err })
	}
	if !scaler.IsZero() {
		reads.Go(func() (err error) { live.Autoscaler, err = s.cloud.Autoscaler(ctx, scaler); return err })
	}
	err = reads.Wait()
	if len(unknown) > 0 && !dropUnknown {
		live.Barred[template] = "it has fields that this version of Drover does not know and would drop: " + strings.Join(unknown, ", ")
	}
	return live, unknown, err
}

// barSharedCheck keeps a plan from owning a health check that heals other groups too, which an edit would then reach.
func (s *Service) barSharedCheck(ctx context.Context, live decide.Live) error {
	if live.HealthCheck == nil {
		return nil
	}
	check := live.Group.HealthCheckLink()
	groups, err := s.cloud.Groups(ctx, live.Group.Link.Project)
	for _, other := range groups.Items {
		if other.GetId() != live.Group.Manager.GetId() && slices.Contains(decide.Uses(other), check) {
			live.Barred[check] = fmt.Sprintf("the group %s uses it too", other.GetName())
		}
	}
	return err
}

// runningImages pins a boot image's family to the image that a group's VMs run, so that a newer one is offered as an update and
// not slipped into the next edit. Where that cannot be told, the family's newest image is taken.
func (s *Service) runningImages(ctx context.Context, picture fleet.Resource, stated *plan.Plan) map[plan.Link]plan.Link {
	group, isGroup := picture.(*fleet.Group)
	if !isGroup {
		return nil
	}
	images := stated.Images()
	running := slices.IndexFunc(group.VMs, func(vm fleet.VM) bool { return vm.Running() && vm.Intended() == group.Newest() })
	if len(images) == 0 || images[0].Family() == "" || running < 0 {
		return nil
	}
	vm, err := s.cloud.Instance(ctx, group.VMs[running].Link)
	if err != nil || len(vm.GetDisks()) == 0 {
		return nil
	}
	disk, err := s.cloud.Disk(ctx, plan.LinkOf(vm.GetDisks()[0].GetSource()))
	if err != nil {
		return nil
	}
	link := plan.LinkOf(disk.GetSourceImage())
	image, err := s.cloud.Image(ctx, link)
	if state := image.GetDeprecated().GetState(); err != nil || state == "OBSOLETE" || state == "DELETED" {
		return nil
	}
	return map[plan.Link]plan.Link{images[0]: link}
}
