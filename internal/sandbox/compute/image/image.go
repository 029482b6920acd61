// Package image simulates the project's images and Google's public ones, and
// how the application on each behaves.
package image

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Controller holds the images.
type Controller struct {
	*compute.API
	all []*Image // oldest first
	// Lent, if set, lists the images of the other project. This one then starts with none of its own.
	Lent func() []*Image
}

// New adds the routes and the state of the package to api.
func New(api *compute.API) *Controller {
	c := &Controller{API: api}
	c.Keep("Images", &c.all)
	c.Serve("images", c.collection())
	c.Handle("GET images/*/family", c.getFromFamily)
	c.Mutate("POST images", compute.Inserting(c.API, c.insert))
	c.Mutate("POST images/*/deprecate", c.onImage(rest.WithBody(deprecate)))
	c.Mutate("DELETE images/*", c.onImage(c.delete))
	return c
}

// Behaviour is how the application on an image fares once it has booted.
type Behaviour string

const (
	// Sound images serve for as long as their VM runs.
	Sound Behaviour = ""
	// Broken images boot and never serve.
	Broken Behaviour = "broken"
	// Flaky images serve for four seconds after each boot, then fail.
	Flaky Behaviour = "flaky"
	// Erring images pass every health check, and answer many requests slowly and with an error.
	Erring Behaviour = "erring"
	// Port80 images are sound, and answer on port 80 alone.
	Port80 Behaviour = "port 80"
	// Port8080 images are sound, and answer on port 8080 alone.
	Port8080 Behaviour = "port 8080"

	flakyLifetime = 4 * time.Second
	// deadPort is the one port on which no image answers.
	deadPort = 9999
)

// FailsAt says when an application that started at ready fails; the zero time if it never does.
func (b Behaviour) FailsAt(ready time.Time) time.Time {
	return map[Behaviour]time.Time{Broken: ready, Flaky: ready.Add(flakyLifetime)}[b]
}

// OnlyPort returns 0 for an application that is not tied to one port.
func (b Behaviour) OnlyPort() int32 { return onlyPorts[b] }

var onlyPorts = map[Behaviour]int32{Port80: 80, Port8080: 8080}

// ListensOn reports whether the application answers on a port.
func (b Behaviour) ListensOn(port int32) bool {
	if only := b.OnlyPort(); only != 0 {
		return port == only
	}
	return port != 0 && port != deadPort
}

// An Image is a boot image, with the application on it.
type Image struct {
	catalog.ImageSpec
	Behaviour Behaviour `json:",omitempty"`
	Created   time.Time

	Serial      uint64                `json:",omitempty"` // the id of one that was inserted
	Stated      *pb.Image             `json:",omitempty"` // its description, labels and source
	Deprecation *pb.DeprecationStatus `json:",omitempty"`
}

// ID tells an image from an earlier one of the same name.
func (i *Image) ID() uint64 { return cmp.Or(i.Serial, values.StableID(i.Path())) }

// Path includes the image's project.
func (i *Image) Path() string { return link.Join("projects", i.Project, "global/images", i.Name) }

func customImage(name string, b Behaviour, features ...string) *Image {
	spec := catalog.ImageSpec{Project: link.Project, Name: name, Architecture: "X86_64", SizeGB: 10, Features: features}
	return &Image{ImageSpec: spec, Behaviour: b, Created: values.WorldBegan}
}

var modernFeatures = []string{"UEFI_COMPATIBLE", "GVNIC"}

func (c *Controller) startingImages() (images []*Image) {
	for _, spec := range c.Catalog.PublicImages {
		images = append(images, &Image{ImageSpec: spec, Created: values.WorldBegan})
	}
	if c.Lent != nil {
		return images
	}
	return append(images,
		customImage("constellation", Sound, "UEFI_COMPATIBLE", "GVNIC", "SEV_CAPABLE", "SEV_SNP_CAPABLE"),
		customImage("talos", Sound, modernFeatures...),
		customImage("app-v1", Sound, modernFeatures...),
		customImage("app-v2", Sound, modernFeatures...),
		customImage("app-broken", Broken, modernFeatures...),
		customImage("app-flaky", Flaky, modernFeatures...),
		customImage("app-errors", Erring, modernFeatures...),
		customImage("app-80", Port80, modernFeatures...),
		customImage("app-8080", Port8080, modernFeatures...),
		customImage("legacy-bios", Sound),
	)
}

