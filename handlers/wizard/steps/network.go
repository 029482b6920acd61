package steps

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const nicsPath = "instance.networkInterfaces"

func (e *Env) network() []form.Item {
	return form.Of(
		e.list(nicsPath, e.nic, adder(nicsPath, "Add an interface", "{}")),
		form.When(e.Saved && e.Plan.Movable(), form.Note("Another network or subnet takes a new group, which Drover puts in this one's place.")),
		section("Traffic", "",
			words("instance.tags.items", "Network tags", "web, allow-ssh", "Firewall rules and routes pick VMs by these."),
			form.When(isGroup(e.Plan), namedPorts("group.namedPorts")),
			&form.Field{Path: "instance.networkPerformanceConfig.totalEgressBandwidthTier", Label: "Tier_1 bandwidth", Control: form.Checkbox, Tried: true,
				As: form.Flag("TIER_1", ""), Hint: "More outbound bandwidth for large machines, at an extra charge. It needs gVNIC."},
			checkbox("instance.canIpForward", "IP forwarding", "Lets a VM send and receive packets for other addresses, as a router does."),
			form.When(isGroup(e.Plan), fold("group.targetPools", "Target pools",
				words("group.targetPools", "Target pools", "", "The VMs join these pools of a legacy network load balancer."))),
		),
		form.When(isGroup(e.Plan), e.backends()),
		form.When(isVM(e.Plan), e.unmanagedGroup()),
	)
}

func (e *Env) unmanagedGroup() form.Item {
	const path = "instanceGroup"
	wanted := &form.Field{Path: path, Label: "Put the VM in an instance group", Control: form.Checkbox, As: form.Codec{
		Read: func(p *plan.Plan, path string) string { return form.Tick(p.Has(path)) },
		Write: orUnset(func(p *plan.Plan, path, _ string) error {
			return setDefault(p, path+".name", cmp.Or(p.Name, "vms"))
		}),
	}}
	return section("Load balancing", "A load balancer reaches a single VM through an unmanaged group.",
		wanted,
		form.When(e.states(path),
			row(code(path+".name", "Group name", ""), text(path+".description", "Group description", "")),
			namedPorts(path+".namedPorts"),
		),
	)
}

func (e *Env) nic(index int, path string) *form.Group {
	internal, external := keptAddressPaths(index)
	// The stateful policy knows an interface by its position, so these are named after their card instead.
	keepsInternal := statefulField(internal, "Stateful internal address", "A stateful address stays with its VM through repairs and updates.")
	keepsExternal := statefulField(external, "Stateful external address", "")
	keepsInternal.Name, keepsExternal.Name = path+":stateful-internal", path+":stateful-external"
	nic := card(path, "Interface "+nicName(index),
		row(
			&form.Field{Path: path + ".network", Label: "Network", Control: form.Select, Lookup: e.networks, As: ownName},
			&form.Field{Path: path + ".subnetwork", Label: "Subnet", Control: form.Select, Lookup: e.subnets, As: subnetOf(path),
				Example: "projects/HOST/regions/REGION/subnetworks/NAME"},
		),
		form.When(index == 0, form.Note("For a Shared VPC, choose a shared subnet or give one by its link.")),
		externalAddress(path+".accessConfigs", "External IPv4 address"),
		form.When(isGroup(e.Plan), keepsInternal),
		fold(path, "Alias ranges, IPv6, gVNIC and fixed addresses",
			row(
				tried(oneOf(path+".nicType", "Interface type", "", option("GVNIC", "gVNIC"), option("VIRTIO_NET", "VirtIO"), option("IDPF", "IDPF"),
					option("IRDMA", "iRDMA"), option("MRDMA", "MRDMA"))),
				oneOf(path+".stackType", "IP versions", "", option("IPV4_ONLY", "IPv4"), option("IPV4_IPV6", "IPv4 and IPv6"), option("IPV6_ONLY", "IPv6")),
			),
			externalAddress(path+".ipv6AccessConfigs", "External IPv6 address"),
			row(
				code(path+".networkIP", "Fixed internal address", ""),
				form.When(e.states(path+".accessConfigs"), code(path+".accessConfigs[0].natIP", "Fixed external address", "")),
			),
			code(path+".networkAttachment", "Network attachment", "For Private Service Connect, in place of a network and subnet."),
			form.When(isGroup(e.Plan), keepsExternal),
			e.aliasRanges(index, path+".aliasIpRanges"),
		),
	)
	nic.Remove.Do = func(p *plan.Plan) error { return removeNIC(p, index) }
	if e.Plan.Len(nicsPath) == 1 {
		nic.Remove = nil
	}
	return nic
}

