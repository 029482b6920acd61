package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// A description is an Instance split into what a template could hold and the rest.
type description struct {
	properties *pb.InstanceProperties
	own        *pb.Instance
}

// describe checks an Instance. Unlike a template, it must name things by zonal links.
func (c *Cloud) describe(scope string, in *pb.Instance) (description, error) {
	p := &pb.InstanceProperties{}
	copyShared(in, p)
	var problem error
	shorten := func(field string, value **string, collection string) {
		target, err := c.refer("resource."+field, **value, collection)
		if err == nil && scopeOf(target) != scope && scopeOf(target) != "regions/"+regionOf(scope) {
			err = invalid("resource."+field, **value, "The resource must be in '%s'.", scope)
		}
		*value, problem = new(path.Base(**value)), cmp.Or(problem, err)
	}
	fill(&p.MachineType, "")
	shorten("machineType", &p.MachineType, "machineTypes")
	for _, a := range p.GuestAccelerators {
		fill(&a.AcceleratorType, "")
		shorten("guestAccelerators.acceleratorType", &a.AcceleratorType, "acceleratorTypes")
	}
	for i, d := range p.Disks {
		if d.GetInitializeParams().GetDiskType() != "" {
			shorten(fmt.Sprintf("disks[%d].initializeParams.diskType", i), &d.InitializeParams.DiskType, "diskTypes")
		}
		if d.Source != nil {
			_, err := c.refer(fmt.Sprintf("resource.disks[%d].source", i), d.GetSource(), "disks")
			problem = cmp.Or(problem, err)
		}
		problem = cmp.Or(problem, c.checkDiskPolicies(scope, d.GetInitializeParams().GetResourcePolicies()))
	}
	if host := in.GetHostname(); host != "" && !strings.Contains(host, ".") {
		return description{}, invalid("resource.hostname", host, "Must be a fully qualified domain name.")
	}
	own := &pb.Instance{Hostname: in.Hostname, DeletionProtection: in.DeletionProtection, DisplayDevice: in.DisplayDevice}
	return description{p, own}, cmp.Or(problem, c.settleProperties("resource", "regions/"+regionOf(scope), p),
		c.catalog.fitsZone(p, path.Base(scope)), c.checkInstancePolicies(scope, p.ResourcePolicies))
}

func (c *Cloud) checkInstancePolicies(scope string, links []string) error {
	policies, err := c.findPolicies(scope, links)
	if err != nil {
		return err
	}
	schedules := 0
	for _, p := range policies {
		if schedules += count(p.InstanceSchedulePolicy != nil); schedules > 1 || p.SnapshotSchedulePolicy != nil {
			return invalid("resource.resourcePolicies", p.GetName(), "An instance takes one instance schedule, and no snapshot schedule.")
		}
	}
	if schedules > 0 && slices.ContainsFunc(schedulePermissions, func(p string) bool { return c.has(MissingAgentPermission(p)) }) {
		return conditionNotMet("Compute Engine System service account service-%s@compute-system.iam.gserviceaccount.com needs to have "+
			"[compute.instances.start,compute.instances.stop] permissions applied in order to perform this operation.", ProjectNumber)
	}
	return nil
}

// checkAddresses refuses an address that another VM has, and an external one that is not the project's.
func (c *Cloud) checkAddresses(vmPath string, p *pb.InstanceProperties) error {
	for _, nic := range p.NetworkInterfaces {
		wanted := []string{c.literal(nic.GetNetworkIP())}
		for _, access := range nic.AccessConfigs {
			if ip := access.GetNatIP(); ip != "" && c.reservation(ip) == "" && c.holder(ip) != vmPath {
				return invalid("resource.networkInterfaces.accessConfigs.natIP", ip, "The specified external IP address was not found in this region.")
			}
			wanted = append(wanted, access.GetNatIP())
		}
		for _, ip := range wanted {
			if ip != "" && c.holder(ip) != "" && c.holder(ip) != vmPath {
				return invalid("resource.networkInterfaces", ip, "The IP address is already being used by another resource.")
			}
		}
	}
	return nil
}

// keep stores the properties of a VM that shares them with no other, and returns their key.
func (c *Cloud) keep(p *pb.InstanceProperties) string {
	key := fmt.Sprint(c.newID())
	c.Shapes[key] = &shape{Properties: p}
	return key
}

func (c *Cloud) insertInstance(r *call) (change, error) {
	in := &pb.Instance{}
	if err := c.decodeNew(r, in); err != nil {
		return nil, err
	}
	d, err := c.describe(r.Scope, in)
	if err != nil {
		return nil, err
	}
	return func() error {
		defer c.forgetUnusedShapes()
		return c.launch(&vm{Path: r.path(), ID: r.NewID, Shape: c.keep(d.properties), Own: &ownSettings{Fields: d.own}}, 0)
	}, c.checkAddresses(r.path(), d.properties)
}

// anyInstance is [existing] for calls that a group's VM takes too. Its group then repairs it.
func (c *Cloud) anyInstance(do func(*call, *vm) (change, error)) mutation {
	return existing(c, c.VMs, func(r *call, v *vm) (change, error) {
		commit, err := do(r, v)
		return func() error {
			if g := c.Groups[v.Group]; g != nil {
				defer c.step(g)
			}
			return commit()
		}, err
	})
}

