package live

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/history"
	"drover/internal/plan"
	"drover/views"
)

var groupWords = kindWords{
	noDrift:     "The group, its template, its autoscaler and its health check are as the plan left them.",
	placeholder: "Name, zone, machine type, image, label, or a VM's name or address",
}

// Group is what a group's page shows.
type Group struct {
	*fleet.Group
	Management
	Filter  VMFilter
	History history.Report
	// Silence is the one in force, or nil.
	Silence *db.Silence
	Now     time.Time
	// Members is read only for a stateful group. Its Value may be nil.
	Members fleet.Status[*fleet.Members]
	Kept    []fleet.Kept
}

// VMFilter picks rows out of the table of VMs. It lives in the page's address.
type VMFilter struct {
	// Words must all occur in the name, zone, addresses or template.
	Words string
	// Down keeps the VMs that are not serving.
	Down bool
	Page int
}

// VMFilterOf reads what VMFilter.query wrote.
func VMFilterOf(query url.Values) VMFilter {
	page, _ := strconv.Atoi(query.Get("page"))
	return VMFilter{Words: strings.TrimSpace(query.Get("q")), Down: query.Get("show") == "down", Page: page}
}

func (f VMFilter) query() string {
	show := ""
	if f.Down {
		show = "down"
	}
	return queryOf(f.Page, "q", f.Words, "show", show)
}

// changeable reports whether the reader is offered the actions on a group.
func changeable(ctx context.Context, g *fleet.Group) bool {
	return !g.GKE() && views.Operates(ctx, g.Link.Project)
}

func (v *Group) url(page string) string { return views.LiveURL(v.Link) + page }

func (v *Group) vmsURL(filter VMFilter) string { return v.url(filter.query() + "#vms") }

func (v *Group) vmsPage(page int) string {
	return v.vmsURL(VMFilter{Words: v.Filter.Words, Down: v.Filter.Down, Page: page})
}

type vmRow struct {
	fleet.VM
	views.Condition
}

func (v *Group) vmRows() ([]vmRow, paging) {
	var rows []vmRow
	for i, condition := range views.Conditions(v.Group) {
		vm := v.VMs[i]
		if (!v.Filter.Down || !vm.Serving()) &&
			matches(v.Filter.Words, vm.Link.Name, vm.Link.Location, vm.Machine.InternalIP, vm.Machine.ExternalIP, vm.Intended().Template.Name, v.MachineTypeOf(vm)) {
			rows = append(rows, vmRow{vm, condition})
		}
	}
	return pageOf(rows, v.Filter.Page)
}

func (v *Group) vmColumns() []string {
	if v.Stateful() {
		return []string{"Name", "State", "Zone and machine", "Addresses", "Stateful disks", "Template"}
	}
	columns := []string{"Name", "State", "For", "Health", "Zone", "Addresses", "Template", "Machine"}
	if v.HealthCheckLink().IsZero() {
		columns = slices.Delete(columns, 3, 4)
	}
	return columns
}

// machines names the types that a new VM may get.
func (v *Group) machines() string {
	if selected := plan.SelectedMachines(v.Manager); len(selected) > 0 {
		return plan.Either(selected)
	}
	return v.Shape.MachineType
}

func (v *Group) lede() string {
	kind := "Zonal"
	if v.Link.Regional() {
		kind = "Regional"
	}
	parts := []string{kind + " group in " + v.Link.Location, v.Link.Project}
	if machines := v.machines(); machines != "" {
		parts = append(parts, machines)
	}
	return strings.Join(append(parts, traits(v.Group)...), " · ")
}

// announcement is the one sentence that a screen reader is told when it changes.
func (v *Group) announcement() string {
	_, word := stateOf(v.State)
	if v.State == fleet.Troubled {
		return word + ": " + v.Trouble[0].Title + "."
	}
	return word + "."
}

