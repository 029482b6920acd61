package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// Single is a reading of a VM that is looked at by itself, and not through a group.
type Single struct {
	*computepb.Instance
	Link   plan.Link
	ReadAt time.Time

	// Volumes are its persistent disks, Schedules the resource policies on it and on them, and Policy is its IAM policy.
	// A list's readings have none of these.
	Volumes   map[plan.Link]*computepb.Disk
	Schedules map[plan.Link]*computepb.ResourcePolicy
	Policy    *computepb.Policy
	// Missed is why one of those could not be read, or nil.
	Missed error
}

// Identify implements Resource.
func (s *Single) Identify() (plan.Link, job.Identity) { return s.Link, gcp.IdentityOf(s.Instance) }

// ReadAtOf implements Resource.
func (s *Single) ReadAtOf(plan.Link) time.Time { return s.ReadAt }

// Group returns the managed group that made the VM, or the zero link.
func (s *Single) Group() plan.Link { return groupOf(s.Instance) }

func groupOf(vm *computepb.Instance) plan.Link {
	for _, item := range vm.GetMetadata().GetItems() {
		if item.GetKey() != "created-by" {
			continue
		}
		if group := plan.LinkOf(item.GetValue()); group.Collection == plan.Groups {
			group.Project = plan.LinkOf(vm.GetSelfLink()).Project // Google writes the number there
			return group
		}
	}
	return plan.Link{}
}

// Shape returns what kind of machine the VM is.
func (s *Single) Shape() Shape {
	return shapeOf(&computepb.InstanceProperties{MachineType: s.MachineType, Scheduling: s.Scheduling, ConfidentialInstanceConfig: s.ConfidentialInstanceConfig})
}

// Machine returns the addresses of the VM's first interface, and when it last started.
func (s *Single) Machine() Machine { return machineOf(s.Instance) }

// Singles lists a project's VMs that no managed group made, by name.
func (f *Fleet) Singles(ctx context.Context, project string) Status[gcp.Aggregated[*Single]] {
	return f.singleLists.get(ctx, f, plan.Link{Project: project})
}

// SingleStatus returns a reading of one VM with its disks, schedules and IAM policy.
func (f *Fleet) SingleStatus(ctx context.Context, vm plan.Link) Status[*Single] {
	return f.singles.get(ctx, f, vm)
}

// ReadSingle reads a VM afresh, for a decision. It fails if any part cannot be read.
func (f *Fleet) ReadSingle(ctx context.Context, vm plan.Link) (*Single, error) {
	s, _, err := f.readSingle(ctx, vm)
	if err != nil {
		return nil, err
	}
	return s, s.Missed
}

// listSingles has to read the VMs of groups too, since Google cannot filter on metadata.
func (f *Fleet) listSingles(ctx context.Context, of plan.Link) (gcp.Aggregated[*Single], cost, error) {
	began := time.Now()
	list, err := gcp.InstancesAs(ctx, f.cloud, of.Project, func(vm *computepb.Instance) *Single {
		if !groupOf(vm).IsZero() {
			return nil
		}
		vm.Metadata = nil // it may hold long scripts
		return &Single{Instance: vm, Link: plan.LinkOf(vm.GetSelfLink()), ReadAt: began}
	})
	spent := cost{pages: pages(len(list.Items))}
	list.Items = slices.DeleteFunc(list.Items, func(s *Single) bool { return s == nil })
	slices.SortFunc(list.Items, func(a, b *Single) int { return byName(a.Link, b.Link) })
	return list, spent, err
}

func byName(a, b plan.Link) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Cluster, b.Cluster))
}

func (f *Fleet) readSingle(ctx context.Context, link plan.Link) (s *Single, spent cost, err error) {
	s = &Single{Link: link, ReadAt: time.Now(), Volumes: map[plan.Link]*computepb.Disk{}, Schedules: map[plan.Link]*computepb.ResourcePolicy{}}
	s.Instance, err = f.cloud.Instance(ctx, link)
	if err != nil {
		return nil, cost{calls: 1}, err
	}
	spent.calls = 2
	s.Policy, s.Missed = f.cloud.Policy(ctx, link)
	policies := slices.Clone(s.GetResourcePolicies())
	for _, attached := range s.GetDisks() {
		if source := plan.LinkOf(attached.GetSource()); !source.IsZero() {
			spent.calls++
			disk, err := f.cloud.Disk(ctx, source)
			s.Missed = cmp.Or(s.Missed, err)
			if err == nil {
				s.Volumes[source], policies = disk, append(policies, disk.GetResourcePolicies()...)
			}
		}
	}
	slices.Sort(policies)
	for _, policy := range slices.Compact(policies) {
		spent.calls++
		schedule, err := f.cloud.ResourcePolicy(ctx, plan.LinkOf(policy))
		s.Missed = cmp.Or(s.Missed, err)
		if err == nil {
			s.Schedules[plan.LinkOf(policy)] = schedule
		}
	}
	return s, spent, nil
}
