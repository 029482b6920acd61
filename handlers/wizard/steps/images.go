package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/views/wizard/form"
)

var systemNames = map[string]string{
	"almalinux-cloud":     "AlmaLinux",
	"centos-cloud":        "CentOS Stream",
	"cos-cloud":           "Container-Optimized OS",
	"debian-cloud":        "Debian",
	"fedora-coreos-cloud": "Fedora CoreOS",
	"rhel-cloud":          "Red Hat Enterprise Linux",
	"rocky-linux-cloud":   "Rocky Linux",
	"ubuntu-os-cloud":     "Ubuntu",
	"windows-cloud":       "Windows Server",
}

// mostTriedImages bounds the work for a project that has hundreds of images. The rest are checked once chosen.
const mostTriedImages = 16

var imageLink = form.Codec{Read: func(p *plan.Plan, path string) string { return cmp.Or(p.ImageLink(p.Get(path)).String(), p.Get(path)) }}

// image picks the source image of whatever is at owner: first its publisher, then one of that publisher's.
func (e *Env) image(owner string, boot bool) form.Item {
	path := owner + ".sourceImage"
	current := e.Plan.ImageLink(e.Plan.Get(path))
	system := &form.Field{Path: path, Name: path + ":system", Minor: true, Label: "Operating system", Control: form.Select, As: imageLink,
		Lookup: e.systems(current, boot), Example: "projects/PROJECT/global/images/family/FAMILY"}
	image := &form.Field{Path: path, Label: "Image", Control: form.Select, As: imageLink, Lookup: e.images(current.Project), Tried: boot,
		Example: system.Example}
	if !boot {
		system.Label = "Start from an image"
	}
	if current.Family() != "" {
		image.Hint = "Pinned to the family's newest image. Later ones are offered as updates."
	}
	return row(system, form.When(boot || e.states(path), image))
}

func familyLink(project, family string) plan.Link {
	return plan.Link{Project: project, Collection: plan.Images, Name: "family/" + family}
}

func supportedFamilies() []catalog.Family {
	return slices.DeleteFunc(slices.Clone(catalog.Families()), func(f catalog.Family) bool { return f.Ended(time.Now()) })
}

// systems lists the publishers. The value of each is the image to start on, so that choosing one is an answer.
func (e *Env) systems(current plan.Link, boot bool) lookUp {
	return func(ctx context.Context) ([]form.Choice, error) {
		var choices []form.Choice
		listed := map[string]bool{}
		add := func(image plan.Link, label string) {
			if image.Project == current.Project {
				image = current
			}
			if !listed[image.Project] {
				listed[image.Project] = true
				choices = append(choices, option(image.String(), label))
			}
		}
		if !boot {
			choices = append(choices, form.Choice{Label: "No, start blank"})
		}
		own, err := e.ownImages(ctx, e.Plan.Project)
		if len(own) > 0 {
			add(own[0].link, "This project's images")
		}
		architecture := cmp.Or(e.chosenMachine().Architecture, catalog.X86)
		for _, suits := range []bool{true, false} {
			for _, family := range supportedFamilies() {
				if (family.Architecture == architecture) == suits {
					add(familyLink(family.Project, family.Name), cmp.Or(systemNames[family.Project], family.Project))
				}
			}
		}
		if !current.IsZero() {
			add(current, "Images of "+current.Project)
		}
		return choices, err
	}
}

// namedImage is an image with the link that it is offered under, which may be its family's.
type namedImage struct {
	link  plan.Link
	image *computepb.Image
}

// ownImages lists a project's families and then its images, newest first, less those that are deprecated.
func (e *Env) ownImages(ctx context.Context, project string) ([]namedImage, error) {
	all, err := e.Cloud.Images(ctx, project)
	newestFirst := slices.SortedStableFunc(slices.Values(all), func(a, b *computepb.Image) int {
		return cmp.Compare(b.GetCreationTimestamp(), a.GetCreationTimestamp())
	})
	var families, images []namedImage
	seen := map[string]bool{"": true}
	for _, image := range newestFirst {
		if state := image.GetDeprecated().GetState(); state != "" && state != "ACTIVE" {
			continue
		}
		if !seen[image.GetFamily()] {
			seen[image.GetFamily()] = true
			families = append(families, namedImage{familyLink(project, image.GetFamily()), image})
		}
		images = append(images, namedImage{plan.Link{Project: project, Collection: plan.Images, Name: image.GetName()}, image})
	}
	return append(families, images...), err
}

// publicImages lists a publisher's families. Listing its project instead would fetch every image it ever released.
func (e *Env) publicImages(ctx context.Context, project string) []namedImage {
	var images []namedImage
	for _, family := range supportedFamilies() {
		if family.Project == project {
			images = append(images, namedImage{link: familyLink(project, family.Name)})
		}
	}
	var reads sync.WaitGroup
	for i := range images {
		// A family that cannot be read is still offered, and is checked once chosen.
		reads.Go(func() { images[i].image, _ = e.Cloud.Image(ctx, images[i].link) })
	}
	reads.Wait()
	return images
}

func (e *Env) images(project string) lookUp {
	return func(ctx context.Context) (choices []form.Choice, err error) {
		images := e.publicImages(ctx, project)
		if images == nil && project != "" {
			images, err = e.ownImages(ctx, project)
		}
		for i, named := range images {
			choice := form.Choice{Value: named.link.String(), Label: named.link.Name, Under: "Single images", Untried: i >= mostTriedImages}
			if family, ok := strings.CutPrefix(named.link.Name, "family/"); ok {
				choice.Label, choice.Under = family, "Families"
			}
			if named.image != nil && !choice.Untried {
				e.Facts = e.Facts.WithImage(named.image)
			}
			choices = append(choices, choice)
		}
		return choices, err
	}
}
