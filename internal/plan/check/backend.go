package check

import "drover/internal/plan"

const docBackends = "https://docs.cloud.google.com/load-balancing/docs/backend-service"

func backendRules() []Rule {
	return []Rule{
		refuse("backend-service", (*checker).backendServices, docBackends, "Each backend names one backend service, in the plan's project.").firm(),
		refuse("backend-capacity", (*checker).backendCapacity, docBackends, "A backend's scaler is 0 or from 0.1 to 1, and its capacity suits its mode and its group."),
		refuse("replaces", (*checker).replaces, "", "`replaces` names another plan as LOCATION/NAME, and the group keeps no state.").firm(),
	}
}

func (c *checker) backendServices() {
	services := seen[string]{}
	for i, backend := range c.Backends {
		field, link := plan.Item("backends", i)+".service", plan.LinkOf(backend.Service)
		switch {
		case backend.Service == "":
			c.at(field, "Name the backend service that the group joins.")
		case services.again(plan.ShortName(backend.Service) + " " + link.Location):
			c.at(field, "An earlier entry also names %s.", plan.Quote(backend.Service))
		case backend.Service == plan.ShortName(backend.Service):
			c.dnsName(field, backend.Service, 63, "A backend service's name")
		case link.Collection != plan.BackendServices:
			c.at(field, "%s is neither the name nor the link of a backend service.", plan.Quote(backend.Service))
		case link.Project != "" && link.Project != c.Project:
			c.at(field, "A backend service takes only groups of its own project, and this one is in %s.", link.Project)
		case link.Regional() && c.located() && link.Location != c.Region():
			c.at(field, "A regional backend service takes only groups of its own region, and this one is in %s.", link.Location)
		}
	}
}

func (c *checker) backendCapacity() {
	for i, backend := range c.Backends {
		field, b := plan.Item("backends", i)+".", backend.Settings
		if scaler := b.GetCapacityScaler(); scaler != 0 && (scaler < 0.1 || scaler > 1) {
			c.at(field+"capacityScaler", "A scaler is 0, or from 0.1 to 1.").use("1")
		}
		if b.GetBalancingMode() == "RATE" && b.MaxRate == nil && b.MaxRatePerInstance == nil {
			c.at(field+"maxRatePerInstance", "The mode RATE needs the number of requests a second that a VM takes.")
		}
		for _, whole := range []string{"maxRate", "maxConnections"} {
			if c.Regional() && c.Has(field+whole) {
				c.at(field+whole, "A regional group has no %s. Give %[1]sPerInstance instead.", whole).remove()
			}
		}
	}
}

func (c *checker) replaces() {
	if c.Stateful() && c.Rollout.Mode == plan.ModeReplace {
		c.at("rollout.mode", "A stateful group cannot be replaced, since nothing moves its disks and addresses to another group.").remove()
	}
	switch replaced, named := c.Replaced(); {
	case c.Replaces == "":
	case !named:
		c.at("replaces", "Name the plan to take over from by its location and name, such as us-central1-f/web.")
	case replaced == c.Key():
		c.at("replaces", "This is the plan itself. A plan that keeps its name and location is replaced without saying so.").remove()
	}
}
