// Package instance simulates VMs, instance groups and autoscalers. They are one
// simulation: a managed group makes and repairs VMs, and reacts to all that
// befalls them. [Controller.Step] is the loop that moves a group on.
package instance

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/disk"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/compute/reservation"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/iam"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the VMs and their groups. Its maps are keyed by path, blueprints aside.
type Controller struct {
	*compute.API
	networks  *network.Controller
	policies  *policy.Controller
	disks     *disk.Controller
	templates *template.Controller
	checks    *healthcheck.Controller
	accounts  *iam.Controller

	reservations *reservation.Controller

	VMs         map[string]*VM
	Groups      map[string]*Group
	unmanaged   map[string]*Set
	autoscalers map[string]*pb.Autoscaler
	blueprints  map[string]*blueprint

	// DrainTime says how long an instance group's VMs finish their connections before they stop. The balancers set it.
	DrainTime func(instanceGroup string) time.Duration

	readings  Readings
	wakeups   []wakeup // by time, then by path
	observers []func(Snapshot)
}

// New adds the routes and the state of the package to api.
func New(api *compute.API, networks *network.Controller, policies *policy.Controller, disks *disk.Controller,
	templates *template.Controller, checks *healthcheck.Controller, accounts *iam.Controller, readings Readings) *Controller {
	c := &Controller{
		API: api, networks: networks, policies: policies, disks: disks,
		templates: templates, checks: checks, accounts: accounts, readings: readings, reservations: reservation.New(api),
	}
	c.blueprints = sim.KeepMap[*blueprint](c.World, "Shapes")
	c.templates.OnDelete, c.checks.OnChange = c.forgetUnusedBlueprints, c.stepGroupsOf
	c.AddEvents(c.nextWakeup)
	c.serveVMs()
	c.serveGroups()
	c.serveResizeRequests()
	c.serveAdvice()
	c.serveMembers()
	return c
}

func (c *Controller) serveVMs() {
	c.VMs = compute.ServeKept(c.API, "VMs", "instances", "instance", link.InZone, c.showInstance)
	c.Mutate("POST instances", compute.Inserting(c.API, c.insertInstance))
	c.Mutate("DELETE instances/*", c.onVM(c.deleteInstance))
	c.Mutate("POST instances/*/start", c.onVM(c.startInstance))
	c.Mutate("POST instances/*/stop", c.onVM(c.stopInstance))
	c.Mutate("POST instances/*/reset", c.onVM(c.resetInstance))
	for route, apply := range instanceEdits {
		c.Mutate(route, c.editing(apply))
	}
	c.Handle("GET instances/*/serialPort", compute.Reading(c.VMs, c.getSerialPortOutput))
	c.Handle("GET instances/*/getIamPolicy", compute.Reading(c.VMs, getIAMPolicy))
	c.Handle("POST instances/*/setIamPolicy", compute.Reading(c.VMs, c.setIAMPolicy))
	c.AddUser("addresses", func(address string) string { return c.vmWithIP(c.networks.Addresses[address].GetAddress()) })
	c.AddUser("resourcePolicies", func(resource string) string {
		return values.FirstKey(c.VMs, func(v *VM) bool {
			return slices.Contains(policy.Links(v.zone(), c.properties(v).ResourcePolicies), *link.To(resource))
		})
	})
}

