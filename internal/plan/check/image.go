package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

func imageRules() []Rule {
	return []Rule{
		refuse("image-exists", (*checker).imageExists, docTroubleVM, "The image or family exists and can still be used.").cloud(),
		refuse("image-architecture", (*checker).imageArchitecture, refDisks, "The image, the disk and the machine have one architecture."),
		refuse("image-series", (*checker).imageSeries, docImages, "The series runs the operating system. Short of Windows, lack of support is a warning."),
		warn("image-ended", (*checker).imageEnded, docImages, "The image is not deprecated, and its system is still supported."),
	}
}

// bootImage is what is known of the system that a VM boots.
type bootImage struct {
	name, field string
	// chosen is set if field names an image, rather than a disk that has one.
	chosen       bool
	architecture string
	family       catalog.Family
	// features is nil if the image was not read.
	features seen[string]
}

func (b bootImage) lacks(feature string) bool { return b.features != nil && !b.features[feature] }

// familyOf returns the public family that a disk's image is of, if any.
func (c *checker) familyOf(d *disk) catalog.Family {
	if d.image.Project == "" {
		return catalog.Family{}
	}
	family, _ := catalog.FamilyNamed(d.image.Project, cmp.Or(d.image.Family(), c.facts.Image(d.image).Value.GetFamily()))
	return family
}

func (c *checker) bootImage() bootImage {
	at := slices.IndexFunc(c.attached, attachment.GetBoot)
	if at < 0 || c.attached[at].disk == nil {
		return bootImage{}
	}
	a, d := c.attached[at], c.attached[at].disk
	boot := bootImage{name: "The disk " + d.GetName(), field: a.path + ".source", architecture: d.GetArchitecture()}
	features := slices.Concat(a.GetGuestOsFeatures(), d.GetGuestOsFeatures())
	if d.path != "" {
		image := c.facts.Image(d.image)
		boot = bootImage{name: "The image " + plan.ShortName(d.image.Name), field: d.path + ".sourceImage", chosen: true, family: c.familyOf(d)}
		boot.architecture = architectureOf(image.Value, boot.family)
		if !image.Found {
			return boot
		}
		features = append(features, image.Value.GetGuestOsFeatures()...)
	}
	boot.features = seen[string]{}
	for _, feature := range features {
		boot.features[feature.GetType()] = true
	}
	return boot
}

func architectureOf(image *computepb.Image, family catalog.Family) string {
	if architecture := image.GetArchitecture(); architecture == catalog.X86 || architecture == catalog.Arm {
		return architecture
	}
	return family.Architecture
}

func (c *checker) imageExists() {
	for _, d := range c.made {
		field, image := d.path+".sourceImage", c.facts.Image(d.image)
		state := image.Value.GetDeprecated().GetState()
		switch {
		case image.Missing && d.image.Family() != "":
			c.at(field, "%s has no image in the family %s that is not deprecated.", d.image.Project, d.image.Family()).currentFamily(c.familyOf(&d))
		case image.Missing && slices.Contains(slices.Collect(maps.Values(c.facts.Pins)), d.image):
			c.at(field, "The family is pinned to %s, which has been deleted. Roll out its newest image.", d.image.Name)
		case image.Missing:
			c.at(field, "%s has no image %s. For a family, write family/%[2]s.", d.image.Project, d.image.Name)
		case state == "OBSOLETE" || state == "DELETED":
			c.at(field, "The image %s is %s, and makes no new disk.", d.image.Name, strings.ToLower(state)).currentFamily(c.familyOf(&d))
		case image.Value.GetStatus() == "FAILED" || image.Value.GetStatus() == "DELETING":
			c.at(field, "The image %s is not usable: its status is %s.", d.image.Name, image.Value.GetStatus())
		}
	}
}

// now is the time of the look-ups or, without any, the day of the catalogue.
func (c *checker) now() time.Time {
	if c.facts.At.IsZero() {
		date, _ := time.Parse(time.DateOnly, catalog.Date)
		return date
	}
	return c.facts.At
}

// currentFamily offers the newest release of a family's system that is in support.
func (r report) currentFamily(old catalog.Family) {
	for _, family := range catalog.Families() {
		if r.wantsFix() && family.Project == old.Project && family.Architecture == old.Architecture && family.Name != old.Name && !family.Ended(r.c.now()) {
			r.useFamily(family)
		}
	}
}

func (r report) useFamily(family catalog.Family) {
	link := plan.Link{Project: family.Project, Collection: plan.Images, Name: "family/" + family.Name}
	r.fix("Use "+family.Name, set(r.field, link.String()))
}

// release is a family's name less its architecture.
var release = strings.NewReplacer("-arm64", "", "-amd64", "")

func (c *checker) imageArchitecture() {
	for _, d := range c.made {
		own, stated := architectureOf(c.facts.Image(d.image).Value, c.familyOf(&d)), d.GetArchitecture()
		if own != "" && (stated == catalog.X86 || stated == catalog.Arm) && stated != own {
			c.at(d.path+".architecture", "The image is for %s, and its disk must say the same.", own).use(own)
		}
	}
	boot, wanted := c.bootImage(), c.machine.Architecture
	if boot.architecture == "" || wanted != catalog.X86 && wanted != catalog.Arm || boot.architecture == wanted {
		return
	}
	r := c.at(boot.field, "%s is for %s, and %s is %s.", boot.name, boot.architecture, c.machine.Name, wanted)
	for _, family := range catalog.Families() {
		if family.Project == boot.family.Project && family.Architecture == wanted && release.Replace(family.Name) == release.Replace(boot.family.Name) {
			r.useFamily(family)
		}
	}
	r.otherMachine(func(m *catalog.Machine) bool { return m.Architecture == boot.architecture })
}

func (c *checker) imageSeries() {
	boot, m := c.bootImage(), c.machine
	switch {
	case m.NoWindows && (boot.features["WINDOWS"] || boot.family.Project == "windows-cloud"):
		c.at(boot.field, "%s does not run Windows.", m.Name)
	case slices.ContainsFunc(boot.family.NotOn, func(prefix string) bool { return strings.HasPrefix(m.Name, prefix+"-") }):
		c.doubt(boot.field, "Google does not support %s on %s.", boot.family.Name, m.Name)
	}
}

func (c *checker) imageEnded() {
	for _, d := range c.made {
		field, family, image := d.path+".sourceImage", c.familyOf(&d), c.facts.Image(d.image)
		_, pinned := c.facts.Pins[plan.Link{Project: d.image.Project, Collection: plan.Images, Name: "family/" + image.Value.GetFamily()}]
		switch {
		case family.Ended(c.now()):
			c.at(field, "Support for %s ended on %s, so it gets no security updates.", family.Name, family.Ends.Format(time.DateOnly)).currentFamily(family)
		case image.Value.GetDeprecated().GetState() == "DEPRECATED" && !pinned: // a newer image is offered as an update
			c.at(field, "The image %s is deprecated.", d.image.Name).use(image.Value.GetDeprecated().GetReplacement())
		}
	}
}
