// Package gke simulates two fixed clusters and their node pools. Like GKE, it
// makes its nodes through Compute Engine, with a managed group in each zone.
package gke

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	gkepb "cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/iam"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the node pools and their operations.
type Controller struct {
	*compute.API
	templates *template.Controller
	instances *instance.Controller
	accounts  *iam.Controller

	pools      map[string]*pool // by path
	operations []*poolOperation // oldest first
}

// New adds the methods of GKE to routes, and its state to api.
func New(api *compute.API, templates *template.Controller, instances *instance.Controller, accounts *iam.Controller, routes rest.Endpoints) *Controller {
	c := &Controller{API: api, templates: templates, instances: instances, accounts: accounts}
	c.pools = sim.KeepMap[*pool](c.World, "Pools")
	c.Keep("PoolOperations", &c.operations)
	c.AddEvents(c.nextPoolOperation)
	const (
		cluster = "locations/*/clusters/*"
		pool    = cluster + "/nodePools/*"
		read    = "container.clusters.get"
		update  = "container.clusters.update"
	)
	routes.Add("GET locations/*/serverConfig", "container.clusters.list", getServerConfig)
	routes.Add("GET locations/*/clusters", "container.clusters.list", c.listClusters)
	routes.Add("GET "+cluster, read, c.getCluster)
	routes.Add("GET "+cluster+"/nodePools", read, c.listPools)
	routes.Add("POST "+cluster+"/nodePools", update, c.createPool)
	routes.Add("GET "+pool, read, c.getPool)
	routes.Add("PUT "+pool, update, c.onPool(rest.WithBody(c.updatePool)))
	routes.Add("DELETE "+pool, update, c.onPool(c.deletePool))
	routes.Add("POST "+pool+":setSize", update, c.onPool(rest.WithBody(c.setPoolSize)))
	routes.Add("POST "+pool+":setAutoscaling", update, c.onPool(rest.WithBody(c.setPoolAutoscaling)))
	routes.Add("POST "+pool+":setManagement", update, c.onPool(rest.WithBody(c.setPoolManagement)))
	routes.Add("POST "+pool+":rollback", update, c.onPool(rest.WithBody(c.rollBackPool)))
	routes.Add("GET locations/*/operations", "container.operations.list", c.listPoolOperations)
	routes.Add("GET locations/*/operations/*", "container.operations.get", c.onOperation(getPoolOperation))
	routes.Add("POST locations/*/operations/*:cancel", update, c.onOperation(rest.WithBody(cancelPoolOperation)))
	return c
}

const linkRoot = "https://container.googleapis.com/v1/"

type cluster struct {
	name, location string
	zones          []string
}

var (
	clusters = []cluster{
		{"demo", "us-central1-a", []string{"us-central1-a"}},
		{"demo-regional", "us-central1", []string{"us-central1-a", "us-central1-b", "us-central1-c"}},
	}
	// nodeVersions start with that of the control planes.
	nodeVersions = []string{"1.35.1-gke.1396002", "1.34.4-gke.1130000", "1.33.8-gke.1112000"}
	imageTypes   = []string{"COS_CONTAINERD", "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD"}
)

func (k cluster) path() string { return link.Join("locations", k.location, "clusters", k.name) }

// clusterOf finds the cluster that a resource is, or is in.
func clusterOf(resource string) (cluster, error) {
	for _, k := range clusters {
		if strings.HasPrefix(resource+"/", k.path()+"/") {
			return k, nil
		}
	}
	return cluster{}, notFound(resource)
}

// resourceName spells a zone as GKE's links do.
func resourceName(project, resource string) string {
	if location := strings.Split(resource, "/")[1]; link.Region(location) != location {
		resource = strings.Replace(resource, "locations/", "zones/", 1)
	}
	return link.Join("projects", project, resource)
}

func notFound(resource string) error {
	return apierror.New(http.StatusNotFound, "notFound", "", "Not found: %s.", resourceName(link.Project, resource))
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func getServerConfig(*rest.Call) (any, error) {
	return &gkepb.ServerConfig{
		DefaultClusterVersion: nodeVersions[0], ValidMasterVersions: nodeVersions, ValidNodeVersions: nodeVersions,
		DefaultImageType: imageTypes[0], ValidImageTypes: imageTypes,
	}, nil
}

// resolveVersion reads a version or one of its aliases.
func resolveVersion(alias string) (string, error) {
	if alias == "" || alias == "-" || alias == "latest" {
		return nodeVersions[0], nil
	}
	for _, version := range nodeVersions {
		if version == alias || strings.HasPrefix(version, alias+".") || strings.HasPrefix(version, alias+"-") {
			return version, nil
		}
	}
	return "", apierror.BadRequest("Node version %q is unsupported.", alias)
}

func (c *Controller) listClusters(r *rest.Call) (any, error) {
	listed := values.Filter(clusters, func(k cluster) bool { return r.Location() == "-" || r.Location() == k.location })
	return &gkepb.ListClustersResponse{Clusters: values.Map(listed, c.showCluster)}, nil
}

func (c *Controller) getCluster(r *rest.Call) (any, error) {
	k, err := clusterOf(r.Resource)
	if err != nil {
		return nil, err
	}
	return c.showCluster(k), nil
}

func (c *Controller) showCluster(k cluster) *gkepb.Cluster {
	out := &gkepb.Cluster{
		Name: k.name, Id: fmt.Sprintf("%016x", values.StableID(k.path())), Location: k.location, Locations: k.zones,
		SelfLink: linkRoot + resourceName(link.Project, k.path()), CreateTime: timestamp(values.WorldBegan), Status: gkepb.Cluster_RUNNING,
		InitialClusterVersion: nodeVersions[0], CurrentMasterVersion: nodeVersions[0], Network: "default", Subnetwork: "default",
		IpAllocationPolicy:       &gkepb.IPAllocationPolicy{UseIpAliases: true, ClusterSecondaryRangeName: network.PodsRange},
		DefaultMaxPodsConstraint: &gkepb.MaxPodsConstraint{MaxPodsPerNode: 110},
		WorkloadIdentityConfig:   &gkepb.WorkloadIdentityConfig{WorkloadPool: link.Project + ".svc.id.goog"},
		ShieldedNodes:            &gkepb.ShieldedNodes{Enabled: true},
	}
	for _, name := range slices.Sorted(slices.Values(values.NamesUnder(c.pools, k.path()+"/nodePools/"))) {
		out.NodePools = append(out.NodePools, c.showPool(c.pools[link.Join(k.path(), "nodePools", name)]))
	}
	return out
}

func (c *Controller) listPools(r *rest.Call) (any, error) {
	k, err := clusterOf(path.Dir(r.Resource))
	if err != nil {
		return nil, err
	}
	return &gkepb.ListNodePoolsResponse{NodePools: c.showCluster(k).NodePools}, nil
}
