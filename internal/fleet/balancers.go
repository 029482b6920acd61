package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/plan"
)

// servicesMaxAge is how long a project's list of backend services is used, by who the read is for.
var servicesMaxAge = [...]time.Duration{forJob: 10 * time.Second, forViewer: 30 * time.Second, forWatcher: 5 * time.Minute}

// serviceList is a project's list of backend services, which all its groups share.
type serviceList struct {
	list gcp.Aggregated[*computepb.BackendService]
	// byGroup has the services that send traffic to each managed group, in order.
	byGroup map[plan.Link][]plan.Link
	// known is set once Google has answered, and denied while Drover may not list them.
	known  bool
	denied error
}

// BackendServices lists a project's backend services afresh. Reads of groups that begin afterwards go by that list.
func (f *Fleet) BackendServices(ctx context.Context, project string) (gcp.Aggregated[*computepb.BackendService], error) {
	services, err := f.backendServices(ctx, project, 0)
	return services.list, err
}

// backendServices returns a list that is younger than maxAge. With an error it returns the last one.
func (f *Fleet) backendServices(ctx context.Context, project string, maxAge time.Duration) (serviceList, error) {
	f.mu.Lock()
	p := f.project(project)
	changedAt := p.servicesChangedAt
	f.mu.Unlock()
	fresh := inflight.Afresh
	if maxAge > 0 {
		fresh.After = later(changedAt, time.Now().Add(-maxAge))
	}
	_, err := p.serviceReads.Get(gcp.InForeground(ctx), fresh, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, f.listServices(ctx, p)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	return p.services, cmp.Or(err, p.services.denied)
}

// listServices reads and stores the project's list.
func (f *Fleet) listServices(ctx context.Context, p *project) error {
	list, err := f.cloud.BackendServices(ctx, p.id)
	if err != nil && gcp.ClassOf(err) != gcp.Permission {
		return err
	}
	f.mu.Lock()
	known := p.services.list.Items
	f.mu.Unlock()
	for _, service := range known { // a region that cannot be read has not lost its services
		same := func(listed *computepb.BackendService) bool { return listed.GetSelfLink() == service.GetSelfLink() }
		if len(UnlistedFor(list, plan.ShortName(service.GetRegion()))) > 0 && !slices.ContainsFunc(list.Items, same) {
			list.Items = append(list.Items, service)
		}
	}
	services := serviceList{list: list, byGroup: servicesByGroup(list.Items), known: true, denied: err}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil { // a refusal has taken no group out of its balancers, which can still be asked
		services.byGroup = p.services.byGroup
	}
	p.services = services
	return nil
}

func servicesByGroup(all []*computepb.BackendService) map[plan.Link][]plan.Link {
	byGroup := map[plan.Link][]plan.Link{}
	for _, service := range all {
		for _, backend := range service.GetBackends() {
			if group := plan.LinkOf(backend.GetGroup()); group.Collection == plan.InstanceGroups {
				group.Collection = plan.Groups
				byGroup[group] = append(byGroup[group], plan.LinkOf(service.GetSelfLink()))
			}
		}
	}
	for _, services := range byGroup {
		slices.SortFunc(services, func(a, b plan.Link) int { return strings.Compare(a.String(), b.String()) })
	}
	return byGroup
}

// UnlistedFor names the scopes that a list left out, of those whose services can use a group in the region.
func UnlistedFor(list gcp.Aggregated[*computepb.BackendService], region string) []string {
	return slices.DeleteFunc(slices.Clone(list.Unreachable), func(scope string) bool {
		return plan.ShortName(scope) != "global" && plan.ShortName(scope) != region
	})
}

// ServicesOf returns the backend services that send traffic to a group, in order of link.
func ServicesOf(group plan.Link, all []*computepb.BackendService) []*computepb.BackendService {
	using := slices.DeleteFunc(slices.Clone(all), func(service *computepb.BackendService) bool {
		return !slices.ContainsFunc(service.GetBackends(), func(backend *computepb.Backend) bool {
			return plan.LinkOf(backend.GetGroup()) == group.In(plan.InstanceGroups)
		})
	})
	slices.SortFunc(using, func(a, b *computepb.BackendService) int { return strings.Compare(a.GetSelfLink(), b.GetSelfLink()) })
	return using
}
