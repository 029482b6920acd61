package plan

// ownDescriptions are what the schema says of the keys that are not Google's, by their paths less any index.
var ownDescriptions = map[string]string{
	ExtendsKey:    "The path of a base, from this file's folder. This file is a JSON merge patch on it: mappings merge, lists replace, and null removes.",
	"version":     "The version of the format: 1, which is also the default.",
	"kind":        "What the file describes.",
	"name":        "The name in Google Cloud. Project, location, kind, cluster and name together identify a plan.",
	"description": "A description for people.",
	"project":     "The project's ID.",
	"location":    "A zone, or a region for a regional group, template or cluster.",
	"replaces":    "LOCATION/NAME of the plan that this group takes over from. That one ends destroyed.",

	"instance":         "The VMs' settings, as in an instance template. In a group, a change here is a rollout.",
	"templateScope":    "Where the instance templates live. The default is global.",
	"group":            "The managed instance group, less its name and versions.",
	"autoscaling":      "The policy of the group's autoscaler.",
	"healthCheck":      "A health check that is created, and used for autohealing and for the gates of a rollout.",
	"backends":         "The existing backend services that the group joins.",
	"backends.service": "A backend service's name or link.",
	"vm":               "The fields of a single VM that a template cannot hold.",
	"instanceGroup":    "An unmanaged group that holds the single VM.",
	"iam":              "The members of each role on the single VM.",
	"cluster":          "The GKE cluster that the node pool belongs to.",
	"nodePool":         "The GKE node pool, less its name.",
	"disks":            "Disks that are made first, and attached by name.",
	"resourcePolicies": "Resource policies that are made first, and used by name.",
	"ignore":           "The rules whose errors become warnings.",
	fromEnvKey:         "The fields whose values came from !env, with their variables. The drover command fills this in.",

	"serviceAccount":             "A service account that is created and attached.",
	"serviceAccount.accountId":   "The part of the account's address before the @.",
	"serviceAccount.displayName": "The account's name for people.",

	"rollout":           "How a new template reaches the group's VMs.",
	"rollout.mode":      "gated moves the VMs step by step, stage moves none, and replace makes a new group for each new template.",
	"rollout.steps":     "How many VMs are on the new version after each step, as numbers or percentages.",
	"rollout.soak":      "How long a step's VMs must stay healthy, such as 90s.",
	"rollout.deadline":  "How long a step's VMs may take to serve, such as 15m.",
	"rollout.onFailure": "What a failed gate leads to.",
	"rollout.drainHook": "The name of one of the server's hooks, which is called before a VM is taken.",
	"rollout.checkHook": "The name of one of the server's hooks, which says whether a VM serves.",
}
