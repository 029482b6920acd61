package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// ImageState says whether an image can still be used, and whether its family has moved on.
type ImageState string

// The states, most urgent first. The words are part of the JSON API.
const (
	// ImageGone has been deleted, and ImageObsolete is refused by Google. Neither can make a VM.
	ImageGone     ImageState = "gone"
	ImageObsolete ImageState = "obsolete"
	// ImageDeprecated still works.
	ImageDeprecated ImageState = "deprecated"
	// ImageBehind is not the one that its family stands for.
	ImageBehind ImageState = "behind"
	// ImageUnknown cannot be read, or its family cannot.
	ImageUnknown ImageState = "unknown"
	ImageCurrent ImageState = "current"
)

var imageStates = []ImageState{ImageGone, ImageObsolete, ImageDeprecated, ImageBehind, ImageUnknown, ImageCurrent}

// Image is a boot image that VMs run, or that a group's template names.
type Image struct {
	// Link names a family if a template names one that has no usable image. It is zero for a deleted image whose name
	// nothing records, and ID is then all that is known of it.
	Link plan.Link
	ID   string
	// Family is zero for an image that is in none.
	Family plan.Link
	// Found is nil if the image is gone or cannot be read. Newest is what its family stands for, or nil.
	Found, Newest *computepb.Image
	// Unread is why Google would not show the image or its family.
	Unread error
	// Users are in order of name. Singles counts the VMs that are in no group.
	Users   []ImageUser
	Singles int
}

// ImageUser is a group that runs an image.
type ImageUser struct {
	Group plan.Link
	VMs   int
	// Needs is set if the group's template names this very image, so that it makes its next VM from it.
	Needs bool
}

// Name returns the image's name, or says that it has none left.
func (i Image) Name() string { return cmp.Or(i.Link.Name, "deleted image "+i.ID) }

// CreatedAt is zero for an image that could not be read.
func (i Image) CreatedAt() time.Time { return gcp.Time(i.Found.GetCreationTimestamp()) }

// State returns the most urgent thing that is true of the image.
func (i Image) State() ImageState {
	deprecation := i.Found.GetDeprecated().GetState()
	switch {
	case i.Found == nil && i.Unread != nil:
		return ImageUnknown
	case i.Found == nil:
		return ImageGone
	case deprecation == "OBSOLETE", deprecation == "DELETED":
		return ImageObsolete
	case deprecation == "DEPRECATED":
		return ImageDeprecated
	case i.Behind():
		return ImageBehind
	case i.Unread != nil:
		return ImageUnknown
	default:
		return ImageCurrent
	}
}

// Behind reports whether the image's family stands for another image.
func (i Image) Behind() bool { return i.Newest != nil && i.Newest.GetId() != i.Found.GetId() }

// VMs counts all that run the image.
func (i Image) VMs() int {
	vms := i.Singles
	for _, user := range i.Users {
		vms += user.VMs
	}
	return vms
}

// Stuck returns the groups that can neither grow nor repair, because Google makes no VM from the image any more.
func (i Image) Stuck() []ImageUser {
	if state := i.State(); state != ImageGone && state != ImageObsolete {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(i.Users), func(user ImageUser) bool { return !user.Needs })
}

// MergeImages makes one list of several projects' images, most urgent first.
func MergeImages(lists ...[]Image) []Image {
	var merged []Image
	at := map[imageKey]int{}
	for _, image := range slices.Concat(lists...) {
		key := imageKey{link: image.Link}
		if image.Link.IsZero() {
			key.id = image.ID
		}
		n, seen := at[key]
		if !seen {
			at[key], merged = len(merged), append(merged, image)
			continue
		}
		users, singles := slices.Concat(merged[n].Users, image.Users), merged[n].Singles+image.Singles
		if merged[n].Unread != nil {
			merged[n] = image
		}
		slices.SortFunc(users, byGroup)
		merged[n].Users, merged[n].Singles = users, singles
	}
	slices.SortFunc(merged, func(a, b Image) int {
		return cmp.Or(slices.Index(imageStates, a.State())-slices.Index(imageStates, b.State()),
			strings.Compare(a.Name(), b.Name()), strings.Compare(a.Link.Project, b.Link.Project))
	})
	return merged
}

func byGroup(a, b ImageUser) int {
	return cmp.Or(byName(a.Group, b.Group), strings.Compare(a.Group.Project, b.Group.Project))
}

// CountBehind counts the groups and the VMs that run an image which their family has left behind.
func CountBehind(images []Image) (groups, vms int) {
	behind := map[plan.Link]bool{}
	for _, image := range images {
		if !image.Behind() {
			continue
		}
		vms += image.VMs()
		for _, user := range image.Users {
			behind[user.Group] = true
		}
	}
	return len(behind), vms
}
