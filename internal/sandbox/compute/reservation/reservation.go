// Package reservation simulates reservations of machines in a zone.
package reservation

import (
	"path"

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
		c.byPath[r.Path()] = spec
	}), nil
}

// Check refuses a VM that names reservations, unless one of them is in its zone and is for its machine type.
func (c *Controller) Check(p *pb.InstanceProperties, zone string) error {
	affinity := p.GetReservationAffinity()
	if affinity.GetConsumeReservationType() != "SPECIFIC_RESERVATION" {
		return nil
	}
	for _, name := range affinity.GetValues() {
		held := c.byPath[link.Join("zones", zone, "reservations", path.Base(name))]
		if held.GetSpecificReservationRequired() && held.GetSpecificReservation().GetInstanceProperties().GetMachineType() == p.GetMachineType() {
			return nil
		}
	}
	return apierror.Invalid("resource.reservationAffinity", affinity.GetValues(), "Specified reservations do not exist in the zone, or do not match the instance.")
}