// Find resolves a link to an image, or to the newest of a family that is not deprecated.
func (c *Controller) Find(source string) (*Image, error) {
	target := link.Qualified(link.Path(source))
	collection, name := path.Split(target)
	collection, byFamily := strings.CutSuffix(collection, "family/")
	all := c.all
	if c.Lent != nil && strings.HasPrefix(target, "projects/"+link.OtherProject+"/") {
		all = c.Lent()
	}
	for _, i := range slices.Backward(all) {
		named := !byFamily && i.Name == name || byFamily && i.Family == name && !i.Deprecated
		if named && collection+i.Name == i.Path() {
			return i, nil
		}
	}
	return nil, apierror.NotFound(target)
}

// Lend returns copies of the project's images, as the other project names them.
func (c *Controller) Lend() (images []*Image) {
	for _, i := range c.all {
		if i.Project == link.Project {
			lent := *i
			lent.Project = link.OtherProject
			images = append(images, &lent)
		}
	}
	return images
}

func (c *Controller) collection() compute.Collection {
	return compute.Collection{
		Noun: "image", Scopes: link.InGlobal, Public: true,
		Names: func(r *rest.Call) (names []string) {
			for _, i := range c.all {
				if i.Project == r.Project {
					names = append(names, i.Name)
				}
			}
			return names
		},
		Find: func(r *rest.Call) proto.Message {
			if i, err := c.Find(link.Join("projects", r.Project, r.Path())); err == nil {
				return show(i)
			}
			return nil
		},
	}
}

func (c *Controller) getFromFamily(r *rest.Call) (any, error) {
	i, err := c.Find(link.Join("projects", r.Project, "global/images/family", r.Name))
	if err != nil {
		return nil, err
	}
	return show(i), nil
}

func show(i *Image) *pb.Image {
	out := &pb.Image{
		Kind: new("compute#image"), Id: new(i.ID()), Name: &i.Name, SelfLink: link.To(i.Path()),
		CreationTimestamp: values.Timestamp(i.Created), Family: values.Optional(i.Family), Status: new("READY"), SourceType: new("RAW"),
		Architecture: &i.Architecture, DiskSizeGb: &i.SizeGB, GuestOsFeatures: ShowFeatures(i.Features),
		LabelFingerprint: values.Fingerprint(), StorageLocations: []string{"us"},
	}
	proto.Merge(out, i.Stated)
	out.Deprecated = i.Deprecation
	if i.Deprecated && i.Deprecation == nil {
		out.Deprecated = &pb.DeprecationStatus{State: new("DEPRECATED")}
	}
	return out
}

// ShowFeatures returns guest OS features as images and disks list them.
func ShowFeatures(names []string) []*pb.GuestOsFeature {
	return values.Map(names, func(name string) *pb.GuestOsFeature { return &pb.GuestOsFeature{Type: &name} })
}

// Seed adds the images that the world starts with.
func (c *Controller) Seed() { c.all = c.startingImages() }

// Restore adds the images that a state saved by an earlier release lacks.
func (c *Controller) Restore() {
	for _, i := range c.startingImages() {
		if _, err := c.Find(i.Path()); err != nil && (i.Behaviour.OnlyPort() != 0 || i.Behaviour == Erring) {
			c.all = slices.Insert(c.all, 0, i)
		}
	}
}

// Add adds an image to the project, as the newest of its family.
func (c *Controller) Add(name, family string, b Behaviour) error {
	i := customImage(name, b, modernFeatures...)
	if _, err := c.Find(i.Path()); err == nil {
		return apierror.AlreadyExists(i.Path())
	}
	i.Serial, i.Family, i.Created = c.NewID(), family, values.Later(c.Now, c.all[len(c.all)-1].Created.Add(time.Second))
	c.all = append(c.all, i)
	return nil
}

