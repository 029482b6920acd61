// Package template simulates instance templates, and holds the rules for the
// properties that a template and a VM have in common.
package template

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/disk"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the templates.
type Controller struct {
	*compute.API
	disks *disk.Controller

	ByPath   map[string]*pb.InstanceTemplate
	OnDelete func() // set by the package that makes VMs from them
}

// New adds the routes and the state of the package to api.
func New(api *compute.API, disks *disk.Controller) *Controller {
	c := &Controller{API: api, disks: disks}
	c.ByPath = sim.KeepMap[*pb.InstanceTemplate](c.World, "Templates")
	templates := compute.Stored("instanceTemplate", link.InGlobal|link.InRegion, c.ByPath, compute.AsIs[*pb.InstanceTemplate])
	templates.NameOf = c.nameOf
	c.Serve("instanceTemplates", templates)
	c.Mutate("POST instanceTemplates", compute.Inserting(c.API, c.insert))
	c.Mutate("DELETE instanceTemplates/*", compute.Deleting(c.API, c.ByPath, func(r *rest.Call) {
		c.Quota.Refund(r.Scope, demand)
		c.OnDelete()
	}))
	return c
}

const propertiesField = "resource.properties"

var demand = quota.Demand{"INSTANCE_TEMPLATES": 1}

