package plan

import (
	"fmt"
	"strings"
)

// Collection is a kind of resource, spelt as in its links.
type Collection string

// The collections that Drover reads or changes.
const (
	Addresses       Collection = "addresses"
	Autoscalers     Collection = "autoscalers"
	BackendServices Collection = "backendServices"
	Disks           Collection = "disks"
	Groups          Collection = "instanceGroupManagers"
	HealthChecks    Collection = "healthChecks"
	Images          Collection = "images"
	InstanceGroups  Collection = "instanceGroups"
	Instances       Collection = "instances"
	Networks        Collection = "networks"
	Operations      Collection = "operations"
	Subnetworks     Collection = "subnetworks"
	Templates       Collection = "instanceTemplates"

	AcceleratorTypes   Collection = "acceleratorTypes"
	DiskTypes          Collection = "diskTypes"
	MachineTypes       Collection = "machineTypes"
	NetworkAttachments Collection = "networkAttachments"
	Reservations       Collection = "reservations"
	ResourcePolicies   Collection = "resourcePolicies"
	Snapshots          Collection = "snapshots"
	TargetPools        Collection = "targetPools"

	// These belong to GKE and IAM.
	Clusters          Collection = "clusters"
	NodePools         Collection = "nodePools"
	ClusterOperations Collection = "clusterOperations"
	ServiceAccounts   Collection = "serviceAccounts"
)

// Link names a resource of Compute Engine, GKE or IAM. Links to one resource are equal whatever host or API version
// Google spelt them with.
type Link struct {
	Project string
	// Location is a zone, a region, or empty for a global resource.
	Location   string
	Collection Collection
	// Name is "family/NAME" for an image family, and the address of a service account.
	Name string
	// Cluster is set for a node pool.
	Cluster string
}

// ParseLink reads a full link, or a partial one that starts at "projects/".
func ParseLink(text string) (Link, error) {
	_, rest, found := strings.Cut(text, "projects/")
	parts := strings.Split(rest, "/")
	switch {
	case !found || len(parts) < 3 || strings.Contains(rest+"/", "//"):
	case len(parts) == 3 && parts[1] == string(ServiceAccounts):
		return Link{Project: parts[0], Collection: ServiceAccounts, Name: parts[2]}, nil
	case len(parts) == 3:
	case len(parts) == 7 && parts[3] == string(Clusters) && parts[5] == string(NodePools):
		return Link{Project: parts[0], Location: parts[2], Collection: NodePools, Cluster: parts[4], Name: parts[6]}, nil
	case len(parts) == 5 && parts[1] == "locations" && parts[3] == string(Clusters):
		return Link{Project: parts[0], Location: parts[2], Collection: Clusters, Name: parts[4]}, nil
	case len(parts) == 5 && parts[1] == "locations" && parts[3] == string(Operations):
		return Link{Project: parts[0], Location: parts[2], Collection: ClusterOperations, Name: parts[4]}, nil
	case parts[1] == "global":
		return Link{Project: parts[0], Collection: Collection(parts[2]), Name: strings.Join(parts[3:], "/")}, nil
	case len(parts) == 5 && (parts[1] == "zones" || parts[1] == "regions"):
		return Link{Project: parts[0], Location: parts[2], Collection: Collection(parts[3]), Name: parts[4]}, nil
	}
	return Link{}, fmt.Errorf("%q is not a link to a Compute Engine resource", text)
}

// LinkOf reads a link that came from Google. An absent one gives the zero Link.
func LinkOf(text string) Link {
	link, _ := ParseLink(text)
	return link
}

// IsZero reports whether the link names nothing.
func (l Link) IsZero() bool { return l == Link{} }

// Zonal reports whether the resource lives in one zone.
func (l Link) Zonal() bool { return IsZone(l.Location) }

// Regional reports whether the resource lives in a region.
func (l Link) Regional() bool { return l.Location != "" && !l.Zonal() }

// In returns the resource of the same name and place in another collection.
func (l Link) In(collection Collection) Link {
	l.Collection = collection
	return l
}

// ClusterLink returns the cluster of a node pool.
func (l Link) ClusterLink() Link {
	return Link{Project: l.Project, Location: l.Location, Collection: Clusters, Name: l.Cluster}
}

// String returns the partial link, which Google accepts wherever it takes a full one.
func (l Link) String() string {
	scope := "global"
	switch {
	case l.IsZero():
		return ""
	case l.Collection == ServiceAccounts:
		return "projects/" + l.Project + "/serviceAccounts/" + l.Name
	case l.Collection == NodePools:
		return l.ClusterLink().String() + "/nodePools/" + l.Name
	case l.Collection == ClusterOperations:
		return "projects/" + l.Project + "/locations/" + l.Location + "/operations/" + l.Name
	case l.Collection == Clusters:
		scope = "locations/" + l.Location
	case l.Zonal():
		scope = "zones/" + l.Location
	case l.Regional():
		scope = "regions/" + l.Location
	}
	return "projects/" + l.Project + "/" + scope + "/" + string(l.Collection) + "/" + l.Name
}

// MarshalText implements encoding.TextMarshaler.
func (l Link) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Link) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*l = Link{}
		return nil
	}
	*l, err = ParseLink(string(text))
	return err
}

// IsZone tells a zone (us-central1-a) from a region (us-central1).
func IsZone(location string) bool { return strings.Count(location, "-") >= 2 }

// RegionOf returns the region of a zone, or a region itself.
func RegionOf(location string) string {
	if !IsZone(location) {
		return location
	}
	return location[:strings.LastIndex(location, "-")]
}

// ShortName returns the last segment of a link, or a short name itself.
func ShortName(link string) string { return link[strings.LastIndex(link, "/")+1:] }
