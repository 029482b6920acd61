package sandbox

import (
	"fmt"
	"slices"

	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/iam"
	"drover/internal/sandbox/quota"
)

type (
	// A Fault is something wrong with the cloud, from [Cloud.Inject] until [Cloud.Lift].
	Fault = fault.Fault
	// Behaviour is how the application on an image fares once it has booted.
	Behaviour = image.Behaviour
	// Readings choose among behaviours that Google's documents leave open.
	Readings = instance.Readings
	// A Snapshot is the truth about a group, whatever its health check can see.
	Snapshot = instance.Snapshot
	// VMState is one VM of a [Snapshot].
	VMState = instance.VMState
	// A Binding gives members a role in the project's IAM policy.
	Binding = iam.Binding
	// A Condition limits a [Binding].
	Condition = iam.Condition
)

// The behaviours that tests give their own images. Package [image] describes them.
const (
	Sound  = image.Sound
	Broken = image.Broken
)

// The faults, which package [fault] describes.
var (
	StockOut               = fault.StockOut
	SubnetFull             = fault.SubnetFull
	OrgPolicy              = fault.OrgPolicy
	MissingPermission      = fault.MissingPermission
	MissingHostPermission  = fault.MissingHostPermission
	MissingAgentPermission = fault.MissingAgentPermission
	APIDisabled            = fault.APIDisabled
	ServiceDisabled        = fault.ServiceDisabled
	ServiceDisabledFor     = fault.ServiceDisabledFor
	BillingDisabled        = fault.BillingDisabled
	ServicePerimeter       = fault.ServicePerimeter
	RateLimited            = fault.RateLimited
	Outage                 = fault.Outage
	Unreachable            = fault.Unreachable
	DiskHeld               = fault.DiskHeld
	FailingSnapshots       = fault.FailingSnapshots
	NoHealthCheckFirewall  = fault.NoHealthCheckFirewall
	SilentBalancer         = fault.SilentBalancer
	StuckOperations        = fault.StuckOperations
)

// change makes a change from outside the API, and saves it.
func (c *Cloud) change(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	if err := do(); err != nil {
		return err
	}
	return c.api.Save()
}

// changeAndStep is [Cloud.change] for a change that any group may have to react to.
func (c *Cloud) changeAndStep(do func() error) error {
	return c.change(func() error {
		err := do()
		if err == nil {
			c.instances.StepAll()
		}
		return err
	})
}

// Inject starts a fault.
func (c *Cloud) Inject(f Fault) error {
	return c.changeAndStep(func() error {
		c.api.Faults.Active = append(c.api.Faults.Active, f)
		return nil
	})
}

// Lift ends a fault.
func (c *Cloud) Lift(f Fault) error {
	return c.changeAndStep(func() error {
		if !c.api.Faults.Has(f) {
			return fmt.Errorf("the sandbox has no fault %v", f)
		}
		c.api.Faults.Active = slices.DeleteFunc(c.api.Faults.Active, func(other Fault) bool { return other == f })
		if f == fault.StuckOperations() {
			c.api.Operations.ReleaseStuck()
		}
		return nil
	})
}

// SetQuota sets the limit of a metric, such as "CPUS", in a region or in "global".
func (c *Cloud) SetQuota(region, metric string, limit float64) error {
	return c.changeAndStep(func() error {
		c.api.Quota.SetLimit(region, metric, limit)
		return nil
	})
}

// RateUsage says how near the calls so far have come to the rate quotas.
func (c *Cloud) RateUsage() quota.RateUsage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rates.Usage
}

// FailNextOperation makes the next operation whose target's path contains
// match end DONE with an error code, such as "INTERNAL_ERROR", and no effect.
func (c *Cloud) FailNextOperation(match, code string) error {
	return c.changeAndStep(func() error {
		c.api.Faults.FailNext(match, code)
		return nil
	})
}

// AddImage adds an image to the project, as the newest of its family, which may be "".
func (c *Cloud) AddImage(name, family string, b Behaviour) error {
	return c.changeAndStep(func() error { return c.images.Add(name, family, b) })
}

// DeleteImage deletes one of the project's images, whatever templates name it.
func (c *Cloud) DeleteImage(name string) error {
	return c.changeAndStep(func() error { return c.images.Delete(name) })
}

// SetHealth makes a VM's application fail or recover, until the VM next boots.
// Here and in other controls a VM or a group is given by its name or its link.
func (c *Cloud) SetHealth(vmName string, serving bool) error {
	return c.changeAndStep(func() error { return c.instances.SetHealth(vmName, serving) })
}

// Preempt stops a VM and records the system operation compute.instances.preempted. Its group recreates it.
func (c *Cloud) Preempt(vmName string) error {
	return c.changeAndStep(func() error { return c.instances.Preempt(vmName) })
}

// SetLoad sets how many VMs a group's work calls for. Its autoscaler follows at once, within its bounds and mode.
func (c *Cloud) SetLoad(groupName string, vms int) error {
	return c.changeAndStep(func() error {
		g, err := c.instances.FindGroup(groupName)
		if err == nil {
			g.Load = new(int32(vms))
		}
		return err
	})
}

// Observe has see called with every state that any group passes through from
// now on, however briefly. See runs under the cloud's lock and must not call it.
// The simulation is lazy: a state is reported at the next request or control.
func (c *Cloud) Observe(see func(Snapshot)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	c.instances.Observe(see)
}

// ObserveBackends is Observe for the instance groups that a backend service sends requests to.
func (c *Cloud) ObserveBackends(see func(groups []string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	c.balancers.Observe(see)
}

// Snapshot returns a group's present state.
func (c *Cloud) Snapshot(groupName string) (Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	g, err := c.instances.FindGroup(groupName)
	if err != nil {
		return Snapshot{}, err
	}
	return c.instances.SnapshotOf(g), nil
}

// ProjectPolicy returns a copy of the project's IAM policy.
func (c *Cloud) ProjectPolicy() iam.Policy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.accounts.Policy()
}

// EditBindings changes the project's IAM policy as another tool would.
func (c *Cloud) EditBindings(edit func([]Binding) []Binding) error {
	return c.change(func() error {
		c.accounts.SetBindings(edit(c.accounts.Policy().Bindings))
		return nil
	})
}

// WriteData puts a mark on the disk that a VM has under a device name. The mark is all of the disk's data:
// a snapshot keeps it, and a disk that is made from the snapshot has it again.
func (c *Cloud) WriteData(vmName, device, mark string) error {
	return c.change(func() error {
		d, err := c.instances.DiskOf(vmName, device)
		if err == nil {
			d.Mark = mark
		}
		return err
	})
}

// ReadData returns the mark on the disk that a VM has under a device name. An empty disk has "".
func (c *Cloud) ReadData(vmName, device string) (mark string, err error) {
	err = c.change(func() error {
		d, err := c.instances.DiskOf(vmName, device)
		if err == nil {
			mark = d.Mark
		}
		return err
	})
	return mark, err
}

// SetPrice changes the catalogue's price for a SKU, such as "E2 Instance Core", in a region. 0 withdraws the SKU.
// The change is not saved.
func (c *Cloud) SetPrice(region, description string, usd float64) error {
	return c.prices.SetPrice(region, description, usd)
}
