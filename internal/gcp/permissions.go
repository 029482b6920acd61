package gcp

import "strings"

// Feature is something that Drover does, with the permissions that it needs beyond those of the features before it.
type Feature struct {
	Name, About string
	Permissions []string
}

// Withheld reports whether the role leaves the feature out, since its permissions would let Drover give itself any other.
func (f Feature) Withheld() bool { return f.Name == rolesFeature }

const (
	accountsFeature = "Service accounts"
	poolsFeature    = "Node pools"
	rolesFeature    = "Project roles"
)

// Features is the one list of what Drover needs of a project. The Connection page tests it, and Role is made from it.
// The first feature only reads.
var Features = []Feature{
	{"Watching", "The live view, diagnosis, adoption and drift", spell(
		"compute.projects get",
		"compute.instanceGroupManagers get list",
		"compute.instanceGroups get list",
		"compute.instanceTemplates get list",
		"compute.instances get list getSerialPortOutput getIamPolicy",
		"compute.disks get",
		"compute.resourcePolicies get",
		"compute.addresses get list",
		"compute.snapshots get list",
		"compute.autoscalers get list",
		"compute.healthChecks get",
		"compute.regionHealthChecks get",
		"compute.backendServices get list",
		"compute.regionBackendServices get list",
		"compute.targetPools get",
		"compute.firewalls list",
		"compute.machineTypes list",
		"compute.zones list",
		"compute.globalOperations list",
		"compute.zoneOperations list",
		"container.clusters get list",
		"container.operations list",
	)},
	{"Checking", "The wizard's choices, the checks that need the cloud, and the list of images", spell(
		"compute.regions get",
		"compute.acceleratorTypes list",
		"compute.diskTypes list",
		"compute.disks list",
		"compute.images get getFromFamily list",
		"compute.networks list",
		"compute.reservations get list",
		"compute.subnetworks get list",
	)},
	{"Capacity advice", "The wizard's word on how likely Spot VMs are to be had", spell(
		"compute.advice capacity",
	)},
	{"Groups and templates", "Creating, rolling out, resizing and destroying", spell(
		"compute.instanceTemplates create delete useReadOnly",
		"compute.instanceGroupManagers create update delete use",
		"compute.instanceGroups update delete",
		"compute.autoscalers create update delete",
		"compute.healthChecks create update delete use useReadOnly",
		"compute.regionHealthChecks create update delete use useReadOnly",
		"compute.globalOperations get",
		"compute.regionOperations get",
		"compute.zoneOperations get",
		// Whoever makes a group must be allowed to make its VMs.
		"compute.instances create setLabels setMetadata setServiceAccount setTags",
		"compute.disks create setLabels use useReadOnly",
		"compute.images useReadOnly",
		"compute.networks use useExternalIp",
		"compute.subnetworks use useExternalIp",
		"iam.serviceAccounts actAs",
	)},
	{"Load balancers", "Joining and leaving backend services, and replacing a group that is in one", spell(
		"compute.backendServices update",
		"compute.regionBackendServices update",
		"compute.instanceGroups use",
	)},
	{"Metric gates", "Gates that query Cloud Monitoring", spell(
		"monitoring.timeSeries list",
	)},
	{"Single VMs and disks", "Plans of kind vm, any plan's own disks and schedules, and changes to stateful disks", spell(
		"compute.instances delete start stop update use setIamPolicy",
		"compute.instances attachDisk detachDisk setDiskAutoDelete setDeletionProtection setScheduling",
		"compute.instances setMachineType setMinCpuPlatform setMachineResources updateDisplayDevice updateShieldedInstanceConfig",
		"compute.instances addAccessConfig deleteAccessConfig updateNetworkInterface addResourcePolicies removeResourcePolicies",
		"compute.disks delete resize update addResourcePolicies removeResourcePolicies",
		"compute.instanceGroups create",
		"compute.resourcePolicies create update delete use",
		"compute.addresses use useInternal",
		"compute.snapshots useReadOnly",
	)},
	{"Stateful members", "Snapshots, and deleting the snapshots and addresses that are kept", spell(
		"compute.disks createSnapshot",
		"compute.snapshots create delete setLabels",
		"compute.addresses delete deleteInternal",
	)},
	{accountsFeature, "Plans that make an account of their own", spell(
		"iam.serviceAccounts create get update delete",
	)},
	{poolsFeature, "Plans of kind nodepool", spell(
		"container.clusters update",
		"container.operations get",
	)},
	{rolesFeature, "Plans that grant roles to their own account", spell(
		"resourcemanager.projects getIamPolicy setIamPolicy",
	)},
}

// spell writes out lines that hold a resource and then its verbs.
func spell(lines ...string) (permissions []string) {
	for _, line := range lines {
		words := strings.Fields(line)
		for _, verb := range words[1:] {
			permissions = append(permissions, words[0]+"."+verb)
		}
	}
	return permissions
}

// Role returns the file of a custom role that holds the permissions of every feature that is not withheld, for "gcloud iam roles create".
func Role() string {
	var role strings.Builder
	role.WriteString("# Delete the features that you do not use. The first alone is enough for watching.\n" +
		"title: Drover\ndescription: What the Drover server needs of a project\nstage: GA\nincludedPermissions:\n")
	for _, feature := range Features {
		role.WriteString("  # " + feature.Name + ". " + feature.About + ".")
		item := "\n  - "
		if feature.Withheld() {
			role.WriteString("\n  # These would let Drover grant anyone anything. Give them apart, under a condition: see docs/access.md.")
			item = "\n  # - "
		}
		role.WriteString(item + strings.Join(feature.Permissions, item) + "\n")
	}
	return role.String()
}
