package sandbox

import (
	"cmp"
	"net/http"
	"path"
	"slices"

	gke "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// A pool is a GKE node pool. Its nodes are those of one managed group in each of its zones.
type pool struct {
	Path     string
	Cluster  string
	Spec     poolSpec
	Previous *poolSpec         `json:",omitempty"` // what a rollback restores; nil once an upgrade has completed
	Template string            // what the nodes are meant to be made from
	Groups   map[string]string // by zone
	Trouble  string            `json:",omitempty"` // why its creation failed
}

// poolSpec is stored as Google's JSON, since encoding/json cannot restore a oneof.
type poolSpec struct{ *gke.NodePool }

func (s poolSpec) MarshalJSON() ([]byte, error) { return protojson.Marshal(s.NodePool) }

func (s *poolSpec) UnmarshalJSON(data []byte) error {
	s.NodePool = &gke.NodePool{}
	return protojson.Unmarshal(data, s.NodePool)
}

func (c *Cloud) getPool(r *call) (any, error) {
	if p := c.Pools[r.Resource]; p != nil {
		return c.showPool(p), nil
	}
	return nil, gkeNotFound(r.Resource)
}

func (c *Cloud) showPool(p *pool) *gke.NodePool {
	out := proto.CloneOf(p.Spec.NodePool)
	out.SelfLink, out.Etag, out.Status = gkeLinkRoot+gkeName(Project, p.Path), *digest(p.Spec.NodePool), gke.NodePool_RUNNING
	for _, zone := range sortedKeys(p.Groups) {
		out.InstanceGroupUrls = append(out.InstanceGroupUrls, *link(p.Groups[zone]))
	}
	if p.Trouble != "" {
		out.Status, out.Conditions = gke.NodePool_ERROR, []*gke.StatusCondition{{Message: p.Trouble}}
	}
	for _, op := range c.runningPoolOperations() {
		if op.Pool == p.Path {
			out.Status = cmp.Or(map[gke.Operation_Type]gke.NodePool_Status{
				gke.Operation_CREATE_NODE_POOL: gke.NodePool_PROVISIONING, gke.Operation_DELETE_NODE_POOL: gke.NodePool_STOPPING,
			}[op.Type], gke.NodePool_RECONCILING)
		}
	}
	return out
}

func (c *Cloud) createPool(r *call) (any, error) {
	k, err := clusterOf(r.Resource)
	if err != nil {
		return nil, err
	}
	request := &gke.CreateNodePoolRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	spec := request.NodePool
	if len(spec.GetName()) > 40 || !validName.MatchString(spec.GetName()) {
		return nil, gkeInvalid("Node_pool.name must be at most 40 lowercase letters, digits and dashes, and start with a letter.")
	}
	p := &pool{Path: join(r.Resource, spec.Name), Cluster: k.name, Groups: map[string]string{}}
	if c.Pools[p.Path] != nil {
		return nil, refusal(http.StatusConflict, "alreadyExists", "", "Already exists: %s.", gkeName(Project, p.Path))
	}
	if len(spec.Locations) == 0 {
		spec.Locations = k.zones
	}
	if err := cmp.Or(c.makeWay(p, false), checkNodeCount(spec.InitialNodeCount), c.settlePool(p, spec)); err != nil {
		return nil, err
	}
	if email := spec.Config.ServiceAccount; c.unusable(email) {
		return nil, gkeInvalid("Service account %q does not exist.", email)
	}
	p.Spec, c.Pools[p.Path] = poolSpec{spec}, p
	return c.startPoolOperation(p, gke.Operation_CREATE_NODE_POOL).show(), nil
}

// onPool serves a change to a pool, unless another operation is in its way.
func (c *Cloud) onPool(do func(*call, *pool) (*poolOperation, error)) reader {
	return func(r *call) (any, error) {
		p := c.Pools[r.Resource]
		if p == nil {
			return nil, gkeNotFound(r.Resource)
		}
		if err := c.makeWay(p, false); err != nil {
			return nil, err
		}
		op, err := do(r, p)
		if err != nil {
			return nil, err
		}
		return op.show(), nil
	}
}

func (c *Cloud) deletePool(_ *call, p *pool) (*poolOperation, error) {
	return c.startPoolOperation(p, gke.Operation_DELETE_NODE_POOL), nil
}

func checkNodeCount(n int32) error {
	if n < 0 || n > maxZonalSize {
		return gkeInvalid("The node count must be between 0 and %d.", maxZonalSize)
	}
	return nil
}

func (c *Cloud) setPoolSize(r *call, p *pool) (*poolOperation, error) {
	request := &gke.SetNodePoolSizeRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	if err := checkNodeCount(request.NodeCount); err != nil {
		return nil, err
	}
	op := c.startPoolOperation(p, gke.Operation_SET_NODE_POOL_SIZE)
	op.Size = request.NodeCount
	return op, nil
}

// setPoolAutoscaling runs as an update of the cluster, so every other operation is in its way.
func (c *Cloud) setPoolAutoscaling(r *call, p *pool) (*poolOperation, error) {
	request := &gke.SetNodePoolAutoscalingRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.makeWay(p, true), settlePoolAutoscaling(request.Autoscaling, p.Spec.Config)); err != nil {
		return nil, err
	}
	p.Spec.Autoscaling = cmp.Or(request.Autoscaling, &gke.NodePoolAutoscaling{})
	return c.startPoolOperation(p, gke.Operation_UPDATE_CLUSTER), nil
}

