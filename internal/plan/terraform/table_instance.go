package terraform

import "drover/internal/plan"

// templateRows serve google_compute_instance_template and its regional twin.
var templateRows = []row{
	arg("description"),
	inside("instance",
		arg("instance_description:description"),
		machineRows,
		arg("resource_manager_tags").neverRead(),
		blocks("disk:disks",
			arg("boot"),
			arg("device_name"),
			arg("source").naming(plan.Disks),
			inside("initializeParams",
				arg("source_image").naming(plan.Images),
				arg("source_snapshot").naming(plan.Snapshots),
				args("disk_name disk_type architecture storage_pool labels"),
				arg("disk_size_gb").as(whole),
				speedRows,
				arg("resource_policies").naming(plan.ResourcePolicies),
				arg("resource_manager_tags").neverRead(),
				block("source_image_encryption_key", keyRows),
				block("source_snapshot_encryption_key", keyRows)),
			arg("auto_delete").or(false),
			arg("type").usually("PERSISTENT"),
			arg("mode").usually("READ_WRITE"),
			arg("interface"),
			arg("guest_os_features").as(wrapped("type")),
			block("disk_encryption_key", keyRows)),
		interfaceRows(
			[]row{arg("nat_ip:natIP"), arg("network_tier").usually("PREMIUM")},
			[]row{arg("network_tier").or("PREMIUM"), assumed("name", "external-ipv6")}),
		settingRows),
}

// vmRows serve google_compute_instance.
var vmRows = []row{
	inside("vm", args("hostname deletion_protection enable_display:displayDevice.enableDisplay")),
	inside("instance",
		arg("description"),
		machineRows,
		block("params:", arg("resource_manager_tags")).neverRead(),
		blocks("boot_disk:disks",
			attachmentRows,
			arg("auto_delete").or(false),
			arg("interface").neverRead(),
			arg("guest_os_features").as(wrapped("type")),
			block("initialize_params",
				arg("image:sourceImage").naming(plan.Images),
				arg("snapshot:sourceSnapshot").naming(plan.Snapshots),
				arg("type:diskType").as(bare),
				arg("size:diskSizeGb").as(whole),
				speedRows,
				args("architecture enable_confidential_compute storage_pool labels"),
				arg("replica_zones").as(bare),
				arg("resource_policies").naming(plan.ResourcePolicies),
				arg("resource_manager_tags").neverRead(),
				block("source_image_encryption_key", keyRows).neverRead(),
				block("source_snapshot_encryption_key", keyRows).neverRead()),
		).where(isBoot).marked("boot", true),
		blocks("attached_disk:disks", attachmentRows).where(isData),
		blocks("scratch_disk:disks",
			arg("device_name"),
			arg("interface").or("NVME"),
			arg("size:initializeParams.diskSizeGb").as(whole),
			assumed("type", "SCRATCH"), assumed("autoDelete", true), assumed("mode", "READ_WRITE"),
			assumed("initializeParams.diskType", "local-ssd"),
		).where(isScratch).marked("type", "SCRATCH"),
		interfaceRows(
			[]row{arg("nat_ip:natIP"), arg("network_tier").usually("PREMIUM"), pointerRows},
			[]row{args("name external_ipv6 external_ipv6_prefix_length"), arg("network_tier").or("PREMIUM"), pointerRows}),
		settingRows),
	inside("vm", block("instance_encryption_key", keyRows)),
}

func isBoot(disk object) bool    { return disk["boot"] == true }
func isScratch(disk object) bool { return disk["type"] == "SCRATCH" }
func isData(disk object) bool    { return !isBoot(disk) && !isScratch(disk) }

var (
	machineRows = inside("",
		arg("machine_type").as(bare),
		args("min_cpu_platform can_ip_forward"),
		arg("key_revocation_action_type").usually("NONE"),
		arg("resource_policies").naming(plan.ResourcePolicies),
		arg("tags:tags.items"),
		arg("labels").neverRead(),
		arg("metadata:metadata.items").as(pairs))

	attachmentRows = inside("",
		arg("source").naming(plan.Disks),
		arg("device_name"),
		arg("mode").usually("READ_WRITE"),
		args("force_attach kms_key_self_link:diskEncryptionKey.kmsKeyName"),
		arg("disk_encryption_service_account:diskEncryptionKey.kmsKeyServiceAccount"),
		assumed("type", "PERSISTENT"))

	// keyRows leave out raw keys, so that none can reach a plan.
	keyRows     = args("kms_key_self_link:kmsKeyName kms_key_service_account")
	speedRows   = inside("", arg("provisioned_iops").as(whole), arg("provisioned_throughput").as(whole))
	spanRows    = inside("", arg("seconds").as(whole).or(0), arg("nanos"))
	pointerRows = inside("", arg("public_ptr_domain_name"), assumed("setPublicPtr", true))

	settingRows = inside("",
		blocks("guest_accelerator:guestAccelerators", arg("type:acceleratorType").as(bare), arg("count:acceleratorCount")),
		blocks("service_account:serviceAccounts", arg("email").naming(plan.ServiceAccounts), arg("scopes").or([]any{})),
		block("scheduling",
			arg("provisioning_model").usually("STANDARD"),
			arg("automatic_restart").usually(true).evenZero(),
			args("preemptible on_host_maintenance instance_termination_action termination_time availability_domain min_node_cpus"),
			block("max_run_duration", spanRows),
			block("local_ssd_recovery_timeout", spanRows),
			block("on_instance_stop_action", arg("discard_local_ssd")),
			blocks("node_affinities", args("key operator values"))),
		block("confidential_instance_config", args("enable_confidential_compute confidential_instance_type")),
		block("shielded_instance_config",
			arg("enable_secure_boot").evenZero(), arg("enable_vtpm").evenZero(), arg("enable_integrity_monitoring").evenZero()),
		block("advanced_machine_features", args(`enable_nested_virtualization enable_uefi_networking threads_per_core
			visible_core_count performance_monitoring_unit turbo_mode`)),
		block("network_performance_config", arg("total_egress_bandwidth_tier").usually("DEFAULT")),
		block("reservation_affinity",
			arg("type:consumeReservationType").usually("ANY_RESERVATION"),
			block("specific_reservation:", args("key values"))))
)

// interfaceRows take the rows of external addresses, of which a template can state less than a VM.
func interfaceRows(ipv4, ipv6 []row) row {
	return blocks("network_interface:networkInterfaces",
		arg("network").naming(plan.Networks),
		arg("subnetwork").naming(plan.Subnetworks),
		arg("network_attachment").naming(plan.NetworkAttachments),
		arg("stack_type").usually("IPV4_ONLY"),
		args("network_ip:networkIP ipv6_address internal_ipv6_prefix_length nic_type queue_count vlan"),
		arg("igmp_query").usually("IGMP_QUERY_DISABLED"),
		blocks("access_config:accessConfigs", inside("", ipv4...),
			assumed("type", "ONE_TO_ONE_NAT"), assumed("name", "external-nat"), assumed("name", "External NAT")),
		blocks("ipv6_access_config:ipv6AccessConfigs", inside("", ipv6...), assumed("type", "DIRECT_IPV6")),
		blocks("alias_ip_range:aliasIpRanges", args("ip_cidr_range subnetwork_range_name")))
}
