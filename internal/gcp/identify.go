package gcp

import (
	"context"
	"hash/fnv"

	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// Read reads any resource that a call may change. A service account has an identity, but no message.
func (c *Client) Read(ctx context.Context, l plan.Link) (proto.Message, job.Identity, error) {
	switch l.Collection {
	case plan.Templates:
		return identified(c.Template(ctx, l))
	case plan.Groups:
		return identified(c.Group(ctx, l))
	case plan.Autoscalers:
		return identified(c.Autoscaler(ctx, l))
	case plan.HealthChecks:
		return identified(c.HealthCheck(ctx, l))
	case plan.Instances:
		return identified(c.Instance(ctx, l))
	case plan.InstanceGroups:
		return identified(c.InstanceGroup(ctx, l))
	case plan.Disks:
		return identified(c.Disk(ctx, l))
	case plan.Snapshots:
		return identified(c.Snapshot(ctx, l))
	case plan.Addresses:
		return identified(c.Address(ctx, l))
	case plan.ResourcePolicies:
		return identified(c.ResourcePolicy(ctx, l))
	case plan.BackendServices:
		return identified(c.BackendService(ctx, l))
	case plan.NodePools:
		return c.identifiedPool(ctx, l)
	case plan.ServiceAccounts:
		id, err := c.accountID(ctx, l)
		return nil, job.Identity{ID: id}, err
	default:
		return nil, job.Identity{}, &Error{Class: Invalid, Message: "Drover cannot read " + l.String()}
	}
}

// Identify tells a resource from others that have had its name.
func (c *Client) Identify(ctx context.Context, l plan.Link) (job.Identity, error) {
	_, identity, err := c.Read(ctx, l)
	return identity, err
}

// Identified is any Compute Engine resource.
type Identified interface {
	proto.Message
	GetId() uint64
	GetCreationTimestamp() string
}

func identified(resource Identified, err error) (proto.Message, job.Identity, error) {
	return resource, IdentityOf(resource), err
}

// IdentityOf returns the identity of a resource that has been read.
func IdentityOf(resource Identified) job.Identity {
	return job.Identity{ID: resource.GetId(), Created: Time(resource.GetCreationTimestamp())}
}

// fold fits the long ids of GKE and IAM into the ledger's.
func fold(id string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id))
	return hash.Sum64()
}
