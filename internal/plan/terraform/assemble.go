package terraform

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/plan"
)

// assemble makes a plan of each group, VM and pool, and of each template that no group has.
func (s *shown) assemble() (*Result, error) {
	var roots, templates []*resource
	inGroup := map[*resource]bool{}
	for _, r := range s.resources {
		switch {
		case r.kind == nil:
		case r.is(plan.Groups):
			if template := s.settleVersion(r); template != nil {
				inGroup[template] = true
			}
			roots = append(roots, r)
		case r.is(plan.Instances), r.is(plan.NodePools):
			roots = append(roots, r)
		case r.is(plan.Templates):
			templates = append(templates, r)
		}
	}
	for _, r := range s.resources {
		s.join(r)
	}
	roots = append(roots, only(templates, func(r *resource) bool { return !inGroup[r] })...)
	a := assembly{users: map[*resource]int{}, carried: map[*resource]bool{}, left: &s.forPlans}
	for _, root := range roots {
		for _, r := range root.needs() {
			a.users[r]++
		}
	}
	result := &Result{}
	for _, root := range roots {
		imported, err := a.plan(root)
		if err != nil {
			return nil, err
		}
		result.Plans = append(result.Plans, imported)
	}
	for _, r := range s.resources {
		if !a.carried[r] {
			result.Notes = append(result.Notes, Note{r.Address, a.whyNot(r)})
		}
	}
	return result, nil
}

// settleVersion leaves a group with the template of its main version, and returns that if the file has it.
func (s *shown) settleVersion(group *resource) *resource {
	main := ""
	for i, version := range objectsOf(take(group.fields, "group.versions")) {
		if version["targetSize"] == nil && main == "" {
			main = textOf(version["instanceTemplate"])
			if version["name"] != nil {
				group.note(plan.Item("version", i)+".name", "Left out: Drover names versions itself.")
			}
		} else {
			group.note(plan.Item("version", i), "Left out: a plan has one version, and a canary is a step of its rollouts.")
		}
	}
	template := s.find(group, plan.Templates, main)
	group.uses = only(group.uses, func(r *resource) bool { return !r.is(plan.Templates) || r == template })
	if template == nil && main != "" {
		put(group.fields, "group.instanceTemplate", main)
	}
	return template
}

func (r *resource) used(collection plan.Collection) *resource {
	if found := only(r.uses, func(other *resource) bool { return other.is(collection) }); len(found) > 0 {
		return found[0]
	}
	return nil
}

// join folds a resource that adds to another into that one.
func (s *shown) join(r *resource) {
	var host *resource
	switch {
	case r.is(plan.Autoscalers):
		host = r.used(plan.Groups)
		if host != nil {
			put(host.fields, "autoscaling", r.fields["autoscaling"])
			if r.named && r.link.Name != host.link.Name {
				r.note("name", "Left out: an autoscaler that Drover makes has its group's name. One that it adopts keeps its own.")
			}
		}
	case r.is(plan.InstanceGroups) && len(listOf(r.fields["instances"])) == 1:
		if vm := r.used(plan.Instances); vm != nil && vm.fields["instanceGroup"] == nil {
			put(r.fields, "instanceGroup.name", r.link.Name)
			host, vm.fields["instanceGroup"] = vm, r.fields["instanceGroup"]
		}
	case r.kind == iamMember || r.kind == iamBinding:
		host = joinGrant(r)
	case r.kind == zonalScheduling || r.kind == regionalScheduling:
		host = s.joinSchedule(r)
	case r.kind == zonalConfig || r.kind == regionalConfig:
		host = joinMember(r)
	}
	if host != nil {
		host.parts = append(host.parts, r)
	}
}

func joinGrant(r *resource) *resource {
	vm, role, members := r.used(plan.Instances), textOf(r.fields["role"]), listOf(r.fields["members"])
	if member := r.fields["member"]; member != nil {
		members = append(members, member)
	}
	// Without its condition, a grant would give more than it does.
	if vm == nil || role == "" || len(members) == 0 || !blank(r.values["condition"]) {
		return nil
	}
	if vm.fields["iam"] == nil {
		vm.fields["iam"] = object{}
	}
	roles := objectOf(vm.fields["iam"])
	roles[role] = append(listOf(roles[role]), members...)
	return vm
}

func (s *shown) joinSchedule(r *resource) *resource {
	host, policy := r.used(plan.Disks), r.fields["name"]
	if policy == nil {
		return nil
	}
	if host != nil {
		add(host.fields, "resourcePolicies", policy)
	} else if host = s.find(r, plan.Instances, plan.ShortName(textOf(r.fields["disk"]))); host != nil {
		// A boot disk has its VM's name.
		made := objectOf(first(get(host.fields, "instance.disks"))["initializeParams"])
		if made == nil {
			return nil
		}
		if !slices.ContainsFunc(listOf(made["resourcePolicies"]), func(held any) bool { return shorten(held) == shorten(policy) }) {
			add(made, "resourcePolicies", policy)
		}
	}
	if own := r.used(plan.ResourcePolicies); host != nil && own != nil {
		host.uses = append(host.uses, own)
	}
	return host
}

// held are the collections of the resources that a plan can hold beside its main one.
var held = []plan.Collection{plan.Templates, plan.HealthChecks, plan.Disks, plan.ResourcePolicies, plan.ServiceAccounts}

