package terraform

import "drover/internal/plan"

// diskRows serve google_compute_disk and google_compute_region_disk, from an entry of a plan's disks.
func diskRows(regional bool) []row {
	common := inside("",
		arg("description"),
		arg("type").as(bare),
		arg("size:sizeGb").as(whole),
		arg("image:sourceImage").naming(plan.Images),
		arg("snapshot:sourceSnapshot").naming(plan.Snapshots),
		arg("source_disk"),
		speedRows,
		arg("physical_block_size_bytes").as(whole).usually(4096),
		arg("access_mode").usually("READ_WRITE_SINGLE"),
		arg("licenses"),
		arg("labels").neverRead(),
		blocks("guest_os_features", arg("type")),
		block("async_primary_disk", arg("disk")))
	if regional {
		return []row{arg("replica_zones").as(bare), common,
			block("disk_encryption_key", arg("kms_key_name")),
			block("source_image_encryption_key", args("kms_key_name kms_key_service_account"))}
	}
	return []row{common,
		args("enable_confidential_compute source_instant_snapshot storage_pool"),
		arg("architecture").neverRead(),
		arg("source_storage_object").neverRead(),
		block("params", arg("resource_manager_tags")).neverRead(),
		block("disk_encryption_key", keyRows),
		block("source_image_encryption_key", keyRows),
		block("source_snapshot_encryption_key", keyRows)}
}

// policyRows serve google_compute_resource_policy, from an entry of a plan's resourcePolicies.
var policyRows = []row{
	arg("description"),
	block("snapshot_schedule_policy",
		block("schedule",
			block("hourly_schedule", args("hours_in_cycle start_time")),
			block("daily_schedule", arg("days_in_cycle").or(1), arg("start_time")),
			block("weekly_schedule", blocks("day_of_weeks", args("day start_time")))),
		block("retention_policy", args("max_retention_days on_source_disk_delete")),
		block("snapshot_properties", args("storage_locations chain_name guest_flush labels"))),
	block("instance_schedule_policy",
		arg("time_zone").or("UTC"),
		args("start_time expiration_time"),
		block("vm_start_schedule", arg("schedule")),
		block("vm_stop_schedule", arg("schedule"))),
	block("group_placement_policy", args("availability_domain_count collocation gpu_topology vm_count")),
	block("workload_policy", args("type accelerator_topology max_topology_distance")),
	block("disk_consistency_group_policy").or(object{"enabled": true}),
}

var accountRows = []row{inside("serviceAccount", args("account_id display_name"))}

// These resources join others. Their fields at the top level are none of a plan's.
var (
	instanceGroupRows = []row{
		arg("instances").naming(plan.Instances),
		inside("instanceGroup", arg("description"), arg("network").naming(plan.Networks), portRows),
	}
	schedulingRows = []row{arg("name").naming(plan.ResourcePolicies), arg("disk").naming(plan.Disks)}
	memberRows     = []row{arg("instance_name").naming(plan.Instances), args("role member")}
	bindingRows    = []row{arg("instance_name").naming(plan.Instances), args("role members")}
)

// resourceType is a type of the provider's resources.
type resourceType struct {
	name string
	// collection is what a resource of the type is. Those that only join two others have none.
	collection plan.Collection
	// place is the argument that says where a resource is. A global one has none.
	place string
	// rows is nil for a type that a plan can name but not hold.
	rows []row
}

const (
	zone     = "zone"
	region   = "region"
	location = "location"
)

var (
	zonalScheduling    = &resourceType{"google_compute_disk_resource_policy_attachment", "", zone, schedulingRows}
	regionalScheduling = &resourceType{"google_compute_region_disk_resource_policy_attachment", "", region, schedulingRows}
	iamMember          = &resourceType{"google_compute_instance_iam_member", "", zone, memberRows}
	iamBinding         = &resourceType{"google_compute_instance_iam_binding", "", zone, bindingRows}
	// projectMember is only written. What a file grants in a project is not taken into a plan.
	projectMember = &resourceType{name: "google_project_iam_member"}
)

var resourceTypes = []*resourceType{
	{"google_compute_instance_template", plan.Templates, "", templateRows},
	{"google_compute_region_instance_template", plan.Templates, region, templateRows},
	{"google_compute_instance_group_manager", plan.Groups, zone, groupRows(false)},
	{"google_compute_region_instance_group_manager", plan.Groups, region, groupRows(true)},
	{"google_compute_autoscaler", plan.Autoscalers, zone, autoscalerRows},
	{"google_compute_region_autoscaler", plan.Autoscalers, region, autoscalerRows},
	{"google_compute_health_check", plan.HealthChecks, "", healthCheckRows(false)},
	{"google_compute_region_health_check", plan.HealthChecks, region, healthCheckRows(true)},
	{"google_compute_instance", plan.Instances, zone, vmRows},
	{"google_compute_instance_group", plan.InstanceGroups, zone, instanceGroupRows},
	{"google_compute_disk", plan.Disks, zone, diskRows(false)},
	{"google_compute_region_disk", plan.Disks, region, diskRows(true)},
	{"google_compute_resource_policy", plan.ResourcePolicies, region, policyRows},
	{"google_service_account", plan.ServiceAccounts, "", accountRows},
	{"google_container_node_pool", plan.NodePools, location, poolRows},
	zonalScheduling, regionalScheduling, iamMember, iamBinding, zonalConfig, regionalConfig,

	{"google_compute_network", plan.Networks, "", nil},
	{"google_compute_subnetwork", plan.Subnetworks, region, nil},
	{"google_compute_network_attachment", plan.NetworkAttachments, region, nil},
	{"google_compute_address", plan.Addresses, region, nil},
	{"google_compute_image", plan.Images, "", nil},
	{"google_compute_snapshot", plan.Snapshots, "", nil},
	{"google_compute_target_pool", plan.TargetPools, region, nil},
	{"google_container_cluster", plan.Clusters, location, nil},
}

// typeOf returns the type that stands for one of a plan's resources.
func typeOf(link plan.Link) *resourceType {
	var found *resourceType
	for _, t := range resourceTypes {
		if t.collection == link.Collection && (found == nil || t.place == region && link.Regional()) {
			found = t
		}
	}
	return found
}
