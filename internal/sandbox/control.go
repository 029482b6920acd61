package sandbox

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"
)

// atOnce makes a change from outside the API, and saves it.
func (c *Cloud) atOnce(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	if err := do(); err != nil {
		return err
	}
	return c.save()
}

// control is [Cloud.atOnce] for a change that any group may have to react to.
func (c *Cloud) control(do func() error) error {
	return c.atOnce(func() error {
		err := do()
		if err == nil {
			c.stir()
		}
		return err
	})
}

// stir steps every group. VMs that were waiting to retry do so now.
func (c *Cloud) stir() {
	for _, key := range sortedKeys(c.Groups) {
		g := c.Groups[key]
		for _, m := range g.Members {
			if m.Failure != nil {
				m.Due = c.Now
			}
		}
		c.step(g)
	}
}

// named finds a resource by its name, path or link.
func named[T any](stored map[string]*T, noun, name string) (*T, error) {
	if found := stored[pathOf(name)]; found != nil {
		return found, nil
	}
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(stored)), func(key string) bool { return path.Base(key) != name })
	if len(keys) != 1 {
		return nil, fmt.Errorf("the sandbox has %d %ss named %q", len(keys), noun, name)
	}
	return stored[keys[0]], nil
}

// Inject starts a fault.
func (c *Cloud) Inject(f Fault) error {
	return c.control(func() error {
		c.Faults = append(c.Faults, f)
		return nil
	})
}

// Lift ends a fault.
func (c *Cloud) Lift(f Fault) error {
	return c.control(func() error {
		if !c.has(f) {
			return fmt.Errorf("the sandbox has no fault %v", f)
		}
		c.Faults = slices.DeleteFunc(c.Faults, func(other Fault) bool { return other == f })
		if f == StuckOperations() {
			c.releaseOperations()
		}
		return nil
	})
}

// SetQuota sets the limit of a metric, such as "CPUS", in a region or in "global".
func (c *Cloud) SetQuota(region, metric string, limit float64) error {
	return c.control(func() error {
		c.Limits[quotaKey(region, metric)] = limit
		return nil
	})
}

// FailNextOperation makes the next operation whose target's path contains
// match end DONE with an error code, such as "INTERNAL_ERROR", and no effect.
func (c *Cloud) FailNextOperation(match, code string) error {
	return c.control(func() error {
		c.NextFailures = append(c.NextFailures, plannedFailure{match, code})
		return nil
	})
}

// AddImage adds an image to the project, as the newest of its family, which may be "".
func (c *Cloud) AddImage(name, family string, b Behaviour) error {
	return c.control(func() error {
		i := customImage(name, b, modernFeatures...)
		if _, err := c.findImage(i.path()); err == nil {
			return alreadyExists(i.path())
		}
		i.Family, i.Created = family, later(c.Now, c.Images[len(c.Images)-1].Created.Add(time.Second))
		c.Images = append(c.Images, &i)
		return nil
	})
}

// DeleteImage deletes one of the project's images, whatever templates name it.
func (c *Cloud) DeleteImage(name string) error {
	return c.control(func() error {
		doomed, err := c.findImage("global/images/" + name)
		c.Images = slices.DeleteFunc(c.Images, func(i *image) bool { return i == doomed })
		return err
	})
}

// SetHealth makes a VM's application fail or recover, until the VM next boots.
// Here and in other controls a VM or a group is given by its name or its link.
func (c *Cloud) SetHealth(vmName string, serving bool) error {
	return c.control(func() error {
		v, err := named(c.VMs, "VM", vmName)
		if err != nil {
			return err
		}
		if v.Sickened = c.Now; serving {
			v.Sickened = time.Time{}
		}
		return nil
	})
}

// Preempt stops a VM and records the system operation compute.instances.preempted. Its group recreates it.
func (c *Cloud) Preempt(vmName string) error {
	return c.control(func() error {
		v, err := named(c.VMs, "VM", vmName)
		if err != nil {
			return err
		}
		c.recordSystemEvent("compute.instances.preempted", v, "Instance was preempted.")
		c.halt(v, 0)
		return nil
	})
}

// SetLoad sets how many VMs a group's work calls for. Its autoscaler follows at once, within its bounds and mode.
func (c *Cloud) SetLoad(groupName string, vms int) error {
	return c.control(func() error {
		g, err := named(c.Groups, "group", groupName)
		if err == nil {
			g.Load = new(int32(vms))
		}
		return err
	})
}
