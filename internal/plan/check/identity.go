package check

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"drover/internal/plan"
)

const (
	accountsField = "instance.serviceAccounts"
	metadataField = "instance.metadata.items"
)

func identityRules() []Rule {
	return []Rule{
		refuse("label", (*checker).labels, refInstances, "A resource has at most 64 labels, of lower-case letters, digits, hyphens and underscores."),
		refuse("network-tag", (*checker).networkTags, refInstances, "A VM has at most 64 network tags, each a different DNS label."),
		refuse("resource-tag", (*checker).resourceTags, refInstances, "A resource tag is given by its ids or by its namespaced name."),
		refuse("metadata", (*checker).metadata, refInstances, "Metadata keys are well formed and differ. A value has at most 256 KiB, and all of it 512 KiB."),
		warn("script-line-ends", (*checker).scripts, "", "A Linux start-up script has no Windows line ends."),
		refuse("hostname", (*checker).hostname, refInstances, "A custom hostname is a fully qualified DNS name."),
		refuse("named-port", (*checker).namedPorts, refGroups, "A named port has a DNS label and a number from 1 to 65535."),
		refuse("service-account", (*checker).accounts, docAccounts, "A VM has one account, named by its address. A new account's id has 6 to 30 characters."),
		refuse("account-role", (*checker).accountRoles, docAccounts, "A new account's roles have their full names, and each is listed once."),
		warn("basic-role", (*checker).basicRoles, docAccounts, "A new account is not made an Owner, Editor or Viewer of the whole project."),
		refuse("scope", (*checker).scopes, refInstances, "A scope is a short name or an address under googleapis.com."),
		warn("default-account", (*checker).defaultAccount, docAccounts, "The default service account, often an Editor of the project, does not get the full scope."),
		refuse("iam-binding", (*checker).iam, refInstances, "A binding has a role's full name, and members with their type."),
	}
}

// These leave the counting to code: a counted repeat of a Unicode class takes milliseconds to compile, at every start.
var (
	labelStart    = regexp.MustCompile(`^[\p{Ll}\p{Lo}]`)
	notLabelValue = regexp.MustCompile(`[^\p{Ll}\p{Lo}\p{N}_-]+`)
)

func isLabelKey(text string) bool { return labelStart.MatchString(text) && isLabelValue(text) }

func isLabelValue(text string) bool {
	return utf8.RuneCountInString(text) <= 63 && !notLabelValue.MatchString(text)
}

func tidyLabel(text string) string {
	tidy := []rune(notLabelValue.ReplaceAllString(strings.ToLower(text), "-"))
	return string(tidy[:min(len(tidy), 63)])
}

func (c *checker) labels() {
	c.labelMap("instance.labels", c.vm.GetLabels())
	c.labelMap("group.allInstancesConfig.properties.labels", c.Group.GetAllInstancesConfig().GetProperties().GetLabels())
	for _, d := range c.made {
		c.labelMap(d.path+".labels", d.GetLabels())
	}
	for i, policy := range c.ResourcePolicies {
		c.labelMap(plan.Item("resourcePolicies", i)+".snapshotSchedulePolicy.snapshotProperties.labels",
			policy.GetSnapshotSchedulePolicy().GetSnapshotProperties().GetLabels())
	}
}

func (c *checker) labelMap(path string, labels map[string]string) {
	if len(labels) > 64 {
		c.at(path, "A resource has at most 64 labels, and this has %d.", len(labels))
	}
	for _, key := range sortedKeys(labels) {
		field, value := plan.Member(path, key), labels[key]
		switch {
		case !isLabelKey(key):
			r := c.at(field, "A label's key starts with a lower-case letter, and has at most 63 of those, digits, hyphens and underscores.")
			tidy := tidyLabel(key)
			if _, taken := labels[tidy]; !taken && isLabelKey(tidy) && value != "" {
				r.fix("Use "+tidy, unset(field), set(plan.Member(path, tidy), value))
			}
		case !isLabelValue(value):
			c.at(field, "A label's value has at most 63 lower-case letters, digits, hyphens and underscores.").use(tidyLabel(value))
		}
	}
}

func (c *checker) networkTags() {
	const path = "instance.tags.items"
	tags, earlier := c.vm.GetTags().GetItems(), seen[string]{}
	if len(tags) > 64 {
		c.at(path, "A VM has at most 64 network tags, and this has %d.", len(tags))
	}
	for i, tag := range tags {
		if earlier.again(tag) {
			c.at(plan.Item(path, i), "The tag %s is already in the list.", plan.Quote(tag)).remove()
		} else {
			c.dnsName(plan.Item(path, i), tag, 63, "A network tag")
		}
	}
}

