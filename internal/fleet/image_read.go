package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// A template that names a family resolves it for each VM, so only the boot disks tell what a group runs. The templates
// tell what it needs for its next VM.

const (
	imagesPace = 2 * listPace
	// lookupsAsPage is how many look-ups of an image slow the pace as much as one more page of a list does.
	lookupsAsPage = 25
	lookupsAtOnce = 8
)

// Images lists the images that a project's VMs run and its groups' templates name. It costs a list each of the groups,
// templates, VMs and disks, and a look-up of each image and family. These are shared and paced.
func (f *Fleet) Images(ctx context.Context, project string) Status[gcp.Aggregated[Image]] {
	return f.imageLists.get(ctx, f, plan.Link{Project: project})
}

// imageKey is an image's link, or the id of a deleted one whose link is not known.
type imageKey struct {
	link plan.Link
	id   string
}

// bootCensus is what a project's lists say of boot images.
type bootCensus struct {
	// named has the images and families that each group's templates name.
	named map[plan.Link][]plan.Link
	// booted counts VMs by their group, which may be zero, and their boot disk's image.
	booted      map[bootedFrom]int
	unreachable []string
	spent       cost
}

type bootedFrom struct {
	group plan.Link
	image imageKey
}

// imageLookup is Google's answer about an image or a family. Both fields are nil for one that does not exist.
type imageLookup struct {
	image *computepb.Image
	err   error
}

func (f *Fleet) listImages(ctx context.Context, of plan.Link) (gcp.Aggregated[Image], cost, error) {
	census, err := f.takeBootCensus(ctx, of.Project)
	if err != nil {
		return gcp.Aggregated[Image]{}, census.spent, err
	}
	found := map[plan.Link]imageLookup{}
	err = f.lookUpImages(ctx, census.links(), found)
	if err == nil {
		var families []plan.Link
		for link, lookup := range found {
			families = append(families, familyOf(link, lookup.image))
		}
		err = f.lookUpImages(ctx, families, found)
	}
	spent := cost{calls: census.spent.calls + len(found), pages: max(census.spent.pages, 1+len(found)/lookupsAsPage)}
	return gcp.Aggregated[Image]{Items: census.images(found), Unreachable: census.unreachable}, spent, err
}

func (f *Fleet) takeBootCensus(ctx context.Context, project string) (bootCensus, error) {
	var (
		groups    gcp.Aggregated[*computepb.InstanceGroupManager]
		templates gcp.Aggregated[*computepb.InstanceTemplate]
		disks     gcp.Aggregated[gcp.DiskSource]
		hosts     gcp.Aggregated[Host]
		errs      [4]error
		lists     parallel.WaitGroup
	)
	lists.Go(func() { groups, errs[0] = f.cloud.Groups(ctx, project) })
	lists.Go(func() { templates, errs[1] = f.cloud.Templates(ctx, project) })
	lists.Go(func() { disks, errs[2] = f.cloud.DiskSources(ctx, project) })
	lists.Go(func() { hosts, _, errs[3] = f.listHosts(ctx, plan.Link{Project: project}) })
	lists.Wait()

	census := bootCensus{named: namedImages(groups.Items, templates.Items), booted: bootedImages(hosts.Items, disks.Items)}
	census.unreachable = slices.Concat(groups.Unreachable, templates.Unreachable, disks.Unreachable, hosts.Unreachable)
	slices.Sort(census.unreachable)
	census.unreachable = slices.Compact(census.unreachable)
	for _, items := range []int{len(groups.Items), len(templates.Items), len(disks.Items), len(hosts.Items)} {
		census.spent = cost{calls: census.spent.calls + pages(items), pages: max(census.spent.pages, pages(items))}
	}
	return census, cmp.Or(errs[:]...)
}

func namedImages(groups []*computepb.InstanceGroupManager, templates []*computepb.InstanceTemplate) map[plan.Link][]plan.Link {
	sources := map[plan.Link]plan.Link{}
	for _, template := range templates {
		link := plan.LinkOf(template.GetSelfLink())
		for _, disk := range template.GetProperties().GetDisks() {
			source := disk.GetInitializeParams().GetSourceImage()
			if strings.HasPrefix(source, "global/") {
				source = "projects/" + link.Project + "/" + source
			}
			if image := plan.LinkOf(source); disk.GetBoot() && !image.IsZero() {
				sources[link] = image
			}
		}
	}
	named := map[plan.Link][]plan.Link{}
	for _, manager := range groups {
		group := plan.LinkOf(manager.GetSelfLink())
		for _, version := range (&Group{Manager: manager}).Versions() {
			if image, boots := sources[version.Template]; boots {
				named[group] = append(named[group], image)
			}
		}
	}
	return named
}

