package balancer

import (
	"encoding/json"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

func (c *Controller) insertTargetPool(r *rest.Call, p *pb.TargetPool) (compute.Change, error) {
	if len(p.HealthChecks) > 1 {
		return nil, apierror.Invalid("resource.healthChecks", p.HealthChecks, "At most one health check can be specified.")
	}
	for i, check := range p.HealthChecks {
		target, err := c.Resolve("resource.healthChecks", check, "httpHealthChecks")
		if err != nil {
			return nil, err
		}
		p.HealthChecks[i] = *link.To(target)
	}
	for i, instance := range p.Instances {
		p.Instances[i] = *link.To(link.Path(instance))
	}
	values.FillText(&p.SessionAffinity, "NONE")
	return compute.Infallible(func() {
		p.Kind, p.Id, p.SelfLink, p.CreationTimestamp = new("compute#targetPool"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		_, p.Region = link.ZoneAndRegion(r.Scope)
		c.targetPools[r.Path()] = p
	}), nil
}

func (c *Controller) showTargetPool(p *pb.TargetPool) *pb.TargetPool {
	out := proto.CloneOf(p)
	for _, g := range c.instances.Groups {
		if !g.InTargetPool(link.Path(p.GetSelfLink())) {
			continue
		}
		for _, member := range c.instances.FindInstanceGroup(g.InstanceGroupPath()).VMs {
			out.Instances = append(out.Instances, *link.To(member))
		}
	}
	slices.Sort(out.Instances)
	out.Instances = slices.Compact(out.Instances)
	return out
}

// getTargetPoolHealth reports on one VM. A pool without a check sends traffic to every VM, yet calls each unhealthy.
func (c *Controller) getTargetPoolHealth(r *rest.Call, p *pb.TargetPool, reference *pb.InstanceReference) (any, error) {
	target, err := c.Resolve("resource.instance", reference.GetInstance(), "instances")
	if err != nil {
		return nil, err
	}
	v := c.instances.VMs[target]
	g := c.instances.Groups[v.Group]
	if (g == nil || !g.InTargetPool(r.Path())) && !slices.Contains(p.Instances, *link.To(target)) {
		return nil, apierror.Invalid("resource.instance", reference.GetInstance(), "The instance is not a member of this target pool.")
	}
	state := healthcheck.Unhealthy
	if len(p.HealthChecks) > 0 {
		state = c.health(v, c.legacyChecks[link.Path(p.HealthChecks[0])].Port)
	}
	return &pb.TargetPoolInstanceHealth{
		Kind:         new("compute#targetPoolInstanceHealth"),
		HealthStatus: []*pb.HealthStatus{{Instance: link.To(target), HealthState: &state}},
	}, nil
}

// A legacyCheck is an httpHealthChecks resource, the only kind of check that
// a target pool takes. Package computepb has no message for it.
type legacyCheck struct {
	Kind               string `json:"kind"`
	ID                 uint64 `json:"id,string"`
	CreationTimestamp  string `json:"creationTimestamp"`
	SelfLink           string `json:"selfLink"`
	Name               string `json:"name"`
	Description        string `json:"description,omitempty"`
	Host               string `json:"host,omitempty"`
	RequestPath        string `json:"requestPath"`
	Port               int32  `json:"port"`
	CheckIntervalSec   int32  `json:"checkIntervalSec"`
	TimeoutSec         int32  `json:"timeoutSec"`
	HealthyThreshold   int32  `json:"healthyThreshold"`
	UnhealthyThreshold int32  `json:"unhealthyThreshold"`
}

func (c *Controller) insertLegacyCheck(r *rest.Call) (compute.Change, error) {
	h := &legacyCheck{RequestPath: "/", Port: healthcheck.HTTPPort, CheckIntervalSec: 5, TimeoutSec: 5, HealthyThreshold: 2, UnhealthyThreshold: 2}
	if err := rest.DecodeStruct(r.Body, h); err != nil {
		return nil, err
	}
	if err := c.NameNew(r, h.Name); err != nil {
		return nil, err
	}
	if h.Port < 1 || h.Port > 65535 {
		return nil, apierror.Invalid("resource.port", h.Port, "Must be between 1 and 65535.")
	}
	return compute.Infallible(func() {
		h.Kind, h.ID, h.SelfLink, h.CreationTimestamp = "compute#httpHealthCheck", r.NewID, *link.To(r.Path()), *values.Timestamp(c.Now)
		c.legacyChecks[r.Path()] = h
	}), nil
}

func showLegacyCheck(h *legacyCheck) *structpb.Struct {
	out := &structpb.Struct{}
	data, _ := json.Marshal(h) // strings and numbers always encode
	_ = out.UnmarshalJSON(data)
	return out
}
