package sandbox_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	container "cloud.google.com/go/container/apiv1"
	gke "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"

	"drover/internal/sandbox"
)

const (
	gkeZone = "/v1/projects/demo-project/locations/us-central1-a"
	pools   = gkeZone + "/clusters/demo/nodePools"
	batch   = pools + "/batch"
)

func (w *world) poolOperation(op *gke.Operation) *gke.Operation {
	w.t.Helper()
	return get[gke.Operation](w, gkeZone+"/operations/"+op.Name)
}

// changePool starts an operation and returns it as it ends.
func (w *world) changePool(method, at, body string) *gke.Operation {
	w.t.Helper()
	op := ask[gke.Operation](w, method, at, body)
	w.pass(10 * time.Minute)
	op = w.poolOperation(op)
	equal(w.t, "status", op.Status, gke.Operation_DONE)
	return op
}

func (w *world) poolGroup() string { return within(get[gke.NodePool](w, batch).InstanceGroupUrls[0]) }

func TestGooglesClientMakesAndDeletesAPool(t *testing.T) {
	const cluster = "projects/demo-project/locations/us-central1/clusters/demo-regional"
	w, ctx := newWorld(t), t.Context()
	client := dial(w, container.NewClusterManagerRESTClient)
	read := func() *gke.NodePool {
		p, err := client.GetNodePool(ctx, &gke.GetNodePoolRequest{Name: cluster + "/nodePools/batch"})
		w.check(err)
		return p
	}
	op, err := client.CreateNodePool(ctx, &gke.CreateNodePoolRequest{Parent: cluster, NodePool: &gke.NodePool{Name: "batch", InitialNodeCount: 2}})
	w.check(err)
	equal(t, "first status", op.Status, gke.Operation_PENDING)
	contains(t, "link", op.SelfLink, "projects/"+sandbox.ProjectNumber)
	w.pass(opDelay)
	equal(t, "while nodes boot", read().Status, gke.NodePool_PROVISIONING)
	w.pass(bootDelay)
	op, err = client.GetOperation(ctx, &gke.GetOperationRequest{Name: "projects/demo-project/locations/us-central1/operations/" + op.Name})
	w.check(err)
	equal(t, "last status", op.Status, gke.Operation_DONE)
	p := read()
	equal(t, "defaults", fmt.Sprintln(p.Status, p.Config.MachineType, p.Config.DiskType, p.PodIpv4CidrSize, len(p.InstanceGroupUrls)), "RUNNING e2-medium pd-balanced 24 3\n")
	equal(t, "nodes in a zone", w.census(within(p.InstanceGroupUrls[2]), byState), "NONE/RUNNING:2")

	_, err = client.DeleteNodePool(ctx, &gke.DeleteNodePoolRequest{Name: cluster + "/nodePools/batch"})
	w.check(err)
	w.pass(time.Minute)
	equal(t, "left behind", w.usage("INSTANCES")+w.usage("INSTANCE_GROUP_MANAGERS")+w.usage("INSTANCE_TEMPLATES"), 0)
	_, reply := w.send(http.MethodGet, "/v1/"+cluster+"/nodePools/batch", "")
	contains(t, "error", string(reply), `"status":"NOT_FOUND"`)
}

func TestEnumsAreNamesUnlessNumbersAreAskedFor(t *testing.T) {
	w := newWorld(t)
	_, names := w.send(http.MethodGet, gkeZone+"/clusters/demo", "")
	_, numbers := w.send(http.MethodGet, gkeZone+"/clusters/demo?$alt=json%3Benum-encoding=int", "")
	contains(t, "reply", string(names), `"RUNNING"`)
	equal(t, "numbers are shorter", len(numbers) < len(names), true)
}

func TestPoolChanges(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddNodePool("demo", "batch", 2))
	nodes := w.census(w.poolGroup(), byID)

	op := w.changePool(http.MethodPut, batch, `{"taints": {"taints": [{"key": "k", "effect": "NO_SCHEDULE"}]}}`)
	equal(t, "nodes to upgrade for a taint", op.Progress.Metrics[0].GetIntValue(), 0)
	w.changePool(http.MethodPost, batch+":setAutoscaling", `{"autoscaling": {"enabled": true, "maxNodeCount": 4}}`)
	w.changePool(http.MethodPost, batch+":setManagement", `{"management": {"autoRepair": true}}`)
	p := get[gke.NodePool](w, batch)
	equal(t, "settings", fmt.Sprintln(p.Config.Taints[0].Key, p.Autoscaling.LocationPolicy, p.Management.AutoUpgrade), "k BALANCED false\n")
	equal(t, "nodes", w.census(w.poolGroup(), byID), nodes)

	w.changePool(http.MethodPost, batch+":setSize", `{"nodeCount": 3}`)
	w.changePool(http.MethodPut, batch, `{"locations": ["us-central1-b"]}`)
	equal(t, "zones", w.census(w.poolGroup(), byZone), "us-central1-b:3")

	seen := w.watch()
	op = w.changePool(http.MethodPut, batch, `{"machineType": "e2-standard-4"}`)
	equal(t, "nodes upgraded", op.Progress.Metrics[1].GetIntValue(), 3)
	equal(t, "extremes", *seen, extremes{leastServing: 3, mostVMs: 4})
	contains(t, "machine", get[pb.Instance](w, within(w.vms(w.poolGroup())[0].GetInstance())).GetMachineType(), "e2-standard-4")
}

func TestCancelledUpgradeRollsBackAfterARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.json")
	w := newWorld(t, func(o *sandbox.Options) { o.StateFile = file })
	w.check(w.AddNodePool("demo", "batch", 3))
	before, version := w.census(w.poolGroup(), byTemplate), get[gke.NodePool](w, batch).Version
	op := ask[gke.Operation](w, http.MethodPut, batch, `{"nodeVersion": "1.34"}`)
	w.pass(opDelay + 2*bootDelay)
	w.refuses(http.MethodPost, batch+":setSize", "{}", "400 failedPrecondition")
	w.send(http.MethodPost, gkeZone+"/operations/"+op.Name+":cancel", "{}")
	equal(t, "status", w.poolOperation(op).Status, gke.Operation_ABORTING)

	w.Cloud = newWorld(t, func(o *sandbox.Options) { o.StateFile, o.Clock = file, w.clock }).Cloud
	w.pass(time.Minute)
	equal(t, "code", code.Code(w.poolOperation(op).Error.GetCode()), code.Code_ABORTED)
	equal(t, "mixed", strings.Count(w.census(w.poolGroup(), byTemplate), ":"), 2)
	w.changePool(http.MethodPost, batch+":rollback", "{}")
	equal(t, "templates", w.census(w.poolGroup(), byTemplate), before)
	equal(t, "version", get[gke.NodePool](w, batch).Version, version)
}

func TestStockOutLeavesAPoolInError(t *testing.T) {
	w := newWorld(t)
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "e2")))
	op := w.changePool(http.MethodPost, pools, `{"nodePool": {"name": "batch", "initialNodeCount": 1}}`)
	equal(t, "code", code.Code(op.Error.GetCode()), code.Code_RESOURCE_EXHAUSTED)
	contains(t, "message", op.Error.GetMessage(), "GCE_STOCKOUT")
	equal(t, "status", get[gke.NodePool](w, batch).Status, gke.NodePool_ERROR)
	equal(t, "error of the deletion", w.changePool(http.MethodDelete, batch, "").Error, nil)
}

func TestBadPoolsAreRefused(t *testing.T) {
	w := newWorld(t)
	for fields, want := range map[string]string{
		`"version": "1.99"`:                    "unsupported",
		`"locations": ["us-east1-b"]`:          "not a zone in the region",
		`"config": {"machineType": "e2-tiny"}`: "existing machine type",
		`"config": {"diskSizeGb": 10}`:         "at least 12 GB",
		`"upgradeSettings": {}`:                "both 0",
		`"nodeCount": 3`:                       "unknown field",
		`"config": {"imageType": "ubuntu_containerd", "sandboxConfig": {"type": "GVISOR"}}`: "COS_CONTAINERD",
		`"autoscaling": {"enabled": true, "maxNodeCount": 2, "totalMaxNodeCount": 4}`:       "mutually exclusive",
	} {
		w.refuses(http.MethodPost, pools, `{"nodePool": {"name": "batch", `+fields+`}}`, want)
	}
	w.check(w.AddNodePool("demo", "batch", 0))
	w.refuses(http.MethodPut, batch, `{"etag": "stale"}`, "409 aborted")
	for i := range 5 {
		ask[gke.Operation](w, http.MethodPost, pools, fmt.Sprintf(`{"nodePool": {"name": "pool-%d"}}`, i))
	}
	w.refuses(http.MethodDelete, batch, "", "429")
}

func TestOnlySomeUpgradesAreBlueGreen(t *testing.T) {
	for change, nodes := range map[string]int{`{"nodeVersion": "1.34"}`: 6, `{"machineType": "e2-standard-2"}`: 4} {
		w := newWorld(t)
		w.changePool(http.MethodPost, pools, `{"nodePool": {"name": "batch", "initialNodeCount": 3, "upgradeSettings": {"strategy": "BLUE_GREEN"}}}`)
		ask[gke.Operation](w, http.MethodPut, batch, change)
		w.pass(opDelay + bootDelay/2)
		equal(t, "nodes during "+change, len(w.vms(w.poolGroup())), nodes)
	}
}
