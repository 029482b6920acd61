package views

import (
	"cmp"
	"net/url"

	"drover/internal/plan"
)

// Global stands for the place of a global template in an address.
const Global = "global"

// PlaceOf returns the zone or region of a resource, or Global.
func PlaceOf(link plan.Link) string { return cmp.Or(link.Location, Global) }

// liveSections are the sections that list what is in the cloud.
var liveSections = map[plan.Collection]Link{
	plan.Groups: GroupsSection, plan.Instances: VMsSection, plan.NodePools: PoolsSection, plan.Templates: TemplatesSection,
}

// SectionOf returns the section that lists a collection.
func SectionOf(collection plan.Collection) Link { return liveSections[collection] }

// LiveURL returns the address of the page of a group, a single VM, a node pool or a template.
func LiveURL(link plan.Link) string {
	address := SectionOf(link.Collection).URL
	if link.Collection == plan.Groups {
		address = "/groups"
	}
	for _, part := range []string{link.Project, PlaceOf(link), link.Cluster, link.Name} {
		if part != "" {
			address += "/" + url.PathEscape(part)
		}
	}
	return address
}

// liveLink leads from a plan, or one of its jobs, to what the plan stands for.
func liveLink(key plan.Key, planID string) Link {
	link := Link{Text: "View the " + key.Kind.Noun(), URL: LiveURL(key.Link())}
	if key.Kind == plan.KindTemplate {
		link.URL = PlanURL(planID) + "/template"
	}
	return link
}
