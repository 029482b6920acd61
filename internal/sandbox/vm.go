package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// A shape is what VMs are made from: properties in a template's form, with
// bare names. A group's VMs share theirs, and it outlives the template.
type shape struct {
	Template   string `json:",omitempty"`
	Config     string `json:",omitempty"` // identifies the all-instances configuration merged in
	Properties *pb.InstanceProperties
}

// A vm exists. Its status follows from its times, so it needs no events.
type vm struct {
	Path  string
	ID    uint64
	Shape string // key of state.Shapes
	Group string `json:",omitempty"`
	belongings
	Own *ownSettings `json:",omitempty"` // nil in a managed group

	Created   time.Time
	Running   time.Time // when STAGING ends
	Ready     time.Time // when the application has started
	Halting   time.Time `json:",omitzero"` // when STOPPING begins
	Halted    time.Time `json:",omitzero"`
	Sickened  time.Time `json:",omitzero"` // when the application fails
	Behaviour Behaviour `json:",omitempty"`
}

// belongings are what a VM holds, and may hand to the VM that replaces it.
type belongings struct {
	Disks []attachment `json:",omitempty"`
	NICs  []addresses  `json:",omitempty"`
}

type attachment struct {
	Device, Disk string
	AutoDelete   bool `json:",omitempty"`
}

type addresses struct {
	Internal string `json:",omitempty"`
	External string `json:",omitempty"`
}

func (b belongings) disk(device string) string {
	for _, a := range b.Disks {
		if a.Device == device {
			return a.Disk
		}
	}
	return ""
}

const (
	running    = "RUNNING"
	terminated = "TERMINATED"
)

func (v *vm) zone() string { return path.Base(scopeOf(v.Path)) }

func (v *vm) status(now time.Time) string {
	switch {
	case !v.Halting.IsZero() && now.Before(v.Halted):
		return "STOPPING"
	case !v.Halting.IsZero():
		return terminated
	case now.Before(v.Running):
		return "STAGING"
	}
	return running
}

// serves is the truth, whether or not a health check can see it.
func (v *vm) serves(now time.Time) bool {
	return v != nil && v.Halting.IsZero() && !now.Before(v.Ready) && (v.Sickened.IsZero() || now.Before(v.Sickened))
}

func (c *Cloud) properties(v *vm) *pb.InstanceProperties { return c.Shapes[v.Shape].Properties }

// boot starts a VM, which is RUNNING after staging and ready half a boot delay later.
func (c *Cloud) boot(v *vm, staging time.Duration) {
	v.Running = c.Now.Add(staging)
	v.Ready = v.Running.Add(c.opts.BootDelay / 2)
	v.Halting, v.Halted, v.Sickened = time.Time{}, time.Time{}, time.Time{}
	switch v.Behaviour {
	case Broken:
		v.Sickened = v.Ready
	case Flaky:
		v.Sickened = v.Ready.Add(flakyLifetime)
	}
	c.charge(v.zone(), c.catalog.machineDemand(c.properties(v)))
}

// halt stops a VM, if it exists and has not been stopped already.
func (c *Cloud) halt(v *vm, takes time.Duration) {
	if v != nil && v.Halting.IsZero() {
		v.Halting, v.Halted = c.Now, c.Now.Add(takes)
		c.refund(v.zone(), c.catalog.machineDemand(c.properties(v)))
	}
}

// launch makes and boots v, which has its path, shape and inheritance. If it fails, nothing has changed.
func (c *Cloud) launch(v *vm, staging time.Duration) error {
	p := c.properties(v)
	if err := cmp.Or(c.catalog.fitsZone(p, v.zone()), c.creationFault(v), c.checkAccounts(p)); err != nil {
		return err
	}
	attachments, fresh, err := c.layOutDisks(v)
	if err != nil {
		return err
	}
	need := demand{}
	for _, d := range fresh {
		need.add(d.demand())
	}
	if err := c.findRoom(v, need); err != nil {
		return err
	}
	for _, d := range fresh {
		c.addDisk(d)
	}
	v.Disks, v.Created = attachments, c.Now
	for _, a := range v.Disks {
		c.Disks[a.Disk].Users = append(c.Disks[a.Disk].Users, v.Path)
	}
	if v.ID == 0 {
		v.ID = c.newID()
	}
	c.assignAddresses(v)
	v.Behaviour = c.Disks[v.Disks[0].Disk].Behaviour
	c.VMs[v.Path] = v
	c.boot(v, staging)
	return nil
}