// Delete deletes one of the project's images.
func (c *Controller) Delete(name string) error {
	doomed, err := c.Find("global/images/" + name)
	c.all = slices.DeleteFunc(c.all, func(i *Image) bool { return i == doomed })
	return err
}

// FindUsable is [Controller.Find] for whoever would make a disk or an image of the result.
func (c *Controller) FindUsable(field, source string) (*Image, error) {
	i, err := c.Find(source)
	if err != nil {
		return nil, err
	}
	if state := i.Deprecation.GetState(); state == "OBSOLETE" || state == "DELETED" {
		return nil, apierror.Invalid(field, source, "The referenced image resource is %s, and cannot be used.", state)
	}
	return i, nil
}

// Exists reports whether the very image that a disk was made of is still there.
func (c *Controller) Exists(path string, serial uint64) bool {
	i, err := c.Find(path)
	return err == nil && i.Serial == serial
}

// checkOwn refuses a change to another project's images.
func checkOwn(r *rest.Call) error {
	if r.Project != link.Project {
		return apierror.Forbidden(r.Permission(), link.Join("projects", r.Project, r.Path()))
	}
	return nil
}

func (c *Controller) insert(r *rest.Call, stated *pb.Image) (compute.Change, error) {
	if err := cmp.Or(checkOwn(r), rest.CheckLabels("resource", stated.Labels)); err != nil {
		return nil, err
	}
	if stated.GetFamily() != "" {
		if err := rest.CheckName("resource.family", stated.GetFamily()); err != nil {
			return nil, err
		}
	}
	if stated.GetSourceImage() == "" {
		return nil, apierror.Invalid("resource.sourceImage", "", "The sandbox makes an image only from another image.")
	}
	source, err := c.FindUsable("resource.sourceImage", stated.GetSourceImage())
	if err != nil {
		return nil, err
	}
	i := customImage(stated.GetName(), source.Behaviour, slices.Clone(source.Features)...)
	i.Family, i.Architecture, i.SizeGB = stated.GetFamily(), source.Architecture, max(source.SizeGB, stated.GetDiskSizeGb())
	for _, feature := range stated.GuestOsFeatures {
		if !slices.Contains(i.Features, feature.GetType()) {
			i.Features = append(i.Features, feature.GetType())
		}
	}
	i.Stated = &pb.Image{
		Description: stated.Description, Labels: stated.Labels,
		SourceImage: link.To(source.Path()), SourceImageId: new(strconv.FormatUint(source.ID(), 10)),
	}
	return compute.Infallible(func() {
		i.Serial, i.Created = r.NewID, c.Now
		c.all = append(c.all, i)
	}), nil
}

// deprecate sets an image's state, or clears it if the body is empty. The dates beside the state trigger nothing.
func deprecate(_ *rest.Call, i *Image, status *pb.DeprecationStatus) (compute.Change, error) {
	for _, date := range []string{status.GetDeprecated(), status.GetObsolete(), status.GetDeleted()} {
		if _, err := time.Parse(time.RFC3339, date); date != "" && err != nil {
			return nil, apierror.Invalid("resource", date, "Must be an RFC 3339 timestamp.")
		}
	}
	if status.GetState() == "" {
		status = nil
	}
	return compute.Infallible(func() {
		i.Deprecation, i.Deprecated = status, status != nil && status.GetState() != "ACTIVE"
	}), nil
}

// delete deletes an image, whatever templates name it.
func (c *Controller) delete(r *rest.Call, _ *Image) (compute.Change, error) {
	return func() error { return c.Delete(r.Name) }, nil
}

// onImage finds the image of the project's own that a call is to change.
func (c *Controller) onImage(do func(*rest.Call, *Image) (compute.Change, error)) compute.Mutation {
	return func(r *rest.Call) (compute.Change, error) {
		i, err := c.Find(r.Path())
		if err := cmp.Or(checkOwn(r), err); err != nil {
			return nil, err
		}
		return do(r, i)
	}
}
