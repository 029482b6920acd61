package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"drover/internal/plan"
)

// What Google's messages name. The wording may change, so each explanation also stands without its match.
var (
	quotaNamed      = regexp.MustCompile(`Quota '([^']+)' exceeded\.\s+Limit: ([0-9.]*[0-9])(?: in region ([a-z0-9-]+))?`)
	permissionNamed = regexp.MustCompile(`'([a-z]+\.[a-zA-Z]+\.[a-zA-Z]+)'`)
	constraintNamed = regexp.MustCompile(`constraints/[a-zA-Z0-9.]*[a-zA-Z0-9]`)
	linkNamed       = regexp.MustCompile(`projects/[a-z0-9.:-]+/(?:global|(?:zones|regions)/[a-z0-9-]+)/[a-zA-Z]+/(?:family/)?[a-z0-9-]+`)
)

// explain puts one of Google's errors in plain words.
func (g *Group) explain(f failure, s shortage) Problem {
	var p Problem
	gist := f.gist()
	switch {
	case stockOut(f.code):
		p = g.explainStockOut(f, s)
	case strings.Contains(f.code, "QUOTA_EXCEEDED"):
		p = g.explainQuota(gist)
	case strings.HasPrefix(f.code, "IP_SPACE_EXHAUSTED"):
		p = explainSubnet(named(gist, plan.Subnetworks))
	case constraintNamed.MatchString(gist):
		constraint := constraintNamed.FindString(gist)
		p = Problem{Kind: Policy, Title: "An organisation policy forbids the VMs",
			Cause:   "The organisation policy " + constraint + " forbids VMs made from this template.",
			Next:    "Change the template to meet the policy, or ask its owner for an exception for this project.",
			Command: "gcloud org-policies describe " + strings.TrimPrefix(constraint, "constraints/") + " --effective --project " + g.Link.Project}
	case strings.Contains(f.code, "PERMISSION") || strings.Contains(f.code, "ACCESS_DENIED") || f.code == "FORBIDDEN":
		p = g.explainPermission(gist)
	case strings.HasPrefix(f.code, "RESOURCE_IN_USE") && !named(gist, plan.Disks).IsZero():
		p = explainHeldDisk(named(gist, plan.Disks), named(gist, plan.Instances))
	case strings.Contains(f.code, "NOT_FOUND") || strings.Contains(gist, "cannot be found") || strings.Contains(gist, "was not found"):
		p = explainMissing(gist)
	default:
		p = Problem{Kind: Refused, Title: "Google refuses to change the VMs", Cause: gist,
			Next: "The group keeps trying. If the template is at fault, roll out a corrected one."}
	}
	if newest := g.Newest().Template; !f.template.IsZero() && f.template != newest {
		p.Cause += fmt.Sprintf(" This concerns VMs of the template %s, not of the group's present one, %s.", f.template.Name, newest.Name)
	}
	p.Code, p.Message = f.code, f.message
	return p
}

// named returns the first resource of a collection that a message names.
func named(message string, collection plan.Collection) plan.Link {
	for _, text := range linkNamed.FindAllString(message, -1) {
		if link := plan.LinkOf(text); link.Collection == collection {
			return link
		}
	}
	return plan.Link{}
}

func (g *Group) explainQuota(message string) Problem {
	p := Problem{Kind: Quota, Title: "A quota is used up", Cause: message,
		Next: "Ask Google for more on the console's Quotas page, or free some. The group goes on by itself once there is room."}
	match := quotaNamed.FindStringSubmatch(message)
	if match == nil {
		return p
	}
	metric, limit, region := match[1], strings.TrimSuffix(match[2], ".0"), match[3]
	p.Title = "The " + metric + " quota is used up"
	const table = " --flatten quotas --format 'table(quotas.metric,quotas.usage,quotas.limit)'"
	scope := "project-info describe"
	if region != "" {
		scope = "regions describe " + region
	}
	p.Cause = fmt.Sprintf("Another VM would pass the project's %s quota, whose limit is %s in %s.", metric, limit, cmp.Or(region, "all"))
	p.Command = "gcloud compute " + scope + " --project " + g.Link.Project + table
	return p
}

