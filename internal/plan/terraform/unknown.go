package terraform

import (
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"drover/internal/plan"
)

// A plan lacks every value that is known only after apply. Most are ones that Google will fill in, and a plan of Drover's
// leaves those out too. The others come from other resources: a link to one is found again, and the rest are listed.

// site is a block of a resource.
type site struct {
	path   string
	rows   []row
	values object
	// expressions is the block's configuration. It is nil for a dynamic block, of which a plan holds none.
	expressions map[string]*tfjson.Expression
}

// settle finds or lists the values of a resource that are unknown.
func (s *shown) settle(r *resource) {
	at := site{rows: r.kind.rows, values: r.values}
	if r.declared != nil {
		at.expressions = r.declared.Expressions
	}
	s.settleBlock(r, at, s.unknown[r.Address])
}

func (s *shown) settleBlock(r *resource, at site, unknown object) {
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		found := rowNamed(at.rows, name)
		switch {
		case !anyTrue(unknown[name]) || found == nil && (readOnly(name) || name == "name" || name == "project" || name == r.kind.place):
		case found != nil && found.form != argument && unknown[name] != true:
			s.settleBlocks(r, at, *found, objectsOf(unknown[name]))
		default:
			s.settleValue(r, at, name, found)
		}
	}
}

func (s *shown) settleBlocks(r *resource, at site, of row, unknown []object) {
	values := listOf(at.values[of.name])
	for i := range min(len(values), len(unknown)) {
		if objectOf(values[i]) == nil {
			values[i] = object{}
		}
		inner := site{path: plan.Item(plan.Member(at.path, of.name), i), rows: of.rows, values: objectOf(values[i])}
		// Where dynamic blocks stand among written ones, there is no telling which is which.
		if written := at.expressions[of.name]; written != nil && len(written.NestedBlocks) == len(values) {
			inner.expressions = written.NestedBlocks[i]
		}
		s.settleBlock(r, inner, unknown[i])
	}
}

func rowNamed(rows []row, name string) *row {
	for i, r := range rows {
		if r.form == inline {
			if found := rowNamed(r.rows, name); found != nil {
				return found
			}
		} else if r.name == name {
			return &rows[i]
		}
	}
	return nil
}

func anyTrue(v any) bool {
	return v == true || slices.ContainsFunc(listOf(v), anyTrue) || slices.ContainsFunc(slices.Collect(maps.Values(objectOf(v))), anyTrue)
}

func (s *shown) settleValue(r *resource, at site, name string, of *row) {
	from := &trace{lost: true}
	expression := at.expressions[name]
	switch {
	case of != nil && of.form != argument:
		if !slices.Contains(statedBlocks, name) {
			return
		}
	case expression != nil:
		from = s.trace(r.declared, expression)
		if !from.lost && len(from.resources) == 0 {
			return // it is null
		}
	case at.expressions != nil || leftToGoogle(name, at.values):
		return
	}
	path := plan.Member(at.path, name)
	if of == nil || of.refers == "" || !s.link(r, at, *of, from) {
		r.note(path, "Left out: Terraform knows this only after apply. Import the state to have it.")
	}
}

// statedBlocks are those that the provider never fills in, so that one is unknown only if its for_each is.
var statedBlocks = strings.Fields(`disk attached_disk scratch_disk network_interface access_config alias_ip_range service_account
	version named_port auto_healing_policies stateful_disk stateful_internal_ip stateful_external_ip taint`)

// filledIn are the arguments of blocks that the provider leaves unknown when they are not set.
var filledIn = strings.Fields(`architecture boot cgroup_mode cpu_cfs_quota device_name disk_size_gb disk_type external_ipv6
	external_ipv6_prefix_length guest_os_features igmp_query image image_type initial_delay_sec insecure_kubelet_readonly_port_enabled
	interface internal_ipv6_prefix_length ipv6_address kms_key_self_link labels local_ssd_count location_policy logging_variant
	machine_type max_parallel_image_pulls max_surge max_surge_fixed max_unavailable max_unavailable_fixed metadata min_cpu_platform
	mode nat_ip network network_attachment network_ip network_tier oauth_scopes on_host_maintenance provisioned_iops
	provisioned_throughput provisioning_model public_ptr_domain_name resource_policies size snapshot source_image stack_type
	subnetwork_project transparent_hugepage_enabled type`)

// leftToGoogle judges an unknown argument of a dynamic block by its name and its neighbours.
func leftToGoogle(name string, block object) bool {
	switch name {
	case "subnetwork":
		return !blank(block["network"]) || !blank(block["network_attachment"])
	case "source":
		return !blank(block["initialize_params"])
	case "source_image":
		return block["boot"] != true || !blank(block["source"]) || !blank(block["source_snapshot"])
	default:
		return slices.Contains(filledIn, name)
	}
}

// link sets an unknown argument to the resources that it will name, and reports whether it could tell which they are.
func (s *shown) link(r *resource, at site, of row, from *trace) bool {
	if s.forResources < 0 {
		return false // the import is about to be refused
	}
	fits := func(other *resource) bool {
		return other.is(of.refers) && (other.named || other.kind.rows != nil && !other.is(plan.ServiceAccounts))
	}
	targets, guessed := only(from.resources, fits), false
	if len(targets) == 0 && from.lost {
		// Only a disk takes a snapshot schedule.
		snapshots := at.path != "" || r.link.Collection == ""
		targets, guessed = only(s.resources, func(other *resource) bool {
			return fits(other) && (!other.is(plan.ResourcePolicies) || blank(other.values["snapshot_schedule_policy"]) != snapshots)
		}), true
	}
	several := strings.HasSuffix(of.name, "s")
	for i, near := range []func(*resource) bool{
		func(other *resource) bool { return other.module == r.module },
		func(other *resource) bool {
			return other.Index != nil && textOf(other.Index) == at.values["device_name"]
		},
		func(other *resource) bool { return other.keys == r.keys },
	} {
		// All that a list refers to are in it.
		if closer := only(targets, near); len(closer) > 0 && (i == 0 || guessed || !several) {
			targets = closer
		}
	}
	if len(targets) == 0 || len(targets) > 1 && (guessed || !several) {
		return false
	}
	var links []any
	for _, target := range targets {
		links = append(links, target.spelling())
	}
	s.forResources -= allowance(weigh(links, 0))
	if several {
		at.values[of.name] = append(slices.DeleteFunc(listOf(at.values[of.name]), blank), links...)
	} else {
		at.values[of.name] = links[0]
	}
	if guessed {
		r.note(plan.Member(at.path, of.name), "Terraform knows this only after apply. It is taken to be "+targets[0].Address+", the one that fits.")
	}
	return true
}

// spelling is how a value names the resource.
func (r *resource) spelling() string {
	if r.is(plan.ServiceAccounts) || r.link.Project == "" || r.kind.place != "" && r.link.Location == "" {
		return r.link.Name
	}
	return r.link.String()
}

func only(resources []*resource, keep func(*resource) bool) (kept []*resource) {
	for _, r := range resources {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}
