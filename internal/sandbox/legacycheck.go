package sandbox

import (
	"bytes"
	"encoding/json"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/types/known/structpb"
)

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

func (c *Cloud) insertLegacyCheck(r *call) (change, error) {
	h := &legacyCheck{RequestPath: "/", Port: httpPort, CheckIntervalSec: 5, TimeoutSec: 5, HealthyThreshold: 2, UnhealthyThreshold: 2}
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(h); err != nil {
		return nil, badPayload(err)
	}
	if err := c.nameNew(r, h.Name); err != nil {
		return nil, err
	}
	if h.Port < 1 || h.Port > 65535 {
		return nil, invalid("resource.port", h.Port, "Must be between 1 and 65535.")
	}
	return certain(func() {
		h.Kind, h.ID, h.SelfLink, h.CreationTimestamp = "compute#httpHealthCheck", r.NewID, *link(r.path()), *stamp(c.Now)
		c.LegacyChecks[r.path()] = h
	}), nil
}

func (c *Cloud) deleteLegacyCheck(r *call, h *legacyCheck) (change, error) {
	user := firstKey(c.TargetPools, func(p *pb.TargetPool) bool { return slices.Contains(p.HealthChecks, h.SelfLink) })
	if user != "" {
		return nil, inUse("http_health_check", r.path(), user)
	}
	return certain(func() { delete(c.LegacyChecks, r.path()) }), nil
}

func showLegacyCheck(h *legacyCheck) *structpb.Struct {
	out := &structpb.Struct{}
	data, _ := json.Marshal(h) // strings and numbers always encode
	_ = out.UnmarshalJSON(data)
	return out
}
