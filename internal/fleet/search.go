package fleet

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// Host is the little of a VM that a search, or the list of images, needs.
type Host struct {
	Link plan.Link
	// Group is the managed group that made the VM, or the zero link.
	Group plan.Link
	// Addresses are those of all its interfaces, internal and external.
	Addresses []netip.Addr
	BootDisk  plan.Link
}

// Is reports whether a word is the VM's name, its name after its zone or its project and zone, or one of its addresses.
func (h Host) Is(word string) bool {
	if address, err := netip.ParseAddr(word); err == nil {
		return slices.Contains(h.Addresses, address)
	}
	if !strings.Contains(word, "/") {
		word, _, _ = strings.Cut(word, ".") // a log may give the internal DNS name
		return word == h.Link.Name
	}
	return strings.HasSuffix("/"+h.Link.Project+"/"+h.Link.Location+"/"+h.Link.Name, "/"+word)
}

// Hosts lists every VM of a project, in a group or not, by name. It costs a list of them all, which is shared and paced.
func (f *Fleet) Hosts(ctx context.Context, project string) Status[gcp.Aggregated[Host]] {
	return f.hostLists.get(ctx, f, plan.Link{Project: project})
}

func (f *Fleet) listHosts(ctx context.Context, of plan.Link) (gcp.Aggregated[Host], cost, error) {
	hosts, err := gcp.InstancesAs(ctx, f.cloud, of.Project, hostOf)
	slices.SortFunc(hosts.Items, func(a, b Host) int { return byName(a.Link, b.Link) })
	return hosts, cost{pages: pages(len(hosts.Items))}, err
}

func hostOf(vm *computepb.Instance) Host {
	host := Host{Link: plan.LinkOf(vm.GetSelfLink()), Group: groupOf(vm)}
	for _, disk := range vm.GetDisks() {
		if disk.GetBoot() {
			host.BootDisk = plan.LinkOf(disk.GetSource())
		}
	}
	for _, nic := range vm.GetNetworkInterfaces() {
		texts := []string{nic.GetNetworkIP(), nic.GetIpv6Address()}
		for _, access := range slices.Concat(nic.GetAccessConfigs(), nic.GetIpv6AccessConfigs()) {
			texts = append(texts, access.GetNatIP(), access.GetExternalIpv6())
		}
		for _, text := range texts {
			if address, err := netip.ParseAddr(text); err == nil {
				host.Addresses = append(host.Addresses, address)
			}
		}
	}
	return host
}

// Labels lists the labels that the group gives its VMs, each as key=value.
func (g *Group) Labels() []string {
	own := g.Manager.GetAllInstancesConfig().GetProperties().GetLabels()
	labels := slices.DeleteFunc(strings.Fields(g.Shape.Labels), func(label string) bool {
		key, _, _ := strings.Cut(label, "=")
		_, overridden := own[key]
		return overridden
	})
	return append(labels, strings.Fields(labelText(own))...)
}

// Bears reports whether a word is one of the group's labels, as key=value or key:value, or names its boot image.
func (g *Group) Bears(word string) bool {
	return g.Shape.Image != "" && g.Shape.Image == plan.ShortName(word) || slices.Contains(g.Labels(), strings.Replace(word, ":", "=", 1))
}

func labelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, " ")
}

func bootImageOf(properties *computepb.InstanceProperties) string {
	for _, disk := range properties.GetDisks() {
		if disk.GetBoot() {
			return plan.ShortName(disk.GetInitializeParams().GetSourceImage())
		}
	}
	return ""
}

// Members finds the VMs of a name among the groups' own readings, which also have those that are new or not made yet.
func (o *Overview) Members(name string) (hosts []Host) {
	for _, g := range o.Groups {
		if vm, found := g.VM(name); found {
			hosts = append(hosts, Host{Link: vm.Link, Group: g.Link})
		}
	}
	return hosts
}
