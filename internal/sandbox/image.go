package sandbox

import (
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// Behaviour is how the application on an image fares once it has booted.
type Behaviour string

const (
	// Sound images serve for as long as their VM runs.
	Sound Behaviour = ""
	// Broken images boot and never serve.
	Broken Behaviour = "broken"
	// Flaky images serve for four seconds after each boot, then fail.
	Flaky Behaviour = "flaky"
	// Port80 images are sound, and answer on port 80 alone.
	Port80 Behaviour = "port 80"
	// Port8080 images are sound, and answer on port 8080 alone.
	Port8080 Behaviour = "port 8080"

	flakyLifetime = 4 * time.Second
)

// onlyPort returns 0 for an application that is not tied to one port.
func (b Behaviour) onlyPort() int32 {
	switch b {
	case Port80:
		return 80
	case Port8080:
		return 8080
	default:
		return 0
	}
}

func (b Behaviour) listensOn(port int32) bool {
	if only := b.onlyPort(); only != 0 {
		return port == only
	}
	return port != 0 && port != deadPort
}

var worldBegan = time.Date(2026, time.December, 1, 17, 0, 0, 0, time.UTC)

type image struct {
	Project, Name, Family string
	Architecture          string
	SizeGB                int64
	Features              []string
	Deprecated            bool      `json:",omitempty"`
	Behaviour             Behaviour `json:",omitempty"`
	Created               time.Time
}

func (i *image) path() string { return join("projects", i.Project, "global/images", i.Name) }

func customImage(name string, b Behaviour, features ...string) image {
	return image{Project: Project, Name: name, Architecture: "X86_64", SizeGB: 10, Features: features, Behaviour: b}
}

var modernFeatures = []string{"UEFI_COMPATIBLE", "GVNIC"}

func (cat *catalog) startingImages() (images []*image) {
	for _, i := range slices.Concat(cat.publicImages, []image{
		customImage("constellation", Sound, "UEFI_COMPATIBLE", "GVNIC", "SEV_CAPABLE", "SEV_SNP_CAPABLE"),
		customImage("talos", Sound, modernFeatures...),
		customImage("app-v1", Sound, modernFeatures...),
		customImage("app-v2", Sound, modernFeatures...),
		customImage("app-broken", Broken, modernFeatures...),
		customImage("app-flaky", Flaky, modernFeatures...),
		customImage("app-80", Port80, modernFeatures...),
		customImage("app-8080", Port8080, modernFeatures...),
		customImage("legacy-bios", Sound),
	}) {
		i.Created = worldBegan
		images = append(images, &i)
	}
	return images
}

// findImage resolves a link to an image, or to the newest of a family that is not deprecated.
func (c *Cloud) findImage(source string) (*image, error) {
	target := qualified(pathOf(source))
	collection, name := path.Split(target)
	collection, byFamily := strings.CutSuffix(collection, "family/")
	for _, i := range slices.Backward(c.Images) {
		named := !byFamily && i.Name == name || byFamily && i.Family == name && !i.Deprecated
		if named && collection+i.Name == i.path() {
			return i, nil
		}
	}
	return nil, notFound(target)
}

func (c *Cloud) imageKind() kind {
	return kind{
		noun: "image", scopes: inGlobal,
		names: func(r *call) (names []string) {
			for _, i := range c.Images {
				if i.Project == r.Project {
					names = append(names, i.Name)
				}
			}
			return names
		},
		find: func(r *call) proto.Message {
			if i, err := c.findImage(join("projects", r.Project, r.path())); err == nil {
				return showImage(i)
			}
			return nil
		},
	}
}

func (c *Cloud) getImageFromFamily(r *call) (any, error) {
	i, err := c.findImage(join("projects", r.Project, "global/images/family", r.Name))
	if err != nil {
		return nil, err
	}
	return showImage(i), nil
}

func showImage(i *image) *pb.Image {
	out := &pb.Image{
		Kind: new("compute#image"), Id: new(idOf(i.path())), Name: &i.Name, SelfLink: link(i.path()),
		CreationTimestamp: stamp(i.Created), Family: optional(i.Family), Status: new("READY"), SourceType: new("RAW"),
		Architecture: &i.Architecture, DiskSizeGb: &i.SizeGB, GuestOsFeatures: showFeatures(i.Features),
		LabelFingerprint: fingerprint(), StorageLocations: []string{"us"},
	}
	if i.Deprecated {
		out.Deprecated = &pb.DeprecationStatus{State: new("DEPRECATED")}
	}
	return out
}

func showFeatures(names []string) (features []*pb.GuestOsFeature) {
	for _, name := range names {
		features = append(features, &pb.GuestOsFeature{Type: &name})
	}
	return features
}
