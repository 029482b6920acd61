package instance

import (
	"cmp"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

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
	machines, zones := advisedMachines(request), c.Catalog.ZonesOf(link.Region(r.Scope))
	if err := checkAdvice(request, machines, zones); err != nil {
		return nil, err
	}
	if stated := request.GetDistributionPolicy().GetZones(); len(stated) > 0 {
		zones = nil
		for _, z := range stated {
			zones = append(zones, path.Base(z.GetZone()))
		}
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

func advisedMachines(request *pb.CapacityAdviceRequest) (machines []string) {
	selections := request.GetInstanceFlexibilityPolicy().GetInstanceSelections()
	names := values.SortedKeys(selections)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(selections[a].GetRank(), selections[b].GetRank()) })
	for _, name := range names {
		machines = append(machines, selections[name].GetMachineTypes()...)
	}
	return machines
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
