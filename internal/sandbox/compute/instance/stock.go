package instance

import (
	"net/http"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
)

// checkStock says why a zone has no machine for a VM, or returns nil. A reserved machine is there even in a stock-out.
func (c *Controller) checkStock(zone string, p *pb.InstanceProperties) error {
	reserved, err := c.reservations.Find(p, zone)
	if err != nil || reserved != "" || !c.soldOut(zone, p) {
		return err
	}
	return c.stockOut(zone, p)
}

// soldOut also holds where a zone lacks a confidential technology: Google reports that as a stock-out.
func (c *Controller) soldOut(zone string, p *pb.InstanceProperties) bool {
	return c.Faults.Has(fault.StockOut(zone, catalog.SeriesOf(p.GetMachineType()))) || c.Faults.Has(fault.StockOut(zone, "")) || c.lacksTechnology(zone, p)
}

func (c *Controller) lacksTechnology(zone string, p *pb.InstanceProperties) bool {
	technology := template.ConfidentialType(p)
	return technology != "" && !c.Catalog.Zones[zone].OffersConfidential(p.GetMachineType(), technology)
}

// stockOut is Google's error, whose details name the region's zones that have room.
func (c *Controller) stockOut(zone string, p *pb.InstanceProperties) *apierror.Error {
	info := &pb.ErrorInfo{
		Domain: new("compute.googleapis.com"), Reason: new("resource_availability"),
		Metadatas: map[string]string{"zone": zone, "vmType": p.GetMachineType()},
	}
	if c.lacksTechnology(zone, p) {
		info.Reason = new("configuration_availability")
	}
	available := slices.DeleteFunc(slices.Clone(c.Catalog.ZonesOf(link.Region(zone))), func(other string) bool {
		return c.templates.CheckZone(p, other) != nil || c.soldOut(other, p)
	})
	if len(available) > 0 {
		info.Metadatas["zonesAvailable"] = strings.Join(available, ",")
	}
	e := apierror.New(http.StatusServiceUnavailable, "backendError", apierror.ZoneExhausted,
		"The zone '%s' does not have enough resources available to fulfill the request.  Try a different zone, or try again later.", link.Qualified("zones/"+zone))
	e.Details = []*pb.ErrorDetails{{ErrorInfo: info}}
	return e
}