func explainSubnet(subnet plan.Link) Problem {
	p := Problem{Kind: SubnetFull, Title: "The subnet is full", Cause: "The VMs' subnet has no free address left.",
		Next: "Widen the subnet's range, or delete VMs and reserved addresses that use it."}
	if !subnet.IsZero() {
		p.Cause = fmt.Sprintf("The subnet %s in %s has no free address left.", subnet.Name, subnet.Location)
		p.Command = fmt.Sprintf("gcloud compute networks subnets expand-ip-range %s --region %s --project %s --prefix-length LENGTH",
			subnet.Name, subnet.Location, subnet.Project)
	}
	return p
}

// explainPermission speaks of the Google APIs service agent, since a group makes its VMs as that account.
func (g *Group) explainPermission(message string) Problem {
	lacks, role, project := "a permission that it needs", "roles/compute.instanceAdmin.v1", g.Link.Project
	match := permissionNamed.FindStringSubmatch(message)
	switch {
	case match != nil:
		lacks = "the permission " + match[1]
		switch {
		case strings.HasPrefix(match[1], "compute.images."):
			role = "roles/compute.imageUser"
		case strings.HasPrefix(match[1], "compute.subnetworks."):
			role = "roles/compute.networkUser"
		case strings.HasPrefix(match[1], "iam."):
			role = "roles/iam.serviceAccountUser"
		}
	case strings.Contains(message, "service account"):
		lacks, role = "the right to use the VMs' service account", "roles/iam.serviceAccountUser"
	}
	if resource := plan.LinkOf(linkNamed.FindString(message)); !resource.IsZero() && resource.Collection != plan.Instances && resource.Collection != plan.Disks {
		lacks, project = lacks+" on "+resource.String(), resource.Project
	}
	return Problem{Kind: Permission, Title: "A permission is missing",
		Cause: "The group makes VMs as the project's Google APIs service agent, which lacks " + lacks + ".",
		Next:  "Grant the agent " + role + " in " + project + ". The group goes on by itself a few minutes later.",
		Command: fmt.Sprintf("gcloud projects add-iam-policy-binding %s --role %s --member serviceAccount:"+
			"$(gcloud projects describe %s --format 'value(projectNumber)')@cloudservices.gserviceaccount.com", project, role, g.Link.Project)}
}

func explainHeldDisk(disk, holder plan.Link) Problem {
	p := Problem{Kind: DiskHeld, Title: "A disk is held elsewhere",
		Cause: "The disk " + disk.Name + " is attached to another VM, and only one can write to it.",
		Next:  "Once you are sure that the other VM no longer needs the disk, detach it there. The group then goes on by itself."}
	if !holder.IsZero() {
		p.Cause = "The disk " + disk.Name + " is attached to " + holder.Name + ", and only one VM can write to it."
		p.Command = fmt.Sprintf("gcloud compute instances detach-disk %s --disk %s --zone %s --project %s", holder.Name, disk.Name, holder.Location, holder.Project)
		if disk.Regional() {
			p.Command += " --disk-scope regional"
		}
	}
	return p
}

func explainMissing(message string) Problem {
	if image := named(message, plan.Images); !image.IsZero() {
		return Problem{Kind: MissingImage, Title: "The image is gone",
			Cause: fmt.Sprintf("The template's image, %s in %s, does not exist any more. VMs that run are unharmed, but none can be made or repaired.", image.Name, image.Project),
			Next:  "Roll out a template with an image that exists."}
	}
	return Problem{Kind: Missing, Title: "Something that the template names is gone", Cause: message,
		Next: "Make it again, or roll out a template that does without it."}
}
