package terraform

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// attribution is the label that the provider adds to what it makes.
const attribution = "goog-terraform-provisioned"

// respell puts a resource's values into the one form that the table reads. The provider has several ways to say some
// things, acts on defaults that it does not show, and keeps in a state what Google chose as if the user had.
func (s *shown) respell(r *resource) {
	values := r.values
	if all := objectOf(values["effective_labels"]); len(all) > 0 {
		values["labels"] = all
		if !r.exists {
			delete(all, attribution)
		}
	}
	if script := take(values, "metadata_startup_script"); !blank(script) {
		put(values, "metadata.startup-script", script)
	}
	switch r.link.Collection {
	case plan.Templates:
		home := cmp.Or(r.link.Location, plan.ShortName(textOf(take(values, region))), s.setting(r, region))
		put(r.fields, "location", home)
		respellInterfaces(r, home)
		respellTemplateDisks(r)
	case plan.Instances:
		respellInterfaces(r, plan.RegionOf(r.link.Location))
		s.respellVM(r)
	case plan.Groups:
		respellLimits(first(values["update_policy"]), r.fields)
	case plan.NodePools:
		respellPool(r)
	case plan.HealthChecks:
		delete(values, "type")
	case plan.InstanceGroups:
		delete(values, "size")
	default:
	}
}

func respellInterfaces(r *resource, region string) {
	for _, nic := range objectsOf(r.values["network_interface"]) {
		delete(nic, "name")
		host, subnet := textOf(take(nic, "subnetwork_project")), textOf(nic["subnetwork"])
		if host != "" && host != r.link.Project && subnet != "" && !strings.Contains(subnet, "/") {
			nic["subnetwork"] = plan.Link{Project: host, Location: cmp.Or(region, fallbackRegion), Collection: plan.Subnetworks, Name: subnet}.String()
		}
		if r.is(plan.Templates) {
			for _, access := range objectsOf(nic["ipv6_access_config"]) {
				delete(access, "name")
			}
		}
	}
}

func respellTemplateDisks(r *resource) {
	for i, disk := range objectsOf(r.values["disk"]) {
		if i == 0 {
			disk["boot"] = true
		}
		if disk["type"] == "SCRATCH" || disk["disk_type"] == catalog.LocalSSD {
			if key := first(take(disk, "disk_encryption_key")); !blank(key["kms_key_self_link"]) {
				r.note(plan.Item("disk", i)+".disk_encryption_key", "Left out: Google encrypts a local SSD with its own keys only.")
			}
			continue
		}
		// The provider's version 6 sends SCSI unasked, which series and images that need NVMe refuse.
		if disk["interface"] == "SCSI" {
			delete(disk, "interface")
		}
		if blank(disk["source"]) && blank(disk["disk_type"]) {
			disk["disk_type"] = catalog.PDStandard
		}
	}
}

func (s *shown) respellVM(r *resource) {
	// Once a VM exists, its boot disk has both a source and the settings that it was made with.
	if boot := first(r.values["boot_disk"]); !blank(boot["source"]) && !blank(boot["initialize_params"]) {
		source := textOf(partial(boot["source"]))
		if s.find(r, plan.Disks, source) == nil && plan.ShortName(source) == r.link.Name {
			delete(boot, "source")
		} else {
			delete(boot, "initialize_params")
		}
	}
	if !r.exists {
		return
	}
	for i, nic := range objectsOf(r.values["network_interface"]) {
		path := plan.Item("network_interface", i)
		s.dropAssigned(r, nic, path, "network_ip")
		s.dropAssigned(r, nic, path, "ipv6_address")
		for j, access := range objectsOf(nic["access_config"]) {
			s.dropAssigned(r, access, plan.Item(path+".access_config", j), "nat_ip")
		}
		for j, access := range objectsOf(nic["ipv6_access_config"]) {
			s.dropAssigned(r, access, plan.Item(path+".ipv6_access_config", j), "external_ipv6")
		}
	}
}

// dropAssigned leaves out an address of a VM that exists, unless the file also reserves it.
func (s *shown) dropAssigned(r *resource, block object, path, name string) {
	address := textOf(block[name])
	if address == "" || slices.ContainsFunc(s.resources, func(other *resource) bool { return other.is(plan.Addresses) && other.values["address"] == address }) {
		return
	}
	delete(block, name)
	r.note(path+"."+name, "Left out: nothing in the file reserves this address, so Google may have chosen it. State it if the VM must keep it.")
}

// respellLimits states the 0 that the provider sends for one of an update's two limits when only the other is set.
func respellLimits(policy, fields object) {
	unset := func(limit string) bool { return blank(policy[limit+"_fixed"]) && blank(policy[limit+"_percent"]) }
	for limit, other := range map[string]string{"max_surge": "max_unavailable", "max_unavailable": "max_surge"} {
		if unset(limit) && !unset(other) {
			put(fields, "group.updatePolicy."+camel(limit)+".fixed", json.Number("0"))
		}
	}
}

func respellPool(r *resource) {
	pool := r.values
	scaling := first(pool["autoscaling"])
	scaled := !blank(scaling["max_node_count"]) || !blank(scaling["total_max_node_count"])
	if count := take(pool, "node_count"); count != nil && (!scaled || pool["initial_node_count"] == nil) {
		pool["initial_node_count"] = count
	}
	// A state gives the boot disk's type and size twice.
	node := first(pool["node_config"])
	for inner, outer := range map[string]string{"disk_type": "disk_type", "size_gb": "disk_size_gb"} {
		if disk := first(node["boot_disk"]); textOf(disk[inner]) == textOf(node[outer]) {
			delete(disk, inner)
		}
	}
	if !r.exists {
		return
	}
	maps.DeleteFunc(objectOf(node["resource_labels"]), func(key string, _ any) bool { return strings.HasPrefix(key, "goog-gke-") })
	if kubelet := first(node["kubelet_config"]); kubelet["cpu_cfs_quota"] == false && blank(kubelet["cpu_manager_policy"]) {
		delete(kubelet, "cpu_cfs_quota")
		r.note("node_config[0].kubelet_config[0].cpu_cfs_quota", "Left out: a state shows false here even where it was never set. State it if CPU limits are not to be enforced.")
	}
}