func bootedImages(hosts []Host, disks []gcp.DiskSource) map[bootedFrom]int {
	sources := make(map[plan.Link]imageKey, len(disks))
	for _, disk := range disks {
		if !disk.Image.IsZero() {
			sources[disk.Disk] = imageKey{link: disk.Image}
		} else if disk.ImageID != "" {
			sources[disk.Disk] = imageKey{id: disk.ImageID}
		}
	}
	booted := map[bootedFrom]int{}
	for _, host := range hosts {
		if image, known := sources[host.BootDisk]; known {
			booted[bootedFrom{host.Group, image}]++
		}
	}
	return booted
}

func (c bootCensus) links() []plan.Link {
	links := slices.Concat(slices.Collect(maps.Values(c.named))...)
	for from := range c.booted {
		links = append(links, from.image.link)
	}
	return links
}

// lookUpImages adds to found those of the links that it lacks. An error that may pass fails them all, so that the last
// reading stays. Any other belongs to one image, such as a project's that Drover may not read.
func (f *Fleet) lookUpImages(ctx context.Context, links []plan.Link, found map[plan.Link]imageLookup) error {
	var wanted []plan.Link
	for _, link := range links {
		if _, known := found[link]; !known && !link.IsZero() {
			found[link], wanted = imageLookup{}, append(wanted, link)
		}
	}
	var mu sync.Mutex
	return parallel.Each(ctx, wanted, lookupsAtOnce, func(ctx context.Context, _ int, link plan.Link) error {
		image, err := f.cloud.Image(ctx, link)
		class := gcp.ClassOf(err)
		if err != nil && (class.Passing() || ctx.Err() != nil) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if class != gcp.NotFound {
			found[link] = imageLookup{image, err}
		}
		return nil
	})
}

func isFamily(link plan.Link) bool { return strings.HasPrefix(link.Name, "family/") }

// familyOf returns the family that a link names, or that the image found at it is in.
func familyOf(link plan.Link, found *computepb.Image) plan.Link {
	switch {
	case isFamily(link):
		return link
	case found.GetFamily() == "":
		return plan.Link{}
	}
	link.Name = "family/" + found.GetFamily()
	return link
}

// imageTally collects the users of each image.
type imageTally struct {
	found  map[plan.Link]imageLookup
	images map[imageKey]*Image
}

func (c bootCensus) images(found map[plan.Link]imageLookup) []Image {
	tally := imageTally{found: found, images: map[imageKey]*Image{}}
	hasVMs := map[plan.Link]bool{}
	for from, vms := range c.booted {
		image := tally.booted(from.image, c.named[from.group])
		if from.group.IsZero() {
			image.Singles += vms
			continue
		}
		hasVMs[from.group] = true
		image.user(from.group).VMs += vms
	}
	for group, named := range c.named {
		for _, link := range named {
			newest := found[link].image
			if !isFamily(link) || newest == nil {
				tally.image(link).user(group).Needs = true
			} else if !hasVMs[group] {
				link.Name = newest.GetName()
				found[link] = imageLookup{image: newest}
				tally.image(link).user(group)
			}
		}
	}
	var images []Image
	for _, image := range tally.images {
		slices.SortFunc(image.Users, byGroup)
		images = append(images, *image)
	}
	return images
}

func (t imageTally) image(link plan.Link) *Image {
	key, lookup := imageKey{link: link}, t.found[link]
	if t.images[key] == nil {
		t.images[key] = &Image{Link: link, Found: lookup.image, Unread: lookup.err}
		if lookup.image != nil {
			t.images[key].ID = strconv.FormatUint(lookup.image.GetId(), 10)
		}
		t.setFamily(t.images[key], familyOf(link, lookup.image))
	}
	return t.images[key]
}

func (t imageTally) setFamily(image *Image, family plan.Link) {
	image.Family, image.Newest = family, t.found[family].image
	if image.Unread == nil && image.Found != nil {
		image.Unread = t.found[family].err
	}
}

// booted returns the image of a boot disk. A disk does not name a deleted image, but its group's templates may: they
// name either the image, which is then missing, or its family.
func (t imageTally) booted(key imageKey, named []plan.Link) *Image {
	if !key.link.IsZero() {
		return t.image(key.link)
	}
	for _, link := range named {
		if !isFamily(link) && t.found[link] == (imageLookup{}) {
			return t.image(link)
		}
	}
	if t.images[key] == nil {
		t.images[key] = &Image{ID: key.id}
	}
	if i := slices.IndexFunc(named, isFamily); i >= 0 {
		t.setFamily(t.images[key], named[i])
	}
	return t.images[key]
}

func (i *Image) user(group plan.Link) *ImageUser {
	n := slices.IndexFunc(i.Users, func(user ImageUser) bool { return user.Group == group })
	if n < 0 {
		n, i.Users = len(i.Users), append(i.Users, ImageUser{Group: group})
	}
	return &i.Users[n]
}
