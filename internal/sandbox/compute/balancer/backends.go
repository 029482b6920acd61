package balancer

import (
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// A Backend is a group that a backend service sends requests to.
type Backend struct {
	Service *pb.BackendService
	Group   string // the path of the instance group
	VMs     []*instance.VM
	Since   time.Time // when the service first judged the group; zero if that was long ago
}

// Backends returns every service's groups, less those that are scaled to nothing.
func (c *Controller) Backends() (all []Backend) {
	for _, at := range values.SortedKeys(c.backends) {
		for _, backend := range c.backends[at].Backends {
			group := link.Path(backend.GetGroup())
			set := c.instances.FindInstanceGroup(group)
			if set == nil || backend.CapacityScaler != nil && backend.GetCapacityScaler() == 0 {
				continue
			}
			one := Backend{Service: c.backends[at], Group: group, Since: c.silentUntil[at][group]}
			for _, member := range set.VMs {
				one.VMs = append(one.VMs, c.instances.VMs[member])
			}
			all = append(all, one)
		}
	}
	return all
}
