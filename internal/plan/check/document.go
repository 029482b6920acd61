package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/plan"
)

// fileRules are applied by plan.Parse, and listed here so that every id has one home.
func fileRules() []Rule {
	return []Rule{
		refuse(plan.RuleSyntax, nil, "", "The plan is a YAML or JSON mapping.").firm(),
		refuse(plan.RuleUnreadable, nil, "", "The file exists, and so does each base, file and variable that it names. No base extends itself.").firm(),
		refuse(plan.RuleDuplicatePlan, nil, "", "No two documents of a folder or file describe the same plan differently.").firm(),
		refuse(plan.RuleLimit, nil, "", "The file has at most 2 MiB, aliases expanded, 32 levels, 2,000 entries in a list or mapping, and 1,024 bytes in a key.").firm(),
		refuse(plan.RuleVersion, nil, "", "The format's version is one that this Drover reads.").firm(),
		refuse(plan.RuleUnknownKey, nil, "", "Every key exists where it stands.").firm(),
		refuse(plan.RuleDuplicateKey, nil, "", "No key is set twice, or beside one that excludes it.").firm(),
		refuse(plan.RuleWrongType, nil, "", "Every value has its field's type.").firm(),
		refuse(plan.RuleUnknownValue, nil, "", "An enum has one of its values. `ignore` lets a newer Compute Engine value through."),
		refuse(plan.RuleRawKey, nil, docRawKeys, "No customer-supplied encryption key is given. Drover neither stores nor repeats one.").firm(),
	}
}

func documentRules() []Rule {
	return []Rule{
		refuse("required", (*checker).required, "", "The plan has the fields that its kind needs.").firm(),
		refuse("section", (*checker).sections, "", "Each section suits the plan's kind.").firm(),
		refuse("managed-field", (*checker).managedFields, "", "The plan leaves out what Drover or Google fills in.").firm(),
		refuse("name", (*checker).name, refInstances, "The name is a DNS label of at most 63 characters, or 40 for a node pool.").firm(),
		refuse("place", (*checker).place, "", "The project, location and cluster are well formed, and a VM is in a zone.").firm(),
		refuse("place-exists", (*checker).placeExists, docTroubleVM, "The project and its zone or region exist.").cloud(),
		refuse("link", (*checker).links, refInstances, "A link names the right kind of resource, in the plan's zone or region."),
		refuse("description", (*checker).descriptions, refInstances, "A description has at most 2,048 characters."),
		warn("ignore", (*checker).ignoreList, "", "`ignore` lists rules that exist and can be downgraded."),
		warn("not-checked", (*checker).notChecked, "", "Every look-up is answered. The rules that need a failed one are left out.").cloud(),
	}
}

func (c *checker) required() {
	for _, field := range []struct{ path, value, need string }{
		{"kind", string(c.Kind), "Say what the plan makes: group, template, vm or nodepool."},
		{"name", c.Name, "Give the plan a name."},
		{"project", c.Project, "Name the Google Cloud project."},
		{"location", c.Location, "Name a zone or a region."},
	} {
		if field.value == "" {
			c.at(field.path, "%s", field.need)
		}
	}
	switch {
	case c.Kind == "":
	case isPool(c):
		if c.Cluster == "" {
			c.at("cluster", "Name the cluster that the pool belongs to.")
		}
	case c.Instance != nil && c.Instance.GetMachineType() == "":
		c.at(machineField, "Choose a machine type.")
	case c.Instance == nil && !isGroup(c):
		c.at("instance", "Describe the VM in an instance section.")
	case c.Instance == nil && c.Group.GetInstanceTemplate() == "":
		c.at("instance", "Describe the VMs in an instance section, or name a template in group.instanceTemplate.")
	}
	if isGroup(c) && c.Group.TargetSize == nil {
		c.at("group.targetSize", "Say how many VMs the group runs, or add autoscaling.").use("1")
	}
}

func (c *checker) sections() {
	const group, template, vm, pool = plan.KindGroup, plan.KindTemplate, plan.KindVM, plan.KindNodePool
	p := c.stated
	for _, section := range []struct {
		name    string
		present bool
		kinds   []plan.Kind
	}{
		{"instance", p.Instance != nil, []plan.Kind{group, template, vm}},
		{"templateScope", p.TemplateScope != "", []plan.Kind{group, template}},
		{"group", p.Group != nil, []plan.Kind{group}},
		{"autoscaling", p.Autoscaling != nil, []plan.Kind{group}},
		{"healthCheck", p.HealthCheck != nil, []plan.Kind{group}},
		{"backends", p.Backends != nil, []plan.Kind{group}},
		{"perInstanceConfigs", p.PerInstanceConfigs != nil, []plan.Kind{group}},
		{"replaces", p.Replaces != "", []plan.Kind{group}},
		{"rollout", isGroup(c) || p.Has("rollout"), []plan.Kind{group}},
		{"vm", p.VM != nil, []plan.Kind{vm}},
		{"instanceGroup", p.InstanceGroup != nil, []plan.Kind{vm}},
		{"iam", p.IAM != nil, []plan.Kind{vm}},
		{"cluster", p.Cluster != "", []plan.Kind{pool}},
		{"nodePool", p.NodePool != nil, []plan.Kind{pool}},
		{"disks", p.Disks != nil, []plan.Kind{group, template, vm}},
	} {
		if section.present && c.Kind != "" && !slices.Contains(section.kinds, c.Kind) {
			c.at(section.name, "A plan of kind %s has no %s section.", c.Kind, section.name).remove()
		}
	}
	if isGroup(c) && p.Instance != nil && p.Group.GetInstanceTemplate() != "" {
		c.at("group.instanceTemplate", "The instance section already makes the group's template. Keep one of the two.").remove()
	}
}

