package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// servicesLife is how long a project's list of backend services is used, by who the reading is for.
var servicesLife = [...]time.Duration{forJob: 10 * time.Second, forViewer: 30 * time.Second, forNobody: 5 * time.Minute}

// services is a project's list of backend services, which all its groups share.
type services struct {
	// turn is held by whoever reads or renews the list.
	turn   chan struct{}
	list   gcp.Aggregated[*computepb.BackendService]
	readAt time.Time
	// denied is set while Drover may not list them.
	denied error
}

// BackendServices lists a project's backend services afresh. The pictures that are read afterwards go by that list.
func (f *Fleet) BackendServices(ctx context.Context, project string) (gcp.Aggregated[*computepb.BackendService], error) {
	return f.backendServices(ctx, project, forJob, 0)
}

// backendServices returns a list that is younger than life. With an error it returns the last one.
func (f *Fleet) backendServices(ctx context.Context, project string, who priority, life time.Duration) (gcp.Aggregated[*computepb.BackendService], error) {
	f.mu.Lock()
	known := &f.project(project).services
	f.mu.Unlock()
	select {
	case known.turn <- struct{}{}:
		defer func() { <-known.turn }()
	case <-ctx.Done():
		return gcp.Aggregated[*computepb.BackendService]{}, ctx.Err()
	}
	if time.Since(known.readAt) < life {
		return known.list, known.denied
	}
	began := time.Now()
	list, err := f.cloud.BackendServices(ctx, project)
	f.charge(project, who, pages(len(list.Items)))
	if err != nil && gcp.ClassOf(err) != gcp.Permission {
		return known.list, err
	}
	for _, service := range known.list.Items { // a region that cannot be read has not lost its services
		if region := plan.ShortName(service.GetRegion()); len(UnlistedFor(list, region)) > 0 && !slices.ContainsFunc(list.Items, sameService(service)) {
			list.Items = append(list.Items, service)
		}
	}
	known.list, known.readAt, known.denied = list, began, err
	return list, err
}

func sameService(a *computepb.BackendService) func(*computepb.BackendService) bool {
	return func(b *computepb.BackendService) bool { return a.GetSelfLink() == b.GetSelfLink() }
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
