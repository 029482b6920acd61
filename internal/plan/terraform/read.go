package terraform

import (
	"slices"
	"strings"

	"drover/internal/plan"
)

// reader reads the table from Terraform to a plan, taking from a resource's values what it carries over.
type reader struct {
	// named is told of each resource that a value names.
	named func(plan.Collection, string)
}

func (rd reader) read(into object, rows []row, from object) {
	for _, r := range rows {
		switch r.form {
		case argument:
			rd.argument(into, r, from)
		case implied:
		case inline:
			rd.object(into, r, from)
		case single:
			if values := first(from[r.name]); values != nil {
				rd.object(into, r, values)
			}
		default:
			rd.entries(into, r, from)
		}
	}
}

func (rd reader) argument(into object, r row, from object) {
	v := take(from, r.name)
	if items, ok := v.([]any); ok {
		v = slices.DeleteFunc(items, blank)
	}
	if blank(v) && !r.zeroCounts || r.isUsual(v) || v == nil {
		return
	}
	if r.codec != nil {
		v = r.codec.read(v)
	}
	if r.refers != "" {
		v = eachOf(func(name any) any {
			rd.named(r.refers, textOf(partial(name)))
			return partial(name)
		})(v)
	}
	put(into, r.path, v)
}

// object reads rows into the one object that they share, which is left out if it says nothing.
func (rd reader) object(into object, r row, from object) {
	fields := objectOf(r.field(into))
	if fields == nil {
		fields = object{}
	}
	rd.read(fields, r.rows, from)
	// A block with a fallback means something by being there.
	if r.path != "" && (len(fields) > 0 || r.fallback != nil) {
		put(into, r.path, fields)
	}
	for name, v := range objectOf(r.fallback) {
		if from[name] == v {
			delete(from, name)
		}
	}
}

func (rd reader) entries(into object, r row, from object) {
	byKey := object{}
	for _, values := range objectsOf(from[r.name]) {
		fields := merge(object{}, r.marks)
		rd.read(fields, r.rows, values)
		if r.form == list {
			add(into, r.path, fields)
		} else {
			byKey[textOf(take(values, r.key))] = fields
		}
	}
	if len(byKey) > 0 {
		put(into, r.path, byKey)
	}
}

const noField = "Left out: a plan has no field for this."

// convert turns a resource's values into a plan's fields, and lists those that remain.
func (s *shown) convert(r *resource) {
	s.respell(r)
	reader{named: func(collection plan.Collection, text string) {
		if target := s.find(r, collection, text); target != nil {
			r.uses = append(r.uses, target)
		} else if collection == plan.Images && strings.Count(text, "/") < 2 && !strings.Contains(text, "family/") &&
			(&plan.Plan{Project: r.link.Project}).ImageLink(text).Family() == "" {
			r.note("", "Terraform takes "+plan.Quote(text)+" for an image or a family, whichever exists. Drover takes it for an image: write family/ before the name if it is not.")
		}
	}}.read(r.fields, r.kind.rows, r.values)
	remains("", "", r.values, func(path, key string, v any) bool {
		switch {
		case readOnly(key) || inert[key] == v && leaf(v):
			return false
		case isRawKey(key):
			r.note(path, rawKeyNote)
		case leaf(v) || objectOf(v) != nil && path != "" && !strings.HasSuffix(path, "]"):
			r.note(path, noField)
		default:
			return true
		}
		return false
	})
}

func isRawKey(name string) bool {
	return strings.Contains(name, "raw") || strings.Contains(name, "rsa")
}

// outputs are the attributes that Google or the provider writes, and the arguments that only steer Terraform.
var outputs = strings.Fields(`id self_link self_link_unique creation_timestamp status current_status cpu_platform operation
	effective_labels terraform_labels effective_taints numeric_id instance_id disk_id health_check_id unique_id etag email member
	instance_group instance_group_manager_id instance_group_urls managed_instance_group_urls ipv6_access_type parent_nic_name
	last_attach_timestamp last_detach_timestamp users source_disk_id source_image_id source_snapshot_id source_instant_snapshot_id
	name_prefix timeouts wait_for_instances wait_for_instances_status allow_stopping_for_update create_ignore_already_exists
	minimal_action most_disruptive_allowed_action remove_instance_on_destroy remove_instance_state_on_destroy`)

func readOnly(name string) bool {
	return slices.Contains(outputs, name) || strings.HasSuffix(name, "fingerprint") || strings.HasSuffix(name, "sha256")
}

// inert are values that ask for what Drover does anyway.
var inert = object{"deletion_policy": "DELETE", "desired_status": "RUNNING"}