var (
	tagKey   = regexp.MustCompile(`^[^/\s]+/[^/]+$`)
	tagValue = regexp.MustCompile(`^(tagValues/\d+|[^/]+|[^/]+/[^/]+/[^/]+)$`)
)

func (c *checker) resourceTags() {
	check := func(path string, tags map[string]string) {
		for _, key := range sortedKeys(tags) {
			if !tagKey.MatchString(key) || !tagValue.MatchString(tags[key]) {
				c.at(plan.Member(path, key), "Write a resource tag as tagKeys/ID: tagValues/ID, or as PROJECT/KEY: VALUE.")
			}
		}
	}
	check("instance.resourceManagerTags", c.Instance.GetResourceManagerTags())
	check("vm.params.resourceManagerTags", c.VM.GetParams().GetResourceManagerTags())
	check(nodeField+".resourceManagerTags.tags", c.NodePool.GetConfig().GetResourceManagerTags().GetTags())
	for _, a := range c.attached {
		check(a.path+".initializeParams.resourceManagerTags", a.GetInitializeParams().GetResourceManagerTags())
	}
}

var metadataKey = regexp.MustCompile(`^[\w-]{1,128}$`)

const (
	metadataKeyRule = "A metadata key has 1 to 128 letters, digits, hyphens and underscores."
	maxMetadata     = 512 << 10
)

// metadata never quotes a value, which may be a secret.
func (c *checker) metadata() {
	keys, total := seen[string]{}, 0
	for path, item := range entries(metadataField, c.Instance.GetMetadata().GetItems()) {
		total += len(item.GetKey()) + len(item.GetValue())
		switch {
		case !metadataKey.MatchString(item.GetKey()):
			c.at(path+".key", metadataKeyRule)
		case keys.again(item.GetKey()):
			c.at(path+".key", "An earlier item has the key %s.", item.GetKey())
		case len(item.GetValue()) > 256<<10:
			c.at(path+".value", "A metadata value has at most 256 KiB. Put a long script in Cloud Storage, and name it in startup-script-url.")
		}
	}
	if total > maxMetadata {
		c.at(metadataField, "A VM's metadata has at most 512 KiB in all, and this has %d.", total>>10)
	}
	for _, key := range sortedKeys(c.Group.GetAllInstancesConfig().GetProperties().GetMetadata()) {
		if !metadataKey.MatchString(key) {
			c.at(plan.Member("group.allInstancesConfig.properties.metadata", key), metadataKeyRule)
		}
	}
}

func (c *checker) scripts() {
	for i, item := range c.Instance.GetMetadata().GetItems() {
		if key := item.GetKey(); (key == "startup-script" || key == "shutdown-script") && strings.Contains(item.GetValue(), "\r\n") {
			c.at(plan.Item(metadataField, i)+".value", "The script has Windows line ends, which a Linux shell reads as part of each command.")
		}
	}
}