func (c *Controller) insert(r *rest.Call, t *pb.InstanceTemplate) (compute.Change, error) {
	p := t.Properties
	if p == nil {
		return nil, apierror.Required(propertiesField)
	}
	if err := cmp.Or(c.Normalize(propertiesField, r.Scope, p), c.Quota.Check(r.Scope, demand)); err != nil {
		return nil, err
	}
	return func() error {
		if strings.Contains(p.GetMachineType(), "/") {
			return apierror.New(http.StatusServiceUnavailable, "internalError", "INTERNAL_ERROR", "Internal error. Please try again or contact Google Support.")
		}
		t.Kind, t.Id, t.SelfLink, t.CreationTimestamp = new("compute#instanceTemplate"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		_, t.Region = link.ZoneAndRegion(r.Scope)
		values.Fill(&t.Description, "")
		p.ResourceManagerTags = nil // input only
		c.ByPath[r.Path()] = t
		c.Quota.Charge(r.Scope, demand)
		return nil
	}, nil
}

// nameOf lets a template be named by its id.
func (c *Controller) nameOf(scope, nameOrID string) string {
	if id, err := strconv.ParseUint(nameOrID, 10, 64); err == nil {
		if at := values.FirstKey(c.ByPath, func(t *pb.InstanceTemplate) bool { return t.GetId() == id }); link.Scope(at) == scope {
			return c.ByPath[at].GetName()
		}
	}
	return nameOrID
}

const (
	scratch = "SCRATCH"

	maxMetadataValue = 256 << 10
	maxMetadataTotal = 512 << 10
)

func isSpot(p *pb.InstanceProperties) bool {
	return p.GetScheduling().GetPreemptible() || p.GetScheduling().GetProvisioningModel() == "SPOT"
}

// IsScratch reports whether a disk is a local SSD.
func IsScratch(d *pb.AttachedDisk) bool { return d.GetType() == scratch }

// ConfidentialType returns "" for an ordinary VM.
func ConfidentialType(p *pb.InstanceProperties) string {
	config := p.GetConfidentialInstanceConfig()
	if t := config.GetConfidentialInstanceType(); t != "" && !strings.HasSuffix(t, "UNSPECIFIED") {
		return t
	}
	if config.GetEnableConfidentialCompute() {
		return "SEV"
	}
	return ""
}

// Normalize checks properties and fills in their defaults, as every normalize function does for its part of a resource.
// Errors name fields under at. The scope is global or a region.
func (c *Controller) Normalize(at, scope string, p *pb.InstanceProperties) error {
	return cmp.Or(c.normalizeMachine(at, p), c.normalizeDisks(at, p), c.normalizeInterfaces(at, scope, p), normalizeMetadata(at, p))
}

func (c *Controller) normalizeMachine(at string, p *pb.InstanceProperties) error {
	m, ok := c.Catalog.FindMachine(path.Base(p.GetMachineType()))
	if !ok {
		return apierror.Invalid(at+".machineType", p.GetMachineType(), "Instance properties must provide an existing machine type.")
	}
	for i, a := range p.GuestAccelerators {
		if strings.Contains(a.GetAcceleratorType(), "/") {
			return apierror.Invalid(fmt.Sprintf("%s.guestAccelerators[%d].acceleratorType", at, i), a.GetAcceleratorType(), "Must be the name of an accelerator type.")
		}
	}
	p.Scheduling = cmp.Or(p.Scheduling, &pb.Scheduling{})
	s, spot, technology := p.Scheduling, isSpot(p), ConfidentialType(p)
	if spot || m.GPU != "" {
		values.FillText(&s.OnHostMaintenance, "TERMINATE")
	}
	values.FillText(&s.OnHostMaintenance, "MIGRATE")
	values.FillText(&s.ProvisioningModel, "STANDARD")
	values.Fill(&s.AutomaticRestart, !spot)
	values.Fill(&s.Preemptible, spot)
	pinned := spot || m.GPU != "" || len(p.GuestAccelerators) > 0 || technology == "SEV_SNP" || technology == "TDX"
	if pinned && s.GetOnHostMaintenance() == "MIGRATE" {
		return apierror.Invalid(at+".scheduling.onHostMaintenance", "MIGRATE", "This VM does not support live migration; use TERMINATE.")
	}
	if spot && s.GetAutomaticRestart() {
		return apierror.Invalid(at+".scheduling.automaticRestart", true, "Preemptible and Spot VMs cannot restart automatically.")
	}
	return nil
}

func (c *Controller) normalizeDisks(at string, p *pb.InstanceProperties) error {
	if len(p.Disks) == 0 || !p.Disks[0].GetBoot() || IsScratch(p.Disks[0]) {
		return apierror.Invalid(at+".disks", "", "The first disk must be a boot disk.")
	}
	devices := map[string]bool{}
	for i, d := range p.Disks {
		field := fmt.Sprintf("%s.disks[%d]", at, i)
		d.Kind, d.Index = new("compute#attachedDisk"), new(int32(i))
		values.FillText(&d.DeviceName, fmt.Sprintf("persistent-disk-%d", i))
		values.FillText(&d.Type, "PERSISTENT")
		values.FillText(&d.Mode, "READ_WRITE")
		switch {
		case devices[d.GetDeviceName()]:
			return apierror.Invalid(field+".deviceName", d.GetDeviceName(), "Device names must be unique.")
		case i > 0 && d.GetBoot():
			return apierror.Invalid(field+".boot", true, "Only the first disk can be a boot disk.")
		case d.Source != nil && d.InitializeParams != nil:
			return apierror.Invalid(field, d.GetSource(), "Cannot specify both 'source' and 'initializeParams'.")
		case d.Source == nil && d.InitializeParams == nil && !IsScratch(d):
			return apierror.Invalid(field, "", "Either 'source' or 'initializeParams' must be specified.")
		}
		devices[d.GetDeviceName()] = true
		if err := disk.CheckKey(field, d.DiskEncryptionKey); err != nil {
			return err
		}
		if params := d.InitializeParams; params != nil {
			params.ResourceManagerTags = nil // input only
			if _, err := c.disks.Prepare(field+".initializeParams", params); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Controller) normalizeInterfaces(at, scope string, p *pb.InstanceProperties) error {
	if len(p.NetworkInterfaces) == 0 {
		return apierror.Invalid(at+".networkInterfaces", "", "At least one network interface is required.")
	}
	for i, nic := range p.NetworkInterfaces {
		field := fmt.Sprintf("%s.networkInterfaces[%d]", at, i)
		if err := c.normalizeNetwork(field, nic, scope); err != nil {
			return err
		}
		nic.Kind, nic.Name = new("compute#networkInterface"), new(NICName(i))
		for _, access := range nic.AccessConfigs {
			access.Kind = new("compute#accessConfig")
			values.FillText(&access.Name, "external-nat")
			values.FillText(&access.Type, "ONE_TO_ONE_NAT")
			values.FillText(&access.NetworkTier, "PREMIUM")
		}
		for _, alias := range nic.AliasIpRanges {
			if name := alias.GetSubnetworkRangeName(); name != "" && (name != network.PodsRange || network.NameOf(nic) != "default") {
				return apierror.Invalid(field+".aliasIpRanges", name, "The subnetwork has no secondary range of that name.")
			}
		}
	}
	return nil
}

func (c *Controller) normalizeNetwork(field string, nic *pb.NetworkInterface, scope string) error {
	implied := "default"
	if nic.GetSubnetwork() != "" {
		subnet, err := c.Resolve(field+".subnetwork", nic.GetSubnetwork(), "subnetworks")
		if err != nil {
			return err
		}
		if scope != link.Global && link.Scope(subnet) != scope {
			return apierror.Invalid(field+".subnetwork", nic.GetSubnetwork(), "The subnetwork must be in the same region.")
		}
		nic.Subnetwork, implied = link.To(subnet), path.Base(subnet)
	}
	named, err := c.Resolve(field+".network", cmp.Or(nic.GetNetwork(), network.Path(implied)), "networks")
	if err != nil {
		return err
	}
	if path.Base(named) != implied {
		return apierror.Invalid(field+".subnetwork", nic.GetSubnetwork(), "A subnetwork of network '%s' must be specified.", path.Base(named))
	}
	nic.Network = link.To(named)
	return nil
}

var validMetadataKey = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

func normalizeMetadata(at string, p *pb.InstanceProperties) error {
	if err := rest.CheckLabels(at, p.Labels); err != nil {
		return err
	}
	for _, tag := range p.GetTags().GetItems() {
		if err := rest.CheckName(at+".tags.items", tag); err != nil {
			return err
		}
	}
	p.Metadata = cmp.Or(p.Metadata, &pb.Metadata{})
	total, items := 0, map[string]string{}
	for _, item := range p.Metadata.Items {
		if _, repeated := items[item.GetKey()]; repeated || !validMetadataKey.MatchString(item.GetKey()) {
			return apierror.Invalid(at+".metadata", item.GetKey(), "Metadata keys must be unique and match '[a-zA-Z0-9-_]{1,128}'.")
		}
		items[item.GetKey()] = item.GetValue()
		total += len(item.GetKey()) + len(item.GetValue())
		if len(item.GetValue()) > maxMetadataValue || total > maxMetadataTotal {
			return apierror.Invalid(at+".metadata", item.GetKey(), "The metadata is too large.")
		}
	}
	p.Metadata.Kind, p.Metadata.Fingerprint = new("compute#metadata"), values.Fingerprint(items)
	return nil
}

// CheckZone says why a zone can never run a VM of these properties.
func (c *Controller) CheckZone(p *pb.InstanceProperties, zoneName string) error {
	if _, ok := c.Catalog.MachineIn(zoneName, p.GetMachineType()); !ok {
		return apierror.Invalid("resource.machineType", p.GetMachineType(), "Machine type with name '%s' does not exist in zone '%s'.", p.GetMachineType(), zoneName)
	}
	for _, a := range p.GuestAccelerators {
		if !slices.Contains(c.Catalog.Zones[zoneName].Accelerators, a.GetAcceleratorType()) {
			return apierror.NotFound(link.Join("zones", zoneName, "acceleratorTypes", a.GetAcceleratorType()))
		}
	}
	for i, nic := range p.NetworkInterfaces {
		if nic.GetSubnetwork() != "" && link.Path(nic.GetSubnetwork()) != network.SubnetPath(zoneName, network.NameOf(nic)) {
			return apierror.Invalid(fmt.Sprintf("resource.networkInterfaces[%d].subnetwork", i), nic.GetSubnetwork(), "The subnetwork must be in the region of zone '%s'.", zoneName)
		}
	}
	return nil
}

// NICName returns the name that Google gives a VM's index-th interface.
func NICName(index int) string { return fmt.Sprintf("nic%d", index) }
