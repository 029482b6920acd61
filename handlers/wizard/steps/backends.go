package steps

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const backendsPath = "backends"

func (e *Env) backends() form.Item {
	return section("Load balancers", "The group joins these backend services once its VMs are up. Drover makes no load balancers.",
		e.list(backendsPath, e.backend, adder(backendsPath, "Add a backend service", "{}")))
}

func (e *Env) backend(index int, path string) *form.Group {
	mode := oneOf(path+".balancingMode", "Balancing mode", "",
		option("UTILIZATION", "Utilisation"), option("RATE", "Rate of requests"), option("CONNECTION", "Connections"))
	service := &form.Field{Path: path + ".service", Label: "Backend service", Control: form.Select}
	service.Lookup = func(ctx context.Context) ([]form.Choice, error) {
		services, err := e.backendServices(ctx)
		choices, chosen := serviceChoices(services, plan.Backend{Service: service.Value})
		if chosen != nil && !mode.Stated {
			mode.Derived = &plan.Derivation{Field: mode.Path, Value: plan.BalancingMode(chosen), Reason: modeReason(chosen)}
		}
		return choices, err
	}
	limit := func(ofMode string, field *form.Field) form.Item {
		return form.When(e.Plan.Get(mode.Path) == ofMode || e.states(field.Path), field)
	}
	return card(path, fmt.Sprintf("Backend %d", index+1),
		row(service, mode),
		limit("RATE", code(path+".maxRatePerInstance", "Requests a second for each VM", "")),
		limit("CONNECTION", number(path+".maxConnectionsPerInstance", "Connections for each VM", "", "Leave it empty for a passthrough balancer.")),
		fold(path, "Utilisation and capacity", row(
			code(path+".maxUtilization", "Highest utilisation", "From 0 to 1."),
			code(path+".capacityScaler", "Capacity scaler", "From 0.1 to 1, or 0 for no new requests."),
		)),
	)
}

// backendServices lists those that the group can join: the global ones, and those of its region.
func (e *Env) backendServices(ctx context.Context) ([]*computepb.BackendService, error) {
	all, err := e.Cloud.BackendServices(ctx, e.Plan.Project)
	return slices.DeleteFunc(slices.Clone(all), func(service *computepb.BackendService) bool {
		link := plan.LinkOf(service.GetSelfLink())
		return link.Regional() && link.Location != e.Plan.Region()
	}), err
}

// serviceChoices gives a service by its name, unless another has that too. It also returns the one that a backend names, or nil.
func serviceChoices(services []*computepb.BackendService, backend plan.Backend) (choices []form.Choice, chosen *computepb.BackendService) {
	namesakes := map[string]int{}
	for _, service := range services {
		namesakes[service.GetName()]++
	}
	for _, service := range services {
		link := plan.LinkOf(service.GetSelfLink())
		choice := form.Choice{Value: link.Name, Label: link.Name + " (global, " + service.GetProtocol() + ")"}
		if link.Regional() {
			choice.Label = link.Name + " (" + link.Location + ", " + service.GetProtocol() + ")"
		}
		if namesakes[link.Name] > 1 {
			choice.Value = link.String()
		}
		if backend.Names(link) && (namesakes[link.Name] == 1 || backend.Service != link.Name) {
			choice.Value, chosen = backend.Service, service
		}
		choices = append(choices, choice)
	}
	return choices, chosen
}

func modeReason(service *computepb.BackendService) string {
	if plan.UsesNamedPort(service) {
		return "A proxy can go by the VMs' load, which needs no further number."
	}
	return "A passthrough balancer shares out connections."
}
