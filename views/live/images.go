package live

import (
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

// usersShown is how many of an image's groups its row names before it folds the rest away.
const usersShown = 3

// Images is what the page of all images shows.
type Images struct {
	listing
	// all are the images whatever the search, and rows those of the page.
	all, rows []fleet.Image
}

// NewImages searches and pages the images of some projects.
func NewImages(projects Projects, filter Filter, images []fleet.Image) *Images {
	v := &Images{listing: listing{Projects: projects, url: views.ImagesSection.URL, noun: "image", filter: filter.plain()}, all: images}
	found := slices.DeleteFunc(slices.Clone(images), func(image fleet.Image) bool {
		words := []string{image.Name(), image.Link.Project, image.Family.Name, string(image.State())}
		for _, user := range image.Users {
			words = append(words, user.Group.Name)
		}
		return !matches(filter.Words, words...)
	})
	v.rows, v.paging = pageOf(found, filter.Page)
	return v
}

func (v *Images) sentence() string {
	groups, vms := fleet.CountBehind(v.all)
	unsure := !v.allListed() || slices.ContainsFunc(v.all, func(image fleet.Image) bool { return image.Unread != nil })
	switch {
	case groups+vms > 0:
		return fmt.Sprintf("Behind their family's newest image: %s and %s.", plan.Count(groups, "group"), plan.Count(vms, "VM"))
	case len(v.all) == 0 || unsure:
		return "The boot images that the VMs run, whoever made them."
	default:
		return "No VM is behind its family's newest image."
	}
}

// stuck counts the groups that cannot make a VM from their image.
func (v *Images) stuck() int {
	groups := map[plan.Link]bool{}
	for _, image := range v.all {
		for _, user := range image.Stuck() {
			groups[user.Group] = true
		}
	}
	return len(groups)
}

// imageRowClass takes the colours of good health from a row while any list is stale, since a row joins them all.
func (v *Images) imageRowClass() string {
	if len(v.Stale) > 0 {
		return "out-of-date"
	}
	return ""
}

func imageState(image fleet.Image) (views.Tone, string) {
	switch state := image.State(); state {
	case fleet.ImageGone, fleet.ImageObsolete:
		if len(image.Stuck()) == 0 {
			return views.Warn, plan.Capitalize(string(state))
		}
		return views.Bad, plan.Capitalize(string(state))
	case fleet.ImageDeprecated, fleet.ImageBehind:
		return views.Warn, plan.Capitalize(string(state))
	case fleet.ImageUnknown:
		return views.Unknown, "Not known"
	default:
		if image.Family.IsZero() {
			return views.Idle, "In no family"
		}
		return views.OK, "Newest"
	}
}

// imageNote says what follows from an image's state, or what is announced for it.
func imageNote(image fleet.Image) string {
	deprecation := image.Found.GetDeprecated()
	obsoleteAt, _ := time.Parse(time.RFC3339, deprecation.GetObsolete())
	switch {
	case len(image.Stuck()) > 0:
		return plan.Count(len(image.Stuck()), "group") + " cannot grow or repair"
	case image.Unread != nil:
		return image.Unread.Error()
	case obsoleteAt.After(time.Now()):
		return "To be obsolete on " + obsoleteAt.UTC().Format("2 Jan 2006")
	default:
		return ""
	}
}
