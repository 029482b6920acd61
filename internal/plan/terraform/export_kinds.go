package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
)

// template writes the plan's own template, if it has one, and returns the one that its VMs are made from.
func (e *exporter) template() plan.Link {
	link := cmp.Or(e.Template, e.TemplateLink())
	if e.Instance == nil {
		return link
	}
	var tagged []any
	for i, disk := range objectsOf(get(e.fields, "instance.disks")) {
		sizeOnce(disk)
		if get(disk, "initializeParams.resourceManagerTags") != nil {
			tagged = append(tagged, plan.Item("disk", i)+".resource_manager_tags")
		}
	}
	misread := misreadSwitches(objectOf(get(e.fields, "instance.shieldedInstanceConfig")))
	w := e.resource(link, e.Name, e.fields)
	switch {
	case w.id == "" && len(tagged) > 0:
		w.ignore("Google takes a disk's tags as input only, and the provider would replace the template at every apply.", tagged...)
	case w.id != "" && len(misread) > 0:
		w.ignore("The provider takes a Shielded VM default for a change.", misread...)
	}
	w.replaceFirst, w.remarks = true, append(w.remarks, "A template cannot be edited, so a change makes a new one.")
	if w.id != "" {
		w.remarks = append(w.remarks, "Change its name with its settings.")
	}
	return link
}

// misreadSwitches lists those that a template leaves out. The provider reads them as off, though its own default is on.
func misreadSwitches(shielded object) (arguments []any) {
	for _, name := range []string{"enable_vtpm", "enable_integrity_monitoring"} {
		if len(shielded) > 0 && shielded[camel(name)] == nil {
			arguments = append(arguments, "shielded_instance_config[0]."+name)
		}
	}
	return arguments
}

// sizeOnce moves the size of a new disk to where the provider keeps it. Google takes it in two places.
func sizeOnce(disk object) {
	if made := objectOf(disk["initializeParams"]); made != nil {
		if size := take(disk, "diskSizeGb"); made["diskSizeGb"] == nil {
			put(made, "diskSizeGb", size)
		}
	}
}

func (e *exporter) group() {
	group, link := objectOf(e.fields["group"]), cmp.Or(e.Subject, e.Key().Group())
	if group["description"] == nil {
		put(group, "description", e.fields["description"])
	}
	take(group, "instanceTemplate")
	group["versions"] = []any{object{"instanceTemplate": e.template().String()}}
	take(e.fields, "description")
	if e.Plan.HealthCheck != nil {
		check := cmp.Or(e.Standing.HealthCheck, e.HealthCheckLink())
		for key := range strings.FieldsSeq("name region type") {
			take(e.fields, "healthCheck."+key)
		}
		e.resource(check, e.Name, e.fields)
		first(group["autoHealingPolicies"])["healthCheck"] = check.String()
	}
	// The provider sends 0 for a limit that is left out, where Google would take the number of zones.
	if policy := objectOf(group["updatePolicy"]); policy != nil {
		for _, limit := range []string{"maxSurge", "maxUnavailable"} {
			if blank(policy[limit]) {
				policy[limit] = object{"fixed": e.ZoneCount()}
			}
		}
	}
	named := len(e.PerInstanceConfigs)
	if named > 0 {
		group["targetSize"] = max(int(e.Group.GetTargetSize())-named, 0)
	}
	w := e.resource(link, e.Name, e.fields)
	w.ignore("Drover's rollouts change the version, and for a time the two policies. Remove them here once Terraform alone runs the group.",
		"version", "update_policy", "instance_lifecycle_policy")
	if named > 0 {
		w.ignore("Each named member adds one to the size that the group starts with.", "target_size")
		e.members(w, link)
	}
	if e.Autoscaling == nil {
		return
	}
	if e.Autoscaling.GetMode() != "OFF" {
		w.ignore("The autoscaler sets the size.", "target_size")
	}
	e.fields["target"] = link.String()
	e.resource(cmp.Or(e.Autoscaler, link.In(plan.Autoscalers)), e.Name, e.fields).
		ignore("A rollout keeps the autoscaler from scaling in until it is over.", "autoscaling_policy[0].mode")
}

