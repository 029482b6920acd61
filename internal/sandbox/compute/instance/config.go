package instance

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A per-instance configuration is written first and applied later, by whatever updates its member.

// The statuses of a configuration.
const (
	unapplied         = "UNAPPLIED"
	applying          = "APPLYING"
	effective         = "EFFECTIVE"
	unappliedDeletion = "UNAPPLIED_DELETION"
)

func stateID(state *pb.PreservedState) string {
	if proto.Size(state) == 0 {
		return ""
	}
	return *values.Digest(state)
}

// wantedState is what the member's next update gives it.
func (m *Member) wantedState() *pb.PreservedState {
	if status := m.Config.GetStatus(); status == unappliedDeletion || status == deleting {
		return nil
	}
	return m.Config.GetPreservedState()
}

func (m *Member) unapplied() bool {
	return m.Config.GetStatus() == unappliedDeletion || stateID(m.wantedState()) != stateID(m.State)
}

func (m *Member) applyConfig() {
	m.State = m.wantedState()
	if m.Config.GetStatus() == unappliedDeletion {
		m.Config.Status = new(deleting)
	}
}

// configStatus is "" for a member that has no configuration.
func (c *Controller) configStatus(m *Member) string {
	v := c.VMs[m.Path]
	reached := v != nil && c.blueprints[v.Blueprint].State == stateID(m.State)
	switch stored := m.Config.GetStatus(); {
	case m.Config == nil, m.Action == deleting, stored == deleting && reached:
		return ""
	case stored != "":
		return stored
	case m.unapplied():
		return unapplied
	case !reached:
		return applying
	}
	return effective
}

func (c *Controller) allEffective(g *Group) bool {
	return !slices.ContainsFunc(g.Members, func(m *Member) bool { return cmp.Or(c.configStatus(m), effective) != effective })
}

func (g *Group) hasConfiguredState() bool {
	return slices.ContainsFunc(g.Members, func(m *Member) bool { return proto.Size(m.wantedState())+proto.Size(m.State) > 0 })
}

// blueprintFor returns the key of a version's blueprint with a member's configuration merged in.
func (s *survey) blueprintFor(m *Member, t *target) string {
	shared, state := s.sharedBlueprint(m, t), m.wantedState()
	if proto.Size(state) == 0 {
		return shared
	}
	own := *s.owner.blueprints[shared]
	own.State, own.Properties = stateID(state), s.owner.withState(own.Properties, state)
	key := own.State + "/" + shared
	s.owner.blueprints[key] = &own
	return key
}

func (c *Controller) withState(p *pb.InstanceProperties, state *pb.PreservedState) *pb.InstanceProperties {
	p = proto.CloneOf(p)
	overrideMetadata(p.Metadata, state.Metadata)
	for _, device := range values.SortedKeys(state.Disks) {
		i := slices.IndexFunc(p.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == device })
		if i < 0 {
			i, p.Disks = len(p.Disks), append(p.Disks, &pb.AttachedDisk{DeviceName: &device, Type: new("PERSISTENT")})
		}
		d := p.Disks[i]
		d.Source, d.Mode, d.InitializeParams, d.AutoDelete = state.Disks[device].Source, state.Disks[device].Mode, nil, new(false)
	}
	for i, nic := range p.NetworkInterfaces {
		if ip := state.InternalIPs[template.NICName(i)]; ip != nil {
			nic.NetworkIP = new(c.literalOf(ip))
		}
		if ip := state.ExternalIPs[template.NICName(i)]; ip != nil {
			if len(nic.AccessConfigs) == 0 {
				nic.AccessConfigs = []*pb.AccessConfig{{Name: new("External NAT"), Type: new("ONE_TO_ONE_NAT")}}
			}
			nic.AccessConfigs[0].NatIP = new(c.literalOf(ip))
		}
	}
	return p
}

func overrideMetadata(metadata *pb.Metadata, with map[string]string) {
	for _, key := range values.SortedKeys(with) {
		metadata.Items = slices.DeleteFunc(metadata.Items, func(item *pb.Items) bool { return item.GetKey() == key })
		metadata.Items = append(metadata.Items, &pb.Items{Key: &key, Value: new(with[key])})
	}
}

func (c *Controller) literalOf(ip *pb.PreservedStatePreservedNetworkIp) string {
	return cmp.Or(ip.GetIpAddress().GetLiteral(), c.networks.LiteralIP(ip.GetIpAddress().GetAddress()))
}

// claimAddresses has a member's next VM take the addresses of its configuration, in place of those that it inherits.
func (c *Controller) claimAddresses(m *Member) error {
	if len(m.State.GetInternalIPs())+len(m.State.GetExternalIPs()) == 0 {
		return nil
	}
	for i := range m.Kept.NICs {
		if m.State.InternalIPs[template.NICName(i)] != nil {
			m.Kept.NICs[i].Internal = ""
		}
		if m.State.ExternalIPs[template.NICName(i)] != nil {
			m.Kept.NICs[i].External = ""
		}
	}
	return c.checkAddresses(m.Path, c.blueprints[m.Blueprint].Properties)
}

