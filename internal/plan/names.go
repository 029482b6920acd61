package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// madeName returns the plan's name and a hash of its key and of content, within Google's 63 characters. Resources in
// use bear these names, so the recipe must never change.
func (p *Plan) madeName(content []byte) string {
	key := strings.Join([]string{p.Project, p.Location, string(p.Kind), p.Cluster, p.Name, ""}, "\n")
	sum := sha256.Sum256(append([]byte(key), content...))
	return shorten(p.Name, 54) + "-" + hex.EncodeToString(sum[:4])
}

func shorten(name string, most int) string {
	if len(name) <= most {
		return name
	}
	return strings.TrimRight(strings.ToValidUTF8(name[:most], ""), "-")
}

// TemplateLink returns the template of a resolved plan: the one that its group names, or else its own, whose name
// changes with the instance section. The order of tags, scopes and metadata does not count. It is zero if the plan has
// no template.
func (p *Plan) TemplateLink() Link {
	if p.Instance == nil || !p.templated() {
		return LinkOf(p.Group.GetInstanceTemplate())
	}
	content := valueOf(p.Instance)
	sortUnordered("instance", content)
	link := Link{Project: p.Project, Collection: Templates, Name: p.madeName(content.json())}
	if p.TemplateScope == ScopeRegional {
		link.Location = p.Region()
	}
	return link
}

// templated reports whether the instance section becomes a template, which takes bare names where a VM takes links.
func (p *Plan) templated() bool { return p.Kind == KindGroup || p.Kind == KindTemplate }

// HealthCheckLink returns the health check that the plan makes, or zero. It is global and named after the plan, unless
// the section states a name or a region.
func (p *Plan) HealthCheckLink() Link {
	if p.HealthCheck == nil {
		return Link{}
	}
	return Link{
		Project: p.Project, Location: ShortName(p.HealthCheck.GetRegion()), Collection: HealthChecks,
		Name: cmp.Or(p.HealthCheck.GetName(), p.madeName(nil)),
	}
}

// NextHealthCheckLink returns the link of the check that takes another's place. It follows from the plan's check and the
// other's name, and differs from that.
func (p *Plan) NextHealthCheckLink(before Link) Link {
	link := p.HealthCheckLink()
	link.Name = p.madeName(append(Canonical(p.HealthCheck), before.Name...))
	return link
}

// DiskLink returns the link of one of the plan's own disks, which is regional if it has replica zones.
func (p *Plan) DiskLink(disk *computepb.Disk) Link {
	link := Link{Project: p.Project, Location: cmp.Or(ShortName(disk.GetZone()), p.Location), Collection: Disks, Name: disk.GetName()}
	if len(disk.GetReplicaZones()) > 0 {
		link.Location = p.Region()
	}
	return link
}

// OwnDisk returns the place in the plan's disks of the one that an attached disk's source names, or -1.
func (p *Plan) OwnDisk(source string) int {
	name, link := ShortName(source), LinkOf(source)
	return slices.IndexFunc(p.Disks, func(disk *computepb.Disk) bool {
		return disk.GetName() == name && (source == name || link == p.DiskLink(disk))
	})
}

// AccountEmail returns the address of the service account that the plan makes, or "".
func (p *Plan) AccountEmail() string {
	if p.ServiceAccount == nil {
		return ""
	}
	project := p.Project
	if domain, id, scoped := strings.Cut(project, ":"); scoped {
		project = id + "." + domain
	}
	return p.ServiceAccount.AccountID + "@" + project + ".iam.gserviceaccount.com"
}

// SourceLink returns the existing disk that a resolved plan attaches. It is zero for a new disk, and for a bare name in
// a plan that spans zones.
func (p *Plan) SourceLink(disk *computepb.AttachedDisk) Link {
	source := disk.GetSource()
	if zones := p.Zones(); source != "" && source == ShortName(source) && len(zones) == 1 {
		return Link{Project: p.Project, Location: zones[0], Collection: Disks, Name: source}
	}
	return LinkOf(source)
}

// Reservations returns those that a VM names, without a location: each is sought in the VM's zone.
func (p *Plan) Reservations(vm *computepb.InstanceProperties) (links []Link) {
	affinity := vm.GetReservationAffinity()
	if affinity.GetConsumeReservationType() != "SPECIFIC_RESERVATION" {
		return nil
	}
	for _, text := range affinity.GetValues() {
		text, _, _ = strings.Cut(text, "/reservationBlocks/")
		link := Link{Project: p.Project, Collection: Reservations, Name: ShortName(text)}
		if _, rest, shared := strings.Cut(text, "projects/"); shared {
			link.Project, _, _ = strings.Cut(rest, "/")
		}
		links = append(links, link)
	}
	return links
}

// NetworkOf returns the network and subnet of a resolved plan's interface. Where it names neither, the network is
// default; where it names only a network, the subnet is the one that an auto-mode network would have.
func (p *Plan) NetworkOf(nic *computepb.NetworkInterface) (network, subnet Link) {
	network, subnet = LinkOf(nic.GetNetwork()), LinkOf(nic.GetSubnetwork())
	if nic.GetSubnetwork() != "" || nic.GetNetworkAttachment() != "" || nic.GetParentNicName() != "" && network.IsZero() {
		return network, subnet
	}
	if nic.GetNetwork() == "" {
		network = Link{Project: p.Project, Collection: Networks, Name: "default"}
	}
	return network, Link{Project: network.Project, Location: p.Region(), Collection: Subnetworks, Name: network.Name}
}