const zoneExhausted = "ZONE_RESOURCE_POOL_EXHAUSTED"

// findRoom checks that quota and the zone can take v, and whatever else it needs.
func (c *Cloud) findRoom(v *vm, besides demand) error {
	p := c.properties(v)
	need := c.catalog.machineDemand(p)
	need.add(besides)
	if err := c.afford(v.zone(), need); err != nil {
		return err
	}
	if c.soldOut(v.zone(), p) {
		return refusal(http.StatusServiceUnavailable, "backendError", zoneExhausted,
			"The zone '%s' does not have enough resources available to fulfill the request.  Try a different zone, or try again later.",
			qualified("zones/"+v.zone()))
	}
	return nil
}

// soldOut also holds where a zone lacks a confidential technology: Google reports that as a stock-out.
func (c *Cloud) soldOut(zoneName string, p *pb.InstanceProperties) bool {
	technology := confidentialType(p)
	return c.has(StockOut(zoneName, seriesOf(p.GetMachineType()))) || c.has(StockOut(zoneName, "")) ||
		technology != "" && !c.catalog.zones[zoneName].protects(p.GetMachineType(), technology)
}

// layOutDisks decides which disk each device gets. The fresh ones have yet to be added.
func (c *Cloud) layOutDisks(v *vm) (attachments []attachment, fresh []*disk, err error) {
	for i, wanted := range c.properties(v).Disks {
		if isScratch(wanted) {
			continue
		}
		a := attachment{Device: wanted.GetDeviceName(), Disk: v.disk(wanted.GetDeviceName()), AutoDelete: wanted.GetAutoDelete()}
		if a.Disk == "" && wanted.Source != nil {
			a.Disk = placed(wanted.GetSource(), "zones/"+v.zone(), "disks")
		}
		if a.Disk != "" {
			err = c.attachable(a.Disk, v, wanted.GetMode())
		} else {
			var d *disk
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
func (c *Cloud) diskFor(v *vm, index int, wanted *pb.AttachedDisk) (*disk, error) {
	params := wanted.InitializeParams
	d, err := c.designDisk(fmt.Sprintf("resource.disks[%d].initializeParams", index), params)
	if err != nil {
		return nil, err
	}
	name, scope := path.Base(v.Path), scopeOf(v.Path)
	if index > 0 {
		name = fmt.Sprintf("%s-%d", name, index)
	}
	if len(params.ReplicaZones) > 0 {
		scope = "regions/" + regionOf(scope)
	}
	d.Path = join(scope, "disks", cmp.Or(params.GetDiskName(), name))
	if c.Disks[d.Path] != nil {
		if v.Group == "" {
			return nil, alreadyExists(d.Path)
		}
		d.Path += "-" + c.newSuffix()
	}
	d.describe(params, wanted.DiskEncryptionKey)
	return d, nil
}

func (c *Cloud) assignAddresses(v *vm) {
	nics := c.properties(v).NetworkInterfaces
	inherited := v.NICs
	v.NICs = make([]addresses, len(nics))
	copy(v.NICs, inherited)
	for i, nic := range nics {
		held := &v.NICs[i]
		if held.Internal = cmp.Or(held.Internal, c.literal(nic.GetNetworkIP())); held.Internal == "" {
			held.Internal = c.lease(c.catalog.subnetPrefix(v.zone(), networkOf(nic)))
		}
		if len(nic.AccessConfigs) == 0 {
			held.External = ""
		} else if held.External = cmp.Or(held.External, nic.AccessConfigs[0].GetNatIP()); held.External == "" {
			held.External = c.lease(externalPrefix)
		}
	}
}

// destroy removes a VM, and those of its disks that are marked to go with it.
func (c *Cloud) destroy(v *vm) {
	c.halt(v, 0)
	for _, a := range v.Disks {
		c.detach(v, a.Disk)
		if d := c.Disks[a.Disk]; a.AutoDelete && len(d.Users) == 0 {
			c.removeDisk(d)
		}
	}
	delete(c.VMs, v.Path)
}

func (c *Cloud) detach(v *vm, diskPath string) {
	d := c.Disks[diskPath]
	d.Users = slices.DeleteFunc(d.Users, func(user string) bool { return user == v.Path })
}
