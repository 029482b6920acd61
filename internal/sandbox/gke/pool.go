package gke

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	gkepb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A pool is a GKE node pool. Its nodes are those of one managed group in each of its zones.
type pool struct {
	Path     string
	Cluster  string
	Spec     poolSpec
	Previous *poolSpec         `json:",omitempty"` // what a rollback restores; nil once an upgrade has completed
	Template string            // what the nodes are meant to be made from
	Groups   map[string]string // by zone
	Failure  string            `json:"Trouble,omitempty"` // why its creation failed
}

// poolSpec is stored as Google's JSON, since encoding/json cannot restore a oneof.
type poolSpec struct{ *gkepb.NodePool }

func (s poolSpec) MarshalJSON() ([]byte, error) { return protojson.Marshal(s.NodePool) }

func (s *poolSpec) UnmarshalJSON(data []byte) error {
	s.NodePool = &gkepb.NodePool{}
	return protojson.Unmarshal(data, s.NodePool)
}

func (c *Controller) getPool(r *rest.Call) (any, error) {
	if p := c.pools[r.Resource]; p != nil {
		return c.showPool(p), nil
	}
	return nil, notFound(r.Resource)
}

func (c *Controller) showPool(p *pool) *gkepb.NodePool {
	out := proto.CloneOf(p.Spec.NodePool)
	out.SelfLink, out.Etag, out.Status = linkRoot+resourceName(link.Project, p.Path), *values.Digest(p.Spec.NodePool), gkepb.NodePool_RUNNING
	out.KubeletCertInfo = &gkepb.NodePool_KubeletCertInfo{TpmBootstrapCertExpireTime: timestamppb.New(values.WorldBegan.AddDate(5, 0, 0))}
	out.Config.NodeImageConfig = &gkepb.CustomImageConfig{Image: "gke-" + strings.ReplaceAll(out.Version, ".", ""), ImageProject: "gke-node-images"}
	for _, zone := range values.SortedKeys(p.Groups) {
		out.InstanceGroupUrls = append(out.InstanceGroupUrls, *link.To(p.Groups[zone]))
	}
	if p.Failure != "" {
		out.Status, out.Conditions = gkepb.NodePool_ERROR, []*gkepb.StatusCondition{{Message: p.Failure}}
	}
	for _, op := range c.runningPoolOperations() {
		if op.Pool == p.Path {
			out.Status = cmp.Or(map[gkepb.Operation_Type]gkepb.NodePool_Status{
				gkepb.Operation_CREATE_NODE_POOL: gkepb.NodePool_PROVISIONING, gkepb.Operation_DELETE_NODE_POOL: gkepb.NodePool_STOPPING,
			}[op.Type], gkepb.NodePool_RECONCILING)
		}
	}
	return out
}

func (c *Controller) createPool(r *rest.Call) (any, error) {
	k, err := clusterOf(r.Resource)
	if err != nil {
		return nil, err
	}
	request := &gkepb.CreateNodePoolRequest{}
	if err := rest.Decode(r.Body, request); err != nil {
		return nil, err
	}
	spec := request.NodePool
	if len(spec.GetName()) > 40 || !rest.ValidName.MatchString(spec.GetName()) {
		return nil, apierror.BadRequest("Node_pool.name must be at most 40 lowercase letters, digits and dashes, and start with a letter.")
	}
	p := &pool{Path: link.Join(r.Resource, spec.Name), Cluster: k.name, Groups: map[string]string{}}
	if c.pools[p.Path] != nil {
		return nil, apierror.New(http.StatusConflict, "alreadyExists", "", "Already exists: %s.", resourceName(link.Project, p.Path))
	}
	if len(spec.Locations) == 0 {
		spec.Locations = k.zones
	}
	if err := cmp.Or(c.checkNotBusy(p, false), checkNodeCount(spec.InitialNodeCount), c.normalizePool(p, spec)); err != nil {
		return nil, err
	}
	if email := spec.Config.ServiceAccount; c.accounts.Unusable(email) {
		return nil, apierror.BadRequest("Service account %q does not exist.", email)
	}
	p.Spec, c.pools[p.Path] = poolSpec{spec}, p
	return c.startPoolOperation(p, gkepb.Operation_CREATE_NODE_POOL).show(), nil
}

// onPool serves a change to a pool, unless another operation is in its way.
func (c *Controller) onPool(do func(*rest.Call, *pool) (*poolOperation, error)) rest.Handler {
	return func(r *rest.Call) (any, error) {
		p := c.pools[r.Resource]
		if p == nil {
			return nil, notFound(r.Resource)
		}
		if err := c.checkNotBusy(p, false); err != nil {
			return nil, err
		}
		op, err := do(r, p)
		if err != nil {
			return nil, err
		}
		return op.show(), nil
	}
}

func (c *Controller) deletePool(_ *rest.Call, p *pool) (*poolOperation, error) {
	return c.startPoolOperation(p, gkepb.Operation_DELETE_NODE_POOL), nil
}

func checkNodeCount(n int32) error {
	if n < 0 || n > instance.MaxZonalSize {
		return apierror.BadRequest("The node count must be between 0 and %d.", instance.MaxZonalSize)
	}
	return nil
}

