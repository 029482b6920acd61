package instance

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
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
	available := values.Filter(c.Catalog.ZonesOf(link.Region(zone)), func(other string) bool {
		return c.templates.CheckZone(p, other) == nil && !c.soldOut(other, p)
	})
	if len(available) > 0 {
		info.Metadatas["zonesAvailable"] = strings.Join(available, ",")
	}
	e := apierror.New(http.StatusServiceUnavailable, "backendError", apierror.ZoneExhausted,
		"The zone '%s' does not have enough resources available to fulfill the request.  Try a different zone, or try again later.", link.Qualified("zones/"+zone))
	e.Details = []*pb.ErrorDetails{{ErrorInfo: info}}
	return e
}

const maxAdvisedMachines = 5

func (c *Controller) serveAdvice() {
	c.Serve("advice", compute.Fixed("advice", link.InRegion, func(*rest.Call) []string { return nil }, nil))
	c.Handle("POST advice/*", c.adviseCapacity)
}

// adviseCapacity scores Spot VMs by the stock-outs in force: high if one of the zones has one of the machine types.
func (c *Controller) adviseCapacity(r *rest.Call) (any, error) {
	if r.Name != "capacity" {
		return nil, apierror.NotSimulated(r.Path())
	}
	request := &pb.CapacityAdviceRequest{}
	if err := rest.Decode(r.Body, request); err != nil {
		return nil, err
	}
	machines, zones := machinesByRank(request.GetInstanceFlexibilityPolicy().GetInstanceSelections()), c.Catalog.ZonesOf(link.Region(r.Scope))
	if err := checkAdvice(request, machines, zones); err != nil {
		return nil, err
	}
	if stated := request.GetDistributionPolicy().GetZones(); len(stated) > 0 {
		zones = values.Map(stated, func(z *pb.CapacityAdviceRequestDistributionPolicyZoneConfiguration) string {
			return path.Base(z.GetZone())
		})
	}
	out := &pb.CapacityAdviceResponse{}
	for _, machine := range machines {
		for _, zone := range zones {
			if _, offered := c.Catalog.MachineIn(zone, machine); offered {
				out.Recommendations = append(out.Recommendations, c.recommend(zone, machine, request.GetSize()))
			}
		}
	}
	slices.SortStableFunc(out.Recommendations, func(a, b *pb.CapacityAdviceResponseRecommendation) int {
		return cmp.Compare(b.Scores.GetObtainability(), a.Scores.GetObtainability())
	})
	out.Recommendations = out.Recommendations[:min(1, len(out.Recommendations))]
	return out, nil
}

func (c *Controller) recommend(zone, machine string, size int32) *pb.CapacityAdviceResponseRecommendation {
	scores := &pb.CapacityAdviceResponseRecommendationScores{Obtainability: new(0.9), EstimatedUptime: new("3600s")}
	if c.soldOut(zone, &pb.InstanceProperties{MachineType: &machine}) {
		scores.Obtainability, scores.EstimatedUptime = new(0.1), new("60s")
	}
	return &pb.CapacityAdviceResponseRecommendation{Scores: scores, Shards: []*pb.CapacityAdviceResponseRecommendationShard{{
		Zone: link.To("zones/" + zone), MachineType: &machine, InstanceCount: &size, ProvisioningModel: new("SPOT"),
	}}}
}

func checkAdvice(request *pb.CapacityAdviceRequest, machines, regionZones []string) error {
	for _, z := range request.GetDistributionPolicy().GetZones() {
		if !slices.Contains(regionZones, path.Base(z.GetZone())) {
			return apierror.Invalid("resource.distributionPolicy.zones", z.GetZone(), "Zones must be in the region of the request.")
		}
	}
	model, shape := request.GetInstanceProperties().GetScheduling().GetProvisioningModel(), request.GetDistributionPolicy().GetTargetShape()
	switch {
	case model != "SPOT":
		return apierror.Invalid("resource.instanceProperties.scheduling.provisioningModel", model, "Only SPOT is supported.")
	case request.GetSize() < 1:
		return apierror.Invalid("resource.size", request.GetSize(), "Must be at least 1.")
	case len(machines) == 0 || len(machines) > maxAdvisedMachines:
		return apierror.Invalid("resource.instanceFlexibilityPolicy", len(machines), "Between 1 and %d machine types must be specified.", maxAdvisedMachines)
	case shape == "" || shape == even:
		return apierror.Invalid("resource.distributionPolicy.targetShape", shape, "Must be ANY, ANY_SINGLE_ZONE or BALANCED.")
	}
	return nil
}
