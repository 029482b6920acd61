package sandbox

import (
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// An instanceGroup is stored if it is unmanaged. A managed one follows from its manager.
type instanceGroup struct {
	Spec *pb.InstanceGroup
	VMs  []string
}

func managerOf(instanceGroup string) string {
	return strings.Replace(instanceGroup, "/instanceGroups/", "/instanceGroupManagers/", 1)
}

func (g *group) instanceGroupPath() string {
	return join(scopeOf(g.Path), "instanceGroups", path.Base(g.Path))
}

// instanceGroup returns nil if there is none.
func (c *Cloud) instanceGroup(at string) *instanceGroup {
	g := c.Groups[managerOf(at)]
	if g == nil {
		return c.Unmanaged[at]
	}
	set := &instanceGroup{Spec: &pb.InstanceGroup{
		Id: new(idOf(at) ^ g.Spec.GetId()), CreationTimestamp: g.Spec.CreationTimestamp, NamedPorts: g.Spec.NamedPorts,
		Description: new("This instance group is controlled by Instance Group Manager '" + g.Spec.GetName() + "'."),
		Network:     c.template(g.Spec.Versions[0]).NetworkInterfaces[0].Network,
	}}
	for _, m := range g.Members {
		if c.VMs[m.Path] != nil {
			set.VMs = append(set.VMs, m.Path)
		}
	}
	return set
}

func (c *Cloud) instanceGroupKind() kind {
	return kind{
		noun: "instanceGroup", scopes: inZone | inRegion,
		names: func(r *call) []string {
			return append(namesUnder(c.Unmanaged, r.Scope+"/instanceGroups/"), namesUnder(c.Groups, r.Scope+"/instanceGroupManagers/")...)
		},
		find: func(r *call) proto.Message {
			set := c.instanceGroup(r.path())
			if set == nil {
				return nil
			}
			out := proto.CloneOf(set.Spec)
			out.Kind, out.Name, out.SelfLink = new("compute#instanceGroup"), new(r.Name), link(r.path())
			out.Size, out.Fingerprint = new(int32(len(set.VMs))), portsFingerprint(out.NamedPorts)
			out.Zone, out.Region = placeLinks(r.Scope)
			return out
		},
	}
}

func portsFingerprint(ports []*pb.NamedPort) *string {
	return digest(&pb.InstanceGroup{NamedPorts: ports})
}

func checkPorts(ports []*pb.NamedPort) error {
	for _, p := range ports {
		if !validName.MatchString(p.GetName()) {
			return invalid("resource.namedPorts.name", p.GetName(), "Must be a match of regex '%s'", namePattern)
		}
		if p.GetPort() < 1 || p.GetPort() > 65535 {
			return invalid("resource.namedPorts.port", p.GetPort(), "Must be between 1 and 65535.")
		}
	}
	return nil
}

func (c *Cloud) setNamedPorts(r *call) (change, error) {
	set, request := c.instanceGroup(r.path()), &pb.InstanceGroupsSetNamedPortsRequest{}
	if set == nil {
		return nil, c.absent(r.path())
	}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	if request.Fingerprint != nil && request.GetFingerprint() != *portsFingerprint(set.Spec.NamedPorts) {
		return nil, staleFingerprint()
	}
	return certain(func() {
		set.Spec.NamedPorts = request.NamedPorts
		if g := c.Groups[managerOf(r.path())]; g != nil {
			g.Spec.NamedPorts = request.NamedPorts
			c.step(g) // its check may probe a named port
		}
	}), checkPorts(request.NamedPorts)
}

func (c *Cloud) insertInstanceGroup(r *call) (change, error) {
	spec := &pb.InstanceGroup{}
	if scopeType(r.Scope) != inZone {
		return nil, noRoute("unmanaged groups in a region")
	}
	if err := c.decodeNew(r, spec); err != nil {
		return nil, err
	}
	if spec.GetNetwork() != "" {
		network, err := c.refer("resource.network", spec.GetNetwork(), "networks")
		if err != nil {
			return nil, err
		}
		spec.Network = link(network)
	}
	return certain(func() {
		spec.Id, spec.CreationTimestamp = new(r.NewID), stamp(c.Now)
		fill(&spec.Description, "")
		c.Unmanaged[r.path()] = &instanceGroup{Spec: spec}
	}), checkPorts(spec.NamedPorts)
}

// unmanaged is [existing] for calls that a managed group's instance group refuses.
func (c *Cloud) unmanaged(do func(*call, *instanceGroup) (change, error)) mutation {
	return func(r *call) (change, error) {
		if manager := managerOf(r.path()); c.Groups[manager] != nil {
			return nil, inUse("instance_group", r.path(), manager)
		}
		return existing(c, c.Unmanaged, do)(r)
	}
}

func (c *Cloud) deleteInstanceGroup(r *call, _ *instanceGroup) (change, error) {
	if user := c.balancer(r.path()); user != "" {
		return nil, inUse("instance_group", r.path(), user)
	}
	return certain(func() { delete(c.Unmanaged, r.path()) }), nil
}

// changeMembers serves addInstances and removeInstances, whose bodies are alike.
func (c *Cloud) changeMembers(r *call, set *instanceGroup) (change, error) {
	request := &pb.InstanceGroupsAddInstancesRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	members, adding := slices.Clone(set.VMs), r.Verb == "addInstances"
	for _, reference := range request.Instances {
		target, err := c.referWithin(r.Scope, "resource.instances", reference.GetInstance(), "instances")
		if err != nil {
			return nil, err
		}
		switch i := slices.Index(members, target); {
		case adding && i >= 0:
			return nil, badRequest("memberAlreadyExists", "The resource '%s' is already a member of '%s'.", qualified(target), qualified(r.path()))
		case adding:
			members = append(members, target)
		case i < 0:
			return nil, badRequest("memberNotFound", "The resource '%s' is not a member of '%s'.", qualified(target), qualified(r.path()))
		default:
			members = slices.Delete(members, i, i+1)
		}
	}
	return certain(func() { set.VMs = members }), nil
}

func (c *Cloud) listGroupInstances(r *call) (any, error) {
	set := c.instanceGroup(r.path())
	if set == nil {
		return nil, notFound(r.path())
	}
	p, err := c.newPager(r)
	if err != nil {
		return nil, err
	}
	out := &pb.InstanceGroupsListInstances{Kind: new("compute#instanceGroupsListInstances")}
	for _, member := range slices.Sorted(slices.Values(set.VMs)) {
		if p.take(member) {
			out.Items = append(out.Items, &pb.InstanceWithNamedPorts{
				Instance: link(member), Status: new(c.VMs[member].status(c.Now)), NamedPorts: set.Spec.NamedPorts,
			})
		}
	}
	out.NextPageToken = optional(p.nextToken())
	return out, nil
}
