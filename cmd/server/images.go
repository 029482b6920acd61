package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/views"
)

var imagesCommand = listCommand("/images", "Print JSON: an array with one entry an image, which names all its groups", printImages)

func printImages(t *terminal, images []api.Image) error {
	if len(images) == 0 {
		fmt.Fprintln(t.out, "No images are in use.")
		return nil
	}
	warnIfStale(t.err, "the fleet", images[0].ReadAt, images[0].Stale)
	return printTable(t.out, "IMAGE\tPROJECT\tSTATE\tAGE\tFAMILY'S NEWEST\tGROUPS\tVMS\tNOTE", images, func(image api.Image) []string {
		age := "-"
		if !image.CreatedAt.IsZero() {
			age = views.Days(time.Since(image.CreatedAt))
		}
		return []string{cmp.Or(image.Name, "(id "+image.ID+")"), cmp.Or(plan.LinkOf(image.Link).Project, "-"), image.State, age,
			cmp.Or(plan.ShortName(image.Newest), "-"), strconv.Itoa(len(image.Groups)), strconv.Itoa(image.VMs), imageNote(image)}
	})
}

// imageNote names the groups that something must be done about.
func imageNote(image api.Image) string {
	const shown = 5
	var all, stuck []string
	for _, group := range image.Groups {
		all = append(all, group.Name)
		if group.Stuck {
			stuck = append(stuck, group.Name)
		}
	}
	few := func(names []string) string {
		if len(names) > shown {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
		}
		return strings.Join(names, ", ")
	}
	switch {
	case len(stuck) > 0:
		return "cannot grow or repair: " + few(stuck)
	case image.Behind && len(all) > 0:
		return "behind: " + few(all)
	default:
		return image.Unread
	}
}