// normalizeConfig checks a configuration, fills in its defaults and drops what is output only.
func (c *Controller) normalizeConfig(g *Group, config *pb.PerInstanceConfig) error {
	const field = "resource.preservedState"
	config.Status, config.Fingerprint = nil, nil
	state := config.GetPreservedState()
	switch {
	case proto.Size(state) == 0:
		return nil
	case g.Autoscaler != "":
		return apierror.Invalid(field, "", "An autoscaled managed instance group cannot be stateful.")
	case g.Spec.UpdatePolicy.GetInstanceRedistributionType() == Proactive:
		return apierror.Invalid(policyField+".instanceRedistributionType", Proactive, "Stateful regional groups need instance redistribution NONE.")
	}
	for _, d := range state.Disks {
		source, err := c.Resolve(field+".disks.source", d.GetSource(), "disks")
		if err != nil {
			return err
		}
		d.Source = link.To(source)
		values.FillText(&d.Mode, "READ_WRITE")
		values.FillText(&d.AutoDelete, never)
		if d.GetMode() == "READ_ONLY" && d.GetAutoDelete() != never {
			return apierror.Invalid(field+".disks.autoDelete", d.GetAutoDelete(), "Disks attached in READ_ONLY mode cannot be auto-deleted.")
		}
	}
	for _, ip := range slices.AppendSeq(slices.Collect(maps.Values(state.InternalIPs)), maps.Values(state.ExternalIPs)) {
		values.FillText(&ip.AutoDelete, never)
		if ip.GetIpAddress().GetLiteral() != "" {
			continue
		}
		address, err := c.Resolve(field+".ipAddress.address", ip.GetIpAddress().GetAddress(), "addresses")
		if err != nil {
			return err
		}
		ip.IpAddress.Address = link.To(address)
	}
	return nil
}

func (g *Group) memberNamed(name string) *Member {
	return values.Find(slices.Concat(g.Members, g.Stopped), func(m *Member) bool { return path.Base(m.Path) == name })
}

// writeConfigs serves updatePerInstanceConfigs, which replaces a configuration, and patchPerInstanceConfigs, which adds to it.
func (c *Controller) writeConfigs(r *rest.Call, g *Group, request *pb.InstanceGroupManagersUpdatePerInstanceConfigsReq) (compute.Change, error) {
	written := map[*Member]*pb.PerInstanceConfig{}
	for _, config := range request.PerInstanceConfigs {
		m := g.memberNamed(config.GetName())
		if m == nil || m.Action == deleting {
			return nil, apierror.Invalid("resource.perInstanceConfigs.name", config.GetName(), "The instance is not a member of the managed instance group '%s'.", g.Spec.GetName())
		}
		if config.Fingerprint != nil && (m.Config == nil || config.GetFingerprint() != *values.Digest(m.Config)) {
			return nil, apierror.StaleFingerprint()
		}
		if strings.HasSuffix(r.Route, "patchPerInstanceConfigs") {
			merged := &pb.PerInstanceConfig{PreservedState: proto.CloneOf(m.wantedState())}
			proto.Merge(merged, config)
			config = merged
		}
		if err := c.normalizeConfig(g, config); err != nil {
			return nil, err
		}
		written[m] = config
	}
	return compute.Infallible(func() {
		for m, config := range written {
			m.Config = config
		}
	}), nil
}

func (c *Controller) deleteConfigs(_ *rest.Call, g *Group, request *pb.InstanceGroupManagersDeletePerInstanceConfigsReq) (compute.Change, error) {
	return compute.Infallible(func() {
		for _, name := range request.Names {
			m := g.memberNamed(name)
			switch {
			case m == nil || c.configStatus(m) == "":
			case proto.Size(m.State) == 0:
				m.Config = nil
			default:
				m.Config.Status = new(unappliedDeletion)
			}
		}
	}), nil
}

func (c *Controller) listConfigs(r *rest.Call, g *Group) (any, error) {
	configured := values.Filter(g.membersByPath(), func(m *Member) bool { return c.configStatus(m) != "" })
	page, next, err := compute.Page(c.API, r, configured, func(m *Member) string { return m.Path })
	out := &pb.InstanceGroupManagersListPerInstanceConfigsResp{NextPageToken: next}
	for _, m := range page {
		config := proto.CloneOf(m.Config)
		config.Status, config.Fingerprint = new(c.configStatus(m)), values.Digest(m.Config)
		out.Items = append(out.Items, config)
	}
	return out, err
}
