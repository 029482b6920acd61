package instance

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// A blueprint is what VMs are made from: properties in a template's form, with
// bare names. A group's VMs share theirs, and it outlives the template.
type blueprint struct {
	Template   string `json:",omitempty"`
	Config     string `json:",omitempty"` // identifies the all-instances configuration merged in
	Selected   string `json:",omitempty"` // the machine type, if instance flexibility chose it
	State      string `json:",omitempty"` // identifies the per-instance configuration merged in
	Properties *pb.InstanceProperties
}

// A VM exists. Its status follows from its times, so it needs no events.
type VM struct {
	Path      string
	ID        uint64
	Blueprint string `json:"Shape"` // a key of Controller.blueprints
	Group     string `json:",omitempty"`
	vmResources
	Own *ownSettings `json:",omitempty"` // nil in a managed group

	Created   time.Time
	Running   time.Time       // when STAGING ends
	Ready     time.Time       // when the application has started
	Halting   time.Time       `json:",omitzero"` // when STOPPING begins
	Halted    time.Time       `json:",omitzero"`
	AppFails  time.Time       `json:"Sickened,omitzero"` // when the application fails
	Behaviour image.Behaviour `json:",omitempty"`

	Reservation string `json:",omitempty"` // the one that it consumes while it runs
}

// vmResources are what a VM holds, and may hand to the VM that replaces it.
type vmResources struct {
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

func (b vmResources) disk(device string) string {
	return values.Find(b.Disks, func(a attachment) bool { return a.Device == device }).Disk
}

const (
	running    = "RUNNING"
	terminated = "TERMINATED"
)

func (v *VM) zone() string { return path.Base(link.Scope(v.Path)) }

func (v *VM) status(now time.Time) string {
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
func (v *VM) serves(now time.Time) bool {
	return v != nil && v.Halting.IsZero() && !now.Before(v.Ready) && (v.AppFails.IsZero() || now.Before(v.AppFails))
}

func (c *Controller) properties(v *VM) *pb.InstanceProperties {
	return c.blueprints[v.Blueprint].Properties
}

// boot starts a VM, which is RUNNING after staging and ready half a boot delay later.
func (c *Controller) boot(v *VM, staging time.Duration) {
	v.Running = c.Now.Add(staging)
	v.Ready = v.Running.Add(c.BootDelay / 2)
	v.Halting, v.Halted, v.AppFails = time.Time{}, time.Time{}, v.Behaviour.FailsAt(v.Ready)
	c.Quota.Charge(v.zone(), c.machineDemand(c.properties(v)))
	v.Reservation = c.reservations.Consume(c.properties(v), v.zone())
}

// stop stops a VM, if it exists and has not been stopped already.
func (c *Controller) stop(v *VM, takes time.Duration) {
	if v != nil && v.Halting.IsZero() {
		v.Halting, v.Halted = c.Now, c.Now.Add(takes)
		c.Quota.Refund(v.zone(), c.machineDemand(c.properties(v)))
		c.reservations.Release(v.Reservation)
		v.Reservation = ""
	}
}

// destroy removes a VM, and those of its disks that are marked to go with it.
func (c *Controller) destroy(v *VM) {
	c.stop(v, 0)
	for _, a := range v.Disks {
		c.detach(v, a.Disk)
		if d := c.disks.ByPath[a.Disk]; a.AutoDelete && len(d.Users) == 0 {
			c.disks.Drop(d)
		}
	}
	delete(c.VMs, v.Path)
}

func (c *Controller) detach(v *VM, diskPath string) {
	d := c.disks.ByPath[diskPath]
	d.Users = slices.DeleteFunc(d.Users, func(user string) bool { return user == v.Path })
}

// Probe is what a check of one port makes of a VM, which may not exist.
func (c *Controller) Probe(v *VM, port int32) string {
	switch {
	case v == nil || v.status(c.Now) != running:
		return healthcheck.Unknown
	case c.Now.Before(v.Ready) || !v.Behaviour.ListensOn(port) || !c.networks.AdmitsProbes(network.NameOf(c.properties(v).NetworkInterfaces[0])):
		return healthcheck.TimedOut
	case v.serves(c.Now):
		return healthcheck.Healthy
	}
	return healthcheck.Unhealthy
}

// vmWithIP returns the VM that has an IP address, or "".
func (c *Controller) vmWithIP(ip string) string {
	return values.FirstKey(c.VMs, func(v *VM) bool {
		return slices.ContainsFunc(v.NICs, func(held addresses) bool { return held.Internal == ip || held.External == ip })
	})
}

// addBlueprint stores the properties of a VM that shares them with no other, and returns their key.
func (c *Controller) addBlueprint(p *pb.InstanceProperties) string {
	key := fmt.Sprint(c.NewID())
	c.blueprints[key] = &blueprint{Properties: p}
	return key
}

func (c *Controller) forgetUnusedBlueprints() {
	used := map[string]bool{}
	for _, v := range c.VMs {
		used[v.Blueprint] = true
	}
	for _, g := range c.Groups {
		for _, m := range slices.Concat(g.Members, g.Stopped) {
			used[m.Blueprint] = true
		}
	}
	maps.DeleteFunc(c.blueprints, func(key string, _ *blueprint) bool { return !used[key] })
}
