package image

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
)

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
func (c *Controller) deprecate(r *rest.Call) (compute.Change, error) {
	i, err := c.target(r)
	if err != nil {
		return nil, err
	}
	status := &pb.DeprecationStatus{}
	if err := rest.Decode(r.Body, status); err != nil {
		return nil, err
	}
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
func (c *Controller) delete(r *rest.Call) (compute.Change, error) {
	if _, err := c.target(r); err != nil {
		return nil, err
	}
	return func() error { return c.Delete(r.Name) }, nil
}

func (c *Controller) target(r *rest.Call) (*Image, error) {
	if err := checkOwn(r); err != nil {
		return nil, err
	}
	return c.Find(r.Path())
}