func (c *Cloud) setPoolManagement(r *call, p *pool) (*poolOperation, error) {
	request := &gke.SetNodePoolManagementRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	p.Spec.Management = cmp.Or(request.Management, &gke.NodeManagement{})
	return c.startPoolOperation(p, gke.Operation_SET_NODE_POOL_MANAGEMENT), nil
}

func (c *Cloud) updatePool(r *call, p *pool) (*poolOperation, error) {
	request := &gke.UpdateNodePoolRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	if request.Etag != "" && request.Etag != *digest(p.Spec.NodePool) {
		return nil, refusal(http.StatusConflict, "aborted", "", "The etag does not match that of the node pool.")
	}
	old, spec := p.Spec, updatedPool(p.Spec.NodePool, request)
	if err := c.settlePool(p, spec); err != nil {
		return nil, err
	}
	p.Spec = poolSpec{spec}
	if !slices.Equal(old.Locations, spec.Locations) {
		return c.startPoolOperation(p, gke.Operation_UPDATE_CLUSTER), nil // other changes miss the existing nodes
	}
	p.Previous = cmp.Or(p.Previous, &old)
	return c.startPoolOperation(p, gke.Operation_UPGRADE_NODES), nil
}

// updatedPool applies the fields that a request sets. Wrapped lists and maps are replaced whole.
func updatedPool(old *gke.NodePool, request *gke.UpdateNodePoolRequest) *gke.NodePool {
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
	copyShared(request, config)
	return spec
}

// rollBackPool changes nothing if the last upgrade completed.
func (c *Cloud) rollBackPool(r *call, p *pool) (*poolOperation, error) {
	if err := decode(r.Body, &gke.RollbackNodePoolUpgradeRequest{}); err != nil {
		return nil, err
	}
	if p.Previous != nil {
		p.Spec.Version, p.Spec.Config = p.Previous.Version, proto.CloneOf(p.Previous.Config)
	}
	return c.startPoolOperation(p, gke.Operation_UPGRADE_NODES), nil
}

// AddNodePool makes a pool with default settings in the cluster "demo" or "demo-regional", an hour ago.
func (c *Cloud) AddNodePool(clusterName, name string, nodesPerZone int) error {
	i := slices.IndexFunc(clusters, func(k cluster) bool { return k.name == clusterName })
	if i < 0 {
		return notFound(path.Join("clusters", clusterName))
	}
	body, err := protojson.Marshal(&gke.CreateNodePoolRequest{NodePool: &gke.NodePool{Name: name, InitialNodeCount: int32(nodesPerZone)}})
	if err != nil {
		return err
	}
	return c.control(func() error {
		return c.backdate(c.usualAge(), func() error {
			_, err := c.createPool(&call{Resource: clusters[i].path() + "/nodePools", Body: body})
			return err
		})
	})
}
