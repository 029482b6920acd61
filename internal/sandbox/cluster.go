package sandbox

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	gke "cloud.google.com/go/container/apiv1/containerpb"
)

const gkeLinkRoot = "https://container.googleapis.com/v1/"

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

func (k cluster) path() string { return join("locations", k.location, "clusters", k.name) }

// clusterOf finds the cluster that a resource is, or is in.
func clusterOf(resource string) (cluster, error) {
	for _, k := range clusters {
		if strings.HasPrefix(resource+"/", k.path()+"/") {
			return k, nil
		}
	}
	return cluster{}, gkeNotFound(resource)
}

// gkeName spells a zone as GKE's links do.
func gkeName(project, resource string) string {
	if location := strings.Split(resource, "/")[1]; regionOf(location) != location {
		resource = strings.Replace(resource, "locations/", "zones/", 1)
	}
	return join("projects", project, resource)
}

func gkeNotFound(resource string) error {
	return refusal(http.StatusNotFound, "notFound", "", "Not found: %s.", gkeName(Project, resource))
}

func gkeInvalid(format string, args ...any) error { return badRequest("badRequest", format, args...) }

func gkeStamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func getServerConfig(*call) (any, error) {
	return &gke.ServerConfig{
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
	return "", gkeInvalid("Node version %q is unsupported.", alias)
}

func (c *Cloud) listClusters(r *call) (any, error) {
	out := &gke.ListClustersResponse{}
	for _, k := range clusters {
		if r.location() == "-" || r.location() == k.location {
			out.Clusters = append(out.Clusters, c.showCluster(k))
		}
	}
	return out, nil
}

func (c *Cloud) getCluster(r *call) (any, error) {
	k, err := clusterOf(r.Resource)
	if err != nil {
		return nil, err
	}
	return c.showCluster(k), nil
}

func (c *Cloud) showCluster(k cluster) *gke.Cluster {
	out := &gke.Cluster{
		Name: k.name, Id: fmt.Sprintf("%016x", idOf(k.path())), Location: k.location, Locations: k.zones,
		SelfLink: gkeLinkRoot + gkeName(Project, k.path()), CreateTime: gkeStamp(worldBegan), Status: gke.Cluster_RUNNING,
		InitialClusterVersion: nodeVersions[0], CurrentMasterVersion: nodeVersions[0], Network: "default", Subnetwork: "default",
		IpAllocationPolicy:       &gke.IPAllocationPolicy{UseIpAliases: true, ClusterSecondaryRangeName: podsRange},
		DefaultMaxPodsConstraint: &gke.MaxPodsConstraint{MaxPodsPerNode: 110},
		WorkloadIdentityConfig:   &gke.WorkloadIdentityConfig{WorkloadPool: Project + ".svc.id.goog"},
		ShieldedNodes:            &gke.ShieldedNodes{Enabled: true},
	}
	for _, name := range slices.Sorted(slices.Values(namesUnder(c.Pools, k.path()+"/nodePools/"))) {
		out.NodePools = append(out.NodePools, c.showPool(c.Pools[join(k.path(), "nodePools", name)]))
	}
	return out
}

func (c *Cloud) listPools(r *call) (any, error) {
	k, err := clusterOf(path.Dir(r.Resource))
	if err != nil {
		return nil, err
	}
	return &gke.ListNodePoolsResponse{NodePools: c.showCluster(k).NodePools}, nil
}
