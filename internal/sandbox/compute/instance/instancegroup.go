package instance

import (
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Set is Google's InstanceGroup: VMs with named ports. It is stored if it is
// unmanaged, and otherwise follows from the [Group] that manages it.
type Set struct {
	Spec *pb.InstanceGroup
	VMs  []string
}

func managerOf(instanceGroup string) string {
	return strings.Replace(instanceGroup, "/instanceGroups/", "/instanceGroupManagers/", 1)
}

// InstanceGroupPath is the path of the instance group that the group manages.
func (g *Group) InstanceGroupPath() string {
	return link.Join(link.Scope(g.Path), "instanceGroups", path.Base(g.Path))
}

// FindInstanceGroup returns nil if there is none.
func (c *Controller) FindInstanceGroup(at string) *Set {
	g := c.Groups[managerOf(at)]
	if g == nil {
		return c.unmanaged[at]
	}
	set := &Set{Spec: &pb.InstanceGroup{
		Id: new(values.StableID(at) ^ g.Spec.GetId()), CreationTimestamp: g.Spec.CreationTimestamp, NamedPorts: g.Spec.NamedPorts,
		Description: new("This instance group is controlled by Instance Group Manager '" + g.Spec.GetName() + "'."),
		Network:     c.versionProperties(g.Spec.Versions[0]).NetworkInterfaces[0].Network,
	}}
	for _, m := range g.Members {
		if c.VMs[m.Path] != nil {
			set.VMs = append(set.VMs, m.Path)
		}
	}
	return set
}

func (c *Controller) instanceGroups() compute.Collection {
	return compute.Collection{
		Noun: "instanceGroup", Scopes: link.InZone | link.InRegion,
		Names: func(r *rest.Call) []string {
			return append(values.NamesUnder(c.unmanaged, r.Scope+"/instanceGroups/"), values.NamesUnder(c.Groups, r.Scope+"/instanceGroupManagers/")...)
		},
		Find: func(r *rest.Call) proto.Message {
			set := c.FindInstanceGroup(r.Path())
			if set == nil {
				return nil
			}
			out := proto.CloneOf(set.Spec)
			out.Kind, out.Name, out.SelfLink = new("compute#instanceGroup"), new(r.Name), link.To(r.Path())
			out.Size, out.Fingerprint = new(int32(len(set.VMs))), portsFingerprint(out.NamedPorts)
			out.Zone, out.Region = link.ZoneAndRegion(r.Scope)
			return out
		},
	}
}

func portsFingerprint(ports []*pb.NamedPort) *string {
	return values.Digest(&pb.InstanceGroup{NamedPorts: ports})
}

func checkPorts(ports []*pb.NamedPort) error {
	for _, p := range ports {
		if err := rest.CheckName("resource.namedPorts.name", p.GetName()); err != nil {
			return err
		}
		if p.GetPort() < 1 || p.GetPort() > 65535 {
			return apierror.Invalid("resource.namedPorts.port", p.GetPort(), "Must be between 1 and 65535.")
		}
	}
	return nil
}

func (c *Controller) setNamedPorts(r *rest.Call) (compute.Change, error) {
	set, request := c.FindInstanceGroup(r.Path()), &pb.InstanceGroupsSetNamedPortsRequest{}
	if set == nil {
		return nil, c.Missing(r.Path())
	}
	if err := rest.Decode(r.Body, request); err != nil {
		return nil, err
	}
	if request.Fingerprint != nil && request.GetFingerprint() != *portsFingerprint(set.Spec.NamedPorts) {
		return nil, apierror.StaleFingerprint()
	}
	return compute.Infallible(func() {
		set.Spec.NamedPorts = request.NamedPorts
		if g := c.Groups[managerOf(r.Path())]; g != nil {
			g.Spec.NamedPorts = request.NamedPorts
			c.Step(g) // its check may probe a named port
		}
	}), checkPorts(request.NamedPorts)
}

func (c *Controller) insertInstanceGroup(r *rest.Call) (compute.Change, error) {
	if link.ScopeKind(r.Scope) != link.InZone {
		return nil, apierror.NotSimulated("unmanaged groups in a region")
	}
	return compute.Inserting(c.API, c.insertZonalInstanceGroup)(r)
}

func (c *Controller) insertZonalInstanceGroup(r *rest.Call, spec *pb.InstanceGroup) (compute.Change, error) {
	if spec.GetNetwork() != "" {
		network, err := c.Resolve("resource.network", spec.GetNetwork(), "networks")
		if err != nil {
			return nil, err
		}
		spec.Network = link.To(network)
	}
	return compute.Infallible(func() {
		spec.Id, spec.CreationTimestamp = new(r.NewID), values.Timestamp(c.Now)
		values.Fill(&spec.Description, "")
		c.unmanaged[r.Path()] = &Set{Spec: spec}
	}), checkPorts(spec.NamedPorts)
}

// unlessManaged guards a mutation that a managed group's instance group refuses.
func (c *Controller) unlessManaged(mutate compute.Mutation) compute.Mutation {
	return func(r *rest.Call) (compute.Change, error) {
		if manager := managerOf(r.Path()); c.Groups[manager] != nil {
			return nil, apierror.InUse("instance_group", r.Path(), manager)
		}
		return mutate(r)
	}
}

// changeMembers serves addInstances and removeInstances, whose bodies are alike.
func (c *Controller) changeMembers(r *rest.Call, set *Set, request *pb.InstanceGroupsAddInstancesRequest) (compute.Change, error) {
	members, adding := slices.Clone(set.VMs), r.Verb == "addInstances"
	for _, reference := range request.Instances {
		target, err := c.ResolveWithin(r.Scope, "resource.instances", reference.GetInstance(), "instances")
		if err != nil {
			return nil, err
		}
		i := slices.Index(members, target)
		switch {
		case adding && i >= 0:
			return nil, apierror.Usage("memberAlreadyExists", "The resource '%s' is already a member of '%s'.", link.Qualified(target), link.Qualified(r.Path()))
		case adding:
			members = append(members, target)
		case i < 0:
			return nil, apierror.Usage("memberNotFound", "The resource '%s' is not a member of '%s'.", link.Qualified(target), link.Qualified(r.Path()))
		default:
			members = slices.Delete(members, i, i+1)
		}
	}
	return compute.Infallible(func() { set.VMs = members }), nil
}

func (c *Controller) listGroupInstances(r *rest.Call) (any, error) {
	set := c.FindInstanceGroup(r.Path())
	if set == nil {
		return nil, apierror.NotFound(r.Path())
	}
	page, next, err := compute.Page(c.API, r, slices.Sorted(slices.Values(set.VMs)), func(vm string) string { return vm })
	out := &pb.InstanceGroupsListInstances{Kind: new("compute#instanceGroupsListInstances"), NextPageToken: next}
	for _, member := range page {
		out.Items = append(out.Items, &pb.InstanceWithNamedPorts{
			Instance: link.To(member), Status: new(c.VMs[member].status(c.Now)), NamedPorts: set.Spec.NamedPorts,
		})
	}
	return out, err
}