// needs lists a resource, and all that it leads to which its plan could hold.
func (r *resource) needs() []*resource {
	found, seen := []*resource{r}, map[*resource]bool{r: true}
	for i := 0; i < len(found); i++ {
		for _, next := range found[i].uses {
			if !seen[next] && slices.Contains(held, next.link.Collection) {
				found, seen[next] = append(found, next), true
			}
		}
	}
	return found
}

type assembly struct {
	// users counts the plans that need a resource.
	users   map[*resource]int
	carried map[*resource]bool
	left    *allowance
}

func (a *assembly) plan(root *resource) (Imported, error) {
	imported, fields := Imported{Link: root.link}, object{}
	for _, r := range root.needs() {
		// Each group gets a copy of a template. Anything else has one owner, or stays Terraform's.
		if r != root && !r.is(plan.Templates) && (a.users[r] > 1 || r.link.Project != root.link.Project) {
			continue
		}
		hold(fields, r)
		for _, part := range append([]*resource{r}, r.parts...) {
			a.carried[part] = true
			imported.From, imported.Notes = append(imported.From, part.Address), append(imported.Notes, part.notes...)
		}
	}
	imported.identify(fields, root)
	if root.is(plan.Groups) {
		finishGroup(fields)
	}
	imported.settleAccount(fields, first(get(fields, "instance.serviceAccounts")), "email")
	imported.settleAccount(fields, objectOf(get(fields, "nodePool.config")), "serviceAccount")
	if err := imported.read(fields); err != nil {
		return Imported{}, err
	}
	return imported, a.left.spend(fields, imported.Notes)
}

// settleAccount sees to an address whose project is unknown. That of the plan's own account is derived once it is stated.
func (i *Imported) settleAccount(fields, holder object, key string) {
	id, unknown := strings.CutSuffix(textOf(holder[key]), "@"+unknownProject+".iam.gserviceaccount.com")
	switch {
	case !unknown:
	case id == get(fields, "serviceAccount.accountId"):
		delete(holder, key)
	default:
		i.Notes = append(i.Notes, Note{"serviceAccount", "The file does not show the project of the account " + id + ". Write it in place of " + unknownProject + "."})
	}
}

// hold puts a resource into its section of a plan.
func hold(fields object, r *resource) {
	switch r.link.Collection {
	case plan.Disks, plan.ResourcePolicies:
		add(fields, string(r.link.Collection), merge(object{"name": r.link.Name}, r.fields))
		return
	case plan.HealthChecks:
		if r.named {
			put(fields, "healthCheck.name", r.link.Name)
		}
		if r.link.Regional() {
			put(fields, "healthCheck.region", r.link.Location)
		}
	case plan.Templates:
		if r.link.Regional() {
			fields["templateScope"] = plan.ScopeRegional
		}
	default:
	}
	merge(fields, r.fields)
}

// identify gives a plan its key.
func (i *Imported) identify(fields object, root *resource) {
	name, prefix := root.link.Name, strings.TrimRight(textOf(root.values["name_prefix"]), "-")
	if prefix != "" && (!root.named || root.is(plan.Templates)) {
		name = prefix
	} else if !root.named {
		name = cmp.Or(textOf(get(fields, "group.baseInstanceName")), name)
		i.Notes = append(i.Notes, Note{root.Address + ".name", "Terraform knows the name only after apply, so the plan is called " + name + "."})
	}
	if !root.named {
		i.Link = plan.Link{}
	}
	fields["kind"], fields["name"], fields["project"] = plan.KindOf(root.link.Collection), name, root.link.Project
	if root.is(plan.Templates) {
		i.place(fields, textOf(fields["location"]))
	} else {
		fields["location"] = root.link.Location
	}
	if root.is(plan.NodePools) {
		cluster := textOf(fields["cluster"])
		fields["location"] = cmp.Or(plan.LinkOf(cluster).Location, root.link.Location)
		fields["cluster"] = plan.ShortName(cluster)
		if root.named {
			i.Link.Location, i.Link.Cluster = textOf(fields["location"]), plan.ShortName(cluster)
		}
	}
	for _, key := range []string{"project", "location"} {
		if blank(fields[key]) {
			i.Notes = append(i.Notes, Note{key, "The file does not show this, since the provider takes it from its surroundings. State it."})
		}
	}
}

func finishGroup(fields object) {
	scaling := objectOf(fields["autoscaling"])
	switch {
	case scaling != nil && scaling["mode"] != "OFF":
		take(fields, "group.targetSize") // the autoscaler's, and no choice of the user's
	case get(fields, "group.targetSize") == nil:
		put(fields, "group.targetSize", 0)
	}
	if fields["healthCheck"] != nil {
		take(first(get(fields, "group.autoHealingPolicies")), "healthCheck")
	}
}

func (a *assembly) whyNot(r *resource) string {
	switch {
	case a.users[r] > 1:
		return "Several plans use it, so they name it and none makes it. Keep it in Terraform."
	case a.users[r] == 1:
		return "It is in another project than the plan that uses it, which names it and does not make it. Keep it in Terraform."
	case r.kind == nil || r.kind.rows == nil:
		return "Drover does not manage this type of resource. Keep it in Terraform."
	case !blank(r.values["condition"]):
		return "A plan cannot state a grant with a condition. Keep it in Terraform."
	default:
		return "It does not belong to exactly one group, template, VM or node pool of this file. Keep it in Terraform."
	}
}
