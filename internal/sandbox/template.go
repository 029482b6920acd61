package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const (
	propertiesField = "resource.properties"
	scratch         = "SCRATCH"

	maxMetadataValue = 256 << 10
	maxMetadataTotal = 512 << 10
)

var templateDemand = demand{"INSTANCE_TEMPLATES": 1}

func (c *Cloud) insertTemplate(r *call) (change, error) {
	t := &pb.InstanceTemplate{}
	if err := c.decodeNew(r, t); err != nil {
		return nil, err
	}
	p := t.Properties
	if p == nil {
		return nil, required(propertiesField)
	}
	if err := cmp.Or(c.settleMachine(p), c.settleDisks(p), c.settleInterfaces(p, r.Scope), settleMetadata(p), c.afford(r.Scope, templateDemand)); err != nil {
		return nil, err
	}
	return func() error {
		if strings.Contains(p.GetMachineType(), "/") {
			return refusal(http.StatusServiceUnavailable, "internalError", "INTERNAL_ERROR", "Internal error. Please try again or contact Google Support.")
		}
		t.Kind, t.Id, t.SelfLink, t.CreationTimestamp = new("compute#instanceTemplate"), new(r.NewID), link(r.path()), stamp(c.Now)
		_, t.Region = placeLinks(r.Scope)
		fill(&t.Description, "")
		p.ResourceManagerTags = nil // input only
		c.Templates[r.path()] = t
		c.charge(r.Scope, templateDemand)
		return nil
	}, nil
}

func (c *Cloud) deleteTemplate(r *call, t *pb.InstanceTemplate) (change, error) {
	self := t.GetSelfLink()
	user := firstKey(c.Groups, func(g *group) bool {
		return slices.ContainsFunc(g.Spec.Versions, func(v *pb.InstanceGroupManagerVersion) bool { return v.GetInstanceTemplate() == self })
	})
	if user != "" {
		return nil, inUse("instance_template", r.path(), user)
	}
	return certain(func() {
		delete(c.Templates, r.path())
		c.refund(r.Scope, templateDemand)
		c.forgetUnusedShapes()
	}), nil
}

func (c *Cloud) forgetUnusedShapes() {
	used := map[string]bool{}
	for _, v := range c.VMs {
		used[v.Shape] = true
	}
	for _, g := range c.Groups {
		for _, m := range g.Members {
			used[m.Shape] = true
		}
	}
	maps.DeleteFunc(c.Shapes, func(key string, _ *shape) bool { return !used[key] })
}

// firstKey returns the least key whose value matches, or "".
func firstKey[V any](m map[string]V, matches func(V) bool) (first string) {
	for key, value := range m {
		if (first == "" || key < first) && matches(value) {
			first = key
		}
	}
	return first
}

func isSpot(p *pb.InstanceProperties) bool {
	return p.GetScheduling().GetPreemptible() || p.GetScheduling().GetProvisioningModel() == "SPOT"
}

// confidentialType returns "" for an ordinary VM.
func confidentialType(p *pb.InstanceProperties) string {
	config := p.GetConfidentialInstanceConfig()
	if t := config.GetConfidentialInstanceType(); t != "" && !strings.HasSuffix(t, "UNSPECIFIED") {
		return t
	}
	if config.GetEnableConfidentialCompute() {
		return "SEV"
	}
	return ""
}

// settleMachine, like the other settle functions, checks part of a resource and fills in its defaults.
func (c *Cloud) settleMachine(p *pb.InstanceProperties) error {
	m, ok := c.catalog.machine(path.Base(p.GetMachineType()))
	if !ok {
		return invalid(propertiesField+".machineType", p.GetMachineType(), "Instance properties must provide an existing machine type.")
	}
	for i, a := range p.GuestAccelerators {
		if strings.Contains(a.GetAcceleratorType(), "/") {
			return invalid(fmt.Sprintf("%s.guestAccelerators[%d].acceleratorType", propertiesField, i), a.GetAcceleratorType(), "Must be the name of an accelerator type.")
		}
	}
	if p.Scheduling == nil {
		p.Scheduling = &pb.Scheduling{}
	}
	s, spot, technology := p.Scheduling, isSpot(p), confidentialType(p)
	if spot || m.gpu != "" {
		fillText(&s.OnHostMaintenance, "TERMINATE")
	}
	fillText(&s.OnHostMaintenance, "MIGRATE")
	fillText(&s.ProvisioningModel, "STANDARD")
	fill(&s.AutomaticRestart, !spot)
	fill(&s.Preemptible, spot)
	pinned := spot || m.gpu != "" || len(p.GuestAccelerators) > 0 || technology == "SEV_SNP" || technology == "TDX"
	if pinned && s.GetOnHostMaintenance() == "MIGRATE" {
		return invalid(propertiesField+".scheduling.onHostMaintenance", "MIGRATE", "This VM does not support live migration; use TERMINATE.")
	}
	if spot && s.GetAutomaticRestart() {
		return invalid(propertiesField+".scheduling.automaticRestart", true, "Preemptible and Spot VMs cannot restart automatically.")
	}
	return nil
}

