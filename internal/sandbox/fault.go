package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// A Fault is something wrong with the cloud, from [Cloud.Inject] until [Cloud.Lift].
type Fault struct {
	Kind    string
	Place   string `json:",omitempty"`
	Subject string `json:",omitempty"`
}

// StockOut sells out a machine series, such as "n2", in a zone. The series "" is all of them.
func StockOut(zone, series string) Fault { return Fault{"stock-out", zone, series} }

// SubnetFull leaves a subnet with no address for a new VM.
func SubnetFull(region, subnet string) Fault { return Fault{"subnet full", region, subnet} }

// OrgPolicy enforces a constraint. "compute.vmExternalIpAccess" refuses VMs with an external address,
// "compute.requireShieldedVm" those without Secure Boot, and any other refuses every VM.
func OrgPolicy(constraint string) Fault {
	return Fault{Kind: "organisation policy", Subject: constraint}
}

// MissingPermission takes a permission, such as "compute.instanceGroupManagers.list", from the caller.
func MissingPermission(permission string) Fault {
	return Fault{Kind: "permission", Subject: permission}
}

// MissingAgentPermission takes a permission, such as "compute.images.useReadOnly", from the
// service agent that makes groups' VMs. Calls succeed, and the VMs fail. Without
// "compute.instances.start" or "compute.instances.stop", instance schedules are refused instead.
func MissingAgentPermission(permission string) Fault {
	return Fault{Kind: "agent permission", Subject: permission}
}

// APIDisabled refuses every call to Compute Engine.
func APIDisabled() Fault { return ServiceDisabled("compute") }

// ServiceDisabled refuses every call to "compute", "container", "iam" or "cloudresourcemanager".
func ServiceDisabled(service string) Fault { return Fault{Kind: "API disabled", Subject: service} }

// RateLimited answers every call with Google's 403 for too many requests.
func RateLimited() Fault { return Fault{Kind: "rate limit"} }

// Outage answers every call with 503.
func Outage() Fault { return Fault{Kind: "outage"} }

// Unreachable makes a zone or region answer 503, and drop out of aggregated lists.
func Unreachable(place string) Fault { return Fault{Kind: "unreachable", Place: place} }

// DiskHeld attaches the disk of this name to a VM elsewhere, so that nothing else can attach or delete it.
func DiskHeld(disk string) Fault { return Fault{Kind: "disk held", Subject: disk} }

// NoHealthCheckFirewall removes the rule that admits Google's health checkers to the network "default".
func NoHealthCheckFirewall() Fault { return Fault{Kind: "no firewall rule"} }

// StuckOperations keeps the Compute Engine operations that start from now on RUNNING, with no effect.
// Once it is lifted they run in their order, and take the usual delay.
func StuckOperations() Fault { return Fault{Kind: "stuck operations"} }

func (c *Cloud) has(f Fault) bool { return slices.Contains(c.Faults, f) }

func (c *Cloud) unreachable(scope string) bool { return c.has(Unreachable(path.Base(scope))) }

// callFault is the fault that answers a call before Compute Engine looks at it.
func (c *Cloud) callFault(r *call) error {
	if c.has(APIDisabled()) {
		return disabled("compute")
	}
	return c.accessFault(r.permission(), r.Scope, r.path())
}

func disabled(service string) error {
	title := map[string]string{
		"compute": "Compute Engine", containerService: "Kubernetes Engine",
		iamService: "Identity and Access Management (IAM)", projectService: "Cloud Resource Manager",
	}[service]
	e := refusal(http.StatusForbidden, "accessNotConfigured", "", "%[1]s API has not been used in project %[2]s before or it is disabled. "+
		"Enable it by visiting https://console.developers.google.com/apis/api/%[3]s.googleapis.com/overview?project=%[2]s then retry.",
		title, ProjectNumber, service).withInfo("SERVICE_DISABLED")
	e.Info.Metadata["service"] = service + ".googleapis.com"
	return e
}

func (c *Cloud) accessFault(permission, scope, resource string) error {
	switch {
	case c.has(Outage()) || c.unreachable(scope):
		return refusal(http.StatusServiceUnavailable, "backendError", "", "The service is currently unavailable.")
	case c.has(RateLimited()):
		return refusal(http.StatusForbidden, "rateLimitExceeded", "", "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute' "+
			"for consumer 'project_number:%s'.", ProjectNumber).withInfo("RATE_LIMIT_EXCEEDED")
	case c.has(MissingPermission(permission)):
		return forbidden(permission, resource)
	}
	return nil
}

