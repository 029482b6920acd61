package terraform

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"drover/internal/plan"
)

// Terraform has a resource for each named member, which makes its VM and so adds one to the group's size.
var (
	zonalConfig    = &resourceType{"google_compute_per_instance_config", "", zone, configRows("instance_group_manager")}
	regionalConfig = &resourceType{"google_compute_region_per_instance_config", "", region, configRows("region_instance_group_manager")}
)

// configRows serve an entry of a plan's perInstanceConfigs. The group is no field of that, but joins it to its plan.
func configRows(group string) []row {
	// The provider reads an address back as a full link, and takes any other form for a change.
	fullLink := &codec{func(v any) any { return "https://www.googleapis.com/compute/v1/" + textOf(v) }, same}
	address := inside("", arg("auto_delete").usually(plan.NeverDeleted), block("ip_address", arg("address").as(fullLink).naming(plan.Addresses)))
	return []row{
		arg(group + ":group").naming(plan.Groups),
		arg("name"),
		block("preserved_state",
			arg("metadata"),
			blocks("disk:disks", arg("source").naming(plan.Disks), arg("mode").usually("READ_WRITE"),
				arg("delete_rule:autoDelete").usually(plan.NeverDeleted)).by("device_name"),
			blocks("internal_ip:internalIPs", address).by("interface_name"),
			blocks("external_ip:externalIPs", address).by("interface_name")),
	}
}

// joinMember names a member in its group's plan, which can then hold its disks if they are in the group's own zone.
func joinMember(r *resource) *resource {
	group := r.used(plan.Groups)
	if group == nil {
		return nil
	}
	take(r.fields, "group")
	add(group.fields, "perInstanceConfigs", r.fields)
	group.uses = append(group.uses, only(r.uses, func(used *resource) bool { return used.is(plan.Disks) && used.link.Location == group.link.Location })...)

	size, _ := strconv.Atoi(textOf(get(group.fields, "group.targetSize"))) // none is 0
	if !r.exists {
		size++
	}
	// A state may have the size from before its members were made.
	put(group.fields, "group.targetSize", max(size, len(listOf(group.fields["perInstanceConfigs"]))))
	return group
}

// members writes the named members of a group that has been written.
func (e *exporter) members(manager *written, group plan.Link) {
	kind := zonalConfig
	if group.Regional() {
		kind = regionalConfig
	}
	var disks []any
	for _, disk := range e.Disks {
		key := mention{plan.Disks, e.DiskLink(disk).String()}
		address := strings.TrimSuffix(string(e.references[key]), ".self_link")
		e.references[key] = reference(address + ".id") // the form in which the provider reads a member's disk back
		disks = append(disks, reference(address))
	}
	if len(disks) > 0 { // a VM keeps its disk until the group is deleted
		manager.set("depends_on", disks)
	}
	for i, config := range objectsOf(e.fields["perInstanceConfigs"]) {
		name := textOf(config["name"])
		w := e.begin(kind, name)
		unwritten := e.dropLiterals(i, config)
		config["group"] = group.Name
		e.finish(w, group, config)
		if !e.exists(group) || e.Applied != nil && e.Applied.MemberIndex(name) < 0 {
			continue
		}
		w.id = group.String() + "/" + name
		ignored := append([]any{"preserved_state[0].disk"}, unwritten...)
		if len(w.blocks) == 0 {
			ignored = []any{"preserved_state"}
		}
		w.ignore("The member may hold what this file lacks, such as a disk that Drover restored. Write that here before you remove this.", ignored...)
	}
}

// dropLiterals takes out the addresses that a member states by number, and returns the blocks that would have held them.
func (e *exporter) dropLiterals(place int, config object) (blocks []any) {
	for _, section := range []plan.StateSection{plan.StateInternalIPs, plan.StateExternalIPs} {
		addresses := objectOf(get(config, "preservedState."+string(section)))
		stated := len(addresses)
		for _, nic := range slices.Sorted(maps.Keys(addresses)) {
			if get(objectOf(addresses[nic]), "ipAddress.literal") != nil {
				delete(addresses, nic)
				e.note(plan.StateEntry{Section: section, Key: nic}.Field(place), "The provider takes only a reserved address, by its name.")
			}
		}
		if len(addresses) < stated {
			blocks = append(blocks, "preserved_state[0]."+strings.TrimSuffix(string(section), "IPs")+"_ip")
		}
	}
	return blocks
}
