package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"drover/internal/job"
	"drover/internal/plan"
)

// incarnation is a VM for as long as it keeps its address.
type incarnation struct {
	name    string
	id      uint64
	version job.Version
}

// Addresses returns the internal address of each of a group's VMs that runs and is left alone, by the VM's name. Each is
// read once. A VM that cannot be read is left out.
func (f *Fleet) Addresses(ctx context.Context, g *Group) map[string]string {
	if len(g.VMs) == 0 {
		return nil
	}
	f.mu.Lock()
	e := f.project(g.Link.Project).entry(g.Link)
	before := e.addresses
	f.mu.Unlock()

	known, unknown := map[incarnation]string{}, map[plan.Link]incarnation{}
	for _, vm := range g.VMs {
		if !vm.Idle() || !vm.Running() {
			continue
		}
		key := incarnation{vm.Link.Name, vm.GetId(), vm.Intended()}
		if address, read := before[key]; read {
			known[key] = address
		} else {
			unknown[vm.Link] = key
		}
	}
	for left := 0; len(unknown) > 0 && len(unknown) != left; { // one read takes only a few VMs that have names of their own
		left = len(unknown)
		instances, _ := f.instances(ctx, g, slices.SortedFunc(maps.Keys(unknown), byName))
		for _, instance := range instances {
			link := plan.LinkOf(instance.GetSelfLink())
			if key, wanted := unknown[link]; wanted && len(instance.GetNetworkInterfaces()) > 0 {
				nic := instance.GetNetworkInterfaces()[0]
				known[key] = cmp.Or(nic.GetNetworkIP(), nic.GetIpv6Address())
				delete(unknown, link)
			}
		}
	}

	f.mu.Lock()
	e.addresses = known
	f.mu.Unlock()
	addresses := make(map[string]string, len(known))
	for key, address := range known {
		addresses[key.name] = address
	}
	return addresses
}
