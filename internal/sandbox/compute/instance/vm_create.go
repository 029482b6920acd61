package instance

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute/disk"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
)

// createVM makes and boots v, which has its path, blueprint and inheritance. If it fails, nothing has changed.
func (c *Controller) createVM(v *VM, staging time.Duration) error {
	p := c.properties(v)
	if err := cmp.Or(c.templates.CheckZone(p, v.zone()), c.creationFault(v), c.checkAccounts(p)); err != nil {
		return err
	}
	attachments, fresh, err := c.planDisks(v)
	if err != nil {
		return err
	}
	need := quota.Demand{}
	for _, d := range fresh {
		need.Add(d.Demand())
	}
	if err := c.checkCapacity(v, need); err != nil {
		return err
	}
	for _, d := range fresh {
		c.disks.Add(d)
	}
	v.Disks, v.Created = attachments, c.Now
	for _, a := range v.Disks {
		c.disks.ByPath[a.Disk].Users = append(c.disks.ByPath[a.Disk].Users, v.Path)
	}
	if v.ID == 0 {
		v.ID = c.NewID()
	}
	c.assignAddresses(v)
	v.Behaviour = c.disks.ByPath[v.Disks[0].Disk].Behaviour
	c.VMs[v.Path] = v
	c.boot(v, staging)
	return nil
}

// creationFault is the fault that keeps a VM from being made.
func (c *Controller) creationFault(v *VM) error {
	p := c.properties(v)
	for _, f := range c.Faults.Active {
		switch {
		case f == fault.MissingAgentPermission(f.Subject) && v.Group != "" && !slices.Contains(policy.SchedulePermissions, f.Subject):
			return apierror.Forbidden(f.Subject, guardedResource(f.Subject, v, p))
		case f == fault.OrgPolicy(f.Subject) && violates(f.Subject, p):
			return apierror.ConditionNotMet("Constraint constraints/%s violated for project %s.", strings.TrimPrefix(f.Subject, "constraints/"), link.ProjectNumber)
		case f == fault.SubnetFull(link.Region(v.zone()), f.Subject):
			for i, nic := range p.NetworkInterfaces {
				if network.NameOf(nic) == f.Subject && (i >= len(v.NICs) || v.NICs[i].Internal == "") {
					return apierror.New(http.StatusBadRequest, "ipSpaceExhausted", "IP_SPACE_EXHAUSTED",
						"IP space of '%s' is exhausted.", link.Qualified(network.SubnetPath(f.Place, f.Subject)))
				}
			}
		}
	}
	return nil
}

// guardedResource returns the resource on which making a VM needs a permission.
func guardedResource(permission string, v *VM, p *pb.InstanceProperties) string {
	switch {
	case strings.HasPrefix(permission, "compute.images."):
		return link.Path(p.Disks[0].GetInitializeParams().GetSourceImage())
	case strings.HasPrefix(permission, "compute.subnetworks."):
		return network.SubnetPath(v.zone(), network.NameOf(p.NetworkInterfaces[0]))
	}
	return v.Path
}

func violates(constraint string, p *pb.InstanceProperties) bool {
	switch strings.TrimPrefix(constraint, "constraints/") {
	case "compute.vmExternalIpAccess":
		return slices.ContainsFunc(p.NetworkInterfaces, func(nic *pb.NetworkInterface) bool { return len(nic.AccessConfigs) > 0 })
	case "compute.requireShieldedVm":
		return !p.GetShieldedInstanceConfig().GetEnableSecureBoot()
	}
	return true
}

func (c *Controller) checkAccounts(p *pb.InstanceProperties) error {
	for _, a := range p.ServiceAccounts {
		if c.accounts.Unusable(a.GetEmail()) {
			return apierror.New(http.StatusBadRequest, "invalid", "EXTERNAL_RESOURCE_NOT_FOUND", "The resource '%s' of type 'serviceAccount' was not found.", a.GetEmail())
		}
	}
	return nil
}

// checkCapacity checks that quota and the zone can take v, and whatever else it needs.
func (c *Controller) checkCapacity(v *VM, besides quota.Demand) error {
	p := c.properties(v)
	need := c.machineDemand(p)
	need.Add(besides)
	if err := c.Quota.Check(v.zone(), need); err != nil {
		return err
	}
	return c.checkStock(v.zone(), p)
}

// machineDemand is what a VM takes, its persistent disks aside.
func (c *Controller) machineDemand(p *pb.InstanceProperties) quota.Demand {
	m, _ := c.Catalog.FindMachine(p.GetMachineType())
	d := quota.Demand{"INSTANCES": 1, c.Catalog.Series[catalog.SeriesOf(m.Name)].QuotaMetric: float64(m.CPUs), gpuMetric(m.GPU): float64(m.GPUs)}
	if m.GPU == "" {
		for _, a := range p.GuestAccelerators {
			d[gpuMetric(a.GetAcceleratorType())] += float64(a.GetAcceleratorCount())
		}
	}
	for _, nic := range p.NetworkInterfaces {
		d["IN_USE_ADDRESSES"] += float64(len(nic.AccessConfigs))
	}
	for _, attached := range p.Disks {
		if template.IsScratch(attached) {
			d["LOCAL_SSD_TOTAL_GB"] += float64(catalog.DiskTypes["local-ssd"].DefaultGB)
		}
	}
	maps.DeleteFunc(d, func(metric string, amount float64) bool { return metric == "" || amount == 0 })
	return d
}