// setByGoogle are the fields that come with a resource that was read back.
var setByGoogle = []string{
	"id", "selfLink", "creationTimestamp", "fingerprint", "labelFingerprint", "status", "currentActions", "instanceGroup",
	"instanceGroupUrls", "etag",
}

func (c *checker) managedFields() {
	for _, section := range []struct {
		name    string
		message proto.Message
	}{{"group", c.stated.Group}, {"healthCheck", c.HealthCheck}, {"vm", c.VM}, {"nodePool", c.stated.NodePool}} {
		fields := section.message.ProtoReflect().Descriptor().Fields()
		for _, key := range setByGoogle {
			if field := fields.ByJSONName(key); field != nil && section.message.ProtoReflect().Has(field) {
				c.at(section.name+"."+key, "Google sets %s.", key).remove()
			}
		}
		if field := fields.ByJSONName("name"); section.name != "healthCheck" && section.message.ProtoReflect().Has(field) {
			c.at(section.name+".name", "The plan's own name is the resource's.").remove()
		}
	}
	if pool := c.stated.NodePool; pool != nil {
		for _, change := range plan.Diff(plan.Holding(pool), plan.Holding(plan.WithoutOutput(pool))) {
			if key := strings.TrimPrefix(change.Field, "nodePool."); change.New == "" && !slices.Contains(setByGoogle, strings.Split(key, "[")[0]) {
				c.doubt(change.Field, "GKE sets this, so Drover does not send it.").remove()
			}
		}
	}
	if len(c.Group.GetVersions()) > 0 {
		c.at("group.versions", "Drover sets the group's versions as it rolls out. Change the instance section instead.").remove()
	}
	if c.VM == nil {
		return
	}
	properties := c.Instance.ProtoReflect().Descriptor().Fields()
	for _, key := range c.stated.Keys("vm") {
		if properties.ByJSONName(key) != nil {
			c.at("vm."+key, "%s belongs under instance.", key).
				fix("Move it there", set("instance."+key, c.stated.Get("vm."+key)), unset("vm."+key))
		}
	}
}

func (c *checker) name() {
	switch {
	case c.Name == "":
	case isPool(c):
		c.dnsName("name", c.Name, 40, "A node pool's name")
	default:
		c.dnsName("name", c.Name, 63, "A name")
	}
	if group := c.stated.InstanceGroup; group != nil && group.Name != nil {
		c.dnsName("instanceGroup.name", group.GetName(), 63, "A name")
	}
	if c.HealthCheck != nil && c.HealthCheck.Name != nil {
		c.dnsName("healthCheck.name", c.HealthCheck.GetName(), 63, "A name")
	}
	disks, policies := seen[string]{}, seen[string]{}
	for i, disk := range c.Disks {
		c.ownName(plan.Item("disks", i)+".name", disk.GetName(), disks)
	}
	for i, policy := range c.ResourcePolicies {
		c.ownName(plan.Item("resourcePolicies", i)+".name", policy.GetName(), policies)
	}
}

func (c *checker) ownName(field, name string, others seen[string]) {
	switch {
	case name == "":
		c.at(field, "Give it a name, by which the rest of the plan refers to it.")
	case others.again(name):
		c.at(field, "An earlier entry is also named %s.", plan.Quote(name))
	default:
		c.dnsName(field, name, 63, "A name")
	}
}

var (
	projectID    = regexp.MustCompile(`^([a-z][-a-z0-9.]{0,62}:)?[a-z][-a-z0-9]{0,28}[a-z0-9]$`)
	locationName = regexp.MustCompile(`^[a-z]{1,20}-[a-z]{1,20}[0-9]{1,3}(-[a-z0-9]{1,10})?$`)
)

