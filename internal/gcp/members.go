package gcp

import (
	"context"
	"errors"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// PerInstanceConfigs returns a group's per-instance configurations, by the name of their VM.
func (c *Client) PerInstanceConfigs(ctx context.Context, l plan.Link) (map[string]*computepb.PerInstanceConfig, error) {
	configs, err := c.listConfigs(ctx, l)
	byName := map[string]*computepb.PerInstanceConfig{}
	for _, config := range configs {
		byName[config.GetName()] = config
	}
	return byName, err
}

func (c *Client) listConfigs(ctx context.Context, l plan.Link) ([]*computepb.PerInstanceConfig, error) {
	if l.Zonal() {
		return list(ctx, c.groups.ListPerInstanceConfigs, &computepb.ListPerInstanceConfigsInstanceGroupManagersRequest{
			Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name})
	}
	return list(ctx, c.regionGroups.ListPerInstanceConfigs, &computepb.ListPerInstanceConfigsRegionInstanceGroupManagersRequest{
		Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name})
}

// Snapshot reads a snapshot.
func (c *Client) Snapshot(ctx context.Context, l plan.Link) (*computepb.Snapshot, error) {
	return get(ctx, c.snapshots.Get, &computepb.GetSnapshotRequest{Project: l.Project, Snapshot: l.Name})
}

// Snapshots lists the snapshots of a project that match a filter in Google's syntax.
func (c *Client) Snapshots(ctx context.Context, project, filter string) ([]*computepb.Snapshot, error) {
	return list(ctx, c.snapshots.List, &computepb.ListSnapshotsRequest{Project: project, Filter: &filter})
}

// Address reads a static address of a region.
func (c *Client) Address(ctx context.Context, l plan.Link) (*computepb.Address, error) {
	return get(ctx, c.addresses.Get, &computepb.GetAddressRequest{Project: l.Project, Region: l.Location, Address: l.Name})
}

// TooFrequent reports whether an error is Google's limit on what is done to one resource in an hour, such as the
// snapshots of a disk.
func TooFrequent(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Reason == "RESOURCE_OPERATION_RATE_EXCEEDED"
}

// KeyForCopy returns what encrypts a disk or a snapshot with the key that Google shows on another, or nil. Google
// shows the key's version, and takes only the key.
func KeyForCopy(shown *computepb.CustomerEncryptionKey) *computepb.CustomerEncryptionKey {
	key, _, _ := strings.Cut(shown.GetKmsKeyName(), "/cryptoKeyVersions/")
	if key == "" {
		return nil
	}
	return &computepb.CustomerEncryptionKey{KmsKeyName: &key, KmsKeyServiceAccount: shown.KmsKeyServiceAccount}
}