func (e *exporter) vm() {
	link, instance := e.Key().VM(), objectOf(e.fields["instance"])
	put(instance, "description", cmp.Or(instance["description"], take(e.fields, "vm.description"), e.fields["description"]))
	take(e.fields, "description")
	if instance["resourceManagerTags"] == nil {
		put(instance, "resourceManagerTags", take(e.fields, "vm.params.resourceManagerTags"))
	}
	for i, disk := range objectsOf(instance["disks"]) {
		sizeOnce(disk)
		switch {
		case i == 0 && !isScratch(disk):
			disk["boot"] = true
			if name := get(disk, "initializeParams.diskName"); name != nil && name != e.Name {
				e.separate(i, disk)
			}
			take(disk, "initializeParams.diskName")
		case isData(disk) && disk["initializeParams"] != nil:
			e.separate(i, disk)
		}
	}
	e.resource(link, e.Name, e.fields)
	take(first(instance["disks"]), "boot")
	if e.InstanceGroup != nil {
		take(e.fields, "instanceGroup.name")
		e.fields["instances"] = []any{link.String()}
		group := plan.Link{Project: e.Project, Location: e.Location, Collection: plan.InstanceGroups, Name: e.InstanceGroup.GetName()}
		e.resource(group, group.Name, e.fields)
	}
	e.grants(link)
}

// separate gives a disk that the VM is made with a resource of its own, since the provider makes only an unnamed boot
// disk that way.
func (e *exporter) separate(slot int, attached object) {
	disk := objectOf(attached["initializeParams"])
	name := cmp.Or(e.DiskNames[slot], textOf(disk["diskName"]), fmt.Sprint(e.Name, "-", slot))
	take(disk, "diskName")
	put(disk, "sizeGb", take(disk, "diskSizeGb"))
	put(disk, "type", take(disk, "diskType"))
	put(disk, "params.resourceManagerTags", take(disk, "resourceManagerTags"))
	put(disk, "diskEncryptionKey", take(attached, "diskEncryptionKey"))
	link := e.DiskLink(&computepb.Disk{Name: &name, ReplicaZones: e.Instance.GetDisks()[slot].GetInitializeParams().GetReplicaZones()})
	e.disk(link, disk)
	attached["source"] = link.String()
}

// disk writes a disk, and a resource for each of its schedules.
func (e *exporter) disk(link plan.Link, fields object) {
	e.resource(link, link.Name, fields)
	kind := zonalScheduling
	if link.Regional() {
		kind = regionalScheduling
	}
	for _, policy := range listOf(take(fields, "resourcePolicies")) {
		name := plan.ShortName(textOf(policy))
		w := e.begin(kind, link.Name+" "+name)
		if e.exists(link) && e.scheduled(link, textOf(policy)) {
			w.id = link.String() + "/" + name
		}
		e.finish(w, link, object{"name": name, "disk": link.Name})
	}
}

// scheduled reports whether the revision in place gives a disk a schedule.
func (e *exporter) scheduled(link plan.Link, policy string) bool {
	if e.Applied == nil {
		return true
	}
	if own := e.Applied.OwnDisk(link.String()); own >= 0 {
		return slices.Contains(e.Applied.Disks[own].GetResourcePolicies(), policy)
	}
	return slices.ContainsFunc(e.Applied.Instance.GetDisks(), func(disk *computepb.AttachedDisk) bool {
		return slices.Contains(disk.GetInitializeParams().GetResourcePolicies(), policy)
	})
}

// grants writes a resource for each member of each role. Like Drover, these leave other members alone.
func (e *exporter) grants(vm plan.Link) {
	take(e.fields, "iam")
	for _, role := range slices.Sorted(maps.Keys(e.IAM)) {
		for _, member := range collect.SortedSet(e.IAM[role]) {
			who, _, _ := strings.Cut(member[strings.Index(member, ":")+1:], "@")
			w := e.begin(iamMember, e.Name+" "+plan.ShortName(role)+" "+who)
			if e.exists(vm) && (e.Applied == nil || slices.Contains(e.Applied.IAM[role], member)) {
				w.id = strings.Join([]string{vm.String(), role, member}, " ")
			}
			e.finish(w, vm, object{"instanceName": vm.Name, "role": role, "member": member})
		}
	}
}

func (e *exporter) pool() {
	link, pool, scaled := cmp.Or(e.Subject, e.Key().Pool()), objectOf(e.fields["nodePool"]), e.NodePool.GetAutoscaling().GetEnabled()
	w := e.begin(typeOf(link), e.Name)
	if e.exists(link) {
		w.id = strings.Join([]string{link.Project, link.Location, link.Cluster, link.Name}, "/")
	}
	w.set("name", link.Name)
	if scaled {
		w.ignore("The autoscaler sets the size.", "initial_node_count")
	} else {
		// The provider turns autoscaling on for any such block, and resizes a pool in place only by node_count.
		take(pool, "autoscaling")
		take(pool, "initialNodeCount")
		w.set("node_count", e.NodePool.GetInitialNodeCount())
	}
	if management := e.NodePool.GetManagement(); e.NodePool.GetVersion() != "" && (management == nil || management.GetAutoUpgrade()) {
		w.ignore("GKE upgrades the nodes.", "version")
	}
	e.finish(w, link, e.fields)
}
