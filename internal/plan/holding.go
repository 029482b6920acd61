package plan

import (
	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

// Holding returns a plan with nothing but one message, in the section where such a message belongs. The message's
// fields then have paths, and can be compared.
func Holding(message proto.Message) *Plan {
	switch m := message.(type) {
	case *computepb.Instance:
		return &Plan{VM: m}
	case *computepb.NetworkInterface:
		return &Plan{VM: &computepb.Instance{NetworkInterfaces: []*computepb.NetworkInterface{m}}}
	case *computepb.Disk:
		return &Plan{Disks: []*computepb.Disk{m}}
	case *computepb.ResourcePolicy:
		return &Plan{ResourcePolicies: []*computepb.ResourcePolicy{m}}
	case *computepb.InstanceGroup:
		return &Plan{InstanceGroup: m}
	case *computepb.Backend:
		return &Plan{Backends: []Backend{{Settings: m}}}
	case *containerpb.NodeConfig:
		return &Plan{NodePool: &containerpb.NodePool{Config: m}}
	default:
		return &Plan{NodePool: message.(*containerpb.NodePool)}
	}
}
