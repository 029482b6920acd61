package gke

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	gkepb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/operation"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

const (
	maxPoolOperations = 5 // at once, in one cluster
	maxNodeTries      = 3
)

// A poolOperation is PENDING for one operation delay, then works on the pool's groups until they have settled.
type poolOperation struct {
	Path      string
	Pool      string
	Type      gkepb.Operation_Type
	Status    gkepb.Operation_Status
	Size      int32 `json:",omitempty"` // of SET_NODE_POOL_SIZE
	Total     int   `json:",omitempty"` // nodes to upgrade
	Left      int   `json:",omitempty"`
	BlueGreen bool  `json:",omitempty"`
	Started   time.Time
	Wake      time.Time // when it is next advanced; once DONE, when it ended
	Code      code.Code `json:",omitempty"`
	Message   string    `json:",omitempty"`
}

func (c *Controller) runningPoolOperations() []*poolOperation {
	return values.Filter(c.operations, func(op *poolOperation) bool { return op.Status != gkepb.Operation_DONE })
}

func (c *Controller) nextPoolOperation() (at time.Time, happen func()) {
	for _, op := range c.operations {
		if op.Status != gkepb.Operation_DONE && (at.IsZero() || op.Wake.Before(at)) {
			at, happen = op.Wake, func() { c.advance(op) }
		}
	}
	return at, happen
}

// checkNotBusy refuses a change while the pool or its whole cluster is being worked on. Other pools may be, up to a limit.
func (c *Controller) checkNotBusy(p *pool, wholeCluster bool) error {
	others := 0
	for _, op := range c.runningPoolOperations() {
		if path.Dir(op.Pool) != path.Dir(p.Path) {
			continue
		}
		if wholeCluster || op.Pool == p.Path || op.Type == gkepb.Operation_UPDATE_CLUSTER {
			return apierror.Usage("failedPrecondition", "Cluster is running incompatible operation %s.", path.Base(op.Path))
		}
		others++
	}
	if others >= maxPoolOperations {
		return apierror.New(http.StatusTooManyRequests, "rateLimitExceeded", "", "Too many concurrent operations on the cluster. Try again later.")
	}
	return nil
}

func (c *Controller) startPoolOperation(p *pool, kind gkepb.Operation_Type) *poolOperation {
	c.operations = slices.DeleteFunc(c.operations, func(op *poolOperation) bool {
		return op.Status == gkepb.Operation_DONE && c.Now.Sub(op.Wake) > operation.Retention
	})
	location, _, _ := strings.Cut(p.Path, "/clusters/")
	op := &poolOperation{
		Path: fmt.Sprintf("%s/operations/operation-%d-%08x", location, c.Now.UnixMilli(), uint32(c.NewID())),
		Pool: p.Path, Type: kind, Status: gkepb.Operation_PENDING, Started: c.Now, Wake: c.Now.Add(c.OpDelay),
	}
	c.operations = append(c.operations, op)
	return op
}

// advance takes an operation one step on.
func (c *Controller) advance(op *poolOperation) {
	p := c.pools[op.Pool]
	if op.Status == gkepb.Operation_ABORTING {
		op.Code, op.Message = code.Code_ABORTED, "Operation was aborted: "+path.Base(op.Path)+"."
		c.endPoolOperation(op, p)
		return
	}
	var err error
	if op.Status == gkepb.Operation_PENDING {
		op.Status = gkepb.Operation_RUNNING
		err = c.beginPoolWork(op, p)
	}
	settled := false
	if err == nil {
		settled, err = c.continuePoolWork(op, p)
	}
	if err != nil {
		op.fail(apierror.From(err))
	}
	op.Wake = c.Now.Add(max(c.BootDelay/4, time.Millisecond))
	if settled || err != nil {
		c.endPoolOperation(op, p)
	}
}

func (op *poolOperation) fail(cause *apierror.Error) {
	op.Code, op.Message = code.Code_INTERNAL, "Google Compute Engine: "+cause.Message
	if label := map[string]string{
		apierror.ZoneExhausted: "GCE_STOCKOUT", "QUOTA_EXCEEDED": "GCE_QUOTA_EXCEEDED", "IP_SPACE_EXHAUSTED": "IP_SPACE_EXHAUSTED",
	}[cause.Code]; label != "" {
		op.Code, op.Message = code.Code_RESOURCE_EXHAUSTED, fmt.Sprintf("Google Compute Engine: Not all instances running in IGM. [%s]: %s", label, cause.Message)
	}
}

