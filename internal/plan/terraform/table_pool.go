package terraform

import "drover/internal/plan"

// poolRows serve google_container_node_pool.
var poolRows = []row{
	arg("cluster").naming(plan.Clusters),
	inside("nodePool",
		arg("initial_node_count").evenZero(),
		args("version node_locations:locations"),
		arg("max_pods_per_node:maxPodsConstraint.maxPodsPerNode").as(whole),
		block("autoscaling",
			args("min_node_count max_node_count total_min_node_count total_max_node_count location_policy"),
			assumed("enabled", true)),
		block("management", arg("auto_repair").or(false).evenZero(), arg("auto_upgrade").or(false).evenZero()),
		block("upgrade_settings",
			arg("strategy").usually("SURGE"),
			args("max_surge max_unavailable"),
			block("blue_green_settings",
				arg("node_pool_soak_duration"),
				block("standard_rollout_policy", args("batch_node_count batch_percentage batch_soak_duration")))),
		block("node_config:config", nodeRows, kubeletRows, linuxRows, containerdRows),
		block("network_config",
			arg("create_pod_range").neverRead(),
			args("pod_range pod_ipv4_cidr_block enable_private_nodes subnetwork accelerator_network_profile"),
			block("network_performance_config", arg("total_egress_bandwidth_tier")),
			block("pod_cidr_overprovision_config", arg("disabled:disable")),
			blocks("additional_node_network_configs", args("network subnetwork")),
			blocks("additional_pod_network_configs",
				args("subnetwork secondary_pod_range"),
				arg("max_pods_per_node:maxPodsPerNode.maxPodsPerNode").as(whole))),
		block("placement_policy", arg("type").or(""), args("policy_name tpu_topology")),
		block("queued_provisioning", switchRow),
		block("node_drain_config", arg("respect_pdb_during_node_pool_deletion"))),
}

var (
	switchRow = arg("enabled").or(false)

	nodeRows = inside("",
		args("machine_type image_type disk_type disk_size_gb boot_disk_kms_key min_cpu_platform spot preemptible flex_start"),
		args("max_run_duration local_ssd_count local_ssd_encryption_mode enable_confidential_storage storage_pools node_group"),
		arg("service_account").naming(plan.ServiceAccounts).usually("default"),
		arg("logging_variant:loggingConfig.variantConfig.variant").usually("DEFAULT"),
		args("oauth_scopes tags labels resource_labels metadata resource_manager_tags:resourceManagerTags.tags"),
		blocks("taint:taints", arg("key"), arg("value").or(""), arg("effect")).neverRead(),
		block("boot_disk", arg("disk_type"), arg("size_gb").as(whole), speedRows),
		blocks("secondary_boot_disks", args("disk_image mode")),
		blocks("guest_accelerator:accelerators",
			args("type:acceleratorType gpu_partition_size"),
			arg("count:acceleratorCount").as(whole),
			block("gpu_driver_installation_config", arg("gpu_driver_version")),
			block("gpu_sharing_config", arg("gpu_sharing_strategy"), arg("max_shared_clients_per_gpu").as(whole))),
		block("advanced_machine_features",
			arg("threads_per_core").as(whole).or(0),
			args("enable_nested_virtualization performance_monitoring_unit")),
		block("confidential_nodes", switchRow, arg("confidential_instance_type")),
		block("shielded_instance_config", arg("enable_secure_boot").evenZero(), arg("enable_integrity_monitoring").or(false).evenZero()),
		block("sandbox_config", arg("type")),
		block("workload_metadata_config", arg("mode")),
		block("reservation_affinity", args("consume_reservation_type key values")),
		block("sole_tenant_config", arg("min_node_cpus"), blocks("node_affinity:nodeAffinities", args("key operator values"))),
		block("ephemeral_storage_local_ssd_config", arg("local_ssd_count").or(0), arg("data_cache_count")),
		block("local_nvme_ssd_block_config", arg("local_ssd_count")),
		block("gcfs_config", switchRow),
		block("gvnic", switchRow),
		block("fast_socket", switchRow),
		block("windows_node_config", arg("osversion:osVersion").usually("OS_VERSION_UNSPECIFIED")))

	signalRows  = args("memory_available nodefs_available nodefs_inodes_free imagefs_available imagefs_inodes_free pid_available")
	kubeletRows = block("kubelet_config",
		args("cpu_manager_policy cpu_cfs_quota_period allowed_unsafe_sysctls single_process_oom_kill"),
		arg("cpu_cfs_quota").evenZero(),
		arg("pod_pids_limit").as(whole),
		arg("insecure_kubelet_readonly_port_enabled").as(shouted),
		args(`container_log_max_files container_log_max_size max_parallel_image_pulls eviction_max_pod_grace_period_seconds
			image_gc_low_threshold_percent image_gc_high_threshold_percent image_minimum_gc_age image_maximum_gc_age`),
		block("eviction_soft", signalRows),
		block("eviction_soft_grace_period", signalRows),
		block("eviction_minimum_reclaim", signalRows),
		block("memory_manager", arg("policy")),
		block("topology_manager", args("policy scope")))

	swapRows  = args("swap_size_gib swap_size_percent")
	linuxRows = block("linux_node_config",
		arg("cgroup_mode").usually("CGROUP_MODE_UNSPECIFIED"),
		arg("transparent_hugepage_enabled").usually("TRANSPARENT_HUGEPAGE_ENABLED_UNSPECIFIED"),
		args("transparent_hugepage_defrag sysctls"),
		block("hugepages_config:hugepages", args("hugepage_size_2m hugepage_size_1g")),
		block("accurate_time_config", arg("enable_ptp_kvm_time_sync")),
		block("node_kernel_module_loading", arg("policy")),
		block("swap_config",
			arg("enabled"),
			block("encryption_config", arg("disabled")),
			block("boot_disk_profile", swapRows),
			block("ephemeral_local_ssd_profile", swapRows),
			block("dedicated_local_ssd_profile", arg("disk_count").as(whole))))

	secretRow      = arg("gcp_secret_manager_secret_uri")
	containerdRows = block("containerd_config",
		block("private_registry_access_config",
			switchRow,
			blocks("certificate_authority_domain_config", arg("fqdns"), block("gcp_secret_manager_certificate_config", arg("secret_uri")))),
		block("writable_cgroups", switchRow),
		blocks("registry_hosts",
			arg("server"),
			blocks("hosts",
				args("host capabilities override_path dial_timeout"),
				blocks("header", args("key value")),
				blocks("ca", secretRow),
				blocks("client", block("cert", secretRow), block("key", secretRow)))))
)
