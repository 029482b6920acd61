// Package selftest tries Drover's assumptions about Google on one small group, and reports which of them held.
// docs/contributing/assumptions.md lists them.
//
// Drover's own jobs make the group, roll it out once and destroy it. Everything else is sent and read past the runner,
// whose retries and repairs would hide what Google did.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/provision"
)

const (
	// Size is how many VMs the group has, one in each of its zones.
	Size = 2
	// MostVMs is the most that it has during a rollout, counting one that is being deleted.
	MostVMs = 2 * Size

	machineType  = "e2-micro"
	imageProject = "debian-cloud"
	// initialDelay is ample for a boot, and short enough to wait out when no repair is to follow.
	initialDelay = 2 * time.Minute
	deadline     = 5 * time.Minute
)

var errCannotGoOn = errors.New("the rest of the test rests on an assumption that did not hold")

// Zones returns the zone, and another in its region that offers the test's machine.
func Zones(ctx context.Context, cloud *gcp.Client, project, zone string) ([]string, error) {
	offered, err := cloud.MachineTypeByZone(ctx, project, machineType)
	if err != nil {
		return nil, fmt.Errorf("listing the zones that offer %s: %w", machineType, err)
	}
	var zones []string
	for _, machine := range offered.Items {
		if name := plan.ShortName(machine.GetZone()); plan.RegionOf(name) == plan.RegionOf(zone) {
			zones = append(zones, name)
		}
	}
	i := slices.Index(zones, zone)
	if i < 0 || len(zones) < Size {
		return nil, fmt.Errorf("the test needs %s in zone %q and in one more of its region; choose another zone", machineType, zone)
	}
	return []string{zone, slices.Min(slices.Delete(zones, i, i+1))}, nil
}

// Plan returns the group: Debian VMs with no external address or service account, healthy while they answer on port 22.
// Its autoscaler's bounds are both Size, so that it never acts on load.
func Plan(name, project string, zones []string, network, subnet string) *plan.Plan {
	spread := &computepb.DistributionPolicy{}
	for _, zone := range zones {
		spread.Zones = append(spread.Zones, &computepb.DistributionPolicyZoneConfiguration{Zone: &zone})
	}
	nic := &computepb.NetworkInterface{Network: &network, Subnetwork: &subnet}
	if strings.Contains(subnet, "/") { // a link, as to a Shared VPC's subnet, says which network it is
		nic.Network = nil
	}
	return &plan.Plan{
		Version: plan.Version, Kind: plan.KindGroup, Name: name, Project: project, Location: plan.RegionOf(zones[0]),
		Description: "Made by drover selftest, which deletes it when it is done.",
		Instance: &computepb.InstanceProperties{
			MachineType: new(machineType),
			Disks: []*computepb.AttachedDisk{{Boot: new(true), AutoDelete: new(true),
				InitializeParams: &computepb.AttachedDiskInitializeParams{SourceImage: new("projects/" + imageProject + "/global/images/family/debian-12")}}},
			NetworkInterfaces:      []*computepb.NetworkInterface{nic},
			ShieldedInstanceConfig: &computepb.ShieldedInstanceConfig{EnableSecureBoot: new(true)},
		},
		Group: &computepb.InstanceGroupManager{
			DistributionPolicy:  spread,
			AutoHealingPolicies: []*computepb.InstanceGroupManagerAutoHealingPolicy{{InitialDelaySec: new(int32(initialDelay.Seconds()))}},
		},
		Autoscaling: &computepb.AutoscalingPolicy{MinNumReplicas: new(int32(Size)), MaxNumReplicas: new(int32(Size))},
		HealthCheck: &computepb.HealthCheck{Type: new("TCP"), TcpHealthCheck: &computepb.TCPHealthCheck{Port: new(int32(22))}},
		Rollout:     plan.Rollout{Steps: []plan.Amount{{Value: 1}}, Soak: new(30 * time.Second), Deadline: new(deadline)},
	}
}

// Test is one run. Service's jobs must be running until Run returns, even after ctx has ended.
type Test struct {
	Service *provision.Service
	Cloud   *gcp.Client
	Plan    *plan.Plan
	// Extras are the optional parts to run, in the order of [Extras].
	Extras []Extra
	// Say is given each line of progress.
	Say func(string)

	noted map[Assumption]Result
	// told is the last event of each job that has been said.
	told map[string]int
	// failingCheck and scratch are in no ledger. Each is set before it is asked for. The group uses failingCheck, and
	// scratch uses the group.
	failingCheck plan.Link
	scratch      []plan.Link
}

// Run creates the group, tries each assumption, and deletes what it made whatever happens. It returns a verdict on every
// assumption, also with an error.
func (t *Test) Run(ctx context.Context) (results []Result, err error) {
	t.noted, t.told = map[Assumption]Result{}, map[string]int{}
	defer func() { results, err = t.results(), errors.Join(err, t.cleanUp(context.WithoutCancel(ctx))) }()
	// Each part starts from the group as the one before left it.
	for _, part := range []func(context.Context) error{
		t.create, t.stage, t.stopRedistribution, t.addVM, t.scaleOnlyOut, t.deleteVM, t.evenOut,
		t.repeatPatch, t.updateByName, t.recreateByName, t.rollOut, t.runExtras,
		t.switchCheck, t.deleteUnverified, t.clearList,
	} {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
