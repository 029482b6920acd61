package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	gke "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"
)

const (
	maxPoolOperations = 5 // at once, in one cluster
	maxNodeTries      = 3
)

// A poolOperation is PENDING for one operation delay, then works on the pool's groups until they have settled.
type poolOperation struct {
	Path    string
	Pool    string
	Type    gke.Operation_Type
	Status  gke.Operation_Status
	Size    int32 `json:",omitempty"` // of SET_NODE_POOL_SIZE
	Total   int   `json:",omitempty"` // nodes to upgrade
	Left    int   `json:",omitempty"`
	Started time.Time
	Wake    time.Time // when it is next tended; once DONE, when it ended
	Code    code.Code `json:",omitempty"`
	Message string    `json:",omitempty"`
}

func (c *Cloud) runningPoolOperations() []*poolOperation {
	return slices.DeleteFunc(slices.Clone(c.PoolOperations), func(op *poolOperation) bool { return op.Status == gke.Operation_DONE })
}

// nextPoolOperation returns nil if none is running.
func (c *Cloud) nextPoolOperation() (next *poolOperation) {
	for _, op := range c.PoolOperations {
		if op.Status != gke.Operation_DONE && (next == nil || op.Wake.Before(next.Wake)) {
			next = op
		}
	}
	return next
}

// makeWay refuses a change while the pool or its whole cluster is being worked on. Other pools may be, up to a limit.
func (c *Cloud) makeWay(p *pool, wholeCluster bool) error {
	others := 0
	for _, op := range c.runningPoolOperations() {
		if path.Dir(op.Pool) != path.Dir(p.Path) {
			continue
		}
		if wholeCluster || op.Pool == p.Path || op.Type == gke.Operation_UPDATE_CLUSTER {
			return badRequest("failedPrecondition", "Cluster is running incompatible operation %s.", path.Base(op.Path))
		}
		others++
	}
	if others >= maxPoolOperations {
		return refusal(http.StatusTooManyRequests, "rateLimitExceeded", "", "Too many concurrent operations on the cluster. Try again later.")
	}
	return nil
}

func (c *Cloud) startPoolOperation(p *pool, kind gke.Operation_Type) *poolOperation {
	c.PoolOperations = slices.DeleteFunc(c.PoolOperations, func(op *poolOperation) bool {
		return op.Status == gke.Operation_DONE && c.Now.Sub(op.Wake) > operationRetention
	})
	location, _, _ := strings.Cut(p.Path, "/clusters/")
	op := &poolOperation{
		Path: fmt.Sprintf("%s/operations/operation-%d-%08x", location, c.Now.UnixMilli(), uint32(c.newID())),
		Pool: p.Path, Type: kind, Status: gke.Operation_PENDING, Started: c.Now, Wake: c.Now.Add(c.opts.OpDelay),
	}
	c.PoolOperations = append(c.PoolOperations, op)
	return op
}

// tend takes an operation one step on.
func (c *Cloud) tend(op *poolOperation) {
	p := c.Pools[op.Pool]
	var err error
	switch op.Status {
	case gke.Operation_PENDING:
		op.Status = gke.Operation_RUNNING
		if err = c.takePlannedFailure(op.Pool); err == nil {
			err = c.beginPoolWork(op, p)
		}
	case gke.Operation_ABORTING:
		op.Code, op.Message = code.Code_ABORTED, "Operation was aborted: "+path.Base(op.Path)+"."
		c.endPoolOperation(op, p)
		return
	}
	settled := false
	if err == nil {
		settled, err = c.continuePoolWork(op, p)
	}
	if err != nil {
		op.fail(asAPIError(err))
	}
	if op.Wake = c.Now.Add(max(c.quarter(), time.Millisecond)); settled || err != nil {
		c.endPoolOperation(op, p)
	}
}

func (op *poolOperation) fail(cause *apiError) {
	op.Code, op.Message = code.Code_INTERNAL, "Google Compute Engine: "+cause.Message
	if label := map[string]string{
		"ZONE_RESOURCE_POOL_EXHAUSTED": "GCE_STOCKOUT", "QUOTA_EXCEEDED": "GCE_QUOTA_EXCEEDED", "IP_SPACE_EXHAUSTED": "IP_SPACE_EXHAUSTED",
	}[cause.Code]; label != "" {
		op.Code, op.Message = code.Code_RESOURCE_EXHAUSTED, fmt.Sprintf("Google Compute Engine: Not all instances running in IGM. [%s]: %s", label, cause.Message)
	}
}

