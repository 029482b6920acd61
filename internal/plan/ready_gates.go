package plan

// ReadyGate is a gate on Cloud Monitoring that needs nothing installed on the VMs.
type ReadyGate struct {
	MetricGate
	// Title completes "a gate on ...". About says what the value is.
	Title, About string
}

const (
	// ofBackend picks a group's traffic at a global external Application Load Balancer. A metrics scope may span projects,
	// and two places may each have a group of one name.
	ofBackend       = `monitored_resource="https_lb_rule", project_id="{{project}}", backend_name="{{group}}", backend_scope=~"{{location}}(-[a-z])?"`
	backendRequests = "loadbalancing_googleapis_com:https_backend_request_count"
)

// ReadyGates returns the gates that the wizard offers.
func ReadyGates() []ReadyGate {
	return []ReadyGate{{
		Title: "the balancer's errors",
		About: "The share of requests that the group answers with a 5xx, from 0 to 1, at a global external Application Load Balancer.",
		MetricGate: MetricGate{Name: "errors", Max: new(0.01),
			Query: `(sum(rate(` + backendRequests + `{` + ofBackend + `, response_code_class="500"}[2m])) or vector(0))` + "\n" +
				`/ sum(rate(` + backendRequests + `{` + ofBackend + `}[2m]))`},
	}, {
		Title: "the balancer's latency",
		About: "The time within which the group answers 95% of requests, in milliseconds, at a global external Application Load Balancer.",
		MetricGate: MetricGate{Name: "latency", Max: new(500.0),
			Query: `histogram_quantile(0.95, sum by (le) (rate(loadbalancing_googleapis_com:https_backend_latencies_bucket{` + ofBackend + `}[2m])))`},
	}, {
		Title: "CPU",
		About: "How busy the new VMs are on average, from 0 to 1.",
		MetricGate: MetricGate{Name: "cpu", Max: new(0.8),
			Query: `avg(avg_over_time(compute_googleapis_com:instance_cpu_utilization{monitored_resource="gce_instance", project_id="{{project}}", instance_name=~"{{new_vms}}"}[2m]))`},
	}}
}
