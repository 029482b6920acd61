package plan

import (
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// Backend is a group's place in a backend service that exists already.
type Backend struct {
	// Service is a name or a link.
	Service string
	// Settings is Google's backend, less its group.
	Settings *computepb.Backend
}

var backendShape = func() *shape {
	s := objectOf()
	s.message = "google.cloud.compute.v1.Backend"
	s.fields = sync.OnceValue(func() []field {
		googles := slices.DeleteFunc(slices.Clone(shapeOfType[*computepb.Backend]().fields()), func(f field) bool {
			return f.name == "group" || f.name == "orchestrationInfo"
		})
		return append([]field{{name: "service", shape: textShape}}, googles...)
	})
	return s
}()

func bindBackends(at *[]Backend) binding {
	return bindList("backends", at, backendShape, func(backend Backend) *value {
		v := valueOf(backend.Settings)
		v.shape = backendShape
		if backend.Service != "" {
			v.put("service", &value{shape: textShape, text: backend.Service})
		}
		return v
	}, func(v *value) Backend {
		settings := &value{shape: shapeOfType[*computepb.Backend](), members: v.members}
		return Backend{Service: v.member("service").String(), Settings: messageOf[*computepb.Backend](settings)}
	})
}

// Names reports whether a backend's service is the one at a link.
func (b Backend) Names(service Link) bool {
	if b.Service == ShortName(b.Service) {
		return b.Service == service.Name
	}
	named := LinkOf(b.Service)
	return named.Name == service.Name && named.Location == service.Location && (named.Project == "" || named.Project == service.Project)
}

// Passthrough reports whether a service hands connections to VMs as they come. It then has no capacity to scale, and no
// use for named ports.
func Passthrough(service *computepb.BackendService) bool {
	scheme := service.GetLoadBalancingScheme()
	return scheme == "INTERNAL" || scheme == "EXTERNAL" && service.GetRegion() != ""
}

// UsesNamedPort reports whether a service finds its port among each group's named ones.
func UsesNamedPort(service *computepb.BackendService) bool {
	return !Passthrough(service) && service.GetLoadBalancingScheme() != "EXTERNAL_PASSTHROUGH"
}

// BalancingMode returns the mode that a group gets in a service if its plan states none.
func BalancingMode(service *computepb.BackendService) string {
	if UsesNamedPort(service) {
		return "UTILIZATION"
	}
	return "CONNECTION"
}

// Replaced returns the key of the plan that this one takes over from, and whether it names one properly.
func (p *Plan) Replaced() (Key, bool) {
	key := p.Key()
	location, name, named := strings.Cut(p.Replaces, "/")
	key.Location, key.Name = location, name
	return key, named && location != "" && name != "" && !strings.Contains(name, "/")
}

// SuccessorName returns the name of what takes the place of a plan's group or pool. It follows from the names in use.
func (p *Plan) SuccessorName(inUse []string, longest int) string {
	const digits = 4
	made := p.madeName([]byte(strings.Join(inUse, "\n")))
	return shorten(p.Name, longest-digits-1) + "-" + made[len(made)-digits:]
}

// Movable reports whether a plan in another location can take over from this one.
func (p *Plan) Movable() bool { return p.Kind == KindGroup && !p.Stateful() }

// TakesOverFrom reports whether the plan replaces the one with a key.
func (p *Plan) TakesOverFrom(key Key) bool {
	replaced, named := p.Replaced()
	return named && replaced == key
}