// permission names the IAM permission that guards a call.
func (r *call) permission() string {
	collection, verb := cmp.Or(r.Collection, "projects"), r.method()
	switch {
	case collection == "operations":
		collection = map[scopeSet]string{inZone: "zone", inRegion: "region", inGlobal: "global", inProject: "global"}[scopeType(r.Scope)] + "Operations"
		verb = strings.Replace(verb, "wait", "get", 1)
	case verb == "insert":
		verb = "create"
	case verb == "serialPort":
		verb = "getSerialPortOutput"
	case verb == "family":
		verb = "getFromFamily"
	case verb == "getHealth" || strings.HasPrefix(verb, "list") && r.Name != "":
		verb = "get"
	case verb == "patch" || strings.HasPrefix(collection, "instanceGroup") && r.Verb != "":
		verb = "update"
	}
	return "compute." + collection + "." + verb
}

var schedulePermissions = []string{"compute.instances.start", "compute.instances.stop"}

// creationFault is the fault that keeps a VM from being made.
func (c *Cloud) creationFault(v *vm) error {
	p := c.properties(v)
	for _, f := range c.Faults {
		switch {
		case f == MissingAgentPermission(f.Subject) && v.Group != "" && !slices.Contains(schedulePermissions, f.Subject):
			return forbidden(f.Subject, guarded(f.Subject, v, p))
		case f == OrgPolicy(f.Subject) && violates(f.Subject, p):
			return conditionNotMet("Constraint constraints/%s violated for project %s.", strings.TrimPrefix(f.Subject, "constraints/"), ProjectNumber)
		case f == SubnetFull(regionOf(v.zone()), f.Subject):
			for i, nic := range p.NetworkInterfaces {
				if networkOf(nic) == f.Subject && (i >= len(v.NICs) || v.NICs[i].Internal == "") {
					return refusal(http.StatusBadRequest, "ipSpaceExhausted", "IP_SPACE_EXHAUSTED",
						"IP space of '%s' is exhausted.", qualified(subnetPath(f.Place, f.Subject)))
				}
			}
		}
	}
	return nil
}

// guarded returns the resource on which making a VM needs a permission.
func guarded(permission string, v *vm, p *pb.InstanceProperties) string {
	switch {
	case strings.HasPrefix(permission, "compute.images."):
		return pathOf(p.Disks[0].GetInitializeParams().GetSourceImage())
	case strings.HasPrefix(permission, "compute.subnetworks."):
		return subnetPath(v.zone(), networkOf(p.NetworkInterfaces[0]))
	}
	return v.Path
}

func violates(constraint string, p *pb.InstanceProperties) bool {
	switch strings.TrimPrefix(constraint, "constraints/") {
	case "compute.vmExternalIpAccess":
		return slices.ContainsFunc(p.NetworkInterfaces, func(nic *pb.NetworkInterface) bool { return len(nic.AccessConfigs) > 0 })
	case "compute.requireShieldedVm":
		return !p.GetShieldedInstanceConfig().GetEnableSecureBoot()
	}
	return true
}

type plannedFailure struct {
	Match, Code string
}

func (c *Cloud) takePlannedFailure(target string) error {
	i := slices.IndexFunc(c.NextFailures, func(f plannedFailure) bool { return strings.Contains(target, f.Match) })
	if i < 0 {
		return nil
	}
	code := c.NextFailures[i].Code
	c.NextFailures = slices.Delete(c.NextFailures, i, i+1)
	status := map[string]int{
		"INTERNAL_ERROR": http.StatusServiceUnavailable, zoneExhausted: http.StatusServiceUnavailable,
		"QUOTA_EXCEEDED": http.StatusForbidden, "PERMISSIONS_ERROR": http.StatusForbidden, "RESOURCE_NOT_FOUND": http.StatusNotFound,
		"RESOURCE_ALREADY_EXISTS": http.StatusConflict, "CONDITION_NOT_MET": http.StatusPreconditionFailed,
	}[code]
	return &apiError{
		Status: cmp.Or(status, http.StatusBadRequest), Code: code,
		Message: fmt.Sprintf("The operation on '%s' failed with %s.", qualified(target), code),
	}
}
