package api

import (
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
)

// Image is a boot image that VMs run, or that a group's template names.
type Image struct {
	// Name and Link are empty for a deleted image of which only the ID is known.
	Name  string `json:"name"`
	Link  string `json:"link"`
	ID    string `json:"id,omitempty"`
	State string `json:"state"`
	// Unread says why the state is unknown.
	Unread    string    `json:"unread,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// Family and Newest are links. Behind is set if the newest is another image.
	Family string       `json:"family,omitempty"`
	Newest string       `json:"newest,omitempty"`
	Behind bool         `json:"behind"`
	Groups []ImageGroup `json:"groups"`
	// VMs includes those that are in no group.
	VMs int `json:"vms"`
	// ReadAt is the time of the oldest project's reading, and Stale says why that is old.
	ReadAt time.Time `json:"readAt"`
	Stale  string    `json:"stale,omitempty"`
}

// ImageGroup is a group that runs an image.
type ImageGroup struct {
	GroupName
	VMs int `json:"vms"`
	// Stuck is set if the group cannot grow or repair, because the image is gone or obsolete.
	Stuck bool `json:"stuck"`
}

func (a *API) listImages(r *http.Request) ([]Image, error) {
	var lists [][]fleet.Image
	var readAt time.Time
	stale := ""
	for _, list := range handlers.Lists(r, a.service, a.fleet.Images) {
		if err := checkWhole(list); err != nil {
			return nil, err
		}
		lists = append(lists, list.Value.Items)
		if readAt.IsZero() || list.ReadAt.Before(readAt) {
			readAt = list.ReadAt
		}
		if list.Err != nil {
			stale = list.Project + ": " + list.Err.Error()
		}
	}
	return each(fleet.MergeImages(lists...), func(image fleet.Image) Image { return imageOf(image, readAt, stale) }), nil
}

func imageOf(image fleet.Image, readAt time.Time, stale string) Image {
	unusable := len(image.Stuck()) > 0
	return Image{
		Name: image.Link.Name, Link: image.Link.String(), ID: image.ID, State: string(image.State()), CreatedAt: image.CreatedAt().UTC(),
		Family: image.Family.String(), Newest: plan.LinkOf(image.Newest.GetSelfLink()).String(), Behind: image.Behind(), VMs: image.VMs(),
		Unread: errorText(image.Unread), ReadAt: readAt.UTC(), Stale: stale,
		Groups: each(image.Users, func(user fleet.ImageUser) ImageGroup {
			return ImageGroup{GroupName: nameOf(user.Group), VMs: user.VMs, Stuck: unusable && user.Needs}
		}),
	}
}