func (c *Cloud) settleDisks(p *pb.InstanceProperties) error {
	if len(p.Disks) == 0 || !p.Disks[0].GetBoot() || p.Disks[0].GetType() == scratch {
		return invalid(propertiesField+".disks", "", "The first disk must be a boot disk.")
	}
	devices := map[string]bool{}
	for i, d := range p.Disks {
		field := fmt.Sprintf("%s.disks[%d]", propertiesField, i)
		d.Kind, d.Index = new("compute#attachedDisk"), new(int32(i))
		fillText(&d.DeviceName, fmt.Sprintf("persistent-disk-%d", i))
		fillText(&d.Type, "PERSISTENT")
		fillText(&d.Mode, "READ_WRITE")
		switch {
		case devices[d.GetDeviceName()]:
			return invalid(field+".deviceName", d.GetDeviceName(), "Device names must be unique.")
		case i > 0 && d.GetBoot():
			return invalid(field+".boot", true, "Only the first disk can be a boot disk.")
		case d.Source != nil && d.InitializeParams != nil:
			return invalid(field, d.GetSource(), "Cannot specify both 'source' and 'initializeParams'.")
		case d.Source == nil && d.InitializeParams == nil && d.GetType() != scratch:
			return invalid(field, "", "Either 'source' or 'initializeParams' must be specified.")
		}
		devices[d.GetDeviceName()] = true
		if err := checkKey(field, d.DiskEncryptionKey); err != nil {
			return err
		}
		if params := d.InitializeParams; params != nil {
			params.ResourceManagerTags = nil // input only
			if _, err := c.designDisk(field+".initializeParams", params); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cloud) settleInterfaces(p *pb.InstanceProperties, scope string) error {
	if len(p.NetworkInterfaces) == 0 {
		return invalid(propertiesField+".networkInterfaces", "", "At least one network interface is required.")
	}
	for i, nic := range p.NetworkInterfaces {
		field := fmt.Sprintf("%s.networkInterfaces[%d]", propertiesField, i)
		if err := c.settleNetwork(field, nic, scope); err != nil {
			return err
		}
		nic.Kind, nic.Name = new("compute#networkInterface"), new(fmt.Sprintf("nic%d", i))
		for _, access := range nic.AccessConfigs {
			access.Kind = new("compute#accessConfig")
			fillText(&access.Name, "external-nat")
			fillText(&access.Type, "ONE_TO_ONE_NAT")
			fillText(&access.NetworkTier, "PREMIUM")
		}
		for _, alias := range nic.AliasIpRanges {
			if name := alias.GetSubnetworkRangeName(); name != "" && (name != podsRange || networkOf(nic) != "default") {
				return invalid(field+".aliasIpRanges", name, "The subnetwork has no secondary range of that name.")
			}
		}
	}
	return nil
}

func (c *Cloud) settleNetwork(field string, nic *pb.NetworkInterface, scope string) error {
	implied := "default"
	if nic.GetSubnetwork() != "" {
		subnet, err := c.refer(field+".subnetwork", nic.GetSubnetwork(), "subnetworks")
		if err != nil {
			return err
		}
		if scope != global && scopeOf(subnet) != scope {
			return invalid(field+".subnetwork", nic.GetSubnetwork(), "The subnetwork must be in the region of the template.")
		}
		nic.Subnetwork, implied = link(subnet), path.Base(subnet)
	}
	network, err := c.refer(field+".network", cmp.Or(nic.GetNetwork(), "global/networks/"+implied), "networks")
	if err != nil {
		return err
	}
	if path.Base(network) != implied {
		return invalid(field+".subnetwork", nic.GetSubnetwork(), "A subnetwork of network '%s' must be specified.", path.Base(network))
	}
	nic.Network = link(network)
	return nil
}

var (
	validLabelKey    = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	validLabelValue  = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
	validMetadataKey = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)
)

func checkLabels(field string, labels map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if !validLabelKey.MatchString(key) || !validLabelValue.MatchString(labels[key]) {
			return invalid(field+".labels", key, "Labels take at most 63 lowercase letters, digits, underscores and dashes.")
		}
	}
	return nil
}

func settleMetadata(p *pb.InstanceProperties) error {
	if err := checkLabels(propertiesField, p.Labels); err != nil {
		return err
	}
	for _, tag := range p.GetTags().GetItems() {
		if !validName.MatchString(tag) {
			return invalid(propertiesField+".tags.items", tag, "Must be a match of regex '%s'", namePattern)
		}
	}
	if p.Metadata == nil {
		p.Metadata = &pb.Metadata{}
	}
	total, values := 0, map[string]string{}
	for _, item := range p.Metadata.Items {
		if _, repeated := values[item.GetKey()]; repeated || !validMetadataKey.MatchString(item.GetKey()) {
			return invalid(propertiesField+".metadata", item.GetKey(), "Metadata keys must be unique and match '[a-zA-Z0-9-_]{1,128}'.")
		}
		values[item.GetKey()] = item.GetValue()
		if total += len(item.GetKey()) + len(item.GetValue()); len(item.GetValue()) > maxMetadataValue || total > maxMetadataTotal {
			return invalid(propertiesField+".metadata", item.GetKey(), "The metadata is too large.")
		}
	}
	p.Metadata.Kind, p.Metadata.Fingerprint = new("compute#metadata"), fingerprint(values)
	return nil
}

// fitsZone says why a zone can never run a VM of these properties.
func (cat *catalog) fitsZone(p *pb.InstanceProperties, zoneName string) error {
	if _, ok := cat.machineIn(zoneName, p.GetMachineType()); !ok {
		return invalid("resource.machineType", p.GetMachineType(), "Machine type with name '%s' does not exist in zone '%s'.", p.GetMachineType(), zoneName)
	}
	for _, a := range p.GuestAccelerators {
		if !slices.Contains(cat.zones[zoneName].accelerators, a.GetAcceleratorType()) {
			return notFound(join("zones", zoneName, "acceleratorTypes", a.GetAcceleratorType()))
		}
	}
	for i, nic := range p.NetworkInterfaces {
		if nic.GetSubnetwork() != "" && pathOf(nic.GetSubnetwork()) != subnetPath(zoneName, networkOf(nic)) {
			return invalid(fmt.Sprintf("resource.networkInterfaces[%d].subnetwork", i), nic.GetSubnetwork(), "The subnetwork must be in the region of zone '%s'.", zoneName)
		}
	}
	return nil
}