func (c *Cloud) deleteInstance(_ *call, v *vm) (change, error) {
	if v.Own != nil && v.Own.Fields.GetDeletionProtection() {
		return nil, badRequest("badRequest", "Invalid resource usage: 'Resource cannot be deleted if it's protected against deletion.'.")
	}
	return certain(func() {
		for _, set := range c.Unmanaged {
			set.VMs = slices.DeleteFunc(set.VMs, func(member string) bool { return member == v.Path })
		}
		if g := c.Groups[v.Group]; g != nil {
			c.retire(g, g.member(v.Path), v)
		} else {
			c.destroy(v)
		}
		c.forgetUnusedShapes()
	}), nil
}

func (c *Cloud) stopInstance(r *call, v *vm) (change, error) {
	if slices.ContainsFunc(c.properties(v).Disks, isScratch) && !r.Query.Has("discardLocalSsd") {
		return nil, badRequest("badRequest", "VM has a Local SSD attached but an undefined value for `discardLocalSsd`.")
	}
	return certain(func() { c.halt(v, 0) }), nil
}

func (c *Cloud) startInstance(_ *call, v *vm) (change, error) {
	return func() error { return c.start(v) }, nil
}

func (c *Cloud) start(v *vm) error {
	if v.Halting.IsZero() {
		return nil
	}
	if err := cmp.Or(c.checkAccounts(c.properties(v)), c.findRoom(v, nil)); err != nil {
		return err
	}
	c.boot(v, 0)
	return nil
}

func (c *Cloud) resetInstance(_ *call, v *vm) (change, error) {
	if v.status(c.Now) != running {
		return nil, notReady(v.Path)
	}
	return certain(func() {
		c.halt(v, 0)
		c.boot(v, 0)
	}), nil
}

// disruptionOf says what it takes to change a VM: replace means that it cannot be done.
func disruptionOf(from, to description) disruption {
	a, b := proto.CloneOf(from.properties), proto.CloneOf(to.properties)
	fixed := func(d description) string {
		p := d.properties
		scratchDisks := slices.DeleteFunc(slices.Clone(p.Disks), func(d *pb.AttachedDisk) bool { return !isScratch(d) })
		return fmt.Sprint(d.own.GetHostname(), confidentialType(p), len(p.NetworkInterfaces), len(scratchDisks), pathOf(p.Disks[0].GetSource()))
	}
	if fixed(from) != fixed(to) {
		return replace
	}
	for _, p := range []*pb.InstanceProperties{a, b} {
		p.Metadata, p.Labels, p.Tags, p.Description, p.Disks, p.ResourcePolicies, p.CanIpForward = nil, nil, nil, nil, nil, nil, nil
		p.Scheduling.AutomaticRestart, p.Scheduling.OnHostMaintenance = nil, nil
		for _, nic := range p.NetworkInterfaces {
			nic.AccessConfigs, nic.AliasIpRanges, nic.Fingerprint = nil, nil, nil
		}
	}
	if proto.Equal(a, b) && from.own.DisplayDevice.GetEnableDisplay() == to.own.DisplayDevice.GetEnableDisplay() {
		return refresh
	}
	return restart
}

// An edit changes an Instance as the API shows it.
type edit func(r *call, in *pb.Instance) error

// revise makes a mutation of an edit. Only instances.update can be allowed to restart the VM by itself.
func (c *Cloud) revise(apply edit) mutation {
	return existing(c, c.VMs, func(r *call, v *vm) (change, error) {
		if v.Own == nil {
			return nil, noRoute("changes to one VM of a managed group")
		}
		in := proto.CloneOf(c.showInstance(v))
		from, _ := c.describe(r.Scope, in) // only what it becomes has to be valid
		if err := apply(r, in); err != nil {
			return nil, err
		}
		to, err := c.describe(r.Scope, in)
		if err != nil {
			return nil, err
		}
		how := disruptionOf(from, to)
		restarts := how == restart && v.Halting.IsZero()
		switch {
		case how == replace:
			return nil, invalid("resource", r.Name, "The hostname, boot disk, local SSDs, confidential settings and number of interfaces cannot be changed.")
		case restarts && r.Verb != "":
			return nil, notReady(v.Path)
		case restarts && r.Query.Get("mostDisruptiveAllowedAction") != "RESTART":
			return nil, invalid("mostDisruptiveAllowedAction", r.Query.Get("mostDisruptiveAllowedAction"), "The update needs the action RESTART.")
		}
		return func() error { return c.become(v, to, restarts) }, c.checkAddresses(v.Path, to.properties)
	})
}

func (c *Cloud) become(v *vm, to description, restarts bool) error {
	defer c.forgetUnusedShapes()
	if err := c.checkAccounts(to.properties); err != nil {
		return err
	}
	if restarts {
		c.halt(v, 0)
	}
	if err := c.reshape(v, c.keep(to.properties)); err != nil {
		return err
	}
	v.Own.Fields, v.NICs = to.own, nil
	c.assignAddresses(v)
	if restarts {
		return c.start(v)
	}
	return nil
}