func gpuMetric(accelerator string) string {
	model := strings.TrimPrefix(strings.TrimPrefix(accelerator, "nvidia-"), "tesla-")
	return fmt.Sprintf("NVIDIA_%s_GPUS", strings.ToUpper(strings.ReplaceAll(model, "-", "_")))
}

// planDisks decides which disk each device gets. The fresh ones have yet to be added.
func (c *Controller) planDisks(v *VM) (attachments []attachment, fresh []*disk.Disk, err error) {
	for i, wanted := range c.properties(v).Disks {
		if template.IsScratch(wanted) {
			continue
		}
		a := attachment{Device: wanted.GetDeviceName(), Disk: v.disk(wanted.GetDeviceName()), AutoDelete: wanted.GetAutoDelete()}
		if wanted.Source != nil {
			a.Disk = link.Within(wanted.GetSource(), "zones/"+v.zone(), "disks")
		}
		if a.Disk != "" {
			err = c.checkAttachable(a.Disk, v, wanted.GetMode())
		} else {
			var d *disk.Disk
			if d, err = c.diskFor(v, i, wanted); err == nil {
				a.Disk, fresh = d.Path, append(fresh, d)
			}
		}
		if err != nil {
			return nil, nil, err
		}
		attachments = append(attachments, a)
	}
	return attachments, fresh, nil
}

// diskFor designs the disk that a VM's index-th entry asks for.
func (c *Controller) diskFor(v *VM, index int, wanted *pb.AttachedDisk) (*disk.Disk, error) {
	params := wanted.InitializeParams
	d, err := c.disks.Prepare(fmt.Sprintf("resource.disks[%d].initializeParams", index), params)
	if err != nil {
		return nil, err
	}
	name, scope := path.Base(v.Path), link.Scope(v.Path)
	if index > 0 {
		name = fmt.Sprintf("%s-%d", name, index)
	}
	if len(params.ReplicaZones) > 0 {
		scope = link.RegionScope(scope)
	}
	d.Path = link.Join(scope, "disks", cmp.Or(params.GetDiskName(), name))
	if c.disks.ByPath[d.Path] != nil {
		if v.Group == "" {
			return nil, apierror.AlreadyExists(d.Path)
		}
		d.Path += "-" + c.NewSuffix()
	}
	d.KeepStated(params, wanted.DiskEncryptionKey)
	return d, nil
}

// checkAttachable says why v cannot take a disk. Only readers can share one.
func (c *Controller) checkAttachable(diskPath string, v *VM, mode string) error {
	d := c.disks.ByPath[diskPath]
	if d == nil {
		return c.Missing(diskPath)
	}
	inZone := func(zoneLink string) bool { return path.Base(zoneLink) == v.zone() }
	if !inZone(link.Scope(d.Path)) && !slices.ContainsFunc(d.Stated.GetReplicaZones(), inZone) {
		return apierror.Invalid("resource.disks.source", link.Qualified(diskPath), "The disk must be in the zone of the instance.")
	}
	for _, user := range c.disks.UsersOf(d) {
		if mode != "READ_ONLY" || user == v.Path || !c.onlyReads(c.VMs[user], diskPath) {
			return apierror.InUse("disk", diskPath, user)
		}
	}
	return nil
}

func (c *Controller) onlyReads(v *VM, diskPath string) bool {
	return v != nil && slices.ContainsFunc(c.properties(v).Disks, func(d *pb.AttachedDisk) bool {
		return v.disk(d.GetDeviceName()) == diskPath && d.GetMode() == "READ_ONLY"
	})
}

func (c *Controller) assignAddresses(v *VM) {
	nics := c.properties(v).NetworkInterfaces
	inherited := v.NICs
	v.NICs = make([]addresses, len(nics))
	copy(v.NICs, inherited)
	for i, nic := range nics {
		held := &v.NICs[i]
		held.Internal = cmp.Or(held.Internal, c.networks.LiteralIP(nic.GetNetworkIP()))
		if held.Internal == "" {
			held.Internal = c.networks.AllocateIP(c.networks.SubnetPrefix(v.zone(), network.NameOf(nic)))
		}
		if len(nic.AccessConfigs) == 0 {
			held.External = ""
			continue
		}
		held.External = cmp.Or(held.External, nic.AccessConfigs[0].GetNatIP())
		if held.External == "" {
			held.External = c.networks.AllocateIP(network.ExternalPrefix)
		}
	}
}

// applyBlueprint gives a VM a new blueprint in place, attaching and detaching disks to match.
func (c *Controller) applyBlueprint(v *VM, shapeKey string) error {
	next := *v
	next.Blueprint = shapeKey
	if v.Own != nil {
		next.Disks = nil // its properties name every disk
	}
	for _, a := range v.Disks {
		c.detach(v, a.Disk)
	}
	attachments, fresh, err := c.planDisks(&next)
	if err == nil {
		for _, d := range fresh {
			c.disks.Add(d)
		}
		for _, a := range v.Disks {
			if v.Own == nil && a.AutoDelete && !slices.ContainsFunc(attachments, func(b attachment) bool { return b.Disk == a.Disk }) {
				c.disks.Drop(c.disks.ByPath[a.Disk])
			}
		}
		if v.Halting.IsZero() {
			c.Quota.Refund(v.zone(), c.machineDemand(c.properties(v)))
			c.Quota.Charge(v.zone(), c.machineDemand(c.properties(&next)))
		}
		v.Blueprint, v.Disks = shapeKey, attachments
	}
	for _, a := range v.Disks {
		c.disks.ByPath[a.Disk].Users = append(c.disks.ByPath[a.Disk].Users, v.Path)
	}
	return err
}