func (c *checker) place() {
	if c.Project != "" && !projectID.MatchString(c.Project) {
		c.at("project", "%s is not a project's ID, which has lower-case letters, digits and hyphens. A name or number will not do.", plan.Quote(c.Project))
	}
	tidy := strings.ToLower(strings.TrimSpace(plan.ShortName(c.Location)))
	switch {
	case c.Location == "":
	case !locationName.MatchString(c.Location):
		r := c.at("location", "%s is neither a zone, such as us-central1-a, nor a region, such as us-central1.", plan.Quote(c.Location))
		if locationName.MatchString(tidy) && (c.Kind != plan.KindVM || plan.IsZone(tidy)) {
			r.use(tidy)
		}
	case c.Kind == plan.KindVM && c.Regional():
		c.at("location", "A VM runs in one zone, and %s is a region.", c.Location).use(first(c.regionZones()))
	}
	if c.Cluster != "" {
		c.dnsName("cluster", c.Cluster, 40, "A cluster's name")
	}
}

func first(texts []string) string { return cmp.Or(texts...) }

// located reports whether the plan's location is well formed, so that rules may compare others with it.
func (c *checker) located() bool { return locationName.MatchString(c.Location) }

// regionZones returns the zones of the plan's region, if they are known.
func (c *checker) regionZones() []string { return sortedKeys(c.facts.Offers) }

func (c *checker) placeExists() {
	if c.facts.Project.Missing {
		c.at("project", "There is no project %s, or Drover's account cannot see it.", c.Project)
		return
	}
	if !c.facts.Zones.Found || !c.located() {
		return
	}
	places := collect.Map(c.facts.Zones.Value, (*computepb.Zone).GetName)
	if c.Regional() {
		places = collect.Map(places, plan.RegionOf)
	}
	if !slices.Contains(places, c.Location) {
		c.at("location", "%s has no zone or region %s.", c.Project, c.Location).suggest(c.Location, places)
	}
}

func (c *checker) descriptions() {
	for _, d := range [][2]string{
		{"description", c.Description}, {"instance.description", c.Instance.GetDescription()},
		{"group.description", c.Group.GetDescription()}, {"healthCheck.description", c.HealthCheck.GetDescription()},
	} {
		if n := len([]rune(d[1])); n > 2048 {
			c.at(d[0], "A description has at most 2,048 characters, and this has %d.", n)
		}
	}
}

func (c *checker) ignoreList() {
	if len(c.Ignore) == 0 {
		return
	}
	rules := map[string]Rule{}
	for _, subject := range Subjects() {
		for _, rule := range subject.Rules {
			rules[rule.ID] = rule
		}
	}
	for i, id := range c.Ignore {
		if rule, known := rules[id]; !known {
			c.at(plan.Item("ignore", i), "There is no rule %s.", plan.Quote(id)).remove()
		} else if rule.Firm {
			c.at(plan.Item("ignore", i), "The rule %s cannot be ignored: Drover could not act on such a plan.", id).remove()
		}
	}
}

func (c *checker) notChecked() {
	// One cause, such as missing credentials, fails every look-up, and is worth saying once.
	causes := seen[string]{}
	failed := func(field, what string, err error) {
		if err != nil && !causes.again(err.Error()) {
			c.at(field, "Not checked: %s could not be looked up. %s", what, err)
		}
	}
	facts := c.facts
	failed("project", "the project", facts.Project.Err)
	failed("location", "the zones", facts.Zones.Err)
	failed("location", "the region's quotas", facts.Region.Err)
	for _, zone := range c.candidateZones() {
		failed(machineField, "the machine types of "+zone, facts.Offers[zone].MachineTypes.Err)
		failed("instance.disks", "the disk types of "+zone, facts.Offers[zone].DiskTypes.Err)
		if len(c.vm.GetGuestAccelerators()) > 0 {
			failed(gpusField, "the GPUs of "+zone, facts.Offers[zone].Accelerators.Err)
		}
	}
	for _, d := range c.made {
		failed(d.path+".sourceImage", "the image", facts.Image(d.image).Err)
	}
	for _, a := range c.attached {
		failed(a.path+".source", "the disk", facts.Disks[c.SourceLink(a.AttachedDisk)].Err)
	}
	for path, nic := range c.nics() {
		network, subnet := c.NetworkOf(nic)
		failed(path+".subnetwork", "the subnet", facts.Subnetworks[subnet].Err)
		failed(path+".network", "the networks", facts.Networks[cmp.Or(network.Project, subnet.Project)].Err)
	}
	for project, answer := range facts.Firewalls {
		failed("healthCheck", "whether the health check reaches the VMs is unknown, since the firewall rules of "+project, answer.Err)
	}
	for i, policy := range c.Group.GetAutoHealingPolicies() {
		failed(plan.Item(healingField, i)+".healthCheck", "the health check", facts.HealthChecks[plan.LinkOf(policy.GetHealthCheck())].Err)
	}
	failed(nicsField, "the reserved addresses", facts.Addresses.Err)
	for _, answer := range facts.Reservations {
		failed(reservationField, "the reservation", answer.Err)
	}
	failed("group.instanceTemplate", "the template", facts.Template.Err)
	failed("cluster", "the cluster", facts.Cluster.Err)
}
