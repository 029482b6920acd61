package views

import (
	"cmp"
	"net/url"
	"strings"

	"drover/internal/plan"
)

// Global stands for the place of a global template in an address.
const Global = "global"

// PlaceOf returns the zone or region of a resource, or Global.
func PlaceOf(link plan.Link) string { return cmp.Or(link.Location, Global) }

// SectionOf returns the section that lists a collection. The list of groups is the home page.
func SectionOf(collection plan.Collection) Link {
	section := Link{Text: plan.Capitalize(collection.Noun()) + "s", URL: plan.KindOf(collection).Info().Path}
	if collection == plan.Groups {
		section.URL = "/"
	}
	return section
}

// LiveURL returns the address of the page of a group, a single VM, a node pool or a template.
func LiveURL(link plan.Link) string {
	address := []string{plan.KindOf(link.Collection).Info().Path}
	for _, part := range []string{link.Project, PlaceOf(link), link.Cluster, link.Name} {
		if part != "" {
			address = append(address, url.PathEscape(part))
		}
	}
	return strings.Join(address, "/")
}

// liveLink leads from a plan, or one of its jobs, to what the plan stands for.
func liveLink(key plan.Key, subject plan.Link, planID string) Link {
	link := Link{Text: "View the " + key.Kind.Noun(), URL: LiveURL(subject)}
	if key.Kind.Info().Immutable {
		link.URL = PlanURL(planID) + "/template"
	}
	return link
}
