// Package fault names what can be wrong with the cloud, and holds the faults
// in force. A service looks there for those that concern it.
package fault

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
)

// A Fault is something wrong with the cloud, from when it is injected until it is lifted.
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

// MissingHostPermission takes a permission, such as "compute.firewalls.list", from the caller in the host project alone.
func MissingHostPermission(permission string) Fault {
	return Fault{Kind: "host permission", Subject: permission}
}

// MissingAgentPermission takes a permission, such as "compute.images.useReadOnly", from the
// service agent that makes groups' VMs. Calls succeed, and the VMs fail. Without
// "compute.instances.start" or "compute.instances.stop", instance schedules are refused instead.
func MissingAgentPermission(permission string) Fault {
	return Fault{Kind: "agent permission", Subject: permission}
}

// APIDisabled refuses every call to Compute Engine.
func APIDisabled() Fault { return ServiceDisabled("compute") }

// ServiceDisabled refuses every call to "compute", "container", "iam", "cloudresourcemanager" or "cloudbilling".
func ServiceDisabled(service string) Fault { return Fault{Kind: "API disabled", Subject: service} }

// ServiceDisabledFor is [ServiceDisabled] where calls are charged to another project, such as the caller's own.
func ServiceDisabledFor(service, projectNumber string) Fault {
	return Fault{Kind: "API disabled", Place: projectNumber, Subject: service}
}

// BillingDisabled refuses every call to Compute Engine and GKE.
func BillingDisabled() Fault { return Fault{Kind: "billing disabled"} }

// ServicePerimeter refuses every call, as VPC Service Controls do from outside a perimeter.
func ServicePerimeter() Fault { return Fault{Kind: "service perimeter"} }

// RateLimited answers every call with Google's 403 for too many requests.
func RateLimited() Fault { return Fault{Kind: "rate limit"} }

// Outage answers every call with 503.
func Outage() Fault { return Fault{Kind: "outage"} }

// Unreachable makes a zone or region answer 503, and drop out of aggregated lists.
func Unreachable(place string) Fault { return Fault{Kind: "unreachable", Place: place} }

// DiskHeld attaches the disk of this name to a VM elsewhere, so that nothing else can attach or delete it.
func DiskHeld(disk string) Fault { return Fault{Kind: "disk held", Subject: disk} }

// FailingSnapshots has the snapshots that start from now on end FAILED.
func FailingSnapshots() Fault { return Fault{Kind: "failing snapshots"} }

// NoHealthCheckFirewall removes the rule that admits Google's health checkers to the networks "default" and "shared".
func NoHealthCheckFirewall() Fault { return Fault{Kind: "no firewall rule"} }

// SilentBalancer has the backend service of this name report on no VM, as one that no forwarding rule reaches.
func SilentBalancer(service string) Fault { return Fault{Kind: "silent balancer", Subject: service} }

// StuckOperations keeps the Compute Engine operations that start from now on RUNNING, with no effect.
// Once it is lifted they run in their order, and take the usual delay.
func StuckOperations() Fault { return Fault{Kind: "stuck operations"} }

// A Set is the faults in force.
type Set struct {
	Active       []Fault
	NextFailures []plannedFailure
}

// Has reports whether a fault is in force.
func (s *Set) Has(f Fault) bool { return slices.Contains(s.Active, f) }

// IsUnreachable takes a zone or a region, as a name or a scope.
func (s *Set) IsUnreachable(scope string) bool { return s.Has(Unreachable(path.Base(scope))) }

func disabled(service, consumer string) error {
	title := map[string]string{
		"compute": "Compute Engine", "container": "Kubernetes Engine",
		"iam": "Identity and Access Management (IAM)", "cloudresourcemanager": "Cloud Resource Manager", "monitoring": "Cloud Monitoring",
		"cloudbilling": "Cloud Billing",
	}[service]
	e := apierror.New(http.StatusForbidden, "accessNotConfigured", "", "%[1]s API has not been used in project %[2]s before or it is disabled. "+
		"Enable it by visiting https://console.developers.google.com/apis/api/%[3]s.googleapis.com/overview?project=%[2]s then retry.",
		title, consumer, service).WithInfo("SERVICE_DISABLED")
	e.Info.Metadata["service"], e.Info.Metadata["consumer"] = service+".googleapis.com", "projects/"+consumer
	return e
}

// Refusal returns the fault that answers a call before its service looks at it, or nil.
func (s *Set) Refusal(service, permission, scope, resource string) error {
	for _, f := range s.Active {
		if f == ServiceDisabledFor(service, f.Place) {
			return disabled(service, cmp.Or(f.Place, link.ProjectNumber))
		}
	}
	switch {
	case s.Has(BillingDisabled()) && (service == "compute" || service == "container"):
		return apierror.New(http.StatusForbidden, "forbidden", "", "This API method requires billing to be enabled. Please enable billing on project #%[1]s "+
			"by visiting https://console.developers.google.com/billing/enable?project=%[1]s then retry.", link.ProjectNumber).WithInfo("BILLING_DISABLED")
	case s.Has(ServicePerimeter()):
		return apierror.New(http.StatusForbidden, "forbidden", "", "Request is prohibited by organization's policy. "+
			"vpcServiceControlsUniqueIdentifier: 4Zk1sandbox").WithInfo("SECURITY_POLICY_VIOLATED")
	case s.Has(Outage()) || s.IsUnreachable(scope):
		return apierror.New(http.StatusServiceUnavailable, "backendError", "", "The service is currently unavailable.")
	case s.Has(RateLimited()):
		return apierror.New(http.StatusForbidden, "rateLimitExceeded", "", "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute' "+
			"for consumer 'project_number:%s'.", link.ProjectNumber).WithInfo("RATE_LIMIT_EXCEEDED")
	case s.Has(MissingPermission(permission)):
		return apierror.Forbidden(permission, resource)
	}
	return nil
}

type plannedFailure struct {
	Match, Code string
}

// FailNext plans that the next operation whose target's path contains match ends with an error code.
func (s *Set) FailNext(match, code string) {
	s.NextFailures = append(s.NextFailures, plannedFailure{match, code})
}

// TakePlannedFailure uses up the first failure that [Set.FailNext] planned for a target, if there is one.
func (s *Set) TakePlannedFailure(target string) error {
	i := slices.IndexFunc(s.NextFailures, func(f plannedFailure) bool { return strings.Contains(target, f.Match) })
	if i < 0 {
		return nil
	}
	code := s.NextFailures[i].Code
	s.NextFailures = slices.Delete(s.NextFailures, i, i+1)
	status := map[string]int{
		"INTERNAL_ERROR": http.StatusServiceUnavailable, apierror.ZoneExhausted: http.StatusServiceUnavailable,
		"QUOTA_EXCEEDED": http.StatusForbidden, "PERMISSIONS_ERROR": http.StatusForbidden, "RESOURCE_NOT_FOUND": http.StatusNotFound,
		"RESOURCE_ALREADY_EXISTS": http.StatusConflict, "CONDITION_NOT_MET": http.StatusPreconditionFailed,
	}[code]
	return &apierror.Error{
		Status: cmp.Or(status, http.StatusBadRequest), Code: code,
		Message: fmt.Sprintf("The operation on '%s' failed with %s.", link.Qualified(target), code),
	}
}