func (e *Env) aliasRanges(nic int, path string) form.Item {
	return e.list(path, func(i int, path string) *form.Group {
		return card(path, fmt.Sprintf("Alias range %d", i+1), row(
			&form.Field{Path: path + ".subnetworkRangeName", Label: "From range", Control: form.Select, Lookup: e.secondaryRanges(nic)},
			&form.Field{Path: path + ".ipCidrRange", Label: "Size or range", Example: "/24"},
		))
	}, adder(path, "Add an alias range", `{"ipCidrRange": "/24"}`))
}

// ownName shows a link to a network or subnet by its name where the name alone would mean the same.
var ownName = form.Codec{Read: func(p *plan.Plan, path string) string {
	link := plan.LinkOf(p.Get(path))
	if !link.IsZero() && link.Project == p.Project && (link.Location == "" || link.Location == plan.RegionOf(p.Location)) {
		return link.Name
	}
	return p.Get(path)
}}

// subnetOf is the codec of an interface's subnet. A Shared VPC's subnet makes a network of any other project automatic.
func subnetOf(nic string) form.Codec {
	return form.Codec{Read: ownName.Read, Write: func(p *plan.Plan, path, subnet string) error {
		host := plan.LinkOf(subnet).Project
		if err := p.Set(path, subnet); err != nil || host == "" || host == p.Project || host == plan.LinkOf(p.Get(nic+".network")).Project {
			return err
		}
		return unset(p, nic+".network")
	}}
}

// externalAddress stands for a list of access configs, of which Google allows one.
func externalAddress(path, label string) *form.Field {
	const projectTier = "PROJECT_TIER"
	return &form.Field{Path: path, Label: label, Control: form.Select,
		Choices: []form.Choice{
			{Label: "None"},
			option(projectTier, "Yes, in the project's default tier"),
			option("PREMIUM", "Yes, Premium tier"),
			option("STANDARD", "Yes, Standard tier"),
		},
		As: form.Codec{
			Read: func(p *plan.Plan, path string) string {
				if p.Len(path) == 0 {
					return ""
				}
				return cmp.Or(p.Get(path+"[0].networkTier"), projectTier)
			},
			Write: func(p *plan.Plan, path, tier string) error {
				switch tier {
				case "":
					return unset(p, path)
				case projectTier:
					return errors.Join(unset(p, path+"[0].networkTier"), setDefault(p, path+"[0]", "{}"))
				}
				return p.Set(path+"[0].networkTier", tier)
			},
		}}
}

func nicName(index int) string { return "nic" + strconv.Itoa(index) }

func keptAddressPaths(nic int) (internal, external string) {
	return plan.Member(preservedPath+".internalIPs", nicName(nic)), plan.Member(preservedPath+".externalIPs", nicName(nic))
}

// removeNIC renumbers the stateful addresses of the later interfaces, which are named by position.
func removeNIC(p *plan.Plan, index int) error {
	internal, external := keptAddressPaths(index)
	err := unset(p, internal, external)
	for later := index + 1; later < p.Len(nicsPath); later++ {
		nextInternal, nextExternal := keptAddressPaths(later)
		err = errors.Join(err, move(p, nextInternal, internal), move(p, nextExternal, external))
		internal, external = nextInternal, nextExternal
	}
	return errors.Join(err, unset(p, plan.Item(nicsPath, index)))
}

func namedPorts(path string) *form.Field {
	return &form.Field{Path: path, Label: "Named ports", Example: "http:80, https:443", As: portList,
		Hint: "A load balancer finds the group's ports by these names."}
}

// portList is typed as gcloud takes it.
var portList = form.Codec{
	Read: func(p *plan.Plan, path string) string {
		ports := make([]string, p.Len(path))
		for i := range ports {
			ports[i] = p.Get(plan.Item(path, i)+".name") + ":" + p.Get(plan.Item(path, i)+".port")
		}
		return strings.Join(ports, ", ")
	},
	Write: func(p *plan.Plan, path, text string) error {
		type namedPort struct {
			Name string `json:"name"`
			Port int64  `json:"port"`
		}
		var ports []namedPort
		for _, word := range form.Words(strings.ReplaceAll(text, ": ", ":")) {
			name, digits, _ := strings.Cut(word, ":")
			port, err := strconv.ParseInt(digits, 10, 32)
			if err != nil {
				return fmt.Errorf("%q is not a name and a port, such as http:80", word)
			}
			ports = append(ports, namedPort{name, port})
		}
		return form.SetList(p, path, ports)
	},
}