func (c *Controller) serveGroups() {
	c.Groups = compute.ServeKept(c.API, "Groups", "instanceGroupManagers", "instanceGroupManager", link.InZone|link.InRegion, c.showGroup)
	c.Mutate("POST instanceGroupManagers", compute.Inserting(c.API, c.insertGroup))
	c.Mutate("PATCH instanceGroupManagers/*", c.onGroup(c.patchGroup))
	c.Mutate("DELETE instanceGroupManagers/*", c.onGroup(c.deleteGroup))
	c.Mutate("POST instanceGroupManagers/*/resize", c.onGroup(c.resizeGroup))
	c.Mutate("POST instanceGroupManagers/*/setInstanceTemplate", c.onGroup(rest.WithBody(c.setInstanceTemplate)))
	c.Mutate("POST instanceGroupManagers/*/setTargetPools", c.onGroup(rest.WithBody(setTargetPools)))
	c.Mutate("POST instanceGroupManagers/*/applyUpdatesToInstances", c.onGroup(rest.WithBody(c.applyUpdates)))
	c.Mutate("POST instanceGroupManagers/*/recreateInstances", c.onGroup(rest.WithBody(c.recreateInstances)))
	c.Mutate("POST instanceGroupManagers/*/deleteInstances", c.onGroup(rest.WithBody(c.deleteInstances)))
	c.Handle("POST instanceGroupManagers/*/listManagedInstances", compute.Reading(c.Groups, c.listManagedInstances))
	c.Handle("GET instanceGroupManagers/*/listErrors", compute.Reading(c.Groups, c.listErrors))
	c.AddUser("instanceTemplates", func(resource string) string {
		named := func(v *pb.InstanceGroupManagerVersion) bool { return link.Path(v.GetInstanceTemplate()) == resource }
		return values.FirstKey(c.Groups, func(g *Group) bool { return slices.ContainsFunc(g.Spec.Versions, named) })
	})
	c.AddUser("healthChecks", func(check string) string {
		return values.FirstKey(c.Groups, func(g *Group) bool { return link.Path(g.healing().GetHealthCheck()) == check })
	})

	c.unmanaged = sim.KeepMap[*Set](c.World, "Unmanaged")
	c.Serve("instanceGroups", c.instanceGroups())
	c.Mutate("POST instanceGroups", c.insertInstanceGroup)
	c.Mutate("DELETE instanceGroups/*", c.unlessManaged(compute.Deleting(c.API, c.unmanaged)))
	c.Mutate("POST instanceGroups/*/addInstances", c.unlessManaged(compute.Existing(c.API, c.unmanaged, rest.WithBody(c.changeMembers))))
	c.Mutate("POST instanceGroups/*/removeInstances", c.unlessManaged(compute.Existing(c.API, c.unmanaged, rest.WithBody(c.changeMembers))))
	c.Mutate("POST instanceGroups/*/setNamedPorts", c.setNamedPorts)
	c.Handle("POST instanceGroups/*/listInstances", c.listGroupInstances)

	c.autoscalers = compute.ServeKept(c.API, "Autoscalers", "autoscalers", "autoscaler", link.InZone|link.InRegion, c.showAutoscaler)
	c.Mutate("POST autoscalers", compute.Inserting(c.API, c.insertAutoscaler))
	c.Mutate("PUT autoscalers", c.changeAutoscaler)
	c.Mutate("PATCH autoscalers", c.changeAutoscaler)
	c.Mutate("DELETE autoscalers/*", compute.Existing(c.API, c.autoscalers, c.deleteAutoscaler))
}

// Restore supplies what a state saved by an earlier release lacks, and has every group take a step.
func (c *Controller) Restore() {
	for _, g := range c.Groups {
		if g.Shares == nil {
			g.inferShares()
		}
		c.schedule(g, c.Now)
	}
}

// FindGroup finds a managed group by its name, path or link.
func (c *Controller) FindGroup(name string) (*Group, error) { return named(c.Groups, "group", name) }

// named finds a resource by its name, path or link.
func named[T any](stored map[string]*T, noun, name string) (*T, error) {
	if found := stored[link.Path(name)]; found != nil {
		return found, nil
	}
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(stored)), func(key string) bool { return path.Base(key) != name })
	if len(keys) != 1 {
		return nil, fmt.Errorf("the sandbox has %d %ss named %q", len(keys), noun, name)
	}
	return stored[keys[0]], nil
}

// SetHealth makes a VM's application fail or recover.
func (c *Controller) SetHealth(vmName string, serving bool) error {
	v, err := named(c.VMs, "VM", vmName)
	if err != nil {
		return err
	}
	v.AppFails = c.Now
	if serving {
		v.AppFails = time.Time{}
	}
	return nil
}

// DiskOf returns the disk that a VM has under a device name.
func (c *Controller) DiskOf(vmName, device string) (*disk.Disk, error) {
	v, err := named(c.VMs, "VM", vmName)
	if err != nil {
		return nil, err
	}
	if v.disk(device) == "" {
		return nil, fmt.Errorf("the VM %s has no disk %q", vmName, device)
	}
	return c.disks.ByPath[v.disk(device)], nil
}

// Preempt stops a VM as Google would.
func (c *Controller) Preempt(vmName string) error {
	v, err := named(c.VMs, "VM", vmName)
	if err != nil {
		return err
	}
	c.Operations.RecordSystemEvent("compute.instances.preempted", v.Path, v.ID, "Instance was preempted.")
	c.stop(v, 0)
	return nil
}
