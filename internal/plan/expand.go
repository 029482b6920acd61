package plan

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan/catalog"
)

const familyPrefix = "family/"

// Family returns the name of the image family that a link names, or "".
func (l Link) Family() string {
	if family, ok := strings.CutPrefix(l.Name, familyPrefix); ok && l.Collection == Images {
		return family
	}
	return ""
}

// expand turns a short name, or a link of any length, into a link from "projects/" on. A short name is taken to live
// where home does. Text that is none of these is returned as it is, for the checks to refuse.
func expand(text string, home Link) string {
	trimmed := strings.TrimPrefix(strings.TrimSpace(text), "/")
	scope, _, isPath := strings.Cut(trimmed, "/")
	switch {
	case trimmed == "" || home.Project == "":
		return text
	case !isPath:
		home.Name = trimmed
		return home.String()
	case scope == "global" || scope == "regions" || scope == "zones":
		trimmed = "projects/" + home.Project + "/" + trimmed
	}
	if link, err := ParseLink(trimmed); err == nil {
		return link.String()
	}
	return text
}

// ImageLink reads an image as a plan may name it: by link, as family/NAME or NAME in the plan's project, as
// PROJECT/NAME, or by the name of a public family. It is zero for anything else.
func (p *Plan) ImageLink(text string) Link {
	link := Link{Project: p.Project, Collection: Images}
	parts := strings.Split(strings.TrimSpace(text), "/")
	link.Name = parts[len(parts)-1]
	switch {
	case len(parts) > 2 && (len(parts) > 3 || parts[1] != "family"):
		return LinkOf(expand(text, link))
	case link.Name == "" || parts[0] == "":
		return Link{}
	case len(parts) == 3:
		link.Project, link.Name = parts[0], familyPrefix+link.Name
		return link
	case len(parts) == 2 && parts[0] == "family":
		link.Name = familyPrefix + link.Name
		return link
	}
	owner := ""
	if len(parts) == 2 {
		owner, link.Project = parts[0], parts[0]
	}
	if family, ok := catalog.FamilyNamed(owner, link.Name); ok {
		link.Project, link.Name = family.Project, familyPrefix+family.Name
	}
	return link
}

// ScopePrefix starts the full name of an OAuth scope.
const ScopePrefix = "https://www.googleapis.com/auth/"

// scopeAliases are gcloud's names for scopes, where they differ from the end of the scope's own.
var scopeAliases = map[string]string{
	"compute-ro": "compute.readonly", "compute-rw": "compute", "logging-write": "logging.write",
	"monitoring-read": "monitoring.read", "monitoring-write": "monitoring.write", "service-control": "servicecontrol",
	"service-management": "service.management.readonly", "sql": "sqlservice", "sql-admin": "sqlservice.admin",
	"storage-full": "devstorage.full_control", "storage-ro": "devstorage.read_only", "storage-rw": "devstorage.read_write",
	"trace": "trace.append", "userinfo-email": "userinfo.email", "cloud-source-repos": "source.full_control",
	"cloud-source-repos-ro": "source.read_only",
}

func expandScope(scope string) string {
	scope = strings.TrimSpace(scope)
	if strings.Contains(scope, "/") || scope == "openid" || scope == "" {
		return scope
	}
	return ScopePrefix + cmp.Or(scopeAliases[scope], scope)
}

// rewrite changes a field that is present.
func rewrite(field *string, change func(string) string) {
	if field != nil {
		*field = change(*field)
	}
}

func rewriteAll(fields []string, change func(string) string) {
	for i := range fields {
		fields[i] = change(fields[i])
	}
}

// linkTo returns the expansion of names that live in the plan's project, at a location or (if empty) globally.
func (r *resolver) linkTo(location string, collection Collection) func(string) string {
	return func(text string) string {
		return expand(text, Link{Project: r.Project, Location: location, Collection: collection})
	}
}

// nameOrLinkTo is linkTo for the fields in which a template takes a bare name.
func (r *resolver) nameOrLinkTo(location string, collection Collection) func(string) string {
	if r.templated() {
		return bareName
	}
	return r.linkTo(location, collection)
}

func bareName(text string) string { return strings.TrimSpace(ShortName(text)) }

func (r *resolver) zoneLink(text string) string {
	if bareName(text) == "" {
		return text
	}
	return "projects/" + r.Project + "/zones/" + bareName(text)
}

func (r *resolver) expandInstance() {
	vm := r.Instance
	rewrite(vm.MachineType, r.nameOrLinkTo(r.Location, MachineTypes))
	rewriteAll(vm.ResourcePolicies, r.nameOrLinkTo(r.Region(), ResourcePolicies))
	for _, gpu := range vm.GuestAccelerators {
		rewrite(gpu.AcceleratorType, r.nameOrLinkTo(r.Location, AcceleratorTypes))
	}
	for _, account := range vm.ServiceAccounts {
		rewriteAll(account.Scopes, expandScope)
	}
	for _, nic := range vm.NetworkInterfaces {
		r.expandInterface(nic)
	}
	for i, disk := range vm.Disks {
		rewrite(disk.Source, r.diskSource)
		if made := disk.InitializeParams; made != nil {
			rewrite(made.DiskType, r.nameOrLinkTo(r.Location, DiskTypes))
			rewrite(made.SourceSnapshot, r.linkTo("", Snapshots))
			rewriteAll(made.ResourcePolicies, r.nameOrLinkTo(r.Region(), ResourcePolicies))
			rewriteAll(made.ReplicaZones, r.zoneLink)
			r.pin(Item("instance.disks", i)+".initializeParams.sourceImage", made.SourceImage)
		}
	}
}