func (c *Controller) beginPoolWork(op *poolOperation, p *pool) error {
	if err := c.Faults.TakePlannedFailure(op.Pool); err != nil {
		return err
	}
	if op.Type == gkepb.Operation_DELETE_NODE_POOL {
		return c.placePool(p, nil)
	}
	if op.Type == gkepb.Operation_SET_NODE_POOL_SIZE {
		for _, g := range c.poolGroups(p) {
			g.Spec.TargetSize = new(op.Size)
			c.instances.Step(g)
		}
		return nil
	}
	template := nodeTemplate(p.Cluster, p.Spec.NodePool)
	p.Template = link.Join(regionScope, "instanceTemplates", template.GetName())
	if c.templates.ByPath[p.Template] == nil {
		if err := c.Insert(regionScope, "instanceTemplates", template); err != nil {
			return err
		}
	}
	if op.Type == gkepb.Operation_UPGRADE_NODES {
		op.Total = c.oldNodes(p)
	}
	return c.placePool(p, p.Spec.Locations)
}

// poolGroups leaves out any that was deleted behind GKE's back.
func (c *Controller) poolGroups(p *pool) (groups []*instance.Group) {
	for _, zone := range values.SortedKeys(p.Groups) {
		if g := c.instances.Groups[p.Groups[zone]]; g != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

// placePool gives a pool a group in each of these zones, and in no other.
func (c *Controller) placePool(p *pool, zones []string) error {
	size := p.Spec.InitialNodeCount
	for _, g := range c.poolGroups(p) {
		size = g.Spec.GetTargetSize()
		if !g.Deleting && !slices.Contains(zones, path.Base(link.Scope(g.Path))) {
			if err := c.Perform(http.MethodDelete, g.Path, ""); err != nil {
				return err
			}
		}
	}
	for _, zone := range zones {
		if c.instances.Groups[p.Groups[zone]] != nil {
			continue
		}
		base := fmt.Sprintf("%s-%08x", namePrefix(p.Cluster, p.Spec.Name), uint32(values.StableID(p.Path+zone)))
		if err := c.Insert("zones/"+zone, "instanceGroupManagers", &pb.InstanceGroupManager{
			Name: new(base + "-grp"), BaseInstanceName: &base, TargetSize: new(size),
			InstanceTemplate: link.To(p.Template), ListManagedInstancesResults: new(instance.Paginated),
		}); err != nil {
			return err
		}
		p.Groups[zone] = link.Join("zones", zone, "instanceGroupManagers", base+"-grp")
	}
	return nil
}

func (c *Controller) oldNodes(p *pool) (n int) {
	for _, g := range c.poolGroups(p) {
		for _, m := range g.Members {
			n += values.Count(c.instances.TemplateOf(m) != p.Template)
		}
	}
	return n
}

// continuePoolWork upgrades one zone at a time, and gives up on a node that keeps failing.
func (c *Controller) continuePoolWork(op *poolOperation, p *pool) (settled bool, err error) {
	for _, g := range c.poolGroups(p) {
		if op.Type == gkepb.Operation_UPGRADE_NODES {
			c.upgrade(op, p, g)
			op.Left = c.oldNodes(p)
		}
		if op.Type == gkepb.Operation_SET_NODE_POOL_MANAGEMENT {
			continue
		}
		for _, m := range g.Members {
			if m.Tries >= maxNodeTries {
				return false, m.Failure
			}
		}
		if g.Deleting || slices.ContainsFunc(g.Members, func(m *instance.Member) bool { return m.Action != instance.None }) {
			return false, nil
		}
	}
	return true, nil
}

// upgrade lends a group's updater GKE's surge settings. A blue-green upgrade is a surge of every node at once.
func (c *Controller) upgrade(op *poolOperation, p *pool, g *instance.Group) {
	policy, settings := g.Spec.UpdatePolicy, p.Spec.UpgradeSettings
	if op.BlueGreen {
		settings = &gkepb.NodePool_UpgradeSettings{MaxSurge: max(1, g.Spec.GetTargetSize())}
	} else if settings.GetStrategy() != gkepb.NodePoolUpdateStrategy_SURGE {
		settings = &gkepb.NodePool_UpgradeSettings{MaxSurge: 1}
	}
	policy.Type = new(instance.Proactive)
	policy.MaxSurge, policy.MaxUnavailable = &pb.FixedOrPercent{Fixed: new(settings.MaxSurge)}, &pb.FixedOrPercent{Fixed: new(settings.MaxUnavailable)}
	g.Spec.Versions = []*pb.InstanceGroupManagerVersion{{InstanceTemplate: link.To(p.Template)}}
	c.instances.Step(g)
}

func (c *Controller) endPoolOperation(op *poolOperation, p *pool) {
	op.Status, op.Wake = gkepb.Operation_DONE, c.Now
	for _, zone := range values.SortedKeys(p.Groups) {
		if g := c.instances.Groups[p.Groups[zone]]; g == nil {
			delete(p.Groups, zone)
		} else {
			g.Spec.UpdatePolicy.Type, g.Spec.UpdatePolicy.MaxSurge = new(instance.Opportunistic), &pb.FixedOrPercent{Fixed: new(int32(1))}
			c.instances.Step(g)
		}
	}
	switch {
	case op.Type == gkepb.Operation_CREATE_NODE_POOL:
		p.Failure = op.Message
	case op.Code != code.Code_OK:
		return
	case op.Type == gkepb.Operation_DELETE_NODE_POOL:
		delete(c.pools, p.Path)
	case op.Type == gkepb.Operation_UPGRADE_NODES:
		p.Previous = nil
	}
	for _, at := range values.SortedKeys(c.templates.ByPath) {
		labels := c.templates.ByPath[at].Properties.Labels
		if labels["goog-k8s-cluster-name"] == p.Cluster && labels["goog-k8s-node-pool-name"] == p.Spec.Name {
			_ = c.Perform(http.MethodDelete, at, "") // refused while a group uses it
		}
	}
}

func (op *poolOperation) show() *gkepb.Operation {
	out := &gkepb.Operation{
		Name: path.Base(op.Path), OperationType: op.Type, Status: op.Status, StartTime: timestamp(op.Started),
		Location: strings.Split(op.Path, "/")[1],
		SelfLink: linkRoot + resourceName(link.ProjectNumber, op.Path), TargetLink: linkRoot + resourceName(link.ProjectNumber, op.Pool),
	}
	if op.Status == gkepb.Operation_DONE {
		out.EndTime = timestamp(op.Wake)
	}
	if op.Code != code.Code_OK {
		out.Error = &status.Status{Code: int32(op.Code), Message: op.Message}
	}
	if op.Type == gkepb.Operation_UPGRADE_NODES && op.Status != gkepb.Operation_PENDING {
		metric := func(name string, n int) *gkepb.OperationProgress_Metric {
			return &gkepb.OperationProgress_Metric{Name: name, Value: &gkepb.OperationProgress_Metric_IntValue{IntValue: int64(n)}}
		}
		out.Progress = &gkepb.OperationProgress{Metrics: []*gkepb.OperationProgress_Metric{metric("NODES_TOTAL", op.Total)}}
		if op.Total > 0 {
			out.Progress.Metrics = append(out.Progress.Metrics, metric("NODES_DONE", op.Total-op.Left), metric("NODES_COMPLETE", op.Total-op.Left))
		}
	}
	return out
}

// onOperation finds the operation that a call names.
func (c *Controller) onOperation(do func(*rest.Call, *poolOperation) (any, error)) rest.Handler {
	return func(r *rest.Call) (any, error) {
		if op := values.Find(c.operations, func(op *poolOperation) bool { return op.Path == r.Resource }); op != nil {
			return do(r, op)
		}
		return nil, notFound(r.Resource)
	}
}

func getPoolOperation(_ *rest.Call, op *poolOperation) (any, error) { return op.show(), nil }

func (c *Controller) listPoolOperations(r *rest.Call) (any, error) {
	listed := values.Filter(c.operations, func(op *poolOperation) bool { return r.Location() == "-" || path.Dir(op.Path) == r.Resource })
	return &gkepb.ListOperationsResponse{Operations: values.Map(listed, (*poolOperation).show)}, nil
}

// cancelPoolOperation stops an upgrade where it stands. Nothing else can be cancelled.
func cancelPoolOperation(_ *rest.Call, op *poolOperation, _ *gkepb.CancelOperationRequest) (any, error) {
	if op.Type != gkepb.Operation_UPGRADE_NODES || op.Status == gkepb.Operation_DONE {
		return nil, apierror.Usage("failedPrecondition", "Operation %s cannot be cancelled.", path.Base(op.Path))
	}
	op.Status = gkepb.Operation_ABORTING
	return struct{}{}, nil
}
