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

// servicesMaxAge is how long a project's list of backend services is used, by who the read is for.
var servicesMaxAge = [...]time.Duration{forJob: 10 * time.Second, forViewer: 30 * time.Second, forWatcher: 5 * time.Minute}

// serviceList is a project's list of backend services, which all its groups share.
type serviceList struct {
	list   gcp.Aggregated[*computepb.BackendService]
	readAt time.Time
	// denied is set while Drover may not list them.
	denied error
}

// BackendServices lists a project's backend services afresh. Reads of groups that begin afterwards go by that list.
func (f *Fleet) BackendServices(ctx context.Context, project string) (gcp.Aggregated[*computepb.BackendService], error) {
	return f.backendServices(ctx, project, forJob, 0)
}

// backendServices returns a list that is younger than maxAge. With an error it returns the last one.
func (f *Fleet) backendServices(ctx context.Context, project string, who priority, maxAge time.Duration) (gcp.Aggregated[*computepb.BackendService], error) {
	for {
		f.mu.Lock()
		p := f.project(project)
		known := p.services
		if time.Since(known.readAt) < maxAge {
			f.mu.Unlock()
			return known.list, known.denied
		}
		started := false
		call := p.serviceReads.Join(project, func() (serviceList, error) {
			started = true
			return f.listServices(ctx, p, who, known)
		})
		f.mu.Unlock()
		listed, err := call.Wait(ctx)
		if ctx.Err() != nil {
			return known.list, ctx.Err()
		}
		// Another caller's list may be too old for this one, or have ended with that caller's context.
		if started {
			return listed.list, err
		}
	}
}

// listServices reads and stores the list that follows known. If Google cannot be read, it returns known.
func (f *Fleet) listServices(ctx context.Context, p *project, who priority, known serviceList) (serviceList, error) {
	began := time.Now()
	list, err := f.cloud.BackendServices(ctx, p.id)
	f.charge(p.id, who, pages(len(list.Items)))
	if err != nil && gcp.ClassOf(err) != gcp.Permission {
		return known, err
	}
	for _, service := range known.list.Items { // a region that cannot be read has not lost its services
		if region := plan.ShortName(service.GetRegion()); len(UnlistedFor(list, region)) > 0 && !slices.ContainsFunc(list.Items, sameService(service)) {
			list.Items = append(list.Items, service)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p.services = serviceList{list: list, readAt: began, denied: err}
	return p.services, err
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