var qualifiedName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)+$`)

func (c *checker) hostname() {
	if name := c.VM.GetHostname(); name != "" && (len(name) > 253 || !qualifiedName.MatchString(name)) {
		c.at("vm.hostname", "A hostname has two or more lower-case DNS labels, such as web.example.com, and at most 253 characters.")
	}
}

func (c *checker) namedPorts() {
	list, ports := "group.namedPorts", c.Group.GetNamedPorts()
	if c.Kind == plan.KindVM {
		list, ports = "instanceGroup.namedPorts", c.InstanceGroup.GetNamedPorts()
	}
	for i, port := range ports {
		c.dnsName(plan.Item(list, i)+".name", port.GetName(), 63, "A port's name")
		bound(c, plan.Item(list, i)+".port", new(port.GetPort()), 1, 65535, "A port")
	}
}

var accountForm = regexp.MustCompile(`^[\w.+-]+@([a-z0-9][-a-z0-9]*\.)+gserviceaccount\.com$`)

// isAccount reports whether text can be a service account's address, with its project.
func isAccount(text string) bool {
	return accountForm.MatchString(text) && !strings.HasSuffix(text, "@iam.gserviceaccount.com")
}

func (c *checker) accounts() {
	if made := c.ServiceAccount; made != nil {
		if len(made.AccountID) < 6 {
			c.at("serviceAccount.accountId", "A service account's id has 6 to 30 characters.")
		} else {
			c.dnsName("serviceAccount.accountId", made.AccountID, 30, "A service account's id")
		}
		if len(made.DisplayName) > 100 {
			c.at("serviceAccount.displayName", "A service account's display name has at most 100 bytes.")
		}
	}
	for i, account := range c.vm.GetServiceAccounts() {
		path, email := plan.Item(accountsField, i), account.GetEmail()
		switch {
		case i > 0:
			c.at(path, "A VM runs as one service account.").remove()
		case c.ServiceAccount != nil && email == c.AccountEmail():
		case email != "default" && !isAccount(email):
			c.at(path+".email", "Name the account by its address, NAME@PROJECT.iam.gserviceaccount.com, or write default.")
		case c.ServiceAccount != nil:
			c.doubt(path+".email", "The plan creates the account %s, and the VMs run as another.", c.ServiceAccount.AccountID).
				fix("Use the new account", unset(path+".email"))
		}
	}
}

func (c *checker) accountRoles() {
	earlier := seen[string]{}
	for field, role := range entries("serviceAccount.roles", c.AccountRoles()) {
		switch {
		case earlier.again(role):
			c.at(field, "The role %s is already in the list.", plan.Quote(role)).remove()
		case plan.IsRole("roles/" + role):
			c.at(field, "Name the role in full.").use("roles/" + role)
		case !plan.IsRole(role):
			c.at(field, "Name the role in full, such as roles/logging.logWriter or projects/PROJECT/roles/NAME.")
		case strings.HasPrefix(role, "projects/") && !strings.HasPrefix(role, "projects/"+c.Project+"/"):
			c.at(field, "A project's custom role can be granted only in that project.")
		}
	}
}

func (c *checker) basicRoles() {
	for i, role := range c.AccountRoles() {
		if slices.Contains([]string{"roles/owner", "roles/editor", "roles/viewer", "roles/admin", "roles/writer", "roles/reader"}, role) {
			c.at(plan.Item("serviceAccount.roles", i), "With %s, anything that runs on the VMs reaches every service in the project. Grant the roles of those that it needs.", role)
		}
	}
}

var scopeName = regexp.MustCompile(`^(openid|https://[a-z.]+\.(googleapis|google)\.com/[\w./-]*)$`)

// commonScopes are those for which a near miss is surely a slip.
var commonScopes = []string{
	"cloud-platform", "compute", "compute.readonly", "devstorage.read_only", "devstorage.read_write", "devstorage.full_control",
	"logging.write", "logging.read", "monitoring", "monitoring.write", "monitoring.read", "servicecontrol", "trace.append", "userinfo.email",
}

func (c *checker) scopes() {
	accounts := c.vm.GetServiceAccounts()
	if len(accounts) == 0 {
		return
	}
	for field, scope := range entries(accountsField+"[0].scopes", accounts[0].GetScopes()) { // accounts refuses a second one
		name := strings.TrimPrefix(scope, plan.ScopePrefix)
		near := plan.Closest(name, commonScopes)
		switch {
		case !scopeName.MatchString(scope) || name == "default" || name == "gke-default":
			c.at(field, "%s is not one scope. Write a name such as cloud-platform, or the scope's address.", plan.Quote(name)).use(near)
		case near != "" && !slices.Contains(commonScopes, name):
			c.doubt(field, "Drover does not know the scope %s. Did you mean %s?", plan.Quote(name), near).use(near)
		}
	}
}

func (c *checker) defaultAccount() {
	for i, account := range c.vm.GetServiceAccounts() {
		email := account.GetEmail()
		if (email == "default" || strings.HasSuffix(email, "-compute@developer.gserviceaccount.com")) && slices.Contains(account.GetScopes(), plan.ScopePrefix+"cloud-platform") {
			c.at(plan.Item(accountsField, i)+".email", "The default account is often an Editor of the whole project, and with this scope so is "+
				"anything that runs on the VM. Use an account of its own.")
		}
	}
}

var memberName = regexp.MustCompile(`^(allUsers|allAuthenticatedUsers|(user|group|serviceAccount):[^@\s]+@\S+|serviceAccount:\S+\]|(domain|deleted|principal|principalSet|project(Owner|Editor|Viewer)):\S+)$`)

func (c *checker) iam() {
	for _, role := range sortedKeys(c.IAM) {
		path := plan.Member("iam", role)
		if !plan.IsRole(role) {
			c.at(path, "Name the role in full, such as roles/compute.osLogin.")
		}
		for i, member := range c.IAM[role] {
			if !memberName.MatchString(member) {
				c.at(plan.Item(path, i), "A member starts with its type, such as user:, group: or serviceAccount:.")
			} else if email, ok := strings.CutPrefix(member, "serviceAccount:"); ok && strings.HasSuffix(email, "gserviceaccount.com") && !isAccount(email) {
				c.at(plan.Item(path, i), "Name the account by its address, NAME@PROJECT.iam.gserviceaccount.com.")
			}
		}
	}
}
