package terraform

import (
	"encoding/json"

	"drover/internal/plan"
)

// groupRows serve both kinds of instance group manager. A plan has no versions: they stand here for its template.
func groupRows(regional bool) []row {
	spread, redistribution, selections := inside(""), inside(""), inside("")
	if regional {
		spread = inside("distributionPolicy",
			arg("distribution_policy_zones:zones").as(wrapped("zone")),
			arg("distribution_policy_target_shape:targetShape").usually("EVEN"))
		redistribution = arg("instance_redistribution_type")
		selections = block("instance_flexibility_policy", blocks("instance_selections", args("machine_types rank")).by("name"))
	}
	keeping := arg("delete_rule:autoDelete")
	return []row{inside("group",
		args("description base_instance_name"),
		arg("target_size").evenZero(),
		args("target_stopped_size target_suspended_size"),
		arg("target_pools").naming(plan.TargetPools),
		arg("list_managed_instances_results").usually("PAGELESS"),
		spread,
		blocks("version:versions", arg("instance_template").naming(plan.Templates), arg("name"), block("target_size", amountRows)),
		portRows,
		blocks("auto_healing_policies", arg("health_check").naming(plan.HealthChecks), arg("initial_delay_sec").or(0).evenZero()),
		block("update_policy",
			arg("type").or("OPPORTUNISTIC"),
			arg("minimal_action").or("REPLACE"),
			args("most_disruptive_allowed_action replacement_method"),
			redistribution,
			args(`max_surge_fixed:maxSurge.fixed max_surge_percent:maxSurge.percent
				max_unavailable_fixed:maxUnavailable.fixed max_unavailable_percent:maxUnavailable.percent`)),
		inside("statefulPolicy.preservedState",
			blocks("stateful_disk:disks", keeping).by("device_name"),
			blocks("stateful_internal_ip:internalIPs", keeping).by("interface_name"),
			blocks("stateful_external_ip:externalIPs", keeping).by("interface_name")),
		block("instance_lifecycle_policy",
			arg("default_action_on_failure").usually("REPAIR"),
			arg("force_update_on_repair").usually("NO"),
			assumed("onFailedHealthCheck", "DEFAULT_ACTION"), assumed("onRepair.allowChangingZone", "NO")),
		block("standby_policy", arg("mode").usually("MANUAL"), arg("initial_delay_sec")),
		block("target_size_policy", arg("mode").usually("INDIVIDUAL")),
		block("all_instances_config:allInstancesConfig.properties", args("labels metadata")),
		block("resource_policies", arg("workload_policy").naming(plan.ResourcePolicies)),
		selections,
	)}
}

var (
	amountRows = args("fixed percent")
	portRows   = blocks("named_port:namedPorts", args("name port"))
)

// autoscalerRows serve both kinds of autoscaler. The target is no field of a plan, but joins one to its group.
var autoscalerRows = []row{
	arg("target").naming(plan.Groups),
	block("autoscaling_policy:autoscaling",
		arg("min_replicas:minNumReplicas").or(1).evenZero(),
		arg("max_replicas:maxNumReplicas").or(0).evenZero(),
		arg("cooldown_period:coolDownPeriodSec").usually(60),
		arg("stabilization_period:stabilizationPeriodSec"),
		arg("mode").usually("ON"),
		block("cpu_utilization", arg("target:utilizationTarget").or(json.Number("0.6")), arg("predictive_method").usually("NONE")),
		block("load_balancing_utilization", arg("target:utilizationTarget").or(json.Number("0.8"))),
		blocks("metric:customMetricUtilizations",
			args("name:metric filter target:utilizationTarget type:utilizationTargetType single_instance_assignment")),
		block("scale_in_control", arg("time_window_sec"), block("max_scaled_in_replicas", amountRows)),
		blocks("scaling_schedules",
			args("description schedule time_zone duration_sec disabled"),
			arg("min_required_replicas").or(0).evenZero()).by("name")),
}

// healthCheckRows serve both kinds of health check.
func healthCheckRows(regional bool) []row {
	sources := arg("source_regions")
	if regional {
		sources = inside("")
	}
	port := inside("", args("port port_name"), arg("port_specification").usually("USE_FIXED_PORT"))
	proxy := arg("proxy_header").usually("NONE")
	web := inside("", port, arg("request_path").usually("/"), args("host response"), proxy)
	stream := inside("", port, args("request response"), proxy)
	plain, secure := object{"port": 80}, object{"port": 443}
	return []row{inside("healthCheck",
		args("description check_interval_sec timeout_sec healthy_threshold unhealthy_threshold"),
		sources,
		block("http_health_check", web).or(plain),
		block("https_health_check", web).or(secure),
		block("http2_health_check", web).or(secure),
		block("tcp_health_check", stream).or(plain),
		block("ssl_health_check", stream).or(secure),
		block("grpc_health_check", port, arg("grpc_service_name")),
		block("grpc_tls_health_check", args("port grpc_service_name"), arg("port_specification").usually("USE_FIXED_PORT")),
		block("log_config", arg("enable")),
	)}
}
