package sandbox

import (
	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const maxInstancesPerRequest = 1000

// chosen resolves the VMs that a request names, all of which must be open to an action.
func chosen(g *group, links []string) ([]*member, error) {
	members, refusals, err := sortOut(g, links)
	if len(refusals) > 0 {
		return nil, refusals[0]
	}
	return members, err
}

// sortOut resolves the VMs that a request names, and gives a refusal for each that cannot be acted on.
func sortOut(g *group, links []string) (members []*member, refusals []error, err error) {
	if len(links) == 0 {
		return nil, nil, required("resource.instances")
	}
	if len(links) > maxInstancesPerRequest {
		return nil, nil, invalid("resource.instances", len(links), "At most %d instances can be specified.", maxInstancesPerRequest)
	}
	seen := map[*member]bool{}
	for _, instance := range links {
		switch m := g.member(pathOf(instance)); {
		case m == nil:
			refusals = append(refusals, invalid("resource.instances", instance, "The instance is not a member of the managed instance group '%s'.", g.Spec.GetName()))
		case m.Action == deleting:
			refusals = append(refusals, invalid("resource.instances", instance, "The instance is already being deleted."))
		case !seen[m]:
			members, seen[m] = append(members, m), true
		}
	}
	return members, refusals, nil
}

// applyUpdates takes every named VM at once, whatever the update policy says.
func (c *Cloud) applyUpdates(r *call, g *group) (change, error) {
	request := &pb.InstanceGroupManagersApplyUpdatesRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	s := c.survey(g)
	members := s.live
	if !request.GetAllInstances() {
		var err error
		if members, err = chosen(g, request.Instances); err != nil {
			return nil, err
		}
	} else if len(request.Instances) > 0 {
		return nil, invalid("resource.allInstances", true, "Only one of instances and allInstances can be specified.")
	}
	least, most := actionRange(request.GetMinimalAction(), request.GetMostDisruptiveAllowedAction())
	if least < 0 || least > most {
		return nil, invalid("resource.mostDisruptiveAllowedAction", request.GetMostDisruptiveAllowedAction(), "Cannot be less disruptive than minimalAction.")
	}
	for _, m := range members {
		if how := c.needed(s, m, s.destination(c, m)); how > most {
			return nil, invalid("resource.mostDisruptiveAllowedAction", disruptionNames[most],
				"Updating instance '%s' needs the action %s.", qualified(m.Path), disruptionNames[how])
		}
	}
	return certain(func() {
		for _, m := range members {
			t := s.destination(c, m)
			c.update(s, m, t, max(least, c.needed(s, m, t)))
		}
	}), nil
}

// recreateInstances uses the group's present versions, unlike a repair.
func (c *Cloud) recreateInstances(r *call, g *group) (change, error) {
	request := &pb.InstanceGroupManagersRecreateInstancesRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	members, err := chosen(g, request.Instances)
	return certain(func() {
		s := c.survey(g)
		for _, m := range members {
			c.update(s, m, s.destination(c, m), replace)
		}
	}), err
}

func (c *Cloud) deleteInstances(r *call, g *group) (change, error) {
	request := &pb.InstanceGroupManagersDeleteInstancesRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	members, skipped, err := sortOut(g, request.Instances)
	if len(skipped) > 0 && !request.GetSkipInstancesOnValidationError() {
		return nil, skipped[0]
	}
	return certain(func() {
		for _, reason := range skipped {
			r.warnings = append(r.warnings, reason.Error())
		}
		for _, m := range members {
			c.begin(m, deleting)
			g.vacate(m)
		}
		g.Spec.TargetSize = new(int32(max(0, g.size()-len(members))))
	}), err
}
