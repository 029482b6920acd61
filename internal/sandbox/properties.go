package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const (
	scratch = "SCRATCH"

	maxMetadataValue = 256 << 10
	maxMetadataTotal = 512 << 10
)

func isSpot(p *pb.InstanceProperties) bool {
	return p.GetScheduling().GetPreemptible() || p.GetScheduling().GetProvisioningModel() == "SPOT"
}

func isScratch(d *pb.AttachedDisk) bool { return d.GetType() == scratch }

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

// settleProperties, like the other settle functions, checks part of a resource and fills in its defaults.
// Errors name fields under at. The scope is global or a region.
func (c *Cloud) settleProperties(at, scope string, p *pb.InstanceProperties) error {
	return cmp.Or(c.settleMachine(at, p), c.settleDisks(at, p), c.settleInterfaces(at, scope, p), settleMetadata(at, p))
}

func (c *Cloud) settleMachine(at string, p *pb.InstanceProperties) error {
	m, ok := c.catalog.machine(path.Base(p.GetMachineType()))
	if !ok {
		return invalid(at+".machineType", p.GetMachineType(), "Instance properties must provide an existing machine type.")
	}
	for i, a := range p.GuestAccelerators {
		if strings.Contains(a.GetAcceleratorType(), "/") {
			return invalid(fmt.Sprintf("%s.guestAccelerators[%d].acceleratorType", at, i), a.GetAcceleratorType(), "Must be the name of an accelerator type.")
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
		return invalid(at+".scheduling.onHostMaintenance", "MIGRATE", "This VM does not support live migration; use TERMINATE.")
	}
	if spot && s.GetAutomaticRestart() {
		return invalid(at+".scheduling.automaticRestart", true, "Preemptible and Spot VMs cannot restart automatically.")
	}
	return nil
}

func (c *Cloud) settleDisks(at string, p *pb.InstanceProperties) error {
	if len(p.Disks) == 0 || !p.Disks[0].GetBoot() || isScratch(p.Disks[0]) {
		return invalid(at+".disks", "", "The first disk must be a boot disk.")
	}
	devices := map[string]bool{}
	for i, d := range p.Disks {
		field := fmt.Sprintf("%s.disks[%d]", at, i)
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
		case d.Source == nil && d.InitializeParams == nil && !isScratch(d):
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

func (c *Cloud) settleInterfaces(at, scope string, p *pb.InstanceProperties) error {
	if len(p.NetworkInterfaces) == 0 {
		return invalid(at+".networkInterfaces", "", "At least one network interface is required.")
	}
	for i, nic := range p.NetworkInterfaces {
		field := fmt.Sprintf("%s.networkInterfaces[%d]", at, i)
		if err := c.settleNetwork(field, nic, scope); err != nil {
			return err
		}
		nic.Kind, nic.Name = new("compute#networkInterface"), new(nicName(i))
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
			return invalid(field+".subnetwork", nic.GetSubnetwork(), "The subnetwork must be in the same region.")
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
	validLabelKey    = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$`)
	validLabelValue  = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]*$`)
	validMetadataKey = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)
)

func checkLabels(field string, labels map[string]string) error {
	for _, key := range sortedKeys(labels) {
		tooLong := max(utf8.RuneCountInString(key), utf8.RuneCountInString(labels[key])) > 63
		if tooLong || !validLabelKey.MatchString(key) || !validLabelValue.MatchString(labels[key]) {
			return invalid(field+".labels", key, "Labels take at most 63 lowercase letters, digits, underscores and dashes.")
		}
	}
	return nil
}

func settleMetadata(at string, p *pb.InstanceProperties) error {
	if err := checkLabels(at, p.Labels); err != nil {
		return err
	}
	for _, tag := range p.GetTags().GetItems() {
		if !validName.MatchString(tag) {
			return invalid(at+".tags.items", tag, "Must be a match of regex '%s'", namePattern)
		}
	}
	if p.Metadata == nil {
		p.Metadata = &pb.Metadata{}
	}
	total, values := 0, map[string]string{}
	for _, item := range p.Metadata.Items {
		if _, repeated := values[item.GetKey()]; repeated || !validMetadataKey.MatchString(item.GetKey()) {
			return invalid(at+".metadata", item.GetKey(), "Metadata keys must be unique and match '[a-zA-Z0-9-_]{1,128}'.")
		}
		values[item.GetKey()] = item.GetValue()
		if total += len(item.GetKey()) + len(item.GetValue()); len(item.GetValue()) > maxMetadataValue || total > maxMetadataTotal {
			return invalid(at+".metadata", item.GetKey(), "The metadata is too large.")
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