func (c *Cloud) beginPoolWork(op *poolOperation, p *pool) error {
	switch op.Type {
	case gke.Operation_DELETE_NODE_POOL:
		return c.placePool(p, nil)
	case gke.Operation_SET_NODE_POOL_SIZE:
		for _, g := range c.poolGroups(p) {
			g.Spec.TargetSize = new(op.Size)
			c.step(g)
		}
		return nil
	}
	template := nodeTemplate(p.Cluster, p.Spec.NodePool)
	if p.Template = join(gkeRegion, "instanceTemplates", template.GetName()); c.Templates[p.Template] == nil {
		if err := c.insert(gkeRegion, "instanceTemplates", template); err != nil {
			return err
		}
	}
	if op.Type == gke.Operation_UPGRADE_NODES {
		op.Total = c.oldNodes(p)
	}
	return c.placePool(p, p.Spec.Locations)
}

// poolGroups leaves out any that was deleted behind GKE's back.
func (c *Cloud) poolGroups(p *pool) (groups []*group) {
	for _, zone := range sortedKeys(p.Groups) {
		if g := c.Groups[p.Groups[zone]]; g != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

// placePool gives a pool a group in each of these zones, and in no other.
func (c *Cloud) placePool(p *pool, zones []string) error {
	size := p.Spec.InitialNodeCount
	for _, g := range c.poolGroups(p) {
		size = g.Spec.GetTargetSize()
		if !g.Deleting && !slices.Contains(zones, path.Base(scopeOf(g.Path))) {
			if err := c.remove(g.Path); err != nil {
				return err
			}
		}
	}
	for _, zone := range zones {
		if c.Groups[p.Groups[zone]] != nil {
			continue
		}
		base := fmt.Sprintf("%s-%08x", gkePrefix(p.Cluster, p.Spec.Name), uint32(idOf(p.Path+zone)))
		if err := c.insert("zones/"+zone, "instanceGroupManagers", &pb.InstanceGroupManager{
			Name: new(base + "-grp"), BaseInstanceName: &base, TargetSize: new(size),
			InstanceTemplate: link(p.Template), ListManagedInstancesResults: new(paginated),
		}); err != nil {
			return err
		}
		p.Groups[zone] = join("zones", zone, "instanceGroupManagers", base+"-grp")
	}
	return nil
}

func (c *Cloud) oldNodes(p *pool) (n int) {
	for _, g := range c.poolGroups(p) {
		for _, m := range g.Members {
			n += count(c.Shapes[m.Shape].Template != p.Template)
		}
	}
	return n
}

// continuePoolWork upgrades one zone at a time, and gives up on a node that keeps failing.
func (c *Cloud) continuePoolWork(op *poolOperation, p *pool) (settled bool, err error) {
	for _, g := range c.poolGroups(p) {
		if op.Type == gke.Operation_UPGRADE_NODES {
			c.upgrade(p, g)
			op.Left = c.oldNodes(p)
		}
		if op.Type == gke.Operation_SET_NODE_POOL_MANAGEMENT {
			continue
		}
		for _, m := range g.Members {
			if m.Tries >= maxNodeTries {
				return false, m.Failure
			}
		}
		if g.Deleting || slices.ContainsFunc(g.Members, func(m *member) bool { return m.Action != none }) {
			return false, nil
		}
	}
	return true, nil
}

// upgrade lends a group's updater GKE's surge settings.
func (c *Cloud) upgrade(p *pool, g *group) {
	policy, settings := g.Spec.UpdatePolicy, p.Spec.UpgradeSettings
	policy.Type = new(proactive)
	policy.MaxSurge, policy.MaxUnavailable = &pb.FixedOrPercent{Fixed: new(settings.MaxSurge)}, &pb.FixedOrPercent{Fixed: new(settings.MaxUnavailable)}
	g.Spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: link(p.Template)}}
	c.step(g)
}

