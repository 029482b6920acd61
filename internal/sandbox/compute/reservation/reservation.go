// Package reservation simulates reservations of machines in a zone.
package reservation

import (
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Controller holds the reservations.
type Controller struct {
	*compute.API
	byPath map[string]*pb.Reservation
}

// New adds the routes and the state of the package to api.
func New(api *compute.API) *Controller {
	c := &Controller{API: api}
	c.byPath = compute.ServeKept(c.API, "Reservations", "reservations", "reservation", link.InZone, compute.AsIs[*pb.Reservation])
	c.Mutate("POST reservations", compute.Inserting(c.API, c.insert))
	c.Mutate("DELETE reservations/*", compute.Deleting(c.API, c.byPath))
	return c
}

func (c *Controller) insert(r *rest.Call, spec *pb.Reservation) (compute.Change, error) {
	machine := spec.GetSpecificReservation().GetInstanceProperties().GetMachineType()
	if _, offered := c.Catalog.MachineIn(path.Base(r.Scope), machine); !offered {
		return nil, apierror.Invalid("resource.specificReservation.instanceProperties.machineType", machine, "The machine type does not exist in the zone.")
	}
	return compute.Infallible(func() {
		spec.Kind, spec.Id, spec.SelfLink, spec.CreationTimestamp = new("compute#reservation"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		spec.Zone, spec.Status = link.To(r.Scope), new("READY")
		spec.SpecificReservation.InUseCount, spec.SpecificReservation.AssuredCount = new(int64(0)), spec.SpecificReservation.Count
		c.byPath[r.Path()] = spec
	}), nil
}

// Find returns the path of a reservation with room for a VM, or "" if the VM needs unreserved capacity.
// It refuses a VM that names reservations, unless one of them is in its zone, is for its machine type and has room.
func (c *Controller) Find(p *pb.InstanceProperties, zone string) (string, error) {
	affinity := p.GetReservationAffinity()
	specific := affinity.GetConsumeReservationType() == "SPECIFIC_RESERVATION"
	if affinity.GetConsumeReservationType() == "NO_RESERVATION" || p.GetScheduling().GetProvisioningModel() == "SPOT" {
		return "", nil
	}
	matches := func(held *pb.Reservation) bool {
		named := slices.ContainsFunc(affinity.GetValues(), func(name string) bool { return path.Base(name) == held.GetName() })
		return path.Base(held.GetZone()) == zone && held.GetSpecificReservationRequired() == specific && named == specific &&
			held.GetSpecificReservation().GetInstanceProperties().GetMachineType() == p.GetMachineType()
	}
	found := values.FirstKey(c.byPath, func(held *pb.Reservation) bool {
		return matches(held) && held.SpecificReservation.GetInUseCount() < held.SpecificReservation.GetCount()
	})
	switch {
	case found != "" || !specific:
		return found, nil
	case values.FirstKey(c.byPath, matches) != "":
		return "", apierror.Invalid("resource.reservationAffinity", affinity.GetValues(), "Specified reservations do not have available resources for the request.")
	}
	return "", apierror.Invalid("resource.reservationAffinity", affinity.GetValues(), "Specified reservations do not exist in the zone, or do not match the instance.")
}

// Consume takes the slot that [Controller.Find] finds, and returns the reservation's path, or "".
func (c *Controller) Consume(p *pb.InstanceProperties, zone string) string {
	found, _ := c.Find(p, zone) // a VM that was refused does not boot
	c.addInUse(found, 1)
	return found
}

// Release frees a slot of a reservation, which may be "" or gone.
func (c *Controller) Release(reservation string) { c.addInUse(reservation, -1) }

func (c *Controller) addInUse(reservation string, n int64) {
	if slots := c.byPath[reservation].GetSpecificReservation(); slots != nil {
		slots.InUseCount = new(max(0, slots.GetInUseCount()+n))
	}
}
