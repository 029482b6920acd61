package sandbox

import (
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const waitRoute = "POST operations/*/wait"

// A reader answers a call that needs no Compute Engine operation, with a proto message or a
// value for encoding/json.
type reader func(r *call) (any, error)

// A mutation checks a call and returns the change that it asks for. It runs
// twice: on the call, where a refusal is an HTTP error, and when the operation
// is due, where a refusal ends the operation and a change is made.
type mutation func(r *call) (change, error)

type change func() error

// certain wraps a change that cannot fail.
func certain(do func()) change {
	return func() error {
		do()
		return nil
	}
}

// existing makes a mutation of a function that needs the call's target.
func existing[T any](c *Cloud, stored map[string]*T, do func(*call, *T) (change, error)) mutation {
	return func(r *call) (change, error) {
		target := stored[r.path()]
		if target == nil {
			return nil, c.absent(r.path())
		}
		return do(r, target)
	}
}

func (c *Cloud) readerTable() map[string]reader {
	return map[string]reader{
		"GET ":                          c.getProject,
		waitRoute:                       c.get,
		"GET images/*/family":           c.getImageFromFamily,
		"GET instances/*/serialPort":    c.getSerialPortOutput,
		"GET instances/*/getIamPolicy":  c.getIAMPolicy,
		"POST instances/*/setIamPolicy": c.setIAMPolicy,

		"POST instanceGroupManagers/*/listManagedInstances": c.listManagedInstances,
		"GET instanceGroupManagers/*/listErrors":            c.listErrors,
		"POST instanceGroups/*/listInstances":               c.listGroupInstances,
		"POST backendServices/*/getHealth":                  c.getBackendHealth,
		"POST targetPools/*/getHealth":                      c.getTargetPoolHealth,
	}
}

func (c *Cloud) mutationTable() map[string]mutation {
	table := map[string]mutation{
		"POST instances":         c.insertInstance,
		"DELETE instances/*":     c.anyInstance(c.deleteInstance),
		"POST instances/*/start": c.anyInstance(c.startInstance),
		"POST instances/*/stop":  c.anyInstance(c.stopInstance),
		"POST instances/*/reset": c.anyInstance(c.resetInstance),

		"POST instanceTemplates":     c.insertTemplate,
		"DELETE instanceTemplates/*": existing(c, c.Templates, c.deleteTemplate),

		"POST instanceGroupManagers":                           c.insertGroup,
		"PATCH instanceGroupManagers/*":                        c.managed(c.patchGroup),
		"DELETE instanceGroupManagers/*":                       c.managed(c.deleteGroup),
		"POST instanceGroupManagers/*/resize":                  c.managed(c.resizeGroup),
		"POST instanceGroupManagers/*/setInstanceTemplate":     c.managed(c.setInstanceTemplate),
		"POST instanceGroupManagers/*/setTargetPools":          c.managed(c.setTargetPools),
		"POST instanceGroupManagers/*/applyUpdatesToInstances": c.managed(c.applyUpdates),
		"POST instanceGroupManagers/*/recreateInstances":       c.managed(c.recreateInstances),
		"POST instanceGroupManagers/*/deleteInstances":         c.managed(c.deleteInstances),

		"POST instanceGroups":                   c.insertInstanceGroup,
		"DELETE instanceGroups/*":               c.unmanaged(c.deleteInstanceGroup),
		"POST instanceGroups/*/addInstances":    c.unmanaged(c.changeMembers),
		"POST instanceGroups/*/removeInstances": c.unmanaged(c.changeMembers),
		"POST instanceGroups/*/setNamedPorts":   c.setNamedPorts,

		"POST healthChecks":     c.insertHealthCheck,
		"PUT healthChecks/*":    existing(c, c.HealthChecks, c.changeHealthCheck),
		"PATCH healthChecks/*":  existing(c, c.HealthChecks, c.changeHealthCheck),
		"DELETE healthChecks/*": existing(c, c.HealthChecks, c.deleteHealthCheck),

		"POST autoscalers":     c.insertAutoscaler,
		"PUT autoscalers":      c.changeAutoscaler,
		"PATCH autoscalers":    c.changeAutoscaler,
		"DELETE autoscalers/*": existing(c, c.Autoscalers, c.deleteAutoscaler),

		"POST backendServices":     c.insertBackend,
		"PUT backendServices/*":    existing(c, c.Backends, c.changeBackend),
		"PATCH backendServices/*":  existing(c, c.Backends, c.changeBackend),
		"DELETE backendServices/*": existing(c, c.Backends, c.deleteBackend),

		"POST targetPools":          c.insertTargetPool,
		"DELETE targetPools/*":      existing(c, c.TargetPools, c.deleteTargetPool),
		"POST httpHealthChecks":     c.insertLegacyCheck,
		"DELETE httpHealthChecks/*": existing(c, c.LegacyChecks, c.deleteLegacyCheck),

		"POST disks":                          c.insertDisk,
		"PATCH disks/*":                       existing(c, c.Disks, c.updateDisk),
		"POST disks/*/resize":                 existing(c, c.Disks, c.resizeDisk),
		"POST disks/*/setLabels":              existing(c, c.Disks, c.setDiskLabels),
		"POST disks/*/addResourcePolicies":    existing(c, c.Disks, c.changeDiskPolicies),
		"POST disks/*/removeResourcePolicies": existing(c, c.Disks, c.changeDiskPolicies),
		"DELETE disks/*":                      existing(c, c.Disks, c.deleteDisk),

		"POST snapshots":            c.insertSnapshot,
		"DELETE snapshots/*":        existing(c, c.Snapshots, c.deleteSnapshot),
		"POST addresses":            c.insertAddress,
		"DELETE addresses/*":        existing(c, c.Addresses, c.deleteAddress),
		"POST resourcePolicies":     c.insertResourcePolicy,
		"PATCH resourcePolicies/*":  existing(c, c.Policies, c.patchResourcePolicy),
		"DELETE resourcePolicies/*": existing(c, c.Policies, c.deleteResourcePolicy),
	}
	for route, apply := range instanceEdits {
		table[route] = c.revise(apply)
	}
	return table
}

func (c *Cloud) kindTable() map[string]kind {
	return map[string]kind{
		"instanceTemplates":     storedKind("instanceTemplate", inGlobal|inRegion, c.Templates, asIs[*pb.InstanceTemplate]),
		"healthChecks":          storedKind("healthCheck", inGlobal|inRegion, c.HealthChecks, asIs[*pb.HealthCheck]),
		"backendServices":       storedKind("backendService", inGlobal|inRegion, c.Backends, asIs[*pb.BackendService]),
		"targetPools":           storedKind("targetPool", inRegion, c.TargetPools, c.showTargetPool),
		"httpHealthChecks":      storedKind("httpHealthCheck", inGlobal, c.LegacyChecks, showLegacyCheck),
		"resourcePolicies":      storedKind("resourcePolicy", inRegion, c.Policies, asIs[*pb.ResourcePolicy]),
		"addresses":             storedKind("address", inRegion, c.Addresses, c.showAddress),
		"autoscalers":           storedKind("autoscaler", inZone|inRegion, c.Autoscalers, c.showAutoscaler),
		"instanceGroupManagers": storedKind("instanceGroupManager", inZone|inRegion, c.Groups, c.showGroup),
		"instances":             storedKind("instance", inZone, c.VMs, c.showInstance),
		"disks":                 storedKind("disk", inZone|inRegion, c.Disks, c.showDisk),
		"snapshots":             storedKind("snapshot", inGlobal, c.Snapshots, func(s *snapshot) *pb.Snapshot { return s.Spec }),
		"operations":            storedKind("operation", inGlobal|inZone|inRegion, c.Operations, showOperation),
		"reservations":          storedKind("reservation", inZone, nil, asIs[*pb.Reservation]),
		"instanceGroups":        c.instanceGroupKind(),
		"images":                c.imageKind(),
		"zones":                 c.zoneKind(),
		"regions":               c.regionKind(),
		"machineTypes":          c.machineKind(),
		"acceleratorTypes":      c.acceleratorKind(),
		"diskTypes":             diskTypeKind(),
		"networks":              c.networkKind(),
		"subnetworks":           c.subnetworkKind(),
		"firewalls":             c.firewallKind(),
	}
}

func (c *Cloud) dispatch(r *call) (any, error) {
	if r.Service != "" {
		return c.serve(r)
	}
	if err := c.checkPath(r); err != nil {
		return nil, err
	}
	if err := c.callFault(r); err != nil {
		return nil, err
	}
	if r.Collection == "instanceTemplates" {
		r.Name = c.templateName(r.Scope, r.Name)
	}
	if read, ok := c.readers[r.Route]; ok {
		return read(r)
	}
	if _, ok := c.mutations[r.Route]; ok && r.Scope != aggregated {
		return c.startOperation(r)
	}
	switch r.Route {
	case "GET " + r.Collection + "/*":
		return c.get(r)
	case "GET " + r.Collection:
		if r.Scope == aggregated {
			return c.aggregatedList(r)
		}
		return c.list(r)
	}
	return nil, noRoute(r.Route)
}

// checkPath refuses a project, place or collection that does not exist.
func (c *Cloud) checkPath(r *call) error {
	publishesImages := r.Collection == "images" && slices.ContainsFunc(c.Images, func(i *image) bool { return i.Project == r.Project })
	if r.Project != Project && !publishesImages {
		return notFound("projects/" + r.Project)
	}
	if r.Route == "GET " && r.Scope == "" {
		return nil
	}
	if k, ok := c.kinds[r.Collection]; !ok || r.Scope != aggregated && k.scopes&scopeType(r.Scope) == 0 {
		return noRoute(r.path())
	}
	if plural, name, ok := strings.Cut(r.Scope, "/"); ok && !slices.Contains(c.catalog.scopes, r.Scope) {
		noun := strings.TrimSuffix(plural, "s")
		return invalid(noun, name, "Unknown %s.", noun)
	}
	return nil
}