// inState says for how long a VM has been as it is. Drover may have started to look only part of the way through.
func inState(vm fleet.VM, now time.Time) string {
	d := now.Sub(vm.Since)
	if d >= 10*time.Minute {
		d = d.Truncate(time.Minute)
	}
	if vm.SinceExact {
		return views.Duration(d)
	}
	return "≥ " + views.Duration(d)
}

var healthWords = map[string]string{"TIMEOUT": "No answer", "UNHEALTHY": "Wrong answer"}

func healthWord(vm fleet.VM) string {
	return cmp.Or(healthWords[vm.Health()], views.Word(vm.Health()), "–")
}

func autoscalerState(a *computepb.Autoscaler) (views.Tone, string) {
	mode := a.GetAutoscalingPolicy().GetMode()
	switch {
	case a.GetStatus() == "ERROR":
		return views.Bad, "Not working"
	case a.GetStatus() != "ACTIVE":
		return views.Busy, views.Word(cmp.Or(a.GetStatus(), "PENDING"))
	case mode == "OFF":
		return views.Idle, "Off"
	case mode == "ONLY_SCALE_OUT" || mode == "ONLY_UP":
		return views.Paused, "Only scales out"
	default:
		return views.OK, "Active"
	}
}

// signals lists what an autoscaler follows.
func signals(policy *computepb.AutoscalingPolicy) []string {
	var list []string
	if target := policy.GetCpuUtilization().GetUtilizationTarget(); target > 0 {
		list = append(list, fmt.Sprintf("CPU at %.0f%%", 100*target))
	}
	if target := policy.GetLoadBalancingUtilization().GetUtilizationTarget(); target > 0 {
		list = append(list, fmt.Sprintf("Load balancing at %.0f%%", 100*target))
	}
	for _, metric := range policy.GetCustomMetricUtilizations() {
		list = append(list, metric.GetMetric())
	}
	if n := len(policy.GetScalingSchedules()); n > 0 {
		list = append(list, plan.Count(n, "schedule"))
	}
	return list
}

// zones spells out only the first of a region's zones: "us-east1-b, c, d".
func (v *Group) zones() string {
	return strings.ReplaceAll(strings.Join(v.Zones(), ", "), ", "+v.Link.Location+"-", ", ")
}

func networksOf(vm *computepb.InstanceProperties) string {
	return joined(vm.GetNetworkInterfaces(), func(nic *computepb.NetworkInterface) string {
		return plan.ShortName(cmp.Or(nic.GetSubnetwork(), nic.GetNetwork()))
	})
}

func (v *Group) healing() string {
	text := fmt.Sprintf("%d s initial delay", v.Manager.GetAutoHealingPolicies()[0].GetInitialDelaySec())
	if port := plan.ProbePort(v.HealthCheck); port != 0 {
		return fmt.Sprintf("%s on port %d, %s", v.HealthCheck.GetType(), port, text)
	}
	return text
}

func (v *Group) updates() string {
	if v.Manager.GetUpdatePolicy().GetType() == "PROACTIVE" {
		return "Proactive: Google moves VMs to a new template by itself"
	}
	return "Opportunistic: a new template reaches only new VMs"
}

const console = "https://console.cloud.google.com"

// consoleURL returns the address of a resource in Google's console. The page is the path up to the resource's name.
func consoleURL(page string, link plan.Link) string {
	return console + page + "/" + link.Name + "?project=" + url.QueryEscape(link.Project)
}

func logsURL(project, query string) string {
	return console + "/logs/query;query=" + strings.ReplaceAll(url.QueryEscape(query), "+", "%20") + "?project=" + url.QueryEscape(project)
}

func groupLogsURL(g *fleet.Group) string {
	return logsURL(g.Link.Project, fmt.Sprintf(`resource.labels.instance_group_manager_name=%q OR protoPayload.resourceName:%q`,
		g.Link.Name, "/instances/"+g.Manager.GetBaseInstanceName()+"-"))
}

func vmLogsURL(vm plan.Link, id uint64) string {
	return logsURL(vm.Project, fmt.Sprintf(`resource.type="gce_instance" resource.labels.instance_id="%d"`, id))
}