// expandInterface looks for a short name beside whichever of network and subnet is a link, as in a Shared VPC.
func (r *resolver) expandInterface(nic *computepb.NetworkInterface) {
	host := cmp.Or(LinkOf(nic.GetSubnetwork()).Project, LinkOf(nic.GetNetwork()).Project, r.Project)
	rewrite(nic.Network, func(text string) string { return expand(text, Link{Project: host, Collection: Networks}) })
	rewrite(nic.Subnetwork, func(text string) string {
		return expand(text, Link{Project: host, Location: r.Region(), Collection: Subnetworks})
	})
	rewrite(nic.NetworkAttachment, r.linkTo(r.Region(), NetworkAttachments))
}

// diskSource gives a template the bare name of a zonal disk, and a link otherwise.
func (r *resolver) diskSource(text string) string {
	source := r.linkTo(r.Location, Disks)(text)
	link := LinkOf(source)
	if own := r.OwnDisk(text); own >= 0 {
		link = r.DiskLink(r.Disks[own])
		source = link.String()
	}
	if r.templated() && (link.Zonal() && link.Project == r.Project || link.Location == r.Location && r.OwnDisk(text) < 0 && text == link.Name) {
		return link.Name
	}
	return source
}

// pin expands an image, and puts one image in place of a family.
func (r *resolver) pin(path string, image *string) {
	if image == nil || r.ImageLink(*image).IsZero() {
		return
	}
	link := r.ImageLink(*image)
	facts, family := cmp.Or(r.facts, &Facts{}), link.Family()
	pinned, isPinned := facts.Pins[link]
	switch newest := facts.Images[link]; {
	case isPinned && family != "":
		link = pinned
		r.note(path, link.String(), "The plan keeps this image of the family "+family+" until an update is accepted.")
	case isPinned && pinned != link:
		r.note(path, pinned.String(), "A campaign or a rollout has put this image in the place of "+link.Name+". It stays until the plan names another.")
		link = pinned
	case family != "" && newest.Found:
		link.Name = newest.Value.GetName()
		r.note(path, link.String(), "This is the newest image of the family "+family+".")
	}
	*image = link.String()
}

func (r *resolver) expandGroup() {
	group, region := r.Group, ""
	if r.TemplateScope == ScopeRegional {
		region = r.Region()
	}
	rewrite(group.InstanceTemplate, r.linkTo(region, Templates))
	rewriteAll(group.TargetPools, r.linkTo(r.Region(), TargetPools))
	for _, zone := range group.GetDistributionPolicy().GetZones() {
		rewrite(zone.Zone, r.zoneLink)
	}
	for _, policy := range group.AutoHealingPolicies {
		rewrite(policy.HealthCheck, func(text string) string {
			if own := r.HealthCheckLink(); text == own.Name {
				return own.String()
			}
			return r.linkTo("", HealthChecks)(text)
		})
	}
	if policies := group.ResourcePolicies; policies != nil {
		rewrite(policies.WorkloadPolicy, r.linkTo(r.Region(), ResourcePolicies))
	}
}

func (r *resolver) expandDisks() {
	for i, disk := range r.Disks {
		home := r.DiskLink(disk).Location
		rewrite(disk.Type, func(text string) string {
			if len(disk.ReplicaZones) > 0 {
				text = bareName(text) // a regional disk's type is regional, however it was written
			}
			return r.linkTo(home, DiskTypes)(text)
		})
		rewrite(disk.SourceSnapshot, r.linkTo("", Snapshots))
		rewrite(disk.SourceDisk, r.linkTo(home, Disks))
		rewriteAll(disk.ResourcePolicies, r.linkTo(r.Region(), ResourcePolicies))
		rewriteAll(disk.ReplicaZones, r.zoneLink)
		r.pin(Item("disks", i)+".sourceImage", disk.SourceImage)
	}
}

// Images returns the image of each disk that the plan makes: those of the instance section, then its own disks. A disk
// with no image has a zero link.
func (p *Plan) Images() []Link {
	var links []Link
	for _, disk := range p.Instance.GetDisks() {
		links = append(links, p.ImageLink(disk.GetInitializeParams().GetSourceImage()))
	}
	for _, disk := range p.Disks {
		links = append(links, p.ImageLink(disk.GetSourceImage()))
	}
	return links
}

// BootImage returns the image or family that the plan's VMs start from, or the zero link.
func (p *Plan) BootImage() Link {
	disks := p.Instance.GetDisks()
	if len(disks) == 0 {
		return Link{}
	}
	boot := max(0, slices.IndexFunc(disks, (*computepb.AttachedDisk).GetBoot))
	return p.ImageLink(disks[boot].GetInitializeParams().GetSourceImage())
}

// Pins returns the image that each family in a stated plan was resolved to, and any that has been put in the place of an
// image that it names.
func Pins(stated, resolved *Plan) map[Link]Link {
	pins, images := map[Link]Link{}, resolved.Images()
	for i, named := range stated.Images() {
		if !named.IsZero() && i < len(images) && images[i] != named && images[i].Family() == "" && !images[i].IsZero() {
			pins[named] = images[i]
		}
	}
	return pins
}