func (c *Cloud) endPoolOperation(op *poolOperation, p *pool) {
	op.Status, op.Wake = gke.Operation_DONE, c.Now
	for _, zone := range sortedKeys(p.Groups) {
		if g := c.Groups[p.Groups[zone]]; g == nil {
			delete(p.Groups, zone)
		} else {
			g.Spec.UpdatePolicy.Type, g.Spec.UpdatePolicy.MaxSurge = new(opportunistic), &pb.FixedOrPercent{Fixed: new(int32(1))}
			c.step(g)
		}
	}
	switch {
	case op.Type == gke.Operation_CREATE_NODE_POOL:
		p.Trouble = op.Message
	case op.Code != code.Code_OK:
		return
	case op.Type == gke.Operation_DELETE_NODE_POOL:
		delete(c.Pools, p.Path)
	case op.Type == gke.Operation_UPGRADE_NODES:
		p.Previous = nil
	}
	for _, at := range sortedKeys(c.Templates) {
		labels := c.Templates[at].Properties.Labels
		if labels["goog-k8s-cluster-name"] == p.Cluster && labels["goog-k8s-node-pool-name"] == p.Spec.Name {
			_ = c.remove(at) // refused while a group uses it
		}
	}
}

func (op *poolOperation) show() *gke.Operation {
	out := &gke.Operation{
		Name: path.Base(op.Path), OperationType: op.Type, Status: op.Status, StartTime: gkeStamp(op.Started),
		Location: strings.Split(op.Path, "/")[1],
		SelfLink: gkeLinkRoot + gkeName(ProjectNumber, op.Path), TargetLink: gkeLinkRoot + gkeName(ProjectNumber, op.Pool),
	}
	if op.Status == gke.Operation_DONE {
		out.EndTime = gkeStamp(op.Wake)
	}
	if op.Code != code.Code_OK {
		out.Error = &status.Status{Code: int32(op.Code), Message: op.Message}
	}
	if op.Type == gke.Operation_UPGRADE_NODES && op.Status != gke.Operation_PENDING {
		metric := func(name string, n int) *gke.OperationProgress_Metric {
			return &gke.OperationProgress_Metric{Name: name, Value: &gke.OperationProgress_Metric_IntValue{IntValue: int64(n)}}
		}
		out.Progress = &gke.OperationProgress{Metrics: []*gke.OperationProgress_Metric{metric("NODES_TOTAL", op.Total)}}
		if op.Total > 0 {
			out.Progress.Metrics = append(out.Progress.Metrics, metric("NODES_DONE", op.Total-op.Left), metric("NODES_COMPLETE", op.Total-op.Left))
		}
	}
	return out
}

func (c *Cloud) findPoolOperation(r *call) (*poolOperation, error) {
	if i := slices.IndexFunc(c.PoolOperations, func(op *poolOperation) bool { return op.Path == r.Resource }); i >= 0 {
		return c.PoolOperations[i], nil
	}
	return nil, gkeNotFound(r.Resource)
}

func (c *Cloud) getPoolOperation(r *call) (any, error) {
	op, err := c.findPoolOperation(r)
	if err != nil {
		return nil, err
	}
	return op.show(), nil
}

func (c *Cloud) listPoolOperations(r *call) (any, error) {
	out := &gke.ListOperationsResponse{}
	for _, op := range c.PoolOperations {
		if r.location() == "-" || path.Dir(op.Path) == r.Resource {
			out.Operations = append(out.Operations, op.show())
		}
	}
	return out, nil
}

// cancelPoolOperation stops an upgrade where it stands. Nothing else can be cancelled.
func (c *Cloud) cancelPoolOperation(r *call) (any, error) {
	op, err := c.findPoolOperation(r)
	if err := cmp.Or(err, decode(r.Body, &gke.CancelOperationRequest{})); err != nil {
		return nil, err
	}
	if op.Type != gke.Operation_UPGRADE_NODES || op.Status == gke.Operation_DONE {
		return nil, badRequest("failedPrecondition", "Operation %s cannot be cancelled.", path.Base(op.Path))
	}
	op.Status = gke.Operation_ABORTING
	return struct{}{}, nil
}