func (c *Controller) setPoolSize(_ *rest.Call, p *pool, request *gkepb.SetNodePoolSizeRequest) (*poolOperation, error) {
	if err := checkNodeCount(request.NodeCount); err != nil {
		return nil, err
	}
	op := c.startPoolOperation(p, gkepb.Operation_SET_NODE_POOL_SIZE)
	op.Size = request.NodeCount
	return op, nil
}

// setPoolAutoscaling runs as an update of the cluster, so every other operation is in its way.
func (c *Controller) setPoolAutoscaling(_ *rest.Call, p *pool, request *gkepb.SetNodePoolAutoscalingRequest) (*poolOperation, error) {
	if err := cmp.Or(c.checkNotBusy(p, true), normalizeAutoscaling(request.Autoscaling, p.Spec.Config)); err != nil {
		return nil, err
	}
	p.Spec.Autoscaling = cmp.Or(request.Autoscaling, &gkepb.NodePoolAutoscaling{})
	return c.startPoolOperation(p, gkepb.Operation_UPDATE_CLUSTER), nil
}

func (c *Controller) setPoolManagement(_ *rest.Call, p *pool, request *gkepb.SetNodePoolManagementRequest) (*poolOperation, error) {
	p.Spec.Management = cmp.Or(request.Management, &gkepb.NodeManagement{})
	return c.startPoolOperation(p, gkepb.Operation_SET_NODE_POOL_MANAGEMENT), nil
}

func (c *Controller) updatePool(_ *rest.Call, p *pool, request *gkepb.UpdateNodePoolRequest) (*poolOperation, error) {
	if request.Etag != "" && request.Etag != *values.Digest(p.Spec.NodePool) {
		return nil, apierror.New(http.StatusConflict, "aborted", "", "The etag does not match that of the node pool.")
	}
	old, spec := p.Spec, updatedPool(p.Spec.NodePool, request)
	if err := c.normalizePool(p, spec); err != nil {
		return nil, err
	}
	p.Spec = poolSpec{spec}
	if !slices.Equal(old.Locations, spec.Locations) {
		return c.startPoolOperation(p, gkepb.Operation_UPDATE_CLUSTER), nil // other changes miss the existing nodes
	}
	p.Previous = cmp.Or(p.Previous, &old)
	op := c.startPoolOperation(p, gkepb.Operation_UPGRADE_NODES)
	// Every other change is made by surge, whatever the pool's strategy.
	op.BlueGreen = spec.UpgradeSettings.GetStrategy() == gkepb.NodePoolUpdateStrategy_BLUE_GREEN && (old.Version != spec.Version ||
		old.Config.ImageType != spec.Config.ImageType || !slices.Equal(old.Config.StoragePools, spec.Config.StoragePools))
	return op, nil
}

// updatedPool applies the fields that a request sets. Wrapped lists and maps are replaced whole.
func updatedPool(old *gkepb.NodePool, request *gkepb.UpdateNodePoolRequest) *gkepb.NodePool {
	spec := proto.CloneOf(old)
	config := spec.Config
	spec.Version, spec.UpgradeSettings = cmp.Or(request.NodeVersion, spec.Version), cmp.Or(request.UpgradeSettings, spec.UpgradeSettings)
	if len(request.Locations) > 0 {
		spec.Locations = request.Locations
	}
	if request.Tags != nil {
		config.Tags = request.Tags.Tags
	}
	if request.Taints != nil {
		config.Taints = request.Taints.Taints
	}
	if request.TaintConfig != nil { // GKE adds it again if it still applies
		config.Taints = slices.DeleteFunc(config.Taints, func(t *gkepb.NodeTaint) bool { return t.Key == archTaint })
	}
	if request.Labels != nil {
		config.Labels = request.Labels.Labels
	}
	if request.ResourceLabels != nil {
		config.ResourceLabels = request.ResourceLabels.Labels
	}
	config.DiskSizeGb = int32(cmp.Or(request.DiskSizeGb, request.BootDisk.GetSizeGb(), int64(config.DiskSizeGb)))
	config.DiskType = cmp.Or(request.BootDisk.GetDiskType(), config.DiskType)
	proto.Merge(spec.NetworkConfig, request.NodeNetworkConfig)

	// What is left has the same name and type in the node configuration.
	request.Tags, request.Taints, request.Labels, request.ResourceLabels, request.DiskSizeGb = nil, nil, nil, nil, 0
	values.CopyShared(request, config)
	return spec
}

// rollBackPool changes nothing if the last upgrade completed.
func (c *Controller) rollBackPool(_ *rest.Call, p *pool, _ *gkepb.RollbackNodePoolUpgradeRequest) (*poolOperation, error) {
	if p.Previous != nil {
		p.Spec.Version, p.Spec.Config = p.Previous.Version, proto.CloneOf(p.Previous.Config)
	}
	return c.startPoolOperation(p, gkepb.Operation_UPGRADE_NODES), nil
}

// AddPool starts making a pool with default settings.
func (c *Controller) AddPool(clusterName, name string, nodesPerZone int) error {
	i := slices.IndexFunc(clusters, func(k cluster) bool { return k.name == clusterName })
	if i < 0 {
		return apierror.NotFound(path.Join("clusters", clusterName))
	}
	body, err := protojson.Marshal(&gkepb.CreateNodePoolRequest{NodePool: &gkepb.NodePool{Name: name, InitialNodeCount: int32(nodesPerZone)}})
	if err == nil {
		_, err = c.createPool(&rest.Call{Resource: clusters[i].path() + "/nodePools", Body: body})
	}
	return err
}
